use super::blocked::BlockedRecords;
use super::hung_transaction;
use crate::model::{Code, Finding, Fix, Operation, Rule, Severity};

pub(crate) static RULE: Rule = Rule {
    code: Code::OpenTransaction,
    summary: "The newer record lies behind a transaction that is still open",
    severity: "info",
    what: "The record that replaces the old one is in or after the segment that holds the last stable offset.",
    why: "The cleaner stops before the segment in which the oldest open transaction began, so committed \
          records of other producers wait too.",
    fix: "Let the producer commit or abort. Its coordinator aborts it once the producer's \
          transaction.timeout.ms is over.",
};

pub(super) fn finding(blocked: &BlockedRecords<'_>) -> Finding {
    let case = blocked.case;
    let open = case.facts.open_transactions.first();
    let producer = open.map(|open| format!(" of producer {}", open.producer_id)).unwrap_or_default();
    let age = hung_transaction::age(case).map(|age| format!(", {age}"));
    let because = format!(
        "the cleaner stops before the transaction{producer} at offset {}{}.",
        case.facts.bounds.last_stable,
        age.unwrap_or_default(),
    );
    let fix = Fix::new(
        "Let the producer commit or abort; a timeout does so otherwise. This shows who it is.",
        case.topic.action(Operation::DescribeProducers { partition: case.facts.replica.partition }),
    );
    blocked
        .finding(&RULE, Severity::Info, &because)
        .clearing(blocked.clears_once_free(), None)
        .with_fix(case.topic.transactions_tool())
        .with_fix([fix])
}
