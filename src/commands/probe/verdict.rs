//! The probe's assertions, from what its readings showed.

use super::Assertion;
use super::ledger::{Comparison, Fate, WrittenRecords};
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
        ledger: &WrittenRecords,
        wait: Millis,
        retention: Option<Millis>,
    ) -> Vec<Assertion> {
        let (last, waited) = (&self.last, text::span(wait));
        let records = |fate| text::count(ledger.count(Some(fate)), "record");
        let cut_short = !last.faults.is_empty() || self.dropped_early.is_some();
        let not_tried = |why: &str| (None, format!("Not tried: {why}."));
        let intact = match &last.faults[..] {
            [] => (Some(true), format!("The {} that must stay are there, unchanged.", records(Fate::Stays))),
            [first, ..] => {
                (Some(false), format!("{} wrong: {first}.", text::count(last.faults.len() as u64, "record")))
            }
        };
        let compacted = match self.compacted_after {
            Some(span) => (
                Some(true),
                format!(
                    "The {} that the reference log removes went {} after the roll.",
                    records(Fate::GoesAtOnce),
                    text::span(span)
                ),
            ),
            None if cut_short => not_tried("the probe stopped at the first fault"),
            None if last.stale >= ledger.count(Some(Fate::GoesAtOnce)) => {
                (Some(false), format!("Nothing was removed in {waited}."))
            }
            None => (
                Some(false),
                format!(
                    "{} of the {} that must go stayed for {waited}.",
                    last.stale,
                    records(Fate::GoesAtOnce)
                ),
            ),
        };
        let no_retention = "the cluster reports no delete.retention.ms after which tombstones go";
        let kept = match (retention.map(text::span), self.dropped_early) {
            (None, _) => not_tried(no_retention),
            (Some(span), Some(age)) => (
                Some(false),
                format!(
                    "A tombstone was gone {} after it was written, where delete.retention.ms is {span}.",
                    text::span(age)
                ),
            ),
            _ if self.compacted_after.is_none() => not_tried("the topic was not compacted"),
            (Some(span), None) => {
                (Some(true), format!("No tombstone was missed before delete.retention.ms, {span}."))
            }
        };
        let removed = match self.tombstones_gone_after {
            _ if self.compacted_after.is_none() => not_tried("the topic was not compacted"),
            Some(span) => {
                (Some(true), format!("The last tombstone went {} after it was written.", text::span(span)))
            }
            None if cut_short => not_tried("the probe stopped at the first fault"),
            None if retention.is_none() => not_tried(no_retention),
            None if !worth_awaiting(retention, wait) => {
                not_tried("delete.retention.ms is longer than --wait")
            }
            None => (
                Some(false),
                format!("{} stayed for {waited}.", text::count(last.tombstones_left, "tombstone")),
            ),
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
