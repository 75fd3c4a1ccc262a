//! Where a replica's bytes go, and how fast they come.

use serde::{Deserialize, Serialize};

use crate::{Millis, Offset};

/// How many keys are kept of those with the most versions, and of those with the most bytes.
pub(crate) const TOP_KEYS: usize = 5;

/// A record counts with its own bytes. A batch's header counts as live if a live record is in the batch, else as a
/// tombstone's if a latest tombstone is, and else as superseded. Tombstones' bytes are in their groups.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ByteFacts {
    pub live: u64,
    pub superseded: u64,
    pub markers: u64,
    /// Of the markers, those that were past their delete horizon when they were read.
    pub expired_markers: u64,
    pub empty_batches: u64,
    /// Of the batches with committed records. They are a part of the other figures.
    pub headers: u64,
    /// Aborted records and records without a key, which any pass of Kafka's drops.
    pub dropped: u64,
    /// The headers of batches that a pass would empty and keep, since each is an active producer's last.
    pub kept_headers: u64,
    /// The records that stay in batches which a pass would stamp. Their timestamps then take more room.
    pub restamped_records: u64,
    /// Some batch is compressed, and its records share its bytes in proportion to their inflated sizes.
    pub is_estimate: bool,
    #[serde(skip)]
    pub top_keys: Vec<TopKey>,
}

/// A key among those with the most versions or the most bytes in its partition.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct TopKey {
    /// `None` for one that is too large to keep.
    pub key: Option<Vec<u8>>,
    pub partition: i32,
    pub versions: u64,
    /// Of all its records, without their batches' headers.
    pub bytes: u64,
    pub latest_bytes: u64,
}

impl TopKey {
    /// Keeps the first [`TOP_KEYS`] by either figure, most bytes first.
    pub fn select(mut keys: Vec<Self>) -> Vec<Self> {
        keys.sort_by_key(|key| std::cmp::Reverse((key.bytes, key.versions)));
        let mut others = keys.split_off(keys.len().min(TOP_KEYS));
        let mut versions: Vec<_> = keys.iter().chain(&others).map(|key| key.versions).collect();
        versions.sort_unstable_by(|a, b| b.cmp(a));
        versions.truncate(TOP_KEYS);
        // Of keys with equally many versions, those that are kept for their bytes go first.
        let mut takes_a_place = |key: &Self| {
            let place = versions.iter().position(|most| *most == key.versions);
            place.map(|place| versions.swap_remove(place)).is_some()
        };
        keys.iter().for_each(|key| _ = takes_a_place(key));
        others.retain(|key| takes_a_place(key) && key.versions > 1);
        keys.extend(others);
        keys
    }
}

impl ByteFacts {
    /// Adds what a read of another share of the keys has found. Whole batches are counted by the first share.
    pub(super) fn absorb(&mut self, other: Self) {
        self.live += other.live;
        self.superseded += other.superseded;
        self.dropped += other.dropped;
        self.top_keys.extend(other.top_keys);
        self.top_keys = TopKey::select(std::mem::take(&mut self.top_keys));
    }
}

/// How far back from the start of a read each of [`super::ReplicaFacts::writes`] reaches.
pub(crate) const WRITE_WINDOWS: [Millis; 5] = [60_000, 600_000, 3_600_000, 86_400_000, Millis::MAX];

/// What was written in one span of time, by the batches' timestamps. Offsets count what the cleaner has removed too.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Writes {
    pub first_at: Millis,
    pub last_at: Millis,
    /// Where the first batch ends, moved up by one for each later marker.
    pub from_offset: Offset,
    pub to_offset: Offset,
    /// How many different seconds have a write.
    pub seconds: u64,
    /// These three are of the batches that are still there.
    pub records: u64,
    pub tombstones: u64,
    pub bytes: u64,
}

/// What a replica's first record shows of the program that writes it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct FirstRecord {
    pub is_debezium_event: bool,
    pub has_window: bool,
}
