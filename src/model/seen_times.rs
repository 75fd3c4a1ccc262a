//! When the agent first saw each offset of a partition. Unlike a producer's timestamp, that cannot be event time.

use serde::{Deserialize, Serialize};

use super::ReplicaFacts;
use crate::{Millis, Offset};

/// A step spans at most this share of its age, so a year of reads takes some 400 of them.
const AGE_PER_SPAN: Millis = 16;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct SeenTimes {
    steps: Vec<Step>,
    /// A record has come with a timestamp from long before it was written, so those of older records prove nothing.
    pub has_event_time: bool,
}

/// The offsets from the step before up to `end` were first seen between these two times.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Step {
    pub end: Offset,
    pub earliest: Millis,
    pub latest: Millis,
}

impl SeenTimes {
    /// Takes the end of each read.
    pub fn saw(&mut self, end: Offset, now: Millis) {
        if self.steps.last().is_some_and(|last| last.end >= end) {
            return;
        }
        self.steps.push(Step { end, earliest: now, latest: now });
        let first_read = self.steps[0];
        self.steps.dedup_by(|next, step| {
            let joins =
                *step != first_read && (next.latest - step.earliest) * AGE_PER_SPAN < now - next.latest;
            if joins {
                *step = Step { earliest: step.earliest, ..*next };
            }
            joins
        });
    }

    /// For a log that has been cut back to `end`, and will use the later offsets again.
    pub fn truncate(&mut self, end: Offset) {
        self.steps.truncate(self.steps.partition_point(|step| step.end < end) + 1);
        self.steps.iter_mut().for_each(|step| step.end = step.end.min(end));
    }

    pub fn of(&self, offset: Offset) -> Option<Step> {
        self.steps.get(self.steps.partition_point(|step| step.end <= offset)).copied()
    }

    /// A time by which an offset had been written, where that is a better guess than its timestamp.
    #[inline]
    pub fn written_by(&self, offset: Offset, now: Millis) -> Option<Millis> {
        let came_while_watched = offset >= self.steps.first()?.end;
        (came_while_watched || self.has_event_time).then(|| self.of(offset).map_or(now, |step| step.latest))
    }

    /// Hands these times to the rules.
    pub fn annotate(&self, facts: &mut ReplicaFacts) {
        for segment in facts.segments.iter_mut().filter(|segment| !segment.broker_timed) {
            if let Some(replacements) = &mut segment.replacements {
                replacements.seen_at = self.written_by(replacements.first_offset, facts.read_at);
            }
        }
        let first = facts.replacements().next().and_then(|first| self.of(first.first_offset));
        facts.witness_seen_at = facts.witness_seen_at.into_iter().chain(first.map(|step| step.latest)).min();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_year_of_reads_takes_few_steps_and_each_time_lies_in_its_own() {
        let (mut seen, reads) = (SeenTimes::default(), 365 * 24);
        (1..=reads).for_each(|read| seen.saw(read * 10, read * 3_600_000));
        assert!(seen.steps.len() < 250, "{}", seen.steps.len());
        for read in 1..=reads {
            let (step, time) = (seen.of(read * 10 - 1).unwrap(), read * 3_600_000);
            assert!((step.earliest..=step.latest).contains(&time));
            assert!((step.latest - step.earliest) * AGE_PER_SPAN <= reads * 3_600_000 - time);
        }
        assert_eq!([9, 10].map(|offset| seen.written_by(offset, 0).is_some()), [false, true]);
        seen.truncate(15);
        assert_eq!((seen.of(14).is_some(), seen.of(15)), (true, None));
    }
}
