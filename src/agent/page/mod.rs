//! The page at `/`: the topics worst first, or one of them in full. The template escapes all that it is given.

mod card;
mod findings;

use std::cmp::Reverse;

use askama::Template;
use strum::VariantArray;

use self::card::Card;
use self::findings::FindingView;
use super::{Freshness, ScanState, Status, TopicStatus};
use crate::diagnose::Verdict;
use crate::model::{Counts, NotChecked, Origin, Severity};
use crate::output::check::Order;
use crate::output::findings::not_checked_lines;
// HTML escaping leaves characters that reorder a line or hide in it.
use crate::text::one_line as shown;
use crate::{Millis, text};

/// The overview has a card for this many of the topics that need attention.
const MOST_CARDS: usize = 10;
const MOST_ROWS: usize = 2_000;
const SHORTEST_REFRESH_SECONDS: u64 = 5;

#[derive(Template)]
#[template(path = "page.html", whitespace = "minimize")]
pub(crate) struct Page {
    /// The topic that was asked for.
    topic: Option<String>,
    refresh_seconds: Option<u64>,
    cluster: String,
    shard: Option<String>,
    verdict: &'static str,
    headline: String,
    freshness: String,
    outage: Option<String>,
    tiles: Vec<Tile>,
    findings: Vec<FindingView>,
    rows: Vec<Row>,
    more_rows: usize,
    cards: Vec<Card>,
    not_checked: Vec<String>,
}

struct Tile {
    figure: String,
    label: &'static str,
    detail: String,
    is_alarming: bool,
}

struct Row {
    name: String,
    verdict: &'static str,
    codes: String,
    /// Records, superseded records and tombstones.
    figures: [String; 3],
    age: Age,
}

/// How old some figures are.
struct Age {
    state: &'static str,
    text: String,
}

impl Page {
    /// `query` may hold `topic=NAME` and `refresh=off`.
    pub fn new(status: &Status, query: &str, now: Millis) -> Self {
        let parameter = |name| query.split('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='));
        let topic = parameter("topic");
        let mut topics: Vec<_> = status.topics.iter().map(|topic| &**topic).collect();
        topics.retain(|other| topic.is_none_or(|name| name == other.report.name));
        let listing = status.config.listing;
        topics.sort_by_cached_key(|topic| {
            let severity = topic.report.findings.iter().map(|finding| finding.severity).max();
            let urgency = listing.sort.is_none().then(|| Reverse((topic.report.verdict(), severity)));
            (urgency, listing.sort.unwrap_or(Order::Waste).key(&topic.report))
        });
        let most_cards = listing.top.unwrap_or(MOST_CARDS).max(1);
        let is_relevant = |entry: &&NotChecked| topic.zip(entry.topic.as_deref()).is_none_or(|(a, b)| a == b);
        let not_checked = not_checked_lines(status.not_checked.iter().filter(is_relevant));
        let (verdict, headline) = headline(status);
        let refresh = status.config.interval.as_secs().clamp(SHORTEST_REFRESH_SECONDS, 60);
        Self {
            topic: topic.map(shown),
            refresh_seconds: (parameter("refresh") != Some("off")).then_some(refresh),
            cluster: cluster(status),
            shard: (status.config.shard.count > 1).then(|| status.config.shard.to_string()),
            verdict: verdict.into_str(),
            headline,
            freshness: freshness(status, now),
            outage: status.outage.as_deref().map(shown),
            tiles: tiles(status, now),
            findings: findings::views(&status.findings, true),
            rows: topics.iter().take(MOST_ROWS).map(|topic| row(topic, now)).collect(),
            more_rows: topics.len().saturating_sub(MOST_ROWS),
            cards: topics.iter().take(most_cards).map(|one| Card::new(one, topic.is_some(), now)).collect(),
            not_checked: not_checked.iter().map(|line| shown(line)).collect(),
        }
    }

    pub fn is_found(&self) -> bool {
        self.topic.is_none() || !self.cards.is_empty()
    }
}

fn ago(now: Millis, then: Millis) -> String {
    match now.saturating_sub(then) {
        ..1_000 => "just now".to_owned(),
        age => format!("{} ago", text::span(age)),
    }
}

fn cluster(status: &Status) -> String {
    match status.cluster.as_ref().map(|cluster| &cluster.origin) {
        Some(Origin::Brokers { bootstrap, .. }) => shown(bootstrap),
        Some(Origin::Directory(path)) => shown(&path.to_string_lossy()),
        Some(Origin::Reference) => "a simulated cluster".to_owned(),
        None => "not connected".to_owned(),
    }
}

fn headline(status: &Status) -> (Verdict, String) {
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

fn freshness(status: &Status, now: Millis) -> String {
    let last = status.effort.last_round_at.map(|at| format!("Last round {}. ", ago(now, at)));
    let (interval, fetched) =
        (text::span(text::millis(status.config.interval)), text::size(status.effort.fetched_bytes));
    format!("{}Rounds are {interval} apart, and have fetched {fetched}.", last.unwrap_or_default())
}

fn tiles(status: &Status, now: Millis) -> Vec<Tile> {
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
        Some(at) => format!("the oldest was replaced {}", ago(now, at)),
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
    vec![
        tile(sum(|counts| counts.live_keys), "live keys", records),
        tile(sum(|counts| counts.superseded), "superseded records", oldest),
        tile(sum(|counts| counts.tombstones), "tombstones", lag),
        Tile { is_alarming: in_state(ScanState::Failed) > 0, ..tile(current, "partitions current", others) },
    ]
}

fn row(topic: &TopicStatus, now: Millis) -> Row {
    let report = &topic.report;
    let mut findings: Vec<_> = report.findings.iter().collect();
    findings.sort_by_key(|finding| (Reverse(finding.severity), finding.code.into_str()));
    let mut codes: Vec<_> = findings.iter().map(|finding| finding.code.into_str()).collect();
    codes.dedup();
    let figure = |count| if topic.has_all_figures() { text::number(count) } else { "?".to_owned() };
    Row {
        name: shown(&report.name),
        verdict: report.verdict().into_str(),
        codes: codes.join(", "),
        figures: [report.counts.records, report.counts.superseded, report.counts.tombstones].map(figure),
        age: Age::new(topic.freshness(), now),
    }
}

impl Age {
    fn new(freshness: Freshness, now: Millis) -> Self {
        let text = match (freshness.state, freshness.as_of.map(|at| ago(now, at))) {
            (ScanState::Current, Some(ago)) => ago,
            (ScanState::Behind, Some(ago)) => format!("{ago}, changed since"),
            (ScanState::Failed, Some(ago)) => format!("old: {ago}"),
            (ScanState::Failed, None) => "unread".to_owned(),
            _ => "not read yet".to_owned(),
        };
        Self { state: freshness.state.into_str(), text }
    }
}
