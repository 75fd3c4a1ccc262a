//! How old a replica's tombstones are, and which are the oldest. Only those that are their key's latest record count.

use std::collections::BTreeMap;

use crate::keys::KeyIndex;
use crate::scan::{Collector, ScannedRecord};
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
}

pub(crate) struct Ages {
    /// By bar and by horizon: how many there are, and one of them.
    pub counts: BTreeMap<(usize, Option<Millis>), (u64, Tombstone)>,
    /// Oldest first.
    pub oldest: Vec<Tombstone>,
    most_listed: usize,
}

impl TombstoneAges {
    /// Tombstones that are older than every end, or have no timestamp, go into one more bar.
    pub fn new(bar_ends: Vec<Millis>, most_listed: usize) -> Self {
        Self { bar_ends, most_listed, seen: Vec::new() }
    }
}

impl Collector for TombstoneAges {
    type Output = Ages;

    #[inline]
    fn record(&mut self, scanned: &ScannedRecord<'_>) {
        if let Some(key) = scanned.key_number.filter(|_| scanned.record.value.is_none()) {
            let (timestamp, offset) = (scanned.record.timestamp, scanned.record.offset);
            self.seen.push((key, Tombstone { timestamp, offset, horizon: scanned.horizon }));
        }
    }

    fn bytes(&self) -> usize {
        size_of_val(&self.seen[..])
    }

    fn finish(&mut self, index: &KeyIndex) -> Ages {
        self.seen.retain(|(key, tombstone)| index.latest(*key).offset == tombstone.offset);
        self.seen.sort_unstable_by_key(|(_, tombstone)| *tombstone);
        let mut counts = BTreeMap::new();
        for (_, tombstone) in &self.seen {
            let bar =
                self.bar_ends.partition_point(|end| tombstone.timestamp < 0 || tombstone.timestamp <= *end);
            counts.entry((bar, tombstone.horizon)).or_insert((0, *tombstone)).0 += 1;
        }
        let oldest = self.seen.iter().take(self.most_listed).map(|(_, tombstone)| *tombstone).collect();
        Ages { counts, oldest, most_listed: self.most_listed }
    }

    fn merge(whole: &mut Ages, share: Ages) {
        for (kind, (count, one)) in share.counts {
            whole.counts.entry(kind).or_insert((0, one)).0 += count;
        }
        whole.oldest.extend(share.oldest);
        whole.oldest.sort_unstable();
        whole.oldest.truncate(whole.most_listed);
    }
}
