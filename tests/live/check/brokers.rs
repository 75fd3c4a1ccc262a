//! States that take a broker of their own.

use std::os::unix::fs::FileExt;

use super::*;

#[test]
fn a_log_that_ends_in_a_gap_is_read_to_its_end() {
    let broker = Broker::builder().set("log.cleaner.backoff.ms", 200).start();
    let topic = broker.topic("gap").fast().set("cleanup.policy", "delete").create();
    topic.writer(&[("enable.idempotence", "false")]).write([put("a", "1")]);
    topic.writer(&[("enable.idempotence", "false")]).write([keyless("dropped by the first pass")]);
    // An empty active segment, as retention or a duplicate batch leaves one.
    broker.stop(1);
    std::fs::write(broker.data_dir(1).join(format!("{}-0/{:020}.log", topic.name, 2)), "").unwrap();
    broker.start(1);
    eventually(PATIENCE, "the partition has a leader", || topic.cleanpoint("check").run().status == 1);
    topic.alter(&[("cleanup.policy", "compact")]);

    let read = eventually_some(PATIENCE, "the last record goes", || {
        Some(partition(&topic.cleanpoint("check").json().run())).filter(|read| read["null_keys"] == 0)
    });
    assert_eq!([&read["records"], &read["high_watermark"], &read["cleaner_point"]["min"]], [1, 2, 2]);
    topic.cleanpoint("check").args(["--fail-on", "warning"]).run().exits(0).prints("CLEAN");
}

#[test]
fn a_disabled_cleaner_is_named() {
    let broker = Broker::builder().set("log.cleaner.enable", false).start();
    let (topic, empty) = (broker.topic("disabled").fast().create(), broker.topic("empty").create());
    write_closed_duplicate(&topic, now_ms());

    only_cause(&checked(&topic).exits(1), "cleaner-disabled", 1, "error");
    assert_eq!(checked(&empty).exits(1).finding("cleaner-disabled")["count"], 0);
}

#[test]
fn a_sleeping_cleaner_is_stalled_and_damage_is_its_own_cause() {
    let broker = Broker::builder().set("log.cleaner.backoff.ms", HOUR).start();
    let asleep = broker.topic("asleep").fast().create();
    write_closed_duplicate(&asleep, now_ms() - 5_000);
    let finding = only_cause(&checked(&asleep).exits(0), "awaiting-cleaner", 1, "info");
    assert_eq!(finding["clears"], "by-itself");

    let watch = |topic: &Topic| topic.cleanpoint("check").args(["--grace", "2s"]).json().run();
    apply_fix(&only_cause(&watch(&asleep).exits(1), "cleaner-stalled", 1, "error"));
    becomes_clean(&asleep);
    broker.alter(1, &[("log.cleaner.backoff.ms", "200")]);

    let given_up = damaged(&broker, "magic", 16, &[9]);
    given_up.alter(&[("cleanup.policy", "compact")]);
    eventually(PATIENCE, "the cleaner gives up", || broker.server_log_text(1).contains("as uncleanable"));
    let outcome = given_up.cleanpoint("check").json().run().exits(1);
    assert_eq!(partition(&outcome)["superseded_by_cause"], json!({"corrupt-batch": 2}));
    assert_eq!(outcome.json()["findings"].as_array().unwrap().len(), 1, "{outcome}");
    assert!(outcome.finding("corrupt-batch")["message"].as_str().unwrap().contains("magic byte is 9"));
    assert_eq!(partition(&outcome)["records"], 4);

    // A value byte, and then a length that loses the framing.
    for (name, at, bytes, records) in [("checksum", 68, &b"x"[..], 3), ("length", 8, &[0, 0, 0, 1], 2)] {
        let outcome = damaged(&broker, name, at, bytes).cleanpoint("check").json().run().exits(2);
        assert!(outcome.finding("corrupt-batch")["message"].as_str().unwrap().contains("offset 1"));
        assert_eq!(partition(&outcome)["records"], records, "the scan goes on after the {name}");
        assert_eq!(outcome.json()["complete"], false);
    }
}

#[test]
fn a_compressed_record_above_the_limit_of_kafka_4_4_stops_the_cleaner() {
    let broker = Broker::builder().version("4.4.0").set("log.cleaner.backoff.ms", 200).start();
    let [plain, topic] = ["none", "gzip"].map(|codec| {
        let topic = broker.topic(codec).fast().set("cleanup.policy", "delete").create();
        let start = now_ms() - 5_000;
        topic.writer(&[("compression.codec", codec)]).write([put("big", [b'v'; 5_000]).at(start)]);
        write_closed_duplicate(&topic, start);
        topic.alter(&[("cleanup.policy", "compact"), ("max.decompressed.message.bytes", "1000")]);
        topic
    });
    becomes_clean(&plain);
    eventually(PATIENCE, "the cleaner gives up", || broker.server_log_text(1).contains("record size: 5010"));

    let finding = only_cause(&checked(&topic).exits(1), "record-too-large", 1, "error");
    assert!(finding["message"].as_str().unwrap().contains("5,010 bytes"), "{finding}");
    apply_fix(&finding);
    broker.restart(1);
    becomes_clean(&topic);
}

#[test]
fn a_directory_does_not_tell_the_default_policy() {
    let broker = Broker::builder().start();
    let topic = broker.topic("events").create();
    let unset = "--alter --entity-type topics --delete-config cleanup.policy --entity-name";
    bash(&format!("kafka-configs.sh --bootstrap-server {} {unset} {}", broker.bootstrap(), topic.name))
        .run()
        .exits(0);
    eventually(PATIENCE, "the policy is the default", || {
        topic.setting("cleanup.policy").unwrap() == "delete"
    });
    topic.write([keyless("event"), put("a", "1"), put("a", "2")]);
    broker.stop(1);

    let check = || cleanpoint(["check", "--fail-on", "warning", "--data-dir"]).arg(broker.data_dir(1)).json();
    let outcome = check().run().exits(0);
    let finding = only_cause(&outcome, "undetermined", 1, "info");
    assert!(finding["message"].as_str().unwrap().contains("may not be compacted at all"), "{finding}");
    assert!(outcome.json()["not_checked"].to_string().contains("cleanup.policy"), "{outcome}");
    assert!(!outcome.stdout.contains("kafka-configs") && !outcome.stdout.contains("nudge"), "{outcome}");
    let assumed = check().args(["--assume-config", "cleanup.policy=compact"]).run().exits(1);
    assert_eq!(assumed.finding("null-key")["severity"], "warning");
}

/// Three batches of 70 bytes in a closed segment, with these bytes written into the second, and a fourth after.
fn damaged(broker: &Broker, name: &str, at: u64, bytes: &[u8]) -> Topic {
    let topic = broker.topic(name).fast().set("cleanup.policy", "delete").create();
    let start = now_ms() - 5_000;
    topic.write_each(["1", "2", "3"].map(|value| put("a", value).at(start)));
    topic.write([put("z", "1").at(start + 1_000)]);
    let segment = broker.data_dir(1).join(format!("{}-0/{:020}.log", topic.name, 0));
    std::fs::File::options().write(true).open(segment).unwrap().write_all_at(bytes, 70 + at).unwrap();
    topic
}
