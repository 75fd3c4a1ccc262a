//! Reads topics with a collector for each assertion of `verify`.

mod expected;
pub(crate) mod following;
mod leftovers;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use uuid::Uuid;

use super::{CheckOptions, Decoders, Observed, PausedReads, leaders, observe_in_turn, resume};
use crate::collect::diff::Comparer;
use crate::collect::listed_keys::ListedKeys;
use crate::diagnose::TopicSnapshot;
use crate::diagnose::assertions::Removal;
use crate::input::expect::{Assertions, Expect};
use crate::keys::decode::Decoder;
use crate::keys::{Matcher, Relation};
use crate::model::{
    Absent, AbsentFacts, AssertionFacts, BrokerId, CompactedFacts, Fenced, LeftoverRecord,
    MOST_NAMED_AS_UNDECODED, Replica, SelectedTopic, Sightings, TopicFacts, Trace,
};
use crate::source::Source;
use crate::{Offset, scan};

type Collectors<'a> = (Option<Fenced>, (Option<Comparer<'a>>, Option<ListedKeys<'a>>));
/// A partition of a topic, which is another once the topic has been recreated.
type PartitionId = (Arc<str>, Option<Uuid>, i32);

pub(crate) struct Verifier<'a> {
    pub source: &'a dyn Source,
    pub options: &'a CheckOptions,
    assertions: &'a Assertions,
    /// Each partition's high watermark at the start. Later writes do not count, so a busy topic can pass.
    fences: HashMap<PartitionId, Offset>,
    first_leaders: HashMap<PartitionId, BrokerId>,
    decoders: Decoders<'a>,
}

pub(crate) struct TopicRead<'a> {
    pub facts: TopicFacts,
    pub assertions: AssertionFacts<'a>,
    paused: PausedReads<'a, Collectors<'a>>,
}

impl TopicRead<'_> {
    pub fn snapshot(&self) -> TopicSnapshot<'_> {
        TopicSnapshot { assertions: Some(&self.assertions), ..(&self.facts).into() }
    }
}

impl<'a> Verifier<'a> {
    pub fn new(
        source: &'a dyn Source,
        assertions: &'a Assertions,
        options: &'a CheckOptions,
        subjects: &[SelectedTopic],
    ) -> Self {
        let leaders = leaders(subjects);
        let fenced = if assertions.compacted.is_some() { &leaders[..] } else { &[] };
        let bounds = fenced.iter().zip(source.bounds(fenced));
        let fences =
            bounds.filter_map(|(leader, bounds)| Some((id(leader), bounds.ok()?.high_watermark))).collect();
        let first_leaders = leaders.iter().map(|leader| (id(leader), leader.broker)).collect();
        let decoders = Decoders::new(source, subjects, options);
        Self { source, options, assertions, fences, first_leaders, decoders }
    }

    /// `on_read` gets each topic as soon as it is read.
    pub fn read(
        &self,
        subjects: Vec<SelectedTopic>,
        on_read: impl FnMut(&TopicRead<'a>),
    ) -> Vec<TopicRead<'a>> {
        let reads = observe_in_turn(self.source, subjects, self.options, |replica| self.collectors(replica));
        reads.map(|read| self.assemble(read, &AssertionFacts::default())).inspect(on_read).collect()
    }

    /// Fetches only what is new, but for the replicas in which a pass may have removed or stamped an awaited record.
    pub fn read_again(&self, read: &mut TopicRead<'a>, awaited: &[Removal]) {
        let is_unchanged = |removal: &&Removal| {
            let facts = &read.facts.replicas[removal.replica];
            let group = facts.tombstones.iter().rfind(|group| group.first_offset <= removal.witness);
            let horizon = group.and_then(|group| group.horizon);
            let record = [(facts.replica.clone(), removal.witness)];
            let is_there = scan::still_there_in(self.source, &record, |_, batch| {
                !removal.is_tombstone || batch.delete_horizon() == horizon
            });
            matches!(is_there[..], [Ok(true)])
        };
        let changed = awaited.iter().filter(|removal| !is_unchanged(removal));
        let rewritten: HashSet<_> =
            changed.map(|removal| &read.facts.replicas[removal.replica].replica).collect();
        let mut paused = std::mem::take(&mut read.paused);
        paused.retain(|read| !rewritten.contains(&read.replica));
        let fresh =
            resume(self.source, &read.facts, paused, self.options, |replica| self.collectors(replica));
        // The last whole read says more than one that the deadline has cut short.
        let is_late = self.options.budget.progress.is_past_deadline(self.source.now());
        if let Some(fresh) = fresh.filter(|fresh| fresh.facts.is_complete() || !is_late) {
            *read = self.assemble(fresh, &read.assertions);
        }
    }

