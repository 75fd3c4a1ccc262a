//! One topic on the page: its logs as pictures, its tombstones, and its findings.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::findings::{self, FindingView};
use super::{Age, ago, shown};
use crate::agent::{ScanState, TopicStatus};
use crate::diagnose::cleaner::TombstoneState;
use crate::diagnose::{ReplicaReport, TopicReport};
use crate::model::Retention;
use crate::output::check::{strips, terminal};
use crate::output::style;
use crate::{Millis, text};

/// In the overview. A topic's own page has them all.
const MOST_LOGS: usize = 6;

pub(super) struct Card {
    pub name: String,
    pub verdict: &'static str,
    pub headline: String,
    pub settings: Vec<(&'static str, String)>,
    pub notes: Vec<String>,
    pub troubles: Vec<String>,
    pub logs: Vec<LogView>,
    pub more_logs: usize,
    pub tombstones: Vec<Part>,
    pub tombstone_note: String,
    pub findings: Vec<FindingView>,
}

pub(super) struct LogView {
    pub place: String,
    pub zones: Vec<Part>,
    /// Size, records, superseded records and dirty ratio.
    pub figures: [String; 4],
    pub age: Age,
}

/// A stretch of a bar.
pub(super) struct Part {
    pub kind: &'static str,
    pub percent: String,
    pub label: String,
}

impl Card {
    pub fn new(topic: &TopicStatus, in_full: bool, now: Millis) -> Self {
        let report = &topic.report;
        let mut replicas: Vec<_> = report.replicas.iter().collect();
        replicas.sort_by_key(|read| Reverse(read.counts.superseded));
        replicas.truncate(if in_full { usize::MAX } else { MOST_LOGS });
        replicas.sort_by_key(|read| (read.replica.partition, !read.is_primary));
        Self {
            name: shown(&report.name),
            verdict: report.verdict().into_str(),
            headline: match topic.freshness().state {
                ScanState::Queued => "It waits for its first read.".to_owned(),
                _ => terminal::headline(report),
            },
            settings: settings(topic),
            notes: notes(topic, now),
            troubles: troubles(topic),
            more_logs: report.replicas.len() - replicas.len(),
            logs: replicas.into_iter().map(|read| log(topic, read, now)).collect(),
            tombstones: tombstones(report),
            tombstone_note: tombstone_note(report, now),
            findings: findings::views(&report.findings, false),
        }
    }
}

fn settings(topic: &TopicStatus) -> Vec<(&'static str, String)> {
    let config = &topic.report.config;
    let all = [
        ("policy", config.policy.as_deref().map(shown)),
        ("segments roll after", config.roll_after.limit().map(text::span)),
        ("dirty ratio", config.dirty_ratio.map(|ratio| ratio.to_string())),
        ("min lag", config.min_lag.filter(|lag| *lag > 0).map(text::span)),
        ("max lag", config.max_lag.limit().map(text::span)),
        ("max stale", topic.max_stale.map(text::span)),
    ];
    all.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
}

fn notes(topic: &TopicStatus, now: Millis) -> Vec<String> {
    let compared = topic.comparison.iter().map(|last| {
        let summaries: Vec<_> = last.results.iter().map(|result| &*result.summary).collect();
        format!("Compared {}. {}", ago(now, last.at), summaries.join(" "))
    });
    let nudged = topic.nudging.iter().map(|nudging| match &nudging.problem {
        Some(problem) => format!("Not nudged: {problem}"),
        None => format!("Nudging is on, and has written {}.", text::count(nudging.markers, "marker")),
    });
    compared.chain(nudged).map(|note| shown(&note)).collect()
}

fn troubles(topic: &TopicStatus) -> Vec<String> {
    if let Some(failure) = &topic.failure {
        return vec![shown(failure)];
    }
    let mut by_reason = BTreeMap::<_, Vec<_>>::new();
    for unread in &topic.report.unread {
        by_reason.entry(&unread.reason).or_default().push(unread.partition);
    }
    let line =
        |(reason, partitions)| shown(&format!("Cannot read {}: {reason}", style::partitions(partitions)));
    by_reason.into_iter().map(line).collect()
}

fn log(topic: &TopicStatus, read: &ReplicaReport, now: Millis) -> LogView {
    let zones = read.zones.iter().map(|(zone, bytes)| {
        (zone.into_str(), *bytes, format!("{}: {}", zone.into_str(), text::size(*bytes)))
    });
    let broker = if read.is_primary { String::new() } else { format!(" on {}", read.replica.broker) };
    let freshness =
        topic.partitions.get(&read.replica.partition).copied().unwrap_or_else(|| topic.freshness());
    LogView {
        place: format!("{}{broker}", read.replica.partition),
        zones: bar(zones.collect()),
        figures: strips::figures(read),
        age: Age::new(freshness, now),
    }
}

fn tombstones(report: &TopicReport) -> Vec<Part> {
    let part = |(state, count): (TombstoneState, u64)| {
        (state.into_str(), count, format!("{} {}", text::number(count), state.into_str()))
    };
    bar(report.tombstones().into_iter().map(part).collect())
}

fn tombstone_note(report: &TopicReport, now: Millis) -> String {
    let retention = match report.config.delete_retention {
        Retention::For(span) => {
            format!("Each is kept for {} from the first pass that sees it.", text::span(span))
        }
        Retention::Forever => "They are kept for ever.".to_owned(),
        Retention::Unknown => "How long they are kept is not known.".to_owned(),
    };
    let oldest =
        report.primaries().flat_map(|read| read.tombstones.values()).filter_map(|state| state.oldest).min();
    let lag = report.primaries().filter_map(|read| read.tombstone_lag).max().filter(|lag| *lag > 0);
    let oldest = oldest.map(|at| format!(" The oldest was written {}.", ago(now, at)));
    let lag = lag.map(|lag| {
        format!(" The most overdue is {} past its horizon, and waits for a pass.", text::span(lag))
    });
    retention + &oldest.unwrap_or_default() + &lag.unwrap_or_default()
}

fn bar(mut parts: Vec<(&'static str, u64, String)>) -> Vec<Part> {
    parts.retain(|(_, size, _)| *size > 0);
    let total: u64 = parts.iter().map(|(_, size, _)| size).sum();
    let part = |(kind, size, label)| Part {
        kind,
        percent: format!("{:.2}", size as f64 * 100.0 / total as f64),
        label,
    };
    parts.into_iter().map(part).collect()
}
