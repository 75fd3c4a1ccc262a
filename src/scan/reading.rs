//! One read of one replica: its cursor, its tally and the caller's collector.

use std::io;

use super::batch_headers::BatchHeaders;
use super::budget::BYTES_A_NOTED_RECORD;
use super::cursor::{Cursor, Event};
use super::driver::Driver;
use super::follow::{Checkpoint, Stretch};
use super::inflating::Inflating;
use super::stored_keys::Rewrite;
use super::tally::Tally;
use super::{Budget, Collector, Footprint, Job, Reservation, RunStore, ScanError, Scanned, key_at};
use crate::keys::{KeyIndex, KeyShare};
use crate::model::{Bounds, Replica, SeenTimes};
use crate::source::{Chunk, Source, SourceError, SourceResult};
use crate::{Millis, Offset};

/// Retention that takes the start of the log this often, each time before it is fetched, outruns the read.
const MOST_LATE_STARTS: u32 = 10;
/// One compressed response can hold millions of keys, so memory is checked each time this many records have passed.
const RECORDS_BETWEEN_CHECKS: usize = 8_192;

/// Settling early rewrites the keys, and saves only disk space. A command waits for this many runs, and the agent does not.
const RUNS_BEFORE_SETTLING: usize = 256;
/// The index is still in memory while it is spilled, so its runs are short.
const KEYS_A_RUN_OF_THE_INDEX: usize = 1 << 17;

pub(super) struct Reading<C> {
    pub job: Job,
    pub cursor: Cursor,
    pub tally: Tally,
    pub collector: C,
    /// A tombstone that the read has yet to reach cannot have been removed before this time.
    pub caught_up_at: Millis,
    memory: Reservation,
    fetched_bytes: u64,
    late_starts: u32,
}

/// A read that has reached its end, and still has to be checked against the cleaner.
pub(super) struct Finished<C: Collector> {
    pub scanned: Scanned<C>,
    pub footprint: Footprint,
    /// For a share of the keys: the facts still lack them.
    pub headers: Option<BatchHeaders>,
    /// False where the cleaner may have swapped segments between two of its responses.
    pub saw_one_moment: bool,
}

/// Where a read has ended, so that a later one can go on from there.
pub(crate) struct Paused<C> {
    pub replica: Replica,
    end: Offset,
    /// `None` where the state did not fit the budget, or holds records of a transaction that was still open.
    reading: Option<Box<Reading<C>>>,
}

impl<C: Collector> Reading<C> {
    pub fn new(driver: &Driver<'_>, job: &Job, bounds: Bounds, share: KeyShare, mut collector: C) -> Self {
        let now = driver.source.now();
        if let Some(following) = &job.following {
            collector.spill(&KeyIndex::default(), &following.store.scratch());
        }
        Self {
            job: job.clone(),
            cursor: Cursor::new(driver.source, &job.replica, bounds),
            tally: Tally::new(job, bounds, share, now),
            collector,
            caught_up_at: now,
            memory: driver.budget.hold(0),
            fetched_bytes: 0,
            late_starts: 0,
        }
    }

