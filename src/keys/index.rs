//! The latest record of each key, by a hash of the key: 28 bytes an entry, and no key bytes.
//!
//! Entries lie in the order in which their keys came, and never move. A table of four-byte slots points to them.
//! To grow, it is freed and then built again from the entries, so two copies are never held.

use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use crate::Offset;
use crate::prefetch::prefetch;

/// The allocator reuses a block of this size for the next index. Under `--memory-limit` it returns anything above
/// 128 KiB to the system, so an index that has been spilled leaves its room to the sorting.
const BLOCK_ENTRIES: usize = 8192;
const BUCKET_SLOTS: usize = 8;
/// With between 3 and 6 keys a bucket, few overflow, and a key costs at most 39 bytes in all.
const KEYS_A_BUCKET: usize = 6;
/// An index of this size has a billion keys or more, and half a slot's range to spare.
pub(crate) const MOST_MEMORY: u64 = 40 << 30;

/// Chosen for each process, so that a chance collision does not come again.
static SEED: OnceLock<u64> = OnceLock::new();

/// 96 bits. Two of a billion keys share one with a chance of 1 in 10¹¹.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct KeyHash {
    high: u64,
    low: u32,
}

impl KeyHash {
    pub const BYTES: usize = 12;

    #[inline(always)]
    pub fn of(key: &[u8]) -> Self {
        let hash = xxhash_rust::xxh3::xxh3_128_with_seed(key, Self::seed());
        Self { high: (hash >> 64) as u64, low: hash as u32 }
    }

    #[inline]
    pub fn seed() -> u64 {
        *SEED.get_or_init(|| if cfg!(test) { 1 } else { fastrand::u64(..) })
    }

    /// For hashes that an earlier process has stored. It has no effect once a key has been hashed.
    pub fn adopt_seed(seed: u64) {
        _ = SEED.set(if cfg!(test) { 1 } else { seed });
    }

    /// The bits at the top of one number, which orders as the hash does.
    #[inline]
    pub fn to_bits(self) -> u128 {
        u128::from(self.high) << 64 | u128::from(self.other_half())
    }

    #[inline]
    pub fn from_bits(bits: u128) -> Self {
        Self { high: (bits >> 64) as u64, low: (bits >> 32) as u32 }
    }

    #[inline]
    pub fn to_bytes(self) -> [u8; Self::BYTES] {
        *(self.to_bits() >> 32).to_le_bytes().first_chunk().expect("twelve of sixteen bytes")
    }

    #[inline]
    pub fn from_bytes(bytes: &[u8; Self::BYTES]) -> Self {
        let [a, b, c, d, high @ ..] = *bytes;
        Self { high: u64::from_le_bytes(high), low: u32::from_le_bytes([a, b, c, d]) }
    }

    /// Enough to find candidates, never to decide.
    pub fn short(self) -> u64 {
        self.high
    }

    /// The same bits in another order, for taking a share of a share.
    pub fn swapped(self) -> Self {
        Self { high: self.other_half() | self.high >> 32, low: self.high as u32 }
    }

    /// The 32 bits that [`Self::short`] leaves out, at the top of the number.
    pub fn other_half(self) -> u64 {
        u64::from(self.low) << 32
    }
}

impl std::hash::Hash for KeyHash {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        state.write_u64(self.high);
    }
}

/// A range of key hashes. Threads count a replica's shares side by side, and keys that fit neither memory nor disk
/// together are read one share after another.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct KeyShare {
    first: u64,
    last: u64,
}

impl KeyShare {
    pub const ALL: Self = Self { first: 0, last: u64::MAX };

    /// One of `parts` equal shares, counted from 0.
    pub fn part(part: usize, parts: usize) -> Self {
        let start = |part: usize| ((part as u128) << 64).div_ceil(parts as u128);
        Self { first: start(part) as u64, last: (start(part + 1) - 1) as u64 }
    }

    /// Which of those holds the key.
    #[inline]
    pub fn part_of(hash: KeyHash, parts: usize) -> usize {
        ((u128::from(hash.other_half()) * parts as u128) >> 64) as usize
    }

    #[inline]
    pub fn holds(self, hash: KeyHash) -> bool {
        (self.first..=self.last).contains(&hash.other_half())
    }

    pub fn is_first(self) -> bool {
        self.first == 0
    }

