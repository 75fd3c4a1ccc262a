//! Finds keys whose latest state differs between the replicas of a partition.
//!
//! The scan leaves a digest of each replica's live keys. Cleaning does not change that, so replicas that were
//! only cleaned at different times agree. Where digests differ, the keys behind them are read again.

use std::collections::{BTreeSet, HashMap};

use super::read::unread_replica;
use super::{CheckOptions, jobs};
use crate::keys::{KeyHash, KeyIndex};
use crate::model::{ConflictSample, LatestRecord, ReplicaFacts, TopicFacts};
use crate::scan::{self, Collector, Job, ScanOptions, Scanned, ScannedRecord, TxnState};
use crate::source::Source;
use crate::{Millis, Offset};

/// A digest's map takes about twice as much again as the scan's own index.
pub(super) const MEMORY_FACTOR: usize = 4;
const BUCKETS: usize = 128;
const EXAMPLES: usize = 5;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct State {
    offset: Offset,
    timestamp: Millis,
    /// A hash of the value, or `None` for a tombstone.
    value: Option<std::num::NonZeroU64>,
}

impl State {
    fn live(self) -> Option<(Offset, u64)> {
        Some((self.offset, self.value?.get()))
    }
}

#[derive(Default)]
pub(super) struct Digest {
    sums: Vec<u64>,
    /// For the sums, in the order of the scan's index.
    values: Vec<Option<std::num::NonZeroU64>>,
    latest: HashMap<KeyHash, State>,
    /// The buckets whose keys are kept. Without them, only the sums are.
    kept: Option<[bool; BUCKETS]>,
}

fn bucket(key: KeyHash) -> usize {
    key.short() as usize % BUCKETS
}

impl Collector for Digest {
    #[inline]
    fn record(&mut self, seen: &ScannedRecord<'_>) {
        let value = || seen.record.value.and_then(|value| (KeyHash::of(value).short() | 1).try_into().ok());
        match &self.kept {
            None => seen.keep_latest(&mut self.values, value),
            Some(kept)
                if kept[bucket(seen.hash)]
                    && seen.txn_state == TxnState::Committed
                    && seen.record.key.is_some() =>
            {
                let (offset, timestamp) = (seen.record.offset, seen.record.timestamp);
                self.latest.insert(seen.hash, State { offset, timestamp, value: value() });
            }
            Some(_) => {}
        }
    }

    fn keys(&mut self, index: &KeyIndex) {
        if self.kept.is_some() {
            return;
        }
        self.sums.resize(BUCKETS, 0);
        for ((key, latest), value) in index.iter().zip(std::mem::take(&mut self.values)) {
            if let Some(value) = value {
                let words = [key.short(), latest.offset as u64, value.get()];
                self.sums[bucket(key)] ^= KeyHash::of(words.map(u64::to_le_bytes).as_flattened()).short();
            }
        }
    }
}

/// Takes the digest of each of the topic's replicas.
pub(super) fn find(
    source: &dyn Source,
    topic: &mut TopicFacts,
    digests: &[Option<Digest>],
    options: &CheckOptions,
) {
    let Some(job) = jobs(source, &topic.subject, options).pop() else { return };
    // Keys that damage hides would pass for lost ones.
    let whole = topic.replicas.iter().zip(digests).filter(|(facts, _)| facts.is_complete());
    let whole: Vec<_> =
        whole.filter_map(|(facts, digest)| Some((facts.replica.clone(), &digest.as_ref()?.sums))).collect();
    let scan_options = ScanOptions {
        find_active: false,
        key_memory: options.scan.key_memory / MEMORY_FACTOR,
        ..options.scan.clone()
    };

    for siblings in whole.chunk_by(|a, b| a.0.partition == b.0.partition) {
        let kept =
            std::array::from_fn(|i| siblings.iter().any(|(_, sums)| sums.get(i) != siblings[0].1.get(i)));
        if !kept.contains(&true) {
            continue;
        }
        let jobs: Vec<_> =
            siblings.iter().map(|(replica, _)| Job { replica: replica.clone(), ..job.clone() }).collect();
        let results =
            scan::scan(source, &jobs, &scan_options, |_| Digest { kept: Some(kept), ..Digest::default() });
        let mut read = Vec::new();
        for (job, result) in jobs.iter().zip(results) {
            match result {
                Ok(scanned) => read.extend(Some(scanned).filter(|scanned| scanned.facts.is_complete())),
                Err(scan_error) => topic.unread.push(unread_replica(&job.replica, &scan_error)),
            }
        }
        let sample = compare(source, &read, job.delete_retention);
        topic.keys.diverged.extend((sample.keys > 0).then_some((siblings[0].0.partition, sample)));
    }
}

fn compare(
    source: &dyn Source,
    read: &[Scanned<Digest>],
    delete_retention: Option<Millis>,
) -> ConflictSample {
    // Outside the offsets that all replicas hold, a difference is only lag, or retention at another time.
    let start = read.iter().map(|replica| replica.facts.bounds.log_start).max().unwrap_or(0);
    let end = read.iter().map(|replica| replica.facts.bounds.last_stable).min().unwrap_or(0);
    // A replica that was read much later may lack a key whose tombstone came beyond that end, and has expired.
    let took = source.now() - read.iter().map(|replica| replica.facts.read_at).min().unwrap_or(0);
    let outlasted = delete_retention.is_some_and(|retention| took >= retention);
    let may_hide_a_delete = |facts: &ReplicaFacts| {
        let has_gap =
            facts.segments[facts.segment_of(end)..].iter().any(|segment| segment.missing_offsets > 0);
        outlasted && facts.bounds.high_watermark > end && (has_gap || facts.ends_in_gap())
    };
    let unsure: Vec<_> = read.iter().filter(|replica| may_hide_a_delete(&replica.facts)).collect();
    let mut diverged = BTreeSet::new();
    for key in read.iter().flat_map(|replica| replica.collector.latest.keys()) {
        let states = || read.iter().map(|replica| replica.collector.latest.get(key).copied());
        let live =
            || states().map(|state| state.and_then(State::live).filter(|(offset, _)| *offset >= start));
        let is_comparable = states().flatten().all(|state| state.offset < end)
            && unsure.iter().all(|replica| replica.collector.latest.contains_key(key));
        if is_comparable && live().min() != live().max() {
            diverged.insert(*key);
        }
    }
    let example = |key: &KeyHash| {
        let held = read
            .iter()
            .filter_map(|replica| Some((&replica.facts.replica, *replica.collector.latest.get(key)?)));
        let bytes = held.clone().find_map(|(replica, state)| scan::key_at(source, replica, state.offset))?;
        let sighting = |(replica, state): (&crate::model::Replica, State)| LatestRecord {
            key: bytes.clone(),
            partition: replica.partition,
            broker: replica.broker,
            offset: state.offset,
            timestamp: state.timestamp,
            live: state.value.is_some(),
        };
        Some(held.map(sighting).collect())
    };
    ConflictSample {
        keys: diverged.len() as u64,
        examples: diverged.iter().take(EXAMPLES).filter_map(example).collect(),
    }
}
