//! One topic over time, and its diagnosis from facts of mixed age.
//!
//! `due` says what work it needs next, `results` takes that work in, and `saving` keeps it in `--state-dir`.

mod due;
mod results;
mod saving;

use std::collections::BTreeMap;
use std::sync::Arc;

pub(super) use self::due::{Due, Kind};
use super::expectation::Expectation;
use super::ledger::Ledger;
use super::nudging::Nudge;
use super::replica::{TrackedReplica, Turn};
use super::state::TopicState;
use super::{Config, Freshness, Nudging, Remembered, ScanState, TopicStatus};
use crate::diagnose::{self, Context, ReplicaReport, TopicSnapshot};
use crate::model::{
    BrokerFacts, BrokerId, Code, KeyFacts, LossKind, NotChecked, PacedCommit, Replica, ReplicaFacts,
    SelectedTopic, Severity, TopicFacts, Unread,
};
use crate::observe::{self, Outlook};
use crate::source::Source;
use crate::{Millis, text};

/// A partition, with a broker where all its replicas are read. Otherwise it means whichever replica leads.
pub(super) type Place = (i32, Option<BrokerId>);
pub(super) type BrokersById = BTreeMap<BrokerId, Arc<BrokerFacts>>;

#[derive(Default)]
pub(super) struct TrackedTopic {
    config: Arc<Config>,
    pub subject: SelectedTopic,
    pub replicas: BTreeMap<Place, TrackedReplica>,
    pub failure: Option<String>,
    /// As of the last query.
    pub commits: Vec<PacedCommit>,
    pub nudging: Nudging,
    pub status: Option<Arc<TopicStatus>>,
    /// Why the last save failed.
    save_failure: Option<String>,
    ledger: Ledger,
    state: Option<TopicState>,
    expectation: Expectation,
    /// This field and `not_checked` come from the last comparison of the whole topic.
    keys: KeyFacts,
    not_checked: Vec<NotChecked>,
    comparison: Turn,
    was_compared: bool,
    /// Since when it holds something that has not been compared.
    changed_at: Option<Millis>,
    /// When the agent last retried the things whose end no look shows: a failed disk, a failed registry, and the wait
    /// for an aborted value to go.
    rechecked_at: Option<Millis>,
}

impl TrackedTopic {
    pub fn new(config: &Arc<Config>, subject: SelectedTopic) -> Self {
        let keys = KeyFacts { skipped_lookalikes: !config.check.deep, ..KeyFacts::default() };
        Self { config: Arc::clone(config), subject, keys, ..Self::default() }
    }

    pub fn name(&self) -> &str {
        &self.subject.topic.name
    }

    pub fn place(&self, replica: &Replica) -> Place {
        (replica.partition, self.config.reads_all_replicas(self.name()).then_some(replica.broker))
    }

    pub fn replicas_of(&mut self, partition: i32) -> impl Iterator<Item = &mut TrackedReplica> {
        self.replicas
            .range_mut((partition, None)..=(partition, Some(BrokerId::MAX)))
            .map(|(_, tracked)| tracked)
    }

    /// The figures stay, marked as old.
    pub fn unreachable(&mut self, reason: &str) {
        self.failure = Some(reason.to_owned());
        for ((partition, broker), tracked) in &mut self.replicas {
            let broker = broker.or(tracked.facts.as_ref().map(|facts| facts.replica.broker));
            tracked.monitor.unreachable(Unread { partition: *partition, broker, reason: reason.to_owned() });
        }
    }

