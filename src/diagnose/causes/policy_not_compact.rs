use super::*;

pub(crate) static RULE: Rule = Rule {
    summary: "The topic is not compacted at all",
    severity: "error; info where the topic was picked only by its name, unless it is _schemas or one of \
               Kafka's own",
    what: "The topic's cleanup.policy does not include compact.",
    why: "The cleaner never looks at such a topic, so old values stay. With delete, retention also removes \
          the latest value of a key that is not written again. Some changelogs of Kafka Streams, such as \
          those of join windows, are meant to be so.",
    fix: "Set cleanup.policy=compact, if consumers need only the latest value of each key. The first pass \
          removes every older value, and every record without a key.",
};

pub(super) fn finding(blocked: &BlockedRecords<'_>) -> Finding {
    let topic = blocked.case.topic;
    let severity = if topic.is_meant_to_compact() { Severity::Error } else { Severity::Info };
    let policy = topic.config.policy.as_deref().filter(|policy| !policy.is_empty()).unwrap_or("empty");
    let mut because = format!("cleanup.policy is {policy}, so the cleaner never looks at this topic.");
    if let Some(retention) = topic.config.retention.limit().filter(|_| topic.config.deletes() == Some(true)) {
        because +=
            &format!(" Retention removes records after {}, the latest of a key too.", text::span(retention));
    }
    let why = "If consumers need only the latest value of each key, compact the topic.";
    let fix = topic.set(why, "cleanup.policy", "compact");
    blocked
        .finding(Code::PolicyNotCompact, severity, &because)
        .with_fix([fix.destroying("all but the latest record of each key, and every record without a key")])
}

#[cfg(test)]
mod tests {
    use crate::diagnose::tests::example::*;
    use crate::model::Code;

    #[test]
    fn a_topic_that_only_deletes_keeps_every_old_value() {
        let topic = Example::topic(&[("cleanup.policy", "delete")]);
        topic.write("a=1 a=2 a=3");
        assert_eq!(topic.finds(Code::PolicyNotCompact), Some((Error, 2)));
        topic.set("cleanup.policy", "compact");
        assert_eq!(topic.finds(Code::PolicyNotCompact), None);
    }
}
