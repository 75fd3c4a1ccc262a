//! The limits on what a read fetches and holds.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use super::*;
use crate::commands::export::export;
use crate::commands::verify::{VerifyOptions, verify};
use crate::diagnose::assertions::Outcome;
use crate::input::expect::Assertions;
use crate::keys::{KeyIndex, KeyList};
use crate::model::Absent;
use crate::observe::{CheckOptions, Selection, check};
use crate::reference::{Broker, Config, NewRecord};
use crate::source::reference::{ReferenceSource, World};

#[test]
fn no_five_seconds_exceed_the_rate_limit_even_while_a_missed_tombstone_is_ruled_out() {
    const RATE: u64 = 200_000;
    let source = Arc::new(ReferenceSource::new(Config::new(Broker::Kafka4_3)));
    let settings =
        [("delete.retention.ms", "1000"), ("segment.bytes", "1048576"), ("min.cleanable.dirty.ratio", "0")];
    source.world().create_topic("t", 1, 1, &settings).unwrap();
    source.world().write("t", 0, |log| {
        // Rewriting key 250 leaves a gap late in the log, so the records before it are read again.
        (0..300).chain(250..450).for_each(|key| _ = log.put(key.to_string(), [0; 10_000]).unwrap());
        log.clean();
    });
    let size = source.world().log("t", 0).size();
    let budget = Budget { bytes_per_second: Some(RATE), threads: 1, ..Budget::default() };
    let metered = budget.meter(source.clone());
    let samples = Arc::new(Mutex::new(Vec::new()));
    let (meter, shared) = (metered.clone(), Arc::clone(&samples));
    source.before_each_read(move |world| shared.lock().unwrap().push((world.now(), meter.fetched_bytes())));

    let options = CheckOptions { budget: budget.clone(), ..CheckOptions::default() };
    assert_eq!(check(&metered, &Selection::of("t"), &options).unwrap().topics[0].counts.live_keys, 450);
    assert!(budget.progress.fetched_bytes.load(Relaxed) > size * 3 / 2);
    let samples = samples.lock().unwrap();
    let in_five_seconds = |(start, before): &(Millis, u64)| {
        samples.iter().find(|(time, _)| *time > start + 5_000).map_or(0, |(_, after)| after - before)
    };
    let most = samples.iter().map(in_five_seconds).max().unwrap();
    assert!((4 * RATE..=5 * RATE).contains(&most), "{most}");
}

/// A topic whose key `n` lies in partition `n % partitions`, written in batches of 100.
fn filled(partitions: i32, replicas: i32, keys: i32) -> ReferenceSource {
    let source = ReferenceSource::new(Config::new(Broker::Kafka4_3));
    source.world().create_topic("t", partitions as usize, replicas, &[]).unwrap();
    for partition in 0..partitions {
        put(&mut source.world(), partition, (partition..keys).step_by(partitions as usize));
    }
    source
}

fn put(world: &mut World, partition: i32, keys: impl Iterator<Item = i32>) {
    let records: Vec<_> = keys.map(|key| NewRecord::new(format!("key-{key}"), "value")).collect();
    world.write("t", partition, |log| {
        records.chunks(100).for_each(|batch| _ = log.append(batch.to_vec()).unwrap())
    });
}

fn limited(key_memory: usize) -> CheckOptions {
    CheckOptions { budget: Budget { threads: 1, key_memory, ..Budget::default() }, ..CheckOptions::default() }
}

fn without_disk(options: CheckOptions) -> CheckOptions {
    CheckOptions { budget: options.budget.without_disk(), ..options }
}

/// How many times the leaders' logs were fetched.
fn times_read(source: &ReferenceSource, partitions: i32, options: &CheckOptions) -> f64 {
    let size: u64 = (0..partitions).map(|partition| source.world().log("t", partition).size()).sum();
    options.budget.progress.fetched_bytes.load(Relaxed) as f64 / size as f64
}

#[test]
fn spilled_keys_leave_no_file_and_a_disk_that_fails_midway_costs_only_more_reads() {
    for (fails_at, reads, notices) in [(u32::MAX, 1.0..1.2, 0), (7, 4.0..12.0, 1)] {
        let (source, mut options) = (filled(1, 1, 30_000), limited(200_000));
        put(&mut source.world(), 0, (0..30_000).step_by(3));
        // Eleven responses: enough for a failure between two, and too few to be fetched ahead.
        source.world().fetch_max_bytes = 80_000;
        let directory = tempfile::tempdir().unwrap();
        options.budget.spill_dir = SpillDir::new(Some(directory.path().to_owned()));
        let (path, mut fetches) = (directory.path().to_owned(), 0);
        source.before_each_read(move |_| {
            fetches += 1;
            assert!(path.read_dir().into_iter().flatten().next().is_none());
            (fetches == fails_at).then(|| std::fs::remove_dir(&path).unwrap());
        });
        let counts = check(&source, &Selection::of("t"), &options).unwrap().topics[0].counts;
        assert_eq!((counts.live_keys, counts.superseded), (30_000, 10_000));
        assert!(reads.contains(&times_read(&source, 1, &options)), "{}", times_read(&source, 1, &options));
        assert_eq!(options.budget.progress.take_announcements().len(), notices);
    }
}

