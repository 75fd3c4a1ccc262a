use std::sync::atomic::Ordering::Relaxed;

use super::*;
use crate::model::Compacted;
use crate::reference::NewRecord;

const ALICE_AND_BOB: [&str; 3] = ["alice=free", "bob=free", "alice=paid"];

fn compacted() -> Assertions {
    Assertions { compacted: Some(Compacted::default()), ..Assertions::default() }
}

#[test]
fn an_idle_topic_fails_however_long_the_wait_and_passes_with_one_nudge() {
    let source = cluster(1, 2, &[SHORT_LAG]);
    write(&source, 0, &ALICE_AND_BOB);
    let waited = run(&source, &compacted(), &waiting(60));
    assert_eq!((waited.outcome(), took(&waited).as_secs()), (Outcome::Pending, 60));
    assert!(finding(&waited, "not-compacted").message.contains("active-segment"));

    let nudged = run(&source, &compacted(), &nudging(60));
    assert_eq!((nudged.outcome(), nudged.nudges[0].markers), (Outcome::Passed, 1));
    assert!(took(&nudged).as_secs() <= 16);
    assert_eq!(source.world().log("t", 0).records().count(), 2);
}

#[test]
fn waiting_polls_a_witness_and_does_not_read_again() {
    let source = cluster(1, 1, &[]);
    write(&source, 0, &ALICE_AND_BOB);
    let (once, long) = (at_once(), waiting(600));
    let fetched = [&once, &long].map(|options| {
        run(&source, &compacted(), options);
        options.check.budget.progress.fetched_bytes.load(Relaxed)
    });
    assert!(fetched[0] > 0 && fetched[0] == fetched[1], "{fetched:?}");
}

#[test]
fn a_nudge_waits_until_the_roll_is_due() {
    let source = cluster(2, 1, &[("max.compaction.lag.ms", "20000")]);
    write(&source, 0, &ALICE_AND_BOB);
    write(&source, 1, &["unique=1"]);
    let report = run(&source, &compacted(), &nudging(60));
    assert_eq!((report.outcome(), report.nudges[0].markers), (Outcome::Passed, 1));
    assert_eq!(source.world().log("t", 1).high_watermark(), 1);
}

#[test]
fn a_nudge_that_cannot_help_in_time_fails_at_once_with_the_setting_to_change() {
    for (settings, said) in [
        (&[][..], "max.compaction.lag.ms=1000"),
        (&[("max.compaction.lag.ms", "120000")], "max.compaction.lag.ms=1000"),
        (&[("cleanup.policy", "delete")], "cleanup.policy="),
        (&[("cleanup.policy", "compact,delete"), SHORT_LAG], "--force"),
    ] {
        let source = cluster(1, 1, settings);
        write(&source, 0, &ALICE_AND_BOB);
        let report = run(&source, &compacted(), &nudging(60));
        assert!(report.outcome() > Outcome::Unknown && took(&report).is_zero(), "{settings:?}");
        let commands: Vec<_> = report.nudges[0].fix.iter().map(crate::output::shell::command).collect();
        let told = format!("{:?} {commands:?}", report.nudges[0].gave_up);
        assert!(told.contains(said), "{told}");
        assert_eq!(source.world().log("t", 0).high_watermark(), 3);
    }
}

#[test]
fn a_topic_with_nothing_to_compact_proves_nothing() {
    let source = cluster(1, 1, &[SHORT_LAG]);
    write(&source, 0, &["alice=paid"]);
    source.world().write("t", 0, |log| {
        log.append_transactional(1, [NewRecord::new("bob", "aborted")]).and_then(|_| log.abort(1)).unwrap()
    });
    let report = run(&source, &compacted(), &nudging(60));
    assert_eq!((report.outcome(), codes(&report)), (Outcome::Failed, vec!["nothing-was-compacted"]));
    assert!(took(&report).is_zero());
    let lenient =
        Assertions { compacted: Some(Compacted { allow_no_removal: true }), ..Assertions::default() };
    assert_eq!(run(&source, &lenient, &at_once()).outcome(), Outcome::Passed);
}

#[test]
fn a_busy_topic_passes_on_what_lay_below_the_fence() {
    let source = cluster(1, 1, &[SHORT_LAG]);
    write(&source, 0, &ALICE_AND_BOB);
    source.before_each_read(|world| world.write("t", 0, |log| apply(log, &["hot=1", "hot=2"])));
    let report = run(&source, &compacted(), &waiting(60));
    assert_eq!(report.outcome(), Outcome::Passed);
    assert!(report.check.topics[0].counts.superseded > 0);
}

#[test]
fn a_follower_whose_cleaner_is_stuck_does_not_pass() {
    let source = cluster(1, 2, &[SHORT_LAG]);
    write(&source, 0, &ALICE_AND_BOB);
    source.world().replica("t", 0, 2).set_stalled(true);
    let mut options = nudging(60);
    options.check.grace = 10_000;
    let report = run(&source, &compacted(), &options);
    assert_eq!((report.outcome(), finding(&report, "not-compacted").broker), (Outcome::Failed, Some(2)));
    assert!(finding(&report, "not-compacted").message.contains("cleaner-stalled"));
}

#[test]
fn a_stall_is_named_without_a_wait_as_check_names_it() {
    let source = cluster(1, 1, &[SHORT_LAG]);
    write(&source, 0, &ALICE_AND_BOB);
    source.world().replica("t", 0, 1).set_stalled(true);
    source.sleep(Duration::from_secs(2));
    source.world().write("t", 0, Log::nudge).unwrap();
    source.sleep(Duration::from_secs(3_600));
    let report = run(&source, &compacted(), &at_once());
    assert!(finding(&report, "not-compacted").message.contains("cleaner-stalled"));
}

#[test]
fn a_writer_does_not_hide_a_stall_from_a_wait() {
    let source = cluster(1, 1, &[SHORT_LAG]);
    write(&source, 0, &ALICE_AND_BOB);
    source.world().replica("t", 0, 1).set_stalled(true);
    source.sleep(Duration::from_secs(2));
    source.world().write("t", 0, Log::nudge).unwrap();
    let mut written_at = source.now();
    source.before_each_read(move |world| {
        if world.now() >= written_at + 5_000 {
            written_at = world.now();
            world.write("t", 0, |log| log.put(written_at.to_string(), "v")).unwrap();
        }
    });
    let mut options = waiting(60);
    options.check.grace = 50_000;
    let report = run(&source, &compacted(), &options);
    assert_eq!(finding(&report, "cleaner-stalled").severity, crate::model::Severity::Error);
}

#[test]
fn a_partial_read_never_passes() {
    let source = cluster(1, 2, &[SHORT_LAG]);
    write(&source, 0, &ALICE_AND_BOB);
    assert_eq!(run(&source, &compacted(), &nudging(60)).outcome(), Outcome::Passed);
    source.world().stop_broker(2);
    let report = run(&source, &compacted(), &waiting(30));
    assert_eq!((report.outcome(), report.check.is_complete()), (Outcome::Unknown, false));
}
