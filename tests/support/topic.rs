//! A topic on a real broker.

use std::collections::BTreeMap;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use rdkafka::admin::{NewTopic, ResourceSpecifier, TopicReplication};

use super::admin::{Admin, Placement};
use super::{Broker, Counts, Invocation, PATIENCE, Record, Stored, Writer};
use super::{cleanpoint, eventually_some, put, reader};

/// `segment.ms` of a fast topic.
const FAST_SEGMENT: Duration = Duration::from_millis(100);

/// A name that no other test or run uses.
pub fn unique_name(prefix: &str) -> String {
    format!("{prefix}-{:08x}", fastrand::u32(..))
}

#[must_use]
pub struct TopicBuilder {
    bootstrap: String,
    name: String,
    partitions: i32,
    replicas: Option<Vec<i32>>,
    settings: BTreeMap<String, String>,
    segment_bytes_key: &'static str,
}

impl TopicBuilder {
    pub(super) fn new(broker: &Broker, prefix: &str) -> Self {
        let builder = Self {
            bootstrap: broker.bootstrap().into(),
            name: unique_name(prefix),
            partitions: 1,
            replicas: None,
            settings: BTreeMap::new(),
            // Kafka 4 refuses a segment.bytes under 1 MiB.
            segment_bytes_key: if broker.at_least(4, 0) { "internal.segment.bytes" } else { "segment.bytes" },
        };
        builder.set("cleanup.policy", "compact")
    }

    /// This very name, in place of a unique one.
    pub fn named(mut self, name: &str) -> Self {
        self.name = name.into();
        self
    }

    pub fn partitions(mut self, count: i32) -> Self {
        self.partitions = count;
        self
    }

    /// The nodes that hold every partition, the leader first.
    pub fn replicas(mut self, nodes: &[i32]) -> Self {
        self.replicas = Some(nodes.to_vec());
        self
    }

    pub fn set(mut self, key: &str, value: impl ToString) -> Self {
        self.settings.insert(key.into(), value.to_string());
        self
    }

    /// Rolls at each [`Topic::tick`], cleans whatever is dirty, and keeps tombstones for a second.
    pub fn fast(self) -> Self {
        let rolling = self.set("segment.ms", FAST_SEGMENT.as_millis());
        rolling.set("min.cleanable.dirty.ratio", 0).set("delete.retention.ms", 1000)
    }

    /// Segments of at most this size, on any version. A larger batch is refused.
    pub fn segment_bytes(self, bytes: u32) -> Self {
        let key = self.segment_bytes_key;
        self.set(key, bytes)
    }

    pub fn create(self) -> Topic {
        let assignment = self.replicas.as_deref().map(|nodes| vec![nodes; self.partitions as usize]);
        let replication =
            assignment.as_deref().map_or(TopicReplication::Fixed(1), TopicReplication::Variable);
        let mut request = NewTopic::new(&self.name, self.partitions, replication);
        request.config = self.settings.iter().map(|(key, value)| (key.as_str(), value.as_str())).collect();
        let topic = self.existing();
        topic.admin.create_topic(&request);
        topic
    }

    /// The topic of this name that someone else has created.
    pub fn existing(&self) -> Topic {
        let (name, bootstrap) = (self.name.clone(), self.bootstrap.clone());
        Topic { admin: Admin::new(&bootstrap), name, bootstrap, writer: OnceLock::new(), ticks: 0.into() }
    }
}

pub struct Topic {
    pub name: String,
    pub bootstrap: String,
    admin: Admin,
    writer: OnceLock<Writer>,
    ticks: AtomicU32,
}

impl Topic {
    /// `cleanpoint COMMAND -b ADDRESS -t NAME`.
    pub fn cleanpoint(&self, command: &str) -> Invocation {
        cleanpoint([command, "-b", &self.bootstrap, "-t", &self.name])
    }

    /// Writes the records as one batch a partition, if they fit one, and waits until they are stored.
    pub fn write(&self, records: impl IntoIterator<Item = Record>) {
        self.writer.get_or_init(|| self.writer(&[])).write(records);
    }

    /// Writes each record as a batch of its own.
    pub fn write_each(&self, records: impl IntoIterator<Item = Record>) {
        records.into_iter().for_each(|record| self.write([record]));
    }

    /// Rolls the active segment of a fast topic, by writing a new key `tick-N` once the segment is due.
    pub fn tick(&self, partition: i32) {
        std::thread::sleep(FAST_SEGMENT + Duration::from_millis(10));
        let key = format!("tick-{}", self.ticks.fetch_add(1, Ordering::Relaxed));
        self.write([put(key, "tick").partition(partition)]);
    }

    /// A producer with librdkafka settings of its own, such as `("compression.codec", "zstd")`.
    pub fn writer(&self, settings: &[(&str, &str)]) -> Writer {
        Writer::new(self, settings)
    }

    /// A producer whose transactions may stay open for ten minutes.
    pub fn transactional_writer(&self) -> Writer {
        self.writer(&[("transactional.id", &unique_name("writer")), ("transaction.timeout.ms", "600000")])
    }

    /// What a read_committed consumer gets, by partition and offset. It stops at an open transaction.
    pub fn read(&self) -> Vec<Stored> {
        reader::read(self, "read_committed")
    }

    /// What a read_uncommitted consumer gets: aborted and undecided records too.
    pub fn read_uncommitted(&self) -> Vec<Stored> {
        reader::read(self, "read_uncommitted")
    }

    /// The counts of [`Topic::read`].
    pub fn counts(&self) -> Counts {
        Counts::of(&self.read())
    }

    /// The log start offset and the high watermark.
    pub fn watermarks(&self, partition: i32) -> (i64, i64) {
        self.admin.watermarks(&self.name, partition)
    }

    /// The leader and in-sync replicas of each partition.
    pub fn placements(&self) -> Vec<Placement> {
        eventually_some(PATIENCE, "the broker answers", || self.admin.placements(&self.name))
    }

    /// Changes these settings, and keeps the others.
    pub fn alter(&self, settings: &[(&str, &str)]) {
        self.admin.alter_topic(&self.name, settings);
    }

    pub fn setting(&self, key: &str) -> Option<String> {
        let all = self.admin.describe(ResourceSpecifier::Topic(&self.name));
        all.into_iter().find(|entry| entry.name == key)?.value
    }

    pub fn grow_to(&self, partitions: usize) {
        self.admin.grow_topic(&self.name, partitions);
    }

    /// Moves the log start. Kafka refuses unless the policy includes `delete`.
    pub fn delete_records(&self, partition: i32, before: i64) {
        self.admin.delete_records(&self.name, partition, before);
    }

    pub fn delete(self) {
        self.admin.delete_topic(&self.name);
    }
}
