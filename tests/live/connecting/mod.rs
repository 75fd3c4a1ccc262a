//! Logins, other readers and brokers, and what can go wrong on the way to them.

mod cluster;
mod directory;
mod faults;
#[cfg(feature = "kerberos")]
mod kerberos;
#[cfg(feature = "oidc")]
mod oidc;
mod pasted;
mod portable;
pub mod proxy;
mod readers;
mod secured;
mod security;
mod software;

use crate::support::*;

/// A topic that the cleaner leaves alone, with a segment for every write or two: a scan takes many fetches.
fn many_segments(topic: TopicBuilder) -> Topic {
    let topic = topic.segment_bytes(200).set("min.compaction.lag.ms", 3_600_000).create();
    topic.write_each((0..12).map(|n| put(format!("key-{}", n % 5), format!("value {n:030}"))));
    topic.write([delete("key-0")]);
    topic
}

const MANY_SEGMENTS: Counts =
    Counts { records: 13, live_keys: 4, tombstones: 1, superseded: 8, null_keys: 0 };

/// The counts of a `check --format json` that passed.
#[track_caller]
fn counts(outcome: Outcome) -> Counts {
    let report = outcome.exits(0).json();
    assert_eq!(report["complete"], true, "{report}");
    Counts::reported(&report["topics"][0])
}

/// Asserts exit status 2, with the reason in the report or on standard error.
#[track_caller]
fn refused(outcome: Outcome, reason: &str) -> Outcome {
    let said = format!("{} {}", outcome.stdout, outcome.stderr);
    assert!(
        said.split_whitespace().collect::<Vec<_>>().join(" ").contains(reason),
        "expected {reason:?}: {outcome}"
    );
    outcome.exits(2)
}
