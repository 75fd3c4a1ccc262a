//! The state of one broker's cleaner, as its log tells it.

use crate::Millis;
use crate::input::cleaner_log::event::{BrokerEvent, Event, PartitionEvent, ThreadEvent};
use crate::model::cleaner_log::{
    BrokerLog, Death, Ending, History, Mark, OfflineDir, Pass, StartFailure, Stop, Thread, TopicPartition,
};

/// A change of settings restarts the cleaner at once, and no JVM starts as fast as this.
const SHORTEST_RESTART: Millis = 2_000;
/// How long a broker may take from loading a log to starting its cleaner.
const LONGEST_START: Millis = 3_600_000;
const MOST_THREADS: Thread = 256;
const MOST_DIRS: usize = 256;

impl BrokerLog {
    pub(super) fn new(name: &str, is_path: bool) -> Self {
        // Amazon MSK's streams end in `-Broker-2`.
        let id = name.rsplit("-Broker-").next().and_then(|id| id.parse().ok()).filter(|_| !is_path);
        Self { name: name.to_owned(), id, ..Self::default() }
    }

    pub fn is_cleaning(&self, partition: &TopicPartition) -> bool {
        self.running.values().any(|pass| pass.partition == *partition)
    }

    /// Forgets what happened once and has no end of its own, such as a reset, when it is older than `age`. A line
    /// without a time counts from the first call that sees it.
    pub fn forget_events(&mut self, age: Millis, now: Millis) {
        let is_old = |at: &mut Option<Millis>| now - *at.get_or_insert(now) > age;
        if is_old(&mut self.last_event_at) {
            self.worst_overdue = None;
            self.unplaced_resets = None;
            self.unplaced_failures = None;
        }
        for history in self.partitions.values_mut() {
            if is_old(&mut history.last_event_at) || history.is_deleted {
                history.keyless_dropped = 0;
                history.last_reset = None;
            }
        }
    }

    /// Returns the pass that the event completes.
    pub(super) fn apply(&mut self, event: Event, time: Option<Millis>, pid: Option<u32>) -> Option<Pass> {
        if pid.is_some_and(|pid| self.pid.replace(pid).is_some_and(|earlier| earlier != pid)) {
            self.restart();
        }
        match event {
            Event::Thread(thread @ ..MOST_THREADS, event) => return self.of_thread(thread, event, time),
            Event::Partition(partition, event) => return self.of_partition(partition, event, time),
            Event::Broker(event) => self.of_broker(event, time),
            Event::Thread(..)
            | Event::Routine
            | Event::SummaryEdge
            | Event::Unparsed(_)
            | Event::Unread(_) => {}
        }
        None
    }

    fn of_thread(&mut self, thread: Thread, event: ThreadEvent, time: Option<Millis>) -> Option<Pass> {
        match event {
            ThreadEvent::Started => {
                self.end_pass(thread, Ending::CleanerStopped);
                self.dead_threads.remove(&thread);
            }
            // A thread logs `Stopped` after its death too, which is no stop of the cleaner.
            ThreadEvent::Stopping
                if self.dead_threads.contains_key(&thread) && self.stop == Stop::NotSeen => {}
            ThreadEvent::Stopping => self.note_stop(time),
            ThreadEvent::Died(exception) => {
                let working_on = self.end_pass(thread, Ending::ThreadDied);
                let working_on = working_on.or_else(|| partition_of_segment(exception.as_deref()?));
                self.dead_threads.insert(thread, Death { time, exception, working_on });
            }
            ThreadEvent::PassBegun(partition) => {
                self.end_pass(thread, Ending::Unexplained);
                // The cleaner never picks a marked partition, so the mark has gone in a way that was not logged.
                self.history(&partition).clear_mark();
                self.pass(thread, partition).started = time;
            }
            ThreadEvent::MapPlanned(partition, end) => self.pass(thread, partition).planned_end = Some(end),
            ThreadEvent::MapFull => self.running.get_mut(&thread)?.buffer_full = true,
            ThreadEvent::Working(partition) => _ = self.pass(thread, partition),
            ThreadEvent::SegmentCleaned { partition, discards_tombstones, horizon } => {
                let pass = self.pass(thread, partition);
                pass.discarded_tombstones = pass.discarded_tombstones.max(Some(discards_tombstones));
                pass.tombstone_horizon = horizon;
            }
            ThreadEvent::Swapped { log, segments, bytes } => {
                let pass = self.pass(thread, log.partition.clone());
                pass.bytes = bytes.map(|bytes| bytes.plus(pass.bytes.unwrap_or_default()));
                (pass.segments, pass.log) = (pass.segments.saturating_add(segments), Some(log));
            }
            ThreadEvent::BuffersGrown(bytes) => self.running.get_mut(&thread)?.io_buffer_bytes = Some(bytes),
            ThreadEvent::OffsetOverflow => _ = self.end_pass(thread, Ending::OffsetOverflow),
            ThreadEvent::PassCompleted(partition, figures) => {
                self.pass(thread, partition.clone()).complete(figures, time);
                let pass = self.running.remove(&thread)?;
                self.history(&partition).add_pass(&pass);
                self.last_cleaned.insert(thread, partition);
                return Some(pass);
            }
            ThreadEvent::KeylessDropped(count) => {
                let history = self.partitions.get_mut(self.last_cleaned.get(&thread)?)?;
                history.keyless_dropped = history.keyless_dropped.saturating_add(count);
                history.last_event_at = time;
            }
            ThreadEvent::Overdue(now) => {
                self.last_event_at = time;
                self.worst_overdue =
                    self.worst_overdue.filter(|worst| worst.max_delay > now.max_delay).or(Some(now));
            }
            ThreadEvent::Uncleanable(log, exception) => {
                self.end_passes_of(&log.partition, Ending::Uncleanable);
                let history = self.history(&log.partition);
                history.mark = Some(Box::new(Mark { time, log, exception }));
            }
        }
        None
    }

