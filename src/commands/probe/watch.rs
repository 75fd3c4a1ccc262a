//! Writes the workload, forces rolls, and reads the topic until it has settled or the time is up.

use std::time::Duration;

use super::error::ProbeError;
use super::verdict::{Watched, worth_awaiting};
use super::written::{Comparison, WrittenRecords};
use super::{ProbeOptions, Probed, Rolling, Writer, workload};
use crate::model::{Dialect, Finding, NotChecked, Replica, Settings, Severity, Visibility};
use crate::observe::{self, CheckOptions, Selection};
use crate::scan::{self, Budget, Job};
use crate::source::{Source, SourceError, SourceResult};
use crate::{Millis, Result, text};

const POLL: Millis = 200;
/// How long a new topic may take to be known to every broker.
const TOPIC_APPEARS_WITHIN: Millis = 20_000;
const REPORTED: [&str; 7] = [
    "cleanup.policy",
    "delete.retention.ms",
    "max.compaction.lag.ms",
    "min.cleanable.dirty.ratio",
    "min.compaction.lag.ms",
    "segment.bytes",
    "segment.ms",
];

pub(super) struct Trial<'a> {
    pub source: &'a dyn Source,
    pub topic: &'a str,
    pub options: &'a ProbeOptions,
    pub progress: &'a dyn Fn(&str),
    pub stopped: &'a dyn Fn() -> bool,
}

