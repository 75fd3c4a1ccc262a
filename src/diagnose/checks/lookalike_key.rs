use super::*;
use crate::keys::lookalike;

pub(crate) static RULE: Rule = Rule {
    summary: "Different key bytes look like one key",
    severity: "error where offsets or log append times show that a tombstone missed an older value, else warning; \
               info on changelogs of Kafka Streams, and without a missed delete where the policy is not known",
    what: "Keys hold the same, and one of them is live. They differ in their schema id or its lack, their \
           serializer, Connect's envelope, JSON layout, quotes, surrounding white space, the letter case of a UUID \
           or an e-mail address, or Unicode normalization. `check` looks for this with --deep; `explain` and \
           `verify --absent` always do, and also ignore leading zeros.",
    why: "Compaction compares bytes. A write or a delete under one form never removes the value under another.",
    fix: "Make all producers serialize keys alike, and write a tombstone for the exact bytes of each stale form.",
};

pub(super) fn check(topic: &TopicCase<'_>) -> Vec<Finding> {
    conflict::findings(topic, Code::LookalikeKey, &topic.facts.keys.lookalike, |sample, missed| {
        let keys = text::count(sample.keys, "key");
        let what = match missed {
            true => {
                format!("A delete used other key bytes than the value, for {keys}. The value stays for ever.")
            }
            false => format!("Several forms exist of {keys}, and compaction never merges them."),
        };
        let layers = |key| topic.facts.shown(None, key).map(|shown| shown.layers).unwrap_or_default();
        let difference = sample.examples.first().and_then(|seen| {
            let (first, other) = (&seen[0].key, &seen.iter().find(|other| other.key != seen[0].key)?.key);
            Some(lookalike::between((first, layers(first)), (other, layers(other))))
        });
        let how =
            difference.map(|difference| format!(" The first differ in {difference}.")).unwrap_or_default();
        (what + &how, Fix::advice("Make all producers serialize keys alike."))
    })
}

#[cfg(test)]
mod tests {
    use crate::diagnose::tests::example::*;
    use crate::model::Code;

    #[test]
    fn a_tombstone_for_the_quoted_key_leaves_the_plain_one() {
        let topic = Example::topic(&[]);
        topic.write(r#"alice=1 "alice""#);
        assert_eq!(topic.finds(Code::LookalikeKey), Some((Error, 1)));
        topic.write("alice");
        assert_eq!(topic.finds(Code::LookalikeKey), None);
    }
}
