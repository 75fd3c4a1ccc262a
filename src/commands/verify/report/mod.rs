//! The report of `verify`.

mod json;
mod junit;
mod terminal;

use crate::input::expect::KeyEncoding;
use crate::model::{Finding, Severity};
use crate::text;
use crate::verify::{Assertions, Outcome, VerifyReport};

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
}

impl View<'_> {
    /// Whether this finding is a reason for exit status 1.
    pub fn fails(&self, finding: &Finding) -> bool {
        let verdicts = self.report.topics.iter().flat_map(|topic| &topic.verdicts);
        let mut failed = verdicts.filter(|verdict| verdict.outcome() != Outcome::Passed);
        self.style.fail_on.is_some_and(|least| finding.severity >= least)
            || failed.any(|verdict| verdict.findings.contains(finding))
    }

    /// Whether a finding reaches `--fail-on`.
    pub fn has_failing_finding(&self) -> bool {
        self.style.fail_on.is_some_and(|least| self.report.check.findings().any(|f| f.severity >= least))
    }
}

fn sha256(key: &[u8]) -> String {
    text::hex(&openssl::sha::sha256(key))
}
