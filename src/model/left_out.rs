//! Where a selection covers less than it seems to.

use strum::IntoStaticStr;

/// What the names and patterns seem to cover, and is not read.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum LeftOut {
    /// Of a topic that is read.
    Partitions { topic: String, partitions: Vec<i32> },
    /// A topic that `--include` matches.
    Topic { topic: String, reason: WhyUnread },
    /// An `--include` that matches no topic.
    Pattern(String),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, IntoStaticStr)]
#[strum(serialize_all = "kebab-case", const_into_str)]
pub(crate) enum WhyUnread {
    NotCompacted,
    PolicyUnknown,
    NoSuchPartition,
    Excluded,
}

impl WhyUnread {
    pub fn describe(self) -> &'static str {
        match self {
            Self::NotCompacted => "not compacted",
            Self::PolicyUnknown => "cleanup.policy not known",
            Self::NoSuchPartition => "no partition that -p names",
            Self::Excluded => "--exclude",
        }
    }
}
