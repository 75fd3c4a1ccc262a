//! Holds fetches to a byte rate, by the source's clock.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use super::Progress;
use crate::Millis;
use crate::source::Source;

/// When the bytes fetched so far will have been paid for.
pub(crate) struct Account {
    bytes_per_second: f64,
    paid_at: Mutex<f64>,
}

impl Account {
    /// With this share of the rate.
    pub fn new(bytes_per_second: u64, share: f64) -> Self {
        Self { bytes_per_second: bytes_per_second.max(1) as f64 * share, paid_at: Mutex::new(f64::MIN) }
    }

    pub fn paid_at(&self) -> Millis {
        *self.paid_at.lock().unwrap_or_else(PoisonError::into_inner) as Millis
    }

    /// Gives when these bytes will have been paid for.
    pub fn charge(&self, bytes: u64, from: Millis) -> Millis {
        let mut paid_at = self.paid_at.lock().unwrap_or_else(PoisonError::into_inner);
        *paid_at = paid_at.max(from as f64) + bytes as f64 * 1e3 / self.bytes_per_second;
        *paid_at as Millis
    }
}

/// Ends early when the scan is cancelled.
pub(crate) fn wait_until(source: &dyn Source, time: Millis, progress: &Progress) {
    while let wait @ 1.. = time.saturating_sub(source.now()) {
        if progress.is_cancelled() {
            return;
        }
        source.sleep(Duration::from_millis(wait.min(250) as u64));
    }
}
