//! Counts a replica's batches and records. This is the loop that every record passes through.

mod facts;
mod stored;
mod streak;

use std::collections::BTreeMap;

use roaring::RoaringTreemap;
use serde::{Deserialize, Serialize};

use self::stored::Stored;
use self::streak::Streak;
use super::batch_headers::BatchHeaders;
use super::cursor::Event;
use super::key_sizes::KeyCounter;
use super::layout::Layout;
use super::offset_sets::bitmap_within;
use super::parse_ahead::Body;
use super::parsed::{Parsed, Parser};
use super::summaries::{Ages, LARGEST_SAMPLE_KEY, RecentKeys, TombstoneGroups};
use super::traffic::{self, WriteWindows};
use super::{Collector, Job, ScannedRecord};
use crate::kafka::batch::{Batch, BatchError, Record, Records};
use crate::keys::{KeyIndex, KeyShare, KeySizes, Latest, ValueKind};
use crate::model::{
    Bounds, ByteFacts, Counts, Damage, FirstRecord, KeyAt, REPLACED_KEYS, RecordSize, Replacements,
    TombstoneGroup, TxnState,
};
use crate::{Millis, Offset};

/// How many keys are looked up side by side.
const WINDOW: usize = 32;
/// A segment's later replacements are rarely of new keys, and comparing every one would cost.
const SAMPLED_REPLACEMENTS: u64 = 1_000;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Tally {
    log_start: Offset,
    started_at: Millis,
    pub layout: Layout,
    #[serde(skip)]
    index: KeyIndex,
    /// It takes the place of the index.
    pub stored: Option<Stored>,
    counts: Counts,
    /// Latest records, by [`ValueKind`].
    latest: [u64; 4],
    ages: Ages,
    tombstones: TombstoneGroups,
    null_texts: RecentKeys,
    empty_values: RecentKeys,
    space: ByteFacts,
    /// The bytes of stamped markers, by their delete horizon.
    marker_horizons: BTreeMap<Millis, u64>,
    key_counter: KeyCounter,
    headers: BatchHeaders,
    writes: WriteWindows,
    first_record: Option<FirstRecord>,
}

/// A record that waits in the window while its key's entry reaches the cache.
#[derive(Clone, Copy, Default)]
struct Waiting<'a> {
    parsed: Parsed<'a>,
    /// At its key's number in the index.
    guess: Option<u32>,
}

/// A record that replaces an earlier one.
#[derive(Clone, Copy)]
struct Replacing {
    offset: Offset,
    /// The index of its segment.
    segment: usize,
    /// By its timestamp.
    time: Option<Millis>,
    /// By the agent's clock, where that is the better one.
    seen_at: Option<Millis>,
}

impl Tally {
    pub fn new(job: &Job, bounds: Bounds, share: KeyShare, now: Millis) -> Self {
        Self {
            log_start: bounds.log_start,
            started_at: now,
            layout: Layout::new(bounds),
            index: KeyIndex::new(share),
            stored: job.following.as_ref().map(|_| Stored::default()),
            counts: Counts::default(),
            marker_horizons: BTreeMap::new(),
            latest: [0; 4],
            ages: Ages::new(now.saturating_sub(job.stale_after.unwrap_or(0))),
            tombstones: TombstoneGroups::default(),
            null_texts: RecentKeys::default(),
            empty_values: RecentKeys::default(),
            space: ByteFacts::default(),
            key_counter: KeyCounter::default(),
            headers: BatchHeaders::default(),
            writes: WriteWindows::default(),
            first_record: None,
        }
    }

    pub fn index(&self) -> &KeyIndex {
        &self.index
    }

    pub fn offsets_read(&self) -> u64 {
        let offsets = self.layout.coverage.offsets();
        offsets.end.abs_diff(offsets.start)
    }

    /// Gives when the read before this one began.
    pub fn resume(&mut self, bounds: Bounds, now: Millis) -> Millis {
        self.layout.stable_at_start = bounds.last_stable;
        self.writes.move_on(now);
        std::mem::replace(&mut self.started_at, now)
    }

    /// Makes it small, for keeping between reads.
    pub fn pack(&mut self) {
        self.ages.pack();
        self.tombstones.pack(|offset| self.layout.segment_of(offset), self.started_at);
    }

    pub fn keys(&self) -> u64 {
        self.latest.iter().sum()
    }

