//! What may be an error, and what is said where a setting is not known.

mod advice;
mod bytes;
pub(super) mod example;

use std::time::Duration;

use self::example::{ANY_RATIO, HOUR, MINUTE, ROLL_ALWAYS};
use super::*;
use crate::model::{BatchError, Clears, Damage, NotChecked, RecordSize, Severity, TransactionStatus};
use crate::observe::{CheckOptions, Selection, observe, select, watch};
use crate::reference::{Broker, Config, Log, NewRecord};
use crate::source::Source;
use crate::source::reference::ReferenceSource;

const EAGER: [(&str, &str); 2] = [ROLL_ALWAYS, ANY_RATIO];

fn cluster(partitions: usize, settings: &[(&str, &str)]) -> ReferenceSource {
    let source = ReferenceSource::new(Config::new(Broker::Kafka4_3));
    source.world().create_topic("t", partitions, 1, settings).unwrap();
    source
}

fn write(source: &ReferenceSource, keys: &str, timestamp: i64) {
    for key in keys.chars() {
        let record = NewRecord::new(key.to_string(), "v").at(timestamp);
        source.world().write("t", 0, |log| log.append([record])).unwrap();
    }
}

fn wait(source: &ReferenceSource, millis: i64) {
    source.world().advance(Duration::from_millis(millis as u64));
}

/// A check, whose facts `change` may alter before they are watched.
fn checked(
    source: &ReferenceSource,
    max_stale: Option<i64>,
    change: impl Fn(&mut TopicFacts),
) -> TopicReport {
    let options = CheckOptions { max_stale, deep: true, ..CheckOptions::default() };
    let subjects = select(source, &Selection::of("t"), &options.assume).unwrap().subjects;
    let mut facts = [observe(source, subjects, &options, |_| ()).remove(0).facts];
    change(&mut facts[0]);
    watch(source, &mut facts, &options);
    topic(&options.context(source), &facts[0])
}

fn codes(report: &TopicReport) -> Vec<(&'static str, Severity)> {
    report.findings.iter().map(|finding| (finding.code.into_str(), finding.severity)).collect()
}

fn severity(report: &TopicReport, code: &str) -> Option<Severity> {
    codes(report).into_iter().find_map(|(own, severity)| (own == code).then_some(severity))
}

fn offers_abort(report: &TopicReport) -> bool {
    let mut steps = report.findings.iter().flat_map(|finding| &finding.fix);
    steps.any(|step| crate::output::shell::command(step).is_some_and(|command| command.contains(" abort ")))
}

fn open_transaction(timestamp: impl Fn(i64) -> i64) -> ReferenceSource {
    let source = cluster(1, &[]);
    let record = NewRecord::new("k", "v").at(timestamp(source.now()));
    source.world().write("t", 0, |log| log.append_transactional(1, [record])).unwrap();
    source
}

#[test]
fn an_old_timestamp_alone_makes_an_open_transaction_a_warning() {
    let report = checked(&open_transaction(|now| now - HOUR), None, |_| {});
    assert_eq!(
        (codes(&report), offers_abort(&report)),
        (vec![("hung-transaction", Severity::Warning)], false)
    );
}

#[test]
fn the_coordinator_decides_whether_a_transaction_is_hung() {
    let source = open_transaction(|now| now - HOUR);
    let running = |age, timeout| TransactionStatus::Running { started_at: Some(source.now() - age), timeout };
    for (status, is_hung) in [
        (running(MINUTE, 5 * MINUTE), false),
        (running(HOUR, 2 * HOUR), false),
        (running(HOUR, 5 * MINUTE), true),
        (TransactionStatus::Ended, false),
        (TransactionStatus::Abandoned, true),
    ] {
        let report =
            checked(&source, None, |facts| facts.replicas[0].open_transactions[0].status = Some(status));
        let expected = (is_hung.then_some(Severity::Error), is_hung);
        assert_eq!((severity(&report, "hung-transaction"), offers_abort(&report)), expected, "{status:?}");
    }
}

#[test]
fn a_transaction_that_was_watched_beyond_the_limit_is_hung_whatever_its_timestamp() {
    for timestamp in [|_| -1, |now| now + 24 * HOUR] {
        for (watched, expected) in [(15 * MINUTE, None), (16 * MINUTE, Some(Severity::Error))] {
            let source = open_transaction(timestamp);
            let report = checked(&source, None, |facts| facts.replicas[0].seen_open_for = Some(watched));
            assert_eq!(severity(&report, "hung-transaction"), expected);
        }
    }
}

#[test]
fn a_topic_that_has_just_become_compacted_is_no_error_under_a_busy_cleaner() {
    let times = ("message.timestamp.type", "LogAppendTime");
    let source = cluster(1, &[EAGER[0], EAGER[1], times, ("cleanup.policy", "delete")]);
    write(&source, "aab", 0);
    wait(&source, 16 * MINUTE);
    source.world().write("t", 0, |log| log.set_stalled(true));
    source.world().set("t", "cleanup.policy", "compact").unwrap();

    let report = checked(&source, None, |_| {});
    assert_eq!(codes(&report), [("cleaner-stalled", Severity::Warning)]);
    let finding = &report.findings[0];
    assert!(finding.message.contains("settings are newer") && finding.clears == Clears::Unknown);
    assert!(crate::output::shell::command(&finding.fix[0]).unwrap().ends_with("--wait 900s"));
}

