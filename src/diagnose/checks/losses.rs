//! `key-lost` and `key-resurrected`, from what the agent's comparisons have found.

use super::*;
use crate::model::{Loss, LossKind};

pub(crate) static KEY_LOST: Rule = Rule {
    summary: "A key's latest value went, and nothing explains it",
    severity: "error, until it is acknowledged",
    what: "After a pass or an election, the agent compares the log with the latest record of each key as it saw \
           them before. A value has gone with no later record, tombstone, retention or DeleteRecords to explain it. \
           Where a tombstone could have come and expired unseen, it claims nothing.",
    why: "Compaction promises to keep each key's latest value. A lost segment, an unclean election or a fault of \
          the cleaner breaks that, and a consumer that starts from the beginning builds the wrong state.",
    fix: "Find a replica that still has the values, make it the leader and rebuild the other. Otherwise write the \
          values again from their source. Then acknowledge the loss.",
};

pub(crate) static KEY_RESURRECTED: Rule = Rule {
    summary: "A deleted key is live again, with no new write",
    severity: "error, until it is acknowledged",
    what: "After a pass or an election, the log has an old value as the latest record of a key that the agent saw \
           deleted, or absent.",
    why: "A replica that was away for longer than delete.retention.ms never gets the tombstone, and serves the old \
          value once it leads. An unclean election can cut a tombstone off too. Erased data is then readable again.",
    fix: "Make a sound replica the leader and rebuild the other, or delete the keys again while all replicas are \
          up. Keep delete.retention.ms above the longest that a broker may be down. Then acknowledge it.",
};

pub(super) fn check(topic: &TopicCase<'_>) -> Vec<Finding> {
    let place = |loss: &Loss| (loss.kind == LossKind::Delete, loss.partition, loss.broker);
    let mut losses = Vec::from_iter(&topic.facts.keys.losses);
    losses.sort_by_key(|loss| place(loss));
    losses.chunk_by(|a, b| place(a) == place(b)).map(|same| finding(topic, same)).collect()
}

/// Takes the losses of one kind in one replica, oldest first.
fn finding(topic: &TopicCase<'_>, losses: &[&Loss]) -> Finding {
    let Loss { kind, partition, broker, ref offsets, found_at, after_election, .. } = *losses[0];
    let count = losses.iter().map(|loss| loss.keys).sum();
    let keys = text::count(count, "key");
    let (code, what, repair) = match kind {
        LossKind::Value => (
            Code::KeyLost,
            format!(
                "Broker {broker} lost the latest value of {keys}, with no tombstone or retention to explain it."
            ),
            "If none has them, write the values again from their source.",
        ),
        LossKind::Delete => (
            Code::KeyResurrected,
            format!(
                "Broker {broker} serves an old value for {keys} that had been deleted, with no new write."
            ),
            "Otherwise delete the keys again while all replicas are up.",
        ),
    };
    let message = format!(
        "{what} It was first found {} ago, after {}, at {} {}{}.",
        text::span(topic.context.now - found_at),
        if after_election { "an election or a restart" } else { "the log was rewritten" },
        if offsets.len() == 1 { "offset" } else { "offsets" },
        Vec::from_iter(offsets.iter().map(ToString::to_string)).join(", "),
        if count > offsets.len() as u64 { " and others" } else { "" },
    );
    let name = topic.facts.name();
    let finding = topic.finding(code, Severity::Error, count, message);
    let is_primary = topic.facts.primary(partition).is_none_or(|facts| facts.replica.broker == broker);
    Finding { partition: Some(partition), broker: (!is_primary).then_some(broker), ..finding }
        .advising(format!(
            "Run `cleanpoint check -t {name} --replicas all` to see whether another replica is sound. If one is, make it \
             the leader and rebuild the one on broker {broker}. {repair}"
        ))
        .advising(format!(
            "Then clear this finding with `cleanpoint agent --state-dir DIR --acknowledge {name}`. An agent without \
             --state-dir forgets it when it restarts."
        ))
}

#[cfg(test)]
mod tests {
    use crate::diagnose::tests::example::*;
    use crate::model::{Code, Loss, LossKind};

    #[test]
    fn the_losses_of_one_replica_add_up_by_their_kind() {
        let topic = Example::topic(&[]);
        let loss = |kind, keys| Loss {
            number: keys,
            kind,
            partition: 0,
            broker: 1,
            keys,
            offsets: vec![7],
            found_at: topic.now(),
            after_election: true,
        };
        let losses = [loss(LossKind::Value, 1), loss(LossKind::Delete, 2), loss(LossKind::Value, 3)];
        let finds = |code| topic.finds_if(code, |facts| facts.keys.losses = losses.to_vec());
        assert_eq!((finds(Code::KeyLost), finds(Code::KeyResurrected)), (Some((Error, 4)), Some((Error, 2))));
        assert_eq!(topic.finds(Code::KeyLost), None);
    }
}
