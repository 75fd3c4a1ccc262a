//! One pass over a replica's batches to its [`ReplicaFacts`]. It knows nothing of brokers' rules or of output.
//!
//! A scan is no snapshot: the cleaner, writers and leader elections go on beside it. Each replica is read from
//! one broker under one topic id and leader epoch, and read again when a race may have spoilt the result.

mod budget;
mod chase;
mod cursor;
mod driver;
mod inflating;
mod layout;
mod lookahead;
pub(crate) mod memory;
mod missed_delete;
pub(crate) mod rate;
mod reading;
mod round;
mod spot_checks;
mod summaries;
mod tally;
mod transactions;
mod walk;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

pub(crate) use self::budget::Progress;
pub(crate) use self::spot_checks::{key_at, record_at, still_there, still_there_in};
pub(crate) use self::transactions::TxnState;

use crate::Millis;
use crate::kafka::batch::Record;
use crate::keys::{KeyHash, KeyIndex, Latest};
use crate::model::{Replica, ReplicaFacts, Topic};
use crate::source::{Source, SourceError};

/// With the pauses between them, attempts outlast an ordinary leader election.
const ATTEMPTS: u32 = 7;
const FIRST_PAUSE: Duration = Duration::from_millis(125);
/// A swap leaves every key's state right, so it is worth only a few more reads.
const ATTEMPTS_AFTER_SWAP: u32 = 3;
/// A read that missed a delete is tried again only if it took less than this. A long one would miss the next.
const LONGEST_REPEATED_READ: Millis = 5_000;
/// More would gain little against the broker, and each thread holds two responses.
const MOST_THREADS: usize = 8;

#[derive(Debug, Clone)]
pub(crate) struct Job {
    /// A negative broker stands for a leader that has yet to be elected.
    pub replica: Replica,
    /// Whether to start again on the new leader after a move, rather than on the same broker.
    pub follows_leader: bool,
    /// How long a tombstone is sure to stay, where tombstones go at all.
    pub delete_retention: Option<Millis>,
    /// The age at which [`ReplicaFacts::replaced`] is exact.
    pub stale_after: Option<Millis>,
    /// With more keys than this, they are also counted by segment.
    pub many_keys: Option<u64>,
}

#[derive(Debug, Clone)]
pub(crate) struct ScanOptions {
    /// With 1 the scan runs on the caller's thread alone, in a fixed order.
    pub threads: usize,
    /// Bytes for key indexes. A replica that needs more is read several times.
    pub key_memory: usize,
    pub bytes_per_second: Option<u64>,
    /// A replica that is not read by then stays unread.
    pub deadline: Option<Millis>,
    /// Whether to test if the last segment is the active one, which takes some 300 ms.
    pub find_active: bool,
    pub progress: Arc<Progress>,
}

impl Default for ScanOptions {
    fn default() -> Self {
        Self {
            threads: std::thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS),
            key_memory: usize::MAX,
            bytes_per_second: None,
            deadline: None,
            find_active: true,
            progress: Arc::default(),
        }
    }
}

/// A record from the log start on. Markers are left out.
#[derive(Debug, Clone, Copy)]
pub(crate) struct ScannedRecord<'a> {
    pub record: &'a Record<'a>,
    /// Of the key, if it has one.
    pub hash: KeyHash,
    pub txn_state: TxnState,
    pub horizon: Option<Millis>,
    pub replaces: Option<Latest>,
    /// Of a committed record's key: its place in [`KeyIndex::iter`]. It lets an collector keep a list, not a map.
    pub key_number: Option<usize>,
}

impl ScannedRecord<'_> {
    /// Keeps one item for each key of the index, in its order. Empty the list after each share.
    #[inline]
    pub fn keep_latest<T>(&self, list: &mut Vec<T>, item: impl FnOnce() -> T) {
        match self.key_number {
            Some(number) if number < list.len() => list[number] = item(),
            Some(_) => list.push(item()),
            None => {}
        }
    }
}

/// Watches one replica being read. A new one is made whenever the read starts again.
///
/// Over the memory limit, a replica is read once for each share of its keys. Every record still comes once,
/// and those of one key in order.
pub(crate) trait Collector: Send {
    /// False for a read that only wants the records. It takes no memory for keys, and counts nothing.
    const INDEXES_KEYS: bool = true;

    fn record(&mut self, _seen: &ScannedRecord<'_>) {}

    /// Follows the last record of each share.
    fn keys(&mut self, _index: &KeyIndex) {}
}

impl Collector for () {}

impl<O: Collector> Collector for Option<O> {
    #[inline]
    fn record(&mut self, seen: &ScannedRecord<'_>) {
        if let Some(collector) = self {
            collector.record(seen);
        }
    }

