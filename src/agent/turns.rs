//! How long each topic of a plan may be read before it has to make way for the others.
//!
//! Offsets do not tell how long a read takes: records may be large, the broker slow, or writers faster than the
//! read. So the time is measured, and the fetches of a topic that has had its turn are refused.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;

use crate::source::{FetchGate, SourceError, SourceResult};
use crate::{ErrorKind, Millis};

/// A few slow responses may be another topic's doing, since all reads wait for one rate limit.
const FEWEST_FETCHES: u32 = 8;

#[derive(Debug, thiserror::Error)]
#[error("the read was put off, since other topics were waiting")]
struct TurnIsOver;

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Turn {
    allowed: Millis,
    pub took: Millis,
    fetches: u32,
    pub was_cut_short: bool,
}

pub(super) struct Turns {
    /// While it is false, no turn ends.
    others_wait: Arc<AtomicBool>,
    state: Mutex<State>,
}

struct State {
    by_topic: BTreeMap<String, Turn>,
    last_response_at: Millis,
}

impl Turns {
    pub fn new(
        allowed: impl Iterator<Item = (String, Millis)>,
        others_wait: Arc<AtomicBool>,
        now: Millis,
    ) -> Self {
        let by_topic = allowed.map(|(topic, allowed)| (topic, Turn { allowed, ..Turn::default() })).collect();
        Self { others_wait, state: Mutex::new(State { by_topic, last_response_at: now }) }
    }

    pub fn of(&self, topic: &str) -> Turn {
        self.state.lock().by_topic.get(topic).copied().unwrap_or_default()
    }
}

impl FetchGate for Turns {
    /// Fails once the topic's turn is over.
    fn admit(&self, topic: &str) -> SourceResult<()> {
        let mut state = self.state.lock();
        let Some(turn) = state.by_topic.get_mut(topic) else { return Ok(()) };
        turn.was_cut_short |=
            turn.took > turn.allowed && turn.fetches >= FEWEST_FETCHES && self.others_wait.load(Relaxed);
        if turn.was_cut_short { Err(SourceError::failed(ErrorKind::Refused, TurnIsOver)) } else { Ok(()) }
    }

    /// Shares the time since the last response among the topics of this one, by their bytes in it.
    fn charge(&self, bytes_by_topic: &BTreeMap<Arc<str>, usize>, now: Millis) {
        let mut state = self.state.lock();
        let elapsed = (now - state.last_response_at).max(0);
        state.last_response_at += elapsed;
        // One byte more each, so that waiting for empty responses counts too.
        let total = bytes_by_topic.values().sum::<usize>() + bytes_by_topic.len();
        for (topic, bytes) in bytes_by_topic {
            if let Some(turn) = state.by_topic.get_mut(&**topic) {
                turn.took += (elapsed as f64 * (bytes + 1) as f64 / total as f64).round() as Millis;
                turn.fetches = turn.fetches.saturating_add(1);
            }
        }
    }
}
