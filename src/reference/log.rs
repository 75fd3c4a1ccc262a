//! The log's state, and what can be read from it.

use std::fmt::Display;

use super::config::Limits;
use super::producers::Producers;
use super::{Batch, Broker, Config, Record, Segment};
use crate::{Millis, Offset, Result};

/// 2026-01-01T00:00:00Z
const DEFAULT_START: Millis = 1_767_225_600_000;

/// One replica of one partition, with its cleaner and its clock. The [module](super) has examples.
#[derive(Debug, Clone)]
pub struct Log {
    pub(super) config: Config,
    pub(super) limits: Limits,
    pub(super) now: Millis,
    /// Never empty. The last one is active.
    pub(super) segments: Vec<Segment>,
    pub(super) end: Offset,
    pub(super) producers: Producers,
    /// Written into each new batch.
    pub(super) leader_epoch: i32,
    /// Kafka's first dirty offset.
    pub(super) checkpoint: Offset,
    /// Where Redpanda's window resumes after its map filled.
    pub(super) window_end: Option<Offset>,
    pub(super) stalled: bool,
    /// The cleaner has nothing to do before this time, unless the log changes.
    pub(super) quiet_until: Millis,
}

impl Log {
    /// An empty log whose clock reads 2026-01-01T00:00:00Z.
    pub fn new(config: Config) -> Self {
        Self::starting_at(config, DEFAULT_START)
    }

    /// An empty log whose clock reads `now`, in milliseconds since the Unix epoch.
    pub fn starting_at(config: Config, now: i64) -> Self {
        Self {
            limits: Limits::of(&config),
            config,
            now,
            segments: vec![Segment::new(0, now)],
            end: 0,
            producers: Producers::default(),
            leader_epoch: 0,
            checkpoint: 0,
            window_end: None,
            stalled: false,
            quiet_until: Millis::MIN,
        }
    }

    /// The settings in force.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// Changes a setting, as [`Config::with`] does. Delete horizons that are already stamped stay.
    pub fn set(&mut self, name: &str, value: impl Display) -> Result<()> {
        self.config = self.config.clone().with(name, value)?;
        self.limits = Limits::of(&self.config);
        self.quiet_until = Millis::MIN;
        Ok(())
    }

    /// The clock, in milliseconds since the Unix epoch.
    pub fn now(&self) -> i64 {
        self.now
    }

    /// What a `read_committed` consumer gets from the start: no markers, nothing aborted, and nothing from
    /// the first open transaction on.
    pub fn records(&self) -> impl Iterator<Item = &Record> {
        let stable = self.last_stable_offset();
        self.batches()
            .take_while(move |batch| batch.base < stable)
            .filter(|batch| !batch.content.is_control() && !self.producers.is_aborted(batch))
            .flat_map(|batch| &batch.records)
    }

    /// What a `read_uncommitted` consumer gets from the start: aborted and undecided records too.
    pub fn records_uncommitted(&self) -> impl Iterator<Item = &Record> {
        self.batches().filter(|batch| !batch.content.is_control()).flat_map(|batch| &batch.records)
    }

    /// Oldest first. The last is the active segment, which is never cleaned.
    pub fn segments(&self) -> &[Segment] {
        &self.segments
    }

    /// The bytes in all segments.
    pub fn size(&self) -> u64 {
        bytes(&self.segments)
    }

    /// Retention moves it; compaction does not.
    pub fn log_start_offset(&self) -> i64 {
        self.segments[0].base
    }

    /// The offset that the next record gets.
    pub fn high_watermark(&self) -> i64 {
        self.end
    }

    /// The start of the first open transaction, or else the high watermark.
    pub fn last_stable_offset(&self) -> i64 {
        self.producers.first_open().map_or(self.end, |first| first.max(self.log_start_offset()))
    }

    /// The first offset that the cleaner has yet to index. No broker tells its clients this.
    pub fn cleaner_point(&self) -> i64 {
        if self.is_redpanda() {
            let dirty = self.segments.iter().find(|segment| segment.clean_since.is_none());
            return dirty.map_or(self.end, |segment| segment.base);
        }
        self.checkpoint.max(self.log_start_offset())
    }

    /// What the cleaner would now compare with `min.cleanable.dirty.ratio`. No broker tells its clients this.
    pub fn dirty_ratio(&self) -> f64 {
        if self.is_redpanda() {
            self.redpanda_ratio()
        } else {
            self.kafka_range(self.last_stable_offset()).ratio()
        }
    }

    #[cfg(test)]
    pub(crate) fn limits(&self) -> &Limits {
        &self.limits
    }

    pub(crate) fn leader_epoch(&self) -> i32 {
        self.leader_epoch
    }

    pub(crate) fn producers(&self) -> &Producers {
        &self.producers
    }

    pub(crate) fn batches(&self) -> impl Iterator<Item = &Batch> {
        self.segments.iter().flat_map(|segment| &segment.batches)
    }

    /// The index of the segment whose range holds the offset.
    pub(crate) fn segment_of(&self, offset: Offset) -> usize {
        self.segments.partition_point(|segment| segment.base <= offset).saturating_sub(1)
    }

    pub(super) fn is_redpanda(&self) -> bool {
        self.config.broker() == Broker::Redpanda
    }

    pub(super) fn active(&self) -> &Segment {
        &self.segments[self.segments.len() - 1]
    }

    pub(super) fn closed(&self) -> &[Segment] {
        &self.segments[..self.segments.len() - 1]
    }
}

pub(super) fn bytes(segments: &[Segment]) -> u64 {
    segments.iter().map(|segment| segment.size).sum()
}
