//! `explain`: why one key can still be read. Its status is that of `verify --absent` for a list of one.

pub(crate) mod flags;
pub(crate) mod report;

pub(crate) use crate::collect::key_history::KeyRecord;
use crate::collect::key_history::KeyRecords;
use crate::input::expect::list::KeyList;
use crate::keys::ValueKind;
use crate::model::{
    Clears, Code, ConflictSample, Finding, Fix, KeyConflicts, KeyFacts, LatestRecord, Replica, TopicFacts,
};
use crate::observe::{CheckOptions, CheckReport, Observed, Selection, observe, select, watch_suspects};
use crate::scan::TxnState;
use crate::source::Source;
use crate::verify::Absent;
use crate::verify::absent::{self, KeyPlace, KeyStatus, ListedKeys, Reason, Search};
use crate::{Result, diagnose};

pub(crate) struct Explanation {
    pub key: Vec<u8>,
    pub status: KeyStatus,
    /// What keeps it from being absent, worst first.
    pub places: Vec<KeyPlace>,
    /// What it takes for the values to go. `None` where none is readable.
    pub remedy: Option<(Clears, Vec<Fix>)>,
    /// By replica, then by offset.
    pub records: Vec<(Replica, KeyRecord)>,
    pub unlisted: u64,
    /// Of the one topic, with the findings about this key in place of its own.
    pub check: CheckReport,
}

type Read<'a> = Observed<(ListedKeys<'a>, KeyRecords<'a>)>;

pub(crate) fn explain(
    source: &dyn Source,
    selection: &Selection,
    key: &[u8],
    show_values: bool,
    options: &CheckOptions,
) -> Result<Explanation> {
    let with_retired = source.with_retired_partitions();
    let source = with_retired.as_deref().unwrap_or(source);
    let options = &CheckOptions { compare_keys: false, ..options.clone() };
    let assertion = Absent { list: KeyList::of("the command line", [key])?, require_absent: false };
    let search = Search::new(&assertion.list);
    // Each replica keeps its own values, and a report holds them once more, escaped.
    let most_value_bytes = show_values.then_some(options.scan.key_memory / 16);
    let read = || -> Result<Read<'_>> {
        let (subjects, _) = select(source, selection, &options.assume)?.all_or_error()?;
        Ok(observe(source, subjects, options, |_| {
            (ListedKeys::new(&search), KeyRecords::new(key, most_value_bytes))
        })
        .swap_remove(0))
    };
    let mut topic = read()?;
    let waiting = waiting_replicas(&topic);
    let mut monitor = watch_suspects(source, &[&topic.facts], options, |one| waiting.contains(one)).remove(0);
    if !monitor.moved().is_empty() {
        topic = read()?;
        monitor.read(&topic.facts);
    }
    monitor.annotate(&mut topic.facts);

    let Observed { mut facts, collectors, .. } = topic;
    let context = options.context(source);
    let tracers: Vec<_> = collectors.iter().map(|(tracer, _)| tracer).collect();
    let (mut erasure, verdict) = absent::assess(source, &context, &assertion, &facts, &tracers);
    let unseen = if erasure.complete { KeyStatus::Absent } else { KeyStatus::Unknown };
    let (status, places) =
        erasure.keys.pop().map_or((unseen, Vec::new()), |found| (found.status, found.places));

    let (mut records, mut histories, mut unlisted) = (Vec::new(), Vec::new(), 0);
    for (replica, (_, lister)) in facts.replicas.iter().zip(collectors) {
        let mut listed = Vec::from(lister.records);
        listed.sort_by_key(|record| record.offset);
        records.extend(listed.into_iter().map(|record| (replica.replica.clone(), record)));
        histories.push(lister.history);
        unlisted += lister.unlisted;
        if lister.values_left_out > 0 {
            let reason = "they do not all fit in memory, so only the newest are shown; raise --memory-limit";
            erasure.not_checked.push(crate::model::NotChecked::new(
                "older values",
                reason,
                Some(facts.name()),
            ));
        }
    }
    facts.keys = key_facts(&facts, key, &records, &places);

    let mut check = CheckReport::new(source, options, [&facts], erasure.not_checked);
    let report = &mut check.topics[0];
    report.complete &= erasure.complete;
    report.findings.retain(|finding| bears_on_key(finding, &records));
    report.findings.extend(diagnose::key::findings(&context, &facts, key, &histories));
    let remedy = verdict.findings.into_iter().find(|finding| finding.is(Code::StillReadable));
    let remedy = remedy.map(|finding| (finding.clears, finding.fix));
    Ok(Explanation { key: key.to_vec(), status, places, remedy, records, unlisted, check })
}