    pub fn batches(&self) -> u64 {
        self.headers.count()
    }

    /// Of the values that are the latest record of their key.
    pub fn live_offsets(&self) -> RoaringTreemap {
        let live = self.index.iter().filter(|(_, latest)| latest.is_live());
        match &self.stored {
            Some(stored) => stored.live.clone(),
            None => bitmap_within(
                self.layout.coverage.offsets(),
                self.index.len(),
                live.map(|(_, latest)| latest.offset),
            ),
        }
    }

    pub fn take(&mut self, event: &Event<'_>, body: &Body<'_>, collector: &mut impl Collector) {
        match event {
            Event::Boundary => self.layout.boundary(),
            Event::Gap { end, proof } => self.layout.gap_up_to(*end, *proof),
            Event::Damage(damage) => self.layout.damaged(damage.clone()),
            Event::Batch(batch, txn_state) => {
                if let Err(error) = self.batch(batch, body, *txn_state, collector) {
                    let (offset, resumed_at) = (batch.base_offset, batch.last_offset + 1);
                    self.layout.damaged(Damage { offset, resumed_at, error: Some(error) });
                }
            }
        }
    }

    fn batch(
        &mut self,
        batch: &Batch<'_>,
        body: &Body<'_>,
        txn_state: TxnState,
        collector: &mut impl Collector,
    ) -> Result<(), BatchError> {
        if batch.is_control() {
            self.place(batch, batch.base_offset, batch.count.into(), txn_state);
            let counted = self.index.share().is_first() && batch.last_offset >= self.log_start;
            self.counts.markers += u64::from(counted && batch.count > 0);
            return Ok(());
        }
        let largest = match body {
            Body::Parsed(body) => {
                self.open(batch, &batch.records_in(body.bytes), txn_state)?;
                self.records(batch, &mut body.records().map(Ok), txn_state, collector)?;
                body.largest
            }
            Body::None => return Ok(()),
            Body::Inflated(records) => {
                let records = records.clone()?;
                self.open(batch, &records, txn_state)?;
                let mut parser = Parser::new(batch, records);
                self.records(batch, &mut parser, txn_state, collector)?;
                parser.largest()
            }
        };
        let is_inflated_by_a_pass =
            batch.is_compressed() && !batch.is_legacy() && txn_state == TxnState::Committed;
        if let Some(segment) = self.layout.segments.last_mut().filter(|_| is_inflated_by_a_pass) {
            let size = RecordSize { bytes: largest as u64, batch_offset: batch.base_offset };
            segment.largest_compressed = segment.largest_compressed.max(size);
        }
        Ok(())
    }

    /// Takes what a batch of data shows before its records are counted.
    fn open(
        &mut self,
        batch: &Batch<'_>,
        records: &Records<'_>,
        txn_state: TxnState,
    ) -> Result<(), BatchError> {
        let (first, count) = match batch.is_legacy() {
            true => {
                (records.clone().next().transpose()?.map_or(0, |r| r.offset), records.clone().count() as u64)
            }
            false => (batch.base_offset, batch.count.into()),
        };
        self.place(batch, first, count, txn_state);
        if self.first_record.is_none() && txn_state == TxnState::Committed {
            self.first_record = records.clone().flatten().find_map(|record| traffic::first_record(&record));
        }
        Ok(())
    }

    fn place(&mut self, batch: &Batch<'_>, first: Offset, count: u64, txn_state: TxnState) {
        if self.layout.add(batch, first, count, txn_state) {
            self.tombstones.boundary();
        }
        self.writes.add(batch, count, self.started_at);
        let whole = if self.index.share().is_first() { batch.bytes.len() as u64 } else { 0 };
        if count == 0 {
            self.space.empty_batches += whole;
        } else if batch.is_control() {
            self.space.markers += whole;
            if let Some(horizon) = batch.delete_horizon() {
                *self.marker_horizons.entry(horizon).or_default() += whole;
            }
        } else if txn_state == TxnState::Aborted {
            self.space.dropped += whole;
        } else {
            self.space.is_estimate |= batch.is_compressed() || batch.is_legacy();
        }
        if !batch.is_control() && txn_state != TxnState::Undecided {
            self.headers.add(batch, count > 0 && txn_state == TxnState::Committed, self.started_at);
        }
    }

