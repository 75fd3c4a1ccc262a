use super::*;

pub(crate) static RULE: Rule = Rule {
    summary: "Records carry no timestamp, so Kafka goes by its own clock",
    severity: "info",
    what: "A batch on Kafka has a timestamp of -1 or 0, as old clients and the v0 format write. The count is of \
           the segments that hold one.",
    why: "A segment that starts without a timestamp is due to roll by the time since the broker opened it, \
          which no client sees and a restart sets back. max.compaction.lag.ms never forces a pass over it. A \
          segment that starts with a timestamp, such as a marker's, is not rolled by records that have none.",
    fix: "Make the producer set timestamps, or set message.timestamp.type=LogAppendTime on the topic.",
};

pub(super) fn check(case: &ReplicaCase<'_>) -> Option<Finding> {
    let count = case.facts.segments.iter().filter(|segment| segment.has_untimed).count() as u64;
    let message = format!(
        "Records in {} carry no timestamp. Kafka rolls a segment that starts with one of them by its own \
             clock, and max.compaction.lag.ms forces no pass over it.",
        text::count(count, "segment")
    );
    let finding = case.finding(Code::NoTimestamps, Severity::Info, count, message).clears(Clears::Unknown);
    (count > 0 && matches!(case.topic.dialect, Dialect::Kafka { .. })).then(|| finding.advising(RULE.fix))
}

#[cfg(test)]
mod tests {
    use crate::diagnose::tests::example::*;
    use crate::model::Code;

    #[test]
    fn a_timestamp_of_minus_one_is_none() {
        let topic = Example::topic(&[]);
        topic.write("a=1");
        assert_eq!(topic.finds(Code::NoTimestamps), None);
        topic.log(|log| log.append([NewRecord::new("b", "1").at(-1)]));
        assert_eq!(topic.finds(Code::NoTimestamps), Some((Info, 1)));
    }
}
