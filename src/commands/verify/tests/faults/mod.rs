//! Seeded histories on a cluster that misbehaves while it is read. Each assertion, and `export`, must give the true
//! answer or say that it cannot tell, and must end.
//!
//! `CLEANPOINT_TEST_PROPERTIES` sets how many histories run, and `CLEANPOINT_TEST_SEED` the first.

mod schedule;
mod truth;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use self::schedule::{Cluster, KEYS};
use self::truth::{Truth, Value};
use super::*;
use crate::commands::export::{LiveRecord, export};
use crate::input::expect::Expect;
use crate::input::expect::state::{ExpectedState, ValueRules};
use crate::keys::KeyList;
use crate::model::{Absent, Compacted, Severity};

const BROKERS: [Broker; 4] = [Broker::Kafka4_3, Broker::Redpanda, Broker::Kafka3_9, Broker::Kafka2_8];

/// Something that a history showed. A name that starts with "WRONG" is a broken claim.
type Seen = Vec<&'static str>;

#[test]
fn no_fault_makes_an_answer_wrong() {
    let number = |name, default| std::env::var(name).map_or(default, |value| value.parse().unwrap());
    let first = number("CLEANPOINT_TEST_SEED", 0);
    let seeds = first..first + number("CLEANPOINT_TEST_PROPERTIES", 10_000_u64);
    let seeds_by_name = Mutex::new(BTreeMap::<_, Vec<_>>::new());
    let try_seed = |seed: u64| {
        let seen = std::panic::catch_unwind(|| [try_verify(seed), try_export(seed)].concat());
        for name in seen.unwrap_or_else(|_| vec!["WRONG: the run did not end, or panicked"]) {
            seeds_by_name.lock().unwrap().entry(name).or_default().push(seed);
        }
    };
    std::thread::scope(|scope| {
        for half in 0..2 {
            let seeds = seeds.clone().skip(half).step_by(2);
            scope.spawn(|| seeds.for_each(try_seed));
        }
    });
    let seeds_by_name = seeds_by_name.into_inner().unwrap();
    for (name, seeds) in &seeds_by_name {
        println!("{:6} {name}, such as {:?}", seeds.len(), &seeds[..seeds.len().min(4)]);
    }
    assert!(!seeds_by_name.keys().any(|name| name.starts_with("WRONG")));
    // Saying "cannot tell" every time would be true, and of no use.
    let count = |name: &str| seeds_by_name.get(name).map_or(0, Vec::len);
    assert!(count("verify cannot tell") * 10 < seeds.count());
    for assertion in ["compacted", "expect", "absent"] {
        assert!(count(&format!("{assertion} passes")) > 0 && count(&format!("{assertion} fails")) > 0);
    }
}

fn cluster_of(seed: u64) -> Cluster {
    Cluster::new(seed, BROKERS[seed as usize % BROKERS.len()])
}

fn try_verify(seed: u64) -> Seen {
    let mut cluster = cluster_of(seed);
    let random = &mut cluster.random;
    let mut expected = Truth::state(&cluster.source.world(), cluster.partitions);
    match random.u8(..4) {
        0 => expected[random.usize(..KEYS)] = None,
        1 => expected[random.usize(..KEYS)] = Some(u8::MAX),
        _ => {}
    }
    let (subset, erased) = (random.bool(), random.usize(..KEYS));
    let keys: [[u8; 1]; KEYS] = std::array::from_fn(|key| [key as u8]);
    let writes =
        keys.iter().zip(&expected).map(|(key, value)| (&key[..], value.as_ref().map(std::slice::from_ref)));
    let state = ExpectedState::of("state", writes, ValueRules { as_json: false, keep: false }).unwrap();
    let list = KeyList::of("keys", [&keys[erased][..]]).unwrap();
    let assertions = Assertions {
        _list_memory: None,
        compacted: Some(Compacted::default()),
        expect: Some(Expect { state, subset }),
        absent: Some(Absent { list, require_absent: false }),
    };

    let truth = cluster.misbehave();
    let report = run(&cluster.source, &assertions, &at_once());
    let truth = truth.lock().unwrap();
    let mut seen = Seen::new();
    let mut note = |holds: bool, name| seen.extend(holds.then_some(name));
    note(!report.check.is_complete(), "verify cannot tell");
    note(!report.check.is_complete() && cluster.can_always_be_read, "WRONG: verify gives up");
    let outcomes: Vec<_> =
        report.check.topics[0].assertions.results.iter().map(|verdict| verdict.outcome()).collect();
    let passes = |at: usize| outcomes[at] == Outcome::Passed;
    let fails = |at: usize| outcomes[at] > Outcome::Unknown;
    note(!report.check.is_complete() && (0..3).any(passes), "WRONG: a partial read passes");

    note(passes(0), "compacted passes");
    note(fails(0), "compacted fails");
    note(passes(0) && truth.kept_a_superseded_record(), "WRONG: compacted passes over an old value");
    note(passes(0) && !truth.ever_showed_a_removal, "WRONG: compacted passes with nothing removed");
    let has = |code| codes(&report).contains(&code);
    note(has("not-compacted") && !truth.ever_superseded, "WRONG: not-compacted");
    let denies_removal = fails(0) && has("nothing-was-compacted");
    note(denies_removal && truth.always_showed_a_removal(), "WRONG: nothing-was-compacted");

    let mut wanted = expected.iter().zip(&truth.values);
    note(passes(1), "expect passes");
    note(fails(1), "expect fails");
    note(passes(1) && wanted.clone().any(|(value, held)| !held.contains(value)), "WRONG: expect passes");
    note(fails(1) && wanted.all(|(value, held)| *held == [*value]), "WRONG: expect fails");

    note(passes(2), "absent passes");
    note(fails(2), "absent fails");
    note(passes(2) && truth.was_always_readable(erased), "WRONG: absent passes");
    note(fails(2) && !truth.ever_readable[erased], "WRONG: absent fails");

    let asserted = codes(&report);
    let mut diagnosed =
        report.check.findings().filter(|finding| !asserted.contains(&finding.code.into_str()));
    note(diagnosed.any(|finding| finding.severity == Severity::Error), "WRONG: an error on a healthy topic");
    seen
}

fn try_export(seed: u64) -> Seen {
    let mut cluster = cluster_of(seed);
    let options = CheckOptions { all_replicas: false, ..at_once().check };
    let subjects = observe::select(&cluster.source, &Selection::of("t"), &options.assume).unwrap().subjects;
    let jobs = observe::jobs(&cluster.source, &subjects[0], &options);
    let truth = cluster.misbehave();
    let exported = Mutex::new(Vec::new());
    let keep = |record: &LiveRecord<'_>, _: &mut Vec<u8>| {
        exported.lock().unwrap().push((usize::from(record.key[0]), record.value[0]));
    };
    if export(&cluster.source, &jobs, &options.budget, &keep, &mut Vec::new()).is_err() {
        return vec![if cluster.can_always_be_read {
            "WRONG: export gives up"
        } else {
            "export cannot tell"
        }];
    }
    let exported = exported.into_inner().unwrap();
    let is_true = |(key, held): (usize, &Vec<Value>)| {
        let mut values = exported.iter().filter(|(exported, _)| *exported == key).map(|(_, value)| *value);
        held.contains(&values.next()) && values.next().is_none()
    };
    let all_true = truth.lock().unwrap().values.iter().enumerate().all(is_true);
    vec![if all_true { "export is right" } else { "WRONG: export" }]
}