#[test]
fn a_deadline_is_missed_only_by_the_brokers_clock() {
    let stale = |source: &ReferenceSource| severity(&checked(source, Some(HOUR), |_| {}), "stale-too-long");
    let source = cluster(1, &[("segment.ms", "31536000000")]);
    write(&source, "aa", source.now() - 24 * HOUR);
    assert_eq!(stale(&source), Some(Severity::Warning));
    wait(&source, MINUTE);
    source.world().write("t", 0, Log::nudge).unwrap();
    assert_eq!(stale(&source), Some(Severity::Warning));
    wait(&source, HOUR + 1);
    assert_eq!(stale(&source), Some(Severity::Error), "the marker came after the replacement");
}

#[test]
fn a_missed_delete_is_an_error_only_where_its_order_is_certain() {
    for (times, partition, key, code, expected) in [
        ("CreateTime", 1, "alice", "key-split", Severity::Warning),
        ("LogAppendTime", 1, "alice", "key-split", Severity::Error),
        ("CreateTime", 1, "\"alice\"", "lookalike-key", Severity::Warning),
        ("CreateTime", 0, "\"alice\"", "lookalike-key", Severity::Error),
    ] {
        let source = cluster(2, &[("message.timestamp.type", times)]);
        source.world().write("t", 0, |log| log.put("alice", "v")).unwrap();
        wait(&source, MINUTE);
        source.world().write("t", partition, |log| log.delete(key)).unwrap();
        assert_eq!(codes(&checked(&source, None, |_| {})), [(code, expected)], "{times} {partition}");
    }
}

#[test]
fn an_unknown_policy_raises_no_alarm_and_names_no_cause() {
    let source = cluster(2, &[("cleanup.policy", "delete")]);
    write(&source, "aa", source.now());
    source.world().write("t", 1, |log| log.put("a", "null")).unwrap();
    let report = checked(&source, None, |facts| {
        facts.subject.settings.remove("cleanup.policy");
        facts.replicas[0].counts.null_keys = 1;
    });
    let noted =
        ["undetermined", "key-split", "fake-tombstone", "null-key"].map(|code| (code, Severity::Info));
    assert_eq!(codes(&report), noted);
    for finding in &report.findings {
        let [step] = &finding.fix[..] else { panic!("{finding:?}") };
        assert!(step.action.is_none() && step.why.contains("--assume-config cleanup.policy="), "{step:?}");
    }
}

#[test]
fn settings_that_a_broker_leaves_out_are_named() {
    let source = cluster(1, &EAGER);
    write(&source, "aab", source.now());
    let names = ["min.cleanable.dirty.ratio", "min.compaction.lag.ms", "max.compaction.lag.ms"];
    let report =
        checked(&source, None, |facts| facts.subject.settings.retain(|name, _| !names.contains(&&**name)));
    assert_eq!(codes(&report), [("undetermined", Severity::Info)]);
    assert!(report.findings[0].message.ends_with(&format!("not known: {}.", names.join(", "))));
    assert!(!report.findings[0].fix[0].why.contains("DescribeConfigs"));
    let reason = format!("the broker does not give {}; --assume-config can stand in", names.join(", "));
    assert!(report.not_checked.contains(&NotChecked::new("settings", reason).of("t")));
    assert!(checked(&source, None, |_| {}).not_checked.iter().all(|entry| entry.what != "settings"));
}

#[test]
fn damage_is_the_cause_only_where_a_pass_must_fail_on_it() {
    let source = cluster(1, &EAGER);
    write(&source, "aabc", source.now());
    for (offset, error, cause) in [
        (0, BatchError::Magic(9), Cause::CorruptBatch),
        (2, BatchError::Magic(9), Cause::CorruptBatch),
        (3, BatchError::Magic(9), Cause::AwaitingCleaner),
        (0, BatchError::Checksum, Cause::AwaitingCleaner),
    ] {
        let damage = Damage { offset, resumed_at: offset, error: Some(error) };
        let report = checked(&source, None, |facts| facts.replicas[0].damage.push(damage.clone()));
        assert_eq!(report.replicas[0].superseded_by_cause, [(cause, 1)].into(), "{damage:?}");
        assert_eq!(report.findings.len(), if cause == Cause::CorruptBatch { 1 } else { 2 });
        assert!(report.findings.iter().all(|finding| finding.clears != Clears::ByItself));
    }
}

#[test]
fn a_compressed_record_above_the_limit_is_the_cause_once_its_segment_is_closed() {
    let source = cluster(1, &EAGER);
    write(&source, "aab", source.now());
    for (segment, bytes, code) in
        [(0, 1_001, "record-too-large"), (0, 1_000, "awaiting-cleaner"), (2, 1_001, "awaiting-cleaner")]
    {
        let report = checked(&source, None, |facts| {
            facts.subject.settings.insert("max.decompressed.message.bytes".into(), "1000".into());
            facts.replicas[0].segments[segment].largest_compressed = RecordSize { bytes, batch_offset: 0 };
        });
        assert_eq!(report.findings[0].code.into_str(), code);
    }
}
