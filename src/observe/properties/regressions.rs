//! The smallest case of each fault that the histories have found.

use super::history::{DAY, HOUR, MINUTE, span};
use crate::diagnose::TopicReport;
use crate::model::Clears;
use crate::observe::{CheckOptions, Selection, check};
use crate::reference::{Broker, Config, Log, NewRecord};
use crate::source::reference::ReferenceSource;

fn log(broker: Broker, settings: &str) -> Log {
    let settings: Vec<_> =
        settings.split_whitespace().filter_map(|setting| setting.split_once('=')).collect();
    Log::new(Config::new(broker).with_all(&settings).unwrap())
}

fn write(log: &mut Log, keys: &str, timestamp: i64) {
    log.append(keys.chars().map(|key| NewRecord::new(key.to_string(), "v").at(timestamp))).unwrap();
}

fn report(source: &ReferenceSource) -> TopicReport {
    check(source, &Selection::of("t"), &CheckOptions::default()).unwrap().topics.remove(0)
}

fn causes(log: Log) -> Vec<(&'static str, Clears)> {
    let report = report(&ReferenceSource::of("t", log));
    let causes = report.replicas[0].superseded_by_cause.keys();
    let finding = |code| report.findings.iter().find(|finding| finding.code.into_str() == code).unwrap();
    causes.map(|cause| (cause.into_str(), finding(cause.into_str()).clears)).collect()
}

#[test]
fn a_pass_that_fills_its_map_is_not_promised_to_finish() {
    let clears = |ratio| {
        let mut log = log(Broker::Kafka4_3, "segment.ms=1 log.cleaner.dedupe.buffer.size=120");
        log.set("min.cleanable.dirty.ratio", ratio).unwrap();
        let now = log.now();
        write(&mut log, "abcdefa", now - 2);
        write(&mut log, "z", now);
        causes(log)
    };
    assert_eq!(clears(0.4), [("awaiting-cleaner", Clears::Unknown)]);
    assert_eq!(clears(0.0), [("awaiting-cleaner", Clears::ByItself)]);
}

#[test]
fn a_segment_without_timestamps_has_no_known_age() {
    let mut log = log(Broker::Kafka4_3, "segment.ms=1 min.compaction.lag.ms=3600000");
    write(&mut log, "aa", -1);
    log.advance(span(HOUR - MINUTE));
    log.put("z", "v").unwrap();
    assert_eq!(causes(log), [("undetermined", Clears::Unknown)]);
}

#[test]
fn a_pass_over_what_was_active_a_moment_ago_widens_the_cleaner_point() {
    let mut log = log(Broker::Kafka4_3, "segment.ms=1");
    log.delete("a").unwrap();
    let source = ReferenceSource::of("t", log);
    let mut reads = 0;
    source.before_each_read(move |world| {
        reads += 1;
        // The first read is the timing test.
        if reads == 2 {
            world.advance(span(MINUTE));
            world.write("t", 0, |log| log.put("b", "v").map(|_| log.clean())).unwrap();
        }
    });
    assert!(report(&source).replicas[0].cleaner_point.as_ref().unwrap().contains(&1));
}

#[test]
fn on_redpanda_a_hung_transaction_is_not_blamed_for_what_came_before_it() {
    let mut log = log(Broker::Redpanda, "segment.ms=600000");
    log.set_stalled(true);
    let now = log.now();
    write(&mut log, "aa", now);
    log.run_for(span(HOUR));
    log.append_transactional(1, [NewRecord::new("b", "v")]).unwrap();
    log.nudge().unwrap();
    log.run_for(span(HOUR));
    assert_eq!(causes(log), [("undetermined", Clears::Unknown)]);
}

#[test]
fn on_redpanda_a_first_timestamp_that_lies_ahead_does_not_make_the_log_young() {
    let mut log = log(Broker::Redpanda, "segment.ms=600000 min.compaction.lag.ms=1");
    let now = log.now();
    write(&mut log, "aa", now + DAY);
    log.run_for(span(HOUR));
    assert_ne!(causes(log)[0].0, "active-segment");
}

#[test]
fn on_redpanda_a_pass_that_left_no_trace_does_not_make_the_ratio_a_stall() {
    let mut log = log(
        Broker::Redpanda,
        "segment.ms=600000 min.cleanable.dirty.ratio=0.5 message.timestamp.type=LogAppendTime",
    );
    for keys in ["abcdefghijklmnop", "zz"] {
        write(&mut log, keys, 0);
        log.run_for(span(DAY));
    }
    assert_eq!(causes(log), [("undetermined", Clears::Unknown)]);
}

#[test]
fn on_redpanda_a_replacement_without_a_timestamp_gets_no_time_from_the_others() {
    let mut log = log(Broker::Redpanda, "segment.ms=600000 min.compaction.lag.ms=86400000");
    let now = log.now();
    write(&mut log, "aa", -1);
    write(&mut log, "bb", now);
    assert_eq!(causes(log), [("undetermined", Clears::Unknown)]);
}
