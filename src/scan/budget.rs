//! What a command may take of the machine and of the brokers, and how much of that is in use.
//!
//! Memory is held by reads that are under way, or *kept* by their results. Results that can be done without may keep
//! half of it. Reads have the rest, and keys that need more are spilled to disk, or else read in shares. So under
//! `--memory-limit 64MiB` there are 24 MiB for the program, 16 MiB for one thread's responses, and 24 MiB to divide.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::{RunStore, ScanError, SpillDir, lookahead};
use crate::keys::{KeyIndex, index};
use crate::source::{Metered, Progress, Source};
use crate::{Error, ErrorKind, Result, memory, text};

const SMALLEST_LIMIT: u64 = 64 << 20;
/// For a system that does not say what it has.
const FALLBACK_LIMIT: u64 = 1 << 30;
/// The program's own pages take 16 MiB. The rest is for its connections, its reports, and the sorting of a spill.
const FIXED_BYTES: u64 = 24 << 20;
/// Two responses, what they inflate to, and what an index grows by between two checks of its size.
const BYTES_A_THREAD: u64 = 16 << 20;
/// More would gain little against the broker.
const MOST_THREADS: usize = 8;
/// One thread counts fewer in the time of a few round trips.
const OFFSETS_A_THREAD: u64 = 250_000;
/// Large enough to hide a round trip, and small enough for two a thread.
const LARGEST_RESPONSE: usize = 4 << 20;
const SMALLEST_RESPONSE: usize = 16 << 10;
/// Its entry, and the number by which it is sorted.
pub(super) const BYTES_A_NOTED_RECORD: usize = 48;
/// A longer run would only be slower to sort.
const RECORDS_A_RUN: std::ops::RangeInclusive<usize> = 1 << 12..=1 << 19;

#[derive(Debug, thiserror::Error)]
#[error("a memory limit of {} leaves no room for keys\nGive {} or more.", text::size(*.0), text::size(SMALLEST_LIMIT))]
struct TooSmall(u64);

/// Its clones draw on the same memory.
#[derive(Debug, Clone)]
pub(crate) struct Budget {
    /// With 1 a scan runs on the caller's thread alone, in a fixed order.
    pub threads: usize,
    /// A replica gets one thread at most for this many of its offsets.
    pub offsets_a_thread: u64,
    /// Bytes for key indexes, collectors and their results.
    pub key_memory: usize,
    /// The source from [`Self::meter`] enforces it.
    pub bytes_per_second: Option<u64>,
    pub progress: Arc<Progress>,
    pub in_use: InUse,
    pub spill_dir: Arc<SpillDir>,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct InUse {
    held: Arc<AtomicUsize>,
    kept: Arc<AtomicUsize>,
    threads: Arc<AtomicUsize>,
    connections: Arc<AtomicUsize>,
}

impl Default for Budget {
    fn default() -> Self {
        Self {
            threads: std::thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS),
            offsets_a_thread: OFFSETS_A_THREAD,
            key_memory: usize::try_from(index::MOST_MEMORY).unwrap_or(usize::MAX),
            bytes_per_second: None,
            progress: Arc::default(),
            in_use: InUse::default(),
            spill_dir: SpillDir::new(None),
        }
    }
}

impl Budget {
    /// `limit` is on the whole process. Without one it takes half of what the machine or the cgroup has available.
    pub fn within(limit: Option<u64>) -> Result<Self> {
        let half_of_machine =
            || memory::available().map_or(FALLBACK_LIMIT, |bytes| (bytes / 2).max(SMALLEST_LIMIT));
        let limit = limit.unwrap_or_else(half_of_machine);
        if limit < SMALLEST_LIMIT {
            return Err(Error::new(ErrorKind::Input, TooSmall(limit)));
        }
        let most = Self::default();
        let threads = (most.threads as u64).min(limit / 4 / BYTES_A_THREAD);
        let key_memory = (limit - FIXED_BYTES - threads * BYTES_A_THREAD).min(most.key_memory as u64);
        Ok(Self { threads: threads as usize, key_memory: key_memory as usize, ..most })
    }

    /// One of several equal parts, for scans that run side by side.
    pub fn split(&self, parts: usize) -> Self {
        // Each part needs a thread, and those beyond the budget's own are paid for out of the keys' memory.
        let unpaid = parts.saturating_sub(self.threads) * BYTES_A_THREAD as usize;
        let key_memory = self.key_memory.saturating_sub(unpaid).max(self.key_memory / 2) / parts;
        Self { threads: (self.threads / parts).max(1), key_memory, in_use: InUse::default(), ..self.clone() }
    }

    pub fn with_one_thread_a_replica(&self) -> Self {
        Self { offsets_a_thread: u64::MAX, ..self.clone() }
    }

    /// As in a container whose file system is read-only.
    #[cfg(test)]
    pub fn without_disk(self) -> Self {
        Self { spill_dir: SpillDir::new(Some("/dev/null/nowhere".into())), ..self }
    }

    /// Holds every fetch from the source to the rate limit.
    pub fn meter(&self, source: Arc<dyn Source>) -> Metered {
        Metered::new(source, self.bytes_per_second, &self.progress)
    }

    /// Whether a file can be made in the spill directory, for a caller that would otherwise find out after a whole read.
    pub fn can_spill(&self) -> bool {
        if self.spill_dir.failure.get().is_none() {
            let store = RunStore::temporary(self).on_disk();
            if let Err(cause) = store.writer::<u64>(0) {
                self.give_up_spilling(&ScanError::of_runs(&store, &cause));
            }
        }
        self.spill_dir.failure.get().is_none()
    }

