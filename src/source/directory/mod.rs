//! Reads a Kafka broker's log directory, or a copy of one partition, without a broker and without writing.
//!
//! Each partition is surveyed from its batch headers alone, so missing or stale index files do not matter.
//! A fetch that finds a file swapped or cut surveys it again, and so answers as a running broker would.

mod checkpoints;
mod error;
mod layout;
mod log;
mod metadata;
pub(crate) mod segment;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;

use self::checkpoints::{Checkpoints, Marks};
use self::error::DirectoryError;
use self::layout::{Layout, PartitionDir};
use self::log::Log;
use super::*;
use crate::Offset;

/// The latest survey of each partition, by topic and index.
type Logs = HashMap<(Arc<str>, i32), Arc<Log>>;

pub(crate) struct Directory {
    cluster: Cluster,
    layout: Layout,
    logs: Mutex<Logs>,
}

impl Directory {
    pub fn open(path: &Path) -> crate::Result<Self> {
        let layout = Layout::discover(path).map_err(SourceError::from)?;
        let cluster = Cluster {
            id: layout.cluster_id.clone(),
            dialect: Dialect::Kafka { stamps_horizons: layout.is_recent.then_some(true) },
            origin: Origin::Directory(path.to_owned()),
            visibility: Visibility::Batches,
        };
        Ok(Self { cluster, layout, logs: Mutex::default() })
    }

    fn known(&self, replica: &Replica) -> Option<Arc<Log>> {
        self.logs.lock().get(&(replica.topic.clone(), replica.partition)).cloned()
    }

    /// The checkpoints were read before this looks at the files, so they never run ahead of them.
    fn survey(&self, replica: &Replica, marks: Marks) -> SourceResult<Arc<Log>> {
        let dir = self.layout.partition(&replica.topic, replica.partition);
        let is_retired =
            || self.layout.retired(&replica.topic, replica.partition).map(|dirs| !dirs.is_empty());
        if self.layout.lists_retired && !dir.exists() && is_retired()? {
            let log = Arc::new(Log::empty()?);
            self.logs.lock().insert((replica.topic.clone(), replica.partition), log.clone());
            return Ok(log);
        }
        let log = Log::survey(&dir, marks, self.known(replica).as_deref());
        if !dir.exists() || replica.topic_id.is_some_and(|id| layout::topic_id(&dir) != Some(id)) {
            return Err(SourceError::Moved);
        }
        let log = Arc::new(log?);
        self.logs.lock().insert((replica.topic.clone(), replica.partition), log.clone());
        Ok(log)
    }

    fn survey_one(&self, replica: &Replica) -> SourceResult<Arc<Log>> {
        self.survey(replica, Checkpoints::read(&self.layout.root)?.of(replica))
    }

    fn log(&self, replica: &Replica) -> SourceResult<Arc<Log>> {
        self.known(replica).map_or_else(|| self.survey_one(replica), Ok)
    }

    fn read(&self, replica: &Replica, request: log::Read) -> SourceResult<Chunk> {
        let mut log = self.log(replica)?;
        for _ in 0..log::ATTEMPTS {
            match log.read(request)? {
                Some(chunk) => return Ok(chunk),
                None => log = self.survey_one(replica)?,
            }
        }
        Err(DirectoryError::Restless(self.layout.partition(&replica.topic, replica.partition)).into())
    }

    fn topic(&self, name: &str, dirs: &[PartitionDir]) -> Topic {
        let broker = self.layout.broker;
        let partition = |dir: &PartitionDir| Partition {
            index: dir.partition,
            leader: Some(broker),
            leader_epoch: None,
            replicas: vec![broker],
            in_sync: vec![broker],
        };
        let id = dirs.iter().find(|dir| dir.path.exists()).and_then(|dir| layout::topic_id(&dir.path));
        Topic { name: name.to_owned(), id, partitions: dirs.iter().map(partition).collect() }
    }
}

