//! Brokers that stop, crash and come back while a scan reads from them.

use std::sync::{Arc, Mutex, mpsc};
use std::thread;

use kafka_protocol::messages::ApiKey;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::{Offset, TopicPartitionList};

use super::proxy::{Fate, Proxy};
use super::*;

/// Runs `check`, holds one of its fetches in the middle of the log, and lets it go when `event` says so.
fn check_during(
    cluster: &Broker,
    topic: &Topic,
    timeout: &str,
    event: impl FnOnce(mpsc::Sender<()>),
) -> Outcome {
    let ((arrive, arrived), (release, released)) = (mpsc::channel(), mpsc::channel());
    let gate = Arc::new(Mutex::new(Some((arrive, released))));
    let proxy = Proxy::to(&[&cluster.address(1), &cluster.address(2)], move |response| {
        let is_middle =
            response.api == ApiKey::Fetch && response.nth > 3 && response.find(b"value").is_some();
        let gate = gate.lock().unwrap().take_if(|_| is_middle);
        if let Some((arrive, released)) = gate {
            arrive.send(()).unwrap();
            let _ = released.recv();
        }
        Fate::Pass
    });
    thread::scope(|scope| {
        let check = scope.spawn(|| proxy.cleanpoint("check", &topic.name).args(["--timeout", timeout]).run());
        arrived.recv_timeout(PATIENCE).unwrap();
        event(release);
        check.join().unwrap()
    })
}

#[test]
fn a_scan_outlives_a_restart_and_a_leader_move_and_names_a_lost_broker() {
    let cluster = Broker::builder().nodes(2).start();
    let alone = many_segments(cluster.topic("alone").replicas(&[2]));
    let restarted = check_during(&cluster, &alone, "180s", |_release| {
        cluster.restart(2);
        alone.watermarks(0);
    });
    assert_eq!(counts(restarted), MANY_SEGMENTS);

    let copied = many_segments(cluster.topic("copied").replicas(&[2, 1]));
    let all = ["--replicas", "all"];
    assert_eq!(counts(copied.cleanpoint("check").args(all).json().run()), MANY_SEGMENTS);
    let moved = check_during(&cluster, &copied, "180s", |_release| cluster.stop(2));
    assert_eq!(counts(moved), MANY_SEGMENTS);
    assert_eq!(copied.placements()[0].leader, 1);

    refused(alone.cleanpoint("check").json().run(), "leader");
    refused(copied.cleanpoint("check").args(all).json().run(), "broker 2");
}

#[test]
fn a_coordinator_that_is_down_costs_only_its_own_groups() {
    let cluster = Broker::builder().nodes(2).start();
    let topic = cluster.topic("deletes").replicas(&[1]).create();
    topic.write([delete("a")]);
    let mut offsets = TopicPartitionList::new();
    offsets.add_partition_offset(&topic.name, 0, Offset::Offset(0)).unwrap();
    // These names fall into the three partitions of __consumer_offsets, which both brokers share.
    for group in ["group-0", "group-1", "group-2"] {
        let consumer: BaseConsumer = cluster.client_config().set("group.id", group).create().unwrap();
        eventually(PATIENCE, "the commit is taken", || consumer.commit(&offsets, CommitMode::Sync).is_ok());
    }
    let groups = |command: Invocation| {
        let report = command.args(["--timeout", "3s"]).run().exits(0).json();
        (report["groups"].as_array().unwrap().len(), report["not_checked"].to_string())
    };
    let (count, not_checked) = groups(topic.cleanpoint("tombstones").json());
    assert!(count == 3 && !not_checked.contains("coordinat"), "{count} {not_checked}");

    let proxy = Proxy::to(&[&cluster.address(1), &cluster.address(2)], |response| {
        let is_lost = response.api == ApiKey::ListGroups && response.find(b"group-0").is_some();
        if is_lost { Fate::Cut(0) } else { Fate::Pass }
    });
    let (count, not_checked) = groups(proxy.cleanpoint("tombstones", &topic.name));
    assert!(matches!(count, 1 | 2) && not_checked.contains("groups that broker"), "{count} {not_checked}");

    cluster.stop(2);
    let (count, not_checked) = groups(topic.cleanpoint("tombstones").json());
    assert!(matches!(count, 1 | 2) && not_checked.contains("without a coordinator"), "{count} {not_checked}");
}

#[test]
fn the_agent_checks_an_absent_list_on_leaders_alone_through_librdkafka() {
    let cluster = Broker::builder().nodes(2).start();
    let topic = cluster.topic("listed").replicas(&[1, 2]).create();
    topic.write([put("a", "1")]);
    let dir = scratch_dir();
    std::fs::write(dir.join("erased.txt"), "a\n").unwrap();
    let settings = format!(
        "replicas = 'leader'\nreader = 'librdkafka'\n[topics.{}]\nabsent = '{}'\n",
        topic.name,
        dir.join("erased.txt").display()
    );
    std::fs::write(dir.join("agent.toml"), settings).unwrap();
    let agent = Agent::start(cluster.cleanpoint("agent").arg("--config").arg(dir.join("agent.toml"))).ready();
    agent.shows("expectation_mismatches", "still-readable", 1.0);
    agent.shows("scan_failed", "", 0.0);
}

#[test]
fn groups_are_asked_only_for_their_commits_in_a_small_topic() {
    let [asked, other] = ["asked", "other"].map(|name| shared().topic(name).create());
    asked.write([delete("a")]);
    let mut offsets = TopicPartitionList::new();
    [&asked, &other]
        .iter()
        .for_each(|topic| offsets.add_partition_offset(&topic.name, 0, Offset::Offset(0)).unwrap());
    let consumer: BaseConsumer =
        shared().client_config().set("group.id", unique_name("both")).create().unwrap();
    eventually(PATIENCE, "the commit is taken", || consumer.commit(&offsets, CommitMode::Sync).is_ok());

    let other_name = other.name.clone();
    let proxy = Proxy::to(&[shared().bootstrap()], move |response| {
        let is_too_much =
            response.api == ApiKey::OffsetFetch && response.find(other_name.as_bytes()).is_some();
        if is_too_much { Fate::Cut(0) } else { Fate::Pass }
    });
    let report = proxy.cleanpoint("tombstones", &asked.name).args(["--timeout", "3s"]).run().exits(0).json();
    assert_eq!(report["groups"].as_array().unwrap().len(), 1, "{report}");
}
