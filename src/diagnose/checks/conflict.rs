//! What `key-split` and `lookalike-key` share.

use super::*;
use crate::diagnose::Role;
use crate::keys;
use crate::model::{ConflictSample, KeyConflicts, KeySample, LatestRecord};

const ONLY_BY_TIMESTAMPS: &str =
    " Only producers' timestamps say that the delete came last, so make sure before deleting again.";

/// `describe` gives the message and the lasting fix, for keys whose delete missed or for the others.
pub(super) fn findings(
    topic: &TopicCase<'_>,
    code: Code,
    conflicts: &KeyConflicts,
    describe: impl Fn(&ConflictSample, bool) -> (String, Fix),
) -> Vec<Finding> {
    let finding = |(sample, missed): (&ConflictSample, bool)| {
        let is_certain = missed && sample.examples.iter().any(|seen| is_surely_missed(topic, seen));
        let severity = match topic.role {
            Some(Role::StreamsChangelog) => Severity::Info,
            _ if is_certain => Severity::Error,
            _ => Severity::Warning,
        };
        let (mut message, lasting) = describe(sample, missed);
        if missed && !is_certain {
            message += ONLY_BY_TIMESTAMPS;
        }
        let keys = sample.examples.iter().filter_map(|seen| key_sample(topic, seen)).collect();
        let delete =
            sample.examples.first().and_then(|seen| stale(seen)).map(|stale| delete(topic, stale, missed));
        let finding = topic.finding(code, severity, sample.keys, message).with_keys(keys);
        // Kafka Streams keeps a key for each task on purpose.
        let finding =
            if severity == Severity::Info { finding } else { finding.with_fix(delete).with_fix([lasting]) };
        // A tombstone is meant to delete under any policy.
        if missed { finding } else { topic.if_compacted(finding) }
    };
    let kinds = [(&conflicts.missed, true), (&conflicts.other, false)];
    let found = kinds.into_iter().filter(|(sample, _)| sample.keys > 0 && topic.is_meant_to_compact());
    found.map(finding).chain(remembered(topic, code, conflicts)).collect()
}

fn remembered(topic: &TopicCase<'_>, code: Code, conflicts: &KeyConflicts) -> Option<Finding> {
    let sample = &conflicts.remembered;
    if sample.keys == 0 || topic.role == Some(Role::StreamsChangelog) || !topic.is_meant_to_compact() {
        return None;
    }
    let mut message = format!(
        "The agent saw a delete miss {}. The tombstone has gone since, and the value stays for ever.",
        text::count(sample.keys, "value")
    );
    if !conflicts.was_surely_missed {
        message += ONLY_BY_TIMESTAMPS;
    }
    let severity = if conflicts.was_surely_missed { Severity::Error } else { Severity::Warning };
    let keys = sample.examples.iter().filter_map(|seen| key_sample(topic, seen)).collect();
    let delete = sample.examples.first().and_then(|seen| stale(seen)).map(|stale| delete(topic, stale, true));
    let lasting = "Have every producer delete with the key bytes and the partitioner that wrote the value.";
    Some(
        topic
            .finding(code, severity, sample.keys, message)
            .with_keys(keys)
            .with_fix(delete)
            .advising(lasting),
    )
}

/// Whether offsets or the broker's clock show a tombstone to be later than a live value.
fn is_surely_missed(topic: &TopicCase<'_>, seen: &[LatestRecord]) -> bool {
    let broker_time = |at: &LatestRecord| {
        let mut replicas = topic.facts.replicas.iter();
        let facts = replicas.find(|f| f.replica.is(at.partition, at.broker))?;
        facts.segments.get(facts.segment_of(at.offset))?.broker_timed.then_some(at.timestamp)
    };
    let is_later =
        |tombstone: &LatestRecord, value: &LatestRecord| match tombstone.partition == value.partition {
            true => tombstone.offset > value.offset,
            false => {
                broker_time(tombstone).zip(broker_time(value)).is_some_and(|(gone, written)| gone >= written)
            }
        };
    let mut tombstones = seen.iter().filter(|at| !at.live);
    tombstones.any(|tombstone| seen.iter().any(|value| value.live && is_later(tombstone, value)))
}

fn stale(seen: &[LatestRecord]) -> Option<&LatestRecord> {
    seen.iter().find(|at| at.live)
}

fn key_sample(topic: &TopicCase<'_>, seen: &[LatestRecord]) -> Option<KeySample> {
    let stale = stale(seen)?;
    let other = |at: &LatestRecord| {
        let shown = topic.facts.shown(None, &at.key).map(|shown| shown.text.clone());
        let shown = shown.unwrap_or_else(|| keys::display(topic.facts.name(), &at.key));
        let form = (at.key != stale.key).then(|| format!(" as {shown}"));
        let what = if at.live { "written" } else { "deleted" };
        format!("{what}{} in partition {} at {}", form.unwrap_or_default(), at.partition, at.offset)
    };
    let others: Vec<_> = seen.iter().filter(|at| *at != stale).map(other).collect();
    let note =
        Some(if others.is_empty() { "live".to_owned() } else { format!("live, and {}", others.join(", ")) });
    Some(KeySample {
        partition: Some(stale.partition),
        offset: Some(stale.offset),
        note,
        ..KeySample::new(&stale.key)
    })
}

fn delete(topic: &TopicCase<'_>, stale: &LatestRecord, missed: bool) -> Fix {
    let why = match missed {
        true => "Write a tombstone for the exact key bytes to the partition that holds each value.",
        false => "Write a tombstone where each stale value lies, then write the current value again.",
    };
    topic.delete_key(
        why,
        &stale.key,
        stale.partition,
        "the key's value in that partition, for every consumer",
    )
}
