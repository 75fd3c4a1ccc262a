//! `--absent`: evidence that each key of a list is gone, from one scan.

mod erasure;
mod leftovers;
mod status;

pub(crate) use self::erasure::{Erasure, ListedKey};
pub(crate) use self::status::{KeyPlace, KeyStatus, Reason};
use super::rules::{NO_KEY_MATCHED, STILL_READABLE};
use super::verdict::Awaited;
use super::{Absent, Assertion, AssertionResult, Outcome};
use crate::collect::diff::SAMPLE;
pub(crate) use crate::collect::listed_keys::{ListedKeys, Search};
use crate::diagnose::{self, Context, ReplicaCase, TopicCase};
use crate::model::{Clears, Finding, Fix, KeySample, Severity, TopicFacts};
use crate::source::Source;
use crate::text;

impl Absent {
    pub fn passes(&self, status: KeyStatus) -> bool {
        status == KeyStatus::Absent || (status == KeyStatus::TombstoneOnly && !self.require_absent)
    }
}

impl Erasure {
    /// The keys with this cause of each status, worst and most common first.
    pub fn by_cause<'a>(keys: impl Iterator<Item = &'a ListedKey>) -> Vec<Vec<&'a ListedKey>> {
        let kind = |key: &ListedKey| (key.places[0].reason.status(), key.places[0].reason.code());
        let mut sorted: Vec<_> = keys.collect();
        sorted.sort_by_key(|key| kind(key));
        let mut groups: Vec<_> = sorted.chunk_by(|a, b| kind(a) == kind(b)).map(<[_]>::to_vec).collect();
        groups.sort_by_key(|group| std::cmp::Reverse((kind(group[0]).0, group.len())));
        groups
    }
}

