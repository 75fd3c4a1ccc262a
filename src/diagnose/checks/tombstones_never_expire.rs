use super::primaries;
use crate::diagnose::{ReplicaCase, TopicCase};
use crate::model::{Code, Dialect, Finding, Fix, Retention, Rule, Severity};
use crate::text;

pub(crate) static RULE: Rule = Rule {
    code: Code::TombstonesNeverExpire,
    summary: "Tombstones are kept for good",
    severity: "info",
    what: "The topic holds tombstones, and delete.retention.ms has no limit. That is Redpanda's default.",
    why: "Deleted values still go, but each deleted key stays readable and takes room for ever. A key can \
          itself be personal data.",
    fix: "Set delete.retention.ms on the topic, to more than the slowest consumer needs to read it all. \
          Redpanda has the setting from 24.3, and refuses it with the first version of Tiered Storage.",
};

pub(super) fn check(topic: &TopicCase<'_>, replicas: &[ReplicaCase<'_>]) -> Vec<Finding> {
    let count = primaries(replicas).map(|case| case.facts.counts.tombstones).sum();
    let kept = topic.config.delete_retention == Retention::Forever && topic.config.compacts() == Some(true);
    if count == 0 || !kept || topic.dialect == Dialect::Unknown {
        return Vec::new();
    }
    let message = format!(
        "Compaction keeps {} for good: delete.retention.ms has no limit.",
        text::count(count, "tombstone")
    );
    let fix = match topic.config.tiered {
        true => Fix::advice("The first version of Tiered Storage cannot remove tombstones."),
        false => Fix::new(
            "Let them go a day after their first pass.",
            topic.set_on_topic("delete.retention.ms", "86400000"),
        )
        .destroying("the deletes, for any consumer or replica that is more than a day behind"),
    };
    vec![topic.finding(&RULE, Severity::Info, count, message).with_fix([fix])]
}
