use std::time::Duration;

use super::*;
use crate::diagnose::nudge::{Guard, Risk};
use crate::model::Fix;
use crate::reference::{Broker, Config, Log, NewRecord};
use crate::scan::Budget;
use crate::source::reference::ReferenceSource;

const SHORT_LAG: (&str, &str) = ("max.compaction.lag.ms", "1000");
const DAY: Millis = 86_400_000;

/// Alice's value is replaced, and the topic has been idle for a minute.
fn idle(broker: Broker, name: &str, settings: &[(&str, &str)], age: Millis) -> ReferenceSource {
    let source = ReferenceSource::new(Config::new(broker));
    source.world().create_topic(name, 1, 1, settings).unwrap();
    let time = source.now() - age;
    let records = ["free", "paid"].map(|value| NewRecord::new("alice", value).at(time));
    source.world().write(name, 0, |log| log.append(records)).unwrap();
    source.sleep(Duration::from_secs(60));
    source
}

fn checking(assume: &[(&str, &str)]) -> CheckOptions {
    CheckOptions {
        budget: Budget { threads: 1, ..Budget::default() },
        assume: assume.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())).collect(),
        ..CheckOptions::default()
    }
}

fn report(source: &ReferenceSource, check: &CheckOptions, options: &NudgeOptions) -> NudgeReport {
    let selection = Selection::of(&source.topic_names().unwrap()[0]);
    nudge(source, &selection, check, options).unwrap().remove(0)
}

fn act(source: &ReferenceSource, options: &NudgeOptions) -> Action {
    report(source, &checking(&[]), options).partitions.remove(&0).unwrap()
}

fn forced() -> NudgeOptions {
    NudgeOptions { force: true, ..NudgeOptions::default() }
}

fn refused(source: &ReferenceSource, risks: &[Risk]) -> Action {
    Action::Planned(Plan::Guarded { at: source.now(), risks: Risks(risks.to_vec()) })
}

/// The steps that `check` prints for the active segment. The nudge is the last.
fn fix_of_check(source: &ReferenceSource) -> Vec<Fix> {
    let selection = Selection::of(&source.topic_names().unwrap()[0]);
    let checked = observe::check(source, &selection, &checking(&[])).unwrap();
    checked.findings().find(|finding| finding.code.into_str() == "active-segment").unwrap().fix.clone()
}

/// Applies the settings that a fix prints, and gives them.
fn apply_settings(source: &ReferenceSource, fix: &[Fix]) -> Vec<String> {
    let settings = fix.iter().filter_map(|step| match &step.action.as_ref()?.operation {
        crate::model::Operation::SetTopicConfig { name, value } => Some((*name, value.as_str())),
        _ => None,
    });
    let apply = |(name, value): (&str, &str)| {
        source.world().set("t", name, value).unwrap();
        format!("{name}={value}")
    };
    settings.map(apply).collect()
}

fn offers_force(fix: &[Fix]) -> bool {
    crate::output::shell::command(fix.last().unwrap()).unwrap().ends_with("--force")
}

fn plainly(source: &ReferenceSource) -> Action {
    act(source, &NudgeOptions::default())
}

const ROLLED: Action = Action::Nudged { rolled: Some(true) };

#[test]
fn one_marker_gets_an_idle_topic_cleaned_and_no_second_is_written() {
    let source = idle(Broker::Kafka4_3, "t", &[SHORT_LAG], 0);
    let dry = act(&source, &NudgeOptions { dry_run: true, ..NudgeOptions::default() });
    assert!(matches!(dry, Action::Planned(Plan::Roll { .. })));
    assert_eq!(plainly(&source), ROLLED);
    assert!(matches!(plainly(&source), Action::Planned(Plan::Wait { .. })));
    source.sleep(Duration::from_secs(15));
    assert_eq!(plainly(&source), Action::NotNeeded);
    let world = source.world();
    assert_eq!((world.log("t", 0).records().count(), world.log("t", 0).high_watermark()), (1, 3));
}

#[test]
fn a_tombstone_takes_a_second_nudge_after_its_horizon() {
    let source = idle(Broker::Kafka3_9, "t", &[SHORT_LAG, ("delete.retention.ms", "600000")], 0);
    source.world().write("t", 0, |log| log.delete("alice")).unwrap();
    let mut actions = Vec::new();
    for seconds in [30, 30, 600, 30] {
        source.sleep(Duration::from_secs(seconds));
        actions.push(plainly(&source));
    }
    assert!(
        matches!(actions[..], [ROLLED, Action::Planned(Plan::Roll { .. }), ROLLED, Action::NotNeeded]),
        "{actions:?}"
    );
    assert_eq!(source.world().log("t", 0).records().count(), 0);
}

