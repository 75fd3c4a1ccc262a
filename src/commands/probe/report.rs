//! The result of `probe`.

use serde_json::json;

use super::{Assertion, Probed, Rolling};
use crate::model::Software;
use crate::output::junit::{self, Case, TestResult};
use crate::output::style::{self, BAD, BOLD, DIM, GOOD, paint};
use crate::output::{findings, json as shared};
use crate::text;

const LABEL: usize = 9;

pub(crate) fn table(probed: &Probed) -> String {
    let (word, headline) = match probed.passed() {
        true => (paint(GOOD.bold(), "passed"), "This cluster compacts as the reference log does."),
        false => (paint(BAD.bold(), "failed"), "This cluster did not compact as the reference log does."),
    };
    let mut out = format!("{word}  {}\n\n", paint(BOLD, headline));
    for assertion in &probed.assertions {
        let colour = assertion.passed.map_or(DIM, |passed| if passed { GOOD } else { BAD });
        out += &format!("  {}{}\n", paint(colour, &format!("{:LABEL$}", result(assertion))), assertion.name);
        out += &style::paragraph(2 + LABEL, &assertion.message);
    }
    let rolled = match probed.rolling {
        Rolling::ByTime(_) => "rolled by time".to_owned(),
        Rolling::BySize(bytes) => format!("rolled by filling segments of {}", text::size(bytes)),
    };
    let fate = if probed.left_behind.is_some() { "still there" } else { "now deleted" };
    let settings: Vec<_> = probed.settings.iter().map(|(name, value)| format!("{name}={value}")).collect();
    out += "\n";
    out += &style::labelled(2, "topic", LABEL, &format!("{}, {rolled}, {fate}", probed.topic));
    if !probed.other_topics.is_empty() {
        let others = format!("{}, from other probes", probed.other_topics.join(", "));
        out += &style::labelled(2, "left", LABEL, &others);
    }
    out += &style::labelled(2, "read as", LABEL, &settings.join(", "));
    out + &findings::render(&probed.findings, false) + &findings::not_checked(&probed.not_checked)
}

/// A contract: add fields, never change one.
pub(crate) fn json(probed: &Probed) -> String {
    let assertion =
        |one: &Assertion| json!({"name": one.name, "result": result(one), "message": one.message});
    shared::to_string(&json!({
        "schema": shared::SCHEMA,
        "command": "probe",
        "dialect": match probed.software {
            Software::Kafka { .. } => "kafka",
            Software::Redpanda => "redpanda",
            Software::Unknown => "unknown",
        },
        "topic": probed.topic,
        "topic_deleted": probed.left_behind.is_none(),
        "other_topics": probed.other_topics,
        "settings": probed.settings,
        "rolled_by": if let Rolling::ByTime(_) = probed.rolling { "time" } else { "size" },
        "records_written": probed.written,
        "records_removed": probed.removed,
        "time_to_compact_ms": probed.time_to_compact,
        "time_to_drop_tombstones_ms": probed.time_to_drop_tombstones,
        "assertions": probed.assertions.iter().map(assertion).collect::<Vec<_>>(),
        "findings": shared::findings(&probed.findings),
        "not_checked": shared::not_checked(&probed.not_checked),
    }))
}

/// The suite is not the topic, whose name differs from run to run.
pub(crate) fn junit(probed: &Probed) -> String {
    let case = |assertion: &Assertion| Case {
        suite: "probe",
        name: assertion.name.to_owned(),
        outcome: assertion.passed.map_or(TestResult::Skipped, |passed| {
            if passed { TestResult::Passed } else { TestResult::Failed }
        }),
        message: assertion.message.clone(),
        findings: probed.findings.iter().filter(|_| assertion.passed == Some(false)).collect(),
    };
    junit::render(
        "probe",
        probed.assertions.iter().map(case).chain(junit::skipped_cases(&probed.not_checked)),
    )
}

fn result(assertion: &Assertion) -> &'static str {
    assertion.passed.map_or("skipped", |passed| if passed { "passed" } else { "failed" })
}
