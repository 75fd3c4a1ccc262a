//! One read of a topic, with every assertion watching it, and the verdicts that follow.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use super::absent::{self, ListedKeys, Search};
use super::compacted::{self, Fences};
use super::verdict::{Awaited, Removal, TopicResult, VerifyReport};
use super::{Absent, Assertions, Expect, Outcome, expected};
use crate::collect::diff::Comparer;
use crate::collect::superseded::Fenced;
use crate::diagnose::{ReplicaCase, TopicCase};
use crate::model::{BrokerId, NotChecked, Replica, SelectedTopic, Severity, TopicFacts};
use crate::observe::{self, CheckOptions, CheckReport, Observed, PausedReads};
use crate::scan::{self, Collector};
use crate::source::Source;
use crate::{Millis, Offset};

type Collectors<'a> = (Option<Fenced>, (Option<Comparer<'a>>, Option<ListedKeys<'a>>));

pub(super) struct Verifier<'a> {
    pub source: &'a dyn Source,
    pub options: CheckOptions,
    assertions: &'a Assertions,
    search: Option<&'a Search<'a>>,
    fences: Fences,
    /// By topic, partition and broker: who led when `verify` began.
    first_leaders: HashSet<(Arc<str>, i32, BrokerId)>,
}

fn place(replica: &Replica) -> (Arc<str>, i32, BrokerId) {
    (Arc::clone(&replica.topic), replica.partition, replica.broker)
}

pub(super) struct TopicRead<'a> {
    pub facts: TopicFacts,
    pub verdict: TopicResult,
    pub awaited: Awaited,
    /// What earlier reads showed, and this one may not.
    pub history: History,
    collectors: Vec<<Collectors<'a> as Collector>::Output>,
    paused: PausedReads<Collectors<'a>>,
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
        let fences = Fences::at_present(source, if assertions.compacted.is_some() { subjects } else { &[] });
        let leaders =
            subjects.iter().flat_map(|subject| observe::jobs(source, subject, &CheckOptions::default()));
        let first_leaders = leaders.map(|job| place(&job.replica)).collect();
        Self { source, options: options.clone(), assertions, search, fences, first_leaders }
    }

    pub fn read(&self, subjects: Vec<SelectedTopic>) -> Vec<TopicRead<'a>> {
        let reads =
            observe::observe(self.source, subjects, &self.options, |replica| self.collectors(replica));
        reads.into_iter().map(|read| self.judged(read, History::default())).collect()
    }

    /// Fetches only what is new, but for the replicas that the cleaner has rewritten.
    pub fn read_again(&self, reading: &mut TopicRead<'a>) {
        let mut paused = std::mem::take(&mut reading.paused);
        let rewritten = self.rewritten(reading);
        paused.retain(|read| !rewritten.contains(&read.replica));
        // They grow with the keys, and the next read takes as much again.
        reading.collectors.clear();
        let fresh = observe::resume(self.source, &reading.facts, paused, &self.options, |replica| {
            self.collectors(replica)
        });
        // The last whole read says more than one that the deadline has cut short.
        let is_late = self.options.scan.progress.is_past_deadline(self.source.now());
        if let Some(fresh) = fresh.filter(|fresh| fresh.facts.is_complete() || !is_late) {
            *reading = self.judged(fresh, reading.history);
        }
    }

    /// The replicas in which a pass may have removed or stamped a record that is awaited.
    fn rewritten(&self, reading: &TopicRead<'a>) -> HashSet<Replica> {
        let is_unchanged = |removal: &&Removal| {
            let facts = &reading.facts.replicas[removal.replica];
            let group = facts.tombstones.iter().rfind(|group| group.first_offset <= removal.witness);
            let horizon = group.and_then(|group| group.horizon);
            let record = [(facts.replica.clone(), removal.witness)];
            let is_there = scan::still_there_in(self.source, &record, |_, batch| {
                !removal.is_tombstone || batch.delete_horizon() == horizon
            });
            matches!(is_there[..], [Ok(true)])
        };
        let changed = reading.awaited.removals.iter().filter(|removal| !is_unchanged(removal));
        changed.map(|removal| reading.facts.replicas[removal.replica].replica.clone()).collect()
    }

    fn collectors(&self, replica: &Replica) -> Collectors<'a> {
        let Assertions { compacted, expect, .. } = self.assertions;
        // After an election between two replicas' reads, both or neither may have been read as the leader.
        let is_compared =
            replica.is_leader || !self.options.all_replicas || self.first_leaders.contains(&place(replica));
        let compare = |expect: &'a Expect| {
            Comparer::new(&expect.state, expect.subset, replica.partition, &self.options.scan)
        };
        let comparer = expect.as_ref().filter(|_| is_compared).map(compare);
        (
            compacted.as_ref().map(|_| self.fences.collector(replica)),
            (comparer, self.search.map(ListedKeys::new)),
        )
    }

    fn judged(&self, read: Observed<Collectors<'a>>, history: History) -> TopicRead<'a> {
        let Observed { facts, collectors, paused } = read;
        let (verdict, awaited) = Default::default();
        let mut reading = TopicRead { facts, verdict, awaited, history, collectors, paused };
        self.judge(&mut reading);
        reading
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
                verdict.findings().map(|f| (f.rule.code.into_str(), f.severity)).collect();
            diagnosed
                .findings
                .retain(|f| ours.get(f.rule.code.into_str()).is_none_or(|ours| f.severity > *ours));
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
    /// Whether it can be judged again.
    pub fn has_keys(&self) -> bool {
        self.collectors.len() == self.facts.replicas.len()
    }
}