#[test]
fn nothing_is_written_where_no_roll_is_due_or_no_pass_would_follow() {
    let stock = idle(Broker::Kafka4_3, "t", &[], 0);
    let Action::Planned(Plan::Roll { at, sooner }) = plainly(&stock) else { panic!("not planned") };
    assert_eq!((at - stock.now()) / DAY, 6);
    assert!(crate::output::shell::command(&sooner[0]).unwrap().ends_with("max.compaction.lag.ms=1000"));

    let large = idle(Broker::Kafka4_3, "t", &[("segment.ms", "1000")], 0);
    let keys = (0..500).map(|n| NewRecord::new(format!("k{}", n % 499), "v"));
    large.world().write("t", 0, |log| log.append(keys)).unwrap();
    large.sleep(Duration::from_secs(2));
    large.world().write("t", 0, Log::nudge).unwrap();
    large.sleep(Duration::from_secs(20));
    large.world().write("t", 0, |log| log.put("alice", "again")).unwrap();
    large.sleep(Duration::from_secs(2));
    assert!(matches!(plainly(&large), Action::Planned(Plan::Futile { fix, .. }) if !fix.is_empty()));

    let redpanda = idle(Broker::Redpanda, "t", &[], 0);
    assert!(matches!(plainly(&redpanda), Action::Planned(Plan::Wait { .. })));
}

#[test]
fn guards_hold_until_forced_and_the_fix_of_check_says_so() {
    for (name, policy, age, risks) in [
        ("t", "compact,delete", 0, &[Risk::Retention][..]),
        ("t", "compact", 8 * DAY, &[Risk::EventTime]),
        ("t", "compact", 3 * DAY, &[Risk::EventTime]),
        ("t", "compact,delete", 3 * DAY, &[Risk::Retention, Risk::EventTime]),
        ("app-store-changelog", "compact", DAY, &[Risk::EventTime]),
        ("t", "compact", DAY, &[Risk::MaybeEventTime]),
        ("t", "compact", 0, &[]),
        ("__consumer_offsets", "compact", 8 * DAY, &[]),
    ] {
        let source = idle(Broker::Kafka4_3, name, &[SHORT_LAG, ("cleanup.policy", policy)], age);
        let takes_force = risks.iter().any(|risk| risk.guard() == Guard::TakesForce);
        let fix = fix_of_check(&source);
        assert_eq!(offers_force(&fix), takes_force, "{fix:?}");
        assert!(risks.iter().all(|risk| fix.last().unwrap().why.contains(&risk.to_string())), "{fix:?}");
        if takes_force {
            assert_eq!(plainly(&source), refused(&source, risks));
        }
        let done = report(&source, &checking(&[]), &NudgeOptions { force: takes_force, ..forced() });
        assert_eq!(done.partitions[&0], ROLLED);
        assert_eq!(done.risks.get(&0).map_or(&[][..], |stated| &stated.0), risks);
    }
}

#[test]
fn a_topic_that_is_nudged_when_its_long_lag_ends_needs_no_force() {
    let source = idle(Broker::Kafka4_3, "t", &[("max.compaction.lag.ms", "259200000")], 3 * DAY);
    assert_eq!(plainly(&source), ROLLED);
}

#[test]
fn the_fix_foresees_the_guard_that_its_own_setting_brings_on() {
    let source = idle(Broker::Kafka4_3, "t", &[], 3 * DAY);
    let fix = fix_of_check(&source);
    assert_eq!(apply_settings(&source, &fix), ["max.compaction.lag.ms=86400000"]);
    assert!(offers_force(&fix));
    assert_eq!(plainly(&source), refused(&source, &[Risk::EventTime]));
}

#[test]
fn records_without_a_key_go_only_by_a_force_that_no_fix_prints() {
    let source = idle(Broker::Kafka4_3, "t", &[("cleanup.policy", "delete")], 0);
    source.world().write("t", 0, |log| log.append([NewRecord::keyless("event")])).unwrap();
    source.world().set("t", "cleanup.policy", "compact,delete").unwrap();
    let fix = fix_of_check(&source);
    assert!(!offers_force(&fix) && fix[0].destroys.as_ref().unwrap().contains("1 record without a key"));
    apply_settings(&source, &fix);
    assert_eq!(plainly(&source), refused(&source, &[Risk::Keyless(1), Risk::Retention]));
    assert_eq!(act(&source, &forced()), ROLLED);
}

