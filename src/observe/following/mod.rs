//! Reads for the agent: each leaves a checkpoint, and starts from one where it can.
//!
//! A *tail* reads on from a checkpoint. A *whole* read starts afresh, and `audit` then compares it with the checkpoint
//! that it replaces. `keys` compares the checkpoints of a topic with each other.

mod audit;
mod keys;

use std::sync::Arc;

pub(crate) use self::audit::{Audit, Circumstances};
pub(crate) use self::keys::{MissedDeletes, compare_keys, recall_missed_deletes};
use super::read::name_unseen_transactions;
use super::{CheckOptions, Decoders, decoders, watch};
use crate::Millis;
use crate::model::{Dialect, Replica, ReplicaFacts, TopicFacts, Visibility};
use crate::scan::{
    self, Budget, Checkpoint, Collector, Followed, Following, Job, RunStore, ScanError, Stretch,
};
use crate::source::Source;

/// After a whole read, tails follow until one is this quick, so that the figures do not go back in time.
const CAUGHT_UP: Millis = 5_000;
const MOST_CATCH_UPS: usize = 3;

/// What is known of a replica.
#[derive(Clone)]
pub(crate) struct Memory {
    /// Up to the last stable offset.
    pub stable: Arc<Checkpoint>,
    /// Up to the high watermark, as the facts are. It is the same one where no transaction was open.
    pub latest: Arc<Checkpoint>,
}

pub(crate) struct ReplicaRead {
    /// The job, which must have [`Job::following`] set.
    pub job: Job,
    /// Where a tail starts, or what a whole read is compared with.
    pub checkpoint: Option<Arc<Checkpoint>>,
    /// When the replica was last seen to hold nothing beyond the checkpoint.
    pub confirmed_at: Option<Millis>,
    pub circumstances: Circumstances,
}

pub(crate) struct FollowedRead {
    pub facts: ReplicaFacts,
    /// `None` where the keys fit neither in memory nor on disk, and were read in shares.
    pub memory: Option<Memory>,
    /// A tail met offsets that the cleaner had already emptied.
    pub met_a_pass: bool,
    pub audit: Option<Audit>,
    /// Why the job's own directory could not be used.
    pub disk_failure: Option<String>,
}

/// Keeps a collector with each checkpoint, so that a tail resumes the collector too, and shows it only new records.
pub(crate) trait Keeper: Sync {
    type Kept: Collector + Clone;

    fn start(&self, replica: &Replica) -> Self::Kept;

    fn copy_at(&self, checkpoint: &Arc<Checkpoint>) -> Self::Kept;

    fn keep(&self, checkpoint: &Arc<Checkpoint>, collector: Self::Kept);
}

impl Keeper for () {
    type Kept = ();

    fn start(&self, _: &Replica) {}

    fn copy_at(&self, _: &Arc<Checkpoint>) {}

    fn keep(&self, _: &Arc<Checkpoint>, (): ()) {}
}

impl ReplicaRead {
    pub fn is_tail(&self) -> bool {
        self.job.following.as_ref().is_some_and(|following| following.stretch == Stretch::Tail)
    }

    /// The tail that goes on from a read of this job.
    fn then(&self, read: &FollowedRead) -> Option<Self> {
        let following = Some(Following { stretch: Stretch::Tail, ..self.job.following.clone()? });
        let job = Job { replica: read.facts.replica.clone(), following, ..self.job.clone() };
        let checkpoint = Some(Arc::clone(&read.memory.as_ref()?.stable));
        Some(Self { job, checkpoint, confirmed_at: None, circumstances: self.circumstances })
    }
}

/// One result for each read, in order.
pub(crate) fn read(
    source: &dyn Source,
    reads: &[ReplicaRead],
    budget: &Budget,
    keeper: &impl Keeper,
) -> Vec<Result<FollowedRead, ScanError>> {
    let reader = Reader { source, budget, keeper };
    let (tails, wholes): (Vec<_>, Vec<_>) = reads.iter().partition(|read| read.is_tail());
    let (mut tails, mut wholes) = (reader.follow(&tails).into_iter(), reader.wholes(&wholes).into_iter());
    let results = reads.iter().filter_map(|read| if read.is_tail() { tails.next() } else { wholes.next() });
    let complete = |mut read: FollowedRead| {
        name_unseen_transactions(source, &mut read.facts);
        watch::ask_coordinators(source, &mut read.facts);
        read
    };
    results.map(|result| result.map(complete)).collect()
}

/// Decodes the sample keys, for a caller that shows them.
pub(crate) fn show_samples(source: &dyn Source, topic: &mut TopicFacts, options: &CheckOptions) {
    let decoder = Decoders::new(source, std::slice::from_ref(&topic.subject), options).of(topic.name());
    decoders::show_samples(&decoder, topic, false);
}

struct Reader<'a, K> {
    source: &'a dyn Source,
    budget: &'a Budget,
    keeper: &'a K,
}

