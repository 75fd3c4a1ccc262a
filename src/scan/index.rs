//! The latest record of each key, by a hash of the key: 24 bytes a slot, and no key bytes.
//!
//! The table is cut into shards that grow one at a time, so growing never holds two copies of it.

use std::sync::LazyLock;

use crate::Offset;

const SHARD_BITS: u32 = 6;
/// Doubling wastes nothing that matters below this many slots, and saves many small steps.
const SMALL_SHARD: usize = 2048;

/// Seeded for each process, so that no choice of keys collides twice.
static SEED: LazyLock<u64> = LazyLock::new(|| fastrand::u64(..));

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct KeyHash {
    high: u64,
    low: u64,
}

impl KeyHash {
    #[inline]
    pub fn of(key: &[u8]) -> Self {
        let hash = xxhash_rust::xxh3::xxh3_128_with_seed(key, *SEED);
        Self { high: (hash >> 64) as u64, low: hash as u64 }
    }

    /// Enough to find candidates, never to decide.
    pub fn short(self) -> u64 {
        self.high
    }

    /// Which part of an index a short hash belongs to.
    #[inline]
    pub fn shard(short: u64) -> usize {
        (short >> (64 - SHARD_BITS)) as usize
    }
}

impl std::hash::Hash for KeyHash {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        state.write_u64(self.high);
    }
}

/// One of several equal shares of all keys.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct KeyShare {
    pub index: usize,
    pub of: usize,
}

impl KeyShare {
    pub const ALL: Self = Self { index: 0, of: 1 };

