//! The latest record of each key as hashes, for comparing one topic with another.

use std::io;
use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_64;

use super::version_runs::VersionRuns;
use crate::kafka::batch::Record;
use crate::keys::decode::{Data, Decoded, Decoder, Undecodable};
use crate::keys::{KeyHash, KeyIndex, canonical_json};
use crate::model::{KeyId, TxnState, Undecoded, Version};
use crate::prefetch::prefetch;
use crate::scan::{Collector, Keyed, RunStore, ScannedRecord, Sorter, StoredKeys};
use crate::{Millis, Offset};

/// How many replacements are queued before they are applied, so that their cache misses overlap.
const QUEUED: usize = 64;

#[derive(Clone, Copy)]
pub(crate) enum Wanted<'a> {
    /// Every key's latest record, as sorted runs.
    All(&'a RunStore),
    /// The latest record of some keys, and the first `records` records of any key.
    Some { is_wanted: &'a (dyn Fn(KeyId) -> bool + Sync), records: usize },
}

/// Of one partition.
#[derive(Default)]
pub(crate) struct Versions {
    pub runs: VersionRuns,
    pub spill_error: Option<io::Error>,
    /// For [`Wanted::Some`].
    pub latest: Vec<Version>,
    pub records: Vec<Version>,
    /// The keys of open transactions.
    pub undecided: Vec<KeyId>,
    pub undecoded: Option<Undecoded>,
}

pub(crate) struct VersionCollector<'a> {
    partition: i32,
    wanted: Wanted<'a>,
    /// `None` where bytes are compared.
    content: Option<Content<'a>>,
    /// For each key of the index.
    values: Vec<LatestValue>,
    /// Where keys are decoded, for each key of the index: the id of what it holds, and whether decoding it failed.
    keys: Vec<(KeyId, bool)>,
    /// Replacements that wait for their entry to reach the cache.
    queued: Vec<(usize, LatestValue)>,
    /// Every record, once the keys have been spilled.
    spilled: Option<Sorter<Keyed<6>>>,
    output: Versions,
}

#[derive(Clone, Copy, Default)]
struct LatestValue {
    hash: u64,
    earlier: u64,
    timestamp: Millis,
    /// An earlier record may have the same value and timestamp.
    is_repeat: bool,
    is_undecoded: bool,
}

impl LatestValue {
    #[inline]
    fn replacing(self, replaced: Self) -> Self {
        let earlier = replaced.earlier | Version::filter_bits(replaced.hash);
        let is_repeat =
            (replaced.timestamp >= self.timestamp) & (Version::filter_bits(self.hash) & !earlier == 0);
        Self { earlier, is_repeat, ..self }
    }
}

/// All that is kept of one key.
#[derive(Clone, Copy)]
struct Entry {
    hash: KeyHash,
    key: KeyId,
    has_undecoded_key: bool,
    offset: Offset,
    value: LatestValue,
}

impl Entry {
    #[inline]
    fn version(self, partition: i32) -> Version {
        Version {
            key: self.key,
            value: self.value.hash,
            earlier: self.value.earlier,
            offset: self.offset,
            timestamp: if self.value.is_repeat { -1 } else { self.value.timestamp },
            partition,
            form: self.hash.short() as u32,
        }
    }

    /// A record that has been deleted plays no part, whatever it holds.
    #[inline]
    fn undecoded(self, content: Option<&Content<'_>>) -> Option<Undecoded> {
        let is_undecoded = self.has_undecoded_key || self.value.is_undecoded;
        let is_value =
            (is_undecoded && self.value.hash != Version::TOMBSTONE).then_some(!self.has_undecoded_key)?;
        Some(Undecoded {
            offset: self.offset,
            why: content?.failures[usize::from(is_value)].clone()?,
            is_value,
        })
    }

    /// An offset leaves its top bits free for the flags.
    #[inline]
    fn pack(self) -> Keyed<6> {
        let LatestValue { hash, earlier, timestamp, is_repeat, is_undecoded } = self.value;
        let flags = [is_repeat, is_undecoded, self.has_undecoded_key];
        let place = flags.into_iter().fold(self.offset as u64, |place, flag| place << 1 | u64::from(flag));
        Keyed { hash: self.hash, words: [self.key.0, self.key.1, hash, earlier, timestamp as u64, place] }
    }

