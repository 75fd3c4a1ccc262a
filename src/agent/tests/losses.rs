//! What comparing a log with the memory of it finds, and what it must not.

use super::*;

const BRIEF_TOMBSTONES: [(&str, &str); 3] = [FAST[0], FAST[1], ("delete.retention.ms", "120000")];

pub(super) fn losses(rig: &Rig) -> [f64; 2] {
    ["keys_lost", "keys_resurrected"].map(|name| rig.metric(name, "").unwrap())
}

fn is_unverified(rig: &Rig) -> bool {
    rig.status().not_checked.iter().any(|entry| entry.what == "lost keys")
}

/// Writes until the tombstones of partition 0 have expired and gone.
fn expire(rig: &mut Rig, partition: i32) {
    for _ in 0..6 {
        rig.roll("t", partition);
        rig.rounds(1);
    }
}

#[test]
fn a_pass_that_takes_a_latest_value_is_a_loss_and_a_sound_one_is_verified() {
    let mut rig = Rig::new(|_| {});
    rig.create("t", 1, &FAST);
    for (lost, expected) in [(&[][..], 0.0), (&[2, 5], 2.0)] {
        rig.write("t", 0, &[("a", "1"), ("a", "2"), (&format!("b{expected}"), "1")]);
        rig.roll("t", 0);
        rig.round();
        rig.world().write("t", 0, |log| log.lose(lost));
        rig.rounds(1);
        assert_eq!(losses(&rig), [expected, 0.0]);
    }
    assert_eq!((rig.codes("t"), rig.metric("verified_passes_total", "")), (vec!["key-lost"], Some(2.0)));
    let message = &rig.status().topics[0].report.findings[0].message;
    assert!(message.contains("2 keys") && message.contains("offsets 2, 5."), "{message}");
}

#[test]
fn a_log_that_shrinks_is_compared_although_it_had_nothing_to_compact() {
    let mut rig = Rig::new(|_| {});
    rig.world().disk_bytes = Some(1 << 30);
    rig.create("t", 1, &[]);
    rig.write("t", 0, &[("a", "1"), ("b", "1")]);
    rig.rounds(2);
    rig.world().write("t", 0, |log| log.lose(&[0]));
    rig.rounds(1);
    assert_eq!(losses(&rig), [1.0, 0.0]);
}

#[test]
fn a_follower_that_missed_a_tombstone_resurrects_the_key_once_however_often_it_leads() {
    let mut rig = Rig::new(|_| {});
    rig.world().create_topic("t", 1, 2, &BRIEF_TOMBSTONES).unwrap();
    rig.write("t", 0, &[("a", "1")]);
    rig.world().stop_broker(2);
    rig.write("t", 0, &[("a", "-")]);
    expire(&mut rig, 0);
    assert_eq!(rig.metric("tombstones", ""), Some(0.0));
    rig.world().start_broker(2);
    for leader in [2, 1, 2] {
        rig.world().move_leader("t", 0, leader);
        rig.rounds(1);
        assert_eq!((losses(&rig), rig.codes("t")), ([0.0, 1.0], vec!["key-resurrected"]));
    }
}

#[test]
fn an_unclean_election_loses_values_and_deletes_whether_or_not_the_offsets_are_used_again() {
    for writes_on in [false, true] {
        let mut rig = Rig::new(|_| {});
        rig.world().create_topic("t", 1, 2, &[]).unwrap();
        rig.write("t", 0, &[("a", "1"), ("b", "1")]);
        rig.world().lag_broker(2);
        rig.write("t", 0, &[("a", "2"), ("b", "-"), ("c", "1"), ("d", "1")]);
        rig.round();
        rig.world().stop_broker(1);
        rig.world().move_leader("t", 0, 2);
        writes_on.then(|| rig.write("t", 0, &[("w", "1"), ("x", "1"), ("d", "2"), ("y", "1"), ("z", "1")]));
        rig.rounds(2);
        assert_eq!(losses(&rig), [if writes_on { 2.0 } else { 3.0 }, 1.0]);
    }
}

