//! The JSON of `logs`.

use serde::Serialize;

use crate::Offset;
use crate::input::cleaner_log::{BrokerLog, History, Partition, Pass, Summary};
use crate::model::Finding;
use crate::output::json::{self, FindingJson, NotCheckedJson};

#[derive(Serialize)]
struct Report<'a> {
    schema: u32,
    command: &'static str,
    complete: bool,
    first_line_at: Option<String>,
    last_line_at: Option<String>,
    lines: Lines<'a>,
    findings: Vec<FindingJson<'a>>,
    brokers: Vec<BrokerJson<'a>>,
    partitions: Vec<PartitionJson<'a>>,
    passes: Vec<PassJson<'a>>,
    passes_omitted: u64,
    not_checked: Vec<NotCheckedJson<'a>>,
}

#[derive(Serialize)]
struct Lines<'a> {
    parsed: u64,
    duplicates: u64,
    unparsed: u64,
    unparsed_samples: &'a [String],
}

#[derive(Serialize)]
struct BrokerJson<'a> {
    name: &'a str,
    id: Option<i32>,
    dead_threads: usize,
    cleaner_reconfigurations: u64,
}

#[derive(Serialize)]
struct PartitionJson<'a> {
    broker: &'a str,
    topic: &'a str,
    partition: i32,
    passes: u64,
    last_pass_at: Option<String>,
    cleaner_point: Option<Offset>,
    bytes_removed: Option<i64>,
    messages_removed: Option<i64>,
    seconds: f64,
    peak_buffer_percent: Option<f64>,
    full_buffer_passes: u64,
    repeated_passes: u64,
    unfinished_passes: u64,
    last_unfinished_reason: Option<&'static str>,
    pass_running: bool,
    uncleanable: bool,
    cleared_marks: u64,
    keyless_records_dropped: u64,
    checkpoint_resets: u64,
    rolls: u64,
    retention_deleted_segments: u64,
    deleted: bool,
    cleanable: Option<CleanableJson>,
}

#[derive(Serialize)]
struct CleanableJson {
    checkpoint: Option<Offset>,
    first_uncleanable: Offset,
    active_base: Offset,
}

#[derive(Serialize)]
struct PassJson<'a> {
    broker: &'a str,
    topic: &'a str,
    partition: i32,
    thread: Option<u16>,
    started_at: Option<String>,
    finished_at: Option<String>,
    seconds: Option<f64>,
    dirty_start: Option<Offset>,
    dirty_end: Option<Offset>,
    planned_end: Option<Offset>,
    messages_before: Option<u64>,
    messages_after: Option<u64>,
    bytes_before: Option<u64>,
    bytes_after: Option<u64>,
    mib_before: Option<f64>,
    mib_after: Option<f64>,
    size_reduction_percent: Option<f64>,
    segments: Option<u32>,
    buffer_percent: Option<f64>,
    buffer_full: bool,
    io_buffer_bytes: Option<u64>,
    discarded_tombstones: Option<bool>,
    tombstone_horizon: Option<String>,
    high_watermark: Option<Offset>,
    last_stable_offset: Option<Offset>,
}

pub(crate) fn render(summary: &Summary, findings: &[Finding]) -> String {
    let (lines, not_checked) = (&summary.lines, summary.not_checked());
    json::to_string(&Report {
        schema: json::SCHEMA,
        command: "logs",
        complete: summary.is_complete(),
        first_line_at: json::time(lines.first),
        last_line_at: json::time(lines.last),
        lines: Lines {
            parsed: lines.cleaner,
            duplicates: lines.twins,
            unparsed: lines.unparsed,
            unparsed_samples: &lines.unparsed_samples,
        },
        findings: json::findings(findings),
        brokers: summary.brokers.values().map(broker).collect(),
        partitions: summary.partitions().map(partition).collect(),
        passes: summary.passes.iter().map(pass).collect(),
        passes_omitted: summary.completed_passes - summary.passes.len() as u64,
        not_checked: json::not_checked(&not_checked),
    })
}

