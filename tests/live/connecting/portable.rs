//! What must hold on any broker. With `CLEANPOINT_TEST_BOOTSTRAP`, these run against Redpanda or a service.
//!
//! They use no setting, tool or file that only Apache Kafka has.

use super::*;

#[test]
fn counts_and_latest_values_equal_a_consumers() {
    let topic = shared().topic("portable").partitions(2).create();
    for codec in ["none", "gzip", "snappy", "lz4", "zstd"] {
        let records = (0..200).map(|n| put(format!("key-{}", n % 70), codec.repeat(20)).partition(n % 2));
        topic.writer(&[("compression.codec", codec)]).write(records);
    }
    topic.write([delete("key-0")]);
    let writer = topic.transactional_writer();
    for (value, end) in [("committed", Writer::commit as fn(&Writer)), ("aborted", Writer::abort)] {
        writer.begin();
        writer.write([put("key-2", value)]);
        end(&writer);
    }
    topic.write([put("last", "1")]);
    eventually(PATIENCE, "the markers are written", || {
        topic.read().iter().any(|record| record.has_key("last"))
    });

    for reader in ["wire", "librdkafka"] {
        let run = |command| topic.cleanpoint(command).args(["--reader", reader]);
        assert_eq!(counts(run("check").json().run()), topic.counts());
        run("verify")
            .args(["--expect", "-", "--subset"])
            .stdin("key-2\tcommitted\nkey-1\t".to_owned() + &"zstd".repeat(20))
            .run()
            .exits(0);
        run("verify").args(["--absent", "-"]).stdin("key-0\n").run().exits(1);
    }
}

#[test]
fn compaction_is_seen_once_segments_roll_by_size() {
    let topic =
        shared().topic("portable").set("segment.bytes", 1 << 20).set("min.cleanable.dirty.ratio", 0).create();
    topic.write([put("alice", "free"), put("alice", "paid")]);
    topic.cleanpoint("verify").run().exits(1);
    topic.write_each((0..12).map(|n| put(format!("filler-{n}"), vec![b'x'; 200_000])));
    topic.cleanpoint("verify").args(["--wait", "120s"]).run().exits(0);
    assert_eq!(topic.counts().superseded, 0);
}
