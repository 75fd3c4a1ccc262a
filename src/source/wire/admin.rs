//! Settings, producers, disks and consumer groups.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use kafka_protocol::ResponseError::{self, *};
use kafka_protocol::messages::describe_configs_request::DescribeConfigsResource;
use kafka_protocol::messages::describe_configs_response::DescribeConfigsResult;
use kafka_protocol::messages::describe_producers_request::TopicRequest;
use kafka_protocol::messages::list_groups_response::ListedGroup;
use kafka_protocol::messages::offset_fetch_request::OffsetFetchRequestTopic;
use kafka_protocol::messages::{
    ApiKey, DescribeConfigsRequest, DescribeLogDirsRequest, DescribeProducersRequest, ListGroupsRequest,
    OffsetFetchRequest,
};

use super::errors::{check_partition, omitted, rejected, unanswered};
use super::{Session, each};
use crate::kafka::client::{Target, field};
use crate::kafka::internal::OFFSETS_TOPIC;
use crate::model::*;
use crate::source::*;
use crate::text;

pub(super) const TOPIC_RESOURCE: i8 = 2;
const BROKER_RESOURCE: i8 = 4;
/// The source of a setting that Kafka calls DYNAMIC_TOPIC_CONFIG.
const SET_ON_TOPIC: i8 = 1;
/// A topic's settings take about 1.5 KB, so this keeps a response to a few megabytes.
const TOPICS_PER_REQUEST: usize = 2_000;
const GROUPS_AT_ONCE: usize = 8;
/// A group answers for each partition that is named, committed or not. Beyond this it is asked for all its commits.
const MOST_NAMED_PARTITIONS: i32 = 100;

type PartitionCounts = BTreeMap<String, i32>;

impl Session {
    pub(super) async fn topic_settings(&self, topics: &[String]) -> Vec<SourceResult<TopicSettings>> {
        let ask = |topics| async move { each(self.some_topic_settings(topics).await, topics.len()) };
        join_all(topics.chunks(TOPICS_PER_REQUEST).map(ask)).await.into_iter().flatten().collect()
    }

    async fn some_topic_settings(&self, topics: &[String]) -> SourceResult<Vec<SourceResult<TopicSettings>>> {
        let distinct: BTreeSet<_> = topics.iter().collect();
        let resources = distinct.into_iter().map(|topic| resource(TOPIC_RESOURCE, topic, None)).collect();
        let request = DescribeConfigsRequest::default().with_resources(resources);
        let answer = self.client.call(Target::Any, &request).await?;
        let by_name: HashMap<_, _> =
            answer.results.iter().map(|result| (result.resource_name.as_str(), result)).collect();
        let find = |topic: &String| {
            let result = by_name.get(topic.as_str()).ok_or_else(|| omitted(ApiKey::DescribeConfigs))?;
            match ResponseError::try_from_code(result.error_code) {
                None => {
                    let own = result.configs.iter().filter(|entry| entry.config_source == SET_ON_TOPIC);
                    let overrides = Some(own.map(|entry| entry.name.to_string()).collect());
                    Ok(TopicSettings { values: settings(result), overrides })
                }
                Some(TopicAuthorizationFailed) => Err(SourceError::denied_on_topic("DescribeConfigs", topic)),
                Some(UnknownTopicOrPartition | InvalidTopicException) => {
                    Err(SourceError::UnknownTopic(topic.clone()))
                }
                Some(_) => Err(rejected(ApiKey::DescribeConfigs, result.error_code)),
            }
        };
        Ok(topics.iter().map(find).collect())
    }

    pub(super) async fn broker_settings(
        &self,
        broker: BrokerId,
        only: Option<&str>,
    ) -> SourceResult<Settings> {
        let resources = vec![resource(BROKER_RESOURCE, &broker.to_string(), only)];
        let request = DescribeConfigsRequest::default().with_resources(resources);
        let answer = self.client.call(Target::Broker(broker), &request).await?;
        let result = answer.results.first().ok_or_else(|| omitted(ApiKey::DescribeConfigs))?;
        match ResponseError::try_from_code(result.error_code) {
            None => Ok(settings(result)),
            Some(ClusterAuthorizationFailed) => {
                Err(SourceError::denied_on_cluster("DescribeConfigs", "broker settings"))
            }
            Some(_) => Err(rejected(ApiKey::DescribeConfigs, result.error_code)),
        }
    }

