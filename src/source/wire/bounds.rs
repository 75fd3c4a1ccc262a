//! Where each replica's log starts and ends.
//!
//! ListOffsets finds an offset in the log, and an empty Fetch there gives all three bounds at one moment,
//! pinned to the topic id, on followers too.

use std::collections::{HashMap, HashSet};

use kafka_protocol::messages::list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic};
use kafka_protocol::messages::{ApiKey, ListOffsetsRequest};

use super::errors::{check_partition, omitted, unanswered};
use super::{Session, each, per_broker};
use crate::Offset;
use crate::kafka::client::{Target, field};
use crate::model::*;
use crate::source::*;

const LATEST: i64 = -1;
const EARLIEST: i64 = -2;
const EARLIEST_LOCAL: i64 = -4;
/// The version of ListOffsets that knows [`EARLIEST_LOCAL`]. It came before tiered storage.
const KNOWS_TIERS: i16 = 8;
const CONSUMER: i32 = -1;
/// The replica id with which a Kafka follower answers ListOffsets.
const DEBUGGING_CONSUMER: i32 = -2;

impl Session {
    /// The replicas are all on one broker.
    pub(super) async fn bounds(&self, replicas: Vec<Replica>) -> Vec<SourceResult<Bounds>> {
        // Kafka refuses a partition that is listed twice.
        let mut seen = HashSet::new();
        let distinct = replicas.iter().filter(|replica| seen.insert(*replica)).cloned();
        let (leaders, followers): (Vec<_>, Vec<_>) = distinct.partition(|replica| replica.is_leader);
        let (of_leaders, of_followers) =
            tokio::join!(self.list_offsets(&leaders, CONSUMER, LATEST), self.follower_anchors(&followers));

        let mut found = HashMap::new();
        let mut positions = Vec::new();
        for (replica, anchor) in
            leaders.into_iter().zip(of_leaders).chain(followers.into_iter().zip(of_followers))
        {
            match anchor {
                Ok(offset) => positions.push((replica, offset)),
                Err(error) => drop(found.insert(replica, Err(error))),
            }
        }
        let fetch = Fetch { isolation: Isolation::Committed, positions, partition_bytes: 1, total_bytes: 1 };
        let chunks = each(self.read(&fetch).await, fetch.positions.len());
        for ((replica, _), chunk) in fetch.positions.into_iter().zip(chunks) {
            found.insert(replica, chunk.map(|chunk| chunk.bounds));
        }
        let answer =
            |replica| found.get(replica).cloned().unwrap_or_else(|| Err(omitted(ApiKey::ListOffsets)));
        replicas.iter().map(answer).collect()
    }

    pub(super) async fn is_on_local_disk(&self, replica: Replica, offset: Offset) -> SourceResult<bool> {
        let omitted = || omitted(ApiKey::ListOffsets);
        match self.cluster.dialect {
            Dialect::Kafka { .. } if self.versions.newest(ApiKey::ListOffsets) < Some(KNOWS_TIERS) => {
                Ok(true)
            }
            Dialect::Kafka { .. } => {
                let reader = if replica.is_leader { CONSUMER } else { DEBUGGING_CONSUMER };
                let local_start = self.list_offsets(&[replica], reader, EARLIEST_LOCAL).await.pop();
                Ok((0..=offset).contains(&local_start.ok_or_else(omitted)??))
            }
            // Redpanda does not tell where its local log starts, only whether a topic uses object storage at all.
            Dialect::Redpanda => {
                let settings = self.topic_settings(&[replica.topic.to_string()]).await.pop();
                Ok(!uses_object_storage(&settings.ok_or_else(omitted)??.values))
            }
            Dialect::Unknown => Ok(false),
        }
    }

    async fn follower_anchors(&self, followers: &[Replica]) -> Vec<SourceResult<Offset>> {
        if followers.is_empty() || self.cluster.dialect != Dialect::Redpanda {
            return self.list_offsets(followers, DEBUGGING_CONSUMER, LATEST).await;
        }
        // Only Redpanda's leaders answer ListOffsets. A follower may lack the leader's end, but has its start.
        let names: Vec<_> = followers.iter().map(|replica| replica.topic.to_string()).collect();
        let leader = |(replica, topic): (&Replica, SourceResult<Topic>)| {
            let topic = topic?;
            let partition = topic.partitions.iter().find(|partition| partition.index == replica.partition);
            let broker = partition.and_then(|partition| partition.leader).ok_or(SourceError::Moved)?;
            Ok(Replica { broker, is_leader: true, ..replica.clone() })
        };
        let topics = each(self.describe_once(&names).await, names.len());
        let leaders: Vec<SourceResult<Replica>> = followers.iter().zip(topics).map(leader).collect();
        let known = leaders.iter().flatten().cloned().collect();
        let ask =
            |replicas: Vec<Replica>| async move { self.list_offsets(&replicas, CONSUMER, EARLIEST).await };
        let mut starts = per_broker(known, |replica| replica.broker, ask).await.into_iter();
        leaders
            .into_iter()
            .map(|leader| leader.and_then(|_| starts.next().ok_or(SourceError::Moved)?))
            .collect()
    }

    async fn list_offsets(&self, replicas: &[Replica], reader: i32, time: i64) -> Vec<SourceResult<Offset>> {
        let Some(first) = replicas.first() else { return Vec::new() };
        let mut topics = HashMap::<_, Vec<_>>::new();
        for replica in replicas {
            let partition = ListOffsetsPartition::default()
                .with_partition_index(replica.partition)
                .with_current_leader_epoch(replica.leader_epoch.unwrap_or(-1))
                .with_timestamp(time);
            topics.entry(&*replica.topic).or_default().push(partition);
        }
        let topics = topics.into_iter().map(|(name, partitions)| {
            ListOffsetsTopic::default().with_name(field(name)).with_partitions(partitions)
        });
        let request =
            ListOffsetsRequest::default().with_replica_id(reader.into()).with_topics(topics.collect());
        let answer = match self.client.call(Target::Broker(first.broker), &request).await {
            Ok(answer) => answer,
            Err(error) => return each(Err(unanswered(error, first)), replicas.len()),
        };
        let mut answered = HashMap::new();
        for topic in &answer.topics {
            answered.extend(
                topic.partitions.iter().map(|data| ((topic.name.as_str(), data.partition_index), data)),
            );
        }
        let find = |replica: &Replica| {
            let data = answered.get(&(&*replica.topic, replica.partition));
            let data = data.ok_or_else(|| omitted(ApiKey::ListOffsets))?;
            check_partition(ApiKey::ListOffsets, data.error_code, replica).map(|()| data.offset)
        };
        replicas.iter().map(find).collect()
    }
}
