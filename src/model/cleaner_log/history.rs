//! What one broker's cleaner did to one partition.

use strum::IntoStaticStr;

use super::{CheckpointReset, CleanableRange, LogState, PassFigures, SizeChange, Thread, TopicPartition};
use crate::{Millis, Offset};

const MIB: f64 = 1_048_576.0;
/// The default of `log.cleaner.io.buffer.load.factor`: a map that shows this much use can take no more.
const FULL_PERCENT: f64 = 90.0;

/// The counters cover all that was read, through restarts, so they only grow. Removals are net of growth.
#[derive(Debug, Default)]
pub(crate) struct History {
    /// The cleaner has spoken of it. Rolls and retention happen to any partition.
    pub is_compacted: bool,
    pub passes: u64,
    pub seconds: f64,
    pub bytes_removed: Option<i64>,
    pub messages_removed: Option<i64>,
    pub peak_buffer_percent: Option<f64>,
    pub full_buffer_passes: u64,
    pub keyless_dropped: u64,
    pub unfinished_passes: u64,
    pub checkpoint_resets: u64,
    pub rolls: u64,
    pub retention_deleted_segments: u64,
    /// Marks that a restart, a deletion or a later pass has cleared.
    pub cleared_marks: u64,
    /// How many passes in a row have started at the same offset as the one before.
    pub repeats: u64,
    /// How many passes have ended with no summary and no reason since the last that completed.
    pub vanished_passes: u64,
    /// The topic was deleted, or the replica moved away, after all the above.
    pub is_deleted: bool,
    pub last_pass: Option<Box<Pass>>,
    pub last_unfinished: Option<Ending>,
    pub last_reset: Option<Box<CheckpointReset>>,
    pub cleanable: Option<Box<CleanableRange>>,
    pub mark: Option<Box<Mark>>,
    /// Redpanda's last error, until it next maps the partition's keys.
    pub failure: Option<String>,
    /// When records without a key were last dropped, or the checkpoint last reset.
    pub last_event_at: Option<Millis>,
}

/// The cleaner gave up on the partition.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Mark {
    pub time: Option<Millis>,
    pub log: LogState,
    pub exception: Option<String>,
}

/// Why a pass has no summary.
#[derive(Debug, Clone, Copy, PartialEq, Eq, IntoStaticStr)]
#[strum(serialize_all = "kebab-case", const_into_str)]
pub(crate) enum Ending {
    Uncleanable,
    ThreadDied,
    DirOffline,
    OffsetOverflow,
    Aborted,
    CleanerStopped,
    BrokerRestarted,
    /// The thread went on to other work without a word, as it does when the topic is deleted.
    Unexplained,
}

/// A pass, under way or completed. On Redpanda it is the rewrite of one segment, and has only bytes.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Pass {
    pub broker: String,
    pub partition: TopicPartition,
    pub thread: Option<Thread>,
    pub started: Option<Millis>,
    pub finished: Option<Millis>,
    /// Where the dirty section that the pass set out to map ends.
    pub planned_end: Option<Offset>,
    pub figures: PassFigures,
    /// Exact, from the swaps.
    pub bytes: Option<SizeChange>,
    pub segments: u32,
    pub buffer_full: bool,
    /// The size that the I/O buffers had to grow to, for a large batch.
    pub io_buffer_bytes: Option<u64>,
    /// Known before Kafka 3.1 only.
    pub discarded_tombstones: Option<bool>,
    pub tombstone_horizon: Option<Millis>,
    /// As of the last swap.
    pub log: Option<LogState>,
}

impl Pass {
    pub fn complete(&mut self, mut figures: PassFigures, time: Option<Millis>) {
        // Kafka 0.10.2 to 2.5 print the start in place of the end.
        if figures.dirty_end == figures.dirty_start && figures.dirty_end != self.planned_end {
            figures.dirty_end = None;
        }
        self.buffer_full |= match figures.dirty_end.zip(self.planned_end) {
            Some((end, planned)) => end < planned,
            None => figures.buffer_percent.is_some_and(|percent| percent >= FULL_PERCENT),
        };
        // A log that begins in the middle of a pass may lack some of its swaps.
        let lacks_swaps =
            |bytes: &SizeChange| figures.mib_before.is_some_and(|mib| mib - bytes.before as f64 / MIB > 0.1);
        self.bytes = self.bytes.filter(|bytes| self.planned_end.is_some() || !lacks_swaps(bytes));
        (self.figures, self.finished) = (figures, time);
    }

    /// Exact where the swaps give sizes, else from the summary's tenths of a MiB.
    pub fn bytes_removed(&self) -> Option<i64> {
        let rounded = || Some(((self.figures.mib_before? - self.figures.mib_after?) * MIB) as i64);
        self.bytes.map(SizeChange::removed).or_else(rounded)
    }

    pub fn messages_removed(&self) -> Option<i64> {
        let (before, after) = (self.figures.messages_before?, self.figures.messages_after?);
        Some(SizeChange { before, after }.removed())
    }

    pub fn topic_id(&self) -> Option<&str> {
        self.log.as_ref()?.topic_id.as_deref()
    }
}

impl History {
    pub fn add_pass(&mut self, pass: &Pass) {
        let add = |total: Option<i64>, more: Option<i64>| {
            more.map(|more| total.unwrap_or(0).saturating_add(more)).or(total)
        };
        self.passes += 1;
        self.seconds += pass.figures.seconds.unwrap_or(0.0);
        self.bytes_removed = add(self.bytes_removed, pass.bytes_removed());
        self.messages_removed = add(self.messages_removed, pass.messages_removed());
        if pass.figures.buffer_percent > self.peak_buffer_percent {
            self.peak_buffer_percent = pass.figures.buffer_percent;
        }
        self.full_buffer_passes += u64::from(pass.buffer_full);
        let start = pass.figures.dirty_start;
        let same_start =
            |last: &Pass| last.figures.dirty_start == start && last.topic_id() == pass.topic_id();
        let repeats =
            start.is_some() && !self.is_deleted && self.last_pass.as_deref().is_some_and(same_start);
        self.repeats = if repeats { self.repeats + 1 } else { 0 };
        (self.vanished_passes, self.is_deleted) = (0, false);
        self.last_pass = Some(Box::new(pass.clone()));
        self.clear_mark();
    }

    pub fn add_unfinished(&mut self, ending: Ending) {
        self.unfinished_passes += 1;
        self.vanished_passes += u64::from(matches!(ending, Ending::Unexplained | Ending::OffsetOverflow));
        self.last_unfinished = Some(ending);
    }

    pub fn clear_mark(&mut self) {
        self.cleared_marks += u64::from(self.mark.take().is_some());
    }

    pub fn delete(&mut self) {
        self.clear_mark();
        (self.is_deleted, self.repeats, self.vanished_passes, self.failure) = (true, 0, 0, None);
    }
}
