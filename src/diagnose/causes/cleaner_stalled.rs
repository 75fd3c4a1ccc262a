use super::*;
use crate::diagnose::cleaner::Waited;
use crate::diagnose::logs::joined::{self, Whose};

pub(crate) static RULE: Rule = Rule {
    summary: "A pass is overdue, and nothing in the topic explains it",
    severity: "error when watched for the whole grace, or backed by the broker's log; warning on timestamps alone, \
               since no broker says how long a topic has had its settings",
    what: "The partition has been eligible for longer than --grace, and a record that the next pass must remove \
           stayed while it was watched. A one-off command watches for the grace or 45s, whichever is less.",
    why: "The cleaner has given up on the partition, its thread has died, or it is far behind. The broker's \
          gauges may show none of these, and the partition grows until someone acts.",
    fix: "Read the broker's logs with `cleanpoint logs`. A restart clears an uncleanable mark and revives dead \
          threads. A cleaner that is merely behind needs more log.cleaner.threads or a higher \
          log.cleaner.io.max.bytes.per.second.",
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Evidence {
    /// The broker's own log says that it gave up on the partition.
    Marked,
    Watched,
    BrokerTime,
    ProducerTime,
}

pub(super) fn evidence(case: &ReplicaCase<'_>, waited: Waited) -> Option<Evidence> {
    let context = case.topic.context;
    match waited {
        _ if joined::mark(case).is_some_and(|logged| logged.whose == Whose::Its) => Some(Evidence::Marked),
        Waited { if_unchanged: true, .. } if case.stayed_for(context.grace) => Some(Evidence::Watched),
        _ if !case.stayed_for(context.watch()) => None,
        Waited { by_broker: true, .. } => Some(Evidence::BrokerTime),
        Waited { by_producers: true, .. } => Some(Evidence::ProducerTime),
        _ => None,
    }
}

pub(super) fn is_worth_watching(case: &ReplicaCase<'_>, waited: Waited) -> bool {
    waited.by_broker || waited.by_producers || case.topic.context.watch() == case.topic.context.grace
}

pub(super) fn finding(blocked: &BlockedRecords<'_>) -> Finding {
    let case = blocked.case;
    if let Some(mark) = joined::mark(case).and_then(|logged| logged.finding_of_mark()) {
        return uncleanable(blocked, &mark);
    }
    let (severity, basis) = match blocked.hold().and_then(|hold| match hold {
        Obstacle::Nothing(waited) => evidence(case, waited),
        _ => None,
    }) {
        Some(Evidence::Watched) => (Severity::Error, ""),
        _ if joined::has_fault(case) => (Severity::Error, ", as the fault in the broker's log explains"),
        Some(Evidence::BrokerTime) => {
            (Severity::Warning, " by the broker's clock, unless the topic's settings are newer")
        }
        _ => (
            Severity::Warning,
            " by producers' timestamps, unless they are event time or the topic's settings are newer",
        ),
    };
    let broker = case.facts.replica.broker;
    let because = format!(
        "a pass has been due for more than {}{basis}. Offset {}, which it must remove, stayed on broker {broker} for \
         the {} that it was watched.",
        text::span(case.topic.context.grace),
        case.facts.witness().unwrap_or_default(),
        text::span(case.facts.watched_for.unwrap_or(0)),
    );
    let fix = match case.broker.backoff.filter(|backoff| *backoff > case.topic.context.watch().max(15_000)) {
        Some(backoff) => {
            let pause = text::span(backoff);
            let why =
                format!("The cleaner of broker {broker} sleeps {pause} between rounds. Restore the default.");
            let (name, value) = ("log.cleaner.backoff.ms", "15000".into());
            let undo = Operation::SetBrokerConfig { broker, name, value: backoff.to_string() };
            let operation = Operation::SetBrokerConfig { broker, name, value };
            Fix { undo: Some(undo), ..case.topic.fix(why, operation) }.destroying(blocked.lost_to_a_pass())
        }
        None => Fix::advice(format!(
            "Run `cleanpoint logs` on log-cleaner.log and server.log of broker {broker}, which say whether the \
             cleaner gave up on the partition, died or is behind. If it gave up or died, remove the cause that the log \
             names and restart the broker. If it is behind, raise log.cleaner.threads."
        )),
    };
    if severity == Severity::Error {
        return blocked.finding(Code::CleanerStalled, severity, &because).with_fix([fix]);
    }

    let why = "Give the cleaner the whole grace. If this passes, it was only busy.";
    let wait = case.topic.fix(why, Operation::Verify { wait: case.topic.context.grace });
    blocked.finding(Code::CleanerStalled, severity, &because).clears(Clears::Unknown).with_fix([wait, fix])
}

/// The records still count as stalled, and the finding names the reason.
fn uncleanable(blocked: &BlockedRecords<'_>, mark: &Finding) -> Finding {
    let because = format!("the broker's log has the reason. {}", mark.message);
    blocked.finding(mark.code, mark.severity, &because).with_fix(mark.fix.clone())
}

#[cfg(test)]
mod tests {
    use crate::diagnose::tests::example::*;
    use crate::model::Code;

    #[test]
    fn a_pass_that_is_due_for_the_whole_grace_and_never_comes_is_a_stall() {
        let mut topic = Example::topic(&[ROLL_ALWAYS, ANY_RATIO]);
        topic.write("a=1 a=2 b=1");
        topic.source.world().write("t", 0, |log| log.set_stalled(true));
        assert_eq!(topic.finds(Code::CleanerStalled), None);
        topic.options.grace = 30_000;
        assert_eq!(topic.finds(Code::CleanerStalled), Some((Error, 1)));
    }
}
