use super::*;
use crate::diagnose::Owner;

pub(crate) static RULE: Rule = Rule {
    summary: "The newer record is within min.compaction.lag.ms",
    severity: "info",
    what: "The segment of the replacing record, or a dirty one before it, has a timestamp younger than \
           min.compaction.lag.ms.",
    why: "The setting promises consumers that much time to see every record. The cleaner stops at the first \
          segment that is too young.",
    fix: "Wait, or lower min.compaction.lag.ms if no consumer relies on it. Versioned stores of Kafka Streams \
          do.",
};

pub(super) fn finding(blocked: &BlockedRecords<'_>) -> Finding {
    let until = blocked
        .holds()
        .filter_map(|hold| if let Obstacle::MinLag { until, .. } = hold { Some(until) } else { None });
    let because = format!(
        "min.compaction.lag.ms keeps the cleaner from records younger than {}, going by their timestamps.",
        text::span(blocked.case.topic.config.min_lag.unwrap_or(0))
    );
    let why = "Wait, or lower min.compaction.lag.ms if no consumer relies on it.";
    let fix = match blocked.case.topic.owner {
        Some(Owner::Streams) => {
            Fix::advice("Wait. A versioned store of Kafka Streams needs this lag to restore its history.")
        }
        _ => blocked.set(why, "min.compaction.lag.ms", 0),
    };
    blocked.note(Code::MinLag, &because).clears_after(blocked.clears_once_free(), until.min()).with_fix([fix])
}

#[cfg(test)]
mod tests {
    use crate::diagnose::tests::example::*;
    use crate::model::Code;

    #[test]
    fn a_replacement_that_is_younger_than_the_minimum_lag_is_left_alone() {
        let topic = Example::topic(&[ROLL_ALWAYS, ANY_RATIO, ("min.compaction.lag.ms", "600000")]);
        topic.write("a=1 a=2 b=1");
        assert_eq!(topic.finds(Code::MinLag), Some((Info, 1)));
        topic.wait(11 * MINUTE);
        assert_eq!(topic.finds(Code::MinLag), None);
    }
}
