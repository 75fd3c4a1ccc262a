//! Reads a group of one broker's replicas with shared fetches, each sent before the last is parsed.

use std::time::Duration;

use super::budget::{Budget, Lease};
use super::inflating::Inflating;
use super::lookahead::{Lookahead, Want};
use super::reading::{Finished, Reading};
use super::{Collector, ScanError, missed_delete, spot_checks};
use crate::keys::KeyIndex;
use crate::model::{Software, Visibility};
use crate::source::{Chunk, Fetch, Isolation, Pending, Source, SourceResult};

const STALL_PAUSE: Duration = Duration::from_millis(125);
/// A broker that had nothing ready is asked again this often before there is a pause between fetches.
const PROMPT_STALLS: u32 = 3;

pub(super) type Outcome<O> = Result<Finished<O>, ScanError>;

pub(super) struct Driver<'j> {
    pub source: &'j dyn Source,
    pub budget: &'j Budget,
}

struct Slot<'j, O> {
    reading: Reading<'j, O>,
    lease: Lease<'j>,
}

impl<'j> Driver<'j> {
    /// One outcome for each reading, in order.
    pub fn read<O: Collector>(&self, readings: Vec<Reading<'j, O>>) -> Vec<Outcome<O>> {
        let mut outcomes = self.drive(readings, |Slot { mut reading, lease }| {
            if let Some(below) = missed_delete::in_doubt_below(&reading, self.source.now()) {
                reading = missed_delete::rule_out(self, reading, below)?;
            }
            lease.keep_progress();
            Ok(reading.finish())
        });
        mark_swaps(self.source, &mut outcomes);
        outcomes
    }

    /// Takes one reading to its target, and no further step.
    pub fn read_to_end<'r, O: Collector>(&self, reading: Reading<'r, O>) -> Result<Reading<'r, O>, ScanError>
    where
        'j: 'r,
    {
        let driver = Driver { source: self.source, budget: self.budget };
        driver.drive(vec![reading], |slot| Ok(slot.reading)).pop().unwrap_or(Err(ScanError::Cancelled))
    }

    /// Calls `at_end` as soon as a reading is done, so that its memory is free for the others.
    fn drive<O: Collector, T>(
        &self,
        readings: Vec<Reading<'j, O>>,
        at_end: impl Fn(Slot<'j, O>) -> Result<T, ScanError>,
    ) -> Vec<Result<T, ScanError>> {
        let Self { source, budget } = *self;
        // A reading that goes on has paid for the keys that it holds already.
        let start =
            |reading: Reading<'j, O>| Some(Slot { lease: budget.lease(key_memory(&reading)), reading });
        let mut slots: Vec<_> = readings.into_iter().map(start).collect();
        let mut outcomes: Vec<_> = slots.iter().map(|_| None).collect();
        let mut inflating = Inflating::default();
        let core = budget.core();
        let mut lookahead = Lookahead::default();

        let mut in_flight = send(source, budget, &mut lookahead, &slots);
        while let Some(InFlight { asked, pending, was_ready }) = in_flight {
            let responses = pending();
            let (mut parsed_later, mut spans) = (Vec::new(), Vec::new());
            for (i, response) in asked.into_iter().zip(&responses) {
                let Some(slot) = &mut slots[i] else { continue };
                let before = slot.reading.cursor.position();
                match slot.reading.advance(source, response) {
                    Ok(events) => {
                        let offsets = (slot.reading.cursor.position() - before).max(0);
                        slot.lease.advanced(offsets);
                        spans.extend(response.iter().map(|chunk| (i, offsets, chunk)));
                        parsed_later.push((i, events));
                    }
                    Err(scan_error) => (outcomes[i], slots[i]) = (Some(Err(scan_error)), None),
                }
            }
            if !was_ready {
                let bytes = responses.iter().flatten().map(|chunk| chunk.bytes.len() as u64).sum();
                budget.fetched(source, bytes);
                lookahead.missed(spans);
            }
            if let Some(reason) = budget.reason_to_stop(source) {
                for (slot, outcome) in slots.iter_mut().zip(&mut outcomes) {
                    if slot.take_if(|slot| !slot.reading.cursor.is_done()).is_some() {
                        *outcome = Some(Err(reason.clone()));
                    }
                }
            }
            in_flight = send(source, budget, &mut lookahead, &slots);
            for (i, events) in parsed_later {
                let Some(slot) = &mut slots[i] else { continue };
                slot.reading.take(&events, &mut inflating, core.is_another_free());
                if slot.reading.cursor.is_done() {
                    outcomes[i] = slots[i].take().map(&at_end);
                } else if let Err(scan_error) = slot.lease.hold(key_memory(&slot.reading)) {
                    (outcomes[i], slots[i]) = (Some(Err(scan_error)), None);
                }
            }
        }
        // What is left had nothing to read.
        slots.into_iter().zip(outcomes).filter_map(|(slot, outcome)| outcome.or(slot.map(&at_end))).collect()
    }
}

