//! `explain`: why one key can still be read. Its status is that of `verify --absent` for a list of one.

pub(super) mod everywhere;
pub(crate) mod flags;
mod report;

use crate::Result;
use crate::collect::key_history::KeyRecords;
use crate::collect::listed_keys::ListedKeys;
use crate::diagnose::assertions::{KeyPlace, KeyStatus};
use crate::diagnose::{Diagnosis, TopicSnapshot, diagnose};

use crate::model::{
    Absent, AssertionFacts, Code, Finding, KeyHistory, KeyRecord, NotChecked, Replica, Sightings,
};
use crate::observe::assertions::absent_facts;
use crate::observe::{CheckOptions, Decoders, Selection, observe, select, watch_suspects};
use crate::source::Source;

pub(crate) struct Explanation {
    pub key: Vec<u8>,
    pub status: KeyStatus,
    /// The places that keep the key from being absent, worst first.
    pub places: Vec<KeyPlace>,
    /// Says what it takes for the values to go, or for a doubt to be settled.
    pub remedy: Option<Finding>,
    /// By replica, then by offset.
    pub records: Vec<(Replica, KeyRecord)>,
    pub unlisted: u64,
    /// The diagnosis of the topic, with the findings about this key in place of the topic's own.
    pub check: Diagnosis,
}

/// `assertion` must list exactly one key, and `selection` must name exactly one topic.
pub(crate) fn explain(
    source: &dyn Source,
    selection: &Selection,
    assertion: &Absent,
    show_values: bool,
    options: &CheckOptions,
) -> Result<Explanation> {
    let with_retired = source.with_retired_partitions();
    let source = with_retired.as_deref().unwrap_or(source);
    let options = &CheckOptions { compare_keys: false, ..options.clone() };
    let select = || Ok::<_, crate::Error>(select(source, selection, &options.assume)?.all_or_error()?.0);
    let subjects = select()?;
    let decoder = Decoders::new(source, &subjects, options).of(&subjects[0].topic.name);
    // Each replica, and each thread that counts one, keeps its own values. A report holds them once more, escaped.
    let most_value_bytes = show_values.then_some(options.budget.key_memory / 16 / options.budget.threads);
    let collect =
        |_: &Replica| KeyRecords::new(ListedKeys::new(assertion, decoder.clone()), most_value_bytes);
    let read = |subjects| observe(source, subjects, options, collect).swap_remove(0);
    let mut topic = read(subjects);
    let waiting = topic.facts.replicas.iter().zip(&topic.outputs).filter(|(_, output)| is_waiting(output));
    let waiting: Vec<_> = waiting.map(|(facts, _)| &facts.replica).collect();
    let mut monitor =
        watch_suspects(source, &[&topic.facts], options, |one| waiting.contains(&one)).remove(0);
    if !monitor.moved().is_empty() {
        topic = read(select()?);
        monitor.read(&topic.facts);
    }
    monitor.annotate(&mut topic.facts);

    let (facts, (traces, histories)): (_, (_, Vec<_>)) = (topic.facts, topic.outputs.into_iter().unzip());
    let absent = Some(absent_facts(source, assertion, &decoder, &facts, traces));
    let assertions = AssertionFacts { absent, ..AssertionFacts::default() };
    let snapshot = TopicSnapshot { assertions: Some(&assertions), key: Some(&histories), ..(&facts).into() };
    let reason = "they do not all fit in memory, so only the newest are shown; raise --memory-limit";
    let lacks_values = histories.iter().any(|history| history.values_left_out > 0);
    let not_checked = lacks_values.then(|| NotChecked::new("older values", reason).of(facts.name()));
    let check = diagnose(options.snapshot(source, [snapshot], Vec::from_iter(not_checked)));

    let judged = &check.topics[0].assertions;
    let found = judged.erasure.as_ref().and_then(|erasure| erasure.keys.first());
    let unseen = if check.is_complete() { KeyStatus::Absent } else { KeyStatus::Unknown };
    let (status, places) = found.map_or((unseen, Vec::new()), |found| (found.status, found.places.clone()));
    let remedy = judged
        .findings()
        .find(|finding| {
            matches!(finding.code, Code::StillReadable | Code::UndecodedKeys)
                || (finding.code == Code::PartOfKey && status == KeyStatus::Unknown)
        })
        .cloned();
    let unlisted = histories.iter().map(|history| history.unlisted).sum();
    let records = facts.replicas.iter().zip(histories).flat_map(|(facts, history)| {
        history.records.into_iter().map(|record| (facts.replica.clone(), record))
    });
    Ok(Explanation {
        key: assertion.list.key(0).to_vec(),
        status,
        places,
        remedy,
        records: records.collect(),
        unlisted,
        check,
    })
}

/// Whether a record of the key waits for the cleaner, or for a transaction to end.
fn is_waiting((sightings, history): &(Sightings, KeyHistory)) -> bool {
    sightings.traces.iter().any(|trace| trace.aborted.value.is_some())
        || history.has_undecided
        || !history.replacing.is_empty()
}
