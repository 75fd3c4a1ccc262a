use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::{Offset, TopicPartitionList};

use super::*;

fn actions(outcome: &Outcome) -> Vec<String> {
    let report = outcome.json();
    let partitions = report["topics"][0]["partitions"].as_array().unwrap();
    partitions.iter().map(|partition| partition["action"].as_str().unwrap().to_owned()).collect()
}

fn until_due(topic: &Topic) {
    eventually(PATIENCE, "a roll is due", || {
        actions(&topic.cleanpoint("nudge").args(["--dry-run", "--force"]).json().run().exits(0))[0] == "due"
    });
}

#[test]
fn only_the_partition_that_needs_it_gets_a_marker() {
    let topic = alice_and_bob(short_lag("nudge").partitions(3));
    topic.write([put("carol", "free").partition(1)]);
    until_due(&topic);
    assert_eq!(topic.watermarks(0), (0, 3));

    let outcome = topic.cleanpoint("nudge").json().run().exits(0);
    assert_eq!(actions(&outcome), ["nudged", "skipped", "skipped"]);
    assert_eq!(outcome.json()["topics"][0]["partitions"][0]["rolled"], true);
    assert_eq!([0, 1, 2].map(|partition| topic.watermarks(partition).1), [4, 1, 0]);
    eventually(PATIENCE, "the old value is gone", || topic.counts().superseded == 0);
}

#[test]
fn the_guards_refuse_until_forced() {
    let deleting = alice_and_bob(short_lag("deleting").set("cleanup.policy", "compact,delete"));
    let backdated = shared().topic("backdated").create();
    backdated.write(["free", "paid"].map(|value| put("alice", value).at(now_ms() - 8 * 86_400_000)));
    let lagging = short_lag("lagging").create();
    lagging.write(["free", "paid"].map(|value| put("alice", value).at(now_ms() - 3 * 86_400_000)));
    let converted = alice_and_bob(shared().topic("converted").set("cleanup.policy", "delete"));
    converted.write([keyless("event")]);
    converted.alter(&[("cleanup.policy", "compact"), ("max.compaction.lag.ms", "500")]);
    for (topic, risk) in [
        (deleting, "postpones retention"),
        (backdated, "event time"),
        (lagging, "event time"),
        (converted, "1 record without a key"),
    ] {
        until_due(&topic);
        let before = topic.watermarks(0);
        topic.cleanpoint("nudge").run().exits(2).complains("takes --force").complains(risk);
        topic.cleanpoint("verify").arg("--nudge").run().exits(1).prints(risk);
        assert_eq!(topic.watermarks(0), before);
        topic.cleanpoint("nudge").arg("--force").run().exits(0).prints("kafka-go").prints(risk);
        topic.cleanpoint("verify").args(["--wait", "2m"]).run().exits(0);
    }
}

/// It changes `__consumer_offsets` and stops a follower, so the cluster is its own.
#[test]
fn a_nudge_reaches_consumer_offsets_and_followers() {
    let cluster = Broker::builder().nodes(2).start();
    let topic =
        alice_and_bob(cluster.topic("replicated").replicas(&[1, 2]).set("max.compaction.lag.ms", 500));
    topic.write([delete("bob")]);
    let erased = || topic.cleanpoint("verify").args(["--compacted", "--absent", "-"]).stdin("bob").json();
    let report = erased().args(["--wait", "2m", "--nudge"]).run().exits(0).json();
    assert_eq!(report["topics"][0]["partitions"][0]["followers"][0]["superseded"], 0);

    let consumer: BaseConsumer = cluster.client_config().set("group.id", "billing").create().unwrap();
    for offset in 1..=3 {
        let mut position = TopicPartitionList::new();
        position.add_partition_offset(&topic.name, 0, Offset::Offset(offset)).unwrap();
        eventually(PATIENCE, "the commit is stored", || consumer.commit(&position, CommitMode::Sync).is_ok());
    }
    drop(consumer);
    let offsets = cluster.topic("").named("__consumer_offsets").existing();
    offsets.alter(&[("max.compaction.lag.ms", "500")]);
    offsets.cleanpoint("verify").run().exits(1);
    offsets.cleanpoint("verify").args(["--wait", "2m", "--nudge"]).run().exits(0);
    assert_eq!(offsets.counts().records, 1, "the last commit stays, and no group is created");

    cluster.kill(2);
    let outcome = erased().args(["--timeout", "1s"]).run().exits(2);
    assert_eq!(assertion(&outcome, "absent")["result"], "unknown");
}

#[test]
fn records_without_timestamps_roll_by_the_brokers_clock() {
    let untimed = |prefix| {
        let topic = shared().topic(prefix).set("segment.ms", 2000).create();
        topic.write(["free", "paid"].map(|value| put("alice", value).at(-1)));
        topic
    };
    let (nudged, written, created) = (untimed("untimed-nudged"), untimed("untimed-written"), now_ms());
    let verified = untimed("untimed-verified");
    let passed = verified.cleanpoint("verify").args(["--wait", "2m", "--nudge"]).run().exits(0);
    passed.prints("Records without a timestamp will not roll the segment that a marker opens");
    eventually(PATIENCE, "the segments are due", || now_ms() > created + 2_100);

    let checked = nudged.cleanpoint("check").json().run().exits(0);
    assert_eq!(checked.finding("no-timestamps")["severity"], "info");
    let cause = checked.finding("active-segment");
    assert!(cause["message"].as_str().unwrap().contains("any write will"), "{cause}");
    assert_eq!(cause["fix"].as_array().unwrap().len(), 1, "no setting needs to change: {cause}");
    apply_fix(&cause);
    written.write([put("bob", "free").at(-1)]);
    for topic in [nudged, written] {
        eventually(PATIENCE, "the old value is gone", || topic.counts().superseded == 0);
    }
}

