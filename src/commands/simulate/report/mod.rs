//! The result of `simulate`.

mod json;
mod plot;
mod table;

use serde::Serialize;

use super::{DeadlineCheck, Forecast, Scenario, Worst};
use crate::model::{NotChecked, Severity};
use crate::output::Report;
use crate::output::junit::{self, Case, TestResult};
use crate::reference::Broker;
use crate::text;

pub(crate) struct Simulation<'a> {
    /// The live topic that the settings came from.
    pub topic: Option<&'a str>,
    pub scenario: &'a Scenario,
    pub outcome: &'a Forecast,
    pub verdict: Option<&'a DeadlineCheck>,
    pub not_checked: &'a [NotChecked],
}

impl Report for Simulation<'_> {
    const COMMAND: &'static str = "simulate";

    fn terminal(&self) -> String {
        table::table(self)
    }

    fn json(&self) -> impl Serialize {
        json::json(self)
    }

    fn test_cases(&self, _: Option<Severity>) -> Vec<Case<'_>> {
        let (outcome, message) = match self.verdict {
            None => (TestResult::Skipped, "No --max-stale was given.".to_owned()),
            Some(verdict) => (TestResult::of(verdict.passed), self.judgement(verdict)),
        };
        let case = Case::new(self.topic.unwrap_or("simulation"), "max-stale", outcome, message);
        [case].into_iter().chain(junit::skipped_cases(self.not_checked)).collect()
    }

    fn has_failed(&self) -> bool {
        self.verdict.is_some_and(|verdict| !verdict.passed)
    }
}

impl Simulation<'_> {
    fn judgement(&self, verdict: &DeadlineCheck) -> String {
        let limit = text::span(verdict.limit);
        match self.outcome.worst_value() {
            Some(Worst::Seen(worst)) => {
                let side = if verdict.passed { "within" } else { "over" };
                format!("Old values stay for up to {}, {side} the limit of {limit}.", text::span(worst))
            }
            Some(Worst::MoreThan(worst)) if worst > verdict.limit => {
                format!("Old values stay for more than {}, over the limit of {limit}.", text::span(worst))
            }
            Some(Worst::Unbounded(reason)) => {
                format!("Old values have no bound to set against {limit}: {reason}.")
            }
            _ => format!("The run is too short to show that old values go within {limit}; raise --duration."),
        }
    }
}

/// As `--broker` takes it.
fn broker_name(broker: Broker) -> &'static str {
    super::BROKERS.into_iter().find(|(_, known)| *known == broker).map_or("", |(name, _)| name)
}
