//! Consumer groups against tombstones, and in `__consumer_offsets`.

use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::{Offset, TopicPartitionList};
use serde_json::{Value, json};

use crate::support::*;

const DAY: i64 = 86_400_000;

fn consumer(group: &str, protocol: &str) -> BaseConsumer {
    let mut config = shared().client_config();
    config
        .set("group.id", group)
        .set("group.protocol", protocol)
        .set("enable.auto.commit", "false")
        .create()
        .unwrap()
}

fn commit(consumer: &BaseConsumer, topic: &Topic, offset: i64) {
    let mut list = TopicPartitionList::new();
    list.add_partition_offset(&topic.name, 0, Offset::Offset(offset)).unwrap();
    eventually(PATIENCE, "the coordinator takes the commit", || {
        consumer.commit(&list, CommitMode::Sync).is_ok()
    });
}

/// A group with no members that stands at this offset.
fn idle_group(prefix: &str, topic: &Topic, offset: i64) -> String {
    let group = unique_name(prefix);
    commit(&consumer(&group, "classic"), topic, offset);
    group
}

fn millis(time: &Value) -> i64 {
    time.as_str().unwrap().parse::<jiff::Timestamp>().unwrap().as_millisecond()
}

#[test]
fn a_group_before_an_expired_tombstone_misses_deletes() {
    let topic = shared().topic("behind").fast().set("delete.retention.ms", DAY).create();
    let start = now_ms() - 2 * DAY;
    topic.write([put("a", "1"), put("b", "1"), delete("a")].map(|record| record.at(start)));
    topic.write([delete("b").at(start + 1_000)]);
    eventually(PATIENCE, "the first pass has run", || topic.counts().superseded == 1);
    let (behind, past) = (idle_group("behind", &topic, 2), idle_group("past", &topic, 4));
    let tombstones = || topic.cleanpoint("tombstones").args(["--fail-on", "warning"]).json().run();
    assert_eq!(tombstones().exits(0).json()["groups"][0]["tombstones_ahead"], 2, "a day is time enough");

    topic.alter(&[("delete.retention.ms", "0")]);
    topic.write([put("z", "1").at(start + 2_000)]);
    eventually(PATIENCE, "the second pass has run", || topic.counts().superseded == 0);
    if !shared().at_least(3, 1) {
        return assert!(tombstones().exits(0).json()["not_checked"].to_string().contains("no horizons"));
    }
    let outcome = tombstones().exits(1);
    let finding = outcome.finding("consumer-misses-deletes");
    assert_eq!(finding["count"], 1);
    assert!(finding["message"].as_str().unwrap().contains(&behind) && !outcome.stdout.contains(&past));
    let oldest = &outcome.json()["oldest"];
    assert_eq!(
        [&oldest[0]["key"], &oldest[0]["state"], &oldest[1]["key"], &oldest[1]["state"]],
        ["a", "retained", "b", "expired"]
    );
    topic.cleanpoint("tombstones").run().exits(0).prints("past their horizon").prints("age by timestamp");
}

#[test]
fn commits_are_set_beside_the_retention_of_their_topics() {
    let compacted = shared().topic("table").create();
    let trimmed = shared().topic("events").set("cleanup.policy", "delete").set("retention.ms", DAY).create();
    compacted.write([put("a", "1")]);
    trimmed.write((0..10).map(|_| put("a", "1")));
    trimmed.delete_records(0, 5);
    let (idle, late) = (idle_group("idle", &compacted, 1), idle_group("late", &trimmed, 2));
    let offsets = |group: &str| shared().cleanpoint("offsets").args(["--group", group]).json().run().exits(0);

    let outcome = offsets(&idle);
    let committed = &outcome.json()["groups"][0]["commits"][0];
    assert_eq!((&committed["offset"], &committed["topic_retention_ms"]), (&json!(1), &json!(-1)));
    assert_eq!(millis(&committed["expires_at"]) - millis(&committed["committed_at"]), 7 * DAY);
    assert_eq!(outcome.finding("commit-expires-before-data")["count"], 1);

    let outcome = offsets(&late);
    assert_eq!(outcome.finding("commit-below-log-start")["count"], 1);
    assert_eq!(outcome.findings("commit-expires-before-data"), [] as [Value; 0]);
    shared().cleanpoint("offsets").args(["--group", &late]).run().exits(0).prints("log start");

    let name = trimmed.name.clone();
    trimmed.delete();
    eventually(PATIENCE, "the commit is reset", || {
        offsets(&late).json()["groups"][0]["resets"][0]["topic"] == name
    });
}

#[test]
fn the_commits_of_a_group_with_members_do_not_expire() {
    let topic = shared().topic("joined").create();
    topic.write([put("a", "1")]);
    for protocol in ["classic", "consumer"].into_iter().take(if shared().at_least(4, 0) { 2 } else { 1 }) {
        let name = unique_name(protocol);
        let member = consumer(&name, protocol);
        member.subscribe(&[&topic.name]).unwrap();
        eventually(PATIENCE, "the member has its partition", || {
            member.poll(Duration::from_millis(100));
            member.assignment().unwrap().count() == 1
        });
        commit(&member, &topic, 1);
        let report = || shared().cleanpoint("offsets").args(["--group", &name]).json().run().exits(0).json();
        let joined = report();
        assert_eq!(
            (&joined["groups"][0]["members"], &joined["groups"][0]["expires_at"]),
            (&json!(1), &json!(null))
        );
        assert_eq!(joined["undecoded"], json!([]));

        drop(member);
        let expiry = eventually_some(PATIENCE, "the group is empty", || {
            Some(report()["groups"][0]["expires_at"].clone()).filter(Value::is_string)
        });
        assert!((millis(&expiry) - now_ms() - 7 * DAY).abs() < 600_000);
    }
}
