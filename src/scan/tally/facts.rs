//! Turns a tally into a replica's facts.

use std::sync::Arc;

use super::Tally;
use crate::Offset;
use crate::keys::KeyShare;
use crate::model::{Bounds, ByteFacts, Counts, ReplicaFacts};
use crate::scan::Job;
use crate::scan::batch_headers::BatchHeaders;

impl Tally {
    /// Adds the batches' headers to the facts of this tally. One share of the keys cannot tell what a header counts as,
    /// and gives them to be merged with those of the other shares.
    pub fn charge_headers(&self, facts: &mut ReplicaFacts) -> Option<BatchHeaders> {
        if self.index.share() != KeyShare::ALL {
            return Some(self.headers.with_live(self.live_offsets()));
        }
        match facts.counts.records == facts.counts.live_keys {
            true => self.headers.charge_all_as_live(facts),
            false => self.headers.with_live(self.live_offsets()).charge(facts),
        }
        None
    }

    pub fn facts(&self, job: &Job, bounds: Bounds) -> ReplicaFacts {
        let mut segments = self.layout.segments.clone();
        // Shares differ a little in size, and all of them have to count if the whole has that many.
        let fraction = 0.9 * self.index.share().fraction();
        if job.many_keys.is_some_and(|many| self.keys() as f64 > many as f64 * fraction) {
            let latest = self.live_offsets() | &self.tombstones.offsets;
            let mut before = 0;
            for segment in &mut segments {
                let up_to_its_end = latest.rank(segment.last_offset as u64);
                segment.latest_keys = up_to_its_end - std::mem::replace(&mut before, up_to_its_end);
            }
        }
        let [ordinary, tombstones, empty_values, null_texts] = self.latest;
        let live_keys = ordinary + empty_values + null_texts;
        let records = live_keys + tombstones + self.counts.superseded + self.counts.null_keys;
        let first_open = self.layout.open_transactions.first().map(|open| open.first_offset);
        ReplicaFacts {
            replica: job.replica.clone(),
            bounds: Bounds {
                last_stable: bounds.last_stable.min(first_open.unwrap_or(Offset::MAX)),
                ..bounds
            },
            coverage: self.layout.coverage,
            missing: self.layout.missing,
            read_at: self.started_at,
            counts: Counts { records, live_keys, tombstones, empty_values, null_texts, ..self.counts },
            space: ByteFacts {
                top_keys: self.key_counter.top_keys(job.replica.partition),
                expired_markers: self.marker_horizons.range(..=self.started_at).map(|(_, bytes)| bytes).sum(),
                ..self.space.clone()
            },
            writes: self.writes.windows,
            first_record: self.first_record,
            segments,
            last_is_closed: None,
            cleaner_point: None,
            tombstones: self.tombstones.finish(),
            tombstone_offsets: Arc::new(self.tombstones.offsets.clone()),
            replaced: self.ages.finish(),
            open_transactions: self.layout.open_transactions.clone(),
            shown_keys: Default::default(),
            null_text_keys: self.null_texts.finish(),
            empty_value_keys: self.empty_values.finish(),
            damage: self.layout.damage.clone(),
            cleaned_meanwhile: false,
            was_cleaned_since: false,
            fetched_bytes: 0,
            watched_for: None,
            seen_open_for: None,
            witness_seen_at: None,
            confirmed_at: None,
        }
    }
}
