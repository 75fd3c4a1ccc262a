//! `check`, `explain`, `verify`, `tombstones` and the agent each get a copy of one seeded history, and must say
//! the same of it. The cleaner is stopped first, so that all of them read the same log.

use std::collections::{BTreeMap, BTreeSet};

use strum::VariantArray;

use super::*;
use crate::Millis;
use crate::agent::TopicStatus;
use crate::commands::explain::{Explanation, explain};
use crate::commands::tombstones::{TombstonesReport, tombstones};
use crate::commands::verify::{VerifyOptions, VerifyReport, verify};
use crate::diagnose::assertions::KeyStatus;
use crate::diagnose::{Cause, TopicReport};
use crate::input::expect::{AssertionFiles, Assertions};
use crate::keys::KeyList;
use crate::model::{Absent, Commit, Compacted, Severity};
use crate::observe::properties::history::{HOUR, History, pick, span};
use crate::observe::properties::seeds;
use crate::observe::{CheckOptions, Selection, check};
use crate::reference::Log;

const TOPIC: &str = "t";
/// Only these are written to the second partition, so no other key is split or has a look-alike.
const KEYS: [&str; 4] = ["k0", "k1", "\"k0\"", "\"k1\""];
const BROKERS: [Broker; 4] = [Broker::Kafka4_3, Broker::Kafka3_9, Broker::Kafka2_8, Broker::Redpanda];
/// The findings that only one command is asked for.
const OWN_CODES: [&str; 3] = ["not-compacted", "nothing-was-compacted", "consumer-misses-deletes"];

struct Case {
    world: World,
    config: reference::Config,
    options: CheckOptions,
}

impl Case {
    fn new(seed: u64) -> Self {
        let History { mut random, log, grace, .. } =
            History::new(seed, BROKERS[seed as usize % BROKERS.len()]);
        let config = log.config().clone();
        let mut second = Log::starting_at(config.clone(), log.now());
        for _ in 0..random.u32(..4) {
            let key = pick(&mut random, &KEYS);
            let record = if random.bool() { NewRecord::tombstone(key) } else { NewRecord::new(key, "v") };
            second.append([record.at(log.now() - pick(&mut random, &[0, HOUR, 999 * HOUR]))]).unwrap();
        }
        // A group stands at every offset, so some stand among tombstones that share a horizon.
        let commit = |offset| Commit {
            group: format!("group-{offset}"),
            topic: TOPIC.into(),
            partition: 0,
            offset,
            active: Some(false),
        };
        let commits = (log.log_start_offset()..log.high_watermark()).map(commit).collect();
        let mut logs = vec![log, second];
        logs.iter_mut().for_each(|log| log.set_stalled(true));
        let mut world = ReferenceSource::starting_at(config.clone(), logs[0].now()).world().clone();
        world.add_topic(TOPIC, logs, 1);
        world.commits = commits;
        let max_stale = pick(&mut random, &[None, Some(HOUR)]);
        let mut options = CheckOptions { grace, max_stale, deep: true, ..CheckOptions::default() };
        options.budget.threads = 1;
        let mut case = Self { world, config, options };
        case.settle();
        case
    }

    /// A command that watches ends later than one that does not. So the clock moves on to a minute in which no
    /// lag, horizon or retention runs out.
    fn settle(&mut self) {
        let state = |case: &Self| {
            let report = case.tombstones().check.topics.remove(0);
            (
                figures(&report),
                findings(&report),
                Vec::from_iter(report.replicas.iter().map(|r| r.wants_watch)),
            )
        };
        for _ in 0..20 {
            let (world, before) = (self.world.clone(), state(self));
            self.world.run_for(MINUTE);
            if state(self) == before {
                self.world = world;
                return;
            }
        }
        panic!("the diagnosis changes every minute");
    }

    fn source(&self) -> Arc<ReferenceSource> {
        let source = ReferenceSource::new(self.config.clone());
        *source.world() = self.world.clone();
        Arc::new(source)
    }

    fn tombstones(&self) -> TombstonesReport {
        tombstones(&*self.source(), &Selection::of(TOPIC), &self.options, 0).unwrap()
    }

