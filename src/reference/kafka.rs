//! When Kafka's cleaner takes a log, and what a pass keeps.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use bytes::Bytes;

use super::log::bytes;
use super::producers::Producers;
use super::{Batch, Broker, Content, Log, Segment};
use crate::{Millis, Offset};

/// The part of the log that a pass could index now.
pub(super) struct Cleanable {
    offsets: Range<Offset>,
    clean_bytes: u64,
    dirty_bytes: u64,
    overdue: bool,
}

impl Cleanable {
    pub fn ratio(&self) -> f64 {
        self.dirty_bytes as f64 / (self.clean_bytes + self.dirty_bytes).max(1) as f64
    }
}

impl Log {
    pub(super) fn kafka_range(&self, stable: Offset) -> Cleanable {
        let (point, limits) = (self.cleaner_point(), &self.limits);
        let dirty = self.overlapping(point..self.active().base);
        let too_young = |segment: &&Segment| {
            limits.min_lag > 0 && segment.largest_timestamp() > self.now - limits.min_lag
        };
        let lag_bound = dirty.iter().find(too_young).unwrap_or(self.active()).base;
        let end = self.segments[self.segment_of(lag_bound.min(stable).max(point))].base;
        let oldest = dirty.iter().filter_map(Segment::first_timestamp).filter(|time| *time > 0).min();
        Cleanable {
            offsets: point..end,
            // A segment with the cleaner point in its middle counts on both sides.
            clean_bytes: bytes(self.overlapping(self.log_start_offset()..point)),
            dirty_bytes: bytes(self.overlapping(point..end)),
            overdue: oldest.is_some_and(|time| time < self.now.saturating_sub(limits.max_lag)),
        }
    }

    /// Returns the offsets that it indexed, or `None` if the log is not eligible.
    pub(super) fn kafka_pass(&mut self, stable: Offset, removed: &mut Vec<Offset>) -> Option<Range<Offset>> {
        let cleanable = self.kafka_range(stable);
        if cleanable.ratio() <= self.limits.dirty_ratio && !(cleanable.overdue && cleanable.dirty_bytes > 0) {
            return None;
        }
        let Range { start, end: bound } = cleanable.offsets;
        let (latest, end) = self.index(start..bound);
        let retention = self.limits.delete_retention.unwrap_or(Millis::MAX);
        let expiry = match self.config.broker() {
            Broker::Kafka2_8 => {
                let last_clean = self.overlapping(self.log_start_offset()..start).last();
                Expiry::ModifiedBy(last_clean.map_or(0, |segment| segment.modified - retention))
            }
            _ => Expiry::Stamped { now: self.now, stamp: self.now.checked_add(retention) },
        };
        let keep_header_before = match self.config.broker() {
            Broker::Kafka4_3 => Some(bound),
            Broker::Kafka4_4 => Some(self.end),
            _ => None,
        };
        let count = self.overlapping(self.log_start_offset()..end).len();
        let mut sweep = Sweep {
            latest,
            end,
            expiry,
            keep_header_before,
            producers: &mut self.producers,
            with_batches: HashSet::new(),
            removed,
        };
        let mut cleaned: Vec<Segment> = Vec::new();
        let mut group_bytes = 0;
        for mut segment in self.segments.drain(..count) {
            // Groups go by the sizes before cleaning, so shrunken segments merge one pass later.
            let (size, modified) = (segment.size, segment.modified);
            segment.rewrite(|batch| sweep.keeps(batch, modified));
            group_bytes += size;
            match cleaned.last_mut() {
                Some(group) if group_bytes <= self.limits.segment_bytes => group.absorb(segment),
                _ => {
                    group_bytes = size;
                    cleaned.push(segment);
                }
            }
        }
        self.segments.splice(..0, cleaned);
        self.checkpoint = end;
        Some(start..end)
    }

