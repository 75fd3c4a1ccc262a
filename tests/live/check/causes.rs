//! Each cause that lies in a topic, and its printed fix.

use super::*;

#[test]
fn the_tutorial_never_compacts_until_its_fix_is_applied() {
    let topic = shared().topic("customer-state").create();
    topic.write_each([put("alice", "free"), put("bob", "free"), put("alice", "paid")]);

    let outcome = checked(&topic).exits(0);
    let finding = only_cause(&outcome, "active-segment", 1, "info");
    assert_eq!(outcome.json()["topics"][0]["verdict"], "waiting");
    assert_eq!((&finding["clears"], &finding["keys"][0]["key"]), (&json!("needs-write"), &json!("alice")));
    assert_eq!(partition(&outcome)["cleaner_point"], json!({"min": 0, "max": 0}));

    let table = topic.cleanpoint("check").run().exits(0).prints("Waiting will not help").stdout;
    assert!(table.starts_with("WAITING"), "{table}");
    assert!(table.lines().all(|line| line.chars().count() <= 100) && !table.contains('\x1b'), "{table}");

    apply_fix(&finding);
    becomes_clean(&topic);
    assert_eq!(topic.counts().records, 2);
}

#[test]
fn policy_delete_is_an_error() {
    let topic = shared().topic("policy").fast().set("cleanup.policy", "delete").create();
    topic.write([keyless("lost")]);
    write_closed_duplicate(&topic, now_ms());

    let outcome = checked(&topic).exits(1);
    assert_eq!(outcome.finding("null-key")["count"], 1);
    apply_fix(&only_cause(&outcome, "policy-not-compact", 1, "error"));
    becomes_clean(&topic);
}

#[test]
fn one_delete_in_a_large_clean_log_waits_for_the_ratio() {
    let topic = shared().topic("ratio").fast().set("min.cleanable.dirty.ratio", 0.5).create();
    let start = now_ms() - HOUR;
    topic.write((0..501).map(|i| put(format!("key-{}", i % 500), "value").at(start)));
    topic.write([delete("key-7").at(start + 1_000)]);
    eventually(PATIENCE, "the first segment is cleaned", || topic.counts().records == 501);
    topic.write([put("z", "1").at(start + 2_000)]);

    let outcome = checked(&topic).exits(0);
    let finding = only_cause(&outcome, "dirty-ratio", 1, "info");
    assert_eq!(finding["clears"], "needs-write");
    assert_eq!(partition(&outcome)["cleaner_point"], json!({"min": 501, "max": 501}));
    assert!(
        partition(&outcome)["dirty_ratio"]["max"].as_f64().is_some_and(|ratio| ratio > 0.0 && ratio < 0.02)
    );

    let late = topic.cleanpoint("check").args(["--max-stale", "30m"]).json().run().exits(0);
    let late = late.finding("stale-too-long");
    assert_eq!((&late["count"], &late["severity"]), (&json!(1), &json!("warning")), "it is only dated so");
    topic.cleanpoint("check").args(["--max-stale", "2h", "--fail-on", "warning"]).run().exits(0);

    apply_fix(&finding);
    becomes_clean(&topic);
}

#[test]
fn the_minimum_lag_names_its_end() {
    let topic = shared().topic("min-lag").fast().set("min.compaction.lag.ms", HOUR).create();
    let start = now_ms() - 5_000;
    write_closed_duplicate(&topic, start);

    let finding = only_cause(&checked(&topic).exits(0), "min-lag", 1, "info");
    let end: jiff::Timestamp = finding["not_before"].as_str().unwrap().parse().unwrap();
    assert_eq!((end.as_millisecond(), &finding["clears"]), (start + HOUR, &json!("by-itself")));
    apply_fix(&finding);
    becomes_clean(&topic);
}

#[test]
fn a_future_timestamp_holds_a_closed_segment_within_the_lag() {
    let topic = shared().topic("future-lag").fast().set("min.compaction.lag.ms", 1).create();
    write_closed_duplicate(&topic, now_ms() + HOUR / 2);

    let finding = only_cause(&checked(&topic).exits(0), "future-timestamp", 1, "warning");
    topic.cleanpoint("check").args(["--fail-on", "warning"]).run().exits(1);
    apply_fix(&finding);
    becomes_clean(&topic);
}

#[test]
fn a_future_timestamp_keeps_the_active_segment_from_rolling() {
    let topic = shared().topic("future-start").fast().create();
    topic.write([put("a", "1").at(now_ms() + HOUR / 2)]);
    topic.write([put("a", "2")]);
    topic.tick(0);

    let finding = || only_cause(&checked(&topic).exits(0), "future-timestamp", 1, "warning");
    assert_eq!(finding()["fix"][0]["command"], Value::Null, "under 1 MiB no setting helps");
    topic.write_each(["x", "y"].map(|key| put(key, vec![b'v'; 600_000])));
    apply_fix(&finding());
    eventually(PATIENCE, "the next write rolls it", || {
        topic.tick(0);
        topic.counts().superseded == 0
    });
    becomes_clean(&topic);
}

#[test]
fn records_behind_an_open_transaction_are_counted_and_wait_for_it() {
    let topic = shared().topic("open").fast().create();
    let writer = topic.transactional_writer();
    writer.begin();
    writer.write([put("undecided", "1")]);
    write_closed_duplicate(&topic, now_ms());

    let outcome = topic.cleanpoint("check").json().run().exits(0);
    let finding = only_cause(&outcome, "open-transaction", 1, "info");
    let read = partition(&outcome);
    assert_eq!([&read["records"], &read["undecided_records"], &read["last_stable"]], [3, 1, 0]);
    apply_fix(&finding);
    writer.commit();
    eventually(PATIENCE, "the commit is readable", || topic.counts().live_keys == 3);
    becomes_clean(&topic);
}

#[test]
fn a_log_with_no_trace_of_a_pass_is_undetermined() {
    let topic = shared().topic("undetermined").fast().set("min.cleanable.dirty.ratio", 0.5).create();
    let start = now_ms() - HOUR;
    topic.write((0..500).map(|i| put(format!("key-{i}"), "value").at(start)));
    topic.write([put("key-7", "new").at(start + 1_000)]);
    let checkpoint = shared().data_dir(1).join("cleaner-offset-checkpoint");
    eventually(PATIENCE, "a pass has removed nothing", || {
        std::fs::read_to_string(&checkpoint).is_ok_and(|text| text.contains(&format!("{} 0 500", topic.name)))
    });
    topic.write([put("z", "1").at(start + 2_000)]);

    let outcome = checked(&topic).exits(0);
    assert_eq!(partition(&outcome)["cleaner_point"], json!({"min": 0, "max": 500}));
    apply_fix(&only_cause(&outcome, "undetermined", 1, "info"));
    becomes_clean(&topic);
}
