//! Follows one replica between reads: whether its facts still hold, what to look at next, and how long
//! something has stayed in it. There is no I/O and no clock here; `watch` fetches what a monitor asks for.
//!
//! A *look* asks for the replica's bounds. A pass of the cleaner moves no bound, so a look may also fetch one
//! record that a pass would change: a *spot check*.
//!
//! A record has *stayed* for the time during which a pass was due, its broker answered, and the record was still
//! there afterwards. The cleaner is *stalled* when the witness has stayed for long enough. For example:
//!
//! | Minute | Event                                          | Stayed |
//! |--------|------------------------------------------------|--------|
//! | 0      | A read finds the witness in the active segment |        |
//! | 10     | The segment has rolled, so a pass is due       | 0      |
//! | 12     | A spot check finds the witness                 | 2      |
//! | 13     | The broker does not answer                     | 2      |
//! | 30     | It answers again                               | 2      |
//! | 33     | The next read finds the same witness           | 5      |

use serde::{Deserialize, Serialize};

use crate::diagnose::cleaner::Zone;
use crate::diagnose::{Cause, ReplicaReport, TopicReport};
use crate::model::{Bounds, BrokerId, Replica, ReplicaFacts, Unread};
use crate::source::{SourceError, SourceResult};
use crate::{Millis, Offset};

/// Even where the rules expect no pass, one look in this many makes a spot check.
const RARELY: u32 = 30;
/// Where no closed segment is dirty, one look in this many makes a spot check. There, only a roll that appends nothing
/// could bring a pass unseen.
const HARDLY_EVER: u32 = 360;

#[derive(Debug, Default)]
pub(crate) struct Monitor {
    baseline: Option<Baseline>,
    change: Change,
    wants_read: bool,
    is_confirmed: bool,
    current_at: Option<Millis>,
    unreachable: Option<Unread>,
    read_failure: Option<Unread>,
    /// From the last look.
    bounds: Option<Bounds>,
    /// From the look before the last read. A source may give other bounds for a log than a read of it does.
    bounds_before_read: Option<Bounds>,
    outlook: Outlook,
    /// Since the last read, or the last change of outlook.
    looks: u32,
    spot_checks: usize,
    followed: Option<Offset>,
    witness_first_seen: Option<Millis>,
    witness: Stay,
    transaction: Stay,
    /// Reads fetch only what is new, so they say nothing of a pass.
    follows_tail: bool,
    /// The next look makes a spot check, whatever the outlook.
    is_hurried: bool,
}

/// The times that a monitor has watched. The agent stores them, so the fields are a format.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Timers {
    witness: Option<Stayed>,
    transaction: Option<Stayed>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
struct Stayed {
    broker: BrokerId,
    offset: Offset,
    millis: Millis,
}

/// What a monitor keeps of the last read.
#[derive(Debug, Clone)]
pub(crate) struct Baseline {
    replica: Replica,
    read_at: Millis,
    bounds: Bounds,
    has_open_transaction: bool,
    witness: Option<Offset>,
    /// The record that replaces the witness is in a closed segment, so any pass would remove the witness.
    is_witness_cleanable: bool,
    /// The horizon and the offset of the tombstone that expires first.
    first_to_expire: Option<(Millis, Offset)>,
    first_unstamped: Option<Offset>,
}

/// The weightiest thing that has happened to the log since it was read.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Change {
    #[default]
    None,
    /// A bound has moved, or the facts are in doubt for another reason.
    Written,
    /// The oldest open transaction has ended.
    TransactionEnded,
    /// A spot check found its record gone, stamped or damaged.
    Cleaned,
}

/// Whether the rules expect a pass. It sets how often a spot check is worth its fetch.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Outlook {
    #[default]
    NothingDirty,
    NoPass,
    /// If that pass comes, it comes soon, so the spot checks start often and thin out.
    PassPossible,
    PassDue,
}

/// A record that a pass would remove, or whose batch it would stamp with a horizon.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum SpotCheck {
    Record(Offset),
    Tombstone { offset: Offset, horizon: Option<Millis> },
}

/// How long one offset has stayed on one broker.
#[derive(Debug, Clone, Copy, Default)]
struct Stay {
    of: Option<(BrokerId, Offset)>,
    span: Millis,
    /// `None` while the broker does not answer.
    counted_until: Option<Millis>,
}

/// What the monitor is told.
impl Monitor {
    /// Takes a read of the whole log.
    pub fn read(&mut self, baseline: Baseline) {
        let (witness, read_at) = (baseline.place_of_witness(), baseline.read_at);
        self.read_tail(baseline);
        // A new witness starts to count once the diagnosis says that a pass is due.
        self.witness.seen(witness.filter(|_| witness == self.witness.of), read_at);
        self.looks = 0;
    }

