//! Makes sure that a read which outlasted `delete.retention.ms` missed no tombstone.
//!
//! Say that the read saw `a=1` at offset 3. The tombstone at 90 then expired before the read got there, so all that
//! it met was a gap. The cleaner removes a value no later than its tombstone, so offset 3 is gone by now as well.
//! The log is therefore read again up to its last gap, to find the live keys whose record has gone. Each must have
//! been rewritten since, which reading on to the present end shows. One that was not has been deleted.

use super::driver::Driver;
use super::reading::Reading;
use super::{Collector, ScanError, ScannedRecord};
use crate::Millis;
use crate::keys::KeyIndex;
use crate::model::Bounds;

/// For clocks that disagree.
const RETENTION_SLACK: Millis = 250;

/// Gives the reading back, perhaps with more of the log in it.
pub(super) fn rule_out<C: Collector>(
    driver: &Driver<'_>,
    mut reading: Reading<C>,
) -> Result<Reading<C>, ScanError> {
    let (source, job, index) = (driver.source, &reading.job, reading.tally.index());
    let took = source.now() - reading.caught_up_at + RETENTION_SLACK;
    let outlasted = C::INDEXES_KEYS && job.delete_retention.is_some_and(|retention| took >= retention);
    let Some(below) = reading.cursor.read_before_gap().filter(|_| outlasted) else { return Ok(reading) };

    let bounds = Bounds { high_watermark: below, ..reading.cursor.bounds() };
    let survivors = Survivors { index, is_there: vec![false; index.len()] };
    let mut again = Reading::new(driver, job, bounds, index.share(), survivors);
    again.cursor = again.cursor.with_fixed_end();
    let again = driver.read_to_end(again)?;

    // Retention takes a record with no tombstone, and what is below the log start now is no longer in question.
    let in_question = again.cursor.bounds().log_start..below;
    let mut has_gone = again.collector.is_there;
    for ((_, latest), gone) in index.iter().zip(&mut has_gone) {
        *gone = !*gone && latest.is_live() && in_question.contains(&latest.offset);
    }
    if !has_gone.contains(&true) {
        return Ok(reading);
    }
    let present = source.bounds_of(&job.replica)?;
    reading.cursor.extend_to(present)?;
    let reading = driver.read_to_end(reading)?;
    let mut keys = reading.tally.index().iter().map(|(_, latest)| latest.offset).zip(&has_gone);
    if keys.any(|(offset, gone)| *gone && offset < below) {
        return Err(ScanError::MissedDelete { took: source.now() - reading.caught_up_at });
    }
    drop(keys);
    Ok(reading)
}

/// Notes which keys still have the record that the first read took for their latest.
struct Survivors<'a> {
    index: &'a KeyIndex,
    /// In the order of the index.
    is_there: Vec<bool>,
}

impl Collector for Survivors<'_> {
    type Output = ();

    const INDEXES_KEYS: bool = false;

    fn finish(&mut self, _: &KeyIndex) {}

    fn merge((): &mut (), (): ()) {}

    fn record(&mut self, seen: &ScannedRecord<'_>) {
        if let Some(number) = self.index.find(seen.hash) {
            self.is_there[number] |= self.index.latest(number).offset == seen.record.offset;
        }
    }
}