impl Source for Directory {
    fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    fn topic_names(&self) -> SourceResult<Vec<String>> {
        match self.layout.topics()? {
            none if none.is_empty() => Err(DirectoryError::NoPartitions(self.layout.root.clone()).into()),
            topics => Ok(topics.into_keys().collect()),
        }
    }

    fn describe(&self, topics: &[String]) -> Vec<SourceResult<Topic>> {
        let found = self.layout.topics().map_err(SourceError::from);
        let describe = |name: &String| match found.as_ref().map_err(Clone::clone)?.get(name) {
            Some(dirs) => Ok(self.topic(name, dirs)),
            None => Err(SourceError::UnknownTopic(name.clone())),
        };
        topics.iter().map(describe).collect()
    }

    /// A KRaft broker's own copy of the cluster's metadata holds each topic's overrides, and no defaults.
    fn topic_settings(&self, topics: &[String]) -> Vec<SourceResult<TopicSettings>> {
        let overrides: Option<BTreeMap<_, _>> = metadata::topic_overrides(&self.layout.root);
        let settings = |name| {
            let values: &Settings = overrides.as_ref()?.get(name)?;
            Some(TopicSettings { values: values.clone(), overrides: Some(values.keys().cloned().collect()) })
        };
        topics
            .iter()
            .map(|name| settings(name).ok_or_else(|| SourceError::unsupported("topic settings")))
            .collect()
    }

    fn broker_settings(&self, _broker: BrokerId) -> SourceResult<Settings> {
        Err(SourceError::unsupported("broker settings"))
    }

    fn bounds(&self, replicas: &[Replica]) -> Vec<SourceResult<Bounds>> {
        let checkpoints = Checkpoints::read(&self.layout.root).map_err(SourceError::from);
        let survey = |replica| {
            Ok(self.survey(replica, checkpoints.as_ref().map_err(Clone::clone)?.of(replica))?.bounds)
        };
        replicas.iter().map(survey).collect()
    }

    fn fetch(&self, request: Fetch) -> Pending<Vec<SourceResult<Chunk>>> {
        let mut used = 0;
        let read = |(replica, offset): &(Replica, Offset)| {
            let room = request.partition_bytes.min(request.total_bytes.saturating_sub(used));
            let read = log::Read { offset: *offset, isolation: request.isolation, room, first: used == 0 };
            self.read(replica, read).inspect(|chunk| used += chunk.bytes.len())
        };
        let chunks = request.positions.iter().map(read).collect();
        Box::new(move || chunks)
    }

    fn is_on_local_disk(&self, _: &Replica, _: Offset) -> SourceResult<bool> {
        Ok(true)
    }

    fn closed_segments(&self, offsets: Vec<(Replica, Offset)>) -> Pending<Vec<Option<SegmentTest>>> {
        let test =
            |(replica, offset): &(Replica, Offset)| Some(self.log(replica).ok()?.test_segment(*offset));
        let tests = offsets.iter().map(test).collect();
        Box::new(move || tests)
    }

    fn cleaner_point(&self, replica: &Replica) -> Option<Offset> {
        self.log(replica).ok()?.cleaner_point
    }

    fn leftovers(&self, replica: &Replica) -> SourceResult<Vec<Leftover>> {
        // The files as they are now, but the log start that the scan began at.
        let mut leftovers = self.survey(replica, self.log(replica)?.marks)?.leftovers.clone();
        for dir in self.layout.retired(&replica.topic, replica.partition)? {
            let files = log::list(&dir)?.into_iter().map(|file| Leftover { path: file.path, below: None });
            leftovers.extend(files);
        }
        Ok(leftovers)
    }

    fn with_retired_partitions(&self) -> Option<Box<dyn Source>> {
        let mut layout = self.layout.clone();
        layout.lists_retired = true;
        Some(Box::new(Self { cluster: self.cluster.clone(), layout, logs: Mutex::default() }))
    }
}
