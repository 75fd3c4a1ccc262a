//! When a consumer group's commits expire, beside how long the data that they point into stays.

use std::collections::BTreeMap;

use crate::kafka::internal::{ClassicGroupValue, CommitValue, OFFSETS_TOPIC};
use crate::model::{ByPartition, Code, Finding, Fix, Retention, Rule, Severity};
use crate::{Millis, Offset, text};

pub(crate) static BELOW_LOG_START: Rule = Rule {
    code: Code::CommitBelowLogStart,
    summary: "A group's committed offset points at data that is gone",
    severity: "warning",
    what: "`offsets` finds a commit below the log start of its partition. The count is of the group's commits.",
    why: "Retention removed records before the group read them. When it next runs it falls back on \
          auto.offset.reset, which by default jumps to the end and skips the rest as well.",
    fix: "Reset the group to the earliest offset on purpose, or delete it if it is abandoned. Raise the topic's \
          retention if the group needs that long.",
};

pub(crate) static EXPIRES_FIRST: Rule = Rule {
    code: Code::CommitExpiresBeforeData,
    summary: "An idle group's commits expire while its data is still there",
    severity: "info",
    what: "`offsets` finds a group with no members whose topics keep data for longer than \
           offsets.retention.minutes. The count is of the group's commits.",
    why: "The two retentions are independent. A group that comes back after its commits have expired starts from \
          auto.offset.reset, and so reads everything again or skips what it had not read.",
    fix: "Run the group before then, or raise offsets.retention.minutes on the brokers. An abandoned group needs \
          nothing.",
};

/// What `__consumer_offsets` holds of one group.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Group {
    pub name: String,
    /// Of `__consumer_offsets`.
    pub partition: i32,
    pub records: u64,
    /// Of keys and values, before compression.
    pub bytes: u64,
    pub classic: Option<ClassicGroupValue>,
    /// Of the consumer, share and Streams protocols.
    pub newer_members: u64,
    /// By topic and partition.
    pub commits: ByPartition<CommitValue>,
    /// Commits whose latest record is a tombstone, with its time: deleted, or expired.
    pub resets: ByPartition<Millis>,
    /// The coordinator's `offsets.retention.minutes`.
    pub retention: Option<Millis>,
}

/// A topic that commits point into.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Target {
    /// `Forever` where the policy has no `delete`.
    pub retention: Retention,
    pub log_starts: BTreeMap<i32, Offset>,
}

impl Group {
    pub fn members(&self) -> u64 {
        self.newer_members + self.classic.map_or(0, |classic| classic.members as u64)
    }

    /// `None` while the group has members, or where the retention is not known.
    pub fn expiry(&self, commit: &CommitValue) -> Option<Millis> {
        // A classic group counts from when it became empty, and every other kind from each commit.
        let emptied =
            self.classic.filter(|classic| classic.has_protocol).and_then(|classic| classic.changed_at);
        let by_retention =
            self.retention.map(|retention| emptied.unwrap_or(commit.committed_at).saturating_add(retention));
        commit.expires_at.map(Millis::from).or(by_retention).filter(|_| self.members() == 0)
    }

    pub fn first_expiry(&self) -> Option<Millis> {
        self.commits.iter().filter_map(|(_, commit)| self.expiry(commit)).min()
    }
}

pub(crate) fn findings(group: &Group, targets: &BTreeMap<String, Target>, now: Millis) -> Vec<Finding> {
    let found = [below_log_start(group, targets), expires_first(group, targets, now)];
    found.into_iter().flatten().map(|finding| finding.at(OFFSETS_TOPIC, None)).collect()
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
    Some(
        Finding::new(&BELOW_LOG_START, Severity::Warning, count, message)
            .with_fix([Fix::advice(BELOW_LOG_START.fix)]),
    )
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
    Some(
        Finding::new(&EXPIRES_FIRST, Severity::Info, count, message)
            .with_fix([Fix::advice(EXPIRES_FIRST.fix)]),
    )
}
