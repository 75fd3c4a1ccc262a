//! An empty transaction, which appends a marker to each of its partitions and no record.

use std::time::Duration;

use kafka_protocol::ResponseError::{self, *};
use kafka_protocol::messages::add_partitions_to_txn_request::AddPartitionsToTxnTopic;
use kafka_protocol::messages::describe_configs_request::DescribeConfigsResource;
use kafka_protocol::messages::describe_transactions_response::TransactionState;
use kafka_protocol::messages::metadata_request::MetadataRequestTopic;
use kafka_protocol::messages::*;
use tokio::time::{Instant, sleep};

use super::{Api, Client, ClientError, ClientResult, Target, field};

const OFFSETS_TOPIC: &str = "__consumer_offsets";
const TRANSACTIONS_TOPIC: &str = "__transaction_state";
const REPLICATION_FACTOR: &str = "transaction.state.log.replication.factor";
const TRANSACTION_COORDINATOR: i8 = 1;
const BROKER_RESOURCE: i8 = 4;
/// If the client dies half way, the coordinator writes the markers after this long. The coordinator remembers
/// the value, and no application would choose it, so it tells a nudge's id from an application's.
const TRANSACTION_TIMEOUT_MS: i32 = 29_989;
/// The first release's nudges set this, and so may an application.
const ROUND_TIMEOUT_MS: i32 = 30_000;
const BACKOFF: Duration = Duration::from_millis(50);

/// Who last began a transaction with some transactional id.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum IdUser {
    Nobody,
    Nudge,
    Other,
    Unknown,
}

#[derive(Debug, Clone, thiserror::Error)]
pub(crate) enum TransactionError {
    #[error(
        "the cluster has no transactions: {REPLICATION_FACTOR} is {factor}, with {} running\nStart more brokers, or \
         lower it and transaction.state.log.min.isr to {brokers} in server.properties and restart.",
        crate::text::count(*brokers as u64, "broker")
    )]
    TooFewBrokers { factor: usize, brokers: usize },
    #[error(
        "no transaction coordinator is available\nCheck that {REPLICATION_FACTOR} (3 by default) is no more than the \
         number of running brokers, and that {TRANSACTIONS_TOPIC} has transaction.state.log.min.isr (2) replicas in sync."
    )]
    NoCoordinator,
    #[error(
        "the broker refuses a transaction timeout of {TRANSACTION_TIMEOUT_MS} ms\nRaise its transaction.max.timeout.ms."
    )]
    TimeoutTooLong,
    #[error(
        "a marker of the transactional id {id} has not landed{}\nThe coordinator keeps trying, and until it succeeds \
         that id can nudge nothing. Bring the partition's replicas back in sync. For other topics, try \
         another --transactional-id meanwhile.",
        place.as_ref().map(|place| format!(" in {place}")).unwrap_or_default()
    )]
    MarkerPending { id: String, place: Option<String> },
}

pub(crate) async fn id_user(client: &Client, id: &str) -> ClientResult<IdUser> {
    let mut transaction = Transaction { client, id, topic: None, coordinator: None };
    let code = |answer: &DescribeTransactionsResponse| {
        answer.transaction_states.first().map_or(0, |state| state.error_code)
    };
    let states = match transaction.ask(&transaction.description(), code).await {
        Ok(answer) => answer.transaction_states,
        Err(ClientError::Rejected { code, .. }) if code == TransactionalIdNotFound.code() => {
            return Ok(IdUser::Nobody);
        }
        // Kafka answers this request from 3.0 on.
        Err(ClientError::Unsupported(ApiKey::DescribeTransactions)) => Vec::new(),
        Err(error) => return Err(error),
    };
    Ok(states.first().map_or(IdUser::Unknown, user))
}

/// Takes the id, as the first step of a transaction does, and touches no topic. That shows whether one could run.
pub(crate) async fn try_id(client: &Client, id: &str) -> ClientResult<()> {
    let mut transaction = Transaction { client, id, topic: None, coordinator: None };
    match transaction.ask(&begin(id), |answer| answer.error_code).await {
        Ok(_) | Err(ClientError::Fenced(_)) => Ok(()),
        Err(error) => Err(error),
    }
}

fn begin(id: &str) -> InitProducerIdRequest {
    InitProducerIdRequest::default()
        .with_transactional_id(Some(field(id)))
        .with_transaction_timeout_ms(TRANSACTION_TIMEOUT_MS)
}

fn user(state: &TransactionState) -> IdUser {
    match state.transaction_timeout_ms {
        TRANSACTION_TIMEOUT_MS => IdUser::Nudge,
        ROUND_TIMEOUT_MS if state.transaction_state.as_str() == "CompleteCommit" => IdUser::Unknown,
        _ => IdUser::Other,
    }
}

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
    let mut transaction = Transaction { client, id, topic: Some(topic), coordinator: None };
    let producer = transaction.ask(&begin(id), |answer| answer.error_code).await?;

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
    transaction.ask(&end, |answer| answer.error_code).await?;
    // That answer comes before any marker is sent. A repeat is put off until every marker is written. Any
    // other refusal, such as that another job has taken the id over, comes only once the transaction is over.
    match transaction.ask(&end, |answer| answer.error_code).await {
        Ok(_) | Err(ClientError::Fenced(_) | ClientError::Rejected { .. }) => Ok(()),
        Err(error) => Err(error),
    }
}

