//! `tombstones`: where each delete stands, and which consumer groups are about to miss one.

pub(crate) mod flags;
pub(crate) mod report;

use std::collections::BTreeMap;
use std::time::Duration;

use crate::diagnose::TopicCase;
use crate::diagnose::cleaner::TombstoneState;
use crate::diagnose::consumers::{self, Reader, Tombstone};
use crate::keys::{KeyHash, KeyIndex};
use crate::model::{self, Commit, NotChecked, TopicFacts};
use crate::observe::{CheckOptions, CheckReport, Observed, Selection, observe, select};
use crate::scan::{self, Collector, ScannedRecord, TxnState};
use crate::source::Source;
use crate::{Millis, Result};

/// Consumers commit every five seconds by default.
const PACE_WINDOW: Duration = Duration::from_secs(6);
/// The ends of the histogram's bars, in quarters of `delete.retention.ms`.
const QUARTERS: [i64; 6] = [1, 2, 4, 8, 28, 120];
const DAY: Millis = 86_400_000;

pub(crate) struct TombstonesReport {
    pub check: CheckReport,
    /// One for each of the check's topics.
    pub topics: Vec<TopicTombstones>,
}

pub(crate) struct TopicTombstones {
    /// Youngest first, by the tombstones' own timestamps.
    pub ages: Vec<AgeBar>,
    pub oldest: Vec<OldTombstone>,
    /// Only those with tombstones ahead of them.
    pub readers: Vec<Reader>,
}

pub(crate) struct AgeBar {
    /// The last bar has no end, and also takes tombstones without a timestamp.
    pub below: Option<Millis>,
    /// In the order of [`TombstoneState::ALL`].
    pub by_state: [u64; 4],
}

pub(crate) struct OldTombstone {
    pub partition: i32,
    pub tombstone: Tombstone,
    pub state: TombstoneState,
    /// `None` where it has gone since the scan.
    pub key: Option<Vec<u8>>,
}

#[derive(Default)]
struct LatestTombstones {
    seen: Vec<(KeyHash, Tombstone)>,
    latest: Vec<Tombstone>,
}

impl Collector for LatestTombstones {
    fn record(&mut self, seen: &ScannedRecord<'_>) {
        let record = seen.record;
        if record.value.is_none() && record.key.is_some() && seen.txn_state == TxnState::Committed {
            self.seen.push((
                seen.hash,
                Tombstone { offset: record.offset, timestamp: record.timestamp, horizon: seen.horizon },
            ));
        }
    }

    type Output = Self;

    fn merge(whole: &mut Self, share: Self) {
        whole.latest.extend(share.latest);
        whole.latest.sort_by_key(|tombstone| tombstone.offset);
    }

    fn finish(&mut self, index: &KeyIndex) -> Self {
        let is_latest = |(key, tombstone): &(KeyHash, Tombstone)| {
            index.get(*key).is_some_and(|at| at.offset == tombstone.offset)
        };
        self.latest.extend(
            std::mem::take(&mut self.seen).into_iter().filter(is_latest).map(|(_, tombstone)| tombstone),
        );
        self.latest.sort_by_key(|tombstone| tombstone.offset);
        std::mem::take(self)
    }
}

pub(crate) fn tombstones(
    source: &dyn Source,
    selection: &Selection,
    options: &CheckOptions,
    oldest: usize,
) -> Result<TombstonesReport> {
    let (subjects, mut not_checked) = select(source, selection, &options.assume)?.all_or_error()?;
    let observed = observe(source, subjects, options, |_| LatestTombstones::default());
    let commits = paced_commits(source, &observed, options, &mut not_checked).unwrap_or_else(|reason| {
        not_checked.push(NotChecked::new("consumer groups", reason, None));
        Vec::new()
    });
    let reason = "a group may have missed one already, and nothing is left to show it";
    not_checked.push(NotChecked::new("tombstones that have gone", reason, None));

    let mut check = CheckReport::new(source, options, observed.iter().map(|topic| &topic.facts), not_checked);
    let context = crate::diagnose::Context { now: check.checked_at, ..options.context(source) };
    let mut topics = Vec::new();
    for (topic, report) in observed.iter().zip(&mut check.topics) {
        let case = TopicCase::new(&context, &topic.facts);
        let reader = |(commit, pace): &(Commit, f64)| {
            Some(Reader::new(&case, commit.clone(), ahead_of(topic, commit)?, *pace))
        };
        let readers: Vec<_> = commits.iter().filter_map(reader).collect();
        report.findings.extend(consumers::findings(&case, &readers));
        if !readers.is_empty()
            && report.primaries().any(|read| read.tombstones[TombstoneState::Unknown as usize].count > 0)
        {
            let reason = "this broker or reader shows no horizons, so when a tombstone goes is not known";
            check.not_checked.push(NotChecked::new("consumer groups", reason, Some(topic.facts.name())));
        }
        let all = with_states(&case, topic);
        topics.push(TopicTombstones {
            ages: ages(&case, &all),
            oldest: oldest_of(source, &topic.facts, all, oldest),
            readers,
        });
    }
    Ok(TombstonesReport { check, topics })
}

