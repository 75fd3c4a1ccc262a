//! Small summaries that stay small however many records pass: ages, tombstone groups, sample keys.

use roaring::RoaringTreemap;

use crate::keys::{KeyHash, KeyIndex};
use crate::model::{KeyAt, Replaced, TombstoneGroup};
use crate::{Millis, Offset};

/// Each segment has its samples, so larger keys would make the facts as large as the log. They are only counted.
pub(super) const LARGEST_SAMPLE_KEY: usize = 2 << 10;

/// Counts times on a logarithmic scale around a pivot. Counts on either side of the pivot are exact, and
/// the scale is finest where a deadline that starts at the pivot moves next.
#[derive(Debug)]
pub(super) struct Ages {
    pivot: Millis,
    buckets: Vec<Replaced>,
}

impl Ages {
    /// Eight steps for each power of two.
    const SIDE: usize = 64 * 8;

    pub fn new(pivot: Millis) -> Self {
        Self { pivot, buckets: Vec::new() }
    }

    #[inline(always)]
    pub fn add(&mut self, time: Millis) {
        if self.buckets.is_empty() {
            self.buckets = vec![Replaced::default(); 2 * Self::SIDE];
        }
        let distance = time.abs_diff(self.pivot) | 8;
        let power = distance.ilog2() as usize;
        let step = power * 8 + (distance >> (power - 3)) as usize % 8;
        let bucket =
            &mut self.buckets[if time < self.pivot { Self::SIDE - 1 - step } else { Self::SIDE + step }];
        *bucket = Replaced { count: bucket.count + 1, latest: bucket.latest.max(time) };
    }

    pub fn finish(&self) -> Vec<Replaced> {
        self.buckets.iter().filter(|bucket| bucket.count > 0).copied().collect()
    }
}

#[derive(Debug, Default)]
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
        let near = |a: Millis, b: Millis| a.abs_diff(b) <= (now.abs_diff(a) / 32).max(1_000);
        let joins = |last: &&mut TombstoneGroup| {
            self.open
                && (last.horizon, last.stampable) == (one.horizon, one.stampable)
                && !(by_age && last.oldest.zip(one.oldest).is_some_and(|(a, b)| !near(a, b)))
        };
        match self.groups.last_mut().filter(joins) {
            Some(last) if last.count == 0 => *last = one,
            Some(last) => {
                last.count += 1;
                last.bytes += one.bytes;
                last.oldest = last.oldest.into_iter().chain(one.oldest).min();
            }
            None => {
                self.groups.pop_if(|last| last.count == 0);
                self.groups.push(one);
            }
        }
        self.open = true;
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
#[derive(Debug, Default)]
pub(super) struct RecentKeys {
    ring: Vec<KeyAt>,
    seen: usize,
}

impl RecentKeys {
    const SIZE: usize = 16;

    pub fn add(&mut self, key: &[u8], offset: Offset) {
        if key.len() > LARGEST_SAMPLE_KEY {
            return;
        }
        if self.ring.len() < Self::SIZE {
            self.ring.push(KeyAt::default());
        }
        let entry = &mut self.ring[self.seen % Self::SIZE];
        key.clone_into(&mut entry.key);
        entry.offset = offset;
        self.seen += 1;
    }

    pub fn finish(&self, index: &KeyIndex) -> Vec<KeyAt> {
        let is_latest =
            |at: &&KeyAt| index.get(KeyHash::of(&at.key)).is_some_and(|latest| latest.offset == at.offset);
        let mut sample: Vec<_> = self.ring.iter().filter(is_latest).cloned().collect();
        sample.sort_by_key(|at| at.offset);
        sample
    }
}
