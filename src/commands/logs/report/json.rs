//! The JSON of `logs`.

use serde::Serialize;
use serde_json::{Value, json};

use super::LogsReport;
use crate::model::Finding;
use crate::model::cleaner_log::{BrokerLog, History, Pass, TopicPartition};
use crate::output::json::{self, List, Object};

pub(super) fn fields<'a>(
    LogsReport { summary, findings, not_checked, .. }: &'a LogsReport<'_>,
) -> impl Serialize + use<'a> {
    let lines = &summary.lines;
    let head = json!({
        "complete": summary.is_complete(),
        "first_line_at": json::time(lines.first),
        "last_line_at": json::time(lines.last),
        "lines": {
            "parsed": lines.cleaner,
            "duplicates": lines.twins,
            "unparsed": lines.unparsed,
            "unparsed_samples": lines.unparsed_samples,
        },
        "findings": Value::from_iter(findings.iter().map(json::finding)),
        "brokers": Value::from_iter(summary.brokers.values().map(broker)),
    });
    let partitions = List("partitions", summary.partitions().map(partition));
    let omitted = summary.completed_passes - summary.passes.len() as u64;
    let tail = json!({"passes_omitted": omitted, "not_checked": json::not_checked(not_checked)});
    head.plus(partitions).plus(List("passes", summary.passes.iter().map(pass))).plus(tail)
}

/// One line of `--follow`, for a pass.
pub(crate) fn pass_line(completed: &Pass) -> String {
    line("pass", &pass(completed))
}

/// One line of `--follow`, for a finding that has come or gone.
pub(crate) fn finding_line(finding: &Finding, cleared: bool) -> String {
    line(if cleared { "cleared" } else { "finding" }, &json::finding(finding))
}

fn line(name: &str, value: &impl Serialize) -> String {
    let indented = json::to_string(&json!({ "schema": json::SCHEMA, name: value }));
    // Every line end within a string is an escape by now.
    indented.lines().map(str::trim_start).chain(["\n"]).collect()
}

fn broker(log: &BrokerLog) -> Value {
    json!({
        "name": log.name,
        "id": log.id,
        "dead_threads": log.dead_threads.len(),
        "cleaner_reconfigurations": log.reconfigurations,
    })
}

fn partition((broker, partition, history): (&BrokerLog, &TopicPartition, &History)) -> Value {
    json!({
        "broker": broker.name,
        "topic": partition.topic,
        "partition": partition.number,
        "passes": history.passes,
        "last_pass_at": json::time(history.last_pass.as_ref().and_then(|pass| pass.finished)),
        "cleaner_point": history.last_pass.as_ref().and_then(|pass| pass.figures.dirty_end),
        "bytes_removed": history.bytes_removed,
        "messages_removed": history.messages_removed,
        "seconds": (history.seconds * 10.0).round() / 10.0,
        "peak_buffer_percent": history.peak_buffer_percent,
        "full_buffer_passes": history.full_buffer_passes,
        "repeated_passes": history.repeats,
        "unfinished_passes": history.unfinished_passes,
        "last_unfinished_reason": history.last_unfinished.map(|ending| ending.into_str()),
        "pass_running": broker.is_cleaning(partition),
        "uncleanable": history.mark.is_some(),
        "cleared_marks": history.cleared_marks,
        "keyless_records_dropped": history.keyless_dropped,
        "checkpoint_resets": history.checkpoint_resets,
        "rolls": history.rolls,
        "retention_deleted_segments": history.retention_deleted_segments,
        "deleted": history.is_deleted,
        "cleanable": history.cleanable.as_ref().map(|range| json!({
            "checkpoint": range.checkpoint,
            "first_uncleanable": range.first_uncleanable,
            "active_base": range.active_base,
        })),
    })
}

fn pass(pass: &Pass) -> Value {
    let (figures, log) = (&pass.figures, pass.log.as_ref());
    json!({
        "broker": pass.broker,
        "topic": pass.partition.topic,
        "partition": pass.partition.number,
        "thread": pass.thread,
        "started_at": json::time(pass.started),
        "finished_at": json::time(pass.finished),
        "seconds": figures.seconds,
        "dirty_start": figures.dirty_start,
        "dirty_end": figures.dirty_end,
        "planned_end": pass.planned_end,
        "messages_before": figures.messages_before,
        "messages_after": figures.messages_after,
        "bytes_before": pass.bytes.map(|bytes| bytes.before),
        "bytes_after": pass.bytes.map(|bytes| bytes.after),
        "mib_before": figures.mib_before,
        "mib_after": figures.mib_after,
        "size_reduction_percent": figures.size_reduction_percent,
        "segments": Some(pass.segments).filter(|segments| *segments > 0),
        "buffer_percent": figures.buffer_percent,
        "buffer_full": pass.buffer_full,
        "io_buffer_bytes": pass.io_buffer_bytes,
        "discarded_tombstones": pass.discarded_tombstones,
        "tombstone_horizon": json::time(pass.tombstone_horizon),
        "high_watermark": log.and_then(|log| log.high_watermark),
        "last_stable_offset": log.and_then(|log| log.last_stable_offset),
    })
}
