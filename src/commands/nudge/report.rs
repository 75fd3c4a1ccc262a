//! The report of `nudge`: what was done in each partition, or why nothing was.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Value, json};

use crate::diagnose::nudge::{Guard, Plan, Risk};
use crate::model::{Fix, Severity};
use crate::nudge::{Action, NudgeReport};
use crate::output::json::{self, List, Object};
use crate::output::junit::{Case, TestResult};
use crate::output::style::{self, BAD, BOLD, GOOD, NOTE, WARN, paint};
use crate::output::{Report, findings};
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
        let message = unread.reason.replace('\n', ". ");
        (unread.partition, Row { action: "unread", message, due_at: None, fix: &[] })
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

pub(super) struct Nudged {
    pub topics: Vec<NudgeReport>,
    pub dry_run: bool,
}

impl Report for Nudged {
    const COMMAND: &'static str = "nudge";

    fn terminal(&self) -> String {
        let mut parts: Vec<_> = self.topics.iter().map(topic).collect();
        let mut all_rows = self.topics.iter().flat_map(|report| rows(report).into_values());
        if all_rows.any(|row| matches!(row.action, "nudged" | "due")) {
            parts.push(style::paragraph(0, SHOWN_MARKERS));
        }
        parts.join("\n")
    }

    fn json(&self) -> impl Serialize {
        let complete =
            self.topics.iter().all(|report| report.unread.is_empty() && report.failure().is_none());
        json!({"complete": complete, "dry_run": self.dry_run})
            .plus(List("topics", self.topics.iter().map(topic_json)))
    }

    fn test_cases(&self, _: Option<Severity>) -> Vec<Case<'_>> {
        let cases = self.topics.iter().flat_map(|report| {
            rows(report).into_iter().map(|(partition, row)| {
                let outcome = match row.action {
                    "refused" | "failed" | "unread" => TestResult::Incomplete,
                    "not-due" | "no-use" => TestResult::Skipped,
                    _ => TestResult::Passed,
                };
                Case::new(&report.topic, format!("partition {partition}"), outcome, row.message)
            })
        });
        cases.collect()
    }

    fn complaints(&self) -> Vec<String> {
        self.topics.iter().filter_map(complaint).collect()
    }
}

fn complaint(report: &NudgeReport) -> Option<String> {
    let topic = &report.topic;
    if let Some(reason) = report.failure() {
        return Some(format!("could not nudge topic {topic}: {reason}"));
    }
    if let Some(unread) = report.unread.first() {
        return Some(format!("could not read all of topic {topic}: {}", unread.reason));
    }
    report.refusal().map(|risks| match risks.guard() {
        Some(Guard::Refuse) => format!("topic {topic} cannot be nudged now\n{}", risks.refusal("--force")),
        _ => format!("a nudge of topic {topic} takes --force\n{risks}"),
    })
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
        out += &format!("\n  {}  {}\n", style::badge(colour, row.action), style::partitions(partitions));
        out += &style::paragraph(11, &(row.message + &row.due_at.map(wait).unwrap_or_default()));
        out += &findings::fixes(row.fix);
    }
    out
}

fn topic_json(report: &NudgeReport) -> Value {
    let partitions = rows(report).into_iter().map(|(partition, row)| {
        let rolled = match report.partitions.get(&partition) {
            Some(Action::Nudged { rolled }) => *rolled,
            _ => None,
        };
        json!({
            "partition": partition,
            "action": row.action,
            "rolled": rolled,
            "due_at": json::time(row.due_at),
            "message": row.message,
            "fix": json::fix(row.fix),
        })
    });
    json!({"name": report.topic, "partitions": Value::from_iter(partitions)})
}
