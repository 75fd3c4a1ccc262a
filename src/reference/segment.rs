//! Batches, and the segments that hold them.

use super::Record;
use crate::kafka::batch::{self, BatchSpec};
use crate::{Millis, Offset};

/// One file of the log.
#[derive(Debug, Clone)]
pub struct Segment {
    pub(super) base: Offset,
    pub(super) batches: Vec<Batch>,
    pub(super) size: u64,
    pub(super) max_timestamp: Millis,
    /// The broker's time when it was opened or, on Redpanda, first written.
    pub(super) opened: Millis,
    /// The file's modification time, which cleaning preserves.
    pub(super) modified: Millis,
    /// When Redpanda had indexed all of its keys.
    pub(super) clean_since: Option<Millis>,
}

impl Segment {
    /// The offset in the file's name. After cleaning it may lie below the first record.
    pub fn base_offset(&self) -> i64 {
        self.base
    }

    /// Its length in bytes.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// Its uncompressed record batches, as a broker stores them. Leader epochs, producer epochs and
    /// sequence numbers are 0.
    pub fn to_bytes(&self) -> Vec<u8> {
        self.batches.iter().flat_map(Batch::to_bytes).collect()
    }

    pub(crate) fn batches(&self) -> &[Batch] {
        &self.batches
    }

    pub(super) fn new(base: Offset, now: Millis) -> Self {
        Self {
            base,
            batches: Vec::new(),
            size: 0,
            max_timestamp: -1,
            opened: now,
            modified: now,
            clean_since: None,
        }
    }

    pub(super) fn push(&mut self, batch: Batch) {
        self.size += batch.size;
        self.max_timestamp = self.max_timestamp.max(batch.max_timestamp);
        self.batches.push(batch);
    }

    /// Passes each batch through `keep`, which may change it.
    pub(super) fn rewrite(&mut self, keep: impl FnMut(&mut Batch) -> bool) {
        self.batches.retain_mut(keep);
        self.size = self.batches.iter().map(|batch| batch.size).sum();
        self.max_timestamp = self.batches.iter().map(|batch| batch.max_timestamp).max().unwrap_or(-1);
    }

    pub(super) fn absorb(&mut self, next: Self) {
        self.modified = next.modified;
        next.batches.into_iter().for_each(|batch| self.push(batch));
    }

    pub(super) fn leader_epoch(&self) -> Option<i32> {
        self.batches.last().map(|batch| batch.leader_epoch)
    }

    pub(super) fn first_timestamp(&self) -> Option<Millis> {
        self.batches.first().map(|batch| batch.max_timestamp)
    }

    /// What lags and retention take for its age.
    pub(super) fn largest_timestamp(&self) -> Millis {
        if self.max_timestamp >= 0 { self.max_timestamp } else { self.modified }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Content {
    Data,
    Transactional,
    Commit,
    Abort,
    /// Redpanda's control batch at the start of a transaction.
    Fence,
}

impl Content {
    pub fn is_control(self) -> bool {
        !matches!(self, Self::Data | Self::Transactional)
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Batch {
    pub base: Offset,
    /// Cleaning keeps it, so it may lie beyond the last record.
    pub last: Offset,
    pub content: Content,
    pub producer: Option<i64>,
    pub epoch: i32,
    pub leader_epoch: i32,
    pub broker_time: bool,
    pub max_timestamp: Millis,
    pub horizon: Option<Millis>,
    pub records: Vec<Record>,
    pub size: u64,
    /// In a simulation: its size while it has a record.
    pub weight: Option<u64>,
}

impl Batch {
    /// Of no producer, and yet to be sealed.
    pub(super) fn new(base: Offset, content: Content, records: Vec<Record>) -> Self {
        Self {
            base,
            last: base + records.len() as i64 - 1,
            content,
            producer: None,
            epoch: 0,
            leader_epoch: 0,
            broker_time: false,
            max_timestamp: -1,
            horizon: None,
            records,
            size: 0,
            weight: None,
        }
    }

    /// Brings the header in line with the records that are left.
    pub(super) fn seal(&mut self) {
        match self.records.iter().map(Record::timestamp).max() {
            Some(latest) => self.max_timestamp = latest,
            None => self.horizon = None,
        }
        let base_timestamp = self.horizon.or(self.records.first().map(Record::timestamp)).unwrap_or(-1);
        let records: u64 = self.records.iter().map(|record| record.size(self.base, base_timestamp)).sum();
        self.size = self.weight.filter(|_| records > 0).unwrap_or(batch::HEADER_BYTES as u64 + records);
    }

    /// Drops the records that `keep` refuses, and notes the offsets of those that were data.
    pub(super) fn retain(&mut self, removed: &mut Vec<Offset>, mut keep: impl FnMut(&Record) -> bool) {
        let (before, is_data) = (self.records.len(), !self.content.is_control());
        self.records.retain(|record| {
            let kept = keep(record);
            removed.extend((is_data && !kept).then_some(record.offset));
            kept
        });
        if self.records.len() < before {
            self.seal();
        }
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let spec = BatchSpec {
            leader_epoch: self.leader_epoch,
            producer_id: self.producer.unwrap_or(-1),
            transactional: self.content != Content::Data,
            control: self.content.is_control(),
            broker_time: self.broker_time,
            delete_horizon: self.horizon,
            max_timestamp: Some(self.max_timestamp),
            ..BatchSpec::new(self.base, self.last)
        };
        let headers: Vec<_> = (self.records.iter())
            .map(|record| record.headers().map(|(name, value)| (name.as_bytes(), Some(value))))
            .map(batch::encode_headers)
            .collect();
        let records: Vec<_> = (self.records.iter().zip(&headers))
            .map(|(record, headers)| batch::Record {
                offset: record.offset,
                timestamp: record.timestamp,
                key: record.key(),
                value: record.value(),
                headers,
            })
            .collect();
        batch::encode(&spec, &records)
    }
}
