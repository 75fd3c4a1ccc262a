//! Reads topics into their facts: the scan, what the brokers say, and the comparisons of keys.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::brokers::Brokers;
use super::conflicts::{self, Fingerprints};
use super::divergence::{self, Digest};
use super::{CheckOptions, Selection, select};
use crate::model::{
    BrokerConfig, BrokerId, Dialect, KeyFacts, NotChecked, OpenTransaction, Replica, ReplicaFacts, Retention,
    SelectedTopic, TopicConfig, TopicFacts, Unread,
};
use crate::scan::{self, Collector, Job, ScanError, ScanOptions};
use crate::source::{Source, SourceError};

/// Small topics share their requests. Their fingerprints are held together, so their offsets are capped.
const WAVE_OFFSETS: u64 = 2_000_000;

pub(crate) struct Observed<O> {
    pub facts: TopicFacts,
    /// One for each of the facts' replicas.
    pub collectors: Vec<O>,
}

/// One result for each subject, in order. What could not be read is in the facts, as unread.
pub(crate) fn observe<O: Collector>(
    source: &dyn Source,
    subjects: Vec<SelectedTopic>,
    options: &CheckOptions,
    make: impl Fn(&Replica) -> O + Sync,
) -> Vec<Observed<O>> {
    let mut brokers = Brokers::default();
    let mut read = |subjects| read_wave(source, subjects, &mut brokers, options, &make);
    let mut observed = Vec::new();
    for wave in waves(source, subjects) {
        let mut wave = read(wave);
        // Partitions that were read before a topic was recreated belong to the old one.
        for at in recreated(source, &wave) {
            let old = &wave[at].facts.subject;
            let some = (old.partitions.len() < old.topic.partitions.len()).then(|| old.partitions.clone());
            let selection =
                Selection { partitions: some.unwrap_or_default(), ..Selection::of(&old.topic.name) };
            let found = select(source, &selection, &options.assume).map(|selected| selected.subjects);
            let again = read(
                found
                    .into_iter()
                    .flatten()
                    .map(|new| SelectedTopic { discovered: old.discovered, ..new })
                    .collect(),
            );
            let is_settled = recreated(source, &again).is_empty();
            match again.into_iter().next().filter(|_| is_settled) {
                Some(again) => wave[at] = again,
                None => wave[at].discard("the topic was deleted or recreated while it was read; try again"),
            }
        }
        observed.extend(wave);
    }
    observed
}

/// Reads some partitions of a topic again, and keeps the rest of its facts.
pub(crate) fn reread(
    source: &dyn Source,
    topic: &mut TopicFacts,
    partitions: &[i32],
    options: &CheckOptions,
) {
    let subject = SelectedTopic { partitions: partitions.to_vec(), ..topic.subject.clone() };
    let options = CheckOptions { compare_keys: false, ..options.clone() };
    let Some(Observed { facts: mut fresh, .. }) = observe(source, vec![subject], &options, |_| ()).pop()
    else {
        return;
    };
    if fresh.subject.topic.id != topic.subject.topic.id {
        let others =
            topic.subject.partitions.iter().filter(|partition| !fresh.subject.partitions.contains(partition));
        fresh
            .unread
            .extend(others.map(|partition| unread(*partition, None, "the topic was recreated; try again")));
        *topic = fresh;
        return;
    }
    topic.replicas.retain(|facts| !partitions.contains(&facts.replica.partition));
    topic.unread.retain(|unread| !partitions.contains(&unread.partition));
    topic.replicas.extend(fresh.replicas);
    topic.replicas.sort_by_key(|facts| order(&facts.replica));
    topic.unread.extend(fresh.unread);
    topic.brokers.extend(fresh.brokers);
}

