use super::*;
use crate::diagnose::{Cause, causes};
use crate::model::Operation;

pub(crate) static RULE: Rule = Rule {
    summary: "A batch is damaged",
    severity: "error",
    what: "A batch fails its checksum, cannot be framed or inflated, or has a wrong magic byte; or the broker \
           cannot read its log at an offset. The count is of damaged places. The scan goes on after each, and \
           is incomplete if it had to skip offsets.",
    why: "Consumers stop there. The cleaner either gives up on the partition, or copies the damage into a batch \
          with a valid checksum, after which nothing can detect it. Where it must give up, this is the \
          cause of the superseded records that stay.",
    fix: "Check the other replicas with --replicas all. If one is sound, make it the leader, and rebuild the \
          damaged one from it. Otherwise restore the segment from a backup while the broker is stopped.",
};

pub(super) fn check(case: &ReplicaCase<'_>) -> Option<Finding> {
    let (damage, broker) = (&case.facts.damage, case.facts.replica.broker);
    let first = damage.first()?;
    let mut message = match &first.error {
        Some(error) => {
            format!("The batch at offset {} on broker {broker} is damaged: {error}.", first.offset)
        }
        None => format!("Broker {broker} cannot read its log at offset {}.", first.offset),
    };
    if damage.len() > 1 {
        message += &format!(" It is the first of {}.", text::count(damage.len() as u64, "damaged place"));
    }
    message += &match damage.iter().map(|damage| (damage.resumed_at - damage.offset) as u64).sum() {
        0 => " Its records could still be read.".to_owned(),
        skipped => format!(" The counts leave out {}.", text::count(skipped, "offset")),
    };
    if let Some(segments) = causes::by_cause(case).get(&Cause::CorruptBatch) {
        let blocked = text::count(causes::superseded_by(case, segments), "superseded record");
        message += &format!(" The cleaner cannot get past it to remove {blocked}.");
    }
    let finding = case.finding(Code::CorruptBatch, Severity::Error, damage.len() as u64, message);
    Some(finding.with_fix(repair(case)))
}

pub(in crate::diagnose) fn repair(case: &ReplicaCase<'_>) -> [Fix; 2] {
    let (partition, broker) = (case.facts.replica.partition, case.facts.replica.broker);
    [
        case.topic.fix("See whether another replica is sound.", Operation::CheckReplicas { partition }),
        Fix::advice(format!(
            "If one is, make it the leader. Then stop broker {broker}, move the partition's directory aside, and \
             start it, so that it copies the log again."
        ))
        .destroying("whatever only the damaged replica holds"),
    ]
}

#[cfg(test)]
mod tests {
    use crate::diagnose::tests::example::*;
    use crate::model::Code;
    use crate::model::{BatchError, Damage};
    #[test]
    fn a_batch_that_fails_its_checksum_is_an_error() {
        let topic = Example::topic(&[]);
        topic.write("a=1");
        assert_eq!(topic.finds(Code::CorruptBatch), None);
        let damage = Damage { offset: 0, resumed_at: 0, error: Some(BatchError::Checksum) };
        assert_eq!(
            topic.finds_if(Code::CorruptBatch, |facts| facts.replicas[0].damage.push(damage)),
            Some((Error, 1))
        );
    }
}
