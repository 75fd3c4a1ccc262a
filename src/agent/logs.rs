//! The cleaner's logs, followed, as counters and findings.

use std::collections::{BTreeMap, VecDeque};

use super::{CleanerHealth, Cleaning, Config, LogStatus};
use crate::diagnose::diagnose_logs;
use crate::input::cleaner_log::{Reader, Summary};
use crate::model::cleaner_log::Pass;
use crate::model::{Finding, NotChecked};
use crate::{Millis, Result};

/// How long an event such as a checkpoint reset stands as a finding. Nothing in a log ends one.
const EVENT_LIFETIME: Millis = 24 * 3_600_000;

pub(super) struct Logs {
    reader: Reader,
    pub summary: Summary,
    pub status: LogStatus,
    /// By the logs alone. Those of a topic that is watched give way to its own diagnosis.
    pub findings: Vec<Finding>,
}

impl Logs {
    pub fn follow(config: &Config) -> Result<Option<Self>> {
        if config.cleaner_logs.is_empty() {
            return Ok(None);
        }
        let reader = Reader::follow(&config.cleaner_logs, &config.log_zone)?;
        Ok(Some(Self {
            reader,
            summary: Summary::default(),
            status: LogStatus::default(),
            findings: Vec::new(),
        }))
    }

    /// Gives the passes that have ended since the last poll.
    pub fn poll(&mut self, now: Millis) -> VecDeque<Pass> {
        self.reader.poll(&mut self.summary);
        self.summary.brokers.values_mut().for_each(|broker| broker.forget_events(EVENT_LIFETIME, now));
        self.findings = diagnose_logs(&self.summary.brokers);
        self.status.is_complete = self.summary.is_complete();
        for broker in self.summary.brokers.values() {
            let health = CleanerHealth {
                dead_threads: broker.dead_threads.len(),
                uncleanable_partitions: broker.partitions.values().filter(|log| log.mark.is_some()).count(),
                offline_dirs: broker.offline_dirs.len(),
            };
            self.status.brokers.insert(broker.name.clone(), health);
        }
        self.count_passes();
        std::mem::take(&mut self.summary.passes)
    }

    pub fn not_checked(&self) -> Vec<NotChecked> {
        let reason =
            "its logs hold no line of the cleaner's yet; check that --cleaner-log includes log-cleaner.log";
        let silence = (self.summary.lines.cleaner == 0).then(|| NotChecked::new("the cleaner", reason));
        self.summary.not_checked_beside_scan().into_iter().chain(silence).collect()
    }

    fn count_passes(&mut self) {
        let mut sums = BTreeMap::<_, Cleaning>::new();
        for (_, partition, history) in self.summary.partitions() {
            let sum = sums.entry(partition).or_default();
            sum.passes += history.passes;
            sum.seconds += history.seconds;
            sum.removed_bytes = sum.removed_bytes.saturating_add(history.bytes_removed.unwrap_or(0));
            sum.removed_records = sum.removed_records.saturating_add(history.messages_removed.unwrap_or(0));
            sum.last_pass_at =
                sum.last_pass_at.max(history.last_pass.as_ref().and_then(|pass| pass.finished));
        }
        for (partition, sum) in sums {
            let topic = self.status.cleaning.entry(partition.topic.to_string()).or_default();
            let shown = topic.entry(partition.number).or_default();
            // Stamping makes a batch larger, and Prometheus would take the dip for a restart.
            *shown = Cleaning {
                removed_bytes: sum.removed_bytes.max(shown.removed_bytes),
                removed_records: sum.removed_records.max(shown.removed_records),
                ..sum
            };
        }
    }
}
