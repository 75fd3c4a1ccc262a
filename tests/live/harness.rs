//! The other tests rest on these promises of the harness.

use std::net::TcpStream;

use crate::support::*;

#[test]
fn a_fast_topic_compacts() {
    let topic = shared().topic("fast").fast().set("min.compaction.lag.ms", 3_600_000).partitions(2).create();
    topic.write([put("a", "1"), put("a", "2").header("h", "v"), delete("b"), put("a", "3").partition(1)]);
    assert_eq!(
        topic.counts(),
        Counts { records: 4, live_keys: 2, tombstones: 1, superseded: 1, null_keys: 0 }
    );

    let fix = "kafka-configs.sh --alter --entity-type topics --add-config min.compaction.lag.ms=0";
    bash(&format!("{fix} --bootstrap-server {} --entity-name {}", topic.bootstrap, topic.name))
        .run()
        .exits(0);
    topic.alter(&[("delete.retention.ms", "0")]);
    assert_eq!(topic.setting("segment.ms").as_deref(), Some("100"));
    eventually(PATIENCE, "the old value and the tombstone go", || {
        topic.tick(0);
        matches!(topic.counts(), Counts { superseded: 0, tombstones: 0, .. })
    });
}

#[test]
fn only_committed_records_count() {
    let topic = shared().topic("transactions").create();
    let writer = topic.transactional_writer();
    writer.begin();
    writer.write([put("aborted", "1")]);
    writer.abort();
    writer.begin();
    writer.write([put("committed", "1").at(1_000)]);
    writer.commit();
    eventually(PATIENCE, "both markers are written", || topic.watermarks(0) == (0, 4));
    assert_eq!(topic.read().iter().map(|r| (r.offset, r.timestamp)).collect::<Vec<_>>(), [(2, Some(1_000))]);
    assert_eq!(topic.read_uncommitted().len(), 2);
}

#[test]
fn a_follower_restarts_with_its_segments_and_dies_with_the_cluster() {
    let cluster = Broker::builder().nodes(2).start();
    let topic = cluster.topic("replicated").replicas(&[1, 2]).segment_bytes(150).create();
    topic.write([put("a", "1"), put("b", "1"), put("c", "1")]);
    cluster.stop(2);
    topic.write([put("d", "1")]);
    cluster.start(2);
    eventually(PATIENCE, "the follower is in sync", || topic.placements()[0].in_sync.len() == 2);

    let segment = |base: u64| cluster.data_dir(1).join(format!("{}-0/{base:020}.log", topic.name));
    assert_eq!(std::fs::metadata(segment(0)).unwrap().len(), 61 + 3 * 9, "one write is one batch");
    assert!(segment(3).exists());

    let addresses = [cluster.address(1), cluster.address(2)];
    drop(cluster);
    eventually(PATIENCE, "both ports close", || addresses.iter().all(|at| TcpStream::connect(at).is_err()));
}
