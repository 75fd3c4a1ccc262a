//! Cost, shards, nudging and faults.

use std::collections::BTreeMap;
use std::fs;
use std::time::Instant;

use crate::support::*;

fn watching(broker: &Broker, prefix: &str) -> Invocation {
    broker.cleanpoint("agent").args(["--interval", "200ms", "--include", &format!("{prefix}.*")])
}

#[test]
fn the_first_scan_keeps_to_the_rate_and_ten_idle_rounds_cost_under_two_percent_of_it() {
    const RATE: f64 = 1e6;
    let prefix = unique_name("idle");
    let value = "v".repeat(100);
    let topics = [
        shared().topic(&prefix).create(),
        shared().topic(&prefix).fast().set("delete.retention.ms", 600_000).create(),
    ];
    for topic in &topics {
        topic.write((0..20_000).map(|i| put(format!("key-{}", i % 15_000), &value)).chain([delete("key-1")]));
    }
    topics[1].tick(0);
    eventually(PATIENCE, "the cleaner has passed", || topics[1].counts().superseded == 0);

    let began = Instant::now();
    let agent =
        Agent::start(watching(shared(), &prefix).args(["--rate-limit", "1MB", "--memory-limit", "64MiB"]))
            .ready();
    let first = agent.metrics();
    for topic in &topics {
        let (counts, sum) = (topic.counts(), |name| first.sum(name, &topic.name).unwrap() as u64);
        assert_eq!(
            [sum("records"), sum("live_keys"), sum("superseded_records"), sum("tombstones")],
            [counts.records, counts.live_keys, counts.superseded, counts.tombstones]
        );
    }
    let fetched = || agent.metrics().sum("fetched_bytes_total", "").unwrap();
    let first_scan = fetched();
    agent.wait_rounds(10);
    assert!(first_scan > 3e6 && fetched() - first_scan < first_scan * 0.02, "{first_scan} {}", fetched());

    // Whatever the first responses held, the next whole read waits until they are paid for.
    let later = shared().topic(&prefix).create();
    later.write([put("new", "1")]);
    agent.shows("live_keys", &later.name, 1.0);
    assert!(began.elapsed().as_secs_f64() > first_scan / RATE);
}

