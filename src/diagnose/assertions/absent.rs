//! `--absent`: evidence that each key of a list is gone, from one scan.

use super::{
    Assertion, AssertionResult, Erasure, KeyPlace, KeyStatus, ListedKey, Outcome, Reason, doubts, removal,
};
use crate::diagnose::{ReplicaCase, TopicCase, TopicSnapshot, causes};
use crate::model::{
    Absent, AbsentFacts, Clears, Code, Finding, Fix, KeySample, NotChecked, Rule, SAMPLE, Severity,
};
use crate::text;

pub(crate) static STILL_READABLE: Rule = Rule {
    summary: "A key that should be erased can still be read",
    severity: "error",
    what: "A key of `verify --absent` is live, or a value of it is readable: superseded, aborted, in an open \
           transaction or in a leftover file. With --require-absent its tombstone counts too.",
    why: "Anyone who may read the topic, or for a leftover file the disk, can still get the data.",
    fix: "The report gives each key's place and cause. A live key needs a tombstone with the same bytes in the \
          same partition; any other needs a pass of the cleaner.",
};

pub(crate) static NO_KEY_MATCHED: Rule = Rule {
    summary: "No listed key was seen at all",
    severity: "warning",
    what: "No record has any key of `verify --absent`, not even a tombstone. Each topic that -t names is \
           judged alone. Those that --include finds are warned of only if no topic at all has a listed key.",
    why: "That is what a finished erasure looks like. It is also what the wrong topic, column or key encoding \
          looks like.",
    fix: "Run the same command on a key that you know to be live, and see it fail. `cleanpoint export` shows how \
          the topic's keys are written.",
};

/// What to say of a topic in which no listed key was seen.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum IfUnmatched {
    SayNothing,
    Note,
    Warn,
    WarnOfAllTopics,
}

impl IfUnmatched {
    /// Topics may encode one key differently, so a match in one says nothing of a topic that the user named.
    /// A pattern finds topics that never held the keys too, so those share one warning, given if no topic matched.
    pub fn of_each(topics: &[TopicSnapshot<'_>]) -> Vec<Self> {
        let is_unmatched = |topic: &TopicSnapshot<'_>| {
            let mut absent = topic.assertions.iter().flat_map(|facts| &facts.absent);
            absent.any(|facts| !facts.saw_listed_key) && topic.facts.is_complete() && topic.key.is_none()
        };
        let discovered = topics.iter().filter(|topic| topic.facts.subject.discovered).count();
        let mut owes_shared_warning = topics.iter().all(is_unmatched);
        let of_topic = |topic: &TopicSnapshot<'_>| match topic.facts.subject.discovered {
            _ if !is_unmatched(topic) => Self::SayNothing,
            true if !std::mem::take(&mut owes_shared_warning) => Self::Note,
            true if discovered > 1 => Self::WarnOfAllTopics,
            _ => Self::Warn,
        };
        topics.iter().map(of_topic).collect()
    }
}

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

/// What a report of erasure must not be taken to cover.
pub(super) fn not_checked(
    facts: &AbsentFacts<'_>,
    topic: &TopicCase<'_>,
    unmatched: IfUnmatched,
) -> Vec<NotChecked> {
    let name = topic.facts.name();
    let mut all: Vec<_> =
        facts.unread_files.iter().map(|why| NotChecked::new("files on disk", why).of(name)).collect();
    let list = &facts.assertion.list;
    all.extend(list.title_lines.iter().map(|line| {
        NotChecked::new(
            format!("line {line} of {}", list.name),
            "it stands above the header row, and was taken for a title",
        )
    }));
    let files =
        "a cleaned segment's old file stays for file.delete.delay.ms; --data-dir searches a broker's files";
    all.extend(topic.context.is_live().then(|| NotChecked::new("files on disk", files)));
    let copies = match facts.assertion.list.matching.in_values {
        true => {
            "backups, mirrors and consumers' stores keep their own, and a hashed or encrypted id is not recognised"
        }
        false => {
            "backups, mirrors, derived topics and consumers' stores keep their own; so do other keys' values, \
                  which --search values looks in"
        }
    };
    all.push(NotChecked::new("other copies of the data", copies));
    let encoding = "no record has any listed key; name a topic with -t to be warned of that";
    all.extend(
        (unmatched == IfUnmatched::Note).then(|| NotChecked::new("the key encoding", encoding).of(name)),
    );
    all
}

