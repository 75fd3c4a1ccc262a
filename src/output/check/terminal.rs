//! `check` for a terminal: the verdict first, then causes and fixes, then a picture of each log.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anstyle::Style;

use super::strips;
use crate::diagnose::cleaner::TombstoneState;
use crate::diagnose::{Cause, Diagnosis, TopicReport, Verdict};
use crate::model::{Clears, Severity};
use crate::output::findings;
use crate::output::style::{self, BAD, BOLD, GOOD, NOTE, WARN, paint};
use crate::text;

/// With more topics than this, those without a problem take a line each, and clean ones share one.
const FEW_TOPICS: usize = 3;
const CLEAN_NAMES_SHOWN: usize = 8;

/// `verbose` folds nothing.
pub(crate) fn render(report: &Diagnosis, verbose: bool) -> String {
    let mut topics: Vec<_> = report.topics.iter().collect();
    topics.sort_by_cached_key(|topic| {
        (Reverse((topic.verdict(), topic.counts.superseded)), topic.name.clone())
    });
    let in_full = match verbose || topics.len() <= FEW_TOPICS {
        true => topics.len(),
        false => topics.partition_point(|topic| topic.verdict() >= Verdict::Unknown),
    };
    let mut parts = Vec::from_iter((topics.len() > 1).then(|| overall(report)));
    parts.extend(topics[..in_full].iter().map(|report| topic(report, verbose)));
    parts.extend(in_brief(&topics[in_full..]));
    let pictured = topics[..in_full].iter().flat_map(|topic| &topic.replicas);
    parts.join("\n") + &strips::legend(pictured) + &findings::not_checked(&report.not_checked)
}

fn badge(verdict: Verdict) -> String {
    let colour: Style = match verdict {
        Verdict::Clean => GOOD,
        Verdict::Waiting => NOTE,
        Verdict::Unknown => WARN,
        Verdict::Problem => BAD,
    };
    style::badge(colour, &verdict.into_str().to_uppercase())
}

fn overall(report: &Diagnosis) -> String {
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
    format!("{}  {topics}: {}\n", badge(report.verdict()), parts.join(", "))
}

pub(crate) fn heading(report: &TopicReport) -> String {
    format!("{}  {}\n", badge(report.verdict()), paint(BOLD, &text::printable(&report.name)))
}

/// One topic in full.
pub(crate) fn topic(report: &TopicReport, verbose: bool) -> String {
    let mut out = heading(report);
    out += &style::paragraph(9, &headline(report));
    if !report.replicas.is_empty() {
        out += &style::paragraph(9, &counts(report));
    }
    out + &unread(report) + &findings::render(&report.findings) + &strips::render(report, verbose)
}

pub(crate) fn headline(report: &TopicReport) -> String {
    let superseded = report.counts.superseded;
    let readable = format!("{} readable", text::count_is(superseded, "superseded record"));
    let causes = report.findings.iter().filter(|finding| Cause::is_named_by(finding));
    match (report.verdict(), causes.map(|finding| finding.clears).max()) {
        (Verdict::Problem, _) => {
            let mut codes = Vec::new();
            for severity in [Severity::Error, Severity::Warning] {
                for finding in report.findings.iter().filter(|finding| finding.severity == severity) {
                    codes.extend(Some(finding.code.into_str()).filter(|code| !codes.contains(code)));
                }
            }
            let partial = if report.complete { "" } else { " It could not be read in full." };
            format!("Needs attention: {}.{partial}", codes.join(", "))
        }
        (Verdict::Unknown, _) => "It could not be read in full, so nothing is sure of it.".to_owned(),
        (Verdict::Clean, _) if report.counts.records == 0 => "It holds no record.".to_owned(),
        (Verdict::Clean, _) => "Each key has only its latest record.".to_owned(),
        (Verdict::Waiting, _) if superseded == 0 => {
            "The leaders are clean, and a follower is not yet.".to_owned()
        }
        (Verdict::Waiting, Some(Clears::ByItself)) => format!("{readable}, and will go in time."),
        (Verdict::Waiting, Some(Clears::NeedsWrite | Clears::NeedsAction)) => {
            format!("{readable}. Nothing is broken, but waiting alone will not end that.")
        }
        (Verdict::Waiting, _) => format!("{readable}, and nothing shows a fault."),
    }
}

fn counts(report: &TopicReport) -> String {
    let counts = report.counts;
    let states = report
        .tombstones()
        .into_iter()
        .filter(|(state, count)| *count > 0 && *state != TombstoneState::Unknown);
    let states: Vec<_> =
        states.map(|(state, count)| format!("{} {}", text::number(count), state.into_str())).collect();
    let states = if states.is_empty() { String::new() } else { format!(" ({})", states.join(", ")) };
    let keyless =
        (counts.null_keys > 0).then(|| format!(", {} without a key", text::number(counts.null_keys)));
    format!(
        "{} in {}: {} live, {}{states}, {} superseded{}.",
        text::count(counts.records, "record"),
        text::count(report.primaries().count() as u64, "partition"),
        text::number(counts.live_keys),
        text::count(counts.tombstones, "tombstone"),
        text::number(counts.superseded),
        keyless.unwrap_or_default(),
    )
}

/// What could not be read, with one entry for each reason.
pub(crate) fn unread(report: &TopicReport) -> String {
    let mut by_reason = BTreeMap::<_, Vec<_>>::new();
    for unread in &report.unread {
        by_reason.entry((unread.broker, &unread.reason)).or_default().push(unread.partition);
    }
    let entry = |((broker, reason), partitions): ((Option<i32>, &String), Vec<i32>)| {
        let broker = broker.map(|broker| format!(" on broker {broker}")).unwrap_or_default();
        let reason = style::paragraph(11, &reason.replace('\n', ". "));
        format!("\n  {}   {}{broker}\n{reason}", paint(WARN.bold(), "unread"), style::partitions(partitions))
    };
    by_reason.into_iter().map(entry).collect()
}

fn in_brief(topics: &[&TopicReport]) -> Vec<String> {
    let (noted, clean): (Vec<&TopicReport>, Vec<_>) =
        topics.iter().partition(|topic| !topic.findings.is_empty());
    let row = |topic: &&TopicReport| {
        let largest =
            topic.findings.iter().max_by_key(|finding| (Cause::is_named_by(finding), finding.count));
        vec![
            topic.verdict().into_str().to_owned(),
            style::shorten(&topic.name, 36),
            text::number(topic.counts.records),
            text::number(topic.counts.superseded),
            largest.map_or("", |finding| finding.code.into_str()).to_owned(),
        ]
    };
    let mut parts = Vec::new();
    if !noted.is_empty() {
        let table =
            style::table(0, &["", "topic", ">records", ">superseded", "mostly"], noted.iter().map(row));
        parts.push(
            table + &style::paragraph(9, "For causes and fixes, name a topic with -t, or give --verbose."),
        );
    }
    if !clean.is_empty() {
        let mut names =
            clean.iter().take(CLEAN_NAMES_SHOWN).map(|topic| &topic.name[..]).collect::<Vec<_>>().join(", ");
        if clean.len() > CLEAN_NAMES_SHOWN {
            names += &format!(" and {} more", text::number((clean.len() - CLEAN_NAMES_SHOWN) as u64));
        }
        parts.push(format!("{}  {}", badge(Verdict::Clean), style::paragraph(9, &names).trim_start()));
    }
    parts
}
