//! Small summaries that stay small however many records pass: ages, tombstone groups, sample keys.

use std::collections::VecDeque;

use roaring::RoaringTreemap;
use serde::{Deserialize, Serialize};

use crate::model::{KeyAt, RECENT_KEYS, Replaced, TombstoneGroup};
use crate::{Millis, Offset};

/// Each segment has its samples, so larger keys would make the facts as large as the log. They are only counted.
pub(super) const LARGEST_SAMPLE_KEY: usize = 2 << 10;

/// Counts times on a logarithmic scale around a pivot. Counts on either side of the pivot are exact, and
/// the scale is finest where a deadline that starts at the pivot moves next.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Ages {
    pivot: Millis,
    #[serde(skip)]
    buckets: Vec<Replaced>,
    /// Between reads: only the buckets that are in use, with their places.
    packed: Vec<(usize, Replaced)>,
}

impl Ages {
    /// Eight steps for each power of two.
    const SIDE: usize = 64 * 8;

    pub fn new(pivot: Millis) -> Self {
        Self { pivot, buckets: Vec::new(), packed: Vec::new() }
    }

    /// Takes this many times that lie in one bucket, and the latest of them.
    #[inline(always)]
    pub fn add(&mut self, count: u64, time: Millis) {
        if self.buckets.is_empty() {
            self.buckets = vec![Replaced::default(); 2 * Self::SIDE];
            self.packed.drain(..).for_each(|(place, bucket)| self.buckets[place] = bucket);
        }
        let place = self.bucket_of(time);
        let bucket = &mut self.buckets[place];
        *bucket = Replaced { count: bucket.count + count, latest: bucket.latest.max(time) };
    }

    #[inline(always)]
    pub fn bucket_of(&self, time: Millis) -> usize {
        let distance = time.abs_diff(self.pivot).max(8);
        let power = distance.ilog2() as usize;
        let step = power * 8 + (distance >> (power - 3)) as usize % 8;
        if time < self.pivot { Self::SIDE - 1 - step } else { Self::SIDE + step }
    }

    pub fn finish(&self) -> Vec<Replaced> {
        let all = self.buckets.iter().chain(self.packed.iter().map(|(_, bucket)| bucket));
        all.filter(|bucket| bucket.count > 0).copied().collect()
    }

    pub fn pack(&mut self) {
        let buckets = std::mem::take(&mut self.buckets).into_iter().enumerate();
        self.packed.extend(buckets.filter(|(_, bucket)| bucket.count > 0));
    }
}

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub(super) struct TombstoneGroups {
    groups: Vec<TombstoneGroup>,
    pub offsets: RoaringTreemap,
    /// Whether the last group takes more members.
    open: bool,
}

impl TombstoneGroups {
    /// Beyond this many, only a new horizon or segment starts a group.
    const MOST_BY_AGE: usize = 1024;

    pub fn boundary(&mut self) {
        self.open = false;
    }

    /// Takes a group of one.
    pub fn add(&mut self, one: TombstoneGroup, now: Millis) {
        self.offsets.insert(one.first_offset as u64);
        let by_age = self.groups.len() < Self::MOST_BY_AGE;
        let joins = |last: &&mut TombstoneGroup| {
            self.open && Self::are_alike(last, &one) && (!by_age || Self::are_near(last, &one, now))
        };
        match self.groups.last_mut().filter(joins) {
            Some(last) if last.count == 0 => *last = one,
            Some(last) => Self::join(last, &one),
            None => {
                self.groups.pop_if(|last| last.count == 0);
                self.groups.push(one);
            }
        }
        self.open = true;
    }

    /// Drops the groups that have emptied, and joins those whose ages have drawn together since they were read.
    pub fn pack(&mut self, segment_of: impl Fn(Offset) -> usize, now: Millis) {
        self.open &= self.groups.last().is_some_and(|last| last.count > 0);
        self.groups.retain(|group| group.count > 0);
        self.groups.dedup_by(|next, group| {
            let joins = Self::are_alike(group, next)
                && Self::are_near(group, next, now)
                && segment_of(group.first_offset) == segment_of(next.first_offset);
            joins.then(|| Self::join(group, next)).is_some()
        });
    }

    fn are_alike(a: &TombstoneGroup, b: &TombstoneGroup) -> bool {
        (a.horizon, a.stampable) == (b.horizon, b.stampable)
    }

    fn are_near(a: &TombstoneGroup, b: &TombstoneGroup, now: Millis) -> bool {
        a.oldest.zip(b.oldest).is_none_or(|(a, b)| a.abs_diff(b) <= (now.abs_diff(a) / 32).max(1_000))
    }

    fn join(group: &mut TombstoneGroup, next: &TombstoneGroup) {
        group.count += next.count;
        group.bytes += next.bytes;
        group.oldest = group.oldest.into_iter().chain(next.oldest).min();
    }

    pub fn superseded(&mut self, offset: Offset, bytes: u64) {
        self.offsets.remove(offset as u64);
        let after = self.groups.partition_point(|group| group.first_offset <= offset);
        if let Some(group) = self.groups[..after].last_mut() {
            group.count -= 1;
            group.bytes -= bytes;
        }
    }

    pub fn finish(&self) -> Vec<TombstoneGroup> {
        self.groups.iter().filter(|group| group.count > 0).copied().collect()
    }
}

/// The last few records of some kind. Those that are still their key's latest at the end are the sample.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub(super) struct RecentKeys {
    /// Oldest first.
    records: VecDeque<RecentKey>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct RecentKey {
    offset: Offset,
    #[serde(skip)]
    key: Option<Vec<u8>>,
}

impl RecentKeys {
    pub fn add(&mut self, key: &[u8], offset: Offset) {
        if key.len() > LARGEST_SAMPLE_KEY {
            return;
        }
        let oldest = (self.records.len() == RECENT_KEYS).then(|| self.records.pop_front()?.key);
        let mut bytes = oldest.flatten().unwrap_or_default();
        key.clone_into(&mut bytes);
        self.records.push_back(RecentKey { offset, key: Some(bytes) });
    }

    pub fn superseded(&mut self, offset: Offset) {
        self.records.retain(|record| record.offset != offset);
    }

    /// Saved records come back without their keys, and a finding's command needs one.
    pub fn name_one(&mut self, key_at: impl FnOnce(Offset) -> Option<Vec<u8>>) {
        if let Some(last) = self.records.back_mut().filter(|last| last.key.is_none()) {
            last.key = key_at(last.offset);
        }
    }

    pub fn finish(&self) -> Vec<KeyAt> {
        let named = |record: &RecentKey| Some(KeyAt { key: record.key.clone()?, offset: record.offset });
        self.records.iter().filter_map(named).collect()
    }
}
