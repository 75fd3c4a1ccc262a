//! A contract: add fields, never change one.

use serde_json::{Map, Value, json};

use super::{Simulation, broker_name};
use crate::commands::simulate::{DeadlineCheck, Stay, Worst};
use crate::output::json as shared;

pub(crate) fn json(simulation: &Simulation<'_>) -> Value {
    let Simulation { scenario, outcome, .. } = simulation;
    let (config, traffic) = (&scenario.config, &scenario.traffic);
    let settings: Map<_, _> =
        config.names().filter_map(|name| Some((name.to_owned(), config.get(name)?.into()))).collect();
    let sizes = outcome.sizes.iter().zip(1..).map(|((least, most), span)| {
        json!({
            "until_ms": outcome.simulated * span / outcome.sizes.len() as i64,
            "min_bytes": least,
            "max_bytes": most,
        })
    });
    json!({
        "topic": simulation.topic,
        "broker": broker_name(config.broker()),
        "settings": settings,
        "traffic": {
            "rate": traffic.rate,
            "keys": traffic.keys,
            "record_bytes": traffic.record_bytes,
            "tombstone_bytes": traffic.tombstone_bytes,
            "deletes": traffic.deletes,
            "idle_ms": traffic.idle,
            "partitions": traffic.partitions,
        },
        "duration_ms": scenario.duration,
        "simulated_ms": outcome.simulated,
        "scale": outcome.scale,
        "step_ms": outcome.resolution,
        "passes": outcome.passes,
        "needs_writes": scenario.needs_writes(),
        "replaced": outcome.replaced.map(stay),
        "deleted": outcome.deleted.map(stay),
        "tombstones": outcome.tombstones.map(stay),
        "size": sizes.collect::<Vec<_>>(),
        "max_stale": simulation.verdict.map(|verdict| max_stale(simulation, verdict)),
        "not_checked": shared::not_checked(simulation.not_checked),
    })
}

fn stay(stay: Stay) -> Value {
    let (bound, worst, reason) = match stay.worst {
        Worst::Seen(span) => ("seen", Some(span), None),
        Worst::MoreThan(span) => ("more-than", Some(span), None),
        Worst::Unbounded(reason) => ("unbounded", None, Some(reason)),
    };
    json!({"median_ms": stay.median, "worst_ms": worst, "bound": bound, "reason": reason})
}

fn max_stale(simulation: &Simulation<'_>, verdict: &DeadlineCheck) -> Value {
    let proposal = verdict.proposal.as_ref().map(|proposal| {
        let settings: Map<_, _> =
            proposal.settings.iter().map(|(name, value)| (name.to_string(), json!(value))).collect();
        json!({"settings": settings, "worst_ms": proposal.worst, "passes_per_day": proposal.passes_per_day})
    });
    json!({
        "limit_ms": verdict.limit,
        "result": if verdict.passed { "passed" } else { "failed" },
        "message": simulation.judgement(verdict),
        "proposal": proposal,
    })
}
