//! Reads that leave a checkpoint, from which a later read, or a later process, goes on with only what is new.
//!
//! A checkpoint ends at the last stable offset, since what lies beyond may yet be aborted. With a transaction open at
//! 100 and the high watermark at 150, the facts come from a copy of it that has read on to 150. The next read starts
//! from 100 again.

use std::io;
use std::sync::Arc;

use roaring::RoaringTreemap;
use serde::{Deserialize, Serialize};

use super::attempt::Reader;
use super::counter::Counter;
use super::layout::LastBatch;
use super::runs::SavedRun;
use super::tally::Tally;
use super::walk::Walk;
use super::{
    Budget, Collector, Job, Paused, RunStore, ScanError, Scanned, StoredKeys, missed_delete, still_there_in,
};
use crate::model::{Bounds, Replica, ReplicaFacts, SeenTimes};
use crate::source::{Source, SourceError};
use crate::{Millis, Offset};

#[derive(Debug, Clone)]
pub(crate) struct Following {
    pub store: RunStore,
    pub seen: Arc<SeenTimes>,
    /// Whether to fetch sample keys.
    pub names_keys: bool,
    pub stretch: Stretch,
}

/// The part of a log that a read covers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stretch {
    /// From the log start to the last stable offset.
    Whole,
    /// From a checkpoint to the last stable offset.
    Tail,
    /// From a checkpoint to the high watermark.
    Unstable,
}

/// All that is known of a replica up to one offset.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Checkpoint {
    pub replica: Replica,
    pub(super) walk: Walk,
    pub(super) bounds: Bounds,
    pub(super) tally: Tally,
    /// When its last read began. Every later offset was written after that.
    pub(super) caught_up_at: Millis,
    last_is_closed: Option<bool>,
    /// A value below this offset may have been deleted by a tombstone that expired unseen.
    pub unsure_below: Option<Offset>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct SavedCheckpoint {
    checkpoint: Checkpoint,
    runs: Vec<SavedRun>,
}

pub(crate) struct Followed<C> {
    pub facts: ReplicaFacts,
    pub stable: (Checkpoint, C),
    /// What the facts are of, where that reaches beyond the last stable offset.
    pub unstable: Option<(Checkpoint, C)>,
}

/// One result for each job, in order. `tails` is empty for jobs of [`Stretch::Whole`], and otherwise has each one's start.
/// A tail that the replica does not continue ends in [`SourceError::OutOfRange`].
pub(crate) fn follow<C: Collector + Clone>(
    source: &dyn Source,
    jobs: &[Job],
    budget: &Budget,
    collect: impl Fn(&Replica) -> C + Sync,
    tails: Vec<(Checkpoint, C)>,
) -> Vec<Result<Followed<C>, ScanError>> {
    let reader = Reader { source, budget, collect: &collect, from: None };
    let stable = match tails.is_empty() {
        true => super::scan(source, jobs, budget, &collect).into_iter().map(|read| Stop::of(read?)).collect(),
        false => read_on(&reader, jobs, tails),
    };
    let open = || {
        jobs.iter()
            .zip(&stable)
            .filter_map(|(job, stop)| Some((job, stop.as_ref().ok()?)))
            .filter(|(_, stop)| stop.saw_unstable)
    };
    let beyond = |(job, stop): (&Job, &Stop<C>)| {
        let following =
            job.following.clone().map(|following| Following { stretch: Stretch::Unstable, ..following });
        (Job { replica: stop.facts.replica.clone(), following, ..job.clone() }, stop.state.clone())
    };
    let (open_jobs, starts): (Vec<_>, Vec<_>) = open().map(beyond).unzip();
    let mut unstable = read_on(&reader, &open_jobs, starts).into_iter();
    let followed = |stop: Result<Stop<C>, _>| {
        let Stop { facts, state: stable, saw_unstable } = stop?;
        let Some(beyond) = saw_unstable.then(|| unstable.next()).flatten() else {
            return Ok(Followed { facts, stable, unstable: None });
        };
        // An error of the second read says nothing of whether the log continues the checkpoint.
        let beyond = beyond.map_err(|error| match error {
            ScanError::Source(SourceError::OutOfRange) => SourceError::Moved.into(),
            error => error,
        })?;
        let fetched_bytes = facts.fetched_bytes + beyond.facts.fetched_bytes;
        let facts =
            ReplicaFacts { fetched_bytes, cleaned_meanwhile: facts.cleaned_meanwhile, ..beyond.facts };
        Ok(Followed { facts, stable, unstable: Some(beyond.state) })
    };
    stable.into_iter().map(followed).collect()
}

