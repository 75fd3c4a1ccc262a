//! Topics, replicas and brokers around the reference log.
//!
//! Methods that take a topic by name are for the author of a story or a test, and panic on one that is not there.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use uuid::Uuid;

use crate::model::{BrokerId, Partition, Replica, Topic};
use crate::reference::{Config, Log};
use crate::source::{SourceError, SourceResult};
use crate::{Millis, Offset, Result};

#[derive(Debug, Clone)]
pub(crate) struct World {
    /// An empty log with the brokers' settings and the clock, from which new partitions are copied.
    blank: Log,
    topics: BTreeMap<String, HostedTopic>,
    topics_created: u128,
    stopped: BTreeSet<BrokerId>,
    /// Followers that answer clients, and copy nothing for now.
    lagging: BTreeSet<BrokerId>,
    /// Tiered storage: in every partition, the offsets below this are in object storage only.
    pub local_start: Offset,
    /// Which fetches come back empty, with no error, whatever the log holds.
    pub withheld: Withheld,
    /// The broker's own cap on a response.
    pub fetch_max_bytes: usize,
    /// The size of each broker's disk, where clients may ask for it.
    pub disk_bytes: Option<u64>,
    /// What every topic reports for `min.insync.replicas`, if anything.
    pub min_insync_replicas: Option<usize>,
    /// Where consumer groups stand.
    #[cfg(test)]
    pub commits: Vec<crate::model::Commit>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(not(test), expect(dead_code, reason = "only tests plant faults"))]
pub(crate) enum Withheld {
    Nothing,
    /// As when the quota on reads from object storage is used up.
    Remote,
    Everything,
}

#[derive(Debug, Clone)]
struct HostedTopic {
    id: Uuid,
    partitions: Vec<HostedPartition>,
}

#[derive(Debug, Clone)]
struct HostedPartition {
    leader: BrokerId,
    leader_epoch: i32,
    replicas: BTreeMap<BrokerId, Log>,
}

impl World {
    pub(super) fn new(blank: Log) -> Self {
        Self {
            blank,
            topics: BTreeMap::new(),
            topics_created: 0,
            stopped: BTreeSet::new(),
            lagging: BTreeSet::new(),
            local_start: 0,
            withheld: Withheld::Nothing,
            fetch_max_bytes: 55 << 20,
            disk_bytes: None,
            min_insync_replicas: Some(1),
            #[cfg(test)]
            commits: Vec::new(),
        }
    }

    pub fn now(&self) -> Millis {
        self.blank.now()
    }

    /// Replicas lie on brokers 1 and up, and broker 1 leads. A topic of that name is replaced, under a new id.
    pub fn create_topic(
        &mut self,
        name: &str,
        partitions: usize,
        replicas: BrokerId,
        settings: &[(&str, &str)],
    ) -> Result<()> {
        let config = self.config().clone().with_all(settings)?;
        self.add_topic(name, vec![Log::starting_at(config, self.now()); partitions], replicas);
        Ok(())
    }

    /// Changes a topic's setting on every replica.
    pub fn set(&mut self, topic: &str, name: &str, value: &str) -> Result<()> {
        let partitions = &mut self.topics.get_mut(topic).expect("the topic exists").partitions;
        let mut logs = partitions.iter_mut().flat_map(|hosted| hosted.replicas.values_mut());
        logs.try_for_each(|log| log.set(name, value))
    }

    /// The leader's log.
    pub fn log(&self, topic: &str, partition: i32) -> &Log {
        let hosted = &self.topics[topic].partitions[partition as usize];
        &hosted.replicas[&hosted.leader]
    }

    /// Acts on the leader's log. Followers that are up then copy what it appended.
    pub fn write<T>(&mut self, topic: &str, partition: i32, act: impl FnOnce(&mut Log) -> T) -> T {
        let hosted =
            &mut self.topics.get_mut(topic).expect("the topic exists").partitions[partition as usize];
        let result = act(hosted.replicas.get_mut(&hosted.leader).expect("the leader is a replica"));
        hosted.replicate(&(&self.stopped | &self.lagging));
        result
    }

    /// Lets time pass, with the cleaner running on every broker that is up.
    pub fn run_for(&mut self, span: Duration) {
        self.blank.advance(span);
        for hosted in self.topics.values_mut().flat_map(|topic| &mut topic.partitions) {
            for (broker, log) in &mut hosted.replicas {
                if self.stopped.contains(broker) { log.advance(span) } else { drop(log.run_for(span)) }
            }
        }
    }

    pub fn add_topic(&mut self, name: &str, logs: Vec<Log>, replicas: BrokerId) {
        let host = |log: Log| HostedPartition {
            leader: 1,
            leader_epoch: log.leader_epoch(),
            replicas: (1..=replicas).map(|broker| (broker, log.clone())).collect(),
        };
        self.topics_created += 1;
        let id = Uuid::from_u128(self.topics_created << 64 | 0xc1ea);
        self.topics
            .insert(name.to_owned(), HostedTopic { id, partitions: logs.into_iter().map(host).collect() });
    }

