//! Seeded histories on the reference log, checked by the real scan and rules, which see only what a client can.
//! Nothing that they state may contradict the log's hidden state, or what it goes on to do.
//!
//! `CLEANPOINT_TEST_PROPERTIES` sets how many histories run on each family, and `CLEANPOINT_TEST_SEED` the first.

mod claims;
mod clocks;
pub(crate) mod history;
mod regressions;
mod trial;
mod truth;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Mutex;

use self::claims::Broken;
use self::history::History;
use self::trial::Trial;
use crate::model::TopicFacts;
use crate::reference::Broker;

const KAFKA: [Broker; 5] =
    [Broker::Kafka4_3, Broker::Kafka3_9, Broker::Kafka2_8, Broker::Kafka4_4, Broker::Kafka4_3];

/// How many histories showed each thing.
type Tally = BTreeMap<&'static str, u64>;

pub(crate) fn seeds(count: u64) -> Range<u64> {
    let number = |name, default| std::env::var(name).map_or(default, |value| value.parse().unwrap());
    let first = number("CLEANPOINT_TEST_SEED", 0);
    first..first + number("CLEANPOINT_TEST_PROPERTIES", count)
}

fn run(brokers: &[Broker], seeds: Range<u64>) -> Tally {
    let (tally, failures) = (Mutex::new(Tally::new()), Mutex::new(BTreeMap::<_, Vec<_>>::new()));
    let try_seed = |seed: u64| {
        let trial = Trial::new(History::new(seed, brokers[seed as usize % brokers.len()]), |_| {});
        trial.traits().into_iter().for_each(|name| *tally.lock().unwrap().entry(name).or_default() += 1);
        if let Some(Broken { claim, detail }) = claims::broken(&trial).next() {
            let mut failures = failures.lock().unwrap();
            let seeds = failures.entry(claim).or_default();
            if seeds.is_empty() {
                println!("== {claim}, seed {seed}: {detail}\n{}", trial.describe());
            }
            seeds.push(seed);
        }
    };
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    std::thread::scope(|scope| {
        for share in (0..threads).map(|thread| seeds.clone().skip(thread).step_by(threads)) {
            scope.spawn(|| share.for_each(try_seed));
        }
    });
    let (tally, failures) = (tally.into_inner().unwrap(), failures.into_inner().unwrap());
    println!("{tally:#?}");
    assert!(failures.is_empty(), "the seeds that break each claim: {failures:?}");
    tally
}

fn assert_seen(tally: &Tally, names: &[&str]) {
    for name in names {
        assert!(tally.contains_key(name), "no history showed {name}");
    }
}

#[test]
fn the_diagnosis_holds_on_kafka() {
    let tally = run(&KAFKA, seeds(10_000));
    assert_seen(
        &tally,
        &["hung-transaction", "future-timestamp", "active-segment", "open-transaction", "min-lag"],
    );
    assert_seen(&tally, &["dirty-ratio", "cleaner-stalled", "awaiting-cleaner", "raced", "map filled"]);
    let open = tally.get("undetermined, map never filled").copied().unwrap_or(0);
    assert!(open * 20 < tally["superseded, map never filled"], "over 5% are undetermined");
}

#[test]
fn the_diagnosis_holds_on_redpanda() {
    let tally = run(&[Broker::Redpanda], seeds(2_000));
    assert_seen(&tally, &["active-segment", "min-lag", "cleaner-stalled", "raced"]);
}

/// Each fault makes the rules see the log as a wrong rule would, and some history has to expose it.
#[test]
fn a_broken_rule_is_caught() {
    fn misread(facts: &mut TopicFacts, name: &str, wrong: fn(f64) -> f64) {
        let value = facts.subject.settings.get_mut(name).unwrap();
        *value = wrong(value.parse().unwrap()).to_string();
    }
    type Fault = fn(&mut TopicFacts);
    let faults: [(&str, Fault); 7] = [
        (claims::COUNTS, |facts| {
            facts.replicas.iter_mut().for_each(|f| f.counts.superseded += f.counts.aborted)
        }),
        (claims::POINT, |facts| facts.brokers.clear()),
        (claims::RATIO, |facts| {
            facts.replicas.iter_mut().flat_map(|f| &mut f.segments).for_each(|s| s.bytes += 1)
        }),
        (claims::NO_FALSE_STALL, |facts| misread(facts, "min.cleanable.dirty.ratio", |ratio| ratio / 2.0)),
        (claims::STALL_FOUND, |facts| misread(facts, "min.cleanable.dirty.ratio", |ratio| ratio.max(0.9))),
        (claims::NOT_BEFORE, |facts| misread(facts, "min.compaction.lag.ms", |lag| lag * 1.1)),
        (claims::NEEDS_WRITE, |facts| misread(facts, "max.compaction.lag.ms", |_| 9e18)),
    ];
    for (claim, fault) in faults {
        let exposes = |seed| {
            let trial = Trial::new(History::new(seed, Broker::Kafka4_3), fault);
            claims::broken(&trial).any(|broken| broken.claim == claim)
        };
        assert!((0..5_000).any(exposes), "no history shows that \"{claim}\" is broken");
    }
}
