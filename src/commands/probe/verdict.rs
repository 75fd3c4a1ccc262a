//! The probe's assertions, from what its readings showed.

use super::Assertion;
use super::written::{Comparison, Fate, WrittenRecords};
use crate::{Millis, text};

/// What the readings have shown so far.
#[derive(Default)]
pub(super) struct Watched {
    pub last: Comparison,
    pub compacted_after: Option<Millis>,
    pub tombstones_gone_after: Option<Millis>,
    /// The age at which a tombstone was first missed, if that was too young.
    pub dropped_early: Option<Millis>,
}

pub(super) fn worth_awaiting(retention: Option<Millis>, wait: Millis) -> bool {
    retention.is_some_and(|retention| retention < wait)
}

impl Watched {
    pub fn assertions(
        &self,
        written: &WrittenRecords,
        wait: Millis,
        retention: Option<Millis>,
    ) -> Vec<Assertion> {
        let (last, waited) = (&self.last, text::span(wait));
        let records = |fate| text::count(written.count(Some(fate)), "record");
        let cut_short = !last.faults.is_empty() || self.dropped_early.is_some();
        let not_tried = |why: &str| (None, format!("Not tried: {why}."));
        let passed = |message: String| (Some(true), message);
        let failed = |message: String| (Some(false), message);
        let (must_go, wrong) = (records(Fate::GoesAtOnce), text::count(last.faults.len() as u64, "record"));
        let intact = match last.faults.first() {
            None => passed(format!("The {} that must stay are there, unchanged.", records(Fate::Stays))),
            Some(first) => failed(format!("{wrong} wrong: {first}.")),
        };
        let removed_nothing = last.stale >= written.count(Some(Fate::GoesAtOnce));
        let compacted = match self.compacted_after.map(text::span) {
            Some(span) => {
                passed(format!("The {must_go} that the reference log removes went {span} after the roll."))
            }
            None if cut_short => not_tried("the probe stopped at the first fault"),
            None if removed_nothing => failed(format!("Nothing was removed in {waited}.")),
            None => failed(format!("{} of the {must_go} that must go stayed for {waited}.", last.stale)),
        };
        let no_retention = "the cluster reports no delete.retention.ms after which tombstones go";
        let kept = match (retention.map(text::span), self.dropped_early.map(text::span)) {
            (None, _) => not_tried(no_retention),
            (Some(span), Some(age)) => failed(format!(
                "A tombstone was gone {age} after it was written, where delete.retention.ms is {span}."
            )),
            _ if self.compacted_after.is_none() => not_tried("the topic was not compacted"),
            (Some(span), _) => passed(format!("No tombstone was missed before delete.retention.ms, {span}.")),
        };
        let is_too_long = !worth_awaiting(retention, wait);
        let removed = match self.tombstones_gone_after.map(text::span) {
            _ if self.compacted_after.is_none() => not_tried("the topic was not compacted"),
            Some(span) => passed(format!("The last tombstone went {span} after it was written.")),
            None if cut_short => not_tried("the probe stopped at the first fault"),
            None if retention.is_none() => not_tried(no_retention),
            None if is_too_long => not_tried("delete.retention.ms is longer than --wait"),
            None => {
                failed(format!("{} stayed for {waited}.", text::count(last.tombstones_left, "tombstone")))
            }
        };
        let named = [
            ("records-intact", intact),
            ("compacted", compacted),
            ("tombstones-kept", kept),
            ("tombstones-removed", removed),
        ];
        named.into_iter().map(|(name, (passed, message))| Assertion { name, passed, message }).collect()
    }
}