#[test]
fn three_agents_cover_each_topic_once_and_a_fourth_takes_about_a_quarter() {
    const TOPICS: usize = 48;
    // Fixed names, so that the shares do not vary from run to run.
    let _topics: Vec<_> =
        (0..TOPICS).map(|i| shared().topic("").named(&format!("sharded-{i}")).create()).collect();
    let owners = |count: usize| {
        let start = |index| {
            Agent::start(watching(shared(), "sharded-").args(["--shard", &format!("{index}/{count}")]))
        };
        let mut owners = BTreeMap::new();
        for (index, agent) in Vec::from_iter((0..count).map(start)).into_iter().enumerate() {
            let agent = agent.ready();
            assert_eq!(
                agent.metrics().sum("shard_info", &format!(r#"shard="{index}",shards="{count}""#)),
                Some(1.0)
            );
            for topic in agent.report()["topics"].as_array().unwrap() {
                assert_eq!(
                    (&topic["verdict"], owners.insert(topic["name"].to_string(), index)),
                    (&"clean".into(), None)
                );
            }
        }
        assert_eq!(owners.len(), TOPICS);
        owners
    };
    let (three, four) = (owners(3), owners(4));
    let moved: Vec<_> = four.iter().filter(|(topic, owner)| three[*topic] != **owner).collect();
    assert!(moved.iter().all(|(_, owner)| **owner == 3));
    assert!(moved.len().abs_diff(TOPICS / 4) <= 5, "{}", moved.len());
}

#[test]
fn with_nudging_the_maximum_lag_holds_on_an_idle_topic() {
    let prefix = unique_name("nudged");
    let [nudged, left] = [(); 2].map(|()| shared().topic(&prefix).set("max.compaction.lag.ms", 500).create());
    for topic in [&nudged, &left] {
        topic.write([put("alice", "free"), put("alice", "paid"), put("bob", "free"), delete("bob")]);
    }
    let dir = scratch_dir();
    fs::write(dir.join("erased.txt"), "bob\n").unwrap();
    let own = format!(
        "[topics.{}]\nnudge = true\nabsent = 'erased.txt'\ntransactional-id = '{prefix}'",
        nudged.name
    );
    fs::write(dir.join("agent.toml"), own).unwrap();
    let agent =
        Agent::start(watching(shared(), &prefix).args(["--config", "agent.toml"]).current_dir(dir)).ready();

    agent.shows("expectation_mismatches", "still-readable", 0.0);
    assert_eq!([nudged.counts().superseded, left.counts().superseded], [0, 2]);
    agent.shows("nudges_total", "", 1.0);
}

#[test]
fn a_lost_broker_a_forbidden_topic_and_a_deleted_one_stop_nothing_else() {
    let cluster = Broker::builder()
        .version("4.3.1")
        .nodes(2)
        .set("authorizer.class.name", "org.apache.kafka.metadata.authorizer.StandardAuthorizer")
        .set("allow.everyone.if.no.acl.found", true)
        .start();
    let on = |node, name| cluster.topic("").named(name).replicas(&[node]).create();
    let [fine, lost, forbidden, deleted] =
        [on(1, "fine"), on(2, "lost"), on(1, "forbidden"), on(1, "deleted")];
    [&fine, &lost, &forbidden, &deleted].iter().for_each(|topic| topic.write([put("a", "1"), put("a", "2")]));
    let allow = "--add --allow-principal User:ANONYMOUS --operation Write --operation DescribeConfigs --topic forbidden";
    bash(&format!("kafka-acls.sh --bootstrap-server {} {allow}", cluster.bootstrap())).run().exits(0);
    let mut agent = Agent::start(watching(&cluster, "").args(["--timeout", "3s"])).ready();
    agent.shows("scan_complete", "", 3.0);
    assert_eq!(agent.metrics().sum("records", "forbidden"), None);
    assert!(agent.get("/?topic=forbidden").body.contains("Read on topic forbidden"));

    cluster.kill(2);
    deleted.delete();
    agent.shows("scan_complete", "lost", 0.0);
    let last_seen = agent.metrics().sum("last_scan_timestamp_seconds", "lost");
    fine.write([put("b", "1")]);
    agent.shows("records", "fine", 3.0);
    agent.shows("records", "deleted", None);
    let metrics = agent.metrics();
    assert_eq!(
        (metrics.sum("records", "lost"), metrics.sum("last_scan_timestamp_seconds", "lost")),
        (Some(2.0), last_seen)
    );
    assert!(agent.get("/?topic=lost").body.contains(r#"<tr class="failed">"#));

    cluster.start(2);
    agent.shows("scan_complete", "lost", 1.0);
    cluster.kill(1);
    cluster.kill(2);
    agent.shows("up", "", 0.0);
    assert_eq!(
        (agent.metrics().sum("scan_complete", ""), agent.metrics().sum("records", "")),
        (Some(0.0), Some(5.0))
    );
    assert!(agent.process.stop().success());
}

#[test]
fn a_quiet_topic_is_reported_and_the_agent_is_ready_while_another_is_read_for_minutes() {
    let prefix = unique_name("turns");
    let [slow, quiet] = [(); 2].map(|()| shared().topic(&prefix).create());
    // So few offsets suggest a second's read, and at this rate it takes five minutes or more.
    let value = "v".repeat(20_000);
    slow.write_each((0..1_500).map(|key| put(key.to_string(), &value)));
    quiet.write([put("alice", "paid"), put("alice", "null")]);

    let flags = ["--interval", "5s", "--rate-limit", "100kB", "--include", &format!("{prefix}.*")];
    let agent = Agent::start(shared().cleanpoint("agent").args(flags)).ready();
    let metrics = agent.metrics();
    assert_eq!(metrics.sum("findings", "fake-tombstone"), Some(1.0));
    assert_eq!(
        [metrics.sum("records", &slow.name), metrics.sum("scan_failed", &slow.name)],
        [None, Some(0.0)]
    );
    quiet.write([put("bob", "free")]);
    agent.shows("records", &quiet.name, 3.0);
    assert_eq!(agent.metrics().sum("records", &slow.name), None);
}
