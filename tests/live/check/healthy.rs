//! Logs that make other readers hang, stop early or raise an alarm.

use super::*;

/// No finding above info, whatever the grace, and the counts of an rdkafka consumer.
#[track_caller]
fn raises_no_alarm(topic: &Topic, verdict: &str) -> Outcome {
    topic.cleanpoint("check").args(["--fail-on", "warning", "--deep"]).run().exits(0);
    let outcome = checked(topic).exits(0);
    assert_eq!(outcome.json()["topics"][0]["verdict"], verdict, "{}", outcome.stdout);
    outcome
}

#[test]
fn an_empty_topic_is_clean() {
    let outcome = raises_no_alarm(&shared().topic("empty").partitions(3).create(), "clean");
    assert_eq!(outcome.json()["findings"], json!([]));
}

#[test]
fn unique_keys_are_noted_and_no_more() {
    let topic = shared().topic("unique").fast().create();
    topic.write((0..2_000).map(|i| put(format!("order-{i}"), "v")));
    topic.tick(0);
    assert_eq!(raises_no_alarm(&topic, "clean").finding("unique-keys")["count"], 2_001);
}

#[test]
fn an_aborted_last_write_replaces_nothing() {
    let topic = shared().topic("aborted").create();
    topic.write([put("a", "kept")]);
    let writer = topic.transactional_writer();
    writer.begin();
    writer.write([put("a", "aborted"), delete("a")]);
    writer.abort();
    eventually(PATIENCE, "the log ends in a marker", || topic.watermarks(0) == (0, 4));

    let read = partition(&raises_no_alarm(&topic, "clean"));
    assert_eq!([&read["records"], &read["live_keys"], &read["aborted_records"]], [1, 1, 2]);
}

#[test]
fn a_log_that_retention_has_emptied_is_clean() {
    let topic = shared().topic("emptied").set("cleanup.policy", "compact,delete").create();
    topic.write([put("a", "1"), put("a", "2"), put("b", "1")]);
    topic.delete_records(0, 1);
    assert_eq!(raises_no_alarm(&topic, "clean").finding("retention-deletes-latest")["count"], 2);
    topic.delete_records(0, 3);
    assert_eq!(partition(&raises_no_alarm(&topic, "clean"))["log_start"], 3);
}

#[test]
fn tombstones_are_told_apart_by_state() {
    let topic = shared().topic("states").fast().set("delete.retention.ms", HOUR).create();
    let start = now_ms() - HOUR;
    let states =
        || partition(&topic.cleanpoint("check").json().run().exits(0))["tombstones_by_state"].clone();
    topic.write([put("a", "1").at(start), delete("a").at(start)]);
    topic.write([put("b", "1").at(start + 1_000), delete("b").at(start + 1_000)]);
    eventually(PATIENCE, "the first pass has run", || topic.counts().superseded == 1);
    topic.alter(&[("delete.retention.ms", "1")]);
    topic.write([delete("c").at(start + 2_000)]);
    eventually(PATIENCE, "the second pass has run", || topic.counts().superseded == 0);

    if !shared().at_least(3, 1) {
        return assert_eq!(states()["unknown"], topic.counts().tombstones);
    }
    assert_eq!(states(), json!({"unstamped": 1, "retained": 1, "expired": 1, "unknown": 0}));
    assert!(partition(&raises_no_alarm(&topic, "clean"))["tombstone_lag_ms"].as_i64() > Some(0));
}

#[test]
fn every_codec_is_read_from_partly_emptied_batches() {
    let codecs = ["none", "gzip", "snappy", "lz4", "zstd"];
    let topic = shared().topic("codecs").fast().partitions(5).create();
    let start = now_ms() - 10_000;
    for (partition, codec) in (0..).zip(codecs) {
        let writer = topic.writer(&[("compression.codec", codec)]);
        let record =
            |i: i32, at| put(format!("{codec}-{i}"), "value ".repeat(40)).partition(partition).at(at);
        writer.write((0..300).map(|i| record(i, start)));
        writer.write((0..300).step_by(3).map(|i| record(i, start)));
        writer.write((300..320).map(|i| record(i, start + 1_000)));
    }
    eventually(PATIENCE, "every partition is cleaned", || topic.counts().superseded == 0);
    assert_eq!(raises_no_alarm(&topic, "clean").json()["topics"][0]["records"], 5 * 320);
}

#[test]
fn a_log_of_many_responses_and_segments_has_exact_counts_and_bounds() {
    let topic = shared().topic("large").segment_bytes(6 << 20).set("min.cleanable.dirty.ratio", 1).create();
    let value = [b'v'; 1_000];
    topic.write((0..20_000).map(|i| put(format!("key-{}", i % 15_000), value)));

    let read = partition(&checked(&topic).exits(0));
    let mut bases: Vec<i64> = std::fs::read_dir(shared().data_dir(1).join(format!("{}-0", topic.name)))
        .unwrap()
        .filter_map(|file| file.unwrap().file_name().to_str()?.strip_suffix(".log")?.parse().ok())
        .collect();
    bases.sort_unstable();
    let active = bases[bases.len() - 1];
    assert_eq!(
        read["superseded_by_cause"],
        json!({"dirty-ratio": active - 15_000, "active-segment": 20_000 - active})
    );
    assert_eq!(read["cleaner_point"]["max"], *bases.iter().rfind(|base| **base <= 15_000).unwrap());
}
