//! What a broker's log can say about compaction.

use serde::{Deserialize, Serialize};

use crate::model::cleaner_log::{
    CheckpointReset, CleanableRange, LogState, Overdue, PassFigures, SizeChange, StartStep, Thread,
    TopicPartition,
};
use crate::{Millis, Offset};

/// One message of a log, with what its envelope adds.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Entry {
    /// The container, pod or host that the envelope names.
    pub origin: Option<String>,
    pub pid: Option<u32>,
    pub time: Option<Millis>,
    /// A hash of the message and its time, whatever the envelope.
    pub fingerprint: u64,
    /// It was found inside an envelope of an unknown form, so its host and its further lines are unknown too.
    pub is_in_unknown_envelope: bool,
    pub event: Event,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) enum Event {
    /// What one cleaner thread says of its own work.
    Thread(Thread, ThreadEvent),
    /// What happened to one partition, whichever thread did it.
    Partition(TopicPartition, PartitionEvent),
    Broker(BrokerEvent),
    /// A line of the cleaner's that tells nothing new.
    Routine,
    /// What a filter such as grep leaves of a pass summary: its first or last line.
    SummaryEdge,
    /// It looks like the cleaner's, and has no known shape.
    Unparsed(String),
    /// Why a part of the stream gave no entries.
    Unread(String),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) enum ThreadEvent {
    Started,
    Stopping,
    Died(Option<String>),
    PassBegun(TopicPartition),
    /// The pass sets out to map the offsets below this one.
    MapPlanned(TopicPartition, Offset),
    MapFull,
    /// Any other step of a pass.
    Working(TopicPartition),
    /// From Kafka 3.1 the line's words hold for old record formats only, so there it is `Working`.
    SegmentCleaned {
        partition: TopicPartition,
        discards_tombstones: bool,
        horizon: Option<Millis>,
    },
    Swapped {
        log: LogState,
        segments: u32,
        bytes: Option<SizeChange>,
    },
    BuffersGrown(u64),
    /// The pass ends here, and the broker splits the segment and tries again.
    OffsetOverflow,
    PassCompleted(TopicPartition, PassFigures),
    /// From the partition of the thread's last summary.
    KeylessDropped(u64),
    Overdue(Overdue),
    Uncleanable(LogState, Option<String>),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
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
    Rewritten(SizeChange),
    /// Redpanda mapped the keys of a window of segments.
    MapBuilt,
    /// One segment has more keys than Redpanda's map holds.
    MapTooSmall,
    Failed(String),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) enum BrokerEvent {
    Starting,
    Identified(i32),
    CleanerStarting,
    CleanerStopping,
    CleanerReconfigured,
    DirOffline {
        dir: String,
        partition: Option<TopicPartition>,
        cause: Option<String>,
    },
    /// The broker shuts down, since these directories have failed.
    Halted(Vec<String>),
    StartFailed(StartStep, Option<String>),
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
                | Self::Broker(BrokerEvent::StartFailed(StartStep::Elsewhere, _))
                | Self::Unparsed(_)
                | Self::Unread(_)
        )
    }

    /// False for what is only counted, which is most of a server log's events.
    pub fn depends_on_order(&self) -> bool {
        use PartitionEvent::{RetentionDeleted, Rolled};
        match self {
            Self::Partition(_, Rolled | RetentionDeleted { .. }) => false,
            Self::Thread(..) | Self::Partition(..) | Self::Broker(_) => true,
            Self::Routine | Self::SummaryEdge | Self::Unparsed(_) | Self::Unread(_) => false,
        }
    }
}
