//! The first read of an export, which picks the latest record of each live key.

use std::io;
use std::sync::Arc;

use crate::Offset;
use crate::kafka::batch::Record;
use crate::keys::{KeyHash, KeyIndex, KeyShare, Latest};
use crate::scan::{Collector, Keyed, RunItem, RunStore, Runs, Sorter, StoredKeys, each_repeat, word_at};

/// In both lists of [`LiveKeys`].
pub(super) const BYTES_A_KEY: usize = LiveKey::BYTES + Keyed::<0>::BYTES;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct LiveKey {
    pub offset: Offset,
    pub hash: KeyHash,
}

/// Of one partition.
pub(super) struct LiveKeys {
    pub by_offset: Runs<LiveKey>,
    by_hash: Runs<Keyed<0>>,
}

pub(super) struct LiveKeyFinder {
    share: KeyShare,
    by_offset: Sorter<LiveKey>,
    /// Only where the topic has other partitions, in which a key may be live too.
    by_hash: Option<Sorter<Keyed<0>>>,
}

impl LiveKeyFinder {
    pub fn new(share: KeyShare, store: &RunStore, has_siblings: bool) -> Self {
        Self { share, by_offset: Sorter::new(store), by_hash: has_siblings.then(|| Sorter::new(store)) }
    }

    #[inline]
    fn add(&mut self, hash: KeyHash, latest: Latest) {
        if latest.is_live() {
            self.by_offset.push(LiveKey { offset: latest.offset, hash });
            self.by_hash.iter_mut().for_each(|hashes| hashes.push(Keyed { hash, words: [] }));
        }
    }

    fn keys(&mut self) -> io::Result<LiveKeys> {
        let by_hash = self.by_hash.as_mut().map_or(Ok(Vec::new()), Sorter::runs)?;
        Ok(LiveKeys { by_offset: self.by_offset.runs()?, by_hash })
    }
}

impl Collector for LiveKeyFinder {
    /// It fails where they fit neither the budget nor the disk.
    type Output = io::Result<LiveKeys>;

    #[inline]
    fn wants(&mut self, _: &Record<'_>, hash: KeyHash) -> bool {
        // The scan takes its own shares from the other half of the hash.
        self.share.holds(hash.swapped())
    }

    fn finish(&mut self, index: &KeyIndex) -> Self::Output {
        index.iter().for_each(|(hash, latest)| self.add(hash, latest));
        self.keys()
    }

    fn allows_spilling(&self) -> bool {
        true
    }

    fn finish_spilled(&mut self, keys: &StoredKeys) -> io::Result<Self::Output> {
        StoredKeys::join(&[keys], |same| self.add(same[0].1.hash, same[0].1.latest()))?;
        Ok(self.keys())
    }

    fn merge(whole: &mut Self::Output, share: Self::Output) {
        match (whole, share) {
            (Ok(whole), Ok(share)) => {
                whole.by_offset.extend(share.by_offset);
                whole.by_hash.extend(share.by_hash);
            }
            (Err(_), _) => {}
            (whole, failure) => *whole = failure,
        }
    }
}

/// How many keys are live in more than one partition.
pub(super) fn count_split(partitions: &[LiveKeys]) -> io::Result<u64> {
    let mut split = 0;
    let hashes = partitions.iter().flat_map(|live| &live.by_hash).map(Arc::as_ref);
    each_repeat(hashes, |_| split += 1)?;
    Ok(split)
}

impl RunItem for LiveKey {
    const BYTES: usize = 8 + KeyHash::BYTES;

    #[inline]
    fn order(&self) -> u128 {
        (self.offset as u128) << 64
    }

    #[inline]
    fn encode(&self, bytes: &mut [u8]) {
        bytes[..8].copy_from_slice(&self.offset.to_le_bytes());
        bytes[8..].copy_from_slice(&self.hash.to_bytes());
    }

    #[inline]
    fn decode(bytes: &[u8]) -> Self {
        let hash = KeyHash::from_bytes(bytes.last_chunk().expect("a whole item"));
        Self { offset: word_at(bytes, 0) as Offset, hash }
    }
}