    fn of_partition(
        &mut self,
        partition: TopicPartition,
        event: PartitionEvent,
        time: Option<Millis>,
    ) -> Option<Pass> {
        match event {
            PartitionEvent::Rolled => self.partitions.entry(partition).or_default().rolls += 1,
            PartitionEvent::RetentionDeleted { segments } => {
                self.partitions.entry(partition).or_default().retention_deleted_segments +=
                    u64::from(segments);
            }
            PartitionEvent::Aborted => self.end_passes_of(&partition, Ending::Aborted),
            PartitionEvent::Deleted => {
                self.end_passes_of(&partition, Ending::Aborted);
                self.partitions.get_mut(&partition)?.delete();
            }
            PartitionEvent::CheckpointReset(reset) => {
                let history = self.history(&partition);
                history.checkpoint_resets += 1;
                history.last_event_at = time;
                history.last_reset = Some(Box::new(reset));
            }
            PartitionEvent::CleanableRange(range) => {
                self.history(&partition).cleanable = Some(Box::new(range))
            }
            PartitionEvent::Rewritten(bytes) => {
                let pass = Pass { broker: self.name.clone(), partition, ..Pass::default() };
                let pass = Pass { finished: time, bytes: Some(bytes), segments: 1, ..pass };
                self.history(&pass.partition).add_pass(&pass);
                return Some(pass);
            }
            PartitionEvent::MapBuilt => self.history(&partition).failure = None,
            PartitionEvent::MapTooSmall => self.history(&partition).full_buffer_passes += 1,
            PartitionEvent::Failed(error) => self.history(&partition).failure = Some(error),
        }
        None
    }

    fn of_broker(&mut self, event: BrokerEvent, time: Option<Millis>) {
        if matches!(event, BrokerEvent::CheckpointReset(_) | BrokerEvent::Failed(_)) {
            self.last_event_at = time;
        }
        match event {
            BrokerEvent::Starting => self.restart(),
            BrokerEvent::Identified(id) => self.id = self.id.or(Some(id)),
            BrokerEvent::CleanerReconfigured => self.stop = Stop::ForNewSettings,
            BrokerEvent::CleanerStopping => self.note_stop(time),
            BrokerEvent::CleanerStarting => self.start_cleaner(time),
            BrokerEvent::DirOffline { dir, partition, cause } => {
                if let Some(partition) = &partition {
                    self.end_passes_of(partition, Ending::DirOffline);
                }
                self.take_offline(dir, OfflineDir { time, partition, cause, is_fatal: false });
            }
            BrokerEvent::Halted(dirs) => {
                for dir in dirs {
                    self.take_offline(dir, OfflineDir { time, partition: None, cause: None, is_fatal: true });
                }
            }
            // The broker repeats the failure on its way out, with less of the stack trace.
            BrokerEvent::StartFailed(step, exception) => {
                if self.start_failure.as_ref().is_none_or(|known| known.step < step) {
                    self.start_failure = Some(StartFailure { time, step, exception });
                }
            }
            BrokerEvent::CheckpointReset(reset) => tally(&mut self.unplaced_resets, reset),
            BrokerEvent::Failed(error) => tally(&mut self.unplaced_failures, error),
        }
    }