    /// Of all keys.
    pub fn fraction(self) -> f64 {
        (self.last - self.first) as f64 / u64::MAX as f64
    }

    /// A share that starts where this one does, and is `factor` times as wide.
    pub fn resized(self, factor: f64) -> Self {
        let width = ((self.last - self.first) as f64 * factor) as u64;
        Self { last: self.first.saturating_add(width), ..self }
    }

    /// The share that follows this one, and is `factor` times as wide. `None` after the last.
    pub fn next(self, factor: f64) -> Option<Self> {
        let first = self.last.checked_add(1)?;
        let width = ((self.last - self.first) as f64 * factor) as u64;
        Some(Self { first, last: first.saturating_add(width) })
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

    pub fn pack(self) -> u64 {
        (self.offset as u64) << 2 | self.kind as u64
    }

    pub fn unpack(packed: u64) -> Self {
        let kind = match packed & 3 {
            0 => ValueKind::Ordinary,
            1 => ValueKind::Tombstone,
            2 => ValueKind::Empty,
            _ => ValueKind::NullText,
        };
        Self { offset: (packed >> 2) as Offset, kind }
    }
}

/// What a scan notes of each key besides its latest offset. `scan::key_sizes` gives the fields their meaning.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct KeySizes {
    pub latest: u32,
    pub earlier: u32,
}

/// Its numbers are kept as bytes, so that it needs no padding.
#[derive(Debug, Clone, Copy)]
struct Entry<T> {
    high: [u8; 8],
    low: u32,
    packed: [u8; 8],
    extra: T,
}

impl<T> Entry<T> {
    #[inline(always)]
    fn hash(&self) -> KeyHash {
        KeyHash { high: u64::from_ne_bytes(self.high), low: self.low }
    }

    #[inline(always)]
    fn latest(&self) -> Latest {
        Latest::unpack(u64::from_ne_bytes(self.packed))
    }
}

/// Fills from the front. A slot is 0 while free. Otherwise its low bits are an entry's number, counted from 1,
/// and the bits that those leave are a tag from the key's hash.
#[derive(Debug, Clone, Copy, Default)]
#[repr(align(32))]
struct Bucket([u32; BUCKET_SLOTS]);

impl Bucket {
    /// A bit for each slot that passes. It compiles to a few vector instructions, with no branch to guess.
    #[inline(always)]
    fn which(&self, passes: impl Fn(u32) -> bool) -> u32 {
        (0..BUCKET_SLOTS).fold(0, |bits, i| bits | u32::from(passes(self.0[i])) << i)
    }
}

#[derive(Debug, Clone)]
pub(crate) struct KeyIndex<T = KeySizes> {
    blocks: Vec<Vec<Entry<T>>>,
    len: usize,
    /// A power of two of them.
    buckets: Vec<Bucket>,
    /// The bits of a slot that hold an entry's number.
    number_bits: u32,
    share: KeyShare,
    last_inserted: usize,
}

impl Default for KeyIndex {
    fn default() -> Self {
        Self::new(KeyShare::ALL)
    }
}

impl KeyIndex {
    /// What it takes once it has this many keys.
    pub fn memory_for(keys: usize) -> usize {
        let buckets = keys.div_ceil(KEYS_A_BUCKET).next_power_of_two();
        keys * size_of::<Entry<KeySizes>>() + buckets * size_of::<Bucket>()
    }
}

impl<T: Copy + Default> KeyIndex<T> {
    pub fn new(share: KeyShare) -> Self {
        let mut index =
            Self { blocks: Vec::new(), len: 0, buckets: Vec::new(), number_bits: 0, last_inserted: 0, share };
        index.rebuild(1);
        index
    }

