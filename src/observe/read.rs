//! Reads topics into their facts: the scan, what the brokers say, and the comparisons of keys.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use super::brokers::Brokers;
use super::{CheckOptions, Decoders, Selection, conflicts, decoders, divergence, select};
use crate::collect::digest::Digester;
use crate::collect::fingerprints::Fingerprinter;
use crate::diagnose::Keys;
use crate::keys::decode::Decoder;
use crate::model::{
    BrokerConfig, BrokerId, Dialect, KeyFacts, NotChecked, OpenTransaction, Replica, ReplicaFacts, Retention,
    SelectedTopic, TopicConfig, TopicFacts, Unread,
};
use crate::scan::{self, Collector, Job, Paused, ScanError, Scanned};
use crate::source::{Source, SourceError};

/// Small topics share their requests. Their fingerprints are held together, so their offsets are capped.
const WAVE_OFFSETS: u64 = 2_000_000;
/// However small they are, each replica has its own counters until its wave ends.
const WAVE_REPLICAS: u64 = 2_000;

/// The caller's collector, and those that compare keys across partitions and replicas.
type WithComparisons<'a, C> = (C, (Option<Fingerprinter<'a>>, Option<Digester>));
pub(crate) type PausedReads<'a, C> = Vec<Paused<WithComparisons<'a, C>>>;

pub(crate) struct Observed<'a, C: Collector> {
    pub facts: TopicFacts,
    /// One for each of the facts' replicas.
    pub outputs: Vec<C::Output>,
    pub paused: PausedReads<'a, C>,
}

/// One result for each topic, in order. What could not be read is in the facts, as unread.
pub(crate) fn observe<'a, C: Collector>(
    source: &'a dyn Source,
    topics: Vec<SelectedTopic>,
    options: &CheckOptions,
    collect: impl Fn(&Replica) -> C + Sync,
) -> Vec<Observed<'a, C>> {
    observe_in_turn(source, topics, options, collect).collect()
}

/// The same, with each result as soon as it is there.
pub(crate) fn observe_in_turn<'a, C: Collector>(
    source: &'a dyn Source,
    topics: Vec<SelectedTopic>,
    options: &CheckOptions,
    collect: impl Fn(&Replica) -> C + Sync,
) -> impl Iterator<Item = Observed<'a, C>> {
    let mut reader = TopicReader { source, options: options.clone(), collect, brokers: Brokers::default() };
    waves(source, topics).into_iter().flat_map(move |wave| reader.read_settled(wave, Vec::new()))
}

/// Reads a topic again, with its present leaders and settings. Replicas in `paused` are read on from there.
///
/// Comparing keys across partitions and replicas would fetch everything again, so the earlier comparison stands.
pub(crate) fn resume<'a, C: Collector>(
    source: &'a dyn Source,
    earlier: &TopicFacts,
    mut paused: PausedReads<'a, C>,
    options: &CheckOptions,
    collect: impl Fn(&Replica) -> C + Sync,
) -> Option<Observed<'a, C>> {
    let topic = select_again(source, &earlier.subject, options).unwrap_or_else(|| earlier.subject.clone());
    let keeps_comparison =
        !paused.is_empty() && earlier.is_complete() && topic.topic.id == earlier.subject.topic.id;
    paused.retain(|_| keeps_comparison);
    paused
        .iter_mut()
        .filter_map(Paused::collector_mut)
        .for_each(|(_, comparisons)| *comparisons = (None, None));
    let this_read =
        CheckOptions { compare_keys: options.compare_keys && !keeps_comparison, ..options.clone() };
    let mut reader = TopicReader { source, options: this_read, collect, brokers: Brokers::default() };
    let mut read = reader.read_settled(vec![topic], paused).pop()?;
    if keeps_comparison && options.compare_keys {
        read.facts.keys = earlier.keys.clone();
        if read.facts.replicas.len() > 1 {
            let reason = "only those of the first read were compared; run again without --wait";
            read.facts
                .not_checked
                .push(NotChecked::new("new keys across partitions", reason).of(earlier.name()));
        }
    }
    Some(read)
}

fn select_again(source: &dyn Source, old: &SelectedTopic, options: &CheckOptions) -> Option<SelectedTopic> {
    let some = (old.partitions.len() < old.topic.partitions.len()).then(|| old.partitions.clone());
    let selection = Selection { partitions: some.unwrap_or_default(), ..Selection::of(&old.topic.name) };
    let new = select(source, &selection, &options.assume).ok()?.subjects.pop()?;
    Some(SelectedTopic { discovered: old.discovered, ..new })
}

