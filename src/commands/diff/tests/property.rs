//! Seeded writers, mirrors and cleaners, which all go on between any two fetches of `diff`.

use std::collections::{BTreeMap, VecDeque};

use fastrand::Rng;

use super::*;

const SEEDS: u64 = 100;
/// The writer leaves these alone after the start, so what is planted on them stays.
const FROZEN: usize = 8;

/// A mirror that copies each route in order, and is late on each by an amount of its own.
struct Mirror {
    random: Rng,
    keys: usize,
    /// With few values, a key often comes back to an old one.
    values: u32,
    keeps_timestamps: bool,
    /// The chance that a route moves in one step. At 0 the mirror has stopped.
    pace: f64,
    restarts: bool,
    fetched: Vec<i64>,
    in_flight: BTreeMap<(i32, i32), VecDeque<NewRecord>>,
}

impl Mirror {
    fn step(&mut self, world: &mut World) {
        for _ in 0..self.random.u8(1..4) {
            let key = self.random.usize(..self.keys);
            let value = if self.random.u8(..4) > 0 {
                format!("={}", self.random.u32(..self.values))
            } else {
                String::new()
            };
            write(world, SOURCE, &format!("k{key}{value}"));
        }
        self.fetch(world);
        for (&(_, partition), queue) in &mut self.in_flight {
            let count = if self.random.f64() < self.pace { self.random.usize(..=queue.len()) } else { 0 };
            queue.drain(..count).for_each(|record| deliver(world, partition, record));
        }
        // Steps come with fetches, and `diff` fetches only what has grown. A marker keeps the two going.
        world.write(COPY, 0, Log::nudge).unwrap();
        world.run_for(Duration::from_millis(self.random.u64(..60)));
    }

    fn fetch(&mut self, world: &World) {
        for (partition, next) in (0..).zip(&mut self.fetched) {
            if self.restarts && self.random.u8(..40) == 0 {
                *next -= self.random.i64(1..10);
            }
            for record in world.log(SOURCE, partition).records().filter(|record| record.offset() >= *next) {
                let key = record.key().unwrap();
                let copy = record
                    .value()
                    .map_or_else(|| NewRecord::tombstone(key), |value| NewRecord::new(key, value));
                let copy = if self.keeps_timestamps { copy.at(record.timestamp()) } else { copy };
                self.in_flight
                    .entry((partition, partition_of(world, COPY, key)))
                    .or_default()
                    .push_back(copy);
            }
            *next = world.log(SOURCE, partition).high_watermark();
        }
    }

    fn catch_up(&mut self, world: &mut World) {
        self.fetch(world);
        for ((_, partition), queue) in std::mem::take(&mut self.in_flight) {
            queue.into_iter().for_each(|record| deliver(world, partition, record));
        }
    }
}

fn deliver(world: &mut World, partition: i32, record: NewRecord) {
    world.write(COPY, partition, |log| log.append([record])).unwrap();
}

/// A pair with a history. Tombstones expire only where `is_running`, since a mirror that misses one is not faithful.
fn start(seed: u64, is_running: bool) -> (Pair, Mirror) {
    let mut random = Rng::with_seed(seed);
    let partitions = random.choice([[1, 1], [3, 3], [2, 4], [3, 2], [1, 3]]).unwrap();
    let mut settings = vec![("internal.segment.bytes", "600"), EAGER[1], EAGER[2]];
    settings.extend((random.u8(..4) == 0).then_some(("min.compaction.lag.ms", "86400000")));
    settings.extend((is_running && random.bool()).then_some(("delete.retention.ms", "1500")));
    let mut pair = Pair::empty(partitions, &settings);
    pair.how.wait = Some(if is_running { 60_000 } else { random.i64(0..1_500) });
    let keeps_timestamps = random.u8(..3) > 0;
    let mut mirror = Mirror {
        keys: random.usize(2..40),
        values: random.choice([2, 5, 1_000_000]).unwrap(),
        keeps_timestamps,
        pace: random
            .choice(if is_running { &[0.3, 0.6, 1.0][..] } else { &[0.0, 0.02, 0.2] })
            .copied()
            .unwrap(),
        restarts: keeps_timestamps && random.bool(),
        fetched: vec![0; partitions[0]],
        in_flight: BTreeMap::new(),
        random,
    };
    let mut world = pair.cluster.world();
    write(&mut world, SOURCE, &String::from_iter((0..FROZEN).map(|number| format!("frozen{number}=1 "))));
    write(&mut world, SOURCE, "deleted=1 deleted");
    (0..mirror.random.u8(..30)).for_each(|_| mirror.step(&mut world));
    mirror.catch_up(&mut world);
    (0..mirror.random.u8(..30)).for_each(|_| mirror.step(&mut world));
    drop(world);
    (pair, mirror)
}

