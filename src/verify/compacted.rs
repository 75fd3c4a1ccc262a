//! `--compacted`: nothing that was replaced below the fence is readable, and the cleaner has removed something.

use std::collections::HashMap;
use std::sync::Arc;

use uuid::Uuid;

use super::reading::History;
use super::rules::{NOT_COMPACTED, NOTHING_WAS_COMPACTED};
use super::verdict::{Awaited, Removal};
use super::{Assertion, AssertionResult, Compacted, Outcome};
use crate::collect::superseded::Fenced;
use crate::diagnose::nudge::Need;
use crate::diagnose::{self, Cause, ReplicaCase, TopicCase};
use crate::model::{Clears, Finding, Fix, Replica, SelectedTopic, Severity, Visibility};
use crate::observe::{self, CheckOptions};
use crate::source::Source;
use crate::{Offset, text};

/// Each partition's high watermark at the start. Later writes do not count, so a busy topic can pass.
pub(super) struct Fences(HashMap<(Arc<str>, Option<Uuid>, i32), Offset>);

impl Fences {
    pub fn at_present(source: &dyn Source, subjects: &[SelectedTopic]) -> Self {
        let jobs =
            subjects.iter().flat_map(|subject| observe::jobs(source, subject, &CheckOptions::default()));
        let leaders: Vec<_> = jobs.map(|job| job.replica).filter(|replica| replica.broker >= 0).collect();
        let bounds = leaders.iter().zip(source.bounds(&leaders));
        Self(
            bounds
                .filter_map(|(leader, bounds)| Some((place(leader), bounds.ok()?.high_watermark)))
                .collect(),
        )
    }

    /// A partition that could not be asked at the start has no fence, and all of it counts.
    pub fn collector(&self, replica: &Replica) -> Fenced {
        Fenced { fence: self.0.get(&place(replica)).copied(), superseded: 0, last: None }
    }
}

fn place(replica: &Replica) -> (Arc<str>, Option<Uuid>, i32) {
    (Arc::clone(&replica.topic), replica.topic_id, replica.partition)
}

