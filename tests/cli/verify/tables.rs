//! What Debezium wrote about PostgreSQL's tables, against PostgreSQL's own CSV of them: see scripts/capture-tables.

use std::fs;

use serde_json::{Value, json};

use crate::support::*;

const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/tables");
const ROWS: [&str; 2] = ["--value-path", "after"];

fn dump(table: &str) -> String {
    fs::read_to_string(format!("{FIXTURE}/{table}.csv")).unwrap()
}

fn verify(topic: &str, dump: &str, flags: &[&str]) -> Invocation {
    let key = if flags.contains(&"--key-column") { &[][..] } else { &["--key-column", "id"] };
    let command =
        cleanpoint(["verify", "--data-dir", &format!("{FIXTURE}/data"), "-t", topic, "--expect", "-"]);
    command.args(key).args(flags).stdin(dump)
}

fn counts(outcome: &Outcome) -> Value {
    let counts = &outcome.json()["assertions"][0]["counts"];
    json!(["matched", "missing", "unexpected", "wrong"].map(|kind| &counts[kind]))
}

#[test]
fn a_topic_that_equals_its_table_agrees_in_every_column() {
    for flags in [&ROWS[..], &["--value-path", "payload.after"], &["--keys-only"]] {
        let report = verify("envelope.public.customers", &dump("customers"), flags).json().run().exits(0);
        assert_eq!(counts(&report), json!([4, 0, 0, 0]));
    }
    verify("plain.public.customers", &dump("customers"), &["--keys-only"])
        .run()
        .exits(0)
        .prints("Values were not compared");
    for flags in [&ROWS[..], &["--keys-only"]] {
        let lines = |dump: &str| {
            verify("envelope.public.lines", dump, &[flags, &["--key-column", "order_id,line"]].concat())
                .json()
                .run()
        };
        assert_eq!(counts(&lines(&dump("lines")).exits(0)), json!([3, 0, 0, 0]));
        assert_eq!(counts(&lines(&dump("lines").replace("2,1,", "2,2,")).exits(1)), json!([2, 1, 1, 0]));
    }
}

