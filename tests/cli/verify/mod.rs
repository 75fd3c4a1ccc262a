//! `verify` and `export` on a data directory: flags, files, formats and exit statuses.

mod files;
mod tables;

use std::fs;
use std::net::TcpListener;
use std::path::PathBuf;

use cleanpoint::reference::{self, Config, Log};
use serde_json::Value;

use crate::support::*;

/// One partition of the topic `t`, as a broker would have it on disk.
struct Files(PathBuf);

impl Files {
    fn of(write: impl FnOnce(&mut Log) -> cleanpoint::Result<i64>) -> Self {
        let mut log = Log::starting_at(Config::new(reference::Broker::Kafka4_3), 1_700_000_000_000);
        write(&mut log).unwrap();
        let files = Self(scratch_dir());
        fs::create_dir(files.0.join("t-0")).unwrap();
        fs::write(files.segment(""), log.segments()[0].to_bytes()).unwrap();
        files
    }

    fn customers() -> Self {
        Self::of(|log| {
            log.put("alice", "free")?;
            log.put("bob", "free")?;
            log.put("alice", "paid")?;
            log.put("carol", r#"{"plan":"free","seats":1}"#)?;
            log.delete("bob")?;
            log.delete("dave")
        })
    }

    fn segment(&self, suffix: &str) -> PathBuf {
        self.0.join(format!("t-0/{:020}.log{suffix}", 0))
    }

    fn run(&self, command: &str, flags: &str) -> Invocation {
        cleanpoint([command, "--data-dir", ".", "-t", "t"])
            .args(flags.split_whitespace())
            .current_dir(&self.0)
    }
}

const STATE: &str = "key,value\nalice,paid\ncarol,\"{\"\"plan\"\":\"\"free\"\",\"\"seats\"\":1}\"\n";

#[test]
fn the_report_reads_well() {
    let files = Files::customers();
    fs::write(files.0.join("state.csv"), "key,value\nalice,free\nbob,free\n").unwrap();
    fs::write(files.0.join("erased.txt"), "alice\ndave\nerin\n").unwrap();
    let outcome = files.run("verify", "--expect state.csv --absent erased.txt --show-values").run().exits(1);
    insta::assert_snapshot!(outcome.stdout);
}

#[test]
fn flags_loosen_only_what_they_name() {
    let files = Files::customers();
    let reordered = r#"{"key": "carol", "value": {"seats": 1, "plan": "free"}}"#;
    for (flags, input, status) in [
        ("--expect -", STATE, 0),
        ("--expect - --compacted", STATE, 1),
        ("--expect -", "alice\tpaid\n", 1),
        ("--expect - --subset", "alice\tpaid\n", 0),
        (r"--expect - --subset --key-separator \t --null-marker -", "alice\tpaid\nbob\t-\n", 0),
        ("--expect - --subset", reordered, 1),
        ("--expect - --subset --json-values", reordered, 0),
        ("--absent -", "dave\n", 0),
        ("--absent - --require-absent", "dave\n", 1),
        ("--absent - --key-encoding hex", "616c696365\n", 1),
        ("--absent -", "616c696365\n", 0),
        ("--absent - --fail-on warning", "616c696365\n", 1),
    ] {
        files.run("verify", flags).stdin(input).run().exits(status);
    }
}

#[test]
fn bad_input_is_status_two_with_its_cause() {
    let files = Files::customers();
    for (flags, input, complaint) in [
        ("--absent -", "\n\n", "names no key"),
        ("--expect -", "alice\tpaid\nbob\n", "standard input, line 2"),
        ("--absent - --key-encoding long", "1\nx\n", "line 2: the key is not a whole number"),
        ("--absent missing.txt", "", "missing.txt: cannot be read"),
        ("--absent - --expect -", "", "cannot both read standard input"),
        ("--subset", "", "--expect"),
        ("--force", "", "--nudge"),
        ("--nudge", "", "a data directory cannot be nudged"),
    ] {
        files.run("verify", flags).stdin(input).run().exits(2).complains(complaint);
    }
    cleanpoint(["verify", "--data-dir"]).arg(&files.0).run().exits(2).complains("--topic");
}

#[test]
fn evidence_names_the_list_and_what_was_read_and_can_leave_keys_out() {
    let files = Files::customers();
    fs::write(files.0.join("erased.txt"), "erin\nbob\n").unwrap();
    let outcome = files.run("verify", "--absent erased.txt --hash-keys").json().run().exits(1);
    let (report, sha256) =
        (outcome.json(), |command| bash(command).current_dir(&files.0).run().stdout[..64].to_owned());
    let absent = &report["assertions"][0];
    assert_eq!((&absent["name"], &absent["result"]), (&"absent".into(), &"pending".into()));
    assert_eq!(absent["file_sha256"], sha256("sha256sum erased.txt"));
    assert_eq!(absent["keys"][0]["key_sha256"], sha256("printf bob | sha256sum"));
    assert_eq!(
        (&absent["keys"][0]["line"], &absent["keys"][0]["places"][0]["offset"]),
        (&2.into(), &1.into())
    );
    assert_eq!(report["topics"][0]["partitions"][0]["high_watermark"], 6);
    assert!(!report["not_checked"].as_array().unwrap().is_empty());
    for format in ["table", "json", "junit"] {
        let shown =
            files.run("verify", "--compacted --absent erased.txt --hash-keys -v --format").arg(format).run();
        assert!(!shown.stdout.contains("bob") && !shown.stdout.contains("alice"), "{shown}");
    }
}

#[test]
fn ci_gets_a_test_for_each_assertion_and_annotations_beside_it() {
    let files = Files::customers();
    let verify =
        || files.run("verify", "--compacted --expect - --format junit --output report.xml").stdin(STATE);
    assert_eq!(verify().run().exits(1).stderr, "");
    let xml = fs::read_to_string(files.0.join("report.xml")).unwrap();
    assert!(xml.contains(r#"failures="1""#) && xml.contains(r#"<testcase name="expect""#), "{xml}");
    let annotated = verify().env("GITHUB_ACTIONS", "true").run().exits(1);
    assert!(
        annotated.stdout.is_empty() && annotated.stderr.starts_with("::error title=not-compacted in t"),
        "{annotated}"
    );
}

#[test]
fn an_export_is_its_topics_expectation() {
    let files =
        Files::of(|log| log.put(7_i64.to_be_bytes(), [0xff]).and_then(|_| log.put(8_i64.to_be_bytes(), "")));
    let export = files.run("export", "--key-encoding long").run().exits(0);
    assert_eq!(export.stdout, "{\"key\":\"7\",\"value_base64\":\"/w==\"}\n{\"key\":\"8\",\"value\":\"\"}\n");
    files.run("verify", "--expect - --key-encoding long").stdin(export.stdout).run().exits(0);
    files.run("verify", "--expect -").stdin(files.run("export", "--positions").run().stdout).run().exits(0);
}

#[test]
fn damage_never_passes_and_leaves_no_half_export() {
    let files = Files::customers();
    let mut bytes = fs::read(files.segment("")).unwrap();
    bytes[70] ^= 1;
    fs::write(files.segment(""), &bytes).unwrap();
    files.run("verify", "--expect -").stdin(STATE).run().exits(2).prints("unknown");
    files.run("verify", "--absent -").stdin("erin").run().exits(2).prints("1 unknown");

    fs::write(files.0.join("state.jsonl"), "yesterday's").unwrap();
    files.run("export", "--output state.jsonl").run().exits(2).complains("damaged at offset 0");
    assert_eq!(fs::read_to_string(files.0.join("state.jsonl")).unwrap(), "yesterday's");
    assert_eq!(fs::read_dir(&files.0).unwrap().count(), 2);
}

#[test]
fn leftover_files_are_searched_and_one_that_is_cut_short_is_no_pass() {
    let files = Files::of(|log| log.put("alice", "paid"));
    let old = fs::read(Files::customers().segment("")).unwrap();
    fs::write(files.segment(".deleted"), [&old[..], &[0; 100]].concat()).unwrap();
    files.run("verify", "--absent -").stdin("bob").run().exits(1).prints("pending: leftover-file");
    files.run("verify", "--absent -").stdin("dave").run().exits(0).prints("1 tombstone-only");
    fs::write(files.segment(".deleted"), &old[..old.len() - 5]).unwrap();
    files.run("verify", "--absent -").stdin("erin").run().exits(2).complains("leftover file");
}

#[test]
fn a_retired_directory_is_searched_although_its_partition_has_no_live_one() {
    const ID: &str = "6a1b2c3d4e5f60718293a4b5c6d7e8f9";
    let old = fs::read(Files::customers().segment("")).unwrap();
    let retire = |files: &Files, name: String| {
        fs::create_dir(files.0.join(&name)).unwrap();
        fs::write(files.0.join(name).join(format!("{:020}.log", 0)), &old).unwrap();
    };
    for suffix in ["stray", "future", "delete"] {
        let files = Files::of(|log| log.put("erin", "free"));
        retire(&files, format!("t-1.{ID}-{suffix}"));
        let absent = |flags| files.run("verify", flags).args(["--absent", "-"]).stdin("alice").run();
        absent("").exits(1).prints("pending: leftover-file").prints("alice (partition 1, offset 2)");
        absent("-p 0").exits(0).prints("t, without partition 1");
        files.run("explain", "alice").run().prints("still on disk");
        assert_eq!(files.run("check", "").json().run().json()["topics"][0]["partitions"][1], Value::Null);

        fs::remove_dir_all(files.0.join("t-0")).unwrap();
        absent("").exits(1).prints("pending: leftover-file");
        files.run("export", "").run().exits(2).complains("does not exist");
    }

    // Kafka cuts the topic's name so that the directory's has 255 characters.
    let (files, long) = (Files::of(|log| log.put("erin", "free")), "x".repeat(249));
    fs::rename(files.0.join("t-0"), files.0.join(format!("{long}-0"))).unwrap();
    retire(&files, format!("{}-1.{ID}-stray", &long[..214]));
    let verify = cleanpoint(["verify", "-t", &long, "--absent", "-", "--data-dir"]).arg(&files.0);
    verify.stdin("alice").run().exits(1).prints("pending: leftover-file");
}

#[test]
fn a_key_reaches_no_annotation_and_acts_as_no_workflow_command() {
    let keys = [format!("{} ::warning::secret", "x".repeat(80)), "##[error]secret".to_owned()];
    let files = Files::of(|log| log.put(&*keys[0], "null").and_then(|_| log.put(&*keys[1], "null")));
    for (key, format) in keys.iter().flat_map(|key| ["table", "json", "junit"].map(|format| (key, format))) {
        let verify = files.run("verify", "--absent - --format").arg(format).env("GITHUB_ACTIONS", "true");
        let outcome = verify.stdin(key).run().exits(1).complains("::error title=still-readable");
        assert!(outcome.stdout.contains("secret") && !outcome.stderr.contains("secret"), "{outcome}");
        let is_command = |line: &str| line.trim_start().starts_with("::") || line.contains("##[");
        assert!(!outcome.stdout.lines().any(is_command), "{outcome}");
        if format == "json" {
            assert_eq!(outcome.json()["assertions"][0]["keys"][0]["key"], **key);
        }
    }
}

#[test]
fn an_empty_topic_can_be_expected_but_not_by_accident() {
    let (empty, full) = (Files::of(|log| log.delete("alice")), Files::customers());
    let export = empty.run("export", "").run().exits(0).stdout;
    empty.run("verify", "--expect -").stdin(&export).run().exits(2).complains("--allow-empty");
    for input in [&export, "key,value\n"] {
        empty.run("verify", "--expect - --allow-empty").stdin(input).run().exits(0);
        full.run("verify", "--expect - --allow-empty").stdin(input).run().exits(1).prints("unexpected-key");
    }
    full.run("verify", "--expect - --allow-empty --subset").run().exits(2).complains("cannot be used with");
    full.run("verify", "--expect /dev/null --absent - --allow-empty")
        .run()
        .exits(2)
        .complains("names no key");
}

#[test]
fn an_export_that_is_ended_by_a_signal_leaves_no_file() {
    // A broker that never answers holds the export after it has opened its output.
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let (address, dir) = (listener.local_addr().unwrap().to_string(), scratch_dir());
    let mut connections = Vec::new();
    for signal in ["INT", "TERM", "KILL"] {
        let export =
            cleanpoint(["export", "-b", &address, "-t", "t", "--timeout", "10m", "-o", "state.jsonl"]);
        let mut export = export.current_dir(&dir).spawn();
        connections.push(eventually_some(PATIENCE, "the export connects", || listener.accept().ok()));
        export.signal(signal);
        eventually_some(PATIENCE, "the export ends", || export.exited());
        assert_eq!(fs::read_dir(&dir).unwrap().count(), 0, "{signal}");
    }
}
