//! Distinct keys, numbered in the order of their first appearance, with no allocation per key.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};

use crate::keys::{KeyHash, KeyIndex, KeyShare, Latest, ValueKind};

/// A map that does not hash its hashes again.
pub(crate) type KeyMap<V> = HashMap<KeyHash, V, BuildHasherDefault<Prehashed>>;

#[derive(Default)]
pub(crate) struct Prehashed(u64);

impl Hasher for Prehashed {
    fn write(&mut self, bytes: &[u8]) {
        self.0 = xxhash_rust::xxh3::xxh3_64_with_seed(bytes, self.0);
    }

    fn write_u64(&mut self, hash: u64) {
        self.0 = hash;
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

#[derive(Debug)]
pub(crate) struct KeyTable {
    bytes: Vec<u8>,
    ends: Vec<usize>,
    /// The scan's own table, of which only the numbering is used.
    numbers: KeyIndex<()>,
}

impl Default for KeyTable {
    fn default() -> Self {
        Self { bytes: Vec::new(), ends: Vec::new(), numbers: KeyIndex::new(KeyShare::ALL) }
    }
}

impl KeyTable {
    /// The key's number, which is the former length if the key is new.
    pub fn insert(&mut self, key: &[u8], hash: KeyHash) -> usize {
        if self.numbers.insert(hash, Latest { offset: 0, kind: ValueKind::Ordinary }).is_none() {
            self.bytes.extend_from_slice(key);
            self.ends.push(self.bytes.len());
        }
        self.numbers.last_inserted()
    }

    pub fn find(&self, hash: KeyHash) -> Option<usize> {
        self.numbers.find(hash)
    }

    pub fn prefetch(&self, hash: KeyHash) {
        self.numbers.prefetch_slot(hash);
    }

    pub fn key(&self, number: usize) -> &[u8] {
        &self.bytes[number.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[number]]
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }
}