/// One line of `--follow`, for a pass.
pub(crate) fn pass_line(completed: &Pass) -> String {
    line("pass", &pass(completed))
}

/// One line of `--follow`, for a finding that has come or gone.
pub(crate) fn finding_line(finding: &Finding, cleared: bool) -> String {
    line(if cleared { "cleared" } else { "finding" }, &json::findings([finding])[0])
}

fn line(name: &str, value: &impl Serialize) -> String {
    let indented = json::to_string(&serde_json::json!({ "schema": json::SCHEMA, name: value }));
    // Every line end within a string is an escape by now.
    indented.lines().map(str::trim_start).chain(["\n"]).collect()
}

fn broker(log: &BrokerLog) -> BrokerJson<'_> {
    BrokerJson {
        name: &log.name,
        id: log.id,
        dead_threads: log.dead_threads.len(),
        cleaner_reconfigurations: log.reconfigurations,
    }
}

fn partition<'a>(
    (broker, partition, history): (&'a BrokerLog, &'a Partition, &'a History),
) -> PartitionJson<'a> {
    PartitionJson {
        broker: &broker.name,
        topic: &partition.topic,
        partition: partition.number,
        passes: history.passes,
        last_pass_at: json::time(history.last_pass.as_ref().and_then(|pass| pass.finished)),
        cleaner_point: history.last_pass.as_ref().and_then(|pass| pass.figures.dirty_end),
        bytes_removed: history.bytes_removed,
        messages_removed: history.messages_removed,
        seconds: (history.seconds * 10.0).round() / 10.0,
        peak_buffer_percent: history.peak_buffer_percent,
        full_buffer_passes: history.full_buffer_passes,
        repeated_passes: history.repeats,
        unfinished_passes: history.unfinished_passes,
        last_unfinished_reason: history.last_unfinished.map(|ending| ending.into_str()),
        pass_running: broker.is_cleaning(partition),
        uncleanable: history.mark.is_some(),
        cleared_marks: history.cleared_marks,
        keyless_records_dropped: history.keyless_dropped,
        checkpoint_resets: history.checkpoint_resets,
        rolls: history.rolls,
        retention_deleted_segments: history.retention_deleted_segments,
        deleted: history.is_deleted,
        cleanable: history.cleanable.as_ref().map(|range| CleanableJson {
            checkpoint: range.checkpoint,
            first_uncleanable: range.first_uncleanable,
            active_base: range.active_base,
        }),
    }
}

fn pass(pass: &Pass) -> PassJson<'_> {
    let (figures, log) = (&pass.figures, pass.log.as_ref());
    PassJson {
        broker: &pass.broker,
        topic: &pass.partition.topic,
        partition: pass.partition.number,
        thread: pass.thread,
        started_at: json::time(pass.started),
        finished_at: json::time(pass.finished),
        seconds: figures.seconds,
        dirty_start: figures.dirty_start,
        dirty_end: figures.dirty_end,
        planned_end: pass.planned_end,
        messages_before: figures.messages_before,
        messages_after: figures.messages_after,
        bytes_before: pass.bytes.map(|bytes| bytes.before),
        bytes_after: pass.bytes.map(|bytes| bytes.after),
        mib_before: figures.mib_before,
        mib_after: figures.mib_after,
        size_reduction_percent: figures.size_reduction_percent,
        segments: Some(pass.segments).filter(|segments| *segments > 0),
        buffer_percent: figures.buffer_percent,
        buffer_full: pass.buffer_full,
        io_buffer_bytes: pass.io_buffer_bytes,
        discarded_tombstones: pass.discarded_tombstones,
        tombstone_horizon: json::time(pass.tombstone_horizon),
        high_watermark: log.and_then(|log| log.high_watermark),
        last_stable_offset: log.and_then(|log| log.last_stable_offset),
    }
}