/// Reads some partitions of a topic again, and keeps the rest of its facts.
pub(crate) fn reread(
    source: &dyn Source,
    topic: &mut TopicFacts,
    partitions: &[i32],
    options: &CheckOptions,
) {
    let subject = SelectedTopic { partitions: partitions.to_vec(), ..topic.subject.clone() };
    let options = CheckOptions { compare_keys: false, is_resumable: false, ..options.clone() };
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
        finds_active: true,
        pauses: options.is_resumable,
        following: None,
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

/// Of the selected partitions that have one.
pub(crate) fn leaders(subjects: &[SelectedTopic]) -> Vec<Replica> {
    let of_topic = |SelectedTopic { topic, partitions, .. }: &SelectedTopic| -> Vec<_> {
        let selected =
            topic.partitions.iter().filter(|partition| partitions.binary_search(&partition.index).is_ok());
        selected.filter_map(|partition| topic.leader(partition)).collect()
    };
    subjects.iter().flat_map(of_topic).collect()
}

fn waves(source: &dyn Source, subjects: Vec<SelectedTopic>) -> Vec<Vec<SelectedTopic>> {
    if subjects.len() == 1 {
        return vec![subjects];
    }
    let leaders = leaders(&subjects);
    let mut offsets = BTreeMap::<&str, u64>::new();
    for (replica, bounds) in leaders.iter().zip(source.bounds(&leaders)) {
        let span = bounds.map_or(0, |bounds| bounds.high_watermark.abs_diff(bounds.log_start));
        *offsets.entry(&replica.topic).or_default() += span.clamp(WAVE_OFFSETS / WAVE_REPLICAS, WAVE_OFFSETS);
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

struct TopicReader<'a, F> {
    source: &'a dyn Source,
    options: CheckOptions,
    collect: F,
    brokers: Brokers,
}

impl<'a, C: Collector, F: Fn(&Replica) -> C + Sync> TopicReader<'a, F> {
    /// Partitions that were read before a topic was recreated belong to the old one, so such a topic is read again.
    fn read_settled(
        &mut self,
        topics: Vec<SelectedTopic>,
        paused: PausedReads<'a, C>,
    ) -> Vec<Observed<'a, C>> {
        let mut wave = self.read(topics, paused);
        for at in recreated(self.source, &wave) {
            let new = select_again(self.source, &wave[at].facts.subject, &self.options);
            let mut again = self.read(new.into_iter().collect(), Vec::new());
            let is_settled = recreated(self.source, &again).is_empty();
            match again.pop().filter(|_| is_settled) {
                Some(again) => wave[at] = again,
                None => wave[at].discard("the topic was deleted or recreated while it was read; try again"),
            }
        }
        wave
    }

    fn read(&mut self, topics: Vec<SelectedTopic>, paused: PausedReads<'a, C>) -> Vec<Observed<'a, C>> {
        let (source, options) = (self.source, &self.options.clone());
        let jobs_of: Vec<_> = topics.iter().map(|topic| jobs(source, topic, options)).collect();
        let mut all_jobs = jobs_of.concat();
        for job in &mut all_jobs {
            let (broker, _) = self.brokers.get(source, job.replica.broker, options);
            job.many_keys = BrokerConfig::new(&broker.settings).offset_map_capacity;
        }
        let compared = topics
            .iter()
            .filter(|topic| options.compare_keys && (options.deep || topic.partitions.len() > 1));
        let compared: HashSet<_> = compared.map(|topic| topic.topic.name.clone()).collect();
        let is_replicated =
            topics.iter().flat_map(|topic| &topic.topic.partitions).any(|p| p.replicas.len() > 1);
        let digested =
            if options.compare_keys && options.all_replicas && is_replicated { &all_jobs[..] } else { &[] };
        let ranges = divergence::common_ranges(source, digested);
        let (collect, decoders) = (&self.collect, Decoders::new(source, &topics, options));
        let collect = |replica: &Replica| {
            let decoder = options.deep.then(|| decoders.of(&replica.topic));
            let prints =
                compared.contains(&*replica.topic).then(|| Fingerprinter::new(&options.budget, decoder));
            let digest =
                ranges.get(&(Arc::clone(&replica.topic), replica.partition)).cloned().map(Digester::new);
            (collect(replica), (prints, digest))
        };
        let mut results = scan::resume(source, &all_jobs, &options.budget, collect, paused).into_iter();
        let assemble = |(topic, jobs): (SelectedTopic, Vec<Job>)| {
            let decoder = decoders.of(&topic.topic.name);
            self.assemble(topic, &decoder, jobs.iter().zip(results.by_ref()))
        };
        topics.into_iter().zip(jobs_of).map(assemble).collect()
    }

    fn assemble<'j>(
        &mut self,
        subject: SelectedTopic,
        decoder: &Decoder<'_>,
        results: impl Iterator<Item = (&'j Job, Result<Scanned<WithComparisons<'a, C>>, ScanError>)>,
    ) -> Observed<'a, C> {
        let (source, options) = (self.source, &self.options);
        let mut facts = TopicFacts {
            not_checked: Vec::from_iter(unread_followers(&subject, options)),
            subject,
            brokers: BTreeMap::new(),
            replicas: Vec::new(),
            unread: Vec::new(),
            keys: KeyFacts {
                skipped_lookalikes: options.compare_keys && !options.deep,
                ..KeyFacts::default()
            },
        };
        let mut read = Vec::new();
        for (job, result) in results {
            match result {
                Ok(scanned) => read.push(scanned),
                Err(error) => facts.unread.push(unread_replica(&job.replica, &error)),
            }
        }
        read.sort_by_key(|scanned| order(&scanned.facts.replica));
        let (mut outputs, mut paused, mut fingerprints, mut digests) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for mut scanned in read {
            name_unseen_transactions(source, &mut scanned.facts);
            super::watch::ask_coordinators(source, &mut scanned.facts);
            let (broker, not_checked) = self.brokers.get(source, scanned.facts.replica.broker, options);
            if facts.brokers.insert(scanned.facts.replica.broker, Arc::clone(broker)).is_none() {
                facts.not_checked.extend(not_checked.iter().cloned());
            }
            let (output, (prints, digest)) = scanned.output;
            facts.replicas.push(scanned.facts);
            outputs.push(output);
            paused.extend(scanned.paused);
            fingerprints.extend(prints);
            digests.extend(digest);
        }
        conflicts::find(source, &mut facts, fingerprints, decoder, options);
        divergence::find(source, &mut facts, digests, options);
        if options.keys == Keys::Shown || options.deep {
            decoders::show_samples(decoder, &mut facts, options.deep && options.compare_keys);
        }
        Observed { facts, outputs, paused }
    }
}

