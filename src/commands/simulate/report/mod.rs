//! The result of `simulate`.

mod json;
mod plot;
mod table;

pub(crate) use self::json::json;
pub(crate) use self::table::table;
use super::{DeadlineCheck, Forecast, Scenario, Worst};
use crate::model::NotChecked;
use crate::output::junit::{self, Case};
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

pub(crate) fn junit(simulation: &Simulation<'_>) -> String {
    let (outcome, message) = match simulation.verdict {
        None => (junit::TestResult::Skipped, "No --max-stale was given.".to_owned()),
        Some(verdict) if verdict.passed => (junit::TestResult::Passed, simulation.judgement(verdict)),
        Some(verdict) => (junit::TestResult::Failed, simulation.judgement(verdict)),
    };
    let suite = simulation.topic.unwrap_or("simulation");
    let case = Case { suite, name: "max-stale".to_owned(), outcome, message, findings: Vec::new() };
    junit::render("simulate", [case].into_iter().chain(junit::skipped_cases(simulation.not_checked)))
}

impl Simulation<'_> {
    fn judgement(&self, verdict: &DeadlineCheck) -> String {
        let limit = text::span(verdict.limit);
        match self.outcome.worst_value() {
            Some(Worst::ScannedRecord(worst)) => {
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
    match broker {
        Broker::Kafka2_8 => "kafka-2.8",
        Broker::Kafka3_9 => "kafka-3.9",
        Broker::Kafka4_3 => "kafka-4.3",
        Broker::Kafka4_4 => "kafka-4.4",
        Broker::Redpanda => "redpanda",
    }
}
