//! The series that each partition has, or that each topic has in their place.

use std::ops::RangeInclusive;

use strum::VariantArray;

use super::exposition::{Exposition, seconds};
use crate::agent::{Cleaning, Freshness, LogStatus, Series, Status, TopicStatus};
use crate::diagnose::cleaner::TombstoneState;
use crate::diagnose::{ByteKind, Cause, ReplicaReport};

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
    let help = "Whether the partition could be read in full. At 0 its other series are old, or missing.";
    writer.plain("scan_complete", help, |scope| Some(scope.freshness.state.is_complete().into()));
    let help = "When the partition was last read, or seen to be unchanged.";
    writer.plain("last_scan_timestamp_seconds", help, |scope| seconds(scope.freshness.as_of));
}

fn records(writer: &mut Writer<'_>) {
    writer.plain("records", "Committed records.", |scope| scope.sum(|read| Some(read.counts.records)));
    let help = "Keys whose latest record has a value.";
    writer.plain("live_keys", help, |scope| scope.sum(|read| Some(read.counts.live_keys)));
    writer.plain("log_size_bytes", "The size of the log.", |scope| scope.sum(|read| read.bytes));
    let help = "The bytes of the records that are their key's latest value.";
    writer.plain("live_bytes", help, |scope| scope.sum(|read| Some(read.space?.by_kind[ByteKind::Live])));
    let help = "The bytes that a pass over the whole log would free now.";
    writer.plain("reclaimable_bytes", help, |scope| scope.sum(|read| Some(read.space?.reclaimable)));
    writer.plain("segments", "The segments of the log.", |scope| scope.sum(|read| read.space?.segments));
    writer.plain("disk_free_bytes", "The room on the leader's disk. For a topic, the least.", |scope| {
        scope.topic.free_bytes.range(scope.partitions()).map(|(_, free)| *free as f64).reduce(f64::min)
    });
    let help = "Records that are readable although a later one has their key, by what keeps them.";
    writer.split(("superseded_records", "cause", Cause::VARIANTS), help, |scope, cause| {
        scope.sum(|read| Some(read.superseded_by_cause.get(&cause).copied().unwrap_or(0)))
    });
    let help = "When the longest superseded record was replaced.";
    writer.plain("oldest_superseded_timestamp_seconds", help, |scope| {
        seconds(scope.replicas.iter().filter_map(|read| read.oldest_superseded).min())
    });
    let help = "The range of the dirty ratio. For a topic, its dirtiest partition's.";
    writer.split(("dirty_ratio", "bound", &["min", "max"]), help, |scope, bound| {
        let ranges = scope.replicas.iter().filter_map(|read| read.dirty_ratio.as_ref());
        ranges.map(|range| if bound == "min" { *range.start() } else { *range.end() }).reduce(f64::max)
    });
}

fn tombstones(writer: &mut Writer<'_>) {
    let states = TombstoneState::VARIANTS;
    let help = "Keys whose latest record is a tombstone, by where it stands.";
    writer.split(("tombstones", "state", states), help, |scope, state| {
        scope.sum(|read| Some(read.tombstones[state].count))
    });
    let help = "The timestamp of the oldest tombstone.";
    writer.split(("oldest_tombstone_timestamp_seconds", "state", states), help, |scope, state| {
        seconds(scope.replicas.iter().filter_map(|read| read.tombstones[state].oldest).min())
    });
    let help = "How far the most overdue tombstone is past its delete horizon.";
    writer.plain("tombstone_lag_seconds", help, |scope| {
        seconds(scope.replicas.iter().filter_map(|read| read.tombstone_lag).max())
    });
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
        let samples = self
            .scopes
            .iter()
            .map(|scope| ([&scope.topic.report.name, &scope.partition_label], value(scope)));
        self.out.family((name, help), ["topic", "partition"], samples);
    }

    /// One series for each of `kinds`, which are the values of `label`.
    fn split<K: Copy + Into<&'static str>>(
        &mut self,
        (name, label, kinds): (&str, &str, &[K]),
        help: &str,
        value: impl Fn(&Scope<'_>, K) -> Option<f64>,
    ) {
        let series = self.scopes.iter().flat_map(|scope| kinds.iter().map(move |kind| (scope, *kind)));
        let samples = series.map(|(scope, kind)| {
            ([&scope.topic.report.name, &scope.partition_label, kind.into()], value(scope, kind))
        });
        self.out.family((name, help), ["topic", "partition", label], samples);
    }
}
