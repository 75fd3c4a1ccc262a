//! Reads a group of one broker's replicas with shared fetches, each sent before the last is parsed.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::lookahead::{Lookahead, Want};
use super::parse_ahead::ParseAhead;
use super::reading::{Finished, Reading};
use super::{Budget, Collector, ScanError, missed_delete, spot_checks};
use crate::model::{Dialect, Visibility};
use crate::source::{Chunk, Fetch, Isolation, Pending, Source, SourceResult};

const STALL_PAUSE: Duration = Duration::from_millis(125);
/// A broker that had nothing ready is asked again this often before there is a pause between fetches.
const PROMPT_STALLS: u32 = 3;

#[derive(Clone, Copy)]
pub(super) struct Driver<'a> {
    pub source: &'a dyn Source,
    pub budget: &'a Budget,
}

impl Driver<'_> {
    /// One result for each reading, in order.
    pub fn read<C: Collector>(&self, readings: Vec<Reading<C>>) -> Vec<Result<Finished<C>, ScanError>> {
        let mut results =
            self.drive(readings, |reading| missed_delete::rule_out(self, reading)?.finish(self));
        note_passes(self.source, &mut results);
        results
    }

    /// Takes one reading to its target, and no further step.
    pub fn read_to_end<C: Collector>(&self, reading: Reading<C>) -> Result<Reading<C>, ScanError> {
        self.drive(vec![reading], Ok).pop().unwrap_or(Err(ScanError::Cancelled))
    }

    /// Calls `at_end` as soon as a reading is done, so that its memory is free for the others.
    fn drive<C: Collector, T>(
        &self,
        readings: Vec<Reading<C>>,
        at_end: impl Fn(Reading<C>) -> Result<T, ScanError>,
    ) -> Vec<Result<T, ScanError>> {
        let Self { source, budget } = *self;
        if let Some(reason) = budget.reason_to_stop(source) {
            return readings.iter().map(|_| Err(reason.clone())).collect();
        }
        let _busy = budget.take_threads(readings.iter().map(|one| one.counters.len()).max().unwrap_or(1));
        let mut readings: Vec<_> = readings.into_iter().map(Some).collect();
        let mut results: Vec<_> = readings.iter().map(|_| None).collect();
        let mut ahead = ParseAhead::default();
        let mut lookahead = Lookahead::default();

        let mut in_flight = send(source, budget, &mut lookahead, &readings);
        while let Some(InFlight { asked, pending, was_ready }) = in_flight {
            let responses = pending();
            let (mut parsed_later, mut spans) = (Vec::new(), Vec::new());
            let stop = budget.reason_to_stop(source);
            for (i, response) in asked.into_iter().zip(&responses) {
                let Some(reading) = &mut readings[i] else { continue };
                let before = reading.offsets_read();
                let events = reading.advance(source, response);
                let offsets = reading.offsets_read() - before;
                budget.progress.read_offsets.fetch_add(offsets, Relaxed);
                spans.extend(response.iter().map(|chunk| (i, offsets as i64, chunk)));
                let stop = stop.clone().filter(|_| !reading.cursor.is_done());
                parsed_later.push((i, stop.map_or(events, Err)));
            }
            for (i, _) in parsed_later.iter().filter(|(_, events)| events.is_err()) {
                self.abandon(readings[*i].take());
            }
            if !was_ready {
                let bytes = responses.iter().flatten().map(|chunk| chunk.bytes.len() as u64).sum();
                budget.progress.fetched_bytes.fetch_add(bytes, Relaxed);
                lookahead.missed(spans);
            }
            in_flight = send(source, budget, &mut lookahead, &readings);
            for (i, events) in parsed_later {
                let is_done = events.and_then(|events| {
                    let reading = readings[i].as_mut().ok_or(ScanError::Cancelled)?;
                    reading.take(&events, &mut ahead, self).map(|()| reading.cursor.is_done())
                });
                match is_done {
                    Ok(false) => {}
                    Ok(true) => results[i] = readings[i].take().map(&at_end),
                    Err(error) => {
                        self.abandon(readings[i].take());
                        results[i] = Some(Err(error));
                    }
                }
            }
        }
        // The readings that are left had nothing to read.
        readings.into_iter().zip(results).filter_map(|(left, result)| result.or(left.map(&at_end))).collect()
    }

    /// What it has read will have to be read again.
    fn abandon<C: Collector>(&self, reading: Option<Reading<C>>) {
        self.budget.progress.add_to_total(reading.map_or(0, |reading| reading.offsets_read()));
    }
}

