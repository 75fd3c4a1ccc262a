//! Makes sure that a read which outlasted `delete.retention.ms` missed no tombstone.
//!
//! Say that the read saw `a=1` at offset 3. The tombstone at 90 then expired before the read got there, so all that
//! it met was a gap. The cleaner removes a value no later than its tombstone, so offset 3 is gone by now as well.
//! The log is therefore read again up to its last gap, to find the live keys whose record has gone. Each must have
//! been rewritten since, which reading on to the present end shows. One that was not has been deleted.

use roaring::RoaringTreemap;

use super::driver::Driver;
use super::reading::Reading;
use super::{Collector, Job, ScanError, ScannedRecord};
use crate::Millis;
use crate::keys::KeyIndex;
use crate::model::Bounds;

/// For clocks that disagree.
const RETENTION_SLACK: Millis = 250;

/// Whether a tombstone that was written after one time can have been removed by another.
pub(super) fn may_have_expired(job: &Job, since: Millis, now: Millis) -> bool {
    job.delete_retention.is_some_and(|retention| now - since + RETENTION_SLACK >= retention)
}

/// Gives the reading back, settled and perhaps with more of the log in it.
pub(super) fn rule_out<C: Collector>(
    driver: &Driver<'_>,
    mut reading: Reading<C>,
) -> Result<Reading<C>, ScanError> {
    reading.settle(driver)?;
    let (source, job) = (driver.source, &reading.job);
    // A tail does not read the log again. Its checkpoint notes the doubt.
    let outlasted =
        C::INDEXES_KEYS && !job.is_tail() && may_have_expired(job, reading.caught_up_at, source.now());
    let Some(below) = reading.cursor.read_before_gap().filter(|_| outlasted) else { return Ok(reading) };

    let bounds = Bounds { high_watermark: below, ..reading.cursor.bounds() };
    let (unfollowed, unseen) = (Job { following: None, ..job.clone() }, Unseen(reading.live_offsets()));
    let mut again = Reading::new(driver, &unfollowed, bounds, reading.share, vec![unseen]);
    again.cursor = again.cursor.with_fixed_end();
    let mut again = driver.read_to_end(again)?;

    // Retention takes a record with no tombstone, and what is below the log start now is no longer in question.
    let Unseen(mut gone) = again.counters.swap_remove(0).collector;
    gone.remove_range(..again.cursor.bounds().log_start as u64);
    gone.remove_range(below as u64..);
    if gone.is_empty() {
        return Ok(reading);
    }
    let present = job.bounds_to_read(source.bounds_of(&job.replica)?);
    reading.cursor.extend_to(present)?;
    let mut reading = driver.read_to_end(reading)?;
    reading.settle(driver)?;
    if !gone.is_disjoint(&reading.live_offsets()) {
        return Err(ScanError::MissedDelete { took: source.now() - reading.caught_up_at });
    }
    Ok(reading)
}

/// Of the records that the first read took for their keys' latest values, those that the second has yet to meet.
struct Unseen(RoaringTreemap);

impl Collector for Unseen {
    type Output = ();

    const INDEXES_KEYS: bool = false;

    fn finish(&mut self, _: &KeyIndex) {}

    fn merge((): &mut (), (): ()) {}

    fn record(&mut self, seen: &ScannedRecord<'_>) {
        self.0.remove(seen.record.offset as u64);
    }
}
