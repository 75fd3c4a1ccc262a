//! Many topics on one screen: the problems, then the topics that waste the most, and one line for all the rest.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::terminal::badge;
use super::{Listing, Order, bytes};
use crate::diagnose::{ByteKind, Cause, Diagnosis, Space, TopicReport, Verdict};
use crate::model::{Finding, Severity};
use crate::output::findings;
use crate::output::style::{self, BOLD, paint};
use crate::text;

const ROWS: usize = 10;
const PROBLEMS_IN_WORDS: usize = 4;
const NAMES: usize = 5;
/// Less waste than this gets no row of its own, unless a listing is asked for.
const NOTABLE_WASTE: u64 = 1 << 20;

pub(super) fn overall(report: &Diagnosis) -> String {
    let mut by_verdict = BTreeMap::<_, u64>::new();
    for topic in &report.topics {
        *by_verdict.entry(Reverse(topic.verdict())).or_default() += 1;
    }
    let part = |(Reverse(verdict), count): (Reverse<Verdict>, u64)| match verdict {
        Verdict::Problem => format!("{} with a problem", text::number(count)),
        Verdict::Unknown => format!("{} not read in full", text::number(count)),
        other => format!("{} {}", text::number(count), other.into_str()),
    };
    let parts: Vec<_> = by_verdict.into_iter().map(part).collect();
    let topics = text::count(report.topics.len() as u64, "topic");
    let total = Space::sum(report.topics.iter().filter_map(TopicReport::space).map(Some)).map(|space| {
        let (size, free) = (text::size(space.total()), bytes::reclaimable(&space));
        style::paragraph(
            9,
            &format!("They take {size} on their leaders. A pass over everything would free {free}."),
        )
    });
    format!("{}  {topics}: {}\n{}", badge(report.verdict()), parts.join(", "), total.unwrap_or_default())
}

pub(super) fn render(report: &Diagnosis, listing: Listing) -> Vec<String> {
    let mut topics: Vec<_> = report.topics.iter().collect();
    topics.sort_by_cached_key(|topic| listing.sort.unwrap_or(Order::Waste).key(topic));
    let is_asked_for = listing.sort.is_some() || listing.top.is_some();
    let is_notable = |topic: &&&TopicReport| {
        let is_filled = topic.findings.iter().any(|finding| finding.code.is_about_bytes());
        is_asked_for || is_filled || topic.space().is_some_and(|space| space.reclaimable >= NOTABLE_WASTE)
    };
    let listed: Vec<_> =
        topics.iter().filter(is_notable).take(listing.top.unwrap_or(ROWS)).copied().collect();
    let (mut problems, others): (Vec<_>, Vec<_>) =
        topics.into_iter().partition(|topic| topic.verdict() >= Verdict::Unknown);
    problems.sort_by_key(|topic| Reverse(worst(topic).map(|finding| finding.severity)));
    let rest: Vec<_> =
        others.into_iter().filter(|topic| listed.iter().all(|row| row.name != topic.name)).collect();

    let mut hint =
        "For a topic's causes and fixes, name it with -t. --verbose shows them for all.".to_owned();
    if listed.iter().filter_map(|topic| topic.space()).any(|space| space.reclaimable >= NOTABLE_WASTE) {
        hint += " To free its bytes now, run cleanpoint compact -t TOPIC.";
    }
    let parts = [
        in_words(&problems),
        table(&listed),
        folded(&rest, !listed.is_empty()) + &style::paragraph(9, &hint),
    ];
    parts.into_iter().filter(|part| !part.is_empty()).collect()
}

fn worst(topic: &TopicReport) -> Option<&Finding> {
    let faults = topic.findings.iter().filter(|finding| finding.severity >= Severity::Warning);
    faults.rev().max_by_key(|finding| finding.severity)
}

fn in_words(problems: &[&TopicReport]) -> String {
    let mut out = String::new();
    for (i, topic) in problems.iter().take(ROWS).enumerate() {
        let codes = super::terminal::fault_codes(topic).join(", ");
        let heading =
            format!("{}  {}  {codes}", badge(topic.verdict()), paint(BOLD, &text::printable(&topic.name)));
        out += &format!("{}\n", heading.trim_end());
        let unread = || {
            topic
                .unread
                .first()
                .map(|unread| format!("Not read in full: {}.", text::one_line(&unread.reason)))
        };
        let words = worst(topic).and_then(|worst| {
            let alike = findings::by_kind(topic.findings.iter().filter(|other| other.code == worst.code));
            Some(findings::message(alike.first()?.first()?))
        });
        out.extend(
            words.or_else(unread).filter(|_| i < PROBLEMS_IN_WORDS).map(|words| style::paragraph(9, &words)),
        );
    }
    out + &style::more(problems.len(), ROWS)
}

/// The name comes last, so that a long one is never cut and moves no column.
fn table(topics: &[&TopicReport]) -> String {
    let row = |topic: &&TopicReport| {
        let space = topic.space();
        let mostly = space.and_then(|space| {
            let kinds = space.by_kind.into_iter().filter(|(_, bytes)| *bytes > 0);
            kinds
                .max_by_key(|(kind, bytes)| (*bytes, *kind == ByteKind::Live))
                .map(|(kind, _)| bytes::name(kind))
        });
        let cause = topic.findings.iter().max_by_key(|finding| {
            (Cause::is_named_by(finding), finding.code.is_about_bytes(), finding.count)
        });
        let owner = topic.owner.map(|owner| format!(" ({})", owner.into_str()));
        vec![
            space.map_or("?".into(), |space| bytes::reclaimable(&space).replace("about ", "~")),
            space.map_or("?".into(), |space| text::size(space.total())),
            mostly.unwrap_or_default().to_owned(),
            cause.map_or("", |finding| finding.code.into_str()).to_owned(),
            format!("{}{}", topic.name, owner.unwrap_or_default()),
        ]
    };
    if topics.is_empty() {
        return String::new();
    }
    style::table(2, &[">reclaimable", ">size", "mostly", "why", "topic"], topics.iter().map(row))
}

fn folded(topics: &[&TopicReport], follows_table: bool) -> String {
    let other = if follows_table { "other topic" } else { "topic" };
    let line = |verdict: Verdict| {
        let alike: Vec<_> = topics.iter().filter(|topic| topic.verdict() == verdict).collect();
        let mut names = Vec::from_iter(alike.iter().take(NAMES).map(|topic| &topic.name[..])).join(", ");
        if alike.len() > NAMES {
            names += &format!(" and {} more", text::number((alike.len() - NAMES) as u64));
        }
        let count = text::count(Some(alike.len() as u64).filter(|count| *count > 0)?, other);
        let superseded =
            text::count(alike.iter().map(|topic| topic.counts.superseded).sum(), "superseded record");
        let words = match verdict {
            Verdict::Waiting => format!("{count} with {superseded}, as is usual between passes: {names}"),
            _ => names,
        };
        Some(format!("{}  {}", badge(verdict), style::paragraph(9, &words).trim_start()))
    };
    [Verdict::Waiting, Verdict::Clean].into_iter().filter_map(line).collect()
}
