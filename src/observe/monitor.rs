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

use crate::diagnose::cleaner::Zone;
use crate::diagnose::{Cause, ReplicaReport, TopicReport};
use crate::model::{Bounds, BrokerId, Replica, ReplicaFacts, Unread};
use crate::source::{SourceError, SourceResult};
use crate::{Millis, Offset};

/// Even where the rules expect no pass, one look in this many makes a spot check.
const RARELY: u32 = 30;
/// The same where no closed segment is dirty. There, only a roll that appends nothing could bring a pass unseen.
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
}

/// What a monitor keeps of the last read.
#[derive(Debug, Clone)]
pub(crate) struct Baseline {
    replica: Replica,
    read_at: Millis,
    bounds: Bounds,
    has_open_transaction: bool,
    witness: Option<Offset>,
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
    pub fn read(&mut self, baseline: Baseline) {
        let read_at = baseline.read_at;
        let witness = baseline.place_of_witness();
        if self.baseline.as_ref().and_then(Baseline::place_of_witness) != witness {
            self.witness_first_seen = witness.map(|_| read_at);
        }
        // A new witness starts to count once the diagnosis says that a pass is due.
        self.witness.seen(witness.filter(|_| witness == self.witness.of), read_at);
        self.transaction.seen(baseline.place_of_transaction(), read_at);
        self.current_at = self.current_at.max(Some(read_at));
        self.baseline = Some(baseline);
        self.change = Change::None;
        self.wants_read = false;
        self.is_confirmed = true;
        self.looks = 0;
        self.followed = None;
        // `unreachable` is left for a look to end: the broker may have gone since it answered this read.
        self.read_failure = None;
    }

