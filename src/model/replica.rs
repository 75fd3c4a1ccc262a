//! What one read of a replica shows. Facts only: what they mean depends on the broker and its settings.

use std::sync::Arc;

use roaring::RoaringTreemap;
use serde::{Deserialize, Serialize};

use super::{Bounds, ByteFacts, Coverage, FirstRecord, Replica, TransactionStatus, WRITE_WINDOWS, Writes};
use crate::kafka::batch::BatchError;
use crate::{Millis, Offset};

/// How many samples a segment keeps of its replaced keys, and a replica of those with an empty or `null` value.
pub(crate) const REPLACED_KEYS: usize = 5;
pub(crate) const RECENT_KEYS: usize = 16;

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct ReplicaFacts {
    pub replica: Replica,
    /// The high watermark is where the read ended, which may be past the one it set out for.
    pub bounds: Bounds,
    pub coverage: Coverage,
    pub missing: MissingOffsets,
    pub read_at: Millis,
    pub counts: Counts,
    pub space: ByteFacts,
    pub writes: [Writes; WRITE_WINDOWS.len()],
    /// `None` where no committed record has a key and a value.
    pub first_record: Option<FirstRecord>,
    /// Empty segments cannot be seen.
    pub segments: Vec<Segment>,
    /// Whether the last of them is closed, which leaves the active one empty. `None` where that was not told.
    pub last_is_closed: Option<bool>,
    /// The checkpoint, where the source can see it.
    pub cleaner_point: Option<Offset>,
    /// Tombstones that are the latest record of their key.
    pub tombstones: Vec<TombstoneGroup>,
    /// Their offsets, at two bytes each or less.
    pub tombstone_offsets: Arc<RoaringTreemap>,
    /// When superseded records were replaced, oldest first.
    pub replaced: Vec<Replaced>,
    /// Oldest first.
    pub open_transactions: Vec<OpenTransaction>,
    /// Some keys whose latest value is the text `null`.
    pub null_text_keys: Vec<KeyAt>,
    /// For the sample keys that are more than text.
    pub shown_keys: std::collections::BTreeMap<Vec<u8>, crate::keys::ShownKey>,
    /// Some keys whose latest value is empty.
    pub empty_value_keys: Vec<KeyAt>,
    pub damage: Vec<Damage>,
    /// The cleaner kept swapping segments during every attempt, so the segments are of no one moment.
    pub cleaned_meanwhile: bool,
    /// The agent has seen that a pass has been since the read, so its superseded records may have gone.
    pub was_cleaned_since: bool,
    pub fetched_bytes: u64,
    /// How long the witness has stayed while a pass was due. A monitor sets this and the next two.
    pub watched_for: Option<Millis>,
    /// How long the oldest open transaction has stayed open.
    pub seen_open_for: Option<Millis>,
    /// When the witness was first seen, whether or not a pass was due.
    pub witness_seen_at: Option<Millis>,
    /// When the agent last confirmed these facts. The rules go by this time, since time alone must not turn old facts
    /// into findings.
    pub confirmed_at: Option<Millis>,
}

/// The offsets that hold no record. Which of them the cleaner emptied depends on the broker.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct MissingOffsets {
    /// Inside the range of a batch.
    pub in_batches: u64,
    /// Outside every batch, and below the last stable offset as it was when the read began.
    pub in_stable_gaps: u64,
    pub in_later_gaps: u64,
}

impl MissingOffsets {
    pub fn total(self) -> u64 {
        self.in_batches + self.in_stable_gaps + self.in_later_gaps
    }
}

