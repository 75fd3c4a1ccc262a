//! `--expect`: the latest committed record of each key, against the expected state.

use super::rules::{MISSING_KEY, UNEXPECTED_KEY, WRONG_VALUE};
use super::{Assertion, AssertionResult, Expect, Outcome};
use crate::collect::diff::{Diff, Mismatch, Mismatches, PartitionState, Place};
use crate::diagnose::{self, TopicCase};
use crate::input::expect::state::Expected;
use crate::model::{Finding, Fix, KeySample, Rule, Severity};
use crate::source::Source;
use crate::{keys, scan, text};

/// How much of two long values is shown before their first difference.
const LEAD_IN: usize = 30;

pub(super) fn judge(
    source: &dyn Source,
    expect: &Expect,
    topic: &TopicCase<'_>,
    partitions: &[&PartitionState],
) -> (AssertionResult, Option<Diff>) {
    let verdict = |outcome, summary, findings| {
        AssertionResult::new(Assertion::Expect, topic.facts, outcome, summary, findings)
    };
    let compared = partitions.iter().map(|state| &state.partition);
    // Any key might have a later record in what was not read.
    if !topic.facts.is_complete() || !compared.eq(&topic.facts.subject.partitions) {
        return (verdict(Outcome::Unknown, "The topic could not be read in full.".into(), Vec::new()), None);
    }
    let diff = Diff::new(&expect.state, partitions);
    let (name, matched) = (&expect.state.name, text::count(diff.matched, "key"));
    if diff.mismatches() == 0 {
        let others = if expect.subset { "Other keys were not compared." } else { "No other key is live." };
        let summary = format!("The topic agrees with {name} on its {matched}. {others}");
        return (verdict(Outcome::Passed, summary, Vec::new()), Some(diff));
    }
    let kinds = [
        (diff.missing.count, "missing"),
        (diff.unexpected.count, "unexpected"),
        (diff.wrong.count, "with a wrong value"),
        (diff.split.count, "live in several partitions"),
    ];
    let kinds = kinds
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, kind)| format!("{} {kind}", text::number(*count)));
    let summary = format!(
        "The topic differs from {name} in {}: {}. It agrees on {matched}.",
        text::count(diff.mismatches(), "key"),
        kinds.collect::<Vec<_>>().join(", "),
    );
    let findings = Describer { source, expect, topic }.findings(&diff);
    (verdict(Outcome::Failed, summary, findings), Some(diff))
}

/// The scan keeps no key and no value, so the few that are shown are fetched again.
struct Describer<'a> {
    source: &'a dyn Source,
    expect: &'a Expect,
    topic: &'a TopicCase<'a>,
}