    /// Takes a read of what is new, which does not show that the witness is still there.
    pub fn read_tail(&mut self, baseline: Baseline) {
        let (witness, read_at) = (baseline.place_of_witness(), baseline.read_at);
        if self.baseline.as_ref().and_then(Baseline::place_of_witness) != witness {
            self.witness_first_seen = witness.map(|_| read_at);
        }
        if self.witness.of != witness {
            self.witness = Stay::default();
        }
        self.transaction.seen(baseline.place_of_transaction(), read_at);
        // A long read can end before the tails that ran beside it.
        let end = baseline.bounds.high_watermark;
        let goes_back = self.baseline.as_ref().is_some_and(|last| last.bounds.high_watermark > end);
        self.current_at = self.current_at.filter(|_| !goes_back).max(Some(read_at));
        self.baseline = Some(baseline);
        self.change = Change::None;
        self.wants_read = false;
        self.is_confirmed = true;
        self.followed = None;
        // `unreachable` is left for a look to end: the broker may have gone since it answered this read.
        self.read_failure = None;
    }

    pub fn read_started(&mut self) {
        self.wants_read = false;
    }

    /// Call this after each read if the next read may be of the tail alone. `bounds_before_read` are the bounds from
    /// the look before the read that has just ended.
    pub fn follow_tail(&mut self, bounds_before_read: Option<Bounds>) {
        (self.follows_tail, self.bounds_before_read) = (true, bounds_before_read);
    }

    pub fn hurry(&mut self) {
        self.is_hurried = true;
    }

    /// Restores saved timers. A timer goes on counting if the next read finds the same offset on the same broker. The
    /// time since the timers were saved does not count.
    pub fn restore(&mut self, Timers { witness, transaction }: Timers) {
        let stay = |stayed: Stayed| Stay {
            of: Some((stayed.broker, stayed.offset)),
            span: stayed.millis,
            counted_until: None,
        };
        self.witness = witness.map(stay).unwrap_or_default();
        self.transaction = transaction.map(stay).unwrap_or_default();
    }

    /// The read made way for another, and is due again.
    pub fn read_postponed(&mut self) {
        if self.unreachable.is_none() {
            self.changed(Change::Written);
        }
    }

    pub fn read_failed(&mut self, unread: Unread) {
        self.lose_sight();
        self.doubt();
        self.read_failure = Some(unread);
    }

    pub fn diagnosed(&mut self, outlook: Outlook, now: Millis) {
        if std::mem::replace(&mut self.outlook, outlook) != outlook {
            self.looks = 0;
        }
        let witness = self.baseline.as_ref().and_then(Baseline::place_of_witness);
        if outlook != Outlook::PassDue {
            self.witness = Stay::default();
        } else if self.witness.of.is_none() {
            self.witness.seen(witness, now);
        }
    }

    /// Until the next read, every look checks this record, whatever the outlook.
    pub fn follow(&mut self, offset: Offset) {
        self.followed = Some(offset);
    }

    pub fn follow_witness(&mut self) {
        self.followed = self.baseline.as_ref().and_then(|baseline| baseline.witness);
    }

    /// The log may have changed in a way that no look would show, as after a pass that a broker has logged.
    pub fn doubt(&mut self) {
        self.change = self.change.max(Change::Written);
    }

    /// Starts a look. Gives the spot check that completes it, if one is due.
    pub fn saw_bounds(&mut self, replica: &Replica, bounds: Bounds, now: Millis) -> Option<SpotCheck> {
        self.unreachable = None;
        self.bounds = Some(bounds);
        let Some(baseline) = self.baseline.clone().filter(|baseline| baseline.replica == *replica) else {
            self.lose_sight();
            self.changed(Change::Written);
            return None;
        };
        let still_open = baseline.place_of_transaction().filter(|(_, offset)| *offset == bounds.last_stable);
        // Facts that were restored end at the last stable offset, and so lack the transaction that holds it.
        let restored = self.transaction.of.filter(|place| *place == (replica.broker, bounds.last_stable));
        let restored = restored.filter(|_| bounds.last_stable < bounds.high_watermark);
        self.transaction.seen(still_open.or(restored), now);
        if self.read_failure.is_none() {
            self.witness.counted_until.get_or_insert(now);
        }
        self.looks += 1;

        let followed = self.followed.map(SpotCheck::Record);
        let has_same_bounds = bounds == baseline.bounds || Some(bounds) == self.bounds_before_read;
        if has_same_bounds && self.change == Change::None {
            let check = followed.or_else(|| self.routine_check(&baseline, now));
            if check.is_none() {
                self.confirm(now);
            }
            return check;
        }
        // A large, busy log can wait long for its next read, and a stall in it must show before then.
        let has_waited = self.change != Change::None && self.read_failure.is_none();
        let has_ended = baseline.has_open_transaction && still_open.is_none();
        self.changed(if has_ended { Change::TransactionEnded } else { Change::Written });
        self.is_confirmed = still_open.is_some() && baseline.witness.is_none();
        let routine = if self.follows_tail { self.routine_check(&baseline, now) } else { None };
        followed.or(routine).or(baseline.witness.filter(|_| has_waited).map(SpotCheck::Record))
    }

