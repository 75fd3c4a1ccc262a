//! `cleanpoint logs` on what three versions of Kafka really logged.

mod envelopes;
mod exports;
mod follow;

use std::fs;
use std::io::Write;
use std::path::Path;

use serde_json::Value;

use crate::support::*;

const VERSIONS: [&str; 3] = ["2.8.2", "3.9.1-de", "4.3.1"];
/// The advances of the brokers' checkpoint files.
const TRUE_PASSES: &str = "orders.v2-eu-1-0 0..3000, orders.v2-eu-1-1 0..3000, orders.v2-eu-1-0 3000..3002, \
    orders.v2-eu-1-0 3002..3003, only_tombstone-0 0..1, only_tombstone-0 1..2, wide-keys-0 0..78642, \
    wide-keys-0 78642..157284, wide-keys-0 157284..200000, big-batch-0 0..2, overdue-0 0..2, keyless-0 0..13, \
    orders.v2-eu-1-0 3003..3004, orders.v2-eu-1-0 3004..6004, orders.v2-eu-1-1 3000..3001, \
    orders.v2-eu-1-1 3001..6001";

fn real_log(version: &str) -> String {
    fs::read_to_string(format!("{}/tests/data/cleaner-logs/{version}.log", env!("CARGO_MANIFEST_DIR")))
        .unwrap()
}

fn name(item: &Value) -> String {
    format!("{}-{}", item["topic"].as_str().unwrap(), item["partition"])
}

#[track_caller]
fn assert_the_truth(outcome: Outcome, what: &str) {
    let outcome = outcome.exits(1);
    let report = outcome.json();
    let all = |list: &str| report[list].as_array().unwrap().iter();
    let range = |pass| format!("{} {}..{}", name(pass), pass["dirty_start"], pass["dirty_end"]);
    assert_eq!(all("passes").map(range).collect::<Vec<_>>().join(", "), TRUE_PASSES, "{what}");
    let first = &report["passes"][0];
    let figures =
        ["messages_before", "messages_after", "bytes_before", "bytes_after"].map(|field| &first[field]);
    assert_eq!(figures, [3000, 100, 35_697, 1251], "{what}");

    let unfinished = all("partitions").filter(|partition| partition["unfinished_passes"] != 0);
    assert_eq!(unfinished.map(name).collect::<Vec<_>>(), ["damaged-0", "doomed-0"], "{what}");
    let placed = all("findings").filter(|finding| finding["code"] != "compaction-overdue");
    let found = placed.map(|finding| {
        format!("{} {} {}", finding["code"].as_str().unwrap(), name(finding), finding["count"])
    });
    let expected = [
        "uncleanable-partition damaged-0 1",
        "keyless-records-dropped keyless-0 12",
        "dedupe-buffer-full wide-keys-0 2",
    ];
    assert_eq!(found.collect::<Vec<_>>(), expected, "{what}");
    let cause = "CorruptRecordException: Invalid magic found in record: 9";
    assert!(report["findings"][0]["message"].as_str().unwrap().ends_with(cause), "{what}");
    let broker = &report["brokers"][0];
    assert_eq!([&broker["dead_threads"], &broker["cleaner_reconfigurations"]], [0, 1], "{what}");
    assert_eq!(report["not_checked"], serde_json::json!([]), "{what}");
}

fn logs(path: impl AsRef<Path>) -> Invocation {
    cleanpoint(["logs"]).arg(path.as_ref())
}

fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}

/// The text before and after the start of the line that holds `words`.
fn split_at_line<'a>(text: &'a str, words: &str) -> (&'a str, &'a str) {
    text.split_at(text[..text.find(words).unwrap()].rfind('\n').unwrap() + 1)
}

#[test]
fn the_report_reads_well() {
    let outcome = logs("-").stdin(real_log("4.3.1")).run().exits(1);
    assert!(outcome.stdout.lines().all(|line| line.chars().count() <= 100));
    insta::assert_snapshot!(outcome.stdout);
}

