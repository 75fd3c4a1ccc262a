//! The rules that are no cause. Each is a file with its text and its check.

pub(super) mod bloated;
mod conflict;
pub(super) mod corrupt_batch;
pub(super) mod dedupe_buffer_full;
pub(super) mod disk_headroom;
pub(super) mod fake_tombstone;
mod filling;
pub(super) mod hot_keys;
pub(super) mod key_split;
pub(super) mod lookalike_key;
pub(super) mod losses;
pub(super) mod mostly_markers;
pub(super) mod mostly_tombstones;
pub(super) mod no_timestamps;
pub(super) mod null_key;
pub(super) mod replica_diverged;
pub(super) mod retention_deletes_latest;
pub(super) mod stale_too_long;
pub(super) mod tiny_segments;
pub(super) mod tombstones_never_expire;
pub(super) mod unique_keys;

use self::filling::Filling;
use super::{ReplicaCase, TopicCase, TopicReport};
use crate::model::{Clears, Code, Dialect, Finding, Fix, Rule, Severity};
use crate::text;

pub(super) fn findings(
    topic: &TopicCase<'_>,
    replicas: &[ReplicaCase<'_>],
    report: &TopicReport,
) -> Vec<Finding> {
    let all = || replicas.iter();
    // What was written is the same on every replica.
    let primaries = || all().filter(|case| case.is_primary && topic.is_meant_to_compact());
    let mut found: Vec<_> = all().filter_map(corrupt_batch::check).collect();
    found.extend(of_keys(topic));
    found.extend(all().filter_map(stale_too_long::check));
    found.extend(primaries().flat_map(fake_tombstone::check));
    found.extend(primaries().filter_map(null_key::check));
    found.extend(all().filter_map(disk_headroom::check));
    found.extend(all().filter_map(dedupe_buffer_full::check));
    found.extend(retention_deletes_latest::check(topic));
    found.extend(tombstones_never_expire::check(topic));
    found.extend(primaries().filter_map(no_timestamps::check));
    found.extend(unique_keys::check(topic));
    if let Some(filling) = Filling::of(topic, replicas, report) {
        let rules = [
            bloated::check,
            hot_keys::check,
            mostly_tombstones::check,
            mostly_markers::check,
            tiny_segments::check,
        ];
        found.extend(rules.iter().filter_map(|check| check(&filling)));
    }
    found
}

/// The findings that rest on [`crate::model::KeyFacts`] alone.
pub(super) fn of_keys(topic: &TopicCase<'_>) -> Vec<Finding> {
    [
        losses::check(topic),
        replica_diverged::check(topic),
        key_split::check(topic),
        lookalike_key::check(topic),
    ]
    .concat()
}
