//! The findings that speak of one key.

use std::collections::{BTreeMap, BTreeSet};

use super::assertions::{AssertionReport, Reason};
use super::{Cause, TopicCase, causes, checks};
use crate::keys::decode::Layers;
use crate::keys::{Relation, ValueKind};
use crate::model::{
    Code, ConflictSample, Finding, KeyAt, KeyFacts, KeyHistory, KeyRecord, LatestRecord, TopicFacts, TxnState,
};

/// Takes a history for each replica, what `--absent` makes of the key, and the findings about the whole topic.
pub(super) fn findings(
    whole: &TopicCase<'_>,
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
        Code::UncleanablePartition
        | Code::CleanerThreadDied
        | Code::CleanerStartFailed
        | Code::LogDirOffline => finding.partition.is_none_or(holds_key),
        code => code == Code::CorruptBatch,
    });
    let facts = TopicFacts { keys: key_facts(whole.facts, histories, absent), ..whole.facts.clone() };
    let topic = TopicCase::new(whole.context, &facts);
    let replicas = topic.replicas();
    findings.extend(checks::of_keys(&topic));
    for (case, history) in replicas.iter().zip(histories) {
        let mut by_cause = BTreeMap::<Cause, (u64, Vec<usize>)>::new();
        for (first, replacing) in &history.replacing {
            let segment = case.facts.segment_of(*first).min(case.facts.segments.len() - 1);
            let (count, segments) = by_cause.entry(Cause::of(case, segment)).or_default();
            *count += replacing;
            segments.extend((segments.last() != Some(&segment)).then_some(segment));
        }
        // The topic's own finding tells of damage.
        by_cause.remove(&Cause::CorruptBatch);
        if history.has_undecided {
            by_cause.entry(Cause::of_open_transaction(case)).or_default();
        }
        for (cause, (count, segments)) in by_cause {
            findings.push(causes::of_records(case, cause, &segments, count));
        }
        let latest = history.latest.as_ref().filter(|_| case.is_primary);
        findings.extend(latest.and_then(|(key, latest)| {
            let sample = KeyAt { key: key.bytes.clone(), offset: latest.offset };
            checks::fake_tombstone::finding(case, latest.kind, 1, &[sample])
        }));
    }
    findings
}

/// What `check` would have found, had the topic held no other key.
fn key_facts(topic: &TopicFacts, histories: &[KeyHistory], absent: &AssertionReport) -> KeyFacts {
    let (mut found, mut everywhere, mut groups) =
        (KeyFacts::default(), Vec::new(), BTreeMap::<_, Vec<_>>::new());
    let records = || histories.iter().flat_map(|history| &history.records);
    // Each window of an id is a key of its own, with its own look-alikes.
    let is_as_given = |record: &KeyRecord| matches!(record.relation, Relation::Same | Relation::Lookalike(_));
    let as_given: BTreeSet<_> =
        records().filter(|record| is_as_given(record)).map(|record| record.key.form.group).collect();
    for (facts, history) in topic.replicas.iter().zip(histories) {
        let latest =
            history.records.iter().filter(|one| one.txn_state == TxnState::Committed && !one.is_superseded);
        for record in latest.filter(|record| record.relation.is_its_key() || is_as_given(record)) {
            let latest = LatestRecord {
                key: record.key.bytes.clone(),
                partition: facts.replica.partition,
                broker: facts.replica.broker,
                offset: record.offset,
                timestamp: record.timestamp,
                live: record.kind != ValueKind::Tombstone,
            };
            let group = Some(record.key.form.group).filter(|group| !as_given.contains(group));
            groups
                .entry(group)
                .or_default()
                .extend(topic.is_primary(facts).then(|| (latest.clone(), record.relation)));
            if record.key.shown.layers != Layers::default() {
                found.shown_keys.insert(latest.key.clone(), record.key.shown.clone());
            }
            everywhere.push(latest);
        }
    }
    let oldest_first = |mut records: Vec<LatestRecord>| {
        records.sort_by_key(|at| (at.timestamp, !at.live, at.offset));
        records
    };
    let mut of_own_keys = KeyFacts::default();
    for mut alike in groups.into_values() {
        alike.sort_by(|a, b| a.0.key.cmp(&b.0.key));
        // A look-alike that is split is another key's finding.
        let own: Vec<_> =
            alike.iter().filter(|(_, relation)| relation.is_its_key()).map(|(at, _)| at.clone()).collect();
        of_own_keys.add(&own, |records| Some(oldest_first(records.to_vec())));
        found.add(&Vec::from_iter(alike.into_iter().map(|(at, _)| at)), |records| {
            Some(oldest_first(records.to_vec()))
        });
    }
    found.split = of_own_keys.split;
    let places = absent.erasure.iter().flat_map(|erasure| &erasure.keys).flat_map(|listed| &listed.places);
    for place in places.filter(|place| place.reason == Reason::ReplicaDiverged) {
        let is_its = |at: &&LatestRecord| {
            at.partition == place.partition && place.key.as_ref().is_some_and(|key| key.bytes == at.key)
        };
        let seen: Vec<_> = everywhere.iter().filter(is_its).cloned().collect();
        let examples = Vec::from_iter((!seen.is_empty()).then(|| oldest_first(seen)));
        found.diverged.insert(place.partition, ConflictSample { keys: 1, examples });
    }
    found
}
