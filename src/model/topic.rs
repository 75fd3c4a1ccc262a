//! All that was observed of one topic. The rules take nothing else, so they can be run again as time passes.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::{BrokerId, NotChecked, ReplicaFacts, Settings, Topic};
use crate::keys::ShownKey;
use crate::model::KeyFacts;

/// A topic that was asked for.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct SelectedTopic {
    /// With all its partitions.
    pub topic: Topic,
    /// Those to read.
    pub partitions: Vec<i32>,
    /// Empty where they could not be read.
    pub settings: Settings,
    /// Those of them that are set on the topic itself, where the source tells.
    pub overrides: Option<BTreeSet<String>>,
    /// MirrorMaker 2 copies it from another cluster.
    pub is_mirrored: bool,
    /// The user did not name it: it is compacted, or its name says that it should be.
    pub discovered: bool,
    pub not_checked: Vec<NotChecked>,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct TopicFacts {
    pub subject: SelectedTopic,
    pub brokers: BTreeMap<BrokerId, Arc<BrokerFacts>>,
    /// By partition, with the leader first.
    pub replicas: Vec<ReplicaFacts>,
    pub unread: Vec<Unread>,
    pub keys: KeyFacts,
    pub not_checked: Vec<NotChecked>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct BrokerFacts {
    /// Empty where they could not be read.
    pub settings: Settings,
    /// By topic and partition: the replica's directory, and the bytes that are free there.
    pub free_space: BTreeMap<(String, i32), (Arc<str>, u64)>,
    /// By topic and partition: the size of the replica's log.
    pub sizes: BTreeMap<String, BTreeMap<i32, u64>>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Unread {
    pub partition: i32,
    /// `None` where the partition has no leader.
    pub broker: Option<BrokerId>,
    pub reason: String,
}

impl SelectedTopic {
    /// What [`Self::not_checked`] calls settings that could not be read at all.
    pub const SETTINGS: &str = "settings";

    pub fn lacks_all_settings(&self) -> bool {
        self.not_checked.iter().any(|entry| entry.what == Self::SETTINGS)
    }
}

impl TopicFacts {
    pub fn name(&self) -> &str {
        &self.subject.topic.name
    }

    /// Whether every offset asked for was read.
    pub fn is_complete(&self) -> bool {
        let read = self.primaries().map(|facts| &facts.replica.partition);
        self.unread.is_empty()
            && read.eq(&self.subject.partitions)
            && self.replicas.iter().all(ReplicaFacts::is_complete)
    }

    /// The replica that speaks for each partition: its leader, where that was read.
    pub fn primaries(&self) -> impl Iterator<Item = &ReplicaFacts> {
        self.replicas.chunk_by(|a, b| a.replica.partition == b.replica.partition).map(|replicas| &replicas[0])
    }

    pub fn primary(&self, partition: i32) -> Option<&ReplicaFacts> {
        let first = self.replicas.partition_point(|facts| facts.replica.partition < partition);
        self.replicas.get(first).filter(|facts| facts.replica.partition == partition)
    }

    /// For a sample key that is more than text.
    pub fn shown(&self, partition: Option<i32>, key: &[u8]) -> Option<&ShownKey> {
        let first = self.replicas.partition_point(|facts| Some(facts.replica.partition) < partition);
        let mut replicas =
            self.replicas[first..].iter().take_while(|facts| Some(facts.replica.partition) == partition);
        self.keys.shown_keys.get(key).or_else(|| replicas.find_map(|facts| facts.shown_keys.get(key)))
    }

    pub fn is_primary(&self, facts: &ReplicaFacts) -> bool {
        self.primary(facts.replica.partition).is_none_or(|first| first.replica == facts.replica)
    }
}
