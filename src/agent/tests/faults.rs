//! What cannot be read stays as it was last seen, marked as old.

use super::*;
use crate::observe::Selection;

#[test]
fn a_broker_that_is_down_ages_its_own_figures_only_and_raises_no_finding() {
    let mut rig = Rig::new(|config| config.check.max_stale = Some(300_000));
    rig.world().create_topic("t", 2, 2, &[]).unwrap();
    rig.world().move_leader("t", 1, 2);
    rig.write("t", 1, &[("a", "1"), ("a", "2")]);
    rig.round();
    let last_seen = rig.metric("last_scan_timestamp_seconds", "partition=\"1\"");

    rig.world().stop_broker(2);
    rig.write("t", 0, &[("b", "1")]);
    rig.rounds(10);
    let of = |rig: &Rig, name| ["partition=\"0\"", "partition=\"1\""].map(|labels| rig.metric(name, labels));
    assert_eq!(of(&rig, "scan_complete"), [Some(1.0), Some(0.0)]);
    assert_eq!(of(&rig, "records"), [Some(1.0), Some(2.0)]);
    assert_eq!(of(&rig, "last_scan_timestamp_seconds")[1], last_seen);
    assert_eq!((rig.codes("t"), rig.metric("topics", "unknown")), (vec!["active-segment"], Some(1.0)));

    rig.world().start_broker(2);
    rig.rounds(1);
    assert_eq!(of(&rig, "scan_complete"), [Some(1.0); 2]);
    assert!(rig.codes("t").contains(&"stale-too-long"));
}

#[test]
fn a_read_that_arrives_after_its_broker_has_gone_is_marked_as_old() {
    let mut rig = Rig::new(|_| {});
    rig.create("t", 1, &[]);
    rig.write("t", 0, &[("a", "1")]);
    rig.list.round();
    let done = rig.list.plan(ReadQueue::Short).unwrap().run(rig.list.source().unwrap());
    rig.world().stop_broker(1);
    rig.list.round();
    rig.list.take_results(done);
    assert_eq!((rig.metric("records", ""), rig.metric("scan_complete", "")), (Some(1.0), Some(0.0)));
    rig.world().start_broker(1);
    rig.rounds(1);
    assert_eq!(rig.metric("scan_complete", ""), Some(1.0));
}

#[test]
fn a_partition_that_was_never_read_is_not_zero_nor_part_of_a_sum() {
    let mut rig = Rig::new(|config| config.series = crate::agent::Series::Topic);
    rig.world().create_topic("t", 2, 2, &[]).unwrap();
    rig.world().move_leader("t", 1, 2);
    rig.write("t", 0, &[("a", "1")]);
    rig.world().stop_broker(2);
    rig.round();
    assert_eq!((rig.metric("records", ""), rig.metric("scan_failed", "")), (None, Some(1.0)));
    assert!(rig.status().is_ready);
}

#[test]
fn topics_come_go_and_start_afresh() {
    let mut rig = Rig::new(|_| {});
    rig.round();
    assert_eq!(rig.metric("topics", ""), Some(0.0));
    rig.create("t", 1, &[]);
    rig.write("t", 0, &[("a", "1"), ("a", "2")]);
    rig.rounds(1);
    assert_eq!(rig.metric("superseded_records", ""), Some(1.0));

    // The same offsets, under another id.
    rig.create("t", 1, &[]);
    rig.write("t", 0, &[("a", "1"), ("b", "2")]);
    rig.rounds(1);
    assert_eq!(rig.metric("superseded_records", ""), Some(0.0));

    rig.world().delete_topic("t");
    rig.rounds(1);
    assert!(!metrics::render(&rig.status()).contains("topic=\"t\""));
}

#[test]
fn a_read_of_a_topic_that_was_recreated_meanwhile_is_dropped() {
    let mut rig = Rig::new(|_| {});
    rig.create("t", 1, &[]);
    rig.write("t", 0, &[("old", "1")]);
    rig.list.round();
    let done = rig.list.plan(ReadQueue::Short).unwrap().run(rig.list.source().unwrap());
    rig.create("t", 1, &[]);
    rig.list.round();
    rig.list.take_results(done);
    assert_eq!(rig.metric("records", ""), None);
    rig.round();
    assert_eq!(rig.metric("records", ""), Some(0.0));
}

#[test]
fn a_named_topic_that_is_missing_fails_alone() {
    let named = Selection { topics: vec!["here".into(), "gone".into()], ..Selection::default() };
    let mut rig = Rig::new(|config| config.selection = named);
    ["here", "gone"].iter().for_each(|topic| rig.create(topic, 1, &[]));
    rig.round();
    rig.world().delete_topic("gone");
    rig.rounds(1);
    assert_eq!((rig.metric("scan_complete", "gone"), rig.metric("records", "gone")), (Some(0.0), None));
    assert_eq!((rig.metric("scan_complete", "here"), rig.metric("up", "")), (Some(1.0), Some(1.0)));
}
