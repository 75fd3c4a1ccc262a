//! `verify` as JUnit XML: one test for each topic and assertion.

use super::View;
use crate::observe::LeftOut;
use crate::output::junit::{self, Case};
use crate::verify::Outcome;

impl View<'_> {
    pub fn junit(&self) -> String {
        let mut cases = Vec::new();
        for (topic, diagnosed) in self.report.topics.iter().zip(&self.report.check.topics) {
            let complete =
                diagnosed.complete && topic.erasure.as_ref().is_none_or(|erasure| erasure.complete);
            let gave_up =
                topic.gave_up.as_ref().map(|gave_up| format!(" {}", gave_up.why)).unwrap_or_default();
            cases.extend(topic.verdicts.iter().map(|verdict| Case {
                suite: &topic.topic,
                name: verdict.assertion.into_str().to_owned(),
                outcome: match verdict.outcome() {
                    _ if !complete => junit::TestResult::Incomplete,
                    Outcome::Passed => junit::TestResult::Passed,
                    _ => junit::TestResult::Failed,
                },
                message: verdict.summary.clone()
                    + if verdict.outcome() == Outcome::Passed { "" } else { &gave_up },
                findings: verdict.findings.iter().collect(),
            }));
            if self.style.fail_on.is_some() {
                let passed = topic.verdicts.iter().filter(|verdict| verdict.outcome() == Outcome::Passed);
                let beside = diagnosed.findings.iter().skip(topic.findings().count());
                cases.extend(junit::finding_cases(
                    passed.flat_map(|v| &v.findings).chain(beside),
                    self.style.fail_on,
                ));
            }
        }
        // What else was left out is among the things not checked.
        for left_out in &self.report.left_out {
            if let LeftOut::Topic { topic, reason } = left_out {
                cases.push(Case {
                    suite: topic,
                    name: "read".to_owned(),
                    outcome: junit::TestResult::Skipped,
                    message: reason.describe().to_owned(),
                    findings: Vec::new(),
                });
            }
        }
        junit::render("verify", cases.into_iter().chain(junit::skipped_cases(&self.report.check.not_checked)))
    }
}
