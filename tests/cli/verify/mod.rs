//! `verify` and `export` on a data directory: flags, files, formats and exit statuses.

use std::fs;
use std::path::PathBuf;

use cleanpoint::reference::{self, Config, Log};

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