/// What a scan needs to read a subject's leaders, or all its replicas.
pub(crate) fn jobs(source: &dyn Source, subject: &SelectedTopic, options: &CheckOptions) -> Vec<Job> {
    let config = TopicConfig::new(Dialect::of(source.cluster(), Some(&subject.settings)), &subject.settings);
    let job = |replica| Job {
        replica,
        follows_leader: !options.all_replicas,
        delete_retention: match config.delete_retention {
            Retention::Unknown => Some(0),
            known => known.limit(),
        },
        stale_after: options
            .max_stale
            .or(config.max_lag.limit().map(|lag| lag.saturating_add(options.grace))),
        many_keys: None,
    };
    let mut jobs = Vec::new();
    for partition in
        subject.topic.partitions.iter().filter(|p| subject.partitions.binary_search(&p.index).is_ok())
    {
        let brokers = match options.all_replicas && !partition.replicas.is_empty() {
            true => partition.replicas.clone(),
            false => vec![partition.leader.unwrap_or(-1)],
        };
        jobs.extend(brokers.into_iter().map(|broker| job(subject.topic.replica(partition, broker))));
    }
    jobs
}

fn waves(source: &dyn Source, subjects: Vec<SelectedTopic>) -> Vec<Vec<SelectedTopic>> {
    if subjects.len() == 1 {
        return vec![subjects];
    }
    let leaders = subjects.iter().flat_map(|subject| jobs(source, subject, &CheckOptions::default()));
    let leaders: Vec<_> = leaders.map(|job| job.replica).filter(|replica| replica.broker >= 0).collect();
    let mut offsets = BTreeMap::<&str, u64>::new();
    for (replica, bounds) in leaders.iter().zip(source.bounds(&leaders)) {
        let span = bounds.map_or(0, |bounds| bounds.high_watermark.abs_diff(bounds.log_start));
        *offsets.entry(&replica.topic).or_default() += span.min(WAVE_OFFSETS);
    }
    let (mut waves, mut filled) = (Vec::<Vec<SelectedTopic>>::new(), 0);
    for subject in subjects {
        let size = offsets.get(subject.topic.name.as_str()).copied().unwrap_or(0);
        filled += size;
        match waves.last_mut().filter(|_| filled <= WAVE_OFFSETS) {
            Some(wave) => wave.push(subject),
            None => {
                waves.push(vec![subject]);
                filled = size;
            }
        }
    }
    waves
}

