//! What keeps an assertion about ids from a verdict: an id that is only part of a key, and keys that cannot be read.

use crate::diagnose::TopicCase;
use crate::model::{Clears, Code, Finding, KeySample, Rule, Severity, Undecoded};
use crate::text;

pub(crate) static PART_OF_KEY: Rule = Rule {
    summary: "A listed id is one part of a key, or a key one part of a listed line",
    severity: "warning",
    what: "A readable key has a listed id among other parts, as in customer:42 or {\"tenant\":7,\"id\":42}, or a \
           whole key stands within a listed line. The id's status is unknown, unless the topic also has whole keys \
           shaped like it, or keys that --key-field or --key-regex fits.",
    why: "The part may be the same person, or an order or a tenant with the same number.",
    fix: "Say where the id is, with --key-field NAME or --key-regex REGEX. If the list holds whole keys, give \
          --exact-keys.",
};

pub(crate) static UNDECODED_KEYS: Rule = Rule {
    summary: "Some keys cannot be taken apart, so a listed id may be in them",
    severity: "warning",
    what: "A readable key, or with --search a value, needs a schema that is not at hand, does not fit its schema, \
           or is binary in an unknown format, and the list is not given as such bytes. The count is of the listed \
           ids that this leaves open.",
    why: "Finding nothing in bytes that were not understood proves nothing.",
    fix: "Give --schema-registry. Or list the keys' own bytes, with --key-encoding hex or base64, or give \
          --exact-keys.",
};

pub(super) fn part_of_key(
    topic: &TopicCase<'_>,
    ids: u64,
    is_beside_whole_keys: bool,
    keys: Vec<KeySample>,
) -> Finding {
    let outcome = match is_beside_whole_keys {
        true => "The topic keeps such ids as whole keys or in the named field, so these do not count.",
        false => "Whether that is the same id cannot be told.",
    };
    let message =
        format!("{} of the list and a readable key have a part in common. {outcome}", text::count(ids, "id"));
    topic.finding(Code::PartOfKey, Severity::Warning, ids, message).with_keys(keys).advising(PART_OF_KEY.fix)
}

pub(super) fn undecoded(topic: &TopicCase<'_>, ids: u64, partition: i32, undecoded: &Undecoded) -> Finding {
    let message = format!(
        "{} of the list cannot be ruled out: {}. The first is at offset {} of partition {partition}.",
        text::count(ids, "id"),
        undecoded.describe(),
        undecoded.offset,
    );
    let otherwise = match undecoded.is_value {
        true => {
            "Leave values out of --search for this topic, and check them with the application's own reader."
        }
        false => "List the keys' own bytes, with --key-encoding hex or base64, or give --exact-keys.",
    };
    let finding = topic.finding(Code::UndecodedKeys, Severity::Warning, ids, message).clears(Clears::Unknown);
    finding.advising(undecoded.why.next_step().unwrap_or(otherwise))
}

#[cfg(test)]
mod tests {
    use crate::diagnose::tests::example::*;
    use crate::model::Code;

    #[test]
    fn an_id_within_a_longer_key_may_be_the_same_customer() {
        let topic = Example::topic(&[]);
        topic.write("customer:42=1");
        assert_eq!(topic.verify_finds(&absent("42"), Code::PartOfKey), Some((Warning, 1)));
        assert_eq!(topic.verify_finds(&absent("4"), Code::PartOfKey), None);
    }

    #[test]
    fn an_avro_key_of_two_fields_needs_its_schema() {
        let topic = Example::topic(&[]);
        topic.log(|log| log.put(b"\0\0\0\0\x01\x0e", "one field"));
        assert_eq!(topic.verify_finds(&absent("42"), Code::UndecodedKeys), None);
        topic.log(|log| log.put(b"\0\0\0\0\x02\x0e\x10", "two fields"));
        assert_eq!(topic.verify_finds(&absent("42"), Code::UndecodedKeys), Some((Warning, 1)));
    }
}
