//! Finding a customer in what Confluent's serializers, Kafka Streams and Debezium wrote: see scripts/capture-estate.

mod diff;
mod registry;

use std::collections::BTreeSet;
use std::fs;

use serde_json::Value;

use crate::support::*;

const DATA: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/estate/data");

fn on_estate(args: &[&str]) -> Invocation {
    cleanpoint(args).args(["--data-dir", DATA])
}

fn registry() -> StandIn {
    StandIn::start(None, |path, _| captured(path))
}

fn holding(report: &Value) -> BTreeSet<String> {
    let topics = report["topics"].as_array().unwrap().iter().filter(|topic| topic["status"] != "absent");
    topics.map(|topic| topic["name"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn the_topics_reported_are_those_in_which_a_search_of_the_bytes_finds_the_id() {
    // 500042 as text, as Avro's and Protobuf's varints, as a long, and as Connect's decimal.
    let forms: [&[u8]; 5] =
        [b"500042", b"\x94\x85\x3d", b"\xca\xc2\x1e", &500_042_i64.to_be_bytes(), b"B6FK"];
    let mut found = BTreeSet::new();
    for partition in fs::read_dir(DATA).unwrap().map(|entry| entry.unwrap().path()) {
        let log = fs::read(partition.join("00000000000000000000.log")).unwrap();
        if forms.iter().any(|form| log.windows(form.len()).any(|window| window == *form)) {
            found.insert(
                partition.file_name().unwrap().to_str().unwrap().rsplit_once('-').unwrap().0.to_owned(),
            );
        }
    }
    let registry = registry();
    let report =
        on_estate(&["explain", "500042", "--search", "values,headers", "--schema-registry", &registry.url]);
    let report = report.json().run().exits(0).json();
    assert_eq!((holding(&report), found.len() > 25), (found, true));
    assert!(!report["topics"].to_string().contains("undecoded"), "{report}");

    let paths: Vec<_> =
        registry.requests().iter().map(|path| path.split('?').next().unwrap().to_owned()).collect();
    assert_eq!(paths.len(), BTreeSet::from_iter(&paths).len(), "each is fetched once: {paths:?}");
}

#[test]
fn an_id_that_is_nowhere_passes_everywhere_and_only_with_the_registry() {
    let verify = || {
        on_estate(&["verify", "--all-topics", "--absent", "-", "--search", "values,headers"]).stdin("31337\n")
    };
    verify()
        .args(["--schema-registry", &registry().url])
        .run()
        .exits(0)
        .prints("No value is readable in any");
    let outcome = verify().json().run().exits(1);
    assert_eq!(outcome.json()["result"], "unknown");
    assert!(
        outcome
            .findings("undecoded-keys")
            .iter()
            .all(|one| one["fix"].to_string().contains("--schema-registry"))
    );
}

#[test]
fn the_summary_reads_well() {
    let summary = on_estate(&[
        "verify",
        "--all-topics",
        "--absent",
        "-",
        "--include",
        "avro.*|plain.*|prefixed|shop-session.*",
    ]);
    let outcome = summary.args(["--schema-registry", &registry().url]).stdin("25\n42\n").run().exits(1);
    assert!(outcome.stderr.contains("] prefixed: unknown"), "{outcome}");
    let times = regex::Regex::new(r"\d{4}-\d\d-\d\dT\S+Z").unwrap();
    insta::assert_snapshot!(times.replace_all(&outcome.stdout, "TIME"));
}

#[test]
fn ids_are_not_called_found_among_keys_that_could_not_be_decoded() {
    let summary = on_estate(&["verify", "--all-topics", "--absent", "-", "--include", "avro-tenant"]);
    let outcome = summary.stdin("25\n42\n").run().exits(1).prints("in doubt    2 ids");
    assert!(!outcome.stdout.contains("found "), "{outcome}");
}

#[test]
fn a_key_as_it_is_shown_can_be_given_back_and_a_decoded_export_verifies() {
    let registry = registry();
    let run = |args: &[&str]| on_estate(args).args(["--schema-registry", &registry.url]);
    let report = run(&["explain", "42"]).json().run().json();
    for topic in report["topics"].as_array().unwrap().iter().filter(|topic| topic["status"] != "absent") {
        let (name, shown) =
            (topic["name"].as_str().unwrap(), topic["places"][0]["found_key"].as_str().unwrap());
        assert_eq!(
            run(&["explain", "-t", name, shown]).json().run().json()["status"],
            "live",
            "{name}: {shown}"
        );
        let exported = run(&["export", "-t", name, "--decode"]).run().exits(0).stdout;
        assert!(!exported.contains("_base64"), "{exported}");
        run(&["verify", "-t", name, "--expect", "-", "--json-values"]).stdin(exported).run().exits(0);
    }
}

#[test]
fn a_delete_under_a_new_schema_id_is_seen_to_miss() {
    let check = on_estate(&["check", "--deep", "--schema-registry", &registry().url]).json().run().exits(1);
    let finding = check.finding("lookalike-key");
    assert_eq!(finding["topic"], "missed-delete");
    assert!(finding["keys"][0]["decoded"].as_str().unwrap().starts_with(r#"{"id":42} (Avro, schema "#));
}
