//! `/api/v1/report`: the JSON of `check`, and how fresh it is. Add fields, never change one.

use serde_json::{Value, json};

use super::{Freshness, Status, TopicStatus};
use crate::diagnose::Diagnosis;
use crate::diagnose::assertions::Outcome;
use crate::model::Dialect;
use crate::output::check;
use crate::output::json::{self, List, Object};

pub(crate) fn render(status: &Status) -> String {
    let of_cluster =
        || status.cluster.as_ref().map_or(Dialect::Unknown, |cluster| Dialect::of(cluster, None));
    let report = Diagnosis {
        cluster_id: status.cluster.as_ref().and_then(|cluster| cluster.id.clone()),
        dialect: status.topics.first().map_or_else(of_cluster, |topic| topic.report.dialect),
        checked_at: status.at,
        topics: status.topics.iter().map(|topic| topic.report.clone()).collect(),
        not_checked: status.not_checked.clone(),
    };
    let check =
        check::json::with_other_findings(&report, report.is_complete() && status.is_up(), &status.findings);
    let shard = status.config.shard.to_string();
    let agent = json!({
        "up": status.is_up(),
        "ready": status.is_ready,
        "error": status.outage,
        "shard": shard,
        "degraded": status.is_degraded,
    });
    let scans = List("scans", status.topics.iter().map(|topic| scan(topic)));
    json::document("agent", check.plus(agent).plus(scans))
}

fn scan(topic: &TopicStatus) -> Value {
    let partitions = topic.partitions.iter().map(|(partition, Freshness { state, as_of })| {
        json!({"partition": partition, "state": state.into_str(), "as_of": json::time(*as_of)})
    });
    let expectation = topic.comparison.as_ref().map(|last| {
        let at_best = if topic.report.complete { Outcome::Passed } else { Outcome::Unknown };
        let result = topic.report.assertions.outcome().max(at_best).into_str();
        let mismatches = Value::from_iter(last.mismatches.clone());
        json!({"result": result, "checked_at": json::time(last.at), "mismatches": mismatches})
    });
    json!({
        "topic": topic.report.name,
        "state": topic.freshness().state.into_str(),
        "as_of": json::time(topic.freshness().as_of),
        "error": topic.failure,
        "partitions": Value::from_iter(partitions),
        "expectation": expectation,
        "verified_passes": topic.verified_passes,
        "keys_lost": topic.remembered.keys_lost,
        "keys_resurrected": topic.remembered.keys_resurrected,
        "pending_erasures": topic.remembered.pending_erasures,
        "oldest_pending_erasure_seen_at": json::time(topic.remembered.oldest_pending_erasure),
    })
}
