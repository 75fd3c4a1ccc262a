//! `--expect`: the latest committed record of each key, against the expected state.

use super::{Assertion, AssertionResult, Outcome, doubts, rows};
use crate::diagnose::TopicCase;
use crate::model::{
    Code, Diff, Doubt, ExpectFacts, Finding, Fix, KeySample, Mismatch, Mismatches, Rule, SAMPLE, Severity,
    ValueExcerpt,
};
use crate::text;

pub(crate) static MISSING_KEY: Rule = Rule {
    summary: "An expected key is not live",
    severity: "error",
    what: "The file of `verify --expect` gives a key a value. The topic has no committed record of it, or a \
           tombstone as the latest. In `diff`, the key is live in the source and not in the copy.",
    why: "A consumer that rebuilds its state from the topic does not get the key.",
    fix: "Check that the write was sent and committed, and that --key-encoding fits the producer's serializer. \
          With `delete` in the policy, retention removes latest values too.",
};

pub(crate) static UNEXPECTED_KEY: Rule = Rule {
    summary: "A key is live that should not be",
    severity: "error",
    what: "A key is live, and the file of `verify --expect` deletes it or does not name it. In `diff`, it is \
           live in the copy, and the source has no record of it.",
    why: "A consumer that rebuilds its state from the topic gets a key too many.",
    fix: "Delete the key, with a null value in the partition that holds it. If the file names only some of the \
          keys, give --subset.",
};

pub(crate) static WRONG_VALUE: Rule = Rule {
    summary: "A key's latest value is not the expected one",
    severity: "error",
    what: "The latest committed value of a key differs from its last line in the file of `verify --expect`. In \
           `diff`, it differs between the copy and the source.",
    why: "It is the value that compaction keeps.",
    fix: "--show-values shows where the two differ. --json-values ignores the layout of JSON.",
};

pub(super) fn judge(expect: &ExpectFacts, topic: &TopicCase<'_>) -> AssertionResult {
    let result = |outcome, summary, findings| {
        AssertionResult::new(Assertion::Expect, topic.facts, outcome, summary, findings)
    };
    // Any key might have a later record in what was not read.
    let Some(diff) = &expect.diff else {
        let summary = match &expect.failure {
            Some(failure) => format!("The comparison failed: {failure}. --temp-dir names another directory."),
            None => "The topic could not be read in full.".into(),
        };
        return result(Outcome::Unknown, summary, Vec::new());
    };
    if let Some(unknown) = expect.unknown_name() {
        return result(Outcome::Unknown, text::one_line(&unknown.to_string()), Vec::new());
    }
    let (name, matched) = (&expect.file, text::count(diff.matched, "key"));
    let kinds = [
        (diff.missing.count, "missing"),
        (diff.unexpected.count, "unexpected"),
        (diff.wrong.count, "with a wrong value"),
        (diff.split.count, "live in several partitions"),
    ];
    let mismatches = kinds.iter().map(|(count, _)| count).sum();
    let (is_open, mut doubts) = doubts(expect, diff, topic);
    doubts.extend(diff.rows.iter().flat_map(|facts| rows::findings(facts, topic)));
    if let Some(undecoded @ 1..) = diff.rows.as_ref().filter(|_| mismatches == 0).map(|rows| rows.undecoded) {
        let rest = text::count(undecoded, "row");
        return result(
            Outcome::Unknown,
            format!("The topic agrees with {name} on {matched}, and {rest} could not be decoded."),
            doubts,
        );
    }
    // A key that seems to be missing may be one of those that could not be read.
    if is_open
        && (mismatches == 0
            || (diff.undecoded.is_some()
                && diff.missing.count > 0
                && diff.wrong.count + diff.split.count == 0))
    {
        let summary =
            format!("The topic agrees with {name} on {matched}, as far as its keys could be told apart.");
        return result(Outcome::Unknown, summary, doubts);
    }
    if mismatches == 0 {
        let others = if expect.subset { "Other keys were not compared." } else { "No other key is live." };
        let values = if expect.is_keys_only { " Values were not compared." } else { "" };
        let summary = format!("The topic agrees with {name} on its {matched}. {others}{values}");
        return result(Outcome::Passed, summary, doubts);
    }
    let kinds = kinds.iter().filter(|(count, _)| *count > 0);
    let kinds: Vec<_> = kinds.map(|(count, kind)| format!("{} {kind}", text::number(*count))).collect();
    let (keys, kinds) = (text::count(mismatches, "key"), kinds.join(", "));
    let summary = format!("The topic differs from {name} in {keys}: {kinds}. It agrees on {matched}.");
    doubts.splice(..0, findings(expect, diff, topic));
    result(Outcome::Failed, summary, doubts)
}

