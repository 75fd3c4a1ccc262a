//! How old a replica's tombstones are, and which are the oldest. Only those that are their key's latest record count.

use std::collections::BTreeMap;
use std::io;

use roaring::RoaringTreemap;

use crate::keys::{KeyIndex, Latest};
use crate::scan::{Collector, RunItem, RunStore, ScannedRecord, Sorter, StoredKeys, word_at};
use crate::{Millis, Offset};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Tombstone {
    pub timestamp: Millis,
    pub offset: Offset,
    pub horizon: Option<Millis>,
}

pub(crate) struct TombstoneAges {
    /// The timestamps at which the bars of a histogram end, youngest first.
    bar_ends: Vec<Millis>,
    most_listed: usize,
    /// Each with the number of its key, in the order of the log.
    seen: Vec<(usize, Tombstone)>,
    /// Once the keys have been spilled: the tombstones, and the offsets of those that have been replaced since.
    spilled: Option<Sorter<Tombstone>>,
    replaced: RoaringTreemap,
}

pub(crate) struct Ages {
    /// By bar and by horizon: how many there are, and the oldest of them.
    pub counts: BTreeMap<(usize, Option<Millis>), (u64, Tombstone)>,
    /// Oldest first.
    pub oldest: Vec<Tombstone>,
    most_listed: usize,
}

impl TombstoneAges {
    /// Tombstones that are older than every end, or have no timestamp, go into one more bar.
    pub fn new(bar_ends: Vec<Millis>, most_listed: usize) -> Self {
        Self { bar_ends, most_listed, seen: Vec::new(), spilled: None, replaced: RoaringTreemap::new() }
    }

    fn still_latest(&mut self, index: &KeyIndex) -> impl Iterator<Item = Tombstone> {
        let is_latest = |(key, tombstone): &(usize, Tombstone)| index.latest(*key).offset == tombstone.offset;
        std::mem::take(&mut self.seen).into_iter().filter(is_latest).map(|(_, tombstone)| tombstone)
    }
}

impl Ages {
    fn new(most_listed: usize) -> Self {
        Self { counts: BTreeMap::new(), oldest: Vec::new(), most_listed }
    }

    fn add(&mut self, bar_ends: &[Millis], tombstone: Tombstone) {
        let bar = bar_ends.partition_point(|end| tombstone.timestamp < 0 || tombstone.timestamp <= *end);
        let (count, oldest) = self.counts.entry((bar, tombstone.horizon)).or_insert((0, tombstone));
        *count += 1;
        *oldest = tombstone.min(*oldest);
        self.oldest.push(tombstone);
        if self.oldest.len() / 2 > self.most_listed {
            self.keep_oldest();
        }
    }

    fn keep_oldest(&mut self) {
        self.oldest.sort_unstable();
        self.oldest.truncate(self.most_listed);
    }
}

impl Collector for TombstoneAges {
    type Output = Ages;

    #[inline]
    fn record(&mut self, scanned: &ScannedRecord<'_>) {
        if scanned.record.value.is_some() || !scanned.is_committed_with_key() {
            return;
        }
        let (timestamp, offset) = (scanned.record.timestamp, scanned.record.offset);
        let tombstone = Tombstone { timestamp, offset, horizon: scanned.horizon };
        match &mut self.spilled {
            Some(spilled) => spilled.push(tombstone),
            None => self.seen.extend(scanned.key_number.map(|key| (key, tombstone))),
        }
    }

    fn bytes(&self) -> usize {
        size_of_val(&self.seen[..])
    }

    fn finish(&mut self, index: &KeyIndex) -> Ages {
        let (mut ages, bar_ends) = (Ages::new(self.most_listed), self.bar_ends.clone());
        self.still_latest(index).for_each(|tombstone| ages.add(&bar_ends, tombstone));
        ages.keep_oldest();
        ages
    }

    fn allows_spilling(&self) -> bool {
        true
    }

    fn spill(&mut self, index: &KeyIndex, store: &RunStore) {
        self.spilled = Some(Sorter::of(store, self.still_latest(index)));
    }

    #[inline]
    fn replaced(&mut self, replaced: Latest, _: Offset) {
        if !replaced.is_live() {
            self.replaced.insert(replaced.offset as u64);
        }
    }

    fn finish_spilled(&mut self, _: &StoredKeys) -> io::Result<Ages> {
        let mut ages = Ages::new(self.most_listed);
        let add = |tombstone: Tombstone| {
            if !self.replaced.contains(tombstone.offset as u64) {
                ages.add(&self.bar_ends, tombstone);
            }
        };
        self.spilled.as_mut().map_or(Ok(()), |spilled| spilled.reduce(|only, _| only, add))?;
        ages.keep_oldest();
        Ok(ages)
    }

    fn merge(whole: &mut Ages, share: Ages) {
        for (kind, (count, one)) in share.counts {
            let (all, oldest) = whole.counts.entry(kind).or_insert((0, one));
            *all += count;
            *oldest = one.min(*oldest);
        }
        whole.oldest.extend(share.oldest);
        whole.keep_oldest();
    }
}

impl RunItem for Tombstone {
    const BYTES: usize = 25;

    fn order(&self) -> u128 {
        (self.offset as u128) << 64
    }

    fn encode(&self, bytes: &mut [u8]) {
        let words = [self.timestamp, self.offset, self.horizon.unwrap_or(0)];
        bytes[..24].copy_from_slice(words.map(i64::to_le_bytes).as_flattened());
        bytes[24] = self.horizon.is_some().into();
    }

    fn decode(bytes: &[u8]) -> Self {
        let [timestamp, offset, horizon] = [0, 8, 16].map(|at| word_at(bytes, at) as i64);
        Self { timestamp, offset, horizon: (bytes[24] == 1).then_some(horizon) }
    }
}
