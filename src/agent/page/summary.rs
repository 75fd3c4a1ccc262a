//! The cluster as a whole: its name, the headline and the totals.

use strum::VariantArray;

use super::shown;
use crate::agent::{ScanState, Status};
use crate::diagnose::{Space, Verdict};
use crate::model::{Counts, Origin, Severity};
use crate::text;

pub(super) struct Tile {
    pub figure: String,
    pub label: &'static str,
    pub detail: String,
    pub is_alarming: bool,
}

pub(super) fn cluster(status: &Status) -> String {
    match status.cluster.as_ref().map(|cluster| &cluster.origin) {
        Some(Origin::Brokers { bootstrap, .. }) => shown(bootstrap),
        Some(Origin::Directory(path)) => shown(&path.to_string_lossy()),
        Some(Origin::Reference) => "a simulated cluster".to_owned(),
        None => "not connected".to_owned(),
    }
}

pub(super) fn headline(status: &Status) -> (Verdict, String) {
    let verdicts: Vec<_> = status.topics.iter().map(|topic| topic.report.verdict()).collect();
    let all = text::count(verdicts.len() as u64, "topic");
    let with = |verdict| verdicts.iter().filter(|other| **other == verdict).count();
    let worst = verdicts.iter().copied().max().unwrap_or(Verdict::Unknown);
    let broker_fault = status.findings.iter().any(|finding| finding.severity >= Severity::Warning);
    match (worst, with(worst)) {
        _ if status.outage.is_some() => (Verdict::Unknown, "The cluster cannot be read".to_owned()),
        _ if status.effort.rounds == 0 => (Verdict::Unknown, "Looking for topics".to_owned()),
        (Verdict::Problem, 1) => (worst, format!("1 of {all} needs attention")),
        (Verdict::Problem, count) => (worst, format!("{count} of {all} need attention")),
        _ if broker_fault => (Verdict::Problem, "The cleaner's log shows a problem".to_owned()),
        (_, 0) => (worst, "No compacted topic is selected".to_owned()),
        (Verdict::Unknown, count) => (worst, format!("{count} of {all} not read in full")),
        _ => (worst, format!("No problem in {all}")),
    }
}

pub(super) fn effort(status: &Status) -> String {
    let interval = text::span(text::millis(status.config.interval));
    format!("Rounds are {interval} apart, and have fetched {}.", text::size(status.effort.fetched_bytes))
}

pub(super) fn tiles(status: &Status) -> Vec<Tile> {
    let primaries = || status.topics.iter().flat_map(|topic| topic.report.primaries());
    if primaries().next().is_none() {
        return Vec::new();
    }
    let sum = |of: fn(&Counts) -> u64| text::number(primaries().map(|read| of(&read.counts)).sum());
    let in_state = |state| status.partitions_in(state);
    let partitions: usize = status.topics.iter().map(|topic| topic.partitions.len()).sum();
    let others = ScanState::VARIANTS[1..].iter().filter(|state| in_state(**state) > 0);
    let others: Vec<_> =
        others.map(|state| format!("{} {}", text::number(in_state(*state)), state.into_str())).collect();
    let oldest = match primaries().filter_map(|read| read.oldest_superseded).min() {
        Some(at) => format!("the oldest has waited {}", text::span(status.at.saturating_sub(at))),
        None => "none is readable".to_owned(),
    };
    let lag = match primaries().filter_map(|read| read.tombstone_lag).max() {
        Some(lag @ 1..) => format!("up to {} past their horizon", text::span(lag)),
        Some(_) => "none is past its horizon".to_owned(),
        None => "the brokers show no horizons".to_owned(),
    };
    let records = format!("in {} records", sum(|counts| counts.records));
    let current =
        format!("{} of {}", text::number(in_state(ScanState::Current)), text::number(partitions as u64));
    let others = if others.is_empty() { "as of the last round".to_owned() } else { others.join(", ") };
    let tile = |figure, label, detail| Tile { figure, label, detail, is_alarming: false };
    let first = match Space::sum(primaries().map(|read| read.space)) {
        Some(space) => {
            let keys = sum(|counts| counts.live_keys);
            let detail = format!("of {}, with {keys} live keys", text::size(space.total()));
            tile(text::size(space.reclaimable), "reclaimable", detail)
        }
        None => tile(sum(|counts| counts.live_keys), "live keys", records),
    };
    vec![
        first,
        tile(sum(|counts| counts.superseded), "superseded records", oldest),
        tile(sum(|counts| counts.tombstones), "tombstones", lag),
        Tile { is_alarming: in_state(ScanState::Failed) > 0, ..tile(current, "partitions current", others) },
    ]
}
