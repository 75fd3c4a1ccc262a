//! One topic on the page: its findings, its trends, its logs as pictures, and its tombstones.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::bar::{Bar, Part};
use super::chart::Chart;
use super::findings::{self, FindingView};
use super::moment::{Age, Moment};
use super::terms::Term;
use super::tombstones::TombstonesView;
use super::{Context, shown};
use crate::agent::history::Figure;
use crate::agent::{ScanState, TopicStatus};
use crate::diagnose::ReplicaReport;
use crate::diagnose::cleaner::Zone;
use crate::output::check::{strips, terminal};
use crate::output::style;
use crate::{Millis, text};

/// In the overview. A topic's own page has them all.
const MOST_LOGS: usize = 6;

pub(super) struct Card {
    pub name: String,
    pub link: String,
    pub verdict: Term,
    pub headline: String,
    pub settings: Vec<(&'static str, String)>,
    /// When the topic was compared with its expectation, and what came of that.
    pub comparison: Option<(Moment, String)>,
    pub nudging: Option<String>,
    pub troubles: Vec<String>,
    pub findings: Vec<FindingView>,
    pub logs: Vec<LogView>,
    pub more_logs: usize,
    /// Only on a topic's own page, as are the tombstones.
    pub charts: Vec<Chart>,
    pub tombstones: Option<TombstonesView>,
}

pub(super) struct LogView {
    pub place: String,
    pub zones: Bar,
    /// Each with its heading.
    pub figures: Vec<(&'static str, String)>,
    pub age: Age,
}

impl Card {
    pub fn new(topic: &TopicStatus, context: &Context<'_>) -> Self {
        let (report, now, in_full) = (&topic.report, context.now, context.query.topic.is_some());
        let mut replicas: Vec<_> = report.replicas.iter().collect();
        replicas.sort_by_key(|read| Reverse(read.counts.superseded));
        replicas.truncate(if in_full { usize::MAX } else { MOST_LOGS });
        replicas.sort_by_key(|read| (read.replica.partition, !read.is_primary));
        let charted = if in_full { &[Figure::SupersededBytes, Figure::TombstoneLagMillis][..] } else { &[] };
        Self {
            name: shown(&report.name),
            link: context.query.link_to_topic(&report.name),
            verdict: Term::Verdict(report.verdict()),
            headline: match topic.freshness().state {
                ScanState::Queued => "It waits for its first read.".to_owned(),
                _ => terminal::headline(report),
            },
            settings: settings(topic),
            comparison: topic.comparison.as_ref().map(|last| {
                let summaries: Vec<_> = last.results.iter().map(|result| &*result.summary).collect();
                (Moment::new(last.at, now), shown(&summaries.join(" ")))
            }),
            nudging: topic.nudging.as_ref().map(|nudging| match &nudging.problem {
                Some(problem) => shown(&format!("Not nudged: {problem}")),
                None => format!("Nudging is on, and has written {}.", text::count(nudging.markers, "marker")),
            }),
            troubles: troubles(topic),
            findings: findings::views(&report.findings, false),
            more_logs: report.replicas.len() - replicas.len(),
            logs: replicas.into_iter().map(|read| log(topic, read, now)).collect(),
            charts: charted.iter().filter_map(|figure| context.chart(topic, *figure)).collect(),
            tombstones: in_full.then(|| TombstonesView::new(report, now)).flatten(),
        }
    }
}

fn settings(topic: &TopicStatus) -> Vec<(&'static str, String)> {
    let config = &topic.report.config;
    let space = topic.report.space().filter(|_| topic.has_all_figures());
    let all = [
        ("size", space.map(|space| text::size(space.total()))),
        ("reclaimable", space.map(|space| text::size(space.reclaimable))),
        ("policy", config.policy.as_deref().map(shown)),
        ("segments roll after", config.roll_after.limit().map(text::span)),
        ("dirty ratio", config.dirty_ratio.map(|ratio| ratio.to_string())),
        ("min lag", config.min_lag.filter(|lag| *lag > 0).map(text::span)),
        ("max lag", config.max_lag.limit().map(text::span)),
        ("delete.retention.ms", config.delete_retention.limit().map(text::span)),
        ("max stale", topic.max_stale.map(text::span)),
    ];
    all.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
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
    let part = |(zone, bytes): &(Zone, u64)| Part {
        kind: zone.into_str(),
        size: *bytes,
        label: format!("{}: {}", Term::Zone(*zone).label(), text::size(*bytes)),
    };
    let broker = if read.is_primary { String::new() } else { format!(" on {}", read.replica.broker) };
    let freshness =
        topic.partitions.get(&read.replica.partition).copied().unwrap_or_else(|| topic.freshness());
    LogView {
        place: format!("{}{broker}", read.replica.partition),
        zones: Bar::new(read.zones.iter().map(part)),
        figures: ["Size", "Records", "Superseded", "Dirty ratio"]
            .into_iter()
            .zip(strips::figures(read))
            .collect(),
        age: Age::new(freshness, now),
    }
}
