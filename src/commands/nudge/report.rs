//! The report of `nudge`: what was done in each partition, or why nothing was.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::diagnose::nudge::{Plan, Risk};
use crate::model::Fix;
use crate::nudge::{Action, NudgeReport};
use crate::output::findings;
use crate::output::json::{self, FixJson, SCHEMA};
use crate::output::junit::{self, Case, TestResult};
use crate::output::style::{self, BAD, BOLD, GOOD, NOTE, WARN, paint};
use crate::{Millis, text};

const SHOWN_MARKERS: &str = "Consumers skip the marker, except segmentio/kafka-go (seen in 0.4.51) and kafka-python \
                             2.0.2, which deliver it as a record with a key of four zero bytes.";

const NOT_DUE_WITHOUT_TIMESTAMPS: &str = "The marker is written, and no segment has rolled: by the broker's clock it \
                                          was not due yet. Another nudge now says when it is.";

/// One partition, in the terms that every format shares.
#[derive(Clone)]
struct Row<'a> {
    action: &'static str,
    message: String,
    due_at: Option<Millis>,
    fix: &'a [Fix],
}

fn rows(report: &NudgeReport) -> BTreeMap<i32, Row<'_>> {
    let unread = report.unread.iter().map(|unread| {
        (
            unread.partition,
            Row { action: "unread", message: unread.reason.replace('\n', ". "), due_at: None, fix: &[] },
        )
    });
    let acted = report.partitions.iter().map(|(partition, action)| {
        let mut row = row(action, report.planned_at);
        if let Some(risks) = report.risks.get(partition).filter(|_| row.action != "failed") {
            if *action == (Action::Nudged { rolled: Some(false) }) && risks.0.contains(&Risk::NoTimestamps) {
                row.message = NOT_DUE_WITHOUT_TIMESTAMPS.to_owned();
            }
            row.message += &format!(" {risks}");
        }
        (*partition, row)
    });
    unread.chain(acted).collect()
}

fn row(action: &Action, now: Millis) -> Row<'_> {
    let plain = |action, message: &str| Row { action, message: message.to_owned(), due_at: None, fix: &[] };
    let later = |at: &Millis| Row { due_at: Some(*at), ..plain("not-due", "A nudge would not help yet.") };
    match action {
        Action::NotNeeded => plain("skipped", "A pass would remove nothing."),
        Action::Nudged { rolled: Some(true) } => {
            plain("nudged", "The segment has rolled, and the cleaner can take it.")
        }
        Action::Nudged { rolled: Some(false) } => plain(
            "nudged",
            "The marker is written, and no segment has rolled. Nudge again shortly, and compare the broker's clock with this one.",
        ),
        Action::Nudged { rolled: None } => {
            plain("nudged", "The marker is written. Whether the segment rolled was not seen.")
        }
        Action::Failed(reason) => plain("failed", &format!("Not nudged: {}", reason.replace('\n', ". "))),
        Action::Planned(Plan::Roll { at, .. }) if *at <= now => {
            plain("due", "A nudge would roll the segment. This was a dry run.")
        }
        Action::Planned(Plan::Roll { at, sooner }) => Row { fix: sooner, ..later(at) },
        Action::Planned(Plan::Guarded { at, risks }) if *at <= now => {
            plain("refused", &risks.refusal("--force"))
        }
        Action::Planned(Plan::Guarded { at, .. }) => later(at),
        Action::Planned(Plan::Wait { why, .. }) => plain("skipped", why),
        Action::Planned(Plan::Futile { why, fix }) => Row { fix, ..plain("no-use", why) },
    }
}

pub(crate) fn terminal(reports: &[NudgeReport]) -> String {
    let mut parts: Vec<_> = reports.iter().map(topic).collect();
    if reports
        .iter()
        .flat_map(|report| rows(report).into_values())
        .any(|row| matches!(row.action, "nudged" | "due"))
    {
        parts.push(style::paragraph(0, SHOWN_MARKERS));
    }
    parts.join("\n")
}

fn topic(report: &NudgeReport) -> String {
    let mut alike: Vec<(Row<'_>, Vec<i32>)> = Vec::new();
    for (partition, row) in rows(report) {
        match alike.iter_mut().find(|(known, _)| (known.action, &known.message) == (row.action, &row.message))
        {
            Some((known, partitions)) => {
                known.due_at = known.due_at.min(row.due_at);
                partitions.push(partition);
            }
            None => alike.push((row, vec![partition])),
        }
    }
    let mut out = format!("{}\n", paint(BOLD, &text::printable(&report.topic)));
    for (row, partitions) in alike {
        let colour = match row.action {
            "nudged" | "due" => GOOD,
            "refused" | "failed" | "unread" => BAD,
            "skipped" => NOTE,
            _ => WARN,
        };
        let wait = |at| {
            format!(" The first is due at {}, in {}.", text::instant(at), text::span(at - report.planned_at))
        };
        out += &format!(
            "\n  {}  {}\n",
            paint(colour.bold(), &format!("{:7}", row.action)),
            style::partitions(partitions)
        );
        out += &style::paragraph(11, &(row.message + &row.due_at.map(wait).unwrap_or_default()));
        out += &findings::fixes(row.fix);
    }
    out
}

#[derive(Serialize)]
struct NudgeJson<'a> {
    schema: u32,
    command: &'static str,
    complete: bool,
    dry_run: bool,
    topics: Vec<TopicJson<'a>>,
}

#[derive(Serialize)]
struct TopicJson<'a> {
    name: &'a str,
    partitions: Vec<PartitionJson<'a>>,
}

#[derive(Serialize)]
struct PartitionJson<'a> {
    partition: i32,
    action: &'static str,
    rolled: Option<bool>,
    due_at: Option<String>,
    message: String,
    fix: Vec<FixJson<'a>>,
}

pub(crate) fn json(reports: &[NudgeReport], dry_run: bool) -> String {
    let complete = reports.iter().all(|report| report.unread.is_empty() && report.failure().is_none());
    let topics = reports.iter().map(topic_json).collect();
    json::to_string(&NudgeJson { schema: SCHEMA, command: "nudge", complete, dry_run, topics })
}

fn topic_json(report: &NudgeReport) -> TopicJson<'_> {
    let partitions = rows(report).into_iter().map(|(partition, row)| PartitionJson {
        partition,
        action: row.action,
        rolled: if let Some(Action::Nudged { rolled }) = report.partitions.get(&partition) {
            *rolled
        } else {
            None
        },
        due_at: json::time(row.due_at),
        message: row.message,
        fix: row.fix.iter().map(json::fix).collect(),
    });
    TopicJson { name: &report.topic, partitions: partitions.collect() }
}

pub(crate) fn junit(reports: &[NudgeReport]) -> String {
    let cases = reports.iter().flat_map(|report| {
        rows(report).into_iter().map(|(partition, row)| Case {
            suite: &report.topic,
            name: format!("partition {partition}"),
            outcome: match row.action {
                "refused" | "failed" | "unread" => TestResult::Incomplete,
                "not-due" | "no-use" => TestResult::Skipped,
                _ => TestResult::Passed,
            },
            message: row.message,
            findings: Vec::new(),
        })
    });
    junit::render("nudge", cases)
}
