//! One topic over time: what to read of it next, and its diagnosis from facts of mixed age.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::expectation::{FileVersions, file_versions};
use super::nudging::Nudge;
use super::plan::{PlannedRead, Read};
use super::replica::TrackedReplica;
use super::{Comparison, Config, Freshness, Nudging, ScanState, TopicStatus};
use crate::diagnose::assertions::Outcome;
use crate::diagnose::{self, Context, ReplicaReport, TopicSnapshot};
use crate::model::{
    BrokerFacts, BrokerId, KeyFacts, NotChecked, PacedCommit, Replica, ReplicaFacts, SelectedTopic,
    TopicFacts, Unread,
};
use crate::observe::Outlook;
use crate::source::Source;
use crate::{Millis, text};

/// Comparing keys reads the unchanged partitions too, so a change to a small part waits this many intervals.
const INTERVALS_BETWEEN_COMPARISONS: Millis = 10;

/// A partition, with a broker where all its replicas are read. Otherwise it means whichever replica leads.
pub(super) type Place = (i32, Option<BrokerId>);
pub(super) type BrokersById = BTreeMap<BrokerId, Arc<BrokerFacts>>;

#[derive(Default)]
pub(super) struct TrackedTopic {
    config: Arc<Config>,
    pub subject: SelectedTopic,
    pub replicas: BTreeMap<Place, TrackedReplica>,
    pub failure: Option<String>,
    pub is_being_read: bool,
    /// As of the last query.
    pub commits: Vec<PacedCommit>,
    pub nudging: Nudging,
    pub status: Option<Arc<TopicStatus>>,
    keys: KeyFacts,
    compared_at: Option<Millis>,
    changed_since_compared: bool,
    not_checked: Vec<NotChecked>,
    /// The last comparison with the topic's expected state or absent list, and why a later one failed.
    comparison: Option<Comparison>,
    comparison_failure: Option<String>,
    /// The versions of the files that the last comparison used.
    files: Option<FileVersions>,
}

impl TrackedTopic {
    pub fn new(config: &Arc<Config>, subject: SelectedTopic) -> Self {
        Self { config: Arc::clone(config), subject, ..Self::default() }
    }

    pub fn name(&self) -> &str {
        &self.subject.topic.name
    }

    pub fn place(&self, replica: &Replica) -> Place {
        (replica.partition, self.config.reads_all_replicas(self.name()).then_some(replica.broker))
    }

    pub fn replicas_of(&mut self, partition: i32) -> impl Iterator<Item = (&Place, &mut TrackedReplica)> {
        self.replicas.range_mut((partition, None)..=(partition, Some(BrokerId::MAX)))
    }

    /// The figures stay, marked as old.
    pub fn unreachable(&mut self, reason: &str) {
        self.failure = Some(reason.to_owned());
        for ((partition, broker), tracked) in &mut self.replicas {
            let broker = broker.or(tracked.facts.as_ref().map(|facts| facts.replica.broker));
            tracked.monitor.unreachable(Unread { partition: *partition, broker, reason: reason.to_owned() });
        }
    }

    /// What to read next, if anything: the partitions that have changed, or all where keys are to be compared.
    pub fn task(&self, now: Millis) -> Option<PlannedRead> {
        let wanted = || self.replicas.iter().filter(|(_, tracked)| tracked.monitor.wants_read());
        let cost = |replicas: &mut dyn Iterator<Item = &TrackedReplica>| {
            replicas.map(TrackedReplica::cost).fold(0, u64::saturating_add)
        };
        let changed_bytes = cost(&mut wanted().map(|(_, tracked)| tracked));
        let is_mostly_changed = changed_bytes > 0 && changed_bytes >= cost(&mut self.replicas.values()) / 2;
        let pause = text::millis(self.config.interval).saturating_mul(INTERVALS_BETWEEN_COMPARISONS);
        let has_waited = self.compared_at.is_none_or(|at| now - at >= pause);
        let wants_whole_topic = match self.config.expectation(self.name()) {
            None => is_mostly_changed || (has_waited && self.changed_since_compared),
            Some(expectation) => {
                // No spot check shows that an aborted value has gone.
                let is_pending =
                    self.comparison.as_ref().is_some_and(|last| last.outcome == Outcome::Pending);
                let may_have_passed = has_waited
                    && is_pending
                    && self.replicas.values().any(|tracked| tracked.monitor.expects_pass());
                let has_changed = wanted().next().is_some() || self.changed_since_compared;
                has_changed || may_have_passed || self.files != Some(file_versions(expectation))
            }
        };
        let partitions: BTreeSet<_> = match wants_whole_topic
            && self.replicas.values().all(|tracked| tracked.monitor.failure().is_none())
        {
            true => self.subject.partitions.iter().copied().collect(),
            false => wanted().map(|((partition, _), _)| *partition).collect(),
        };
        let replicas = || self.replicas.iter().filter(|((partition, _), _)| partitions.contains(partition));
        let tried_at = replicas().map(|(_, tracked)| tracked.tried_at);
        Some(PlannedRead {
            waiting_since: tried_at.min().filter(|_| !self.is_being_read)?,
            cost: cost(&mut replicas().map(|(_, tracked)| tracked)),
            is_whole: partitions.len() == self.subject.partitions.len(),
            subject: SelectedTopic { partitions: partitions.into_iter().collect(), ..self.subject.clone() },
        })
    }

