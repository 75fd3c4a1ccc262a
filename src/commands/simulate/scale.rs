//! How many real records one simulated record stands for. docs/architecture.md explains the method.

use super::{DAY, Scenario};
use crate::Millis;
use crate::reference::Broker;

/// Where a run stops. It is well under a second's work.
const WORK_LIMIT: u64 = 20_000_000;
/// What a write costs in the same unit, and what a pass costs for each record in the log.
pub(super) const WRITE_WORK: u64 = 15;
pub(super) const VISIT_WORK: u64 = 4;
/// Simulated records between two passes. Results are exact to about one part in this many.
const RECORDS_PER_CYCLE: f64 = 200.0;
/// A run that stops early must span the life of a record this many times.
const LIVES: f64 = 4.0;
/// The simulated records that a run has at least, so that rare deletes are among them.
const FEWEST_RECORDS: f64 = 100_000.0;
/// A key map is not scaled below this, or it would fill where the real one does not.
pub(super) const SMALLEST_MAP: f64 = 256.0;

pub(super) fn first(scenario: &Scenario) -> f64 {
    coarsest(scenario).min(scenario.duration as f64 / mean_gap(scenario) / FEWEST_RECORDS).max(1.0)
}

/// The greatest scale at which results keep their accuracy.
pub(super) fn coarsest(scenario: &Scenario) -> f64 {
    let (scale, map) =
        (records_per_cycle(scenario) / RECORDS_PER_CYCLE, scenario.limits().map_capacity as f64);
    if scenario.keys_per_partition() > map { scale.min(map / SMALLEST_MAP) } else { scale }
}

/// How finely and how far a run goes.
#[derive(Debug, Clone, Copy)]
pub(super) struct Effort {
    pub scale: f64,
    pub most_keys: u64,
    pub work: u64,
}

impl Effort {
    pub fn at(scenario: &Scenario, scale: f64) -> Self {
        // Few of so many keys are written twice between two passes, so more would only add clean bytes.
        let most_keys = (10.0 * records_per_cycle(scenario) / scale).ceil() as u64;
        Self { scale, most_keys, work: WORK_LIMIT }
    }
}

fn records_per_cycle(scenario: &Scenario) -> f64 {
    cycle(scenario).min(scenario.duration as f64) / mean_gap(scenario)
}

fn mean_gap(scenario: &Scenario) -> f64 {
    scenario.gap() * DAY as f64 / (DAY - scenario.traffic.idle) as f64
}

/// The scale to try next, if a run stopped before its pattern could repeat.
pub(super) fn coarser(scenario: &Scenario, scale: f64, simulated: Millis) -> Option<f64> {
    let needed = (LIVES * life(scenario)).min(scenario.duration as f64);
    let short_by = needed / simulated.max(1) as f64;
    // Where tombstones pile up, the work grows with the square of the time.
    let excess = if life(scenario).is_finite() { short_by } else { short_by * short_by };
    (short_by > 1.0).then(|| scale * (1.2 * excess).clamp(2.0, 20.0))
}

/// About how long one pass comes after another. It only sizes the run, and is no part of the result.
fn cycle(scenario: &Scenario) -> f64 {
    let limits = scenario.limits();
    let gap = mean_gap(scenario);
    let roll =
        (limits.segment_bytes as f64 / scenario.traffic.record_bytes as f64 * gap).min(limits.roll_ms as f64);
    let ratio = limits.dirty_ratio.clamp(0.0, 1.0);
    let until_eligible =
        (ratio / (1.0 - ratio) * scenario.keys_per_partition() * gap).min(limits.max_lag as f64);
    let compaction = if limits.compact && limits.cleaner_enabled { until_eligible } else { f64::INFINITY };
    let removal = compaction.min(scenario.retained_for().unwrap_or(f64::INFINITY));
    removal.max(roll).max(limits.cleaner_interval as f64).max(gap)
}

/// About how long the log takes to forget a record.
fn life(scenario: &Scenario) -> f64 {
    let (limits, traffic) = (scenario.limits(), &scenario.traffic);
    // On these brokers each merge of segments puts their tombstones off again.
    let put_off =
        traffic.deletes > 0.0 && matches!(scenario.config.broker(), Broker::Kafka2_8 | Broker::Redpanda);
    if (put_off || scenario.keeps_tombstones()) && scenario.retained_for().is_none() {
        return f64::INFINITY;
    }
    let tombstone = limits.delete_retention.filter(|_| traffic.deletes > 0.0 && !scenario.keeps_tombstones());
    let waits = [limits.min_lag, tombstone.unwrap_or(0), if traffic.idle > 0 { DAY } else { 0 }];
    2.0 * cycle(scenario)
        + scenario.retained_for().unwrap_or(0.0)
        + waits.map(|wait| wait as f64).iter().sum::<f64>()
}
