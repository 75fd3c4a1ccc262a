//! The findings that only a broker's log can give.

use crate::model::Rule;

pub(crate) static UNCLEANABLE_PARTITION: Rule = Rule {
    summary: "The cleaner hit an exception and gave up on a partition",
    severity: "error",
    what: "The broker's log marks the partition as uncleanable, and shows no restart and no pass over it since.",
    why: "That replica is never compacted again, and on compact,delete its retention stops too. The broker logs \
          this once, so the line rotates away while the mark stays.",
    fix: "Remove the cause that the exception names, then restart the broker. A repair alone does not clear the \
          mark, nor does a change of the cleaner's settings.",
};

pub(crate) static CLEANER_THREAD_DIED: Rule = Rule {
    summary: "A cleaner thread died",
    severity: "error",
    what: "A cleaner thread logged `Error due to`, and has not started again since.",
    why: "The broker goes on serving and does not replace the thread. With the default of one thread, nothing on \
          that broker is compacted, __consumer_offsets included.",
    fix: "Remove the cause that the exception names, then restart the broker. A dynamic change of any \
          log.cleaner setting also starts the threads again.",
};

pub(crate) static CLEANER_START_FAILED: Rule = Rule {
    summary: "The cleaner failed to start",
    severity: "error",
    what: "An exception ended the start of the cleaner, or of the log manager that starts it, and the log shows no \
           start since. An OutOfMemoryError in SkimpyOffsetMap means that the dedupe buffer does not fit the heap.",
    why: "A broker that is starting shuts down. After a dynamic change of a log.cleaner setting it goes on serving, \
          and compacts nothing.",
    fix: "Remove the cause that the exception names, then restart the broker. For the dedupe buffer, lower \
          log.cleaner.dedupe.buffer.size or raise the heap.",
};

pub(crate) static LOG_DIR_OFFLINE: Rule = Rule {
    summary: "An I/O error took a log directory offline",
    severity: "error",
    what: "The broker failed to read, write or lock a log directory, or stopped serving it, and the log shows no \
           restart since.",
    why: "Every replica in that directory is offline, and a broker with no other directory shuts down. A pass needs \
          free space for the segments that it rewrites.",
    fix: "Free space, or put right the permission, lock or disk that the exception names. Then restart the broker.",
};

pub(crate) static CLEANER_NO_PROGRESS: Rule = Rule {
    summary: "The cleaner works on a partition again and again, and gets no further",
    severity: "warning",
    what: "The last three passes over the partition all started at the same offset, or all ended with no summary \
           and no reason.",
    why: "What lies beyond that offset is not compacted, and the passes take I/O and time from other partitions.",
    fix: "Look in server.log for a checkpoint that is reset or cannot be written, or for a full dedupe buffer. A \
          topic that is deleted and made again between passes looks the same in log-cleaner.log alone.",
};

pub(crate) static COMPACTION_FAILED: Rule = Rule {
    summary: "Redpanda's compaction stopped with an error",
    severity: "warning",
    what: "Redpanda logged an error while it mapped a partition's keys or ran its housekeeping, and the log shows \
           no later success. Successes are logged at DEBUG.",
    why: "Redpanda tries again, but until it succeeds old values and tombstones stay.",
    fix: "If the error says that a segment could not be indexed, raise storage_compaction_key_map_memory. Run \
          `cleanpoint check` to see whether the partition has been compacted since.",
};

pub(crate) static KEYLESS_RECORDS_DROPPED: Rule = Rule {
    summary: "The cleaner deleted records that had no key",
    severity: "warning",
    what: "A pass logged that it found invalid messages, which are records with a null key.",
    why: "They are gone from that replica for good. They date from before the topic's policy became compact.",
    fix: "If such records matter, set cleanup.policy=delete before the cleaner reaches other partitions and \
          replicas, and copy them out.",
};

pub(crate) static CHECKPOINT_RESET: Rule = Rule {
    summary: "The cleaner's checkpoint lay outside the log",
    severity: "info; warning when it lay beyond the end",
    what: "The cleaner logged that it starts again from the log start offset.",
    why: "A checkpoint below the start follows retention or DeleteRecords, and is harmless. One beyond the end \
          means that the replica was truncated or replaced.",
    fix: "The next pass writes a new checkpoint. If the old one lay beyond the end, compare the replicas with \
          `cleanpoint check --replicas all`.",
};

