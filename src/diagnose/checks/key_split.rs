use super::*;
use crate::keys::partitioner::explain_splits;
use crate::model::ConflictSample;

pub(crate) static RULE: Rule = Rule {
    summary: "One key lies in several partitions",
    severity: "error where log append times show that a tombstone missed an older value, else warning; info on \
               changelogs of Kafka Streams, and without a missed delete where the policy is not known",
    what: "The same key bytes are live in one partition, and present in another. Which came first rests on \
           timestamps. The finding names the partitioners or the earlier partition count that fit.",
    why: "Each partition is compacted alone, so a write or a delete in one never removes the value in another. \
          Once the stray tombstone expires, nothing shows that the key was ever deleted, unless an agent saw it. Stores of Kafka Streams \
          may keep one key for each task on purpose.",
    fix: "Give all producers one partitioner (murmur2_random in librdkafka matches Java), and write a tombstone \
          to each partition that holds a stale value. Do not add partitions to a compacted topic.",
};

pub(super) fn check(topic: &TopicCase<'_>) -> Vec<Finding> {
    conflict::findings(topic, Code::KeySplit, &topic.facts.keys.split, |sample, missed| {
        let keys = text::count(sample.keys, "key");
        let what = match missed {
            true => format!(
                "A delete went to another partition than the value, for {keys}. The value stays for ever."
            ),
            false => {
                format!("Records lie in several partitions for {keys}, and compaction never merges them.")
            }
        };
        let advice = "Give all producers the same partitioner, and keep the partition count as it is.";
        (format!("{what} {}", fit(topic, sample)), Fix::advice(advice))
    })
}

fn fit(topic: &TopicCase<'_>, sample: &ConflictSample) -> String {
    let places: Vec<Vec<_>> =
        sample.examples.iter().map(|seen| seen.iter().map(|at| at.partition).collect()).collect();
    let keys = sample.examples.iter().zip(&places).map(|(seen, places)| (&seen[0].key[..], &places[..]));
    match explain_splits(keys, topic.facts.subject.topic.partitions.len()) {
        Some(split) if sample.examples.len() < 4 => {
            format!("This fits {split}, though so few keys can by chance.")
        }
        Some(split) => format!("This fits {split}."),
        None => {
            "No common partitioner and no earlier partition count fits, so a producer may choose its own."
                .to_owned()
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::diagnose::tests::example::*;
    use crate::model::Code;

    #[test]
    fn a_tombstone_in_another_partition_leaves_the_value() {
        let topic = Example::topic(&[("message.timestamp.type", "LogAppendTime")]);
        topic.write("a=1");
        topic.wait(MINUTE);
        topic.write_to(1, "a");
        assert_eq!(topic.finds(Code::KeySplit), Some((Error, 1)));
        topic.write("a");
        assert_eq!(topic.finds(Code::KeySplit), None);
    }
}