impl Describer<'_> {
    fn findings(&self, diff: &Diff) -> Vec<Finding> {
        let rules = self.expect.state.rules;
        let advice = |applies: bool, why: &str| applies.then(|| Fix::advice(why));
        let in_sample = |kind: &Mismatches, has: fn(Expected) -> bool| {
            kind.sample.iter().any(|mismatch| self.expected(mismatch).is_some_and(has))
        };
        let missing = self.finding(
            &MISSING_KEY,
            &diff.missing,
            "expected, and not live",
            [
                advice(
                    in_sample(&diff.missing, |write| write.value_bytes == 0),
                    "An empty value in the file is no delete. Name what stands for one with --null-marker.",
                ),
                advice(
                    diff.matched + diff.wrong.count == 0,
                    "No key matched at all. Check the topic and --key-encoding.",
                ),
            ],
        );
        let unexpected = self.finding(
            &UNEXPECTED_KEY,
            &diff.unexpected,
            "live, and not expected",
            [
                advice(
                    in_sample(&diff.unexpected, |_| true),
                    "Delete each key with a null value, in the partition that holds it.",
                ),
                advice(
                    diff.unexpected.sample.iter().any(|mismatch| mismatch.key.is_none()),
                    "If the file names only some of the keys, give --subset.",
                ),
                advice(
                    diff.may_count_twice,
                    "A key that is live in several partitions may have counted once for each. Raise \
                     --memory-limit to rule that out.",
                ),
            ],
        );
        let looks_like_json = |mismatch: &Mismatch| {
            self.record(mismatch.places[0])
                .is_some_and(|(_, value)| matches!(value.first(), Some(b'{' | b'[')))
        };
        let wrong = self.finding(
            &WRONG_VALUE,
            &diff.wrong,
            "live with another value than expected",
            [
                advice(!rules.keep, "--show-values shows both values."),
                advice(
                    !rules.as_json && diff.wrong.sample.first().is_some_and(looks_like_json),
                    "If field order and spacing do not matter, give --json-values.",
                ),
            ],
        );
        let split = self.finding(
            &diagnose::KEY_SPLIT,
            &diff.split,
            "live in several partitions, so no value is the latest",
            [advice(
                true,
                "Give all producers the same partitioner, and write a tombstone where each stale value lies.",
            )],
        );
        [missing, unexpected, wrong, split].into_iter().flatten().collect()
    }

    fn finding(
        &self,
        rule: &'static Rule,
        kind: &Mismatches,
        state: &str,
        fix: impl IntoIterator<Item = Option<Fix>>,
    ) -> Option<Finding> {
        let count = Some(kind.count).filter(|count| *count > 0)?;
        let message =
            format!("{} {} {state}.", text::count(count, "key"), if count == 1 { "is" } else { "are" });
        let keys = kind.sample.iter().filter_map(|mismatch| self.sample(rule, mismatch)).collect();
        Some(
            self.topic
                .finding(rule, Severity::Error, count, message)
                .with_keys(keys)
                .with_fix(fix.into_iter().flatten()),
        )
    }

    fn sample(&self, rule: &Rule, mismatch: &Mismatch) -> Option<KeySample> {
        let (place, state) = (mismatch.places.first().copied(), &self.expect.state);
        let found = place.filter(|_| *rule != MISSING_KEY).and_then(|place| self.record(place));
        let key = mismatch.key.map(|key| state.key(key)).or(found.as_ref().map(|(key, _)| &key[..]))?;
        let kept = mismatch.key.and_then(|key| state.kept_value(key));
        let value = found.as_ref().map(|(_, value)| &value[..]);
        let from = kept.zip(value).map_or(0, |(kept, value)| window_start(kept, value));
        let show = |value: Option<&[u8]>, bytes: usize| match value.filter(|_| state.rules.keep) {
            _ if bytes == 0 => "an empty value".to_owned(),
            Some(value) => {
                format!("{}{}", if from > 0 { "..." } else { "" }, keys::display_value(&value[from..]))
            }
            None => text::count(bytes as u64, "byte"),
        };
        let wanted = match self.expected(mismatch) {
            None => "not in the file".to_owned(),
            Some(Expected { line, value: None, .. }) => format!("line {line} deletes it"),
            Some(Expected { line, value_bytes, .. }) => {
                format!("line {line} expects {}", show(kept, value_bytes as usize))
            }
        };
        let mut note = match (value, place) {
            (Some(value), _) => format!("{wanted}, found {}", show(Some(value), value.len())),
            (None, Some(_)) if *rule == MISSING_KEY => format!("{wanted}, found a tombstone"),
            (None, None) => format!("{wanted}, found no record"),
            (None, Some(_)) => wanted,
        };
        for other in mismatch.places.iter().skip(1).take(3) {
            note += &format!(", also in partition {} at {}", other.partition, other.offset);
        }
        let (partition, offset) = place.map(|place| (place.partition, place.offset)).unzip();
        Some(KeySample { key: key.to_vec(), partition, offset, note: Some(note) })
    }

    fn expected(&self, mismatch: &Mismatch) -> Option<Expected> {
        Some(self.expect.state.writes()[mismatch.key?])
    }

    fn record(&self, place: Place) -> Option<(Vec<u8>, Vec<u8>)> {
        let facts = self.topic.facts.primaries().find(|facts| facts.replica.partition == place.partition)?;
        scan::record_at(self.source, &facts.replica, place.offset, |record| {
            Some((record.key?.to_vec(), record.value?.to_vec()))
        })
    }
}

/// A little before the first difference, and not inside a character.
fn window_start(a: &[u8], b: &[u8]) -> usize {
    let common = a.iter().zip(b).take_while(|(a, b)| a == b).count();
    let start = if common > 2 * LEAD_IN { common - LEAD_IN } else { 0 };
    a[..start].iter().rposition(|byte| byte & 0xc0 != 0x80).unwrap_or(0)
}