    pub fn read_started(&mut self, task: &PlannedRead, now: Millis) {
        self.is_being_read = true;
        if task.is_whole {
            self.files = self.config.expectation(self.name()).map(file_versions);
        }
        let is_in_task = |partition| task.subject.partitions.binary_search(partition).is_ok();
        let replicas = self.replicas.iter_mut().filter(|((partition, _), _)| is_in_task(partition));
        for (_, tracked) in replicas {
            tracked.tried_at = Some(now);
            tracked.monitor.read_started();
        }
    }

    /// A roll that is due and worth a marker, if the topic allows that.
    pub fn nudge(&mut self, source: &dyn Source, brokers: &BrokersById) -> Option<Nudge> {
        let options = self.config.nudge(self.name()).filter(|_| !self.is_being_read)?;
        let mut facts = self.facts(brokers);
        let is_current = |replica| {
            self.replicas
                .get(&self.place(replica))
                .is_some_and(|tracked| tracked.freshness().state == ScanState::Current)
        };
        let current = facts.replicas.iter().filter(|facts| is_current(&facts.replica));
        facts.replicas = current.map(|facts| ReplicaFacts { confirmed_at: None, ..facts.clone() }).collect();
        self.nudging.plan(&self.config.check.context(source), facts, options)
    }

    pub fn take_read(&mut self, Read { facts: fresh, is_whole, comparison }: Read, now: Millis) {
        match comparison {
            Some(Ok(comparison)) => {
                self.comparison = Some(comparison);
                self.comparison_failure = None;
            }
            Some(Err(reason)) => self.comparison_failure = Some(reason),
            None => {}
        }
        let was_compared = is_whole && fresh.unread.is_empty();
        if was_compared || is_whole && self.compared_at.is_none() {
            self.keys = fresh.keys;
            self.compared_at = Some(now);
            self.not_checked = fresh.not_checked;
        }
        self.changed_since_compared = !was_compared;
        for facts in fresh.replicas {
            if let Some(tracked) = self.replicas.get_mut(&self.place(&facts.replica)) {
                tracked.read(facts);
            }
        }
        for unread in fresh.unread {
            let replicas = self.replicas_of(unread.partition);
            for (_, tracked) in
                replicas.filter(|((_, at), _)| at.zip(unread.broker).is_none_or(|(a, b)| a == b))
            {
                tracked.monitor.read_failed(unread.clone());
            }
        }
    }

    pub fn facts(&self, brokers: &BrokersById) -> TopicFacts {
        let mut replicas: Vec<_> =
            self.replicas.values().filter_map(|tracked| tracked.facts.clone()).collect();
        replicas.sort_by_key(|facts| (facts.replica.partition, !facts.replica.is_leader));
        let mut not_checked = self.not_checked.clone();
        if self.changed_since_compared && self.replicas.len() > 1 {
            let reason =
                "those written since the topic was last read as a whole are compared at its next such read";
            not_checked.push(NotChecked::new("new keys across partitions", reason).of(self.name()));
        }
        TopicFacts {
            subject: self.subject.clone(),
            brokers: brokers.clone(),
            replicas,
            unread: self.replicas.values().filter_map(|tracked| tracked.monitor.failure()).cloned().collect(),
            keys: self.keys.clone(),
            not_checked,
        }
    }

    pub fn has_horizons(&self) -> bool {
        let mut tombstones =
            self.replicas.values().flat_map(|tracked| &tracked.facts).flat_map(|facts| &facts.tombstones);
        tombstones.any(|group| group.horizon.is_some())
    }

    pub fn diagnose(&mut self, context: &Context<'_>, brokers: &BrokersById) {
        let context = Context { max_stale: self.config.max_stale(self.name()), ..*context };
        self.replicas.values_mut().for_each(|tracked| tracked.confirm(context.now));
        let facts = self.facts(brokers);
        let commits = if self.has_horizons() { &self.commits[..] } else { &[] };
        let earlier_results = self.comparison.as_ref().map_or(&[][..], |last| &last.results);
        let mut report =
            diagnose::topic(&context, TopicSnapshot { commits, earlier_results, ..(&facts).into() });
        for replica in &report.replicas {
            let tracked = self.replicas.get_mut(&self.place(&replica.replica));
            if let Some(tracked) = tracked.filter(|tracked| tracked.monitor.is_confirmed()) {
                tracked.monitor.diagnosed(Outlook::of(&report, replica), context.now);
            }
        }

        let mut partitions = BTreeMap::<_, Freshness>::new();
        for ((partition, _), tracked) in &self.replicas {
            let own = tracked.freshness();
            partitions.entry(*partition).and_modify(|all| *all = all.worst(own)).or_insert(own);
        }
        let unmet = |why| format!("Cannot compare it with its expected state or absent list: {why}");
        let failure = self.failure.clone().or(self.comparison_failure.as_ref().map(unmet));
        report.complete &= failure.is_none() && partitions.values().all(|p| p.state.is_complete());
        let free_space = |read: &ReplicaReport| {
            let Replica { partition, broker, .. } = read.replica;
            Some((partition, brokers.get(&broker)?.free_space.get(&(report.name.clone(), partition))?.1))
        };
        let free_bytes = report.primaries().filter_map(free_space).collect();
        self.status = Some(Arc::new(TopicStatus {
            report,
            max_stale: context.max_stale,
            failure,
            partitions,
            free_bytes,
            verified_passes: 0,
            comparison: self.comparison.clone(),
            nudging: self.config.nudge(self.name()).map(|_| self.nudging.clone()),
        }));
    }

    pub fn awaits_first_read(&self) -> bool {
        self.replicas.values().any(|tracked| tracked.freshness().state == ScanState::Queued)
    }
}
