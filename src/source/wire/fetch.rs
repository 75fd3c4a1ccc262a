//! Fetch requests, and their answers as chunks that share the response's memory.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use kafka_protocol::messages::fetch_request::{FetchPartition, FetchTopic};
use kafka_protocol::messages::fetch_response::PartitionData;
use kafka_protocol::messages::{ApiKey, FetchRequest, FetchResponse};
use tokio::time::{Instant, sleep};

use super::errors::{check_partition, omitted, unanswered};
use super::{Session, each};
use crate::kafka::client::{Target, field};
use crate::model::*;
use crate::source::*;
use crate::{ErrorKind, Offset, text};

/// From this version on, a Fetch names topics by id.
const BY_TOPIC_ID: i16 = 13;
/// Redpanda lets a follower answer any client that names a rack. No leader can redirect to this one.
const NO_SUCH_RACK: &str = "cleanpoint-no-rack";
const COLD_READ_MS: i32 = 500;
/// Several of Kafka's quota windows, which last eleven seconds.
const LEAST_QUOTA_PATIENCE: Duration = Duration::from_secs(60);

#[derive(Debug, thiserror::Error)]
enum FetchError {
    #[error(
        "broker {broker} held back every fetch for {} to enforce a quota\n\
         Raise this client's consumer_byte_rate, or allow more time with --timeout.",
        text::span(text::millis(*waited))
    )]
    Throttled { broker: BrokerId, waited: Duration },
    #[error(
        "broker {broker} sends its readers to broker {preferred}\n\
         Exempt this client from the broker's replica.selector.class, or use --reader librdkafka."
    )]
    Redirected { broker: BrokerId, preferred: BrokerId },
}

impl Session {
    pub(super) async fn fetch(&self, fetch: &Fetch) -> Vec<SourceResult<Chunk>> {
        let Some((first, _)) = fetch.positions.first() else { return Vec::new() };
        let (chunks, cap) = tokio::join!(biased; self.read(fetch), self.configured_cap(first.broker));
        let mut chunks = each(chunks, fetch.positions.len());
        self.caps.measure(first.broker, cap, fetch, &mut chunks);
        // Redpanda shares the budget out before it reads, so an empty partition can starve those after it.
        if !matches!(self.cluster.dialect, Dialect::Kafka { .. }) {
            chunks.iter_mut().skip(1).flatten().for_each(|chunk| chunk.first = false);
        }
        chunks
    }

    /// A fetch whose chunks have no `room` or `first` yet.
    pub(super) async fn read(&self, fetch: &Fetch) -> SourceResult<Vec<SourceResult<Chunk>>> {
        let Some((first, _)) = fetch.positions.first() else { return Ok(Vec::new()) };
        let (mut request, ceiling) = self.fetch_request(fetch);
        // Kafka reads its log before it answers. Others may need time to bring data from object storage, and
        // would answer with nothing if given none. A fetch of one byte is after the bounds alone.
        if !matches!(self.cluster.dialect, Dialect::Kafka { .. }) && fetch.total_bytes > 1 {
            (request.min_bytes, request.max_wait_ms) = (1, COLD_READ_MS);
        }
        let started = Instant::now();
        loop {
            let reply = self.client.call_up_to(Target::Broker(first.broker), &request, ceiling).await;
            let reply = reply.map_err(|error| unanswered(error, first))?;
            let (throttle, waited) = (reply.answer.throttle_time_ms, started.elapsed());
            // Over a quota, a broker answers with no topics at all. That is not the end of the log.
            if throttle <= 0 || !reply.answer.responses.is_empty() {
                let mut chunks = chunks(reply.answer, reply.version, &fetch.positions)?;
                if reply.version < BY_TOPIC_ID {
                    self.refuse_recreated(&fetch.positions, &mut chunks).await?;
                }
                return Ok(chunks);
            }
            let patience = self.client.timeout().max(LEAST_QUOTA_PATIENCE);
            if waited >= patience {
                let error = FetchError::Throttled { broker: first.broker, waited };
                return Err(SourceError::failed(ErrorKind::Refused, error));
            }
            sleep(Duration::from_millis(throttle.unsigned_abs().into()).min(patience - waited)).await;
        }
    }