/// The replicas in which a record of the key waits for the cleaner, or for a transaction to end.
fn waiting_replicas(topic: &Read<'_>) -> Vec<Replica> {
    let waits = |(listed, records): &(ListedKeys<'_>, KeyRecords<'_>)| {
        let has_aborted_value = listed.traces.values().any(|trace| trace.aborted.value.is_some());
        has_aborted_value || records.history.has_undecided || !records.history.replacing.is_empty()
    };
    let replicas = topic.facts.replicas.iter().zip(&topic.collectors);
    replicas.filter(|(_, collected)| waits(collected)).map(|(facts, _)| facts.replica.clone()).collect()
}

/// Of the topic's own findings, those that say that the cleaner cannot work where the key lies.
fn bears_on_key(finding: &Finding, records: &[(Replica, KeyRecord)]) -> bool {
    let is_here =
        finding.partition.is_none_or(|partition| records.iter().any(|(at, _)| at.partition == partition));
    let is_logged = matches!(
        finding.rule.code,
        Code::UncleanablePartition | Code::CleanerThreadDied | Code::LogDirOffline
    );
    finding.is(Code::CorruptBatch) || (is_logged && is_here)
}

/// What `check` would have found, had the topic held no other key.
fn key_facts(
    facts: &TopicFacts,
    key: &[u8],
    records: &[(Replica, KeyRecord)],
    places: &[KeyPlace],
) -> KeyFacts {
    let sighting = |(replica, record): &(Replica, KeyRecord)| LatestRecord {
        key: record.near_miss.as_ref().map_or(key, |(other, _)| other).to_vec(),
        partition: replica.partition,
        broker: replica.broker,
        offset: record.offset,
        timestamp: record.timestamp,
        live: record.kind != ValueKind::Tombstone,
    };
    let latest =
        records.iter().filter(|(_, record)| record.txn_state == TxnState::Committed && !record.is_superseded);
    let mut everywhere: Vec<_> = latest.map(sighting).collect();
    everywhere.sort_by_key(|at| (at.timestamp, !at.live, at.offset));
    let is_primary = |at: &&LatestRecord| {
        facts.primaries().any(|f| (f.replica.partition, f.replica.broker) == (at.partition, at.broker))
    };
    let alike: Vec<_> = everywhere.iter().filter(is_primary).cloned().collect();
    let same: Vec<_> = alike.iter().filter(|at| at.key == key).cloned().collect();

    let has_forms = alike.iter().any(|at| at.key != alike[0].key);
    let mut found = KeyFacts {
        split: if same.len() > 1 { conflict(same, |_, _| true) } else { KeyConflicts::default() },
        lookalike: if has_forms { conflict(alike, |a, b| a.key != b.key) } else { KeyConflicts::default() },
        ..KeyFacts::default()
    };
    for place in places.iter().filter(|place| place.reason == Reason::ReplicaDiverged) {
        let seen = everywhere
            .iter()
            .filter(|at| at.partition == place.partition && at.key == key)
            .cloned()
            .collect();
        found.diverged.insert(place.partition, ConflictSample { keys: 1, examples: vec![seen] });
    }
    found
}

/// `seen` is oldest first, and `counts` says which pairs are of this kind of clash.
fn conflict(seen: Vec<LatestRecord>, counts: impl Fn(&LatestRecord, &LatestRecord) -> bool) -> KeyConflicts {
    let deleted_later = |(i, value): (usize, &LatestRecord)| {
        value.live && seen[i..].iter().any(|at| !at.live && counts(value, at))
    };
    let missed = seen.iter().enumerate().any(deleted_later);
    let sample = ConflictSample { keys: seen.iter().any(|at| at.live).into(), examples: vec![seen] };
    if missed {
        KeyConflicts { missed: sample, ..KeyConflicts::default() }
    } else {
        KeyConflicts { other: sample, ..KeyConflicts::default() }
    }
}
