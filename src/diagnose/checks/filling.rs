//! What the rules about a topic's bytes share: when waste is a fault, and the remedies that last.

use super::*;
use crate::Millis;
use crate::diagnose::advice::MAX_LAG;
use crate::diagnose::causes::HISTORY;
use crate::diagnose::cleaner::Zone;
use crate::diagnose::{Owner, Space};

/// Waste above this is a warning.
pub(super) const LARGE: u64 = 64 << 20;
pub(super) const DAY: Millis = 86_400_000;
const SEGMENT_BYTES: (u64, u64) = (16 << 20, 256 << 20);

/// A compacted topic whose bytes are known.
pub(super) struct Filling<'a> {
    pub topic: &'a TopicCase<'a>,
    pub leaders: Vec<&'a ReplicaCase<'a>>,
    pub report: &'a TopicReport,
    pub space: Space,
}

impl<'a> Filling<'a> {
    pub fn of(
        topic: &'a TopicCase<'a>,
        replicas: &'a [ReplicaCase<'a>],
        report: &'a TopicReport,
    ) -> Option<Self> {
        let space =
            report.space().filter(|_| topic.shows_policy && topic.config.compacts() != Some(false))?;
        Some(Self { topic, leaders: replicas.iter().filter(|case| case.is_primary).collect(), report, space })
    }

    /// `189 MiB of the topic's 191 MiB (99%)`
    pub fn part(&self, bytes: u64) -> String {
        let about = if self.space.is_estimate { "About " } else { "" };
        let [part, total] = [bytes, self.space.total()].map(text::size);
        format!("{about}{part} of the topic's {total} ({})", text::percent(self.space.share(bytes)))
    }

    /// A warning where the waste is large, unless it is what a healthy topic gathers between two passes: the cleaner
    /// has been here, and nothing has waited for longer than the topic's own lag and the grace.
    pub fn severity(&self, waste: u64) -> Severity {
        let min_lag = self.topic.config.min_lag.unwrap_or(0);
        let is_fresh = |case: &&ReplicaCase<'_>| {
            let has_passed = min_lag > 0 || case.log().removed_offsets() > 0;
            let since = case.now().saturating_sub(min_lag).saturating_sub(self.topic.context.grace);
            case.facts
                .oldest_replacement()
                .map_or(case.facts.counts.superseded == 0, |oldest| has_passed && oldest > since)
        };
        let superseded: u64 = self.leaders.iter().map(|case| case.facts.space.superseded).sum();
        let is_ordinary = superseded > waste / 2 && self.leaders.iter().all(is_fresh);
        // Kafka gives its own topics segments of 100 MiB, which are nearly all superseded by the time that they roll.
        let by_design = if self.topic.owner == Some(Owner::Kafka) { self.active_bytes() } else { 0 };
        if waste.saturating_sub(by_design) > LARGE && !is_ordinary {
            Severity::Warning
        } else {
            Severity::Info
        }
    }

    fn active_bytes(&self) -> u64 {
        let zones = self.report.primaries().flat_map(|read| &read.zones);
        zones.filter(|(zone, _)| *zone == Zone::Active).map(|(_, bytes)| bytes).sum()
    }

    /// Segments of about the size of a partition's live records, where they are larger now. The active segment then
    /// holds little, and each roll brings enough dirty bytes for a pass.
    pub fn smaller_segments(&self) -> Option<Fix> {
        let kept = self
            .report
            .primaries()
            .filter_map(|read| read.space)
            .map(|space| space.total() - space.reclaimable);
        let bytes = kept.max()?.next_power_of_two().clamp(SEGMENT_BYTES.0, SEGMENT_BYTES.1);
        let why = "To keep it small, lower segment.bytes: the cleaner never reads the active segment.";
        let lowers = self.topic.config.segment_bytes? > bytes && self.topic.owner != Some(Owner::Kafka);
        lowers.then(|| self.set(why, "segment.bytes", bytes as i64))
    }

    /// A pass a day however little is dirty, where there is no such limit yet.
    pub fn daily_pass(&self) -> Option<Fix> {
        let (config, why) =
            (&self.topic.config, "Set max.compaction.lag.ms, so that a pass comes however little is dirty.");
        let lag = DAY.max(config.min_lag.unwrap_or(0));
        config.max_lag.limit().is_none_or(|present| present > lag).then(|| self.set(why, MAX_LAG, lag))
    }

    pub fn set(&self, why: &str, name: &'static str, value: i64) -> Fix {
        let step = self.topic.set(why, name, value);
        if step.action.is_some() { step.destroying(HISTORY) } else { step }
    }

    /// No setting brings a pass to a topic that nobody writes to.
    pub fn nudging(&self) -> Option<Fix> {
        let why = "While nothing is written, no setting brings a pass. The agent can nudge the topic: give it nudge = true.";
        (!self.topic.is_busy && self.topic.dialect != Dialect::Redpanda).then(|| Fix::advice(why))
    }

    pub fn finding(&self, code: Code, severity: Severity, count: u64, message: String) -> Finding {
        self.topic.finding(code, severity, count, message).clears(Clears::Unknown)
    }
}