    #[inline]
    fn unpack(packed: Keyed<6>) -> Self {
        let [high, low, hash, earlier, timestamp, place] = packed.words;
        let [is_repeat, is_undecoded, has_undecoded_key] = [4, 2, 1].map(|bit| place & bit != 0);
        let value = LatestValue { hash, earlier, timestamp: timestamp as Millis, is_repeat, is_undecoded };
        Self { hash: packed.hash, key: (high, low), has_undecoded_key, offset: (place >> 3) as Offset, value }
    }
}

impl<'a> VersionCollector<'a> {
    pub fn new(partition: i32, wanted: Wanted<'a>, decoder: Option<Arc<Decoder<'a>>>) -> Self {
        let content =
            decoder.map(|decoder| Content { decoder, canonical: Vec::new(), failures: [None, None] });
        Self {
            partition,
            wanted,
            content,
            values: Vec::new(),
            keys: Vec::new(),
            queued: Vec::new(),
            spilled: None,
            output: Versions::default(),
        }
    }

    fn apply_queued(&mut self) {
        for (number, value) in self.queued.drain(..) {
            self.values[number] = value.replacing(self.values[number]);
        }
    }

    fn has_room_for_records(&self) -> bool {
        matches!(self.wanted, Wanted::Some { records, .. } if self.output.records.len() < records)
    }

    #[inline]
    fn entry(&self, number: usize, hash: KeyHash, offset: Offset) -> Entry {
        let (key, has_undecoded_key) = self.keys.get(number).copied().unwrap_or((id(hash), false));
        Entry { hash, key, has_undecoded_key, offset, value: self.values[number] }
    }

    fn entries(&self, index: &KeyIndex) -> impl Iterator<Item = Entry> {
        index.iter().enumerate().map(|(number, (hash, latest))| self.entry(number, hash, latest.offset))
    }
}

impl Collector for VersionCollector<'_> {
    type Output = Versions;

    #[inline]
    fn wants(&mut self, _: &Record<'_>, hash: KeyHash) -> bool {
        match self.wanted {
            Wanted::All(_) => true,
            Wanted::Some { is_wanted, .. } => {
                self.content.is_some() || self.has_room_for_records() || is_wanted(id(hash))
            }
        }
    }

    #[inline]
    fn record(&mut self, scanned: &ScannedRecord<'_>) {
        let record = scanned.record;
        if !scanned.is_committed_with_key() {
            if scanned.txn_state == TxnState::Undecided && record.key.is_some() {
                let key = self.content.as_mut().map_or(id(scanned.hash), |content| content.key(scanned).0);
                self.output.undecided.push(key);
            }
            return;
        }
        let (hash, is_undecoded) = match (record.value, &mut self.content) {
            (None, _) => (Version::TOMBSTONE, false),
            (Some(value), None) => (xxh3_64(value) | 1, false),
            (Some(value), Some(content)) => content.value(value, record.headers),
        };
        let value = LatestValue { hash, timestamp: record.timestamp, is_undecoded, ..Default::default() };
        if let Some(spilled) = &mut self.spilled {
            let (hash, offset) = (scanned.hash, record.offset);
            let (key, has_undecoded_key) =
                self.content.as_mut().map_or((id(hash), false), |one| one.key(scanned));
            return spilled.push(Entry { hash, key, has_undecoded_key, offset, value }.pack());
        }
        let Some(number) = scanned.key_number else { return };
        if number == self.values.len() {
            self.values.push(value);
            self.keys.extend(self.content.as_mut().map(|content| content.key(scanned)));
        } else {
            prefetch(self.values.as_ptr().wrapping_add(number));
            self.queued.push((number, value));
        }
        if self.has_room_for_records() {
            self.apply_queued();
            self.output.records.push(self.entry(number, scanned.hash, record.offset).version(self.partition));
        } else if self.queued.len() == QUEUED {
            self.apply_queued();
        }
    }

    fn bytes(&self) -> usize {
        size_of_val(&self.values[..]) + size_of_val(&self.keys[..]) + size_of_val(&self.output.undecided[..])
    }

    fn finish(&mut self, index: &KeyIndex) -> Versions {
        self.apply_queued();
        let content = self.content.as_ref();
        let undecoded = content.and_then(|_| self.entries(index).find_map(|entry| entry.undecoded(content)));
        let mut output = Versions { undecoded, ..std::mem::take(&mut self.output) };
        let latest = self.entries(index).map(|entry| entry.version(self.partition));
        match self.wanted {
            Wanted::All(store) => match Sorter::of(store, latest).runs() {
                Ok(runs) => output.runs = runs,
                Err(error) => output.spill_error = Some(error),
            },
            Wanted::Some { is_wanted, .. } => output.latest.extend(latest.filter(|one| is_wanted(one.key))),
        }
        output
    }

    fn allows_spilling(&self) -> bool {
        matches!(self.wanted, Wanted::All(_))
    }

    fn spill(&mut self, index: &KeyIndex, store: &RunStore) {
        self.apply_queued();
        self.spilled = Some(Sorter::of(store, self.entries(index).map(Entry::pack)));
        self.values = Vec::new();
        self.keys = Vec::new();
    }

    fn finish_spilled(&mut self, _: &StoredKeys) -> io::Result<Versions> {
        let mut output = std::mem::take(&mut self.output);
        let (Wanted::All(store), Some(mut spilled)) = (self.wanted, self.spilled.take()) else {
            return Ok(output);
        };
        let follow = |earlier, later| {
            let (earlier, later) = (Entry::unpack(earlier), Entry::unpack(later));
            Entry { offset: later.offset, value: later.value.replacing(earlier.value), ..earlier }.pack()
        };
        let mut version = |latest| {
            let latest = Entry::unpack(latest);
            if output.undecoded.is_none() {
                output.undecoded = latest.undecoded(self.content.as_ref());
            }
            latest.version(self.partition)
        };
        // Where keys are not decoded, their versions come out of the merge in order.
        let runs = if self.content.is_none() {
            vec![Arc::new(spilled.into_run_of(store, follow, version)?)]
        } else {
            let mut versions = Sorter::new(store);
            spilled.reduce(follow, |latest| versions.push(version(latest)))?;
            versions.runs()?
        };
        Ok(Versions { runs, ..output })
    }

    /// The first share's records are sample enough.
    fn merge(whole: &mut Versions, share: Versions) {
        whole.runs.extend(share.runs);
        whole.spill_error = whole.spill_error.take().or(share.spill_error);
        whole.latest.extend(share.latest);
        whole.undecided.extend(share.undecided);
        whole.undecoded = whole.undecoded.take().or(share.undecoded);
    }
}

