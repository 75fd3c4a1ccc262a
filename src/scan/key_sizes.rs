//! Counts each key's versions and bytes exactly, and keeps the keys that lead in either.
//!
//! An entry of the index has 32 bits for all but the latest record: 11 for their number and 20 for their bytes. A key
//! that outgrows either gets counters of its own, which takes a mebibyte or 2,048 records of the log to happen.

use super::summaries::LARGEST_SAMPLE_KEY;
use crate::keys::{KeyIndex, KeySizes};
use crate::model::{TOP_KEYS, TopKey};

const BYTE_BITS: u32 = 20;
const VERSION_BITS: u32 = 11;
/// With this bit set, the others are a place in [`KeyCounter::large`].
const IS_LARGE: u32 = 1 << 31;

#[derive(Debug, Clone, Copy, Default)]
struct Earlier {
    versions: u64,
    bytes: u64,
}

#[derive(Debug, Default)]
pub(super) struct KeyCounter {
    large: Vec<Earlier>,
    /// It ranks by earlier versions, so that a key which was written once never enters.
    by_versions: Leaders,
    by_bytes: Leaders,
}

impl KeyCounter {
    /// Notes a key's new record, and gives the size of the one that it replaces.
    #[inline(always)]
    pub fn add(&mut self, index: &mut KeyIndex, key: &[u8], size: u32, replaces: bool) -> u64 {
        let number = index.last_inserted();
        let sizes = index.extra_mut(number);
        let replaced = u64::from(std::mem::replace(&mut sizes.latest, size));
        let mut earlier = Earlier::default();
        if replaces {
            earlier = self.earlier(*sizes);
            earlier = Earlier { versions: earlier.versions + 1, bytes: earlier.bytes + replaced };
            self.store(sizes, earlier);
        }
        if earlier.versions > self.by_versions.to_beat {
            self.by_versions.enter(number, key, earlier.versions);
        }
        if earlier.bytes + u64::from(size) > self.by_bytes.to_beat {
            self.by_bytes.enter(number, key, earlier.bytes + u64::from(size));
        }
        replaced
    }

    #[inline(always)]
    fn earlier(&self, sizes: KeySizes) -> Earlier {
        match sizes.earlier {
            small @ ..IS_LARGE => {
                Earlier { versions: (small >> BYTE_BITS).into(), bytes: (small % (1 << BYTE_BITS)).into() }
            }
            large => self.large[(large - IS_LARGE) as usize],
        }
    }

    #[inline(always)]
    fn store(&mut self, sizes: &mut KeySizes, earlier: Earlier) {
        if sizes.earlier >= IS_LARGE {
            self.large[(sizes.earlier - IS_LARGE) as usize] = earlier;
        } else if earlier.versions < 1 << VERSION_BITS && earlier.bytes < 1 << BYTE_BITS {
            sizes.earlier = (earlier.versions << BYTE_BITS | earlier.bytes) as u32;
        } else {
            sizes.earlier = IS_LARGE + self.large.len() as u32;
            self.large.push(earlier);
        }
    }

    pub fn top_keys(&self, index: &KeyIndex, partition: i32) -> Vec<TopKey> {
        let mut leaders: Vec<_> = self.by_bytes.keys.iter().chain(&self.by_versions.keys).collect();
        leaders.sort_by_key(|leader| leader.number);
        leaders.dedup_by_key(|leader| leader.number);
        let top_key = |leader: &Leader| {
            let sizes = index.extra(leader.number);
            let (earlier, latest_bytes) = (self.earlier(sizes), u64::from(sizes.latest));
            let (versions, bytes) = (earlier.versions + 1, earlier.bytes + latest_bytes);
            TopKey { key: leader.key.clone(), partition, versions, bytes, latest_bytes }
        };
        TopKey::select(leaders.into_iter().map(top_key).collect())
    }
}

/// The keys with the highest scores. Scores only rise, so a key that is not among them has no more than any that is.
#[derive(Debug, Default)]
struct Leaders {
    keys: Vec<Leader>,
    to_beat: u64,
}

#[derive(Debug)]
struct Leader {
    number: usize,
    key: Option<Vec<u8>>,
    score: u64,
}

impl Leaders {
    #[inline(never)]
    fn enter(&mut self, number: usize, key: &[u8], score: u64) {
        match self.keys.iter_mut().find(|leader| leader.number == number) {
            Some(leader) => leader.score = score,
            None => {
                let last = self.keys.iter().rposition(|leader| leader.score == self.to_beat);
                last.map(|last| self.keys.swap_remove(last));
                let key = (key.len() <= LARGEST_SAMPLE_KEY).then(|| key.to_vec());
                self.keys.push(Leader { number, key, score });
            }
        }
        if self.keys.len() == TOP_KEYS {
            self.to_beat = self.keys.iter().map(|leader| leader.score).min().unwrap_or(0);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::keys::{KeyHash, KeyShare, Latest, ValueKind};

    #[test]
    fn the_leaders_and_their_figures_are_those_of_a_full_count() {
        for seed in 0..20 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (mut index, mut counter) = (KeyIndex::new(KeyShare::ALL), KeyCounter::default());
            let mut model = BTreeMap::<Vec<u8>, (u64, u64)>::new();
            for offset in 0..20_000 {
                // A few keys pass 2,048 versions, and a few others a mebibyte.
                let among = [4, 50, 5_000][random.usize(..3)] >> (seed % 2);
                let number = random.u32(..among);
                let (key, size) =
                    (number.to_be_bytes(), random.u32(1..if number % 97 == 9 { 900_000 } else { 90 }));
                let replaced = index.insert(KeyHash::of(&key), Latest { offset, kind: ValueKind::Ordinary });
                counter.add(&mut index, &key, size, replaced.is_some());
                let totals = model.entry(key.to_vec()).or_default();
                *totals = (totals.0 + 1, totals.1 + u64::from(size));
            }
            let top = counter.top_keys(&index, 0);
            assert!(top.iter().all(|one| model[one.key.as_ref().unwrap()] == (one.versions, one.bytes)));
            let first = |mut figures: Vec<u64>| {
                figures.sort_unstable_by(|a, b| b.cmp(a));
                figures[..TOP_KEYS].to_vec()
            };
            let (versions, bytes) = model.values().copied().unzip();
            assert_eq!(first(top.iter().map(|one| one.versions).collect()), first(versions));
            assert_eq!(first(top.iter().map(|one| one.bytes).collect()), first(bytes));
        }
    }
}