#[test]
fn any_encoding_of_the_file() {
    let log = real_log("4.3.1");
    let (early, late) = split_at_line(&log, "keyless-0");
    let utf16 = format!("\u{feff}{log}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let junk = [early.as_bytes(), &[0xff, 0, 0xc3, b'\r'].repeat(50_000), b"\n", late.as_bytes()].concat();
    for (what, bytes) in [
        ("gzip members", [gzip(early), gzip(late)].concat()),
        ("zstd", zstd::encode_all(log.as_bytes(), 1).unwrap()),
        ("UTF-16", utf16),
        ("a BOM and CRLF", format!("\u{feff}{}", log.replace('\n', "\r\n")).into_bytes()),
        ("CR alone", log.replace('\n', "\r").into_bytes()),
        ("binary junk", junk),
    ] {
        let path = scratch_dir().join("any-name");
        fs::write(&path, &bytes).unwrap();
        assert_the_truth(logs(path).json().run(), what);
        assert_the_truth(logs("-").stdin(bytes).json().run(), what);
    }
}

#[test]
fn a_directory_is_read_in_order_of_time_and_each_line_once() {
    let (log, dir) = (real_log("3.9.1-de"), scratch_dir());
    let (early, late) = split_at_line(&log, "Offset map for log wide-keys-0");
    fs::write(dir.join("log-cleaner.log.2026-12-25-02.gz"), gzip(early)).unwrap();
    fs::write(dir.join("log-cleaner.log"), late).unwrap();
    fs::write(dir.join("kafkaServer.out"), late).unwrap();
    fs::write(dir.join("00000000000000000000.log"), real_log("2.8.2")).unwrap();
    assert_the_truth(logs(&dir).json().run(), "a directory");
    assert_the_truth(logs(&dir).arg(dir.join("log-cleaner.log")).json().run(), "a file twice");

    let restart =
        |time| format!("[2026-12-25 {time},000] INFO Loading logs from log dirs ArrayBuffer(/d) (x)\n");
    fs::write(dir.join("server.log"), restart("03:01:23")).unwrap();
    logs(&dir).run().exits(1);
    fs::write(dir.join("server.log"), restart("03:01:23") + &restart("03:05:00")).unwrap();
    logs(&dir).run().exits(0).prints("1 uncleanable mark since cleared");
    logs(&dir).args(["--fail-on", "warning"]).run().exits(1);
}

#[test]
fn brokers_are_kept_apart() {
    let dir = scratch_dir();
    fs::write(dir.join("a.log"), real_log("2.8.2")).unwrap();
    fs::write(dir.join("b.log"), real_log("4.3.1")).unwrap();
    let marks = |outcome: Outcome| outcome.findings("uncleanable-partition");
    assert_eq!(marks(logs(&dir).json().run()).len(), 2);
    let labelled = marks(logs("7=a.log").arg("8=b.log").current_dir(dir).json().run());
    assert_eq!([&labelled[0]["broker"], &labelled[1]["broker"]], [7, 8]);
}

#[test]
fn times_are_in_the_stated_zone_or_the_machines() {
    let first = |run: Invocation| run.stdin(real_log("4.3.1")).json().run().json()["first_line_at"].clone();
    assert_eq!(first(logs("-").args(["--timezone", "-05:00"])), "2026-12-25T08:00:26.879Z");
    assert_eq!(first(logs("-").env("TZ", "JST-9")), "2026-12-24T18:00:26.879Z");
    logs("-").args(["--timezone", "Berlin"]).run().exits(2).complains("such as UTC or Europe/Berlin");
}

#[test]
fn silence_is_no_pass() {
    let server_log = "[2025-02-12 10:00:00,000] INFO Starting log cleanup with a period of 300000 ms. (x)\n";
    for input in ["", server_log] {
        logs("-")
            .stdin(input)
            .run()
            .exits(2)
            .complains("no line of the log cleaner's")
            .complains("log-cleaner.log");
    }
    logs(scratch_dir()).run().exits(2).complains("in 0 files");
    logs("-").stdin("Cleaner 0: Polishing\n").run().exits(2).complains("Cleaner 0: Polishing");
    logs("no-such.log").run().exits(2).complains("cannot read no-such.log");
}

#[test]
fn a_cut_archive_gives_what_it_has_and_does_not_pass() {
    let packed = gzip(real_log("4.3.1"));
    let report = logs("-").stdin(&packed[..packed.len() / 2]).json().run().exits(2).json();
    assert_eq!((&report["complete"], &report["passes"][0]["dirty_end"]), (&false.into(), &3000.into()));
}

#[test]
fn junit_has_the_mark_as_a_failure() {
    let outcome = logs("-").stdin(real_log("4.3.1")).args(["--format", "junit"]).run().exits(1);
    assert_eq!(outcome.prints("uncleanable-partition").stdout.matches("<failure").count(), 1);
}