impl<K: Keeper> Reader<'_, K> {
    fn wholes(&self, reads: &[&ReplicaRead]) -> Vec<Result<FollowedRead, ScanError>> {
        let mut results = self.follow(reads);
        for _ in 0..MOST_CATCH_UPS {
            let began = self.source.now();
            self.catch_up(reads, &mut results);
            if self.source.now() - began < CAUGHT_UP {
                break;
            }
        }
        for (read, result) in reads.iter().zip(&mut results) {
            match (&*result, &read.checkpoint) {
                (Ok(FollowedRead { facts, memory: Some(memory), .. }), Some(before)) => {
                    let before = before.confirmed(read.confirmed_at);
                    let job = self.with_sure_retention(&read.job);
                    let audit =
                        Audit::of(self.source, &job, &before, (facts, &memory.stable), read.circumstances);
                    result.iter_mut().for_each(|done| done.audit = Some(audit.clone()));
                }
                (Err(failure @ ScanError::Runs { .. }), _) => {
                    *result = self.in_shares(&read.job, failure.to_string())
                }
                _ => {}
            }
        }
        results
    }

    /// Reads a tail after each whole read that replaces a checkpoint, since other tails may have got further meanwhile.
    /// If that tail fails, the whole read's result stands.
    fn catch_up(&self, reads: &[&ReplicaRead], results: &mut [Result<FollowedRead, ScanError>]) {
        let followed = reads.iter().zip(results).filter(|(read, _)| read.checkpoint.is_some());
        let followed = followed.filter_map(|(read, result)| {
            let whole = result.as_mut().ok()?;
            Some((read.then(whole)?, whole))
        });
        let (tails, wholes): (Vec<_>, Vec<_>) = followed.unzip();
        for (whole, tail) in wholes.into_iter().zip(self.follow(&Vec::from_iter(&tails))) {
            if let Some(mut tail) = tail.ok().filter(|tail| tail.facts.bounds != whole.facts.bounds) {
                tail.facts.cleaned_meanwhile |= whole.facts.cleaned_meanwhile;
                tail.met_a_pass |= whole.met_a_pass;
                tail.disk_failure = tail.disk_failure.or(whole.disk_failure.take());
                *whole = tail;
            }
        }
    }

    /// Takes tails only, or whole reads only. One whose directory fails is tried again with the temporary one.
    fn follow(&self, reads: &[&ReplicaRead]) -> Vec<Result<FollowedRead, ScanError>> {
        let mut results = self.attempt(reads, None);
        for (read, result) in reads.iter().zip(&mut results) {
            let is_lasting =
                read.job.following.as_ref().is_some_and(|following| following.store.is_lasting());
            if let (Err(failure @ ScanError::Runs { .. }), true) = (&*result, is_lasting) {
                let disk_failure = Some(failure.to_string());
                let again =
                    self.attempt(&[read], read.job.following.as_ref().map(|one| one.store.in_spill_dir()));
                *result = again
                    .into_iter()
                    .next()
                    .expect("one job")
                    .map(|read| FollowedRead { disk_failure, ..read });
            }
        }
        results
    }

    fn attempt(
        &self,
        reads: &[&ReplicaRead],
        store: Option<RunStore>,
    ) -> Vec<Result<FollowedRead, ScanError>> {
        if reads.is_empty() {
            return Vec::new();
        }
        let job = |read: &&ReplicaRead| {
            let mut job = if read.is_tail() { self.with_sure_retention(&read.job) } else { read.job.clone() };
            job.finds_active &= !read.is_tail();
            job.following
                .iter_mut()
                .zip(store.clone())
                .for_each(|(following, store)| following.store = store);
            job
        };
        let start = |read: &&ReplicaRead| {
            let checkpoint = read.checkpoint.as_ref().filter(|_| read.is_tail())?;
            Some((checkpoint.confirmed(read.confirmed_at), self.keeper.copy_at(checkpoint)))
        };
        let (jobs, starts) =
            (Vec::from_iter(reads.iter().map(job)), reads.iter().filter_map(start).collect());
        let results =
            scan::follow(self.source, &jobs, self.budget, |replica| self.keeper.start(replica), starts);
        reads.iter().zip(results).map(|(read, result)| Ok(self.keep(read, result?))).collect()
    }

    fn keep(
        &self,
        read: &ReplicaRead,
        Followed { facts, stable, unstable }: Followed<K::Kept>,
    ) -> FollowedRead {
        let keep = |(checkpoint, collector)| {
            let checkpoint = Arc::new(checkpoint);
            self.keeper.keep(&checkpoint, collector);
            checkpoint
        };
        let stable = keep(stable);
        let latest = unstable.map_or_else(|| Arc::clone(&stable), keep);
        let cluster = self.source.cluster();
        let only_passes_leave_gaps =
            matches!(cluster.dialect, Dialect::Kafka { .. }) && cluster.visibility == Visibility::Batches;
        let from = read.checkpoint.as_ref().filter(|_| read.is_tail() && only_passes_leave_gaps);
        let met_a_pass =
            from.is_some_and(|from| stable.has_gap_from(from.position())) || stable.unsure_below.is_some();
        FollowedRead {
            facts,
            memory: Some(Memory { stable, latest }),
            met_a_pass,
            audit: None,
            disk_failure: None,
        }
    }

    fn in_shares(&self, job: &Job, failure: String) -> Result<FollowedRead, ScanError> {
        let jobs = [Job { following: None, ..job.clone() }];
        let facts = scan::scan(self.source, &jobs, self.budget, |_| ()).remove(0)?.facts;
        Ok(FollowedRead { facts, memory: None, met_a_pass: false, audit: None, disk_failure: Some(failure) })
    }

    /// Before 3.1, Kafka dates a tombstone by its segment, so one that a producer has backdated can go at once.
    fn with_sure_retention(&self, job: &Job) -> Job {
        let is_old = self.source.cluster().dialect == Dialect::OLD_KAFKA;
        Job { delete_retention: if is_old { Some(0) } else { job.delete_retention }, ..job.clone() }
    }
}
