//! A log's bytes by kind, and what a pass would free.

use enum_map::{Enum, EnumMap, enum_map};
use strum::IntoStaticStr;

use super::cleaner::TombstoneState;
use super::{ReplicaCase, TopicCase};
use crate::model::{Dialect, KeySample, TopKey, Visibility};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Enum, IntoStaticStr)]
#[strum(serialize_all = "snake_case", const_into_str)]
pub(crate) enum ByteKind {
    Live,
    Superseded,
    Tombstones,
    Markers,
    EmptyBatches,
    /// Aborted, undecided and keyless records, those below the log start, and damage.
    Other,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Space {
    pub by_kind: EnumMap<ByteKind, u64>,
    /// What a pass over every segment would free now.
    pub reclaimable: u64,
    /// `None` where the broker does not show where they end.
    pub segments: Option<u64>,
    pub is_estimate: bool,
}

impl Space {
    /// `None` where the reader sees only committed records, and not the log itself.
    pub(super) fn of(case: &ReplicaCase<'_>) -> Option<Self> {
        let (facts, log, bytes) = (case.facts, case.log(), &case.facts.space);
        if log.visibility == Visibility::Records {
            return None;
        }
        let tombstones = |counts: &dyn Fn(TombstoneState) -> bool| -> u64 {
            facts
                .tombstones
                .iter()
                .filter(|group| counts(log.tombstone_state(group)))
                .map(|group| group.bytes)
                .sum()
        };
        // Shares of the keys are read at different times, so under writes they can add up to more than the first saw.
        let mut left = facts.bytes();
        let mut take = |wanted: u64| {
            let taken = wanted.min(left);
            left -= taken;
            taken
        };
        let [live, tombstone_bytes, markers, empty_batches, superseded, other] = [
            bytes.live,
            tombstones(&|_| true),
            bytes.markers,
            bytes.empty_batches,
            bytes.superseded,
            u64::MAX,
        ]
        .map(&mut take);
        let by_kind = enum_map! {
            ByteKind::Live => live,
            ByteKind::Superseded => superseded,
            ByteKind::Tombstones => tombstone_bytes,
            ByteKind::Markers => markers,
            ByteKind::EmptyBatches => empty_batches,
            ByteKind::Other => other,
        };
        let expired = tombstones(&|state| state == TombstoneState::Expired).min(tombstone_bytes);
        let removed = superseded + expired + bytes.expired_markers + empty_batches + bytes.dropped.min(other);
        let added = bytes.kept_headers + stamp_growth(case);
        let has_empty_active = facts.last_is_closed == Some(true);
        Some(Self {
            by_kind,
            // What an event log keeps is history, and no waste.
            reclaimable: if case.topic.is_meant_to_compact() { removed.saturating_sub(added) } else { 0 },
            segments: matches!(log.dialect, Dialect::Kafka { .. })
                .then(|| (facts.segments.len() as u64 + u64::from(has_empty_active)).max(1)),
            is_estimate: bytes.is_estimate,
        })
    }

    /// `None` unless there are some, and all are known.
    pub fn sum(all: impl Iterator<Item = Option<Self>>) -> Option<Self> {
        let add = |a: Self, b: Self| Self {
            by_kind: EnumMap::from_fn(|kind| a.by_kind[kind] + b.by_kind[kind]),
            reclaimable: a.reclaimable + b.reclaimable,
            segments: a.segments.zip(b.segments).map(|(a, b)| a + b),
            is_estimate: a.is_estimate || b.is_estimate,
        };
        all.reduce(|a, b| Some(add(a?, b?)))?
    }

    pub fn total(&self) -> u64 {
        self.by_kind.values().sum()
    }

    /// Of the total, from 0 to 1.
    pub fn share(&self, bytes: u64) -> f64 {
        bytes as f64 / self.total().max(1) as f64
    }
}

/// A stamp takes the place of a batch's base timestamp. Each record's own then lies its age and `delete.retention.ms`
/// away from that, and its varint grows from one byte.
fn stamp_growth(case: &ReplicaCase<'_>) -> u64 {
    let is_plain = case.log().shows_horizons() && !case.facts.space.is_estimate;
    let Some(retention) = case.topic.config.delete_retention.limit().filter(|_| is_plain) else { return 0 };
    let (mut grown, mut tombstones) = (0, 0);
    for group in case.facts.tombstones.iter().filter(|group| group.horizon.is_none()) {
        let distance = case.now().saturating_add(retention).abs_diff(group.oldest.unwrap_or(-1));
        grown += group.count * u64::from((distance.max(1).ilog2() + 1) / 7);
        tombstones += group.count;
    }
    (case.facts.space.restamped_records as f64 * grown as f64 / tombstones.max(1) as f64) as u64
}

/// One of a topic's [`TopKey`]s, as a report shows it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct ShownTopKey {
    /// `None` where keys are hidden, or this one is too large to keep.
    pub sample: Option<KeySample>,
    pub figures: TopKey,
}

pub(super) fn top_keys(topic: &TopicCase<'_>) -> Vec<ShownTopKey> {
    let all = topic.facts.primaries().flat_map(|facts| facts.space.top_keys.iter().cloned());
    let show = |mut figures: TopKey| {
        let key = figures.key.take().filter(|_| topic.context.keys == super::Keys::Shown);
        let sample = key.map(|key| KeySample {
            decoded: topic.facts.shown(Some(figures.partition), &key).map(|shown| shown.text.clone()),
            partition: Some(figures.partition),
            ..KeySample::new(&key)
        });
        ShownTopKey { sample, figures }
    };
    TopKey::select(all.collect()).into_iter().map(show).collect()
}
