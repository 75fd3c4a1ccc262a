//! `diff` on the reference log.

mod property;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use enum_map::enum_map;

use super::*;
use crate::diagnose::assertions::Outcome;
use crate::diagnose::mirror::KeyCounts;
use crate::keys::decode::tests::{Known, framed};
use crate::keys::partitioner::Partitioner;
use crate::output::{Format, Report, Status};
use crate::reference::{Broker, Config, Log, NewRecord};
use crate::source::reference::{ReferenceSource, World};

const SOURCE: &str = "users";
const COPY: &str = "backup";
/// Each write closes a segment, and each closed segment is cleaned.
const EAGER: [(&str, &str); 3] = [
    ("internal.segment.bytes", "100"),
    ("min.cleanable.dirty.ratio", "0"),
    ("log.cleaner.backoff.ms", "100"),
];

/// Two topics on one cluster.
pub(crate) struct Pair {
    cluster: ReferenceSource,
    options: EnumMap<Side, CheckOptions>,
    how: MirrorOptions,
}

impl Pair {
    /// `a=1 b` writes a value for `a` and a tombstone for `b`. The copy has timestamps of its own, but for a write such
    /// as `a=1@5`, which gives the time.
    pub fn new(source: &str, copy: &str) -> Self {
        let pair = Self::empty([1, 1], &[]);
        pair.write(SOURCE, source);
        pair.write(COPY, copy);
        pair
    }

    fn empty(partitions: [usize; 2], settings: &[(&str, &str)]) -> Self {
        let cluster = ReferenceSource::new(Config::new(Broker::Kafka4_3).with_all(settings).unwrap());
        for (topic, partitions) in [SOURCE, COPY].into_iter().zip(partitions) {
            cluster.world().create_topic(topic, partitions, 2, &[]).unwrap();
        }
        let mut options = CheckOptions::default();
        options.budget.threads = 1;
        Self { cluster, options: EnumMap::from_fn(|_| options.clone()), how: MirrorOptions::default() }
    }

    fn write(&self, topic: &str, writes: &str) {
        write(&mut self.cluster.world(), topic, writes);
    }

    fn run(&self, source: &str, copy: &str) -> Result<MirrorReport> {
        let names = enum_map! { Side::Source => source, Side::Copy => copy };
        let named = |side, name| NamedTopic { source: &self.cluster, options: &self.options[side], name };
        diff(names.map(named), self.how)
    }

    pub fn diff(&self) -> MirrorReport {
        self.run(SOURCE, COPY).unwrap()
    }

    /// Equal, behind, missing, unexpected and wrong.
    fn counts(&self) -> [u64; 5] {
        let KeyCounts { equal, behind, missing, unexpected, wrong } = self.diff().counts.unwrap();
        [equal, behind, missing, unexpected, wrong]
    }

    fn let_cleaner_run(&self) {
        self.cluster.world().run_for(Duration::from_secs(5));
    }
}

fn write(world: &mut World, topic: &str, writes: &str) {
    for write in writes.split_whitespace() {
        world.advance(Duration::from_millis(1));
        let (write, time) =
            write.split_once('@').map_or((write, world.now()), |(a, b)| (a, b.parse().unwrap()));
        let (key, value) = write.split_once('=').map_or((write, None), |(key, value)| (key, Some(value)));
        let record = value.map_or_else(|| NewRecord::tombstone(key), |value| NewRecord::new(key, value));
        let partition = partition_of(world, topic, key.as_bytes());
        world.write(topic, partition, |log| log.append([record.at(time)])).unwrap();
    }
}

fn partition_of(world: &World, topic: &str, key: &[u8]) -> i32 {
    Partitioner::Murmur2.partition(key, world.describe(topic).unwrap().partitions.len())
}

fn keys(numbers: impl IntoIterator<Item = usize>) -> String {
    numbers.into_iter().map(|number| format!("k{number}=v{number} ")).collect()
}

#[test]
fn only_what_lag_cannot_explain_fails() {
    for (source, copy, counts) in [
        ("a=1 b=1 a=2 b", "a=2", [1, 0, 0, 0, 0]),
        ("a=1 b=1 a=2 b c=1", "a=1 b=1", [0, 3, 0, 0, 0]),
        ("a=1 b=1 a=2 b c=1 z=1", "a=1 b=1 z=1", [1, 0, 1, 1, 1]),
        // The source never had these, so they need no later record.
        ("a=1 b=1", "a=2 b c=1", [0, 0, 1, 1, 1]),
        ("a=", "a", [0, 0, 1, 0, 0]),
        // The copy's `a` may be the first one.
        ("a=1 b=1 a=2 a=1", "a=1", [1, 1, 0, 0, 0]),
        ("a=1@1 b=1@2 a=2@3 a=1@4", "a=1@4", [1, 0, 1, 0, 0]),
        // A mirror has restarted, and then someone has written an old value.
        ("a=1@1 a=2@2 b=1@3", "a=1@1 a=2@2 b=1@3 a=1@1", [1, 1, 0, 0, 0]),
        ("a=1@1 a=2@2 b=1@3", "a=1@1 a=2@2 b=1@3 a=1@9", [1, 0, 0, 0, 1]),
    ] {
        assert_eq!(Pair::new(source, copy).counts(), counts, "{source} | {copy}");
    }
}

