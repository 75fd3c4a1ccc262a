//! Which topics are read, and how many of them are shown.

use super::*;

fn names(outcome: &Outcome) -> Vec<String> {
    let topics = outcome.json()["topics"].as_array().unwrap().clone();
    topics.iter().map(|topic| topic["name"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn topics_are_found_by_policy_and_by_name() {
    let prefix = unique_name("found");
    let topic = |name: &str, policy| {
        shared().topic("").named(&format!("{prefix}-{name}")).set("cleanup.policy", policy).create().name
    };
    let (a, b, changelog) = (topic("a", "compact"), topic("b", "compact"), topic("join-changelog", "delete"));
    let events = topic("events", "delete");
    let check = |args: &[&str]| shared().cleanpoint("check").args(args).json().run();
    let all = format!("{prefix}-.*");

    let found = check(&["--include", &all, "--fail-on", "warning"]).exits(0);
    assert_eq!(names(&found), [a.clone(), b.clone(), changelog]);
    assert_eq!(found.finding("policy-not-compact")["severity"], "info");
    assert_eq!(names(&check(&["--include", &all, "--exclude", ".*-(b|changelog)"]).exits(0)), [a.as_str()]);
    assert_eq!(names(&check(&["-t", &events, "-t", &b]).exits(1)), [b, events.clone()]);

    check(&["--include", &events]).exits(2).complains("Name one with -t");
    check(&["-t", &format!("{a}x")]).exits(2).complains(&format!("Did you mean {a}?"));
    check(&["-t", &a, "-p", "3"]).exits(2).complains("has no partition 3");
}

#[test]
fn healthy_partitions_fold_and_keys_cannot_drive_the_terminal() {
    let topic = shared().topic("wide").partitions(60).create();
    topic.write((0..60).map(|i| put(format!("key-{i}"), "1").partition(i)));
    topic.write(["1", "2"].map(|value| put("\x1b]0;owned\x07\u{202e}", value).partition(7)));
    topic.write(["1", "2"].map(|value| put("two\nlines\u{9b}", value).partition(7)));

    let table = topic.cleanpoint("check").run().exits(0).prints("partitions 0-6, 8-59: 59 records").stdout;
    assert!(table.lines().count() < 35 && !table.contains(['\x1b', '\x07', '\u{202e}', '\u{9b}']), "{table}");
    let json = checked(&topic).stdout;
    assert!(!json.contains(['\x1b', '\u{202e}', '\u{9b}']), "{json}");

    let coloured = topic.cleanpoint("check").env("CLICOLOR_FORCE", "1").run();
    assert!(coloured.stdout.contains("\x1b[") && !coloured.stdout.contains("\x1b]"));
    assert_eq!(topic.cleanpoint("check").env("CLICOLOR_FORCE", "1").env("NO_COLOR", "1").run().stdout, table);
}
