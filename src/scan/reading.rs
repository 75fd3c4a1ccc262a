//! One read of one replica: its cursor, its tally and the caller's collector.

use super::batch_headers::BatchHeaders;
use super::cursor::{Cursor, Event};
use super::driver::Driver;
use super::inflating::Inflating;
use super::tally::Tally;
use super::{Budget, Collector, Footprint, Job, Reservation, ScanError, Scanned};
use crate::keys::KeyShare;
use crate::model::{Bounds, Replica};
use crate::source::{Chunk, Source, SourceError, SourceResult};
use crate::{Millis, Offset};

/// Retention that takes the start of the log this often, each time before it is fetched, outruns the read.
const MOST_LATE_STARTS: u32 = 10;
/// One compressed response can hold millions of keys, so memory is checked each time this many records have passed.
const RECORDS_BETWEEN_CHECKS: usize = 8_192;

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
    pub fn new(driver: &Driver<'_>, job: &Job, bounds: Bounds, share: KeyShare, collector: C) -> Self {
        let now = driver.source.now();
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
                let bounds = source.bounds_of(&self.job.replica)?;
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
        budget: &Budget,
    ) -> Result<(), ScanError> {
        let (mut unchecked, mut outcome) = (0, Ok(()));
        inflating.each(events, budget.has_spare_threads(), |event, body, inflater| {
            if outcome.is_err() {
                return;
            }
            self.tally.take(event, body, inflater, &mut self.collector);
            if let Event::Batch(batch, _) = event {
                unchecked += batch.count as usize;
            }
            if unchecked >= RECORDS_BETWEEN_CHECKS {
                unchecked = 0;
                outcome = self.pay(budget);
            }
        });
        outcome.and_then(|()| self.pay(budget))
    }

    fn pay(&mut self, budget: &Budget) -> Result<(), ScanError> {
        let footprint = self.footprint();
        let has_grown = footprint.keys > 0 && footprint.bytes() > self.memory.amount();
        self.memory.resize(footprint.bytes());
        if has_grown && budget.is_overdrawn() {
            return Err(ScanError::OverMemory { footprint, offsets_read: self.tally.offsets_read() });
        }
        Ok(())
    }

    fn footprint(&self) -> Footprint {
        Footprint { keys: self.tally.index().len(), other_bytes: self.collector.bytes() }
    }

    pub fn offsets_read(&self) -> u64 {
        self.cursor.position().abs_diff(self.cursor.bounds().log_start)
    }

    pub fn finish(mut self, budget: &Budget) -> Finished<C> {
        let output = self.collector.finish(self.tally.index());
        let mut facts = self.tally.facts(&self.job, self.cursor.bounds(), self.fetched_bytes);
        let headers = self.tally.charge_headers(&mut facts);
        let (footprint, saw_one_moment) = (self.footprint(), self.cursor.saw_one_moment());
        let pauses = self.job.pauses && facts.is_complete();
        let paused = pauses.then(|| self.pause(budget));
        Finished { scanned: Scanned { facts, output, paused }, footprint, headers, saw_one_moment }
    }

    fn pause(self, budget: &Budget) -> Paused<C> {
        let (replica, end) = (self.job.replica.clone(), self.cursor.position());
        let can_go_on = self.tally.index().share() == KeyShare::ALL && !self.cursor.has_counted_undecided();
        let kept = budget.try_keep(self.memory.amount()).filter(|_| can_go_on);
        Paused { replica, end, reading: kept.map(|memory| Box::new(Self { memory, ..self })) }
    }
}

impl<C: Collector> Paused<C> {
    pub fn collector_mut(&mut self) -> Option<&mut C> {
        Some(&mut self.reading.as_mut()?.collector)
    }

    /// Gives the read to go on with, if it can. Either way, `bounds` may be lowered to where the next read should end.
    pub(super) fn resume(self, driver: &Driver<'_>, job: &Job, bounds: &mut Bounds) -> Option<Reading<C>> {
        // A read that stops short of the open transactions counts nothing as undecided, and so can be resumed in turn.
        if bounds.last_stable > self.end {
            bounds.high_watermark = bounds.last_stable;
        }
        let mut reading = *self.reading?;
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
