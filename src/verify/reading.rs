//! One read of a topic, with every assertion watching it, and the verdicts that follow.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use super::absent::{self, ListedKeys, Search};
use super::compacted::{self, Fenced, Fences};
use super::expected::{self, Comparer};
use super::verdict::{Awaited, TopicResult, VerifyReport};
use super::{Absent, Assertions, Outcome};
use crate::diagnose::{ReplicaCase, TopicCase};
use crate::model::{NotChecked, Replica, SelectedTopic, Severity, TopicFacts};
use crate::observe::{self, CheckOptions, CheckReport};
use crate::source::Source;
use crate::{Millis, Offset};

type Collectors<'a> = (Option<Fenced>, (Option<Comparer<'a>>, Option<ListedKeys<'a>>));

pub(super) struct Verifier<'a> {
    pub source: &'a dyn Source,
    pub options: CheckOptions,
    assertions: &'a Assertions,
    search: Option<&'a Search<'a>>,
    fences: Fences,
    /// What each partition's comparison may hold.
    comparer_memory: usize,
}

pub(super) struct TopicRead<'a> {
    pub facts: TopicFacts,
    pub verdict: TopicResult,
    pub awaited: Awaited,
    /// What earlier reads showed, and this one may not.
    pub history: History,
    collectors: Vec<Collectors<'a>>,
}

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct History {
    /// A partition, and the offset of a record that was superseded in it.
    pub superseded: Option<(i32, Offset)>,
    pub saw_listed_key: bool,
}

impl History {
    /// For a read with nothing superseded: whether a record that was has gone, and not by retention.
    pub fn saw_superseded_go(&self, facts: &TopicFacts) -> bool {
        self.superseded.is_some_and(|(partition, offset)| {
            facts
                .primaries()
                .any(|read| read.replica.partition == partition && read.bounds.log_start <= offset)
        })
    }
}

impl<'a> Verifier<'a> {
    pub fn new(
        source: &'a dyn Source,
        assertions: &'a Assertions,
        search: Option<&'a Search<'a>>,
        options: &CheckOptions,
        subjects: &[SelectedTopic],
    ) -> Self {
        let mut options = options.clone();
        let mut comparer_memory = 0;
        if let Some(expect) = &assertions.expect {
            // A file that is too large for the limit is held all the same.
            let all = options.scan.key_memory;
            let spare = all.saturating_sub(expect.state.memory()).max(all / 4);
            let partitions: usize = subjects.iter().map(|subject| subject.partitions.len()).sum();
            // The last quarter is for the values' fingerprints, which take up to 16 bytes a key.
            (options.scan.key_memory, comparer_memory) = (spare / 2, spare / 4 / partitions.max(1));
        }
        let fenced = if assertions.compacted.is_some() { subjects } else { &[] };
        let fences = Fences::at_present(source, fenced);
        Self { source, options, assertions, search, fences, comparer_memory }
    }

