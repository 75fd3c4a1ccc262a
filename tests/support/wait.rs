//! Waiting for a condition, with a deadline.

use std::thread::sleep;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

/// A deadline that holds on a loaded machine. Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// Asks until the answer is true, and fails the test at the deadline.
#[track_caller]
pub fn eventually(deadline: Duration, what: &str, mut holds: impl FnMut() -> bool) {
    eventually_some(deadline, what, || holds().then_some(()));
}

/// Asks until there is an answer, and fails the test at the deadline.
#[track_caller]
pub fn eventually_some<T>(deadline: Duration, what: &str, mut ask: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(answer) = ask() {
            return answer;
        }
        assert!(start.elapsed() < deadline, "waited {deadline:?} in vain until {what}");
        sleep((start.elapsed() / 10).clamp(Duration::from_millis(20), Duration::from_millis(500)));
    }
}

/// The time as a record's timestamp.
pub fn now_ms() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis() as i64
}
