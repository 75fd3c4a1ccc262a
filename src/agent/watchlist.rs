//! The topics that are watched. A round brings the list up to date and finds what has changed; reads follow.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::logs::Logs;
use super::plan::{PlanResults, ReadPlan, ReadQueue, Task};
use super::queues::Queues;
use super::state::StateDir;
use super::tracked::{BrokersById, Due, TrackedTopic};
use super::{Config, Effort, Status, journal};
use crate::diagnose::{Context, Keys};
use crate::model::{NotChecked, SelectedTopic, Topic, Unread};
use crate::observe::commits::CommitTracker;
use crate::observe::{self, Brokers, Selected};
use crate::source::{Metered, Source, SourceError};
use crate::{Error, ErrorKind, Millis, Result, text};

/// Commits are asked for only this often, since that takes a request for each consumer group of the cluster.
const ROUNDS_BETWEEN_COMMIT_QUERIES: u64 = 5;
/// How long readiness waits for first reads in the long queue.
const READY_PATIENCE: Millis = 30_000;
/// All expected states and absent lists together may keep one part in this many of the memory.
const EXPECTATIONS_SHARE: usize = 4;

#[derive(Default)]
pub(super) struct Watchlist {
    pub config: Arc<Config>,
    source: Option<Metered>,
    state: Option<StateDir>,
    topics: BTreeMap<String, TrackedTopic>,
    /// Topics that are stored, and may no longer be watched.
    maybe_gone: BTreeSet<String>,
    queues: Queues,
    /// The topics that each queue is working on.
    under_way: Vec<(ReadQueue, BTreeSet<String>)>,
    first_read_at: Option<Millis>,
    brokers: BrokersById,
    commits: CommitTracker,
    commits_asked_in_round: Option<u64>,
    logs: Option<Logs>,
    not_checked: Vec<NotChecked>,
    outage: Option<String>,
    is_ready: bool,
    /// Nudges are planned once a round.
    may_nudge: bool,
    effort: Effort,
}

impl Watchlist {
    pub fn new(config: Config) -> Result<Self> {
        let state = config.state_dir.as_deref().map(StateDir::open).transpose()?;
        // A file that is wrong from the start is a mistake in the settings.
        let of_topics =
            config.topics.iter().filter(|(topic, _)| config.shard.owns(topic)).map(|(_, own)| own);
        for own in of_topics.chain(config.patterns.iter().map(|(_, own)| own)) {
            own.expectation.as_ref().map(|files| files.read_within(&config.check.budget)).transpose()?;
        }
        let (logs, queues) = (Logs::follow(&config)?, Queues::new(&config));
        Ok(Self { logs, state, queues, config: Arc::new(config), ..Self::default() })
    }

    pub fn connect(&mut self, source: Arc<dyn Source>) {
        if let Some(state) = &self.state {
            state.mention_other_clusters(source.cluster());
            self.maybe_gone.extend(state.topic_names(source.cluster()));
        }
        self.source = Some(self.config.check.budget.meter(source));
    }

    /// For reads, which wait for the rate limit.
    pub fn source(&self) -> Option<&Metered> {
        self.source.as_ref()
    }

    /// `None` ends an outage.
    pub fn note_outage(&mut self, error: Option<&Error>) {
        let outage = error.map(Error::to_string);
        journal::outage(self.outage.as_deref(), outage.as_deref());
        self.outage = outage;
    }

    pub fn round(&mut self) {
        let began = self.now();
        for pass in self.logs.iter_mut().flat_map(|logs| logs.poll(began)) {
            if let Some(topic) = self.topics.get_mut(&pass.partition.topic) {
                topic
                    .replicas_of(pass.partition.number)
                    .for_each(|tracked| tracked.pass_was_logged(pass.finished));
            }
        }
        if let Some(source) = self.source.as_ref().map(Metered::without_waiting) {
            self.discover(&source);
            self.look(&source);
            if self.outage.is_none() {
                self.clear_away(&source);
                self.ask_for_commits(&source);
            }
            self.diagnose(|_| true);
            self.may_nudge = true;
        }
        let now = self.now();
        self.effort.rounds += 1;
        self.effort.last_round_at = Some(now);
        self.effort.last_round_took = now - began;
    }