/// For a caller that has run the tracers itself, one for each of the topic's replicas.
pub(crate) fn assess(
    source: &dyn Source,
    context: &Context<'_>,
    assertion: &Absent,
    facts: &TopicFacts,
    tracers: &[&ListedKeys<'_>],
) -> (Erasure, AssertionResult) {
    let topic = TopicCase::new(context, facts);
    let replicas: Vec<_> = facts.replicas.iter().map(|replica| topic.replica(replica)).collect();
    let erasure = Erasure::new(source, assertion, &topic, &replicas, tracers, &mut Awaited::default());
    let verdict = judge(assertion, &erasure, &topic, &replicas);
    (erasure, verdict)
}

pub(super) fn judge(
    assertion: &Absent,
    erasure: &Erasure,
    topic: &TopicCase<'_>,
    replicas: &[ReplicaCase<'_>],
) -> AssertionResult {
    let counted = || erasure.counts.into_iter().rev().filter(|(_, count)| *count > 0);
    let outcome =
        counted().filter(|(status, _)| !assertion.passes(*status)).map(|(status, _)| match status {
            KeyStatus::Live => Outcome::Failed,
            KeyStatus::Unknown => Outcome::Unknown,
            _ => Outcome::Pending,
        });
    let parts: Vec<_> =
        counted().map(|(status, count)| format!("{} {}", text::number(count), status.into_str())).collect();
    let summary = format!(
        "Of {} in {}: {}.{}",
        text::count(assertion.list.len() as u64, "key"),
        assertion.list.name,
        parts.join(", "),
        if erasure.complete { "" } else { " Not everything could be read." },
    );
    let findings =
        [still_readable(assertion, erasure, topic, replicas), lookalikes(assertion, erasure, topic)];
    let outcome = outcome.max().unwrap_or(Outcome::Passed);
    AssertionResult::new(
        Assertion::Absent,
        topic.facts,
        outcome,
        summary,
        findings.into_iter().flatten().collect(),
    )
}

fn still_readable(
    assertion: &Absent,
    erasure: &Erasure,
    topic: &TopicCase<'_>,
    replicas: &[ReplicaCase<'_>],
) -> Option<Finding> {
    let is_readable = |key: &&ListedKey| {
        let status = key.places[0].reason.status();
        status != KeyStatus::Unknown && !assertion.passes(status)
    };
    let groups = Erasure::by_cause(erasure.keys.iter().filter(is_readable));
    let count = Some(groups.iter().map(Vec::len).sum::<usize>() as u64).filter(|count| *count > 0)?;
    let mut causes = Vec::<(&str, u64)>::new();
    for group in &groups {
        let code = group[0].places[0].reason.code();
        match causes.iter_mut().find(|(known, _)| *known == code) {
            Some((_, count)) => *count += group.len() as u64,
            None => causes.push((code, group.len() as u64)),
        }
    }
    let causes: Vec<_> =
        causes.iter().map(|(code, count)| format!("{} {code}", text::number(*count))).collect();
    let message = format!(
        "{} of the list can still be read. Causes: {}.",
        text::count(count, "key"),
        causes.join(", ")
    );
    // One key of each cause comes before a second of any.
    let in_turn = (0..SAMPLE).flat_map(|turn| groups.iter().filter_map(move |group| group.get(turn)));
    let keys = in_turn.take(SAMPLE).map(|key| sample(assertion, key, &key.places[0])).collect();
    let mut finding = topic
        .finding(&STILL_READABLE, Severity::Error, count, message)
        .with_keys(keys)
        .clearing(Clears::ByItself, None);
    for group in &groups {
        let (clears, steps) = remedy(assertion, group[0], topic, replicas);
        finding.clears = finding.clears.max(clears);
        for step in steps {
            finding.fix.extend((finding.fix.iter().all(|known| known.why != step.why)).then_some(step));
        }
    }
    Some(finding)
}

/// What ends the first key of a cause.
fn remedy(
    assertion: &Absent,
    key: &ListedKey,
    topic: &TopicCase<'_>,
    replicas: &[ReplicaCase<'_>],
) -> (Clears, Vec<Fix>) {
    let KeyPlace { partition, broker, offset, ref reason } = key.places[0];
    let advice = |clears, why: &str| (clears, vec![Fix::advice(why)]);
    let cleaning = |offset| {
        let case = replicas
            .iter()
            .find(|case| (case.facts.replica.partition, case.facts.replica.broker) == (partition, broker));
        let cause =
            case.and_then(|case| diagnose::why_unseen(topic.context, topic.facts, case.facts, offset));
        cause.map_or((Clears::Unknown, Vec::new()), |cause| (cause.clears, cause.fix))
    };
    match reason {
        Reason::Superseded { by, .. } => cleaning(*by),
        Reason::AbortedValue(_) | Reason::Tombstone { horizon: None, .. } => cleaning(offset),
        Reason::Tombstone { .. } => advice(
            Clears::NeedsWrite,
            "A tombstone goes in the first pass after its horizon, and on an idle topic only a nudge brings one on.",
        ),
        Reason::UndecidedDelete(_) | Reason::UndecidedValue => {
            advice(Clears::Unknown, "End the open transaction.")
        }
        Reason::ReplicaBehind(_) => advice(Clears::ByItself, "Let the follower catch up."),
        Reason::LeftoverFile { .. } => advice(
            Clears::Unknown,
            "A running broker deletes old files after file.delete.delay.ms, and records below the log start with \
             their segment. A -stray directory stays until you remove it; first check that the partition's other \
             replicas are in sync.",
        ),
        _ => {
            let why = "Write a null for each live key's exact bytes, to the partition that holds its value.";
            let fix = match topic.delete_key(assertion.list.key(key.number), partition) {
                Some(command) => Fix::new(why, command),
                None => Fix::advice(why),
            };
            (Clears::NeedsAction, vec![fix.destroying("that key")])
        }
    }
}

fn lookalikes(assertion: &Absent, erasure: &Erasure, topic: &TopicCase<'_>) -> Option<Finding> {
    let is_lookalike =
        |place: &&KeyPlace| matches!(place.reason, Reason::Lookalike(_) | Reason::DeletedAsLookalike { .. });
    let found: Vec<_> =
        erasure.keys.iter().filter_map(|key| Some((key, key.places.iter().find(is_lookalike)?))).collect();
    let count = Some(found.len() as u64).filter(|count| *count > 0)?;
    let missed = found.iter().any(|(key, place)| {
        matches!(place.reason, Reason::DeletedAsLookalike { .. })
            || key.places.iter().any(|place| matches!(place.reason, Reason::Tombstone { .. }))
    });
    let message = format!(
        "The topic holds other bytes that look like {} of the list. A delete removes only the very same bytes.",
        text::count(count, "key")
    );
    let fix = "Make all producers serialize keys alike, and delete each form. `cleanpoint explain` shows the bytes.";
    let keys = found.iter().take(SAMPLE).map(|(key, place)| sample(assertion, key, place)).collect();
    let severity = if missed { Severity::Error } else { Severity::Warning };
    Some(
        topic
            .finding(&diagnose::LOOKALIKE_KEY, severity, count, message)
            .with_keys(keys)
            .with_fix([Fix::advice(fix)]),
    )
}

fn sample(assertion: &Absent, key: &ListedKey, place: &KeyPlace) -> KeySample {
    KeySample {
        key: assertion.list.key(key.number).to_vec(),
        partition: Some(place.partition),
        offset: Some(place.offset),
        note: Some(format!(
            "{}, {}: {}",
            key.status.into_str(),
            place.reason.code(),
            place.reason.describe()
        )),
    }
}

pub(super) fn no_key_matched(assertion: &Absent, topic: Option<String>) -> Finding {
    let message = "No record has any listed key, not even a tombstone. A finished erasure looks like this, and so \
                   does the wrong topic, column or key encoding.";
    let fix = Fix::advice("Run the same command on a key that you know to be live, and see it fail.");
    let finding =
        Finding::new(&NO_KEY_MATCHED, Severity::Warning, assertion.list.len() as u64, message.to_owned());
    Finding { topic, ..finding }.clearing(Clears::Unknown, None).with_fix([fix])
}
