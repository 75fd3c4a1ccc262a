//! A topic's own settings, and what the routes may show.

use std::fs;

use super::*;
use crate::agent::json;
use crate::agent::page::Page;
use crate::input::expect::AssertionFiles;
use crate::nudge::NudgeOptions;

const LAG: [(&str, &str); 2] = [("max.compaction.lag.ms", "180000"), ("delete.retention.ms", "300000")];

fn nudged() -> Rig {
    Rig::with_topic("t", TopicOptions { nudge: Some(NudgeOptions::default()), ..TopicOptions::default() })
}

#[test]
fn nudging_keeps_the_maximum_lag_of_the_topic_that_asks_and_then_stops() {
    let mut rig = nudged();
    for topic in ["t", "other"] {
        rig.create(topic, 1, &LAG);
        rig.write(topic, 0, &[("a", "1"), ("a", "2"), ("b", "1"), ("b", "-")]);
    }
    rig.rounds(3);
    assert_eq!(rig.metric("nudges_total", ""), Some(0.0));
    rig.rounds(2);
    assert_eq!(rig.metric("superseded_records", "\"t\""), Some(0.0));
    rig.rounds(60);
    assert_eq!((rig.metric("records", "\"t\""), rig.metric("nudges_total", "")), (Some(1.0), Some(2.0)));
    assert_eq!(rig.metric("records", "other"), Some(4.0));
}

#[test]
fn a_nudge_that_would_postpone_retention_is_refused_aloud() {
    let mut rig = nudged();
    rig.create("t", 1, &[LAG[0], ("cleanup.policy", "compact,delete")]);
    rig.write("t", 0, &[("a", "1"), ("a", "2")]);
    rig.rounds(10);
    assert_eq!(rig.metric("nudges_total", ""), Some(0.0));
    assert!(Page::new(&rig.status(), "", 0).to_string().contains("postpones retention"));
}

#[test]
fn no_nudge_is_sent_until_enough_replicas_are_in_sync() {
    let mut rig = nudged();
    rig.world().min_insync_replicas = Some(2);
    rig.world().create_topic("t", 1, 2, &LAG).unwrap();
    rig.write("t", 0, &[("a", "1"), ("a", "2")]);
    rig.world().stop_broker(2);
    rig.rounds(10);
    assert_eq!(rig.metric("nudges_total", ""), Some(0.0));
    assert!(Page::new(&rig.status(), "", 0).to_string().contains("min.insync.replicas asks for 2"));
    rig.world().start_broker(2);
    rig.rounds(3);
    assert_eq!(rig.metric("nudges_total", ""), Some(1.0));
}

#[test]
fn an_expectation_follows_the_topic_and_the_file() {
    let file = tempfile::Builder::new().suffix(".csv").tempfile().unwrap();
    fs::write(&file, "key,value\na,1\nb,2\n").unwrap();
    let expectation = Some(AssertionFiles { expect: Some(file.path().into()), ..AssertionFiles::default() });
    let mut rig = Rig::with_topic("t", TopicOptions { expectation, ..TopicOptions::default() });
    let kinds = |rig: &Rig| {
        ["missing", "unexpected", "wrong"].map(|kind| rig.metric("expectation_mismatches", kind).unwrap())
    };
    rig.create("t", 3, &[]);
    rig.write("t", 0, &[("a", "0"), ("c", "3")]);
    rig.rounds(3);
    assert_eq!((kinds(&rig), rig.metric("partition_reads_total", "")), ([1.0; 3], Some(3.0)));

    rig.write("t", 2, &[("b", "2")]);
    rig.rounds(1);
    assert_eq!((kinds(&rig), rig.metric("partition_reads_total", "")), ([0.0, 1.0, 1.0], Some(3.0)));
    fs::write(&file, "key,value\na,0\nb,2\nc,3\n").unwrap();
    rig.rounds(1);
    assert_eq!((kinds(&rig), rig.metric("topics", "clean")), ([0.0; 3], Some(1.0)));

    fs::write(&file, "").unwrap();
    rig.rounds(1);
    assert_eq!((rig.metric("scan_failed", ""), rig.metric("topics", "unknown")), (Some(1.0), Some(1.0)));
    assert!(json::render(&rig.status()).contains(r#""result": "unknown""#));
}

#[test]
fn a_listed_key_is_readable_while_a_follower_holds_it() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, "a\n").unwrap();
    let expectation = Some(AssertionFiles { absent: Some(file.path().into()), ..AssertionFiles::default() });
    let mut rig = Rig::with_topic("t", TopicOptions { expectation, ..TopicOptions::default() });
    rig.world().create_topic("t", 1, 2, &FAST).unwrap();
    rig.world().replica("t", 0, 2).set_stalled(true);
    rig.write("t", 0, &[("a", "1"), ("a", "-")]);
    rig.roll("t", 0);
    rig.rounds(2);
    assert_eq!(rig.metric("superseded_records", ""), Some(0.0));
    assert_eq!(rig.metric("expectation_mismatches", "still-readable"), Some(1.0));
    rig.world().replica("t", 0, 2).set_stalled(false);
    rig.rounds(1);
    assert_eq!(rig.metric("expectation_mismatches", ""), Some(0.0));
}

