//! The series that each partition has, or that each topic has in their place.

use std::ops::RangeInclusive;

use super::exposition::{Exposition, seconds};
use crate::agent::{Cleaning, Freshness, LogStatus, Series, Status, TopicStatus};
use crate::diagnose::cleaner::TombstoneState;
use crate::diagnose::{Cause, ReplicaReport};

/// What one set of labels speaks for.
struct Scope<'a> {
    topic: &'a TopicStatus,
    partition: Option<i32>,
    partition_label: String,
    freshness: Freshness,
    /// Empty unless each of its partitions has been read at some time.
    replicas: Vec<&'a ReplicaReport>,
}

struct Writer<'a> {
    out: &'a mut Exposition,
    scopes: Vec<Scope<'a>>,
}

pub(super) fn render(out: &mut Exposition, status: &Status) {
    let scopes = status.topics.iter().flat_map(|topic| scopes(topic, status.config.series)).collect();
    let mut writer = Writer { out, scopes };
    scans(&mut writer);
    records(&mut writer);
    tombstones(&mut writer);
    status.logs.iter().for_each(|logs| cleaning(&mut writer, logs));
}

fn scopes(topic: &TopicStatus, series: Series) -> Vec<Scope<'_>> {
    let scope = |partition: Option<i32>, freshness, replicas| Scope {
        topic,
        partition,
        partition_label: partition.map(|partition| partition.to_string()).unwrap_or_default(),
        freshness,
        replicas,
    };
    let mut primaries = topic.report.primaries().peekable();
    if series == Series::Topic || topic.partitions.is_empty() {
        let replicas = if topic.has_all_figures() { primaries.collect() } else { Vec::new() };
        return vec![scope(None, topic.freshness(), replicas)];
    }
    let of_partition = |(partition, freshness): (&i32, &Freshness)| {
        let primary = primaries.next_if(|read| read.replica.partition == *partition);
        scope(Some(*partition), *freshness, Vec::from_iter(primary))
    };
    topic.partitions.iter().map(of_partition).collect()
}

fn scans(writer: &mut Writer<'_>) {
    writer.plain(
        "scan_complete",
        "Whether the partition could be read in full. At 0 its other series are old, or missing.",
        |scope| Some(scope.freshness.state.is_complete().into()),
    );
    writer.plain(
        "last_scan_timestamp_seconds",
        "When the partition was last read, or seen to be unchanged.",
        |scope| seconds(scope.freshness.as_of),
    );
}

fn records(writer: &mut Writer<'_>) {
    writer.plain("records", "Committed records.", |scope| scope.sum(|read| Some(read.counts.records)));
    writer.plain("live_keys", "Keys whose latest record has a value.", |scope| {
        scope.sum(|read| Some(read.counts.live_keys))
    });
    writer.plain("log_size_bytes", "The size of the log.", |scope| scope.sum(|read| read.bytes));
    writer.plain("disk_free_bytes", "The room on the leader's disk. For a topic, the least.", |scope| {
        scope.topic.free_bytes.range(scope.partitions()).map(|(_, free)| *free as f64).reduce(f64::min)
    });
    writer.split(
        "superseded_records",
        "Records that are readable although a later one has their key, by what keeps them.",
        ("cause", &Cause::ALL.map(Cause::code)),
        |scope, i| scope.sum(|read| Some(read.superseded_by_cause.get(&Cause::ALL[i]).copied().unwrap_or(0))),
    );
    writer.plain(
        "oldest_superseded_timestamp_seconds",
        "When the longest superseded record was replaced.",
        |scope| seconds(scope.replicas.iter().filter_map(|read| read.oldest_superseded).min()),
    );
    writer.split(
        "dirty_ratio",
        "The range of the dirty ratio. For a topic, its dirtiest partition's.",
        ("bound", &["min", "max"]),
        |scope, i| {
            let ranges = scope.replicas.iter().filter_map(|read| read.dirty_ratio.as_ref());
            ranges.map(|range| *[range.start(), range.end()][i]).reduce(f64::max)
        },
    );
}

fn tombstones(writer: &mut Writer<'_>) {
    let states = TombstoneState::ALL.map(TombstoneState::name);
    writer.split(
        "tombstones",
        "Keys whose latest record is a tombstone, by where it stands.",
        ("state", &states),
        |scope, i| scope.sum(|read| Some(read.tombstones[i].count)),
    );
    writer.split(
        "oldest_tombstone_timestamp_seconds",
        "The timestamp of the oldest tombstone.",
        ("state", &states),
        |scope, i| seconds(scope.replicas.iter().filter_map(|read| read.tombstones[i].oldest).min()),
    );
    writer.plain(
        "tombstone_lag_seconds",
        "How far the most overdue tombstone is past its delete horizon.",
        |scope| seconds(scope.replicas.iter().filter_map(|read| read.tombstone_lag).max()),
    );
}

fn cleaning(writer: &mut Writer<'_>, logs: &LogStatus) {
    let of = |scope: &Scope<'_>| {
        let topic = logs.cleaning.get(&scope.topic.report.name);
        topic.map(|topic| topic.range(scope.partitions())).into_iter().flatten().map(|(_, one)| one)
    };
    let mut counter = |name, help, figure: fn(&Cleaning) -> f64| {
        writer.plain(name, help, |scope| Some(of(scope).fold(0.0, |sum, one| sum + figure(one))));
    };
    counter("cleaner_passes_total", "Completed passes, in all the brokers' logs.", |one| one.passes as f64);
    counter("cleaner_pass_seconds_total", "The time that those passes took.", |one| one.seconds);
    counter("cleaner_removed_bytes_total", "The bytes that those passes removed.", |one| {
        one.removed_bytes as f64
    });
    counter("cleaner_removed_records_total", "The records that those passes removed.", |one| {
        one.removed_records as f64
    });
    writer.plain("cleaner_last_pass_timestamp_seconds", "When the last pass ended.", |scope| {
        seconds(of(scope).filter_map(|one| one.last_pass_at).max())
    });
}

impl Scope<'_> {
    fn partitions(&self) -> RangeInclusive<i32> {
        self.partition.map_or(0..=i32::MAX, |partition| partition..=partition)
    }

    fn sum(&self, figure: impl Fn(&ReplicaReport) -> Option<u64>) -> Option<f64> {
        let sum: u64 = self.replicas.iter().map(|read| figure(read)).sum::<Option<_>>()?;
        (!self.replicas.is_empty()).then_some(sum as f64)
    }
}

impl Writer<'_> {
    fn plain(&mut self, name: &str, help: &str, value: impl Fn(&Scope<'_>) -> Option<f64>) {
        self.split(name, help, ("", &[""]), |scope, _| value(scope));
    }

    /// One series for each of a label's values, which `value` is given by position.
    fn split(
        &mut self,
        name: &str,
        help: &str,
        (label, kinds): (&str, &[&str]),
        value: impl Fn(&Scope<'_>, usize) -> Option<f64>,
    ) {
        let mut family = self.out.family(name, help);
        for scope in &self.scopes {
            for (i, kind) in kinds.iter().enumerate() {
                family.add(
                    &[
                        ("topic", &scope.topic.report.name),
                        ("partition", &scope.partition_label),
                        (label, kind),
                    ],
                    value(scope, i),
                );
            }
        }
    }
}
