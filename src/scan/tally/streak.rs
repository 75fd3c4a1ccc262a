//! Most of a log is values that replace values, and those of one batch are of about one age. They are summed up here, and
//! charged together.

use super::Tally;
use crate::Millis;
use crate::scan::summaries::Ages;

/// Replacements in the last segment, whose times lie in one bucket of the [`Ages`].
pub(super) struct Streak {
    count: u64,
    bytes: u64,
    earliest: Millis,
    latest: Millis,
    /// `None` takes no replacement.
    bucket: Option<usize>,
}

impl Streak {
    pub const NONE: Self =
        Self { count: 0, bytes: 0, earliest: Millis::MAX, latest: Millis::MIN, bucket: None };

    /// Follows a replacement at this time that has been charged on its own.
    pub fn after(time: Millis, ages: &Ages) -> Self {
        Self { earliest: time, latest: time, bucket: Some(ages.bucket_of(time)), ..Self::NONE }
    }

    /// Gives whether the replacement belongs to it.
    #[inline(always)]
    pub fn add(&mut self, time: Millis, bytes: u32, ages: &Ages) -> bool {
        if time < self.earliest || time > self.latest {
            if self.bucket != Some(ages.bucket_of(time)) {
                return false;
            }
            self.earliest = self.earliest.min(time);
            self.latest = self.latest.max(time);
        }
        self.count += 1;
        self.bytes += u64::from(bytes);
        true
    }
}

impl Tally {
    #[inline]
    pub(super) fn end_streak(&mut self, streak: &mut Streak) {
        let Streak { count, bytes, earliest, latest, .. } = std::mem::replace(streak, Streak::NONE);
        if count == 0 {
            return;
        }
        self.count_superseded(crate::keys::ValueKind::Ordinary, count, bytes);
        self.ages.add(count, latest);
        if let Some(charged) = self.layout.segments.last_mut().and_then(|last| last.replacements.as_mut()) {
            charged.count += count;
            charged.earliest = charged.earliest.min(Some(earliest));
        }
    }
}
