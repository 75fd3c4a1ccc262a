//! What a topic needs next, by what each round has seen of it.

use std::sync::Arc;

use super::{BrokersById, Place, TrackedTopic};
use crate::agent::ScanState;
use crate::agent::comparing::Comparing;
use crate::agent::plan::{LastRead, Work};
use crate::agent::replica::{Sighting, TrackedReplica};
use crate::diagnose::assertions::Outcome;
use crate::model::{BrokerConfig, Dialect, Replica, Storage, TopicConfig, Visibility};
use crate::observe;
use crate::observe::following::ReplicaRead;
use crate::scan::{Following, Job, RunStore, Stretch};
use crate::source::{Metered, Source};
use crate::{Millis, text};

/// Comparisons start at least this many times the last one's duration apart, but that pause is never longer than
/// [`MOST_INTERVALS_BETWEEN_COMPARISONS`] intervals.
const PAUSE_PER_COMPARISON: Millis = 20;
const MOST_INTERVALS_BETWEEN_COMPARISONS: Millis = 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::agent) enum Kind {
    Tail,
    Whole,
    /// A comparison from what is remembered.
    Merge,
    /// A comparison that reads the whole topic.
    Reread,
}

/// Work that a topic is waiting for.
pub(in crate::agent) struct Due {
    pub topic: String,
    pub kind: Kind,
    /// The replicas, each with the bytes that its read would fetch. Those that have waited longest come first, and then
    /// the smallest.
    pub places: Vec<(Place, u64)>,
    /// `None` comes first: it has never been tried.
    pub waiting_since: Option<Millis>,
    pub last: LastRead,
}

impl Due {
    pub fn cost(&self) -> u64 {
        self.places.iter().map(|(_, cost)| *cost).fold(0, u64::saturating_add)
    }
}

impl TrackedTopic {
    /// Brings the list of replicas up to date. Gives each as it is pinned now, in the order of [`Self::replicas`].
    pub fn pin_replicas(&mut self, source: &dyn Source) -> Vec<Replica> {
        let jobs = observe::jobs(source, &self.subject, &self.config.check_of(self.name()));
        let mut pinned: Vec<_> =
            jobs.into_iter().map(|job| (self.place(&job.replica), job.replica)).collect();
        pinned.sort_by_key(|(place, _)| *place);
        self.replicas.retain(|place, _| pinned.binary_search_by_key(place, |(own, _)| *own).is_ok());
        for (place, _) in &pinned {
            self.replicas.entry(*place).or_insert_with(|| {
                let mut tracked = TrackedReplica::default();
                tracked.monitor.restore(self.ledger.replica(*place).timers);
                tracked
            });
        }
        pinned.into_iter().map(|(_, replica)| replica).collect()
    }

    /// Follows the look at the replicas that were pinned. An expectation may keep `memory` bytes.
    pub fn looked(&mut self, source: &Metered, pinned: &[Replica], brokers: &BrokersById, memory: usize) {
        let (now, dialect) = (source.now(), Dialect::of(source.cluster(), Some(&self.subject.settings)));
        let settings = TopicConfig::new(dialect, &self.subject.settings);
        let sizes_count_batches = matches!(dialect, Dialect::Kafka { .. })
            && source.cluster().visibility == Visibility::Batches
            && settings.storage == Storage::Local;
        for (replica, tracked) in pinned.iter().zip(self.replicas.values_mut()) {
            let sizes = brokers.get(&replica.broker).and_then(|broker| broker.sizes.get(&*replica.topic));
            let size = sizes
                .and_then(|sizes| sizes.get(&replica.partition))
                .copied()
                .filter(|_| sizes_count_batches);
            tracked.looked(Sighting { replica, may_delete: settings.deletes() != Some(false), size, now });
        }
        let has_waited = now - *self.rechecked_at.get_or_insert(now) >= self.longest_pause();
        if has_waited {
            self.rechecked_at = Some(now);
            self.retry_disk();
        }
        self.refresh_expectation(source, memory, has_waited);
    }

    fn refresh_expectation(&mut self, source: &Metered, memory: usize, has_waited: bool) {
        let (config, now) = (Arc::clone(&self.config), source.now());
        let Some(files) = config.expectation(self.name()) else { return };
        let followed = self.expectation.followed.as_ref();
        if has_waited && followed.is_some_and(|followed| followed.lacked_a_schema(self.name())) {
            self.expectation.load_again();
        }
        if self.expectation.refresh(files, source, &self.subject, config.check_of(self.name()), memory) {
            self.changed_at.get_or_insert(now);
        }
        // No spot check shows that an aborted value has gone.
        let is_pending =
            self.expectation.comparison.as_ref().is_some_and(|last| last.outcome == Outcome::Pending);
        for tracked in self.replicas.values_mut() {
            let is_covered = self
                .expectation
                .followed
                .as_ref()
                .zip(tracked.stable())
                .is_none_or(|(all, one)| all.covers(one));
            tracked.doubts.is_outdated |=
                !is_covered || (has_waited && is_pending && tracked.monitor.expects_pass());
        }
    }

    pub fn due(&self, bytes_per_second: f64, now: Millis) -> impl Iterator<Item = Due> + use<> {
        let tails = self.due_of(Kind::Tail, |tracked| tracked.wants_tail(bytes_per_second, now));
        let wholes = self.due_of(Kind::Whole, TrackedReplica::wants_whole);
        [tails, wholes, self.comparison_due(now)].into_iter().flatten()
    }

