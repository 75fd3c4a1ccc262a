//! What a report claims, each tried against the hidden state or against the log's future.

use std::cell::LazyCell;
use std::rc::Rc;

use super::history::{Clock, DAY, HOUR, MINUTE, span};
use super::trial::Trial;
use super::truth::{Superseded, Truth, offsets};
use crate::model::{Clears, Counts, Finding};
use crate::reference::{Broker, Log};

pub const COUNTS: &str = "counts are exact";
pub const POINT: &str = "the cleaner point lies in its range";
pub const RATIO: &str = "the dirty ratio lies in its range";
pub const NO_FALSE_STALL: &str = "a healthy cleaner is not called stalled";
pub const STALL_FOUND: &str = "a stalled cleaner is found";
pub const NOT_BEFORE: &str = "nothing goes before the time stated";
pub const NEEDS_WRITE: &str = "what needs a write or a change stays without one";

const EVER: i64 = 2_000 * DAY;

pub struct Broken {
    pub claim: &'static str,
    pub detail: String,
}

pub type Outcome = Result<(), String>;
type Claim = (&'static str, fn(&Trial) -> Outcome);

const CLAIMS: [Claim; 11] = [
    (COUNTS, counts_are_exact),
    ("a race loses no key and hides no old value", races_are_survived),
    (POINT, point_is_in_range),
    (RATIO, ratio_is_in_range),
    (NO_FALSE_STALL, |trial| ensure(trial.history.stalled || !trial.has("cleaner-stalled"), String::new)),
    (STALL_FOUND, stall_is_found),
    ("an error is true", super::clocks::errors_are_true),
    ("the cause is the true one", causes_are_true),
    (NOT_BEFORE, |trial| for_each_finding(trial, nothing_goes_early)),
    (NEEDS_WRITE, |trial| for_each_finding(trial, waiting_does_not_help)),
    ("what clears by itself does", |trial| for_each_finding(trial, waiting_helps)),
];

pub fn broken(trial: &Trial) -> impl Iterator<Item = Broken> {
    CLAIMS.into_iter().filter_map(|(claim, holds)| holds(trial).err().map(|detail| Broken { claim, detail }))
}

fn ensure(holds: bool, detail: impl FnOnce() -> String) -> Outcome {
    if holds { Ok(()) } else { Err(detail()) }
}

fn counts_are_exact(trial: &Trial) -> Outcome {
    if trial.raced {
        return Ok(());
    }
    let replica = trial.replica().ok_or("not read")?;
    let counts = Counts { markers: 0, ..replica.counts };
    ensure(counts == trial.truth.counts, || format!("{counts:?} for {:?}", trial.truth.counts))?;
    for (cause, count) in &replica.superseded_by_cause {
        let explained =
            trial.explained.iter().filter(|(_, why)| why.code.into_str() == cause.into_str()).count() as u64;
        ensure(*count == explained, || format!("{count} for {explained} under {}", cause.into_str()))?;
    }
    ensure(replica.superseded_by_cause.values().sum::<u64>() == counts.superseded, || {
        "causes do not add up".into()
    })?;

    let stamps = !matches!(trial.seen.config().broker(), Broker::Kafka2_8 | Broker::Redpanda);
    let mut states = [0; 4];
    for horizon in &trial.truth.horizons {
        states
            [horizon.map_or(if stamps { 0 } else { 3 }, |time| 1 + usize::from(time <= trial.seen.now()))] +=
            1;
    }
    ensure(replica.tombstones.into_array().map(|state| state.count) == states, || {
        format!("{:?} for {states:?}", replica.tombstones)
    })
}

fn races_are_survived(trial: &Trial) -> Outcome {
    let Some(replica) = trial.replica().filter(|_| trial.raced) else { return Ok(()) };
    let (end, last) = (replica.bounds.high_watermark, &trial.history.log);
    // A transaction that ends during the read may count as it ended.
    let ends = trial.states.iter().map(Log::high_watermark).filter(|decided_at| *decided_at >= end);
    let live: Vec<_> = ends.map(|at| Truth::of(&trial.history.written, end, at).counts.live_keys).collect();
    let (counts, is_trimmed) = (replica.counts, last.log_start_offset() > 0);
    ensure(is_trimmed || live.contains(&counts.live_keys), || format!("{counts:?} for {live:?} at {end}"))?;
    let left = Truth::of(last, end, end).counts.superseded;
    ensure(counts.superseded >= left, || format!("{counts:?}, and {left} are still superseded"))
}

/// Whether a statement is true of some state in which the log was read. A pass during the read shows only by
/// what it removes, so with nothing superseded there is no one state to hold it to.
fn holds_of_a_state(trial: &Trial, statement: impl Fn(&Log) -> bool) -> Outcome {
    let brought_up_to_date = |log: &Log| {
        let mut log = log.clone();
        log.advance(span(trial.seen.now() - log.now()));
        statement(&log)
    };
    let excused = || trial.report.counts.superseded == 0 || trial.states.iter().any(brought_up_to_date);
    ensure(statement(&trial.seen) || (trial.raced && excused()), String::new)
}

fn point_is_in_range(trial: &Trial) -> Outcome {
    let Some(range) = trial.replica().and_then(|replica| replica.cleaner_point.clone()) else {
        return Ok(());
    };
    holds_of_a_state(trial, |log| range.contains(&log.cleaner_point()))
}

fn ratio_is_in_range(trial: &Trial) -> Outcome {
    let Some(range) = trial.replica().and_then(|replica| replica.dirty_ratio.clone()) else { return Ok(()) };
    holds_of_a_state(trial, |log| range.contains(&log.dirty_ratio()))
}

/// A stall that keeps an old value must be named, or else the cause left open, given the evidence to date it.
fn stall_is_found(trial: &Trial) -> Outcome {
    let history = &trial.history;
    let is_datable = match trial.seen.config().broker() {
        // No response shows a roll there, so it is known only once the last write is older than a segment can be.
        Broker::Redpanda => {
            let closed_by =
                trial.seen.now().saturating_sub(history.grace).saturating_sub(trial.seen.limits().roll_ms);
            trial.seen.batches().all(|batch| batch.max_timestamp < closed_by)
        }
        _ => history.grace < MINUTE || history.writer.clock == Clock::Honest,
    };
    let Some(then) = history.a_grace_ago.as_ref().filter(|_| history.stalled && is_datable) else {
        return Ok(());
    };
    let mut healthy = healthy(then);
    healthy.set("cleanup.policy", "compact").unwrap();
    while healthy.clean().is_some() {}
    let left = offsets(&healthy);
    let is_overdue =
        trial.truth.superseded.iter().any(|old| !old.is_tombstone && !left.contains(&old.offset));
    ensure(!is_overdue || trial.has("cleaner-stalled") || trial.has("undetermined"), String::new)
}

fn causes_are_true(trial: &Trial) -> Outcome {
    let log = &trial.seen;
    // What is left once a healthy cleaner has done all that it would do now, under this ratio.
    let left_with = |ratio: Option<&str>| {
        let mut log = healthy(log);
        log.set("cleanup.policy", "compact").unwrap();
        ratio.into_iter().for_each(|ratio| log.set("min.cleanable.dirty.ratio", ratio).unwrap());
        (std::iter::from_fn(|| log.clean()).count() > 0, offsets(&log))
    };
    let (as_set, at_any_ratio) =
        (LazyCell::new(|| left_with(None)), LazyCell::new(|| left_with(Some("0")).1));
    trial.explained.iter().try_for_each(|(old, why)| {
        let (segment, stable) = (log.segment_of(old.by), log.last_stable_offset());
        let holds = match why.code.into_str() {
            // On Redpanda it rests on the first timestamp, as the finding says, and that may have been ahead.
            "active-segment"
                if log.config().broker() == Broker::Redpanda
                    && trial.history.writer.clock == Clock::Erratic =>
            {
                true
            }
            "active-segment" => segment + 1 == log.segments().len(),
            "open-transaction" | "hung-transaction" => {
                stable < log.high_watermark() && segment >= log.segment_of(stable)
            }
            "min-lag" => old.is_tombstone || at_any_ratio.contains(&old.offset),
            "dirty-ratio" => old.is_tombstone || as_set.1.contains(&old.offset),
            "future-timestamp" => log.batches().any(|batch| batch.max_timestamp > log.now()),
            "cleaner-stalled" | "awaiting-cleaner" => as_set.0 && !at_any_ratio.contains(&old.offset),
            _ => true,
        };
        ensure(holds, || format!("{} for {old:?}", why.code.into_str()))
    })
}

type AboutFinding = fn(&Trial, &Finding, &[Superseded]) -> Outcome;

/// For each finding of `check`, and each of `explain`, with the records that it speaks of.
fn for_each_finding(trial: &Trial, holds: AboutFinding) -> Outcome {
    let of = |wanted: &dyn Fn(&Finding) -> bool| -> Vec<_> {
        trial.explained.iter().filter(|(_, why)| wanted(why)).map(|(old, _)| *old).collect()
    };
    let of_check = trial.report.findings.iter().map(|finding| (finding, of(&|why| why.code == finding.code)));
    let of_explain = trial
        .explained
        .chunk_by(|a, b| Rc::ptr_eq(&a.1, &b.1))
        .map(|alike| (&*alike[0].1, alike.iter().map(|one| one.0).collect()));
    of_check.chain(of_explain).filter(|(_, records)| !records.is_empty()).try_for_each(
        |(finding, records)| {
            holds(trial, finding, &records)
                .map_err(|detail| format!("{} {:?}: {detail}", finding.code.into_str(), finding.clears))
        },
    )
}

fn nothing_goes_early(trial: &Trial, finding: &Finding, records: &[Superseded]) -> Outcome {
    let Some(time) = finding.not_before else { return Ok(()) };
    let mut log = healthy(&trial.history.log);
    // Only the ratio's time is on condition that nothing more is written.
    for step in (0..3).filter(|_| finding.code.into_str() != "dirty-ratio") {
        log.run_for(span((time - 1 - log.now()) / 2));
        log.put(format!("new-{step}"), [0; 200]).unwrap();
    }
    log.run_for(span(time - 1 - log.now()));
    values_stay(&log, records)
}

fn waiting_does_not_help(trial: &Trial, finding: &Finding, records: &[Superseded]) -> Outcome {
    if !matches!(finding.clears, Clears::NeedsWrite | Clears::NeedsAction) {
        return Ok(());
    }
    let mut log = if finding.clears == Clears::NeedsWrite {
        healthy(&trial.history.log)
    } else {
        trial.history.log.clone()
    };
    if finding.clears == Clears::NeedsAction {
        // These are faults to mend, whatever retention may take in the meantime.
        log.set("cleanup.policy", "compact").unwrap();
    }
    log.run_for(span(EVER));
    values_stay(&log, records)
}

/// A superseded tombstone may go at its horizon, whatever holds back the record after it.
fn values_stay(log: &Log, records: &[Superseded]) -> Outcome {
    let left = offsets(log);
    let gone = records.iter().find(|old| !old.is_tombstone && !left.contains(&old.offset));
    ensure(gone.is_none(), || format!("{gone:?} went"))
}

fn waiting_helps(trial: &Trial, finding: &Finding, records: &[Superseded]) -> Outcome {
    if finding.clears != Clears::ByItself {
        return Ok(());
    }
    let mut log = healthy(&trial.history.log);
    log.run_for(span(HOUR / 4));
    // The coordinator ends a transaction that its producer has left open.
    let open: Vec<_> = log
        .producers()
        .active
        .iter()
        .filter(|(_, state)| state.open_since.is_some())
        .map(|(id, _)| *id)
        .collect();
    open.into_iter().for_each(|producer| _ = log.abort(producer as u32).unwrap());
    log.run_for(span(EVER));
    let left = offsets(&log);
    let stayed = records.iter().find(|old| left.contains(&old.offset));
    ensure(stayed.is_none(), || format!("{stayed:?} stayed"))
}

fn healthy(log: &Log) -> Log {
    let mut log = log.clone();
    log.set_stalled(false);
    log
}
