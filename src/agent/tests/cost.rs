//! What is read, when, and how fast.

use strum::VariantArray;

use super::*;
use crate::agent::Series;
use crate::source::Source;

fn fill(rig: &Rig, topic: &str, partition: i32, batches: usize) {
    let value = "v".repeat(100);
    for batch in 0..batches {
        let keys: Vec<_> = (0..100).map(|i| format!("{partition}-{batch}-{i}")).collect();
        rig.write(topic, partition, &Vec::from_iter(keys.iter().map(|key| (key.as_str(), value.as_str()))));
    }
}

fn fetched(rig: &Rig) -> f64 {
    rig.metric("fetched_bytes_total", "").unwrap()
}

fn reads(rig: &Rig) -> f64 {
    rig.metric("partition_reads_total", "").unwrap()
}

#[test]
fn ten_idle_rounds_fetch_nothing_where_no_pass_can_come() {
    let mut rig = Rig::new(|_| {});
    for (topic, settings) in [("idle", &[][..]), ("cleaned", &FAST), ("under-ratio", &FAST)] {
        rig.create(topic, 1, settings);
        fill(&rig, topic, 0, 5);
        rig.write(topic, 0, &[("0-0-0", "new"), ("0-0-1", "-")]);
        rig.roll(topic, 0);
    }
    rig.world().run_for(MINUTE);
    rig.world().set("under-ratio", "min.cleanable.dirty.ratio", "0.5").unwrap();
    rig.write("under-ratio", 0, &[("0-0-2", "-")]);
    rig.roll("under-ratio", 0);
    rig.round();
    assert_eq!([rig.codes("idle"), rig.codes("under-ratio")], [["active-segment"], ["dirty-ratio"]]);

    let first_scan = fetched(&rig);
    rig.rounds(10);
    assert_eq!((fetched(&rig), reads(&rig)), (first_scan, 3.0));
    let now = rig.world().now() as f64 / 1e3;
    assert_eq!(rig.metric("last_scan_timestamp_seconds", "under-ratio"), Some(now));

    // A setting that comes and goes between two rounds brings a pass that no rule foresaw.
    rig.world().set("under-ratio", "min.cleanable.dirty.ratio", "0").unwrap();
    rig.world().run_for(MINUTE);
    rig.world().set("under-ratio", "min.cleanable.dirty.ratio", "0.5").unwrap();
    rig.rounds(20);
    assert_eq!((rig.metric("superseded_records", "under-ratio"), reads(&rig)), (Some(0.0), 4.0));
}

#[test]
fn what_is_written_is_fetched_once_and_keys_are_compared_from_that() {
    let mut rig = Rig::new(|_| {});
    rig.create("t", 4, &[]);
    (0..4).for_each(|partition| fill(&rig, "t", partition, 2));
    for _ in 0..10 {
        rig.rounds(1);
        (0..4).for_each(|partition| fill(&rig, "t", partition, 25));
    }
    rig.write("t", 3, &[("0-0-0", "-")]);
    rig.rounds(1);
    assert_eq!((reads(&rig), rig.metric("tombstones", "")), (4.0, Some(1.0)));
    assert!(rig.codes("t").contains(&"key-split"));
    let written = rig.metric("log_size_bytes", "").unwrap();
    assert!((1.0..1.1).contains(&(fetched(&rig) / written)), "{} of {written}", fetched(&rig));
}

