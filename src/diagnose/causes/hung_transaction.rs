use super::*;
use crate::model::{BrokerConfig, OpenTransaction, TransactionStatus};

pub(crate) static RULE: Rule = Rule {
    summary: "A transaction is open, and no coordinator is going to end it",
    severity: "error; warning where only the producer's timestamp shows its age",
    what: "The oldest open transaction stayed open while it was watched, and no coordinator has it. Or it has \
           been open for longer than transaction.max.timeout.ms (15m where the broker does not say), by its \
           coordinator's start time, a later marker or log append time, or the time that it was watched. \
           Asking the coordinators takes Kafka 3.0, and Describe on the transactional id.",
    why: "Its coordinator should have aborted it, so nothing will end it. The cleaner and every \
          read_committed consumer stop at its first offset for good.",
    fix: "Confirm it with kafka-transactions.sh find-hanging, then abort it with the same tool. Do not abort on \
          the warning alone: a running transaction may carry old event time.",
};

/// Coordinators look for expired transactions every ten seconds, and a marker takes a moment to arrive.
const ABORT_DELAY: Millis = 30_000;

/// Why a transaction counts as hung. A producer's timestamp is never among the reasons.
enum Evidence {
    Abandoned,
    /// With its age.
    BrokerTime(Millis),
    Watched(Millis),
}

pub(super) fn holds(case: &ReplicaCase<'_>, segment: usize) -> bool {
    let reach = match case.topic.dialect {
        // There a scanned segment may span many real ones, of which only the last are held.
        Dialect::Redpanda => case.facts.segments[segment].replacements.as_ref().map(|r| r.first_offset),
        _ => None,
    };
    reach.unwrap_or(case.facts.segments[segment].last_offset) >= case.facts.bounds.last_stable
        && is_hung(case)
}

pub(super) fn is_hung(case: &ReplicaCase<'_>) -> bool {
    evidence(case).is_some()
}

pub(super) fn is_worth_watching(case: &ReplicaCase<'_>) -> bool {
    let is_suspect = status(case) == Some(TransactionStatus::Abandoned) || claimed_age(case).is_some();
    is_suspect && !is_hung(case)
}

fn evidence(case: &ReplicaCase<'_>) -> Option<Evidence> {
    let open_at = oldest(case)?.open_at;
    let open_at = match status(case) {
        Some(TransactionStatus::Abandoned) if stayed_open(case) => return Some(Evidence::Abandoned),
        Some(TransactionStatus::Running { started_at, .. }) => started_at.or(open_at),
        Some(TransactionStatus::Ended) => None,
        _ => open_at,
    };
    let watched = case.facts.seen_open_for.unwrap_or(0);
    // Facts may be old, and a copied directory may be: it counts only as long as it was seen to be open.
    let seen_until = match case.topic.context.is_live() {
        true => case.facts.read_at.saturating_add(watched),
        false => case.facts.segments.last()?.last_broker_time?,
    };
    let age = open_at.map(|open_at| seen_until.min(case.now()).saturating_sub(open_at));
    match age.filter(|age| is_too_long(case, *age)) {
        Some(age) => Some(Evidence::BrokerTime(age)),
        None => is_too_long(case, watched).then_some(Evidence::Watched(watched)),
    }
}

fn oldest<'a>(case: &ReplicaCase<'a>) -> Option<&'a OpenTransaction> {
    case.facts.open_transactions.first().filter(|_| case.topic.dialect != Dialect::Unknown)
}

/// The coordinators are asked for the leader, and their answer holds for a follower too.
fn status(case: &ReplicaCase<'_>) -> Option<TransactionStatus> {
    let own = oldest(case)?;
    let replicas = case.topic.facts.replicas.iter();
    replicas
        .filter(|facts| facts.replica.partition == case.facts.replica.partition)
        .filter_map(|facts| facts.open_transactions.first())
        .filter(|open| (open.producer_id, open.first_offset) == (own.producer_id, own.first_offset))
        .find_map(|open| open.status)
}

fn stayed_open(case: &ReplicaCase<'_>) -> bool {
    case.facts.seen_open_for.is_some_and(|span| span >= case.topic.context.watch())
}

fn limit(case: &ReplicaCase<'_>) -> Millis {
    let of_broker = case.broker.longest_transaction.unwrap_or(BrokerConfig::DEFAULT_LONGEST_TRANSACTION);
    match status(case) {
        Some(TransactionStatus::Running { timeout, .. }) => timeout.max(of_broker),
        _ => of_broker,
    }
}

fn is_too_long(case: &ReplicaCase<'_>, age: Millis) -> bool {
    age > limit(case).saturating_add(ABORT_DELAY)
}