#[test]
fn several_threads_report_what_one_does_with_as_many_samples() {
    let source = filled(1, 1, 20_000);
    put(&mut source.world(), 0, (0..7_000).step_by(1_000));
    source
        .world()
        .write("t", 0, |log| log.append((0..100).map(|key| NewRecord::new(format!("empty-{key}"), ""))))
        .unwrap();
    let report = |threads| {
        let budget = Budget { threads, offsets_a_thread: 1, ..Budget::default() };
        let report =
            check(&source, &Selection::of("t"), &CheckOptions { budget, ..CheckOptions::default() }).unwrap();
        let findings =
            report.findings().map(|one| (one.code, one.message.clone(), one.keys.len(), one.fix.clone()));
        (report.topics[0].counts, Vec::from_iter(findings))
    };
    let alone = report(1);
    assert_eq!((alone.0.superseded, alone.0.empty_values, alone.1.len()), (7, 100, 3));
    assert_eq!(report(8), alone);
}

/// Gives the size of each share's index when it was spilled.
struct KeysAtSpill(Vec<usize>);

impl Collector for KeysAtSpill {
    type Output = Vec<usize>;

    fn finish(&mut self, _: &KeyIndex) -> Vec<usize> {
        self.0.clone()
    }

    fn allows_spilling(&self) -> bool {
        true
    }

    fn spill(&mut self, index: &KeyIndex, _: &RunStore) {
        self.0.push(index.len());
    }

    fn merge(whole: &mut Vec<usize>, share: Vec<usize>) {
        whole.extend(share);
    }
}

fn keys_at_spill(keys: i32, threads: usize, key_memory: usize) -> Vec<usize> {
    let source = filled(1, 1, keys);
    let topic = source.describe(&["t".into()]).remove(0).unwrap();
    let job = Job::of_leader(topic.replica(&topic.partitions[0], 1));
    let budget = Budget { threads, offsets_a_thread: 1, key_memory, ..Budget::default() };
    scan(&source, &[job], &budget, |_| KeysAtSpill(Vec::new())).remove(0).unwrap().output
}

#[test]
fn no_share_grows_into_the_room_of_one_that_has_spilled() {
    // The memory runs out between one share's fifth check and the other's, so only the second finds it overdrawn.
    let sizes = keys_at_spill(60_000, 2, KeyIndex::memory_for(39_000));
    assert!(sizes.len() == 2 && sizes.iter().all(|keys| *keys < 24_000), "{sizes:?}");
}

#[test]
fn a_large_index_spills_before_its_table_doubles_beyond_the_limit() {
    const KEYS_BEFORE_DOUBLING: usize = 6 << 16;
    let sizes = keys_at_spill(410_000, 1, KeyIndex::memory_for(KEYS_BEFORE_DOUBLING));
    assert!(matches!(sizes[..], [370_000..=KEYS_BEFORE_DOUBLING]), "{sizes:?}");
}

#[test]
fn replicas_that_end_at_different_offsets_are_compared_without_a_second_read() {
    let source = filled(1, 3, 5_000);
    let mut written = 0;
    source.before_each_read(move |world| {
        written += 10;
        put(world, 0, written..written + 10);
    });
    let options = CheckOptions { all_replicas: true, ..limited(usize::MAX) };
    let topic = check(&source, &Selection::of("t"), &options).unwrap().topics.remove(0);
    assert_ne!(topic.replicas[0].bounds, topic.replicas[2].bounds);
    assert!(topic.complete && times_read(&source, 1, &options) < 3.1);
}

#[test]
fn diverged_keys_are_counted_exactly_when_they_do_not_fit_in_memory_together() {
    let source = filled(1, 2, 20_000);
    for (broker, value) in [(1, "one"), (2, "other")] {
        let records = (0..6_000).map(|key| NewRecord::new(format!("key-{key}"), value));
        source.world().replica("t", 0, broker).append(records).unwrap();
    }
    for (options, reads) in [(limited(1 << 19), 4.0..4.1), (without_disk(limited(1 << 19)), 8.0..40.0)] {
        let options = CheckOptions { all_replicas: true, ..options };
        let report = check(&source, &Selection::of("t"), &options).unwrap();
        let diverged = report.findings().find(|finding| finding.code.into_str() == "replica-diverged");
        assert_eq!(diverged.unwrap().count, 6_000);
        let times = times_read(&source, 1, &options);
        assert!(reads.contains(&(times + 0.05)), "{times}");
    }
}