    pub fn checked(&mut self, check: SpotCheck, is_as_before: SourceResult<bool>, now: Millis) {
        let Some(baseline) = &self.baseline else { return };
        match is_as_before {
            Ok(true) => {
                let is_witness = baseline.witness.map(SpotCheck::Record) == Some(check);
                if is_witness && self.outlook == Outlook::PassDue {
                    self.witness.seen(baseline.place_of_witness(), now);
                }
                self.confirm(now);
            }
            // A read says more about damage than a spot check can.
            Ok(false) | Err(SourceError::Damaged) => {
                self.witness = Stay::default();
                self.changed(Change::Cleaned);
            }
            Err(error) => {
                let Replica { partition, broker, .. } = baseline.replica;
                self.unreachable(Unread { partition, broker: Some(broker), reason: error.to_string() });
            }
        }
    }

    /// The spot check was not made, and is due again at the next look.
    pub fn check_postponed(&mut self) {
        self.looks = self.looks.saturating_sub(1);
        self.is_confirmed = false;
    }

    pub fn unreachable(&mut self, unread: Unread) {
        self.lose_sight();
        self.unreachable = Some(unread);
        self.wants_read = false;
    }

    fn confirm(&mut self, now: Millis) {
        self.is_confirmed = true;
        if self.change == Change::None {
            self.current_at = Some(now);
        }
    }

    fn changed(&mut self, change: Change) {
        self.change = self.change.max(change);
        self.wants_read = true;
        self.is_confirmed = false;
    }

    fn lose_sight(&mut self) {
        self.witness.counted_until = None;
        self.transaction.counted_until = None;
        self.is_confirmed = false;
    }

    /// Takes the witness and the tombstones in turn, since a pass may change any one of them alone.
    fn routine_check(&mut self, baseline: &Baseline, now: Millis) -> Option<SpotCheck> {
        let witness = baseline.witness.map(SpotCheck::Record);
        let is_hurried = std::mem::take(&mut self.is_hurried);
        let unstamped = baseline.first_unstamped.map(|offset| SpotCheck::Tombstone { offset, horizon: None });
        match self.outlook {
            // An unseen pass may only have stamped the tombstone. The log would then be cleaner than the facts say, and
            // no pass would be due.
            Outlook::PassDue if self.follows_tail && self.looks == 1 && unstamped.is_some() => {
                return unstamped;
            }
            Outlook::PassDue if witness.is_some() => return witness,
            _ if is_hurried && baseline.is_witness_cleanable => return witness,
            _ if is_hurried => {}
            Outlook::PassPossible if self.looks.is_power_of_two() => {}
            Outlook::PassPossible | Outlook::NoPass if self.looks.is_multiple_of(RARELY) => {}
            Outlook::NothingDirty if self.looks.is_multiple_of(HARDLY_EVER) => {}
            _ => return None,
        }
        let expired = (baseline.first_to_expire.filter(|(horizon, _)| *horizon <= now))
            .map(|(horizon, offset)| SpotCheck::Tombstone { offset, horizon: Some(horizon) });
        let checks: Vec<_> = [witness, expired, unstamped].into_iter().flatten().collect();
        self.spot_checks += 1;
        checks.get(self.spot_checks.checked_rem(checks.len())?).copied()
    }
}

/// What the monitor knows.
impl Monitor {
    pub fn change(&self) -> Change {
        self.change
    }

    /// A read is due, and has not been started since the last look.
    pub fn wants_read(&self) -> bool {
        self.wants_read
    }

    /// Whether the last look bore the facts out, so that they can be diagnosed at a later time. Time alone must
    /// not turn old facts into findings.
    pub fn is_confirmed(&self) -> bool {
        self.is_confirmed
    }

    /// When the facts were last known to be those of the log.
    pub fn current_at(&self) -> Option<Millis> {
        self.current_at
    }

