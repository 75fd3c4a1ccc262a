//! Shares the work that topics are waiting for among the queues, so that no topic holds up another.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::Config;
use super::plan::ReadQueue;
use super::tracked::{Due, Kind};
use crate::{Millis, text};

/// The results of a plan arrive together, so this is the step in which a first scan shows progress.
const REPLICAS_PER_PLAN: usize = 2_000;
/// No read is cut short sooner than this.
const SHORTEST_TURN: Millis = 10_000;
/// A read may take this many times what its size suggests, since that is a guess and the queues share one rate.
const TURN_MARGIN: Millis = 4;

#[derive(Default)]
pub(super) struct Queues {
    pub bytes_per_second: f64,
    interval: Millis,
    /// Whether work waits for the long queue, in which case the read under way there has to keep to its turn.
    long_queue_is_wanted: Arc<AtomicBool>,
}

impl Queues {
    pub fn new(config: &Config) -> Self {
        let bytes_per_second =
            config.check.budget.bytes_per_second.unwrap_or(super::DEFAULT_RATE).max(1) as f64;
        Self { bytes_per_second, interval: text::millis(config.interval), ..Self::default() }
    }

    pub fn queue_of(&self, due: &Due) -> ReadQueue {
        let was_slow =
            due.last.took > if due.last.is_unfinished { SHORTEST_TURN } else { self.longest_short_turn() };
        match due.kind {
            Kind::Merge => ReadQueue::Comparisons,
            // A tail that was slow only because much was written need not be so again.
            Kind::Tail
                if !(was_slow && due.last.is_unfinished)
                    && due.cost() <= self.bytes_in(self.longest_short_turn()) =>
            {
                ReadQueue::Tails
            }
            Kind::Whole | Kind::Reread if !was_slow && due.cost() <= self.bytes_in(self.interval) => {
                ReadQueue::Short
            }
            _ => ReadQueue::Long,
        }
    }

    /// What a free queue should do: the work that has waited longest, and then the smallest, for about an interval.
    pub fn pick(&self, queue: ReadQueue, all: impl Iterator<Item = Due>) -> Vec<Due> {
        let mut all: Vec<_> = all.filter(|due| self.queue_of(due) == queue).collect();
        all.sort_by_key(|due| (due.waiting_since, due.cost()));
        let most_bytes = self.bytes_in(self.interval);
        let (mut bytes, mut replicas, mut topics) = (0_u64, 0, BTreeSet::new());
        all.retain_mut(|due| {
            let has_room = match queue {
                ReadQueue::Long => topics.is_empty(),
                _ => (bytes <= most_bytes || due.kind == Kind::Merge) && replicas < REPLICAS_PER_PLAN,
            };
            // Turns are timed by topic name, so a plan holds at most one task for each topic.
            if !has_room || !topics.insert(due.topic.clone()) {
                return false;
            }
            if queue == ReadQueue::Long && due.kind != Kind::Reread {
                let sums = due
                    .places
                    .iter()
                    .scan(0_u64, |sum, (_, cost)| Some(*sum).inspect(|_| *sum = sum.saturating_add(*cost)));
                due.places.truncate(sums.take_while(|before| *before <= most_bytes / 2).count());
            }
            bytes = bytes.saturating_add(due.cost());
            replicas += due.places.len();
            true
        });
        all
    }

    /// A read that was cut short gets twice the time next, so any read that can end does.
    pub fn turn_of(&self, due: &Due, queue: ReadQueue) -> Millis {
        let expected = (due.cost() as f64 * 1e3 / self.bytes_per_second) as Millis;
        let turn = expected.saturating_mul(TURN_MARGIN).max(due.last.took.saturating_mul(2));
        let longest = if queue == ReadQueue::Long { Millis::MAX } else { self.longest_short_turn() };
        turn.clamp(SHORTEST_TURN, longest)
    }

    /// Notes whether any of `all` waits for the long queue. Work for the topic that this queue is reading does not
    /// count, so that a topic never cuts its own turn short.
    pub fn note_waiting(&self, mut all: impl Iterator<Item = Due>, in_long_queue: Option<&str>) {
        let is_waiting =
            |due: Due| self.queue_of(&due) == ReadQueue::Long && Some(&*due.topic) != in_long_queue;
        self.long_queue_is_wanted.store(all.any(is_waiting), Relaxed);
    }

    pub fn others_wait(&self, queue: ReadQueue) -> Arc<AtomicBool> {
        match queue {
            ReadQueue::Long => Arc::clone(&self.long_queue_is_wanted),
            _ => Arc::new(AtomicBool::new(true)),
        }
    }

    fn bytes_in(&self, span: Millis) -> u64 {
        (self.bytes_per_second * span as f64 / 1e3) as u64
    }

    fn longest_short_turn(&self) -> Millis {
        self.interval.max(SHORTEST_TURN)
    }
}
