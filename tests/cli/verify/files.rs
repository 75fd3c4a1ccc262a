//! Key lists and dumps as people bring them.

use super::*;

fn sample(name: &str) -> String {
    fs::read_to_string(format!("{}/tests/data/input-files/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn live(keys: &[&str]) -> Files {
    Files::of(|log| keys.iter().try_fold(0, |_, key| log.put(*key, "v")))
}

/// The exit status with the list on standard input, in a `.txt` file and in a `.csv` file.
fn statuses(files: &Files, list: &str, flags: &str) -> [Outcome; 3] {
    ["-", "list.txt", "list.csv"].map(|name| {
        fs::write(files.0.join(name), list).unwrap();
        files.run("verify", flags).args(["--absent", name]).stdin(list).run()
    })
}

#[test]
fn a_list_that_means_a_live_key_never_passes() {
    let files = live(&[
        "501",
        "u1001",
        "4242",
        "000123",
        "1200000000000000001",
        "507f1f77bcf86cd799439011",
        "Ann Lee",
        "bo@example.com",
    ]);
    for list in [
        &*sample("sql-table.txt"),
        "  id   \n-------\n u1001\n(1 row)\n",
        "  id   |    day\n-------+------------\n u1001 | 2026-01-02\n(1 row)\n",
        "id     day\n-----  ----------\nu1001  2026-01-02\n\n(1 rows affected)\n",
        "-[ RECORD 1 ]\nid | u1001\n",
        "u1001|2026-01-02\n",
        "u1001,2026-01-02\nu7,2026-01-03\n",
        "\"u1001\";\"a@example.com\"\n",
        "u7, u1001\n",
        "[\"u1001\",\"u1002\"]",
        "['u1001', 'u1002']",
        "{\"ids\": [\"u1001\"]}",
        "{\"id\": \"u1001\", \"day\": \"2026-01-02\"}\n",
        "('u1001',)\n",
        &(0..50_000).map(|n| format!("u{n} ")).collect::<String>(),
        "- u1001\n",
        "- Ann Lee\n",
        "1. Ann Lee\n",
        "4242.0\n",
        "4,242\n",
        "\"4,242\"\n",
        "- 4’242\n",
        "“u1001”\n",
        "«Ann Lee»\n",
        "•u1001\n",
        "u1001—left in May\n",
        "u7，u1001\n",
        "‘al@example.com’, ‘bo@example.com’\n",
        "'000123\n",
        "123\n",
        "1.2e+18\n",
        "ObjectId(\"507f1f77bcf86cd799439011\")\n",
        "u1001\nu1002\n\nkey\ngone\n",
    ] {
        for outcome in statuses(&files, list, "") {
            let is_refused = outcome.stderr.contains(", line ") && outcome.stdout.is_empty();
            assert_eq!(outcome.status, if is_refused { 2 } else { 1 }, "{list:.80}: {outcome}");
        }
    }
}

#[test]
fn nor_where_the_id_is_a_part_of_the_key() {
    for (key, flags, list) in [
        (r#"{"tenant":7,"id":"u1001"}"#, "--key-field id", "u1001|2026-01-02"),
        (r#"{"tenant":7,"id":"u1001"}"#, "", "- u1001"),
        ("customer:u1001", "--key-regex customer:(.*)", "u1001|2026-01-02"),
        ("customer:u1001", "", "'u1001"),
        ("customer:u1001", "", "“u1001”"),
        ("customer→u1001", "", "u1001"),
    ] {
        let verify = live(&[key]).run("verify", flags).args(["--absent", "-"]);
        verify.stdin(list).run().exits(1).prints("part-of-key");
    }
}

#[test]
fn the_plain_forms_give_exactly_their_keys() {
    let files = live(&["501", "u1001"]);
    for (list, flags, summary) in [
        (&*sample("sql-table.txt"), "", "Of 2 keys in standard input: 1 live, 1 absent."),
        ("[\"u1001\",501,\"u7\"]", "", "Of 3 keys in standard input: 2 live, 1 absent."),
        ("u1001\nu1002\n\nkey\ngone\n", "", "Of 3 keys in standard input: 1 live, 2 absent."),
        ("{\"_id\":\"u1001\"}\n{\"_id\":501}\n", "--key-column _id", "Of 2 keys in standard input: 2 live."),
    ] {
        files.run("verify", flags).args(["--absent", "-"]).stdin(list).run().exits(1).prints(summary);
    }
}

#[test]
fn a_title_is_never_dropped_in_silence() {
    let files = live(&["a"]);
    let listed = files.run("verify", "--absent -").stdin("Erasure requests\n\nkey\ngone\n");
    listed.run().exits(0).prints("line 1 of standard input").prints("taken for a title");
    let state = files.run("verify", "--expect -").stdin("Plans today\n\nkey,value\na,v\n");
    state.run().exits(0).complains("line 1 of standard input was taken for a title");
}

#[test]
fn a_dump_verifies_against_its_topic_with_the_one_flag_that_the_failure_names() {
    let files = Files::of(|log| {
        log.put("ann", "free").and_then(|_| log.put("bo", "free")).and_then(|_| log.delete("bo"))
    });
    let kafkactl_json = [("ann", "\"free\""), ("bo", "\"free\""), ("bo", "null")].map(|(key, value)| {
        format!("{{\n\t\"Partition\": 0,\n\t\"Key\": \"{key}\",\n\t\"Value\": {value}\n}}\n")
    });
    files.run("verify", "--expect -").stdin(kafkactl_json.concat()).run().exits(0);
    for (dump, status, marker, typed) in [
        (&*sample("console-dump.txt"), 1, "null", "--null-marker null"),
        (&sample("rpk-dump.json"), 2, "", "--null-marker ''"),
        ("ann#free\nbo#free\nbo#null\n", 1, "null", "--null-marker null"),
        ("ann:free\nbo:free\nbo:\n", 1, "", "--null-marker ''"),
        ("ann:free\nbo:free\nbo:NULL\n", 1, "NULL", "--null-marker NULL"),
    ] {
        let failure = files.run("verify", "--expect -").stdin(dump).run().exits(status);
        let _ = if status == 1 { failure.prints(typed) } else { failure.complains(typed) };
        files.run("verify", "--expect - --null-marker").arg(marker).stdin(dump).run().exits(0);
    }
}

#[test]
fn a_file_that_is_too_large_for_the_memory_is_refused_by_name() {
    const NO_ROOM: &str = "three quarters of the memory available";
    let files = live(&["a"]);
    // Each sign in an id counts for memory, so these few keys weigh as much as millions of plain ones.
    let keys = || (0..20_000).map(|n| format!("{n}{}", "-".repeat(1_000)));
    for (input, flags, complaint) in [
        (format!("key,value\n{}", ",".repeat(60_000_000)), "--expect", "more than 100,000 columns"),
        (keys().map(|key| key + "\n").collect(), "--absent - <", NO_ROOM),
        (keys().map(|key| key + "\tx\n").collect(), "--null-marker x --expect - <", NO_ROOM),
        (Value::from_iter(keys()).to_string(), "--temp-dir missing --absent", NO_ROOM),
    ] {
        fs::write(files.0.join("large"), input).unwrap();
        let line = format!("ulimit -v 1048576; cleanpoint verify --data-dir . -t t {flags} large");
        bash(&line).current_dir(&files.0).run().exits(2).complains(complaint);
    }

    // Unlike standard input, a file can be read again, so its keys need not be held.
    fs::write(files.0.join("large"), String::from_iter(keys().map(|key| key + "\tx\n"))).unwrap();
    let line = "ulimit -v 1048576; cleanpoint verify --data-dir . -t t --null-marker x --expect large";
    bash(line).current_dir(&files.0).run().exits(1).prints("It agrees on 20,000 keys");
    fs::write(files.0.join("large"), String::from_iter(keys().map(|key| key + "\n")) + "a\n").unwrap();
    let line = "ulimit -v 1048576; cleanpoint verify --data-dir . -t t --absent large";
    bash(line).current_dir(&files.0).run().exits(1).prints("1 live, 20,000 absent");
}

#[test]
fn a_warning_beside_an_assertion_that_holds_can_be_ignored() {
    let verify = |flags: &str, list: &str| {
        let flags = format!("--include typo --fail-on warning --absent - {flags}");
        live(&["u1001"]).run("verify", flags.trim()).stdin(list).run()
    };
    verify("--ignore no-key-matched", "u7\n").exits(1);
    verify("--ignore pattern-matched-nothing", "u7\n").exits(1);
    let all = "--ignore no-key-matched --ignore pattern-matched-nothing --ignore still-readable";
    verify(all, "u7\n").exits(0).prints("no-key-matched").prints("pattern-matched-nothing");
    verify(all, "u1001\n").exits(1).prints("still-readable");
}
