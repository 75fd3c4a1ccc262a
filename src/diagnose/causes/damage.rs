//! Damage as the reason that superseded records stay. The rule and its text are `checks::corrupt_batch`.

use super::*;
use crate::model::{BatchError, Damage};

/// The first segment that the cleaner cannot read.
pub(super) fn first_segment(case: &ReplicaCase<'_>) -> Option<usize> {
    let offset = first(case)?.offset;
    // Offsets that could not be read lie between the segments that were seen, and belong to the earlier one.
    let began = case.facts.segments.partition_point(|segment| segment.first_offset <= offset);
    Some(began.saturating_sub(1))
}

/// The cleaner verifies no checksum, and the limit on inflating is this reader's own.
fn first<'a>(case: &ReplicaCase<'a>) -> Option<&'a Damage> {
    let is_passable =
        |damage: &&Damage| matches!(damage.error, Some(BatchError::Checksum | BatchError::TooLarge));
    case.facts.damage.iter().find(|damage| !is_passable(damage))
}

pub(super) fn finding(blocked: &BlockedRecords<'_>) -> Finding {
    let offset = first(blocked.case).map_or(0, |damage| damage.offset);
    let because = format!("the cleaner cannot get past the damaged batch at offset {offset}.");
    blocked
        .finding(Code::CorruptBatch, Severity::Error, &because)
        .with_fix(checks::corrupt_batch::repair(blocked.case))
}
