//! The rules that are no cause. Each is a file with its text and its check, and a line in [`ALL`].

mod conflict;
mod corrupt_batch;
mod dedupe_buffer_full;
mod disk_headroom;
mod fake_tombstone;
mod key_split;
mod lookalike_key;
mod no_timestamps;
mod null_key;
mod replica_diverged;
mod retention_deletes_latest;
mod stale_too_long;
mod tombstones_never_expire;
mod unique_keys;

pub(crate) use key_split::RULE as KEY_SPLIT;
pub(crate) use lookalike_key::RULE as LOOKALIKE_KEY;

pub(super) use corrupt_batch::{RULE as CORRUPT_BATCH, repair};
pub(super) use fake_tombstone::finding as fake_tombstone;

use super::{ReplicaCase, TopicCase};
use crate::model::{Finding, Rule};

type Check = fn(&TopicCase<'_>, &[ReplicaCase<'_>]) -> Vec<Finding>;

pub(super) static ALL: &[(&Rule, Check)] = &[
    (&corrupt_batch::RULE, corrupt_batch::check),
    (&replica_diverged::RULE, replica_diverged::check),
    (&key_split::RULE, key_split::check),
    (&lookalike_key::RULE, lookalike_key::check),
    (&stale_too_long::RULE, stale_too_long::check),
    (&fake_tombstone::RULE, fake_tombstone::check),
    (&null_key::RULE, null_key::check),
    (&disk_headroom::RULE, disk_headroom::check),
    (&dedupe_buffer_full::RULE, dedupe_buffer_full::check),
    (&retention_deletes_latest::RULE, retention_deletes_latest::check),
    (&tombstones_never_expire::RULE, tombstones_never_expire::check),
    (&no_timestamps::RULE, no_timestamps::check),
    (&unique_keys::RULE, unique_keys::check),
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
