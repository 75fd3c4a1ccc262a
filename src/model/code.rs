//! The finding codes. Their names are a contract. They are in the order of the manual, and `diagnose` has their text.

use strum::{IntoStaticStr, VariantArray};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "kebab-case", const_into_str)]
pub(crate) enum Code {
    PolicyNotCompact,
    CleanerDisabled,
    RecordTooLarge,
    HungTransaction,
    FutureTimestamp,
    ActiveSegment,
    OpenTransaction,
    MinLag,
    DirtyRatio,
    Undetermined,
    CleanerStalled,
    AwaitingCleaner,
    CorruptBatch,
    KeyLost,
    KeyResurrected,
    ReplicaDiverged,
    KeySplit,
    LookalikeKey,
    StaleTooLong,
    FakeTombstone,
    NullKey,
    DiskHeadroom,
    DedupeBufferFull,
    RetentionDeletesLatest,
    TombstonesNeverExpire,
    NoTimestamps,
    UniqueKeys,
    Bloated,
    HotKeys,
    MostlyTombstones,
    MostlyMarkers,
    TinySegments,
    ConsumerMissesDeletes,
    CommitBelowLogStart,
    CommitExpiresBeforeData,
    NotCompacted,
    NothingWasCompacted,
    MissingKey,
    UnexpectedKey,
    WrongValue,
    DeletedRowReadable,
    UnavailableValue,
    DeleteNotCopied,
    CopyBehind,
    StillReadable,
    NoKeyMatched,
    PartOfKey,
    UndecodedKeys,
    TopicNotRead,
    PatternMatchedNothing,
    UncleanablePartition,
    CleanerThreadDied,
    CleanerStartFailed,
    LogDirOffline,
    CleanerNoProgress,
    CompactionFailed,
    KeylessRecordsDropped,
    CheckpointReset,
    CompactionOverdue,
}

impl Code {
    /// Whether it says what fills a topic. The settings that such a finding names are meant to stay.
    pub fn is_about_bytes(self) -> bool {
        (Self::Bloated..=Self::TinySegments).contains(&self)
    }

    /// What a finding's count is of, for those that are given for each partition.
    pub fn counted(self) -> Option<&'static str> {
        match self {
            Self::CorruptBatch => Some("damaged place"),
            Self::KeyLost
            | Self::KeyResurrected
            | Self::ReplicaDiverged
            | Self::FakeTombstone
            | Self::DedupeBufferFull => Some("key"),
            Self::NullKey => Some("record"),
            Self::NoTimestamps => Some("segment"),
            Self::StaleTooLong => Some("superseded record"),
            cause => (cause <= Self::AwaitingCleaner).then_some("superseded record"),
        }
    }
}
