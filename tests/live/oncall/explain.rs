use serde_json::{Value, json};

use crate::support::*;

fn explain(topic: &Topic, key: &str) -> Outcome {
    topic.cleanpoint("explain").arg(key).json().run()
}

/// The status, the cause, the states of the key's records, and the findings with their counts.
fn story(outcome: &Outcome) -> Value {
    let report = outcome.json();
    let list = |field: &str, pick: fn(&Value) -> Value| {
        report[field].as_array().unwrap().iter().map(pick).collect::<Vec<_>>()
    };
    let findings = list("findings", |finding| json!([finding["code"], finding["count"]]));
    json!([report["status"], report["cause"], list("records", |record| record["state"].clone()), findings])
}

#[test]
fn each_kind_of_miss_is_told_in_one_screen() {
    let topic = shared().topic("customers").partitions(3).create();
    let keys = ["fine", "waiting", "split", "quoted", "fake", "aborted-delete", "undecided-delete"];
    topic.write(keys.map(|key| put(key, "secret")));
    topic.write([
        put("waiting", "secret"),
        delete("waiting"),
        delete("\"quoted\""),
        put("fake", "null"),
        delete("only"),
    ]);
    topic.write([delete("split").partition(2)]);
    let writer = topic.transactional_writer();
    writer.begin();
    writer.write([delete("aborted-delete"), put("aborted-value", "secret")]);
    writer.abort();
    writer.begin();
    writer.write([delete("undecided-delete")]);

    for (key, status, expected) in [
        ("fine", 0, json!(["live", "not-deleted", ["latest"], []])),
        ("nobody", 0, json!(["absent", null, [], []])),
        ("only", 0, json!(["tombstone-only", "tombstone", ["latest"], []])),
        (
            "waiting",
            0,
            json!([
                "pending",
                "active-segment",
                ["superseded", "superseded", "latest"],
                [["active-segment", 2]]
            ]),
        ),
        ("split", 0, json!(["live", "key-split", ["latest", "latest"], [["key-split", 1]]])),
        ("quoted", 1, json!(["live", "lookalike-key", ["latest"], [["lookalike-key", 1]]])),
        (
            "fake",
            0,
            json!([
                "live",
                "fake-tombstone",
                ["superseded", "latest"],
                [["active-segment", 1], ["fake-tombstone", 1]]
            ]),
        ),
        ("aborted-delete", 0, json!(["live", "aborted-delete", ["latest", "aborted"], []])),
        ("aborted-value", 0, json!(["pending", "aborted-value", ["aborted"], []])),
        (
            "undecided-delete",
            0,
            json!(["live", "open-transaction", ["latest", "undecided"], [["open-transaction", 0]]]),
        ),
    ] {
        let outcome = explain(&topic, key).exits(status);
        assert_eq!(story(&outcome), expected, "{key}");
        let screen = topic.cleanpoint("explain").arg(key).run().exits(status).stdout;
        assert!(
            screen.lines().count() <= 50 && screen.lines().all(|line| line.chars().count() <= 100),
            "{screen}"
        );
        assert!(!screen.contains("secret") && !outcome.stdout.contains("secret"), "values stay hidden");
        println!("{screen}");
    }
    topic.cleanpoint("explain").args(["fine", "--show-values"]).run().prints("secret");
    topic
        .cleanpoint("explain")
        .arg("quoted")
        .run()
        .prints("from byte 0 it has 0x2271756f74656422 in place of 0x71756f746564");

    apply_fix(&explain(&topic, "split").finding("key-split"));
    assert_eq!(explain(&topic, "split").exits(0).json()["status"], "pending");
}

#[test]
fn a_transaction_that_holds_a_delete_back_is_named() {
    let topic = shared().topic("blocked").fast().create();
    let writer = topic.transactional_writer();
    writer.begin();
    writer.write([put("other", "1")]);
    topic.write([put("k", "1"), delete("k")]);
    topic.tick(0);
    let outcome = explain(&topic, "k").exits(0);
    assert_eq!(
        story(&outcome),
        json!(["pending", "open-transaction", ["superseded", "latest"], [["open-transaction", 1]]])
    );
    assert!(outcome.finding("open-transaction")["message"].as_str().unwrap().contains("at offset 0"));

    writer.commit();
    eventually(PATIENCE, "the value goes", || explain(&topic, "k").json()["status"] == "tombstone-only");
}
