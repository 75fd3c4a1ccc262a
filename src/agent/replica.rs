//! One replica as the agent keeps it: what it remembers, and whether a tail or a whole read brings that up to date.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::plan::LastRead;
use super::state::Index;
use super::{Freshness, ScanState};
use crate::model::{Bounds, Replica, ReplicaFacts, SeenTimes, Unread};
use crate::observe::following::{Circumstances, FollowedRead, Memory};
use crate::observe::{Baseline, Change, Monitor};
use crate::scan::Checkpoint;
use crate::{Millis, Offset};

/// The assumed size of a record in a log that has yet to be read.
const GUESSED_RECORD_BYTES: u64 = 100;
/// A broker that has just started or been elected may report too low an end for a while.
const PATIENCE_WITH_A_SHORTER_LOG: Millis = 60_000;
/// A spot check fetches one batch, which after a tail of this many adds at most a twentieth.
const BATCHES_WORTH_A_SPOT_CHECK: u64 = 20;
/// Each tail reads the records beyond an open transaction again. The pause between such tails is this many times the
/// estimated time of that reading.
const PAUSE_PER_UNSTABLE_READ: f64 = 10.0;

/// Why a replica has to be read whole. They are stored with its index.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Doubts {
    pub was_cleaned: bool,
    pub was_elected: bool,
    /// The log no longer goes on from the checkpoint, so it has no tail.
    has_diverged: bool,
    /// For any other reason.
    pub is_outdated: bool,
}

/// What a round has learnt of a replica, beside its bounds.
pub(super) struct Sighting<'a> {
    pub replica: &'a Replica,
    /// Whether its policy may include `delete`.
    pub may_delete: bool,
    /// As its broker gives it, where that counts the same bytes as a read does.
    pub size: Option<u64>,
    pub now: Millis,
}

/// A replica has at most one tail and one whole read under way.
#[derive(Default)]
pub(super) struct Turn {
    pub is_under_way: bool,
    pub started_at: Option<Millis>,
    pub last: LastRead,
    /// From the look before it.
    bounds: Option<Bounds>,
}

#[derive(Default)]
pub(super) struct TrackedReplica {
    /// From the last read that succeeded.
    pub facts: Option<ReplicaFacts>,
    pub memory: Option<Memory>,
    pub monitor: Monitor,
    pub doubts: Doubts,
    pub tail: Turn,
    pub whole: Turn,
    /// No read has followed the restore of its facts.
    pub is_restored: bool,
    /// Why the last whole read could not rule a loss out.
    pub unverified: Option<&'static str>,
    pub disk_failure: Option<String>,
    /// A whole read is tried at most once a round.
    may_read_whole: bool,
    whole_failure: Option<Unread>,
    may_have_deleted: bool,
    shorter_since: Option<Millis>,
    /// A drop in the size that the broker reports once suggested a pass, and the whole read found none. From then on,
    /// that size is ignored.
    size_misleads: bool,
    has_shrunk: bool,
}

impl TrackedReplica {
    pub fn restore(&mut self, Index { checkpoint, doubts, .. }: Index) {
        let facts = checkpoint.facts(None);
        (self.doubts, self.is_restored, self.may_have_deleted) = (doubts, true, true);
        self.memory = Some(Memory { stable: Arc::clone(&checkpoint), latest: checkpoint });
        self.set_facts(ReplicaFacts { confirmed_at: Some(facts.read_at), ..facts }, Monitor::read_tail, None);
        self.monitor.doubt();
        self.monitor.hurry();
    }

    pub fn stable(&self) -> Option<&Arc<Checkpoint>> {
        self.memory.as_ref().map(|memory| &memory.stable)
    }