    fn due_of(&self, kind: Kind, is_wanted: impl Fn(&TrackedReplica) -> bool) -> Option<Due> {
        let wanted =
            self.replicas.iter().filter(|(_, tracked)| is_wanted(tracked)).map(|(place, tracked)| {
                let turn = if kind == Kind::Tail { &tracked.tail } else { &tracked.whole };
                (turn.started_at, tracked.cost(kind == Kind::Tail), *place, turn.last)
            });
        let mut wanted = Vec::from_iter(wanted.filter(|_| self.failure.is_none()));
        wanted.sort();
        Some(Due {
            waiting_since: wanted.first()?.0,
            last: wanted.iter().map(|(.., last)| *last).max()?,
            places: wanted.into_iter().map(|(_, cost, place, _)| (place, cost)).collect(),
            topic: self.name().to_owned(),
            kind,
        })
    }

    fn comparison_due(&self, now: Millis) -> Option<Due> {
        let last = &self.comparison;
        let pause = last.last.took.saturating_mul(PAUSE_PER_COMPARISON).min(self.longest_pause());
        // One that failed waits for the next round.
        let pause = if last.last.is_unfinished { text::millis(self.config.interval) } else { pause };
        let has_waited = last.started_at.is_none_or(|at| now - at >= pause);
        if last.is_under_way || !has_waited || self.changed_at.is_none() || !self.needs_comparison() {
            return None;
        }
        let reads_again = self.config.check.deep
            || self.expectation.is_too_large
            || self
                .replicas
                .values()
                .any(|tracked| tracked.memory.is_none() && tracked.disk_failure.is_some());
        let is_sound = |tracked: &TrackedReplica| {
            let is_whole = tracked.stable().is_some_and(|stable| stable.unsure_below.is_none());
            tracked.facts.is_some()
                && if reads_again { tracked.monitor.failure().is_none() } else { is_whole }
        };
        let due = self.due_of(Kind::Whole, |_| true).filter(|_| self.replicas.values().all(is_sound))?;
        let kind = if reads_again { Kind::Reread } else { Kind::Merge };
        Some(Due { kind, waiting_since: last.started_at, last: last.last, ..due })
    }

    fn needs_comparison(&self) -> bool {
        self.replicas.len() > 1 || self.config.check.deep || self.config.expectation(self.name()).is_some()
    }

    fn longest_pause(&self) -> Millis {
        text::millis(self.config.interval).saturating_mul(MOST_INTERVALS_BETWEEN_COMPARISONS)
    }

    /// Whether it has yet to be read, or compared, for the first time since the agent started.
    pub fn awaits_first_read(&self) -> bool {
        let states =
            || self.replicas.values().map(|tracked| (tracked.freshness().state, tracked.is_restored));
        states().any(|(state, is_restored)| {
            state == ScanState::Queued || (is_restored && state != ScanState::Failed)
        }) || (self.awaits_first_comparison() && states().all(|(state, _)| state != ScanState::Failed))
    }

    pub(super) fn awaits_first_comparison(&self) -> bool {
        let is_unjudged = self.expectation.followed.is_some() && self.expectation.comparison.is_none();
        self.needs_comparison()
            && !self.replicas.is_empty()
            && (!self.was_compared || (is_unjudged && self.expectation.failure.is_none()))
    }

    /// Marks the work as under way.
    pub fn start(&mut self, source: &dyn Source, due: &Due, brokers: &BrokersById) -> Work {
        let (now, is_tail) = (source.now(), due.kind == Kind::Tail);
        let assertions = self.expectation.followed.clone();
        if matches!(due.kind, Kind::Merge | Kind::Reread) {
            (self.comparison.is_under_way, self.comparison.started_at, self.changed_at) =
                (true, Some(now), None);
            let latest =
                |(tracked, _): (&TrackedReplica, _)| Some(Arc::clone(&tracked.memory.as_ref()?.latest));
            // A new leader has not been shown to the collector of the expected state.
            let is_settled = self.replicas.values().all(|tracked| !tracked.doubts.was_elected);
            return Work::Compare(Box::new(Comparing {
                facts: self.facts(brokers),
                checkpoints: self.read_replicas().into_iter().map(latest).collect(),
                missed: self.ledger.missed_deletes(),
                assertions: assertions.filter(|_| is_settled),
                reads_again: due.kind == Kind::Reread,
            }));
        }
        let budget = &self.config.check.budget;
        let store =
            self.state.as_ref().map_or_else(|| RunStore::temporary(budget), |state| state.store(budget));
        let wanted = std::collections::BTreeSet::from_iter(due.places.iter().map(|(place, _)| *place));
        let (mut places, mut reads) = (Vec::new(), Vec::new());
        for job in observe::jobs(source, &self.subject, &self.config.check_of(self.name())) {
            let (place, broker) = (self.place(&job.replica), job.replica.broker);
            let Some(tracked) = self.replicas.get_mut(&place).filter(|_| wanted.contains(&place)) else {
                continue;
            };
            let following = Following {
                store: store.clone(),
                seen: Arc::clone(&self.ledger.partition(place.0).seen),
                names_keys: self.config.show_keys,
                stretch: if is_tail { Stretch::Tail } else { Stretch::Whole },
            };
            let many_keys =
                brokers.get(&broker).and_then(|own| BrokerConfig::new(&own.settings).offset_map_capacity);
            let partition = self.subject.topic.partitions.iter().find(|partition| partition.index == place.0);
            reads.push(ReplicaRead {
                job: Job { following: Some(following), many_keys, ..job },
                checkpoint: tracked.stable().cloned(),
                confirmed_at: tracked.monitor.current_at(),
                circumstances: tracked
                    .circumstances(partition.is_some_and(|own| own.in_sync.contains(&broker))),
            });
            places.push(place);
            tracked.read_started(is_tail, now);
        }
        Work::Read { places, reads, assertions }
    }
}
