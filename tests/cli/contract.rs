//! What scripts are written against. A snapshot may gain lines, and none may change or go.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::support::*;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn on_fixture(directory: &str, args: &[&str], stdin: &str) -> Value {
    let settings = [
        "cleanup.policy=compact",
        "min.cleanable.dirty.ratio=0.5",
        "min.compaction.lag.ms=0",
        "delete.retention.ms=1000",
    ];
    let command = cleanpoint(args).args(["--data-dir", &format!("{ROOT}/tests/fixtures/{directory}")]);
    command
        .args(settings.map(|setting| format!("--assume-config={setting}")))
        .stdin(stdin)
        .json()
        .run()
        .json()
}

/// The lines that `check` does not have.
fn beyond_check(documents: &[Value]) -> String {
    let shared = [
        "topics",
        "findings",
        "not_checked",
        "schema",
        "command",
        "complete",
        "dialect",
        "cluster_id",
        "checked_at",
    ];
    let mut documents = documents.to_vec();
    for document in documents.iter_mut().filter_map(Value::as_object_mut) {
        assert!(shared.iter().all(|name| document.remove(*name).is_some()), "{document:?}");
    }
    shape(&documents)
}

/// The release's list comes first, because accepting a new snapshot does not change that one.
#[track_caller]
fn pin(name: &str, shape: String) {
    released::assert_fields_stay(name, &shape);
    insta::assert_snapshot!(name, shape);
}

#[test]
fn the_json_keeps_its_shape() {
    let (kafka, streams) = ("data-dirs/4.3.1", "streams-and-connect");
    pin("check", shape(&[kafka, streams].map(|directory| on_fixture(directory, &["check"], ""))));

    let explain = |key| on_fixture(kafka, &["explain", "-t", "customer-state", "--show-values", key], "");
    pin("explain", beyond_check(&["alice", "\"alice\""].map(explain)));
    pin("tombstones", beyond_check(&[on_fixture(kafka, &["tombstones"], "")]));
    let offsets = on_fixture(streams, &["offsets", "--assume-config=offsets.retention.minutes=1"], "");
    pin("offsets", beyond_check(&[offsets]));

    let verify = |(flag, input)| {
        on_fixture(kafka, &["verify", "-t", "customer-state", "--compacted", flag, "-"], input)
    };
    let inputs = [("--absent", "alice\n"), ("--expect", r#"{"key": "alice", "value": "other"}"#)];
    pin("verify", beyond_check(&inputs.map(verify)));

    let simulate = cleanpoint(["simulate", "--duration", "30d", "--max-stale", "1d"]).json().run().json();
    pin("simulate", shape(&[simulate]));
    let logs = cleanpoint(["logs", &format!("{ROOT}/tests/data/cleaner-logs/4.3.1.log")]).json().run().json();
    pin("logs", shape(&[logs]));
}

#[test]
fn the_finding_codes_stay() {
    let rules = cleanpoint(["rules"]).json().run().exits(0).json();
    let mut codes: Vec<_> =
        rules["rules"].as_array().unwrap().iter().map(|rule| rule["code"].as_str().unwrap()).collect();
    codes.sort_unstable();
    assert!(codes.is_sorted_by(|a, b| a < b), "a code has two texts");
    insta::assert_snapshot!("codes", codes.join("\n"));
    assert!(cleanpoint(["rules"]).run().stdout.lines().all(|line| line.len() <= 100));
}

/// The docs name every metric, and the live test of the agent holds them to that too.
#[test]
fn the_metrics_keep_their_names_and_labels() {
    let page = std::fs::read_to_string(format!("{ROOT}/docs/metrics.md")).unwrap();
    let first_cells = page.lines().filter_map(|line| line.strip_prefix("| `")?.split(" |").next());
    let listed: BTreeSet<_> =
        first_cells.flat_map(|cell| cell.split('`').step_by(2)).filter(|name| !name.is_empty()).collect();
    insta::assert_snapshot!("metrics", Vec::from_iter(listed.iter().copied()).join("\n"));

    let served = Agent::start(cleanpoint(["demo", "--serve"])).ready().get("/metrics").body;
    let names = served.lines().filter_map(|line| line.strip_prefix("# TYPE cleanpoint_")?.split(' ').next());
    assert_eq!(names.filter(|name| !listed.contains(name)).collect::<Vec<_>>(), [""; 0]);
    for labelled in
        ["superseded_records{topic=", ",partition=\"0\",cause=", ",partition=\"0\",state=", ",severity="]
    {
        assert!(served.contains(labelled), "{labelled}");
    }
}

#[test]
fn the_page_of_findings_is_current() {
    let page = cleanpoint(["rules", "--format", "markdown"]).run().exits(0).stdout;
    let committed = std::fs::read_to_string(format!("{ROOT}/docs/findings.md")).unwrap();
    assert!(page == committed, "run: cargo run -- rules --format markdown > docs/findings.md");
}