    fn explain(&self, key: &str) -> Explanation {
        let absent = Absent { list: KeyList::of("key", [key.as_bytes()]).unwrap(), require_absent: false };
        explain(&*self.source(), &Selection::of(TOPIC), &absent, false, &self.options).unwrap()
    }

    fn verify(&self, assertions: Assertions, wait: Option<Millis>) -> VerifyReport {
        let options = VerifyOptions { check: self.options.clone(), wait, nudge: None };
        verify(&*self.source(), &Selection::of(TOPIC), &assertions, &options).unwrap()
    }

    /// What the agent serves after it has run for this long.
    fn agent(&self, time: Millis, expectation: Option<AssertionFiles>) -> Arc<TopicStatus> {
        let mut config =
            Config { selection: Selection::of(TOPIC), check: self.options.clone(), ..Config::default() };
        config.topics.insert(TOPIC.into(), TopicOptions { expectation, ..TopicOptions::default() });
        let mut rig = Rig::on(self.source(), config);
        // The first round reads, and the second asks for the consumer groups.
        for pause in [0, 0, time / 2, time - time / 2] {
            rig.world().run_for(span(pause));
            rig.round();
        }
        rig.status().topics.remove(0)
    }
}

/// For each replica: its counts, its tombstones by state, and its superseded records by cause.
fn figures(report: &TopicReport) -> Vec<String> {
    let replicas = report.replicas.iter();
    // The age of the oldest tombstone is an estimate, which depends on how the tombstones were grouped.
    let tombstones = |own: &crate::diagnose::ReplicaReport| own.tombstones.map(|_, state| state.count);
    replicas
        .map(|own| format!("{:?} {:?} {:?}", own.counts, tombstones(own), own.superseded_by_cause))
        .collect()
}

/// Counts by code, partition and severity.
fn findings(report: &TopicReport) -> BTreeMap<(&'static str, Option<i32>, Severity), u64> {
    let mut counts = BTreeMap::new();
    for finding in report.findings.iter().filter(|finding| !OWN_CODES.contains(&finding.code.into_str())) {
        *counts.entry((finding.code.into_str(), finding.partition, finding.severity)).or_default() +=
            finding.count;
    }
    counts
}

/// The worst severity of a code's findings, and the sum of their counts.
fn total<'a>(code: &str, reports: impl IntoIterator<Item = &'a TopicReport>) -> (Option<Severity>, u64) {
    let found = reports.into_iter().flat_map(findings).filter(|((own, ..), _)| *own == code);
    found.fold((None, 0), |(worst, sum), ((.., severity), count)| (worst.max(Some(severity)), sum + count))
}

