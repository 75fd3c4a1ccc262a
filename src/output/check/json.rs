//! The JSON of `check`, which `verify`, `tombstones` and the agent extend. Add fields, never change one.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use serde::Serialize;
use serde_json::json;

use crate::diagnose::{Diagnosis, ReplicaReport, TopicReport};
use crate::model::{Counts, Finding, GapProof};
use crate::output::json::{self, List, join};
use crate::{Millis, Offset};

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
    let lists = join(List("topics", report.topics.iter().map(topic)), List("findings", findings));
    join(join(head, lists), json!({"not_checked": json::not_checked(&report.not_checked)}))
}

#[derive(Serialize)]
struct TopicJson<'a> {
    name: &'a str,
    id: Option<String>,
    verdict: &'static str,
    complete: bool,
    /// Sums over the partitions that were read.
    #[serde(flatten)]
    counts: CountsJson,
    cleanup_policy: Option<&'a str>,
    delete_retention_ms: Option<Millis>,
    partitions: Vec<PartitionJson<'a>>,
}

#[derive(Serialize)]
struct PartitionJson<'a> {
    partition: i32,
    #[serde(flatten)]
    primary: ReplicaJson<'a>,
    /// The other replicas, where they were asked for.
    followers: Vec<ReplicaJson<'a>>,
}

#[derive(Default, Serialize)]
struct ReplicaJson<'a> {
    broker: Option<i32>,
    complete: bool,
    error: Option<&'a str>,
    coverage: Option<CoverageJson>,
    #[serde(flatten)]
    counts: CountsJson,
    superseded_by_cause: Option<BTreeMap<&'static str, u64>>,
    tombstones_by_state: Option<BTreeMap<&'static str, u64>>,
    cleaner_point: Option<RangeJson<Offset>>,
    dirty_ratio: Option<RangeJson<f64>>,
    log_start: Option<Offset>,
    last_stable: Option<Offset>,
    high_watermark: Option<Offset>,
    bytes: Option<u64>,
    aborted_records: Option<u64>,
    undecided_records: Option<u64>,
    oldest_superseded_at: Option<String>,
    tombstone_lag_ms: Option<Millis>,
}

#[derive(Default, Serialize)]
struct CountsJson {
    records: Option<u64>,
    live_keys: Option<u64>,
    tombstones: Option<u64>,
    superseded: Option<u64>,
    null_keys: Option<u64>,
}

/// The four counts add up to `to - from`.
#[derive(Serialize)]
struct CoverageJson {
    from: Offset,
    to: Offset,
    in_batches: u64,
    gaps_before_a_batch: u64,
    gaps_in_local_log: u64,
    unread: u64,
}

#[derive(Serialize)]
struct RangeJson<T> {
    min: T,
    max: T,
}

fn topic(report: &TopicReport) -> TopicJson<'_> {
    let mut by_partition = BTreeMap::<i32, Vec<ReplicaJson<'_>>>::new();
    for read in &report.replicas {
        by_partition.entry(read.replica.partition).or_default().push(replica(read));
    }
    for unread in &report.unread {
        let (replicas, error) =
            (by_partition.entry(unread.partition).or_default(), Some(unread.reason.as_str()));
        // A second read can fail where the first did not.
        match replicas.iter_mut().find(|replica| replica.broker == unread.broker) {
            Some(replica) => (replica.complete, replica.error) = (false, error),
            None => replicas.push(ReplicaJson { broker: unread.broker, error, ..ReplicaJson::default() }),
        }
    }
    let partition = |(partition, mut followers): (i32, Vec<_>)| PartitionJson {
        partition,
        primary: followers.remove(0),
        followers,
    };
    TopicJson {
        name: &report.name,
        id: report.id.map(json::topic_id),
        verdict: report.verdict().into_str(),
        complete: report.complete,
        counts: if report.replicas.is_empty() { CountsJson::default() } else { counts(report.counts) },
        cleanup_policy: report.config.policy.as_deref(),
        delete_retention_ms: report.config.delete_retention.limit(),
        partitions: by_partition.into_iter().map(partition).collect(),
    }
}

fn replica(read: &ReplicaReport) -> ReplicaJson<'_> {
    let by_state = read.tombstones.iter().map(|(state, of)| (state.into_str(), of.count));
    ReplicaJson {
        broker: Some(read.replica.broker),
        complete: read.complete,
        error: None,
        coverage: Some(CoverageJson {
            from: read.coverage.offsets().start,
            to: read.coverage.offsets().end,
            in_batches: read.coverage.in_batches(),
            gaps_before_a_batch: read.coverage.in_gaps(GapProof::LaterBatch),
            gaps_in_local_log: read.coverage.in_gaps(GapProof::EmptyLocalLog),
            unread: read.coverage.unread(),
        }),
        counts: counts(read.counts),
        superseded_by_cause: Some(
            read.superseded_by_cause.iter().map(|(cause, n)| (cause.into_str(), *n)).collect(),
        ),
        tombstones_by_state: Some(by_state.collect()),
        cleaner_point: read.cleaner_point.clone().map(range),
        dirty_ratio: read.dirty_ratio.clone().map(range),
        log_start: Some(read.bounds.log_start),
        last_stable: Some(read.bounds.last_stable),
        high_watermark: Some(read.bounds.high_watermark),
        bytes: read.bytes,
        aborted_records: read.bytes.map(|_| read.counts.aborted),
        undecided_records: read.bytes.map(|_| read.counts.undecided),
        oldest_superseded_at: json::time(read.oldest_superseded),
        tombstone_lag_ms: read.tombstone_lag,
    }
}

fn counts(counts: Counts) -> CountsJson {
    CountsJson {
        records: Some(counts.records),
        live_keys: Some(counts.live_keys),
        tombstones: Some(counts.tombstones),
        superseded: Some(counts.superseded),
        null_keys: Some(counts.null_keys),
    }
}

fn range<T>(range: RangeInclusive<T>) -> RangeJson<T> {
    let (min, max) = range.into_inner();
    RangeJson { min, max }
}
