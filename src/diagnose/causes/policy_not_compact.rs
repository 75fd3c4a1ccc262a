use super::*;
use crate::diagnose::Owner;
use crate::model::Storage;

pub(crate) static RULE: Rule = Rule {
    summary: "The topic is not compacted at all",
    severity: "error; info where the topic was picked only by its name, unless it is _schemas or one of \
               Kafka's own, and on topics that Kafka Streams lets expire",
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
    let why = "If consumers need only the latest value of each key, compact the topic. Never do that to a log of events.";
    let fix = match topic.config.storage {
        _ if topic.expires_by_design() => {
            Fix::advice("Nothing to fix: Kafka Streams lets this topic expire by design.")
        }
        _ if topic.owner == Some(Owner::Mirror) && topic.facts.subject.is_mirrored => Fix::advice(
            "MirrorMaker 2 copies cleanup.policy from the source topic, so any change belongs there.",
        ),
        Storage::KafkaRemote => Fix::advice(
            "Kafka refuses to compact a topic with remote.storage.enable=true. If consumers need only the latest value \
             of each key, write to a new, compacted topic without tiered storage.",
        ),
        _ => topic
            .set(why, "cleanup.policy", "compact")
            .destroying("all but the latest record of each key, and every record without a key"),
    };
    blocked.finding(Code::PolicyNotCompact, severity, &because).with_fix([fix])
}

/// Someone who looks for an id wants that id gone, and not the history of every other key.
pub(in crate::diagnose) fn drop_advice_to_compact(findings: &mut [Finding]) {
    for finding in findings.iter_mut().filter(|finding| finding.code == Code::PolicyNotCompact) {
        finding.fix.clear();
    }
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
