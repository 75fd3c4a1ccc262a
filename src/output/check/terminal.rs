//! `check` for a terminal: the verdict first, then causes and fixes, then a picture of each log.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anstyle::Style;

use super::{Listing, Order, bytes, cluster, strips};
use crate::diagnose::cleaner::TombstoneState;
use crate::diagnose::{Cause, Diagnosis, TopicReport, Verdict};
use crate::model::{Clears, Severity};
use crate::output::findings;
use crate::output::style::{self, BAD, BOLD, GOOD, NOTE, WARN, paint};
use crate::text;

/// With more topics than this, each gets a line or two.
const FEW_TOPICS: usize = 3;

/// `verbose` folds nothing.
pub(crate) fn render(report: &Diagnosis, verbose: bool, listing: Listing) -> String {
    let mut parts = Vec::from_iter((report.topics.len() > 1).then(|| cluster::overall(report)));
    let mut in_full = Vec::new();
    if verbose || report.topics.len() <= FEW_TOPICS {
        in_full.extend(&report.topics);
        in_full.sort_by_cached_key(|topic| {
            let verdict = listing.sort.is_none().then(|| Reverse(topic.verdict()));
            (verdict, listing.sort.unwrap_or(Order::Waste).key(topic))
        });
        in_full.truncate(listing.top.unwrap_or(usize::MAX).max(1));
        parts.extend(in_full.iter().map(|report| topic(report, verbose)));
    } else {
        parts.extend(cluster::render(report, listing));
    }
    let pictured = in_full.iter().flat_map(|topic| &topic.replicas);
    parts.join("\n") + &strips::legend(pictured) + &findings::closing(report)
}

pub(super) fn badge(verdict: Verdict) -> String {
    let colour: Style = match verdict {
        Verdict::Clean => GOOD,
        Verdict::Waiting => NOTE,
        Verdict::Unknown => WARN,
        Verdict::Problem => BAD,
    };
    style::badge(colour, &verdict.into_str().to_uppercase())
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
    out.extend(bytes::sentences(report).iter().map(|sentence| style::paragraph(9, sentence)));
    out += &(unread(report) + &findings::render(&report.findings));
    out + &bytes::top_keys(report, verbose) + &strips::render(report, verbose)
}

/// Of its errors and warnings, in that order.
pub(super) fn fault_codes(report: &TopicReport) -> Vec<&'static str> {
    let mut codes = Vec::new();
    for severity in [Severity::Error, Severity::Warning] {
        for finding in report.findings.iter().filter(|finding| finding.severity == severity) {
            codes.extend(Some(finding.code.into_str()).filter(|code| !codes.contains(code)));
        }
    }
    codes
}

pub(crate) fn headline(report: &TopicReport) -> String {
    let superseded = report.counts.superseded;
    let readable = format!("{} readable", text::count_is(superseded, "superseded record"));
    let causes = report.findings.iter().filter(|finding| Cause::is_named_by(finding));
    let expected_in = causes.clone().filter_map(|finding| finding.expected_in).max();
    let clears =
        causes.map(|finding| if finding.expected_in.is_some() { Clears::ByItself } else { finding.clears });
    match (report.verdict(), clears.max()) {
        (Verdict::Problem, _) => {
            let partial = if report.complete { "" } else { " It could not be read in full." };
            format!("Needs attention: {}.{partial}", fault_codes(report).join(", "))
        }
        (Verdict::Unknown, _) => "It could not be read in full, so nothing is sure of it.".to_owned(),
        (Verdict::Clean, _) if report.counts.records == 0 => "It holds no record.".to_owned(),
        (Verdict::Clean, _) => "Each key has only its latest record.".to_owned(),
        (Verdict::Waiting, _) if superseded == 0 => {
            "The leaders are clean, and a follower is not yet.".to_owned()
        }
        (Verdict::Waiting, Some(Clears::ByItself)) => match expected_in.map(text::rough_span) {
            Some(span) => format!("{readable}, and will go in about {span} if the writes go on as they are."),
            None => format!("{readable}, and will go in time."),
        },
        (Verdict::Waiting, Some(Clears::NeedsWrite | Clears::NeedsAction)) => {
            format!(
                "{readable}. That is how Kafka works, and it takes a write or a changed setting to end it."
            )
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
