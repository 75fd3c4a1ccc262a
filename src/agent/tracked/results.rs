//! Takes finished reads and comparisons into a topic's memory and its ledger.

use std::collections::BTreeSet;
use std::sync::Arc;

use roaring::RoaringTreemap;

use super::{Place, TrackedTopic};
use crate::Millis;
use crate::agent::comparing::Compared;
use crate::agent::plan::{Done, LastRead};
use crate::agent::replica::TrackedReplica;
use crate::agent::turns::Turn;
use crate::observe::following::{FollowedRead, ReplicaRead};
use crate::observe::unread_replica;
use crate::scan::{Checkpoint, ScanError};
use crate::source::SourceError;

/// A record that is dated this long before it can have been written has event time, and no slow producer's clock.
const EVENT_TIME: Millis = 5 * 60_000;

impl TrackedTopic {
    /// Gives how many replicas were read from start to end.
    pub fn take(&mut self, done: Done, turn: Turn, now: Millis) -> u64 {
        let reads = match done {
            Done::Read(reads) => reads,
            Done::Compared(compared) => return self.take_comparison(*compared, turn, now),
        };
        let (mut whole_reads, mut partitions) = (0, BTreeSet::new());
        for (place, read, result) in reads {
            whole_reads += u64::from(result.is_ok() && !read.is_tail());
            partitions.extend(result.is_ok().then_some(place.0));
            self.take_read(place, &read, result, turn, now);
        }
        for partition in partitions {
            let stables =
                self.replicas_of(partition).map(|tracked| Some(tracked.stable()?.deletes().clone()));
            if let Some(deletes) = stables.collect::<Option<Vec<RoaringTreemap>>>() {
                self.ledger.follow_deletes(partition, roaring::MultiOps::union(deletes), now);
            }
        }
        whole_reads
    }

    fn take_read(
        &mut self,
        place: Place,
        read: &ReplicaRead,
        result: Result<FollowedRead, ScanError>,
        turn: Turn,
        now: Millis,
    ) {
        let Some(tracked) = self.replicas.get_mut(&place) else { return };
        let is_tail = read.is_tail();
        let own = tracked.turn(is_tail);
        let before =
            std::mem::replace(&mut own.last, LastRead { took: turn.took, is_unfinished: result.is_err() });
        own.is_under_way = false;
        // A whole read has ended meanwhile, and the next tail starts from that.
        if is_tail && tracked.stable().zip(read.checkpoint.as_ref()).is_none_or(|(a, b)| !Arc::ptr_eq(a, b)) {
            return;
        }
        match result {
            Ok(done) => self.remember(place, read, done, now),
            Err(_) if turn.was_cut_short => tracked.read_postponed(is_tail),
            Err(ScanError::Source(SourceError::OutOfRange)) if is_tail => tracked.note_missing_tail(),
            // The next round finds the new leader.
            Err(ScanError::Source(SourceError::Moved)) if is_tail && !before.is_unfinished => {
                tracked.monitor.doubt()
            }
            Err(ScanError::Runs { reason, is_damaged }) => {
                tracked.disk_failure = (!is_damaged).then_some(reason);
                tracked.forget();
            }
            Err(error) => tracked.read_failed(is_tail, unread_replica(&read.job.replica, &error)),
        }
    }

    fn remember(&mut self, place: Place, read: &ReplicaRead, done: FollowedRead, now: Millis) {
        let Some(tracked) = self.replicas.get_mut(&place) else { return };
        if let Some(audit) = &done.audit {
            self.ledger.record(place, done.facts.replica.broker, audit, now);
            let partition = self.ledger.partition(place.0);
            // A follower's log is cut back whenever it is rebuilt, and the offsets keep their records.
            audit
                .cut_at
                .filter(|_| done.facts.replica.is_leader)
                .into_iter()
                .for_each(|end| partition.truncate(end));
            partition.add_pending_deletes(&audit.deletes);
        }
        let seen = Arc::make_mut(&mut self.ledger.partition(place.0).seen);
        seen.saw(done.facts.bounds.last_stable, now);
        if let Some((before, after)) = read.checkpoint.as_deref().zip(done.memory.as_ref()) {
            seen.has_event_time |= shows_event_time(before, &after.stable);
        }
        if !read.is_tail()
            || tracked.is_restored
            || tracked.facts.as_ref().is_none_or(|old| old.bounds != done.facts.bounds)
        {
            self.changed_at.get_or_insert(now);
        }
        match read.is_tail() {
            true => tracked.take_tail(done),
            false => self.ledger.verified_passes += u64::from(tracked.take_whole(done)),
        }
    }

    fn take_comparison(&mut self, compared: Compared, turn: Turn, now: Millis) -> u64 {
        let Compared { keys, missed, comparison, not_checked, has_damaged_index, replicas_read, took } =
            compared;
        self.comparison.is_under_way = false;
        self.comparison.last = LastRead { took, is_unfinished: keys.is_none() };
        if let Some(result) = comparison.filter(|_| !turn.was_cut_short) {
            self.expectation.take(result);
        }
        if has_damaged_index {
            self.replicas.values_mut().for_each(TrackedReplica::forget);
        }
        match keys {
            Some(keys) => {
                (self.keys, self.not_checked, self.was_compared) = (keys, not_checked, true);
                self.ledger.set_missed_deletes(missed);
            }
            None => _ = self.changed_at.get_or_insert(now),
        }
        replicas_read
    }
}

fn shows_event_time(before: &Checkpoint, after: &Checkpoint) -> bool {
    // A transaction's records are written before they are stable, but it ends in a marker with the broker's time.
    let is_backdated = |time| (0..before.caught_up_at() - EVENT_TIME).contains(&time);
    after.position() > before.position()
        && after.last_timestamp() != before.last_timestamp()
        && after.last_timestamp().is_some_and(is_backdated)
}
