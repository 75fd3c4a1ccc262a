//! Counts each key's versions and bytes exactly, and keeps the keys that lead in either.
//!
//! An entry of the index has 32 bits for all but the latest record: 11 for their number and 20 for their bytes. A key
//! that outgrows either gets counters of its own, which takes a mebibyte or 2,048 records of the log to happen.

use serde::{Deserialize, Serialize};

use super::summaries::LARGEST_SAMPLE_KEY;
use crate::Offset;
use crate::keys::{KeyHash, KeySizes};
use crate::model::{TOP_KEYS, TopKey};

const BYTE_BITS: u32 = 20;
const VERSION_BITS: u32 = 11;
/// With this bit set, the others are a place in [`KeyCounter::large`].
const IS_LARGE: u32 = 1 << 31;

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
struct Earlier {
    versions: u64,
    bytes: u64,
}

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub(super) struct KeyCounter {
    large: Vec<Earlier>,
    /// It ranks by earlier versions, so that a key which was written once never enters.
    by_versions: Leaders,
    by_bytes: Leaders,
}

impl KeyCounter {
    /// Gives a key's sizes once a record of `size` bytes has replaced its latest.
    #[inline(always)]
    pub fn replace(&mut self, mut sizes: KeySizes, size: u32) -> KeySizes {
        let Earlier { versions, bytes } = self.earlier(sizes);
        let earlier = Earlier { versions: versions + 1, bytes: bytes + u64::from(sizes.latest) };
        self.store(&mut sizes, earlier);
        KeySizes { latest: size, ..sizes }
    }

    /// Takes a key's sizes after each of its records, and its bytes where they are at hand.
    #[inline(always)]
    pub fn rank(&mut self, hash: KeyHash, key: Option<&[u8]>, offset: Offset, sizes: KeySizes) {
        let earlier = self.earlier(sizes);
        let figures = || Figures { hash, offset, earlier, latest_bytes: sizes.latest };
        if earlier.versions > self.by_versions.to_beat {
            self.by_versions.enter(figures(), key, earlier.versions);
        }
        // A record's share of a compressed batch can be no bytes at all, and its leader must still be told.
        if earlier.bytes + u64::from(sizes.latest.max(1)) > self.by_bytes.to_beat {
            self.by_bytes.enter(figures(), key, earlier.bytes + u64::from(sizes.latest));
        }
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

    pub fn top_keys(&self, partition: i32) -> Vec<TopKey> {
        let mut leaders: Vec<_> = self.by_bytes.keys.iter().chain(&self.by_versions.keys).collect();
        leaders.sort_by_key(|leader| leader.figures.offset);
        leaders.dedup_by_key(|leader| leader.figures.offset);
        let top_key = |leader: &Leader| {
            let (earlier, latest_bytes) = (leader.figures.earlier, u64::from(leader.figures.latest_bytes));
            let (versions, bytes) = (earlier.versions + 1, earlier.bytes + latest_bytes);
            TopKey { key: leader.key.clone(), partition, versions, bytes, latest_bytes }
        };
        TopKey::select(leaders.into_iter().map(top_key).collect())
    }

    /// Gives their bytes to the leaders that came without.
    pub fn name_keys(&mut self, mut key_at: impl FnMut(Offset) -> Option<Vec<u8>>) {
        let leaders = self.by_bytes.keys.iter_mut().chain(&mut self.by_versions.keys);
        for leader in leaders.filter(|leader| !leader.was_named) {
            leader.key = key_at(leader.figures.offset);
            leader.was_named = true;
        }
    }
}

/// The keys with the highest scores. Scores only rise, so a key that is not among them has no more than any that is.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
struct Leaders {
    keys: Vec<Leader>,
    to_beat: u64,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Leader {
    figures: Figures,
    score: u64,
    #[serde(skip)]
    key: Option<Vec<u8>>,
    #[serde(skip)]
    was_named: bool,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
struct Figures {
    hash: KeyHash,
    /// Of its latest record.
    offset: Offset,
    earlier: Earlier,
    latest_bytes: u32,
}

impl Leaders {
    #[inline(never)]
    fn enter(&mut self, figures: Figures, key: Option<&[u8]>, score: u64) {
        match self.keys.iter_mut().find(|leader| leader.figures.hash == figures.hash) {
            Some(leader) => {
                leader.figures = figures;
                leader.score = score;
            }
            None => {
                if self.keys.len() == TOP_KEYS {
                    let last = self.keys.iter().rposition(|leader| leader.score == self.to_beat);
                    last.map(|last| self.keys.swap_remove(last));
                }
                let sample = key.filter(|key| key.len() <= LARGEST_SAMPLE_KEY).map(<[u8]>::to_vec);
                self.keys.push(Leader { figures, score, key: sample, was_named: key.is_some() });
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

    #[test]
    fn the_leaders_and_their_figures_are_those_of_a_full_count() {
        for seed in 0..20 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (mut index, mut counter) = (BTreeMap::new(), KeyCounter::default());
            let mut model = BTreeMap::<Vec<u8>, (u64, u64)>::new();
            for offset in 0..20_000 {
                // A few keys pass 2,048 versions, and a few others a mebibyte.
                let among = [4, 50, 5_000][random.usize(..3)] >> (seed % 2);
                let number = random.u32(..among);
                let (key, size) =
                    (number.to_be_bytes(), random.u32(1..if number % 97 == 9 { 900_000 } else { 90 }));
                let first = KeySizes { latest: size, earlier: 0 };
                let sizes = index.get(&key).map_or(first, |before| counter.replace(*before, size));
                index.insert(key, sizes);
                counter.rank(KeyHash::of(&key), Some(&key), offset, sizes);
                let totals = model.entry(key.to_vec()).or_default();
                *totals = (totals.0 + 1, totals.1 + u64::from(size));
            }
            let top = counter.top_keys(0);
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
