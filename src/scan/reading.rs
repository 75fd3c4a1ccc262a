//! One read of one replica: its cursor, and a counter for each thread that works on it.

use roaring::RoaringTreemap;

use super::counter::{Counted, Counter, Terms};
use super::cursor::{Cursor, Event};
use super::driver::Driver;
use super::follow::Checkpoint;
use super::parse_ahead::ParseAhead;
use super::tally::Tally;
use super::{Budget, Collector, Footprint, Job, ScanError, threads};
use crate::keys::{KeyIndex, KeyShare};
use crate::model::{Bounds, Replica};
use crate::source::{Chunk, Source, SourceError, SourceResult};
use crate::{Millis, Offset};

/// Retention that takes the start of the log this often, each time before it is fetched, outruns the read.
const MOST_LATE_STARTS: u32 = 10;

pub(super) struct Reading<C> {
    pub job: Job,
    pub cursor: Cursor,
    /// The keys that it counts.
    pub share: KeyShare,
    /// Several only where it counts all keys, and will not be paused.
    pub counters: Vec<Counter<C>>,
    /// A tombstone that the read has yet to reach cannot have been removed before this time.
    pub caught_up_at: Millis,
    fetched_bytes: u64,
    late_starts: u32,
}

/// A read that has reached its end, and still has to be checked against the cleaner.
pub(super) struct Finished<C: Collector> {
    pub counted: Counted<C>,
    pub paused: Option<Paused<C>>,
    pub footprint: Footprint,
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
    /// Takes the collector for a share of the keys, or one for each of the threads that are to count all keys.
    pub fn new(driver: &Driver<'_>, job: &Job, bounds: Bounds, share: KeyShare, collectors: Vec<C>) -> Self {
        let (now, parts) = (driver.source.now(), collectors.len());
        let counter = |(part, mut collector): (usize, C)| {
            if let Some(following) = &job.following {
                collector.spill(&KeyIndex::default(), &following.store.scratch());
            }
            let share = if parts == 1 { share } else { KeyShare::part(part, parts) };
            Counter::new(Tally::new(job, bounds, share, now), collector, driver.budget)
        };
        Self {
            job: job.clone(),
            cursor: Cursor::new(driver.source, &job.replica, bounds),
            share,
            counters: collectors.into_iter().enumerate().map(counter).collect(),
            caught_up_at: now,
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
                let now = source.now();
                for Counter { tally, .. } in &mut self.counters {
                    *tally = Tally::new(&self.job, bounds, tally.index().share(), now);
                }
                self.cursor.start_again(source, bounds);
                Ok(Vec::new())
            }
            Err(error) => Err(error.clone().into()),
        }
    }

    /// The slow half: counts the records, and shows them to the collectors.
    pub fn take(
        &mut self,
        events: &[Event<'_>],
        ahead: &mut ParseAhead,
        driver: &Driver<'_>,
    ) -> Result<(), ScanError> {
        let (counters, terms) = self.counters_and_terms(driver);
        let has_spare_thread = driver.budget.has_spare_threads();
        let taken = ahead
            .each(events, counters, has_spare_thread, |counter, event, body| counter.take(event, body, terms))
            .and_then(|()| counters.iter_mut().try_for_each(|counter| counter.charge_memory(terms)));
        taken.map_err(|error| match error {
            ScanError::OverMemory { offsets_read, .. } => {
                ScanError::OverMemory { footprint: self.footprint(), offsets_read }
            }
            error => error,
        })
    }

    /// Brings the counts up to the last record, where the keys are in runs.
    pub fn settle(&mut self, driver: &Driver<'_>) -> Result<(), ScanError> {
        let (counters, terms) = self.counters_and_terms(driver);
        threads::map(counters, |counter| counter.settle(terms)).into_iter().collect()
    }

    fn counters_and_terms<'a>(&'a mut self, driver: &'a Driver<'_>) -> (&'a mut [Counter<C>], Terms<'a>) {
        let (has_all_keys, counters) = (self.share == KeyShare::ALL, self.counters.len());
        (&mut self.counters, Terms { job: &self.job, driver, has_all_keys, counters })
    }

    fn footprint(&self) -> Footprint {
        let each = || self.counters.iter().map(Counter::footprint);
        Footprint {
            keys: each().map(|one| one.keys).sum(),
            other_bytes: each().map(|one| one.other_bytes).sum(),
        }
    }

    pub fn offsets_read(&self) -> u64 {
        self.cursor.position().abs_diff(self.cursor.bounds().log_start)
    }

    /// Of the values that are the latest record of their key.
    pub fn live_offsets(&self) -> RoaringTreemap {
        self.counters.iter().fold(RoaringTreemap::new(), |all, counter| all | counter.tally.live_offsets())
    }

    /// For a reading that has been settled.
    pub fn finish(mut self, driver: &Driver<'_>) -> Result<Finished<C>, ScanError> {
        let bounds = self.cursor.bounds();
        let (counters, terms) = self.counters_and_terms(driver);
        let shares = threads::map(counters, |counter| counter.finish(bounds, terms));
        let shares = shares.into_iter().collect::<Result<Vec<_>, _>>()?;
        let mut counted = shares.into_iter().reduce(Counted::merged).expect("a reading has a counter");
        counted.facts.fetched_bytes = self.fetched_bytes;
        let footprint = self.footprint();
        // The caller of a tail watches for passes itself.
        let saw_one_moment = self.cursor.saw_one_moment() || self.job.is_tail();
        let pauses = self.job.following.is_some() || (self.job.pauses && counted.facts.is_complete());
        let paused = pauses.then(|| self.pause(driver.budget));
        Ok(Finished { counted, paused, footprint, saw_one_moment })
    }

    fn pause(mut self, budget: &Budget) -> Paused<C> {
        let (replica, end) = (self.job.replica.clone(), self.cursor.position());
        let can_go_on = self.share == KeyShare::ALL && !self.cursor.has_counted_undecided();
        let kept = match self.job.following {
            Some(_) => Some(budget.keep(0)),
            None => budget.try_keep(self.counters[0].memory.amount()).filter(|_| can_go_on),
        };
        let reading = kept.map(|memory| {
            self.counters[0].memory = memory;
            Box::new(self)
        });
        Paused { replica, end, reading }
    }
}

impl<C: Collector> Paused<C> {
    pub(super) fn at(checkpoint: Checkpoint, collector: C, job: &Job, budget: &Budget) -> Self {
        let Checkpoint { walk, bounds, tally, caught_up_at, .. } = checkpoint;
        let (cursor, counters) =
            (Cursor::at(&job.replica, walk, bounds), vec![Counter::new(tally, collector, budget)]);
        let (job, end) = (job.clone(), cursor.position());
        let reading = Reading {
            job,
            cursor,
            share: KeyShare::ALL,
            counters,
            caught_up_at,
            fetched_bytes: 0,
            late_starts: 0,
        };
        Self { replica: reading.job.replica.clone(), end, reading: Some(Box::new(reading)) }
    }

    pub(super) fn into_reading(self) -> Option<Reading<C>> {
        self.reading.map(|reading| *reading)
    }

    pub fn collector_mut(&mut self) -> Option<&mut C> {
        Some(&mut self.reading.as_mut()?.counters[0].collector)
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
        let Counter { tally, memory, .. } = &mut reading.counters[0];
        reading.caught_up_at = tally.resume(*bounds, driver.source.now());
        *memory = driver.budget.hold(memory.amount());
        reading.job = job.clone();
        Some(reading)
    }
}
