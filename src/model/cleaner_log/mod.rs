//! What the brokers' logs say of their cleaners.

mod history;

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

pub(crate) use self::history::*;
use crate::{Millis, Offset};

/// By the name that the envelope, the user or the path gives.
pub(crate) type BrokerLogs = BTreeMap<String, BrokerLog>;

/// The number in `kafka-log-cleaner-thread-N`.
pub(crate) type Thread = u16;

#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct TopicPartition {
    pub topic: String,
    pub number: i32,
}

impl TopicPartition {
    /// Reads `topic-7`, with any full stops after it, and the old `[topic,7]`.
    pub fn parse(text: &str) -> Option<Self> {
        let (topic, number) = match text.strip_prefix('[') {
            Some(old) => old.strip_suffix(']')?.rsplit_once(',')?,
            None => text.trim_end_matches('.').rsplit_once('-')?,
        };
        Self::new(topic, number)
    }

    pub fn new(topic: &str, number: &str) -> Option<Self> {
        let legal = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
        let number = number.parse().ok().filter(|number| *number >= 0)?;
        ((1..=249).contains(&topic.len()) && topic.bytes().all(legal))
            .then(|| Self { topic: topic.to_owned(), number })
    }
}

impl fmt::Display for TopicPartition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.topic, self.number)
    }
}

#[derive(Debug, Default)]
pub(crate) struct BrokerLog {
    pub name: String,
    /// From the name, or from the line that a broker logs when it has started.
    pub id: Option<i32>,
    pub partitions: BTreeMap<TopicPartition, History>,
    /// The passes that are under way where the log ends.
    pub running: BTreeMap<Thread, Pass>,
    pub dead_threads: BTreeMap<Thread, Death>,
    pub offline_dirs: BTreeMap<String, OfflineDir>,
    /// The directories that were offline before the last start. One that fails while its logs are loaded is
    /// reported again, with no cause, once the cleaner has started.
    pub offline_before_start: BTreeMap<String, OfflineDir>,
    pub start_failure: Option<StartFailure>,
    pub worst_overdue: Option<Overdue>,
    /// The last reset that named no partition, and how many there were.
    pub unplaced_resets: Option<(CheckpointReset, u64)>,
    /// The same for Redpanda's errors.
    pub unplaced_failures: Option<(String, u64)>,
    /// How often the cleaner was restarted by a change of its settings.
    pub reconfigurations: u64,
    /// When the last reset, error or delay that names no partition was logged.
    pub last_event_at: Option<Millis>,
    pub last_cleaned: BTreeMap<Thread, TopicPartition>,
    pub stop: Stop,
    pub pid: Option<u32>,
}

/// What is known of the cleaner's last stop.
#[derive(Debug, Default, Clone, Copy, PartialEq)]
pub(crate) enum Stop {
    #[default]
    NotSeen,
    At(Option<Millis>),
    ForNewSettings,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Death {
    pub time: Option<Millis>,
    pub exception: Option<String>,
    pub working_on: Option<TopicPartition>,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct OfflineDir {
    pub time: Option<Millis>,
    pub partition: Option<TopicPartition>,
    pub cause: Option<String>,
    /// The broker shut down because of it.
    pub is_fatal: bool,
}

/// An exception ended the start of the broker, or of its cleaner.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct StartFailure {
    pub time: Option<Millis>,
    pub step: StartStep,
    pub exception: Option<String>,
}

/// Where the stack trace shows a start to have failed. The later ones say more.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum StartStep {
    /// In something that is neither of the others, such as a listener.
    Elsewhere,
    /// The log manager loads the logs, and then starts the cleaner.
    LogManager,
    Cleaner,
    /// The heap had no room for it.
    DedupeBuffer,
}

/// A partition as the broker prints it: `Log(dir=..., topic=...)`. Old versions give only its name or path.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct LogState {
    pub partition: TopicPartition,
    pub dir: Option<String>,
    pub topic_id: Option<String>,
    pub high_watermark: Option<Offset>,
    pub last_stable_offset: Option<Offset>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct SizeChange {
    pub before: u64,
    pub after: u64,
}

impl SizeChange {
    /// Negative where stamping or recompressing made the data grow.
    pub fn removed(self) -> i64 {
        self.before.checked_signed_diff(self.after).unwrap_or(0)
    }

    pub fn plus(self, other: Self) -> Self {
        Self {
            before: self.before.saturating_add(other.before),
            after: self.after.saturating_add(other.after),
        }
    }
}

/// The summary that ends a pass. A figure that is missing, NaN or infinite is `None`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct PassFigures {
    pub dirty_start: Option<Offset>,
    /// Exclusive: the new cleaner point.
    pub dirty_end: Option<Offset>,
    pub seconds: Option<f64>,
    pub buffer_percent: Option<f64>,
    pub messages_before: Option<u64>,
    pub messages_after: Option<u64>,
    /// Rounded to a tenth.
    pub mib_before: Option<f64>,
    pub mib_after: Option<f64>,
    pub size_reduction_percent: Option<f64>,
}

/// How far a broker is behind `max.compaction.lag.ms`, over all its partitions.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Overdue {
    pub cleanable: u64,
    pub delayed: u64,
    pub max_delay: Millis,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct CheckpointReset {
    pub checkpoint: Offset,
    pub reset_to: Offset,
    /// Set when the checkpoint lay beyond the end of the log, as after a truncation.
    pub log_end: Option<Offset>,
}

/// The cleaner's own view of a partition, which it logs at DEBUG.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct CleanableRange {
    pub checkpoint: Option<Offset>,
    pub first_uncleanable: Offset,
    pub active_base: Offset,
    pub now: Millis,
}
