use super::held::Held;
use crate::Millis;
use crate::diagnose::ReplicaCase;
use crate::dialect::{BrokerConfig, Dialect};
use crate::finding::{Finding, Fix, Rule, Severity};
use crate::scan::OpenTransaction;
use crate::text;

pub(super) static RULE: Rule = Rule {
    code: "hung-transaction",
    summary: "A transaction has been open for longer than any may be",
    severity: "error",
    what: "The oldest open transaction began more than transaction.max.timeout.ms ago (15m where the broker \
           does not say). That rests on a later marker or log append time, or else on the producer's \
           timestamp and on the transaction staying open while it was watched.",
    why: "Its coordinator should have aborted it, so nothing will end it. The cleaner and every \
          read_committed consumer stop at its first offset for good.",
    fix: "Confirm it with kafka-transactions.sh find-hanging, then abort it with the same tool.",
};

/// Coordinators look for expired transactions every ten seconds, and a marker takes a moment to arrive.
const ABORT_DELAY: Millis = 30_000;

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
    let stayed_open = case.facts.seen_open_for.is_some_and(|span| span >= case.topic.context.watch());
    by_broker_time(case).is_some() || (by_claim(case).is_some() && stayed_open)
}

pub(super) fn is_worth_watching(case: &ReplicaCase<'_>) -> bool {
    by_claim(case).is_some() && !is_hung(case)
}

fn oldest<'a>(case: &ReplicaCase<'a>) -> Option<&'a OpenTransaction> {
    case.facts.open_transactions.first().filter(|_| case.topic.dialect != Dialect::Unknown)
}

fn limit(case: &ReplicaCase<'_>) -> Millis {
    case.broker.longest_transaction.unwrap_or(BrokerConfig::DEFAULT_LONGEST_TRANSACTION)
}

fn too_long(case: &ReplicaCase<'_>, from: Millis, to: Millis) -> Option<Millis> {
    Some(to.saturating_sub(from)).filter(|age| *age > limit(case).saturating_add(ABORT_DELAY))
}

fn by_broker_time(case: &ReplicaCase<'_>) -> Option<Millis> {
    // Facts may be old, and a copied directory may be: it counts only as long as it was seen to be open.
    let seen_until = match case.topic.context.is_live() {
        true => case.facts.read_at.saturating_add(case.facts.seen_open_for.unwrap_or(0)),
        false => case.facts.segments.last()?.last_broker_time?,
    };
    too_long(case, oldest(case)?.open_at?, seen_until.min(case.now()))
}

fn by_claim(case: &ReplicaCase<'_>) -> Option<Millis> {
    too_long(case, oldest(case)?.claimed_start?, case.now())
}

pub(super) fn finding(held: &Held<'_>) -> Finding {
    let case = held.case;
    let (age, basis) = match by_broker_time(case) {
        Some(age) => (age, "by the broker's clock"),
        None => (by_claim(case).unwrap_or(0), "by the producer's timestamp"),
    };
    let (producer, offset) = oldest(case).map_or((-1, 0), |open| (open.producer_id, open.first_offset));
    let because = format!(
        "the transaction of producer {producer} at offset {offset} has been open for {} {basis}, and the limit \
         is {}. The cleaner and read_committed consumers stop there.",
        text::span(age),
        text::span(limit(case)),
    );
    let finding = held.finding(&RULE, Severity::Error, &because);
    if case.topic.dialect == Dialect::Redpanda {
        return finding
            .with_fix([Fix::advice("Find the transaction with `rpk cluster txn list`, and end it.")]);
    }
    let command =
        |action, more: &[&str]| case.topic.commands.transactions(action, case.facts.replica.partition, more);
    // find-hanging needs ListTransactions, which came with Kafka 3.0.
    let confirm = match case.topic.dialect {
        Dialect::Kafka { stamps_horizons: Some(false) } => Fix::command(
            "Confirm that its producer has long been silent.",
            command("describe-producers", &[]),
        ),
        _ => Fix::command("Confirm that no coordinator knows of it.", command("find-hanging", &[])),
    };
    finding.with_fix(case.topic.commands.transactions_tool()).with_fix([
        confirm,
        Fix::command(
            "If it is listed, abort it.",
            command("abort", &["--start-offset", &offset.to_string()]),
        )
        .destroying("the records of that transaction"),
    ])
}
