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
fn a_sleeping_cleaner_and_one_that_gave_up_are_stalled() {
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
    let outcome = watch(&given_up).exits(1);
    only_cause(&outcome, "cleaner-stalled", 2, "error");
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