    pub(super) async fn producers(&self, replica: &Replica) -> SourceResult<Vec<Producer>> {
        let topic = TopicRequest::default()
            .with_name(field(&replica.topic))
            .with_partition_indexes(vec![replica.partition]);
        let request = DescribeProducersRequest::default().with_topics(vec![topic]);
        let answer = self.client.call(Target::Broker(replica.broker), &request).await;
        let answer = answer.map_err(|error| unanswered(error, replica))?;
        let partition = answer.topics.first().and_then(|topic| topic.partitions.first());
        let partition = partition.ok_or_else(|| omitted(ApiKey::DescribeProducers))?;
        check_partition(ApiKey::DescribeProducers, partition.error_code, replica)?;
        let producers = partition.active_producers.iter().map(|state| Producer {
            id: state.producer_id.0,
            epoch: state.producer_epoch,
            last_timestamp: Some(state.last_timestamp).filter(|time| *time >= 0),
            open_since: Some(state.current_txn_start_offset).filter(|offset| *offset >= 0),
        });
        Ok(producers.collect())
    }

    pub(super) async fn log_dirs(&self, broker: BrokerId) -> SourceResult<Vec<LogDir>> {
        let request = DescribeLogDirsRequest::default().with_topics(None);
        let answer = self.client.call(Target::Broker(broker), &request).await?;
        match ResponseError::try_from_code(answer.error_code) {
            None if !answer.results.is_empty() => {}
            // Before version 3, a refusal is an empty list. Every broker has a directory.
            None | Some(ClusterAuthorizationFailed) => {
                return Err(SourceError::denied_on_cluster("Describe", "log directories"));
            }
            Some(_) => return Err(rejected(ApiKey::DescribeLogDirs, answer.error_code)),
        }
        // Redpanda lists tiered partitions a second time, under their bucket.
        let local = answer.results.iter().filter(|dir| !dir.log_dir.starts_with("remote://"));
        let dirs = local.map(|dir| {
            let sizes = dir.topics.iter().flat_map(|topic| {
                topic.partitions.iter().filter(|partition| !partition.is_future_key).filter_map(|partition| {
                    let bytes = u64::try_from(partition.partition_size).ok()?;
                    Some(((topic.name.to_string(), partition.partition_index), bytes))
                })
            });
            LogDir {
                path: dir.log_dir.to_string(),
                offline: dir.error_code == KafkaStorageError.code(),
                usable_bytes: dir.usable_bytes.try_into().ok(),
                sizes: sizes.collect(),
            }
        });
        Ok(dirs.collect())
    }

    pub(super) async fn commits(&self, topics: &PartitionCounts) -> SourceResult<Commits> {
        let mut all = Commits::default();
        all.not_checked.extend(self.groups_without_coordinator().await);
        let brokers = Vec::from_iter(self.client.broker_ids());
        let answers = join_all(brokers.iter().map(|broker| self.commits_at(*broker, topics))).await;
        if let Some(Err(error)) = answers.first().filter(|_| answers.iter().all(Result::is_err)) {
            return Err(error.clone());
        }
        for (broker, answer) in brokers.into_iter().zip(answers) {
            match answer {
                Ok(Commits { commits, not_checked }) => {
                    all.commits.extend(commits);
                    all.not_checked.extend(not_checked);
                }
                Err(error) => {
                    let what = format!("consumer groups that broker {broker} coordinates");
                    all.not_checked.push(NotChecked::new(what, error.to_string()));
                }
            }
        }
        all.commits.sort_by(|a, b| (&a.group, &a.topic, a.partition).cmp(&(&b.group, &b.topic, b.partition)));
        Ok(all)
    }

