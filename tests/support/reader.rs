//! The second opinion: what an ordinary consumer reads, counted the plain way.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::KafkaError;
use rdkafka::{Message, Offset, TopicPartitionList};

use super::admin::client_config;
use super::{PATIENCE, Topic};

/// A record as a consumer gets it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Stored {
    pub partition: i32,
    pub offset: i64,
    pub timestamp: Option<i64>,
    pub key: Option<Vec<u8>>,
    pub value: Option<Vec<u8>>,
}

impl Stored {
    pub fn has_key(&self, key: impl AsRef<[u8]>) -> bool {
        self.key.as_deref() == Some(key.as_ref())
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Deserialize)]
pub struct Counts {
    pub records: u64,
    pub live_keys: u64,
    pub tombstones: u64,
    pub superseded: u64,
    pub null_keys: u64,
}

impl Counts {
    pub fn of<'a>(records: impl IntoIterator<Item = &'a Stored>) -> Self {
        let mut counts = Self::default();
        let mut is_live = HashMap::new();
        for record in records {
            counts.records += 1;
            let Some(key) = &record.key else {
                counts.null_keys += 1;
                continue;
            };
            let earlier = is_live.insert((record.partition, key), record.value.is_some());
            counts.superseded += u64::from(earlier.is_some());
        }
        counts.live_keys = is_live.values().filter(|&&live| live).count() as u64;
        counts.tombstones = is_live.len() as u64 - counts.live_keys;
        counts
    }

    /// The counts of a topic or partition in a JSON report.
    #[track_caller]
    pub fn reported(json: &serde_json::Value) -> Self {
        serde_json::from_value(json.clone()).expect("an object with the five counts")
    }
}

pub(super) fn read(topic: &Topic, isolation: &str) -> Vec<Stored> {
    let mut config = client_config(&topic.bootstrap);
    config.set("group.id", "second-opinion").set("enable.auto.commit", "false");
    config.set("isolation.level", isolation).set("enable.partition.eof", "true").set("check.crcs", "true");
    config.set("fetch.wait.max.ms", "10").set("fetch.queue.backoff.ms", "10");
    config.set("fetch.error.backoff.ms", "20").set("auto.offset.reset", "earliest");
    let consumer: BaseConsumer = config.create().unwrap();
    let mut unread: HashSet<i32> = (0..topic.placements().len() as i32).collect();
    let mut assignment = TopicPartitionList::new();
    for &partition in &unread {
        assignment.add_partition_offset(&topic.name, partition, Offset::Beginning).unwrap();
    }
    consumer.assign(&assignment).unwrap();

    let (start, mut records, mut last_error) = (Instant::now(), Vec::new(), None);
    while !unread.is_empty() {
        assert!(start.elapsed() < PATIENCE, "partitions {unread:?} have no end; last error: {last_error:?}");
        match consumer.poll(Duration::from_millis(100)) {
            Some(Ok(message)) => records.push(Stored {
                partition: message.partition(),
                offset: message.offset(),
                timestamp: message.timestamp().to_millis(),
                key: message.key().map(Vec::from),
                value: message.payload().map(Vec::from),
            }),
            Some(Err(KafkaError::PartitionEOF(partition))) => drop(unread.remove(&partition)),
            Some(Err(error)) => last_error = Some(error),
            None => {}
        }
    }
    records.sort_by_key(|record| (record.partition, record.offset));
    records
}
