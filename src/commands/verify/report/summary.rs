//! The result over all topics, for a reader who wants to know where the ids still are, and not how Kafka works.

use crate::commands::verify::VerifyReport;
use crate::diagnose::TopicReport;
use crate::diagnose::assertions::{Erasure, KeyStatus, Reason};
use crate::model::Absent;
use crate::output::style::{self, BAD, BOLD, DIM, NOTE, WARN, paint};
use crate::text;

const INDENT: usize = 11;
const LABEL: usize = 12;

impl TopicReport {
    /// The worst status that any listed id has in this topic.
    pub fn id_status(&self) -> KeyStatus {
        let counts = self.assertions.erasure.iter().flat_map(|erasure| erasure.counts);
        counts.filter_map(|(status, count)| (count > 0).then_some(status)).max().unwrap_or(KeyStatus::Unknown)
    }
}

/// `subject` is what was looked for, such as `3 ids of erased.txt`.
pub(crate) fn headline(report: &VerifyReport, absent: &Absent, subject: &str) -> String {
    let topics = &report.check.topics;
    let count = |is_counted: &dyn Fn(KeyStatus) -> bool| {
        topics.iter().filter(|topic| is_counted(topic.id_status())).count() as u64
    };
    let holding = count(&|status| status != KeyStatus::Unknown && !absent.passes(status));
    let open = count(&|status| status == KeyStatus::Unknown) + report.unread_topics.len() as u64;
    let (all, records) =
        (topics.len() + report.unread_topics.len(), topics.iter().map(|topic| topic.counts.records).sum());
    let found = match (holding, open) {
        (0, 0) => "No value is readable in any of them.".to_owned(),
        (holding, 0) => format!("Still readable in {}.", text::count(holding, "topic")),
        (0, open) => format!("Not ruled out in {}.", text::count(open, "topic")),
        _ => format!(
            "Still readable in {}, and not ruled out in {} more.",
            text::count(holding, "topic"),
            text::number(open)
        ),
    };
    format!(
        "Looked for {subject} in {}, with {}. {found}",
        text::count(all as u64, "topic"),
        text::count(records, "record")
    )
}

/// One entry for each topic that holds an id or may, worst first. `shows_keys` adds an example.
pub(crate) fn rows(report: &VerifyReport, absent: &Absent, shows_keys: bool) -> String {
    let mut topics: Vec<_> =
        report.check.topics.iter().filter(|topic| topic.id_status() != KeyStatus::Absent).collect();
    topics.sort_by_key(|topic| std::cmp::Reverse(topic.id_status()));
    let line = |label, text: &str| style::labelled(INDENT, label, LABEL, text);
    let mut out = String::new();
    for topic in topics {
        out += &heading(topic.id_status(), &topic.name);
        let holdings = topic.assertions.erasure.iter().flat_map(|erasure: &Erasure| &erasure.holdings);
        for holding in holdings.filter(|one| {
            one.place.reason.status() > KeyStatus::TombstoneOnly
                || topic.id_status() == KeyStatus::TombstoneOnly
        }) {
            let ids = (absent.list.len() > 1).then(|| text::count(holding.ids, "id"));
            let key = holding.place.key.as_ref().filter(|key| shows_keys && !key.shown.text.is_empty());
            let example = key.map(|key| format!("key {}", key.shown.text));
            let found: Vec<_> =
                [ids, example.or_else(|| holding.place.form())].into_iter().flatten().collect();
            // Of keys that could not be decoded, nothing is known.
            let label =
                if matches!(holding.place.reason, Reason::Undecoded(_)) { "in doubt" } else { "found" };
            out.extend((!found.is_empty()).then(|| line(label, &found.join(", such as "))));
            out += &line(
                "why",
                &format!("{}: {}", holding.place.reason.code(), holding.place.reason.describe()),
            );
            out += &line("removed by", &holding.removed_by);
        }
        if !topic.complete {
            out += &line(
                "not read",
                topic
                    .unread
                    .first()
                    .map_or("a part of its log", |unread| &unread.reason)
                    .replace('\n', ". ")
                    .as_str(),
            );
        }
    }
    for (topic, why) in &report.unread_topics {
        out += &(heading(KeyStatus::Unknown, topic) + &line("not read", &why.replace('\n', ". ")));
    }
    let more = "For offsets and commands, name a topic with -t, or give --format json.";
    if out.is_empty() { out } else { format!("{out}\n{}\n", paint(DIM, more)) }
}

fn heading(status: KeyStatus, topic: &str) -> String {
    let (colour, word) = match status {
        KeyStatus::Live => (BAD, "live"),
        KeyStatus::Pending | KeyStatus::Unknown => (WARN, status.into_str()),
        KeyStatus::TombstoneOnly | KeyStatus::Absent => (NOTE, "deleted"),
    };
    format!("\n  {}  {}\n", style::badge(colour, word), paint(BOLD, &text::printable(topic)))
}