#[test]
fn an_applications_transactional_id_is_left_alone() {
    let due = |prefix| {
        let topic = alice_and_bob(short_lag(prefix));
        until_due(&topic);
        topic
    };
    let (topic, output) = (due("shared-id"), shared().topic("output").create());
    let (id, own) = (unique_name("billing"), unique_name("job"));
    let application = output.writer(&[("transactional.id", &id)]);
    let refused = |command: &str, flags: &[&str]| {
        let outcome = topic.cleanpoint(command).args(["--transactional-id", &id]).args(flags).run().exits(2);
        outcome.complains("would fence");
    };
    refused("nudge", &[]);
    application.begin();
    application.write([put("invoice", "1")]);
    refused("verify", &["--nudge"]);
    // An older broker does not say whose an id is.
    let force = if shared().at_least(3, 0) { &[][..] } else { &["--force"] };
    if force.is_empty() {
        refused("nudge", &["--force"]);
    }
    application.commit();
    assert_eq!(topic.watermarks(0), (0, 3));

    for topic in [topic, due("own-id")] {
        topic
            .cleanpoint("nudge")
            .args(["--transactional-id", &own])
            .args(force)
            .run()
            .exits(0)
            .prints("nudged");
    }
}

/// A topic on these nodes that needs all of them in sync, and is due to roll.
fn due_on(cluster: &Broker, prefix: &str, nodes: &[i32]) -> Topic {
    let builder = cluster.topic(prefix).replicas(nodes).set("min.insync.replicas", nodes.len());
    let topic = alice_and_bob(builder.set("max.compaction.lag.ms", 500));
    until_due(&topic);
    topic
}

/// A cluster whose transaction coordinator is the node that stays up.
fn coordinated_by_node_1(builder: BrokerBuilder) -> Broker {
    let cluster = builder.start();
    cluster.topic("").named("__transaction_state").replicas(&[1]).create();
    cluster
}

#[test]
fn a_marker_that_cannot_land_is_refused_beforehand() {
    let cluster = coordinated_by_node_1(Broker::builder().nodes(2));
    let (degraded, other) = (due_on(&cluster, "degraded", &[1, 2]), due_on(&cluster, "other", &[1]));
    if cluster.at_least(3, 9) {
        // Kafka asks for no more replicas than the partition has.
        other.alter(&[("min.insync.replicas", "2")]);
    }

    cluster.stop(2);
    eventually(PATIENCE, "the follower is out of sync", || degraded.placements()[0].in_sync == [1]);
    let outcome = degraded.cleanpoint("nudge").arg("--force").json().run().exits(2);
    assert_eq!(actions(&outcome), ["refused"]);
    outcome.complains("min.insync.replicas asks for 2");
    degraded.cleanpoint("verify").arg("--nudge").run().exits(1).prints("min.insync.replicas asks for 2");
    assert_eq!(actions(&other.cleanpoint("nudge").json().run().exits(0)), ["nudged"]);
    assert_eq!([&degraded, &other].map(|topic| topic.watermarks(0).1), [3, 4]);
}

#[test]
fn a_marker_that_does_not_land_is_no_success() {
    // A broker that dies stays in sync, as it does for a few seconds on any cluster.
    let slow_to_notice =
        ["broker.session.timeout.ms", "zookeeper.session.timeout.ms", "replica.lag.time.max.ms"]
            .into_iter()
            .fold(Broker::builder().nodes(3), |builder, setting| builder.set(setting, 600_000));
    let cluster = coordinated_by_node_1(slow_to_notice);
    let [before, crashed, after] =
        [("a", &[1][..]), ("b", &[2, 3]), ("c", &[1])].map(|(prefix, nodes)| due_on(&cluster, prefix, nodes));

    cluster.kill(3);
    let nudge = |topic: &Topic| topic.cleanpoint("nudge").args(["--timeout", "4s"]);
    let outcome = nudge(&before).args(["-t", &crashed.name, "-t", &after.name]).json().run().exits(2);
    let all = [0, 1, 2].map(|i| outcome.json()["topics"][i]["partitions"][0]["action"].clone());
    assert_eq!(all, ["nudged", "failed", "failed"], "{outcome}");
    outcome.complains("has not landed");
    let blocked = nudge(&after).run().exits(2).complains("another --transactional-id");
    if cluster.at_least(3, 0) {
        blocked.complains(&format!("partition 0 of {}", crashed.name));
    }
    nudge(&after).args(["--transactional-id", "cleanpoint-spare"]).run().exits(0).prints("nudged");
}

#[test]
fn a_cluster_too_small_for_its_transaction_log_names_the_setting() {
    let broker = Broker::builder().set("transaction.state.log.replication.factor", 3).start();
    let topic = alice_and_bob(broker.topic("small").set("max.compaction.lag.ms", 500));
    until_due(&topic);
    for command in [topic.cleanpoint("nudge"), topic.cleanpoint("verify").arg("--nudge")] {
        command
            .run()
            .exits(2)
            .complains("transaction.state.log.replication.factor is 3, with 1 broker running");
    }
}
