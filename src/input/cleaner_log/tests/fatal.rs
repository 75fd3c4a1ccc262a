//! Directories and starts that fail.

use super::*;

const DISK_FULL: &str = include_str!("../../../../tests/data/cleaner-logs/disk-full.log");
const OVER_HEAP: &str = include_str!("../../../../tests/data/cleaner-logs/dedupe-over-heap.log");

fn messages(text: &str) -> Vec<String> {
    diagnose_logs(&summary(text).brokers).into_iter().map(|finding| finding.message).collect()
}

#[test]
fn a_directory_that_fails_before_the_cleaner_starts_keeps_its_cause() {
    let expected = "The log directory /var/lib/kafka/data-0/kafka-log2 failed at 2026-03-04T22:52:00Z, and the broker \
                    shut down: java.io.IOException: No space left on device";
    assert_eq!(messages(DISK_FULL), [expected]);
    let restarted =
        format!("{DISK_FULL}2026-03-04 23:00:00,000 INFO Loading logs from log dirs ArrayBuffer(/d)\n");
    assert_eq!(messages(&restarted), [""; 0]);
    let again = format!(
        "{restarted}2026-03-04 23:01:00,000 WARN Stopping serving logs in dir /var/lib/kafka/data-0/kafka-log2\n"
    );
    assert!(messages(&again)[0].ends_with("23:01:00Z. The log has no exception"));
}

#[test]
fn every_line_about_a_failed_directory_names_it() {
    for message in [
        "Error while appending records to carts-1 in dir /my data",
        "Error while flushing log for carts-1 in dir /my data with offset 7 (exclusive) and recovery point 7",
        "Error while renaming dir for carts-1 in log dir /my data",
        "Error while writing to checkpoint file /my data/replication-offset-checkpoint",
        "Error while reading partition metadata file /my data/carts-1/partition.metadata",
        "Error while writing to highwatermark file in directory /my data",
        "Error while loading log dir /my data",
        "Exception while deleting Log(dir=/my data/carts-1.a-delete, topic=carts) in dir /my data.",
        "Disk error while writing recovery offsets checkpoint in directory /my data: Error",
        "Failed to create or validate data directory /my data",
        "[ReplicaManager broker=1] Stopping serving replicas in dir /my data with uuid Some(a) because it has failed.",
        "Shutdown broker because none of the specified log dirs from /my data can be created or validated",
        "Shutdown broker because the metadata log dir /my data has failed",
        "Exiting Kafka due to fatal exception\norg.apache.kafka.common.KafkaException: Failed to acquire lock on file \
         .lock in /my data. A Kafka instance in another process or thread is using this directory.",
    ] {
        for logger in ["", " (kafka.log.LogManager)", " (kafka.log.LogManager) [main]"] {
            let summary = summary(&format!("[2025-02-12 10:00:00,000] ERROR {message}{logger}\n"));
            let dirs: Vec<_> =
                summary.brokers.values().flat_map(|broker| broker.offline_dirs.keys()).collect();
            assert_eq!(dirs, ["/my data"], "{message}{logger}");
        }
    }
    assert_eq!(messages("ERROR Shutdown broker because all log dirs in /a, /b have failed (x)\n").len(), 2);
}

#[test]
fn other_errors_fail_no_directory() {
    for message in [
        "Error while describing replica in dir /data",
        "Error while fetching metadata with correlation id 7",
        "Per-broker configs of 1 could not be applied: Set(ssl.keystore.location)",
    ] {
        assert_eq!(events(&format!("[2025-02-12 10:00:00,000] ERROR {message} (x)\n")), []);
    }
}

#[test]
fn only_an_out_of_memory_error_in_the_key_map_blames_the_dedupe_buffer() {
    let expected = "The cleaner failed to start at 2026-02-20T17:18:49Z, since its dedupe buffer does not fit the heap: \
                    java.lang.OutOfMemoryError: Java heap space";
    assert_eq!(messages(OVER_HEAP), [expected]);
    assert_eq!(messages(&format!("{OVER_HEAP}ERROR Exiting Kafka due to fatal exception\n")), [expected]);
    let no_digest =
        OVER_HEAP.replace("lang.OutOfMemoryError: Java heap space", "security.NoSuchAlgorithmException: MD5");
    assert!(messages(&no_digest)[0].ends_with("17:18:49Z: java.security.NoSuchAlgorithmException: MD5"));
}
