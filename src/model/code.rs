//! The finding codes. Their names are a contract, and `diagnose::RULES` has the text of each.

macro_rules! codes {
    ($($code:ident = $name:literal,)*) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        pub(crate) enum Code { $($code,)* }

        impl Code {
            #[cfg(test)]
            pub const ALL: &[Self] = &[$(Self::$code,)*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$code => $name,)* }
            }
        }
    };
}

codes! {
    PolicyNotCompact = "policy-not-compact",
    CleanerDisabled = "cleaner-disabled",
    RecordTooLarge = "record-too-large",
    HungTransaction = "hung-transaction",
    FutureTimestamp = "future-timestamp",
    ActiveSegment = "active-segment",
    OpenTransaction = "open-transaction",
    MinLag = "min-lag",
    DirtyRatio = "dirty-ratio",
    Undetermined = "undetermined",
    CleanerStalled = "cleaner-stalled",
    AwaitingCleaner = "awaiting-cleaner",
    CorruptBatch = "corrupt-batch",
    ReplicaDiverged = "replica-diverged",
    KeySplit = "key-split",
    LookalikeKey = "lookalike-key",
    StaleTooLong = "stale-too-long",
    FakeTombstone = "fake-tombstone",
    NullKey = "null-key",
    DiskHeadroom = "disk-headroom",
    DedupeBufferFull = "dedupe-buffer-full",
    RetentionDeletesLatest = "retention-deletes-latest",
    TombstonesNeverExpire = "tombstones-never-expire",
    NoTimestamps = "no-timestamps",
    UniqueKeys = "unique-keys",
    ConsumerMissesDeletes = "consumer-misses-deletes",
    CommitBelowLogStart = "commit-below-log-start",
    CommitExpiresBeforeData = "commit-expires-before-data",
    NotCompacted = "not-compacted",
    NothingWasCompacted = "nothing-was-compacted",
    MissingKey = "missing-key",
    UnexpectedKey = "unexpected-key",
    WrongValue = "wrong-value",
    StillReadable = "still-readable",
    NoKeyMatched = "no-key-matched",
    TopicNotRead = "topic-not-read",
    PatternMatchedNothing = "pattern-matched-nothing",
    UncleanablePartition = "uncleanable-partition",
    CleanerThreadDied = "cleaner-thread-died",
    LogDirOffline = "log-dir-offline",
    CleanerNoProgress = "cleaner-no-progress",
    CompactionFailed = "compaction-failed",
    KeylessRecordsDropped = "keyless-records-dropped",
    CheckpointReset = "checkpoint-reset",
    CompactionOverdue = "compaction-overdue",
}
