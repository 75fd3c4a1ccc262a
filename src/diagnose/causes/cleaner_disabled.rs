use super::*;

pub(crate) static RULE: Rule = Rule {
    summary: "The broker runs no cleaner",
    severity: "error",
    what: "The broker that holds the replica reports log.cleaner.enable=false.",
    why: "No topic on that broker is compacted, __consumer_offsets included, and retention stops on topics \
          with compact,delete.",
    fix: "Remove log.cleaner.enable=false from the broker's properties and restart it. The setting cannot be \
          changed while the broker runs.",
};

pub(super) fn finding(blocked: &BlockedRecords<'_>) -> Finding {
    let broker = blocked.case.facts.replica.broker;
    let because = format!("broker {broker} has log.cleaner.enable=false, and so compacts nothing.");
    let fix =
        format!("Remove log.cleaner.enable=false from the properties of broker {broker}, and restart it.");
    blocked
        .finding(Code::CleanerDisabled, Severity::Error, &because)
        .with_fix([Fix::advice(fix).destroying(blocked.lost_to_a_pass())])
}

#[cfg(test)]
mod tests {
    use crate::diagnose::tests::example::*;
    use crate::model::Code;

    #[test]
    fn a_broker_without_a_cleaner_is_an_error_before_anything_is_superseded() {
        let topic = Example::topic(&[("log.cleaner.enable", "false")]);
        assert_eq!(topic.finds(Code::CleanerDisabled), Some((Error, 0)));
        assert_eq!(Example::topic(&[]).finds(Code::CleanerDisabled), None);
    }
}
