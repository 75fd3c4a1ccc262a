use super::*;
use crate::reference::NewRecord;
use crate::source::{AbortedTransaction, Isolation};

/// A batch of one record with a key and a value of one byte each.
const BATCH: usize = 70;
const DAY: Duration = Duration::from_secs(86_400);

/// Two partitions on two brokers, each with two batches in a closed segment and one in the active segment.
fn source() -> ReferenceSource {
    let source = ReferenceSource::new(Config::new(Broker::Kafka4_3));
    source.world().create_topic("t", 2, 2, &[("internal.segment.bytes", "200")]).unwrap();
    for (partition, key) in [0, 0, 0, 1, 1, 1].into_iter().zip("aababc".chars()) {
        source.world().write("t", partition, |log| log.put(key.to_string(), "v")).unwrap();
    }
    source
}

fn replica(source: &ReferenceSource, partition: usize, broker: BrokerId) -> Replica {
    let topic = source.describe(&["t".to_owned()]).remove(0).unwrap();
    topic.replica(&topic.partitions[partition], broker)
}

fn fetch(source: &ReferenceSource, replica: &Replica, offset: Offset) -> SourceResult<Chunk> {
    let positions = vec![(replica.clone(), offset)];
    source.fetch(Fetch { isolation: Isolation::Committed, positions, partition_bytes: 999, total_bytes: 999 })()
        .remove(0)
}

#[test]
fn a_chunk_ends_with_its_segment_or_at_a_cap() {
    let source = source();
    let lengths = |partition_bytes, total_bytes| {
        let positions = vec![(replica(&source, 0, 1), 0), (replica(&source, 1, 1), 0)];
        let request = Fetch { isolation: Isolation::Uncommitted, positions, partition_bytes, total_bytes };
        source.fetch(request)().into_iter().map(|chunk| chunk.unwrap().bytes.len()).collect::<Vec<_>>()
    };
    assert_eq!(lengths(999, 999), [2 * BATCH, 2 * BATCH]);
    assert_eq!(lengths(100, 999), [100, 100]);
    assert_eq!(lengths(999, 220), [2 * BATCH, 80]);
    assert_eq!(lengths(1, 999), [BATCH, 0]);
}

#[test]
fn a_committed_read_stops_at_an_open_transaction_and_lists_aborted_ones() {
    let source = source();
    let leader = replica(&source, 0, 1);
    source.world().write("t", 0, |log| log.append_transactional(7, [NewRecord::new("a", "v")])).unwrap();
    assert_eq!(fetch(&source, &leader, 2).unwrap().bytes.len(), BATCH);
    assert_eq!(source.producers(&leader).unwrap()[0].open_since, Some(3));

    source.world().write("t", 0, |log| log.abort(7)).unwrap();
    assert_eq!(fetch(&source, &leader, 0).unwrap().aborted, []);
    assert_eq!(
        fetch(&source, &leader, 2).unwrap().aborted,
        [AbortedTransaction { producer_id: 7, first_offset: 3 }]
    );
    assert!(matches!(fetch(&source, &leader, 6), Err(SourceError::OutOfRange)));
}

#[test]
fn a_marker_closes_a_segment_that_is_due_and_the_cleaner_runs_in_sleep() {
    let source = source();
    let leader = replica(&source, 0, 1);
    let closed = || source.closed_segments(vec![(leader.clone(), 2)])()[0].unwrap().closed;
    source.sleep(8 * DAY);
    assert_eq!(fetch(&source, &leader, 0).unwrap().bytes.len(), BATCH);
    assert!(!closed());
    source
        .admin()
        .unwrap()
        .write_markers(&source.describe(&["t".to_owned()]).remove(0).unwrap(), &[0], "id")
        .unwrap();
    assert!(closed());
}

#[test]
fn a_follower_that_misses_a_whole_tombstone_keeps_the_key() {
    let source = source();
    let mut world = source.world();
    world.set("t", "min.cleanable.dirty.ratio", "0").unwrap();
    world.stop_broker(2);
    world.write("t", 1, |log| log.delete("a")).unwrap();
    for _ in 0..3 {
        world.run_for(8 * DAY);
        world.write("t", 1, |log| log.put("z", "v")).unwrap();
    }
    world.start_broker(2);
    let mut has_key =
        |broker| world.replica("t", 1, broker).records().any(|record| record.key() == Some(b"a"));
    assert_eq!((has_key(1), has_key(2)), (false, true));
}

#[test]
fn a_pinned_replica_is_refused_after_a_move_or_a_recreation() {
    let source = source();
    let (moved, recreated) = (replica(&source, 0, 1), replica(&source, 1, 1));
    source.before_each_read(|world| world.move_leader("t", 0, 2));
    assert!(matches!(fetch(&source, &moved, 0), Err(SourceError::Moved)));
    source.before_each_read(|world| world.advance(DAY));
    assert!(fetch(&source, &recreated, 0).is_ok());
    source.world().create_topic("t", 2, 1, &[]).unwrap();
    assert!(matches!(fetch(&source, &recreated, 0), Err(SourceError::Moved)));
    source.world().delete_topic("t");
    assert!(matches!(fetch(&source, &recreated, 0), Err(SourceError::UnknownTopic(_))));
}
