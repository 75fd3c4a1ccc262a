//! Keys that compaction will never merge, since it works on one partition at a time and compares bytes.

use std::collections::BTreeMap;

use roaring::RoaringTreemap;

use super::{BrokerId, Loss};
use crate::keys::ShownKey;
use crate::{Millis, Offset};

/// Enough keys to tell partitioners apart.
pub(crate) const CONFLICT_EXAMPLES: usize = 16;

/// What takes more than one partition or replica to see.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct KeyFacts {
    /// The same bytes in several partitions.
    pub split: KeyConflicts,
    /// Different bytes that look like one key.
    pub lookalike: KeyConflicts,
    /// By partition: keys whose latest state differs between replicas.
    pub diverged: BTreeMap<i32, ConflictSample>,
    /// By partition: the offsets of the values that a later delete missed, and whose key nobody has written since.
    pub missed_values: BTreeMap<i32, RoaringTreemap>,
    /// Those of them whose delete had other key bytes.
    pub missed_by_lookalikes: BTreeMap<i32, RoaringTreemap>,
    /// What the agent has found, and nobody has acknowledged.
    pub losses: Vec<Loss>,
    /// Keys were compared as bytes only.
    pub skipped_lookalikes: bool,
    /// Keys were not compared at all, since their fingerprints did not fit in memory.
    pub were_too_many: bool,
    /// For the keys of the examples that are more than text.
    pub shown_keys: BTreeMap<Vec<u8>, ShownKey>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct KeyConflicts {
    /// A tombstone came later than a value that is still live.
    pub missed: ConflictSample,
    pub other: ConflictSample,
    /// Values that the agent saw a delete miss, and that are still live although the log no longer shows the miss.
    pub remembered: ConflictSample,
    /// Whether offsets or the broker's clock showed that miss.
    pub was_surely_missed: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct ConflictSample {
    /// Exact.
    pub keys: u64,
    /// For some of them, the latest record in each place, oldest first.
    pub examples: Vec<Vec<LatestRecord>>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct LatestRecord<K = Vec<u8>> {
    pub key: K,
    pub partition: i32,
    pub broker: BrokerId,
    pub offset: Offset,
    pub timestamp: Millis,
    pub live: bool,
}

impl KeyFacts {
    /// Counts the conflicts among keys that look alike. `alike` has each one's latest record in each partition,
    /// sorted by key. `with_bytes` makes an example of some of them.
    ///
    /// With `alice` live in partitions 0 and 1, and a later tombstone for `"alice"`, there is one split key and one
    /// look-alike whose delete has missed.
    pub fn add<K: PartialEq>(
        &mut self,
        alike: &[LatestRecord<K>],
        with_bytes: impl Fn(&[LatestRecord<K>]) -> Option<Vec<LatestRecord>>,
    ) {
        let count = |conflicts: &mut KeyConflicts, records: &[LatestRecord<K>], in_other_form: bool| {
            let misses = |tombstone: &LatestRecord<K>, value: &LatestRecord<K>| {
                value.live
                    && !tombstone.live
                    && (value.key != tombstone.key) == in_other_form
                    && tombstone.follows(value)
            };
            let is_missed = records.iter().any(|one| records.iter().any(|other| misses(one, other)));
            let sample = if is_missed { &mut conflicts.missed } else { &mut conflicts.other };
            sample.keys += 1;
            if sample.examples.len() < CONFLICT_EXAMPLES {
                sample.examples.extend(with_bytes(records));
            }
        };
        let has_live = |records: &[LatestRecord<K>]| records.iter().any(|record| record.live);
        for same in alike.chunk_by(|a, b| a.key == b.key).filter(|same| same.len() > 1 && has_live(same)) {
            count(&mut self.split, same, false);
        }
        if has_live(alike) && alike.iter().any(|record| record.key != alike[0].key) {
            count(&mut self.lookalike, alike, true);
        }
        let values = || alike.iter().filter(|record| record.live);
        if alike.iter().any(|tombstone| !tombstone.live && values().all(|value| tombstone.follows(value))) {
            for value in values() {
                self.missed_values.entry(value.partition).or_default().insert(value.offset as u64);
                if !alike.iter().any(|tombstone| !tombstone.live && tombstone.key == value.key) {
                    self.missed_by_lookalikes.entry(value.partition).or_default().insert(value.offset as u64);
                }
            }
        }
    }
}

impl<K> LatestRecord<K> {
    /// Between partitions only timestamps can say.
    fn follows(&self, other: &Self) -> bool {
        if self.partition == other.partition {
            self.offset > other.offset
        } else {
            self.timestamp >= other.timestamp
        }
    }

    pub fn with_key<T>(&self, key: T) -> LatestRecord<T> {
        let Self { partition, broker, offset, timestamp, live, .. } = *self;
        LatestRecord { key, partition, broker, offset, timestamp, live }
    }
}
