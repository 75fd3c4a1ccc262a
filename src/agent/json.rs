//! `/api/v1/report`: the JSON of `check`, and how fresh it is. Add fields, never change one.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{Status, TopicStatus};
use crate::model::Dialect;
use crate::observe::CheckReport;
use crate::output::check::json::CheckJson;
use crate::output::json;
use crate::verify::Outcome;

#[derive(Serialize)]
struct AgentJson<'a> {
    #[serde(flatten)]
    check: CheckJson<'a>,
    up: bool,
    ready: bool,
    error: Option<&'a str>,
    shard: String,
    scans: Vec<TopicScanJson<'a>>,
}

#[derive(Serialize)]
struct TopicScanJson<'a> {
    topic: &'a str,
    state: &'static str,
    as_of: Option<String>,
    error: Option<&'a str>,
    partitions: Vec<PartitionScanJson>,
    expectation: Option<ExpectationJson>,
}

#[derive(Serialize)]
struct ExpectationJson {
    result: &'static str,
    checked_at: Option<String>,
    mismatches: BTreeMap<&'static str, u64>,
}

#[derive(Serialize)]
struct PartitionScanJson {
    partition: i32,
    state: &'static str,
    as_of: Option<String>,
}

pub(crate) fn render(status: &Status) -> String {
    let of_cluster =
        || status.cluster.as_ref().map_or(Dialect::Unknown, |cluster| Dialect::of(cluster, None));
    let report = CheckReport {
        cluster_id: status.cluster.as_ref().and_then(|cluster| cluster.id.clone()),
        dialect: status.topics.first().map_or_else(of_cluster, |topic| topic.report.dialect),
        checked_at: status.at,
        topics: status.topics.iter().map(|topic| topic.report.clone()).collect(),
        not_checked: status.not_checked.clone(),
    };
    let mut check = CheckJson::new("agent", &report);
    check.complete &= status.is_up();
    check.findings.extend(json::findings(&status.findings));
    json::to_string(&AgentJson {
        check,
        up: status.is_up(),
        ready: status.is_ready,
        error: status.outage.as_deref(),
        shard: status.config.shard.to_string(),
        scans: status.topics.iter().map(|topic| scan(topic)).collect(),
    })
}

fn scan(topic: &TopicStatus) -> TopicScanJson<'_> {
    let partitions = topic.partitions.iter().map(|(partition, freshness)| PartitionScanJson {
        partition: *partition,
        state: freshness.state.into_str(),
        as_of: json::time(freshness.as_of),
    });
    TopicScanJson {
        topic: &topic.report.name,
        state: topic.freshness().state.into_str(),
        as_of: json::time(topic.freshness().as_of),
        error: topic.failure.as_deref(),
        partitions: partitions.collect(),
        expectation: topic.comparison.as_ref().map(|last| ExpectationJson {
            result: if topic.report.complete { last.outcome } else { last.outcome.max(Outcome::Unknown) }
                .into_str(),
            checked_at: json::time(last.at),
            mismatches: last.mismatches.iter().copied().collect(),
        }),
    }
}
