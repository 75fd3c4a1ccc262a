//! Against the reference log, whose clock runs only while `verify` waits.

mod absent;
mod compacted;
mod expected;
mod faults;
mod ids;
mod long_lists;
mod reads;

use std::time::Duration;

use super::*;
use crate::model::Finding;
use crate::reference::{Broker, Config, Log};
use crate::scan::Budget;
use crate::source::reference::ReferenceSource;

const SHORT_LAG: (&str, &str) = ("max.compaction.lag.ms", "1000");

fn cluster(partitions: usize, replicas: i32, settings: &[(&str, &str)]) -> ReferenceSource {
    let source = ReferenceSource::new(Config::new(Broker::Kafka4_3));
    source.world().create_topic("t", partitions, replicas, settings).unwrap();
    source
}

/// `key=value` writes, and `key` alone deletes.
fn write(source: &ReferenceSource, partition: i32, writes: &[&str]) {
    source.world().write("t", partition, |log| apply(log, writes));
}

fn apply(log: &mut Log, writes: &[&str]) {
    for write in writes {
        match write.split_once('=') {
            Some((key, value)) => log.put(key, value).unwrap(),
            None => log.delete(write).unwrap(),
        };
    }
}

fn at_once() -> VerifyOptions {
    let budget = Budget { threads: 1, ..Budget::default() };
    VerifyOptions {
        check: CheckOptions { budget, all_replicas: true, ..CheckOptions::default() },
        ..Default::default()
    }
}

fn waiting(seconds: Millis) -> VerifyOptions {
    VerifyOptions { wait: Some(seconds * 1_000), ..at_once() }
}

fn nudging(seconds: Millis) -> VerifyOptions {
    VerifyOptions { nudge: Some(NudgeOptions::default()), ..waiting(seconds) }
}

fn run(source: &dyn Source, assertions: &Assertions, options: &VerifyOptions) -> VerifyReport {
    verify(source, &Selection::of("t"), assertions, options).unwrap()
}

fn took(report: &VerifyReport) -> Duration {
    Duration::from_millis((report.check.checked_at - report.started_at) as u64)
}

#[track_caller]
fn finding<'a>(report: &'a VerifyReport, code: &str) -> &'a Finding {
    report
        .check
        .findings()
        .find(|finding| finding.code.into_str() == code)
        .unwrap_or_else(|| panic!("no {code}: {report:#?}"))
}

fn codes(report: &VerifyReport) -> Vec<&'static str> {
    report.check.topics[0].assertions.findings().map(|finding| finding.code.into_str()).collect()
}
