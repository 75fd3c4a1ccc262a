//! The JSON of `check`, which `verify`, `tombstones` and the agent extend. Add fields, never change one.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use serde::Serialize;
use serde_json::{Value, json};

use crate::diagnose::{Diagnosis, Rate, ReplicaReport, ShownTopKey, Space, TopicReport};
use crate::model::{Counts, Finding, GapProof};
use crate::output::json::{self, BytesField, List, Object};

pub(crate) fn diagnosis(report: &Diagnosis) -> impl Serialize {
    with_other_findings(report, report.is_complete(), &[])
}

/// For the agent, which also has findings about no topic.
pub(crate) fn with_other_findings<'a>(
    report: &'a Diagnosis,
    complete: bool,
    others: &'a [Finding],
) -> impl Serialize {
    let head = json!({
        "complete": complete,
        "dialect": report.dialect.into_str(),
        "cluster_id": report.cluster_id,
        "checked_at": json::time(report.checked_at),
    });
    let findings = report.topics.iter().flat_map(|topic| &topic.findings).chain(others).map(json::finding);
    let lists = List("topics", report.topics.iter().map(topic)).plus(List("findings", findings));
    let ignored = List("ignored", report.ignored().map(json::finding));
    head.plus(lists).plus(ignored).plus(json!({"not_checked": json::not_checked(&report.not_checked)}))
}

fn topic(report: &TopicReport) -> impl Serialize {
    let mut by_partition = BTreeMap::<i32, Vec<Attempt<'_>>>::new();
    for read in &report.replicas {
        let attempt = Attempt { broker: Some(read.replica.broker), read: Some(read), error: None };
        by_partition.entry(read.replica.partition).or_default().push(attempt);
    }
    for unread in &report.unread {
        let (attempts, error) = (by_partition.entry(unread.partition).or_default(), Some(&*unread.reason));
        // A second read can fail where the first did not.
        match attempts.iter_mut().find(|attempt| attempt.broker == unread.broker) {
            Some(attempt) => attempt.error = error,
            None => attempts.push(Attempt { broker: unread.broker, read: None, error }),
        }
    }
    let partitions = Vec::from_iter(by_partition).into_iter().map(|(partition, attempts)| {
        let followers = Vec::from_iter(attempts[1..].iter().map(replica));
        json!({"partition": partition}).plus(replica(&attempts[0])).plus(json!({"followers": followers}))
    });
    let (id, verdict) = (report.id.map(json::topic_id), report.verdict().into_str());
    let retention = report.config.delete_retention.limit();
    json!({"name": report.name, "id": id, "verdict": verdict, "complete": report.complete})
        .plus(counts(report.replicas.first().map(|_| report.counts)))
        .plus(json!({"cleanup_policy": report.config.policy, "delete_retention_ms": retention}))
        .plus(json!({
            "owner": report.owner.map(|owner| owner.into_str()),
            "bytes": report.space().map(|space| space.total()),
        }))
        .plus(space(report.space(), report.rate()))
        .plus(List("top_keys", report.top_keys.iter().map(top_key)))
        .plus(List("partitions", partitions))
}

fn space(space: Option<Space>, rate: Option<Rate>) -> Value {
    let by_kind =
        |space: Space| Value::from_iter(space.by_kind.into_iter().map(|(kind, n)| (kind.into_str(), n)));
    json!({
        "bytes_by_kind": space.map(by_kind),
        "reclaimable_bytes": space.map(|space| space.reclaimable),
        "bytes_estimated": space.map(|space| space.is_estimate),
        "segments": space.and_then(|space| space.segments),
        "records_per_second": rate.map(|rate| rate.records),
        "bytes_per_second": rate.map(|rate| rate.bytes),
    })
}

fn top_key(ShownTopKey { sample, figures }: &ShownTopKey) -> impl Serialize {
    BytesField("key", sample.as_ref().map(|sample| &sample.key[..])).plus(json!({
        "decoded": sample.as_ref().map(|sample| &sample.decoded),
        "partition": figures.partition,
        "versions": figures.versions,
        "bytes": figures.bytes,
    }))
}

/// To read one replica.
#[derive(Clone, Copy)]
struct Attempt<'a> {
    broker: Option<i32>,
    read: Option<&'a ReplicaReport>,
    error: Option<&'a str>,
}

fn replica(&Attempt { broker, read, error }: &Attempt<'_>) -> impl Serialize + use<> {
    let complete = error.is_none() && read.is_some_and(|read| read.complete);
    let by_cause = read.map(|read| read.superseded_by_cause.iter().map(|(cause, n)| (cause.into_str(), *n)));
    let by_state = read.map(|read| read.tombstones.iter().map(|(state, of)| (state.into_str(), of.count)));
    // A consumer is shown neither aborted nor undecided records.
    let of_log = read.filter(|read| read.bytes.is_some());
    let figures = json!({
        "superseded_by_cause": by_cause.map(BTreeMap::from_iter),
        "tombstones_by_state": by_state.map(BTreeMap::from_iter),
        "cleaner_point": read.and_then(|read| read.cleaner_point.as_ref()).map(range),
        "dirty_ratio": read.and_then(|read| read.dirty_ratio.as_ref()).map(range),
        "log_start": read.map(|read| read.bounds.log_start),
        "last_stable": read.map(|read| read.bounds.last_stable),
        "high_watermark": read.map(|read| read.bounds.high_watermark),
        "bytes": read.and_then(|read| read.bytes),
        "aborted_records": of_log.map(|read| read.counts.aborted),
        "undecided_records": of_log.map(|read| read.counts.undecided),
        "oldest_superseded_at": json::time(read.and_then(|read| read.oldest_superseded)),
        "tombstone_lag_ms": read.and_then(|read| read.tombstone_lag),
    });
    let outcome =
        json!({"broker": broker, "complete": complete, "error": error, "coverage": read.map(coverage)});
    let space = space(read.and_then(|read| read.space), read.and_then(|read| read.rate));
    outcome.plus(counts(read.map(|read| read.counts))).plus(figures).plus(space)
}

/// The four counts add up to `to - from`.
fn coverage(ReplicaReport { coverage, .. }: &ReplicaReport) -> Value {
    json!({
        "from": coverage.offsets().start,
        "to": coverage.offsets().end,
        "in_batches": coverage.in_batches(),
        "gaps_before_a_batch": coverage.in_gaps(GapProof::LaterBatch),
        "gaps_in_local_log": coverage.in_gaps(GapProof::EmptyLocalLog),
        "unread": coverage.unread(),
    })
}

/// `null` where nothing was read, and never 0.
fn counts(counts: Option<Counts>) -> Value {
    json!({
        "records": counts.map(|counts| counts.records),
        "live_keys": counts.map(|counts| counts.live_keys),
        "tombstones": counts.map(|counts| counts.tombstones),
        "superseded": counts.map(|counts| counts.superseded),
        "null_keys": counts.map(|counts| counts.null_keys),
    })
}

fn range(range: &RangeInclusive<impl Serialize>) -> Value {
    json!({"min": range.start(), "max": range.end()})
}
