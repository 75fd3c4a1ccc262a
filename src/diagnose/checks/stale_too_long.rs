use crate::diagnose::{ReplicaCase, TopicCase, causes};
use crate::finding::{Finding, Rule, Severity};
use crate::{Millis, text};

pub(super) static RULE: Rule = Rule {
    code: "stale-too-long",
    summary: "Replaced or deleted values have outlived their deadline",
    severity: "error against --max-stale; warning against max.compaction.lag.ms plus --grace",
    what: "Records are still readable although they were replaced longer ago than the deadline. The age counts \
           from the timestamp of the replacing record, or from the last marker before it if that is later.",
    why: "Deleted data that stays readable can break a promise of erasure. Kafka does not keep its own maximum \
          lag on an idle partition, behind a transaction, or when the cleaner has stalled.",
    fix: "Apply the fix of the cause that the finding names. The agent can nudge idle partitions for you.",
};

pub(super) fn check(topic: &TopicCase<'_>, replicas: &[ReplicaCase<'_>]) -> Vec<Finding> {
    let asked = topic.context.max_stale.filter(|_| topic.is_meant_to_compact());
    let lag = topic.config.max_lag.limit().filter(|_| topic.config.compacts() == Some(true));
    let finding = |case| {
        let against_flag = asked.and_then(|limit| late(case, Severity::Error, "--max-stale", limit, 0));
        against_flag
            .or_else(|| late(case, Severity::Warning, "max.compaction.lag.ms", lag?, topic.context.grace))
    };
    replicas.iter().filter_map(finding).collect()
}

fn late(
    case: &ReplicaCase<'_>,
    severity: Severity,
    name: &str,
    limit: Millis,
    grace: Millis,
) -> Option<Finding> {
    let deadline = case.now().saturating_sub(limit).saturating_sub(grace);
    let replaced_at =
        |(i, segment): (usize, &crate::scan::Segment)| Some((segment.replacements.as_ref()?.earliest?, i));
    let (oldest, segment) = case.facts.segments.iter().enumerate().filter_map(replaced_at).min()?;
    if oldest >= deadline {
        return None;
    }
    let overdue = case.facts.replaced.iter().filter(|replaced| replaced.latest < deadline);
    let count = overdue.map(|replaced| replaced.count).sum::<u64>().max(1);
    let cause = causes::of_segment(case, segment);
    let message = format!(
        "{} outlived {name} ({}). The oldest was replaced {} ago by {}, and its cause is {}.",
        text::count(count, "superseded record"),
        text::span(limit),
        text::span(case.now().saturating_sub(oldest)),
        if case.facts.segments[segment].broker_timed {
            "the broker's clock"
        } else {
            "the producer's timestamp"
        },
        cause.rule.code,
    );
    let finding = case.finding(&RULE, severity, count, message).clearing(cause.clears, cause.not_before);
    Some(finding.with_keys(cause.keys.into_iter().take(1).collect()).with_fix(cause.fix))
}