    fn collectors(&self, replica: &Replica) -> Collectors<'a> {
        let Assertions { compacted, expect, absent, .. } = self.assertions;
        // After an election between two replicas' reads, both or neither may have been read as the leader.
        let led_first = self.first_leaders.get(&id(replica)) == Some(&replica.broker);
        let is_compared = replica.is_leader || !self.options.all_replicas || led_first;
        let compare = |expect: &'a Expect| {
            Comparer::new(expect, self.decoders.of(&replica.topic), replica.partition, &self.options.budget)
        };
        let fenced = Fenced { fence: self.fences.get(&id(replica)).copied(), superseded: 0, last: None };
        let listed = absent.as_ref().map(|absent| ListedKeys::new(absent, self.decoders.of(&replica.topic)));
        (compacted.map(|_| fenced), (expect.as_ref().filter(|_| is_compared).map(compare), listed))
    }

    fn assemble(&self, read: Observed<'a, Collectors<'a>>, earlier: &AssertionFacts<'_>) -> TopicRead<'a> {
        let Observed { facts, outputs, paused } = read;
        let decoder = self.decoders.of(facts.name());
        let (fenced, (states, traces)): (Vec<_>, (Vec<_>, Vec<_>)) = outputs.into_iter().unzip();
        let compacted = self.assertions.compacted.map(|assertion| {
            let by_replica: Vec<_> = fenced.into_iter().flatten().collect();
            let mut replicas = facts.replicas.iter().zip(&by_replica);
            let superseded =
                replicas.find_map(|(read, fenced)| Some((read.replica.partition, fenced.last?.1)));
            let once_superseded = superseded.or_else(|| earlier.compacted.as_ref()?.once_superseded);
            CompactedFacts { assertion, by_replica, once_superseded }
        });
        let expect = self.assertions.expect.as_ref().map(|expect| {
            let mut states: Vec<_> = states.iter().flatten().collect();
            // The replica that led last comes first.
            states.dedup_by_key(|state| state.partition);
            expected::facts(self.source, expect, &decoder, &facts, &states)
        });
        let absent = self.assertions.absent.as_ref().map(|absent| {
            let mut found =
                absent_facts(self.source, absent, &decoder, &facts, traces.into_iter().flatten().collect());
            found.saw_listed_key |= earlier.absent.as_ref().is_some_and(|earlier| earlier.saw_listed_key);
            found
        });
        TopicRead { facts, assertions: AssertionFacts { compacted, expect, absent }, paused }
    }
}

/// Adds what is in the brokers' files, where the source can see those.
pub(crate) fn absent_facts<'a>(
    source: &dyn Source,
    assertion: &'a Absent,
    decoder: &Arc<Decoder<'_>>,
    topic: &TopicFacts,
    mut by_replica: Vec<Sightings>,
) -> AbsentFacts<'a> {
    let (list, mut matcher) = (&assertion.list, Matcher::new(&assertion.list, Arc::clone(decoder)));
    let (mut leftovers, mut unread_files) = leftovers::search(source, topic, matcher.clone());
    if list.is_stored() {
        recall_found(&mut matcher, &mut by_replica, &leftovers);
        // Only now can the look-alikes in them be told apart.
        if leftovers.iter().any(|record| matches!(record.matched.relation, Relation::Lookalike(_))) {
            (leftovers, unread_files) = leftovers::search(source, topic, matcher);
        }
        unread_files.extend(list.failure().and_then(|failure| failure.lines().next().map(str::to_owned)));
    }
    let in_logs = by_replica.iter().flat_map(|one| &one.traces).flat_map(|trace| &trace.matches);
    let saw_listed_key = in_logs
        .chain(leftovers.iter().map(|record| &record.matched))
        .any(|one| one.relation <= Relation::InHeader);
    AbsentFacts { assertion, by_replica, leftovers, unread_files, saw_listed_key }
}

/// Gets from a stored list what the rules need to know of the ids that they will name.
fn recall_found(matcher: &mut Matcher<'_>, by_replica: &mut [Sightings], leftovers: &[LeftoverRecord]) {
    let in_logs = by_replica.iter().flat_map(|one| &one.traces).flat_map(|trace| &trace.matches);
    let found: HashSet<_> =
        in_logs.chain(leftovers.iter().map(|record| &record.matched)).map(|one| one.listed).collect();
    let has_undecoded = by_replica.iter().any(|one| one.undecoded.is_some());
    let others = (0..matcher.list.len()).filter(|number| !found.contains(number));
    let named_as_open = others.take(if has_undecoded { MOST_NAMED_AS_UNDECODED } else { 0 });
    matcher.list.recall(found.iter().copied().chain(named_as_open));
    for Trace { key, matches, .. } in by_replica.iter_mut().flat_map(|one| &mut one.traces) {
        matcher.settle(&key.bytes, key.shown.layers.schema.is_some(), matches);
    }
}

fn id(replica: &Replica) -> PartitionId {
    (Arc::clone(&replica.topic), replica.topic_id, replica.partition)
}
