//! An empty transaction, which appends a marker to each of its partitions and no record.

use std::time::Duration;

use kafka_protocol::ResponseError::{self, *};
use kafka_protocol::messages::add_partitions_to_txn_request::AddPartitionsToTxnTopic;
use kafka_protocol::messages::*;
use tokio::time::{Instant, sleep};

use super::{Api, Client, ClientError, ClientResult, Target, field};

const OFFSETS_TOPIC: &str = "__consumer_offsets";
const TRANSACTION_COORDINATOR: i8 = 1;
/// If the client dies half way, the coordinator writes the markers after this long.
const TRANSACTION_TIMEOUT_MS: i32 = 30_000;
const BACKOFF: Duration = Duration::from_millis(50);

/// `partition_count` is the whole topic's, which decides where a group's offsets go.
pub(crate) async fn write_markers(
    client: &Client,
    id: &str,
    topic: &str,
    partition_count: usize,
    partitions: &[i32],
) -> ClientResult<()> {
    // Parallel jobs share the id, and each that begins fences the one before. A random pause sorts them out.
    let (deadline, mut longest) = (Instant::now() + client.timeout(), BACKOFF);
    loop {
        match attempt(client, id, topic, partition_count, partitions).await {
            Err(error) if lost_a_race(&error) && Instant::now() < deadline => {
                longest = (longest * 2).min(BACKOFF * 40);
                sleep(longest.mul_f64(fastrand::f64())).await;
            }
            outcome => return outcome,
        }
    }
}

/// Kafka 4.4 can answer an EndTxn amid such a race with no error of its own. One more marker does no harm.
fn lost_a_race(error: &ClientError) -> bool {
    match error {
        ClientError::Rejected { api: ApiKey::EndTxn, code } => *code == UnknownServerError.code(),
        error => matches!(error, ClientError::Fenced(_)),
    }
}

async fn attempt(
    client: &Client,
    id: &str,
    topic: &str,
    partition_count: usize,
    partitions: &[i32],
) -> ClientResult<()> {
    let mut transaction = Transaction { client, id, topic, coordinator: None };
    let begin = InitProducerIdRequest::default()
        .with_transactional_id(Some(field(id)))
        .with_transaction_timeout_ms(TRANSACTION_TIMEOUT_MS);
    let producer = transaction.ask(&begin, |answer| answer.error_code).await?;

    if topic == OFFSETS_TOPIC {
        // This topic cannot be added by name, only as the place of some group's offsets.
        for partition in partitions {
            let unknown =
                ClientError::Rejected { api: ApiKey::AddOffsetsToTxn, code: UnknownTopicOrPartition.code() };
            let group = group_stored_in(id, *partition, partition_count).ok_or(unknown)?;
            let add = AddOffsetsToTxnRequest::default()
                .with_transactional_id(field(id))
                .with_producer_id(producer.producer_id)
                .with_producer_epoch(producer.producer_epoch)
                .with_group_id(field(&group));
            transaction.ask(&add, |answer| answer.error_code).await?;
        }
    } else {
        let added =
            AddPartitionsToTxnTopic::default().with_name(field(topic)).with_partitions(partitions.to_vec());
        let add = AddPartitionsToTxnRequest::default()
            .with_v3_and_below_transactional_id(field(id))
            .with_v3_and_below_producer_id(producer.producer_id)
            .with_v3_and_below_producer_epoch(producer.producer_epoch)
            .with_v3_and_below_topics(vec![added]);
        transaction.ask(&add, first_partition_error).await?;
    }

    let end = EndTxnRequest::default()
        .with_transactional_id(field(id))
        .with_producer_id(producer.producer_id)
        .with_producer_epoch(producer.producer_epoch)
        .with_committed(true);
    transaction.ask(&end, |answer| answer.error_code).await.map(drop)
}

struct Transaction<'a> {
    client: &'a Client,
    id: &'a str,
    topic: &'a str,
    coordinator: Option<i32>,
}

