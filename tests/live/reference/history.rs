//! Seeded settings and writes. Each time that the wall clock is compared with lies half an hour from any
//! timestamp, so that the outcome does not depend on how long the test takes.

use bytes::Bytes;
use cleanpoint::reference::NewRecord;
use fastrand::Rng;
use kafka_protocol::records::{Record, TimestampType};

use super::raw::Settings;

const HOUR: i64 = 3_600_000;
pub const IDEMPOTENT: u32 = 3;

#[derive(Debug, Clone)]
pub struct Entry {
    key: Option<String>,
    value: Option<String>,
    header: bool,
    timestamp: i64,
}

#[derive(Debug, Clone)]
pub enum Write {
    /// Producers other than [`IDEMPOTENT`] are transactional.
    Batch {
        producer: Option<u32>,
        entries: Vec<Entry>,
    },
    End {
        producer: u32,
        commit: bool,
    },
    Nudge,
}

pub struct History {
    random: Rng,
    pub settings: Settings,
    /// The policy is `delete` for the first writes, some of which have no key.
    pub starts_uncompacted: bool,
    /// A setting that turns retention on after the last write.
    pub retention: Option<(&'static str, String)>,
    keys: u32,
    transactions: bool,
    event_time: i64,
    open: Vec<u32>,
}

impl History {
    pub fn new(seed: u64, now: i64, segment_bytes_name: &'static str) -> Self {
        let mut random = Rng::with_seed(seed);
        let mut pick = |choices: &[i64]| *random.choice(choices).unwrap();
        let half_past = |hours: i64| hours * HOUR + HOUR / 2;
        let starts_uncompacted = pick(&[0, 0, 0, 0, 0, 1]) == 1;
        let retention = match pick(&[0, 0, 0, 1, 2]) {
            1 => Some(("retention.ms", half_past(pick(&[0, 8, 12])).to_string())),
            2 => Some(("retention.bytes", pick(&[0, 400, 900]).to_string())),
            _ => None,
        };
        let mut settings = vec![
            ("cleanup.policy", if retention.is_some() { "compact,delete" } else { "compact" }.to_owned()),
            ("retention.ms", "-1".to_owned()),
            (segment_bytes_name, pick(&[220, 300, 500, 2_000]).to_string()),
            ("segment.ms", (pick(&[1, 2, 100]) * HOUR).to_string()),
            ("min.cleanable.dirty.ratio", (pick(&[0, 0, 2, 4, 5, 7, 10]) as f64 / 10.0).to_string()),
            ("delete.retention.ms", pick(&[0, 0, 0, 0, HOUR, i64::MAX]).to_string()),
        ];
        match pick(&[0, 0, 0, 1, 2]) {
            1 => settings.push(("min.compaction.lag.ms", half_past(pick(&[0, 6, 10])).to_string())),
            2 if !starts_uncompacted => {
                settings.push(("max.compaction.lag.ms", half_past(pick(&[0, 9])).to_string()))
            }
            _ => {}
        }
        let (keys, transactions) = (pick(&[3, 6, 20, 60]) as u32, pick(&[0, 1]) == 1);
        let event_time = now - 20 * HOUR;
        Self {
            random,
            settings,
            starts_uncompacted,
            retention,
            keys,
            transactions,
            event_time,
            open: Vec::new(),
        }
    }

    pub fn next_write(&mut self) -> Write {
        let producer = match (self.random.u32(0..20), self.transactions) {
            (0, _) => return Write::Nudge,
            (1..3, _) => Some(IDEMPOTENT),
            (3..10, true) if !self.open.is_empty() => {
                let producer = self.open.swap_remove(self.random.usize(..self.open.len()));
                return Write::End { producer, commit: self.random.bool() };
            }
            (3..13, true) => {
                let producer = self.random.u32(1..=2);
                self.open.retain(|open| *open != producer);
                self.open.push(producer);
                Some(producer)
            }
            _ => None,
        };
        self.event_time += self.random.choice([0, 0, HOUR]).unwrap();
        let timestamp = match self.random.u32(0..60) {
            0 if producer.is_none() => -1,
            1 => self.event_time + 22 * HOUR,
            2 | 3 => self.event_time - 2 * HOUR,
            _ => self.event_time,
        };
        // The encoder takes a batch's least timestamp for its base, where a producer takes the first.
        let late = |entry: Entry, index, random: &mut Rng| match index > 0 && timestamp >= 0 && random.bool()
        {
            true => Entry { timestamp: timestamp + random.i64(0..200), ..entry },
            false => entry,
        };
        let entries =
            (0..self.random.u32(1..=5)).map(|index| late(self.entry(timestamp), index, &mut self.random));
        Write::Batch { producer, entries: entries.collect() }
    }

    pub fn keyless_write(&mut self) -> Write {
        let keyless = Entry { key: None, value: Some("no key".to_owned()), ..self.entry(self.event_time) };
        let entries = vec![self.entry(self.event_time), keyless];
        Write::Batch { producer: None, entries }
    }

    fn entry(&mut self, timestamp: i64) -> Entry {
        let random = &mut self.random;
        let key = random.u32(..self.keys);
        let value = (0..random.usize(0..8)).map(|_| random.alphanumeric()).collect();
        Entry {
            key: Some(if key == 0 { String::new() } else { format!("k{key}") }),
            value: Some(value).filter(|_| random.u32(..5) > 0),
            header: random.u32(..6) == 0,
            timestamp,
        }
    }
}

impl Entry {
    pub fn for_reference(&self) -> NewRecord {
        let record = match (&self.key, &self.value) {
            (Some(key), Some(value)) => NewRecord::new(key, value),
            (Some(key), None) => NewRecord::tombstone(key),
            (None, value) => NewRecord::keyless(value.as_ref().unwrap()),
        };
        if self.header { record.header("h", "x") } else { record }.at(self.timestamp)
    }

    pub fn for_kafka(&self, index: i32, producer: Option<u32>, base_sequence: i32) -> Record {
        Record {
            transactional: producer.is_some_and(|id| id != IDEMPOTENT),
            control: false,
            delete_horizon: false,
            partition_leader_epoch: -1,
            producer_id: producer.map_or(-1, i64::from),
            producer_epoch: producer.map_or(-1, |_| 0),
            timestamp_type: TimestampType::Creation,
            offset: index.into(),
            sequence: producer.map_or(-1, |_| base_sequence) + index,
            timestamp: self.timestamp,
            key: self.key.clone().map(Bytes::from),
            value: self.value.clone().map(Bytes::from),
            headers: self.header.then(|| ("h".into(), Some(Bytes::from("x")))).into_iter().collect(),
        }
    }
}
