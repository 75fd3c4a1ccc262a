//! Seeded histories of writes, transactions, passes, retention and elections, with the agent restarted at any step.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use super::losses::losses;
use super::*;
use crate::agent::plan::PlanResults;
use crate::diagnose::{self, ByteKind, TopicReport};
use crate::observe::properties::history::{pick, span};
use crate::observe::properties::seeds;
use crate::observe::{self, Selection};
use crate::reference::Log;
use crate::source::reference::World;

const BROKERS: [Broker; 4] = [Broker::Kafka4_3, Broker::Kafka3_9, Broker::Kafka2_8, Broker::Redpanda];
const PARTITIONS: i32 = 2;

fn broker(seed: u64) -> Broker {
    BROKERS[seed as usize % BROKERS.len()]
}

struct History {
    random: Rng,
    rig: Rig,
    /// Work that has been done, and not yet taken in.
    late: Vec<PlanResults>,
    _directory: tempfile::TempDir,
}

impl History {
    fn new(seed: u64) -> Self {
        let (mut random, directory) = (Rng::with_seed(seed), tempfile::tempdir().unwrap());
        let mut config = Config { state_dir: Some(directory.path().into()), ..Config::default() };
        (config.check.budget.threads, config.check.all_replicas) = (1, random.u8(..4) == 0);
        // The agent has watched and `check` has not, so within a grace they would rightly name different causes.
        config.check.grace = 365 * 86_400_000;
        let source = ReferenceSource::new(reference::Config::new(broker(seed)));
        let settings = [
            ("segment.ms", pick(&mut random, &["1000", "1000", "700000"])),
            ("min.cleanable.dirty.ratio", pick(&mut random, &["0", "0", "0.5"])),
            ("delete.retention.ms", pick(&mut random, &["1000", "600000", "86400000"])),
            ("cleanup.policy", pick(&mut random, &["compact", "compact", "compact,delete"])),
            ("retention.ms", "1800000"),
        ];
        source.world().create_topic("t", PARTITIONS as usize, 2, &settings).unwrap();
        source.world().disk_bytes = Some(1 << 40);
        Self { random, rig: Rig::on(Arc::new(source), config), late: Vec::new(), _directory: directory }
    }

    fn step(&mut self) {
        let Self { random, rig, late, .. } = self;
        let (partition, producer) = (random.i32(0..PARTITIONS), random.u32(1..3));
        let mut record = || {
            // Now and then a key strays into the other partition.
            let key = format!("{}-{}", if random.u8(..20) == 0 { 0 } else { partition }, random.u8(..6));
            if random.u8(..4) == 0 { NewRecord::tombstone(key) } else { NewRecord::new(key, "v") }
        };
        let records = [record(), record(), record()].into_iter().take(random.usize(1..=3));
        let act = |act: &mut dyn FnMut(&mut Log) -> crate::Result<i64>| {
            drop(rig.world().write("t", partition, act))
        };
        match random.u8(..20) {
            0..=5 => act(&mut |log| log.append(records.clone())),
            6 => act(&mut |log| log.append_transactional(producer, records.clone())),
            7 | 8 => {
                act(&mut |log| if random.u8(..3) == 0 { log.abort(producer) } else { log.commit(producer) })
            }
            9..=12 => rig.world().run_for(span(pick(random, &[2_000, 20_000, 70_000, 900_000]))),
            13 => rig.world().move_leader("t", partition, random.i32(1..=2)),
            14 => {
                late.clear();
                rig.restart();
            }
            15 => {
                rig.list.round();
                let queue = pick(random, &ReadQueue::ALL);
                let plan =
                    late.iter().all(|done| done.queue != queue).then(|| rig.list.plan(queue)).flatten();
                late.extend(plan.map(|plan| plan.run(rig.list.source().unwrap())));
            }
            16 => late.drain(..).for_each(|done| rig.list.take_results(done)),
            _ if late.is_empty() => rig.round(),
            _ => rig.list.round(),
        }
    }

    /// Stops the cleaners, and gives the agent the two intervals that its figures may take.
    fn settle(&mut self) {
        self.late.drain(..).for_each(|done| self.rig.list.take_results(done));
        for _ in 0..2 {
            self.rig.world().advance(MINUTE);
            self.rig.round();
        }
    }

    fn check(&self) -> TopicReport {
        let (source, options) = (&*self.rig.source, &self.rig.list.config.check);
        let subjects = observe::select(source, &Selection::of("t"), &options.assume).unwrap().subjects;
        diagnose::topic(
            &options.context(source),
            &observe::observe(source, subjects, options, |_| ()).remove(0).facts,
        )
    }

