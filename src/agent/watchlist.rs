//! The topics that are watched. A round brings the list up to date and finds what has changed; reads follow.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::logs::Logs;
use super::plan::{PlanResults, PlannedRead, ReadPlan, ReadQueue};
use super::tracked::{BrokersById, TrackedTopic};
use super::{Config, Effort, Status, journal};
use crate::diagnose::{Context, Keys};
use crate::input::expect::AssertionFiles;
use crate::model::{BrokerId, NotChecked, SelectedTopic, Topic, Unread};
use crate::observe::commits::CommitTracker;
use crate::observe::{self, Brokers, Selected};
use crate::source::{Metered, Source};
use crate::{Error, ErrorKind, Millis, Result, text};

/// Each read fetches its brokers' settings and free space. Without reads, they are fetched this seldom.
const ROUNDS_BETWEEN_BROKER_QUERIES: u64 = 10;
/// It takes a request for each group of the cluster.
const ROUNDS_BETWEEN_COMMIT_QUERIES: u64 = 5;
/// The results of a plan arrive together, so this is the step in which a first scan shows progress.
const PARTITIONS_PER_PLAN: usize = 2_000;
/// No read is cut short sooner than this.
const SHORTEST_TURN: Millis = 10_000;
/// A read may take this many times what its size suggests, since that is a guess and the queues share one rate.
const TURN_MARGIN: Millis = 4;
/// How long readiness waits for first reads in the long queue.
const READY_PATIENCE: Millis = 30_000;

/// How long a topic's last read took, and whether it came to its end.
#[derive(Clone, Copy, Default)]
struct LastRead {
    took: Millis,
    is_unfinished: bool,
}

