//! Sorted runs: lists of hashes that are written once, kept in memory or in a file, and read by merging.
//!
//! They hold whatever outgrows the memory limit, and the agent's key indexes. A run is a row of blocks of about 4 KiB,
//! each with its checksum. It holds no key or value bytes.

mod lookup;
mod read;
mod repeats;
mod sorter;
mod store;
#[cfg(test)]
mod tests;

use std::fs::{self, File};
use std::io;
use std::marker::PhantomData;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use serde::{Deserialize, Serialize};

pub(crate) use self::read::{Merge, RunReader};
pub(crate) use self::repeats::each_repeat;
pub(crate) use self::sorter::{Runs, Sorter};
pub(crate) use self::store::{RunStore, SpillDir};
use super::Reservation;
use crate::keys::KeyHash;

const BLOCK_BYTES: usize = 4096;
const CHECKSUM_BYTES: usize = size_of::<u64>();

pub(crate) trait RunItem: Copy {
    const BYTES: usize;
    const IN_A_BLOCK: usize = (BLOCK_BYTES - CHECKSUM_BYTES) / Self::BYTES;

    /// A hash or an offset, in the top 96 bits.
    fn order(&self) -> u128;

    fn encode(&self, bytes: &mut [u8]);

    fn decode(bytes: &[u8]) -> Self;
}

#[derive(Debug)]
pub(crate) struct Run<T> {
    outline: Outline,
    body: Body,
    item: PhantomData<T>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Outline {
    /// It names the file and seeds the checksums, so no other run's block can pass for one of this run.
    id: u64,
    items: usize,
    /// The top of each block's first hash. A run that is only read through has none, since they grow with its length.
    block_starts: Vec<u64>,
}

#[derive(Debug)]
enum Body {
    Memory {
        bytes: Vec<u8>,
        _memory: Reservation,
    },
    /// The system removes it when the process ends, however that happens.
    Nameless(File),
    Named(NamedFile),
}

/// Dropping it removes the file, unless a saved index still names that.
#[derive(Debug)]
struct NamedFile {
    path: PathBuf,
    is_saved: AtomicBool,
}

/// A run as a saved index holds it.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct SavedRun {
    outline: Outline,
    /// `None` where it has a file of its own.
    bytes: Option<Vec<u8>>,
}

impl<T: RunItem> Run<T> {
    pub fn len(&self) -> usize {
        self.outline.items
    }

    pub fn bytes(&self) -> usize {
        bytes_of::<T>(self.len())
    }

    fn blocks(&self) -> usize {
        self.len().div_ceil(T::IN_A_BLOCK)
    }

    /// In bytes. The block after the last starts at the run's end.
    fn start_of(&self, block: usize) -> usize {
        bytes_of::<T>((block * T::IN_A_BLOCK).min(self.len()))
    }

    fn checked_items<'b>(&self, block: usize, bytes: &'b [u8]) -> io::Result<&'b [u8]> {
        let (items, stored) = bytes.split_at(bytes.len() - CHECKSUM_BYTES);
        if stored == checksum(self.outline.id, block, items) { Ok(items) } else { Err(damaged()) }
    }

    pub fn path(&self) -> Option<&Path> {
        match &self.body {
            Body::Named(file) => Some(&file.path),
            _ => None,
        }
    }

    /// Whether its file is to outlive it.
    pub fn set_saved(&self, is_saved: bool) {
        if let Body::Named(file) = &self.body {
            file.is_saved.store(is_saved, Relaxed);
        }
    }

    pub fn save(&self) -> io::Result<SavedRun> {
        let bytes = match &self.body {
            Body::Memory { bytes, .. } => Some(bytes.clone()),
            Body::Named(_) => None,
            Body::Nameless(_) => return Err(io::ErrorKind::Unsupported.into()),
        };
        Ok(SavedRun { outline: self.outline.clone(), bytes })
    }
}

impl Drop for NamedFile {
    fn drop(&mut self) {
        if !self.is_saved.load(Relaxed) {
            // One that stays is swept away at the next start.
            _ = fs::remove_file(&self.path);
        }
    }
}

fn bytes_of<T: RunItem>(items: usize) -> usize {
    items * T::BYTES + items.div_ceil(T::IN_A_BLOCK) * CHECKSUM_BYTES
}

fn checksum(run: u64, block: usize, bytes: &[u8]) -> [u8; CHECKSUM_BYTES] {
    xxhash_rust::xxh3::xxh3_64_with_seed(bytes, run.wrapping_add(block as u64)).to_le_bytes()
}

fn damaged() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "a file of key hashes is damaged")
}

/// For [`RunItem::decode`].
#[inline(always)]
pub(crate) fn word_at(bytes: &[u8], at: usize) -> u64 {
    u64::from_le_bytes(bytes[at..at + 8].try_into().expect("eight bytes"))
}

/// A fingerprint.
impl RunItem for u64 {
    const BYTES: usize = 8;

    fn order(&self) -> u128 {
        u128::from(*self) << 64
    }

    fn encode(&self, bytes: &mut [u8]) {
        bytes.copy_from_slice(&self.to_le_bytes());
    }

    fn decode(bytes: &[u8]) -> Self {
        word_at(bytes, 0)
    }
}

/// A few numbers that a collector keeps for a key.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Keyed<const WORDS: usize> {
    pub hash: KeyHash,
    pub words: [u64; WORDS],
}

impl<const WORDS: usize> RunItem for Keyed<WORDS> {
    const BYTES: usize = KeyHash::BYTES + 8 * WORDS;

    #[inline(always)]
    fn order(&self) -> u128 {
        self.hash.to_bits()
    }

    #[inline(always)]
    fn encode(&self, bytes: &mut [u8]) {
        let (hash, words) = bytes.split_at_mut(KeyHash::BYTES);
        hash.copy_from_slice(&self.hash.to_bytes());
        words.copy_from_slice(self.words.map(u64::to_le_bytes).as_flattened());
    }

    #[inline(always)]
    fn decode(bytes: &[u8]) -> Self {
        let words = std::array::from_fn(|at| word_at(bytes, KeyHash::BYTES + 8 * at));
        Self { hash: KeyHash::from_bytes(bytes.first_chunk().expect("a whole item")), words }
    }
}