pub(super) fn judge(
    assertion: &Compacted,
    topic: &TopicCase<'_>,
    replicas: &[ReplicaCase<'_>],
    fenced: &[&Fenced],
    history: History,
    awaited: &mut Awaited,
) -> AssertionResult {
    let verdict = |outcome, summary, findings| {
        AssertionResult::new(Assertion::Compacted, topic.facts, outcome, summary, findings)
    };
    let mut findings = Vec::new();
    for (replica, (case, fenced)) in replicas.iter().zip(fenced).enumerate() {
        if let Some((by, witness)) = fenced.last {
            awaited.removals.push(Removal { replica, witness, need: Need::Reach(by), is_tombstone: false });
            findings.push(not_compacted(case, fenced.superseded, by));
        }
    }
    if !findings.is_empty() {
        let is_stuck = findings.iter().any(|finding| finding.clears == Clears::NeedsAction);
        let summary = summary_of(&findings);
        return verdict(if is_stuck { Outcome::Failed } else { Outcome::Pending }, summary, findings);
    }
    if !topic.facts.is_complete() {
        return verdict(Outcome::Unknown, "The topic could not be read in full.".into(), findings);
    }
    let is_behind =
        |(case, fenced): &(&ReplicaCase<'_>, &&Fenced)| Some(case.facts.bounds.high_watermark) < fenced.fence;
    if let Some((case, _)) = replicas.iter().zip(fenced).find(is_behind) {
        awaited.unseen = true;
        let Replica { partition, broker, .. } = case.facts.replica;
        let summary =
            format!("Broker {broker} has not yet copied all that partition {partition} held at the start.");
        return verdict(Outcome::Pending, summary, findings);
    }
    let primaries = || replicas.iter().filter(|case| case.is_primary);
    let removed: u64 = primaries().map(|case| case.log().removed_offsets()).sum();
    let missing: u64 = primaries().map(|case| case.facts.missing.total()).sum();
    let passed = "Nothing that was replaced before the start is readable";
    if removed > 0 {
        let summary = format!("{passed}, and the cleaner has removed {}.", text::count(removed, "record"));
        verdict(Outcome::Passed, summary, findings)
    } else if missing > 0 && history.saw_superseded_go(topic.facts) {
        verdict(Outcome::Passed, format!("{passed} any more."), findings)
    } else if assertion.allow_no_removal {
        verdict(Outcome::Passed, format!("{passed}."), findings)
    } else {
        let outcome = if missing == 0 { Outcome::Failed } else { Outcome::Unknown };
        verdict(outcome, "Nothing shows that compaction happened.".into(), vec![no_removal(topic, missing)])
    }
}

fn summary_of(findings: &[Finding]) -> String {
    let on_leaders: u64 =
        findings.iter().filter(|finding| finding.broker.is_none()).map(|finding| finding.count).sum();
    match on_leaders {
        0 => "The leaders are compacted, and a follower is not yet.".to_owned(),
        1 => "1 superseded record is still readable.".to_owned(),
        count => format!("{} superseded records are still readable.", text::number(count)),
    }
}

/// The last replacing record is the last that the cleaner reaches, so its cause decides when all is gone.
fn not_compacted(case: &ReplicaCase<'_>, count: u64, last: Offset) -> Finding {
    let segments = &case.facts.segments[..(case.facts.segment_of(last) + 1).min(case.facts.segments.len())];
    let replacing = || segments.iter().enumerate().filter(|(_, segment)| segment.replacements.is_some());
    let mut causes: Vec<_> =
        replacing().map(|(i, segment)| (Cause::of(case, i), segment.last_offset)).collect();
    causes.sort_by_key(|(cause, offset)| (*cause, std::cmp::Reverse(*offset)));
    causes.dedup_by_key(|(cause, _)| *cause);
    let codes: Vec<_> = causes.iter().map(|(cause, _)| cause.into_str()).collect();
    let message = format!(
        "Compaction has not removed {}. Cause: {}.",
        text::count(count, "superseded record"),
        codes.join(", ")
    );
    let finding = case.finding(&NOT_COMPACTED, Severity::Error, count, message);
    let why = |(_, offset): &(Cause, Offset)| {
        diagnose::why_unseen(case.topic.context, case.topic.facts, case.facts, *offset)
    };
    match causes.iter().filter_map(why).max_by_key(|cause| (cause.clears, cause.not_before)) {
        Some(cause) => {
            finding.clearing(cause.clears, cause.not_before).with_keys(cause.keys).with_fix(cause.fix)
        }
        None => finding,
    }
}

fn no_removal(topic: &TopicCase<'_>, gaps: u64) -> Finding {
    let records: u64 = topic.facts.primaries().map(|facts| facts.counts.records).sum();
    let is_consumer = topic.context.cluster.visibility == Visibility::Records;
    let message = match (gaps, records) {
        (0, 0) => "The topic holds no record, so there was nothing to compact.".to_owned(),
        (0, _) => format!(
            "No offset is missing among its {}, and none had been replaced. It would look the same with no cleaner.",
            text::count(records, "record")
        ),
        _ if is_consumer => {
            "Offsets are missing, but this reader cannot tell removed records from transaction markers."
                .to_owned()
        }
        _ => "Offsets are missing, but no more than transactions leave on this broker, with no cleaner."
            .to_owned(),
    };
    let step =
        if gaps > 0 && is_consumer { "Use --reader wire" } else { "Write some key twice before verifying" };
    let advice = format!("{step}. If it is enough that nothing is superseded, give --allow-no-removal.");
    topic.finding(&NOTHING_WAS_COMPACTED, Severity::Error, records, message).with_fix([Fix::advice(advice)])
}
