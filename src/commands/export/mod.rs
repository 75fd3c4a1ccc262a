//! The latest value of each live key, streamed. One read finds where those values are, and a second copies them.

mod copy;
pub(crate) mod flags;
pub(crate) mod report;
#[cfg(test)]
mod tests;

use std::io::{self, Write};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use crate::keys::KeyIndex;
use crate::scan::{self, Collector, Job, ScanError, ScanOptions, Scanned};
use crate::source::Source;
use crate::{Error, ErrorKind, Millis, Offset};

#[derive(Debug, Clone, Copy)]
pub(crate) struct LiveRecord<'a> {
    pub key: &'a [u8],
    pub value: &'a [u8],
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
    options: &ScanOptions,
    encode: &Encode<'_>,
    out: &mut (dyn Write + Send),
) -> Result<Exported, ExportError> {
    // The scan's index and the list of live keys share the limit.
    let options = ScanOptions { key_memory: options.key_memory / 2, find_active: false, ..options.clone() };
    // A missed tombstone is no reason to start again. Its value has gone too, and so cannot be copied; or it was
    // copied first, when it was the latest.
    let jobs = &Vec::from_iter(jobs.iter().map(|job| Job { delete_retention: None, ..job.clone() }));
    let mut exported = Exported::default();
    let mut shares = vec![Share::ALL];
    while let Some(share) = shares.pop() {
        let (room, held) = ((options.key_memory / BYTES_A_KEY).max(FEWEST_KEYS), AtomicUsize::new(0));
        let finder = |_: &_| Finder { share, room, held: &held, live: Vec::new(), found: 0 };
        let found = complete(jobs, scan::scan(source, jobs, &options, finder))?;
        if found.iter().any(|read| read.collector.live.len() < read.collector.found) {
            let keys: usize = found.iter().map(|read| read.collector.found).sum();
            shares.extend(share.split((keys + keys / 8).div_ceil(room).max(2) as u64));
            continue;
        }
        exported.null_keys = found.iter().map(|read| read.facts.counts.null_keys).sum();
        let live: Vec<_> =
            found.into_iter().map(|mut read| std::mem::take(&mut read.collector.live)).collect();
        exported.split_keys += repeated_keys(&live);
        exported.records += copy::copy(source, jobs, &options, live, encode, out)?;
    }
    Ok(exported)
}

/// An entry, and its hash once more while split keys are counted.
const BYTES_A_KEY: usize = size_of::<LiveKey>() + size_of::<u64>();
/// Smaller shares would cost many reads to save a few kilobytes.
const FEWEST_KEYS: usize = 1_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct LiveKey {
    offset: Offset,
    hash: u64,
}

/// The keys whose hash leaves this remainder. Over the memory limit, they are exported a share at a time.
#[derive(Debug, Clone, Copy)]
struct Share {
    remainder: u64,
    of: u64,
}

impl Share {
    const ALL: Self = Self { remainder: 0, of: 1 };

    fn split(self, ways: u64) -> impl Iterator<Item = Self> {
        (0..ways).map(move |way| Self { remainder: self.remainder + way * self.of, of: self.of * ways })
    }
}

struct Finder<'a> {
    share: Share,
    room: usize,
    held: &'a AtomicUsize,
    /// Short of `found` when the room ran out.
    live: Vec<LiveKey>,
    found: usize,
}

impl Collector for Finder<'_> {
    fn keys(&mut self, index: &KeyIndex) {
        let Share { remainder, of } = self.share;
        let live = || {
            let live =
                index.iter().filter(|(hash, latest)| latest.is_live() && hash.short() % of == remainder);
            live.map(|(hash, latest)| LiveKey { offset: latest.offset, hash: hash.short() })
        };
        let count = live().count();
        self.found += count;
        if self.held.fetch_add(count, Relaxed) + count <= self.room {
            self.live.reserve_exact(count);
            self.live.extend(live());
            self.live.sort_unstable();
        }
    }
}

impl Drop for Finder<'_> {
    fn drop(&mut self) {
        self.held.fetch_sub(self.found, Relaxed);
    }
}

fn repeated_keys(partitions: &[Vec<LiveKey>]) -> u64 {
    let mut hashes: Vec<_> = partitions.iter().flatten().map(|key| key.hash).collect();
    hashes.sort_unstable();
    hashes.chunk_by(u64::eq).filter(|same| same.len() > 1).count() as u64
}

fn complete<O>(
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
