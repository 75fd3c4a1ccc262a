use super::primaries;
use crate::diagnose::{ReplicaCase, TopicCase};
use crate::model::{Clears, Code, Dialect, Finding, Fix, Rule, Severity};
use crate::text;

pub(crate) static RULE: Rule = Rule {
    code: Code::NullKey,
    summary: "Records have no key, and compaction will lose them",
    severity: "warning; info where the policy is not known",
    what: "The log holds committed records whose key is null.",
    why: "Kafka refuses such records on a compacted topic, and its cleaner drops those from before the policy \
          changed. Redpanda accepts them, and keeps only the last.",
    fix: "Copy the records elsewhere if they matter, and make their producer set a key.",
};

pub(super) fn check(topic: &TopicCase<'_>, replicas: &[ReplicaCase<'_>]) -> Vec<Finding> {
    let fate = match topic.dialect {
        Dialect::Kafka { .. } => "The first pass that reaches them drops them all.",
        Dialect::Redpanda => "Redpanda takes them for one key, and keeps only the last.",
        Dialect::Unknown => "Compaction cannot keep them apart.",
    };
    let finding = |case: &ReplicaCase<'_>| {
        let count = case.facts.counts.null_keys;
        let message = format!("The log holds {} without a key. {fate}", text::count(count, "record"));
        case.finding(&RULE, Severity::Warning, count, message)
            .clearing(Clears::Unknown, None)
            .with_fix([Fix::advice(RULE.fix)])
    };
    primaries(replicas)
        .filter(|case| case.facts.counts.null_keys > 0)
        .map(|case| topic.if_compacted(finding(case)))
        .collect()
}