fn read_wave<O: Collector>(
    source: &dyn Source,
    subjects: Vec<SelectedTopic>,
    brokers: &mut Brokers,
    options: &CheckOptions,
    make: &(impl Fn(&Replica) -> O + Sync),
) -> Vec<Observed<O>> {
    let jobs_of: Vec<_> = subjects.iter().map(|subject| jobs(source, subject, options)).collect();
    let mut all_jobs = jobs_of.concat();
    for job in &mut all_jobs {
        job.many_keys = BrokerConfig::new(&brokers.get(source, job.replica.broker, options).0.settings)
            .offset_map_capacity;
    }

    let compared =
        subjects.iter().filter(|s| options.compare_keys && (options.deep || s.partitions.len() > 1));
    let room = conflicts::Room::new(compared.map(|subject| subject.topic.name.as_str()), options);
    let is_replicated = subjects.iter().flat_map(|s| &s.topic.partitions).any(|p| p.replicas.len() > 1);
    let digests = options.compare_keys && options.all_replicas && is_replicated;
    let key_memory =
        (options.scan.key_memory - room.bytes()) / if digests { divergence::MEMORY_FACTOR } else { 1 };
    let collectors =
        |replica: &Replica| (make(replica), (room.fingerprints(replica), digests.then(Digest::default)));
    let results =
        scan::scan(source, &all_jobs, &ScanOptions { key_memory, ..options.scan.clone() }, collectors);

    let mut results = results.into_iter();
    let assemble = |(subject, jobs): (SelectedTopic, Vec<Job>)| {
        let mut facts = empty_facts(subject, options);
        let mut read = Vec::new();
        for (job, result) in jobs.iter().zip(results.by_ref()) {
            match result {
                Ok(scanned) => read.push(scanned),
                Err(scan_error) => facts.unread.push(unread_replica(&job.replica, &scan_error)),
            }
        }
        read.sort_by_key(|scanned| order(&scanned.facts.replica));
        let (collectors, (fingerprints, digests)): (Vec<O>, (Vec<Option<Fingerprints<'_>>>, Vec<_>)) = read
            .into_iter()
            .map(|mut scanned| {
                name_unseen_transactions(source, &mut scanned.facts);
                super::watch::ask_coordinators(source, &mut scanned.facts);
                let (broker, not_checked) = brokers.get(source, scanned.facts.replica.broker, options);
                if facts.brokers.insert(scanned.facts.replica.broker, Arc::clone(broker)).is_none() {
                    facts.not_checked.extend(not_checked.iter().cloned());
                }
                facts.replicas.push(scanned.facts);
                scanned.collector
            })
            .unzip();
        conflicts::find(source, &mut facts, fingerprints, options);
        divergence::find(source, &mut facts, &digests, options);
        Observed { facts, collectors }
    };
    subjects.into_iter().zip(jobs_of).map(assemble).collect()
}

/// A transaction can hold the last stable offset with no batch in sight, as when its records lie below the log
/// start. The broker still knows its producer.
fn name_unseen_transactions(source: &dyn Source, facts: &mut ReplicaFacts) {
    let last_stable = facts.bounds.last_stable;
    let is_seen = facts.open_transactions.first().is_some_and(|open| open.first_offset == last_stable);
    if is_seen || last_stable == facts.bounds.high_watermark {
        return;
    }
    let unseen = source.producers(&facts.replica).unwrap_or_default().into_iter().filter_map(|producer| {
        let first_offset = producer.open_since.filter(|since| *since <= last_stable)?;
        Some(OpenTransaction {
            producer_id: producer.id,
            first_offset,
            claimed_start: producer.last_timestamp,
            open_at: None,
            status: None,
        })
    });
    facts.open_transactions.splice(..0, unseen);
}

fn empty_facts(subject: SelectedTopic, options: &CheckOptions) -> TopicFacts {
    let mut not_checked = Vec::new();
    if !options.all_replicas && subject.topic.partitions.iter().any(|partition| partition.replicas.len() > 1)
    {
        let reason = "each replica is cleaned on its own; --replicas all reads them";
        not_checked.push(NotChecked::new("followers", reason, None));
    }
    if options.compare_keys && !options.deep {
        not_checked.push(NotChecked::new("look-alike keys", "--deep compares them", None));
    }
    let (brokers, keys) = (BTreeMap::new(), KeyFacts::default());
    TopicFacts { subject, brokers, replicas: Vec::new(), unread: Vec::new(), keys, not_checked }
}

/// By partition, with the replica that led last first.
fn order(replica: &Replica) -> impl Ord + use<> {
    let led_in = replica.is_leader.then_some(replica.leader_epoch);
    (replica.partition, std::cmp::Reverse(led_in), replica.broker)
}

fn unread(partition: i32, broker: Option<BrokerId>, reason: &str) -> Unread {
    Unread { partition, broker, reason: reason.to_owned() }
}

pub(super) fn unread_replica(replica: &Replica, scan_error: &ScanError) -> Unread {
    match (replica.broker, scan_error) {
        (..0, ScanError::Source(SourceError::Moved)) => {
            unread(replica.partition, None, "the partition has no leader; start a broker that holds it")
        }
        (broker, _) => unread(replica.partition, (broker >= 0).then_some(broker), &scan_error.to_string()),
    }
}

/// The positions of the topics that are no longer those that were read.
fn recreated<O>(source: &dyn Source, wave: &[Observed<O>]) -> Vec<usize> {
    let names: Vec<_> = wave.iter().map(|observed| observed.facts.name().to_owned()).collect();
    let changed = |(at, now): (usize, Result<crate::model::Topic, SourceError>)| match now {
        Ok(topic) => (topic.id != wave[at].facts.subject.topic.id).then_some(at),
        Err(error) => matches!(error, SourceError::UnknownTopic(_)).then_some(at),
    };
    source.describe(&names).into_iter().enumerate().filter_map(changed).collect()
}

impl<O> Observed<O> {
    fn discard(&mut self, reason: &str) {
        let facts = &mut self.facts;
        facts.unread =
            facts.subject.partitions.iter().map(|partition| unread(*partition, None, reason)).collect();
        (facts.replicas, facts.keys, self.collectors) = (Vec::new(), KeyFacts::default(), Vec::new());
    }
}