    pub fn read_started(&mut self) {
        self.wants_read = false;
        self.bounds_before_read = self.bounds;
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
        self.transaction.seen(still_open, now);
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
        followed.or(baseline.witness.filter(|_| has_waited).map(SpotCheck::Record))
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
        match self.outlook {
            Outlook::PassDue => return witness,
            Outlook::PassPossible if self.looks.is_power_of_two() => {}
            Outlook::PassPossible | Outlook::NoPass if self.looks.is_multiple_of(RARELY) => {}
            Outlook::NothingDirty if self.looks.is_multiple_of(HARDLY_EVER) => {}
            _ => return None,
        }
        let expired = (baseline.first_to_expire.filter(|(horizon, _)| *horizon <= now))
            .map(|(horizon, offset)| SpotCheck::Tombstone { offset, horizon: Some(horizon) });
        let unstamped = baseline.first_unstamped.map(|offset| SpotCheck::Tombstone { offset, horizon: None });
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
    pub fn of(facts: &ReplicaFacts) -> Self {
        let stamped = facts.tombstones.iter().filter_map(|group| Some((group.horizon?, group.first_offset)));
        let unstamped = facts.tombstones.iter().find(|group| group.horizon.is_none());
        Self {
            replica: facts.replica.clone(),
            read_at: facts.read_at,
            bounds: facts.bounds,
            has_open_transaction: !facts.open_transactions.is_empty(),
            witness: facts.witness(),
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
mod tests {
    use super::*;

    const WITNESS: SpotCheck = SpotCheck::Record(3);

    fn replica(broker: BrokerId) -> Replica {
        Replica {
            topic: "t".into(),
            topic_id: None,
            partition: 0,
            broker,
            leader_epoch: None,
            is_leader: true,
        }
    }

    fn bounds(last_stable: Offset, high_watermark: Offset) -> Bounds {
        Bounds { log_start: 0, last_stable, high_watermark }
    }

    /// Ten offsets on broker 1, with the witness at offset 3.
    fn baseline(read_at: Millis) -> Baseline {
        Baseline {
            replica: replica(1),
            read_at,
            bounds: bounds(10, 10),
            has_open_transaction: false,
            witness: Some(3),
            first_to_expire: None,
            first_unstamped: None,
        }
    }

    fn monitor(baseline: Baseline, outlook: Outlook) -> Monitor {
        let mut monitor = Monitor::default();
        monitor.read(baseline);
        monitor.diagnosed(outlook, 0);
        monitor
    }

    /// A look whose spot check, if it makes one, finds the record.
    fn look(monitor: &mut Monitor, bounds: Bounds, now: Millis) -> Option<SpotCheck> {
        monitor.saw_bounds(&replica(1), bounds, now).inspect(|check| monitor.checked(*check, Ok(true), now))
    }

    #[test]
    fn a_witness_stays_only_while_a_pass_is_due_and_its_broker_answers() {
        let mut monitor = monitor(baseline(0), Outlook::NothingDirty);
        look(&mut monitor, bounds(10, 10), 9);
        assert_eq!(monitor.shortest_stay(), None);
        monitor.diagnosed(Outlook::PassDue, 10);
        assert_eq!(look(&mut monitor, bounds(10, 10), 12), Some(WITNESS));
        monitor.unreachable(Unread { partition: 0, broker: Some(1), reason: "down".into() });
        assert!(!monitor.is_confirmed() && !monitor.wants_read());
        look(&mut monitor, bounds(10, 10), 30);
        assert_eq!(monitor.shortest_stay(), Some(2));
        monitor.read(baseline(33));
        assert_eq!((monitor.shortest_stay(), monitor.witness_first_seen), (Some(5), Some(0)));
    }

    #[test]
    fn another_witness_or_another_broker_starts_again() {
        for next in
            [Baseline { witness: Some(4), ..baseline(9) }, Baseline { replica: replica(2), ..baseline(9) }]
        {
            let mut monitor = monitor(baseline(0), Outlook::PassDue);
            look(&mut monitor, bounds(10, 10), 8);
            monitor.read(next);
            monitor.diagnosed(Outlook::PassDue, 9);
            assert_eq!((monitor.shortest_stay(), monitor.witness_first_seen), (Some(0), Some(9)));
        }
    }

    #[test]
    fn a_witness_that_has_gone_ends_its_stay_and_asks_for_a_read() {
        let mut monitor = monitor(baseline(0), Outlook::PassDue);
        look(&mut monitor, bounds(10, 10), 8);
        monitor.checked(WITNESS, Ok(false), 9);
        assert_eq!((monitor.change(), monitor.shortest_stay()), (Change::Cleaned, None));
        assert!(monitor.wants_read() && !monitor.is_confirmed());
    }

    #[test]
    fn writes_outdate_the_facts_and_do_not_hide_a_stall() {
        let mut monitor = monitor(baseline(0), Outlook::PassDue);
        assert_eq!(look(&mut monitor, bounds(11, 11), 1), None, "the read that follows will tell");
        assert_eq!(look(&mut monitor, bounds(12, 12), 2), Some(WITNESS));
        assert_eq!((monitor.change(), monitor.shortest_stay()), (Change::Written, Some(2)));
        assert_eq!(monitor.current_at(), Some(0));
    }

    #[test]
    fn a_transaction_stays_open_while_the_last_stable_offset_stands() {
        let open =
            Baseline { bounds: bounds(5, 10), has_open_transaction: true, witness: None, ..baseline(0) };
        let mut monitor = monitor(open, Outlook::NothingDirty);
        look(&mut monitor, bounds(5, 20), 7);
        assert_eq!((monitor.change(), monitor.shortest_stay()), (Change::Written, Some(7)));
        look(&mut monitor, bounds(15, 20), 8);
        assert_eq!((monitor.change(), monitor.shortest_stay()), (Change::TransactionEnded, None));
    }

    #[test]
    fn spot_checks_are_as_frequent_as_a_pass_is_likely() {
        let checked_at = |outlook, followed| {
            let mut monitor = monitor(baseline(0), outlook);
            monitor.followed = followed;
            Vec::from_iter((1..=60).filter(|now| look(&mut monitor, bounds(10, 10), *now).is_some()))
        };
        assert_eq!(checked_at(Outlook::PassDue, None).len(), 60);
        assert_eq!(checked_at(Outlook::PassPossible, None), [1, 2, 4, 8, 16, 30, 32, 60]);
        assert_eq!(checked_at(Outlook::NoPass, None), [30, 60]);
        assert_eq!(checked_at(Outlook::NothingDirty, None).len(), 0);
        assert_eq!(checked_at(Outlook::NothingDirty, Some(7)).len(), 60);
    }

    #[test]
    fn tombstones_take_turns_with_the_witness_and_a_postponed_check_comes_again() {
        let tombstones = Baseline { first_to_expire: Some((0, 5)), first_unstamped: Some(6), ..baseline(0) };
        let mut monitor = monitor(tombstones, Outlook::PassPossible);
        let checks = (1..=4).filter_map(|now| look(&mut monitor, bounds(10, 10), now));
        assert_eq!(Vec::from_iter(checks.map(SpotCheck::offset)), [5, 6, 3]);
        monitor.check_postponed();
        assert!(!monitor.is_confirmed());
        assert!(look(&mut monitor, bounds(10, 10), 5).is_some());
    }
}
