//! One attempt at one replica: its cursor, its tally and the caller's observer.

use super::cursor::{Cursor, Event};
use super::facts::PartitionFacts;
use super::index::KeyShare;
use super::inflating::Inflating;
use super::tally::Tally;
use super::{Job, Observer, Setback, probes};
use crate::Offset;
use crate::source::{Bounds, Chunk, Source, SourceError, SourceResult};

/// Each costs a search, and a log with more is beyond help.
const MOST_DAMAGE: u32 = 100;

pub(super) struct Reading<'j, O> {
    pub job: &'j Job,
    pub cursor: Cursor,
    pub tally: Tally,
    observer: O,
    fetched_bytes: u64,
    damaged: u32,
    /// Records by their batch headers: in all, and up to the cursor's `read_before_gap`.
    header_records: (u64, u64),
}

/// A read that has reached its end, and still has to be checked against the cleaner.
pub(super) struct Finished<O> {
    pub facts: PartitionFacts,
    pub observer: O,
    pub saw_one_moment: bool,
    /// An offset and the records that were read below it, before a later response showed a gap.
    pub before_gap: Option<(Offset, u64)>,
}

impl<'j, O: Observer> Reading<'j, O> {
    pub fn new(source: &dyn Source, job: &'j Job, bounds: Bounds, share: KeyShare, observer: O) -> Self {
        let tally = Tally::new(job, bounds.log_start, share, source.now());
        let cursor = Cursor::new(bounds);
        Self { job, cursor, tally, observer, fetched_bytes: 0, damaged: 0, header_records: (0, 0) }
    }

    /// The quick half of taking a response, after which the next fetch can be sent.
    pub fn advance<'a>(
        &mut self,
        source: &dyn Source,
        response: &'a SourceResult<Chunk>,
    ) -> Result<Vec<Event<'a>>, Setback> {
        let resume = |damaged, end| {
            self.damaged += 1;
            match self.damaged {
                ..=MOST_DAMAGE => Ok(probes::first_readable(source, &self.job.replica, damaged, end)?),
                _ => Ok(end),
            }
        };
        let chunk = match response {
            Ok(chunk) => chunk,
            Err(SourceError::Damaged) => {
                return Ok(self.cursor.skip_damage(None, resume)?.into_iter().collect());
            }
            Err(error) => return Err(error.clone().into()),
        };
        self.fetched_bytes += chunk.bytes.len() as u64;
        let gap_before = self.cursor.read_before_gap();
        let events = self.cursor.advance(chunk, resume)?;
        if self.cursor.read_before_gap() != gap_before {
            self.header_records.1 = self.header_records.0;
        }
        for event in &events {
            if let Event::Batch(batch, _) = event {
                self.header_records.0 += u64::from(batch.count);
            }
        }
        Ok(events)
    }

    pub fn take(&mut self, events: &[Event<'_>], inflating: &mut Inflating, has_spare_core: bool) {
        let Self { tally, observer, .. } = self;
        inflating.each(events, has_spare_core, |event, body, inflater| {
            tally.take(event, body, inflater, observer)
        });
    }

    pub fn finish(mut self) -> Finished<O> {
        self.observer.keys(self.tally.index());
        Finished {
            saw_one_moment: self.cursor.saw_one_moment(),
            before_gap: self.cursor.read_before_gap().map(|offset| (offset, self.header_records.1)),
            facts: self.tally.finish(self.job, self.cursor.bounds(), self.fetched_bytes),
            observer: self.observer,
        }
    }
}