    pub fn read(&self, subjects: Vec<SelectedTopic>, history: Option<History>) -> Vec<TopicRead<'a>> {
        let Assertions { compacted, expect, .. } = self.assertions;
        let (fences, search, all_replicas) = (&self.fences, self.search, self.options.all_replicas);
        let memory = self.comparer_memory;
        let place = |replica: &Replica| (Arc::clone(&replica.topic), replica.partition, replica.broker);
        let leaders =
            subjects.iter().flat_map(|subject| observe::jobs(self.source, subject, &CheckOptions::default()));
        let first_leaders: HashSet<_> = leaders.map(|job| place(&job.replica)).collect();
        let collectors = |replica: &Replica| {
            // After an election between two replicas' reads, both or neither may have been read as the leader.
            let is_compared = replica.is_leader || !all_replicas || first_leaders.contains(&place(replica));
            let comparer = expect.as_ref().filter(|_| is_compared);
            let comparer = comparer.map(|expect| Comparer::new(expect, replica.partition, memory));
            (compacted.as_ref().map(|_| fences.collector(replica)), (comparer, search.map(ListedKeys::new)))
        };
        let judged = |read: observe::Observed<Collectors<'a>>| {
            let mut reading = TopicRead {
                facts: read.facts,
                verdict: TopicResult::default(),
                awaited: Awaited::default(),
                history: history.unwrap_or_default(),
                collectors: read.collectors,
            };
            self.judge(&mut reading);
            reading
        };
        observe::observe(self.source, subjects, &self.options, collectors).into_iter().map(judged).collect()
    }

    /// Causes depend on the time and on what was watched, so a reading can be judged again.
    pub fn judge(&self, reading: &mut TopicRead<'a>) {
        let TopicRead { facts, collectors, history, .. } = reading;
        let context = self.options.context(self.source);
        let topic = TopicCase::new(&context, facts);
        let replicas: Vec<ReplicaCase<'_>> =
            facts.replicas.iter().map(|replica| topic.replica(replica)).collect();
        let mut verdict = TopicResult { topic: facts.name().to_owned(), ..TopicResult::default() };
        let mut awaited = Awaited { unseen: !facts.is_complete(), ..Awaited::default() };
        let mut not_checked = Vec::new();

        if let Some(assertion) = &self.assertions.compacted {
            let fenced: Vec<_> = collectors.iter().filter_map(|(fenced, _)| fenced.as_ref()).collect();
            let witnesses = facts.replicas.iter().zip(&fenced);
            let mut witnesses =
                witnesses.filter_map(|(read, fenced)| Some((read.replica.partition, fenced.witness()?)));
            history.superseded = witnesses.next().or(history.superseded);
            verdict.verdicts.push(compacted::judge(
                assertion,
                &topic,
                &replicas,
                &fenced,
                *history,
                &mut awaited,
            ));
        }
        if let Some(assertion) = &self.assertions.expect {
            let mut comparers: Vec<_> =
                collectors.iter().filter_map(|(_, (comparer, _))| comparer.as_ref()).collect();
            // The replica that led last comes first.
            comparers.dedup_by_key(|comparer| comparer.partition);
            let (judged, diff) = expected::judge(self.source, assertion, &topic, &comparers);
            awaited.write |= judged.outcome() != Outcome::Passed;
            verdict.verdicts.push(judged);
            verdict.diff = diff;
        }
        if let Some(assertion) = &self.assertions.absent {
            let tracers: Vec<_> = collectors.iter().filter_map(|(_, (_, tracer))| tracer.as_ref()).collect();
            let mut erasure =
                absent::Erasure::new(self.source, assertion, &topic, &replicas, &tracers, &mut awaited);
            history.saw_listed_key |= erasure.saw_listed_key;
            not_checked = std::mem::take(&mut erasure.not_checked);
            verdict.verdicts.push(absent::judge(assertion, &erasure, &topic, &replicas));
            verdict.erasure = Some(erasure);
        }
        facts.not_checked.extend(not_checked);
        (reading.verdict, reading.awaited) = (verdict, awaited);
    }

    pub fn report(
        &self,
        mut readings: Vec<TopicRead<'a>>,
        not_checked: Vec<NotChecked>,
        started_at: Millis,
    ) -> VerifyReport {
        if let Some(assertion) = &self.assertions.absent {
            note_unmatched_list(assertion, &mut readings);
        }
        let facts = readings.iter().map(|reading| &reading.facts);
        let mut check = CheckReport::new(self.source, &self.options, facts, not_checked);
        if self.assertions.absent.is_some() {
            check.not_checked.retain(|entry| entry.what != "look-alike keys");
        }
        let topics: Vec<_> = readings.into_iter().map(|reading| reading.verdict).collect();
        for (diagnosed, verdict) in check.topics.iter_mut().zip(&topics) {
            // Where an assertion gives a code that `check` gives too, only something worse is worth repeating.
            let ours: BTreeMap<&str, Severity> =
                verdict.findings().map(|f| (f.rule.code, f.severity)).collect();
            diagnosed.findings.retain(|f| ours.get(f.rule.code).is_none_or(|ours| f.severity > *ours));
            diagnosed.findings.splice(..0, verdict.findings().cloned());
        }
        VerifyReport { check, topics, started_at, left_out: Vec::new() }
    }
}

/// Topics may encode one key differently, so a match in one says nothing of a topic that the user named.
/// A pattern finds topics that never held the keys too, so those share one warning, given if no topic matched.
fn note_unmatched_list(assertion: &Absent, readings: &mut [TopicRead<'_>]) {
    let is_unmatched =
        |reading: &TopicRead<'_>| !reading.history.saw_listed_key && reading.facts.is_complete();
    let discovered = readings.iter().filter(|reading| reading.facts.subject.discovered).count();
    let mut owes_shared_warning = readings.iter().all(is_unmatched);
    for TopicRead { facts, verdict, .. } in readings.iter_mut().filter(|reading| is_unmatched(reading)) {
        let is_named = !facts.subject.discovered;
        if is_named || std::mem::take(&mut owes_shared_warning) {
            let topic = (is_named || discovered == 1).then(|| facts.name().to_owned());
            if let Some(verdict) = verdict.verdicts.last_mut() {
                verdict.findings.push(absent::no_key_matched(assertion, topic));
            }
        } else {
            let reason = "no record has any listed key; name a topic with -t to be warned of that";
            facts.not_checked.push(NotChecked::new("the key encoding", reason, Some(facts.name())));
        }
    }
}

impl TopicRead<'_> {
    /// Frees what grows with the keys, before the next read takes as much again.
    pub fn forget_keys(&mut self) {
        self.collectors.clear();
    }

    /// Whether it can be judged again.
    pub fn has_keys(&self) -> bool {
        self.collectors.len() == self.facts.replicas.len()
    }
}
