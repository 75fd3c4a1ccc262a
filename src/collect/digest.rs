//! A digest of a replica's live keys, which cleaning does not change.
//!
//! Replicas that are written to are read up to different offsets. So each digest is of the state as it was at one
//! offset that all have reached: with a range of 0 to 100, `a=1` at 40 counts although `a=2` follows at 120.

use std::io;
use std::ops::Range;

use crate::Offset;
use crate::keys::{KeyHash, KeyIndex};
use crate::scan::{Collector, Keyed, RunStore, ScannedRecord, Sorter, StoredKeys};

/// The keys of a bucket in which replicas differ are read again, so a bucket should hold few.
const OFFSETS_A_BUCKET: u64 = 1_024;
const MOST_BUCKETS: u64 = 4_096;

pub(crate) struct Digester {
    /// The offsets that every replica of the partition holds.
    range: Range<Offset>,
    /// For each key of the index, a hash of its live record in the range, or 0.
    hashes: Vec<u64>,
    /// The same for each record, once the keys have been spilled.
    spilled: Option<Sorter<Keyed<1>>>,
}

/// For each bucket of keys, their hashes combined.
pub(crate) struct Digest(pub Vec<u64>);

impl Digester {
    pub fn new(range: Range<Offset>) -> Self {
        Self { range, hashes: Vec::new(), spilled: None }
    }

    fn empty_digest(&self) -> Digest {
        let buckets = (self.range.end.abs_diff(self.range.start) / OFFSETS_A_BUCKET).clamp(1, MOST_BUCKETS);
        Digest(vec![0; buckets as usize])
    }
}

impl Digest {
    pub fn bucket(&self, key: KeyHash) -> usize {
        key.short() as usize % self.0.len()
    }

    fn add(&mut self, key: KeyHash, hash: u64) {
        let bucket = self.bucket(key);
        self.0[bucket] ^= hash;
    }
}

impl Collector for Digester {
    type Output = Digest;

    #[inline]
    fn record(&mut self, scanned: &ScannedRecord<'_>) {
        let offset = scanned.record.offset;
        let is_new_to_index = scanned.key_number.is_some() && scanned.replaces.is_none();
        if !scanned.is_committed_with_key() || (offset >= self.range.end && !is_new_to_index) {
            return;
        }
        let hash = |value| {
            let words = [scanned.hash.short(), offset as u64, KeyHash::of(value).short()];
            KeyHash::of(words.map(u64::to_le_bytes).as_flattened()).short()
        };
        let value = scanned.record.value.filter(|_| self.range.contains(&offset));
        match &mut self.spilled {
            Some(spilled) => spilled.push(Keyed { hash: scanned.hash, words: [value.map_or(0, hash)] }),
            None => scanned.keep_latest(&mut self.hashes, || value.map_or(0, hash)),
        }
    }

    fn bytes(&self) -> usize {
        size_of_val(&self.hashes[..])
    }

    fn finish(&mut self, index: &KeyIndex) -> Digest {
        let mut digest = self.empty_digest();
        index.iter().zip(&self.hashes).for_each(|((key, _), hash)| digest.add(key, *hash));
        digest
    }

    fn allows_spilling(&self) -> bool {
        true
    }

    fn spill(&mut self, index: &KeyIndex, store: &RunStore) {
        let keys = index.iter().zip(std::mem::take(&mut self.hashes));
        self.spilled = Some(Sorter::of(store, keys.map(|((hash, _), word)| Keyed { hash, words: [word] })));
    }

    fn finish_spilled(&mut self, _: &StoredKeys) -> io::Result<Digest> {
        let mut digest = self.empty_digest();
        if let Some(spilled) = &mut self.spilled {
            spilled.reduce(|_, later| later, |latest| digest.add(latest.hash, latest.words[0]))?;
        }
        Ok(digest)
    }

    fn merge(whole: &mut Digest, share: Digest) {
        whole.0.iter_mut().zip(share.0).for_each(|(whole, share)| *whole ^= share);
    }
}
