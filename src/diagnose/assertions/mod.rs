//! Judges the assertions of `verify`.

pub(super) mod absent;
pub(super) mod compacted;
pub(super) mod doubts;
mod erasure;
pub(super) mod expected;
mod key_status;
pub(super) mod left_out;
mod removal;
pub(super) mod rows;

use std::collections::BTreeMap;

use strum::IntoStaticStr;

pub(super) use self::absent::IfUnmatched;
pub(crate) use self::erasure::{Erasure, Holding, ListedKey};
pub(crate) use self::key_status::{KeyPlace, KeyStatus, Reason};
use super::nudge::Need;
use super::{ReplicaCase, TopicCase, TopicReport};
use crate::Offset;
use crate::model::{AssertionFacts, Diff, Finding, TopicFacts};

pub(super) fn judge(
    facts: &AssertionFacts<'_>,
    topic: &TopicCase<'_>,
    replicas: &[ReplicaCase<'_>],
    unmatched: IfUnmatched,
    report: &mut TopicReport,
) {
    let AssertionReport { results, diff, erasure, awaited } = &mut report.assertions;
    awaited.unseen = !topic.facts.is_complete();
    results.extend(facts.compacted.iter().map(|facts| compacted::judge(facts, topic, replicas, awaited)));
    if let Some(facts) = &facts.expect {
        let result = expected::judge(facts, topic);
        awaited.write |= !result.has_passed();
        results.push(result);
        diff.clone_from(&facts.diff);
    }
    if let Some(facts) = &facts.absent {
        let found = erasure.insert(Erasure::new(facts, topic, replicas, awaited));
        results.push(absent::judge(facts.assertion, found, topic, replicas, unmatched));
        report.complete = found.complete;
        report.not_checked.extend(absent::not_checked(facts, topic, unmatched));
    }
}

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

    pub fn has_passed(&self) -> bool {
        self.outcome == Outcome::Passed
    }
}

/// Of all the assertions about one topic.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct AssertionReport {
    pub results: Vec<AssertionResult>,
    /// With `--expect`, where the topic was read in full.
    pub diff: Option<Diff>,
    /// With `--absent`.
    pub erasure: Option<Erasure>,
    pub awaited: Awaited,
}

impl AssertionReport {
    pub fn outcome(&self) -> Outcome {
        self.results.iter().map(AssertionResult::outcome).max().unwrap_or(Outcome::Unknown)
    }

    pub fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.results.iter().flat_map(|result| &result.findings)
    }

    /// Its findings, and then the others. Where both have a code, only something worse is worth repeating.
    pub(super) fn before(&self, mut others: Vec<Finding>) -> Vec<Finding> {
        let ours: BTreeMap<_, _> = self.findings().map(|finding| (finding.code, finding.severity)).collect();
        others.retain(|other| ours.get(&other.code).is_none_or(|ours| other.severity > *ours));
        self.findings().cloned().chain(others).collect()
    }
}

/// What has to happen before another read can come out better.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Awaited {
    pub removals: Vec<Removal>,
    /// Someone has to write.
    pub write: bool,
    /// Something that no cheap question shows, such as a file or a broker.
    pub unseen: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Removal {
    /// Its place among the topic's replicas.
    pub replica: usize,
    /// A record that has to go.
    pub witness: Offset,
    pub need: Need,
    /// It takes two passes, and the first leaves the witness there.
    pub is_tombstone: bool,
}
