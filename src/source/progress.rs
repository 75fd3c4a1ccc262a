//! How far reading has got, and whether it should stop. Shared between a command's threads.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use parking_lot::Mutex;

use crate::Millis;

/// Offsets are all that is known before a read, so they measure how far it has got.
#[derive(Debug, Default)]
pub(crate) struct Progress {
    pub total_offsets: AtomicU64,
    pub read_offsets: AtomicU64,
    /// By scans.
    pub fetched_bytes: AtomicU64,
    /// By everything that goes through the rate limit: spot checks and sample records too.
    pub metered_bytes: AtomicU64,
    /// Set it to end the scan early, with every unfinished replica unread.
    pub cancelled: AtomicBool,
    deadline: Mutex<Option<Millis>>,
    /// What the command is doing while it is not reading.
    activity: Mutex<String>,
    /// Results so far, for standard error.
    announcements: Mutex<Vec<String>>,
}

impl Progress {
    pub fn activity(&self) -> String {
        self.activity.lock().clone()
    }

    pub fn set_activity(&self, activity: String) {
        *self.activity.lock() = activity;
    }

    pub fn announce(&self, line: String) {
        self.announcements.lock().push(line);
    }

    pub fn take_announcements(&self) -> Vec<String> {
        std::mem::take(&mut self.announcements.lock())
    }

    pub fn add_to_total(&self, offsets: u64) {
        self.total_offsets.fetch_add(offsets, Relaxed);
    }

    pub fn is_cancelled(&self) -> bool {
        self.cancelled.load(Relaxed)
    }

    /// A replica that is not read by then stays unread.
    pub fn set_deadline(&self, deadline: Option<Millis>) {
        *self.deadline.lock() = deadline;
    }

    pub fn is_past_deadline(&self, now: Millis) -> bool {
        self.deadline.lock().is_some_and(|deadline| now >= deadline)
    }
}