/// An age beyond the limit by the producer's timestamp, where no coordinator has answered.
fn claimed_age(case: &ReplicaCase<'_>) -> Option<Millis> {
    let age = case.now().saturating_sub(oldest(case)?.claimed_start?);
    (status(case).is_none() && is_too_long(case, age)).then_some(age)
}

/// How long the oldest transaction has been open, and by whose word.
pub(super) fn age(case: &ReplicaCase<'_>) -> Option<String> {
    let (start, basis) = match status(case) {
        Some(TransactionStatus::Running { started_at: Some(start), timeout }) => {
            (start, format!("of its timeout of {}, says its coordinator", text::span(timeout)))
        }
        _ => (case.facts.open_transactions.first()?.claimed_start?, "by its timestamp".to_owned()),
    };
    Some(format!("open for {} {basis}", text::span(case.now().saturating_sub(start).max(0))))
}

pub(super) fn finding(blocked: &BlockedRecords<'_>) -> Finding {
    let case = blocked.case;
    let too_long = |age, basis| {
        format!("has been open for {} {basis}, and the limit is {}", text::span(age), text::span(limit(case)))
    };
    let state = match evidence(case) {
        Some(Evidence::BrokerTime(age)) => too_long(age, "by the broker's clock"),
        Some(Evidence::Watched(age)) => too_long(age, "while it was watched"),
        Some(Evidence::Abandoned) | None => "is open, and no coordinator has it".to_owned(),
    };
    let (producer, offset) = oldest(case).map_or((-1, 0), |open| (open.producer_id, open.first_offset));
    let because = format!(
        "the transaction of producer {producer} at offset {offset} {state}. The cleaner and read_committed \
         consumers stop there."
    );
    let finding = blocked.finding(Code::HungTransaction, Severity::Error, &because);
    if case.topic.dialect == Dialect::Redpanda {
        return finding.advising(format!(
            "Confirm with `rpk cluster txn describe-producers` that producer {producer} has long been silent. rpk \
             cannot end a transaction: give that producer's id and epoch to mark_transaction_expired in Redpanda's \
             Admin API, for this partition."
        ));
    }
    let abort = Operation::AbortTransaction { partition: case.facts.replica.partition, start_offset: offset };
    let abort = case.topic.fix("If it is listed, abort it.", abort);
    finding.with_fix(confirm(case)).with_fix([abort.destroying("the records of that transaction")])
}

/// For a transaction that only its producer's timestamp makes too old. Its records wait as `open-transaction`.
pub(super) fn suspicion(case: &ReplicaCase<'_>) -> Option<Finding> {
    let (open, age) = (oldest(case)?, claimed_age(case).filter(|_| stayed_open(case) && !is_hung(case))?);
    let message = format!(
        "The transaction of producer {} at offset {} may be hung: its first record is dated {} ago, and the limit \
         is {}. That date is the producer's and may be event time, and no coordinator told this login more.",
        open.producer_id,
        open.first_offset,
        text::span(age),
        text::span(limit(case)),
    );
    let finding = case.finding(Code::HungTransaction, Severity::Warning, 0, message);
    Some(finding.clears(Clears::Unknown).with_fix(confirm(case)))
}

fn confirm(case: &ReplicaCase<'_>) -> Vec<Fix> {
    let partition = case.facts.replica.partition;
    // The tool assumes 15 minutes, and would pass over a younger transaction.
    let silent_minutes =
        if status(case) == Some(TransactionStatus::Abandoned) { 0 } else { limit(case) / 60_000 };
    let confirm = match case.topic.dialect {
        Dialect::Redpanda => Fix::advice("See whether `rpk cluster txn list` shows it as running."),
        // find-hanging needs ListTransactions, which came with Kafka 3.0.
        Dialect::OLD_KAFKA => case.topic.fix(
            "Confirm that its producer has long been silent.",
            Operation::DescribeProducers { partition },
        ),
        _ => case.topic.fix(
            "Confirm that no coordinator knows of it, with a login that may describe every transactional id.",
            Operation::FindHangingTransactions { partition, silent_minutes },
        ),
    };
    case.topic.transactions_tool().into_iter().chain([confirm]).collect()
}

#[cfg(test)]
mod tests {
    use crate::diagnose::tests::example::*;
    use crate::model::Code;

    #[test]
    fn a_transaction_that_is_open_for_longer_than_any_timeout_is_suspect() {
        let topic = Example::topic(&[]);
        topic.log(|log| log.append_transactional(1, [NewRecord::new("a", "1")]));
        assert_eq!(topic.finds(Code::HungTransaction), None);
        topic.wait(HOUR);
        assert_eq!(topic.finds(Code::HungTransaction), Some((Warning, 0)));
    }
}