struct InFlight {
    /// For each response, the number of its reading.
    asked: Vec<usize>,
    pending: Pending<Vec<SourceResult<Chunk>>>,
    /// It was fetched ahead, and its bytes have been counted.
    was_ready: bool,
}

/// A request has one isolation level, so readings at the other wait their turn.
fn send<C>(
    source: &dyn Source,
    budget: &Budget,
    lookahead: &mut Lookahead,
    readings: &[Option<Reading<C>>],
) -> Option<InFlight> {
    let readings = readings.iter().enumerate().filter_map(|(i, reading)| Some((i, reading.as_ref()?)));
    let mut unfinished: Vec<_> = readings.filter(|(_, reading)| !reading.cursor.is_done()).collect();
    let isolation = unfinished.first()?.1.cursor.isolation();
    unfinished.retain(|(_, reading)| reading.cursor.isolation() == isolation);

    if isolation == Isolation::Committed && source.cluster().visibility == Visibility::Batches {
        let wants = unfinished.iter().map(|&(reading, Reading { job, cursor, .. })| Want {
            reading,
            replica: &job.replica,
            offset: cursor.lead().next_offset(),
            end: cursor.bounds().last_stable,
        });
        let ready = lookahead.take(source, budget, &wants.collect::<Vec<_>>());
        if !ready.is_empty() {
            let (asked, chunks) = ready.into_iter().map(|(reading, chunk)| (reading, Ok(chunk))).unzip();
            return Some(InFlight { asked, pending: Box::new(|| chunks), was_ready: true });
        }
    }

    let walks = || unfinished.iter().map(|(_, reading)| reading.cursor.lead());
    // The first partition of a request is always served, unless the broker has nothing ready.
    if walks().next().is_some_and(|walk| walk.stalls > PROMPT_STALLS) {
        source.sleep(STALL_PAUSE);
    }
    // A batch that fills a response by itself would leave every segment end in doubt.
    let bytes = walks().map(|walk| walk.largest_batch * 2).fold(budget.response_bytes(), usize::max);
    let positions =
        unfinished.iter().map(|(_, r)| (r.job.replica.clone(), r.cursor.lead().next_offset())).collect();
    // Kafka passes on what a partition leaves of the budget. Redpanda charges each its whole cap beforehand.
    let shared_by = if source.cluster().dialect == Dialect::Redpanda { unfinished.len() } else { 1 };
    let partition_bytes = bytes / shared_by;
    let pending = source.fetch(Fetch { isolation, positions, partition_bytes, total_bytes: bytes });
    Some(InFlight { asked: unfinished.iter().map(|(i, _)| *i).collect(), pending, was_ready: false })
}

/// A pass of the cleaner between two responses has removed the first witness.
fn note_passes<C: Collector>(source: &dyn Source, results: &mut [Result<Finished<C>, ScanError>]) {
    let in_doubt =
        results.iter_mut().flatten().filter(|read| !read.saw_one_moment).map(|read| &mut read.counted.facts);
    let (witnesses, in_doubt): (Vec<_>, Vec<_>) =
        in_doubt.filter_map(|facts| Some(((facts.replica.clone(), facts.witness()?), facts))).unzip();
    for (facts, is_there) in in_doubt.into_iter().zip(spot_checks::still_there(source, &witnesses)) {
        facts.cleaned_meanwhile = matches!(is_there, Ok(false));
    }
}
