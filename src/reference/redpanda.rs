//! Redpanda's sliding-window compaction, as its source and manual describe it.

use std::collections::HashMap;
use std::ops::Range;

use bytes::Bytes;

use super::log::bytes;
use super::{Content, Log, Record, Segment};
use crate::{Millis, Offset};

/// The default of `max_compacted_log_segment_size`.
const LARGEST_MERGE: u64 = 5 << 30;

type Latest = HashMap<Bytes, Offset>;

impl Log {
    /// When the broker's clock closes the active segment, with no write.
    pub(super) fn redpanda_roll_time(&self) -> Option<Millis> {
        let active = self.active();
        (self.is_redpanda() && !active.batches.is_empty())
            .then(|| active.opened.saturating_add(self.limits.roll_ms))
    }

    pub(super) fn redpanda_ratio(&self) -> f64 {
        let dirty: u64 = self.dirty_segments().map(|segment| segment.size).sum();
        dirty as f64 / bytes(self.closed()).max(1) as f64
    }

    /// Returns the offsets that it indexed, or `None` if it had nothing to do.
    pub(super) fn redpanda_pass(&mut self, removed: &mut Vec<Offset>) -> Option<Range<Offset>> {
        let oldest = self.dirty_segments().find_map(Segment::first_timestamp);
        let overdue = oldest.is_some_and(|time| time < self.now.saturating_sub(self.limits.max_lag));
        if self.redpanda_ratio() < self.limits.dirty_ratio && !overdue {
            return None;
        }
        let reach = self.reach();
        let (latest, window) = self.slide_window(reach);
        for index in 0..reach {
            self.sweep_segment(index, &latest, removed);
        }
        let indexed = self.segments[window.start].base..self.segments[window.end].base;
        for segment in &mut self.segments[window.clone()] {
            segment.clean_since.get_or_insert(self.now);
        }
        let unfinished = self.dirty_segments().any(|segment| segment.base < indexed.start);
        self.window_end = unfinished.then_some(indexed.start);
        if window.is_empty() && removed.is_empty() {
            return None;
        }
        self.merge_one_pair(reach);
        Some(indexed)
    }

    fn dirty_segments(&self) -> impl Iterator<Item = &Segment> {
        self.closed().iter().filter(|segment| segment.clean_since.is_none())
    }

    /// How many segments are closed, wholly stable and old enough.
    fn reach(&self) -> usize {
        let (stable, lag) = (self.last_stable_offset(), self.limits.min_lag);
        let ready = |pair: &&[Segment]| {
            pair[1].base <= stable && (lag == 0 || pair[0].largest_timestamp() <= self.now - lag)
        };
        self.segments.windows(2).take_while(ready).count()
    }

    /// Indexes whole segments from the newest backwards, and at least one, while their keys fit.
    fn slide_window(&self, reach: usize) -> (Latest, Range<usize>) {
        let end = self.window_end.map_or(reach, |offset| self.segment_of(offset).min(reach));
        let first_dirty = self.segments[..end].iter().position(|segment| segment.clean_since.is_none());
        let mut latest = Latest::new();
        for index in (first_dirty.unwrap_or(end)..end).rev() {
            let mut own = self.latest_in(index);
            own.retain(|key, _| !latest.contains_key(key));
            if index + 1 < end && latest.len() + own.len() > self.limits.map_capacity {
                return (latest, index + 1..end);
            }
            latest.extend(own);
        }
        (latest, first_dirty.unwrap_or(end)..end)
    }

    fn latest_in(&self, index: usize) -> Latest {
        let batches = self.segments[index].batches.iter();
        let committed =
            batches.filter(|batch| !batch.content.is_control() && !self.producers.is_aborted(batch));
        committed.flat_map(|batch| &batch.records).map(|record| (key(record), record.offset)).collect()
    }

    fn sweep_segment(&mut self, index: usize, window: &Latest, removed: &mut Vec<Offset>) {
        let own = self.latest_in(index);
        let segment = &mut self.segments[index];
        let tombstones_go = (segment.clean_since.zip(self.limits.delete_retention))
            .is_some_and(|(since, span)| self.now > since.saturating_add(span));
        let last = segment.batches.last().map(|batch| batch.last);
        segment.rewrite(|batch| {
            if batch.content.is_control() {
                return true;
            }
            let aborted = self.producers.is_aborted(batch);
            batch.retain(removed, |record| {
                let key = key(record);
                let replaced = [&own, window].iter().any(|map| map.get(&key) > Some(&record.offset));
                !(aborted || replaced || (tombstones_go && record.value.is_none()))
            });
            if !batch.records.is_empty() || self.producers.need(batch) {
                return true;
            }
            // A placeholder keeps the segment's last offset.
            (batch.content, batch.producer) = (Content::Data, Some(0));
            Some(batch.last) == last
        });
    }

    fn merge_one_pair(&mut self, reach: usize) {
        let fit = |pair: &[Segment]| {
            pair.iter().all(|segment| segment.clean_since.is_some())
                && pair[0].leader_epoch() == pair[1].leader_epoch()
                && bytes(pair) <= LARGEST_MERGE
        };
        if let Some(index) = self.segments[..reach].windows(2).position(fit) {
            let next = self.segments.remove(index + 1);
            let merged = &mut self.segments[index];
            // The later stamp wins, which puts off the tombstones of the earlier segment.
            merged.clean_since = merged.clean_since.max(next.clean_since);
            merged.absorb(next);
        }
    }
}

/// A null key and an empty key are one key.
fn key(record: &Record) -> Bytes {
    record.key.clone().unwrap_or_default()
}