    fn records<'a>(
        &mut self,
        batch: &Batch<'_>,
        records: &mut impl Iterator<Item = Result<Parsed<'a>, BatchError>>,
        txn_state: TxnState,
        collector: &mut impl Collector,
    ) -> Result<(), BatchError> {
        let mut streak = Streak::NONE;
        // Filling a window costs more than it saves on a tiny batch.
        let counted = match batch.count {
            ..=2 if !batch.is_legacy() => {
                self.in_windows::<1, _>(batch, records, txn_state, &mut streak, collector)
            }
            _ => self.in_windows::<WINDOW, _>(batch, records, txn_state, &mut streak, collector),
        };
        self.end_streak(&mut streak);
        counted
    }

    #[inline(never)]
    fn in_windows<'a, const N: usize, C: Collector>(
        &mut self,
        batch: &Batch<'_>,
        records: &mut impl Iterator<Item = Result<Parsed<'a>, BatchError>>,
        txn_state: TxnState,
        streak: &mut Streak,
        collector: &mut C,
    ) -> Result<(), BatchError> {
        let (share, horizon) = (self.index.share(), batch.delete_horizon());
        let segment = self.layout.segments.last().map_or(self.log_start, |segment| segment.first_offset);
        let mut window = [Waiting::default(); N];
        loop {
            let mut filled = 0;
            while filled < N
                && let Some(parsed) = records.next()
            {
                let parsed @ Parsed { record, hash, .. } = parsed?;
                if record.offset >= self.log_start && share.holds(hash) && collector.wants(&record, hash) {
                    self.index.prefetch_slot(hash);
                    window[filled] = Waiting { parsed, guess: None };
                    filled += 1;
                }
            }
            if N > 1 && C::INDEXES_KEYS && self.stored.is_none() {
                window[..filled]
                    .iter_mut()
                    .for_each(|one| one.guess = self.index.prefetch_entry(one.parsed.hash));
            }
            for waiting @ Waiting { parsed: Parsed { record, hash, .. }, .. } in &window[..filled] {
                let replaces =
                    if C::INDEXES_KEYS { self.count(batch, waiting, txn_state, streak) } else { None };
                let is_indexed = C::INDEXES_KEYS && txn_state == TxnState::Committed && record.key.is_some();
                let key_number = (is_indexed && self.stored.is_none()).then(|| self.index.last_inserted());
                collector.record(&ScannedRecord {
                    record,
                    hash: *hash,
                    txn_state,
                    horizon,
                    segment,
                    replaces,
                    key_number,
                });
            }
            if filled < N {
                return Ok(());
            }
        }
    }

    #[inline(always)]
    fn count(
        &mut self,
        batch: &Batch<'_>,
        waiting: &Waiting<'_>,
        txn_state: TxnState,
        streak: &mut Streak,
    ) -> Option<Latest> {
        match (txn_state, waiting.parsed.record.key) {
            (TxnState::Committed, Some(key)) => return self.keyed(batch, waiting, key, streak),
            (TxnState::Committed, None) => {
                self.counts.null_keys += 1;
                self.space.dropped += u64::from(waiting.parsed.size);
                self.headers.add_keyless(batch);
            }
            (TxnState::Aborted, _) => self.counts.aborted += 1,
            (TxnState::Undecided, _) => self.counts.undecided += 1,
        }
        None
    }

    #[inline(always)]
    fn keyed(
        &mut self,
        batch: &Batch<'_>,
        waiting: &Waiting<'_>,
        key: &[u8],
        streak: &mut Streak,
    ) -> Option<Latest> {
        let Parsed { ref record, hash, size } = waiting.parsed;
        let kind = ValueKind::of(record.value);
        let latest = Latest { offset: record.offset, kind };
        self.latest[kind as usize] += 1;
        self.space.live += if kind == ValueKind::Tombstone { 0 } else { size.into() };
        let replaced = match &mut self.stored {
            Some(stored) => {
                stored.note(hash, latest, record.timestamp, size, self.layout.broker_clock);
                None
            }
            None => self.insert(waiting, key, latest, streak),
        };
        match kind {
            ValueKind::Ordinary => {}
            ValueKind::Tombstone => self.tombstone(batch, record, size.into()),
            ValueKind::Empty => self.empty_values.add(key, record.offset),
            ValueKind::NullText => self.null_texts.add(key, record.offset),
        }
        replaced
    }

    #[inline(always)]
    fn insert(
        &mut self,
        waiting: &Waiting<'_>,
        key: &[u8],
        latest: Latest,
        streak: &mut Streak,
    ) -> Option<Latest> {
        let Waiting { parsed: Parsed { ref record, hash, size }, guess } = *waiting;
        let (replaced, sizes) = self.index.insert_with_guess(hash, latest, guess);
        let replaced_bytes = sizes.latest;
        *sizes = match replaced {
            Some(_) => self.key_counter.replace(*sizes, size),
            None => KeySizes { latest: size, earlier: 0 },
        };
        self.key_counter.rank(hash, Some(key), record.offset, *sizes);
        let replaced = replaced?;
        let time = self.layout.appended_at(record.timestamp);
        let is_in_streak = replaced.kind == ValueKind::Ordinary
            && time.is_some_and(|time| streak.add(time, replaced_bytes, &self.ages));
        if !is_in_streak {
            let by = Replacing {
                offset: record.offset,
                segment: self.layout.segments.len() - 1,
                time,
                seen_at: None,
            };
            self.replace_on_its_own(key, replaced, replaced_bytes, by, streak);
        }
        Some(replaced)
    }

    /// Starts a new streak, once the segment has its samples.
    #[inline(never)]
    fn replace_on_its_own(
        &mut self,
        key: &[u8],
        replaced: Latest,
        bytes: u32,
        by: Replacing,
        streak: &mut Streak,
    ) {
        self.end_streak(streak);
        let charged = self.replace(replaced, bytes.into(), by);
        if charged.keys.len() >= REPLACED_KEYS || charged.count >= SAMPLED_REPLACEMENTS {
            *streak = by.time.map_or(Streak::NONE, |time| Streak::after(time, &self.ages));
        } else if key.len() <= LARGEST_SAMPLE_KEY && charged.keys.iter().all(|sample| sample.key != key) {
            charged.keys.push(KeyAt { key: key.to_vec(), offset: replaced.offset });
        }
    }

    #[inline(always)]
    fn count_superseded(&mut self, kind: ValueKind, count: u64, bytes: u64) {
        self.counts.superseded += count;
        self.latest[kind as usize] -= count;
        self.space.superseded += bytes;
        self.space.live -= if kind == ValueKind::Tombstone { 0 } else { bytes };
    }

    /// The replacing record's segment is charged, since it is that record which the cleaner has to see. Replacements
    /// may come in any order.
    #[inline(always)]
    fn replace(&mut self, replaced: Latest, bytes: u64, by: Replacing) -> &mut Replacements {
        self.count_superseded(replaced.kind, 1, bytes);
        match replaced.kind {
            ValueKind::Ordinary => {}
            ValueKind::Tombstone => self.tombstones.superseded(replaced.offset, bytes),
            ValueKind::Empty => self.empty_values.superseded(replaced.offset),
            ValueKind::NullText => self.null_texts.superseded(replaced.offset),
        }
        let charged = self.layout.segments[by.segment].replacements.get_or_insert_with(|| Replacements {
            count: 0,
            first_offset: Offset::MAX,
            witness: replaced.offset,
            earliest: None,
            seen_at: None,
            keys: Vec::new(),
        });
        charged.count += 1;
        if by.offset < charged.first_offset {
            charged.first_offset = by.offset;
            charged.witness = replaced.offset;
        }
        if let Some(time) = by.time {
            charged.earliest = Some(charged.earliest.map_or(time, |earliest| earliest.min(time)));
        }
        if let Some(time) = by.seen_at.or(by.time) {
            self.ages.add(1, time);
        }
        charged
    }

    fn tombstone(&mut self, batch: &Batch<'_>, record: &Record<'_>, bytes: u64) {
        self.writes.add_tombstone();
        let (horizon, stampable) = (batch.delete_horizon(), !batch.is_legacy());
        let oldest = Some(record.timestamp).filter(|time| *time >= 0);
        let one = TombstoneGroup { count: 1, bytes, first_offset: record.offset, horizon, stampable, oldest };
        self.tombstones.add(one, self.started_at);
        if let Some(segment) = self.layout.segments.last_mut() {
            segment.has_unstamped_tombstone |= stampable && horizon.is_none();
        }
    }
}