fn race(pair: &Pair, mut mirror: Mirror) -> MirrorReport {
    pair.cluster.before_each_read(move |world| mirror.step(world));
    pair.diff()
}

fn state(world: &World, topic: &str) -> BTreeMap<Vec<u8>, Vec<u8>> {
    let partitions = 0..world.describe(topic).unwrap().partitions.len() as i32;
    let records = partitions.flat_map(|partition| world.log(topic, partition).records());
    let latest: BTreeMap<_, _> = records.map(|record| (record.key(), record.value())).collect();
    latest.into_iter().filter_map(|(key, value)| Some((key?.to_vec(), value?.to_vec()))).collect()
}

#[test]
fn a_faithful_mirror_that_keeps_up_passes() {
    for seed in 0..SEEDS {
        let (pair, mirror) = start(seed, true);
        let report = race(&pair, mirror);
        assert_eq!(report.outcome, Outcome::Passed, "seed {seed}\n{}", report.terminal());
    }
}

#[test]
fn a_faithful_mirror_never_fails_however_late_it_is() {
    let mut pending = 0;
    for seed in 0..SEEDS {
        let (pair, mirror) = start(seed, false);
        let [source, copy] = [SOURCE, COPY].map(|topic| state(&pair.cluster.world(), topic));
        let at_rest = pair.diff();
        let expected = if source == copy { Outcome::Passed } else { Outcome::Pending };
        assert_eq!(at_rest.outcome, expected, "seed {seed}\n{}", at_rest.terminal());

        let report = race(&pair, mirror);
        assert!(
            matches!(report.outcome, Outcome::Passed | Outcome::Pending),
            "seed {seed}\n{}",
            report.terminal()
        );
        pending += u64::from(report.outcome == Outcome::Pending);
    }
    assert!(pending > SEEDS / 2, "{pending}");
}

#[test]
fn an_unfaithful_copy_never_passes_and_is_counted_exactly_once_the_mirror_has_moved_on() {
    let mut counted = 0;
    for seed in 0..SEEDS {
        let is_running = seed % 2 == 0;
        let (mut pair, mut mirror) = start(seed, is_running);
        // A restart would copy the frozen keys again, and mend them.
        mirror.restarts = false;
        mirror.catch_up(&mut pair.cluster.world());
        let faults = ["frozen0", "frozen1", "deleted=1", "stray=1", "frozen2=2", "frozen3="];
        let chosen = mirror.random.u8(1..64);
        let planted = |at: usize| u64::from(chosen >> at & 1);
        faults
            .iter()
            .enumerate()
            .filter(|(at, _)| planted(*at) == 1)
            .for_each(|(_, one)| pair.write(COPY, one));
        let planted = [0, 2, 4].map(|at| planted(at) + planted(at + 1));

        let is_exact = is_running && mirror.keeps_timestamps && mirror.keys > 20;
        pair.how.wait = pair.how.wait.min(Some(if is_exact { 5_000 } else { 1_000 }));
        let report = race(&pair, mirror);
        let KeyCounts { behind, missing, unexpected, wrong, .. } = report.counts.unwrap();
        let (found, context) = ([missing, unexpected, wrong], format!("seed {seed}\n{}", report.terminal()));
        assert_ne!(report.outcome, Outcome::Passed, "{context}");
        assert!(behind + missing + unexpected + wrong >= planted.iter().sum(), "{context}");
        assert!(!is_exact || (found, behind) == (planted, 0), "{context}");
        counted += u64::from(is_exact);
    }
    assert!(counted > SEEDS / 10, "{counted}");
}
