//! `probe` and `simulate` on a real broker.

use rdkafka::consumer::{BaseConsumer, Consumer};
use serde_json::Value;

use super::raw::Raw;
use crate::support::*;

/// A probe whose topic can be told from those of other tests, and the start of that topic's name.
fn probe(broker: &Broker, flags: &str) -> (Invocation, String) {
    let prefix = unique_name("probe") + "-";
    (broker.cleanpoint("probe").args(["--topic-prefix", &prefix]).args(flags.split_whitespace()), prefix)
}

fn results(report: &Value) -> Vec<&str> {
    report["assertions"].as_array().unwrap().iter().map(|one| one["result"].as_str().unwrap()).collect()
}

fn assert_deleted(broker: &Broker, prefix: &str) {
    let client: BaseConsumer = broker.client_config().create().unwrap();
    eventually(PATIENCE, "the scratch topic is gone", || {
        let metadata = client.fetch_metadata(None, PATIENCE).unwrap();
        !metadata.topics().iter().any(|topic| topic.name().starts_with(prefix))
    });
}

#[test]
fn a_healthy_cluster_passes_and_keeps_no_topic() {
    let (probe, prefix) = probe(shared(), "-c delete.retention.ms=3000 --timeout 60s");
    let report = probe.json().run().exits(0).json();
    assert_eq!(results(&report), ["passed"; 4]);
    released::assert_fields_stay("probe", &shape(std::slice::from_ref(&report)));
    let left_out: Vec<_> =
        report["not_checked"].as_array().unwrap().iter().map(|entry| &entry["what"]).collect();
    assert_eq!(left_out, if shared().at_least(3, 1) { vec![] } else { vec!["the 4-byte keys 0 and 1"] });
    assert!(report["time_to_drop_tombstones_ms"].as_i64().unwrap() >= 3_000);
    assert!(report["records_removed"].as_i64().unwrap() > 200);
    assert_deleted(shared(), &prefix);
}

#[test]
fn without_a_short_roll_time_it_fills_a_segment() {
    let (probe, _) =
        probe(shared(), "-c segment.ms= -c segment.bytes=1048576 -c delete.retention.ms=3600000");
    let report = probe.json().run().exits(0).json();
    assert_eq!(report["rolled_by"], "size");
    assert_eq!(results(&report), ["passed", "passed", "passed", "skipped"]);
}

#[test]
fn lost_records_fail() {
    let flags = "-c cleanup.policy=delete -c retention.ms=1000";
    let (probe, prefix) = probe(shared(), flags);
    let report = probe.json().run().exits(1).json();
    assert_eq!(results(&report)[0], "failed");
    assert_deleted(shared(), &prefix);
}

#[test]
fn an_interrupted_probe_deletes_its_topic() {
    for signal in ["INT", "TERM"] {
        let (probe, prefix) = probe(shared(), "-c delete.retention.ms=170000");
        let mut running = probe.spawn();
        eventually(PATIENCE, "the probe is waiting", || running.output().contains("Waiting"));
        running.signal(signal);
        assert_eq!(eventually_some(PATIENCE, "the probe ends", || running.exited()).code(), Some(2));
        assert_deleted(shared(), &prefix);
    }
}

#[test]
fn the_next_probe_names_the_topic_of_a_killed_one() {
    let (killed, prefix) = probe(shared(), "-c delete.retention.ms=170000");
    let mut running = killed.spawn();
    eventually(PATIENCE, "the probe is waiting", || running.output().contains("Waiting"));
    running.signal("KILL");
    eventually_some(PATIENCE, "the probe ends", || running.exited());
    let output = running.output();
    let left = &output[output.find(&prefix).unwrap()..][..prefix.len() + 12];
    shared().topic("").named(&format!("{prefix}results")).create();

    let flags = ["--topic-prefix", &prefix, "-c", "delete.retention.ms=3600000"];
    let next = shared().cleanpoint("probe").args(flags).json().run().exits(0);
    assert_eq!(next.json()["other_topics"], serde_json::json!([left]));
    next.complains(&format!("{left} is the topic of another probe"));
    assert_eq!(shared().topic("").named(left).existing().placements().len(), 1, "it is not deleted unasked");
}

#[test]
fn settings_that_cannot_work_are_named() {
    probe(shared(), "-c min.cleanable.dirty.ratio=7")
        .0
        .run()
        .exits(2)
        .complains("min.cleanable.dirty.ratio=7");
    let (probe, prefix) = probe(shared(), "-c segment.ms= -c segment.bytes=");
    probe.run().exits(2).complains("no roll can be forced");
    assert_deleted(shared(), &prefix);
}

#[test]
fn a_disabled_cleaner_fails_and_each_missing_right_is_named() {
    let authorizer = match kafka_version().starts_with("2.") {
        true => "kafka.security.authorizer.AclAuthorizer",
        false => "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
    };
    let broker = Broker::builder()
        .set("log.cleaner.enable", false)
        .set("authorizer.class.name", authorizer)
        .set("allow.everyone.if.no.acl.found", true)
        .start();
    let mut raw = Raw::connect(broker.bootstrap());
    // Create and Delete on the cluster would stand in for those on a topic.
    raw.deny(None, 5);
    raw.deny(None, 6);
    let rights = [("Read", 3), ("Write", 4), ("Create", 5), ("Delete", 6), ("DescribeConfigs", 10)];
    let probes = rights.map(|(right, operation)| {
        let (probe, prefix) = probe(&broker, "--wait 1s --timeout 60s");
        raw.deny(Some(&prefix), operation);
        (right, probe, prefix)
    });

    let (unhindered, prefix) = probe(&broker, "--wait 2s --timeout 60s");
    unhindered.run().exits(1).prints("Nothing was removed").prints("cleaner-disabled");
    assert_deleted(&broker, &prefix);

    for (right, probe, prefix) in probes {
        probe.run().exits(2).complains(&format!("ACL {right} on"));
        if right != "Delete" {
            assert_deleted(&broker, &prefix);
        }
    }
}

#[test]
fn simulate_starts_from_a_live_topics_settings() {
    let topic = shared().topic("simulated").partitions(3).set("max.compaction.lag.ms", 86_400_000).create();
    let flags = ["--rate", "0.03", "--duration", "20d", "--max-stale", "25h"];
    let report = topic.cleanpoint("simulate").args(flags).json().run().exits(0).json();
    assert_eq!(report["traffic"]["partitions"], 3);
    assert!(report["replaced"]["worst_ms"].as_i64().unwrap() >= 86_000_000);
}
