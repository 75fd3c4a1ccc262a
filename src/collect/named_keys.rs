//! What a partition holds of the keys that an expected state names, in the order of their numbers.

use std::sync::Arc;

use crate::Offset;
use crate::input::expect::state::{ExpectedState, Fingerprint};
use crate::model::Place;
use crate::scan::{Merge, RunItem, Runs, ScanError, Sorter, word_at};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Found {
    Tombstone = 0,
    Expected = 1,
    Other = 2,
}

/// The latest committed record of a key.
#[derive(Debug, Clone, Copy)]
pub(super) struct NamedKey {
    number: usize,
    offset: Offset,
    found: Found,
}

impl NamedKey {
    #[inline]
    pub fn new(expected: &ExpectedState, number: usize, offset: Offset, value: Option<Fingerprint>) -> Self {
        let found = match value {
            None => Found::Tombstone,
            Some(_) if expected.write(number).value == value => Found::Expected,
            Some(_) => Found::Other,
        };
        Self { number, offset, found }
    }
}

impl RunItem for NamedKey {
    const BYTES: usize = 16;

    #[inline]
    fn order(&self) -> u128 {
        (self.number as u128) << 64
    }

    #[inline]
    fn encode(&self, bytes: &mut [u8]) {
        let words = [(self.number as u64) << 2 | self.found as u64, self.offset as u64];
        bytes.copy_from_slice(words.map(u64::to_le_bytes).as_flattened());
    }

    #[inline]
    fn decode(bytes: &[u8]) -> Self {
        let first = word_at(bytes, 0);
        let found = match first & 3 {
            0 => Found::Tombstone,
            1 => Found::Expected,
            _ => Found::Other,
        };
        Self { number: (first >> 2) as usize, offset: word_at(bytes, 8) as Offset, found }
    }
}

#[derive(Debug, Default)]
pub(super) struct NamedKeys {
    runs: Runs<NamedKey>,
    failure: Option<ScanError>,
}

impl NamedKeys {
    pub fn of(mut sorter: Sorter<NamedKey>) -> Self {
        let runs = sorter.runs().map_err(|cause| ScanError::of_runs(sorter.store(), &cause));
        Self { failure: runs.as_ref().err().cloned(), runs: runs.unwrap_or_default() }
    }

    pub fn merge(&mut self, share: Self) {
        self.runs.extend(share.runs);
        self.failure = self.failure.take().or(share.failure);
    }
}

/// Visits each number below `keys`, with the latest records of that key in all partitions.
pub(super) fn join(
    keys: usize,
    partitions: &[(i32, &NamedKeys)],
    mut visit: impl FnMut(usize, &[(Place, Found)]),
) -> Result<(), ScanError> {
    if let Some(failure) = partitions.iter().find_map(|(_, named)| named.failure.clone()) {
        return Err(failure);
    }
    let runs =
        || partitions.iter().flat_map(|(partition, named)| named.runs.iter().map(|run| (*partition, run)));
    let partition_of = Vec::from_iter(runs().map(|(partition, _)| partition));
    let mut visit_all = || {
        let (mut merge, mut latest) = (Merge::new(runs().map(|(_, run)| Arc::as_ref(run)))?, Vec::new());
        for number in 0..keys {
            latest.clear();
            while let Some((run, key)) = merge.next_of((number as u128) << 64)? {
                latest.push((Place { partition: partition_of[run], offset: key.offset }, key.found));
            }
            visit(number, &latest);
        }
        Ok(())
    };
    visit_all().map_err(|cause: std::io::Error| ScanError::Runs {
        reason: format!("cannot read key hashes back: {cause}"),
        is_damaged: true,
    })
}
