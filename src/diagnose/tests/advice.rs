//! Advice that fits the topic, and does no harm.

use std::collections::BTreeSet;
use std::time::Duration;

use super::example::*;
use crate::commands::verify::{VerifyOptions, verify};
use crate::diagnose::{self, Ignore, Owner, TopicReport, Verdict};
use crate::model::{Code, Dialect, Finding, Operation, TopicFacts, TransactionStatus};
use crate::observe::{Selection, observe, select, watch};
use crate::output::{findings, shell};
use crate::reference::{Broker, Config};
use crate::source::reference::ReferenceSource;

/// Partition 0 of this topic holds `writes`.
fn named(broker: Broker, name: &str, settings: &[(&str, &str)], writes: &[(&[u8], Option<&str>)]) -> Example {
    let source = ReferenceSource::new(Config::new(broker));
    source.world().create_topic(name, 1, 1, settings).unwrap();
    for (key, value) in writes {
        let record = value.map_or_else(|| NewRecord::tombstone(key), |value| NewRecord::new(key, value));
        source.world().write(name, 0, |log| log.append([record])).unwrap();
    }
    Example { source, selection: Selection::of(name), ..Example::topic(&[]) }
}

const TWICE: &[(&[u8], Option<&str>)] = &[(b"a", Some("1")), (b"a", Some("2"))];

fn checked_if(topic: &Example, change: impl FnOnce(&mut TopicFacts)) -> TopicReport {
    let Example { source, options, selection } = topic;
    let subjects = select(source, selection, &options.assume).unwrap().subjects;
    let mut facts = [observe(source, subjects, options, |_| ()).remove(0).facts];
    change(&mut facts[0]);
    watch(source, &mut facts, options);
    diagnose::topic(&options.context(source), &facts[0])
}

fn checked(topic: &Example) -> TopicReport {
    checked_if(topic, |_| ())
}

fn with_settings(topic: &Example, settings: &[(&str, &str)]) -> TopicReport {
    checked_if(topic, |facts| {
        facts.subject.settings.extend(settings.iter().map(|(k, v)| (k.to_string(), v.to_string())))
    })
}

fn verified(topic: &Example, key: &str) -> TopicReport {
    let options = VerifyOptions { check: topic.options.clone(), ..VerifyOptions::default() };
    verify(&topic.source, &topic.selection, &absent(key), &options).unwrap().check.topics.remove(0)
}

fn commands(report: &TopicReport) -> String {
    let steps = report.findings.iter().flat_map(|finding| &finding.fix);
    Vec::from_iter(steps.filter_map(shell::command)).join("\n")
}

/// As a terminal shows them, on one line.
fn words(findings: &[Finding]) -> String {
    let text = anstream::adapter::strip_str(&findings::render(findings)).to_string();
    Vec::from_iter(text.split_whitespace()).join(" ")
}

#[test]
fn a_window_or_join_changelog_keeps_its_retention() {
    let key = [&b"k"[..], &1_700_000_000_000_i64.to_be_bytes(), &[0; 4]].concat();
    for policy in ["delete", "compact,delete"] {
        let writes = [(&key[..], Some("1")); 2];
        let report =
            checked(&named(Broker::Kafka4_3, "app-s-changelog", &[("cleanup.policy", policy)], &writes));
        assert_eq!((report.owner, report.verdict()), (Some(Owner::Streams), Verdict::Waiting));
        assert!(
            !commands(&report).contains("cleanup.policy")
                && words(&report.findings).contains("Nothing to fix")
        );
    }
    let table = checked(&named(Broker::Kafka4_3, "app-s-changelog", &[("cleanup.policy", "delete")], TWICE));
    assert!(commands(&table).contains("cleanup.policy=compact"), "a store without windows needs it");
}

