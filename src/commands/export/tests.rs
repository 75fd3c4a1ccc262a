use std::collections::BTreeSet;

use super::*;
use crate::reference::{Broker, Config, NewRecord};
use crate::source::reference::ReferenceSource;

const SMALL_SEGMENTS: [(&str, &str); 2] =
    [("internal.segment.bytes", "300"), ("min.cleanable.dirty.ratio", "0")];

fn cluster(partitions: usize, settings: &[(&str, &str)]) -> ReferenceSource {
    let source = ReferenceSource::new(Config::new(Broker::Kafka4_3));
    source.world().create_topic("t", partitions, 2, settings).unwrap();
    source
}

fn export_to(
    source: &ReferenceSource,
    budget: Budget,
    out: &mut (dyn Write + Send),
) -> Result<Exported, ExportError> {
    let topic = source.describe(&["t".into()]).remove(0).unwrap();
    let job = |partition: &crate::model::Partition| {
        Job::of_leader(topic.replica(partition, partition.leader.unwrap_or(-1)))
    };
    let jobs: Vec<_> = topic.partitions.iter().map(job).collect();
    let line = |record: &LiveRecord<'_>, out: &mut Vec<u8>| {
        out.extend([record.key, b"=", record.value, b"\n"].concat())
    };
    export(source, &jobs, &Budget { threads: 1, ..budget }, &line, out)
}

fn sorted_lines(source: &ReferenceSource, budget: Budget) -> (Vec<String>, Exported) {
    let mut out = Vec::new();
    let exported = export_to(source, budget, &mut out).unwrap();
    let mut lines: Vec<_> = String::from_utf8(out).unwrap().lines().map(str::to_owned).collect();
    lines.sort();
    (lines, exported)
}

#[test]
fn only_the_latest_committed_values_are_written() {
    let source = cluster(2, &[]);
    source.world().write("t", 0, |log| {
        for (key, value) in
            [("alice", "free"), ("alice", "paid"), ("bob", "free"), ("empty", ""), ("split", "0")]
        {
            log.put(key, value).unwrap();
        }
        log.delete("bob").unwrap();
        log.append_transactional(1, [NewRecord::new("alice", "aborted")]).unwrap();
        log.abort(1).unwrap();
        log.append_transactional(2, [NewRecord::new("alice", "undecided")]).unwrap();
        log.put("late", "past the open transaction").unwrap();
    });
    source.world().write("t", 1, |log| log.put("split", "1")).unwrap();
    let (lines, exported) = sorted_lines(&source, Budget::default());
    assert_eq!(lines, ["alice=paid", "empty=", "late=past the open transaction", "split=0", "split=1"]);
    assert_eq!(exported, Exported { records: 5, split_keys: 1, null_keys: 0 });
}

#[test]
fn a_writer_a_cleaner_and_a_leader_move_neither_lose_nor_repeat_a_key() {
    for seed in 0..40 {
        let source = cluster(1, &SMALL_SEGMENTS);
        for key in 0..30 {
            source.world().write("t", 0, |log| log.put(format!("k{key}"), "0")).unwrap();
        }
        let (mut random, mut reads) = (fastrand::Rng::with_seed(seed), 0);
        source.before_each_read(move |world| {
            for _ in 0..2 {
                world.write("t", 0, |log| log.put(format!("k{}", random.u8(..30)), "1")).unwrap();
            }
            world.write("t", 0, |log| drop(log.clean()));
            reads += 1;
            if reads == seed {
                world.move_leader("t", 0, 2);
            }
        });
        let key_memory = if seed % 2 == 0 { usize::MAX } else { 500 };
        let (lines, _) = sorted_lines(&source, Budget { key_memory, ..Budget::default() });
        let keys: BTreeSet<_> = lines.iter().map(|line| line.split_once('=').unwrap().0).collect();
        assert_eq!((keys.len(), lines.len()), (30, 30), "seed {seed}");
    }
}

#[test]
fn a_read_that_outlasts_tombstones_still_ends_and_copies_no_deleted_key() {
    let source = cluster(1, &[SMALL_SEGMENTS[0], SMALL_SEGMENTS[1], ("delete.retention.ms", "0")]);
    for key in 0..30 {
        source.world().write("t", 0, |log| log.put(format!("k{key}"), "0")).unwrap();
    }
    let mut reads = 0;
    source.before_each_read(move |world| {
        reads += 1;
        if reads == 2 {
            world.write("t", 0, |log| log.delete("k0")).unwrap();
        }
        // Enough for a roll, so that each read finds earlier records gone.
        for key in 1..5 * u8::from(reads >= 2 && reads % 2 == 0) {
            world
                .write("t", 0, |log| log.put(format!("k{}", 1 + (reads + i32::from(key) * 7) % 29), "1"))
                .unwrap();
        }
        world.run_for(std::time::Duration::from_secs(30));
    });
    let (lines, _) = sorted_lines(&source, Budget::default());
    assert_eq!(lines.len(), 29);
    assert!(!lines.contains(&"k0=0".to_owned()));
}

#[test]
fn a_memory_limit_changes_no_line() {
    let source = cluster(2, &[]);
    for (partition, keys) in [(0, 0..3_000), (1, 2_990..4_000), (0, 0..100)] {
        let records = keys.map(|key| NewRecord::new(format!("k{key}"), format!("v{partition}")));
        source.world().write("t", partition, |log| log.append(records)).unwrap();
    }
    let unlimited = sorted_lines(&source, Budget::default());
    assert_eq!((unlimited.1.records, unlimited.1.split_keys), (4_010, 10));
    let tight = || Budget { key_memory: 64 << 10, ..Budget::default() };
    assert_eq!(sorted_lines(&source, tight()), unlimited);
    assert_eq!(sorted_lines(&source, tight().without_disk()), unlimited);
}

#[test]
fn a_partial_export_is_an_error() {
    let source = cluster(1, &[]);
    source.world().write("t", 0, |log| log.put("alice", "paid")).unwrap();
    let mut full_disk = &mut [0_u8; 4][..];
    assert!(matches!(export_to(&source, Budget::default(), &mut full_disk), Err(ExportError::Output(_))));
    source.world().stop_broker(1);
    assert!(matches!(export_to(&source, Budget::default(), &mut Vec::new()), Err(ExportError::Unread(0, _))));
}

#[test]
fn no_key_of_a_large_topic_is_taken_for_split_by_chance() {
    let source = cluster(2, &[]);
    for (partition, keys) in [(0, 0..130_000), (1, 130_000..260_000)] {
        let records = Vec::from_iter(keys.map(|key: u32| NewRecord::new(key.to_be_bytes(), "")));
        for batch in records.chunks(10_000) {
            source.world().write("t", partition, |log| log.append(batch.to_vec())).unwrap();
        }
    }
    let exported = export_to(&source, Budget::default(), &mut io::sink()).unwrap();
    assert_eq!(exported, Exported { records: 260_000, split_keys: 0, null_keys: 0 });
}
