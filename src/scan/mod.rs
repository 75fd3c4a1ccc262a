//! Reads a replica's batches into its [`ReplicaFacts`]. It knows nothing of brokers' rules or of output.
//!
//! The cleaner, writers and leader elections go on while a replica is read. Each is read from one broker under one
//! topic id and leader epoch, and read again when a race may have spoilt the result.

mod attempt;
mod batch_headers;
mod budget;
mod chase;
mod collector;
mod counter;
mod cursor;
mod driver;
mod follow;
mod key_sizes;
mod layout;
mod lookahead;
mod missed_delete;
mod offset_sets;
mod parse_ahead;
mod parsed;
mod reading;
mod runs;
mod spot_checks;
mod stored_keys;
mod summaries;
mod tally;
#[cfg(test)]
mod tests;
mod threads;
mod traffic;
mod transactions;
mod walk;

use std::collections::BTreeSet;
use std::time::Duration;

pub(crate) use self::budget::{Budget, Footprint, Reservation};
pub(crate) use self::collector::{Collector, ScannedRecord};
pub(crate) use self::follow::{Checkpoint, Followed, Following, SavedCheckpoint, Stretch, follow};
pub(crate) use self::reading::Paused;
pub(crate) use self::runs::{
    Keyed, Merge, Run, RunItem, RunStore, Runs, Sorter, SpillDir, each_repeat, word_at,
};
pub(crate) use self::spot_checks::{first_records, key_at, record_at, still_there, still_there_in};
pub(crate) use self::stored_keys::{KeyEntry, StoredKeys};
use crate::model::{Bounds, Replica, ReplicaFacts, Topic};
pub(crate) use crate::source::Progress;
use crate::source::{Source, SourceError};
use crate::{Millis, Offset};

/// With the pauses between them, attempts outlast an ordinary leader election.
const ATTEMPTS: u32 = 7;
const FIRST_PAUSE: Duration = Duration::from_millis(125);
/// A pass during a read leaves every key's state right, and only the segments in doubt. That is worth fewer reads.
const ATTEMPTS_AFTER_A_PASS: u32 = 3;
/// A read that missed a delete is tried again only if it took less than this. A long one would miss the next.
const LONGEST_REPEATED_READ: Millis = 5_000;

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
    /// Whether to test if the last segment is the active one, which takes some 300 ms.
    pub finds_active: bool,
    /// Whether to keep the read's state for [`resume`], as far as the budget has room.
    pub pauses: bool,
    /// For [`follow`].
    pub following: Option<Following>,
}

impl Job {
    /// For the records of a partition's leader, and none of the facts that cost extra.
    pub fn of_leader(replica: Replica) -> Self {
        Self {
            replica,
            follows_leader: true,
            delete_retention: None,
            stale_after: None,
            many_keys: None,
            finds_active: false,
            pauses: false,
            following: None,
        }
    }

    fn is_tail(&self) -> bool {
        self.following.as_ref().is_some_and(|following| following.stretch != Stretch::Whole)
    }

    /// A checkpoint must hold no record of an open transaction, so its read ends at the last stable offset.
    fn bounds_to_read(&self, bounds: Bounds) -> Bounds {
        match &self.following {
            Some(following) if following.stretch != Stretch::Unstable => {
                Bounds { high_watermark: bounds.last_stable, ..bounds }
            }
            _ => bounds,
        }
    }
}

pub(crate) struct Scanned<C: Collector> {
    pub facts: ReplicaFacts,
    pub output: C::Output,
    pub paused: Option<Paused<C>>,
    /// A transaction was open when the read began.
    saw_unstable: bool,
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
    #[error("its keys do not fit the memory limit, even in many shares; raise --memory-limit")]
    OverMemory { footprint: Footprint, offsets_read: u64 },
    #[error("the scan was stopped")]
    Cancelled,
    /// A file of sorted runs could not be written, or read back.
    #[error("{reason}")]
    Runs { reason: String, is_damaged: bool },
}

impl ScanError {
    pub fn of_runs(store: &RunStore, cause: &std::io::Error) -> Self {
        use std::io::ErrorKind::{InvalidData, NotFound, UnexpectedEof};
        let reason = format!("cannot keep key hashes in {}: {cause}", store.directory().display());
        Self::Runs { reason, is_damaged: matches!(cause.kind(), InvalidData | NotFound | UnexpectedEof) }
    }
}

/// Reads each job's replica from its log start to its high watermark. One result for each job, in order.
pub(crate) fn scan<C: Collector>(
    source: &dyn Source,
    jobs: &[Job],
    budget: &Budget,
    collect: impl Fn(&Replica) -> C + Sync,
) -> Vec<Result<Scanned<C>, ScanError>> {
    resume(source, jobs, budget, collect, Vec::new())
}

/// The same, but a replica whose read was paused is read on from there, unless its log has been rewritten since.
pub(crate) fn resume<C: Collector>(
    source: &dyn Source,
    jobs: &[Job],
    budget: &Budget,
    collect: impl Fn(&Replica) -> C + Sync,
    paused: Vec<Paused<C>>,
) -> Vec<Result<Scanned<C>, ScanError>> {
    with_retries(attempt::Reader { source, budget, collect: &collect, from: None }, jobs, paused)
}

/// For a caller that keeps what it needs of the earlier records, and has no use for segments. Each replica is read from
/// the offset that `from` gives, which its facts then have as the log start.
pub(crate) fn tails<C: Collector>(
    source: &dyn Source,
    jobs: &[Job],
    budget: &Budget,
    collect: impl Fn(&Replica) -> C + Sync,
    from: impl Fn(&Replica) -> Offset + Sync,
) -> Vec<Result<Scanned<C>, ScanError>> {
    with_retries(attempt::Reader { source, budget, collect: &collect, from: Some(&from) }, jobs, Vec::new())
}

fn with_retries<C: Collector>(
    reader: attempt::Reader<'_, impl Fn(&Replica) -> C + Sync>,
    jobs: &[Job],
    paused: Vec<Paused<C>>,
) -> Vec<Result<Scanned<C>, ScanError>> {
    let attempt::Reader { source, budget, from, .. } = reader;
    let mut jobs = jobs.to_vec();
    let mut results = reader.attempt(&jobs, paused);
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
            Ok(read) => read.facts.cleaned_meanwhile && from.is_none() && attempt < ATTEMPTS_AFTER_A_PASS,
            Err(ScanError::Source(error)) => repin(&mut jobs[*i], error, topics.iter().flatten()),
            Err(ScanError::MissedDelete { took }) => *took < LONGEST_REPEATED_READ,
            Err(scan_error) => matches!(scan_error, ScanError::TransactionEnded),
        };
        let again: Vec<_> = (0..results.len()).filter(again).collect();
        if again.is_empty() || budget.reason_to_stop(source).is_some() {
            break;
        }
        let retried: Vec<_> = again.iter().map(|i| jobs[*i].clone()).collect();
        for (i, result) in again.into_iter().zip(reader.attempt(&retried, Vec::new())) {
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