    fn keys(&mut self, index: &KeyIndex) {
        if let Some(collector) = self {
            collector.keys(index);
        }
    }
}

impl<A: Collector, B: Collector> Collector for (A, B) {
    #[inline]
    fn record(&mut self, seen: &ScannedRecord<'_>) {
        self.0.record(seen);
        self.1.record(seen);
    }

    fn keys(&mut self, index: &KeyIndex) {
        self.0.keys(index);
        self.1.keys(index);
    }
}

pub(crate) struct Scanned<O> {
    pub facts: ReplicaFacts,
    pub collector: O,
}

/// Why an attempt came to nothing. The last one is why a replica stays unread.
#[derive(Debug, Clone, thiserror::Error)]
pub(crate) enum ScanError {
    #[error(transparent)]
    Source(#[from] SourceError),
    #[error(
        "a tombstone expired before the read reached it; raise delete.retention.ms above the {} that the read \
         took, or raise --rate-limit",
        crate::text::span(*took)
    )]
    MissedDelete { took: Millis },
    #[error("in every attempt, an open transaction ended and was cleaned while it was read; try again")]
    TransactionEnded,
    #[error(
        "writes outrun the read: the cleaner keeps moving keys past the end that it can reach; raise \
         --rate-limit, or read when there are fewer writes"
    )]
    Outrun,
    #[error("--wait ended before the read did; raise --wait or --rate-limit")]
    OutOfTime,
    #[error("its keys do not fit the memory limit, even in many passes; raise --memory-limit")]
    OverMemory { memory: usize, offsets: u64 },
    #[error("the scan was stopped")]
    Cancelled,
}

/// Reads each job's replica from its log start to its high watermark. One result for each job, in order.
pub(crate) fn scan<O: Collector>(
    source: &dyn Source,
    jobs: &[Job],
    options: &ScanOptions,
    observe: impl Fn(&Replica) -> O + Sync,
) -> Vec<Result<Scanned<O>, ScanError>> {
    let budget = budget::Budget::new(options);
    let round = round::Round { source, options, budget: &budget, observe: &observe };
    let mut jobs = jobs.to_vec();
    let mut results = round.run(&jobs);
    for attempt in 1..ATTEMPTS {
        let refused = |i: &usize| matches!(results[*i], Err(ScanError::Source(_)));
        if results.iter().any(|result| matches!(result, Err(ScanError::Source(SourceError::Moved)))) {
            source.sleep(FIRST_PAUSE * 2_u32.pow(attempt - 1));
        }
        let names: BTreeSet<_> =
            (0..jobs.len()).filter(refused).map(|i| jobs[i].replica.topic.to_string()).collect();
        let names = Vec::from_iter(names);
        let topics = if names.is_empty() { Vec::new() } else { source.describe(&names) };

        let again = |i: &usize| match &results[*i] {
            Ok(read) => read.facts.cleaned_meanwhile && attempt < ATTEMPTS_AFTER_SWAP,
            Err(ScanError::Source(error)) => repin(&mut jobs[*i], error, topics.iter().flatten()),
            Err(ScanError::MissedDelete { took }) => *took < LONGEST_REPEATED_READ,
            Err(scan_error) => matches!(scan_error, ScanError::TransactionEnded),
        };
        let again: Vec<_> = (0..results.len()).filter(again).collect();
        if again.is_empty() || budget.reason_to_stop(source).is_some() {
            break;
        }
        let retried: Vec<_> = again.iter().map(|i| jobs[*i].clone()).collect();
        for (i, result) in again.into_iter().zip(round.run(&retried)) {
            // A read that was only worth repeating keeps its result if the repeat fails.
            if result.is_ok() || results[i].is_err() {
                results[i] = result;
            }
        }
    }
    results
}

/// Pins a job to the partition as it is now, and gives whether another attempt can help. A recreated topic
/// is another topic, and the caller's to start again.
fn repin<'a>(job: &mut Job, error: &SourceError, mut topics: impl Iterator<Item = &'a Topic>) -> bool {
    let old = job.replica.clone();
    let topic = topics.find(|topic| *topic.name == *old.topic && topic.id == old.topic_id);
    let Some((topic, partition)) =
        topic.and_then(|topic| Some((topic, topic.partitions.iter().find(|p| p.index == old.partition)?)))
    else {
        return false;
    };
    let broker = if job.follows_leader { partition.leader.unwrap_or(-1) } else { old.broker };
    job.replica = topic.replica(partition, broker);
    let still_holds_it = job.follows_leader || partition.replicas.contains(&broker);
    still_holds_it && (broker != old.broker || matches!(error, SourceError::Moved | SourceError::OutOfRange))
}
