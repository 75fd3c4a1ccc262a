use super::*;

pub(crate) static RULE: Rule = Rule {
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
    let fix = case.topic.fix(
        "Let the producer commit or abort; a timeout does so otherwise. This shows who it is.",
        Operation::DescribeProducers { partition: case.facts.replica.partition },
    );
    let finding = blocked.note(Code::OpenTransaction, &because).clears(blocked.clears_once_free());
    finding.with_fix(case.topic.transactions_tool()).with_fix([fix])
}

#[cfg(test)]
mod tests {
    use crate::diagnose::tests::example::*;
    use crate::model::Code;

    #[test]
    fn an_open_transaction_holds_back_the_records_of_other_producers() {
        let topic = Example::topic(&[ROLL_ALWAYS, ANY_RATIO]);
        topic.log(|log| log.append_transactional(1, [NewRecord::new("other", "1")]));
        topic.write("a=1 a=2 b=1");
        assert_eq!(topic.finds(Code::OpenTransaction), Some((Info, 1)));
        topic.log(|log| log.commit(1));
        assert_eq!(topic.finds(Code::OpenTransaction), None);
    }
}
