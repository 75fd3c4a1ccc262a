use crate::support::*;

#[test]
fn the_demo_tells_every_story_within_100_columns_and_exits_0() {
    let run = cleanpoint(["demo"]).run().exits(0);
    assert!(run.stdout.lines().all(|line| line.chars().count() <= 100) && !run.stdout.contains('\x1b'));
    run.prints("active-segment").prints("sensor_data").prints("1 expired").prints("cleaner-stalled");
}

#[test]
fn one_story_can_be_picked() {
    let run = cleanpoint(["demo", "tombstone"]).run().exits(0).prints("accounts");
    assert!(!run.stdout.contains("customer-state"));
    cleanpoint(["demo", "nothing"]).run().exits(2).complains("tutorial");
}
