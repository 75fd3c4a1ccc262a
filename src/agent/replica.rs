//! One replica as the agent keeps it: its last facts, and the monitor that says whether they still hold.

use super::{Freshness, ScanState};
use crate::Millis;
use crate::model::ReplicaFacts;
use crate::observe::{Baseline, Change, Monitor};

/// For a log that has yet to be read.
const GUESSED_RECORD_BYTES: u64 = 100;

#[derive(Default)]
pub(super) struct TrackedReplica {
    /// From the last read that succeeded.
    pub facts: Option<ReplicaFacts>,
    pub monitor: Monitor,
    /// When the last read was started.
    pub tried_at: Option<Millis>,
}

impl TrackedReplica {
    pub fn read(&mut self, facts: ReplicaFacts) {
        self.monitor.read(Baseline::of(&facts));
        self.facts = Some(facts);
    }

    /// Brings the facts up to this time, if the last look bore them out.
    pub fn confirm(&mut self, now: Millis) {
        if let Some(facts) =
            self.facts.as_mut().filter(|facts| self.monitor.is_confirmed() || facts.confirmed_at.is_none())
        {
            self.monitor.annotate(facts);
            facts.confirmed_at = Some(now);
        }
    }

    pub fn freshness(&self) -> Freshness {
        let state = match &self.facts {
            _ if self.monitor.failure().is_some() => ScanState::Failed,
            None => ScanState::Queued,
            Some(facts) if !facts.is_complete() => ScanState::Failed,
            Some(_) if self.monitor.change() != Change::None => ScanState::Behind,
            Some(_) => ScanState::Current,
        };
        Freshness { state, as_of: self.monitor.current_at() }
    }

    /// About how many bytes a read would fetch.
    pub fn cost(&self) -> u64 {
        let bounds = self.monitor.bounds().unwrap_or_default();
        let (known, end, record_bytes) = match self.facts.as_ref().filter(|facts| facts.counts.records > 0) {
            Some(facts) => (facts.bytes(), facts.bounds.high_watermark, facts.bytes() / facts.counts.records),
            None => (0, bounds.log_start, GUESSED_RECORD_BYTES),
        };
        known.saturating_add(bounds.high_watermark.abs_diff(end).saturating_mul(record_bytes))
    }
}
