//! One replica over time: its last facts, whether they still hold, and how long something has stayed in it.

use super::{Freshness, ScanState};
use crate::diagnose::cleaner::Zone;
use crate::diagnose::{Cause, ReplicaReport, TopicReport};
use crate::model::{Bounds, BrokerId, Replica, ReplicaFacts, Unread};
use crate::source::{SourceError, SourceResult};
use crate::{Millis, Offset};

/// Even where no pass is expected, one round in this many makes sure.
const RARELY: u32 = 30;
/// The same where nothing is dirty. Only a roll that appends nothing could bring a pass there unseen.
const HARDLY_EVER: u32 = 360;
/// For a log that has yet to be read.
const GUESSED_RECORD_BYTES: u64 = 100;

#[derive(Default)]
pub(super) struct Slot {
    /// From the last read that succeeded.
    pub facts: Option<ReplicaFacts>,
    /// Whether the facts bear a new diagnosis. If not, the last one stands, since time alone must not turn
    /// old facts into findings.
    pub is_vouched_for: bool,
    pub tried_at: Option<Millis>,
    as_of: Option<Millis>,
    /// The log is known to have changed since.
    is_outdated: bool,
    unreachable: Option<Unread>,
    read_failure: Option<Unread>,
    /// A read is due, and has not been tried in this round.
    wants_read: bool,
    bounds: Bounds,
    /// Those of the round before the last read, which a source may give in other terms than the read does.
    bounds_when_ordered: Option<Bounds>,
    pace: Pace,
    rounds_at_pace: u32,
    probes: usize,
    witness: Stay,
    transaction: Stay,
}

/// How often to look whether the cleaner came, which moves no bound. Each look fetches a batch.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
enum Pace {
    /// No closed segment is dirty.
    #[default]
    Idle,
    /// The rules say that no pass comes.
    Rare,
    /// One may, and then soon.
    Slowing,
    /// One is due.
    EveryRound,
}

/// A record that a pass would remove, or whose batch it would stamp.
#[derive(Debug, Clone, Copy)]
pub(super) enum Probe {
    Witness(Offset),
    Tombstone { offset: Offset, horizon: Option<Millis> },
}

/// How long one offset has been seen to stay on one broker. Time out of sight does not count.
#[derive(Debug, Clone, Copy, Default)]
struct Stay {
    of: Option<(BrokerId, Offset)>,
    span: Millis,
    last_seen: Option<Millis>,
}

impl Stay {
    fn seen(&mut self, what: Option<(BrokerId, Offset)>, now: Millis) {
        if self.of != what {
            *self = Self { of: what, ..Self::default() };
        }
        self.span += (now - self.last_seen.unwrap_or(now)).max(0);
        self.last_seen = self.last_seen.max(Some(now));
    }

    fn span(&self) -> Option<Millis> {
        self.of.map(|_| self.span)
    }
}

impl Slot {
    /// Takes this round's answer for the replica's bounds. Gives what to fetch, if they leave a doubt.
    pub fn surveyed(&mut self, replica: &Replica, bounds: Bounds, now: Millis) -> Option<Probe> {
        (self.unreachable, self.bounds) = (None, bounds);
        let Some(facts) = self.facts.as_ref().filter(|facts| facts.replica == *replica) else {
            self.lose_sight();
            self.outdate();
            return None;
        };
        let is_blocked =
            !facts.open_transactions.is_empty() && bounds.last_stable == facts.bounds.last_stable;
        self.transaction.seen(is_blocked.then_some((replica.broker, bounds.last_stable)), now);
        self.rounds_at_pace += 1;

        let is_unchanged = bounds == facts.bounds || Some(bounds) == self.bounds_when_ordered;
        if is_unchanged && !self.is_outdated {
            let probe = self.next_probe(now);
            if probe.is_none() {
                (self.as_of, self.is_vouched_for) = (Some(now), true);
            }
            return probe;
        }
        // A large, busy log can wait long for its turn. A stall in it must show before then.
        let witness = facts.witness();
        let has_waited = self.is_outdated && self.read_failure.is_none();
        self.outdate();
        self.is_vouched_for = is_blocked && witness.is_none();
        witness.filter(|_| has_waited).map(Probe::Witness)
    }

