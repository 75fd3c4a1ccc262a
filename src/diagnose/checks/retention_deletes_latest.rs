use super::primaries;
use crate::diagnose::{ReplicaCase, Role, TopicCase};
use crate::model::{Code, Finding, Fix, Rule, Severity};
use crate::text;

pub(crate) static RULE: Rule = Rule {
    code: Code::RetentionDeletesLatest,
    summary: "Retention removes the latest value of keys too",
    severity: "info; error on _schemas and on Connect's and Kafka's own topics",
    what: "The policy is compact,delete, with a limit in retention.ms or retention.bytes. The count is of live \
           keys.",
    why: "Retention removes whole segments, so a key that is not written again disappears with no tombstone. \
          Windowed stores want that. Schemas, connector settings and committed offsets are lost by it.",
    fix: "Set cleanup.policy=compact, unless keys are meant to expire.",
};

pub(super) fn check(topic: &TopicCase<'_>, replicas: &[ReplicaCase<'_>]) -> Vec<Finding> {
    let config = &topic.config;
    let by_time = config.retention.limit().map(|limit| format!("after {}", text::span(limit)));
    let by_size = config.retention_bytes.map(|limit| format!("beyond {} a partition", text::size(limit)));
    let limits: Vec<_> = by_time.into_iter().chain(by_size).collect();
    if limits.is_empty() || (config.compacts(), config.deletes()) != (Some(true), Some(true)) {
        return Vec::new();
    }
    let mut message = format!(
        "The policy includes delete, so records go {}, even where they are the latest value of a key.",
        limits.join(" or ")
    );
    let oldest =
        primaries(replicas).filter_map(|case| Some(case.facts.segments.first()?.max_timestamp)).min();
    if let Some((newest, limit)) = oldest.filter(|time| *time >= 0).zip(config.retention.limit()) {
        message +=
            &format!(" The oldest segment can go from {}.", text::instant(newest.saturating_add(limit)));
    }
    let severity = match topic.role {
        Some(Role::KafkaInternal | Role::Schemas | Role::Connect) => Severity::Error,
        Some(Role::StreamsChangelog) | None => Severity::Info,
    };
    let live_keys = primaries(replicas).map(|case| case.facts.counts.live_keys).sum();
    let fix = Fix::new(
        "Unless keys are meant to expire, take delete out of the policy.",
        topic.set_on_topic("cleanup.policy", "compact"),
    );
    vec![topic.finding(&RULE, severity, live_keys, message).with_fix([fix])]
}