    /// Why the last look or the last read failed.
    pub fn failure(&self) -> Option<&Unread> {
        self.unreachable.as_ref().or(self.read_failure.as_ref())
    }

    /// Whether the last look was answered.
    pub fn is_reachable(&self) -> bool {
        self.unreachable.is_none() && self.bounds.is_some()
    }

    pub fn timers(&self) -> Timers {
        let stayed =
            |stay: Stay| stay.of.map(|(broker, offset)| Stayed { broker, offset, millis: stay.span });
        Timers { witness: stayed(self.witness), transaction: stayed(self.transaction) }
    }

    pub fn bounds(&self) -> Option<Bounds> {
        self.bounds
    }

    pub fn expects_pass(&self) -> bool {
        matches!(self.outlook, Outlook::PassPossible | Outlook::PassDue)
    }

    pub fn follows_record(&self) -> bool {
        self.followed.is_some()
    }

    /// How long the witness or the open transaction has stayed, whichever is less. `None` where neither counts.
    pub fn shortest_stay(&self) -> Option<Millis> {
        self.witness.span().into_iter().chain(self.transaction.span()).min()
    }

    /// Hands the times that were watched to the rules. A replica that was never looked at has none.
    pub fn annotate(&self, facts: &mut ReplicaFacts) {
        if self.bounds.is_none() {
            return;
        }
        facts.watched_for = self.witness.span();
        facts.seen_open_for = self.transaction.span();
        facts.witness_seen_at = self.witness_first_seen.filter(|_| self.is_confirmed);
    }
}

impl Baseline {
    /// If a pass is known to have run since the read, the baseline has no witness and no tombstone to check.
    pub fn of(facts: &ReplicaFacts) -> Self {
        let tombstones = if facts.was_cleaned_since { &[] } else { &facts.tombstones[..] };
        let witness = facts.witness().filter(|_| !facts.was_cleaned_since);
        let mut closed = facts.segments.iter().rev().skip(1);
        let stamped = tombstones.iter().filter_map(|group| Some((group.horizon?, group.first_offset)));
        let unstamped = tombstones.iter().find(|group| group.horizon.is_none());
        Self {
            replica: facts.replica.clone(),
            read_at: facts.read_at,
            bounds: facts.bounds,
            has_open_transaction: !facts.open_transactions.is_empty(),
            witness,
            is_witness_cleanable: witness.is_some() && closed.any(|segment| segment.replacements.is_some()),
            first_to_expire: stamped.min(),
            first_unstamped: unstamped.map(|group| group.first_offset),
        }
    }

    fn place_of_witness(&self) -> Option<(BrokerId, Offset)> {
        self.witness.map(|offset| (self.replica.broker, offset))
    }

    fn place_of_transaction(&self) -> Option<(BrokerId, Offset)> {
        self.has_open_transaction.then_some((self.replica.broker, self.bounds.last_stable))
    }
}

impl Outlook {
    pub fn of(topic: &TopicReport, replica: &ReplicaReport) -> Self {
        let has = |cause| replica.superseded_by_cause.contains_key(&cause);
        let may_be_dirty = replica.zones.iter().any(|(zone, _)| matches!(zone, Zone::Dirty | Zone::Unsure));
        let may_exceed_ratio = match (&replica.dirty_ratio, topic.config.dirty_ratio) {
            (Some(ratio), Some(threshold)) => *ratio.end() > threshold,
            _ => true,
        };
        let may_be_eligible = may_be_dirty && (may_exceed_ratio || topic.config.max_lag.limit().is_some());
        if has(Cause::AwaitingCleaner) || has(Cause::CleanerStalled) {
            Self::PassDue
        } else if topic.config.compacts() == Some(false) {
            Self::NoPass
        } else if may_be_eligible || has(Cause::Undetermined) {
            Self::PassPossible
        } else if may_be_dirty {
            Self::NoPass
        } else {
            Self::NothingDirty
        }
    }
}

impl SpotCheck {
    pub fn offset(self) -> Offset {
        match self {
            Self::Record(offset) | Self::Tombstone { offset, .. } => offset,
        }
    }
}

impl Stay {
    fn seen(&mut self, what: Option<(BrokerId, Offset)>, now: Millis) {
        if self.of != what {
            *self = Self { of: what, ..Self::default() };
        }
        self.span += (now - self.counted_until.unwrap_or(now)).max(0);
        self.counted_until = self.counted_until.max(Some(now));
    }

    fn span(&self) -> Option<Millis> {
        self.of.map(|_| self.span)
    }
}

#[cfg(test)]
mod tests;
