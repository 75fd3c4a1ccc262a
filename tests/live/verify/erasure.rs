use std::collections::BTreeMap;
use std::ops::Range;

use serde_json::json;

use super::*;

const PARTITIONS: i32 = 6;

/// Of the first 1,000 customers, those whose delete went wrong: how, and the status that it leaves.
const PLANTED: [(Range<i32>, &str, &str); 8] = [
    (900..926, "live", "key-split"),
    (926..936, "live", "fake-tombstone"),
    (936..946, "live", "fake-tombstone"),
    (946..956, "live", "lookalike-key"),
    (956..966, "live", "aborted-delete"),
    (966..976, "live", "rewritten"),
    (976..986, "pending", "active-segment"),
    (986..990, "live", "open-transaction"),
];

fn key(n: i32) -> String {
    format!("cust-{n:05}")
}

fn home(n: i32, record: Record) -> Record {
    record.partition(n % PARTITIONS)
}

fn not_gone(outcome: &Outcome) -> BTreeMap<String, (String, String)> {
    let absent = assertion(outcome, "absent");
    let text = |key: &Value, field: &str| key[field].as_str().unwrap().to_owned();
    let keys = absent["keys"].as_array().unwrap().iter().filter(|key| key["status"] != "tombstone-only");
    keys.map(|key| (text(key, "key"), (text(key, "status"), text(key, "cause")))).collect()
}

#[test]
fn of_a_thousand_deletes_exactly_the_ninety_planted_misses_are_found() {
    let topic = short_lag("erasure").partitions(PARTITIONS).create();
    let planted = |kind: usize| PLANTED[kind].0.clone();
    let deletes = |range: Range<i32>| range.map(|n| home(n, delete(key(n))));
    topic.write((0..20_000).map(|n| home(n, put(key(n), "personal data"))));
    topic.write(deletes(0..900).chain(deletes(990..1_000)));
    topic.write(planted(0).map(|n| home(n + 1, delete(key(n)))));
    topic.write(planted(1).map(|n| home(n, put(key(n), ""))));
    topic.write(planted(2).map(|n| home(n, put(key(n), "null"))));
    topic.write(planted(3).map(|n| home(n, delete(format!("\"{}\"", key(n))))));
    topic.cleanpoint("verify").args(["--wait", "2m", "--nudge"]).run().exits(0);

    // From here on nothing rolls, so the cleaner leaves the evidence alone.
    topic.alter(&[("max.compaction.lag.ms", "86400000")]);
    let writer = topic.transactional_writer();
    writer.begin();
    writer.write(deletes(planted(4)));
    writer.abort();
    topic.write(deletes(planted(5)).chain(planted(5).map(|n| home(n, put(key(n), "back again")))));
    topic.write(deletes(planted(6)));
    writer.begin();
    writer.write(deletes(planted(7)));

    let list: String = (0..1_000).map(|n| key(n) + "\r\n").collect();
    let verify = || topic.cleanpoint("verify").args(["--absent", "-"]).stdin(&list).json();
    let outcome = verify().run().exits(1);
    let expected = PLANTED
        .into_iter()
        .flat_map(|(range, status, cause)| range.map(|n| (key(n), (status.into(), cause.into()))));
    assert_eq!(not_gone(&outcome), expected.collect());
    assert_eq!(outcome.finding("still-readable")["count"], 90);
    assert_eq!(assertion(&outcome, "absent")["counts"]["tombstone-only"], 910);
    assert_eq!(
        [outcome.finding("key-split"), outcome.finding("lookalike-key")].map(|f| f["count"].clone()),
        [26, 10]
    );
    assert!(!verify().arg("--hash-keys").run().exits(1).stdout.contains("cust-"));

    writer.commit();
    topic.write(deletes(900..976));
    topic.alter(&[("max.compaction.lag.ms", "500")]);
    verify().args(["--wait", "2m", "--nudge"]).run().exits(0);
    let listed = |record: &&Stored| record.key.as_deref() < Some(key(1_000).as_bytes());
    assert!(topic.read_uncommitted().iter().filter(listed).all(|record| record.value.is_none()));
}

#[test]
fn a_value_that_no_fetch_returns_is_found_in_the_brokers_files() {
    // One batch takes one pass. A second would put its own old file in the place of the first.
    let topic = short_lag("files").set("file.delete.delay.ms", 3_600_000).create();
    topic.write([put("alice", "paid"), delete("alice")]);
    let flags = ["--absent", "-"];
    topic.cleanpoint("verify").args(flags).args(["--wait", "2m", "--nudge"]).stdin("alice").run().exits(0);
    assert!(topic.read_uncommitted().iter().all(|record| record.value.is_none()));

    let files = || cleanpoint(["verify", "-t", &topic.name, "--data-dir"]).arg(shared().data_dir(1));
    let outcome = eventually_some(PATIENCE, "the old segment is renamed", || {
        Some(files().args(flags).stdin("alice").json().run())
            .filter(|read| read.stdout.contains(".log.deleted"))
    })
    .exits(1);
    assert_eq!(not_gone(&outcome)["alice"], ("pending".into(), "leftover-file".into()));
}