#[test]
fn a_cleaned_source_needs_a_streak_of_equal_values_from_a_copy_with_its_own_timestamps() {
    for (later_keys, counts) in [(3, [4, 1, 0, 0, 0]), (20, [21, 0, 1, 0, 0])] {
        let pair = Pair::empty([1, 1], &EAGER);
        pair.write(SOURCE, &format!("a=1 a=2 lost=1 {}", keys(0..later_keys)));
        pair.write(COPY, &format!("a=2 {}", keys(0..later_keys)));
        pair.let_cleaner_run();
        assert_eq!(pair.counts(), counts);
    }
}

#[test]
fn a_missing_key_is_sought_where_the_copys_partitioner_would_put_it() {
    let pair = Pair::empty([1, 7], &[]);
    let partition =
        |number: &usize| partition_of(&pair.cluster.world(), COPY, format!("k{number}").as_bytes());
    let next = (41..).find(|number| partition(number) == partition(&40)).unwrap();
    pair.write(SOURCE, &keys((0..=40).chain([next])));
    pair.write(COPY, &keys((0..40).chain([next])));
    assert_eq!(pair.counts(), [41, 0, 1, 0, 0]);
}

#[test]
fn a_key_in_two_partitions_agrees_only_if_the_copy_has_both_values() {
    let pair = Pair::empty([2, 2], &[]);
    let put =
        |topic, partition, value| pair.cluster.world().write(topic, partition, |log| log.put("a", value));
    for (topic, partition, value) in [(SOURCE, 0, "1"), (SOURCE, 1, "2"), (COPY, 1, "2")] {
        put(topic, partition, value).unwrap();
    }
    assert_eq!(pair.counts(), [0, 1, 0, 0, 0]);
    put(COPY, 0, "1").unwrap();
    assert_eq!(pair.counts(), [1, 0, 0, 0, 0]);
}

#[test]
fn a_copied_record_of_an_open_transaction_is_judged_once_that_ends() {
    let pair = Pair::new("", "a=1");
    let source = |act: &dyn Fn(&mut Log) -> Result<i64>| pair.cluster.world().write(SOURCE, 0, act).unwrap();
    source(&|log| log.append_transactional(1, [NewRecord::new("a", "1")]));
    assert_eq!(pair.counts(), [0, 1, 0, 0, 0]);
    source(&|log| log.abort(1));
    assert_eq!(pair.counts(), [0, 0, 0, 1, 0]);
    assert!(pair.diff().terminal().contains("isolation.level=read_committed"));
}

#[test]
fn a_busy_key_agrees_although_the_copy_is_always_behind_and_only_the_tails_are_read() {
    let mut pair = Pair::new(&(keys(0..500) + "n=0 n=1 n=2 n=3"), &(keys(0..500) + "n=0"));
    let mut step = 0;
    pair.cluster.before_each_read(move |world| {
        step += 1;
        write(world, SOURCE, &format!("n={}", 3 + step));
        write(world, COPY, &format!("n={}", step / 2));
    });
    pair.how.wait = Some(60_000);
    let report = pair.diff();
    assert_eq!((report.outcome, report.counts.unwrap().equal), (Outcome::Passed, 501));
    assert!(report.facts.checked_at - report.facts.started_at >= 400, "it took several reads");
    let offsets = pair.options[Side::Source].budget.progress.read_offsets.load(Relaxed);
    assert!((1_005..1_100).contains(&offsets), "{offsets}");
}

#[test]
fn a_tombstone_that_expires_in_the_copy_between_two_reads_is_not_missed() {
    let pair = Pair::empty([1, 1], &[EAGER[0], EAGER[1], EAGER[2], ("delete.retention.ms", "500")]);
    pair.write(SOURCE, "b=1 c=1");
    pair.write(COPY, "a=1 b=1");
    let mut fetches = 0;
    pair.cluster.before_each_read(move |world| {
        fetches += 1;
        // The copy's two segments have been read.
        if fetches == 3 {
            for writes in ["a b=1", "c=1 c=1", "c=1 c=1"] {
                write(world, COPY, writes);
                world.run_for(Duration::from_secs(5));
            }
            assert!(world.log(COPY, 0).records().all(|record| record.key() != Some(b"a")));
        }
    });
    assert_eq!(pair.counts(), [2, 0, 0, 0, 0]);
}

