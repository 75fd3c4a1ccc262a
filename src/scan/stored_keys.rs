//! A key index as sorted runs, for keys that do not fit in memory or must outlive a read.
//!
//! Looking each record's key up in a file would cost a seek. So records are only noted as they come, and *settled*
//! later, all at once and in the order of their hashes. Say that the runs hold `a@3` and `b@4`, and `c@7 a@8 a@9` are
//! noted. Settling meets `a@3 a@8 a@9` together, which is two replacements, and writes a new run of `a@9` and `c@7`.
//! A later run overrides an earlier one, and runs are merged before their overridden entries take much room.

use std::io;
use std::sync::Arc;

use super::runs::{Merge, Run, RunItem, RunReader, RunStore, word_at};
use crate::Millis;
use crate::keys::{KeyHash, KeySizes, Latest};

/// The later runs together may have this share of the first one's entries.
const FIRST_RUN_PER_OTHERS: usize = 8;
/// The largest that 48 bits hold, in the year 6429.
const LATEST_TIMESTAMP: Millis = (1 << 47) - 1;

/// A key's latest record, or a record that has yet to be settled.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct KeyEntry {
    pub hash: KeyHash,
    packed: u64,
    pub timestamp: Millis,
    pub(super) sizes: KeySizes,
}

impl KeyEntry {
    #[inline(always)]
    pub(super) fn new(hash: KeyHash, latest: Latest, timestamp: Millis, sizes: KeySizes) -> Self {
        Self { hash, packed: latest.pack(), timestamp: timestamp.clamp(-1, LATEST_TIMESTAMP), sizes }
    }

    #[inline(always)]
    pub fn latest(&self) -> Latest {
        Latest::unpack(self.packed)
    }
}

impl RunItem for KeyEntry {
    const BYTES: usize = 34;

    #[inline(always)]
    fn order(&self) -> u128 {
        self.hash.to_bits()
    }

    #[inline(always)]
    fn encode(&self, bytes: &mut [u8]) {
        bytes[..16].copy_from_slice(&(self.order() | u128::from(self.sizes.latest)).to_le_bytes());
        bytes[16..24].copy_from_slice(&self.packed.to_le_bytes());
        bytes[24..28].copy_from_slice(&self.sizes.earlier.to_le_bytes());
        bytes[28..34].copy_from_slice(&self.timestamp.to_le_bytes()[..6]);
    }

    #[inline(always)]
    fn decode(bytes: &[u8]) -> Self {
        let low = word_at(bytes, 0);
        Self {
            hash: KeyHash::from_bits(u128::from(word_at(bytes, 8)) << 64 | u128::from(low)),
            packed: word_at(bytes, 16),
            timestamp: word_at(bytes, 26) as Millis >> 16,
            sizes: KeySizes { latest: low as u32, earlier: word_at(bytes, 24) as u32 },
        }
    }
}

/// How much settling writes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Rewrite {
    /// The keys of the new records, merged with as many runs as keeps the index small.
    WhenDue,
    /// The keys of the new records.
    OnlyNew,
    /// The keys whose record was replaced. The new records' own runs stay, which suits an index that is soon dropped.
    OnlyReplaced,
}

/// Its clones share their runs.
#[derive(Debug, Clone, Default)]
pub(crate) struct StoredKeys {
    /// Oldest first, as are the two below.
    pub(super) runs: Vec<Arc<Run<KeyEntry>>>,
    unsettled: Vec<Arc<Run<KeyEntry>>>,
    noted: Vec<KeyEntry>,
}

impl StoredKeys {
    pub fn runs(&self) -> impl Iterator<Item = &Run<KeyEntry>> {
        self.runs.iter().map(Arc::as_ref)
    }

    /// At least as many as it has keys.
    pub fn entries(&self) -> usize {
        entries(&self.runs)
    }

