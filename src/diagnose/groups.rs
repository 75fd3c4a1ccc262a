//! When a consumer group's commits expire, beside how long the data that they point into stays.

use std::collections::BTreeMap;

use crate::model::{Code, Finding, Group, GroupFacts, OFFSETS_TOPIC, Retention, Rule, Severity, Target};
use crate::{Millis, text};

pub(crate) static BELOW_LOG_START: Rule = Rule {
    summary: "A group's committed offset points at data that is gone",
    severity: "warning",
    what: "`offsets` finds a commit below the log start of its partition. The count is of the group's commits.",
    why: "Retention removed records before the group read them. When it next runs it falls back on \
          auto.offset.reset, which by default jumps to the end and skips the rest as well.",
    fix: "Reset the group to the earliest offset on purpose, or delete it if it is abandoned. Raise the topic's \
          retention if the group needs that long.",
};

pub(crate) static EXPIRES_FIRST: Rule = Rule {
    summary: "An idle group's commits expire while its data is still there",
    severity: "info",
    what: "`offsets` finds a group with no members whose topics keep data for longer than \
           offsets.retention.minutes. The count is of the group's commits.",
    why: "The two retentions are independent. A group that comes back after its commits have expired starts from \
          auto.offset.reset, and so reads everything again or skips what it had not read.",
    fix: "Run the group before then, or raise offsets.retention.minutes on the brokers. An abandoned group needs \
          nothing.",
};

pub(super) fn findings(GroupFacts { groups, targets }: &GroupFacts, now: Millis) -> Vec<Finding> {
    let found =
        groups.iter().flat_map(|group| [below_log_start(group, targets), expires_first(group, targets, now)]);
    found.flatten().map(|finding| finding.at(OFFSETS_TOPIC, None)).collect()
}

fn below_log_start(group: &Group, targets: &BTreeMap<String, Target>) -> Option<Finding> {
    let mut below = group.commits.iter().filter_map(|((topic, partition), commit)| {
        let start = *targets.get(topic)?.log_starts.get(partition)?;
        (0..start).contains(&commit.offset).then_some((topic, partition, commit.offset, start))
    });
    let (topic, partition, offset, start) = below.next()?;
    let count = 1 + below.count() as u64;
    let message = format!(
        "Group {} has {} below the log start. In partition {partition} of {topic} it stands at {offset}, and the log \
         starts at {start}.",
        group.name,
        text::count(count, "commit"),
    );
    let finding = Finding::new(Code::CommitBelowLogStart, Severity::Warning, count, message);
    Some(finding.advising(BELOW_LOG_START.fix))
}

fn expires_first(group: &Group, targets: &BTreeMap<String, Target>, now: Millis) -> Option<Finding> {
    let limit = group.retention?;
    let early = group.commits.iter().filter_map(|((topic, _), commit)| {
        let keeps = match targets.get(topic)?.retention {
            Retention::Forever => "without a time limit".to_owned(),
            Retention::For(retention) if retention > limit => format!("for {}", text::span(retention)),
            _ => return None,
        };
        Some((group.expiry(commit)?, topic, keeps))
    });
    let count = early.clone().count() as u64;
    let (expiry, topic, keeps) = early.min()?;
    let message = format!(
        "Group {} has no members. Its commits in {topic} {} {}, under offsets.retention.minutes of {}, while that topic \
         keeps its data {keeps}.",
        group.name,
        if expiry > now { "expire" } else { "were due to expire" },
        text::relative(expiry, now),
        text::span(limit),
    );
    let finding = Finding::new(Code::CommitExpiresBeforeData, Severity::Info, count, message);
    Some(finding.advising(EXPIRES_FIRST.fix))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::diagnose::tests::example::{HOUR, Info, Warning, only};
    use crate::kafka::internal::CommitValue;

    /// An idle group stands at offset 100, and its commits are kept for a day.
    fn found(log_start: i64, data_retention: Millis) -> Vec<Finding> {
        let mut group = Group { name: "billing".into(), retention: Some(24 * HOUR), ..Group::default() };
        group.commits.insert("t", 0, CommitValue { offset: 100, committed_at: 0, expires_at: None });
        let target =
            Target { retention: Retention::For(data_retention), log_starts: [(0, log_start)].into() };
        findings(&GroupFacts { groups: vec![group], targets: [("t".into(), target)].into() }, HOUR)
    }

    #[test]
    fn retention_has_overtaken_a_group() {
        assert_eq!(only(Code::CommitBelowLogStart, &found(100, HOUR)), None);
        assert_eq!(only(Code::CommitBelowLogStart, &found(101, HOUR)), Some((Warning, 1)));
    }

    #[test]
    fn the_data_outlives_the_commit() {
        assert_eq!(only(Code::CommitExpiresBeforeData, &found(0, 24 * HOUR)), None);
        assert_eq!(only(Code::CommitExpiresBeforeData, &found(0, 25 * HOUR)), Some((Info, 1)));
    }
}
