//! The latest value of each live key, streamed. One read finds where those values are, and a second copies them.

mod copy;
pub(crate) mod flags;
mod live_keys;
pub(crate) mod report;
#[cfg(test)]
mod tests;

use std::io::{self, Write};

use self::live_keys::{BYTES_A_KEY, LiveKeyFinder};
use crate::keys::KeyShare;
use crate::scan::{self, Budget, Collector, Footprint, Job, RunStore, ScanError, Scanned};
use crate::source::Source;
use crate::{Error, ErrorKind, Millis, Offset};

#[derive(Debug, Clone, Copy)]
pub(crate) struct LiveRecord<'a> {
    pub key: &'a [u8],
    pub value: &'a [u8],
    pub headers: &'a [u8],
    pub partition: i32,
    pub offset: Offset,
    pub timestamp: Millis,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Exported {
    pub records: u64,
    /// Keys that are live in several partitions, and were written once for each.
    pub split_keys: u64,
    /// Records that have no key, and so no state to export.
    pub null_keys: u64,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum ExportError {
    #[error("the export is incomplete: partition {0} could not be read: {1}")]
    Unread(i32, ScanError),
    #[error(
        "the export is incomplete: partition {0} is damaged at offset {1}\nRun cleanpoint check for the details."
    )]
    Damaged(i32, Offset),
    #[error("the export is incomplete: {0}")]
    Spill(ScanError),
    #[error(transparent)]
    Output(io::Error),
}

impl From<ExportError> for Error {
    fn from(error: ExportError) -> Self {
        let kind = match &error {
            ExportError::Unread(_, ScanError::Source(cause)) => Self::from(cause.clone()).kind(),
            ExportError::Unread(..) | ExportError::Damaged(..) => ErrorKind::Connection,
            ExportError::Spill(_) | ExportError::Output(_) => ErrorKind::Output,
        };
        Self::new(kind, error)
    }
}

/// Appends one record to a buffer.
pub(crate) type Encode<'a> = dyn Fn(&LiveRecord<'_>, &mut Vec<u8>) + Sync + 'a;

/// Writes every key that is live throughout exactly once for its partition, with a value that was its latest at
/// some moment of the export. The jobs are partitions of one topic.
pub(crate) fn export(
    source: &dyn Source,
    jobs: &[Job],
    budget: &Budget,
    encode: &Encode<'_>,
    out: &mut (dyn Write + Send),
) -> Result<Exported, ExportError> {
    // A missed tombstone is no reason to start again. Its value has gone too, and so cannot be copied; or it was
    // copied first, when it was the latest.
    let jobs = &Vec::from_iter(jobs.iter().map(|job| Job::of_leader(job.replica.clone())));
    let mut exported = Exported::default();
    let store = RunStore::temporary(budget);
    let mut next = Some(first_share(source, jobs, budget));
    while let Some(share) = next {
        let finder = |_: &_| LiveKeyFinder::new(share, &store, jobs.len() > 1);
        let found = complete(jobs, scan::scan(source, jobs, budget, finder))?;
        let keys = found.iter().map(|read| read.facts.counts.live_keys + read.facts.counts.tombstones);
        let (all_keys, most_keys) = (keys.clone().sum(), keys.max().unwrap_or(0));
        let null_keys: u64 = found.iter().map(|read| read.facts.counts.null_keys).sum();
        let live = match found.into_iter().map(|read| read.output).collect::<io::Result<Vec<_>>>() {
            Ok(live) => live,
            Err(cause) => {
                budget.give_up_spilling(&ScanError::of_runs(&store, &cause));
                next = Some(share.resized(factor_to_fit(budget, all_keys, most_keys).min(0.5)));
                continue;
            }
        };
        exported.null_keys += null_keys;
        exported.split_keys += live_keys::count_split(&live).map_err(|cause| spill_error(budget, &cause))?;
        exported.records += copy::copy(source, jobs, budget, &live, encode, out)?;
        // Their memory is the next share's.
        drop(live);
        next = share.next(factor_to_fit(budget, all_keys, most_keys));
    }
    Ok(exported)
}

fn spill_error(budget: &Budget, cause: &io::Error) -> ExportError {
    ExportError::Spill(ScanError::of_runs(&RunStore::temporary(budget), cause))
}

/// A guess that is too narrow costs two more reads, and so does one that is too wide.
const NARROWEST_FIRST_SHARE: f64 = 1.0 / 32.0;

/// Keys that fit neither the memory limit nor the disk are exported a share at a time. There are at most as many as offsets.
fn first_share(source: &dyn Source, jobs: &[Job], budget: &Budget) -> KeyShare {
    let replicas: Vec<_> =
        jobs.iter().map(|job| job.replica.clone()).filter(|replica| replica.broker >= 0).collect();
    let bounds = source.bounds(&replicas);
    let offsets = bounds.iter().flatten().map(|bounds| bounds.high_watermark.abs_diff(bounds.log_start));
    let factor = factor_to_fit(budget, offsets.clone().sum(), offsets.max().unwrap_or(0));
    if factor >= 1.0 || budget.can_spill() {
        return KeyShare::ALL;
    }
    KeyShare::ALL.resized(factor.max(NARROWEST_FIRST_SHARE))
}

/// How many times these keys would fit: all partitions' in the list, and the largest partition's in an index beside it.
fn factor_to_fit(budget: &Budget, all_keys: u64, most_keys: u64) -> f64 {
    let list = (all_keys.max(1) as usize).saturating_mul(BYTES_A_KEY);
    let most = (0.9 * budget.room_to_keep() as f64 / list as f64).min(1.0 / NARROWEST_FIRST_SHARE);
    Footprint { keys: most_keys as usize, other_bytes: list }.factor_to_fit(budget.key_memory, most)
}

fn complete<O: Collector>(
    jobs: &[Job],
    reads: Vec<Result<Scanned<O>, ScanError>>,
) -> Result<Vec<Scanned<O>>, ExportError> {
    let one = |(job, read): (&Job, Result<Scanned<O>, ScanError>)| {
        let read = read.map_err(|scan_error| ExportError::Unread(job.replica.partition, scan_error))?;
        match read.facts.damage.iter().find(|damage| damage.resumed_at != damage.offset) {
            Some(damage) => Err(ExportError::Damaged(job.replica.partition, damage.offset)),
            None => Ok(read),
        }
    };
    jobs.iter().zip(reads).map(one).collect()
}
