use super::*;
use crate::model::{ConflictSample, KeySample, LatestRecord};

pub(crate) static RULE: Rule = Rule {
    summary: "Replicas disagree on the latest state of a key",
    severity: "error",
    what: "Within the offsets that all replicas hold, a key is live on one and deleted or absent on another, or \
           has another value. It takes --replicas all. Replicas that only lag, or were cleaned at different \
           times, are no finding.",
    why: "A replica that was away for longer than delete.retention.ms never sees the tombstone. It rejoins as \
          in sync, and the deleted key is back for consumers as soon as it leads.",
    fix: "Write each key's right state again, or rebuild the replica from a sound leader. Keep \
          delete.retention.ms above the longest that a broker may be down.",
};

pub(super) fn check(topic: &TopicCase<'_>) -> Vec<Finding> {
    let finding = |(partition, sample): (&i32, &ConflictSample)| {
        let siblings =
            topic.facts.replicas.iter().map(|facts| &facts.replica).filter(|r| r.partition == *partition);
        let brokers: Vec<_> = siblings.map(|replica| replica.broker).collect();
        let message = format!(
            "The latest state of {} differs between replicas, so what consumers read depends on which one leads.",
            text::count(sample.keys, "key")
        );
        let keys = sample.examples.iter().map(|seen| key_sample(seen, &brokers)).collect();
        let is_absent_somewhere = |seen: &&Vec<LatestRecord>| seen.len() < brokers.len();
        let delete = sample.examples.iter().find(is_absent_somewhere).map(|seen| {
            let why = "If a key was deleted, delete it again while all replicas are up.";
            topic.delete_key(why, &seen[0].key, *partition, "the key's value, on every replica")
        });
        let rebuild = Fix::advice(
            "For many keys: with a sound replica as leader, reassign the partition away from the other broker and back.",
        );
        Finding {
            partition: Some(*partition),
            ..topic.finding(Code::ReplicaDiverged, Severity::Error, sample.keys, message)
        }
        .with_keys(keys)
        .with_fix(delete)
        .with_fix([rebuild.destroying("whatever only that replica holds")])
    };
    topic.facts.keys.diverged.iter().map(finding).collect()
}

fn key_sample(seen: &[LatestRecord], brokers: &[i32]) -> KeySample {
    let state = |broker: &i32| match seen.iter().find(|at| at.broker == *broker) {
        Some(at) if at.live => format!("live at {} on broker {broker}", at.offset),
        Some(at) => format!("deleted at {} on broker {broker}", at.offset),
        None => format!("absent on broker {broker}"),
    };
    let mut note = brokers.iter().map(state).collect::<Vec<_>>().join(", ");
    if seen.len() == brokers.len() && seen.iter().all(|at| at.live && at.offset == seen[0].offset) {
        note += ", with different values";
    }
    KeySample { partition: Some(seen[0].partition), note: Some(note), ..KeySample::new(&seen[0].key) }
}

#[cfg(test)]
mod tests {
    use crate::diagnose::tests::example::*;
    use crate::model::Code;

    #[test]
    fn a_follower_that_was_away_until_the_tombstone_had_gone_keeps_the_value() {
        let mut topic = Example::topic(&[ROLL_ALWAYS, ANY_RATIO, ("delete.retention.ms", "1000")]);
        topic.options.all_replicas = true;
        topic.write("a=1");
        assert_eq!(topic.finds(Code::ReplicaDiverged), None);
        topic.source.world().stop_broker(2);
        topic.write("a b=1");
        // The first pass removes the value, and the second the tombstone.
        topic.clean();
        topic.wait(MINUTE);
        topic.write("c=1");
        topic.clean();
        topic.source.world().start_broker(2);
        assert_eq!(topic.finds(Code::ReplicaDiverged), Some((Error, 1)));
    }
}