/// The end of one read.
struct Stop<C> {
    facts: ReplicaFacts,
    state: (Checkpoint, C),
    saw_unstable: bool,
}

impl<C: Collector> Stop<C> {
    fn of(Scanned { facts, paused, saw_unstable, .. }: Scanned<C>) -> Result<Self, ScanError> {
        let mut reading = paused.and_then(Paused::into_reading).ok_or(ScanError::Cancelled)?;
        let Counter { mut tally, collector, .. } = reading.counters.swap_remove(0);
        tally.pack();
        let checkpoint = Checkpoint {
            replica: facts.replica.clone(),
            bounds: reading.cursor.bounds(),
            walk: reading.cursor.into_walk(),
            tally,
            caught_up_at: facts.read_at,
            last_is_closed: facts.last_is_closed,
            unsure_below: None,
        };
        Ok(Self { facts, state: (checkpoint, collector), saw_unstable })
    }
}

/// One attempt, since a second would start from the log start.
fn read_on<C: Collector>(
    reader: &Reader<'_, impl Fn(&Replica) -> C + Sync>,
    jobs: &[Job],
    starts: Vec<(Checkpoint, C)>,
) -> Vec<Result<Stop<C>, ScanError>> {
    if jobs.is_empty() {
        return Vec::new();
    }
    let source = reader.source;
    let continues = continued(source, jobs, &starts);
    let (mut paused, mut before) = (Vec::new(), Vec::new());
    for ((job, (start, collector)), continues) in jobs.iter().zip(starts).zip(&continues) {
        before.push((start.position(), start.caught_up_at, start.unsure_below, start.last_is_closed));
        if matches!(continues, Ok(true)) {
            paused.push(Paused::at(start, collector, job, reader.budget));
        }
    }
    let mut stops = Vec::new();
    for (((job, read), continues), before) in
        jobs.iter().zip(reader.attempt(jobs, paused)).zip(continues).zip(before)
    {
        let (position, caught_up_at, unsure_below, last_is_closed) = before;
        let mut stop = continues.map_err(ScanError::from).and(read).and_then(Stop::of);
        if let Ok(Stop { facts, state: (checkpoint, _), .. }) = &mut stop {
            let unsure = checkpoint.unseen_deletes(job, position, caught_up_at, source.now());
            checkpoint.unsure_below = unsure_below.max(unsure);
            // A segment that has just been written to is the active one.
            let has_grown = checkpoint.position() > position;
            facts.last_is_closed = facts.last_is_closed.or(last_is_closed.map(|closed| closed && !has_grown));
            checkpoint.last_is_closed = facts.last_is_closed;
        }
        stops.push(stop);
    }
    stops
}

/// Whether each job's replica has the log that its checkpoint has read. After an election, its last batch tells.
fn continued<C>(
    source: &dyn Source,
    jobs: &[Job],
    starts: &[(Checkpoint, C)],
) -> Vec<Result<bool, SourceError>> {
    let mut answers = vec![Ok(true); jobs.len()];
    let (mut asked, mut positions) = (Vec::new(), Vec::new());
    for (number, (job, (start, _))) in jobs.iter().zip(starts).enumerate() {
        match start.tally.layout.last_batch {
            _ if job.replica == start.replica => {}
            Some(last) if last.leader_epoch.is_some() => {
                asked.push((number, last));
                positions.push((job.replica.clone(), last.last_offset));
            }
            _ => answers[number] = Ok(false),
        }
    }
    let found = still_there_in(source, &positions, |at, batch| LastBatch::of(batch) == asked[at].1);
    asked.iter().zip(found).for_each(|((number, _), answer)| answers[*number] = answer);
    answers
}

