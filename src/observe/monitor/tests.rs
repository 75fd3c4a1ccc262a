use super::*;

const WITNESS: SpotCheck = SpotCheck::Record(3);

fn replica(broker: BrokerId) -> Replica {
    Replica { topic: "t".into(), topic_id: None, partition: 0, broker, leader_epoch: None, is_leader: true }
}

fn bounds(last_stable: Offset, high_watermark: Offset) -> Bounds {
    Bounds { log_start: 0, last_stable, high_watermark }
}

/// Ten offsets on broker 1, with the witness at offset 3.
fn baseline(read_at: Millis) -> Baseline {
    Baseline {
        replica: replica(1),
        read_at,
        bounds: bounds(10, 10),
        has_open_transaction: false,
        witness: Some(3),
        is_witness_cleanable: true,
        first_to_expire: None,
        first_unstamped: None,
    }
}

fn monitor(baseline: Baseline, outlook: Outlook) -> Monitor {
    let mut monitor = Monitor::default();
    monitor.read(baseline);
    monitor.diagnosed(outlook, 0);
    monitor
}

/// A look whose spot check, if it makes one, finds the record.
fn look(monitor: &mut Monitor, bounds: Bounds, now: Millis) -> Option<SpotCheck> {
    monitor.saw_bounds(&replica(1), bounds, now).inspect(|check| monitor.checked(*check, Ok(true), now))
}

#[test]
fn a_witness_stays_only_while_a_pass_is_due_and_its_broker_answers() {
    let mut monitor = monitor(baseline(0), Outlook::NothingDirty);
    look(&mut monitor, bounds(10, 10), 9);
    assert_eq!(monitor.shortest_stay(), None);
    monitor.diagnosed(Outlook::PassDue, 10);
    assert_eq!(look(&mut monitor, bounds(10, 10), 12), Some(WITNESS));
    monitor.unreachable(Unread { partition: 0, broker: Some(1), reason: "down".into() });
    assert!(!monitor.is_confirmed() && !monitor.wants_read());
    look(&mut monitor, bounds(10, 10), 30);
    assert_eq!(monitor.shortest_stay(), Some(2));
    monitor.read(baseline(33));
    assert_eq!((monitor.shortest_stay(), monitor.witness_first_seen), (Some(5), Some(0)));
}

#[test]
fn another_witness_or_another_broker_starts_again() {
    for next in
        [Baseline { witness: Some(4), ..baseline(9) }, Baseline { replica: replica(2), ..baseline(9) }]
    {
        let mut monitor = monitor(baseline(0), Outlook::PassDue);
        look(&mut monitor, bounds(10, 10), 8);
        monitor.read(next);
        monitor.diagnosed(Outlook::PassDue, 9);
        assert_eq!((monitor.shortest_stay(), monitor.witness_first_seen), (Some(0), Some(9)));
    }
}

#[test]
fn a_witness_that_has_gone_ends_its_stay_and_asks_for_a_read() {
    let mut monitor = monitor(baseline(0), Outlook::PassDue);
    look(&mut monitor, bounds(10, 10), 8);
    monitor.checked(WITNESS, Ok(false), 9);
    assert_eq!((monitor.change(), monitor.shortest_stay()), (Change::Cleaned, None));
    assert!(monitor.wants_read() && !monitor.is_confirmed());
}

#[test]
fn writes_outdate_the_facts_and_do_not_hide_a_stall() {
    let mut monitor = monitor(baseline(0), Outlook::PassDue);
    assert_eq!(look(&mut monitor, bounds(11, 11), 1), None, "the read that follows will tell");
    assert_eq!(look(&mut monitor, bounds(12, 12), 2), Some(WITNESS));
    assert_eq!((monitor.change(), monitor.shortest_stay()), (Change::Written, Some(2)));
    assert_eq!(monitor.current_at(), Some(0));
}

#[test]
fn a_transaction_stays_open_while_the_last_stable_offset_stands() {
    let open = Baseline { bounds: bounds(5, 10), has_open_transaction: true, witness: None, ..baseline(0) };
    let mut monitor = monitor(open, Outlook::NothingDirty);
    look(&mut monitor, bounds(5, 20), 7);
    assert_eq!((monitor.change(), monitor.shortest_stay()), (Change::Written, Some(7)));
    look(&mut monitor, bounds(15, 20), 8);
    assert_eq!((monitor.change(), monitor.shortest_stay()), (Change::TransactionEnded, None));
}

#[test]
fn spot_checks_are_as_frequent_as_a_pass_is_likely() {
    let checked_at = |outlook, followed| {
        let mut monitor = monitor(baseline(0), outlook);
        monitor.followed = followed;
        Vec::from_iter((1..=60).filter(|now| look(&mut monitor, bounds(10, 10), *now).is_some()))
    };
    assert_eq!(checked_at(Outlook::PassDue, None).len(), 60);
    assert_eq!(checked_at(Outlook::PassPossible, None), [1, 2, 4, 8, 16, 30, 32, 60]);
    assert_eq!(checked_at(Outlook::NoPass, None), [30, 60]);
    assert_eq!(checked_at(Outlook::NothingDirty, None).len(), 0);
    assert_eq!(checked_at(Outlook::NothingDirty, Some(7)).len(), 60);
}

#[test]
fn tombstones_take_turns_with_the_witness_and_a_postponed_check_comes_again() {
    let tombstones = Baseline { first_to_expire: Some((0, 5)), first_unstamped: Some(6), ..baseline(0) };
    let mut monitor = monitor(tombstones, Outlook::PassPossible);
    let checks = (1..=4).filter_map(|now| look(&mut monitor, bounds(10, 10), now));
    assert_eq!(Vec::from_iter(checks.map(SpotCheck::offset)), [5, 6, 3]);
    monitor.check_postponed();
    assert!(!monitor.is_confirmed());
    assert!(look(&mut monitor, bounds(10, 10), 5).is_some());
}

#[test]
fn a_follower_of_tails_rules_out_an_unseen_stamp_before_it_waits_for_a_due_pass() {
    let mut monitor = monitor(Baseline { first_unstamped: Some(1), ..baseline(0) }, Outlook::PassDue);
    monitor.follow_tail(None);
    let looks = [1, 2, 3].map(|now| look(&mut monitor, bounds(10, 10), now).unwrap());
    assert_eq!(looks, [SpotCheck::Tombstone { offset: 1, horizon: None }, WITNESS, WITNESS]);
}
