//! Finds keys that lie in two partitions, or that only look alike.
//!
//! The scan leaves 8 bytes for each key. Those that occur twice are candidates, and a second read of their
//! partitions settles them by their full hashes.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::read::unread_replica;
use super::{CheckOptions, jobs};
use crate::keys::{KeyHash, KeyIndex, lookalike};
use crate::model::{ConflictSample, LatestRecord, NotChecked, Replica, TopicFacts};
use crate::scan::{self, Collector, Job, ScanOptions, ScannedRecord, TxnState};
use crate::source::Source;
use crate::{Millis, Offset};

const SHARDS: usize = 256;
/// Enough keys to tell partitioners apart.
const EXAMPLES: usize = 16;
const PLACES_SHOWN: usize = 4;
/// In the second read, for each place of a candidate: its entry in a map, in a list and in the set.
const BYTES_A_CANDIDATE: usize = 200;

/// The memory that fingerprints may take, and the topics that want them.
pub(super) struct Room {
    topics: HashSet<String>,
    bytes: usize,
    used: AtomicUsize,
    deep: bool,
}

impl Room {
    pub fn new<'a>(topics: impl Iterator<Item = &'a str>, options: &CheckOptions) -> Self {
        let topics: HashSet<_> = topics.map(str::to_owned).collect();
        let bytes = if topics.is_empty() { 0 } else { options.scan.key_memory / 3 };
        Self { topics, bytes, used: AtomicUsize::new(0), deep: options.deep }
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn fingerprints(&self, replica: &Replica) -> Option<Fingerprints<'_>> {
        let empty = || Fingerprints {
            room: self,
            runs: Vec::new(),
            forms: Vec::new(),
            scratch: Vec::new(),
            fit: true,
        };
        self.topics.contains(&*replica.topic).then(empty)
    }
}

pub(super) struct Fingerprints<'a> {
    room: &'a Room,
    /// Each is in the order of [`shard`].
    runs: Vec<Vec<u64>>,
    forms: Vec<u64>,
    scratch: Vec<u8>,
    fit: bool,
}

impl Collector for Fingerprints<'_> {
    #[inline]
    fn record(&mut self, seen: &ScannedRecord<'_>) {
        if self.room.deep && seen.replaces.is_none() && seen.txn_state == TxnState::Committed {
            self.forms.extend(seen.record.key.map(|key| form(key, seen.hash, &mut self.scratch).short()));
        }
    }

    fn keys(&mut self, index: &KeyIndex) {
        let forms = std::mem::take(&mut self.forms);
        let bytes = index.len() * size_of::<u64>();
        let take = |used: usize| Some(used + bytes).filter(|used| *used <= self.room.bytes);
        self.fit = self.fit && self.room.used.try_update(Relaxed, Relaxed, take).is_ok();
        if !self.fit {
            return;
        }
        self.runs.push(match self.room.deep {
            true => by_shard(|| forms.iter().copied()),
            false => by_shard(|| index.iter().map(|(hash, _)| hash.short())),
        });
    }
}

impl Drop for Fingerprints<'_> {
    fn drop(&mut self) {
        self.room.used.fetch_sub(self.runs.iter().map(|run| size_of_val(&run[..])).sum(), Relaxed);
    }
}

fn shard(print: u64) -> usize {
    (print >> (64 - SHARDS.ilog2())) as usize
}

/// A counting sort, which goes over the fingerprints twice.
fn by_shard<I: Iterator<Item = u64>>(prints: impl Fn() -> I) -> Vec<u64> {
    let (mut next, mut total) = ([0; SHARDS], 0);
    prints().for_each(|print| next[shard(print)] += 1);
    for place in &mut next {
        (*place, total) = (total, total + *place);
    }
    let mut sorted = vec![0; total];
    prints().for_each(|print| {
        sorted[next[shard(print)]] = print;
        next[shard(print)] += 1;
    });
    sorted
}

fn form(key: &[u8], hash: KeyHash, scratch: &mut Vec<u8>) -> KeyHash {
    let canonical = lookalike::canonical(key, scratch);
    if canonical == key { hash } else { KeyHash::of(canonical) }
}

/// Takes the fingerprints of each of the topic's replicas.
pub(super) fn find(
    source: &dyn Source,
    topic: &mut TopicFacts,
    prints: Vec<Option<Fingerprints<'_>>>,
    options: &CheckOptions,
) {
    let of_primaries = topic.replicas.iter().zip(prints).filter(|(facts, _)| topic.is_primary(facts));
    let (replicas, prints): (Vec<_>, Vec<_>) =
        of_primaries.filter_map(|(facts, prints)| Some((facts.replica.clone(), prints?))).unzip();
    if prints.iter().any(|prints| !prints.fit) {
        let reason = "comparing them takes 8 bytes a key; raise --memory-limit";
        topic.not_checked.push(NotChecked::new("keys across partitions", reason, Some(topic.name())));
        return;
    }
    let candidates = repeated(prints.iter().flat_map(|prints| &prints.runs).map(Vec::as_slice).collect());
    if candidates.is_empty() {
        return;
    }
    let is_involved =
        |prints: &Fingerprints<'_>| prints.runs.iter().flatten().any(|p| candidates.binary_search(p).is_ok());
    let involved = replicas
        .into_iter()
        .zip(prints)
        .filter(|(_, prints)| is_involved(prints))
        .map(|(replica, _)| replica);
    let Some(job) = jobs(source, &topic.subject, options).pop() else { return };
    let jobs: Vec<_> = involved.map(|replica| Job { replica, follows_leader: true, ..job.clone() }).collect();

    let half = options.scan.key_memory / 2;
    let scan_options = ScanOptions { find_active: false, key_memory: half, ..options.scan.clone() };
    for wanted in candidates.chunks((half / BYTES_A_CANDIDATE / jobs.len()).max(1 << 12)) {
        let wanted = wanted.iter().copied().collect();
        let sightings = |_: &Replica| Sightings {
            wanted: &wanted,
            deep: options.deep,
            latest: HashMap::new(),
            scratch: Vec::new(),
        };
        let (mut places, mut read) = (Vec::new(), Vec::new());
        for (job, result) in jobs.iter().zip(scan::scan(source, &jobs, &scan_options, sightings)) {
            match result {
                Ok(scanned) => {
                    places.extend(
                        scanned
                            .collector
                            .latest
                            .into_values()
                            .map(|place| Place { replica: read.len(), ..place }),
                    );
                    read.push(scanned.facts.replica);
                }
                Err(scan_error) => return topic.unread.push(unread_replica(&job.replica, &scan_error)),
            }
        }
        settle(source, topic, places, &read);
    }
}