    /// The request, and the newest version that can carry it.
    pub(super) fn fetch_request(&self, fetch: &Fetch) -> (FetchRequest, i16) {
        let cap = |bytes: usize| i32::try_from(bytes).unwrap_or(i32::MAX);
        // A broker spends the response's budget in the order of the request, so that order is kept.
        let topics =
            fetch.positions.chunk_by(|(a, _), (b, _)| (&a.topic, a.topic_id) == (&b.topic, b.topic_id));
        let topics = topics.map(|run| {
            let partitions = run.iter().map(|(replica, offset)| {
                FetchPartition::default()
                    .with_partition(replica.partition)
                    .with_current_leader_epoch(replica.leader_epoch.unwrap_or(-1))
                    .with_fetch_offset(*offset)
                    .with_partition_max_bytes(cap(fetch.partition_bytes))
            });
            FetchTopic::default()
                .with_topic(field(&run[0].0.topic))
                .with_topic_id(run[0].0.topic_id.unwrap_or_default())
                .with_partitions(partitions.collect())
        });
        let replicas = || fetch.positions.iter().map(|(replica, _)| replica);
        let needs_rack =
            self.cluster.dialect == Dialect::Redpanda && replicas().any(|replica| !replica.is_leader);
        let request = FetchRequest::default()
            .with_max_bytes(cap(fetch.total_bytes))
            .with_isolation_level(i8::from(fetch.isolation == Isolation::Committed))
            .with_rack_id(field(if needs_rack { NO_SUCH_RACK } else { "" }))
            .with_topics(topics.collect());
        let has_ids = replicas().all(|replica| replica.topic_id.is_some());
        (request, if has_ids { i16::MAX } else { BY_TOPIC_ID - 1 })
    }

    /// A fetch by name reads a recreated topic without complaint, so its id is looked up afterwards.
    async fn refuse_recreated(
        &self,
        positions: &[(Replica, Offset)],
        chunks: &mut [SourceResult<Chunk>],
    ) -> SourceResult<()> {
        let pinned = positions.iter().filter(|(replica, _)| replica.topic_id.is_some());
        let names =
            Vec::from_iter(pinned.map(|(replica, _)| replica.topic.to_string()).collect::<BTreeSet<_>>());
        if names.is_empty() {
            return Ok(());
        }
        let topics = self.describe_once(&names).await?;
        let ids: HashMap<_, _> =
            topics.iter().flatten().map(|topic| (topic.name.as_str(), topic.id)).collect();
        for ((replica, _), chunk) in positions.iter().zip(chunks) {
            let changed = replica.topic_id.is_some() && ids.get(&*replica.topic) != Some(&replica.topic_id);
            if changed && !matches!(chunk, Err(SourceError::Denied { .. })) {
                *chunk = Err(SourceError::Moved);
            }
        }
        Ok(())
    }
}

/// One entry for each position, in their order.
pub(super) fn chunks(
    answer: FetchResponse,
    version: i16,
    positions: &[(Replica, Offset)],
) -> SourceResult<Vec<SourceResult<Chunk>>> {
    if let Some((first, _)) = positions.first() {
        check_partition(ApiKey::Fetch, answer.error_code, first)?;
    }
    // A response has either names or ids, and leaves the other empty.
    let mut answered = HashMap::with_capacity(positions.len());
    for topic in &answer.responses {
        for data in &topic.partitions {
            answered.insert((topic.topic.as_str(), topic.topic_id, data.partition_index), data);
        }
    }
    let find = |replica: &Replica| {
        let key = match replica.topic_id.filter(|_| version >= BY_TOPIC_ID) {
            Some(id) => ("", id, replica.partition),
            None => (&*replica.topic, uuid::Uuid::nil(), replica.partition),
        };
        chunk(answered.get(&key).ok_or_else(|| omitted(ApiKey::Fetch))?, replica)
    };
    Ok(positions.iter().map(|(replica, _)| find(replica)).collect())
}

fn chunk(data: &PartitionData, replica: &Replica) -> SourceResult<Chunk> {
    check_partition(ApiKey::Fetch, data.error_code, replica)?;
    let bytes = data.records.clone().unwrap_or_default();
    let (broker, preferred) = (replica.broker, data.preferred_read_replica.0);
    if bytes.is_empty() && preferred >= 0 && preferred != broker {
        return Err(SourceError::failed(ErrorKind::Refused, FetchError::Redirected { broker, preferred }));
    }
    let high_watermark = data.high_watermark;
    if high_watermark < 0 {
        return Err(omitted(ApiKey::Fetch));
    }
    // A service without transactions gives no last stable offset.
    let last_stable = if data.last_stable_offset < 0 { high_watermark } else { data.last_stable_offset };
    let bounds = Bounds {
        log_start: data.log_start_offset.clamp(0, high_watermark),
        last_stable: last_stable.min(high_watermark),
        high_watermark,
    };
    let aborted = data.aborted_transactions.iter().flatten().map(|aborted| AbortedTransaction {
        producer_id: aborted.producer_id.0,
        first_offset: aborted.first_offset,
    });
    Ok(Chunk { bytes, bounds, aborted: aborted.collect(), ..Chunk::default() })
}
