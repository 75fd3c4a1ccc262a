//! The librdkafka reader counts as `wire` does, and admits what it cannot see.

use super::*;

fn by_librdkafka(topic: &Topic, command: &str) -> Invocation {
    topic.cleanpoint(command).args(["--reader", "librdkafka"]).json()
}

#[test]
fn both_readers_count_alike() {
    let topic = shared().topic("readers").partitions(4).fast().set("delete.retention.ms", 3_600_000).create();
    // Partition 0 is cleaned, 1 ends in an aborted write, 2 takes several fetches, and 3 is empty.
    topic.write([put("a", "1"), put("b", "1"), put("a", "2"), delete("b")]);
    eventually(PATIENCE, "the cleaner leaves gaps", || {
        topic.tick(0);
        topic.counts().superseded == 0
    });
    topic.alter(&[("min.compaction.lag.ms", "3600000")]);
    let writer = topic.transactional_writer();
    for (value, end) in
        [("1", Writer::commit as fn(&Writer)), ("2", Writer::commit), ("aborted", Writer::abort)]
    {
        writer.begin();
        writer.write([put("c", value).partition(1), put(value, "").partition(1)]);
        end(&writer);
    }
    topic.write((0..10_000).map(|n| put(format!("key-{}", n % 3_000), [b'x'; 1_000]).partition(2)));
    eventually(PATIENCE, "the last marker is written", || topic.watermarks(1).1 == 9);

    let wire = topic.cleanpoint("check").json().run().exits(0).json();
    let other = by_librdkafka(&topic, "check").run().exits(0).json();
    let each = |report: &serde_json::Value| {
        report["topics"][0]["partitions"].as_array().unwrap().iter().map(Counts::reported).collect::<Vec<_>>()
    };
    assert_eq!(each(&other), each(&wire));
    assert_eq!(Counts::reported(&other["topics"][0]), topic.counts());
    let partitions = &other["topics"][0]["partitions"];
    assert_eq!(partitions[0]["tombstones_by_state"]["unknown"], 1, "{other}");
    assert!(partitions[2]["superseded_by_cause"]["active-segment"].as_u64().unwrap_or(0) == 0, "{other}");
}

#[test]
fn an_open_transaction_leaves_the_librdkafka_reader_unsure() {
    let topic = shared().topic("hidden").create();
    let writer = topic.transactional_writer();
    writer.begin();
    writer.write([put("ann", "secret")]);
    topic.write([put("bob", "1")]);
    refused(
        by_librdkafka(&topic, "check").args(["--timeout", "3s"]).run(),
        "a transaction that is open at offset 0",
    );

    writer.abort();
    assert_eq!(
        counts(by_librdkafka(&topic, "check").run()),
        Counts { records: 1, live_keys: 1, ..Counts::default() }
    );
    // The aborted value is no part of the state, yet anyone can still read it.
    let erased = by_librdkafka(&topic, "verify").args(["--absent", "-"]).stdin("ann\n").run().exits(1);
    assert_eq!(erased.findings("still-readable").len(), 1);
}