    #[inline]
    pub fn holds(self, hash: KeyHash) -> bool {
        scale(hash.low, self.of) == self.index
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum ValueKind {
    Ordinary = 0,
    Tombstone = 1,
    Empty = 2,
    /// The four letters `null`.
    NullText = 3,
}

impl ValueKind {
    #[inline]
    pub fn of(value: Option<&[u8]>) -> Self {
        match value {
            None => Self::Tombstone,
            Some([]) => Self::Empty,
            Some(b"null") => Self::NullText,
            Some(_) => Self::Ordinary,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Latest {
    pub offset: Offset,
    pub kind: ValueKind,
}

impl Latest {
    pub fn is_live(self) -> bool {
        self.kind != ValueKind::Tombstone
    }

    /// Never 0, which marks a free slot.
    fn pack(self) -> u64 {
        (self.offset as u64 + 1) << 2 | self.kind as u64
    }

    fn unpack(packed: u64) -> Option<Self> {
        const KINDS: [ValueKind; 4] =
            [ValueKind::Ordinary, ValueKind::Tombstone, ValueKind::Empty, ValueKind::NullText];
        (packed != 0).then(|| Self { offset: (packed >> 2) as Offset - 1, kind: KINDS[packed as usize & 3] })
    }
}

#[derive(Debug, Clone, Copy, Default)]
struct Slot {
    hash: KeyHash,
    packed: u64,
}

#[derive(Debug, Default)]
struct Shard {
    slots: Box<[Slot]>,
    used: usize,
}

#[derive(Debug)]
pub(crate) struct KeyIndex {
    shards: Box<[Shard; 1 << SHARD_BITS]>,
    share: KeyShare,
}

impl KeyIndex {
    pub fn new(share: KeyShare) -> Self {
        Self { shards: Box::new(std::array::from_fn(|_| Shard::default())), share }
    }

    /// Which keys it knows of. For any other, [`Self::get`] says nothing.
    pub fn share(&self) -> KeyShare {
        self.share
    }

    pub fn len(&self) -> usize {
        self.shards.iter().map(|shard| shard.used).sum()
    }

    pub fn memory(&self) -> usize {
        self.shards.iter().map(|shard| size_of_val(&*shard.slots)).sum()
    }

    pub fn get(&self, hash: KeyHash) -> Option<Latest> {
        let shard = &self.shards[KeyHash::shard(hash.high)];
        Latest::unpack(shard.slots.get(shard.find(hash))?.packed)
    }

    /// In the order of [`KeyHash::shard`].
    pub fn iter(&self) -> impl Iterator<Item = (KeyHash, Latest)> {
        let slots = self.shards.iter().flat_map(|shard| &shard.slots);
        slots.filter_map(|slot| Some((slot.hash, Latest::unpack(slot.packed)?)))
    }

    /// Loads a key's slot. Touching several keys before inserting them lets their cache misses overlap.
    #[inline]
    pub fn touch(&self, hash: KeyHash) -> u64 {
        let shard = &self.shards[KeyHash::shard(hash.high)];
        shard.slots.get(shard.home(hash)).map_or(0, |slot| slot.packed)
    }

    /// Gives the record that this one replaces.
    #[inline]
    pub fn insert(&mut self, hash: KeyHash, latest: Latest) -> Option<Latest> {
        let shard = &mut self.shards[KeyHash::shard(hash.high)];
        if (shard.used + 1) * 20 > shard.slots.len() * 17 {
            shard.grow();
        }
        let at = shard.find(hash);
        let before = std::mem::replace(&mut shard.slots[at], Slot { hash, packed: latest.pack() });
        shard.used += usize::from(before.packed == 0);
        Latest::unpack(before.packed)
    }
}

impl Shard {
    #[inline]
    fn home(&self, hash: KeyHash) -> usize {
        scale(hash.high << SHARD_BITS, self.slots.len())
    }

    /// The key's slot, or the free one where it belongs. Some slot is always free.
    #[inline]
    fn find(&self, hash: KeyHash) -> usize {
        let mut at = self.home(hash);
        while self.slots.get(at).is_some_and(|slot| slot.hash != hash && slot.packed != 0) {
            at = if at + 1 == self.slots.len() { 0 } else { at + 1 };
        }
        at
    }

    /// Between 65% and 85% of the slots are in use, so a key costs at most 37 bytes.
    #[cold]
    fn grow(&mut self) {
        let size = self.slots.len();
        let grown = if size < SMALL_SHARD { (size * 2).max(4) } else { size * 13 / 10 };
        let old = std::mem::replace(&mut self.slots, vec![Slot::default(); grown].into());
        for slot in old.iter().filter(|slot| slot.packed != 0) {
            self.slots[self.find(slot.hash)] = *slot;
        }
    }
}

/// Maps a hash onto `0..size`, keeping its order.
#[inline]
fn scale(hash: u64, size: usize) -> usize {
    ((u128::from(hash) * size as u128) >> 64) as usize
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;

    #[test]
    fn it_agrees_with_a_map_and_stays_small() {
        let mut random = fastrand::Rng::with_seed(3);
        let (mut index, mut model) = (KeyIndex::new(KeyShare::ALL), HashMap::new());
        for offset in 0..600_000 {
            let key = random.u32(..400_000);
            let value = [None, Some(&b""[..]), Some(b"null"), Some(b"v")][random.usize(..4)];
            let latest = Latest { offset, kind: ValueKind::of(value) };
            assert_eq!(index.insert(KeyHash::of(&key.to_be_bytes()), latest), model.insert(key, latest));
        }
        assert_eq!((index.len(), index.iter().count()), (model.len(), model.len()));
        for key in 0..1_000_u32 {
            assert_eq!(index.get(KeyHash::of(&key.to_be_bytes())), model.get(&key).copied());
        }
        assert!(index.memory() <= 37 * index.len());
    }

    #[test]
    fn keys_that_share_half_a_hash_stay_apart() {
        let mut index = KeyIndex::new(KeyShare::ALL);
        let latest = Latest { offset: 0, kind: ValueKind::Ordinary };
        for (high, low) in [(u64::MAX, 1), (u64::MAX, 2), (u64::MAX - 1, 2), (0, 0)] {
            assert_eq!(index.insert(KeyHash { high, low }, latest), None);
        }
        assert_eq!(index.len(), 4);
    }
}