    /// Visits each key of any of the indexes once, with its entry in each that has one, and that index's number.
    pub fn join(indexes: &[&Self], mut visit: impl FnMut(&[(usize, KeyEntry)])) -> io::Result<()> {
        let owners = indexes.iter().enumerate().flat_map(|(number, keys)| keys.runs().map(move |_| number));
        let owners: Vec<_> = owners.collect();
        let mut merge = Merge::new(indexes.iter().flat_map(|keys| keys.runs()))?;
        let mut same = Vec::new();
        while let Some(order) = merge.next_order() {
            same.clear();
            while let Some((run, entry)) = merge.next_of(order)? {
                same.pop_if(|(owner, _)| *owner == owners[run]);
                same.push((owners[run], entry));
            }
            visit(&same);
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn note(&mut self, record: KeyEntry) {
        self.noted.push(record);
    }

    /// How many records are in memory.
    pub(super) fn noted(&self) -> usize {
        self.noted.len()
    }

    pub(super) fn flush(&mut self, store: &RunStore) -> io::Result<()> {
        if !self.noted.is_empty() {
            self.unsettled.push(Arc::new(store.sorted(&self.noted)?));
            self.noted.clear();
        }
        Ok(())
    }

    /// Whether the flushed records have become many beside the keys, and lie in at least this many runs.
    pub(super) fn should_settle(&self, fewest_runs: usize) -> bool {
        self.unsettled.len() >= fewest_runs && entries(&self.unsettled) >= self.entries() / 4
    }

    /// Calls `follow` for each record with its key's entry so far. That gives the key's next entry.
    pub(super) fn settle(
        &mut self,
        store: &RunStore,
        rewrite: Rewrite,
        mut follow: impl FnMut(Option<KeyEntry>, KeyEntry) -> KeyEntry,
    ) -> io::Result<()> {
        self.flush(&store.scratch())?;
        self.noted = Vec::new();
        let unsettled = std::mem::take(&mut self.unsettled);
        if unsettled.is_empty() {
            return Ok(());
        }
        let kept = if rewrite == Rewrite::WhenDue {
            self.runs_to_keep(entries(&unsettled))
        } else {
            self.runs.len()
        };
        let (kept_runs, merged) = self.runs.split_at(kept);
        let mut writer = store.writer(entries(merged) + entries(&unsettled))?;
        let mut newest_first: Vec<_> = kept_runs.iter().rev().map(|run| RunReader::new(run)).collect();
        let mut merge = Merge::new(merged.iter().chain(&unsettled).map(Arc::as_ref))?;
        while let Some(order) = merge.next_order() {
            let mut entry = None;
            let mut is_written = rewrite != Rewrite::OnlyReplaced;
            while let Some((run, item)) = merge.next_of(order)? {
                if run < merged.len() {
                    entry = Some(item);
                    continue;
                }
                for reader in &mut newest_first {
                    if entry.is_none() {
                        entry = reader.find(order)?;
                    }
                }
                is_written |= entry.is_some();
                entry = Some(follow(entry, item));
            }
            entry.filter(|_| is_written).map_or(Ok(()), |entry| writer.push(&entry))?;
        }
        let run = Arc::new(writer.finish()?);
        self.runs.truncate(kept);
        if rewrite == Rewrite::OnlyReplaced {
            self.runs.extend(unsettled);
        }
        self.runs.push(run);
        Ok(())
    }

    /// The others are merged with the new entries, so each run is over twice as long as the next.
    fn runs_to_keep(&self, new: usize) -> usize {
        let first = self.runs.first().map_or(0, |run| run.len());
        if (self.entries() - first + new) * FIRST_RUN_PER_OTHERS > first {
            return 0;
        }
        let (mut kept, mut merged) = (self.runs.len(), new);
        while self.runs[kept - 1].len() <= 2 * merged {
            kept -= 1;
            merged += self.runs[kept].len();
        }
        kept
    }
}

fn entries(runs: &[Arc<Run<KeyEntry>>]) -> usize {
    runs.iter().map(|run| run.len()).sum()
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;
    use crate::keys::ValueKind;
    use crate::scan::Budget;

    #[test]
    fn it_agrees_with_a_map_and_keeps_to_40_bytes_a_key() {
        let mut random = fastrand::Rng::with_seed(5);
        let (store, mut keys) = (RunStore::temporary(&Budget::default()), StoredKeys::default());
        let (mut model, mut offset, mut most_runs) = (HashMap::new(), 0, 0);
        for step in 0..150 {
            let mut replaces = HashMap::new();
            for _ in 0..if step == 0 { 30_000 } else { [1, 20, 300][random.usize(..3)] } {
                let hash = KeyHash::of(&random.u32(..20_000).to_be_bytes());
                offset += 1;
                replaces.insert(offset, model.insert(hash, offset));
                let latest = Latest { offset, kind: ValueKind::Ordinary };
                keys.note(KeyEntry::new(hash, latest, offset - 2, KeySizes { latest: 7, earlier: u32::MAX }));
                (random.u32(..2_000) == 0).then(|| keys.flush(&store.on_disk()).unwrap());
            }
            let follow = |before: Option<KeyEntry>, record: KeyEntry| {
                let expected = replaces.remove(&record.latest().offset).unwrap();
                assert_eq!(before.map(|entry| entry.latest().offset), expected);
                record
            };
            keys.settle(&store, Rewrite::WhenDue, follow).unwrap();
            assert!(replaces.is_empty() && keys.runs().map(Run::bytes).sum::<usize>() <= 39 * model.len());
            most_runs = most_runs.max(keys.runs.len());
        }
        assert!((3..10).contains(&most_runs), "{most_runs}");
        let mut take = |same: &[(usize, KeyEntry)]| {
            let [(0, entry), (1, _)] = same else { panic!("{same:?}") };
            let offset = model.remove(&entry.hash).unwrap();
            assert_eq!((entry.latest().offset, entry.timestamp), (offset, offset - 2));
            assert_eq!((entry.sizes.latest, entry.sizes.earlier), (7, u32::MAX));
        };
        StoredKeys::join(&[&keys, &keys], &mut take).unwrap();
        assert!(model.is_empty());
    }
}