/// `records = live_keys + tombstones + superseded + null_keys`
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Counts {
    pub records: u64,
    pub live_keys: u64,
    pub tombstones: u64,
    pub superseded: u64,
    pub null_keys: u64,
    /// Live keys whose value is the text `null`.
    pub null_texts: u64,
    /// Live keys whose value is empty.
    pub empty_values: u64,
    /// These three are no part of `records`.
    pub aborted: u64,
    pub undecided: u64,
    pub markers: u64,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Segment {
    /// Of its first batch. A cleaned segment's base may lie lower.
    pub first_offset: Offset,
    pub last_offset: Offset,
    pub bytes: u64,
    /// The largest timestamp of its first batch, from which Kafka counts the segment's age.
    pub first_timestamp: Millis,
    pub max_timestamp: Millis,
    /// The first time that a broker wrote into it: a marker's, or a LogAppendTime.
    pub first_broker_time: Option<Millis>,
    /// The last such time up to its end, in this segment or an earlier one.
    pub last_broker_time: Option<Millis>,
    /// When the last transaction that began in it ended.
    pub held_until: Option<Millis>,
    /// Whether every timestamp in it is the broker's.
    pub broker_timed: bool,
    /// Some batch in it has no timestamp.
    pub has_untimed: bool,
    /// Offsets are missing between it and the segment before, or the log start.
    pub gap_before: bool,
    /// Offsets are missing inside it, or a batch carries a horizon.
    pub rewritten: bool,
    /// How many offsets are missing before it or inside it.
    pub missing_offsets: u64,
    /// The transactions whose first batch or lone marker is in it.
    pub transactions: u64,
    /// Of its last batch.
    pub leader_epoch: Option<i32>,
    pub has_aborted: bool,
    /// Only v2 batches count, since no other can be stamped.
    pub has_unstamped_tombstone: bool,
    /// The keys whose latest record is in it. Counted only in a log with more than `Job::many_keys`.
    pub latest_keys: u64,
    /// The largest committed record in a compressed v2 batch.
    pub largest_compressed: RecordSize,
    /// The records in it that replace an earlier one.
    pub replacements: Option<Replacements>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct RecordSize {
    /// Inflated, and without the length in front.
    pub bytes: u64,
    pub batch_offset: Offset,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Replacements {
    pub count: u64,
    /// The first replacing record.
    pub first_offset: Offset,
    /// The record that it replaces. A pass that sees the one must remove the other.
    pub witness: Offset,
    /// `None` where no replacing record has a timestamp.
    pub earliest: Option<Millis>,
    /// When the agent saw the first replacing record. Where it is set, ages go by it and not by `earliest`.
    #[serde(skip)]
    pub seen_at: Option<Millis>,
    /// Some replaced records, one for each key.
    #[serde(skip)]
    pub keys: Vec<KeyAt>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct KeyAt {
    pub key: Vec<u8>,
    pub offset: Offset,
}

/// Superseded records that were replaced at about the same time.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Replaced {
    pub count: u64,
    pub latest: Millis,
}

/// Neighbouring tombstones with one horizon and about the same age.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct TombstoneGroup {
    pub count: u64,
    pub bytes: u64,
    pub first_offset: Offset,
    pub horizon: Option<Millis>,
    /// False in v0 and v1 message sets.
    pub stampable: bool,
    /// It may belong to a member that has since been superseded.
    pub oldest: Option<Millis>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct OpenTransaction {
    pub producer_id: i64,
    pub first_offset: Offset,
    /// By the producer's timestamp, unless the broker's clock shows that it was later.
    pub claimed_start: Option<Millis>,
    /// A broker time at which it was already open.
    pub open_at: Option<Millis>,
    /// Set by whoever asks the coordinators.
    pub status: Option<TransactionStatus>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Damage {
    pub offset: Offset,
    /// Reading went on here. It equals `offset` where nothing was lost.
    pub resumed_at: Offset,
    /// `None` where the broker itself could not read.
    pub error: Option<BatchError>,
}

impl ReplicaFacts {
    /// Whether every offset was read.
    pub fn is_complete(&self) -> bool {
        self.coverage.reaches(self.bounds.high_watermark)
            && self.damage.iter().all(|damage| damage.resumed_at == damage.offset)
    }

    pub fn replacements(&self) -> impl Iterator<Item = &Replacements> {
        self.segments.iter().filter_map(|segment| segment.replacements.as_ref())
    }

    /// The superseded offset that goes first, if any does.
    pub fn witness(&self) -> Option<Offset> {
        self.replacements().next().map(|replacements| replacements.witness)
    }

    /// When the record that has been superseded the longest was replaced.
    pub fn oldest_replacement(&self) -> Option<Millis> {
        self.replacements().filter_map(Replacements::time).min().filter(|_| !self.was_cleaned_since)
    }

    /// Whether offsets are missing after the last batch.
    pub fn ends_in_gap(&self) -> bool {
        let end = self.segments.last().map_or(self.bounds.log_start, |last| last.last_offset + 1);
        end < self.bounds.high_watermark && self.is_complete()
    }

    /// The index of the segment that holds an offset, or else of the next one.
    pub fn segment_of(&self, offset: Offset) -> usize {
        self.segments.partition_point(|segment| segment.last_offset < offset)
    }

    pub fn bytes(&self) -> u64 {
        self.segments.iter().map(|segment| segment.bytes).sum()
    }

    /// Adds what a read of another share of the keys has found.
    pub(crate) fn absorb(&mut self, other: Self) {
        self.counts += other.counts;
        self.space.absorb(other.space);
        for (ours, theirs) in self.writes.iter_mut().zip(other.writes) {
            ours.tombstones += theirs.tombstones;
        }
        if self.segments.is_empty() && !other.segments.is_empty() {
            self.segments.push(Segment::default());
        }
        for theirs in other.segments {
            let offset = theirs.replacements.as_ref().map_or(theirs.first_offset, |r| r.first_offset);
            let index = self.segment_of(offset).min(self.segments.len() - 1);
            let ours = &mut self.segments[index];
            ours.latest_keys += theirs.latest_keys;
            ours.has_unstamped_tombstone |= theirs.has_unstamped_tombstone;
            ours.replacements =
                ours.replacements.take().into_iter().chain(theirs.replacements).reduce(Replacements::merge);
        }
        self.tombstones.extend(other.tombstones);
        self.tombstones.sort_by_key(|group| group.first_offset);
        *Arc::make_mut(&mut self.tombstone_offsets) |= &*other.tombstone_offsets;
        self.replaced.extend(other.replaced);
        self.replaced.sort_by_key(|replaced| replaced.latest);
        for (ours, theirs) in [
            (&mut self.null_text_keys, other.null_text_keys),
            (&mut self.empty_value_keys, other.empty_value_keys),
        ] {
            ours.extend(theirs);
            ours.sort_by_key(|sample| sample.offset);
            ours.drain(..ours.len().saturating_sub(RECENT_KEYS));
        }
        if self.damage.is_empty() {
            self.damage = other.damage;
        }
        if !other.coverage.reaches(self.bounds.high_watermark.min(other.bounds.high_watermark)) {
            self.coverage = other.coverage;
        }
        self.cleaned_meanwhile |= other.cleaned_meanwhile;
        self.fetched_bytes += other.fetched_bytes;
    }
}

impl Replacements {
    /// When the first of them was replaced, as well as that is known.
    pub fn time(&self) -> Option<Millis> {
        self.seen_at.or(self.earliest)
    }

    fn merge(self, other: Self) -> Self {
        let count = self.count + other.count;
        let earliest = self.earliest.into_iter().chain(other.earliest).min();
        let (mut first, second) =
            if self.first_offset < other.first_offset { (self, other) } else { (other, self) };
        first.keys.extend(second.keys);
        first.keys.truncate(REPLACED_KEYS);
        Self { count, earliest, ..first }
    }
}

impl std::ops::AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.records += other.records;
        self.live_keys += other.live_keys;
        self.tombstones += other.tombstones;
        self.superseded += other.superseded;
        self.null_keys += other.null_keys;
        self.null_texts += other.null_texts;
        self.empty_values += other.empty_values;
        self.aborted += other.aborted;
        self.undecided += other.undecided;
        self.markers += other.markers;
    }
}
