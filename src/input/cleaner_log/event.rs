//! What a broker's log can say about compaction.

use std::fmt;

use crate::{Millis, Offset};

/// The number in `kafka-log-cleaner-thread-N`.
pub(crate) type Thread = u16;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Partition {
    pub topic: String,
    pub number: i32,
}

impl Partition {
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

impl fmt::Display for Partition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.topic, self.number)
    }
}

/// One message of a log, with what its envelope adds.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Entry {
    /// The container, pod or host that the envelope names.
    pub origin: Option<String>,
    pub pid: Option<u32>,
    pub time: Option<Millis>,
    /// A hash of the message and its time, whatever the envelope.
    pub fingerprint: u64,
    pub event: Event,
}

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Event {
    /// What one cleaner thread says of its own work.
    Thread(Thread, ThreadEvent),
    /// What happened to one partition, whichever thread did it.
    Partition(Partition, PartitionEvent),
    Broker(BrokerEvent),
    /// A line of the cleaner's that tells nothing new.
    Routine,
    /// What a filter such as grep leaves of a pass summary: its first or last line.
    SummaryEdge,
    /// It looks like the cleaner's, and has no known shape.
    Unparsed(String),
}

#[derive(Debug, Clone, PartialEq)]
pub(super) enum ThreadEvent {
    Started,
    Stopping,
    Died(Option<String>),
    PassBegun(Partition),
    /// The pass sets out to map the offsets below this one.
    MapPlanned(Partition, Offset),
    MapFull,
    /// Any other step of a pass.
    Working(Partition),
    /// From Kafka 3.1 the line's words hold for old record formats only, so there it is `Working`.
    SegmentCleaned {
        partition: Partition,
        discards_tombstones: bool,
        horizon: Option<Millis>,
    },
    Swapped {
        log: LogState,
        segments: u32,
        bytes: Option<Change>,
    },
    BuffersGrown(u64),
    /// The pass ends here, and the broker splits the segment and tries again.
    OffsetOverflow,
    PassCompleted(Partition, PassFigures),
    /// From the partition of the thread's last summary.
    KeylessDropped(u64),
    Overdue(Overdue),
    Uncleanable(LogState, Option<String>),
}

#[derive(Debug, Clone, PartialEq)]
pub(super) enum PartitionEvent {
    Aborted,
    Deleted,
    Rolled,
    RetentionDeleted {
        segments: u32,
    },
    CheckpointReset(CheckpointReset),
    CleanableRange(CleanableRange),
    /// Redpanda rewrote a segment.
    Rewritten(Change),
    /// Redpanda mapped the keys of a window of segments.
    MapBuilt,
    /// One segment has more keys than Redpanda's map holds.
    MapTooSmall,
    Failed(String),
}

#[derive(Debug, Clone, PartialEq)]
pub(super) enum BrokerEvent {
    Starting,
    Identified(i32),
    CleanerStarting,
    CleanerStopping,
    CleanerReconfigured,
    DirOffline {
        dir: String,
        partition: Option<Partition>,
        cause: Option<String>,
    },
    /// Before Kafka 0.11 the line names no partition.
    CheckpointReset(CheckpointReset),
    Failed(String),
}

impl Event {
    /// False for the lines that any broker writes, with or without a cleaner.
    pub fn is_the_cleaners(&self) -> bool {
        use PartitionEvent::{Deleted, RetentionDeleted, Rolled};
        !matches!(
            self,
            Self::Partition(_, Deleted | Rolled | RetentionDeleted { .. })
                | Self::Broker(BrokerEvent::Starting | BrokerEvent::Identified(_))
                | Self::Unparsed(_)
        )
    }
}

/// A partition as the broker prints it: `Log(dir=..., topic=...)`. Old versions give only its name or path.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct LogState {
    pub partition: Partition,
    pub dir: Option<String>,
    pub topic_id: Option<String>,
    pub high_watermark: Option<Offset>,
    pub last_stable_offset: Option<Offset>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Change {
    pub before: u64,
    pub after: u64,
}

impl Change {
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
#[derive(Debug, Clone, Copy, Default, PartialEq)]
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
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Overdue {
    pub cleanable: u64,
    pub delayed: u64,
    pub max_delay: Millis,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct CheckpointReset {
    pub checkpoint: Offset,
    pub reset_to: Offset,
    /// Set when the checkpoint lay beyond the end of the log, as after a truncation.
    pub log_end: Option<Offset>,
}

/// The cleaner's own view of a partition, which it logs at DEBUG.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct CleanableRange {
    pub checkpoint: Option<Offset>,
    pub first_uncleanable: Offset,
    pub active_base: Offset,
    pub now: Millis,
}