    /// Tells the user, once.
    pub fn give_up_spilling(&self, reason: &ScanError) {
        if self.spill_dir.failure.set(reason.to_string()).is_ok() {
            self.progress.announce(format!(
                "note: {reason}. The log is read several times instead; --temp-dir names another directory."
            ));
        }
    }

    /// How many bytes results may still keep.
    pub fn room_to_keep(&self) -> usize {
        (self.key_memory / 2).saturating_sub(self.in_use.kept.load(Relaxed))
    }

    /// For a result that can be done without. `None` where there is no room for it.
    pub fn try_keep(&self, bytes: usize) -> Option<Reservation> {
        let reservation = self.keep(bytes);
        (self.in_use.kept.load(Relaxed) <= self.key_memory / 2).then_some(reservation)
    }

    /// For a result that is needed whatever it takes. Reads then have less.
    pub fn keep(&self, bytes: usize) -> Reservation {
        Reservation::of(&self.in_use.kept, bytes)
    }

    /// How many bytes all reads together may hold. Results that are needed never leave them less than a quarter.
    pub(super) fn room_to_read(&self) -> usize {
        self.key_memory.saturating_sub(self.in_use.kept.load(Relaxed)).max(self.key_memory / 4)
    }

    /// How many records a read may note before it sorts them into a run.
    pub(super) fn records_a_run(&self) -> usize {
        let bytes = self.room_to_read() / self.in_use.threads.load(Relaxed).max(2);
        (bytes / BYTES_A_NOTED_RECORD).clamp(*RECORDS_A_RUN.start(), *RECORDS_A_RUN.end())
    }

    pub(super) fn hold(&self, bytes: usize) -> Reservation {
        Reservation::of(&self.in_use.held, bytes)
    }

    pub(super) fn is_overdrawn(&self) -> bool {
        self.in_use.held.load(Relaxed) > self.room_to_read()
    }

    /// Under a rate limit, the threads' responses together are a quarter of a second's worth.
    pub(super) fn response_bytes(&self) -> usize {
        (self.bytes_in_a_quarter_second() / self.threads.max(1)).clamp(SMALLEST_RESPONSE, LARGEST_RESPONSE)
    }

    /// Whatever connections for reading ahead no other thread is using. They get another quarter of a second.
    pub(super) fn take_connections(&self) -> Reservation {
        let most = lookahead::LANES.min(self.bytes_in_a_quarter_second() / lookahead::BYTES_A_LANE);
        let counter = Arc::clone(&self.in_use.connections);
        Reservation { amount: most.saturating_sub(counter.fetch_max(most, Relaxed)), counter }
    }

    fn bytes_in_a_quarter_second(&self) -> usize {
        self.bytes_per_second.and_then(|rate| usize::try_from(rate / 4).ok()).unwrap_or(usize::MAX)
    }

    /// Counts that many threads as busy.
    pub(super) fn take_threads(&self, threads: usize) -> Reservation {
        Reservation::of(&self.in_use.threads, threads)
    }

    /// Whether every busy thread could have a second one to decompress for it.
    pub(super) fn has_spare_threads(&self) -> bool {
        2 * self.in_use.threads.load(Relaxed) <= self.threads
    }

    pub(super) fn reason_to_stop(&self, source: &dyn Source) -> Option<ScanError> {
        if self.progress.is_cancelled() {
            return Some(ScanError::Cancelled);
        }
        self.progress.is_past_deadline(source.now()).then_some(ScanError::OutOfTime)
    }
}

/// A part of the budget, which dropping gives back.
#[derive(Debug)]
pub(crate) struct Reservation {
    counter: Arc<AtomicUsize>,
    amount: usize,
}

impl Reservation {
    fn of(counter: &Arc<AtomicUsize>, amount: usize) -> Self {
        counter.fetch_add(amount, Relaxed);
        Self { counter: Arc::clone(counter), amount }
    }

    pub fn amount(&self) -> usize {
        self.amount
    }

    pub fn resize(&mut self, amount: usize) {
        self.counter.fetch_add(amount.wrapping_sub(self.amount), Relaxed);
        self.amount = amount;
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.resize(0);
    }
}

/// What a read holds.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Footprint {
    pub keys: usize,
    pub other_bytes: usize,
}

impl Footprint {
    pub fn bytes(self) -> usize {
        KeyIndex::memory_for(self.keys) + self.other_bytes
    }

    /// With 3% more keys. A large index's table doubles in one step, which has to be foreseen to be refused.
    pub fn bytes_soon(self) -> usize {
        Self { keys: self.keys + self.keys / 32, ..self }.bytes()
    }

    pub fn times(self, factor: f64) -> Self {
        let scale = |amount| (amount as f64 * factor) as usize;
        Self { keys: scale(self.keys), other_bytes: scale(self.other_bytes) }
    }

    /// The largest multiple of it, up to `most`, that fits in `room` with a little to spare. An index grows in steps,
    /// so this is found by trying.
    pub fn factor_to_fit(self, room: usize, most: f64) -> f64 {
        let mut factors = std::iter::successors(Some(most), |factor| Some(factor * 0.97)).take(400);
        factors.find(|factor| self.times(factor * 1.05).bytes() <= room).unwrap_or(0.0)
    }
}
