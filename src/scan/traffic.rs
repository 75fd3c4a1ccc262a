//! What a log shows of its writers: how fast they write, and what they are.

use std::sync::LazyLock;

use regex::bytes::Regex;
use serde::{Deserialize, Serialize};

use crate::Millis;
use crate::kafka::batch::{self, Batch, Record};
use crate::keys::decode::Decoder;
use crate::model::{FirstRecord, WRITE_WINDOWS, Writes};

/// A timestamp further ahead than this says nothing of when its batch was written.
const CLOCK_SKEW: Millis = 60_000;

/// The `source` of every change event starts with Debezium's version and the connector's kind. Avro and Protobuf put
/// a length between the two, and JSON the field's name.
static DEBEZIUM_SOURCE: LazyLock<Regex> = LazyLock::new(|| {
    let version = r"[0-9]\.[0-9]+\.[0-9]+\.(Final|(Alpha|Beta|CR)[0-9])[-a-z0-9]*";
    let kind = "postgresql|mysql|mariadb|mongodb|sqlserver|oracle|db2|cassandra|vitess|spanner|informix";
    Regex::new(&format!(r#"(?s-u){version}(","connector":"|.{{1,2}})({kind})"#)).expect("a fixed pattern")
});

pub(super) fn first_record(record: &Record<'_>) -> Option<FirstRecord> {
    let (key, value) = record.key.zip(record.value)?;
    let has_header = batch::headers(record.headers).any(|(name, _)| name.starts_with(b"__debezium"));
    Some(FirstRecord {
        is_debezium_event: has_header || DEBEZIUM_SOURCE.is_match(value),
        has_window: Decoder::within_any_window(key).is_some(),
    })
}

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub(super) struct WriteWindows {
    pub windows: [Writes; WRITE_WINDOWS.len()],
    /// The first window that the current batch lies in. It lies in all the longer ones too.
    shortest: usize,
}

impl WriteWindows {
    #[inline]
    pub fn add(&mut self, batch: &Batch<'_>, records: u64, now: Millis) {
        let (time, age) = (batch.max_timestamp, now.saturating_sub(batch.max_timestamp));
        self.shortest = match time > 0 && age > -CLOCK_SKEW {
            true => WRITE_WINDOWS.iter().filter(|span| **span < age).count(),
            false => WRITE_WINDOWS.len(),
        };
        for writes in &mut self.windows[self.shortest..] {
            if batch.is_control() {
                writes.from_offset += 1;
                writes.bytes += batch.bytes.len() as u64;
                continue;
            }
            if writes.seconds == 0 {
                *writes = Writes { first_at: time, from_offset: batch.last_offset, ..Writes::default() };
            }
            writes.seconds += u64::from(time / 1_000 > writes.last_at / 1_000 || writes.seconds == 0);
            writes.last_at = writes.last_at.max(time);
            writes.to_offset = batch.last_offset;
            writes.records += records;
            writes.bytes += batch.bytes.len() as u64;
        }
    }

    /// For a read that resumes. A window that reaches back over twice its span starts again from the next shorter one.
    pub fn move_on(&mut self, now: Millis) {
        let mut shorter = Writes::default();
        for (writes, span) in self.windows.iter_mut().zip(WRITE_WINDOWS) {
            if now.saturating_sub(writes.first_at) > span.saturating_mul(2) {
                *writes = shorter;
            }
            shorter = *writes;
        }
    }

    /// For a record of the batch that was last added.
    pub fn add_tombstone(&mut self) {
        self.windows[self.shortest..].iter_mut().for_each(|writes| writes.tombstones += 1);
    }
}