    /// Removes some latest records from a leader's log. Gives how many keys that loses, and how many it resurrects.
    fn plant(&mut self) -> [f64; 2] {
        let (partition, mut world) = (self.random.i32(0..PARTITIONS), self.rig.source.world());
        let latest = |log: &Log| -> BTreeMap<_, _> {
            log.records()
                .map(|record| (record.key().unwrap().to_vec(), (record.offset(), record.value().is_some())))
                .collect()
        };
        let before = latest(world.log("t", partition));
        let offsets =
            Vec::from_iter(before.values().map(|(offset, _)| *offset).filter(|_| self.random.bool()));
        world.write("t", partition, |log| log.lose(&offsets));
        let after = latest(world.log("t", partition));
        let leader = world.describe("t").unwrap().partitions[partition as usize].leader.unwrap();
        world.move_leader("t", partition, leader);
        let gone = || before.iter().filter(|(_, (offset, _))| offsets.contains(offset));
        let back = gone()
            .filter(|(key, (_, was_live))| !was_live && after.get(*key).is_some_and(|(_, is_live)| *is_live));
        [gone().filter(|(_, (_, was_live))| *was_live).count() as f64, back.count() as f64]
    }
}

/// A pass that leaves no trace on the protocol is not noticed. On Kafka such a pass can only drop transaction markers,
/// or stamp a superseded tombstone, which lengthens the records of its batch. On Redpanda it can be any, so only the live
/// keys are compared there.
fn figures(report: &TopicReport, broker: Broker, world: &World) -> Vec<String> {
    let of_replica = |own: &diagnose::ReplicaReport| {
        if broker == Broker::Redpanda {
            return format!("{:?}", own.counts.live_keys);
        }
        let kinds = [ByteKind::Live, ByteKind::Superseded, ByteKind::Tombstones];
        let records = Vec::from_iter(world.log("t", own.replica.partition).records_uncommitted());
        let has_superseded_tombstone = records.iter().enumerate().any(|(at, record)| {
            record.value().is_none() && records[at + 1..].iter().any(|later| later.key() == record.key())
        });
        let bytes = own
            .space
            .filter(|_| !has_superseded_tombstone)
            .map(|space| kinds.map(|kind| space.by_kind[kind]));
        let tombstones = own.tombstones.map(|_, state| state.count);
        // Only the agent has watched an open transaction for long enough to call it hung.
        let causes =
            (own.bounds.last_stable == own.bounds.high_watermark).then_some(&own.superseded_by_cause);
        format!("{:?} {tombstones:?} {causes:?} {bytes:?}", own.counts)
    };
    let shown = report.findings.iter().filter(|finding| !finding.message.contains("The agent saw"));
    let of_keys = shown.filter(|finding| {
        finding.code.into_str().starts_with("key-") || finding.code.into_str().starts_with("replica")
    });
    report
        .replicas
        .iter()
        .map(of_replica)
        .chain(of_keys.map(|finding| format!("{:?} {}", finding.code, finding.count)))
        .collect()
}

/// Gives what the history showed.
fn try_history(seed: u64) -> BTreeSet<&'static str> {
    let (mut history, mut shown) = (History::new(seed), BTreeSet::new());
    for _ in 0..history.random.u32(10..90) {
        history.step();
    }
    // A pass that only stamps tombstones shows with the next one, so one that is due may run.
    history.rig.world().run_for(MINUTE);
    history.settle();
    assert_eq!(losses(&history.rig), [0.0; 2], "seed {seed}: a false alarm");
    let status = history.rig.status();
    let checked = history.check();
    let [remembered, checked] = [&status.topics[0].report, &checked]
        .map(|report| figures(report, broker(seed), &history.rig.world()));
    assert_eq!(remembered, checked, "seed {seed}: the agent and check");
    shown.extend((status.topics[0].verified_passes > 0).then_some("a verified pass"));
    shown.extend((status.topics[0].remembered.erasures.count > 0).then_some("an erasure"));
    shown.extend(status.not_checked.iter().any(|entry| entry.what == "lost keys").then_some("an absence"));

    let planted = history.plant();
    if history.random.bool() {
        history.rig.restart();
    }
    history.settle();
    assert_eq!(losses(&history.rig), planted, "seed {seed}: what was planted");
    shown.extend(
        ["a loss", "a resurrection"]
            .into_iter()
            .zip(planted)
            .filter(|(_, keys)| *keys > 0.0)
            .map(|(name, _)| name),
    );
    shown
}

#[test]
fn the_agent_agrees_with_check_raises_no_false_alarm_and_finds_each_planted_loss() {
    let (mut tally, mut failed) = (BTreeMap::<_, u32>::new(), Vec::new());
    for seed in seeds(300) {
        match std::panic::catch_unwind(|| try_history(seed)) {
            Ok(shown) => shown.into_iter().for_each(|name| *tally.entry(name).or_default() += 1),
            Err(_) => failed.push(seed),
        }
    }
    println!("{tally:?}");
    assert!(failed.is_empty(), "it fails on the seeds {failed:?}");
    assert_eq!(tally.len(), 5, "{tally:?}");
}