fn untimed(settings: &[(&str, &str)]) -> ReferenceSource {
    let source = ReferenceSource::new(Config::new(Broker::Kafka4_3));
    source.world().create_topic("t", 1, 1, settings).unwrap();
    let records = ["free", "paid"].map(|value| NewRecord::new("alice", value).at(-1));
    source.world().write("t", 0, |log| log.append(records)).unwrap();
    source.sleep(Duration::from_secs(60));
    source
}

#[test]
fn without_timestamps_one_early_marker_dates_the_segment() {
    let source = untimed(&[("segment.ms", "3600000")]);
    assert_eq!(plainly(&source), Action::Nudged { rolled: Some(false) });
    let Action::Planned(Plan::Roll { at, .. }) = plainly(&source) else { panic!("not planned") };
    assert_eq!((at - source.now()) / 60_000, 60);
    source.sleep(Duration::from_secs(3_601));
    assert_eq!(plainly(&source), ROLLED);
}

#[test]
fn without_timestamps_the_fix_of_check_gets_the_topic_cleaned() {
    let (stock, short) = (untimed(&[]), untimed(&[("segment.ms", "2000")]));
    // Its first segment is clean, and too large for the ratio.
    let large = untimed(&[("segment.ms", "2000")]);
    let record = |key: &str| NewRecord::new(key, "v").at(-1);
    for keys in [(0..500).map(|n| format!("k{}", n % 499)).collect(), vec!["k1".to_owned()]] {
        large.world().write("t", 0, |log| log.append(keys.iter().map(|key| record(key)))).unwrap();
        large.sleep(Duration::from_secs(60));
    }
    for (source, settings) in
        [(stock, &["segment.ms=1000"][..]), (short, &[]), (large, &["min.cleanable.dirty.ratio=0"])]
    {
        let fix = fix_of_check(&source);
        assert_eq!(apply_settings(&source, &fix), settings);
        assert!(!offers_force(&fix));
        assert_eq!(plainly(&source), ROLLED);
        source.sleep(Duration::from_secs(30));
        assert_eq!(plainly(&source), Action::NotNeeded);
    }
}

/// Broker 2 holds a follower, and `min.insync.replicas` is left to be assumed.
fn replicated() -> ReferenceSource {
    let source = ReferenceSource::new(Config::new(Broker::Kafka4_3));
    source.world().create_topic("t", 1, 2, &[SHORT_LAG]).unwrap();
    source.world().min_insync_replicas = None;
    source
        .world()
        .write("t", 0, |log| log.append(["free", "paid"].map(|v| NewRecord::new("alice", v))))
        .unwrap();
    source.sleep(Duration::from_secs(60));
    source
}

#[test]
fn too_few_replicas_in_sync_refuse_even_a_forced_nudge() {
    let source = replicated();
    source.world().stop_broker(2);
    let with = |required| report(&source, &checking(&[("min.insync.replicas", required)]), &forced());
    let too_few = refused(&source, &[Risk::UnderMinIsr { in_sync: 1, required: 2 }]);
    assert_eq!([&with("2").partitions[&0], &with("3").partitions[&0]], [&too_few; 2]);
    assert_eq!(plainly(&source), refused(&source, &[Risk::MinIsrUnknown]));
    assert_eq!(with("1").partitions[&0], ROLLED);
}

#[test]
fn a_replica_that_is_lost_during_the_read_stops_the_marker() {
    let source = replicated();
    source.before_each_read(|world| world.stop_broker(2));
    let failed = report(&source, &checking(&[("min.insync.replicas", "2")]), &forced());
    assert!(failed.failure().unwrap().contains("min.insync.replicas asks for 2"), "{failed:?}");
    assert_eq!(source.world().log("t", 0).high_watermark(), 2);
}

#[test]
fn an_id_that_the_cluster_cannot_vouch_for_takes_force_or_a_telling_name() {
    let with_id = |id: &str, force| {
        let options = NudgeOptions { transactional_id: id.to_owned(), force, dry_run: false };
        act(&idle(Broker::Kafka2_8, "t", &[SHORT_LAG], 0), &options)
    };
    assert!(matches!(with_id("billing", false), Action::Failed(reason) if reason.contains("would fence")));
    assert_eq!([with_id("billing", true), with_id("team-a.cleanpoint", false)], [ROLLED, ROLLED]);
}