    /// The first line has the cause, and later ones follow from it.
    fn take_offline(&mut self, dir: String, now: OfflineDir) {
        if self.offline_dirs.len() == MOST_DIRS {
            return;
        }
        let is_of_this_start = |earlier: &OfflineDir| {
            now.cause.is_none()
                && now.time.zip(earlier.time).is_none_or(|(now, then)| now - then < LONGEST_START)
        };
        let first = self
            .offline_before_start
            .remove(&dir)
            .filter(|earlier| !earlier.is_fatal && is_of_this_start(earlier));
        let known = self.offline_dirs.entry(dir).or_insert_with(|| first.unwrap_or_else(|| now.clone()));
        known.is_fatal |= now.is_fatal;
        known.cause = known.cause.take().or(now.cause);
    }

    fn note_stop(&mut self, time: Option<Millis>) {
        if self.stop != Stop::ForNewSettings {
            self.stop = Stop::At(time);
        }
    }

    /// A change of settings logs the same lines as a restart, and revives the threads, but keeps the marks.
    fn start_cleaner(&mut self, time: Option<Millis>) {
        let stop = std::mem::take(&mut self.stop);
        if stop != Stop::NotSeen {
            self.end_all_passes(Ending::CleanerStopped);
        }
        match stop {
            Stop::NotSeen => self.restart(),
            Stop::At(Some(stopped)) if time.is_some_and(|now| now - stopped >= SHORTEST_RESTART) => {
                self.restart()
            }
            Stop::At(_) | Stop::ForNewSettings => self.reconfigurations += 1,
        }
        self.dead_threads.clear();
        self.start_failure = None;
    }

    fn restart(&mut self) {
        self.end_all_passes(Ending::BrokerRestarted);
        self.partitions.values_mut().for_each(History::clear_mark);
        self.dead_threads.clear();
        if !self.offline_dirs.is_empty() {
            self.offline_before_start = std::mem::take(&mut self.offline_dirs);
        }
        self.start_failure = None;
        self.stop = Stop::NotSeen;
    }

    fn history(&mut self, partition: &TopicPartition) -> &mut History {
        let history = self.partitions.entry(partition.clone()).or_default();
        history.is_compacted = true;
        history
    }

    /// The thread's pass over this partition, which starts here if the log lacks its first lines.
    fn pass(&mut self, thread: Thread, partition: TopicPartition) -> &mut Pass {
        if self.running.get(&thread).is_none_or(|pass| pass.partition != partition) {
            self.end_pass(thread, Ending::Unexplained);
            self.history(&partition);
            self.dead_threads.remove(&thread);
        }
        let new = || Pass { broker: self.name.clone(), partition, thread: Some(thread), ..Pass::default() };
        self.running.entry(thread).or_insert_with(new)
    }

    fn end_pass(&mut self, thread: Thread, ending: Ending) -> Option<TopicPartition> {
        let Pass { partition, .. } = self.running.remove(&thread)?;
        self.history(&partition).add_unfinished(ending);
        Some(partition)
    }

    fn end_passes_of(&mut self, partition: &TopicPartition, ending: Ending) {
        while let Some((&thread, _)) = self.running.iter().find(|(_, pass)| pass.partition == *partition) {
            self.end_pass(thread, ending);
        }
    }

    fn end_all_passes(&mut self, ending: Ending) {
        while let Some(&thread) = self.running.keys().next() {
            self.end_pass(thread, ending);
        }
    }
}

fn tally<T>(last: &mut Option<(T, u64)>, latest: T) {
    *last = Some((latest, last.as_ref().map_or(1, |(_, count)| count + 1)));
}

/// Kafka 0.10 names the segment that was too much for it: `... in segment topic-0/000.log ...`.
fn partition_of_segment(exception: &str) -> Option<TopicPartition> {
    TopicPartition::parse(exception.split_once(" segment ")?.1.split_once('/')?.0)
}
