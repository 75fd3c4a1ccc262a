//! The latest value of each live key, streamed. One read finds where those values are, and a second copies them.

mod copy;
pub(crate) mod flags;
pub(crate) mod report;
#[cfg(test)]
mod tests;

use std::io::{self, Write};

use crate::kafka::batch::Record;
use crate::keys::{KeyHash, KeyIndex, KeyShare};
use crate::scan::{self, Budget, Collector, Footprint, Job, Reservation, ScanError, Scanned};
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
    #[error(transparent)]
    Output(io::Error),
}

impl From<ExportError> for Error {
    fn from(error: ExportError) -> Self {
        let kind = match &error {
            ExportError::Unread(_, ScanError::Source(cause)) => Self::from(cause.clone()).kind(),
            ExportError::Unread(..) | ExportError::Damaged(..) => ErrorKind::Connection,
            ExportError::Output(_) => ErrorKind::Output,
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
    let mut next = Some(first_share(source, jobs, budget));
    while let Some(share) = next {
        let found = complete(jobs, scan::scan(source, jobs, budget, |_| LiveKeyFinder { share, budget }))?;
        let keys = found.iter().map(|read| read.facts.counts.live_keys + read.facts.counts.tombstones);
        let (all_keys, most_keys) = (keys.clone().sum(), keys.max().unwrap_or(0));
        let null_keys: u64 = found.iter().map(|read| read.facts.counts.null_keys).sum();
        let Some(live) = found.into_iter().map(|read| read.output).collect::<Option<Vec<_>>>() else {
            next = Some(share.resized(factor_to_fit(budget, all_keys, most_keys).min(0.5)));
            continue;
        };
        exported.null_keys += null_keys;
        exported.split_keys += repeated_keys(&live);
        exported.records += copy::copy(source, jobs, budget, live, encode, out)?;
        next = share.next(factor_to_fit(budget, all_keys, most_keys));
    }
    Ok(exported)
}

/// An entry, and its hash once more while split keys are counted.
const BYTES_A_KEY: usize = size_of::<LiveKey>() + size_of::<u64>();
/// A guess that is too narrow costs two more reads, and so does one that is too wide.
const NARROWEST_FIRST_SHARE: f64 = 1.0 / 32.0;

/// Over the memory limit, keys are exported a share at a time. There are at most as many as offsets.
fn first_share(source: &dyn Source, jobs: &[Job], budget: &Budget) -> KeyShare {
    let replicas: Vec<_> =
        jobs.iter().map(|job| job.replica.clone()).filter(|replica| replica.broker >= 0).collect();
    let bounds = source.bounds(&replicas);
    let offsets = bounds.iter().flatten().map(|bounds| bounds.high_watermark.abs_diff(bounds.log_start));
    let factor = factor_to_fit(budget, offsets.clone().sum(), offsets.max().unwrap_or(0));
    KeyShare::ALL.resized(factor.max(NARROWEST_FIRST_SHARE))
}

/// How many times these keys would fit: all partitions' in the list, and the largest partition's in an index beside it.
fn factor_to_fit(budget: &Budget, all_keys: u64, most_keys: u64) -> f64 {
    let list = (all_keys.max(1) as usize).saturating_mul(BYTES_A_KEY);
    let most = (0.9 * budget.room_to_keep() as f64 / list as f64).min(1.0 / NARROWEST_FIRST_SHARE);
    Footprint { keys: most_keys as usize, other_bytes: list }.factor_to_fit(budget.key_memory, most)
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct LiveKey {
    offset: Offset,
    hash: u64,
}

/// One partition's live keys, in the order of their offsets.
struct LiveKeys {
    keys: Vec<LiveKey>,
    memory: Vec<Reservation>,
}

struct LiveKeyFinder<'a> {
    share: KeyShare,
    budget: &'a Budget,
}

impl Collector for LiveKeyFinder<'_> {
    /// `None` where they do not fit the budget.
    type Output = Option<LiveKeys>;

    #[inline]
    fn wants(&mut self, _: &Record<'_>, hash: KeyHash) -> bool {
        // The scan takes its own shares from the other half of the hash.
        self.share.holds(hash.swapped())
    }

    fn finish(&mut self, index: &KeyIndex) -> Self::Output {
        let live = || index.iter().filter(|(_, latest)| latest.is_live());
        let count = live().count();
        let memory = vec![self.budget.try_keep(count * BYTES_A_KEY)?];
        let mut keys = Vec::with_capacity(count);
        keys.extend(live().map(|(hash, latest)| LiveKey { offset: latest.offset, hash: hash.other_half() }));
        keys.sort_unstable();
        Some(LiveKeys { keys, memory })
    }

    fn merge(whole: &mut Self::Output, share: Self::Output) {
        *whole = whole.take().zip(share).map(|(mut whole, share)| {
            whole.keys.extend(share.keys);
            whole.keys.sort_unstable();
            whole.memory.extend(share.memory);
            whole
        });
    }
}

fn repeated_keys(partitions: &[LiveKeys]) -> u64 {
    let mut hashes: Vec<_> = partitions.iter().flat_map(|live| &live.keys).map(|key| key.hash).collect();
    hashes.sort_unstable();
    hashes.chunk_by(u64::eq).filter(|same| same.len() > 1).count() as u64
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