    pub(super) fn config(&self) -> &Config {
        self.blank.config()
    }

    pub(super) fn topic_names(&self) -> Vec<String> {
        self.topics.keys().cloned().collect()
    }

    pub fn describe(&self, name: &str) -> SourceResult<Topic> {
        let topic = self.topics.get(name).ok_or_else(|| SourceError::UnknownTopic(name.to_owned()))?;
        let is_up = |broker: &BrokerId| !self.stopped.contains(broker);
        let partitions = topic.partitions.iter().zip(0..).map(|(hosted, index)| Partition {
            index,
            leader: Some(hosted.leader).filter(is_up),
            leader_epoch: Some(hosted.leader_epoch),
            replicas: hosted.replicas.keys().copied().collect(),
            in_sync: hosted.replicas.keys().copied().filter(is_up).collect(),
        });
        Ok(Topic { name: name.to_owned(), id: Some(topic.id), partitions: partitions.collect() })
    }

    pub(super) fn sizes(&self, broker: BrokerId) -> BTreeMap<(String, i32), u64> {
        let of_topics = self.topics.iter().flat_map(|(name, topic)| {
            let partitions = topic.partitions.iter().zip(0..);
            partitions.filter_map(move |(hosted, index)| {
                Some(((name.clone(), index), hosted.replicas.get(&broker)?.size()))
            })
        });
        of_topics.collect()
    }

    pub(super) fn withholds(&self, offset: Offset) -> bool {
        match self.withheld {
            Withheld::Nothing => false,
            Withheld::Remote => offset < self.local_start,
            Withheld::Everything => true,
        }
    }

    /// The log of a replica, unless its topic, its leader or its broker has changed.
    pub(super) fn pinned(&self, replica: &Replica) -> SourceResult<&Log> {
        let unknown = || SourceError::UnknownTopic(replica.topic.to_string());
        let topic = self.topics.get(&*replica.topic).ok_or_else(unknown)?;
        let hosted = (topic.partitions.get(replica.partition as usize))
            .filter(|_| replica.topic_id.is_none_or(|id| id == topic.id))
            .filter(|hosted| replica.leader_epoch.is_none_or(|epoch| epoch == hosted.leader_epoch))
            .filter(|_| !self.stopped.contains(&replica.broker));
        hosted.and_then(|hosted| hosted.replicas.get(&replica.broker)).ok_or(SourceError::Moved)
    }
}

/// Faults and races.
#[cfg(test)]
impl World {
    /// Lets time pass with no cleaner running.
    pub fn advance(&mut self, span: Duration) {
        self.blank.advance(span);
        let partitions = self.topics.values_mut().flat_map(|topic| &mut topic.partitions);
        partitions.flat_map(|hosted| hosted.replicas.values_mut()).for_each(|log| log.advance(span));
    }

    /// One replica's log, to clean or to stall apart from the others.
    pub fn replica(&mut self, topic: &str, partition: i32, broker: BrokerId) -> &mut Log {
        self.topics.get_mut(topic).unwrap().partitions[partition as usize].replicas.get_mut(&broker).unwrap()
    }

    pub fn delete_topic(&mut self, topic: &str) {
        self.topics.remove(topic);
    }

    pub fn move_leader(&mut self, topic: &str, partition: i32, broker: BrokerId) {
        let hosted = &mut self.topics.get_mut(topic).unwrap().partitions[partition as usize];
        (hosted.leader, hosted.leader_epoch) = (broker, hosted.leader_epoch + 1);
        hosted.replicas.values_mut().for_each(Log::elect);
    }

    /// Until it starts again, the broker copies nothing, cleans nothing and answers nobody.
    pub fn stop_broker(&mut self, broker: BrokerId) {
        self.stopped.insert(broker);
    }

    /// Until it is started, the broker answers from the log that it has, and copies nothing.
    pub fn lag_broker(&mut self, broker: BrokerId) {
        self.lagging.insert(broker);
    }

    /// The broker catches up with every leader at once.
    pub fn start_broker(&mut self, broker: BrokerId) {
        self.stopped.remove(&broker);
        self.lagging.remove(&broker);
        let partitions = self.topics.values_mut().flat_map(|topic| &mut topic.partitions);
        partitions.for_each(|hosted| hosted.replicate(&(&self.stopped | &self.lagging)));
    }
}

impl HostedPartition {
    fn replicate(&mut self, stopped: &BTreeSet<BrokerId>) {
        let (leader, followers): (Vec<_>, Vec<_>) =
            self.replicas.iter_mut().partition(|(broker, _)| **broker == self.leader);
        for (_, follower) in followers.into_iter().filter(|(broker, _)| !stopped.contains(broker)) {
            follower.follow(leader[0].1);
        }
    }
}
