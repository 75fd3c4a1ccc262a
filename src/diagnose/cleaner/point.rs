//! Bounds on Kafka's cleaner point, the first offset that no pass has mapped. The protocol does not carry it.
//!
//! A pass ends at the base of a segment, unless its key map fills first. So the point is counted in half
//! steps: `2n` is the base of segment `n`, and `2n + 1` is somewhere inside it.
//!
//! Say that segment 1 lacks some offsets, and that a record in segment 4 replaces one that is still there. A pass has
//! been over segment 1, and none has mapped segment 4. So the point is the base of segment 2, 3 or 4: steps 4 to 8.

use std::ops::RangeInclusive;

use super::Log;
use crate::Offset;
use crate::model::{BrokerConfig, ReplicaFacts, Retention, Segment};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Point {
    /// The first segment that is not wholly clean.
    pub segment: usize,
    /// Kafka counts such a segment as both clean and dirty.
    pub inside: bool,
}

#[derive(Debug, Clone)]
pub(super) struct PointRange {
    steps: RangeInclusive<usize>,
    map_may_fill: bool,
    pub offsets: RangeInclusive<Offset>,
}

impl PointRange {
    /// `closed` is the number of segments before the active one.
    pub fn new(log: &Log<'_>, closed: usize) -> Self {
        let facts = log.facts;
        if let Some(checkpoint) = facts.cleaner_point {
            let offset = checkpoint
                .clamp(facts.bounds.log_start, facts.bounds.high_watermark.max(facts.bounds.log_start));
            let step = step_of(facts, offset).min(2 * closed);
            return Self { steps: step..=step, map_may_fill: true, offsets: offset..=offset };
        }
        let map_may_fill = map_may_fill(log);
        let inside = usize::from(map_may_fill);
        let first_with =
            |has: &dyn Fn(&Segment) -> bool| facts.segments.iter().position(has).unwrap_or(closed);

        // A pass would have removed a replaced record, dropped aborted ones, and stamped tombstones.
        let firm = (2 * first_with(&|segment| segment.replacements.is_some()) + inside).min(2 * closed);
        let stamps = log.shows_horizons() && matches!(log.topic.delete_retention, Retention::For(_));
        let unvisited = 2 * first_with(&|s| s.has_aborted || (stamps && s.has_unstamped_tombstone));
        let logged_end = log.cleaned_to.filter(|end| *end <= facts.bounds.high_watermark);
        let logged = logged_end.map_or(0, |end| step_of(facts, end));
        let low =
            (2 * rewritten_segments(facts)).saturating_sub(inside).max(logged / (2 - inside) * (2 - inside));
        let (low, high) = match firm.min(unvisited) {
            _ if facts.cleaned_meanwhile => (0, 2 * closed),
            high if low <= high => (low, high),
            // A pass before an upgrade, or under another retention, left no stamp.
            _ if low <= firm => (low, firm),
            // A replica that copied cleaned data has its gaps, and no checkpoint.
            _ => (0, firm),
        };
        // Traces in what was the active segment are those of a roll and a pass during the read, or were copied.
        let overtaken = rewritten_segments(facts) > closed && facts.replacements().next().is_none();
        let highest = if overtaken { facts.bounds.high_watermark } else { highest_offset(facts, high) };
        let offsets = lowest_offset(facts, low, map_may_fill)..=highest;
        Self { steps: low..=high, map_may_fill, offsets }
    }

    pub fn candidates(&self) -> impl Iterator<Item = Point> {
        self.steps.clone().filter(|step| self.map_may_fill || step % 2 == 0).map(point)
    }

    pub fn lowest(&self) -> Point {
        point(*self.steps.start())
    }

    pub fn highest(&self) -> Point {
        point(*self.steps.end())
    }
}

fn point(step: usize) -> Point {
    Point { segment: step / 2, inside: step % 2 == 1 }
}

fn step_of(facts: &ReplicaFacts, offset: Offset) -> usize {
    let segment = facts.segment_of(offset);
    2 * segment + usize::from(facts.segments.get(segment).is_some_and(|s| offset > s.first_offset))
}

/// Deleted keys once took room too, so half the capacity is enough to raise the doubt.
pub(super) fn map_may_fill(log: &Log<'_>) -> bool {
    let capacity = log.broker.offset_map_capacity.unwrap_or(BrokerConfig::DEFAULT_OFFSET_MAP_CAPACITY);
    let ReplicaFacts { bounds, counts, .. } = log.facts;
    bounds.high_watermark as u64 >= capacity && counts.live_keys + counts.tombstones >= capacity / 2
}

/// A pass rewrites everything below its end, so the last trace speaks for all segments before it. Offsets
/// missing between two segments may be the end of the first, and say nothing of the second.
fn rewritten_segments(facts: &ReplicaFacts) -> usize {
    if facts.ends_in_gap() {
        return facts.segments.len();
    }
    let reach = |(i, segment): (usize, &Segment)| match segment.rewritten {
        true => Some(i + 1),
        false => segment.gap_before.then_some(i),
    };
    facts.segments.iter().enumerate().rev().find_map(reach).unwrap_or(0)
}

fn lowest_offset(facts: &ReplicaFacts, step: usize, map_may_fill: bool) -> Offset {
    match step / 2 {
        // With a full map, missing offsets may be aborted records beyond the end of the pass.
        0 if map_may_fill || facts.cleaned_meanwhile => facts.bounds.log_start,
        segment if map_may_fill => facts.segments[segment - 1].last_offset + 1,
        0 if facts.segments.first().is_some_and(|first| !first.gap_before) => facts.bounds.log_start,
        segment => highest_offset(facts, 2 * segment),
    }
}

fn highest_offset(facts: &ReplicaFacts, step: usize) -> Offset {
    let offset = match (facts.segments.get(step / 2), point(step).inside) {
        (None, _) => facts.bounds.high_watermark,
        (Some(segment), false) => segment.first_offset,
        (Some(segment), true) => {
            segment.replacements.as_ref().map_or(segment.last_offset, |r| r.first_offset)
        }
    };
    offset.max(facts.bounds.log_start)
}
