//! What removes an id from a topic, in a sentence. That depends on the topic's policy and on who writes it.

use std::collections::BTreeMap;

use super::{KeyPlace, Reason};
use crate::diagnose::{Cause, Owner, TopicCase};
use crate::model::{Clears, Fix, Operation};
use crate::{Offset, text};

pub(super) fn what_removes(topic: &TopicCase<'_>, reason: &Reason) -> String {
    let sentence = match reason {
        Reason::PartOfKey { .. } => "First say where the id is, with --key-field or --key-regex.",
        Reason::Undecoded(undecoded) => undecoded.why.next_step().unwrap_or(
            "Only the application that wrote them can tell. If the topic holds no such ids, as MirrorMaker 2's \
             heartbeats and offset syncs do not, leave it out with --exclude.",
        ),
        Reason::LeftoverFile { .. } => "The broker, when it deletes the file.",
        _ if let Some(special) = other_than_a_tombstone(topic, reason) => return special,
        Reason::Mentioned { stays: Some(reason), .. } => return what_removes(topic, reason),
        Reason::Tombstone { .. } => "A pass of the cleaner, once delete.retention.ms is over.",
        Reason::Superseded { cause: Cause::ActiveSegment, .. } => {
            "A pass of the cleaner, once a write has closed the segment. `cleanpoint compact` gets one now."
        }
        Reason::Superseded { .. } | Reason::AbortedValue(_) => "A pass of the cleaner.",
        Reason::UndecidedDelete(_) | Reason::UndecidedValue => {
            "The end of the open transaction, and then a pass."
        }
        Reason::ReplicaBehind(_) => "The follower, when it catches up.",
        _ => "A tombstone with the key's exact bytes, in the same partition, and then a pass of the cleaner.",
    };
    sentence.to_owned()
}

/// For a record that a tombstone would not remove, or that is not the reader's to delete.
pub(super) fn other_than_a_tombstone(topic: &TopicCase<'_>, reason: &Reason) -> Option<String> {
    let retention = retention(topic).map(|limit| {
        format!("Retention, {} after the last write to the record's segment.", text::span(limit))
    });
    let is_live = reason.status() == super::KeyStatus::Live;
    match reason {
        Reason::LeftoverFile { .. } => None,
        _ if topic.config.compacts() == Some(false) => {
            let records = "kafka-delete-records.sh removes it sooner, with every record before it.";
            Some(match retention {
                Some(retention) if topic.owner == Some(Owner::Streams) => retention,
                Some(retention) => {
                    format!("{retention} Without compaction, a tombstone does not. {records}")
                }
                None if topic.owner == Some(Owner::Streams) => {
                    "Kafka Streams, once it has processed the record.".to_owned()
                }
                None => "Nothing by itself: the topic is not compacted, and has no time limit. \
                         kafka-delete-records.sh removes it, with every record before it."
                    .to_owned(),
            })
        }
        Reason::Mentioned { stays: None, .. } => Some(
            "Its producer, by writing that record again without the id, and then a pass of the cleaner."
                .to_owned(),
        ),
        _ if !is_live => None,
        _ => retention
            .filter(|_| topic.owner == Some(Owner::Streams))
            .or(topic.owner.map(|owner| owner.where_to_delete().to_owned())),
    }
}

fn retention(topic: &TopicCase<'_>) -> Option<i64> {
    topic.config.retention.limit().filter(|_| topic.config.deletes() == Some(true))
}

/// For records in a topic that is not compacted: when retention takes the last of them, and what takes them now.
/// `None` for any other topic.
pub(super) fn without_compaction<'a>(
    topic: &TopicCase<'_>,
    places: impl Iterator<Item = &'a KeyPlace>,
) -> Option<(Clears, Vec<Fix>)> {
    let mut before = BTreeMap::<i32, Offset>::new();
    for place in places.filter(|place| !matches!(place.reason, Reason::LeftoverFile { .. })) {
        let last = if let Reason::Superseded { by, .. } = place.reason { by } else { place.offset };
        before.entry(place.partition).and_modify(|end| *end = (last + 1).max(*end)).or_insert(last + 1);
    }
    if topic.config.compacts() != Some(false) || before.is_empty() {
        return None;
    }
    let logs = || before.iter().filter_map(|(partition, end)| Some((topic.facts.primary(*partition)?, *end)));
    // Retention takes segments from the start of the log, each once its newest record is old enough.
    let segments = logs().flat_map(|(facts, end)| facts.segments.iter().take(facts.segment_of(end - 1) + 1));
    let newest = segments.map(|segment| segment.max_timestamp).max().filter(|time| *time > 0);
    let (clears, waiting) = match retention(topic) {
        Some(limit) => {
            let when = newest.map(|time| {
                format!(" That is no sooner than {}.", text::instant(time.saturating_add(limit)))
            });
            let how = format!(
                "retention.ms removes the records {} after the last write to their segment.",
                text::span(limit)
            );
            (Clears::ByItself, how + &when.unwrap_or_default())
        }
        None if topic.owner == Some(Owner::Streams) => {
            (Clears::Unknown, "Kafka Streams deletes the records once it has processed them.".to_owned())
        }
        None => (
            Clears::NeedsAction,
            "It has no time limit either, so nothing removes the records by itself.".to_owned(),
        ),
    };
    let waiting =
        Fix::advice(format!("The topic is not compacted, so a tombstone removes nothing. {waiting}"));
    let offsets = logs().map(|(facts, end)| end.abs_diff(facts.bounds.log_start)).sum();
    let lost = format!(
        "every record before them, of every key: up to {} in {}, even for consumers that have yet to read them",
        text::count(offsets, "record"),
        text::count(before.len() as u64, "partition"),
    );
    let operation = Operation::DeleteRecords { before: Vec::from_iter(before) };
    let now = topic
        .fix("Only if that cannot wait, move the start of the log past them.", operation)
        .destroying(lost);
    // A program that restores its state from the topic would lose that of other keys.
    let is_state = topic.owner.is_some_and(|owner| !matches!(owner, Owner::Debezium | Owner::Mirror));
    Some((clears, [waiting].into_iter().chain((!is_state).then_some(now)).collect()))
}
