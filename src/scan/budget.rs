//! What the threads of a scan share: memory for keys, the byte rate, and the progress made.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, PoisonError};

use super::rate::{self, Account};
use super::{ScanError, ScanOptions, lookahead};
use crate::Millis;
use crate::keys::index;
use crate::source::Source;

/// Large enough to hide a round trip, and small enough for two a thread.
const LARGEST_RESPONSE: usize = 4 << 20;
const SMALLEST_RESPONSE: usize = 64 << 10;

/// For another thread to watch. Offsets are all that is known beforehand, so they measure the way.
#[derive(Debug, Default)]
pub(crate) struct Progress {
    pub total_offsets: AtomicU64,
    pub read_offsets: AtomicU64,
    pub fetched_bytes: AtomicU64,
    /// Set it to end the scan early, with every unfinished replica unread.
    pub cancelled: AtomicBool,
    /// What is going on, when it is not reading.
    activity: Mutex<String>,
}

impl Progress {
    pub fn activity(&self) -> String {
        self.activity.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub fn set_activity(&self, activity: String) {
        *self.activity.lock().unwrap_or_else(PoisonError::into_inner) = activity;
    }

    pub fn is_cancelled(&self) -> bool {
        self.cancelled.load(Relaxed)
    }
}

pub(super) struct Budget {
    /// Under a rate limit, small enough that the threads' responses together are half a second's worth.
    pub response_bytes: usize,
    key_memory: usize,
    held: AtomicUsize,
    free_lanes: AtomicUsize,
    threads: usize,
    busy_threads: AtomicUsize,
    account: Option<Account>,
    deadline: Option<Millis>,
    progress: Arc<Progress>,
}

impl Budget {
    pub fn new(options: &ScanOptions) -> Self {
        let burst =
            options.bytes_per_second.and_then(|rate| usize::try_from(rate / 2).ok()).unwrap_or(usize::MAX);
        Self {
            response_bytes: (burst / options.threads.max(1)).clamp(SMALLEST_RESPONSE, LARGEST_RESPONSE),
            key_memory: options.key_memory.min(usize::try_from(index::MOST_MEMORY).unwrap_or(usize::MAX)),
            held: AtomicUsize::new(0),
            free_lanes: AtomicUsize::new(lookahead::LANES.min(burst / lookahead::BYTES_A_LANE)),
            threads: options.threads,
            busy_threads: AtomicUsize::new(0),
            account: options.bytes_per_second.map(|rate| Account::new(rate, 1.0)),
            deadline: options.deadline,
            progress: Arc::clone(&options.progress),
        }
    }

    pub fn lease(&self, paid_for: usize) -> Lease<'_> {
        Lease { budget: self, paid_for, memory: 0, offsets: 0 }
    }

    /// Whatever lanes for reading ahead no other thread is using.
    pub fn lanes(&self) -> Lanes<'_> {
        Lanes { budget: self, count: self.free_lanes.swap(0, Relaxed) }
    }

    /// Counts the calling thread as busy.
    pub fn core(&self) -> Core<'_> {
        self.busy_threads.fetch_add(1, Relaxed);
        Core(self)
    }

    pub fn reason_to_stop(&self, source: &dyn Source) -> Option<ScanError> {
        let is_late = self.deadline.is_some_and(|deadline| source.now() >= deadline);
        self.progress
            .is_cancelled()
            .then_some(ScanError::Cancelled)
            .or(is_late.then_some(ScanError::OutOfTime))
    }

    pub fn expect(&self, offsets: u64) {
        self.progress.total_offsets.fetch_add(offsets, Relaxed);
    }

    /// Waits for as long as these bytes take at the rate limit.
    pub fn fetched(&self, source: &dyn Source, bytes: u64) {
        self.progress.fetched_bytes.fetch_add(bytes, Relaxed);
        if let Some(account) = &self.account {
            let paid_at = account.charge(bytes, source.now());
            rate::wait_until(source, paid_at.min(self.deadline.unwrap_or(Millis::MAX)), &self.progress);
        }
    }
}

pub(super) struct Core<'a>(&'a Budget);

impl Core<'_> {
    /// Whether every busy thread could have a helper.
    pub fn is_another_free(&self) -> bool {
        2 * self.0.busy_threads.load(Relaxed) <= self.0.threads
    }
}

impl Drop for Core<'_> {
    fn drop(&mut self) {
        self.0.busy_threads.fetch_sub(1, Relaxed);
    }
}

pub(super) struct Lanes<'a> {
    budget: &'a Budget,
    pub count: usize,
}

impl Drop for Lanes<'_> {
    fn drop(&mut self) {
        self.budget.free_lanes.fetch_add(self.count, Relaxed);
    }
}

/// One reading's part of the budget. Dropping it gives the memory back, and takes back the progress.
pub(super) struct Lease<'a> {
    budget: &'a Budget,
    paid_for: usize,
    memory: usize,
    offsets: u64,
}

impl Lease<'_> {
    pub fn advanced(&mut self, offsets: i64) {
        self.offsets += offsets as u64;
        self.budget.progress.read_offsets.fetch_add(offsets as u64, Relaxed);
    }

    /// Fails when the reading cannot go on with this much memory.
    pub fn hold(&mut self, memory: usize) -> Result<(), ScanError> {
        let more = memory.saturating_sub(self.paid_for + self.memory);
        self.memory += more;
        match self.budget.held.fetch_add(more, Relaxed) + more {
            held if more > 0 && held > self.budget.key_memory => {
                Err(ScanError::OverMemory { memory, offsets: self.offsets })
            }
            _ => Ok(()),
        }
    }

    pub fn keep_progress(mut self) {
        self.offsets = 0;
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        self.budget.held.fetch_sub(self.memory, Relaxed);
        self.budget.progress.read_offsets.fetch_sub(self.offsets, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::observe::{CheckOptions, Selection, check};
    use crate::reference::{Broker, Config, Log};
    use crate::source::reference::ReferenceSource;

    #[test]
    fn a_rate_limit_holds_from_the_first_second() {
        const RATE: u64 = 200_000;
        let mut log = Log::new(Config::new(Broker::Kafka4_3));
        (0..300).for_each(|key| _ = log.put(key.to_string(), [0; 10_000]).unwrap());
        let (size, start, source) = (log.size(), log.now(), ReferenceSource::of("t", log));
        let scan = ScanOptions { bytes_per_second: Some(RATE), threads: 1, ..ScanOptions::default() };
        let progress = Arc::clone(&scan.progress);
        source.before_each_read(move |world| {
            let allowed = RATE * (world.now() - start + 1) as u64 / 1000;
            let fetched = progress.fetched_bytes.load(Relaxed);
            assert!(fetched <= allowed && allowed - fetched < RATE, "{fetched} of {allowed} bytes");
        });
        assert_eq!(Budget::new(&scan).response_bytes as u64, RATE / 2);

        let report =
            check(&source, &Selection::of("t"), &CheckOptions { scan, ..CheckOptions::default() }).unwrap();
        assert_eq!(report.topics[0].counts.records, 300);
        assert!((source.now() - start) as u64 >= size * 1000 / RATE);
    }
}
