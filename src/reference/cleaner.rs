//! The clock, the cleaner's rounds and retention.

use std::ops::Range;
use std::time::Duration;

use super::Log;
use super::log::bytes;
use crate::{Millis, Offset};

/// What one round of the cleaner did.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Pass {
    time: Millis,
    indexed: Option<Range<Offset>>,
    removed: Vec<Offset>,
}

impl Pass {
    /// When it ran, in milliseconds since the Unix epoch.
    pub fn time(&self) -> i64 {
        self.time
    }

    /// The offsets whose keys it indexed: Kafka's "dirty section". `None` if only retention acted.
    pub fn indexed(&self) -> Option<Range<i64>> {
        self.indexed.clone()
    }

    /// The offsets of the records that compaction or retention removed, in order. Markers are not listed.
    pub fn removed(&self) -> &[i64] {
        &self.removed
    }
}

impl Log {
    /// Moves the clock, and nothing else.
    pub fn advance(&mut self, span: Duration) {
        self.now = self.after(span);
    }

    /// Moves the clock with the cleaner running: it looks at the log every `log.cleaner.backoff.ms`, and
    /// works while there is work. Idle time costs nothing.
    pub fn run_for(&mut self, span: Duration) -> Vec<Pass> {
        let (end, interval) = (self.after(span), self.limits.cleaner_interval);
        let mut passes = Vec::new();
        loop {
            let due = self.quiet_until.max(self.now.saturating_add(1));
            let wakes = due.checked_add((-due).rem_euclid(interval));
            let Some(wakes) = wakes.filter(|time| *time <= end && *time < Millis::MAX) else { break };
            self.now = wakes;
            let before = passes.len();
            if self.is_redpanda() {
                passes.extend(self.clean());
            } else {
                passes.extend(std::iter::from_fn(|| self.clean()));
            }
            self.quiet_until = if passes.len() > before { self.now } else { self.next_deadline() };
        }
        self.now = end;
        passes
    }

    /// Runs one round of the cleaner now: a pass if the log is eligible, then retention. It returns `None` if
    /// there was nothing to do. When the key map fills, the next round goes on where this one stopped.
    pub fn clean(&mut self) -> Option<Pass> {
        self.round(Offset::MAX)
    }

    /// A round that found its cleanable range when the log was stable only below `stable`. It lets the
    /// conformance test replay a race in the broker.
    #[cfg(feature = "live-tests")]
    #[doc(hidden)]
    pub fn clean_as_of(&mut self, stable: i64) -> Option<Pass> {
        self.round(stable)
    }

    fn round(&mut self, stable: Offset) -> Option<Pass> {
        self.quiet_until = Millis::MIN;
        self.producers.expire(self.now, self.limits.producer_expiry);
        if self.redpanda_roll_time().is_some_and(|due| due <= self.now) {
            self.roll();
        }
        // Kafka's cleaner thread also applies retention to compacted topics.
        if self.limits.compact && (self.stalled || !self.limits.cleaner_enabled) {
            return None;
        }
        let mut removed = Vec::new();
        let indexed = match self.limits.compact {
            false => None,
            true if self.is_redpanda() => self.redpanda_pass(&mut removed),
            true => self.kafka_pass(stable.min(self.last_stable_offset()), &mut removed),
        };
        let trimmed = self.limits.delete && self.apply_retention(&mut removed);
        removed.sort_unstable();
        (indexed.is_some() || trimmed).then_some(Pass { time: self.now, indexed, removed })
    }

    /// Makes the cleaner pass this log over, or take it up again. That is how a dead cleaner thread or an
    /// uncleanable partition looks from outside: no setting shows it.
    pub fn set_stalled(&mut self, stalled: bool) {
        (self.stalled, self.quiet_until) = (stalled, Millis::MIN);
    }

    fn after(&self, span: Duration) -> Millis {
        self.now.saturating_add(Millis::try_from(span.as_millis()).unwrap_or(Millis::MAX))
    }

    /// The next time at which the clock alone could give the cleaner work.
    fn next_deadline(&self) -> Millis {
        let limits = &self.limits;
        let past = |time: Millis, span: Millis| time.saturating_add(span).saturating_add(1);
        let of_segments = self.segments.iter().flat_map(|segment| {
            [
                Some(segment.largest_timestamp().saturating_add(limits.min_lag)),
                segment.first_timestamp().map(|first| past(first, limits.max_lag)),
                limits.retention_ms.map(|span| past(segment.largest_timestamp(), span)),
                segment.clean_since.zip(limits.delete_retention).map(|(since, span)| past(since, span)),
            ]
        });
        let deadlines = of_segments.chain([self.redpanda_roll_time()]).flatten();
        deadlines.filter(|time| *time > self.now).min().unwrap_or(Millis::MAX)
    }

    /// Drops whole segments, oldest first, whatever they hold. Returns whether any went.
    fn apply_retention(&mut self, removed: &mut Vec<Offset>) -> bool {
        let start = self.log_start_offset();
        if let Some(limit) = self.limits.retention_bytes {
            let mut left = bytes(&self.segments);
            self.trim(removed, |size, _| {
                left -= size;
                left >= limit
            });
        }
        if let Some(limit) = self.limits.retention_ms {
            let now = self.now;
            self.trim(removed, |_, timestamp| now.saturating_sub(timestamp) > limit);
        }
        self.log_start_offset() > start
    }

    fn trim(&mut self, removed: &mut Vec<Offset>, mut expired: impl FnMut(u64, Millis) -> bool) {
        let candidates = if self.active().batches.is_empty() { self.closed() } else { &self.segments };
        let count = candidates.iter().take_while(|old| expired(old.size, old.largest_timestamp())).count();
        if count == 0 {
            return;
        }
        if count == self.segments.len() {
            self.roll();
        }
        for mut batch in self.segments.drain(..count).flat_map(|segment| segment.batches) {
            batch.retain(removed, |_| false);
        }
        let start = self.log_start_offset();
        self.producers.aborted.retain(|(_, marker), _| *marker >= start);
    }
}
