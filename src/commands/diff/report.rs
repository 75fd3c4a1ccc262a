//! The report of `diff`.

use serde::Serialize;
use serde_json::{Value, json};

use crate::diagnose::assertions::Outcome;
use crate::diagnose::mirror::MirrorReport;
use crate::model::{Finding, Origin, Severity, Side, SideFacts};
use crate::output::junit::{self, Case, TestResult};
use crate::output::style::{self, BAD, BOLD, GOOD, WARN, paint};
use crate::output::{Report, findings, json};
use crate::text;

const INDENT: usize = 9;

impl Report for MirrorReport {
    const COMMAND: &'static str = "diff";

    fn terminal(&self) -> String {
        let colour = match self.outcome {
            Outcome::Passed => GOOD,
            Outcome::Unknown | Outcome::Pending => WARN,
            Outcome::Failed => BAD,
        };
        let badge = style::badge(colour, &self.outcome.into_str().to_uppercase());
        let title = format!("{} as a copy of {}", self.name(Side::Copy), self.name(Side::Source));
        let mut out = format!("{badge}  {}\n", paint(BOLD, &text::printable(&title)));
        out += &style::paragraph(INDENT, &self.summary);
        out.extend(
            self.problems.iter().map(|(_, why)| style::labelled(INDENT, "-", 2, &why.replace('\n', ". "))),
        );
        if self.counts.is_some() {
            let row = |(side, facts): (Side, &SideFacts)| {
                let numbers =
                    [facts.subject.partitions.len() as u64, facts.counts.records, facts.counts.live_keys];
                [side.into_str().to_owned(), place(facts)]
                    .into_iter()
                    .chain(numbers.map(text::number))
                    .collect()
            };
            let headings = ["", "read from", ">partitions", ">records", ">live keys"];
            out += &format!("\n{}", style::table(INDENT, &headings, self.facts.sides.iter().map(row)));
            let how = if self.facts.is_decoded { "decoded keys and values" } else { "bytes" };
            let took = Some(self.facts.checked_at - self.facts.started_at).filter(|took| *took > 0);
            let took = took.map(|took| format!(", which took {}", text::span(took))).unwrap_or_default();
            out += &style::paragraph(INDENT, &format!("Compared their {how}{took}."));
        }
        out + &findings::render(&self.findings) + &findings::not_checked(&self.not_checked)
    }

    fn json(&self) -> impl Serialize {
        json!({
            "version": env!("CARGO_PKG_VERSION"),
            "started_at": json::time(self.facts.started_at),
            "checked_at": json::time(self.facts.checked_at),
            "complete": self.problems.is_empty(),
            "result": self.outcome.into_str(),
            "message": self.summary,
            "counts": self.counts,
            "compared": if self.facts.is_decoded { "decoded" } else { "bytes" },
            "source": self.side(Side::Source),
            "copy": self.side(Side::Copy),
            "findings": Value::from_iter(self.findings.iter().map(json::finding)),
            "not_checked": json::not_checked(&self.not_checked),
        })
    }

    fn findings(&self) -> Vec<&Finding> {
        self.findings.iter().collect()
    }

    fn test_cases(&self, _: Option<Severity>) -> Vec<Case<'_>> {
        let (outcome, message) = match self.problems.first() {
            Some((_, why)) => (TestResult::Incomplete, why),
            None => (TestResult::of(self.outcome == Outcome::Passed), &self.summary),
        };
        let name = format!("copy of {}", self.name(Side::Source));
        let case =
            Case { findings: self.findings(), ..Case::new(self.name(Side::Copy), name, outcome, message) };
        [case].into_iter().chain(junit::skipped_cases(&self.not_checked)).collect()
    }

    fn complaints(&self) -> Vec<String> {
        self.problems.iter().map(|(_, why)| why.clone()).collect()
    }

    fn has_failed(&self) -> bool {
        self.outcome != Outcome::Passed
    }

    fn is_of_failed_assertion(&self, _: &Finding) -> bool {
        true
    }
}

impl MirrorReport {
    fn name(&self, side: Side) -> &str {
        &self.facts.sides[side].subject.topic.name
    }

    fn side(&self, side: Side) -> Value {
        let SideFacts { cluster, subject, counts, .. } = &self.facts.sides[side];
        json!({
            "cluster_id": cluster.id,
            "topic": subject.topic.name,
            "topic_id": subject.topic.id.map(json::topic_id),
            "partitions": subject.partitions.len(),
            "records": counts.records,
            "live_keys": counts.live_keys,
            "error": self.problems.iter().find_map(|(own, why)| (*own == side).then_some(why)),
        })
    }
}

fn place(facts: &SideFacts) -> String {
    match &facts.cluster.origin {
        Origin::Brokers { bootstrap, .. } => style::shorten(bootstrap, 44),
        Origin::Directory(path) => style::shorten(&path.display().to_string(), 44),
        Origin::Reference => "the reference log".to_owned(),
    }
}