#[test]
fn an_absent_list_leaves_followers_alone_where_only_leaders_are_asked_for() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, "a\n").unwrap();
    let expectation = Some(AssertionFiles { absent: Some(file.path().into()), ..AssertionFiles::default() });
    let mut rig = Rig::new(|config| {
        config.leaders_only = true;
        config.topics.insert("t".into(), TopicOptions { expectation, ..TopicOptions::default() });
    });
    rig.world().create_topic("t", 1, 2, &FAST).unwrap();
    rig.write("t", 0, &[("a", "1")]);
    rig.world().stop_broker(2);
    rig.rounds(1);
    assert_eq!(rig.metric("scan_failed", ""), Some(0.0));
    assert_eq!(rig.metric("expectation_mismatches", "still-readable"), Some(1.0));
    let not_checked = rig.status().not_checked;
    assert!(not_checked.iter().any(|entry| entry.what.contains("follower")), "{not_checked:?}");
}

#[test]
fn keys_reach_the_routes_only_when_asked_for_and_values_never() {
    let file = tempfile::Builder::new().suffix(".csv").tempfile().unwrap();
    fs::write(&file, "key,value\ncanary1,secret0\ncanary9,secret\n").unwrap();
    let path = Some(file.path().to_owned());
    let expectation =
        Some(AssertionFiles { expect: path.clone(), absent: path, ..AssertionFiles::default() });
    for show_keys in [false, true] {
        let mut rig = Rig::new(|config| {
            (config.show_keys, config.check.deep) = (show_keys, true);
            config.topics.insert(
                "t".into(),
                TopicOptions {
                    expectation: expectation.clone(),
                    max_stale: Some(1),
                    ..TopicOptions::default()
                },
            );
        });
        rig.create("t", 2, &[]);
        rig.write(
            "t",
            0,
            &[("canary1", "secret"), ("canary1", "secret"), ("canary2", "null"), ("canary3", "secret")],
        );
        rig.write("t", 1, &[("canary1", "-"), ("\"canary3\"", "-")]);
        rig.rounds(2);
        for code in [
            "key-split",
            "lookalike-key",
            "fake-tombstone",
            "stale-too-long",
            "missing-key",
            "still-readable",
        ] {
            assert!(rig.codes("t").contains(&code), "{code}");
        }
        let status = rig.status();
        assert!(!metrics::render(&status).contains("canary"));
        for served in [json::render(&status), Page::new(&status, "", 0).to_string()] {
            assert_eq!((served.contains("canary"), served.contains("secret")), (show_keys, false));
        }
    }
}

#[test]
fn a_fix_that_names_no_key_is_shown_whole() {
    let mut rig = Rig::new(|_| ());
    rig.create("t", 1, &FAST);
    rig.write("t", 0, &[("a", "1"), ("a", "2")]);
    rig.roll("t", 0);
    rig.round();
    assert_eq!(rig.codes("t"), ["awaiting-cleaner"]);
    let served = json::render(&rig.status());
    assert!(served.contains("cleanpoint verify") && served.contains("--wait 5m"), "{served}");
}

#[test]
fn a_logged_event_stands_for_a_day() {
    let log = tempfile::NamedTempFile::new().unwrap();
    let lines = [
        "Cleaner 0: Beginning cleaning of log t-0",
        "Log cleaner thread 0 cleaned log t-0 (dirty section = [7, 9])",
        "[kafka-log-cleaner-thread-0]: \tFound 12 invalid messages during compaction.",
        "Resetting first dirty offset of t-0 to log start offset 610 since the checkpointed offset 590 is invalid.\n",
    ];
    fs::write(&log, lines.join("\n")).unwrap();
    let mut rig = Rig::new(|config| config.cleaner_logs.push(log.path().to_owned()));
    rig.create("t", 1, &[]);
    rig.round();
    let both = vec!["keyless-records-dropped", "checkpoint-reset"];
    for (hours, codes) in [(23, both), (2, Vec::new())] {
        rig.world().advance(hours * 60 * MINUTE);
        rig.rounds(1);
        assert_eq!(rig.codes("t"), codes);
    }
}

#[test]
fn an_expectation_that_outgrows_its_memory_is_compared_by_reading_again() {
    let file = tempfile::Builder::new().suffix(".csv").tempfile().unwrap();
    fs::write(&file, "key,value\n0,v\n").unwrap();
    let expectation = Some(AssertionFiles { expect: Some(file.path().into()), ..AssertionFiles::default() });
    let mut rig = Rig::new(|config| {
        config.check.budget.key_memory = 1 << 20;
        config.topics.insert("t".into(), TopicOptions { expectation, ..TopicOptions::default() });
    });
    rig.create("t", 1, &[]);
    let keys = Vec::from_iter((0..5_000).map(|key| key.to_string()));
    rig.write("t", 0, &Vec::from_iter(keys.iter().map(|key| (key.as_str(), "v"))));
    rig.round();
    assert_eq!(rig.metric("topics", "clean"), Some(0.0));
    rig.rounds(2);
    assert_eq!(rig.metric("expectation_mismatches", "unexpected"), Some(4_999.0));
    assert_eq!(rig.metric("partition_reads_total", ""), Some(2.0));
}

#[test]
fn a_setting_comes_from_the_topic_or_else_from_the_first_pattern_that_has_it() {
    let stale = |millis| TopicOptions { max_stale: Some(millis), ..TopicOptions::default() };
    let nudging = TopicOptions { nudge: Some(NudgeOptions::default()), ..stale(2) };
    let config = Config {
        topics: [("eu.own".to_owned(), TopicOptions { forbids_nudge: true, ..TopicOptions::default() })]
            .into(),
        patterns: vec![(r"^eu\.".parse().unwrap(), stale(1)), (r"\.".parse().unwrap(), nudging)],
        ..Config::default()
    };
    let of = |topic| (config.max_stale(topic), config.nudge(topic).is_some());
    let expected = [(Some(1), true), (Some(2), true), (Some(1), false), (None, false)];
    assert_eq!(["eu.a", "us.a", "eu.own", "other"].map(of), expected);
}
