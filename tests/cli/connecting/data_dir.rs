//! Each command on directories captured from real brokers. scripts/capture-data-dirs says what was written.

use serde_json::{Value, json};

use crate::support::*;

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/data-dirs");

fn on(dir: &str, command: &str) -> Invocation {
    cleanpoint([command, "--data-dir", &format!("{FIXTURES}/{dir}")])
}

fn topic<'a>(report: &'a Value, name: &str) -> &'a Value {
    report["topics"].as_array().unwrap().iter().find(|topic| topic["name"] == name).expect(name)
}

#[test]
fn check_finds_the_compacted_topics_and_the_exact_cleaner_point() {
    let report = on("4.3.1", "check").json().run().json();
    assert_eq!((&report["complete"], report["topics"].as_array().unwrap().len()), (&json!(true), 5));
    assert!(report["not_checked"].to_string().contains("other brokers and disks"), "{report}");
    let tutorial = &topic(&report, "customer-state")["partitions"][0];
    assert_eq!(tutorial["superseded_by_cause"]["active-segment"], 1, "{tutorial}");
    let erased = &topic(&report, "erased")["partitions"][0];
    assert_eq!(erased["cleaner_point"], json!({"min": 4, "max": 4}));
    let ledger = Counts { records: 4, live_keys: 2, superseded: 2, ..Counts::default() };
    assert_eq!(Counts::reported(topic(&report, "ledger")), ledger);
}

#[test]
fn old_message_sets_are_counted() {
    for name in ["v0", "v1"] {
        let report = on("2.8.2", "check").args(["-t", name]).json().run().exits(0).json();
        let expected = Counts { records: 12, live_keys: 8, superseded: 4, ..Counts::default() };
        assert_eq!(Counts::reported(topic(&report, name)), expected);
    }
}

#[test]
fn an_erased_value_is_found_where_it_lingers() {
    for (name, file) in
        [("erased", "00000000000000000000.log.deleted"), ("trimmed", "00000000000000000000.log")]
    {
        let verify =
            on("4.3.1", "verify").args(["-t", name, "--absent", "-"]).stdin("ann\n").json().run().exits(1);
        assert!(verify.findings("still-readable")[0].to_string().contains(file), "{verify}");
    }
}

#[test]
fn a_copy_of_one_partition_is_explained_exported_and_left_untouched() {
    let copy = scratch_dir().join("from-backup");
    bash(r#"cp -r "$FROM" "$TO""#)
        .env("FROM", format!("{FIXTURES}/4.3.1/customer-state-0"))
        .env("TO", &copy)
        .run()
        .exits(0);
    let files = || bash("ls -lRA --time-style=full-iso; cksum ./*").current_dir(&copy).run().exits(0).stdout;
    let before = files();
    let run = |args: &[&str]| cleanpoint(args).args(["-t", "from-backup", "--data-dir"]).arg(&copy);

    let exported = run(&["export"]).run().exits(0).prints(r#""value":"paid""#).stdout;
    run(&["verify", "--expect", "-"]).stdin(exported).run().exits(0);
    assert_eq!(run(&["explain", "alice"]).json().run().json()["status"], "live");
    assert_eq!(files(), before);
}

#[test]
fn a_directory_without_partitions_is_refused() {
    on("..", "check").run().exits(2).complains("holds no Kafka partition");
    on("missing", "check").run().exits(2).complains("cannot read");
    on("4.3.1", "check").args(["-t", "orders"]).run().exits(2);
}