    /// A broker that has left the cluster is not asked, so its groups would be missing without any error.
    async fn groups_without_coordinator(&self) -> Option<NotChecked> {
        let topic = self.describe(&[OFFSETS_TOPIC.to_owned()]).await.pop()?.ok()?;
        let leaderless = topic.partitions.iter().filter(|partition| partition.leader.is_none()).count();
        let reason = format!(
            "{OFFSETS_TOPIC} has no leader in {}; start the brokers that hold it",
            text::count(leaderless as u64, "partition")
        );
        (leaderless > 0).then(|| NotChecked::new("consumer groups without a coordinator", reason))
    }

    /// A broker lists the groups that it coordinates.
    async fn commits_at(&self, broker: BrokerId, topics: &PartitionCounts) -> SourceResult<Commits> {
        let answer = self.client.call(Target::Broker(broker), &ListGroupsRequest::default()).await?;
        if answer.error_code != 0 {
            return Err(rejected(ApiKey::ListGroups, answer.error_code));
        }
        let ask = |group: ListedGroup| async move {
            (group.group_id.to_string(), self.commits_of(broker, group, topics).await)
        };
        let mut answers = stream::iter(answer.groups).map(ask).buffer_unordered(GROUPS_AT_ONCE);
        let mut all = Commits::default();
        while let Some((group, answer)) = answers.next().await {
            // A broker that does not answer would keep each of its other groups waiting just as long.
            match answer? {
                Ok(commits) => all.commits.extend(commits),
                Err(refusal) => {
                    all.not_checked.push(NotChecked::new(format!("group {group}"), refusal.to_string()));
                }
            }
        }
        Ok(all)
    }

    /// The inner error is the coordinator's, about this group alone.
    async fn commits_of(
        &self,
        broker: BrokerId,
        group: ListedGroup,
        topics: &PartitionCounts,
    ) -> SourceResult<SourceResult<Vec<Commit>>> {
        let name = |(topic, count): (&String, &i32)| {
            OffsetFetchRequestTopic::default()
                .with_name(field(topic))
                .with_partition_indexes((0..*count).collect())
        };
        let named = (topics.values().sum::<i32>() <= MOST_NAMED_PARTITIONS)
            .then(|| topics.iter().map(name).collect());
        let request = OffsetFetchRequest::default().with_group_id(group.group_id.clone()).with_topics(named);
        let answer = self.client.call(Target::Broker(broker), &request).await?;
        match ResponseError::try_from_code(answer.error_code) {
            None => {}
            // The group is not this login's to see, was just deleted, or is of a kind that commits nothing.
            Some(GroupAuthorizationFailed | GroupIdNotFound) => return Ok(Ok(Vec::new())),
            Some(_) => return Ok(Err(rejected(ApiKey::OffsetFetch, answer.error_code))),
        }
        let state = group.group_state.as_str();
        let active = (!state.is_empty()).then_some(!matches!(state, "Empty" | "Dead"));
        let mut commits = Vec::new();
        for topic in answer.topics.iter().filter(|topic| topics.contains_key(topic.name.as_str())) {
            let committed =
                topic.partitions.iter().filter(|data| data.error_code == 0 && data.committed_offset >= 0);
            commits.extend(committed.map(|data| Commit {
                group: group.group_id.to_string(),
                topic: topic.name.to_string(),
                partition: data.partition_index,
                offset: data.committed_offset,
                active,
            }));
        }
        Ok(Ok(commits))
    }
}

fn resource(kind: i8, name: &str, only: Option<&str>) -> DescribeConfigsResource {
    DescribeConfigsResource::default()
        .with_resource_type(kind)
        .with_resource_name(field(name))
        .with_configuration_keys(only.map(|key| vec![field(key)]))
}

fn settings(result: &DescribeConfigsResult) -> Settings {
    let public = result.configs.iter().filter(|entry| !entry.is_sensitive);
    public.filter_map(|entry| Some((entry.name.to_string(), entry.value.as_ref()?.to_string()))).collect()
}
