//! What `verify` concludes.

use strum::IntoStaticStr;

use super::absent::Erasure;
use crate::collect::diff::Diff;
use crate::diagnose::nudge::{Need, Risks};
use crate::model::{Finding, Fix, TopicFacts};
use crate::observe::{CheckReport, LeftOut};
use crate::{Millis, Offset};

#[derive(Debug, Clone, Copy, PartialEq, Eq, IntoStaticStr)]
#[strum(serialize_all = "kebab-case", const_into_str)]
pub(crate) enum Assertion {
    Compacted,
    Expect,
    Absent,
}

/// Worst last.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, IntoStaticStr)]
#[strum(serialize_all = "kebab-case", const_into_str)]
pub(crate) enum Outcome {
    Passed,
    /// The evidence does not settle it.
    Unknown,
    /// The state is right, and the cleaner has not finished.
    Pending,
    Failed,
}

/// Of one assertion about one topic.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct AssertionResult {
    pub assertion: Assertion,
    outcome: Outcome,
    pub summary: String,
    pub findings: Vec<Finding>,
}

impl AssertionResult {
    /// The only way to make one, so that nothing passes unless the read covers every offset of the topic.
    pub(super) fn new(
        assertion: Assertion,
        read: &TopicFacts,
        outcome: Outcome,
        summary: String,
        findings: Vec<Finding>,
    ) -> Self {
        let at_best = if read.is_complete() { Outcome::Passed } else { Outcome::Unknown };
        Self { assertion, outcome: outcome.max(at_best), summary, findings }
    }

    pub fn outcome(&self) -> Outcome {
        self.outcome
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct TopicResult {
    pub topic: String,
    pub verdicts: Vec<AssertionResult>,
    /// With `--expect`, where the topic was read in full.
    pub diff: Option<Diff>,
    /// With `--absent`.
    pub erasure: Option<Erasure>,
    /// Markers that `--nudge` wrote.
    pub markers: u64,
    /// The harm that those may do.
    pub risks: Risks,
    /// Why `--nudge` did not use up the wait.
    pub gave_up: Option<GaveUp>,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct GaveUp {
    pub why: String,
    pub fix: Vec<Fix>,
}

impl TopicResult {
    pub fn outcome(&self) -> Outcome {
        self.verdicts.iter().map(|verdict| verdict.outcome).max().unwrap_or(Outcome::Unknown)
    }

    pub fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.verdicts.iter().flat_map(|verdict| &verdict.findings)
    }
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct VerifyReport {
    /// The diagnosis of the last read. Each topic's findings start with those of its assertions.
    pub check: CheckReport,
    /// In the order of its topics.
    pub topics: Vec<TopicResult>,
    pub started_at: Millis,
    pub left_out: Vec<LeftOut>,
}

impl VerifyReport {
    pub fn outcome(&self) -> Outcome {
        self.topics.iter().map(TopicResult::outcome).max().unwrap_or(Outcome::Unknown)
    }

    /// Whether every offset, and every leftover file, was read.
    pub fn is_complete(&self) -> bool {
        let mut erasures = self.topics.iter().filter_map(|topic| topic.erasure.as_ref());
        self.check.is_complete() && erasures.all(|erasure| erasure.complete)
    }

    /// Leaves no key in any finding. A key that is not gone keeps its line in the list.
    pub fn hide_keys(&mut self) {
        let diagnosed = self.check.topics.iter_mut().flat_map(|topic| &mut topic.findings);
        let verdicts = self.topics.iter_mut().flat_map(|topic| &mut topic.verdicts);
        for finding in diagnosed.chain(verdicts.flat_map(|verdict| &mut verdict.findings)) {
            *finding = crate::diagnose::Keys::Hidden.apply(finding.clone());
        }
    }
}

/// What has to happen before another read can come out better.
#[derive(Debug, Clone, Default)]
pub(super) struct Awaited {
    pub removals: Vec<Removal>,
    /// Someone has to write.
    pub write: bool,
    /// Something that no cheap question shows, such as a file or a broker.
    pub unseen: bool,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Removal {
    /// Its place among the topic's replicas.
    pub replica: usize,
    /// A record that has to go.
    pub witness: Offset,
    pub need: Need,
    /// It takes two passes, and the first leaves the witness there.
    pub is_tombstone: bool,
}
