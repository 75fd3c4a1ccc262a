//! The text of every rule.

use super::{assertions, causes, checks, consumers, groups, logs};
use crate::model::{Code, Rule};

impl Code {
    pub fn rule(self) -> &'static Rule {
        match self {
            Self::PolicyNotCompact => &causes::policy_not_compact::RULE,
            Self::CleanerDisabled => &causes::cleaner_disabled::RULE,
            Self::RecordTooLarge => &causes::record_too_large::RULE,
            Self::HungTransaction => &causes::hung_transaction::RULE,
            Self::FutureTimestamp => &causes::future_timestamp::RULE,
            Self::ActiveSegment => &causes::active_segment::RULE,
            Self::OpenTransaction => &causes::open_transaction::RULE,
            Self::MinLag => &causes::min_lag::RULE,
            Self::DirtyRatio => &causes::dirty_ratio::RULE,
            Self::Undetermined => &causes::undetermined::RULE,
            Self::CleanerStalled => &causes::cleaner_stalled::RULE,
            Self::AwaitingCleaner => &causes::awaiting_cleaner::RULE,
            Self::CorruptBatch => &checks::corrupt_batch::RULE,
            Self::ReplicaDiverged => &checks::replica_diverged::RULE,
            Self::KeySplit => &checks::key_split::RULE,
            Self::LookalikeKey => &checks::lookalike_key::RULE,
            Self::StaleTooLong => &checks::stale_too_long::RULE,
            Self::FakeTombstone => &checks::fake_tombstone::RULE,
            Self::NullKey => &checks::null_key::RULE,
            Self::DiskHeadroom => &checks::disk_headroom::RULE,
            Self::DedupeBufferFull => &checks::dedupe_buffer_full::RULE,
            Self::RetentionDeletesLatest => &checks::retention_deletes_latest::RULE,
            Self::TombstonesNeverExpire => &checks::tombstones_never_expire::RULE,
            Self::NoTimestamps => &checks::no_timestamps::RULE,
            Self::UniqueKeys => &checks::unique_keys::RULE,
            Self::ConsumerMissesDeletes => &consumers::RULE,
            Self::CommitBelowLogStart => &groups::BELOW_LOG_START,
            Self::CommitExpiresBeforeData => &groups::EXPIRES_FIRST,
            Self::NotCompacted => &assertions::compacted::NOT_COMPACTED,
            Self::NothingWasCompacted => &assertions::compacted::NOTHING_WAS_COMPACTED,
            Self::MissingKey => &assertions::expected::MISSING_KEY,
            Self::UnexpectedKey => &assertions::expected::UNEXPECTED_KEY,
            Self::WrongValue => &assertions::expected::WRONG_VALUE,
            Self::StillReadable => &assertions::absent::STILL_READABLE,
            Self::NoKeyMatched => &assertions::absent::NO_KEY_MATCHED,
            Self::PartOfKey => &assertions::doubts::PART_OF_KEY,
            Self::UndecodedKeys => &assertions::doubts::UNDECODED_KEYS,
            Self::TopicNotRead => &assertions::left_out::TOPIC_NOT_READ,
            Self::PatternMatchedNothing => &assertions::left_out::PATTERN_MATCHED_NOTHING,
            Self::UncleanablePartition => &logs::rules::UNCLEANABLE_PARTITION,
            Self::CleanerThreadDied => &logs::rules::CLEANER_THREAD_DIED,
            Self::CleanerStartFailed => &logs::rules::CLEANER_START_FAILED,
            Self::LogDirOffline => &logs::rules::LOG_DIR_OFFLINE,
            Self::CleanerNoProgress => &logs::rules::CLEANER_NO_PROGRESS,
            Self::CompactionFailed => &logs::rules::COMPACTION_FAILED,
            Self::KeylessRecordsDropped => &logs::rules::KEYLESS_RECORDS_DROPPED,
            Self::CheckpointReset => &logs::rules::CHECKPOINT_RESET,
            Self::CompactionOverdue => &logs::rules::COMPACTION_OVERDUE,
        }
    }
}
