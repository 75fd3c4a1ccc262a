//! Deletes that did not delete.

use serde_json::{Value, json};

use crate::support::*;

/// Only the broker's clock proves the order of records in two partitions.
const TIMES: &str = "message.timestamp.type";

fn keys() -> impl Iterator<Item = String> {
    (0..40).map(|i| format!("customer-{i}"))
}

fn message(finding: &Value) -> &str {
    finding["message"].as_str().unwrap()
}

/// Asserts that `key-split` counts just the keys that an rdkafka consumer still finds live.
#[track_caller]
fn split(topic: &Topic) -> Value {
    let finding = topic.cleanpoint("check").json().run().exits(1).finding("key-split");
    assert_eq!(
        (&finding["count"], &finding["severity"]),
        (&json!(topic.counts().live_keys), &json!("error"))
    );
    finding
}

#[test]
fn deletes_through_another_partitioner_miss() {
    for (partitioner, name) in [("consistent_random", "CRC32"), ("fnv1a", "FNV-1a")] {
        let topic = shared().topic("split").partitions(4).set(TIMES, "LogAppendTime").create();
        topic.writer(&[("partitioner", "murmur2_random")]).write(keys().map(|key| put(key, "v").by_key()));
        topic.writer(&[("partitioner", partitioner)]).write(keys().map(|key| delete(key).by_key()));

        let finding = split(&topic);
        assert!(message(&finding).contains("murmur2") && message(&finding).contains(name), "{finding}");
        apply_fix(&finding);
        assert_eq!(split(&topic)["count"], finding["count"].as_u64().unwrap() - 1);
    }
}

#[test]
fn deletes_after_adding_partitions_miss() {
    let topic = shared().topic("grown").partitions(2).set(TIMES, "LogAppendTime").create();
    topic.writer(&[("partitioner", "murmur2_random")]).write(keys().map(|key| put(key, "v").by_key()));
    topic.grow_to(3);
    topic.writer(&[("partitioner", "murmur2_random")]).write(keys().map(|key| delete(key).by_key()));
    assert!(message(&split(&topic)).contains("an earlier partition count of 2"));
}

#[test]
fn a_key_that_is_live_twice_is_a_warning_and_info_on_a_changelog() {
    for (suffix, severity) in [("", "warning"), ("-changelog", "info")] {
        let topic = shared().topic("").named(&(unique_name("twice") + suffix)).partitions(2).create();
        topic.write([0, 1].map(|partition| put("total", "v").partition(partition)));
        topic.write([0, 1].map(|partition| delete("gone").partition(partition)));
        let finding = topic.cleanpoint("check").json().run().exits(0).finding("key-split");
        assert_eq!((&finding["count"], &finding["severity"]), (&json!(1), &json!(severity)));
    }
}

#[test]
fn deletes_with_other_key_bytes_miss() {
    let pairs: [(&[u8], &[u8]); 5] = [
        (br#"{"a":1,"b":2}"#, br#"{"b":2,"a":1}"#),
        (br#"{"id":7}"#, br#"{"id": 7}"#),
        (b"\0\0\0\0\x01\x02", b"\0\0\0\0\x02\x02"),
        (b"alice", b"\"alice\""),
        (b"-bob%s\\'", b"-bob%s\\' "),
    ];
    let topic = shared().topic("bytes").partitions(2).set(TIMES, "LogAppendTime").create();
    topic.write(pairs.map(|(written, _)| put(written, "v")));
    topic.write((0..).zip(pairs).map(|(i, (_, deleted))| delete(deleted).partition(i % 2)));

    let shallow = topic.cleanpoint("check").json().run().exits(0);
    assert!(shallow.json()["not_checked"].to_string().contains("--deep"));
    for left in (1..=pairs.len()).rev() {
        let finding = topic.cleanpoint("check").arg("--deep").json().run().exits(1).finding("lookalike-key");
        assert_eq!((&finding["count"], &finding["severity"]), (&json!(left), &json!("error")));
        apply_fix(&finding);
    }
    topic.cleanpoint("check").args(["--deep", "--fail-on", "warning"]).run().exits(0);
    assert_eq!(topic.counts().live_keys, 0);
}

#[test]
fn empty_values_and_the_text_null_are_no_tombstones() {
    let topic = shared().topic("fake").create();
    topic.write([
        put("a", ""),
        put("b", "null"),
        put("c", "null"),
        put("d", "null"),
        put("d", "back"),
        delete("e"),
    ]);

    let findings = topic.cleanpoint("check").json().run().exits(0).findings("fake-tombstone");
    let seen = |finding: &Value| {
        (finding["severity"].clone(), finding["count"].clone(), finding["keys"][0]["key"].clone())
    };
    let seen: Vec<_> = findings.iter().map(seen).collect();
    assert_eq!(seen, [(json!("warning"), json!(2), json!("b")), (json!("info"), json!(1), json!("a"))]);
    findings.iter().for_each(apply_fix);
    assert_eq!(topic.counts().tombstones, 3);
}
