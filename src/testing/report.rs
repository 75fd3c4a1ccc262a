use std::fmt;

use crate::diagnose::Diagnosis;
use crate::model;
use crate::output::{self, Format, Status};

/// The result of a check or a verification. It displays as the command prints it.
#[derive(Debug, Clone)]
#[must_use = "a report that did not pass fails no test by itself; call `assert_passed`"]
pub struct Report {
    passed: bool,
    complete: bool,
    counts: Counts,
    findings: Vec<Finding>,
    text: String,
    json: String,
}

/// Committed records, summed over the partitions: `records = live_keys + tombstones + superseded + null_keys`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counts {
    /// Without transaction markers, and without the records of aborted or open transactions.
    pub records: u64,
    /// Keys whose latest record has a value.
    pub live_keys: u64,
    /// Keys whose latest record has none.
    pub tombstones: u64,
    /// Records that a later one with the same key replaces.
    pub superseded: u64,
    /// Records without a key.
    pub null_keys: u64,
}

/// One thing that was seen.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finding {
    /// A stable name such as `active-segment`, which `cleanpoint rules` explains.
    pub code: &'static str,
    /// How much it matters.
    pub severity: Severity,
    /// `None` where it holds for the whole topic.
    pub partition: Option<i32>,
    /// Exact: records for a cause, and keys for a finding about keys.
    pub count: u64,
    /// For people. Its wording may change.
    pub message: String,
    /// Some of the keys.
    pub keys: Vec<Vec<u8>>,
}

/// How much a finding matters, least first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Severity {
    /// It is so by design.
    Info,
    /// It may be a fault.
    Warning,
    /// It is a fault, or an assertion does not hold.
    Error,
}

impl Report {
    pub(super) fn new(
        report: &impl output::Report,
        check: &Diagnosis,
        fail_on: Option<model::Severity>,
    ) -> Self {
        let mut sum = model::Counts::default();
        check.topics.iter().for_each(|topic| sum += topic.counts);
        let model::Counts { records, live_keys, tombstones, superseded, null_keys, .. } = sum;
        Self {
            passed: report.status(fail_on) == Status::Passed,
            complete: check.is_complete(),
            counts: Counts { records, live_keys, tombstones, superseded, null_keys },
            findings: check.findings().map(Finding::new).collect(),
            text: anstream::adapter::strip_str(&report.terminal()).to_string(),
            json: report.render(Format::Json, fail_on),
        }
    }

    /// Whether the command would exit with 0. A partial read never passes.
    pub fn passed(&self) -> bool {
        self.passed
    }

    /// Whether every offset was read.
    pub fn is_complete(&self) -> bool {
        self.complete
    }

    /// Fails a test with the whole report, causes and fixes included.
    ///
    /// # Panics
    ///
    /// Unless it [passed](Self::passed).
    #[track_caller]
    pub fn assert_passed(&self) {
        assert!(self.passed, "\n{self}");
    }

    /// What the topic holds.
    pub fn counts(&self) -> Counts {
        self.counts
    }

    /// Those of the assertions first, then those of the diagnosis.
    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }

    /// What `--format json` writes, with every detail.
    pub fn json(&self) -> &str {
        &self.json
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl Finding {
    pub(super) fn new(finding: &model::Finding) -> Self {
        Self {
            code: finding.code.into_str(),
            severity: match finding.severity {
                model::Severity::Info => Severity::Info,
                model::Severity::Warning => Severity::Warning,
                model::Severity::Error => Severity::Error,
            },
            partition: finding.partition,
            count: finding.count,
            message: finding.message.clone(),
            keys: finding.keys.iter().map(|sample| sample.key.clone()).collect(),
        }
    }
}