/// A transaction can hold the last stable offset with no batch in sight, as when its records lie below the log
/// start. The broker still knows its producer.
pub(super) fn name_unseen_transactions(source: &dyn Source, facts: &mut ReplicaFacts) {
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

pub(crate) fn unread_followers(subject: &SelectedTopic, options: &CheckOptions) -> Option<NotChecked> {
    let has_followers = subject.topic.partitions.iter().any(|partition| partition.replicas.len() > 1);
    let reason = "each replica is cleaned on its own; --replicas all reads them";
    (has_followers && !options.all_replicas).then(|| NotChecked::new("followers", reason))
}

/// By partition, with the replica that led last first.
fn order(replica: &Replica) -> impl Ord + use<> {
    let led_in = replica.is_leader.then_some(replica.leader_epoch);
    (replica.partition, std::cmp::Reverse(led_in), replica.broker)
}

fn unread(partition: i32, broker: Option<BrokerId>, reason: &str) -> Unread {
    Unread { partition, broker, reason: reason.to_owned() }
}

pub(crate) fn unread_replica(replica: &Replica, scan_error: &ScanError) -> Unread {
    match (replica.broker, scan_error) {
        (..0, ScanError::Source(SourceError::Moved)) => {
            unread(replica.partition, None, "the partition has no leader; start a broker that holds it")
        }
        (broker, _) => unread(replica.partition, (broker >= 0).then_some(broker), &scan_error.to_string()),
    }
}

/// The positions of the topics that are no longer those that were read.
fn recreated<C: Collector>(source: &dyn Source, wave: &[Observed<'_, C>]) -> Vec<usize> {
    let names: Vec<_> = wave.iter().map(|observed| observed.facts.name().to_owned()).collect();
    let changed = |(at, now): (usize, Result<crate::model::Topic, SourceError>)| match now {
        Ok(topic) => (topic.id != wave[at].facts.subject.topic.id).then_some(at),
        Err(error) => matches!(error, SourceError::UnknownTopic(_)).then_some(at),
    };
    source.describe(&names).into_iter().enumerate().filter_map(changed).collect()
}

impl<C: Collector> Observed<'_, C> {
    fn discard(&mut self, reason: &str) {
        let facts = &mut self.facts;
        facts.unread =
            facts.subject.partitions.iter().map(|partition| unread(*partition, None, reason)).collect();
        facts.replicas.clear();
        facts.keys = KeyFacts::default();
        self.outputs.clear();
        self.paused.clear();
    }
}
