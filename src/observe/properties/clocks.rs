//! Whatever producers put in their timestamps, an error is true by the clock that the log was written on.

use super::claims::Outcome;
use super::history::{Clock, DAY, HOUR, History, MINUTE};
use super::trial::Trial;
use super::truth::Truth;
use super::{KAFKA, Tally, assert_seen, seeds};
use crate::Offset;
use crate::model::{Finding, Severity};
use crate::reference::Broker;

const LONGEST_TRANSACTION: i64 = 15 * MINUTE;

pub fn errors_are_true(trial: &Trial) -> Outcome {
    let history = &trial.history;
    let age = |offset| trial.seen.now() - history.appended_at(offset);
    let is_true = |finding: &&Finding| match finding.code.into_str() {
        "cleaner-stalled" => history.stalled,
        "hung-transaction" => {
            let open = trial.states.iter().flat_map(|log| log.producers().active.values());
            open.filter_map(|producer| producer.open_since).any(|offset| age(offset) > LONGEST_TRANSACTION)
        }
        "stale-too-long" => {
            let is_late = |log| {
                let superseded = Truth::of(log, Offset::MAX, Offset::MAX).superseded;
                superseded.iter().any(|old| history.max_stale.is_some_and(|limit| age(old.by) > limit))
            };
            trial.states.iter().any(is_late)
        }
        _ => false,
    };
    let mut errors = trial.report.findings.iter().filter(|finding| finding.severity == Severity::Error);
    errors.find(|finding| !is_true(finding)).map_or(Ok(()), |finding| Err(finding.message.clone()))
}

#[test]
fn no_timestamp_makes_a_healthy_history_an_error() {
    const CLOCKS: [Clock; 4] = [Clock::EventTime, Clock::Missing, Clock::Ahead, Clock::Erratic];
    let mut tally = Tally::new();
    for seed in seeds(4_000) {
        let broker = if seed % 7 == 0 { Broker::Redpanda } else { KAFKA[seed as usize % KAFKA.len()] };
        let mut history = History::with_clock(seed, broker, Some(CLOCKS[seed as usize % CLOCKS.len()]));
        history.max_stale = Some([MINUTE, HOUR, 7 * DAY][seed as usize % 3]);
        let trial = Trial::new(history, |_| {});
        if let Err(error) = errors_are_true(&trial) {
            panic!("seed {seed}: {error}\n{}", trial.describe());
        }
        for finding in trial.report.findings.iter().filter(|finding| finding.severity == Severity::Error) {
            *tally.entry(finding.code.into_str()).or_default() += 1;
        }
    }
    println!("{tally:#?}");
    assert_seen(&tally, &["cleaner-stalled", "hung-transaction", "stale-too-long"]);
}
