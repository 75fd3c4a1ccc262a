//! A diagnosis, as every report takes it.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use enum_map::EnumMap;
use strum::{IntoStaticStr, VariantArray};
use uuid::Uuid;

use super::cleaner::Zone;
use super::{Cause, Owner, Rate, ReplicaCase, ShownTopKey, Space, TopicCase, causes, space};
use crate::diagnose::assertions::AssertionReport;
use crate::diagnose::cleaner::TombstoneState;
use crate::diagnose::consumers::Reader;
use crate::diagnose::logs::joined;
use crate::model::{
    Bounds, Counts, Coverage, Dialect, Finding, NotChecked, Replica, SelectedTopic, Severity, TopicConfig,
    Unread, Visibility,
};
use crate::{Millis, Offset};

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Diagnosis {
    pub cluster_id: Option<String>,
    pub dialect: Dialect,
    pub checked_at: Millis,
    pub topics: Vec<TopicReport>,
    /// For the run and for its topics, each entry once.
    pub not_checked: Vec<NotChecked>,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct TopicReport {
    pub name: String,
    pub id: Option<Uuid>,
    pub dialect: Dialect,
    pub config: TopicConfig,
    pub complete: bool,
    /// Summed over the primary replicas.
    pub counts: Counts,
    /// By partition, with the primary replica first.
    pub replicas: Vec<ReplicaReport>,
    pub unread: Vec<Unread>,
    /// Those of the assertions come first.
    pub findings: Vec<Finding>,
    /// Those that `--ignore` has accepted. They count for nothing.
    pub ignored: Vec<Finding>,
    pub owner: Option<Owner>,
    pub top_keys: Vec<ShownTopKey>,
    pub assertions: AssertionReport,
    /// Where the consumer groups stand.
    pub readers: Vec<Reader>,
    pub not_checked: Vec<NotChecked>,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct ReplicaReport {
    pub replica: Replica,
    /// Whether it speaks for its partition.
    pub is_primary: bool,
    pub complete: bool,
    pub coverage: Coverage,
    pub read_at: Millis,
    pub bounds: Bounds,
    pub counts: Counts,
    /// `None` where the reader sees only committed records, and not the log itself.
    pub bytes: Option<u64>,
    pub space: Option<Space>,
    /// `None` unless it is being written to steadily.
    pub rate: Option<Rate>,
    pub superseded_by_cause: BTreeMap<Cause, u64>,
    pub oldest_superseded: Option<Millis>,
    pub tombstones: EnumMap<TombstoneState, Tombstones>,
    /// How far the most overdue tombstone is past its horizon. `None` where there are no horizons.
    pub tombstone_lag: Option<Millis>,
    pub cleaner_point: Option<RangeInclusive<Offset>>,
    pub dirty_ratio: Option<RangeInclusive<f64>>,
    /// The log from its start, in bytes.
    pub zones: Vec<(Zone, u64)>,
    /// Watching it would tell a stalled cleaner or a hung transaction from a slow one.
    pub wants_watch: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Tombstones {
    pub count: u64,
    /// By their own timestamps.
    pub oldest: Option<Millis>,
}

/// Worst last.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "kebab-case", const_into_str)]
pub(crate) enum Verdict {
    Clean,
    /// Something is superseded, by design.
    Waiting,
    /// It was not read in full.
    Unknown,
    Problem,
}

impl Diagnosis {
    pub fn is_complete(&self) -> bool {
        self.topics.iter().all(|topic| topic.complete)
    }

    pub fn verdict(&self) -> Verdict {
        self.topics.iter().map(TopicReport::verdict).max().unwrap_or(Verdict::Unknown)
    }

    pub fn ignored(&self) -> impl Iterator<Item = &Finding> + Clone {
        self.topics.iter().flat_map(|topic| &topic.ignored)
    }

    pub fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.topics.iter().flat_map(|topic| &topic.findings)
    }
}

impl TopicReport {
    pub(super) fn without_findings(topic: &TopicCase<'_>, replicas: &[ReplicaCase<'_>]) -> Self {
        let facts = topic.facts;
        let mut counts = Counts::default();
        facts.primaries().for_each(|primary| counts += primary.counts);
        let not_checked = facts.subject.not_checked.iter().chain(&facts.not_checked).cloned();
        Self {
            name: facts.name().to_owned(),
            id: facts.subject.topic.id,
            dialect: topic.dialect,
            config: topic.config.clone(),
            complete: facts.is_complete(),
            counts,
            replicas: replicas.iter().map(ReplicaReport::new).collect(),
            unread: facts.unread.clone(),
            findings: Vec::new(),
            ignored: Vec::new(),
            owner: topic.owner,
            top_keys: space::top_keys(topic),
            assertions: AssertionReport::default(),
            readers: Vec::new(),
            not_checked: not_checked
                .chain(missing_settings(topic))
                .chain(joined::not_checked(topic))
                .collect(),
        }
    }

    pub fn verdict(&self) -> Verdict {
        match self.findings.iter().any(|finding| finding.severity >= Severity::Warning) {
            true => Verdict::Problem,
            false if !self.complete => Verdict::Unknown,
            false if self.replicas.iter().any(|replica| replica.counts.superseded > 0) => Verdict::Waiting,
            false => Verdict::Clean,
        }
    }

    /// Summed over the primary replicas.
    pub fn tombstones(&self) -> EnumMap<TombstoneState, u64> {
        EnumMap::from_fn(|state| self.primaries().map(|read| read.tombstones[state].count).sum())
    }

    /// Summed over the primary replicas.
    pub fn space(&self) -> Option<Space> {
        Space::sum(self.primaries().map(|read| read.space))
    }

    /// Summed over the primary replicas.
    pub fn rate(&self) -> Option<Rate> {
        Rate::sum(self.primaries().filter_map(|read| read.rate))
    }

    /// That of the most overdue tombstone.
    pub fn tombstone_lag(&self) -> Option<Millis> {
        self.primaries().filter_map(|read| read.tombstone_lag).max()
    }

    pub fn findings_beside_assertions(&self) -> &[Finding] {
        &self.findings[self.assertions.findings().count()..]
    }

    pub fn primaries(&self) -> impl Iterator<Item = &ReplicaReport> {
        self.replicas.iter().filter(|replica| replica.is_primary)
    }
}

/// For a source that gives some of a topic's settings, and not all that the rules use.
fn missing_settings(topic: &TopicCase<'_>) -> Option<NotChecked> {
    let names = topic.config.missing();
    if names.is_empty() || topic.facts.subject.lacks_all_settings() || topic.config.compacts() == Some(false)
    {
        return None;
    }
    let source =
        if topic.context.is_live() { "the broker does not give" } else { "the directory does not hold" };
    let reason = format!("{source} {}; --assume-config can stand in", names.join(", "));
    Some(NotChecked::new(SelectedTopic::SETTINGS, reason).of(topic.facts.name()))
}

impl ReplicaReport {
    fn new(case: &ReplicaCase<'_>) -> Self {
        let (facts, log) = (case.facts, case.log());
        let mut superseded_by_cause = BTreeMap::new();
        for (cause, segments) in causes::by_cause(case) {
            superseded_by_cause.insert(cause, causes::superseded_by(case, &segments));
        }
        let mut tombstones = EnumMap::<_, Tombstones>::default();
        for group in &facts.tombstones {
            let state = &mut tombstones[log.tombstone_state(group)];
            state.count += group.count;
            state.oldest = state.oldest.into_iter().chain(group.oldest).min();
        }
        let lag =
            facts.tombstones.iter().filter_map(|group| Some(log.now.saturating_sub(group.horizon?))).max();
        let mut zones: Vec<(Zone, u64)> = Vec::new();
        for (segment, (zone, _)) in facts.segments.iter().zip(&case.view.segments) {
            match zones.last_mut().filter(|last| last.0 == *zone) {
                Some(last) => last.1 += segment.bytes,
                None => zones.push((*zone, segment.bytes)),
            }
        }
        Self {
            replica: facts.replica.clone(),
            is_primary: case.is_primary,
            complete: facts.is_complete(),
            coverage: facts.coverage,
            read_at: facts.read_at,
            bounds: facts.bounds,
            counts: facts.counts,
            bytes: (log.visibility == Visibility::Batches).then(|| facts.bytes()),
            space: Space::of(case),
            rate: case.rate(),
            superseded_by_cause,
            oldest_superseded: facts.oldest_replacement(),
            tombstones,
            tombstone_lag: lag.map(|lag| lag.max(0)).or(log.shows_horizons().then_some(0)),
            cleaner_point: case.view.cleaner_point.clone(),
            dirty_ratio: case.view.dirty_ratio.clone(),
            zones,
            wants_watch: causes::wants_watch(case),
        }
    }
}