#[test]
fn a_pass_costs_one_read_of_its_partition_and_its_tail_stays_current_meanwhile() {
    let mut rig = Rig::new(|config| config.check.budget.bytes_per_second = Some(1_000));
    rig.create("t", 2, &FAST);
    (0..2).for_each(|partition| fill(&rig, "t", partition, 10));
    rig.rounds(2);
    rig.write("t", 0, &[("0-0-0", "new")]);
    rig.roll("t", 0);
    rig.round();
    rig.world().run_for(MINUTE);
    rig.list.round();
    let under_way = rig.list.plan(ReadQueue::Long).unwrap();
    rig.write("t", 0, &[("later", "1")]);
    rig.rounds(1);
    assert_eq!((rig.metric("live_keys", ""), rig.metric("partitions", "behind")), (Some(2_002.0), Some(1.0)));
    let done = under_way.run(rig.list.source().unwrap());
    rig.list.take_results(done);
    rig.rounds(5);
    assert_eq!(
        (rig.metric("live_keys", ""), rig.metric("superseded_records", "")),
        (Some(2_002.0), Some(0.0))
    );
    assert_eq!((reads(&rig), rig.metric("verified_passes_total", "")), (3.0, Some(1.0)));
}

#[test]
fn tails_go_before_whole_reads_and_leave_them_some_of_the_rate() {
    const RATE: u64 = 1_000;
    let mut rig = Rig::new(|config| config.check.budget.bytes_per_second = Some(RATE));
    rig.create("busy", 1, &[]);
    rig.round();
    rig.create("large", 1, &[]);
    let value = "v".repeat(100 * RATE as usize);
    rig.write("large", 0, &[("a", &value)]);
    rig.round();
    rig.write("busy", 0, &[("a", "1")]);
    rig.list.round();
    assert_eq!(read_in(&mut rig, ReadQueue::Tails), ("busy".to_owned(), 0));

    let (began, before) = (rig.source.now(), fetched(&rig));
    for _ in 0..50 {
        fill(&rig, "busy", 0, 1);
        rig.list.round();
        read_in(&mut rig, ReadQueue::Tails);
    }
    let share = (fetched(&rig) - before) / ((rig.source.now() - began) as f64 / 1e3 * RATE as f64);
    assert!((0.75..0.85).contains(&share), "{share}");
}

#[test]
fn reads_keep_to_the_rate_and_take_the_stalest_first() {
    const RATE: u64 = 1_000;
    let mut rig = Rig::new(|config| config.check.budget.bytes_per_second = Some(RATE));
    let topics = ["a", "b", "c"];
    for topic in topics {
        rig.create(topic, 1, &[]);
        fill(&rig, topic, 0, 10);
    }
    let (began, mut turns) = (rig.source.now(), Vec::new());
    for _ in 0..9 {
        rig.world().advance(Duration::from_millis(1));
        topics.iter().for_each(|topic| rig.world().move_leader(topic, 0, 1));
        rig.list.round();
        assert!(rig.list.plan(ReadQueue::Short).is_none());
        let plan = rig.list.plan(ReadQueue::Long).unwrap();
        turns.extend(plan.tasks.iter().map(|task| task.subject.topic.name.clone()));
        let done = plan.run(rig.list.source().unwrap());
        rig.list.take_results(done);
    }
    assert_eq!(turns.concat(), "abcabcabc");
    assert_eq!(rig.metric("partitions", "behind"), Some(2.0));
    // A tenth of the rate is left for the responses that are in flight.
    let paid_for = (rig.source.now() - began) as f64 / 1e3 * RATE as f64 * 0.9;
    assert!((0.98..=1.02).contains(&(paid_for / fetched(&rig))), "{paid_for} of {}", fetched(&rig));
}

#[test]
fn spot_checks_leave_half_the_rate_to_reads() {
    const RATE: u64 = 20;
    let mut rig = Rig::new(|config| config.check.budget.bytes_per_second = Some(RATE));
    rig.create("t", 1, &FAST);
    rig.world().write("t", 0, |log| log.set_stalled(true));
    (0..2).for_each(|_| fill(&rig, "t", 0, 1));
    rig.roll("t", 0);
    rig.round();
    let (first_scan, began) = (fetched(&rig), rig.source.now());
    // A pass is due, so each round would fetch the witness's batch, which is ten minutes' worth.
    rig.rounds(200);
    let share = (fetched(&rig) - first_scan) / ((rig.source.now() - began) as f64 / 1e3 * RATE as f64);
    assert!((0.4..0.6).contains(&share), "{share}");
    assert_eq!((rig.codes("t"), reads(&rig)), (vec!["cleaner-stalled"], 1.0));
}

