//! What batch headers show: segments, signs of cleaning, the broker's clock and transactions.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::kafka::batch::Batch;
use crate::model::{Bounds, Coverage, Damage, GapProof, MissingOffsets, OpenTransaction, Segment, TxnState};
use crate::{Millis, Offset};

/// One is enough to stop the cleaner, and a format change would otherwise list every batch.
const MOST_READABLE_DAMAGE: usize = 100;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Layout {
    pub segments: Vec<Segment>,
    #[serde(skip)]
    pub open_transactions: Vec<OpenTransaction>,
    #[serde(skip)]
    pub damage: Vec<Damage>,
    /// The last time that a broker wrote. Whatever follows was appended later, whatever it claims.
    pub broker_clock: Option<Millis>,
    pub coverage: Coverage,
    pub missing: MissingOffsets,
    pub stable_at_start: Offset,
    /// No offset is missing from here on.
    pub gapless_from: Offset,
    /// The first offset that is left of each leader epoch.
    pub epoch_starts: Vec<(i32, Offset)>,
    pub last_batch: Option<LastBatch>,
    /// The offsets that are missing since the last batch.
    gap: u64,
    at_boundary: bool,
    /// The segment in which each producer's current transaction began.
    in_transaction: HashMap<i64, usize>,
}

/// Another replica whose batch at this offset has the same leader epoch was sent the same records up to there.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct LastBatch {
    pub last_offset: Offset,
    pub leader_epoch: Option<i32>,
    pub max_timestamp: Millis,
}

impl LastBatch {
    #[inline]
    pub fn of(batch: &Batch<'_>) -> Self {
        Self {
            last_offset: batch.last_offset,
            leader_epoch: batch.leader_epoch(),
            max_timestamp: batch.max_timestamp,
        }
    }
}

impl Layout {
    pub fn new(bounds: Bounds) -> Self {
        Self {
            segments: Vec::new(),
            open_transactions: Vec::new(),
            damage: Vec::new(),
            broker_clock: None,
            coverage: Coverage::starting_at(bounds.log_start),
            missing: MissingOffsets::default(),
            stable_at_start: bounds.last_stable,
            gapless_from: bounds.log_start,
            epoch_starts: Vec::new(),
            last_batch: None,
            gap: 0,
            at_boundary: true,
            in_transaction: HashMap::new(),
        }
    }

    pub fn boundary(&mut self) {
        self.at_boundary = true;
    }

    /// Offsets that damage hides are no sign of cleaning.
    pub fn damaged(&mut self, damage: Damage) {
        self.coverage.add_unread(damage.resumed_at);
        self.damage.push(damage);
    }

    /// The offsets from the last batch up to `end` hold nothing.
    #[inline]
    pub fn gap_up_to(&mut self, end: Offset, proof: GapProof) {
        let stable = self.coverage.add_gap(end.min(self.stable_at_start), proof);
        let later = self.coverage.add_gap(end, proof);
        self.missing.in_stable_gaps += stable;
        self.missing.in_later_gaps += later;
        self.gap += stable + later;
        if stable + later > 0 {
            self.gapless_from = end;
        }
    }

    /// Takes a batch that spans `first..=batch.last_offset` with `count` records. Gives whether it opens a
    /// segment.
    pub fn add(&mut self, batch: &Batch<'_>, first: Offset, count: u64, txn_state: TxnState) -> bool {
        self.gap_up_to(first, GapProof::LaterBatch);
        self.coverage.add_batch(batch.last_offset + 1);
        let gap = std::mem::take(&mut self.gap);
        let gap_before = gap > 0;
        let emptied = (batch.last_offset + 1).abs_diff(first).saturating_sub(count);
        self.missing.in_batches += emptied;
        if emptied > 0 {
            self.gapless_from = batch.last_offset + 1;
        }
        let is_new_epoch = |epoch: &i32| self.epoch_starts.last().is_none_or(|(last, _)| last < epoch);
        if let Some(epoch) = batch.leader_epoch().filter(is_new_epoch) {
            self.epoch_starts.push((epoch, first));
        }
        self.last_batch = Some(LastBatch::of(batch));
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
            self.follow_transaction(batch, txn_state);
        }
        // The cleaner can change a data batch's timestamps, but never a marker's or a LogAppendTime.
        let broker_time = (batch.is_control() || batch.has_broker_time()).then_some(batch.max_timestamp);
        if let Some(time) = broker_time {
            self.broker_clock = Some(time);
            for open in self.open_transactions.iter_mut().rev().take_while(|open| open.open_at.is_none()) {
                open.open_at = Some(time);
            }
        }

        let Some(segment) = self.segments.last_mut() else { return opens };
        segment.last_offset = batch.last_offset;
        segment.bytes += batch.bytes.len() as u64;
        segment.max_timestamp = segment.max_timestamp.max(batch.max_timestamp);
        segment.first_broker_time = segment.first_broker_time.or(broker_time);
        segment.last_broker_time = self.broker_clock;
        segment.broker_timed &= broker_time.is_some();
        segment.has_untimed |= batch.max_timestamp <= 0;
        segment.rewritten |= (gap_before && !opens) || emptied > 0 || batch.delete_horizon().is_some();
        segment.missing_offsets += gap + emptied;
        segment.leader_epoch = batch.leader_epoch();
        segment.has_aborted |= txn_state == TxnState::Aborted && count > 0 && !batch.is_control();
        opens
    }

    fn follow_transaction(&mut self, batch: &Batch<'_>, txn_state: TxnState) {
        if let Some(segment) = self.segments.last_mut() {
            segment.transactions += u64::from(!self.in_transaction.contains_key(&batch.producer_id));
        }
        if batch.is_control() {
            if let Some(began_in) = self.in_transaction.remove(&batch.producer_id) {
                let held_until = &mut self.segments[began_in].held_until;
                *held_until = (*held_until).max(Some(batch.max_timestamp));
            }
            return;
        }
        self.in_transaction.entry(batch.producer_id).or_insert(self.segments.len() - 1);
        let is_known = || self.open_transactions.iter().any(|open| open.producer_id == batch.producer_id);
        if txn_state == TxnState::Undecided && !is_known() {
            self.open_transactions.push(OpenTransaction {
                producer_id: batch.producer_id,
                first_offset: batch.base_offset,
                claimed_start: self.appended_at(batch.max_timestamp),
                open_at: None,
                status: None,
            });
        }
    }

    /// The index of the segment that holds an offset.
    #[inline]
    pub fn segment_of(&self, offset: Offset) -> usize {
        self.segments.partition_point(|segment| segment.last_offset < offset)
    }

    /// The best guess at when a record with this timestamp was appended.
    #[inline]
    pub fn appended_at(&self, timestamp: Millis) -> Option<Millis> {
        (timestamp >= 0).then(|| timestamp.max(self.broker_clock.unwrap_or(0)))
    }
}
