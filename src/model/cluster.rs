//! A cluster, its topics and their replicas, as a source describes them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::model::{Dialect, LoginSource};
use crate::{Millis, Offset};

pub(crate) type BrokerId = i32;

/// Effective settings by name. A name that is missing is unknown, not Kafka's default.
pub(crate) type Settings = BTreeMap<String, String>;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct TopicSettings {
    pub values: Settings,
    /// The names that are set on the topic itself, where the source tells them from the brokers' defaults.
    pub overrides: Option<BTreeSet<String>>,
}

impl From<Settings> for TopicSettings {
    fn from(values: Settings) -> Self {
        Self { values, overrides: None }
    }
}

/// Whether a Redpanda topic with these settings keeps data in object storage.
pub(crate) fn uses_object_storage(settings: &Settings) -> bool {
    let is_set = |name| settings.get(name).is_some_and(|value| value == "true");
    match settings.get("redpanda.storage.mode").map(String::as_str) {
        None | Some("unset") => is_set("redpanda.remote.read") || is_set("redpanda.remote.write"),
        Some(mode) => mode != "local",
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Cluster {
    pub id: Option<String>,
    /// As far as the source can tell.
    pub dialect: Dialect,
    pub origin: Origin,
    pub visibility: Visibility,
}

/// How the user named the source, for printed commands. It holds no secret.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Origin {
    Brokers { bootstrap: String, login: Arc<LoginSource> },
    Directory(PathBuf),
    Reference,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Visibility {
    /// The log's own batches.
    Batches,
    /// Committed records repacked as batches. Gaps, ends and sizes say nothing of the cleaner.
    Records,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Topic {
    pub name: String,
    pub id: Option<Uuid>,
    /// In order of their index. A directory may hold only some.
    pub partitions: Vec<Partition>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Partition {
    pub index: i32,
    pub leader: Option<BrokerId>,
    pub leader_epoch: Option<i32>,
    pub replicas: Vec<BrokerId>,
    pub in_sync: Vec<BrokerId>,
}

/// One copy of a partition, pinned: a source refuses it once the topic id or the leader epoch has changed.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Replica {
    pub topic: Arc<str>,
    pub topic_id: Option<Uuid>,
    pub partition: i32,
    pub broker: BrokerId,
    pub leader_epoch: Option<i32>,
    pub is_leader: bool,
}

impl Replica {
    pub fn is(&self, partition: i32, broker: BrokerId) -> bool {
        (self.partition, self.broker) == (partition, broker)
    }
}

impl Topic {
    pub fn leader(&self, partition: &Partition) -> Option<Replica> {
        Some(self.replica(partition, partition.leader?))
    }

    pub fn replica(&self, partition: &Partition, broker: BrokerId) -> Replica {
        Replica {
            topic: self.name.as_str().into(),
            topic_id: self.id,
            partition: partition.index,
            broker,
            leader_epoch: partition.leader_epoch,
            is_leader: partition.leader == Some(broker),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Serialize, Deserialize)]
pub(crate) struct Bounds {
    pub log_start: Offset,
    pub last_stable: Offset,
    pub high_watermark: Offset,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Producer {
    pub id: i64,
    pub epoch: i32,
    pub last_timestamp: Option<Millis>,
    pub open_since: Option<Offset>,
}

/// What became of a transaction that a partition's log shows as open.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum TransactionStatus {
    /// A coordinator has it, and aborts it after `timeout`. `started_at` is by that broker's clock.
    Running { started_at: Option<Millis>, timeout: Millis },
    /// Its marker has been written since the read.
    Ended,
    /// The leader still has it open, and no coordinator does.
    Abandoned,
}

/// A file, or the part of one, that holds batches which no fetch returns.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Leftover {
    pub path: PathBuf,
    /// Only records below this offset are left over; `None` means all of them.
    pub below: Option<Offset>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct LogDir {
    pub path: String,
    pub offline: bool,
    pub usable_bytes: Option<u64>,
    /// Bytes by topic and partition.
    pub sizes: BTreeMap<(String, i32), u64>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Commit {
    pub group: String,
    pub topic: String,
    pub partition: i32,
    pub offset: Offset,
    /// Whether the group has members now, where the broker says.
    pub active: Option<bool>,
}