#[test]
fn split_keys_cost_one_more_read_and_without_a_disk_reads_by_their_number() {
    let source = filled(16, 1, 10_000);
    for partition in 0..16 {
        put(&mut source.world(), (partition + 1) % 16, (partition..8_000).step_by(16));
    }
    for (options, reads) in [(limited(1 << 16), 2.0), (without_disk(limited(1 << 20)), 3.0)] {
        let report = check(&source, &Selection::of("t"), &options).unwrap();
        let split = report.findings().find(|finding| finding.code.into_str() == "key-split");
        assert_eq!((split.unwrap().count, times_read(&source, 16, &options).round()), (8_000, reads));
    }
}

#[test]
fn an_export_over_the_limit_takes_two_reads_and_without_a_disk_two_for_each_share() {
    let source = filled(1, 1, 40_000);
    let topic = source.describe(&["t".into()]).remove(0).unwrap();
    let jobs = [Job::of_leader(topic.replica(&topic.partitions[0], 1))];
    // At 60 bytes a key, there are 8 shares at the least.
    for (options, reads) in [(limited(300_000), 2.0..2.1), (without_disk(limited(300_000)), 16.0..21.0)] {
        let exported = export(&source, &jobs, &options.budget, &|_, _| {}, &mut Vec::new()).unwrap();
        assert_eq!(exported.records, 40_000);
        assert!(reads.contains(&times_read(&source, 1, &options)), "{}", times_read(&source, 1, &options));
    }
}

#[test]
fn a_failing_wait_on_a_busy_topic_reads_only_what_is_new() {
    let source = filled(2, 1, 20_000);
    let mut written = 0;
    source.before_each_read(move |world| {
        written += 2;
        put(world, 0, written..written + 1);
        // Some transaction is always open.
        world.write("t", 1, |log| {
            log.commit(1).unwrap();
            log.append_transactional(1, [NewRecord::new("key-3", "value")]).unwrap();
        });
    });
    let list = KeyList::of("keys", [&b"key-1"[..]]).unwrap();
    let assertions =
        Assertions { absent: Some(Absent { list, require_absent: false }), ..Assertions::default() };
    let options = VerifyOptions { check: limited(usize::MAX), wait: Some(20_000), nudge: None };
    let report = verify(&source, &Selection::of("t"), &assertions, &options).unwrap();
    assert_eq!((report.outcome(), report.check.is_complete()), (Outcome::Failed, true));
    let counts = report.check.topics[0].counts;
    assert!(counts.live_keys == 20_000 && counts.superseded > 100, "{counts:?}");
    assert!(times_read(&source, 2, &options.check) < 2.0, "{}", times_read(&source, 2, &options.check));
}

#[test]
fn a_failing_wait_polls_less_often_where_batches_are_large() {
    let source = Arc::new(filled(1, 1, 0));
    let large = ["a", "a", "b"].map(|key| NewRecord::new(key, [0; 300_000]));
    source.world().write("t", 0, |log| log.append(large)).unwrap();
    let assertions = Assertions { compacted: Some(Default::default()), ..Assertions::default() };
    let options = VerifyOptions { check: limited(usize::MAX), wait: Some(60_000), nudge: None };
    let metered = options.check.budget.meter(source);
    assert_eq!(
        verify(&metered, &Selection::of("t"), &assertions, &options).unwrap().outcome(),
        Outcome::Pending
    );
    assert!((20 << 20..40 << 20).contains(&metered.fetched_bytes()), "{}", metered.fetched_bytes());
}

#[test]
fn large_keys_are_counted_and_not_kept_as_samples() {
    let source = filled(1, 1, 0);
    for (key, value) in [(&[7; 100_000][..], ""), (b"small", "")].repeat(2) {
        source.world().write("t", 0, |log| log.put(key, value)).unwrap();
    }
    let report = check(&source, &Selection::of("t"), &limited(usize::MAX)).unwrap();
    assert_eq!(report.topics[0].counts.superseded, 2);
    let samples: Vec<_> = report.findings().flat_map(|finding| &finding.keys).collect();
    assert!(!samples.is_empty() && samples.iter().all(|sample| sample.key == b"small"));
}
