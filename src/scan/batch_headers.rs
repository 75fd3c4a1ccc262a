//! Decides what each batch's header counts as. A pass frees the 61 bytes only with the batch's last record, and with
//! one small record a batch they are half of the log.
//!
//! Take batches that start at offsets 0, 3 and 5, a live record at 4 and a latest tombstone at 5. The first header is
//! superseded, the second live, and the third a tombstone's.

use std::collections::HashMap;

use roaring::RoaringTreemap;
use serde::{Deserialize, Serialize};

use crate::kafka::batch::{Batch, HEADER_BYTES};
use crate::model::ReplicaFacts;
use crate::{Millis, Offset};

const HEADER: u64 = HEADER_BYTES as u64;
/// Kafka's default `producer.id.expiration.ms`.
const PRODUCER_EXPIRY: Millis = 86_400_000;
/// The headers of any further producers are taken to go.
const MOST_PRODUCERS: usize = 50_000;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct BatchHeaders {
    /// Of the committed batches that hold records.
    starts: RoaringTreemap,
    /// The starts of those with a record that has no key.
    keyless: RoaringTreemap,
    live: RoaringTreemap,
    /// The start of each active producer's last batch. The latest entry waits in `last_producer`.
    producers: HashMap<i64, Offset>,
    last_producer: Option<(i64, Offset)>,
}

impl BatchHeaders {
    /// Takes every batch that is no marker. `counts` says whether it holds committed records.
    #[inline]
    pub fn add(&mut self, batch: &Batch<'_>, counts: bool, now: Millis) {
        if counts && !batch.is_legacy() {
            _ = self.starts.try_push(batch.base_offset as u64);
        }
        if batch.producer_id >= 0 && batch.max_timestamp > now - PRODUCER_EXPIRY {
            let before = self.last_producer.replace((batch.producer_id, batch.base_offset));
            if let Some((id, start)) = before.filter(|(id, _)| *id != batch.producer_id)
                && self.producers.len() < MOST_PRODUCERS
            {
                self.producers.insert(id, start);
            }
        }
    }

    pub fn add_keyless(&mut self, batch: &Batch<'_>) {
        self.keyless.insert(batch.base_offset as u64);
    }

    /// A copy that knows where the live records are.
    pub fn with_live(&self, live: RoaringTreemap) -> Self {
        Self { live, ..self.clone() }
    }

    pub fn count(&self) -> u64 {
        self.starts.len()
    }

    /// Adds those of another share of the keys.
    pub fn merged(self, other: Self) -> Self {
        Self { keyless: self.keyless | other.keyless, live: self.live | other.live, ..self }
    }

    /// For a log in which every record is live.
    pub fn charge_all_as_live(&self, facts: &mut ReplicaFacts) {
        facts.space.headers = HEADER * self.starts.len();
        facts.space.live += facts.space.headers;
        let is_empty = |start: &Offset| !self.starts.contains(*start as u64);
        facts.space.kept_headers = HEADER * self.last_batches().into_iter().filter(is_empty).count() as u64;
    }

    pub fn charge(&self, facts: &mut ReplicaFacts) {
        let ReplicaFacts { space, tombstones: groups, tombstone_offsets, .. } = facts;
        let (mut live, mut tombstones) = (self.live.iter().peekable(), tombstone_offsets.iter().peekable());
        let (last_batches, mut starts) = (self.last_batches(), self.starts.iter().peekable());
        let mut kept_headers = last_batches.len() as u64;
        while let Some(start) = starts.next() {
            let end = starts.peek().copied().unwrap_or(u64::MAX);
            let live_here = std::iter::from_fn(|| live.next_if(|offset| *offset < end)).count() as u64;
            let mut tombstones_here = std::iter::from_fn(|| tombstones.next_if(|offset| *offset < end));
            let group = tombstones_here.next().and_then(|first| {
                let after = groups.partition_point(|group| group.first_offset as u64 <= first);
                groups[..after].last_mut()
            });
            let staying = live_here + u64::from(group.is_some()) + tombstones_here.count() as u64;
            if group.as_ref().is_some_and(|group| group.horizon.is_none()) {
                space.restamped_records += staying;
            }
            match group {
                _ if live_here > 0 => space.live += HEADER,
                Some(group) => group.bytes += HEADER,
                None if self.keyless.contains(start) => space.dropped += HEADER,
                None => space.superseded += HEADER,
            }
            kept_headers -= u64::from(staying > 0 && last_batches.binary_search(&(start as Offset)).is_ok());
        }
        space.kept_headers = HEADER * kept_headers;
        space.headers = HEADER * self.starts.len();
    }

    /// Sorted.
    fn last_batches(&self) -> Vec<Offset> {
        let is_earlier = |id: &i64| self.last_producer.is_some_and(|(last, _)| last == *id);
        let others = self.producers.iter().filter(|(id, _)| !is_earlier(id)).map(|(_, start)| *start);
        let mut starts: Vec<_> = others.chain(self.last_producer.map(|(_, start)| start)).collect();
        starts.sort_unstable();
        starts
    }
}