    pub fn probed(&mut self, probe: Probe, is_as_before: SourceResult<bool>, now: Millis) {
        let Some(replica) = self.facts.as_ref().map(|facts| facts.replica.clone()) else { return };
        match is_as_before {
            Ok(true) => {
                if let (Probe::Witness(offset), Pace::EveryRound) = (probe, self.pace) {
                    self.witness.seen(Some((replica.broker, offset)), now);
                }
                self.is_vouched_for = true;
                self.as_of = if self.is_outdated { self.as_of } else { Some(now) };
            }
            // A read says more of damage than a probe can.
            Ok(false) | Err(SourceError::Damaged) => self.outdate(),
            Err(error) => self.out_of_reach(replica.partition, Some(replica.broker), error.to_string()),
        }
    }

    /// The same probe is due again next round, and until then the last diagnosis stands.
    pub fn put_off_probe(&mut self) {
        (self.rounds_at_pace, self.is_vouched_for) = (self.rounds_at_pace.saturating_sub(1), false);
    }

    pub fn out_of_reach(&mut self, partition: i32, broker: Option<BrokerId>, reason: String) {
        (self.unreachable, self.wants_read) = (Some(Unread { partition, broker, reason }), false);
        self.lose_sight();
    }

    /// After a nudge or a logged pass. That may be another replica's, or one that the last read saw.
    pub fn doubt(&mut self) {
        self.is_outdated = true;
    }

    pub fn may_be_cleaned(&self) -> bool {
        matches!(self.pace, Pace::Slowing | Pace::EveryRound)
    }

    pub fn wants_read(&self) -> bool {
        self.wants_read
    }

    pub fn ordered(&mut self, now: Millis) {
        (self.wants_read, self.tried_at, self.bounds_when_ordered) = (false, Some(now), Some(self.bounds));
    }

    /// The read that was ordered made way for another topic's, and is due again.
    pub fn put_off_read(&mut self) {
        if self.unreachable.is_none() {
            self.outdate();
        }
    }

    pub fn read(&mut self, facts: ReplicaFacts) {
        let (broker, at) = (facts.replica.broker, facts.read_at);
        let witness = facts.witness().map(|offset| (broker, offset));
        self.witness.seen(witness.filter(|_| witness == self.witness.of), at);
        self.transaction
            .seen(facts.open_transactions.first().map(|_| (broker, facts.bounds.last_stable)), at);
        (self.as_of, self.is_vouched_for, self.rounds_at_pace) = (self.as_of.max(Some(at)), true, 0);
        // Only a round ends `unreachable`: the broker may have gone while this read was on its way back.
        (self.is_outdated, self.wants_read, self.read_failure) = (false, false, None);
        self.facts = Some(facts);
    }

    pub fn read_failed(&mut self, unread: Unread) {
        self.lose_sight();
        (self.read_failure, self.is_outdated) = (Some(unread), true);
    }

    /// With the time that has been watched.
    pub fn facts_now(&self) -> Option<ReplicaFacts> {
        let (watched_for, seen_open_for) = (self.witness.span(), self.transaction.span());
        Some(ReplicaFacts { watched_for, seen_open_for, ..self.facts.clone()? })
    }

    /// A witness counts from when a pass is due. Its time in the active segment says nothing of the cleaner.
    pub fn diagnosed(&mut self, topic: &TopicReport, replica: &ReplicaReport, now: Millis) {
        let pace = Pace::of(topic, replica);
        if std::mem::replace(&mut self.pace, pace) != pace {
            self.rounds_at_pace = 0;
        }
        let witness =
            self.facts.as_ref().and_then(ReplicaFacts::witness).filter(|_| pace == Pace::EveryRound);
        if witness.is_none() || self.witness.of.is_none() {
            self.witness.seen(witness.map(|offset| (replica.replica.broker, offset)), now);
        }
    }

