//! The findings that speak of one key.

use std::collections::BTreeMap;

use super::assertions::{AssertionReport, Reason};
use super::{Cause, TopicCase, causes, checks};
use crate::keys::ValueKind;
use crate::model::{
    Code, ConflictSample, Finding, KeyAt, KeyFacts, KeyHistory, LatestRecord, TopicFacts, TxnState,
};

/// Takes a history for each replica, what `--absent` makes of the key, and the findings about the whole topic.
pub(super) fn findings(
    whole: &TopicCase<'_>,
    key: &[u8],
    histories: &[KeyHistory],
    absent: &AssertionReport,
    mut findings: Vec<Finding>,
) -> Vec<Finding> {
    let holds_key = |partition| {
        let mut replicas = whole.facts.replicas.iter().zip(histories);
        replicas.any(|(facts, history)| facts.replica.partition == partition && !history.records.is_empty())
    };
    // Of the topic's own findings, only those stay that say that the cleaner cannot work where the key lies.
    findings.retain(|finding| match finding.code {
        Code::UncleanablePartition | Code::CleanerThreadDied | Code::LogDirOffline => {
            finding.partition.is_none_or(holds_key)
        }
        code => code == Code::CorruptBatch,
    });
    let facts = TopicFacts { keys: key_facts(whole.facts, key, histories, absent), ..whole.facts.clone() };
    let topic = TopicCase::new(whole.context, &facts);
    let replicas = topic.replicas();
    findings.extend(checks::of_keys(&topic));
    for (case, history) in replicas.iter().zip(histories) {
        let mut by_cause = BTreeMap::<Cause, (u64, Vec<usize>)>::new();
        for (first, replacing) in &history.replacing {
            let segment = case.facts.segment_of(*first).min(case.facts.segments.len() - 1);
            let (count, segments) = by_cause.entry(Cause::of(case, segment)).or_default();
            *count += replacing;
            segments.push(segment);
        }
        // The topic's own finding tells of damage.
        by_cause.remove(&Cause::CorruptBatch);
        if history.has_undecided {
            by_cause.entry(Cause::of_open_transaction(case)).or_default();
        }
        for (cause, (count, segments)) in by_cause {
            findings.push(causes::of_records(case, cause, &segments, count));
        }
        let latest = history.latest.filter(|_| case.is_primary);
        findings.extend(latest.and_then(|latest| {
            let sample = KeyAt { key: key.to_vec(), offset: latest.offset };
            checks::fake_tombstone::finding(case, latest.kind, 1, &[sample])
        }));
    }
    findings
}

/// What `check` would have found, had the topic held no other key.
fn key_facts(topic: &TopicFacts, key: &[u8], histories: &[KeyHistory], absent: &AssertionReport) -> KeyFacts {
    let (mut everywhere, mut alike) = (Vec::new(), Vec::new());
    for (facts, history) in topic.replicas.iter().zip(histories) {
        for record in
            history.records.iter().filter(|one| one.txn_state == TxnState::Committed && !one.is_superseded)
        {
            let latest = LatestRecord {
                key: record.near_miss.as_ref().map_or(key, |(other, _)| other).to_vec(),
                partition: facts.replica.partition,
                broker: facts.replica.broker,
                offset: record.offset,
                timestamp: record.timestamp,
                live: record.kind != ValueKind::Tombstone,
            };
            alike.extend(topic.is_primary(facts).then(|| latest.clone()));
            everywhere.push(latest);
        }
    }
    let oldest_first = |mut records: Vec<LatestRecord>| {
        records.sort_by_key(|at| (at.timestamp, !at.live, at.offset));
        records
    };
    let (mut found, mut of_key) = (KeyFacts::default(), KeyFacts::default());
    alike.sort_by(|a, b| a.key.cmp(&b.key));
    found.add(&alike, |records| Some(oldest_first(records.to_vec())));
    // A look-alike that is split is another key's finding.
    alike.retain(|record| record.key == key);
    of_key.add(&alike, |records| Some(oldest_first(records.to_vec())));
    found.split = of_key.split;
    let places = absent.erasure.iter().flat_map(|erasure| &erasure.keys).flat_map(|listed| &listed.places);
    for place in places.filter(|place| place.reason == Reason::ReplicaDiverged) {
        let seen = everywhere.iter().filter(|at| at.partition == place.partition && at.key == key).cloned();
        let examples = vec![oldest_first(seen.collect())];
        found.diverged.insert(place.partition, ConflictSample { keys: 1, examples });
    }
    found
}