impl Checkpoint {
    /// The first offset that it has not read.
    pub fn position(&self) -> Offset {
        self.walk.position
    }

    pub fn log_start(&self) -> Offset {
        self.bounds.log_start
    }

    pub fn caught_up_at(&self) -> Millis {
        self.caught_up_at
    }

    /// A copy for a replica that was seen at this time to have nothing new.
    pub fn confirmed(&self, at: Option<Millis>) -> Self {
        Self { caught_up_at: self.caught_up_at.max(at.unwrap_or(Millis::MIN)), ..self.clone() }
    }

    pub fn keys(&self) -> &StoredKeys {
        &self.tally.stored().keys
    }

    /// The offsets of the values that are the latest record of their key.
    pub fn live(&self) -> &RoaringTreemap {
        &self.tally.stored().live
    }

    /// The offsets of the tombstones whose key's value is still in the log.
    pub fn deletes(&self) -> &RoaringTreemap {
        &self.tally.stored().deletes
    }

    pub fn batches(&self) -> u64 {
        self.tally.batches()
    }

    pub fn last_timestamp(&self) -> Option<Millis> {
        self.tally.layout.last_batch.map(|last| last.max_timestamp)
    }

    pub fn has_damage(&self) -> bool {
        !self.tally.layout.damage.is_empty()
    }

    pub fn has_gap_from(&self, offset: Offset) -> bool {
        self.tally.layout.gapless_from > offset.max(self.log_start())
    }

    /// For a reader that had reached `position` at `since`: below which offset a tombstone may have come and gone.
    pub fn unseen_deletes(&self, job: &Job, position: Offset, since: Millis, now: Millis) -> Option<Offset> {
        let is_possible = self.has_gap_from(position) && missed_delete::may_have_expired(job, since, now);
        is_possible.then_some(self.tally.layout.gapless_from)
    }

    /// The offset from which its records are none that `earlier` can have seen. It is below that one's position where
    /// a new leader has cut the log back.
    pub fn first_offset_new_to(&self, earlier: &Self) -> Offset {
        let last_epoch = earlier.tally.layout.epoch_starts.last().map(|(epoch, _)| *epoch);
        let mut starts = self.tally.layout.epoch_starts.iter();
        let later = starts.find(|(epoch, _)| last_epoch.is_some_and(|last| *epoch > last));
        later.map_or(Offset::MAX, |(_, start)| *start).min(earlier.position())
    }

    /// Whether this replica still has its last batch, which no topic that was recreated would.
    pub fn is_continued_by(&self, source: &dyn Source, replica: &Replica) -> bool {
        self.tally.layout.last_batch.is_some_and(|last| {
            let position = [(replica.clone(), last.last_offset)];
            matches!(
                still_there_in(source, &position, |_, batch| LastBatch::of(batch) == last)[..],
                [Ok(true)]
            )
        })
    }

    /// As of its last read.
    pub fn facts(&self, many_keys: Option<u64>) -> ReplicaFacts {
        let job = Job { many_keys, ..Job::of_leader(self.replica.clone()) };
        let mut facts = self.tally.facts(&job, self.bounds);
        self.tally.charge_headers(&mut facts);
        ReplicaFacts { last_is_closed: self.last_is_closed, ..facts }
    }

    /// For one without damage, which is not saved.
    pub fn save(&self) -> io::Result<SavedCheckpoint> {
        let runs = self.keys().runs().map(|run| run.save()).collect::<Result<_, _>>()?;
        Ok(SavedCheckpoint { checkpoint: self.clone(), runs })
    }
}

impl SavedCheckpoint {
    pub fn restore(self, store: &RunStore) -> io::Result<Checkpoint> {
        let Self { mut checkpoint, runs } = self;
        let stored = checkpoint.tally.stored.as_mut().ok_or(io::ErrorKind::InvalidData)?;
        stored.keys.runs =
            runs.into_iter().map(|run| store.restore(run).map(Arc::new)).collect::<Result<_, _>>()?;
        Ok(checkpoint)
    }
}