impl Trial<'_> {
    pub fn run(&self, writer: &mut dyn Writer, requested: &Settings) -> Result<Probed> {
        let (dialect, wait) = (self.source.cluster().dialect, text::millis(self.options.wait));
        let mut not_checked = Vec::new();
        if !self.sees_headers() {
            not_checked.push(NotChecked::new("headers", "the librdkafka reader does not show them"));
        }
        let leader = self.once_known(|| self.leader())?;
        let settings = self.read_back(requested, &mut not_checked)?;
        let rolling = Rolling::choose(dialect, &settings, wait)?;
        let written = self.write_workload(writer, &mut not_checked)?;
        (self.progress)(&format!(
            "Wrote {} records. Waiting up to {} for the cleaner.",
            written.count(None),
            text::span(wait)
        ));

        let retention = settings.get("delete.retention.ms").and_then(|span| span.parse().ok());
        let retention = retention.filter(|span: &Millis| *span >= i64::from(dialect == Dialect::Redpanda));
        let watched = self.watch(writer, &written, leader, rolling, retention)?;
        Ok(Probed {
            topic: self.topic.to_owned(),
            dialect,
            settings,
            rolling,
            written: written.count(None),
            removed: watched.last.removed,
            time_to_compact: watched.compacted_after,
            time_to_drop_tombstones: watched.tombstones_gone_after,
            assertions: watched.assertions(&written, wait, retention),
            findings: watched.compacted_after.map_or_else(|| self.faults_found_by_check(), |_| Vec::new()),
            not_checked,
            left_behind: None,
            other_topics: Vec::new(),
        })
    }

    /// Such as a disabled cleaner. The probe's verdict stands without them, so a check that fails adds nothing.
    fn faults_found_by_check(&self) -> Vec<Finding> {
        let report = observe::check(self.source, &Selection::of(self.topic), &CheckOptions::default());
        let findings = report.iter().flat_map(|report| report.findings());
        findings.filter(|finding| finding.severity == Severity::Error).cloned().collect()
    }

    fn leader(&self) -> SourceResult<Replica> {
        let topic = self.source.describe(&[self.topic.to_owned()]).swap_remove(0)?;
        topic.partitions.first().and_then(|partition| topic.leader(partition)).ok_or(SourceError::Moved)
    }

    fn once_known<T>(&self, ask: impl Fn() -> SourceResult<T>) -> SourceResult<T> {
        let deadline = self.source.now() + TOPIC_APPEARS_WITHIN;
        loop {
            match ask() {
                Err(SourceError::UnknownTopic(_) | SourceError::Moved) if self.source.now() < deadline => {
                    self.pause(POLL)
                }
                answer => return answer,
            }
        }
    }

    /// Some clusters accept a setting and drop it.
    fn read_back(&self, requested: &Settings, not_checked: &mut Vec<NotChecked>) -> Result<Settings> {
        let answer = self.once_known(|| self.source.topic_settings(&[self.topic.to_owned()]).swap_remove(0));
        let mut settings = match answer.map(|settings| settings.values) {
            Err(error @ SourceError::Unsupported(_)) => {
                let reason = format!("{error}; they are taken as set");
                not_checked.push(NotChecked::new("the topic's settings", reason));
                requested.clone()
            }
            settings => settings?,
        };
        settings.retain(|name, _| REPORTED.contains(&name.as_str()) || requested.contains_key(name));
        for (name, wanted) in requested {
            let same = |kept: &&String| {
                *kept == wanted || kept.parse::<f64>().is_ok_and(|kept| wanted.parse() == Ok(kept))
            };
            if settings.get(name).filter(same).is_none() {
                let kept = settings
                    .get(name)
                    .map_or("does not report it".to_owned(), |kept| format!("reports {kept}"));
                not_checked.push(NotChecked::new(format!("{name}={wanted}"), format!("the cluster {kept}")));
            }
        }
        Ok(settings)
    }

    fn write_workload(
        &self,
        writer: &mut dyn Writer,
        not_checked: &mut Vec<NotChecked>,
    ) -> Result<WrittenRecords> {
        let refusal = writer.start_transactions().err();
        let is_old_kafka = self.source.cluster().dialect == Dialect::OLD_KAFKA;
        let rounds = workload::rounds(self.options.seed, refusal.is_none(), !is_old_kafka);
        if is_old_kafka {
            let reason = "this Kafka is older than 3.1, and on 2.8.2 such a key makes the cleaner drop transaction \
                          markers, which hides committed records from consumers; keep them out of transactional topics";
            not_checked.push(NotChecked::new("the 4-byte keys 0 and 1", reason));
        }
        not_checked.extend(refusal.map(|reason| NotChecked::new("transactions", reason)));
        let mut write = |round: &workload::Round| {
            self.unless_stopped()?;
            let time = self.source.now();
            let offsets = match round.commits {
                None => writer.write(&round.entries)?,
                Some(commit) => writer.write_transaction(&round.entries, commit)?,
            };
            Ok((time, offsets))
        };
        WrittenRecords::new(&rounds, &rounds.iter().map(&mut write).collect::<Result<Vec<_>>>()?)
    }

    fn watch(
        &self,
        writer: &mut dyn Writer,
        written: &WrittenRecords,
        mut leader: Replica,
        rolling: Rolling,
        retention: Option<Millis>,
    ) -> Result<Watched> {
        let (dialect, wait) = (self.source.cluster().dialect, text::millis(self.options.wait));
        let (start, period) = (self.source.now(), rolling.period(wait));
        let mut next_roll = if let Rolling::ByTime(_) = rolling { start + period } else { start };
        let (mut watched, mut rolls, mut closed_at) = (Watched::default(), 0, start);
        loop {
            self.unless_stopped()?;
            // Redpanda needs no write for its next pass, and merging in a new segment would put tombstones off.
            let needs_roll = dialect != Dialect::Redpanda || watched.compacted_after.is_none();
            if needs_roll && self.source.now() >= next_roll {
                let entries = rolling.entries(dialect, rolls);
                entries.chunks(1).try_for_each(|entry| writer.write(entry).map(drop))?;
                (rolls, next_roll) = (rolls + 1, self.source.now() + period);
                closed_at = if rolls == 1 { self.source.now() } else { closed_at };
            }
            let asked = self.source.now();
            let comparison = self.read(written, &mut leader)?;
            let now = self.source.now();
            if comparison.stale == 0 && comparison.faults.is_empty() && watched.compacted_after.is_none() {
                watched.compacted_after = Some(now - closed_at);
                (self.progress)("Compacted.");
            }
            let age = comparison.youngest_dropped.map(|written| now - written);
            watched.dropped_early = age.filter(|age| retention.is_some_and(|retention| *age < retention));
            watched.tombstones_gone_after = age.filter(|_| comparison.tombstones_left == 0);
            let awaits_tombstones = comparison.tombstones_left > 0 && worth_awaiting(retention, wait);
            let settled = watched.compacted_after.is_some() && !awaits_tombstones;
            let failed = !comparison.faults.is_empty() || watched.dropped_early.is_some();
            watched.last = comparison;
            if settled || failed || now - start >= wait {
                return Ok(watched);
            }
            // Reading takes at most a fifth of the time, however much filler there is.
            self.pause(POLL.max(4 * (now - asked)));
        }
    }

    fn read(&self, written: &WrittenRecords, leader: &mut Replica) -> Result<Comparison> {
        let job = Job::of_leader(leader.clone());
        let options = Budget { threads: 1, ..Budget::default() };
        let unread =
            |cause: String| ProbeError::Client { action: "read", topic: self.topic.to_owned(), cause };
        let headers = self.sees_headers();
        let read =
            match scan::scan(self.source, &[job], &options, |_| written.reading(headers)).swap_remove(0) {
                Err(scan::ScanError::Source(error)) => return Err(error.into()),
                read => read.map_err(|scan_error| unread(scan_error.to_string()))?,
            };
        let mut comparison = written.compare(&read.output);
        let offsets = read.facts.damage.iter().map(|damage| damage.offset);
        let damage = offsets.map(|offset| format!("the batch at offset {offset} is damaged"));
        comparison.faults.splice(..0, damage);
        *leader = read.facts.replica;
        Ok(comparison)
    }

    fn sees_headers(&self) -> bool {
        self.source.cluster().visibility == Visibility::Batches
    }

    fn pause(&self, span: Millis) {
        self.source.sleep(Duration::from_millis(span as u64));
    }

    fn unless_stopped(&self) -> Result<()> {
        if (self.stopped)() { Err(ProbeError::Interrupted.into()) } else { Ok(()) }
    }
}