#[test]
fn a_long_read_keeps_no_other_topic_waiting() {
    let mut rig = Rig::new(|config| config.check.budget.bytes_per_second = Some(1_000));
    rig.create("large", 1, &[]);
    fill(&rig, "large", 0, 10);
    rig.create("small", 1, &[]);
    rig.list.round();
    let _under_way = rig.list.plan(ReadQueue::Long).unwrap();
    rig.write("small", 0, &[("a", "1")]);
    rig.round();
    assert_eq!((rig.metric("records", "small"), rig.metric("records", "large")), (Some(1.0), None));
    assert!(!rig.status().is_ready);
    rig.rounds(1);
    assert_eq!((rig.status().is_ready, rig.metric("scan_complete", "large")), (true, Some(0.0)));
}

const SLOW_RATE: u64 = 100_000;

/// Each record takes half a second to read at [`SLOW_RATE`], which is 500 times what its one offset suggests.
fn fill_with_large_records(rig: &Rig, topic: &str, records: usize) {
    rig.create(topic, 1, &[]);
    let value = "v".repeat(SLOW_RATE as usize / 2);
    (0..records).for_each(|key| rig.write(topic, 0, &[(&key.to_string(), &value)]));
}

/// Gives the topics that the queue read, and the seconds that this took.
fn read_in(rig: &mut Rig, queue: ReadQueue) -> (String, i64) {
    let (began, plan) = (rig.source.now(), rig.list.plan(queue).unwrap());
    let names: Vec<_> = plan.tasks.iter().map(|task| task.subject.topic.name.clone()).collect();
    let done = plan.run(rig.list.source().unwrap());
    rig.list.take_results(done);
    (names.join(" "), (rig.source.now() - began) / 1_000)
}

#[test]
fn a_read_that_proves_slow_makes_way_for_a_quiet_topic_and_is_finished_later() {
    let mut rig = Rig::new(|config| config.check.budget.bytes_per_second = Some(SLOW_RATE));
    fill_with_large_records(&rig, "slow", 200);
    rig.create("quiet", 1, &[]);
    rig.write("quiet", 0, &[("a", "1"), ("a", "null")]);
    rig.list.round();
    let (topics, seconds) = read_in(&mut rig, ReadQueue::Short);
    assert!(topics == "quiet slow" && seconds < 15, "{topics} {seconds}");
    assert!(rig.codes("quiet").contains(&"fake-tombstone"));
    assert_eq!((rig.metric("records", "slow"), rig.metric("scan_failed", "slow")), (None, Some(0.0)));

    assert!(rig.list.plan(ReadQueue::Short).is_none());
    let under_way = rig.list.plan(ReadQueue::Long).unwrap();
    rig.rounds(1);
    assert!(rig.status().is_ready);
    let done = under_way.run(rig.list.source().unwrap());
    rig.list.take_results(done);
    assert_eq!(rig.metric("records", "slow"), Some(200.0));
}

#[test]
fn slow_topics_take_turns_that_double_until_each_is_read() {
    let mut rig = Rig::new(|config| config.check.budget.bytes_per_second = Some(SLOW_RATE));
    fill_with_large_records(&rig, "a", 400);
    fill_with_large_records(&rig, "b", 70);
    rig.list.round();
    read_in(&mut rig, ReadQueue::Short);
    let mut turns = Vec::new();
    while rig.metric("records", "\"b\"").is_none() && turns.len() < 10 {
        turns.push(read_in(&mut rig, ReadQueue::Long));
    }
    assert_eq!(
        (rig.metric("records", "\"a\""), rig.metric("records", "\"b\"")),
        (None, Some(70.0)),
        "{turns:?}"
    );
    let of_a: Vec<_> = turns.iter().filter(|(topic, _)| topic == "a").map(|(_, seconds)| *seconds).collect();
    assert!(matches!(of_a[..], [20..25, 40..50]), "{turns:?}");
    assert_eq!(read_in(&mut rig, ReadQueue::Long).0, "a");
    assert_eq!(rig.metric("records", "\"a\""), Some(400.0));
}