fn key_memory<O>(reading: &Reading<'_, O>) -> usize {
    KeyIndex::memory_for(reading.tally.index().len())
}

struct InFlight {
    /// The slot of each response.
    asked: Vec<usize>,
    pending: Pending<Vec<SourceResult<Chunk>>>,
    /// It was fetched ahead, and has been paid for.
    was_ready: bool,
}

/// A request has one isolation level, so readings at the other wait their turn.
fn send<O>(
    source: &dyn Source,
    budget: &Budget,
    lookahead: &mut Lookahead,
    slots: &[Option<Slot<'_, O>>],
) -> Option<InFlight> {
    let readings = slots.iter().enumerate().filter_map(|(i, slot)| Some((i, &slot.as_ref()?.reading)));
    let mut unfinished: Vec<_> = readings.filter(|(_, reading)| !reading.cursor.is_done()).collect();
    let isolation = unfinished.first()?.1.cursor.isolation();
    unfinished.retain(|(_, reading)| reading.cursor.isolation() == isolation);

    if isolation == Isolation::Committed && source.cluster().visibility == Visibility::Batches {
        let wants = unfinished.iter().map(|&(slot, Reading { job, cursor, .. })| Want {
            slot,
            replica: &job.replica,
            offset: cursor.lead().next_offset(),
            end: cursor.bounds().last_stable,
        });
        let ready = lookahead.take(source, budget, &wants.collect::<Vec<_>>());
        if !ready.is_empty() {
            let (asked, chunks) = ready.into_iter().map(|(slot, chunk)| (slot, Ok(chunk))).unzip();
            return Some(InFlight { asked, pending: Box::new(|| chunks), was_ready: true });
        }
    }

    let walks = || unfinished.iter().map(|(_, reading)| reading.cursor.lead());
    // The first partition of a request is always served, unless the broker has nothing ready.
    if walks().next().is_some_and(|walk| walk.stalls > PROMPT_STALLS) {
        source.sleep(STALL_PAUSE);
    }
    // A batch that fills a response by itself would leave every segment end in doubt.
    let bytes = walks().map(|walk| walk.largest_batch * 2).fold(budget.response_bytes, usize::max);
    let positions =
        unfinished.iter().map(|(_, r)| (r.job.replica.clone(), r.cursor.lead().next_offset())).collect();
    // Kafka passes on what a partition leaves of the budget. Redpanda charges each its whole cap beforehand.
    let shared_by = if source.cluster().software == Software::Redpanda { unfinished.len() } else { 1 };
    let partition_bytes = bytes / shared_by;
    let pending = source.fetch(Fetch { isolation, positions, partition_bytes, total_bytes: bytes });
    Some(InFlight { asked: unfinished.iter().map(|(i, _)| *i).collect(), pending, was_ready: false })
}

/// A pass that ran between two responses has taken the first witness with it.
fn mark_swaps<O>(source: &dyn Source, outcomes: &mut [Outcome<O>]) {
    let in_doubt = outcomes.iter_mut().flatten().filter(|read| !read.saw_one_moment);
    let in_doubt: Vec<_> =
        in_doubt.filter_map(|read| Some((read.facts.witness()?, &mut read.facts))).collect();
    let witnesses: Vec<_> =
        in_doubt.iter().map(|(witness, facts)| (facts.replica.clone(), *witness)).collect();
    for ((_, facts), there) in in_doubt.into_iter().zip(spot_checks::still_there(source, &witnesses)) {
        facts.cleaned_meanwhile = matches!(there, Ok(false));
    }
}
