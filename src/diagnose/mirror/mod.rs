//! `diff`: the latest value of each key in a copy, against its source.

mod lag;

use super::assertions::Outcome;
use crate::model::{
    Clears, Code, Comparison, Dialect, Difference, Finding, Fix, KeySample, MirrorFacts, NotChecked, Rule,
    SampledKey, Severity, Side, SideFacts, TopicConfig,
};
use crate::text;

pub(crate) static DELETE_NOT_COPIED: Rule = Rule {
    summary: "A key that the source has deleted is live in its copy",
    severity: "error",
    what: "In `diff`, the source's latest record of a key is a tombstone, and the copy has a value for it that \
           replication lag cannot explain.",
    why: "Deleted data stays readable in the copy for good, and comes back after a failover.",
    fix: "Write a tombstone for each key to the copy, in the partition that holds it. Then look for a filter or a \
          transformation that drops null values.",
};

pub(crate) static COPY_BEHIND: Rule = Rule {
    summary: "A copy has yet to catch up with its source",
    severity: "warning",
    what: "In `diff`, a key differs, and the copy holds nothing to show that replication has got past the source's \
           latest record of it.",
    why: "It is either lag or loss. A mirror that has stopped looks the same as a slow one.",
    fix: "Check that the mirror is running, and give a --wait that is longer than its lag. If nothing is copying \
          any more, the copy is incomplete.",
};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize)]
pub(crate) struct KeyCounts {
    pub equal: u64,
    pub behind: u64,
    pub missing: u64,
    pub unexpected: u64,
    pub wrong: u64,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct MirrorReport {
    pub facts: MirrorFacts,
    pub outcome: Outcome,
    pub summary: String,
    /// `None` unless both topics could be read.
    pub counts: Option<KeyCounts>,
    pub findings: Vec<Finding>,
    pub not_checked: Vec<NotChecked>,
    /// What could not be read, each with its side.
    pub problems: Vec<(Side, String)>,
}

pub(crate) fn judge(facts: MirrorFacts) -> MirrorReport {
    let counts = facts.comparison.as_ref().map(count);
    let all_agree =
        counts.is_some_and(|counts| counts == KeyCounts { equal: counts.equal, ..Default::default() });
    let problems = facts
        .sides
        .iter()
        .filter_map(|(side, one)| Some((side, problem(side, one, !(facts.shares_registry && all_agree))?)));
    let problems = Vec::from_iter(problems);
    let comparison = facts.comparison.as_ref().filter(|_| problems.is_empty());
    let counts = comparison.and(counts);
    let (outcome, summary) = match counts {
        None => {
            (Outcome::Unknown, "The topics could not be read in full, so no key was compared.".to_owned())
        }
        Some(counts) => verdict(counts, facts.sides[Side::Source].counts.null_keys),
    };
    let findings = comparison.map_or_else(Vec::new, |comparison| findings(&facts, comparison));
    MirrorReport { not_checked: not_checked(&facts), facts, outcome, summary, counts, findings, problems }
}

fn count(Comparison { equal, differing, .. }: &Comparison) -> KeyCounts {
    let of = |difference: Difference| differing[difference].count;
    KeyCounts {
        equal: *equal,
        behind: of(Difference::Behind),
        missing: of(Difference::Missing),
        unexpected: of(Difference::NotDeleted) + of(Difference::NotInSource),
        wrong: of(Difference::Wrong),
    }
}

fn problem(side: Side, facts: &SideFacts, needs_decoding: bool) -> Option<String> {
    let name = format!("the {}, topic {}", side.into_str(), facts.subject.topic.name);
    if let Some(unread) = facts.unread.first() {
        return Some(format!("could not read partition {} of {name}: {}", unread.partition, unread.reason));
    }
    let (partition, undecoded) = facts.undecoded.as_ref().filter(|_| needs_decoding)?;
    let flag = if side == Side::Source { "--schema-registry" } else { "--to-schema-registry" };
    Some(format!(
        "could not decode {name}: {} (partition {partition}, offset {})\nCheck {flag} and its login, or give \
         --exact-bytes.",
        undecoded.describe(),
        undecoded.offset,
    ))
}

fn verdict(counts: KeyCounts, keyless_records: u64) -> (Outcome, String) {
    let KeyCounts { equal, behind, missing, unexpected, wrong } = counts;
    let agreed = text::count(equal, "live key");
    let kinds = [(unexpected, "unexpected"), (missing, "missing"), (wrong, "with a wrong value")];
    let kinds = kinds.iter().filter(|(count, _)| *count > 0);
    let kinds = Vec::from_iter(kinds.map(|(count, kind)| format!("{} {kind}", text::number(*count))));
    match (missing + unexpected + wrong, behind) {
        (0, 0) if equal == 0 && keyless_records > 0 => (
            Outcome::Unknown,
            "The source's records have no keys, so there is no state to compare.".to_owned(),
        ),
        (0, 0) if equal == 0 => (Outcome::Passed, "Neither topic has a live key.".to_owned()),
        (0, 0) => {
            (Outcome::Passed, format!("The copy agrees with the source on its {agreed}, and has no other."))
        }
        (0, _) => (
            Outcome::Pending,
            format!("The copy is behind in {}. It agrees on {agreed}.", text::count(behind, "key")),
        ),
        (differing, _) => {
            let lag = if behind > 0 {
                format!(", and is behind in {}", text::number(behind))
            } else {
                String::new()
            };
            let (keys, kinds) = (text::count(differing, "key"), kinds.join(", "));
            (Outcome::Failed, format!("The copy differs in {keys}: {kinds}. It agrees on {agreed}{lag}."))
        }
    }
}

fn findings(facts: &MirrorFacts, comparison: &Comparison) -> Vec<Finding> {
    let deletes = |side: Side| {
        TopicConfig::new(Dialect::Unknown, &facts.sides[side].subject.settings).deletes() == Some(true)
    };
    let aborted = (
        facts.sides[Side::Source].counts.aborted > 0,
        "The source has aborted records. MirrorMaker 2 copies those as committed, unless its consumer has \
         isolation.level=read_committed.",
    );
    let mostly_differ = comparison.equal < comparison.differing.values().map(|keys| keys.count).sum();
    let schema_ids = (
        facts.has_schema_ids && !facts.is_decoded && mostly_differ,
        "The records have schema ids, and were compared as bytes. If the copy has ids of its own, give \
         --schema-registry and --to-schema-registry.",
    );
    let rewrite =
        (true, "Write the latest value of each key to the source again, so that the mirror copies it.");
    let expired = "A tombstone that expires before the mirror reads it is never copied, so keep the source's \
                   delete.retention.ms above the longest outage of the mirror. If nothing else should write to the \
                   copy, write a tombstone for each key there.";
    let retention = |side, advice| (deletes(side), advice);
    let not_followed =
        (comparison.not_followed > 0, "Too many keys differ to follow them all. Raise --memory-limit.");

    let mut found = Vec::new();
    for (difference, keys) in comparison.differing.iter().filter(|(_, keys)| keys.count > 0) {
        // Each piece of advice comes with whether it applies.
        let (code, state, advice) = match difference {
            Difference::NotDeleted => (
                Code::DeleteNotCopied,
                "deleted in the source, and still live in the copy",
                vec![schema_ids, aborted, (true, DELETE_NOT_COPIED.fix)],
            ),
            Difference::NotInSource => (
                Code::UnexpectedKey,
                "live in the copy, and unknown to the source: never written there, or deleted long ago",
                vec![
                    schema_ids,
                    aborted,
                    retention(
                        Side::Source,
                        "The source's policy includes delete, so retention may have removed them.",
                    ),
                    (
                        mostly_differ,
                        "Most keys differ. Check that these are the right topics, and the right way round.",
                    ),
                    (!mostly_differ, expired),
                ],
            ),
            Difference::Missing => (
                Code::MissingKey,
                "live in the source, and not in the copy",
                vec![
                    schema_ids,
                    retention(
                        Side::Copy,
                        "The copy's policy includes delete, so retention may have removed them.",
                    ),
                    rewrite,
                ],
            ),
            Difference::Wrong => {
                (Code::WrongValue, "live in the copy with another value", vec![schema_ids, aborted, rewrite])
            }
            Difference::Behind => (
                Code::CopyBehind,
                "different in the copy, which may still catch up",
                vec![schema_ids, not_followed, (true, COPY_BEHIND.fix)],
            ),
        };
        let is_lag = difference == Difference::Behind;
        let mut message = format!("{} {state}.", text::count_is(keys.count, "key"));
        if is_lag && keys.only_in_copy > 0 {
            message += &format!(
                " {} deleted, and still live in the copy.",
                text::count_is(keys.only_in_copy, "key")
            );
        }
        let finding =
            Finding::new(code, if is_lag { Severity::Warning } else { Severity::Error }, keys.count, message);
        let advice = advice.into_iter().filter(|(applies, _)| *applies).map(|(_, why)| Fix::advice(why));
        found.push(
            finding
                .at(&facts.sides[Side::Copy].subject.topic.name, None)
                .clears(if is_lag { Clears::Unknown } else { Clears::NeedsAction })
                .with_keys(keys.sample.iter().filter_map(sample).collect())
                .with_fix(advice),
        );
    }
    found.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
    found
}

fn sample(sampled: &SampledKey) -> Option<KeySample> {
    let describe = |side: Side| {
        let latest = &sampled.state.latest[side];
        let live = Vec::from_iter(latest.iter().filter(|version| version.is_live()));
        let Some(shown) = live.first().copied().or(latest.first()) else {
            return format!("the {} has no record", side.into_str());
        };
        let what = if live.is_empty() {
            "a tombstone"
        } else {
            sampled.values[side].as_deref().unwrap_or("a value")
        };
        let others = live.iter().skip(1).take(3);
        let others =
            others.map(|other| format!(", and a value in partition {} at {}", other.partition, other.offset));
        let (side, others) = (side.into_str(), String::from_iter(others));
        format!("the {side} has {what} in partition {} at {}{others}", shown.partition, shown.offset)
    };
    Some(KeySample {
        key: sampled.key.clone()?,
        decoded: sampled.decoded.clone(),
        note: Some(format!("{}; {}", describe(Side::Source), describe(Side::Copy))),
        ..KeySample::default()
    })
}

fn not_checked(facts: &MirrorFacts) -> Vec<NotChecked> {
    let mut entries =
        vec![NotChecked::new("headers, timestamps and followers", "only the leaders' values are compared")];
    for (side, one) in &facts.sides {
        let name = &one.subject.topic.name;
        if one.counts.null_keys > 0 {
            let reason = format!("the {} has {}", side.into_str(), text::number(one.counts.null_keys));
            entries.push(NotChecked::new("records without a key", reason).of(name));
        }
        if let crate::model::Origin::Directory(_) = one.cluster.origin {
            let reason = format!("the {}'s data directory may hold only some", side.into_str());
            entries.push(NotChecked::new("other partitions", reason).of(name));
        }
    }
    entries
}

#[cfg(test)]
mod tests {
    use crate::commands::diff::tests::Pair;
    use crate::diagnose::tests::example::*;
    use crate::model::Code;

    #[test]
    fn a_delete_that_has_not_arrived_is_lag_until_a_later_record_has() {
        let pair = Pair::new("a=1 a b=1", "a=1");
        assert_eq!(only(Code::CopyBehind, &pair.diff().findings), Some((Warning, 2)));
        assert_eq!(only(Code::DeleteNotCopied, &pair.diff().findings), None);

        let pair = Pair::new("a=1 a b=1", "a=1 b=1");
        assert_eq!(only(Code::CopyBehind, &pair.diff().findings), None);
        assert_eq!(only(Code::DeleteNotCopied, &pair.diff().findings), Some((Error, 1)));
    }
}
