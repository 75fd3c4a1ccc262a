//! `--compacted`: nothing that was replaced before `verify` began is readable, and the cleaner has removed something.

use super::{Assertion, AssertionResult, Awaited, Outcome, Removal};
use crate::diagnose::nudge::Need;
use crate::diagnose::{Cause, ReplicaCase, TopicCase, causes};
use crate::model::{Clears, Code, CompactedFacts, Fenced, Finding, Replica, Rule, Severity, Visibility};
use crate::{Offset, text};

pub(crate) static NOT_COMPACTED: Rule = Rule {
    summary: "A replaced record is still readable, against verify --compacted",
    severity: "error",
    what: "A record is readable although a later one with its key lay below the high watermark when `verify` \
           started. The finding names the cause that `check` gives.",
    why: "A consumer that reads from the start still gets the old value.",
    fix: "Apply the fix of the cause. In a test, give the topic a short max.compaction.lag.ms and run `verify \
          --wait 60s --nudge`.",
};

pub(crate) static NOTHING_WAS_COMPACTED: Rule = Rule {
    summary: "Nothing shows that the cleaner ever removed a record",
    severity: "error",
    what: "Nothing is superseded, and no offset is missing from any partition either.",
    why: "A topic whose keys were each written once looks the same with no cleaner at all, so a pass would prove \
          nothing.",
    fix: "Write some key twice before verifying. If it is enough that nothing is superseded, give \
          --allow-no-removal.",
};

pub(super) fn judge(
    CompactedFacts { assertion, by_replica: fenced, once_superseded }: &CompactedFacts,
    topic: &TopicCase<'_>,
    replicas: &[ReplicaCase<'_>],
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
        |(case, fenced): &(&ReplicaCase<'_>, &Fenced)| Some(case.facts.bounds.high_watermark) < fenced.fence;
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
    // A record that an earlier read found superseded has gone, and not by retention.
    let lost_superseded_record = |case: &ReplicaCase<'_>| {
        once_superseded.is_some_and(|(partition, offset)| {
            case.facts.replica.partition == partition && case.facts.bounds.log_start <= offset
        })
    };
    let passed = "Nothing that was replaced before the start is readable";
    if removed > 0 {
        let summary = format!("{passed}, and the cleaner has removed {}.", text::count(removed, "record"));
        verdict(Outcome::Passed, summary, findings)
    } else if missing > 0 && primaries().any(lost_superseded_record) {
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
        count => format!("{} still readable.", text::count_is(count, "superseded record")),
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
    let finding = case.finding(Code::NotCompacted, Severity::Error, count, message);
    let why = |(_, offset): &(Cause, Offset)| causes::why_unseen(case, *offset);
    match causes.iter().filter_map(why).max_by_key(|cause| (cause.clears, cause.not_before)) {
        Some(cause) => {
            finding.clears_after(cause.clears, cause.not_before).with_keys(cause.keys).with_fix(cause.fix)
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
    topic.finding(Code::NothingWasCompacted, Severity::Error, records, message).advising(advice)
}

#[cfg(test)]
mod tests {
    use crate::diagnose::tests::example::*;
    use crate::model::Code;

    #[test]
    fn a_replaced_value_fails_until_a_pass_has_removed_it() {
        let topic = Example::topic(&[ROLL_ALWAYS, ANY_RATIO]);
        topic.write("a=1 a=2 b=1");
        assert_eq!(topic.verify_finds(&compacted(), Code::NotCompacted), Some((Error, 1)));
        topic.clean();
        assert_eq!(topic.verify_finds(&compacted(), Code::NotCompacted), None);
    }

    #[test]
    fn a_topic_in_which_nothing_was_ever_replaced_proves_nothing() {
        let topic = Example::topic(&[ROLL_ALWAYS, ANY_RATIO]);
        topic.write("a=1 b=1");
        assert_eq!(topic.verify_finds(&compacted(), Code::NothingWasCompacted), Some((Error, 2)));
        topic.write("a=2 c=1");
        topic.clean();
        assert_eq!(topic.verify_finds(&compacted(), Code::NothingWasCompacted), None);
    }
}
