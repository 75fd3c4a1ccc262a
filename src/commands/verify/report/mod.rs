//! The report of `verify`.

pub(crate) mod json;
pub(crate) mod summary;
mod terminal;

use serde::Serialize;

use crate::commands::verify::{Assertions, Outcome, VerifyReport};
use crate::diagnose::Diagnosis;
use crate::input::expect::KeyEncoding;
use crate::model::{Finding, LeftOut, Severity};
use crate::output::junit::{Case, TestResult};
use crate::output::{Report, findings, junit};
use crate::text;

/// A report, with what it takes to show it.
#[derive(Clone, Copy)]
pub(crate) struct View<'a> {
    pub report: &'a VerifyReport,
    pub assertions: &'a Assertions,
    pub style: ViewStyle,
}

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct ViewStyle {
    /// Listed keys are shown as the list has them.
    pub key_encoding: KeyEncoding,
    /// Listed keys are shown as their SHA-256.
    pub hash_keys: bool,
    /// Whether findings beside the assertions fail the command, and from which severity.
    pub fail_on: Option<Severity>,
    /// Fold nothing.
    pub verbose: bool,
    /// One entry for each topic that holds an id, in place of a report on every topic.
    pub is_summary: bool,
}

impl<'a> View<'a> {
    /// One for each topic and assertion.
    pub fn cases(self, fail_on: Option<Severity>) -> Vec<Case<'a>> {
        let mut cases = Vec::new();
        for (topic, nudges) in self.report.check.topics.iter().zip(&self.report.nudges) {
            for result in &topic.assertions.results {
                let outcome = match result.outcome() {
                    _ if !topic.complete => TestResult::Incomplete,
                    Outcome::Passed => TestResult::Passed,
                    _ => TestResult::Failed,
                };
                let mut case = Case::new(&topic.name, result.assertion.into_str(), outcome, &result.summary);
                case.message.extend(
                    nudges.gave_up.iter().filter(|_| !result.has_passed()).map(|why| format!(" {why}")),
                );
                cases.push(Case { findings: result.findings.iter().collect(), ..case });
            }
            let passed = topic.assertions.results.iter().filter(|result| result.has_passed());
            let others = passed.flat_map(|result| &result.findings).chain(topic.findings_beside_assertions());
            cases.extend(junit::finding_cases(others.filter(|_| fail_on.is_some()), fail_on));
        }
        cases.extend(
            self.report
                .unread_topics
                .iter()
                .map(|(topic, why)| Case::new(topic, "read", TestResult::Incomplete, why)),
        );
        // What else was left out is among the things not checked.
        for left_out in &self.report.left_out {
            if let LeftOut::Topic { topic, reason } = left_out {
                cases.push(Case::new(topic, "read", TestResult::Skipped, reason.describe()));
            }
        }
        cases.into_iter().chain(junit::skipped_cases(&self.report.check.not_checked)).collect()
    }
}

impl Report for View<'_> {
    const COMMAND: &'static str = "verify";

    fn terminal(&self) -> String {
        if let Some(absent) = self.assertions.absent.as_ref().filter(|_| self.style.is_summary) {
            return self.left_out() + &self.summary(absent) + &findings::closing(&self.report.check);
        }
        let topics = self.report.check.topics.iter().zip(&self.report.nudges);
        let parts: Vec<_> = topics.map(|(topic, nudges)| self.topic(topic, nudges)).collect();
        self.left_out() + &parts.join("\n") + &findings::closing(&self.report.check)
    }

    fn json(&self) -> impl Serialize {
        json::fields(*self)
    }

    fn diagnosis(&self) -> Option<&Diagnosis> {
        Some(&self.report.check)
    }

    fn test_cases(&self, fail_on: Option<Severity>) -> Vec<Case<'_>> {
        self.cases(fail_on)
    }

    fn complaints(&self) -> Vec<String> {
        self.report.complaints()
    }

    fn has_failed(&self) -> bool {
        self.report.outcome() != Outcome::Passed
    }

    fn is_of_failed_assertion(&self, finding: &Finding) -> bool {
        let mut results = self.report.check.topics.iter().flat_map(|topic| &topic.assertions.results);
        results.any(|result| !result.has_passed() && result.findings.contains(finding))
    }
}

fn sha256(key: &[u8]) -> String {
    text::hex(&openssl::sha::sha256(key))
}