#[test]
fn a_key_is_found_in_the_stray_directory_of_a_partition_that_moved_away() {
    let cluster = Broker::builder().nodes(2).start();
    let topic = cluster.topic("stray").partitions(2).replicas(&[1, 2]).create();
    topic.write([put("bob", "free").partition(0), put("alice", "paid").partition(1)]);
    cluster.stop(2);
    let plan = scratch_dir().join("plan.json");
    let moved = json!({"version": 1, "partitions": [{"topic": topic.name, "partition": 1, "replicas": [1]}]});
    std::fs::write(&plan, moved.to_string()).unwrap();
    let (address, plan) = (cluster.bootstrap(), plan.display());
    bash(&format!(
        "kafka-reassign-partitions.sh --bootstrap-server {address} --execute --reassignment-json-file {plan}"
    ))
    .run()
    .exits(0);
    cluster.start(2);
    let data = cluster.data_dir(2);
    eventually(PATIENCE, "the broker sets the partition aside", || {
        !data.join(format!("{}-1", topic.name)).exists()
    });

    let verify = cleanpoint(["verify", "-t", &topic.name, "--absent", "-", "--data-dir"]).arg(&data);
    let outcome = verify.stdin("alice").json().run().exits(1).prints("-stray/");
    assert_eq!(not_gone(&outcome)["alice"], ("pending".into(), "leftover-file".into()));
}

#[test]
fn a_pass_names_what_the_selection_left_out() {
    let prefix = unique_name("scope");
    let [state, events] = ["state", "events"].map(|name| format!("{prefix}-{name}"));
    let topic = shared().topic("").named(&state).partitions(3).create();
    topic.write([delete("alice").partition(0), put("bob", "paid").partition(1)]);
    shared().topic("").named(&events).set("cleanup.policy", "delete").create().write([put("alice", "paid")]);
    let verify = |flags: &str, key: &str| {
        let flags = format!("--absent - {flags}").replace('@', &prefix);
        shared().cleanpoint("verify").args(flags.split(' ')).stdin(key)
    };
    let left_out =
        |flags, key, status| verify(flags, key).json().run().exits(status).json()["left_out"].clone();
    let entry = |reason, topic: Value, partitions: Value, pattern: Value| json!([{"reason": reason, "topic": topic, "partitions": partitions, "pattern": pattern}]);

    verify("-t @-state -p 2", "bob")
        .run()
        .exits(0)
        .prints(&format!("PASSED {state}, without partitions 0-1"));
    assert_eq!(
        left_out("-t @-state -p 2", "bob", 0),
        entry("other-partitions", json!(state), json!([0, 1]), Value::Null)
    );

    verify("--include @-state --fail-on warning", "alice").run().exits(0);
    let outcome = verify("--include @.*", "alice").run().exits(0);
    outcome.prints(&format!("PARTIAL Left out: {events} (not compacted)")).prints("warning topic-not-read");
    assert_eq!(
        left_out("--include @.* --fail-on warning", "alice", 1),
        entry("not-compacted", json!(events), Value::Null, Value::Null)
    );
    let excluded = verify("--include @.* --exclude @-events", "alice").json().run().exits(0);
    assert_eq!(excluded.json()["left_out"], entry("excluded", json!(events), Value::Null, Value::Null));
    assert!(excluded.findings("topic-not-read").is_empty());
    verify("--include @.* -t @-events", "alice").run().exits(1).prints("1 live");

    let outcome = verify("-t @-state --include nothing", "alice").run().exits(0);
    outcome.prints("Left out: --include nothing").prints("warning pattern-matched-nothing");
    assert_eq!(
        left_out("-t @-state --include nothing", "alice", 0),
        entry("no-match", Value::Null, Value::Null, json!("nothing"))
    );
    assert_eq!(left_out("-t @-state", "alice", 0), json!([]));
}

#[test]
fn an_id_is_found_in_topics_of_any_policy_with_advice_that_fits_each() {
    let table = shared().topic("everywhere").create();
    let events = shared().topic("everywhere").set("cleanup.policy", "delete").create();
    table.write([put(r#"{"id":42}"#, "paid"), put(r#"{"id":7}"#, "free")]);
    events.write([put("order-1", r#"{"customer":42}"#)]);
    let verify = |id: &str| {
        let both = format!("{}|{}", table.name, events.name);
        let flags = ["--all-topics", "--include", &both, "--search", "values", "--absent", "-"];
        shared().cleanpoint("verify").args(flags).stdin(id).run()
    };
    verify("42").exits(1).prints("Still readable in 2").prints("A tombstone with").prints("Retention, 7d");
    verify("43").exits(0);
}