pub(crate) static COMPACTION_OVERDUE: Rule = Rule {
    summary: "The cleaner reached a partition after max.compaction.lag.ms had passed",
    severity: "info",
    what: "After a pass the cleaner logged its longest delay beyond the maximum lag, over all the broker's \
           partitions. The active segment is not counted.",
    why: "Old values outlive the limit by that much. A short delay is normal, since passing the limit is what \
          makes a partition eligible.",
    fix: "If the delay is too long, lower max.compaction.lag.ms by as much, or raise log.cleaner.threads.",
};

#[cfg(test)]
mod tests {
    use crate::diagnose::tests::example::*;
    use crate::model::Code;

    const BEGIN: &str = "Cleaner 0: Beginning cleaning of log carts-1";
    const END: &str = "Log cleaner thread 0 cleaned log carts-1 (dirty section = [7, 9])";
    const RESTART: &str = "[2025-02-12 11:00:00,000] INFO Loading logs from log dirs ArrayBuffer(/data)";

    #[test]
    fn a_partition_is_uncleanable_until_the_broker_restarts() {
        let mark = "[kafka-log-cleaner-thread-0]: Unexpected exception thrown when cleaning log Log(/data/carts-1). \
                    Marking its partition (carts-1) as uncleanable";
        assert_eq!(log_finds(&[mark], Code::UncleanablePartition), Some((Error, 1)));
        assert_eq!(log_finds(&[mark, RESTART], Code::UncleanablePartition), None);
    }

    #[test]
    fn a_thread_is_dead_until_the_broker_restarts() {
        let death = "[kafka-log-cleaner-thread-0]: Error due to";
        assert_eq!(log_finds(&[death], Code::CleanerThreadDied), Some((Error, 1)));
        assert_eq!(log_finds(&[death, RESTART], Code::CleanerThreadDied), None);
    }

    #[test]
    fn a_log_directory_is_offline_until_the_broker_restarts() {
        let failure = "Failed to clean up log for carts-1 in dir /data due to IOException";
        assert_eq!(log_finds(&[failure], Code::LogDirOffline), Some((Error, 1)));
        assert_eq!(log_finds(&[failure, RESTART], Code::LogDirOffline), None);
    }

    #[test]
    fn a_start_has_failed_until_the_next_one() {
        let failure = "ERROR Encountered fatal fault: Error starting LogManager";
        assert_eq!(log_finds(&[failure], Code::CleanerStartFailed), Some((Error, 1)));
        assert_eq!(log_finds(&[failure, RESTART], Code::CleanerStartFailed), None);
        assert_eq!(
            log_finds(&["ERROR Exiting Kafka due to fatal exception"], Code::CleanerStartFailed),
            None
        );
    }

    #[test]
    fn three_passes_from_one_offset_make_no_progress() {
        assert_eq!(log_finds(&[BEGIN, END].repeat(2), Code::CleanerNoProgress), None);
        assert_eq!(log_finds(&[BEGIN, END].repeat(3), Code::CleanerNoProgress), Some((Warning, 3)));
    }

    #[test]
    fn redpanda_logs_a_failure_of_its_housekeeping() {
        let failure =
            "WARN  2025-02-12 10:14:06,100 [shard 0] storage - Error processing housekeeping(): no space";
        assert_eq!(log_finds(&[failure], Code::CompactionFailed), Some((Warning, 1)));
    }

    #[test]
    fn the_invalid_messages_of_a_pass_are_records_without_a_key() {
        let invalid = "[kafka-log-cleaner-thread-0]: \tFound 12 invalid messages during compaction.";
        assert_eq!(log_finds(&[BEGIN, END], Code::KeylessRecordsDropped), None);
        assert_eq!(log_finds(&[BEGIN, END, invalid], Code::KeylessRecordsDropped), Some((Warning, 12)));
    }

    #[test]
    fn a_checkpoint_below_the_start_is_a_note_and_one_beyond_the_end_a_warning() {
        let below = "Resetting first dirty offset of carts-1 to log start offset 610 since the checkpointed offset 590 \
                     is invalid.";
        let beyond = "The last checkpoint dirty offset for partition carts-1 is 990, which is larger than the log end \
                      offset 950. Resetting to the log start offset 610.";
        assert_eq!(log_finds(&[below], Code::CheckpointReset), Some((Info, 1)));
        assert_eq!(log_finds(&[beyond], Code::CheckpointReset), Some((Warning, 1)));
    }

    #[test]
    fn a_delay_beyond_the_maximum_lag_is_noted() {
        let delay = "[kafka-log-cleaner-thread-0]: \tCleanable partitions: 5, Delayed partitions: 2, max delay: 93000";
        assert_eq!(log_finds(&[BEGIN, END], Code::CompactionOverdue), None);
        assert_eq!(log_finds(&[BEGIN, END, delay], Code::CompactionOverdue), Some((Info, 2)));
    }
}
