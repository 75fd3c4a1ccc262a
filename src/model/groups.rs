//! Consumer groups, and the topics that their commits point into.

use std::collections::BTreeMap;

use super::{ByPartition, Commit, Retention};
use crate::kafka::internal::{ClassicGroupValue, CommitValue};
use crate::{Millis, Offset};

/// A commit with the speed at which it moves.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct PacedCommit {
    pub commit: Commit,
    pub seen_at: Millis,
    /// In offsets a millisecond.
    pub pace: f64,
}

#[derive(Debug, Default)]
pub(crate) struct GroupFacts {
    /// Largest first.
    pub groups: Vec<Group>,
    pub targets: BTreeMap<String, Target>,
}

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