    /// The latest offset of each key, and where indexing stopped.
    fn index(&self, offsets: Range<Offset>) -> (HashMap<Bytes, Offset>, Offset) {
        let mut latest = HashMap::new();
        let mut end = offsets.start;
        let segments = self.overlapping(offsets.clone());
        for (index, segment) in segments.iter().enumerate() {
            for batch in segment.batches.iter().filter(|batch| batch.last >= offsets.start) {
                let counts = !batch.content.is_control() && !self.producers.is_aborted(batch);
                for record in batch.records.iter().filter(|record| counts && record.offset >= offsets.start) {
                    let Some(key) = &record.key else { continue };
                    // A full map stops the pass even at a key that it holds.
                    if latest.len() >= self.limits.map_capacity {
                        return (latest, end);
                    }
                    latest.insert(key.clone(), record.offset);
                    end = record.offset + 1;
                }
                end = batch.last + 1;
            }
            end = segments.get(index + 1).map_or(offsets.end, |next| next.base);
        }
        (latest, end)
    }

    fn overlapping(&self, offsets: Range<Offset>) -> &[Segment] {
        if offsets.is_empty() {
            return &[];
        }
        &self.segments[self.segment_of(offsets.start)..=self.segment_of(offsets.end - 1)]
    }
}

/// When a tombstone or a spent marker goes.
#[derive(Clone, Copy)]
enum Expiry {
    /// When its segment's file is no newer than this.
    ModifiedBy(Millis),
    /// When an earlier pass stamped its batch, and that time has come. A stamp that overflows is not written.
    Stamped { now: Millis, stamp: Option<Millis> },
}

/// One pass over the batches, oldest first.
struct Sweep<'a> {
    latest: HashMap<Bytes, Offset>,
    end: Offset,
    expiry: Expiry,
    keep_header_before: Option<Offset>,
    producers: &'a mut Producers,
    /// Producers of which this pass has met a transactional batch since their last marker.
    with_batches: HashSet<i64>,
    removed: &'a mut Vec<Offset>,
}

impl Sweep<'_> {
    fn keeps(&mut self, batch: &mut Batch, modified: Millis) -> bool {
        let expired = match self.expiry {
            Expiry::ModifiedBy(horizon) => modified <= horizon,
            Expiry::Stamped { now, .. } => batch.horizon.is_some_and(|horizon| horizon <= now),
        };
        let will_expire = if batch.content.is_control() {
            self.sweep_marker(batch, expired)
        } else {
            self.sweep_data(batch, expired)
        };
        if batch.records.is_empty() {
            return self.producers.need(batch) || self.keep_header_before == Some(batch.last + 1);
        }
        if let (true, None, Expiry::Stamped { stamp, .. }) = (will_expire, batch.horizon, self.expiry) {
            batch.horizon = stamp;
            batch.seal();
        }
        true
    }

    /// Returns whether the marker is spent: nothing of its transaction was left, not even a header.
    fn sweep_marker(&mut self, batch: &mut Batch, expired: bool) -> bool {
        let Some(producer) = batch.producer.filter(|_| !batch.records.is_empty()) else { return false };
        if self.with_batches.remove(&producer) {
            return false;
        }
        self.producers.aborted.remove(&(producer, batch.last));
        batch.retain(self.removed, |_| !expired);
        true
    }

    /// Returns whether a tombstone is left.
    fn sweep_data(&mut self, batch: &mut Batch, expired: bool) -> bool {
        self.with_batches.extend(batch.producer.filter(|_| batch.content == Content::Transactional));
        let aborted = self.producers.is_aborted(batch);
        batch.retain(self.removed, |record| match &record.key {
            _ if aborted => false,
            _ if record.offset >= self.end => true,
            None => false,
            Some(key) if self.latest.get(key).is_some_and(|latest| *latest > record.offset) => false,
            Some(_) => record.value.is_some() || !expired,
        });
        batch.records.iter().any(|record| record.value.is_none())
    }
}
