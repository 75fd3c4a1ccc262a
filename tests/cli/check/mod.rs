//! The inspecting commands, on segments that Kafka Streams, Connect and the group coordinator 4.3.1 wrote.
//!
//! They come from one exactly-once Streams application with a table, a versioned, a window, a session and a
//! per-task store, a suppress buffer and a stream join, fed two-day-old events; a Connect worker with two file
//! connectors, one of them deleted; and a consumer and a share group. The .tsv has each topic's real settings.

use serde_json::{Value, json};

use crate::support::*;

const CAPTURED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/streams-and-connect");
const SETTINGS: &str = include_str!("../../fixtures/streams-and-connect.tsv");

fn topics() -> impl Iterator<Item = &'static str> {
    SETTINGS.lines().skip(1).filter_map(|line| line.split('\t').next())
}

/// The command on the captured directory, under the settings of this topic.
fn on(command: &str, topic: &str) -> Invocation {
    let row =
        |first: &str| SETTINGS.lines().find_map(|line| line.strip_prefix(first)?.strip_prefix('\t')).unwrap();
    let settings = row("topic").split('\t').zip(row(topic).split('\t'));
    cleanpoint([command, "--data-dir", CAPTURED])
        .args(settings.map(|(name, value)| format!("--assume-config={name}={value}")))
}

fn checked(topic: &str) -> Outcome {
    on("check", topic).args(["--include", topic, "--deep", "--fail-on", "warning"]).json().run().exits(0)
}

#[test]
fn healthy_patterns_raise_no_warning() {
    assert_eq!(topics().count(), 12);
    for topic in topics() {
        let report = checked(topic).json();
        assert!(report["topics"][0]["records"].as_u64() > Some(0), "{topic}");
        assert_ne!(report["topics"][0]["verdict"], "problem", "{topic}");
    }
}

#[test]
fn what_looks_broken_is_seen_and_is_only_noted() {
    for (topic, code) in [
        ("shop-per-task-changelog", "key-split"),
        ("shop-table-changelog", "fake-tombstone"),
        ("shop-window-changelog", "retention-deletes-latest"),
        ("shop-session-changelog", "retention-deletes-latest"),
        ("shop-join-this-join-store-changelog", "policy-not-compact"),
    ] {
        assert_eq!(checked(topic).finding(code)["severity"], "info", "{topic}");
    }
    let windows = checked("shop-window-changelog");
    assert_eq!(windows.findings("lookalike-key"), [] as [Value; 0]);
    let read = &windows.json()["topics"][0]["partitions"][0];
    assert!(read["records"].as_i64() < read["high_watermark"].as_i64(), "markers leave gaps");
}

#[test]
fn window_and_session_keys_are_shown_decoded() {
    for (topic, shown) in [
        ("shop-window-changelog", "in window 2026-12-23T"),
        ("shop-session-changelog", "in session 2026-12-23T"),
    ] {
        on("check", topic).args(["-t", topic]).run().exits(0).prints(shown);
    }
}

#[test]
fn groups_of_every_protocol_are_decoded() {
    let offsets = || on("offsets", "__consumer_offsets").arg("--assume-config=offsets.retention.minutes=60");
    let report = offsets().json().run().exits(0).json();
    let summary =
        |group: &Value| json!([group["group"], group["records"], group["commits"].as_array().unwrap().len()]);
    let groups: Vec<_> = report["groups"].as_array().unwrap().iter().map(summary).collect();
    assert_eq!(
        json!(groups),
        json!([["shop", 95, 4], ["connect-cluster", 9, 0], ["audit", 16, 2], ["workers", 15, 0]])
    );
    assert_eq!(report["undecoded"], json!([]));
    assert_eq!(report["groups"][2]["commits"][0]["offset"], 25);
    offsets().run().exits(0).prints("commits expire after 1h");
}

#[test]
fn a_slip_in_a_flag_is_named() {
    let check = |args: &[&str]| cleanpoint(["check", "--data-dir", CAPTURED]).args(args).run().exits(2);
    check(&["--assume-config", "cleanup.polcy=compact"]).complains("did you mean cleanup.policy?");
    check(&["--assume-config", "segment.ms=7d"]).complains("a whole number, without a unit");
    check(&["--grace", "15"]).complains("such as 500ms");
    check(&["--include", "a)(b"]).complains("regex parse error");
    check(&["--memory-limit", "1MiB"]).complains("64.0 MiB or more");
    cleanpoint(["rules", "active-segmnt"]).run().exits(2).complains("Did you mean active-segment?");
}

#[test]
fn no_advice_touches_what_streams_and_connect_have_set_and_each_topic_has_its_owner() {
    for topic in topics() {
        let report = on("check", topic)
            .args(["-t", topic, "--deep", "--fail-on", "warning"])
            .json()
            .run()
            .exits(0)
            .json();
        let owner = [("shop", "streams"), ("connect", "connect"), ("__", "kafka")]
            .into_iter()
            .find(|(start, _)| topic.starts_with(start));
        assert_eq!(report["topics"][0]["owner"], owner.unwrap().1);
        let steps = report["findings"]
            .as_array()
            .unwrap()
            .iter()
            .flat_map(|finding| finding["fix"].as_array().unwrap());
        let commands = String::from_iter(steps.filter_map(|step| step["command"].as_str()));
        assert!(
            ["cleanup.policy", "min.compaction.lag.ms", "kcat"].iter().all(|harm| !commands.contains(harm)),
            "{commands}"
        );
    }
}

#[test]
fn a_whole_cluster_fits_one_screen_and_can_be_sorted_and_cut() {
    let estate = |args: &[&str]| {
        let data = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/estate/data");
        cleanpoint(["check", "--data-dir", data, "--assume-config", "cleanup.policy=compact"]).args(args)
    };
    let screen =
        estate(&[]).run().exits(0).prints("33 topics").prints("A pass over everything would free").stdout;
    assert!(screen.lines().count() <= 40, "{screen}");
    let report = estate(&["--sort", "size"]).json().run().json();
    let topics = report["topics"].as_array().unwrap();
    assert!(topics.is_sorted_by_key(|topic| -topic["bytes"].as_i64().unwrap()));
    let of_debezium = topics.iter().filter(|topic| topic["owner"] == "debezium");
    assert!(of_debezium.map(|topic| topic["name"].as_str().unwrap()).all(|name| name.contains(".public.")));
    assert_eq!(topics.iter().filter(|topic| topic["owner"] == "debezium").count(), 4);
    let listed = estate(&["--sort", "name", "--top", "40"])
        .run()
        .prints("shop-join-left-shared-join-store-changelog (streams)");
    assert!(!estate(&["--sort", "name", "--top", "2"]).run().stdout.contains("(streams)"), "{listed}");
}

#[test]
fn an_ignored_finding_is_named_in_every_format() {
    let topic = "shop-table-changelog";
    let check = || on("check", topic).args(["-t", topic, "--ignore", "fake-tombstone=shop-.*"]);
    check().run().prints("Ignored, by --ignore - fake-tombstone in shop-table-changelog");
    check().args(["--format", "junit"]).run().prints("Ignored. The latest value");
    let outcome = check().json().run();
    assert_eq!(
        (outcome.findings("fake-tombstone").len(), &outcome.json()["ignored"][0]["code"]),
        (0, &json!("fake-tombstone"))
    );
    check().args(["--ignore", "blaoted"]).run().exits(2).complains("did you mean bloated?");
}