    pub fn plan(&mut self, queue: ReadQueue) -> Option<ReadPlan> {
        let picked = self.queues.pick(queue, self.due());
        let source = self.source.as_ref()?;
        let mut nudges = Vec::new();
        if queue == ReadQueue::Short && std::mem::take(&mut self.may_nudge) {
            nudges.extend(self.topics.values_mut().filter_map(|topic| topic.nudge(source, &self.brokers)));
        }
        if picked.is_empty() && nudges.is_empty() {
            return None;
        }
        let mut tasks = Vec::new();
        for due in &picked {
            let topic = self.topics.get_mut(&due.topic)?;
            let (work, allowed) = (topic.start(source, due, &self.brokers), self.queues.turn_of(due, queue));
            tasks.push(Task { subject: topic.subject.clone(), work, allowed });
            self.first_read_at.get_or_insert(source.now());
        }
        self.under_way.push((queue, picked.into_iter().map(|due| due.topic).collect()));
        self.note_waiting();
        let (config, others_wait) = (Arc::clone(&self.config), self.queues.others_wait(queue));
        Some(ReadPlan { queue, config, tasks, others_wait, nudges })
    }

    fn due(&self) -> impl Iterator<Item = Due> {
        let now = self.now();
        self.topics.values().flat_map(move |topic| topic.due(self.queues.bytes_per_second, now))
    }

    fn note_waiting(&self) {
        let in_long_queue = self.under_way.iter().find(|(queue, _)| *queue == ReadQueue::Long);
        self.queues
            .note_waiting(self.due(), in_long_queue.and_then(|(_, topics)| Some(topics.first()?.as_str())));
    }

    pub fn take_results(&mut self, PlanResults { queue, done, turns, nudged }: PlanResults) {
        let (now, mut names) = (self.now(), BTreeSet::new());
        self.under_way.retain(|(other, _)| *other != queue);
        for (subject, done) in done {
            // What was read of a topic that has since been recreated is dropped.
            let name = subject.topic.name;
            if let Some(topic) =
                self.topics.get_mut(&name).filter(|now| now.subject.topic.id == subject.topic.id)
            {
                self.effort.partition_reads += topic.take(done, turns.of(&name), now);
                names.insert(name);
            }
        }
        for nudged in nudged {
            let Some(topic) = self.topics.get_mut(nudged.nudge.facts.name()) else { continue };
            topic.nudging.record(&nudged);
            for partition in nudged.nudge.partitions.iter().filter(|_| nudged.written.is_ok()) {
                topic.replicas_of(*partition).for_each(|tracked| tracked.monitor.doubt());
            }
            names.insert(topic.name().to_owned());
        }
        self.diagnose(|name| names.contains(name));
    }

    pub fn status(&self) -> Status {
        let is_unplaced = |topic: &String| !self.topics.contains_key(topic) && self.config.shard.owns(topic);
        let logged = self.logs.iter().flat_map(|logs| &logs.findings);
        let unplaced = logged.filter(|finding| finding.topic.as_ref().is_none_or(is_unplaced));
        let topics: Vec<_> = self.topics.values().filter_map(|topic| topic.status.clone()).collect();
        let of_topics = topics.iter().flat_map(|topic| &topic.report.not_checked);
        let mut not_checked: BTreeSet<_> =
            self.not_checked.iter().chain(&self.commits.not_checked).chain(of_topics).cloned().collect();
        let no_logs = NotChecked::new("the cleaner's threads and passes", "--cleaner-log follows its logs");
        not_checked.extend(self.logs.as_ref().map_or(vec![no_logs], Logs::not_checked));
        Status {
            config: Arc::clone(&self.config),
            cluster: self.source.as_ref().map(|source| source.cluster().clone()),
            at: self.now(),
            outage: self.outage.clone(),
            is_ready: self.is_ready,
            is_degraded: self.topics.values().any(TrackedTopic::is_degraded),
            effort: Effort {
                fetched_bytes: self.source.as_ref().map_or(0, Metered::fetched_bytes),
                ..self.effort
            },
            findings: unplaced.cloned().collect(),
            not_checked: not_checked.into_iter().collect(),
            logs: self.logs.as_ref().map(|logs| logs.status.clone()),
            topics,
        }
    }