pub(super) fn judge(
    assertion: &Absent,
    erasure: &Erasure,
    topic: &TopicCase<'_>,
    replicas: &[ReplicaCase<'_>],
    unmatched: IfUnmatched,
) -> AssertionResult {
    let counted = || erasure.counts.into_iter().rev().filter(|(_, count)| *count > 0);
    let outcome =
        counted().filter(|(status, _)| !assertion.passes(*status)).map(|(status, _)| match status {
            KeyStatus::Live => Outcome::Failed,
            KeyStatus::Unknown => Outcome::Unknown,
            _ => Outcome::Pending,
        });
    let outcome = outcome.max();
    let counts: Vec<_> =
        counted().map(|(status, count)| format!("{} {}", text::number(count), status.into_str())).collect();
    let listed = text::count(assertion.list.len() as u64, "key");
    let partly = if erasure.complete { "" } else { " Not everything could be read." };
    let summary = format!("Of {listed} in {}: {}.{partly}", assertion.list.name, counts.join(", "));
    let mut findings = Vec::from_iter(still_readable(assertion, erasure, topic, replicas));
    findings.extend(lookalikes(assertion, erasure, topic));
    findings.extend(parts(assertion, erasure, topic));
    if let Some((KeyPlace { partition, reason: Reason::Undecoded(undecoded), .. }, ids)) = &erasure.undecoded
    {
        findings.push(doubts::undecoded(topic, *ids, *partition, undecoded));
    }
    findings.extend(no_key_matched(assertion, topic, unmatched));
    let outcome = outcome.unwrap_or(Outcome::Passed);
    AssertionResult::new(Assertion::Absent, topic.facts, outcome, summary, findings)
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
    let readable = text::count(count, "key");
    let message = format!("{readable} of the list can still be read. Causes: {}.", causes.join(", "));
    // One key of each cause comes before a second of any.
    let in_turn = (0..SAMPLE).flat_map(|turn| groups.iter().filter_map(move |group| group.get(turn)));
    let keys =
        in_turn.take(SAMPLE).map(|key| sample(assertion, key.number, key.status, &key.places[0])).collect();
    let mut finding = topic.finding(Code::StillReadable, Severity::Error, count, message).with_keys(keys);
    let places = groups.iter().flatten().flat_map(|key| &key.places);
    let places = places.filter(|place| place.reason.status() != KeyStatus::Unknown);
    if let Some((clears, steps)) = removal::without_compaction(topic, places) {
        return Some(finding.clears(clears).with_fix(steps));
    }
    finding.clears = Clears::ByItself;
    for group in &groups {
        let (clears, steps) = remedy(assertion, group[0], replicas);
        finding.clears = finding.clears.max(clears);
        for step in steps {
            // The first tombstone stands for all that are to be written.
            let is_known = |known: &Fix| *known == step || (known.holds_key() && step.holds_key());
            finding.fix.extend((!finding.fix.iter().any(is_known)).then_some(step));
        }
    }
    Some(finding)
}

/// What ends the first key of a cause.
fn remedy(assertion: &Absent, key: &ListedKey, replicas: &[ReplicaCase<'_>]) -> (Clears, Vec<Fix>) {
    let KeyPlace { partition, broker, offset, ref reason, key: ref found } = key.places[0];
    let case = replicas.iter().find(|case| case.facts.replica.is(partition, broker)).unwrap_or(&replicas[0]);
    let advice = |clears, why: &str| (clears, vec![Fix::advice(why)]);
    let cleaning = |offset| {
        causes::why_unseen(case, offset)
            .map_or((Clears::Unknown, Vec::new()), |cause| (cause.clears, cause.fix))
    };
    if let Some(removal) = removal::other_than_a_tombstone(case.topic, reason) {
        let is_sentence = case.topic.owner.is_some_and(|owner| removal == owner.where_to_delete());
        return advice(
            Clears::Unknown,
            &if is_sentence { removal } else { format!("What removes it: {removal}") },
        );
    }
    let reason = if let Reason::Mentioned { stays: Some(reason), .. } = reason { reason } else { reason };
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
            let why =
                "Write a tombstone for each live key's exact bytes, to the partition that holds its value.";
            let (bytes, layers) =
                found.as_ref().map_or((assertion.list.key(key.number), Default::default()), |found| {
                    (&found.bytes, found.shown.layers)
                });
            let fix = case.topic.delete_key_in(
                why,
                bytes,
                layers,
                partition,
                "the key's value, for every consumer",
            );
            (Clears::NeedsAction, vec![fix])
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
    let keys = found
        .iter()
        .take(SAMPLE)
        .map(|(key, place)| sample(assertion, key.number, key.status, place))
        .collect();
    let severity = if missed { Severity::Error } else { Severity::Warning };
    Some(topic.finding(Code::LookalikeKey, severity, count, message).with_keys(keys).advising(fix))
}

fn parts(assertion: &Absent, erasure: &Erasure, topic: &TopicCase<'_>) -> Vec<Finding> {
    let is_part = |place: &&KeyPlace| matches!(place.reason, Reason::PartOfKey { .. });
    let open = erasure.keys.iter().filter(|key| key.status == KeyStatus::Unknown);
    let open: Vec<_> = open.filter_map(|key| Some((key.number, key.places.iter().find(is_part)?))).collect();
    let beside = erasure.beside_whole_keys.iter().map(|(number, place)| (*number, place)).collect();
    let finding = |(found, is_beside): (Vec<(usize, &KeyPlace)>, bool)| {
        let sample = |(number, place): &(usize, &KeyPlace)| KeySample {
            note: place.key.as_ref().map(|key| format!("beside the key {}", key.shown.text)),
            ..sample(assertion, *number, KeyStatus::Unknown, place)
        };
        doubts::part_of_key(
            topic,
            found.len() as u64,
            is_beside,
            found.iter().take(SAMPLE).map(sample).collect(),
        )
    };
    [(open, false), (beside, true)].into_iter().filter(|(found, _)| !found.is_empty()).map(finding).collect()
}

fn sample(assertion: &Absent, number: usize, status: KeyStatus, place: &KeyPlace) -> KeySample {
    let KeyPlace { partition, offset, ref reason, .. } = *place;
    let note = Some(format!("{}, {}: {}", status.into_str(), reason.code(), reason.describe()));
    KeySample {
        partition: Some(partition),
        offset: Some(offset),
        note,
        ..KeySample::new(assertion.list.key(number))
    }
}

fn no_key_matched(assertion: &Absent, topic: &TopicCase<'_>, unmatched: IfUnmatched) -> Option<Finding> {
    let topic = match unmatched {
        IfUnmatched::SayNothing | IfUnmatched::Note => return None,
        IfUnmatched::Warn => Some(topic.facts.name().to_owned()),
        IfUnmatched::WarnOfAllTopics => None,
    };
    let message = "No record has any listed key, not even a tombstone. A finished erasure looks like this, and so \
                   does the wrong topic, column or key encoding.";
    let fix = Fix::advice("Run the same command on a key that you know to be live, and see it fail.");
    let finding =
        Finding::new(Code::NoKeyMatched, Severity::Warning, assertion.list.len() as u64, message.to_owned());
    Some(Finding { topic, ..finding }.clears(Clears::Unknown).with_fix([fix]))
}

#[cfg(test)]
mod tests {
    use crate::diagnose::tests::example::*;
    use crate::model::Code;

    #[test]
    fn a_deleted_value_is_readable_until_a_pass_has_removed_it() {
        let topic = Example::topic(&[ROLL_ALWAYS, ANY_RATIO]);
        topic.write("a=1 a b=1");
        assert_eq!(topic.verify_finds(&absent("a"), Code::StillReadable), Some((Error, 1)));
        topic.clean();
        assert_eq!(topic.verify_finds(&absent("a"), Code::StillReadable), None);
    }

    #[test]
    fn a_list_that_matches_nothing_may_be_the_wrong_list() {
        let topic = Example::topic(&[]);
        topic.write("a=1");
        assert_eq!(topic.verify_finds(&absent("typo"), Code::NoKeyMatched), Some((Warning, 1)));
        assert_eq!(topic.verify_finds(&absent("a"), Code::NoKeyMatched), None);
    }
}
