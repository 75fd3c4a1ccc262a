use super::*;

pub(crate) static RULE: Rule = Rule {
    summary: "Records have no key, and compaction will lose them",
    severity: "warning; info where the policy is not known",
    what: "The log holds committed records whose key is null.",
    why: "Kafka refuses such records on a compacted topic, and its cleaner drops those from before the policy \
          changed. Redpanda accepts them, and keeps only the last.",
    fix: "Copy the records elsewhere if they matter, and make their producer set a key.",
};

pub(super) fn check(case: &ReplicaCase<'_>) -> Option<Finding> {
    let count = Some(case.facts.counts.null_keys).filter(|count| *count > 0)?;
    let fate = match case.topic.dialect {
        Dialect::Kafka { .. } => "The first pass that reaches them drops them all.",
        Dialect::Redpanda => "Redpanda takes them for one key, and keeps only the last.",
        Dialect::Unknown => "Compaction cannot keep them apart.",
    };
    let message = format!("The log holds {} without a key. {fate}", text::count(count, "record"));
    let finding = case.finding(Code::NullKey, Severity::Warning, count, message);
    Some(case.topic.if_compacted(finding.clears(Clears::Unknown).advising(RULE.fix)))
}

#[cfg(test)]
mod tests {
    use crate::diagnose::tests::example::*;
    use crate::model::Code;

    #[test]
    fn a_keyless_record_from_before_the_policy_changed_is_at_risk() {
        let topic = Example::topic(&[("cleanup.policy", "delete")]);
        topic.write("a=1");
        assert_eq!(topic.finds(Code::NullKey), None);
        topic.log(|log| log.append([NewRecord::keyless("1")]));
        topic.set("cleanup.policy", "compact");
        assert_eq!(topic.finds(Code::NullKey), Some((Warning, 1)));
    }
}