/// The tombstones of a commit's partition, if any lies ahead of it.
fn ahead_of<'a>(topic: &'a Observed<LatestTombstones>, commit: &Commit) -> Option<&'a [Tombstone]> {
    let replicas = &topic.facts.replicas;
    let at = replicas.partition_point(|facts| facts.replica.partition < commit.partition);
    let is_ours =
        topic.facts.name() == commit.topic && replicas.get(at)?.replica.partition == commit.partition;
    Some(&topic.collectors[at].latest[..])
        .filter(|all| is_ours && all.last().is_some_and(|last| last.offset >= commit.offset))
}

/// Each commit with its group's pace, which is measured only where a running group has a horizon ahead.
fn paced_commits(
    source: &dyn Source,
    observed: &[Observed<LatestTombstones>],
    options: &CheckOptions,
    not_checked: &mut Vec<NotChecked>,
) -> Result<Vec<(Commit, f64)>, String> {
    let topics: Vec<_> = observed.iter().map(|topic| topic.facts.subject.topic.clone()).collect();
    let mut ask = || {
        let answer = source.commits(&topics).map_err(|error| error.to_string())?;
        not_checked.extend(answer.not_checked);
        Ok::<_, String>(answer.commits)
    };
    let (started, first) = (source.now(), ask()?);
    if first.is_empty() {
        return Err(
            "none that this login can see has committed here; seeing one takes Describe on that group"
                .to_owned(),
        );
    }
    let races_a_horizon = |commit: &Commit| {
        let mut tombstones = observed.iter().filter_map(|topic| ahead_of(topic, commit)).flatten();
        commit.active != Some(false) && tombstones.any(|t| t.offset >= commit.offset && t.horizon.is_some())
    };
    if !first.iter().any(races_a_horizon) {
        return Ok(first.into_iter().map(|commit| (commit, 0.0)).collect());
    }
    options.scan.progress.set_activity("measuring how fast the consumer groups move".to_owned());
    source.sleep(PACE_WINDOW);
    let place = |commit: &Commit| (commit.group.clone(), commit.topic.clone(), commit.partition);
    let before: BTreeMap<_, _> = first.iter().map(|commit| (place(commit), commit.offset)).collect();
    let second = ask()?;
    let elapsed = (source.now() - started).max(1) as f64;
    let paced = |commit: Commit| {
        let moved = before.get(&place(&commit)).map_or(0, |offset| commit.offset - offset);
        (commit, moved as f64 / elapsed)
    };
    Ok(second.into_iter().map(paced).collect())
}

/// The primaries' tombstones, each with the position of its replica in the facts.
fn with_states(
    case: &TopicCase<'_>,
    topic: &Observed<LatestTombstones>,
) -> Vec<(usize, Tombstone, TombstoneState)> {
    let mut all = Vec::new();
    for (at, facts) in
        topic.facts.replicas.iter().enumerate().filter(|(_, facts)| topic.facts.is_primary(facts))
    {
        let replica = case.replica(facts);
        for tombstone in &topic.collectors[at].latest {
            let before = &facts.tombstones
                [..facts.tombstones.partition_point(|group| group.first_offset <= tombstone.offset)];
            let group =
                before.last().map(|group| model::TombstoneGroup { horizon: tombstone.horizon, ..*group });
            all.extend(group.map(|group| (at, *tombstone, replica.log().tombstone_state(&group))));
        }
    }
    all
}

fn ages(case: &TopicCase<'_>, all: &[(usize, Tombstone, TombstoneState)]) -> Vec<AgeBar> {
    let scale = case.config.delete_retention.limit().filter(|retention| *retention >= 4).unwrap_or(DAY);
    let ends = QUARTERS.map(|quarters| Some(scale / 4 * quarters));
    let mut bars: Vec<_> =
        ends.into_iter().chain([None]).map(|below| AgeBar { below, by_state: [0; 4] }).collect();
    for (_, tombstone, state) in all {
        let age = case.context.now.saturating_sub(tombstone.timestamp);
        let bar = ends.partition_point(|end| tombstone.timestamp < 0 || *end <= Some(age));
        bars[bar].by_state[*state as usize] += 1;
    }
    bars
}

fn oldest_of(
    source: &dyn Source,
    facts: &TopicFacts,
    mut all: Vec<(usize, Tombstone, TombstoneState)>,
    count: usize,
) -> Vec<OldTombstone> {
    all.sort_unstable_by_key(|(at, tombstone, _)| (tombstone.timestamp, *at, tombstone.offset));
    let with_key = |(at, tombstone, state): (usize, Tombstone, TombstoneState)| {
        let replica = &facts.replicas[at].replica;
        OldTombstone {
            partition: replica.partition,
            tombstone,
            state,
            key: scan::key_at(source, replica, tombstone.offset),
        }
    };
    all.into_iter().take(count).map(with_key).collect()
}
