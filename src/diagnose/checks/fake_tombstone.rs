use super::primaries;
use crate::diagnose::{ReplicaCase, TopicCase};
use crate::keys::ValueKind;
use crate::model::{Code, Finding, Fix, KeyAt, Rule, Severity};
use crate::text;

pub(crate) static RULE: Rule = Rule {
    code: Code::FakeTombstone,
    summary: "A key's latest value looks like a delete, and is none",
    severity: "warning for the text null; info for an empty value, and where the policy is not known",
    what: "The latest value of a key is the four letters null, or has no bytes.",
    why: "Only a null value deletes a key. These two are ordinary values and stay for ever, although console \
          tools print them just like a tombstone. An empty value can be meant, as in a table of strings.",
    fix: "Make the producer send a real null, and delete the keys again. The console producer needs the \
          property null.marker, and kcat the flag -Z.",
};

pub(super) fn check(_: &TopicCase<'_>, replicas: &[ReplicaCase<'_>]) -> Vec<Finding> {
    let both = |case: &ReplicaCase<'_>| {
        let facts = case.facts;
        [
            finding(case, ValueKind::NullText, facts.counts.null_texts, &facts.null_text_keys),
            finding(case, ValueKind::Empty, facts.counts.empty_values, &facts.empty_value_keys),
        ]
    };
    primaries(replicas).flat_map(both).flatten().collect()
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
    let command = keys.first().and_then(|at| case.topic.delete_key(&at.key, case.facts.replica.partition));
    let fix = match command {
        Some(command) => Fix::new(format!("{why} This deletes the first."), command).destroying("that key"),
        None => Fix::advice(why),
    };
    let keys = keys.iter().map(|at| case.sample(at)).collect();
    Some(
        case.topic
            .if_compacted(case.finding(&RULE, severity, count, message).with_keys(keys).with_fix([fix])),
    )
}