/// Gives what the history showed.
fn assert_agreement(seed: u64, key_file: &std::path::Path) -> Vec<String> {
    let case = Case::new(seed);
    let mut checked = check(&*case.source(), &Selection::of(TOPIC), &case.options).unwrap();
    let (watched, checked) = (checked.checked_at - case.world.now(), checked.topics.remove(0));
    let assert_same = |who: &str, report: &TopicReport| {
        assert_eq!(figures(report), figures(&checked), "seed {seed}: {who} and check");
        assert_eq!(findings(report), findings(&checked), "seed {seed}: {who} and check");
    };

    let agent = case.agent(watched, None);
    assert_same("the agent", &agent.report);
    // A verification that passes has no reason to watch, and `tombstones` never does.
    for wait in [None, Some(watched)].into_iter().filter(|_| watched == 0 || checked.counts.superseded > 0) {
        let compacted = Assertions { compacted: Some(Compacted::default()), ..Assertions::default() };
        assert_same(&format!("verify, waiting {wait:?},"), &case.verify(compacted, wait).check.topics[0]);
    }
    let deletes = case.tombstones();
    let mut unwatched = checked.clone();
    for causes in unwatched.replicas.iter_mut().map(|replica| &mut replica.superseded_by_cause) {
        if let Some(stalled) = causes.remove(&Cause::CleanerStalled) {
            *causes.entry(Cause::AwaitingCleaner).or_default() += stalled;
        }
    }
    assert_eq!(figures(&deletes.check.topics[0]), figures(&unwatched), "seed {seed}: tombstones and check");
    let by_age: u64 = deletes.topics[0].ages.iter().flat_map(|bar| bar.by_state.values()).sum();
    assert_eq!(by_age, checked.counts.tombstones, "seed {seed}: tombstones by age");
    let late = deletes.check.topics[0].readers.iter().filter(|reader| reader.at_risk > 0);
    let at_risk: BTreeMap<_, _> = late.map(|reader| (&reader.commit.group, reader.at_risk)).collect();
    let of_agent = agent.report.readers.iter().filter(|reader| reader.at_risk > 0);
    let of_agent: BTreeMap<_, _> = of_agent.map(|reader| (&reader.commit.group, reader.at_risk)).collect();
    assert_eq!(of_agent, at_risk, "seed {seed}: deletes at risk, by the agent and by tombstones");

    let explained = KEYS.map(|key| case.explain(key));
    let of_keys = || explained.iter().map(|explained| &explained.check.topics[0]);
    assert_eq!(total("key-split", of_keys()), total("key-split", [&checked]), "seed {seed}: split keys");
    // A key and its look-alike are one case, which `explain` finds from either.
    for either in [0, 2] {
        let alike = total("lookalike-key", of_keys().skip(either).take(2));
        assert_eq!(alike, total("lookalike-key", [&checked]), "seed {seed}: look-alike keys");
    }
    let is_cause = |code| Cause::VARIANTS.iter().any(|cause| cause.into_str() == code);
    for (place, count) in
        of_keys().flat_map(findings).filter(|((code, ..), count)| is_cause(*code) && *count > 0)
    {
        assert!(
            findings(&checked).get(&place) >= Some(&count),
            "seed {seed}: check lacks explain's {place:?}"
        );
    }

    let list = KeyList::of("keys", KEYS.map(str::as_bytes)).unwrap();
    let absent = Assertions { absent: Some(Absent { list, require_absent: false }), ..Assertions::default() };
    let erasure = case.verify(absent, None).check.topics.remove(0).assertions.erasure.unwrap();
    for (number, explained) in explained.iter().enumerate() {
        let listed = erasure.keys.iter().find(|key| key.number == number);
        let listed = listed.map_or((KeyStatus::Absent, &[][..]), |key| (key.status, &key.places));
        assert_eq!(
            (explained.status, &explained.places[..]),
            listed,
            "seed {seed}: explain and verify --absent"
        );
    }
    let agent =
        case.agent(0, Some(AssertionFiles { absent: Some(key_file.into()), ..AssertionFiles::default() }));
    let count =
        |wanted: &[KeyStatus]| explained.iter().filter(|key| wanted.contains(&key.status)).count() as u64;
    assert_eq!(
        agent.comparison.as_ref().unwrap().mismatches,
        [
            ("still-readable", count(&[KeyStatus::Live, KeyStatus::Pending])),
            ("unknown", count(&[KeyStatus::Unknown]))
        ],
        "seed {seed}: the agent's absent list and explain"
    );

    let codes = findings(&checked).into_keys().map(|(code, _, severity)| format!("{code} {severity:?}"));
    let statuses = explained.iter().map(|key| key.status.into_str().to_owned());
    codes.chain(statuses).chain((!at_risk.is_empty()).then(|| "at risk".to_owned())).collect()
}

#[test]
fn every_command_and_the_agent_agree_on_every_history() {
    let key_file = tempfile::Builder::new().suffix(".txt").tempfile().unwrap();
    std::fs::write(&key_file, KEYS.join("\n")).unwrap();
    let (mut seen, mut failed) = (BTreeSet::new(), Vec::new());
    for seed in seeds(400) {
        match std::panic::catch_unwind(|| assert_agreement(seed, key_file.path())) {
            Ok(shown) => seen.extend(shown),
            Err(_) => failed.push(seed),
        }
    }
    assert!(failed.is_empty(), "they disagree on the seeds {failed:?}");
    let wanted = [
        "cleaner-stalled Warning",
        "cleaner-stalled Error",
        "hung-transaction Error",
        "stale-too-long Warning",
        "stale-too-long Error",
        "key-split Warning",
        "key-split Error",
        "lookalike-key Warning",
        "lookalike-key Error",
        "at risk",
    ];
    for name in wanted.into_iter().chain(KeyStatus::VARIANTS.iter().map(KeyStatus::into_str)) {
        assert!(seen.contains(name), "no history showed {name}, only {seen:?}");
    }
}
