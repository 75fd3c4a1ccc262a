//! The tally of a replica whose keys are in sorted runs. A record is counted when it comes, and what it replaces once
//! it is settled.

use std::collections::HashMap;
use std::io;
use std::ops::Range;

use roaring::RoaringTreemap;
use serde::{Deserialize, Serialize};

use super::{Replacing, Tally};
use crate::keys::{KeyHash, KeyIndex, KeySizes, Latest};
use crate::model::{KeyAt, SeenTimes};
use crate::scan::Collector;
use crate::scan::offset_sets::drain_to_bitmap;
use crate::scan::runs::RunStore;
use crate::scan::stored_keys::{KeyEntry, Rewrite, StoredKeys};
use crate::scan::summaries::LARGEST_SAMPLE_KEY;
use crate::{Millis, Offset};

/// Offsets are sorted in lots of this size before they change a bitmap, which then takes few cache misses.
const OFFSETS_A_LOT: usize = 1 << 17;
/// Of the segments with a replacing record, this many at each end get a sample key.
const SAMPLED_SEGMENTS: usize = 2;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(in crate::scan) struct Stored {
    #[serde(skip)]
    pub keys: StoredKeys,
    /// The offsets of the values that are the latest record of their key.
    pub live: RoaringTreemap,
    /// The offsets of the tombstones that replace a value which is still in the log.
    pub deletes: RoaringTreemap,
    /// The last values in a row, which are not in `live` yet.
    #[serde(skip)]
    newly_live: Range<u64>,
    /// The broker's clock from these offsets on, where it is later than an unsettled record's timestamp.
    #[serde(skip)]
    clocks: Vec<(Offset, Millis)>,
}

impl Stored {
    #[inline(always)]
    pub(super) fn note(
        &mut self,
        hash: KeyHash,
        latest: Latest,
        time: Millis,
        size: u32,
        clock: Option<Millis>,
    ) {
        self.keys.note(KeyEntry::new(hash, latest, time, KeySizes { latest: size, earlier: 0 }));
        self.note_live(latest);
        if let Some(clock) = clock.filter(|clock| *clock > time)
            && self.clocks.last().is_none_or(|(_, last)| *last != clock)
        {
            self.clocks.push((latest.offset, clock));
        }
    }

    #[inline(always)]
    fn note_live(&mut self, latest: Latest) {
        let offset = latest.offset as u64;
        if latest.is_live() {
            if offset != self.newly_live.end {
                self.live.insert_range(std::mem::replace(&mut self.newly_live, offset..offset));
            }
            self.newly_live.end += 1;
        }
    }

    /// What it holds in memory until it is settled.
    pub fn unsettled_bytes(&self) -> usize {
        size_of_val(&self.clocks[..])
    }
}

impl Tally {
    /// For the tally of a checkpoint.
    pub fn stored(&self) -> &Stored {
        self.stored.as_ref().expect("a followed read stores its keys from the start")
    }

    /// Moves the index to runs of at most `lot` keys, and notes all later records for settling.
    pub fn spill_index(&mut self, store: &RunStore, lot: usize) -> io::Result<()> {
        let stored = self.stored.insert(Stored { live: self.live_offsets(), ..Stored::default() });
        let empty = KeyIndex::new(self.index.share());
        for (hash, latest, sizes) in std::mem::replace(&mut self.index, empty).into_entries() {
            stored.keys.note(KeyEntry::new(hash, latest, -1, sizes));
            if stored.keys.noted() == lot {
                stored.keys.flush(store)?;
            }
        }
        stored.keys.flush(store)
    }

    /// Counts the replacements among the records that have been noted.
    pub fn settle(
        &mut self,
        store: &RunStore,
        rewrite: Rewrite,
        seen: &SeenTimes,
        now: Millis,
        collector: &mut impl Collector,
    ) -> io::Result<()> {
        let Some(mut stored) = self.stored.take() else { return Ok(()) };
        let Stored { keys, live, deletes, newly_live, clocks } = &mut stored;
        live.insert_range(std::mem::take(newly_live));
        let clocks = std::mem::take(clocks);
        let (mut replaced, mut deleting) = (Vec::new(), Vec::new());
        let settled = keys.settle(store, rewrite, |before, mut record| {
            let offset = record.latest().offset;
            if let Some(before) = before {
                let by = self.replacing(&record, &clocks, seen, now);
                self.replace(before.latest(), before.sizes.latest.into(), by);
                collector.replaced(before.latest(), offset);
                record.sizes = self.key_counter.replace(before.sizes, record.sizes.latest);
                if before.latest().is_live() {
                    replaced.push(before.latest().offset as u64);
                    deleting.extend((!record.latest().is_live()).then_some(offset as u64));
                }
                if replaced.len() == OFFSETS_A_LOT {
                    *live -= drain_to_bitmap(&mut replaced);
                    *deletes |= drain_to_bitmap(&mut deleting);
                }
            }
            self.key_counter.rank(record.hash, None, offset, record.sizes);
            record
        });
        *live -= drain_to_bitmap(&mut replaced);
        *deletes |= drain_to_bitmap(&mut deleting);
        self.stored = Some(stored);
        settled
    }

    #[inline(always)]
    fn replacing(
        &self,
        record: &KeyEntry,
        clocks: &[(Offset, Millis)],
        seen: &SeenTimes,
        now: Millis,
    ) -> Replacing {
        let offset = record.latest().offset;
        let segment = self.layout.segment_of(offset);
        let clock = clocks[..clocks.partition_point(|(from, _)| *from <= offset)].last();
        let claimed =
            (record.timestamp >= 0).then(|| record.timestamp.max(clock.map_or(0, |(_, time)| *time)));
        let watched = seen.written_by(offset, now).filter(|_| !self.layout.segments[segment].broker_timed);
        Replacing { offset, segment, time: claimed, seen_at: watched }
    }

    /// Runs hold no key bytes, so samples are fetched. Without `all`, only those that a finding's command needs.
    pub fn name_keys(&mut self, all: bool, fetch: impl Fn(Offset) -> Option<Vec<u8>>) {
        let mut fetched = HashMap::new();
        let mut key_at = |offset| {
            let fetch = || fetch(offset).filter(|key| key.len() <= LARGEST_SAMPLE_KEY);
            fetched.entry(offset).or_insert_with(fetch).clone()
        };
        self.null_texts.name_one(&mut key_at);
        self.empty_values.name_one(&mut key_at);
        if !all {
            return;
        }
        self.key_counter.name_keys(&mut key_at);
        let mut charged: Vec<_> =
            self.layout.segments.iter_mut().flat_map(|one| &mut one.replacements).collect();
        if charged.len() > 2 * SAMPLED_SEGMENTS {
            charged.drain(SAMPLED_SEGMENTS..charged.len() - SAMPLED_SEGMENTS);
        }
        for one in charged.into_iter().filter(|one| one.keys.is_empty()) {
            one.keys.extend(key_at(one.witness).map(|key| KeyAt { key, offset: one.witness }));
        }
    }
}