/// The fingerprints that occur more than once, sorted. It works through one shard at a time, in the cache.
fn repeated(mut runs: Vec<&[u64]>) -> Vec<u64> {
    let (mut repeated, mut prints) = (Vec::new(), Vec::new());
    while let Some(next) = runs.iter().filter_map(|run| run.first().map(|print| shard(*print))).min() {
        prints.clear();
        for run in &mut runs {
            let (ours, rest) = run.split_at(run.partition_point(|print| shard(*print) == next));
            prints.extend_from_slice(ours);
            *run = rest;
        }
        prints.sort_unstable();
        repeated.extend(prints.chunk_by(|a, b| a == b).filter(|same| same.len() > 1).map(|same| same[0]));
    }
    repeated
}

/// The latest record of a key in one partition.
#[derive(Debug, Clone, Copy)]
struct Place {
    form: KeyHash,
    key: KeyHash,
    replica: usize,
    offset: Offset,
    timestamp: Millis,
    live: bool,
}

struct Sightings<'a> {
    wanted: &'a HashSet<u64>,
    deep: bool,
    latest: HashMap<KeyHash, Place>,
    scratch: Vec<u8>,
}

impl Collector for Sightings<'_> {
    fn record(&mut self, seen: &ScannedRecord<'_>) {
        let (Some(key), TxnState::Committed) = (seen.record.key, seen.txn_state) else { return };
        let form = if self.deep { form(key, seen.hash, &mut self.scratch) } else { seen.hash };
        if self.wanted.contains(&form.short()) {
            let (offset, timestamp, live) =
                (seen.record.offset, seen.record.timestamp, seen.record.value.is_some());
            self.latest
                .insert(seen.hash, Place { form, key: seen.hash, replica: 0, offset, timestamp, live });
        }
    }
}

fn settle(source: &dyn Source, topic: &mut TopicFacts, mut places: Vec<Place>, replicas: &[Replica]) {
    let note = |sample: &mut ConflictSample, places: &[Place]| {
        sample.keys += 1;
        if sample.examples.len() < EXAMPLES {
            sample.examples.extend(example(source, places, replicas));
        }
    };
    places.sort_unstable_by_key(|place| (place.form, place.key));
    for alike in places.chunk_by(|a, b| a.form == b.form).filter(|alike| alike.iter().any(|place| place.live))
    {
        let has_live = |same: &&[Place]| same.len() > 1 && same.iter().any(|place| place.live);
        for same in alike.chunk_by(|a, b| a.key == b.key).filter(has_live) {
            let split = &mut topic.keys.split;
            note(if missed(same, |_, _| true) { &mut split.missed } else { &mut split.other }, same);
        }
        if alike[0].key != alike[alike.len() - 1].key {
            let lookalike = &mut topic.keys.lookalike;
            note(
                if missed(alike, |a, b| a.key != b.key) {
                    &mut lookalike.missed
                } else {
                    &mut lookalike.other
                },
                alike,
            );
        }
    }
}

/// Whether a tombstone came after a value that is still live. Between partitions only timestamps can say.
fn missed(places: &[Place], counts: impl Fn(&Place, &Place) -> bool) -> bool {
    let is_later = |tombstone: &Place, value: &Place| match tombstone.replica == value.replica {
        true => tombstone.offset > value.offset,
        false => tombstone.timestamp >= value.timestamp,
    };
    let mut tombstones = places.iter().filter(|place| !place.live);
    tombstones
        .any(|gone| places.iter().any(|value| value.live && counts(gone, value) && is_later(gone, value)))
}

/// The oldest value and the newest records, with their keys fetched. `None` if those have just gone.
fn example(source: &dyn Source, places: &[Place], replicas: &[Replica]) -> Option<Vec<LatestRecord>> {
    let mut places = places.to_vec();
    places.sort_by_key(|place| (place.timestamp, !place.live, place.offset));
    let oldest_value = places.iter().position(|place| place.live)?;
    let newest = places.len().saturating_sub(PLACES_SHOWN - 1);
    let mut keys = HashMap::new();
    let sighting = |place: &Place| {
        let replica = &replicas[place.replica];
        let key =
            keys.entry(place.key).or_insert_with(|| scan::key_at(source, replica, place.offset)).clone()?;
        let Place { offset, timestamp, live, .. } = *place;
        Some(LatestRecord {
            key,
            partition: replica.partition,
            broker: replica.broker,
            offset,
            timestamp,
            live,
        })
    };
    let shown = places.iter().enumerate().filter(|(i, _)| *i == oldest_value || *i >= newest);
    shown.map(|(_, place)| place).map(sighting).collect()
}