#[derive(Default)]
pub(super) struct Watchlist {
    pub config: Arc<Config>,
    source: Option<Metered>,
    topics: BTreeMap<String, TrackedTopic>,
    last_reads: BTreeMap<String, LastRead>,
    /// Whether a topic waits for the long queue, in which case the read under way there has to keep to its turn.
    long_queue_is_wanted: Arc<AtomicBool>,
    /// The topics that are being read in the short queue.
    in_short_queue: BTreeSet<String>,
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
        // A file that is wrong from the start is a mistake in the settings.
        for topic in config.topics.keys().filter(|topic| config.shard.owns(topic)) {
            config.expectation(topic).map(AssertionFiles::read).transpose()?;
        }
        Ok(Self { logs: Logs::follow(&config)?, config: Arc::new(config), ..Self::default() })
    }

    pub fn connect(&mut self, source: Arc<dyn Source>) {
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
                topic.replicas_of(pass.partition.number).for_each(|(_, tracked)| tracked.monitor.doubt());
            }
        }
        if let Some(source) = self.source.as_ref().map(Metered::without_waiting) {
            self.discover(&source);
            let answering = self.look(&source);
            if self.effort.rounds > 0 && self.effort.rounds.is_multiple_of(ROUNDS_BETWEEN_BROKER_QUERIES) {
                let (mut asked, options) = (Brokers::default(), &self.config.check);
                self.brokers.extend(
                    answering.into_iter().map(|id| (id, Arc::clone(&asked.get(&source, id, options).0))),
                );
            }
            if self.outage.is_none() {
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

    /// What a free queue should read: the topics that have waited longest.
    pub fn plan(&mut self, queue: ReadQueue) -> Option<ReadPlan> {
        let now = self.now();
        let most_bytes = self.bytes_per_interval();
        let mut tasks: Vec<_> = self.tasks(queue).collect();
        tasks.sort_by_key(|task| (task.waiting_since, task.cost));
        if queue == ReadQueue::Long {
            tasks.truncate(1);
        }
        let (mut bytes, mut partitions) = (0_u64, 0);
        tasks.retain(|task| {
            let has_room = bytes <= most_bytes && partitions < PARTITIONS_PER_PLAN;
            bytes = bytes.saturating_add(task.cost);
            partitions += task.subject.partitions.len();
            has_room
        });
        // Nudges come before the reads are marked as started, or a busy partition would keep an idle one from its own.
        let mut nudges = Vec::new();
        if queue == ReadQueue::Short && std::mem::take(&mut self.may_nudge) {
            let source = self.source.as_ref()?;
            nudges.extend(self.topics.values_mut().filter_map(|topic| topic.nudge(source, &self.brokers)));
        }
        for task in &tasks {
            self.topics.get_mut(&task.subject.topic.name)?.read_started(task, now);
        }
        if queue == ReadQueue::Short {
            self.in_short_queue.extend(tasks.iter().map(|task| task.subject.topic.name.clone()));
        }
        self.first_read_at = self.first_read_at.or(tasks.first().map(|_| now));
        self.note_waiting();
        (!tasks.is_empty() || !nudges.is_empty()).then(|| ReadPlan {
            config: Arc::clone(&self.config),
            allowed: tasks.iter().map(|task| self.turn_of(task, queue)).collect(),
            others_wait: match queue {
                ReadQueue::Short => Arc::new(AtomicBool::new(true)),
                ReadQueue::Long => Arc::clone(&self.long_queue_is_wanted),
            },
            tasks,
            nudges,
        })
    }

    fn tasks(&self, queue: ReadQueue) -> impl Iterator<Item = PlannedRead> {
        let now = self.now();
        let tasks = self.topics.values().filter_map(move |topic| topic.task(now));
        tasks.filter(move |task| self.queue_of(task) == queue)
    }

    fn note_waiting(&self) {
        self.long_queue_is_wanted.store(self.tasks(ReadQueue::Long).next().is_some(), Relaxed);
    }

    fn bytes_per_interval(&self) -> u64 {
        (self.bytes_per_second() * self.config.interval.as_secs_f64()) as u64
    }

    fn bytes_per_second(&self) -> f64 {
        self.config.check.budget.bytes_per_second.unwrap_or(super::DEFAULT_RATE).max(1) as f64
    }

    fn longest_short_turn(&self) -> Millis {
        text::millis(self.config.interval).max(SHORTEST_TURN)
    }

    fn last_read(&self, task: &PlannedRead) -> LastRead {
        self.last_reads.get(&task.subject.topic.name).copied().unwrap_or_default()
    }

    fn queue_of(&self, task: &PlannedRead) -> ReadQueue {
        let last = self.last_read(task);
        let was_slow = last.took > if last.is_unfinished { SHORTEST_TURN } else { self.longest_short_turn() };
        if was_slow || task.cost > self.bytes_per_interval() { ReadQueue::Long } else { ReadQueue::Short }
    }

    /// A read that was cut short gets twice the time next, so any read that can end does.
    fn turn_of(&self, task: &PlannedRead, queue: ReadQueue) -> Millis {
        let expected = (task.cost as f64 * 1e3 / self.bytes_per_second()) as Millis;
        let turn = expected.saturating_mul(TURN_MARGIN).max(self.last_read(task).took.saturating_mul(2));
        let longest = if queue == ReadQueue::Short { self.longest_short_turn() } else { Millis::MAX };
        turn.clamp(SHORTEST_TURN, longest)
    }

    pub fn take_results(&mut self, PlanResults { reads, turns, nudged }: PlanResults) {
        let (now, mut names) = (self.now(), BTreeSet::new());
        for mut read in reads {
            self.in_short_queue.remove(read.facts.name());
            self.effort.partition_reads += read.facts.replicas.len() as u64;
            self.brokers.append(&mut read.facts.brokers);
            let Some(topic) = self.topics.get_mut(read.facts.name()) else { continue };
            topic.is_being_read = false;
            // A read of a topic that has since been recreated is dropped.
            if topic.subject.topic.id == read.facts.subject.topic.id {
                names.insert(topic.name().to_owned());
                let turn = turns.of(topic.name());
                let is_unfinished = turn.was_cut_short || !read.facts.unread.is_empty();
                self.last_reads.insert(topic.name().to_owned(), LastRead { took: turn.took, is_unfinished });
                if turn.was_cut_short {
                    for partition in &read.facts.subject.partitions {
                        topic
                            .replicas_of(*partition)
                            .for_each(|(_, tracked)| tracked.monitor.read_postponed());
                    }
                } else {
                    topic.take_read(read, now);
                }
            }
        }
        for nudged in nudged {
            let Some(topic) = self.topics.get_mut(nudged.nudge.facts.name()) else { continue };
            topic.nudging.record(&nudged);
            for partition in nudged.nudge.partitions.iter().filter(|_| nudged.written.is_ok()) {
                topic.replicas_of(*partition).for_each(|(_, tracked)| tracked.monitor.doubt());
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
            self.topics.insert(topic.name().to_owned(), topic);
        }
        for (name, error) in failed {
            let kept = before
                .remove(&name)
                .filter(|old| error.kind() != ErrorKind::NotFound || old.replicas.is_empty());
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
        self.last_reads.retain(|name, _| self.topics.contains_key(name));
        self.not_checked = not_checked;
    }

    /// Takes a look at every replica. Gives the brokers that answered.
    fn look(&mut self, source: &Metered) -> BTreeSet<BrokerId> {
        let mut monitors = Vec::new();
        for topic in self.topics.values_mut().filter(|topic| topic.failure.is_none()) {
            let jobs = observe::jobs(source, &topic.subject, &self.config.check_of(topic.name()));
            let wanted: BTreeMap<_, _> =
                jobs.into_iter().map(|job| (topic.place(&job.replica), job.replica)).collect();
            topic.replicas.retain(|place, _| wanted.contains_key(place));
            for place in wanted.keys() {
                topic.replicas.entry(*place).or_default();
            }
            for (replica, tracked) in wanted.into_values().zip(topic.replicas.values_mut()) {
                if replica.broker < 0 {
                    tracked.monitor.unreachable(Unread {
                        partition: replica.partition,
                        broker: tracked.facts.as_ref().map(|facts| facts.replica.broker),
                        reason: "the partition has no leader; start a broker that holds it".to_owned(),
                    });
                } else {
                    monitors.push((replica, &mut tracked.monitor));
                }
            }
        }
        let may_spot_check = source.can_afford_spot_checks();
        observe::look(source, monitors, |_| may_spot_check)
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
            topic.diagnose(&context, &self.brokers);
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
            self.in_short_queue.contains(topic.name())
                || topic.task(now).is_some_and(|task| self.queue_of(&task) == ReadQueue::Short)
        };
        self.topics.values().any(|topic| topic.awaits_first_read() && (is_patient || is_short(topic)))
    }
}

/// For a topic that is named in the settings, and has never been described.
fn undescribed(name: &str) -> SelectedTopic {
    SelectedTopic { topic: Topic { name: name.to_owned(), ..Topic::default() }, ..SelectedTopic::default() }
}