    /// Follows each look of its monitor.
    pub fn looked(&mut self, Sighting { replica, may_delete, size, now }: Sighting<'_>) {
        self.may_read_whole = self.monitor.is_reachable();
        let (Some(stable), Some(bounds), true) = (self.stable(), self.monitor.bounds(), self.may_read_whole)
        else {
            self.may_have_deleted |= may_delete;
            return;
        };
        let (is_same, has_lost_start) = (stable.replica == *replica, bounds.log_start > stable.log_start());
        let is_shorter = bounds.last_stable < stable.position();
        let known = self.facts.as_ref().map_or(0, ReplicaFacts::bytes);
        let has_shrunk =
            is_same && !has_lost_start && !self.size_misleads && size.is_some_and(|size| size < known);
        self.has_shrunk |= has_shrunk && !self.doubts.was_cleaned && self.monitor.change() != Change::Cleaned;
        self.doubts.was_elected |= !is_same;
        self.doubts.was_cleaned |= has_shrunk || self.monitor.change() == Change::Cleaned;
        self.doubts.is_outdated |= has_lost_start || is_shorter;
        self.may_have_deleted =
            may_delete || (has_lost_start && (self.may_have_deleted || !self.doubts.was_elected));
        self.shorter_since = self.shorter_since.or(Some(now)).filter(|_| is_shorter);
        match self.shorter_since {
            Some(since) if now - since < PATIENCE_WITH_A_SHORTER_LOG => self.may_read_whole = false,
            Some(_) => self.doubts.has_diverged = true,
            None => {}
        }
        self.facts.iter_mut().for_each(|facts| facts.was_cleaned_since = self.doubts.hide_superseded());
    }

    /// The broker's log has a pass of some replica of this partition.
    pub fn pass_was_logged(&mut self, at: Option<Millis>) {
        let Some(facts) = &self.facts else { return };
        self.monitor.hurry();
        if self.memory.is_none() {
            self.monitor.doubt();
        } else if facts.witness().is_none()
            && at.is_none_or(|at| at >= self.whole.started_at.unwrap_or(facts.read_at))
        {
            self.doubts.is_outdated = true;
        }
    }

    pub fn wants_tail(&self, bytes_per_second: f64, now: Millis) -> bool {
        let (Some(facts), Some(bounds)) = (&self.facts, self.monitor.bounds()) else { return false };
        let Bounds { last_stable, high_watermark, .. } = facts.bounds;
        let read_again =
            if bounds.last_stable == last_stable { self.bytes_of(high_watermark - last_stable) } else { 0 };
        let pause = read_again as f64 * 1e3 / bytes_per_second * PAUSE_PER_UNSTABLE_READ;
        self.memory.is_some()
            && self.monitor.wants_read()
            && !(self.tail.is_under_way || self.doubts.has_diverged || self.shorter_since.is_some())
            && now - facts.read_at >= pause as Millis
    }

    pub fn wants_whole(&self) -> bool {
        let is_due =
            if self.memory.is_some() { self.doubts != Doubts::default() } else { self.monitor.wants_read() };
        is_due && self.may_read_whole && !self.whole.is_under_way
    }

    pub fn circumstances(&self, is_in_sync: bool) -> Circumstances {
        Circumstances {
            was_elected: self.doubts.was_elected,
            may_have_deleted: self.may_have_deleted,
            is_in_sync,
        }
    }

    pub fn turn(&mut self, is_tail: bool) -> &mut Turn {
        if is_tail { &mut self.tail } else { &mut self.whole }
    }

    pub fn read_started(&mut self, is_tail: bool, now: Millis) {
        if is_tail || self.memory.is_none() {
            self.monitor.read_started();
        }
        self.may_read_whole &= is_tail;
        let bounds = self.monitor.bounds();
        let turn = self.turn(is_tail);
        (turn.is_under_way, turn.started_at, turn.bounds) = (true, Some(now), bounds);
    }

    /// The read made way for another, and is due again.
    pub fn read_postponed(&mut self, is_tail: bool) {
        if is_tail || self.memory.is_none() {
            self.monitor.read_postponed();
        }
        self.may_read_whole |= !is_tail && self.monitor.is_reachable();
    }

    pub fn read_failed(&mut self, is_tail: bool, unread: Unread) {
        match is_tail || self.memory.is_none() {
            true => self.monitor.read_failed(unread),
            false => self.whole_failure = Some(unread),
        }
    }

    pub fn note_missing_tail(&mut self) {
        self.doubts.has_diverged = true;
        self.may_read_whole = self.monitor.is_reachable() && self.shorter_since.is_none();
    }

    /// For a key index that cannot be read.
    pub fn forget(&mut self) {
        self.memory = None;
        self.unverified = Some("the remembered key index was damaged, and is rebuilt");
        self.monitor.doubt();
    }