#[test]
fn keys_that_do_not_fit_in_memory_are_counted_the_same() {
    let mut pair = Pair::empty([2, 3], &[]);
    pair.write(SOURCE, &keys(0..3_000));
    pair.write(COPY, &format!("{} k5=other stray=1", keys((0..3_000).filter(|n| n % 2 == 1 || *n > 2_000))));
    assert_eq!(pair.counts(), [1_998, 0, 1_001, 1, 1]);
    pair.options.values_mut().for_each(|options| options.budget.key_memory = 64 << 10);
    assert_eq!(pair.counts(), [1_998, 0, 1_001, 1, 1]);
    assert!(pair.diff().facts.comparison.unwrap().not_followed > 900);
    pair.options.values_mut().for_each(|options| options.budget.key_memory = 16 << 10);
    assert_eq!(pair.counts(), [1_998, 0, 1_001, 1, 1]);
}

#[test]
fn with_a_registry_for_each_side_schema_ids_do_not_matter() {
    let mut pair = Pair::new("", "");
    let put = |pair: &Pair, topic, id, key: &[u8], value: &[u8]| {
        pair.cluster.world().write(topic, 0, |log| log.put(framed(id, key), framed(id, value))).unwrap();
    };
    for (topic, id, last) in [(SOURCE, 1, b"\x04"), (COPY, 2, b"\x06")] {
        put(&pair, topic, id, b"T", b"\x02");
        put(&pair, topic, id, b"V", last);
    }
    assert_eq!(pair.counts(), [0, 2, 0, 2, 0]);
    assert!(pair.diff().terminal().contains("--to-schema-registry"));

    pair.options.values_mut().for_each(|options| options.registry = Some(Arc::new(Known)));
    pair.how.show_values = true;
    assert_eq!(pair.counts(), [1, 0, 0, 0, 1]);
    let note = pair.diff().findings[0].keys[0].note.clone().unwrap();
    assert_eq!(
        note,
        r#"the source has {"id":2} in partition 0 at 1; the copy has {"id":3} in partition 0 at 1"#
    );

    put(&pair, COPY, 9, b"X", b"\x02");
    let report = pair.diff();
    assert_eq!((report.outcome, report.status(None)), (Outcome::Unknown, Status::Incomplete));
    assert!(report.complaints()[0].starts_with("could not decode the copy, topic backup"));
}

#[test]
fn a_side_that_cannot_be_read_is_named_and_never_passes() {
    for (topic, side) in [(SOURCE, "the source"), (COPY, "the copy")] {
        let pair = Pair::new("a=1", "a=1");
        pair.cluster.world().move_leader(topic, 0, 2);
        pair.cluster.world().stop_broker(2);
        let report = pair.diff();
        assert_eq!(
            (report.outcome, report.counts, report.status(None)),
            (Outcome::Unknown, None, Status::Incomplete)
        );
        assert!(
            report.complaints()[0].contains(&format!("{side}, topic {topic}")),
            "{:?}",
            report.complaints()
        );
        assert!(report.render(Format::Junit, None).contains(r#"errors="1""#));

        pair.cluster.world().delete_topic(topic);
        let error = pair.run(SOURCE, COPY).unwrap_err();
        assert!(error.to_string().starts_with(&format!("{side}: topic {topic} does not exist")), "{error}");
    }
}

#[test]
fn a_copy_that_is_recreated_during_the_wait_is_not_judged() {
    let pair = Pair::new("a=1 b=1", "a=1");
    let mut fetches = 0;
    pair.cluster.before_each_read(move |world| {
        fetches += 1;
        if fetches == 2 {
            world.create_topic(COPY, 1, 1, &[]).unwrap();
        }
    });
    assert!(pair.diff().complaints()[0].contains("the copy, topic backup: the topic was recreated"));
}

#[test]
fn nothing_passes_for_want_of_something_to_compare() {
    let pair = Pair::empty([1, 1], &[("cleanup.policy", "delete")]);
    assert_eq!(pair.run(SOURCE, SOURCE).unwrap_err().kind(), ErrorKind::Input);
    pair.cluster.world().write(SOURCE, 0, |log| log.append([NewRecord::keyless("event")])).unwrap();
    assert_eq!(pair.diff().outcome, Outcome::Unknown);
}
