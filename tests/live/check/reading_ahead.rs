//! The paths that only large or finely cut logs take give the same counts as a consumer.

use crate::support::*;

#[test]
fn hundreds_of_small_segments() {
    let topic =
        shared().topic("segments").segment_bytes(300).set("min.compaction.lag.ms", 3_600_000).create();
    let writer =
        topic.writer(&[("batch.num.messages", "10"), ("enable.idempotence", "true"), ("max.in.flight", "5")]);
    writer.write((0..3000).map(|i| {
        if i % 7 == 0 { delete(format!("k{}", i % 900)) } else { put(format!("k{}", i % 900), "v") }
    }));
    let report = topic.cleanpoint("check").json().run().exits(0).json();
    assert_eq!(Counts::reported(&report["topics"][0]), topic.counts());
    let causes = &report["topics"][0]["partitions"][0]["superseded_by_cause"];
    assert_eq!([&causes["min-lag"], &causes["active-segment"]], [2090, 10]);
}

#[test]
fn one_compressed_partition_on_two_threads() {
    let topic = shared().topic("inflated").create();
    let mut random = fastrand::Rng::with_seed(1);
    for codec in ["gzip", "snappy", "lz4", "zstd"] {
        let records =
            (0..10_000).map(|_| put(random.u16(..).to_string(), format!("{:064x}", random.u128(..))));
        topic.writer(&[("compression.codec", codec), ("batch.num.messages", "1000")]).write(records);
    }
    let report = topic.cleanpoint("check").json().run().exits(0).json();
    assert_eq!(Counts::reported(&report["topics"][0]), topic.counts());
}