struct Transaction<'a> {
    client: &'a Client,
    id: &'a str,
    topic: Option<&'a str>,
    coordinator: Option<i32>,
}

impl Transaction<'_> {
    /// Asks the coordinator, and waits while it loads, moves or finishes the last transaction.
    async fn ask<A: Api>(&mut self, request: &A, code: fn(&A::Answer) -> i16) -> ClientResult<A::Answer> {
        // A cluster's first transaction waits for fifty partitions of state to be created.
        let deadline = Instant::now() + self.client.timeout() * 2;
        let mut counted_brokers = false;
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
            if (api, error) == (ApiKey::FindCoordinator, CoordinatorNotAvailable)
                && !std::mem::replace(&mut counted_brokers, true)
                && let Some(error) = too_few_brokers(self.client).await
            {
                return Err(error.into());
            }
            if matches!(error, NotCoordinator | CoordinatorNotAvailable) {
                self.coordinator = None;
            }
            let passing = self.coordinator.is_none() && error.is_retriable()
                || matches!(error, CoordinatorLoadInProgress | ConcurrentTransactions);
            if !passing || Instant::now() >= deadline {
                return Err(self.explain(api, error).await);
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

    fn description(&self) -> DescribeTransactionsRequest {
        DescribeTransactionsRequest::default().with_transactional_ids(vec![field(self.id)])
    }

    /// A partition that the coordinator has yet to write a marker to, where it says.
    async fn pending_partition(&self) -> Option<String> {
        let answer = self.client.call(Target::Broker(self.coordinator?), &self.description()).await.ok()?;
        let topic = answer.transaction_states.first()?.topics.first()?;
        Some(format!("partition {} of {}", topic.partitions.first()?, topic.topic.as_str()))
    }

    async fn explain(&self, api: ApiKey, error: ResponseError) -> ClientError {
        let (id, topic) = (self.id, self.topic.unwrap_or("the topic"));
        let denied = |acl| ClientError::Denied { what: format!("a transaction on {topic}"), acl };
        match error {
            CoordinatorNotAvailable => TransactionError::NoCoordinator.into(),
            InvalidTransactionTimeout => TransactionError::TimeoutTooLong.into(),
            ConcurrentTransactions => {
                TransactionError::MarkerPending { id: id.to_owned(), place: self.pending_partition().await }
                    .into()
            }
            TransactionalIdAuthorizationFailed => denied(format!("Write on transactional id {id}")),
            TopicAuthorizationFailed => denied(format!("Write on topic {topic}")),
            GroupAuthorizationFailed => denied(format!("Read on the groups with the prefix {id}-")),
            InvalidProducerEpoch | ProducerFenced => ClientError::Fenced(id.to_owned()),
            _ => ClientError::Rejected { api, code: error.code() },
        }
    }
}

/// Whether the transaction log is missing and cannot be created, so that waiting for a coordinator is in vain.
async fn too_few_brokers(client: &Client) -> Option<TransactionError> {
    let log = MetadataRequestTopic::default().with_name(Some(field(TRANSACTIONS_TOPIC)));
    let request =
        MetadataRequest::default().with_topics(Some(vec![log])).with_allow_auto_topic_creation(false);
    let metadata = client.metadata(&request).await.ok()?;
    metadata.topics.first().filter(|log| log.error_code == UnknownTopicOrPartition.code())?;

    let (broker, brokers) = (metadata.brokers.first()?.node_id.0, metadata.brokers.len());
    let resource = DescribeConfigsResource::default()
        .with_resource_type(BROKER_RESOURCE)
        .with_resource_name(field(&broker.to_string()))
        .with_configuration_keys(Some(vec![field(REPLICATION_FACTOR)]));
    let request = DescribeConfigsRequest::default().with_resources(vec![resource]);
    let answer = client.call(Target::Broker(broker), &request).await.ok()?;
    let setting =
        answer.results.first()?.configs.iter().find(|entry| entry.name.as_str() == REPLICATION_FACTOR)?;
    let factor = setting.value.as_ref()?.parse().ok()?;
    (factor > brokers).then_some(TransactionError::TooFewBrokers { factor, brokers })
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
    fn an_id_is_told_by_its_timeout() {
        let of = |timeout, state| {
            user(
                &TransactionState::default()
                    .with_transaction_timeout_ms(timeout)
                    .with_transaction_state(field(state)),
            )
        };
        assert_eq!(of(29_989, "PrepareCommit"), IdUser::Nudge);
        assert_eq!(of(30_000, "CompleteCommit"), IdUser::Unknown);
        assert_eq!([of(30_000, "Ongoing"), of(60_000, "CompleteCommit")], [IdUser::Other; 2]);
    }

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