    fn now(&self) -> Millis {
        self.source.as_ref().map_or_else(|| jiff::Timestamp::now().as_millisecond(), Source::now)
    }

    fn discover(&mut self, source: &dyn Source) {
        let config = Arc::clone(&self.config);
        let selected = observe::select_among(source, &config.selection, &config.check.assume, |name| {
            config.shard.owns(name)
        });
        let Selected { subjects, failed, not_checked, .. } = match selected {
            Ok(selected) => selected,
            Err(error) => {
                self.topics.values_mut().for_each(|topic| topic.unreachable(&error.to_string()));
                return self.note_outage(Some(&error));
            }
        };
        let is_down =
            subjects.is_empty() && failed.iter().all(|(_, error)| error.kind() == ErrorKind::Connection);
        self.note_outage(failed.first().map(|(_, error)| error).filter(|_| is_down));

        let mut before = std::mem::take(&mut self.topics);
        for subject in subjects {
            let same =
                before.remove(&subject.topic.name).filter(|old| old.subject.topic.id == subject.topic.id);
            let mut topic = same.unwrap_or_else(|| TrackedTopic::new(&config, subject.clone()));
            topic.subject = subject;
            topic.failure = None;
            if let Some(state) = self.state.as_ref().filter(|_| !topic.has_state()) {
                topic.restore(state.topic(source.cluster(), topic.name()), source.now());
            }
            self.topics.insert(topic.name().to_owned(), topic);
        }
        for (name, error) in failed {
            let kept = before
                .remove(&name)
                .filter(|old| error.kind() != ErrorKind::NotFound || old.replicas.is_empty());
            self.maybe_gone.extend(kept.is_none().then(|| name.clone()));
            let mut topic = kept.unwrap_or_else(|| TrackedTopic::new(&config, undescribed(&name)));
            topic.unreachable(&error.to_string());
            self.topics.insert(name, topic);
        }
        // A topic that has lost its DescribeConfigs is still there, and must not vanish as if it were deleted.
        for entry in &not_checked {
            if let Some((name, mut topic)) = entry.topic.as_ref().and_then(|name| before.remove_entry(name)) {
                topic.unreachable(&entry.reason);
                self.topics.insert(name, topic);
            }
        }
        before.keys().for_each(|name| journal::dropped(name));
        self.maybe_gone.extend(before.into_keys());
        self.not_checked = not_checked;
    }

    /// Removes the files of topics that are no longer watched. One that cannot be described for now keeps them.
    fn clear_away(&mut self, source: &dyn Source) {
        let mut names = std::mem::take(&mut self.maybe_gone);
        names.retain(|name| self.topics.get(name).is_none_or(|topic| !topic.has_state()));
        let (Some(state), names) = (self.state.as_ref().filter(|_| !names.is_empty()), Vec::from_iter(names))
        else {
            return;
        };
        for (name, described) in names.iter().zip(source.describe(&names)) {
            let is_unreadable = self.topics.contains_key(name)
                || self.not_checked.iter().any(|entry| entry.topic.as_ref() == Some(name));
            match described {
                Err(SourceError::UnknownTopic(_)) => state.topic(source.cluster(), name).remove(true),
                Ok(_) if !is_unreadable => state.topic(source.cluster(), name).remove(false),
                _ => _ = self.maybe_gone.insert(name.clone()),
            }
        }
    }

