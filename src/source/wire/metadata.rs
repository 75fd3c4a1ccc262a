//! Which topics exist, and who leads their partitions.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::metadata_request::MetadataRequestTopic;
use kafka_protocol::messages::metadata_response::MetadataResponseTopic;
use kafka_protocol::messages::{ApiKey, MetadataRequest};
use tokio::time::{Instant, sleep};

use super::errors::{omitted, rejected};
use super::{Session, each};
use crate::kafka::client::field;
use crate::model::{Partition, Topic};
use crate::source::{SourceError, SourceResult};

/// Long enough for a new topic's first election, and short enough to pay for each offline partition.
const ELECTION_WAIT: Duration = Duration::from_secs(1);

impl Session {
    pub(super) async fn topic_names(&self) -> SourceResult<Vec<String>> {
        let request = MetadataRequest::default().with_topics(None).with_allow_auto_topic_creation(false);
        let topics = self.client.metadata(&request).await?.topics;
        let names: BTreeSet<_> =
            topics.into_iter().filter_map(|topic| Some(topic.name?.to_string())).collect();
        Ok(names.into_iter().collect())
    }

    pub(super) async fn describe(&self, names: &[String]) -> Vec<SourceResult<Topic>> {
        let deadline = Instant::now() + ELECTION_WAIT;
        loop {
            let topics = each(self.describe_once(names).await, names.len());
            let electing = topics.iter().any(|topic| match topic {
                Ok(topic) => topic.partitions.iter().any(|partition| partition.leader.is_none()),
                Err(error) => matches!(error, SourceError::Moved),
            });
            if !electing || Instant::now() >= deadline {
                return topics;
            }
            sleep(ELECTION_WAIT / 10).await;
        }
    }

    pub(super) async fn describe_once(&self, names: &[String]) -> SourceResult<Vec<SourceResult<Topic>>> {
        let distinct: BTreeSet<_> = names.iter().collect();
        let asked =
            distinct.into_iter().map(|name| MetadataRequestTopic::default().with_name(Some(field(name))));
        let request = MetadataRequest::default()
            .with_topics(Some(asked.collect()))
            .with_allow_auto_topic_creation(false);
        let answer = self.client.metadata(&request).await?;
        let by_name: HashMap<_, _> =
            answer.topics.iter().filter_map(|topic| Some((topic.name.as_ref()?.as_str(), topic))).collect();
        let find =
            |name: &String| topic(name, by_name.get(name.as_str()).ok_or_else(|| omitted(ApiKey::Metadata))?);
        Ok(names.iter().map(find).collect())
    }
}

fn topic(name: &str, described: &MetadataResponseTopic) -> SourceResult<Topic> {
    match ResponseError::try_from_code(described.error_code) {
        None if !described.partitions.is_empty() => {}
        None | Some(ResponseError::LeaderNotAvailable) => return Err(SourceError::Moved),
        Some(ResponseError::UnknownTopicOrPartition | ResponseError::InvalidTopicException) => {
            return Err(SourceError::UnknownTopic(name.to_owned()));
        }
        Some(ResponseError::TopicAuthorizationFailed) => {
            return Err(SourceError::denied_on_topic("Read", name));
        }
        Some(_) => return Err(rejected(ApiKey::Metadata, described.error_code)),
    }
    let mut partitions: Vec<_> = described
        .partitions
        .iter()
        .map(|partition| Partition {
            index: partition.partition_index,
            leader: Some(partition.leader_id.0).filter(|leader| *leader >= 0),
            leader_epoch: Some(partition.leader_epoch).filter(|epoch| *epoch >= 0),
            replicas: partition.replica_nodes.iter().map(|broker| broker.0).collect(),
            in_sync: partition.isr_nodes.iter().map(|broker| broker.0).collect(),
        })
        .collect();
    partitions.sort_by_key(|partition| partition.index);
    if !partitions.iter().zip(0..).all(|(partition, index)| partition.index == index) {
        return Err(omitted(ApiKey::Metadata));
    }
    Ok(Topic { name: name.to_owned(), id: Some(described.topic_id).filter(|id| !id.is_nil()), partitions })
}
