//! Finds keys whose latest state differs between the replicas of a partition.
//!
//! The scan leaves a digest of each replica's live keys. Where digests differ, the keys behind them are read again.

use std::collections::HashMap;
use std::io;
use std::ops::Range;
use std::sync::Arc;

use super::key_states::{SecondRead, Suspects};
use super::{CheckOptions, jobs};
use crate::Offset;
use crate::collect::digest::Digest;
use crate::collect::latest::KeyState;
use crate::kafka::batch::Record;
use crate::keys::KeyHash;
use crate::model::{ConflictSample, ReplicaFacts, TopicFacts};
use crate::scan::Job;
use crate::source::Source;

pub(super) const EXAMPLES: usize = 5;

/// By topic and partition, the stable offsets that all its replicas hold now.
pub(super) fn common_ranges(source: &dyn Source, jobs: &[Job]) -> HashMap<(Arc<str>, i32), Range<Offset>> {
    let replicas: Vec<_> =
        jobs.iter().map(|job| job.replica.clone()).filter(|replica| replica.broker >= 0).collect();
    let mut ranges = HashMap::new();
    for (replica, bounds) in replicas.iter().zip(source.bounds(&replicas)) {
        let range = ranges.entry((Arc::clone(&replica.topic), replica.partition)).or_insert(0..Offset::MAX);
        if let Ok(bounds) = bounds {
            *range = range.start.max(bounds.log_start)..range.end.min(bounds.last_stable);
        }
    }
    ranges
}

/// Takes the digest of each of the topic's replicas.
pub(super) fn find(
    source: &dyn Source,
    topic: &mut TopicFacts,
    digests: Vec<Digest>,
    options: &CheckOptions,
) {
    // Keys that damage hides would pass for lost ones.
    let whole = topic.replicas.iter().zip(digests).filter(|(facts, _)| facts.is_complete());
    let whole: Vec<_> = whole.map(|(facts, digest)| (facts.replica.clone(), facts.counts, digest)).collect();
    for siblings in whole.chunk_by(|a, b| a.0.partition == b.0.partition) {
        let (first, counts, digest) = &siblings[0];
        let differs =
            |bucket: &usize| siblings.iter().any(|(.., other)| other.0[*bucket] != digest.0[*bucket]);
        let is_differing: Vec<_> = (0..digest.0.len()).map(|bucket| differs(&bucket)).collect();
        let replicas: Vec<_> = siblings.iter().map(|(replica, ..)| replica.clone()).collect();
        let keys_a_bucket =
            (counts.live_keys + counts.tombstones) as usize * replicas.len() / digest.0.len() + 1;
        let keys = keys_a_bucket * is_differing.iter().filter(|differs| **differs).count();
        if keys == 0 {
            continue;
        }
        let group_of =
            || |_: &Record<'_>, key: KeyHash| is_differing[digest.bucket(key)].then_some((key.short(), 0));
        let retention = jobs(source, &topic.subject, options).pop().and_then(|job| job.delete_retention);

        let mut sample = ConflictSample::default();
        let suspects = Suspects { replicas: &replicas, keys, group_of };
        SecondRead::settle(source, topic, options, suspects, |read, _| {
            let began = read.replicas.iter().map(|facts| facts.read_at).min().unwrap_or(0);
            let outlasted = retention.is_some_and(|retention| source.now() - began >= retention);
            each_diverged(read, outlasted, |states| {
                sample.keys += 1;
                if sample.examples.len() < EXAMPLES {
                    let records: Vec<_> = states.iter().map(|state| read.record(state)).collect();
                    sample.examples.extend(read.with_keys(source, &records));
                }
            })
        });
        topic.keys.diverged.extend((sample.keys > 0).then_some((first.partition, sample)));
    }
}

/// Visits the states of each key that differs. `outlasted` says that a tombstone may have expired during the read.
fn each_diverged(read: &SecondRead, outlasted: bool, mut visit: impl FnMut(&[KeyState])) -> io::Result<()> {
    // Outside the offsets that all replicas hold, a difference is only lag, or retention at another time.
    let start = read.replicas.iter().map(|facts| facts.bounds.log_start).max().unwrap_or(0);
    let end = read.replicas.iter().map(|facts| facts.bounds.last_stable).min().unwrap_or(0);
    // A replica that was read much later may lack a key whose tombstone came beyond that end, and has expired.
    let may_hide_a_delete = move |facts: &ReplicaFacts| {
        let has_gap =
            facts.segments[facts.segment_of(end)..].iter().any(|segment| segment.missing_offsets > 0);
        outlasted && facts.bounds.high_watermark > end && (has_gap || facts.ends_in_gap())
    };
    let is_unsure: Vec<_> = read.replicas.iter().map(may_hide_a_delete).collect();
    let differs = |states: &&[KeyState]| {
        let of_replica = |replica| states.iter().find(|state| state.replica == replica);
        let live = |replica| {
            of_replica(replica)
                .and_then(|state| Some((state.offset, state.value?)))
                .filter(|(offset, _)| *offset >= start)
        };
        let is_told = |replica: usize| !is_unsure[replica] || of_replica(replica).is_some();
        let is_comparable =
            states.iter().all(|state| state.offset < end) && (0..is_unsure.len()).all(is_told);
        is_comparable && (1..read.replicas.len()).any(|replica| live(replica) != live(0))
    };
    read.each_group(|group| group.chunk_by(|a, b| a.key == b.key).filter(differs).for_each(&mut visit))
}
