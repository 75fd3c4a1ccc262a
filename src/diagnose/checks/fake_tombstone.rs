use super::*;
use crate::keys::ValueKind;
use crate::model::KeyAt;

pub(crate) static RULE: Rule = Rule {
    summary: "A key's latest value looks like a delete, and is none",
    severity: "warning for the text null; info for an empty value, and where the policy is not known",
    what: "The latest value of a key is the four letters null, or has no bytes.",
    why: "Only a null value deletes a key. These two are ordinary values and stay for ever, although console \
          tools print them just like a tombstone. An empty value can be meant, as in a table of strings.",
    fix: "Make the producer send a real null, and delete the keys again. The console producer needs the \
          property null.marker, and kcat the flag -Z.",
};

pub(super) fn check(case: &ReplicaCase<'_>) -> impl Iterator<Item = Finding> {
    let facts = case.facts;
    let null_texts = finding(case, ValueKind::NullText, facts.counts.null_texts, &facts.null_text_keys);
    let empty = finding(case, ValueKind::Empty, facts.counts.empty_values, &facts.empty_value_keys);
    null_texts.into_iter().chain(empty)
}

pub(in crate::diagnose) fn finding(
    case: &ReplicaCase<'_>,
    kind: ValueKind,
    count: u64,
    keys: &[KeyAt],
) -> Option<Finding> {
    let (severity, value) = match kind {
        ValueKind::NullText => (Severity::Warning, "the text null"),
        ValueKind::Empty => (Severity::Info, "empty"),
        ValueKind::Ordinary | ValueKind::Tombstone => return None,
    };
    let message = format!(
        "The latest value of {} is {value}. That is no tombstone, so compaction keeps it for ever.",
        text::count(Some(count).filter(|count| *count > 0)?, "key")
    );
    let why =
        "If these were meant as deletes, make the producer send a real null, and delete each key again.";
    let delete = |at: &KeyAt| {
        case.topic.delete_key(
            why,
            &at.key,
            case.facts.replica.partition,
            "the key's record, for every consumer",
        )
    };
    let fix = keys.first().map_or(Fix::advice(why), delete);
    let finding = case.finding(Code::FakeTombstone, severity, count, message).with_fix([fix]);
    Some(case.topic.if_compacted(finding.with_keys(keys.iter().map(|at| case.sample(at)).collect())))
}

#[cfg(test)]
mod tests {
    use crate::diagnose::tests::example::*;
    use crate::model::Code;

    #[test]
    fn the_text_null_deletes_nothing() {
        let topic = Example::topic(&[]);
        topic.write("a=1 a=null");
        assert_eq!(topic.finds(Code::FakeTombstone), Some((Warning, 1)));
        topic.write("a");
        assert_eq!(topic.finds(Code::FakeTombstone), None);
    }
}
