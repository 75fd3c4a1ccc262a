//! What can be said of a Redpanda log. Its responses span segments, so a scanned "segment" is only a run of
//! batches, and leader epochs, sizes and times have to stand in for the real ends.

use super::kafka::CLOCK_SKEW;
use super::{Doubt, Log, LogView, Obstacle, Waited, Zone};
use crate::Millis;
use crate::model::{Retention, Segment, Storage};

/// Redpanda varies a segment's size by up to 5%.
const JITTER: f64 = 0.05;

pub(super) fn view(log: &Log<'_>) -> LogView {
    let runs = &log.facts.segments;
    let never_cleaned = is_untouched(log, runs);
    // Each batch carries its Raft term as the leader epoch, and a new term always rolls the segment.
    let term = runs.iter().map(|run| run.leader_epoch).fold(log.facts.replica.leader_epoch, Option::max);
    let is_of_past_term = |run: &Segment| run.leader_epoch.is_some() && run.leader_epoch < term;
    let of_this_term = &runs[runs.partition_point(is_of_past_term)..];
    let active = only_segment(log, of_this_term).filter(|_| is_untouched(log, of_this_term));
    let mut bytes_after = log.facts.bytes();
    let judge = |run: &Segment| {
        bytes_after -= run.bytes;
        let closed_by_size =
            log.topic.segment_bytes.is_some_and(|size| bytes_after as f64 > size as f64 * (1.0 + JITTER));
        let has_rolled = closed_by_size || is_of_past_term(run);
        match active.filter(|_| !is_of_past_term(run)) {
            Some(hold) => (Zone::Active, hold),
            None => match hold(log, run, has_rolled, never_cleaned) {
                hold @ (Obstacle::Transaction { .. } | Obstacle::MinLag { .. }) => (Zone::HeldBack, hold),
                hold @ Obstacle::Nothing(_) => (Zone::Dirty, hold),
                hold => (Zone::Unsure, hold),
            },
        }
    };
    LogView {
        cleaner_point: None,
        dirty_ratio: None,
        may_stop_short: false,
        segments: runs.iter().map(judge).collect(),
    }
}

/// Whether these last runs of the log lack no offset but the fence that each transaction takes.
fn is_untouched(log: &Log<'_>, runs: &[Segment]) -> bool {
    let missing: u64 = runs.iter().map(|run| run.missing_offsets).sum();
    !log.facts.ends_in_gap() && missing <= runs.iter().map(|run| run.transactions).sum()
}

/// Whether the runs of the present term are too small and too young to have rolled.
fn only_segment(log: &Log<'_>, runs: &[Segment]) -> Option<Obstacle> {
    let first = runs
        .first()
        .filter(|first| (0..=log.now.saturating_add(CLOCK_SKEW)).contains(&first.first_timestamp))?;
    // A broker's own time overrules a first timestamp that was ahead.
    let opened = first.first_timestamp.min(first.first_broker_time.unwrap_or(log.now));
    let bytes: u64 = runs.iter().map(|run| run.bytes).sum();
    let is_small = (bytes as f64) < log.topic.segment_bytes? as f64 * (1.0 - JITTER);
    let rolls_at = match log.topic.roll_after {
        Retention::Unknown => return None,
        roll_after => roll_after.limit().map(|age| opened.saturating_add(age)),
    };
    let is_young = rolls_at.is_none_or(|time| time > log.now);
    let then_cleaned = runs.len() == log.facts.segments.len() || log.topic.dirty_ratio == Some(0.0);
    (is_small && is_young).then_some(Obstacle::Active { rolls_at, then_cleaned })
}

/// A pass over unique keys leaves no trace, so only what follows the first replacement is surely dirty.
fn least_dirty_ratio(log: &Log<'_>) -> f64 {
    let runs = log.facts.segments.iter().skip_while(|run| run.replacements.is_none()).skip(1);
    let dirty: u64 = runs.map(|run| run.bytes).sum();
    let active = log.topic.segment_bytes.map_or(f64::INFINITY, |size| size as f64 * (1.0 + JITTER));
    (dirty as f64 - active) / log.facts.bytes() as f64
}

/// `has_rolled` says that size or an election has closed the run's segment.
fn hold(log: &Log<'_>, run: &Segment, has_rolled: bool, never_cleaned: bool) -> Obstacle {
    let (Some(ratio), Some(min_lag)) = (log.topic.dirty_ratio, log.topic.min_lag) else {
        return Obstacle::Undetermined(Doubt::Settings);
    };
    let bounds = log.facts.bounds;
    let replacements = run.replacements.as_ref();
    let then_cleaned = ratio == 0.0 && log.topic.roll_after.limit().is_some();
    if replacements.map_or(run.first_offset, |r| r.first_offset) >= bounds.last_stable {
        return Obstacle::Transaction { then_cleaned };
    }
    let of_age = replacements
        .and_then(|r| r.earliest)
        .filter(|_| (run.last_broker_time.is_none() || run.broker_timed) && !run.has_untimed);
    if let Some(until) =
        of_age.map(|time| time.saturating_add(min_lag)).filter(|time| min_lag > 0 && *time > log.now)
    {
        return Obstacle::MinLag { until, then_cleaned };
    }

    // Redpanda rolls by its own clock, so a producer's timestamp never shows that a segment has closed.
    let roll_after = log.topic.roll_after.limit().filter(|_| run.broker_timed);
    let closed_at = roll_after.map(|age| run.max_timestamp.saturating_add(age));
    let newest = || log.facts.segments.iter().map(|run| run.max_timestamp).max().unwrap_or(0);
    let free_by = |time: Millis| min_lag == 0 || newest().saturating_add(min_lag) <= time;
    let ungated = (ratio == 0.0 || (never_cleaned && least_dirty_ratio(log) >= ratio))
        && log.topic.storage == Storage::Local;
    let is_closed = has_rolled || closed_at.is_some_and(|time| time <= log.now);
    if !(ungated && is_closed && free_by(log.now) && bounds.last_stable == bounds.high_watermark) {
        return Obstacle::Undetermined(Doubt::Segments);
    }
    let then = log.now.saturating_sub(log.grace);
    let undisturbed = free_by(then) && log.facts.segments.iter().all(|run| run.held_until < Some(then));
    // An election carries no time, but it came before the batches of the next term.
    let is_followed = log.facts.segments.last().is_some_and(|last| last.first_offset > run.last_offset);
    let closed_then = closed_at.is_some_and(|time| time <= then);
    Obstacle::Nothing(Waited {
        if_unchanged: undisturbed && (has_rolled || closed_then),
        by_producers: undisturbed && has_rolled && is_followed && (1..=then).contains(&newest()),
        by_broker: undisturbed && closed_then,
    })
}