#[test]
fn an_id_in_an_event_log_goes_by_retention_or_with_all_before_it() {
    let writes = [(&b"x"[..], Some("1")), (b"a", Some("1")), (b"a", Some("2")), (b"y", Some("1"))];
    let report = verified(&named(Broker::Kafka4_3, "events", &[("cleanup.policy", "delete")], &writes), "a");
    let (commands, words) = (commands(&report), words(&report.findings));
    assert!(commands.contains(r#""partition":0,"offset":3"#) && commands.lines().count() == 1, "{commands}");
    assert!(
        words.contains("retention.ms removes the records 7d after") && words.contains("up to 3 records"),
        "{words}"
    );
}

#[test]
fn a_key_of_a_program_is_deleted_where_that_program_reads() {
    let event = r#"{"after":{},"source":{"version":"3.7.1.Final","connector":"postgresql"},"op":"c"}"#;
    for (name, value, owner, place) in [
        ("app-table-changelog", "null", Owner::Streams, "input topic"),
        ("shop.public.customers", event, Owner::Debezium, "in the table"),
        ("_schemas", "1", Owner::Registry, "registry's own API"),
        ("connect-offsets", "1", Owner::Connect, "REST API"),
        ("eu.customers", event, Owner::Mirror, "source cluster"),
    ] {
        let topic = named(Broker::Kafka4_3, name, &[], &[(b"a", Some(value))]);
        topic.source.world().create_topic("eu.checkpoints.internal", 1, 1, &[]).unwrap();
        let report = verified(&topic, "a");
        assert_eq!((report.owner, commands(&report)), (Some(owner), String::new()));
        assert!(words(&report.findings).contains(place), "{}", words(&report.findings));
    }
    assert_eq!(checked(&named(Broker::Kafka4_3, "us.customers", &[], TWICE)).owner, None);
}

#[test]
fn no_command_is_printed_that_the_broker_would_refuse() {
    let events = named(Broker::Kafka4_3, "events", &[("cleanup.policy", "delete")], TWICE);
    assert_eq!(commands(&with_settings(&events, &[("remote.storage.enable", "true")])), "");
    let schemas = checked(&named(Broker::Redpanda, "_schemas", &[], TWICE));
    assert!(commands(&schemas).is_empty() && words(&schemas.findings).contains("kafka_nodelete_topics"));

    let topic = named(Broker::Redpanda, "t", &[], &[TWICE[0], (b"a", None)]);
    let tiered = ("redpanda.storage.mode", "tiered");
    for (settings, tombstones_can_go, rolls_matter) in [
        (&[][..], true, true),
        (&[tiered], false, true),
        (&[tiered, ("redpanda.storage.mode.impl", "tiered_v2")], true, false),
        (&[("redpanda.storage.mode", "cloud")], true, false),
    ] {
        let commands = commands(&with_settings(&topic, settings));
        let offered = (commands.contains("delete.retention.ms"), commands.contains("segment.ms"));
        assert_eq!(offered, (tombstones_can_go, rolls_matter), "{settings:?}");
    }
}

#[test]
fn a_hung_transaction_is_looked_for_under_the_brokers_own_limit() {
    let hung = |broker, status: fn(i64) -> TransactionStatus| {
        let topic = named(broker, "t", &[], &[]);
        topic.log(|log| log.append_transactional(1, [NewRecord::new("a", "1")]));
        let now = topic.now();
        checked_if(&topic, |facts| {
            facts.replicas[0].open_transactions[0].status = Some(status(now));
            let broker = std::sync::Arc::make_mut(facts.brokers.values_mut().next().unwrap());
            broker.settings.insert("transaction.max.timeout.ms".into(), "120000".into());
        })
    };
    let overdue = |now| TransactionStatus::Running { started_at: Some(now - 5 * MINUTE), timeout: MINUTE };
    assert!(commands(&hung(Broker::Kafka4_3, overdue)).contains("--max-transaction-timeout 2\n"));
    assert!(
        commands(&hung(Broker::Kafka4_3, |_| TransactionStatus::Abandoned))
            .contains("--max-transaction-timeout 0\n")
    );
    let redpanda = hung(Broker::Redpanda, overdue);
    assert_eq!((redpanda.dialect, commands(&redpanda)), (Dialect::Redpanda, String::new()));
    assert!(words(&redpanda.findings).contains("mark_transaction_expired"));
}

#[test]
fn a_small_segment_that_starts_in_the_future_is_said_to_have_no_fix() {
    let topic = Example::topic(&[]);
    let soon = topic.now() + 30 * MINUTE;
    topic.log(|log| log.append([NewRecord::new("a", "1").at(soon)]));
    topic.write("a=2");
    let small = checked(&topic);
    assert!(commands(&small).is_empty() && words(&small.findings).contains("No setting rolls it now"));
    topic.log(|log| log.put("b", vec![0; 1 << 20]));
    assert!(commands(&checked(&topic)).ends_with("segment.bytes=1048576"));
    topic.set("segment.bytes", "1048576");
    assert!(commands(&checked(&topic)).is_empty(), "it is not printed again");
}

#[test]
fn a_setting_has_one_value_a_cost_and_an_undo() {
    let topic = Example::topic(&[]);
    topic.write("a=1 a=2");
    topic.wait(2 * HOUR);
    topic.write_to(1, "b=1 b=2");
    topic.wait(2 * MINUTE);
    for (overrides, undo) in [
        (vec![], "--delete-config max.compaction.lag.ms"),
        (vec!["max.compaction.lag.ms".to_owned()], "--add-config max.compaction.lag.ms=9223372036854775807"),
    ] {
        let report =
            checked_if(&topic, |facts| facts.subject.overrides = Some(overrides.into_iter().collect()));
        let steps = report.findings.iter().flat_map(|finding| &finding.fix);
        let settings: Vec<_> =
            steps.filter(|step| matches!(step.operation(), Some(Operation::SetTopicConfig { .. }))).collect();
        let values = BTreeSet::from_iter(settings.iter().filter_map(|step| shell::command(step)));
        assert_eq!((settings.len(), values.len()), (2, 1));
        assert!(settings[0].cost.as_ref().unwrap().contains("every 1m, 1,440 times a day"));
        assert!(shell::undo(settings[0]).unwrap().ends_with(undo));
    }
}

#[test]
fn a_busy_topic_is_offered_no_lag_that_would_rewrite_it_all_day() {
    let topic = Example::topic(&[]);
    for _ in 0..90 {
        topic.write("a=1");
        topic.source.world().run_for(Duration::from_secs(1));
    }
    let commands = commands(&checked(&topic));
    assert!(
        commands.contains("max.compaction.lag.ms=3600000\n")
            && commands.ends_with("compact -b \"$BOOTSTRAP\" -t t --execute"),
        "{commands}"
    );
}

#[test]
fn findings_read_as_sentences_with_each_number_beside_its_noun() {
    let topic = Example::topic(&[]);
    topic.write("a=1 a=2");
    topic.write_to(1, "b=1 b=2 b=3 c=null");
    let words = words(&checked(&topic).findings);
    for sentence in [
        "This holds for 3 superseded records in 2 partitions. Partition 1 is the worst. 2 superseded records stay",
        "clears Only after another write.",
        "Lower max.compaction.lag.ms, so that the segment is due",
        "destroys the key's record, for every consumer",
    ] {
        assert!(words.contains(sentence), "{sentence}\n{words}");
    }
}

#[test]
fn an_ignored_finding_counts_for_nothing_and_is_still_named() {
    let mut topic = Example::topic(&[]);
    topic.write("a=null");
    for (pattern, verdict, ignored) in [("^u$", Verdict::Problem, 0), ("^t$", Verdict::Clean, 1)] {
        let ignore = |code| Ignore { code, topics: Some(regex::Regex::new(pattern).unwrap()) };
        topic.options.ignored = vec![ignore(Code::FakeTombstone), ignore(Code::StillReadable)];
        let report = checked(&topic);
        assert_eq!((report.verdict(), report.ignored.len()), (verdict, ignored));
        assert_eq!(
            verified(&topic, "a").findings[0].code,
            Code::StillReadable,
            "an assertion cannot be ignored"
        );
    }
}