    /// The quick half of taking a response, after which the next fetch can be sent.
    pub fn advance<'a>(
        &mut self,
        source: &dyn Source,
        response: &'a SourceResult<Chunk>,
    ) -> Result<Vec<Event<'a>>, ScanError> {
        match response {
            Ok(chunk) => {
                self.fetched_bytes += chunk.bytes.len() as u64;
                self.cursor.advance(source, chunk)
            }
            Err(SourceError::Damaged) => Ok(self.cursor.skip_damage(source, None)?.into_iter().collect()),
            // Retention has moved the log start while this read waited its turn. Nothing is counted yet.
            Err(SourceError::OutOfRange)
                if self.offsets_read() == 0 && self.late_starts < MOST_LATE_STARTS =>
            {
                let bounds = self.job.bounds_to_read(source.bounds_of(&self.job.replica)?);
                self.late_starts += 1;
                self.tally = Tally::new(&self.job, bounds, self.tally.index().share(), source.now());
                self.cursor.start_again(source, bounds);
                Ok(Vec::new())
            }
            Err(error) => Err(error.clone().into()),
        }
    }

    /// The slow half: counts the records, and shows them to the collector.
    pub fn take(
        &mut self,
        events: &[Event<'_>],
        inflating: &mut Inflating,
        driver: &Driver<'_>,
    ) -> Result<(), ScanError> {
        let (mut unchecked, mut outcome) = (0, Ok(()));
        inflating.each(events, driver.budget.has_spare_threads(), |event, body, inflater| {
            if outcome.is_err() {
                return;
            }
            self.tally.take(event, body, inflater, &mut self.collector);
            if let Event::Batch(batch, _) = event {
                unchecked += batch.count as usize;
            }
            if unchecked >= RECORDS_BETWEEN_CHECKS {
                unchecked = 0;
                outcome = self.pay(driver);
            }
        });
        outcome.and_then(|()| self.pay(driver))
    }

    fn pay(&mut self, driver: &Driver<'_>) -> Result<(), ScanError> {
        let (budget, footprint) = (driver.budget, self.footprint());
        let over = ScanError::OverMemory { footprint, offsets_read: self.tally.offsets_read() };
        if self.tally.stored.is_some() {
            self.flush_if_full(driver).map_err(|cause| self.spill_error(budget, &cause))?;
            let is_too_large =
                self.job.following.is_none() && footprint.other_bytes > budget.room_to_read() / 2;
            return if is_too_large { Err(over) } else { Ok(()) };
        }
        let has_grown = footprint.keys > 0 && footprint.bytes() > self.memory.amount();
        self.memory.resize(footprint.bytes());
        if !has_grown || !budget.is_overdrawn() {
            return Ok(());
        }
        let can_spill = self.tally.index().share() == KeyShare::ALL
            && self.collector.allows_spilling()
            && budget.can_spill();
        if !can_spill {
            return Err(over);
        }
        let lot = budget.records_a_run().min(KEYS_A_RUN_OF_THE_INDEX);
        let store = self.store(budget).on_disk();
        self.collector.spill(self.tally.index(), &store);
        let spilled = self.tally.spill_index(&store, lot);
        self.memory.resize(0);
        spilled.map_err(|cause| self.spill_error(budget, &cause))
    }

    fn flush_if_full(&mut self, driver: &Driver<'_>) -> io::Result<()> {
        let (most, store) = (driver.budget.records_a_run(), || Self::store_of(&self.job, driver.budget));
        let Some(stored) = &mut self.tally.stored else { return Ok(()) };
        self.memory.resize(stored.keys.noted() * BYTES_A_NOTED_RECORD + self.collector.bytes());
        if stored.keys.noted() < most {
            return Ok(());
        }
        stored.keys.flush(&store().scratch())?;
        let fewest_runs = if self.job.following.is_some() { 2 } else { RUNS_BEFORE_SETTLING };
        let is_due =
            stored.keys.should_settle(fewest_runs) || stored.unsettled_bytes() > self.memory.amount() / 2;
        if is_due { self.settle_keys(driver, Rewrite::WhenDue) } else { Ok(()) }
    }

    /// Brings the counts up to the last record, where the keys are in runs.
    pub fn settle(&mut self, driver: &Driver<'_>) -> Result<(), ScanError> {
        let is_kept = self.job.pauses || self.job.following.is_some();
        let rewrite = if is_kept { Rewrite::WhenDue } else { Rewrite::OnlyReplaced };
        self.settle_keys(driver, rewrite).map_err(|cause| self.spill_error(driver.budget, &cause))
    }

    fn settle_keys(&mut self, driver: &Driver<'_>, rewrite: Rewrite) -> io::Result<()> {
        let (store, now) = (self.store(driver.budget), driver.source.now());
        let collector = &mut self.collector;
        match &self.job.following {
            Some(following) => {
                // What lies beyond the last stable offset is read again, so merging it would be wasted.
                let rewrite = if following.stretch == Stretch::Unstable { Rewrite::OnlyNew } else { rewrite };
                self.tally.settle(&store, rewrite, &following.seen, now, collector)
            }
            None => self.tally.settle(&store, rewrite, &SeenTimes::default(), now, collector),
        }
    }

    fn store(&self, budget: &Budget) -> RunStore {
        Self::store_of(&self.job, budget)
    }

    fn store_of(job: &Job, budget: &Budget) -> RunStore {
        match &job.following {
            Some(following) if following.stretch == Stretch::Unstable => following.store.scratch(),
            Some(following) => following.store.clone(),
            None => RunStore::temporary(budget).on_disk(),
        }
    }

    fn spill_error(&self, budget: &Budget, cause: &io::Error) -> ScanError {
        ScanError::of_runs(&self.store(budget), cause)
    }

    fn footprint(&self) -> Footprint {
        Footprint { keys: self.tally.index().len(), other_bytes: self.collector.bytes() }
    }

    pub fn offsets_read(&self) -> u64 {
        self.cursor.position().abs_diff(self.cursor.bounds().log_start)
    }

    /// For a reading that has been settled.
    pub fn finish(mut self, driver: &Driver<'_>) -> Result<Finished<C>, ScanError> {
        let budget = driver.budget;
        let output = match &self.tally.stored {
            None => self.collector.finish(self.tally.index()),
            Some(stored) => {
                let output = self.collector.finish_spilled(&stored.keys);
                let all = self.job.following.as_ref().is_none_or(|following| following.names_keys);
                self.tally.name_keys(all, |offset| key_at(driver.source, &self.job.replica, offset));
                output.map_err(|cause| self.spill_error(budget, &cause))?
            }
        };
        let mut facts = self.tally.facts(&self.job, self.cursor.bounds(), self.fetched_bytes);
        let headers = self.tally.charge_headers(&mut facts);
        let footprint = self.footprint();
        // The caller of a tail watches for passes itself.
        let saw_one_moment = self.cursor.saw_one_moment() || self.job.is_tail();
        let pauses = self.job.following.is_some() || (self.job.pauses && facts.is_complete());
        let paused = pauses.then(|| self.pause(budget));
        Ok(Finished {
            scanned: Scanned { facts, output, paused, saw_unstable: false },
            footprint,
            headers,
            saw_one_moment,
        })
    }

    fn pause(self, budget: &Budget) -> Paused<C> {
        let (replica, end) = (self.job.replica.clone(), self.cursor.position());
        let can_go_on = self.tally.index().share() == KeyShare::ALL && !self.cursor.has_counted_undecided();
        let kept = match self.job.following {
            Some(_) => Some(budget.keep(0)),
            None => budget.try_keep(self.memory.amount()).filter(|_| can_go_on),
        };
        Paused { replica, end, reading: kept.map(|memory| Box::new(Self { memory, ..self })) }
    }
}

