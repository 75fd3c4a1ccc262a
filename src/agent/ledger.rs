//! What the agent knows of a topic that no read could tell again. It is stored as JSON, so its fields are a format.
//!
//! It names records by their offsets, and holds no key and no hash of one.

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use roaring::RoaringTreemap;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};
use uuid::Uuid;

use super::tracked::Place;
use crate::model::{BrokerId, Loss, LossKind, SeenTimes};
use crate::observe::Timers;
use crate::observe::following::{Audit, MissedDeletes};
use crate::{Millis, Offset};

const SAMPLE_OFFSETS: usize = 5;
const HOUR: u64 = 3_600;
const DAY: u64 = 24 * HOUR;
/// In seconds. They include the deadlines that laws and contracts usually set.
pub(crate) const ERASURE_BUCKETS: [u64; 11] =
    [60, 600, HOUR, 6 * HOUR, DAY, 3 * DAY, 7 * DAY, 14 * DAY, 30 * DAY, 45 * DAY, 90 * DAY];

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Ledger {
    pub topic_id: Option<Uuid>,
    pub verified_passes: u64,
    pub erasures: Erasures,
    /// The losses that nobody has acknowledged.
    pub losses: Vec<Loss>,
    losses_found: u64,
    /// Whether a remembered missed delete was an error: of a split key, and of a look-alike.
    pub was_surely_missed: [bool; 2],
    pub partitions: BTreeMap<i32, PartitionLedger>,
}

/// How long deletes took to make their value unreadable.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Erasures {
    pub count: u64,
    pub millis: u64,
    /// For each of [`ERASURE_BUCKETS`], those that took no longer.
    pub within: [u64; ERASURE_BUCKETS.len()],
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct PartitionLedger {
    pub seen: Arc<SeenTimes>,
    /// The tombstones whose old value is still readable.
    pending_deletes: Offsets,
    missed_deletes: [Offsets; 2],
    replicas: Vec<ReplicaLedger>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct ReplicaLedger {
    /// `None` for whichever leads.
    broker: Option<BrokerId>,
    /// The offsets of all values ever reported as lost, and below as resurrected. When a sound replica leads again,
    /// what was lost comes back and what was resurrected goes, and neither is a new fault.
    ever_lost: Offsets,
    ever_resurrected: Offsets,
    /// It rises with each loss. An index that was saved under a lower one would find that loss a second time.
    pub generation: u64,
    pub timers: Timers,
}

impl Ledger {
    /// Whether it holds something that must not be lost.
    pub fn has_findings(&self) -> bool {
        !self.losses.is_empty() || self.has_missed_deletes(0) || self.has_missed_deletes(1)
    }

    pub fn has_missed_deletes(&self, kind: usize) -> bool {
        self.partitions.values().any(|partition| !partition.missed_deletes[kind].0.is_empty())
    }

    pub fn partition(&mut self, partition: i32) -> &mut PartitionLedger {
        self.partitions.entry(partition).or_default()
    }

    pub fn replica(&mut self, (partition, broker): Place) -> &mut ReplicaLedger {
        let replicas = &mut self.partition(partition).replicas;
        let at = replicas.iter().position(|replica| replica.broker == broker).unwrap_or_else(|| {
            replicas.push(ReplicaLedger { broker, ..ReplicaLedger::default() });
            replicas.len() - 1
        });
        &mut replicas[at]
    }

    /// Takes what the comparison of a whole read found on this broker.
    pub fn record(&mut self, place: Place, broker: BrokerId, audit: &Audit, now: Millis) {
        let replica = self.replica(place);
        let known = &replica.ever_lost.0 | &replica.ever_resurrected.0;
        let found =
            [(LossKind::Value, &audit.lost - &known), (LossKind::Delete, &audit.resurrected - &known)];
        replica.ever_lost.0 |= &found[0].1;
        replica.ever_resurrected.0 |= &found[1].1;
        if let Some(cut_at) = audit.cut_at {
            replica.ever_lost.0.remove_range(cut_at as u64..);
            replica.ever_resurrected.0.remove_range(cut_at as u64..);
        }
        for (kind, offsets) in found.into_iter().filter(|(_, offsets)| !offsets.is_empty()) {
            self.replica(place).generation += 1;
            self.losses_found += 1;
            self.losses.push(Loss {
                number: self.losses_found,
                kind,
                partition: place.0,
                broker,
                keys: offsets.len(),
                offsets: offsets.iter().take(SAMPLE_OFFSETS).map(|offset| offset as Offset).collect(),
                found_at: now,
                after_election: audit.was_elected,
            });
        }
    }

    /// Takes the tombstones whose old value some replica still has. The others have done their work by `now`.
    pub fn follow_deletes(&mut self, partition: i32, pending: RoaringTreemap, now: Millis) {
        let own = self.partitions.entry(partition).or_default();
        let before = std::mem::replace(&mut own.pending_deletes.0, pending);
        for step in
            (before - &own.pending_deletes.0).iter().filter_map(|offset| own.seen.of(offset as Offset))
        {
            self.erasures.add((now - step.earliest).max(0) as u64);
        }
    }

    /// How many deletes wait for their value to go, and when the first was seen.
    pub fn pending_deletes(&self) -> (u64, Option<Millis>) {
        let seen_at =
            |own: &PartitionLedger| Some(own.seen.of(own.pending_deletes.0.min()? as Offset)?.earliest);
        let all = || self.partitions.values();
        (all().map(|own| own.pending_deletes.0.len()).sum(), all().filter_map(seen_at).min())
    }

    pub fn missed_deletes(&self) -> MissedDeletes {
        let copy = |own: &PartitionLedger| own.missed_deletes.each_ref().map(|offsets| offsets.0.clone());
        self.partitions.iter().map(|(partition, own)| (*partition, copy(own))).collect()
    }

    pub fn set_missed_deletes(&mut self, missed: MissedDeletes) {
        missed
            .into_iter()
            .for_each(|(partition, offsets)| self.partition(partition).missed_deletes = offsets.map(Offsets));
    }
}

impl PartitionLedger {
    /// Forgets all offsets from `end` on, since the log was cut back and will give those offsets to other records.
    pub fn truncate(&mut self, end: Offset) {
        Arc::make_mut(&mut self.seen).truncate(end);
        for offsets in self.missed_deletes.iter_mut().chain([&mut self.pending_deletes]) {
            offsets.0.remove_range(end as u64..);
        }
    }

    pub fn add_pending_deletes(&mut self, offsets: &RoaringTreemap) {
        self.pending_deletes.0 |= offsets;
    }
}

impl Erasures {
    fn add(&mut self, millis: u64) {
        self.count += 1;
        self.millis = self.millis.saturating_add(millis);
        for (within, seconds) in self.within.iter_mut().zip(ERASURE_BUCKETS) {
            *within += u64::from(millis <= seconds * 1_000);
        }
    }
}

/// Stored as Roaring's portable format, in base64.
#[derive(Debug, Clone, Default, PartialEq)]
struct Offsets(RoaringTreemap);

impl Serialize for Offsets {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut bytes = Vec::new();
        self.0.serialize_into(&mut bytes).map_err(ser::Error::custom)?;
        serializer.serialize_str(&BASE64_STANDARD.encode(bytes))
    }
}

impl<'de> Deserialize<'de> for Offsets {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let bytes = BASE64_STANDARD.decode(String::deserialize(deserializer)?).map_err(de::Error::custom)?;
        RoaringTreemap::deserialize_from(&bytes[..]).map(Self).map_err(de::Error::custom)
    }
}
