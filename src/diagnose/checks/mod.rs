//! The rules that are no cause. Each is a file with its text and its check, and a line in [`ALL`].

mod conflict;
pub(super) mod corrupt_batch;
mod dedupe_buffer_full;
pub(super) mod disk_headroom;
pub(super) mod fake_tombstone;
pub(super) mod key_split;
pub(super) mod lookalike_key;
pub(super) mod no_timestamps;
pub(super) mod null_key;
pub(super) mod replica_diverged;
pub(super) mod retention_deletes_latest;
pub(super) mod stale_too_long;
pub(super) mod tombstones_never_expire;
pub(super) mod unique_keys;

pub(super) use corrupt_batch::{RULE as CORRUPT_BATCH, repair};
pub(super) use fake_tombstone::finding as fake_tombstone;

use super::{ReplicaCase, TopicCase};
use crate::model::Finding;

type Check = fn(&TopicCase<'_>, &[ReplicaCase<'_>]) -> Vec<Finding>;

pub(super) static ALL: &[Check] = &[
    corrupt_batch::check,
    replica_diverged::check,
    key_split::check,
    lookalike_key::check,
    stale_too_long::check,
    fake_tombstone::check,
    null_key::check,
    disk_headroom::check,
    dedupe_buffer_full::check,
    retention_deletes_latest::check,
    tombstones_never_expire::check,
    no_timestamps::check,
    unique_keys::check,
];

/// The findings that rest on [`crate::model::KeyFacts`] alone.
pub(super) fn of_keys(topic: &TopicCase<'_>, replicas: &[ReplicaCase<'_>]) -> Vec<Finding> {
    [replica_diverged::check, key_split::check, lookalike_key::check]
        .map(|check| check(topic, replicas))
        .concat()
}

/// For rules about what was written, which is the same on every replica.
fn primaries<'a>(replicas: &'a [ReplicaCase<'a>]) -> impl Iterator<Item = &'a ReplicaCase<'a>> {
    replicas.iter().filter(|case| case.is_primary && case.topic.is_meant_to_compact())
}
