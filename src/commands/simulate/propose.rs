//! Whether a limit is met, and settings that meet it.

use super::{Forecast, Scenario, Worst, simulate};
use crate::reference::Broker;
use crate::{Millis, Result};

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct DeadlineCheck {
    pub limit: Millis,
    pub passed: bool,
    /// `None` after a pass, or where no settings were found.
    pub proposal: Option<Proposal>,
}

/// Settings that were simulated and met the limit.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Proposal {
    pub settings: Vec<(&'static str, String)>,
    pub worst: Millis,
    pub passes_per_day: f64,
}

pub(crate) fn judge(scenario: &Scenario, outcome: &Forecast, limit: Millis) -> Result<DeadlineCheck> {
    let passed = within(outcome, limit).is_some();
    let mut proposals =
        [0.9, 0.6, 0.3].into_iter().filter(|_| !passed).map(|share| try_lag(scenario, limit, share));
    Ok(DeadlineCheck { limit, passed, proposal: proposals.find_map(Result::transpose).transpose()? })
}

/// A run in which no value grew old shows nothing.
fn within(outcome: &Forecast, limit: Millis) -> Option<Millis> {
    match outcome.worst_value()? {
        Worst::Seen(worst) => (worst <= limit).then_some(worst),
        Worst::MoreThan(_) | Worst::Unbounded(_) => None,
    }
}

/// Tries a maximum lag of this share of the time that waiting for a write and for the cleaner leaves.
fn try_lag(scenario: &Scenario, limit: Millis, share: f64) -> Result<Option<Proposal>> {
    let (limits, redpanda) = (scenario.limits(), scenario.config.broker() == Broker::Redpanda);
    let next_write = if redpanda { 0 } else { scenario.traffic.idle + scenario.gap() as Millis };
    let room = limit.saturating_sub(next_write).saturating_sub(limits.cleaner_interval);
    let keeps_min_lag = limits.min_lag <= room / 3;
    let lag = rounded(((room - if keeps_min_lag { limits.min_lag } else { 0 }) as f64 * share) as Millis);
    let policy = if limits.delete { "compact,delete" } else { "compact" };
    let changes = [
        (!limits.compact, "cleanup.policy", policy.to_owned()),
        (!keeps_min_lag, "min.compaction.lag.ms", "0".to_owned()),
        (true, "max.compaction.lag.ms", lag.to_string()),
        // There the maximum lag does not shorten the roll.
        (redpanda && limits.roll_ms > lag, "segment.ms", lag.to_string()),
    ];
    if lag < 1 || (keeps_min_lag && lag < limits.min_lag) {
        return Ok(None);
    }
    let settings: Vec<_> =
        changes.into_iter().filter(|change| change.0).map(|(_, name, value)| (name, value)).collect();
    let config = scenario.config.clone().with_all(&settings)?;
    let outcome = simulate(&Scenario { config, ..*scenario })?;
    let passes_per_day = outcome.passes as f64 * super::DAY as f64 / outcome.simulated as f64;
    Ok(within(&outcome, limit).map(|worst| Proposal { settings, worst, passes_per_day }))
}

/// Down to whole days, hours, minutes or seconds, where that takes off at most a fifth.
fn rounded(span: Millis) -> Millis {
    let unit = [super::DAY, 3_600_000, 60_000, 1_000].into_iter().find(|unit| span >= 5 * unit);
    span - span % unit.unwrap_or(1)
}
