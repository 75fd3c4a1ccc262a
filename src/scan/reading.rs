//! One attempt at one replica: its cursor, its tally and the caller's collector.

use super::cursor::{Cursor, Event};
use super::inflating::Inflating;
use super::tally::Tally;
use super::{Collector, Job, ScanError};
use crate::keys::KeyShare;
use crate::model::{Bounds, ReplicaFacts};
use crate::source::{Chunk, Source, SourceError, SourceResult};

/// Retention that takes the start of the log this often, each time before it is fetched, outruns the read.
const MOST_LATE_STARTS: u32 = 10;

pub(super) struct Reading<'j, O> {
    pub job: &'j Job,
    pub cursor: Cursor<'j>,
    pub tally: Tally,
    collector: O,
    fetched_bytes: u64,
    late_starts: u32,
}

/// A read that has reached its end, and still has to be checked against the cleaner.
pub(super) struct Finished<O> {
    pub facts: ReplicaFacts,
    pub collector: O,
    pub saw_one_moment: bool,
}

impl<'j, O: Collector> Reading<'j, O> {
    pub fn new(source: &'j dyn Source, job: &'j Job, bounds: Bounds, share: KeyShare, collector: O) -> Self {
        let tally = Tally::new(job, bounds, share, source.now());
        let cursor = Cursor::new(source, &job.replica, bounds);
        Self { job, cursor, tally, collector, fetched_bytes: 0, late_starts: 0 }
    }

    /// The quick half of taking a response, after which the next fetch can be sent.
    pub fn advance<'a>(
        &mut self,
        source: &'j dyn Source,
        response: &'a SourceResult<Chunk>,
    ) -> Result<Vec<Event<'a>>, ScanError> {
        let has_begun = self.cursor.position() > self.cursor.bounds().log_start;
        match response {
            Ok(chunk) => {
                self.fetched_bytes += chunk.bytes.len() as u64;
                self.cursor.advance(chunk)
            }
            Err(SourceError::Damaged) => Ok(self.cursor.skip_damage(None)?.into_iter().collect()),
            // Retention has moved the log start while this read waited its turn. Nothing is counted yet.
            Err(SourceError::OutOfRange) if !has_begun && self.late_starts < MOST_LATE_STARTS => {
                let bounds = source.bounds_of(&self.job.replica)?;
                self.late_starts += 1;
                self.tally = Tally::new(self.job, bounds, self.tally.index().share(), source.now());
                self.cursor.start_again(bounds);
                Ok(Vec::new())
            }
            Err(error) => Err(error.clone().into()),
        }
    }

    pub fn take(&mut self, events: &[Event<'_>], inflating: &mut Inflating, has_spare_core: bool) {
        let Self { tally, collector, .. } = self;
        inflating.each(events, has_spare_core, |event, body, inflater| {
            tally.take(event, body, inflater, collector)
        });
    }

    pub fn finish(mut self) -> Finished<O> {
        self.collector.keys(self.tally.index());
        Finished {
            saw_one_moment: self.cursor.saw_one_moment(),
            facts: self.tally.finish(self.job, self.cursor.bounds(), self.fetched_bytes),
            collector: self.collector,
        }
    }
}