#[test]
fn a_topic_whose_writers_outrun_the_read_keeps_no_other_waiting() {
    let mut rig = Rig::new(|config| config.check.budget.bytes_per_second = Some(SLOW_RATE));
    rig.create("busy", 1, &[("segment.ms", "100"), ("min.cleanable.dirty.ratio", "0")]);
    rig.create("quiet", 1, &[]);
    rig.write("quiet", 0, &[("a", "1"), ("a", "null")]);
    let (value, mut written) = ("v".repeat(SLOW_RATE as usize / 2), 0);
    let mut write = move |world: &mut World| {
        for _ in 0..4 {
            written += 1;
            assert!(written < 400, "the read goes on and on");
            world.advance(Duration::from_millis(110));
            world.write("busy", 0, |log| log.put((written % 10).to_string(), &*value)).unwrap();
        }
        world.write("busy", 0, |log| log.clean());
    };
    (0..5).for_each(|_| write(&mut rig.world()));
    rig.list.round();
    rig.source.before_each_read(write);
    let (topics, seconds) = read_in(&mut rig, ReadQueue::Short);
    assert!(topics == "quiet busy" && seconds < 15, "{topics} {seconds}");
    assert!(rig.codes("quiet").contains(&"fake-tombstone"));
    assert_eq!(rig.metric("records", "busy"), None);
}

#[test]
fn keys_beyond_the_memory_go_to_disk_and_without_one_cost_reads_and_not_counts() {
    let read = |key_memory, directory: Option<&str>| {
        let mut rig = Rig::new(|config| {
            config.check.budget.key_memory = key_memory;
            config.check.budget.spill_dir = crate::scan::SpillDir::new(directory.map(Into::into));
        });
        rig.create("t", 1, &FAST);
        for _ in 0..10 {
            rig.world().advance(MINUTE);
            fill(&rig, "t", 0, 100);
        }
        rig.round();
        let counts = (rig.metric("live_keys", ""), rig.metric("superseded_records", ""));
        assert_eq!(counts, (Some(10_000.0), Some(90_000.0)));
        (fetched(&rig), rig.metric("state_degraded", "").unwrap())
    };
    let (ample, _) = read(64 << 20, None);
    assert_eq!(read(800 << 10, None), (ample, 0.0));
    let (fetched, degraded) = read(800 << 10, Some("/dev/null/none"));
    assert!(fetched > 1.9 * ample && degraded == 1.0, "{fetched} {ample}");
}

#[test]
fn series_by_topic_are_the_sums_and_large_families_keep_one_header() {
    let [by_partition, by_topic] = [Series::Partition, Series::Topic].map(|series| {
        let mut rig = Rig::new(|config| config.series = series);
        rig.create("t", 200, &[]);
        for partition in 0..200 {
            let key = partition.to_string();
            rig.write("t", partition, &[(&key, "1"), (&key, "-")]);
        }
        rig.round();
        rig
    });
    for name in ["records", "superseded_records", "tombstones", "log_size_bytes", "findings"] {
        assert!(by_topic.metric(name, "") >= Some(200.0), "{name}");
        assert_eq!(by_topic.metric(name, ""), by_partition.metric(name, ""), "{name}");
    }
    assert!(!metrics::render(&by_topic.status()).contains("partition=\""));
    let text = metrics::render(&by_partition.status());
    assert_eq!(
        text.matches("cleanpoint_superseded_records").count(),
        2 + 200 * crate::diagnose::Cause::VARIANTS.len()
    );
}
