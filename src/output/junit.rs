//! JUnit XML, which every CI system shows as a list of tests.

use std::collections::BTreeMap;

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::findings;
use crate::model::{Finding, NotChecked, Severity};
use crate::text;

/// The suite of whatever belongs to no topic.
const CLUSTER: &str = "cluster";

/// One test. Its text is raw.
#[derive(Debug, Clone)]
pub(crate) struct Case<'a> {
    /// Usually the topic.
    pub suite: &'a str,
    pub name: String,
    pub outcome: TestResult,
    pub message: String,
    /// Shown as the details.
    pub findings: Vec<&'a Finding>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum TestResult {
    Passed,
    /// Goes with exit status 1.
    Failed,
    /// Goes with exit status 2.
    Incomplete,
    Skipped,
}

impl TestResult {
    pub fn of(passed: bool) -> Self {
        if passed { Self::Passed } else { Self::Failed }
    }
}

impl<'a> Case<'a> {
    pub fn new(
        suite: &'a str,
        name: impl Into<String>,
        outcome: TestResult,
        message: impl Into<String>,
    ) -> Self {
        Self { suite, name: name.into(), outcome, message: message.into(), findings: Vec::new() }
    }
}

pub(crate) fn read_case(suite: &str, complete: bool) -> Case<'_> {
    let (outcome, message) = match complete {
        true => (TestResult::Passed, ""),
        false => (TestResult::Incomplete, "It could not be read to the end, so the result is partial."),
    };
    Case::new(suite, "read", outcome, message)
}

/// One test for each topic and code, so that its name stays the same from run to run.
pub(crate) fn finding_cases<'a>(
    findings: impl IntoIterator<Item = &'a Finding>,
    fail_on: Option<Severity>,
) -> impl Iterator<Item = Case<'a>> {
    let mut groups = BTreeMap::<_, Vec<&Finding>>::new();
    for finding in findings {
        let suite = finding.topic.as_deref().unwrap_or(CLUSTER);
        groups.entry((suite, finding.code.into_str())).or_default().push(finding);
    }
    groups.into_iter().map(move |((suite, code), findings)| {
        let worst = findings.iter().max_by_key(|finding| (finding.severity, finding.count));
        let fails = worst.is_some_and(|worst| worst.reaches(fail_on));
        let message = worst.map(|worst| worst.message.clone()).unwrap_or_default();
        let outcome = if fails { TestResult::Failed } else { TestResult::Passed };
        Case { suite, name: code.to_owned(), outcome, message, findings }
    })
}

pub(crate) fn skipped_cases<'a>(
    not_checked: impl IntoIterator<Item = &'a NotChecked>,
) -> impl Iterator<Item = Case<'a>> {
    not_checked.into_iter().map(|entry| {
        Case::new(entry.topic.as_deref().unwrap_or(CLUSTER), &entry.what, TestResult::Skipped, &entry.reason)
    })
}

pub(crate) fn render<'a>(command: &str, cases: impl IntoIterator<Item = Case<'a>>) -> String {
    let mut suites = BTreeMap::new();
    for case in cases {
        let suite = suites.entry(case.suite).or_insert_with(|| TestSuite::new(&*text::printable(case.suite)));
        suite.add_test_case(test_case(command, &case));
    }
    let mut report = Report::new(format!("cleanpoint {command}"));
    report.add_test_suites(suites.into_values());
    report.to_string().expect("text is written to memory")
}

fn test_case(command: &str, case: &Case<'_>) -> TestCase {
    // The XML writer drops the colour codes.
    let details = findings::render(case.findings.iter().copied());
    let message = text::printable(&case.message);
    let mut status = match case.outcome {
        TestResult::Passed => TestCaseStatus::success(),
        TestResult::Failed => TestCaseStatus::non_success(NonSuccessKind::Failure),
        TestResult::Incomplete => TestCaseStatus::non_success(NonSuccessKind::Error),
        TestResult::Skipped => TestCaseStatus::skipped(),
    };
    status.set_message(&*message).set_description(&details);
    let mut test = TestCase::new(&*text::printable(&case.name), status);
    test.set_classname(format!("cleanpoint.{command}.{}", text::printable(case.suite)));
    if case.outcome == TestResult::Passed && !case.message.is_empty() {
        test.set_system_out(if details.is_empty() { &*message } else { &details });
    }
    test
}

#[cfg(test)]
mod tests {
    use quick_xml::events::Event;

    use super::*;
    use crate::model::KeySample;

    fn report(findings: &[Finding], complete: bool, fail_on: Severity) -> String {
        let not_checked = [NotChecked::new("followers", "not asked for")];
        let cases = [read_case("orders", complete)].into_iter().chain(finding_cases(findings, Some(fail_on)));
        render("check", cases.chain(skipped_cases(&not_checked)))
    }

    #[test]
    fn the_totals_agree_with_the_exit_status() {
        let warning = |p| Finding::example(Severity::Warning, "Look.", "orders", Some(p));
        let findings = [warning(0), warning(1)];
        for (complete, fail_on, failures, errors) in
            [(true, Severity::Error, 0, 0), (true, Severity::Warning, 1, 0), (false, Severity::Error, 0, 1)]
        {
            let xml = report(&findings, complete, fail_on);
            let totals = xml.lines().nth(1).unwrap();
            for attribute in
                [r#"tests="3""#, &format!(r#"failures="{failures}""#), &format!(r#"errors="{errors}""#)]
            {
                assert!(totals.contains(attribute), "{attribute} in {xml}");
            }
            assert!(
                xml.contains("partitions 0-1") && xml.contains(r#"<skipped message="not asked for""#),
                "{xml}"
            );
        }
    }

    #[test]
    fn outside_text_stays_text() {
        let hostile = "]]></failure><x a=\"\">&\0\x1b[2J\u{ffff}";
        let finding = Finding::example(Severity::Error, hostile, hostile, None);
        let xml =
            report(&[Finding { keys: vec![KeySample::new(b"<x/>")], ..finding }], true, Severity::Error);
        assert!(!xml.chars().any(|c| c != '\n' && text::is_unprintable(c)));
        let mut reader = quick_xml::Reader::from_str(&xml);
        let mut failures = 0;
        loop {
            match reader.read_event().unwrap() {
                Event::Start(tag) | Event::Empty(tag) => {
                    assert!(!format!("{:?}", tag.name()).contains("\"x\""));
                    failures += usize::from(format!("{:?}", tag.name()).contains("failure"));
                }
                Event::Eof => break,
                _ => {}
            }
        }
        assert_eq!(failures, 1);
    }
}
