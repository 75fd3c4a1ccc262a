//! All that the agent knows at one moment, as the renderers take it.

use std::collections::BTreeMap;
use std::sync::Arc;

use strum::{IntoStaticStr, VariantArray};

use super::{Comparison, Config, Erasures, Nudging};
use crate::Millis;
use crate::diagnose::TopicReport;
use crate::model::{Cluster, Finding, NotChecked};

#[derive(Debug, Clone)]
pub(crate) struct Status {
    pub config: Arc<Config>,
    /// `None` until the cluster has answered.
    pub cluster: Option<Cluster>,
    pub at: Millis,
    /// Why the last round could not list the topics.
    pub outage: Option<String>,
    /// Each topic has had its first read, or the attempt at one. Long reads are not waited for long.
    pub is_ready: bool,
    /// A disk has failed the agent, so it reads more than it should, or would forget at a restart.
    pub is_degraded: bool,
    pub effort: Effort,
    /// By name.
    pub topics: Vec<Arc<TopicStatus>>,
    /// From the cleaner's logs, about brokers and about topics that are not watched.
    pub findings: Vec<Finding>,
    pub not_checked: Vec<NotChecked>,
    pub logs: Option<LogStatus>,
}

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Effort {
    pub rounds: u64,
    pub last_round_at: Option<Millis>,
    pub last_round_took: Millis,
    pub fetched_bytes: u64,
    pub partition_reads: u64,
    pub state_write_failures: u64,
}

#[derive(Debug, Clone)]
pub(crate) struct TopicStatus {
    pub report: TopicReport,
    pub max_stale: Option<Millis>,
    /// Why the topic itself could not be described, or compared with its expectation.
    pub failure: Option<String>,
    pub partitions: BTreeMap<i32, Freshness>,
    /// By partition: the room on its disk.
    pub free_bytes: BTreeMap<i32, u64>,
    pub comparison: Option<Comparison>,
    /// Where the topic allows it.
    pub nudging: Option<Nudging>,
    /// Passes of the cleaner after which a replica was compared with what the agent remembered of it.
    pub verified_passes: u64,
    pub remembered: Remembered,
}

/// What only watching a topic can tell.
#[derive(Debug, Clone, Default)]
pub(crate) struct Remembered {
    /// These two count until they are acknowledged.
    pub keys_lost: u64,
    pub keys_resurrected: u64,
    pub erasures: Erasures,
    /// Deletes whose old value is still readable, and when the first of them was seen.
    pub pending_erasures: u64,
    pub oldest_pending_erasure: Option<Millis>,
    pub index_bytes: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Freshness {
    pub state: ScanState,
    /// When the figures were last known to be those of the log.
    pub as_of: Option<Millis>,
}

/// Worst last.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "kebab-case", const_into_str)]
pub(crate) enum ScanState {
    Current,
    /// The log has changed, and waits its turn to be read. After a pass, its tail is still followed meanwhile.
    Behind,
    /// It waits for its first read.
    Queued,
    Failed,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct LogStatus {
    pub is_complete: bool,
    pub brokers: BTreeMap<String, CleanerHealth>,
    /// By topic and partition, summed over the brokers.
    pub cleaning: BTreeMap<String, BTreeMap<i32, Cleaning>>,
}

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct CleanerHealth {
    pub dead_threads: usize,
    pub uncleanable_partitions: usize,
    pub offline_dirs: usize,
}

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Cleaning {
    pub passes: u64,
    pub seconds: f64,
    pub removed_bytes: i64,
    pub removed_records: i64,
    pub last_pass_at: Option<Millis>,
}

impl Status {
    pub fn partitions_in(&self, state: ScanState) -> u64 {
        let all = self.topics.iter().flat_map(|topic| topic.partitions.values());
        all.filter(|partition| partition.state == state).count() as u64
    }

    pub fn is_up(&self) -> bool {
        self.cluster.is_some() && self.outage.is_none()
    }
}

impl TopicStatus {
    /// That of its worst partition.
    pub fn freshness(&self) -> Freshness {
        let whole = self.partitions.values().copied().reduce(Freshness::worst);
        whole.unwrap_or(Freshness { state: ScanState::Failed, as_of: None })
    }

    /// A sum over only some partitions would pass for the topic's.
    pub fn has_all_figures(&self) -> bool {
        !self.partitions.is_empty() && self.report.primaries().count() == self.partitions.len()
    }
}

impl Freshness {
    pub fn worst(self, other: Self) -> Self {
        Self { state: self.state.max(other.state), as_of: self.as_of.min(other.as_of) }
    }
}

impl ScanState {
    pub fn is_complete(self) -> bool {
        self <= Self::Behind
    }
}
