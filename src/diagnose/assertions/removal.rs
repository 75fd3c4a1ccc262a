//! What removes an id from a topic, in a sentence. That depends on the topic's policy and on who writes it.

use super::Reason;
use crate::diagnose::{Cause, Role, TopicCase};
use crate::text;

pub(super) fn what_removes(topic: &TopicCase<'_>, reason: &Reason) -> String {
    let sentence = match reason {
        Reason::PartOfKey { .. } => "First say where the id is, with --key-field or --key-regex.",
        Reason::Undecoded(undecoded) => {
            undecoded.why.next_step().unwrap_or("Only the application that wrote them can tell.")
        }
        Reason::LeftoverFile { .. } => "The broker, when it deletes the file.",
        _ if let Some(special) = other_than_a_tombstone(topic, reason) => return special,
        Reason::Mentioned { stays: Some(reason), .. } => return what_removes(topic, reason),
        Reason::Tombstone { .. } => "A pass of the cleaner, once delete.retention.ms is over.",
        Reason::Superseded { cause: Cause::ActiveSegment, .. } => {
            "A pass of the cleaner, once a write or --nudge has closed the segment."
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
    let retention = topic.config.retention.limit().filter(|_| topic.config.deletes() == Some(true));
    let retention = retention
        .map(|limit| format!("Retention, {} after the record's segment is closed.", text::span(limit)));
    let is_live = reason.status() == super::KeyStatus::Live;
    match reason {
        Reason::LeftoverFile { .. } => None,
        _ if topic.config.compacts() == Some(false) && (topic.facts.subject.discovered || matches!(reason, Reason::Mentioned { .. })) => {
            let records = "kafka-delete-records.sh removes it sooner, with every record before it.";
            Some(match retention {
                Some(retention) => format!("{retention} The topic is not compacted, so a tombstone does not. {records}"),
                None => "Nothing by itself: the topic is not compacted, and has no time limit. \
                         kafka-delete-records.sh removes it, with every record before it.".to_owned(),
            })
        }
        Reason::Mentioned { stays: None, .. } => {
            Some("Its producer, by writing that record again without the id, and then a pass of the cleaner.".to_owned())
        }
        _ if is_live && topic.role == Some(Role::StreamsChangelog) => Some(retention.unwrap_or_else(|| {
            "The Kafka Streams application, after a delete in its input topic. A tombstone here would leave the id in \
             its local store.".to_owned()
        })),
        _ => None,
    }
}
