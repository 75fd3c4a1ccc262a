//! `check` on states that are planted on a real broker.

mod brokers;
mod bytes;
mod causes;
mod healthy;
mod reading_ahead;
mod selection;
mod transactions;

use serde_json::{Value, json};

use crate::support::*;

const HOUR: i64 = 3_600_000;

/// The JSON of a check whose counts equal those of an rdkafka consumer.
#[track_caller]
fn checked(topic: &Topic) -> Outcome {
    let outcome = topic.cleanpoint("check").json().run();
    assert_eq!(Counts::reported(&outcome.json()["topics"][0]), topic.counts(), "{}", outcome.stdout);
    outcome
}

fn partition(outcome: &Outcome) -> Value {
    outcome.json()["topics"][0]["partitions"][0].clone()
}

/// Asserts that all superseded records have this cause, and gives its finding.
#[track_caller]
fn only_cause(outcome: &Outcome, code: &str, count: u64, severity: &str) -> Value {
    assert_eq!(partition(outcome)["superseded_by_cause"], json!({ code: count }), "{}", outcome.stdout);
    let finding = outcome.finding(code);
    assert_eq!((&finding["count"], &finding["severity"]), (&json!(count), &json!(severity)));
    finding
}

#[track_caller]
fn becomes_clean(topic: &Topic) {
    eventually(PATIENCE, "the superseded records go", || topic.counts().superseded == 0);
    let outcome = checked(topic).exits(0);
    assert_eq!(outcome.json()["topics"][0]["verdict"], "clean", "{}", outcome.stdout);
}

/// One key twice in a closed segment, and another in the active one, in a topic that rolls by time.
fn write_closed_duplicate(topic: &Topic, at: i64) {
    topic.write([put("a", "1").at(at), put("a", "2").at(at)]);
    topic.write([put("z", "1").at(at + 1_000)]);
}
