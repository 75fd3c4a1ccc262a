//! What batch headers show: segments, signs of cleaning, the broker's clock and transactions.

use std::collections::HashMap;

use super::Standing;
use super::facts::{Damage, OpenTransaction, Segment};
use crate::batch::Batch;
use crate::{Millis, Offset};

/// One is enough to stop the cleaner, and a format change would otherwise list every batch.
const MOST_READABLE_DAMAGE: usize = 100;

#[derive(Debug)]
pub(super) struct Layout {
    pub segments: Vec<Segment>,
    pub open_transactions: Vec<OpenTransaction>,
    pub damage: Vec<Damage>,
    /// The last time that a broker wrote. Whatever follows was appended later, whatever it claims.
    pub broker_clock: Option<Millis>,
    expected: Offset,
    at_boundary: bool,
    /// The segment in which each producer's current transaction began.
    in_transaction: HashMap<i64, usize>,
}

impl Layout {
    pub fn new(log_start: Offset) -> Self {
        Self {
            segments: Vec::new(),
            open_transactions: Vec::new(),
            damage: Vec::new(),
            broker_clock: None,
            expected: log_start,
            at_boundary: true,
            in_transaction: HashMap::new(),
        }
    }

    pub fn boundary(&mut self) {
        self.at_boundary = true;
    }

    /// Offsets that damage hides are no sign of cleaning.
    pub fn damaged(&mut self, damage: Damage) {
        self.expected = self.expected.max(damage.resumed_at);
        self.damage.push(damage);
    }

    /// Takes a batch that spans `first..=batch.last_offset` with `count` records. Gives whether it opens a
    /// segment.
    pub fn add(&mut self, batch: &Batch<'_>, first: Offset, count: u64, standing: Standing) -> bool {
        let gap_before = first > self.expected;
        let opens = std::mem::take(&mut self.at_boundary);
        if opens {
            self.segments.push(Segment {
                first_offset: first,
                first_timestamp: batch.max_timestamp,
                max_timestamp: -1,
                broker_timed: true,
                gap_before,
                ..Segment::default()
            });
        }
        if let Some(error) = batch.wrong_magic().filter(|_| self.damage.len() < MOST_READABLE_DAMAGE) {
            self.damage.push(Damage { offset: first, resumed_at: first, error: Some(error) });
        }
        if batch.is_transactional() {
            self.follow_transaction(batch, standing);
        }
        // The cleaner can change a data batch's timestamps, but never a marker's or a LogAppendTime.
        let broker_time = (batch.is_control() || batch.has_broker_time()).then_some(batch.max_timestamp);
        if let Some(time) = broker_time {
            self.broker_clock = Some(time);
            for open in self.open_transactions.iter_mut().rev().take_while(|open| open.open_at.is_none()) {
                open.open_at = Some(time);
            }
        }
        self.expected = batch.last_offset + 1;

        let Some(segment) = self.segments.last_mut() else { return opens };
        segment.last_offset = batch.last_offset;
        segment.bytes += batch.bytes.len() as u64;
        segment.max_timestamp = segment.max_timestamp.max(batch.max_timestamp);
        segment.first_broker_time = segment.first_broker_time.or(broker_time);
        segment.last_broker_time = self.broker_clock;
        segment.broker_timed &= broker_time.is_some();
        segment.has_untimed |= batch.max_timestamp <= 0;
        segment.rewritten |= (gap_before && !opens)
            || (count as i64) < self.expected - first
            || batch.delete_horizon().is_some();
        segment.has_aborted |= standing == Standing::Aborted && count > 0 && !batch.is_control();
        opens
    }

    fn follow_transaction(&mut self, batch: &Batch<'_>, standing: Standing) {
        if batch.is_control() {
            if let Some(began_in) = self.in_transaction.remove(&batch.producer_id) {
                let held_until = &mut self.segments[began_in].held_until;
                *held_until = (*held_until).max(Some(batch.max_timestamp));
            }
            return;
        }
        self.in_transaction.entry(batch.producer_id).or_insert(self.segments.len() - 1);
        let is_known = || self.open_transactions.iter().any(|open| open.producer_id == batch.producer_id);
        if standing == Standing::Undecided && !is_known() {
            self.open_transactions.push(OpenTransaction {
                producer_id: batch.producer_id,
                first_offset: batch.base_offset,
                claimed_start: self.appended_at(batch.max_timestamp),
                open_at: None,
                status: None,
            });
        }
    }

    /// The best guess at when a record with this timestamp was appended.
    #[inline]
    pub fn appended_at(&self, timestamp: Millis) -> Option<Millis> {
        (timestamp >= 0).then(|| timestamp.max(self.broker_clock.unwrap_or(0)))
    }
}