#[test]
fn a_tombstone_that_came_and_went_unseen_is_no_loss_and_no_verified_pass() {
    let mut rig = Rig::new(|_| {});
    rig.create("t", 1, &BRIEF_TOMBSTONES);
    rig.write("t", 0, &[("a", "1")]);
    rig.round();
    rig.write("t", 0, &[("a", "-")]);
    for _ in 0..6 {
        rig.roll("t", 0);
        rig.world().run_for(MINUTE);
    }
    rig.round();
    assert_eq!((losses(&rig), rig.metric("live_keys", "")), ([0.0; 2], Some(6.0)));
    assert!(is_unverified(&rig) && rig.metric("verified_passes_total", "") == Some(0.0));
}

#[test]
fn retention_is_no_loss_even_across_an_election() {
    let mut rig = Rig::new(|_| {});
    rig.create("t", 1, &[FAST[0], ("cleanup.policy", "compact,delete"), ("retention.ms", "60000")]);
    rig.write("t", 0, &[("a", "1")]);
    rig.round();
    rig.world().run_for(10 * MINUTE);
    rig.world().set("t", "cleanup.policy", "compact").unwrap();
    rig.world().move_leader("t", 0, 1);
    rig.rounds(1);
    assert_eq!(
        (losses(&rig), rig.metric("live_keys", ""), is_unverified(&rig)),
        ([0.0; 2], Some(0.0), false)
    );
}

#[test]
fn a_delete_is_timed_until_no_replica_has_its_value() {
    let mut rig = Rig::new(|config| config.check.all_replicas = true);
    rig.world().create_topic("t", 1, 2, &FAST).unwrap();
    rig.world().replica("t", 0, 2).set_stalled(true);
    rig.write("t", 0, &[("a", "1"), ("b", "1")]);
    rig.round();
    rig.write("t", 0, &[("a", "-"), ("b", "-"), ("never-written", "-")]);
    rig.roll("t", 0);
    rig.round();
    let seen_at = rig.world().now() as f64 / 1e3;
    rig.rounds(11);
    assert_eq!(
        (rig.metric("pending_erasures", ""), rig.metric("erasure_seconds_count", "")),
        (Some(2.0), Some(0.0))
    );
    assert_eq!(rig.metric("oldest_pending_erasure_timestamp_seconds", ""), Some(seen_at));
    rig.world().replica("t", 0, 2).set_stalled(false);
    rig.rounds(1);
    assert_eq!(
        (rig.metric("pending_erasures", ""), rig.metric("erasure_seconds_sum", "")),
        (Some(0.0), Some(2.0 * 720.0))
    );
    let within =
        ["600", "3600", "+Inf"].map(|bound| rig.metric("erasure_seconds_bucket", &format!("le=\"{bound}\"")));
    assert_eq!(within, [Some(0.0), Some(2.0), Some(2.0)]);
}

#[test]
fn a_missed_delete_stays_a_finding_until_its_value_is_gone() {
    for (deep, stray_key, code) in [(false, "a", "key-split"), (true, "\"a\"", "lookalike-key")] {
        let mut rig = Rig::new(|config| config.check.deep = deep);
        rig.create("t", 2, &[&BRIEF_TOMBSTONES[..], &[("message.timestamp.type", "LogAppendTime")]].concat());
        rig.write("t", 0, &[("a", "1")]);
        rig.rounds(1);
        rig.write("t", 1, &[(stray_key, "-")]);
        expire(&mut rig, 1);
        assert_eq!(rig.metric("tombstones", ""), Some(0.0));
        assert_eq!(rig.metric("findings", &format!("{code}\",severity=\"error")), Some(1.0));
        rig.write("t", 0, &[("a", "-")]);
        rig.rounds(1);
        assert!(!rig.codes("t").contains(&code));
    }
}
