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
    for (topic, risk) in [(deleting, "postpones retention"), (backdated, "event time")] {
        until_due(&topic);
        let before = topic.watermarks(0);
        topic.cleanpoint("nudge").run().exits(2).complains("takes --force").complains(risk);
        topic.cleanpoint("verify").arg("--nudge").run().exits(1).prints(risk);
        assert_eq!(topic.watermarks(0), before);
        topic.cleanpoint("nudge").arg("--force").run().exits(0).prints("kafka-go");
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
