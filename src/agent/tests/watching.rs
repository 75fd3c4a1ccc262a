//! What only time shows: passes that move no bound, stalls, and hung transactions.

use super::*;

const STALLED: &str = "cleaner-stalled";

fn stalled_topic(rig: &Rig) {
    rig.create("t", 1, &FAST);
    rig.world().write("t", 0, |log| log.set_stalled(true));
    rig.write("t", 0, &[("a", "1"), ("a", "2")]);
}

#[test]
fn a_pass_is_noticed_although_no_bound_moves() {
    let mut rig = Rig::new(|_| {});
    rig.create("t", 1, &FAST);
    rig.write("t", 0, &[("a", "1"), ("a", "2")]);
    rig.roll("t", 0);
    rig.round();
    assert_eq!(rig.codes("t"), ["awaiting-cleaner"]);
    rig.rounds(1);
    assert_eq!(rig.metric("superseded_records", ""), Some(0.0));
}

#[test]
fn so_is_one_that_only_stamps_or_drops_a_tombstone() {
    let mut rig = Rig::new(|_| {});
    rig.create("t", 1, &FAST);
    rig.write("t", 0, &[("a", "-")]);
    rig.roll("t", 0);
    rig.round();
    assert_eq!(rig.metric("tombstones", "unstamped"), Some(1.0));
    rig.rounds(1);
    assert_eq!(rig.metric("tombstones", "retained"), Some(1.0));
    rig.rounds(15);
    assert_eq!(rig.metric("tombstones", "expired"), Some(1.0));
    assert!((300.0..360.0).contains(&rig.metric("tombstone_lag_seconds", "").unwrap()));

    rig.roll("t", 0);
    rig.round();
    rig.rounds(1);
    assert_eq!(
        (rig.metric("tombstones", ""), rig.metric("tombstone_lag_seconds", "")),
        (Some(0.0), Some(0.0))
    );
}

#[test]
fn a_stall_takes_the_whole_grace_on_an_idle_partition_and_on_a_busy_one() {
    for is_busy in [false, true] {
        let mut rig = Rig::new(|_| {});
        stalled_topic(&rig);
        rig.roll("t", 0);
        rig.round();
        for minute in 1..=16 {
            assert!(minute > 14 || !rig.codes("t").contains(&STALLED), "minute {minute}");
            is_busy.then(|| rig.roll("t", 0));
            rig.rounds(1);
        }
        assert_eq!(rig.metric("findings", "code=\"cleaner-stalled\",severity=\"error\""), Some(1.0));
        rig.world().write("t", 0, |log| log.set_stalled(false));
        rig.rounds(1);
        assert_eq!(rig.metric("superseded_records", ""), Some(0.0));
    }
}

#[test]
fn a_stall_shows_in_a_busy_log_that_waits_for_its_read() {
    let mut rig = Rig::new(|_| {});
    stalled_topic(&rig);
    rig.roll("t", 0);
    rig.round();
    for _ in 0..16 {
        rig.roll("t", 0);
        rig.world().run_for(MINUTE);
        rig.list.round();
    }
    assert_eq!((rig.codes("t"), rig.metric("partitions", "behind")), (vec![STALLED], Some(1.0)));
}

#[test]
fn time_in_the_active_segment_is_no_part_of_a_stall() {
    let mut rig = Rig::new(|_| {});
    stalled_topic(&rig);
    rig.rounds(70);
    rig.roll("t", 0);
    rig.rounds(3);
    assert_eq!(rig.codes("t"), ["awaiting-cleaner"]);
}

#[test]
fn a_value_that_was_seen_to_outlive_max_stale_is_an_error_although_no_pass_is_due() {
    let mut rig = Rig::new(|config| config.check.max_stale = Some(600_000));
    rig.create("t", 1, &[]);
    rig.write("t", 0, &[("a", "1"), ("a", "2")]);
    rig.world().advance(60 * MINUTE);
    let stale =
        |rig: &Rig, severity| rig.metric("findings", &format!("stale-too-long\",severity=\"{severity}"));
    rig.rounds(10);
    assert_eq!(stale(&rig, "warning"), Some(1.0));
    rig.rounds(2);
    assert_eq!(stale(&rig, "error"), Some(1.0));
}

#[test]
fn time_out_of_sight_is_no_part_of_a_stall() {
    let mut rig = Rig::new(|_| {});
    rig.create("t", 1, &FAST);
    rig.write("t", 0, &[("a", "1"), ("a", "2")]);
    rig.roll("t", 0);
    rig.round();
    rig.world().stop_broker(1);
    rig.rounds(30);
    rig.world().start_broker(1);
    rig.round();
    assert_eq!(rig.codes("t"), ["awaiting-cleaner"]);
}

#[test]
fn short_transactions_neither_hide_a_stall_nor_pass_for_hung() {
    let mut rig = Rig::new(|_| {});
    stalled_topic(&rig);
    for minute in 0..18 {
        let event_time = rig.world().now() - 3_600_000;
        rig.roll("t", 0);
        let record = NewRecord::new(format!("k{minute}"), "v").at(event_time);
        rig.world().write("t", 0, |log| log.append_transactional(7, [record])).unwrap();
        rig.rounds(1);
        assert!(!rig.codes("t").contains(&"hung-transaction"));
        rig.world().write("t", 0, |log| log.commit(7)).unwrap();
    }
    assert!(rig.codes("t").contains(&STALLED));
}

#[test]
fn a_transaction_that_stays_open_beside_writers_is_hung() {
    let mut rig = Rig::new(|_| {});
    rig.create("t", 1, &FAST);
    rig.world().write("t", 0, |log| log.append_transactional(7, [NewRecord::new("k", "v")])).unwrap();
    for minute in 1..=17 {
        rig.roll("t", 0);
        rig.rounds(1);
        assert!(minute > 14 || rig.codes("t").is_empty());
    }
    assert_eq!(rig.codes("t"), ["hung-transaction"]);
}

#[test]
fn event_time_is_no_age_once_the_agent_has_seen_the_writes() {
    let mut rig = Rig::new(|config| config.check.max_stale = Some(600_000));
    rig.create("t", 1, &[]);
    let write = |rig: &Rig, key| {
        let last_year = rig.world().now() - 365 * 86_400_000;
        let versions = [0, 1].map(|later| NewRecord::new(key, "v").at(last_year + later));
        rig.world().write("t", 0, |log| log.append(versions)).unwrap();
    };
    let stale = |rig: &Rig| {
        ["warning", "error"].map(|own| rig.metric("findings", &format!("too-long\",severity=\"{own}")))
    };
    write(&rig, "before");
    rig.round();
    assert_eq!(stale(&rig), [Some(1.0), None]);
    rig.world().advance(Duration::from_secs(1));
    write(&rig, "watched");
    rig.rounds(9);
    assert_eq!(stale(&rig), [None, None]);
    assert!(
        rig.metric("oldest_superseded_timestamp_seconds", "").unwrap() * 1e3
            >= (rig.world().now() - 600_000) as f64
    );
    rig.rounds(2);
    assert_eq!(stale(&rig), [None, Some(1.0)]);
}