impl<C: Collector> Paused<C> {
    pub(super) fn at(checkpoint: Checkpoint, collector: C, job: &Job, budget: &Budget) -> Self {
        let Checkpoint { walk, bounds, tally, caught_up_at, .. } = checkpoint;
        let (cursor, memory) = (Cursor::at(&job.replica, walk, bounds), budget.hold(0));
        let (job, end) = (job.clone(), cursor.position());
        let reading =
            Reading { job, cursor, tally, collector, caught_up_at, memory, fetched_bytes: 0, late_starts: 0 };
        Self { replica: reading.job.replica.clone(), end, reading: Some(Box::new(reading)) }
    }

    pub(super) fn into_reading(self) -> Option<Reading<C>> {
        self.reading.map(|reading| *reading)
    }

    pub fn collector_mut(&mut self) -> Option<&mut C> {
        Some(&mut self.reading.as_mut()?.collector)
    }

    /// Gives the read to go on with, if it can. Either way, `bounds` may be lowered to where the next read should end.
    pub(super) fn resume(self, driver: &Driver<'_>, job: &Job, bounds: &mut Bounds) -> Option<Reading<C>> {
        // A read that stops short of the open transactions counts nothing as undecided, and so can be resumed in turn.
        if bounds.last_stable > self.end && job.following.is_none() {
            bounds.high_watermark = bounds.last_stable;
        }
        let mut reading = *self.reading?;
        // The records that retention has taken count until the caller reads the replica whole.
        if job.is_tail() && bounds.log_start <= self.end {
            bounds.log_start = reading.cursor.bounds().log_start;
        }
        let was_cut =
            reading.cursor.bounds().log_start != bounds.log_start || bounds.high_watermark < self.end;
        if was_cut {
            return None;
        }
        reading.cursor.resume(*bounds);
        reading.caught_up_at = reading.tally.resume(*bounds, driver.source.now());
        reading.memory = driver.budget.hold(reading.memory.amount());
        reading.job = job.clone();
        Some(reading)
    }
}