    /// A roll that is due and worth a marker, if the topic allows that.
    pub fn nudge(&mut self, source: &dyn Source, brokers: &BrokersById) -> Option<Nudge> {
        let options = self.config.nudge(self.name())?;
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

    /// Those that have been read, by partition and with the leader first.
    fn read_replicas(&self) -> Vec<(&TrackedReplica, &ReplicaFacts)> {
        let read = self.replicas.values().filter_map(|tracked| Some((tracked, tracked.facts.as_ref()?)));
        let mut read = Vec::from_iter(read);
        read.sort_by_key(|(_, facts)| (facts.replica.partition, !facts.replica.is_leader));
        read
    }

    fn facts(&self, brokers: &BrokersById) -> TopicFacts {
        let mut keys = KeyFacts { losses: self.ledger.losses.clone(), ..self.keys.clone() };
        [keys.split.was_surely_missed, keys.lookalike.was_surely_missed] = self.ledger.was_surely_missed;
        TopicFacts {
            subject: self.subject.clone(),
            brokers: brokers.clone(),
            replicas: self.read_replicas().into_iter().map(|(_, facts)| facts.clone()).collect(),
            unread: self.replicas.values().filter_map(TrackedReplica::failure).cloned().collect(),
            keys,
            not_checked: self.not_checked.clone(),
        }
    }

    fn not_checked_now(&self, now: Millis) -> Vec<NotChecked> {
        let mut open =
            Vec::from_iter(observe::unread_followers(&self.subject, &self.config.check_of(self.name())));
        let has_waited = self.changed_at.is_some_and(|at| now - at >= text::millis(self.config.interval));
        if has_waited && self.replicas.len() > 1 {
            let reason =
                "those written since the topic was last compared as a whole wait for the next comparison";
            open.push(NotChecked::new("new keys across partitions", reason).of(self.name()));
        }
        let unverified = self.replicas.values().filter_map(|tracked| tracked.unverified);
        open.extend(unverified.map(|reason| NotChecked::new("lost keys", reason).of(self.name())));
        open.extend(self.state.as_ref().and_then(|state| state.set_aside.clone()));
        open.sort();
        open.dedup();
        open
    }

    pub fn has_horizons(&self) -> bool {
        let mut tombstones =
            self.replicas.values().flat_map(|tracked| &tracked.facts).flat_map(|facts| &facts.tombstones);
        tombstones.any(|group| group.horizon.is_some())
    }

    pub fn diagnose(&mut self, context: &Context<'_>, brokers: &BrokersById) {
        let context = Context { max_stale: self.config.max_stale(self.name()), ..*context };
        for ((partition, _), tracked) in &mut self.replicas {
            tracked.confirm(&self.ledger.partition(*partition).seen, context.now);
        }
        let mut facts = self.facts(brokers);
        facts.not_checked.extend(self.not_checked_now(context.now));
        let commits = if self.has_horizons() { &self.commits[..] } else { &[] };
        let earlier_results = self.expectation.comparison.as_ref().map_or(&[][..], |last| &last.results);
        let mut report =
            diagnose::topic(&context, TopicSnapshot { commits, earlier_results, ..(&facts).into() });
        for replica in &report.replicas {
            let tracked = self.replicas.get_mut(&self.place(&replica.replica));
            if let Some(tracked) = tracked.filter(|tracked| tracked.monitor.is_confirmed()) {
                tracked.monitor.diagnosed(Outlook::of(&report, replica), context.now);
            }
        }
        for (kind, code) in [Code::KeySplit, Code::LookalikeKey].into_iter().enumerate() {
            let is_error =
                report.findings.iter().any(|one| one.code == code && one.severity == Severity::Error);
            self.ledger.was_surely_missed[kind] =
                (self.ledger.was_surely_missed[kind] || is_error) && self.ledger.has_missed_deletes(kind);
        }

        let mut partitions = BTreeMap::<_, Freshness>::new();
        for ((partition, _), tracked) in &self.replicas {
            let own = tracked.freshness();
            partitions.entry(*partition).and_modify(|all| *all = all.worst(own)).or_insert(own);
        }
        let unmet = |why| format!("Cannot compare it with its expected state or absent list: {why}");
        let failure = self.failure.clone().or(self.expectation.failure.as_ref().map(unmet));
        report.complete &= failure.is_none()
            && partitions.values().all(|p| p.state.is_complete())
            && !self.awaits_first_comparison();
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
            verified_passes: self.ledger.verified_passes,
            remembered: self.remembered(),
            comparison: self.expectation.comparison.clone(),
            nudging: self.config.nudge(self.name()).map(|_| self.nudging.clone()),
        }));
    }

    fn remembered(&self) -> Remembered {
        let keys =
            |kind| self.ledger.losses.iter().filter(|loss| loss.kind == kind).map(|loss| loss.keys).sum();
        let (pending_erasures, oldest_pending_erasure) = self.ledger.pending_deletes();
        let runs =
            self.replicas.values().filter_map(TrackedReplica::stable).flat_map(|stable| stable.keys().runs());
        Remembered {
            keys_lost: keys(LossKind::Value),
            keys_resurrected: keys(LossKind::Delete),
            erasures: self.ledger.erasures.clone(),
            pending_erasures,
            oldest_pending_erasure,
            index_bytes: runs.map(|run| run.bytes() as u64).sum(),
        }
    }
}