/// Also gives whether they keep it from passing.
fn doubts(expect: &ExpectFacts, diff: &Diff, topic: &TopicCase<'_>) -> (bool, Vec<Finding>) {
    let matters = diff.missing.count > 0 || (expect.subset && expect.has_deletes);
    let undecoded = diff.undecoded.as_ref().filter(|_| matters);
    let mut found = Vec::from_iter(
        undecoded
            .map(|(partition, one)| doubts::undecoded(topic, diff.missing.count.max(1), *partition, one)),
    );
    let of_kind = |is_part, is_beside| {
        let all = diff
            .doubts
            .iter()
            .filter(|one| (one.relation.is_part(), one.is_beside_whole_keys) == (is_part, is_beside));
        let sample = |one: &Doubt| KeySample {
            partition: Some(one.place.partition),
            offset: Some(one.place.offset),
            ..KeySample::new(&one.key)
        };
        Some((all.clone().count() as u64, Vec::from_iter(all.take(SAMPLE).map(sample))))
            .filter(|(count, _)| *count > 0)
    };
    found.extend(of_kind(false, false).map(|(count, keys)| {
        let message = format!(
            "The file deletes {} for which a key in another form is live.",
            text::count(count, "key")
        );
        topic
            .finding(Code::LookalikeKey, Severity::Warning, count, message)
            .with_keys(keys)
            .advising(Code::LookalikeKey.rule().fix)
    }));
    found.extend(of_kind(true, false).map(|(count, keys)| doubts::part_of_key(topic, count, false, keys)));
    let is_open = !found.is_empty();
    found.extend(of_kind(true, true).map(|(count, keys)| doubts::part_of_key(topic, count, true, keys)));
    (is_open, found)
}

fn findings(expect: &ExpectFacts, diff: &Diff, topic: &TopicCase<'_>) -> Vec<Finding> {
    // Each piece of advice comes with whether it applies.
    let finding = |code: Code, kind: &Mismatches, state: &str, advice: &[(bool, &str)]| {
        let count = Some(kind.count).filter(|count| *count > 0)?;
        let message = format!("{} {state}.", text::count_is(count, "key"));
        let is_missing = code == Code::MissingKey;
        let note = |one| {
            if diff.rows.is_some() {
                row_note(is_missing, one, expect.shows_values)
            } else {
                note(is_missing, one)
            }
        };
        let keys = kind.sample.iter().filter_map(|mismatch| sample(mismatch, note(mismatch))).collect();
        let fix = advice.iter().filter(|(applies, _)| *applies).map(|(_, why)| Fix::advice(*why));
        Some(topic.finding(code, Severity::Error, count, message).with_keys(keys).with_fix(fix))
    };
    let Diff { missing, wrong, split, .. } = diff;
    // Delete events have a finding of their own.
    let events = diff.rows.as_ref().map_or(0, |rows| rows.delete_events.count);
    let unexpected = &Mismatches { count: diff.unexpected.count - events, ..diff.unexpected.clone() };
    let marker = missing.sample.iter().flat_map(|one| &one.expected).find_map(|value| value.null_marker);
    let no_delete = marker.map(|marker| {
        let value =
            if marker.is_empty() { "An empty value".to_owned() } else { format!("The text {marker}") };
        format!(
            "{value} in the file is no delete. If it stands for one, give --null-marker {}.",
            text::shell_word(marker)
        )
    });
    let for_missing = [
        (no_delete.is_some(), no_delete.as_deref().unwrap_or_default()),
        (diff.matched + wrong.count == 0, "No key matched at all. Check the topic and --key-encoding."),
    ];
    let is_listed = |wanted| unexpected.sample.iter().any(|one| one.line.is_some() == wanted);
    let counted_twice = "A key that is live in several partitions may have counted once for each. Raise \
                         --memory-limit to rule that out.";
    let for_unexpected = [
        (is_listed(true), "Delete each key with a null value, in the partition that holds it."),
        (
            is_listed(false) && diff.rows.is_some() && diff.matched + wrong.count >= missing.count,
            rows::NEVER_DELETED,
        ),
        (is_listed(false), "If the file names only some of the keys, give --subset."),
        (diff.may_count_twice, counted_twice),
    ];
    let is_json = wrong.sample.iter().take(1).flat_map(|one| &one.found).any(|value| value.looks_like_json);
    let for_wrong = [
        (!expect.shows_values, "--show-values shows both values."),
        (
            !expect.compares_json && is_json && diff.rows.is_none(),
            "If field order and spacing do not matter, give --json-values.",
        ),
    ];
    let for_rows = diff.rows.as_ref().map(|facts| rows::advice(facts, wrong)).unwrap_or_default();
    let for_wrong = Vec::from_iter(for_rows.iter().map(|why| (true, why.as_str())).chain(for_wrong));
    let fields =
        diff.rows.as_ref().map(|facts| format!(". The rows differ in {}", rows::differing_fields(facts)));
    let is_wrong = format!("live with another value than expected{}", fields.unwrap_or_default());
    let for_split =
        "Give all producers the same partitioner, and write a tombstone where each stale value lies.";
    let in_one_partition =
        |one: &Mismatch| one.places.windows(2).any(|two| two[0].partition == two[1].partition);
    let (is_split, for_split) = match split.sample.iter().any(in_one_partition) {
        true => (
            "live under several keys, so no value is the latest",
            "Give whole keys, as `cleanpoint export --decode` writes them, or --exact-keys.",
        ),
        false => ("live in several partitions, so no value is the latest", for_split),
    };
    let all = [
        finding(Code::MissingKey, missing, "expected, and not live", &for_missing),
        finding(Code::UnexpectedKey, unexpected, "live, and not expected", &for_unexpected),
        finding(Code::WrongValue, wrong, &is_wrong, &for_wrong),
        finding(Code::KeySplit, split, is_split, &[(true, for_split)]),
    ];
    all.into_iter().flatten().collect()
}

