//! Compares a whole read of a replica with what was remembered of it. A pass may change no key's latest state.
//!
//! | Remembered        | Now                     | Means                                                   |
//! |-------------------|-------------------------|---------------------------------------------------------|
//! | a value at 7      | any record at 7 or up   | nothing, or a write since                               |
//! | a value at 7      | nothing, or a record at 3 | lost, unless retention or an unseen tombstone took it |
//! | a tombstone at 7  | nothing                 | the tombstone expired                                   |
//! | that, or nothing  | a value at 3            | resurrected                                             |

use roaring::RoaringTreemap;

use crate::Offset;
use crate::keys::Latest;
use crate::model::{Dialect, ReplicaFacts};
use crate::scan::{self, Checkpoint, Job, StoredKeys};
use crate::source::Source;

/// What the caller has seen since the replica was last read whole.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Circumstances {
    pub was_elected: bool,
    /// Retention or DeleteRecords may have moved the log start.
    pub may_have_deleted: bool,
    pub is_in_sync: bool,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Audit {
    /// The offsets of the latest values that have gone with no explanation.
    pub lost: RoaringTreemap,
    pub resurrected: RoaringTreemap,
    /// The offsets of tombstones that came after the checkpoint, and deleted a value in it.
    pub deletes: RoaringTreemap,
    /// From here on, what was remembered has been cut off, and the offsets may hold other records.
    pub cut_at: Option<Offset>,
    pub was_elected: bool,
    /// Why a loss could have gone unnoticed.
    pub unverified: Option<&'static str>,
}

impl Audit {
    pub(super) fn of(
        source: &dyn Source,
        job: &Job,
        before: &Checkpoint,
        (facts, now): (&ReplicaFacts, &Checkpoint),
        circumstances: Circumstances,
    ) -> Self {
        let was_elected = circumstances.was_elected || now.replica != before.replica;
        let first_new = now.first_offset_new_to(before).min(now.position());
        let cut_at = (first_new < before.position()).then_some(first_new);
        let mut audit = Self { cut_at, was_elected, ..Self::default() };
        if now.replica.topic_id.is_none() && !before.is_continued_by(source, &now.replica) {
            let reason = "this cluster has no topic ids, and the topic may have been recreated";
            return Self { cut_at: Some(0), unverified: Some(reason), ..audit };
        }
        audit.unverified = why_not_comparable(source, before, now, circumstances);
        if audit.unverified.is_some() {
            return audit;
        }

        let unseen = now.unseen_deletes(job, before.position(), before.caught_up_at(), source.now());
        let unsure_below = unseen.max(before.unsure_below).max(now.unsure_below).unwrap_or(0);
        // Only a broker that was stopped can have lost the files at the start of a log that is only compacted.
        let start_is_explained = circumstances.may_have_deleted || !was_elected;
        let start = if start_is_explained { now.log_start() } else { before.log_start() };
        // A new leader may still count these offsets as part of an open transaction.
        let undecided = now.position()..facts.bounds.high_watermark;
        let joined = StoredKeys::join(&[before.keys(), now.keys()], |entries| {
            let of = |index| entries.iter().find(|(own, _)| *own == index).map(|(_, entry)| entry.latest());
            let (was, is): (Option<Latest>, Option<Latest>) = (of(0), of(1));
            if let Some(is) = is.filter(|is| is.offset >= first_new) {
                audit
                    .deletes
                    .extend((!is.is_live() && was.is_some_and(Latest::is_live)).then_some(is.offset as u64));
                return;
            }
            let has_gone =
                |was: &Latest| is.is_none_or(|is| is.offset < was.offset) && !undecided.contains(&was.offset);
            match (was.filter(has_gone), is.filter(|is| is.is_live() && is.offset >= before.log_start())) {
                (Some(was), _) if was.is_live() && was.offset < start => {}
                (Some(was), _) if was.is_live() && was.offset < unsure_below => audit.unverified = Some(AWAY),
                (Some(was), _) if was.is_live() => _ = audit.lost.insert(was.offset as u64),
                (gone, Some(is)) if gone.is_some() || was.is_none() => {
                    _ = audit.resurrected.insert(is.offset as u64)
                }
                _ => {}
            }
        });
        if joined.is_err() {
            let reason = "the remembered key index was damaged, and has been rebuilt";
            return Self { cut_at, was_elected, unverified: Some(reason), ..Self::default() };
        }
        // A pass during the read can take a value that was read, and its tombstone before that is read.
        let has_gone = |offset| {
            matches!(scan::still_there(source, &[(now.replica.clone(), offset as Offset)])[..], [Ok(false)])
        };
        if audit.resurrected.min().into_iter().chain(audit.resurrected.max()).any(has_gone) {
            audit.resurrected.clear();
            audit.unverified = Some("the cleaner ran while the log was compared");
        }
        audit
    }
}

const AWAY: &str = "keys have gone whose tombstones may have expired before the agent read them; keep \
                    delete.retention.ms above --interval and the agent's longest absence";

fn why_not_comparable(
    source: &dyn Source,
    before: &Checkpoint,
    now: &Checkpoint,
    circumstances: Circumstances,
) -> Option<&'static str> {
    let is_known =
        matches!(source.cluster().dialect, Dialect::Kafka { stamps_horizons: Some(_) } | Dialect::Redpanda);
    let has_caught_up =
        now.replica.is_leader || (circumstances.is_in_sync && now.position() >= before.position());
    match () {
        () if !is_known => Some("it is not known when this cluster removes tombstones"),
        () if before.has_damage() || now.has_damage() => Some("damage hides a part of the log"),
        () if !has_caught_up => Some("a follower was still catching up"),
        () => None,
    }
}
