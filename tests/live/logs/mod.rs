//! `logs` on what the broker under test has just written.

use std::fs::File;
use std::os::unix::fs::FileExt;

use serde_json::json;

use crate::support::*;

#[test]
fn the_last_pass_in_the_log_is_the_checkpoint_on_disk() {
    let broker = shared();
    let topic = broker.topic("logged").fast().create();
    topic.write((0..1500).map(|i| put(format!("key-{}", i % 10), "value")));
    topic.tick(0);
    let logs = || cleanpoint(["logs"]).arg(broker.server_log(1)).json().run().json();
    let mine =
        |list: &serde_json::Value| list.as_array()?.iter().find(|one| one["topic"] == *topic.name).cloned();
    let pass = eventually_some(PATIENCE, "the pass is logged", || {
        mine(&logs()["passes"]).filter(|pass| !pass["messages_after"].is_null())
    });

    let checkpoint = broker.data_dir(1).join("cleaner-offset-checkpoint");
    let line = format!("{} 0 {}\n", topic.name, pass["dirty_end"]);
    eventually(PATIENCE, "the checkpoint agrees", || {
        std::fs::read_to_string(&checkpoint).is_ok_and(|text| text.contains(&line))
    });
    let segment = broker.data_dir(1).join(format!("{}-0/{:020}.log", topic.name, 0));
    assert_eq!(pass["bytes_after"], std::fs::metadata(segment).unwrap().len());
    assert_eq!([&pass["dirty_start"], &pass["messages_before"], &pass["messages_after"]], [0, 1500, 10]);

    let report = logs();
    assert_eq!(mine(&report["partitions"]).unwrap()["rolls"], 1);
    assert_eq!(report["brokers"][0]["id"], 1);
    assert_eq!(report["lines"]["unparsed_samples"], json!([]));
}

#[test]
fn a_stall_becomes_an_uncleanable_partition_until_the_broker_restarts() {
    let broker = Broker::builder().start();
    let topic = broker.topic("given-up").fast().set("min.compaction.lag.ms", 3_600_000).create();
    topic.write([put("alice", "free"), put("alice", "paid")]);
    topic.tick(0);
    // The magic byte, which no checksum covers.
    let segment = broker.data_dir(1).join(format!("{}-0/{:020}.log", topic.name, 0));
    let set_magic =
        |magic| File::options().write(true).open(&segment).unwrap().write_all_at(&[magic], 16).unwrap();
    set_magic(9);
    topic.alter(&[("min.compaction.lag.ms", "0")]);
    let logs = || cleanpoint(["logs"]).arg(broker.server_log(1)).json().run();
    eventually(PATIENCE, "the cleaner gives up", || {
        broker.server_log_text(1).contains("Caused by: org.apache.kafka")
    });
    set_magic(2);
    broker.alter(1, &[("log.cleaner.backoff.ms", "100")]);
    eventually(PATIENCE, "the cleaner restarts", || {
        logs().json()["brokers"][0]["cleaner_reconfigurations"] == 1
    });
    assert_eq!(logs().exits(1).findings("uncleanable-partition").len(), 1);

    let unaided = topic.cleanpoint("check").args(["--grace", "1s"]).json().run().exits(1);
    assert_eq!(unaided.findings("cleaner-stalled").len(), 1, "{unaided}");
    let joined = |command| topic.cleanpoint(command).arg("--cleaner-log").arg(broker.server_log(1));
    let report = joined("check").json().run().exits(1).json();
    let [finding] = &report["findings"].as_array().unwrap()[..] else { panic!("{report:#}") };
    assert_eq!([&finding["code"], &finding["keys"][0]["key"]], ["uncleanable-partition", "alice"]);
    assert!(finding["message"].as_str().unwrap().ends_with("Invalid magic found in record: 9"), "{finding}");
    assert_eq!(report["topics"][0]["partitions"][0]["superseded_by_cause"]["cleaner-stalled"], 1);

    broker.restart(1);
    eventually(PATIENCE, "the old value goes", || topic.counts().superseded == 0);
    logs().exits(0);
    joined("check").run().exits(0);
}

#[test]
fn the_last_pass_narrows_the_cleaner_point() {
    let broker = shared();
    // Unique keys leave no trace of a pass.
    let topic = broker.topic("traceless").fast().create();
    topic.write([put("a", "1"), put("b", "1")]);
    topic.tick(0);
    let summary = format!("cleaned log {}-0 (dirty section = [0, 2])", topic.name);
    eventually(PATIENCE, "the pass is logged", || broker.server_log_text(1).contains(&summary));

    let point =
        |check: Invocation| check.json().run().json()["topics"][0]["partitions"][0]["cleaner_point"].clone();
    let with_log = |whose| {
        topic.cleanpoint("check").arg(format!("--cleaner-log={whose}{}", broker.server_log(1).display()))
    };
    assert_eq!(point(topic.cleanpoint("check")), json!({ "min": 0, "max": 2 }));
    assert_eq!(point(with_log("")), json!({ "min": 2, "max": 2 }));
    assert_eq!(point(with_log("7=")), json!({ "min": 0, "max": 2 }), "another broker's log");
}

/// The message of the only finding in a broker's log, which must have this code.
fn only_finding(broker: &Broker, code: &str) -> String {
    let report = cleanpoint(["logs"]).arg(broker.server_log(1)).json().run().exits(1).json();
    let [finding] = &report["findings"].as_array().unwrap()[..] else { panic!("{report:#}") };
    assert_eq!(finding["code"], code);
    finding["message"].as_str().unwrap().to_owned()
}

#[test]
fn a_broker_whose_only_directory_fails_says_which_and_why() {
    let builder = Broker::builder().set("replica.high.watermark.checkpoint.interval.ms", 200);
    let broker = builder.start();
    let _topic = broker.topic("doomed").create();
    // Permissions do not stop root, but nobody can write to a directory as a file.
    let (dir, in_the_way) = (broker.data_dir(1), "replication-offset-checkpoint.tmp");
    eventually(PATIENCE, "the checkpoint is blocked", || std::fs::create_dir(dir.join(in_the_way)).is_ok());
    broker.await_exit(1);

    let message = only_finding(&broker, "log-dir-offline");
    assert!(message.starts_with(&format!("The log directory {} failed", dir.display())), "{message}");
    assert!(message.contains("the broker shut down: java.io.FileNotFoundException"), "{message}");
}

#[test]
fn a_dedupe_buffer_larger_than_the_heap_fails_the_start() {
    let broker = Broker::builder().set("log.cleaner.dedupe.buffer.size", 2_000_000_000).fail_to_start();
    let message = only_finding(&broker, "cleaner-start-failed");
    assert!(message.contains("dedupe buffer does not fit the heap: java.lang.OutOfMemoryError"), "{message}");
}

#[test]
fn so_does_one_that_is_set_on_a_running_broker() {
    let broker = Broker::builder().start();
    broker.alter(1, &[("log.cleaner.dedupe.buffer.size", "2000000000")]);
    eventually(PATIENCE, "the cleaner fails", || broker.server_log_text(1).contains("LogCleaner.startup"));
    assert!(only_finding(&broker, "cleaner-start-failed").contains("dedupe buffer does not fit the heap"));
}