impl Transaction<'_> {
    /// Asks the coordinator, and waits while it loads, moves or finishes the last transaction.
    async fn ask<A: Api>(&mut self, request: &A, code: fn(&A::Answer) -> i16) -> ClientResult<A::Answer> {
        // A cluster's first transaction waits for fifty partitions of state to be created.
        let deadline = Instant::now() + self.client.timeout() * 2;
        loop {
            let (api, error) = match self.coordinator {
                Some(broker) => {
                    let answer = self.client.call(Target::Broker(broker), request).await?;
                    match ResponseError::try_from_code(code(&answer)) {
                        None => return Ok(answer),
                        Some(error) => (A::KEY, error),
                    }
                }
                None => match self.find_coordinator().await? {
                    None => continue,
                    Some(error) => (ApiKey::FindCoordinator, error),
                },
            };
            if matches!(error, NotCoordinator | CoordinatorNotAvailable) {
                self.coordinator = None;
            }
            let passing = self.coordinator.is_none() && error.is_retriable()
                || matches!(error, CoordinatorLoadInProgress | ConcurrentTransactions);
            if !passing || Instant::now() >= deadline {
                return Err(self.explain(api, error));
            }
            sleep(BACKOFF).await;
        }
    }

    async fn find_coordinator(&mut self) -> ClientResult<Option<ResponseError>> {
        let find =
            FindCoordinatorRequest::default().with_key(field(self.id)).with_key_type(TRANSACTION_COORDINATOR);
        let answer = self.client.call(Target::Any, &find).await?;
        self.coordinator = (answer.error_code == 0).then_some(answer.node_id.0);
        Ok(ResponseError::try_from_code(answer.error_code))
    }

    fn explain(&self, api: ApiKey, error: ResponseError) -> ClientError {
        let Self { id, topic, .. } = self;
        let denied = |acl| ClientError::Denied { what: format!("a transaction on {topic}"), acl };
        match error {
            TransactionalIdAuthorizationFailed => denied(format!("Write on transactional id {id}")),
            TopicAuthorizationFailed => denied(format!("Write on topic {topic}")),
            GroupAuthorizationFailed => denied(format!("Read on the groups with the prefix {id}-")),
            InvalidProducerEpoch | ProducerFenced => ClientError::Fenced((*id).to_owned()),
            _ => ClientError::Rejected { api, code: error.code() },
        }
    }
}

/// One refused partition makes the broker mark all others as not attempted.
fn first_partition_error(answer: &AddPartitionsToTxnResponse) -> i16 {
    let results = answer.results_by_topic_v3_and_below.iter().flat_map(|topic| &topic.results_by_partition);
    let errors = results.map(|partition| partition.partition_error_code).filter(|code| *code != 0);
    errors.min_by_key(|code| *code == OperationNotAttempted.code()).unwrap_or(0)
}

/// A group name whose offsets would be stored in this partition. The group is never created.
fn group_stored_in(prefix: &str, partition: i32, partition_count: usize) -> Option<String> {
    let partition = usize::try_from(partition).ok().filter(|partition| *partition < partition_count)?;
    // Only hashes that are not negative, so that it does not matter how a broker takes the absolute value.
    let place = |group: &str| usize::try_from(java_hash(group)).ok().map(|hash| hash % partition_count);
    (0..u32::MAX).map(|n| format!("{prefix}-{n}")).find(|group| place(group) == Some(partition))
}

fn java_hash(text: &str) -> i32 {
    text.encode_utf16().fold(0, |hash: i32, unit| hash.wrapping_mul(31).wrapping_add(unit.into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_partition_has_a_group_that_hashes_to_it() {
        assert_eq!(java_hash("hello"), 99_162_322);
        for partition in 0..50 {
            let group = group_stored_in("cleanpoint-nudge", partition, 50).unwrap();
            assert_eq!(java_hash(&group) % 50, partition);
        }
        assert_eq!(group_stored_in("cleanpoint-nudge", 50, 50), None);
    }
}
