//! The result of `probe`.

use serde::Serialize;
use serde_json::{Value, json};

use super::{Assertion, Probed, Rolling};
use crate::model::Severity;
use crate::output::junit::{self, Case, TestResult};
use crate::output::style::{self, BAD, BOLD, DIM, GOOD, paint};
use crate::output::{Report, findings, json};
use crate::text;

const LABEL: usize = 9;

impl Report for Probed {
    const COMMAND: &'static str = "probe";

    fn terminal(&self) -> String {
        table(self)
    }

    fn json(&self) -> impl Serialize {
        let assertion =
            |one: &Assertion| json!({"name": one.name, "result": result(one), "message": one.message});
        json!({
            "dialect": self.dialect.into_str(),
            "topic": self.topic,
            "topic_deleted": self.left_behind.is_none(),
            "other_topics": self.other_topics,
            "settings": self.settings,
            "rolled_by": if let Rolling::ByTime(_) = self.rolling { "time" } else { "size" },
            "records_written": self.written,
            "records_removed": self.removed,
            "time_to_compact_ms": self.time_to_compact,
            "time_to_drop_tombstones_ms": self.time_to_drop_tombstones,
            "assertions": self.assertions.iter().map(assertion).collect::<Vec<_>>(),
            "findings": Value::from_iter(self.findings.iter().map(json::finding)),
            "not_checked": json::not_checked(&self.not_checked),
        })
    }

    /// The suite is not the topic, whose name differs from run to run.
    fn test_cases(&self, _: Option<Severity>) -> Vec<Case<'_>> {
        let case = |assertion: &Assertion| {
            let outcome = assertion.passed.map_or(TestResult::Skipped, TestResult::of);
            let findings = self.findings.iter().filter(|_| outcome == TestResult::Failed).collect();
            Case { findings, ..Case::new("probe", assertion.name, outcome, &assertion.message) }
        };
        self.assertions.iter().map(case).chain(junit::skipped_cases(&self.not_checked)).collect()
    }

    fn complaints(&self) -> Vec<String> {
        Vec::from_iter(self.left_behind.clone())
    }

    fn has_failed(&self) -> bool {
        !self.passed()
    }
}

fn table(probed: &Probed) -> String {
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
    out + &findings::render(&probed.findings) + &findings::not_checked(&probed.not_checked)
}

fn result(assertion: &Assertion) -> &'static str {
    assertion.passed.map_or("skipped", |passed| if passed { "passed" } else { "failed" })
}
