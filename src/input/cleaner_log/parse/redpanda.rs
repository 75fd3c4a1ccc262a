//! The messages of Redpanda. Their offsets are Raft's, not Kafka's, so none is kept.

use super::message::{Fields, Shape, quote};
use super::pattern;
use crate::input::cleaner_log::event::{BrokerEvent, Event, PartitionEvent};
use crate::model::cleaner_log::{SizeChange, TopicPartition};

pub(super) fn event(text: &str) -> Option<Event> {
    if !text.contains("storage-gc") && !text.contains("housekeeping()") {
        return None;
    }
    let Some(event) = SHAPES.iter().find_map(|shape| shape.anywhere(text)) else {
        return ROUTINE.iter().any(|words| text.contains(words)).then_some(Event::Routine);
    };
    Some(match (partition(text), event) {
        (Some(partition), event) => Event::Partition(partition, event),
        (None, PartitionEvent::Failed(error)) => Event::Broker(BrokerEvent::Failed(error)),
        // Redpanda compacts logs of its own too, outside the kafka namespace.
        (None, _) => Event::Routine,
    })
}

static SHAPES: [Shape<PartitionEvent>; 7] = [
    Shape::new("executed_compaction: true", ", size_before: ([0-9]+), size_after: ([0-9]+)\\}", |f| {
        Some(PartitionEvent::Rewritten(SizeChange { before: f.number(1)?, after: f.number(2)? }))
    }),
    Shape::new("built offset map with ", "[0-9]+ keys", |_| Some(PartitionEvent::MapBuilt)),
    Shape::new("Unable to fully index segment", "", |_| Some(PartitionEvent::MapTooSmall)),
    Shape::new("failed to build offset map. Stopping compaction: ", "", failed),
    Shape::new("Error building offset map for segment ", r"\S+: ", failed),
    Shape::new("Error rebuilding index: ", r"\S+, ", failed),
    Shape::new("Error processing housekeeping(): ", "", failed),
];

const ROUTINE: [&str; 8] = [
    "executed_compaction: false",
    "window compacting ",
    "no segments in range to compact",
    "Sliding compaction of ",
    "preempting for priority partitions",
    "skipping compaction",
    "Rebuilding index file",
    "Aborting compaction of a segment",
];

fn failed(fields: &Fields<'_>) -> Option<PartitionEvent> {
    Some(PartitionEvent::Failed(quote(fields.rest)))
}

/// From `{kafka/topic/0}`, or from a segment's path, `.../kafka/topic/0_17/...`.
fn partition(text: &str) -> Option<TopicPartition> {
    let found = pattern!(r"[{/]kafka/([[:word:].-]+)/([0-9]+)(?:\}|_[0-9]+/)").captures(text)?;
    TopicPartition::new(&found[1], &found[2])
}