    pub fn trouble(&self) -> Option<&Unread> {
        self.unreachable.as_ref().or(self.read_failure.as_ref())
    }

    pub fn freshness(&self) -> Freshness {
        let state = match &self.facts {
            _ if self.trouble().is_some() => ScanState::Failed,
            None => ScanState::Queued,
            Some(facts) if !facts.is_complete() => ScanState::Failed,
            Some(_) if self.is_outdated => ScanState::Behind,
            Some(_) => ScanState::Current,
        };
        Freshness { state, as_of: self.as_of }
    }

    /// About how many bytes a read would fetch.
    pub fn cost(&self) -> u64 {
        let (known, end, record_bytes) = match self.facts.as_ref().filter(|facts| facts.counts.records > 0) {
            Some(facts) => (facts.bytes(), facts.bounds.high_watermark, facts.bytes() / facts.counts.records),
            None => (0, self.bounds.log_start, GUESSED_RECORD_BYTES),
        };
        known.saturating_add(self.bounds.high_watermark.abs_diff(end).saturating_mul(record_bytes))
    }

    fn outdate(&mut self) {
        (self.is_outdated, self.wants_read, self.is_vouched_for) = (true, true, false);
    }

    fn lose_sight(&mut self) {
        (self.witness.last_seen, self.transaction.last_seen, self.is_vouched_for) = (None, None, false);
    }

    fn next_probe(&mut self, now: Millis) -> Option<Probe> {
        let (facts, round) = (self.facts.as_ref()?, self.rounds_at_pace);
        let witness = facts.witness().map(Probe::Witness);
        match self.pace {
            Pace::EveryRound => return witness,
            Pace::Slowing if round.is_power_of_two() => {}
            Pace::Slowing | Pace::Rare if round.is_multiple_of(RARELY) => {}
            Pace::Idle if round.is_multiple_of(HARDLY_EVER) => {}
            _ => return None,
        }
        let expired =
            facts.tombstones.iter().find(|group| group.horizon.is_some_and(|horizon| horizon <= now));
        let unstamped = facts.tombstones.iter().find(|group| group.horizon.is_none());
        let tombstones = expired.into_iter().chain(unstamped);
        let tombstones =
            tombstones.map(|group| Probe::Tombstone { offset: group.first_offset, horizon: group.horizon });
        let probes: Vec<_> = witness.into_iter().chain(tombstones).collect();
        self.probes += 1;
        probes.get(self.probes.checked_rem(probes.len())?).copied()
    }
}

impl Pace {
    fn of(topic: &TopicReport, replica: &ReplicaReport) -> Self {
        let has = |cause| replica.superseded_by_cause.contains_key(&cause);
        let may_be_dirty = replica.zones.iter().any(|(zone, _)| matches!(zone, Zone::Dirty | Zone::Unsure));
        let may_pass_ratio = match (&replica.dirty_ratio, topic.config.dirty_ratio) {
            (Some(ratio), Some(threshold)) => *ratio.end() > threshold,
            _ => true,
        };
        match may_be_dirty && (may_pass_ratio || topic.config.max_lag.limit().is_some()) {
            _ if has(Cause::AwaitingCleaner) || has(Cause::CleanerStalled) => Self::EveryRound,
            _ if topic.config.compacts() == Some(false) => Self::Rare,
            may_come if may_come || has(Cause::Undetermined) => Self::Slowing,
            _ if may_be_dirty => Self::Rare,
            _ => Self::Idle,
        }
    }
}

impl Probe {
    pub fn offset(self) -> Offset {
        match self {
            Self::Witness(offset) | Self::Tombstone { offset, .. } => offset,
        }
    }
}
