use super::*;
use crate::diagnose::{Owner, Role};

pub(crate) static RULE: Rule = Rule {
    summary: "Retention removes the latest value of keys too",
    severity: "info; error on _schemas and on Connect's and Kafka's own topics",
    what: "The policy is compact,delete, with a limit in retention.ms or retention.bytes. The count is of live \
           keys.",
    why: "Retention removes whole segments, so a key that is not written again disappears with no tombstone. \
          Windowed stores want that. Schemas, connector settings and committed offsets are lost by it.",
    fix: "Set cleanup.policy=compact, unless keys are meant to expire.",
};

pub(super) fn check(topic: &TopicCase<'_>) -> Option<Finding> {
    let config = &topic.config;
    let by_time = config.retention.limit().map(|limit| format!("after {}", text::span(limit)));
    let by_size = config.retention_bytes.map(|limit| format!("beyond {} a partition", text::size(limit)));
    let limits: Vec<_> = by_time.into_iter().chain(by_size).collect();
    if limits.is_empty() || (config.compacts(), config.deletes()) != (Some(true), Some(true)) {
        return None;
    }
    let mut message = format!(
        "The policy includes delete, so records go {}, even where they are the latest value of a key.",
        limits.join(" or ")
    );
    let oldest =
        topic.facts.primaries().filter_map(|facts| Some(facts.segments.first()?.max_timestamp)).min();
    if let Some((newest, limit)) = oldest.filter(|time| *time >= 0).zip(config.retention.limit()) {
        message +=
            &format!(" The oldest segment can go from {}.", text::instant(newest.saturating_add(limit)));
    }
    let severity = match topic.role {
        Some(Role::KafkaInternal | Role::Schemas | Role::Connect) => Severity::Error,
        Some(Role::StreamsChangelog) | None => Severity::Info,
    };
    let live_keys = topic.facts.primaries().map(|facts| facts.counts.live_keys).sum();
    let why = "Unless keys are meant to expire, take delete out of the policy.";
    // Kafka Streams sets the retention of its windows, and without it their changelog grows for good.
    let fix = match topic.owner {
        Some(Owner::Streams) => {
            Fix::advice("Nothing to fix: Kafka Streams lets its windows expire this way.")
        }
        _ => topic.set(why, "cleanup.policy", "compact"),
    };
    Some(topic.finding(Code::RetentionDeletesLatest, severity, live_keys, message).with_fix([fix]))
}

#[cfg(test)]
mod tests {
    use crate::diagnose::tests::example::*;
    use crate::model::Code;

    #[test]
    fn retention_puts_every_live_key_at_risk() {
        let topic = Example::topic(&[("cleanup.policy", "compact,delete")]);
        topic.write("a=1 b=1");
        assert_eq!(topic.finds(Code::RetentionDeletesLatest), Some((Info, 2)));
        topic.set("retention.ms", "-1");
        assert_eq!(topic.finds(Code::RetentionDeletesLatest), None);
    }
}