#[test]
fn the_least_change_to_any_column_is_found_and_named() {
    for (column, from, to) in [
        ("email", "zoë@", "zoe@"),
        ("note", r#",007,"","#, ",007,,"),
        ("code", "ab  ,", "ab,"),
        ("balance", "-0.05", "-0.06"),
        ("ratio", "890.5", "890.6"),
        ("visits", "9007199254740993", "9007199254740992"),
        ("score", "1e+20", "1.00000000000001e+20"),
        ("weight", "1.6777216e+07", "1.6777218e+07"),
        ("active", ",f,", ",t,"),
        ("born", "1990-05-17", "1990-05-18"),
        ("wakes", "59.999999", "59.999998"),
        ("seen", "00.123456", "00.123457"),
        ("seen_ms", "00.12,", "00.121,"),
        ("paid", "00.5+02", "00.5+01"),
        ("token", "4000", "4001"),
        ("photo", "00ff10", "00ff11"),
        ("tags", ",NULL}", "}"),
        ("prefs", "[true]", "[false]"),
    ] {
        let changed = dump("customers").replace(from, to);
        let report = verify("envelope.public.customers", &changed, &ROWS).json().run().exits(1);
        assert_eq!(counts(&report), json!([3, 0, 0, 1]), "{column}");
        let finding = report.finding("wrong-value");
        assert!(
            finding["message"].as_str().unwrap().ends_with(&format!("differ in {column} (1 row).")),
            "{finding}"
        );
        assert!(
            finding["keys"][0]["note"].as_str().unwrap().ends_with(&format!("differs in {column}")),
            "{finding}"
        );
        verify("envelope.public.customers", &changed, &[ROWS[0], ROWS[1], "--ignore-field", column])
            .run()
            .exits(0);
    }
    let changed = dump("customers").replace("1990-05-17", "1990-05-18");
    let shown = verify("envelope.public.customers", &changed, &ROWS).arg("--show-values").run();
    shown.prints("born (expects 1990-05-18, found 1990-05-17)");
    for (from, to, cause) in [
        ("1990-05-17", "17/05/1990", "born cannot be read"),
        ("-0.05", "(0.05)", "balance cannot be read"),
        ("500042,,", r"500042,\N,", "--null-marker"),
    ] {
        verify("envelope.public.customers", &dump("customers").replace(from, to), &ROWS)
            .run()
            .exits(1)
            .prints(cause);
    }
}

#[test]
fn without_a_schema_the_advice_leaves_out_the_columns_that_cannot_be_read() {
    let report = verify("plain.public.customers", &dump("customers"), &ROWS).json().run().exits(1);
    let finding = report.finding("wrong-value");
    assert!(finding["message"].as_str().unwrap().contains("balance (every non-NULL row)"), "{finding}");
    let advice =
        finding["fix"][1]["why"].as_str().unwrap().split_once("give ").unwrap().1.trim_end_matches('.');
    let rest = verify("plain.public.customers", &dump("customers"), &ROWS).args(advice.split(' '));
    // An empty run of bytes is the same in base64.
    rest.args(["--ignore-field", "photo"]).run().exits(0);
}

#[test]
fn rows_that_were_truncated_or_deleted_while_the_slot_was_lost_are_unexpected() {
    for (topic, table, expected) in
        [("envelope.public.truncated", "truncated", [1, 0, 3, 0]), ("lost.public.lost", "lost", [2, 0, 1, 0])]
    {
        for flags in [&ROWS[..], &["--keys-only"]] {
            let report = verify(topic, &dump(table), flags).json().run().exits(1);
            assert_eq!(counts(&report), json!(expected));
            assert!(report.finding("unexpected-key")["fix"].to_string().contains("TRUNCATE"));
        }
    }
    let emptied = |flags: &[&str]| verify("envelope.public.truncated", "id,name\n", flags).json().run();
    emptied(&["--keys-only"]).exits(2).complains("--allow-empty");
    assert_eq!(counts(&emptied(&["--keys-only", "--allow-empty"]).exits(1)), json!([0, 0, 4, 0]));
}

#[test]
fn an_update_that_leaves_a_large_column_alone_is_reported() {
    for topic in ["envelope.public.toasted", "plain.public.toasted"] {
        let report = verify(topic, &dump("toasted"), &ROWS).json().run().exits(1);
        let finding = report.finding("unavailable-value");
        assert_eq!((counts(&report), &finding["severity"]), (json!([2, 0, 0, 1]), &json!("error")));
        assert_eq!((&finding["count"], &finding["keys"][0]["key"]), (&json!(1), &json!("2")));
        let keys = verify(topic, &dump("toasted"), &["--keys-only"]).run().exits(0);
        keys.prints("__debezium_unavailable_value in biography");
    }
}

#[test]
fn a_delete_without_a_tombstone_is_a_row_that_is_still_readable() {
    for flags in [&ROWS[..], &["--keys-only"]] {
        let report = verify("kept.public.untombstoned", &dump("untombstoned"), flags).json().run().exits(1);
        assert_eq!((counts(&report), report.findings("unexpected-key")), (json!([2, 0, 1, 0]), Vec::new()));
        assert_eq!(report.finding("deleted-row-readable")["count"], 1);
        let restored =
            verify("kept.public.untombstoned", &(dump("untombstoned") + "2,bob\n"), flags).json().run();
        assert_eq!(counts(&restored.exits(1)), json!([2, 1, 0, 0]));
    }
}

#[test]
fn a_name_that_no_record_has_is_refused() {
    let refused = |dump: &str, flags: &[&str]| verify("lost.public.lost", dump, flags).run().exits(2);
    refused(&dump("lost"), &["--value-path", "afetr"])
        .complains("--value-path afetr")
        .complains("before, after");
    refused(&dump("lost"), &["--value-path", "."]).complains("1 column of the file: name");
    refused("id,nmae\n1,alice\n", &ROWS).complains("1 column of the file: nmae").complains("fields id, name");
    refused(&dump("lost"), &[ROWS[0], ROWS[1], "--ignore-field", "nmae"]).complains("--ignore-field nmae");
    refused(&dump("lost"), &["--keys-only", "--key-column", "di"]).complains("di");
}

#[test]
fn a_list_of_writes_is_compared_in_part_too() {
    let on = |flags: &[&str], writes: &str| {
        let command =
            cleanpoint(["verify", "--data-dir", &format!("{FIXTURE}/data"), "-t", "lost.public.lost"]);
        command.args(["--expect", "-", "--subset"]).args(flags).stdin(writes).run()
    };
    on(&ROWS, r#"{"key": 1, "value": {"name": "alice", "id": 1}}"#).exits(0);
    on(&ROWS, r#"{"key": 1, "value": {"id": 1}}"#).exits(1).prints("differs in name");
    on(&[ROWS[0], ROWS[1], "--ignore-field", "after.name"], r#"{"key": 1, "value": {"id": 1}}"#).exits(0);
    on(&["--value-path", "after.name"], "1\talice\n").exits(0);
    on(&["--value-path", "after.name"], "1\tbob\n").exits(1);
    on(&["--keys-only"], r#"{"key": 1, "value": "other"}"#).exits(0);
    on(&["--keys-only"], r#"{"key": 1, "value": null}"#).exits(1).prints("line 1 deletes it");
}
