use super::*;

pub(crate) static RULE: Rule = Rule {
    summary: "Keys never repeat, so compaction has nothing to remove",
    severity: "info",
    what: "The policy is compact alone, there are 1,000 live keys or more, and over 99% of all records ever \
           written are still the latest of their key.",
    why: "Such a topic grows without end: retention.ms and retention.bytes do nothing under compact alone. That \
          is right for a table that is only loaded, and wrong for events keyed by an order or request id.",
    fix: "Send tombstones for keys that are done with, or set cleanup.policy=compact,delete with a retention.",
};

const FEWEST_KEYS: u64 = 1_000;

pub(super) fn check(topic: &TopicCase<'_>) -> Option<Finding> {
    let (mut live, mut written) = (0, 0_u64);
    for facts in topic.facts.primaries() {
        let offsets = (facts.bounds.high_watermark - facts.bounds.log_start) as u64;
        let no_data = facts.counts.markers + facts.counts.aborted + facts.counts.undecided;
        live += facts.counts.live_keys;
        written = written.saturating_add(offsets.saturating_sub(no_data));
    }
    let compacts_only = (topic.config.compacts(), topic.config.deletes()) == (Some(true), Some(false));
    if !compacts_only || live < FEWEST_KEYS || live <= written - written.div_ceil(100) {
        return None;
    }
    let message = format!(
        "{} of the {} written are the latest of their key. Compaction cannot shrink this topic, and retention does \
         not apply to it.",
        text::number(live),
        text::count(written, "record"),
    );
    let fix = Fix::advice(match topic.owner {
        Some(owner) => {
            format!("If it should not grow without end, delete old keys. {}", owner.where_to_delete())
        }
        None => format!("If it should not grow without end, {}", RULE.fix.replacen('S', "s", 1)),
    });
    Some(topic.finding(Code::UniqueKeys, Severity::Info, live, message).with_fix([fix]))
}

#[cfg(test)]
mod tests {
    use crate::diagnose::tests::example::*;
    use crate::model::Code;

    #[test]
    fn a_thousand_orders_with_a_key_each_leave_nothing_to_compact() {
        let topic = Example::topic(&[]);
        (0..1_000).for_each(|order| topic.write(&format!("order-{order}=new")));
        assert_eq!(topic.finds(Code::UniqueKeys), Some((Info, 1_000)));
        (0..100).for_each(|order| topic.write(&format!("order-{order}=paid")));
        assert_eq!(topic.finds(Code::UniqueKeys), None);
    }
}
