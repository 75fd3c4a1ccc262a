//! Reads a group of one broker's replicas with shared fetches, each sent before the last is parsed.

use std::time::Duration;

use super::budget::{Budget, Lease};
use super::inflating::Inflating;
use super::lookahead::{Lookahead, Want};
use super::reading::{Finished, Reading};
use super::{KeyIndex, Observer, Setback, probes};
use crate::source::{Chunk, Fetch, Isolation, Pending, Source, SourceResult, Visibility};

const STALL_PAUSE: Duration = Duration::from_millis(125);
/// Finding that a log ends in a gap takes this many empty responses, with no need to wait between them.
const PROMPT_STALLS: u32 = 3;
/// For clocks that disagree.
const RETENTION_SLACK_MS: i64 = 250;

pub(super) type Outcome<O> = Result<Finished<O>, Setback>;

struct Slot<'j, 'b, O> {
    reading: Reading<'j, O>,
    lease: Lease<'b>,
}

/// One outcome for each reading, in order.
pub(super) fn read<O: Observer>(
    source: &dyn Source,
    budget: &Budget,
    readings: Vec<Reading<'_, O>>,
) -> Vec<Outcome<O>> {
    let jobs: Vec<_> = readings.iter().map(|reading| reading.job).collect();
    let mut slots: Vec<_> =
        readings.into_iter().map(|reading| Some(Slot { reading, lease: budget.lease() })).collect();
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
                    let offsets = slot.reading.cursor.position() - before;
                    slot.lease.advanced(offsets);
                    spans.extend(response.iter().map(|chunk| (i, offsets, chunk)));
                    parsed_later.push((i, events));
                }
                Err(setback) => (outcomes[i], slots[i]) = (Some(Err(setback)), None),
            }
        }
        if !was_ready {
            budget.fetched(source, responses.iter().flatten().map(|chunk| chunk.bytes.len() as u64).sum());
            lookahead.missed(spans);
        }
        in_flight = send(source, budget, &mut lookahead, &slots);
        for (i, events) in parsed_later {
            let Some(slot) = &mut slots[i] else { continue };
            slot.reading.take(&events, &mut inflating, core.is_another_free());
            if slot.reading.cursor.is_done() {
                outcomes[i] = slots[i].take().map(finish);
            } else if let Err(setback) =
                slot.lease.hold(KeyIndex::memory_for(slot.reading.tally.index().len()))
            {
                (outcomes[i], slots[i]) = (Some(Err(setback)), None);
            }
        }
    }
    // What is left had nothing to read.
    let all = slots.into_iter().zip(outcomes).filter_map(|(slot, outcome)| outcome.or(slot.map(finish)));
    let mut outcomes: Vec<_> = all.collect();
    for (outcome, job) in outcomes.iter_mut().zip(jobs) {
        if let Err(setback) = outcome.as_ref().map_or(Ok(()), |read| no_missed_tombstone(source, job, read)) {
            *outcome = Err(setback);
        }
    }
    mark_swaps(source, &mut outcomes);
    outcomes
}

fn finish<O: Observer>(slot: Slot<'_, '_, O>) -> Outcome<O> {
    slot.lease.keep_progress();
    Ok(slot.reading.finish())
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
    slots: &[Option<Slot<'_, '_, O>>],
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
    if walks().all(|walk| walk.stalls > PROMPT_STALLS) {
        source.sleep(STALL_PAUSE);
    }
    // A batch that fills a response by itself would leave every segment end in doubt.
    let bytes = walks().map(|walk| walk.largest_batch * 2).fold(budget.response_bytes, usize::max);
    let positions =
        unfinished.iter().map(|(_, r)| (r.job.replica.clone(), r.cursor.lead().next_offset())).collect();
    let pending = source.fetch(Fetch { isolation, positions, partition_bytes: bytes, total_bytes: bytes });
    Some(InFlight { asked: unfinished.iter().map(|(i, _)| *i).collect(), pending, was_ready: false })
}

/// A read that outlasts `delete.retention.ms` can see a value, and come too late for its tombstone. The
/// value is then gone as well, so the records before the last gap are counted again.
fn no_missed_tombstone<O>(source: &dyn Source, job: &super::Job, read: &Finished<O>) -> Result<(), Setback> {
    let took = source.now() - read.facts.read_at + RETENTION_SLACK_MS;
    let outlasted = job.delete_retention.is_some_and(|retention| took >= retention);
    let Some((offset, records)) = read.before_gap.filter(|_| outlasted && read.facts.is_complete()) else {
        return Ok(());
    };
    match probes::recount(source, &job.replica, read.facts.bounds.log_start, offset)? == records {
        true => Ok(()),
        false => Err(Setback::Swapped),
    }
}

/// A pass that ran between two responses has taken the first witness with it.
fn mark_swaps<O>(source: &dyn Source, outcomes: &mut [Outcome<O>]) {
    let in_doubt = outcomes.iter_mut().flatten().filter(|read| !read.saw_one_moment);
    let in_doubt: Vec<_> =
        in_doubt.filter_map(|read| Some((read.facts.witness()?, &mut read.facts))).collect();
    let witnesses: Vec<_> =
        in_doubt.iter().map(|(witness, facts)| (facts.replica.clone(), *witness)).collect();
    for ((_, facts), there) in in_doubt.into_iter().zip(probes::still_there(source, &witnesses)) {
        facts.cleaned_meanwhile = matches!(there, Ok(false));
    }
}
