//! `tombstones`: where each delete stands, and which consumer groups are about to miss one.

pub(crate) mod flags;
pub(crate) mod report;

use std::collections::BTreeMap;
use std::time::Duration;

use enum_map::EnumMap;

use crate::collect::tombstones::{Ages, Tombstone, TombstoneAges};
use crate::diagnose::TopicCase;
use crate::diagnose::cleaner::TombstoneState;
use crate::diagnose::consumers::{self, Reader};
use crate::model::{Commit, Dialect, NotChecked, Replica, SelectedTopic, TombstoneGroup, TopicConfig};
use crate::observe::{CheckOptions, CheckReport, Observed, Selection, observe, select};
use crate::source::Source;
use crate::{Millis, Result, scan};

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
    pub by_state: EnumMap<TombstoneState, u64>,
}

pub(crate) struct OldTombstone {
    pub partition: i32,
    pub tombstone: Tombstone,
    pub state: TombstoneState,
    /// `None` where it has gone since the scan.
    pub key: Option<Vec<u8>>,
}

pub(crate) fn tombstones(
    source: &dyn Source,
    selection: &Selection,
    options: &CheckOptions,
    oldest: usize,
) -> Result<TombstonesReport> {
    let (subjects, mut not_checked) = select(source, selection, &options.assume)?.all_or_error()?;
    let now = source.now();
    let as_timestamps = |topic| bar_ends(source, topic).map(|age| now.saturating_sub(age));
    let ends: BTreeMap<_, _> =
        subjects.iter().map(|topic| (topic.topic.name.clone(), as_timestamps(topic))).collect();
    let collect = |replica: &Replica| TombstoneAges::new(ends[&*replica.topic].to_vec(), oldest);
    let observed = observe(source, subjects, options, collect);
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
        let ours = commits.iter().filter(|(commit, _)| commit.topic == topic.facts.name());
        let readers = ours.filter_map(|(commit, pace)| Reader::new(&case, commit.clone(), *pace));
        let readers: Vec<_> = readers.filter(|reader| reader.ahead > 0).collect();
        report.findings.extend(consumers::findings(&case, &readers));
        if !readers.is_empty()
            && report.primaries().any(|read| read.tombstones[TombstoneState::Unknown].count > 0)
        {
            let reason = "this broker or reader shows no horizons, so when a tombstone goes is not known";
            check.not_checked.push(NotChecked::new("consumer groups", reason, Some(topic.facts.name())));
        }
        topics.push(summarise(source, &case, &topic.collectors, oldest, readers));
    }
    Ok(TombstonesReport { check, topics })
}

/// Each commit with its group's pace, which is measured only where a running group has a horizon ahead.
fn paced_commits(
    source: &dyn Source,
    observed: &[Observed<TombstoneAges>],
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
    let context = options.context(source);
    let cases: BTreeMap<_, _> =
        observed.iter().map(|topic| (topic.facts.name(), TopicCase::new(&context, &topic.facts))).collect();
    let races_a_horizon = |commit: &Commit| {
        let reader = cases.get(commit.topic.as_str()).and_then(|case| Reader::new(case, commit.clone(), 0.0));
        commit.active != Some(false) && reader.is_some_and(|reader| reader.first_horizon.is_some())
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

/// The ages at which the histogram's bars end.
fn bar_ends(source: &dyn Source, topic: &SelectedTopic) -> [Millis; 6] {
    let config = TopicConfig::new(Dialect::of(source.cluster(), Some(&topic.settings)), &topic.settings);
    let scale = config.delete_retention.limit().filter(|retention| *retention >= 4).unwrap_or(DAY);
    QUARTERS.map(|quarters| scale / 4 * quarters)
}

fn summarise(
    source: &dyn Source,
    case: &TopicCase<'_>,
    ages: &[Ages],
    most_listed: usize,
    readers: Vec<Reader>,
) -> TopicTombstones {
    let ends = bar_ends(source, &case.facts.subject).map(Some).into_iter().chain([None]);
    let mut bars: Vec<_> = ends.map(|below| AgeBar { below, by_state: EnumMap::default() }).collect();
    let mut oldest = Vec::new();
    for (facts, ages) in
        case.facts.replicas.iter().zip(ages).filter(|(facts, _)| case.facts.is_primary(facts))
    {
        let replica = case.replica(facts);
        let state = |tombstone: &Tombstone| {
            let group = facts.tombstones.iter().rfind(|group| group.first_offset <= tombstone.offset);
            let own = group.map(|group| TombstoneGroup { horizon: tombstone.horizon, ..*group });
            own.map_or(TombstoneState::Unknown, |group| replica.log().tombstone_state(&group))
        };
        for ((bar, _), (count, one)) in &ages.counts {
            bars[*bar].by_state[state(one)] += count;
        }
        oldest.extend(ages.oldest.iter().map(|tombstone| (&facts.replica, *tombstone, state(tombstone))));
    }
    oldest.sort_by_key(|(_, tombstone, _)| tombstone.timestamp);
    let with_key = |(replica, tombstone, state): (&Replica, Tombstone, TombstoneState)| OldTombstone {
        partition: replica.partition,
        tombstone,
        state,
        key: scan::key_at(source, replica, tombstone.offset),
    };
    TopicTombstones {
        ages: bars,
        oldest: oldest.into_iter().take(most_listed).map(with_key).collect(),
        readers,
    }
}