#[inline]
fn id(hash: KeyHash) -> KeyId {
    (hash.short(), hash.other_half())
}

/// Hashes what keys and values hold, whatever their schema id or the order of their fields. Bytes that cannot be
/// decoded are hashed as they are, and each hash comes with whether a schema was to blame for that.
struct Content<'a> {
    decoder: Arc<Decoder<'a>>,
    canonical: Vec<u8>,
    /// The last failure to decode a key, and the last failure to decode a value.
    failures: [Option<Undecodable>; 2],
}

impl Content<'_> {
    fn key(&mut self, scanned: &ScannedRecord<'_>) -> (KeyId, bool) {
        let (key, headers) = (scanned.record.key.unwrap_or_default(), scanned.record.headers);
        if self.decoder.is_plain_key(key, headers) {
            return (id(scanned.hash), false);
        }
        let (hash, has_failed) = self.hash(key, self.decoder.key(key, headers), false);
        (id(hash), has_failed)
    }

    fn value(&mut self, value: &[u8], headers: &[u8]) -> (u64, bool) {
        let (hash, has_failed) = self.hash(value, self.decoder.value(value, headers), true);
        (hash.short() | 1, has_failed)
    }

    fn hash(
        &mut self,
        bytes: &[u8],
        reading: Result<Decoded, Undecodable>,
        is_value: bool,
    ) -> (KeyHash, bool) {
        match reading.map(Decoded::with_window) {
            Ok(Data::Text(text) | Data::Number(text)) => (KeyHash::of(text.as_bytes()), false),
            Ok(data) => {
                let json = data.to_string();
                let is_canonical = canonical_json::write(json.as_bytes(), &mut self.canonical).is_ok();
                (KeyHash::of(if is_canonical { &self.canonical } else { json.as_bytes() }), false)
            }
            Err(why) if why.is_framed() => {
                self.failures[usize::from(is_value)] = Some(why);
                (KeyHash::of(bytes), true)
            }
            Err(_) => (KeyHash::of(bytes), false),
        }
    }
}
