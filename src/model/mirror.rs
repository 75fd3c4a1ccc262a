//! What `diff` has seen of a source topic and its copy.

use std::collections::BTreeMap;

use enum_map::{Enum, EnumMap};
use strum::IntoStaticStr;

use super::{Cluster, Counts, SAMPLE, SelectedTopic, Undecoded, Unread};
use crate::{Millis, Offset};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Enum, IntoStaticStr)]
#[strum(serialize_all = "lowercase", const_into_str)]
pub(crate) enum Side {
    Source,
    Copy,
}

/// A hash of a key, or of what it holds where the topics are decoded.
pub(crate) type KeyId = (u64, u64);

/// One record of a key, without its bytes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Version {
    pub key: KeyId,
    /// A hash, or [`Self::TOMBSTONE`].
    pub value: u64,
    /// A Bloom filter of the values that this record has replaced.
    pub earlier: u64,
    pub offset: Offset,
    /// Negative where there is none, or where an earlier record of the key may have the same value and time.
    pub timestamp: Millis,
    pub partition: i32,
    /// A hash of the key's bytes. One decoded key has a latest record for each schema id that it was written under.
    pub form: u32,
}

impl Version {
    pub const TOMBSTONE: u64 = 0;

    /// The four bits that stand for a value in [`Self::earlier`].
    #[inline]
    pub fn filter_bits(value: u64) -> u64 {
        let mixed = value ^ 0x9e37_79b9_7f4a_7c15;
        [8, 16, 24, 32].iter().fold(0, |bits, shift| bits | 1 << (mixed >> shift & 63))
    }

    pub fn is_live(&self) -> bool {
        self.value != Self::TOMBSTONE
    }

    /// False only if no record that was read before this one has the value.
    pub fn may_have_replaced(&self, value: u64) -> bool {
        Self::filter_bits(value) & !self.earlier == 0
    }

    /// One number for the distinct live values among a key's latest records. It is 0 for a key that is not live.
    #[inline]
    pub fn state(latest: &[Self]) -> u64 {
        let is_first = |at: &usize| latest[..*at].iter().all(|other| other.value != latest[*at].value);
        (0..latest.len()).filter(is_first).fold(0, |state, at| state ^ latest[at].value)
    }
}

/// A key on which the two topics do not agree.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct DifferingKey {
    /// Its latest record in each partition that has one.
    pub latest: EnumMap<Side, Vec<Version>>,
    /// An open transaction has written it, on either side.
    pub is_undecided: bool,
    /// Where the copy's partitioner puts it, if that was looked up.
    pub copy_partition: Option<i32>,
}

impl DifferingKey {
    pub fn is_live(&self, side: Side) -> bool {
        self.latest[side].iter().any(Version::is_live)
    }

    /// Deleted keys come first, since they matter most.
    fn rank(&self) -> impl Ord + use<> {
        let first = self.latest.values().flatten().next();
        (self.is_live(Side::Source), first.map(|version| (version.partition, version.offset)))
    }
}

/// How far the copy is known to have got.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Replication {
    /// By the source's partition and the copy's. Records keep their order only along one route.
    pub routes: BTreeMap<(i32, i32), Route>,
    pub partitions: EnumMap<Side, i32>,
    /// Of the keys that agree, how many have the same partition number on both sides, and how many another.
    pub in_same_partition: u64,
    pub in_other_partition: u64,
    /// Every record that a mirror can have read from the source is still there, and is committed.
    pub has_whole_history: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Route {
    /// The offsets of the copy's last record that has the key, the value and the timestamp of one in the source.
    pub last_copied: Option<EnumMap<Side, Offset>>,
    /// For a copy with timestamps of its own: the highest offset of the source whose value is known to have arrived.
    pub last_value: Option<Offset>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Enum)]
pub(crate) enum Difference {
    /// The copy may still catch up.
    Behind,
    /// Live in the copy, where the source has a tombstone.
    NotDeleted,
    /// Live in the copy, where the source has no record.
    NotInSource,
    Missing,
    Wrong,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct DifferingKeys {
    pub count: u64,
    /// How many of them are live in the copy alone.
    pub only_in_copy: u64,
    pub sample: Vec<SampledKey>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct SampledKey {
    pub state: DifferingKey,
    /// `None` where its records have gone since they were read.
    pub key: Option<Vec<u8>>,
    /// What the key holds, where it is more than text.
    pub decoded: Option<String>,
    /// Of each side's live record: its size, or with `--show-values` the value.
    pub values: EnumMap<Side, Option<String>>,
}

impl DifferingKeys {
    pub fn add(&mut self, key: &DifferingKey) {
        self.count += 1;
        self.only_in_copy += u64::from(!key.is_live(Side::Source));
        let at = self.sample.partition_point(|other| other.state.rank() < key.rank());
        if at < SAMPLE {
            self.sample.insert(at, SampledKey { state: key.clone(), ..SampledKey::default() });
            self.sample.truncate(SAMPLE);
        }
    }
}

/// Each key counts once.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Comparison {
    /// Live keys that were seen to agree.
    pub equal: u64,
    pub differing: EnumMap<Difference, DifferingKeys>,
    /// For want of memory, these differing keys were judged by the first read alone.
    pub not_followed: u64,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct SideFacts {
    pub cluster: Cluster,
    pub subject: SelectedTopic,
    /// Of the first read.
    pub counts: Counts,
    pub unread: Vec<Unread>,
    /// A live record that the side's registry could not decode, with its partition.
    pub undecoded: Option<(i32, Undecoded)>,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct MirrorFacts {
    pub sides: EnumMap<Side, SideFacts>,
    pub is_decoded: bool,
    /// Equal bytes then mean equal content, even where they could not be decoded.
    pub shares_registry: bool,
    /// A sampled record that differs has a schema id.
    pub has_schema_ids: bool,
    /// `None` unless both topics were read in full.
    pub comparison: Option<Comparison>,
    pub started_at: Millis,
    pub checked_at: Millis,
}
