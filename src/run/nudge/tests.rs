use super::*;
use crate::reference::{Broker, Config, Log, NewRecord};
use crate::scan::ScanOptions;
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

fn act(source: &ReferenceSource, options: &NudgeOptions) -> Action {
    let check = CheckOptions {
        scan: ScanOptions { threads: 1, ..ScanOptions::default() },
        ..CheckOptions::default()
    };
    let selection = Selection::of(&source.topic_names().unwrap()[0]);
    nudge(source, &selection, &check, options).unwrap().remove(0).partitions.remove(&0).unwrap()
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
    assert!(sooner[0].command.as_ref().unwrap().ends_with("max.compaction.lag.ms=1000"));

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
    for (name, policy, age, guard) in [
        ("t", "compact,delete", 0, Some(Guard::Retention)),
        ("t", "compact", 8 * DAY, Some(Guard::EventTime)),
        ("app-store-changelog", "compact", DAY, Some(Guard::EventTime)),
        ("t", "compact", DAY, None),
        ("__consumer_offsets", "compact", 8 * DAY, None),
    ] {
        let source = idle(Broker::Kafka4_3, name, &[SHORT_LAG, ("cleanup.policy", policy)], age);
        let checked = check::check(&source, &Selection::of(name), &CheckOptions::default()).unwrap();
        let commands =
            checked.findings().flat_map(|finding| &finding.fix).filter_map(|fix| fix.command.as_ref());
        let offered = commands.into_iter().find(|command| command.starts_with("cleanpoint nudge")).unwrap();
        assert_eq!(offered.ends_with("--force"), guard.is_some(), "{offered}");
        if let Some(guard) = guard {
            assert_eq!(plainly(&source), Action::Planned(Plan::Guarded { at: source.now(), guard }));
        }
        assert_eq!(act(&source, &NudgeOptions { force: guard.is_some(), ..NudgeOptions::default() }), ROLLED);
    }
}
