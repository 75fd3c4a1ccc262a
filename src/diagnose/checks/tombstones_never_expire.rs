use super::*;
use crate::model::{Retention, Storage};

pub(crate) static RULE: Rule = Rule {
    summary: "Tombstones are kept for good",
    severity: "info",
    what: "The topic holds tombstones, and delete.retention.ms has no limit. That is Redpanda's default.",
    why: "Deleted values still go, but each deleted key stays readable and takes room for ever. A key can \
          itself be personal data.",
    fix: "Set delete.retention.ms on the topic, to more than the slowest consumer needs to read it all. \
          Redpanda has the setting from 24.3, and refuses it with the first version of Tiered Storage.",
};

pub(super) fn check(topic: &TopicCase<'_>) -> Option<Finding> {
    let count = topic.facts.primaries().map(|facts| facts.counts.tombstones).sum();
    let kept = topic.config.delete_retention == Retention::Forever && topic.config.compacts() == Some(true);
    if count == 0 || !kept || topic.dialect == Dialect::Unknown {
        return None;
    }
    let message = format!(
        "Compaction keeps {} for good: delete.retention.ms has no limit.",
        text::count(count, "tombstone")
    );
    let fix = match topic.config.storage == Storage::TieredV1 {
        true => Fix::advice("The first version of Tiered Storage cannot remove tombstones."),
        false => topic
            .set(
                "Give tombstones a limit, counted from the first pass over them.",
                "delete.retention.ms",
                "86400000",
            )
            .destroying("the deletes, for any consumer or replica that is more than a day behind"),
    };
    Some(topic.finding(Code::TombstonesNeverExpire, Severity::Info, count, message).with_fix([fix]))
}

#[cfg(test)]
mod tests {
    use crate::diagnose::tests::example::*;
    use crate::model::Code;

    #[test]
    fn a_tombstone_with_no_retention_limit_stays_for_good() {
        let topic = Example::topic(&[("delete.retention.ms", "9223372036854775807")]);
        topic.write("a=1 a");
        assert_eq!(topic.finds(Code::TombstonesNeverExpire), Some((Info, 1)));
        topic.set("delete.retention.ms", "86400000");
        assert_eq!(topic.finds(Code::TombstonesNeverExpire), None);
    }
}
