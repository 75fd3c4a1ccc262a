//! An expected state that does not fit in memory: hashes in a sorted run, and the file itself for a few keys' bytes.

use std::collections::HashMap;
use std::io;
use std::sync::OnceLock;

use super::file::Row;
use super::regular_file::RegularFile;
use super::state::{Expected, Fingerprint, ShownWrite, json_hash};
use crate::Result;
use crate::keys::{KeyHash, KeyMap};
use crate::scan::{Keyed, Run, RunStore, ScanError, Sorter};

/// A value's length takes the bits below its key's rank, since no record is longer than 64 MiB.
const LENGTH_BITS: u32 = 27;

pub(super) struct WriteSorter {
    store: RunStore,
    writes: Sorter<Keyed<3>>,
    by_json: Sorter<Keyed<2>>,
}

impl WriteSorter {
    pub fn new(store: RunStore) -> Self {
        Self { writes: Sorter::new(&store), by_json: Sorter::new(&store), store }
    }

    pub fn add(&mut self, key: &[u8], write: Expected) {
        let hash = KeyHash::of(key);
        let rank_and_length = write.rank << LENGTH_BITS | u64::from(write.value_bytes);
        self.writes
            .push(Keyed { hash, words: [write.line, Fingerprint::to_word(write.value), rank_and_length] });
        if let Some(canonical) = json_hash(key) {
            self.by_json.push(Keyed { hash: canonical, words: [hash.short(), hash.other_half()] });
        }
    }

    pub fn finish(self, file: RegularFile) -> Result<StoredWrites, ScanError> {
        let Self { store, writes, by_json } = self;
        let with_first_rank = |first: Keyed<3>, mut last: Keyed<3>| {
            last.words[2] =
                (first.words[2] >> LENGTH_BITS << LENGTH_BITS) | (last.words[2] % (1 << LENGTH_BITS));
            last
        };
        let failed = |cause| ScanError::of_runs(&store, &cause);
        let writes = writes.into_run(with_first_rank).map_err(failed)?;
        let by_json = by_json.into_run(|_, last| last).map_err(failed)?;
        Ok(StoredWrites { file, store, writes, by_json, failure: OnceLock::new() })
    }
}

/// A key's number is its position in the run.
#[derive(Debug)]
pub(super) struct StoredWrites {
    pub file: RegularFile,
    store: RunStore,
    writes: Run<Keyed<3>>,
    /// From a JSON key's canonical form to its own hash.
    by_json: Run<Keyed<2>>,
    /// A collector cannot fail between records. So a lookup that fails finds nothing, and this voids the comparison.
    pub failure: OnceLock<ScanError>,
}

impl StoredWrites {
    pub fn len(&self) -> usize {
        self.writes.len()
    }

    pub fn find(&self, hash: KeyHash) -> Option<usize> {
        self.unless_failed(self.writes.position_of(hash.to_bits()))?
    }

    pub fn has_json_keys(&self) -> bool {
        self.by_json.len() > 0
    }

    pub fn find_json(&self, canonical: KeyHash) -> Option<usize> {
        let position = self.unless_failed(self.by_json.position_of(canonical.to_bits()))??;
        let [high, low] = self.unless_failed(self.by_json.get(position))?.words;
        self.find(KeyHash::from_bits(u128::from(high) << 64 | u128::from(low)))
    }

    pub fn write(&self, number: usize) -> Expected {
        let [line, value, both] =
            self.unless_failed(self.writes.get(number)).map_or([0; 3], |item| item.words);
        let (rank, value_bytes) = (both >> LENGTH_BITS, (both % (1 << LENGTH_BITS)) as u32);
        Expected { line, rank, value: Fingerprint::from_word(value), value_bytes }
    }

    /// Reads the file again. A key that it no longer has is left out.
    pub fn shown(&self, numbers: &[usize], with_values: bool) -> HashMap<usize, ShownWrite> {
        let hash_of = |number: &usize| Some((self.unless_failed(self.writes.get(*number))?.hash, *number));
        let wanted: KeyMap<usize> = numbers.iter().filter_map(hash_of).collect();
        let mut shown = HashMap::new();
        if !wanted.is_empty() {
            _ = self.file.rows(|Row { key, value, .. }| {
                if let Some(number) = wanted.get(&KeyHash::of(key)) {
                    let value = value.filter(|_| with_values).map(<[u8]>::to_vec);
                    shown.insert(*number, ShownWrite { key: key.to_vec(), value });
                }
                Ok(())
            });
        }
        shown
    }

    fn unless_failed<T>(&self, outcome: io::Result<T>) -> Option<T> {
        outcome.map_err(|cause| self.failure.set(ScanError::of_runs(&self.store, &cause))).ok()
    }
}
