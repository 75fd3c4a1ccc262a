use super::*;

pub(crate) static RULE: Rule = Rule {
    summary: "The disk may be too full for a pass",
    severity: "warning; info where the policy is not known",
    what: "The replica's log directory has fewer bytes free than its latest records take. That takes Describe on the \
           cluster and Kafka 3.3 or later, or --data-dir.",
    why: "A pass writes a copy of every record that it keeps, and the old segments stay for \
          file.delete.delay.ms. A full disk takes the whole directory offline.",
    fix: "Free or add space, or move the replica to another directory or broker.",
};

pub(super) fn check(case: &ReplicaCase<'_>) -> Option<Finding> {
    let (replica, counts) = (&case.facts.replica, case.facts.counts);
    let place = (replica.topic.to_string(), replica.partition);
    let (directory, free) = case.topic.facts.brokers.get(&replica.broker)?.free_space.get(&place)?;
    let kept_share = (counts.live_keys + counts.tombstones) as f64 / counts.records.max(1) as f64;
    let needed = (case.facts.bytes() as f64 * kept_share) as u64;
    let message = format!(
        "A pass may write about {}, and {directory} on broker {} has {} free.",
        text::size(needed),
        replica.broker,
        text::size(*free),
    );
    let finding = case.finding(Code::DiskHeadroom, Severity::Warning, 1, message).advising(RULE.fix);
    (needed > *free && case.topic.config.compacts() != Some(false)).then(|| case.topic.if_compacted(finding))
}

#[cfg(test)]
mod tests {
    use crate::diagnose::tests::example::*;
    use crate::model::Code;

    #[test]
    fn a_pass_needs_room_for_a_copy_of_the_latest_records() {
        let topic = Example::topic(&[]);
        topic.write("a=1 b=1");
        let size = topic.source.world().log("t", 0).size();
        topic.source.world().disk_bytes = Some(3 * size);
        assert_eq!(topic.finds(Code::DiskHeadroom), None);
        topic.source.world().disk_bytes = Some(size + 1);
        assert_eq!(topic.finds(Code::DiskHeadroom), Some((Warning, 1)));
    }
}