    /// Which keys it knows of.
    pub fn share(&self) -> KeyShare {
        self.share
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// Of the key with this number.
    pub fn latest(&self, number: usize) -> Latest {
        self.entry(number).latest()
    }

    /// Frees its memory as it goes.
    pub fn into_entries(self) -> impl Iterator<Item = (KeyHash, Latest, T)> {
        self.blocks.into_iter().flatten().map(|entry| (entry.hash(), entry.latest(), entry.extra))
    }

    #[inline(always)]
    fn extra_mut(&mut self, number: usize) -> &mut T {
        &mut self.blocks[number / BLOCK_ENTRIES][number % BLOCK_ENTRIES].extra
    }

    /// In the order in which the keys first came.
    pub fn iter(&self) -> impl Iterator<Item = (KeyHash, Latest)> {
        self.blocks.iter().flatten().map(|entry| (entry.hash(), entry.latest()))
    }

    /// The first of two hints that a key is about to be looked up. Giving each for a few dozen keys in turn lets
    /// their cache misses overlap.
    #[inline(always)]
    pub fn prefetch_slot(&self, hash: KeyHash) {
        prefetch(self.buckets.as_ptr().wrapping_add(self.home(hash)));
    }

    /// The second hint. It gives the number that the key most likely has, if it has one yet.
    #[inline(always)]
    pub fn prefetch_entry(&self, hash: KeyHash) -> Option<u32> {
        let bucket = &self.buckets[self.home(hash)];
        let first = self.tagged(bucket, hash).trailing_zeros() as usize;
        let at = self.place(*bucket.0.get(first)?);
        let entry = self.blocks[at / BLOCK_ENTRIES].as_ptr().wrapping_add(at % BLOCK_ENTRIES);
        // Three entries in eight lie across two cache lines.
        prefetch(entry);
        prefetch(entry.wrapping_byte_add(size_of::<Entry<T>>() - 1));
        Some(at as u32)
    }

    /// Gives the record that this one replaces.
    #[inline(always)]
    pub fn insert(&mut self, hash: KeyHash, latest: Latest) -> Option<Latest> {
        self.insert_with_guess(hash, latest, None).0
    }

    /// The same, with what else is noted of the key. A right guess at its number saves the search.
    #[inline(always)]
    pub fn insert_with_guess(
        &mut self,
        hash: KeyHash,
        latest: Latest,
        guess: Option<u32>,
    ) -> (Option<Latest>, &mut T) {
        let packed = latest.pack().to_ne_bytes();
        let guess = guess.map(|at| at as usize).filter(|at| self.entry(*at).hash() == hash);
        let Some(at) = (if guess.is_some() { guess } else { self.find(hash) }) else {
            self.last_inserted = self.len;
            self.add(Entry { high: hash.high.to_ne_bytes(), low: hash.low, packed, extra: T::default() });
            return (None, self.extra_mut(self.last_inserted));
        };
        self.last_inserted = at;
        let entry = &mut self.blocks[at / BLOCK_ENTRIES][at % BLOCK_ENTRIES];
        let replaced = Latest::unpack(u64::from_ne_bytes(std::mem::replace(&mut entry.packed, packed)));
        (Some(replaced), &mut entry.extra)
    }

    /// The number of the key that was last inserted.
    pub fn last_inserted(&self) -> usize {
        self.last_inserted
    }

    /// A key's number, which is its place in [`Self::iter`].
    #[inline(always)]
    pub fn find(&self, hash: KeyHash) -> Option<usize> {
        let mut home = self.home(hash);
        loop {
            let bucket = &self.buckets[home];
            let mut candidates = self.tagged(bucket, hash);
            while candidates != 0 {
                let at = self.place(bucket.0[candidates.trailing_zeros() as usize % BUCKET_SLOTS]);
                if self.entry(at).hash() == hash {
                    return Some(at);
                }
                candidates &= candidates - 1;
            }
            if bucket.0[BUCKET_SLOTS - 1] == 0 {
                return None;
            }
            home = (home + 1) & (self.buckets.len() - 1);
        }
    }

    #[inline]
    fn add(&mut self, entry: Entry<T>) {
        if self.len == self.buckets.len() * KEYS_A_BUCKET {
            self.rebuild(self.buckets.len() * 2);
        }
        match self.blocks.last_mut().filter(|block| block.len() < BLOCK_ENTRIES) {
            Some(block) => block.push(entry),
            None => self.add_block(entry),
        }
        self.link(entry.hash(), self.len);
        self.len += 1;
    }

    /// The first block grows by itself, since most partitions are small.
    #[cold]
    fn add_block(&mut self, first: Entry<T>) {
        let mut block = Vec::with_capacity(if self.blocks.is_empty() { 4 } else { BLOCK_ENTRIES });
        block.push(first);
        self.blocks.push(block);
    }

    /// Some slot is always free.
    #[inline(always)]
    fn link(&mut self, hash: KeyHash, at: usize) {
        let (mut home, slot) = (self.home(hash), self.tag(hash) | (at as u32 + 1));
        loop {
            let bucket = &mut self.buckets[home];
            let first_free = bucket.which(|slot| slot == 0).trailing_zeros() as usize;
            if let Some(free) = bucket.0.get_mut(first_free) {
                return *free = slot;
            }
            home = (home + 1) & (self.buckets.len() - 1);
        }
    }

    #[cold]
    fn rebuild(&mut self, buckets: usize) {
        const AHEAD: usize = 32;
        self.buckets = Vec::new();
        self.buckets = vec![Bucket::default(); buckets];
        self.number_bits = u32::try_from(buckets * BUCKET_SLOTS - 1).expect("a scan stops at MOST_MEMORY");
        for at in 0..self.len {
            self.prefetch_slot(self.entry((at + AHEAD).min(self.len - 1)).hash());
            self.link(self.entry(at).hash(), at);
        }
    }

    #[inline(always)]
    fn home(&self, hash: KeyHash) -> usize {
        (hash.high >> 32) as usize & (self.buckets.len() - 1)
    }

    #[inline(always)]
    fn tag(&self, hash: KeyHash) -> u32 {
        hash.high as u32 & !self.number_bits
    }

    /// The slots in use that have the key's tag. Taking it off leaves them a number from 1 up.
    #[inline(always)]
    fn tagged(&self, bucket: &Bucket, hash: KeyHash) -> u32 {
        let tag = self.tag(hash);
        bucket.which(|slot| (slot ^ tag).wrapping_sub(1) < self.number_bits)
    }

    #[inline(always)]
    fn place(&self, slot: u32) -> usize {
        (slot & self.number_bits) as usize - 1
    }

    #[inline(always)]
    fn entry(&self, at: usize) -> &Entry<T> {
        &self.blocks[at / BLOCK_ENTRIES][at % BLOCK_ENTRIES]
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;

    fn get<T: Copy + Default>(index: &KeyIndex<T>, hash: KeyHash) -> Option<Latest> {
        index.find(hash).map(|number| index.latest(number))
    }

    #[test]
    fn it_agrees_with_a_map_and_stays_small() {
        let mut random = fastrand::Rng::with_seed(3);
        let (mut index, mut model) = (<KeyIndex>::new(KeyShare::ALL), HashMap::new());
        for offset in 0..600_000 {
            let key = random.u32(..400_000);
            let value = [None, Some(&b""[..]), Some(b"null"), Some(b"v")][random.usize(..4)];
            let latest = Latest { offset, kind: ValueKind::of(value) };
            assert_eq!(index.insert(KeyHash::of(&key.to_be_bytes()), latest), model.insert(key, latest));
        }
        assert_eq!((index.len(), index.iter().count()), (model.len(), model.len()));
        for key in 0..1_000_u32 {
            assert_eq!(get(&index, KeyHash::of(&key.to_be_bytes())), model.get(&key).copied());
        }
        let entries: usize =
            index.blocks.iter().map(|block| block.capacity() * size_of::<Entry<KeySizes>>()).sum();
        let unused = entries + size_of_val(&index.buckets[..]) - KeyIndex::memory_for(index.len());
        assert!(unused < BLOCK_ENTRIES * size_of::<Entry<KeySizes>>());
        assert!((100..1_000_000).all(|keys| KeyIndex::memory_for(keys) <= 39 * keys));
    }

    #[test]
    fn keys_that_share_half_a_hash_stay_apart() {
        let mut index = KeyIndex::<()>::new(KeyShare::ALL);
        let latest = Latest { offset: 0, kind: ValueKind::Ordinary };
        for (high, low) in [(u64::MAX, 1), (u64::MAX, 2), (u64::MAX - 1, 2), (0, 0)] {
            assert_eq!(index.insert(KeyHash { high, low }, latest), None);
        }
        assert_eq!(index.len(), 4);
        // All in one bucket and under one tag, so they spill round the end of the table.
        for high in [0, u64::MAX] {
            let all = || (10..200).map(|low| KeyHash { high, low });
            assert!(all().all(|hash| index.insert(hash, latest).is_none()));
            assert!(all().all(|hash| get(&index, hash) == Some(latest)));
        }
    }
}
