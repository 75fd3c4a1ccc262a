use crate::support::*;

fn is_plain_and_narrow(text: &str) -> bool {
    text.lines().all(|line| line.chars().count() <= 100) && !text.contains('\x1b')
}

#[test]
fn the_tour_finds_and_fixes_each_fault_in_two_screens() {
    let run = cleanpoint(["demo"]).run().exits(0);
    assert!(is_plain_and_narrow(&run.stdout) && run.stdout.lines().count() <= 85, "{run}");
    let run = run.prints("cleaner-stalled").prints("cleanpoint compact -t TOPIC").prints("DONE     sessions");
    run.prints(r#"key {"id":407}"#)
        .prints("Wrote 1 tombstone.")
        .prints("PASSED   customers")
        .prints("delete-not-copied");
}

#[test]
fn the_stories_can_all_be_told() {
    let run = cleanpoint(["demo", "--all"]).run().exits(0);
    assert!(is_plain_and_narrow(&run.stdout), "{run}");
    run.prints("active-segment").prints("sensor_data").prints("1 expired").prints("cleaner-stalled");
}

#[test]
fn one_story_can_be_picked() {
    let run = cleanpoint(["demo", "tombstone"]).run().exits(0).prints("accounts");
    assert!(!run.stdout.contains("customer-state"));
    cleanpoint(["demo", "nothing"]).run().exits(2).complains("tutorial");
}