fn note(is_missing: bool, mismatch: &Mismatch) -> String {
    let show = |value: &ValueExcerpt| match value.bytes {
        0 => "an empty value".to_owned(),
        bytes => value.text.clone().unwrap_or_else(|| text::count(bytes as u64, "byte")),
    };
    let wanted = match (mismatch.line, &mismatch.expected) {
        (None, _) => "not in the file".to_owned(),
        (Some(line), None) => format!("line {line} deletes it"),
        (Some(line), Some(value)) => format!("line {line} expects {}", show(value)),
    };
    match (&mismatch.found, mismatch.places.first()) {
        (Some(value), _) => format!("{wanted}, found {}", show(value)),
        (None, Some(_)) if is_missing => format!("{wanted}, found a tombstone"),
        (None, None) => format!("{wanted}, found no record"),
        (None, Some(_)) => wanted,
    }
}

/// Where records are rows, their sizes say nothing.
fn row_note(is_missing: bool, mismatch: &Mismatch, shows_values: bool) -> String {
    match (mismatch.line, &mismatch.expected) {
        (None, _) => "not in the file".to_owned(),
        (Some(line), None) => format!("line {line} deletes it"),
        (Some(line), _) if !mismatch.fields.is_empty() => {
            format!("line {line} differs in {}", rows::note(&mismatch.fields, shows_values))
        }
        (Some(line), _) if !is_missing => format!("line {line} has it"),
        (Some(line), _) if mismatch.places.is_empty() => format!("line {line} has it, found no record"),
        (Some(line), _) => format!("line {line} has it, found a delete"),
    }
}

fn sample(mismatch: &Mismatch, mut note: String) -> Option<KeySample> {
    let place = mismatch.places.first();
    for other in mismatch.places.iter().skip(1).take(3) {
        note += &format!(", also in partition {} at {}", other.partition, other.offset);
    }
    let (partition, offset) = place.map(|place| (place.partition, place.offset)).unzip();
    Some(KeySample {
        key: mismatch.key.clone()?,
        decoded: mismatch.decoded.clone(),
        partition,
        offset,
        note: Some(note),
    })
}

#[cfg(test)]
mod tests {
    use crate::diagnose::tests::example::*;
    use crate::model::Code;

    #[test]
    fn each_way_to_differ_from_the_expected_state_has_its_code() {
        for (code, differing) in
            [(Code::MissingKey, "a=1 b=1 c=1"), (Code::UnexpectedKey, "a=1 b"), (Code::WrongValue, "a=1 b=2")]
        {
            let topic = Example::topic(&[]);
            topic.write("a=1 b=1");
            assert_eq!(topic.verify_finds(&expect(differing), code), Some((Error, 1)));
            assert_eq!(topic.verify_finds(&expect("a=1 b=1"), code), None);
        }
    }
}
