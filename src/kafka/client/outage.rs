//! Remembers who is not answering, so that many calls to a dead broker share one timeout.

use std::collections::HashMap;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use super::error::{ClientError, ClientResult};
use super::pool::Target;

struct Outage {
    since: Instant,
    last_failure: Instant,
    error: ClientError,
}

#[derive(Default)]
pub(super) struct Outages(Mutex<HashMap<Target, Outage>>);

impl Outages {
    /// When a call that starts now gives up, or the error if the target has just used up its time.
    pub fn deadline(&self, target: Target, timeout: Duration) -> ClientResult<Instant> {
        let mut outages = self.0.lock();
        outages.retain(|_, outage| outage.last_failure.elapsed() < timeout / 2);
        match outages.get(&target) {
            Some(outage) if outage.since.elapsed() >= timeout => Err(outage.error.clone()),
            Some(outage) => Ok(outage.since + timeout),
            None => Ok(Instant::now() + timeout),
        }
    }

    pub fn failed(&self, target: Target, attempted: Instant, error: &ClientError) {
        let mut outages = self.0.lock();
        let since = outages.get(&target).map_or(attempted, |outage| outage.since.min(attempted));
        outages.insert(target, Outage { since, last_failure: Instant::now(), error: error.clone() });
    }

    pub fn answered(&self, target: Target) {
        self.0.lock().remove(&target);
    }
}
