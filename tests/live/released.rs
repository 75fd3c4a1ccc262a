//! What release 0.1.0 promised, where it takes a broker to see it.

use std::collections::BTreeSet;
use std::fs;

use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::{Offset, TopicPartitionList};
use regex::Regex;

use crate::support::*;

#[test]
fn the_agent_serves_every_metric_with_the_same_labels_and_every_field() {
    // Between them, these two topics give each metric a sample.
    let cleaned = shared().topic("released").fast().create();
    cleaned.write([put("gone", "1"), delete("gone")]);
    cleaned.tick(0);
    eventually(PATIENCE, "the cleaner has passed", || cleaned.counts().superseded == 0);
    commit_the_start(&cleaned);
    let idle = shared().topic("released").set("max.compaction.lag.ms", 86_400_000).create();
    idle.write([put("alice", "free"), put("alice", "paid")]);

    let dir = scratch_dir();
    let table = format!("[topics.{}]\nmax-stale = '7d'\nexpect = 'state.csv'\nnudge = true", idle.name);
    fs::write(dir.join("agent.toml"), table).unwrap();
    fs::write(dir.join("state.csv"), "key,value\nalice,other\n").unwrap();
    let command =
        cleaned.cleanpoint("agent").args(["--interval=200ms", "--show-keys", "--config=agent.toml"]);
    let agent =
        Agent::start(command.arg("--cleaner-log").arg(shared().server_log(1)).current_dir(dir)).ready();

    let mut missing = BTreeSet::from_iter(released::lines("metrics.txt"));
    let began = std::time::Instant::now();
    eventually(PATIENCE * 2, "every metric has been served", || {
        missing = &missing - &names_and_labels(&agent.metrics());
        assert!(began.elapsed() < PATIENCE, "never served: {missing:#?}");
        missing.is_empty()
    });
    released::assert_fields_stay("agent", &shape(&[agent.report()]));
}

#[test]
fn the_json_of_nudge_keeps_its_fields() {
    let [due, stock] =
        [shared().topic("released").fast(), shared().topic("released")].map(TopicBuilder::create);
    for topic in [&due, &stock] {
        topic.write([put("alice", "free"), put("alice", "paid")]);
    }
    let nudge = || due.cleanpoint("nudge").args(["-t", &stock.name, "--force"]).json().run().json();
    let report = eventually_some(PATIENCE, "a marker is written", || {
        Some(nudge()).filter(|report| report.to_string().contains(r#""action":"nudged""#))
    });
    released::assert_fields_stay("nudge", &shape(&[report]));
}

/// Leaves a group that has yet to read the topic's tombstone.
fn commit_the_start(topic: &Topic) {
    let group: BaseConsumer =
        shared().client_config().set("group.id", unique_name("billing")).create().unwrap();
    let mut start = TopicPartitionList::new();
    start.add_partition_offset(&topic.name, 0, Offset::Offset(0)).unwrap();
    eventually(PATIENCE, "the commit is taken", || group.commit(&start, CommitMode::Sync).is_ok());
}

/// As the lines of metrics.txt: a name, and its labels in alphabetical order.
fn names_and_labels(metrics: &Metrics) -> BTreeSet<String> {
    let label = Regex::new(r#"(\w+)="(?:[^"\\]|\\.)*""#).unwrap();
    let of_sample = |sample: &str| {
        let labels = BTreeSet::from_iter(label.captures_iter(sample).map(|found| format!(" {}", &found[1])));
        sample.split(['{', ' ']).next().unwrap().to_owned() + &String::from_iter(labels)
    };
    metrics.0.lines().filter_map(|line| line.strip_prefix("cleanpoint_")).map(of_sample).collect()
}