    /// Takes a look at every replica, and asks the brokers that answer for their settings and the sizes of their logs.
    fn look(&mut self, source: &Metered) {
        let is_described = |topic: &&mut TrackedTopic| topic.failure.is_none();
        let (mut monitors, mut pinned) = (Vec::new(), Vec::new());
        for topic in self.topics.values_mut().filter(is_described) {
            let replicas = topic.pin_replicas(source);
            for (replica, tracked) in replicas.iter().zip(topic.replicas.values_mut()) {
                if replica.broker < 0 {
                    tracked.monitor.unreachable(Unread {
                        partition: replica.partition,
                        broker: tracked.facts.as_ref().map(|facts| facts.replica.broker),
                        reason: "the partition has no leader; start a broker that holds it".to_owned(),
                    });
                } else {
                    monitors.push((replica.clone(), &mut tracked.monitor));
                }
            }
            pinned.push(replicas);
        }
        let (may_spot_check, mut asked) = (source.can_afford_spot_checks(), Brokers::default());
        for id in observe::look(source, monitors, |_| may_spot_check) {
            let (facts, not_checked) = asked.get(source, id, &self.config.check);
            self.brokers.insert(id, Arc::clone(facts));
            self.not_checked.extend_from_slice(not_checked);
        }
        let expectations = self.topics.keys().filter(|name| self.config.expectation(name).is_some()).count();
        let memory = self.config.check.budget.key_memory / EXPECTATIONS_SHARE / expectations.max(1);
        for (topic, replicas) in self.topics.values_mut().filter(is_described).zip(pinned) {
            topic.looked(source, &replicas, &self.brokers, memory);
        }
    }

    /// Only tombstones with a horizon can be missed at a known time.
    fn ask_for_commits(&mut self, source: &dyn Source) {
        let stamped = self.topics.values().filter(|topic| topic.has_horizons());
        let stamped: Vec<_> = stamped.map(|topic| topic.subject.topic.clone()).collect();
        let round = self.effort.rounds;
        if stamped.is_empty()
            || self.commits_asked_in_round.is_some_and(|last| round < last + ROUNDS_BETWEEN_COMMIT_QUERIES)
        {
            return;
        }
        self.commits_asked_in_round = Some(round);
        // A running group is judged once its pace is known.
        let mut commits =
            self.commits.ask(source, &stamped, |commit| (commit.active == Some(false)).then_some(0.0));
        self.topics
            .iter_mut()
            .for_each(|(name, topic)| topic.commits = commits.remove(name).unwrap_or_default());
    }

    fn diagnose(&mut self, is_due: impl Fn(&str) -> bool) {
        let Some(source) = &self.source else { return };
        let broker_logs = self.logs.as_ref().map(|logs| &logs.summary.brokers);
        let keys = if self.config.show_keys { Keys::Shown } else { Keys::LookedUp };
        let context = Context { broker_logs, follows_logs: true, keys, ..self.config.check.context(source) };
        for topic in self.topics.values_mut().filter(|topic| is_due(topic.name())) {
            let before = topic.status.clone();
            topic.take_acknowledgements();
            topic.diagnose(&context, &self.brokers);
            // This comes before the result is served, so a finding that anyone has seen survives a kill.
            self.effort.state_write_failures += u64::from(!topic.save());
            if let Some(now) = topic.status.as_ref().filter(|_| self.outage.is_none()) {
                journal::changes(before.as_deref(), now);
            }
        }
        self.note_waiting();
        if !self.is_ready && self.outage.is_none() && !self.awaits_first_reads() {
            self.is_ready = true;
            tracing::info!("ready, watching {}", text::count(self.topics.len() as u64, "topic"));
        }
    }

    /// A long read may take hours, and the other topics' findings are worth serving before then.
    fn awaits_first_reads(&self) -> bool {
        let now = self.now();
        let is_patient = self.first_read_at.is_none_or(|at| now - at < READY_PATIENCE);
        let is_short = |topic: &TrackedTopic| {
            let mut queues = self
                .under_way
                .iter()
                .filter(|(_, topics)| topics.contains(topic.name()))
                .map(|(queue, _)| *queue);
            queues.any(|queue| queue != ReadQueue::Long)
                || topic
                    .due(self.queues.bytes_per_second, now)
                    .any(|due| self.queues.queue_of(&due) != ReadQueue::Long && due.waiting_since.is_none())
        };
        self.topics.values().any(|topic| topic.awaits_first_read() && (is_patient || is_short(topic)))
    }
}

/// For a topic that is named in the settings, and has never been described.
fn undescribed(name: &str) -> SelectedTopic {
    SelectedTopic { topic: Topic { name: name.to_owned(), ..Topic::default() }, ..SelectedTopic::default() }
}