    pub fn take_tail(&mut self, FollowedRead { facts, memory, met_a_pass, disk_failure, .. }: FollowedRead) {
        let batches = |memory: &Option<Memory>| memory.as_ref().map_or(0, |memory| memory.stable.batches());
        if batches(&memory).saturating_sub(batches(&self.memory)) >= BATCHES_WORTH_A_SPOT_CHECK {
            self.monitor.hurry();
        }
        self.doubts.was_cleaned |= met_a_pass;
        (self.memory, self.is_restored) = (memory, false);
        self.disk_failure = disk_failure.or(self.disk_failure.take());
        self.set_facts(facts, Monitor::read_tail, self.tail.bounds);
    }

    /// Gives whether it has verified a pass.
    pub fn take_whole(
        &mut self,
        FollowedRead { facts, memory, met_a_pass, audit, disk_failure }: FollowedRead,
    ) -> bool {
        let missing = |facts: &ReplicaFacts| {
            (facts.missing.total(), facts.tombstones.iter().flat_map(|group| group.horizon).max())
        };
        let shows_a_pass = self.facts.as_ref().is_some_and(|before| missing(before) != missing(&facts));
        let followed_a_pass = self.doubts.was_cleaned && (shows_a_pass || !self.has_shrunk);
        self.size_misleads |= std::mem::take(&mut self.has_shrunk)
            && !shows_a_pass
            && self.facts.as_ref().is_some_and(|before| before.bytes() <= facts.bytes());
        if let Some(audit) = &audit {
            self.unverified = audit.unverified;
        }
        self.doubts = Doubts { was_cleaned: met_a_pass, ..Doubts::default() };
        (self.memory, self.is_restored, self.whole_failure, self.shorter_since) = (memory, false, None, None);
        self.disk_failure = disk_failure;
        self.set_facts(facts, Monitor::read, self.whole.bounds);
        followed_a_pass && audit.is_some_and(|audit| audit.unverified.is_none())
    }

    fn set_facts(
        &mut self,
        mut facts: ReplicaFacts,
        tell: fn(&mut Monitor, Baseline),
        bounds_before: Option<Bounds>,
    ) {
        facts.was_cleaned_since = self.doubts.hide_superseded();
        tell(&mut self.monitor, Baseline::of(&facts));
        self.monitor.follow_tail(bounds_before);
        self.facts = Some(facts);
    }

    /// Brings the facts up to this time, if the last look bore them out.
    pub fn confirm(&mut self, seen: &SeenTimes, now: Millis) {
        if let Some(facts) = &mut self.facts {
            if self.monitor.is_confirmed() || facts.confirmed_at.is_none() {
                self.monitor.annotate(facts);
                facts.confirmed_at = Some(now);
            }
            seen.annotate(facts);
        }
    }

    pub fn failure(&self) -> Option<&Unread> {
        self.monitor.failure().or(self.whole_failure.as_ref())
    }

    pub fn freshness(&self) -> Freshness {
        let state = match &self.facts {
            _ if self.failure().is_some() => ScanState::Failed,
            None => ScanState::Queued,
            Some(facts) if !facts.is_complete() => ScanState::Failed,
            Some(_) if self.monitor.change() != Change::None || self.doubts != Doubts::default() => {
                ScanState::Behind
            }
            Some(_) => ScanState::Current,
        };
        Freshness { state, as_of: self.monitor.current_at() }
    }

    /// About how many bytes a read would fetch.
    pub fn cost(&self, is_tail: bool) -> u64 {
        let bounds = self.monitor.bounds().unwrap_or_default();
        let (known, end) = match &self.facts {
            Some(facts) if is_tail => (0, facts.bounds.last_stable),
            Some(facts) => (facts.bytes(), facts.bounds.high_watermark),
            None => (0, bounds.log_start),
        };
        known.saturating_add(self.bytes_of(bounds.high_watermark - end))
    }

    fn bytes_of(&self, offsets: Offset) -> u64 {
        let each = self.facts.as_ref().and_then(|facts| facts.bytes().checked_div(facts.counts.records));
        (offsets.max(0) as u64).saturating_mul(each.unwrap_or(GUESSED_RECORD_BYTES))
    }
}

impl Doubts {
    /// Whether the superseded records that are remembered may no longer be what consumers read.
    fn hide_superseded(self) -> bool {
        self.was_cleaned || self.was_elected || self.has_diverged
    }
}
