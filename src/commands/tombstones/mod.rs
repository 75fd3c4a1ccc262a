//! `tombstones`: where each delete stands, and which consumer groups are about to miss one.

pub(crate) mod flags;
mod report;

use std::collections::BTreeMap;
use std::time::Duration;

use enum_map::EnumMap;

use crate::collect::tombstones::{Ages, Tombstone, TombstoneAges};
use crate::diagnose::cleaner::TombstoneState;
use crate::diagnose::consumers::Reader;
use crate::diagnose::{Diagnosis, TopicCase, TopicSnapshot, diagnose};
use crate::kafka::batch::Record;
use crate::keys::ShownKey;
use crate::keys::decode::Decoder;
use crate::model::{Dialect, NotChecked, PacedCommit, Replica, SelectedTopic, TombstoneGroup, TopicConfig};
use crate::observe::commits::CommitTracker;
use crate::observe::{CheckOptions, Decoders, Observed, Selection, observe, select};
use crate::source::Source;
use crate::{Millis, Result, scan};

/// Consumers commit every five seconds by default.
const PACE_WINDOW: Duration = Duration::from_secs(6);
/// The ends of the histogram's bars, in quarters of `delete.retention.ms`.
const QUARTERS: [i64; 6] = [1, 2, 4, 8, 28, 120];
const DAY: Millis = 86_400_000;

pub(crate) struct TombstonesReport {
    pub check: Diagnosis,
    /// One for each of the check's topics.
    pub topics: Vec<TopicTombstones>,
}

pub(crate) struct TopicTombstones {
    /// Youngest first, by the tombstones' own timestamps.
    pub ages: Vec<AgeBar>,
    pub oldest: Vec<OldTombstone>,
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
    pub shown: Option<String>,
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
    let decoders = Decoders::new(source, &subjects, options);
    let observed = observe(source, subjects, options, collect);
    let commits = paced_commits(source, &observed, options, &mut not_checked);
    let reason = "a group may have missed one already, and nothing is left to show it";
    not_checked.push(NotChecked::new("tombstones that have gone", reason));

    let snapshots = observed.iter().map(|Observed { facts, .. }| TopicSnapshot {
        commits: commits.get(facts.name()).map_or(&[], Vec::as_slice),
        ..facts.into()
    });
    let snapshot = options.snapshot(source, snapshots, not_checked);
    let cases =
        observed.iter().map(|topic| (TopicCase::new(&snapshot.context, &topic.facts), &topic.outputs));
    let topics = cases
        .map(|(case, ages)| summarise(source, &case, &decoders.of(case.facts.name()), ages, oldest))
        .collect();
    Ok(TombstonesReport { check: diagnose(snapshot), topics })
}

/// By topic. The pace is measured only where a running group has a horizon ahead.
fn paced_commits(
    source: &dyn Source,
    observed: &[Observed<'_, TombstoneAges>],
    options: &CheckOptions,
    not_checked: &mut Vec<NotChecked>,
) -> BTreeMap<String, Vec<PacedCommit>> {
    let topics: Vec<_> = observed.iter().map(|topic| topic.facts.subject.topic.clone()).collect();
    let (context, mut tracker) = (options.context(source), CommitTracker::default());
    let mut commits = tracker.ask(source, &topics, |_| Some(0.0));
    let races_a_horizon = |topic: &Observed<'_, _>| {
        let case = TopicCase::new(&context, &topic.facts);
        let mut readers =
            commits.get(topic.facts.name()).into_iter().flatten().filter_map(|one| Reader::new(&case, one));
        readers.any(|reader| reader.commit.active != Some(false) && reader.first_horizon.is_some())
    };
    if observed.iter().any(races_a_horizon) {
        options.budget.progress.set_activity("measuring how fast the consumer groups move".to_owned());
        source.sleep(PACE_WINDOW);
        commits = tracker.ask(source, &topics, |_| Some(0.0));
    }
    if commits.is_empty() && tracker.not_checked.is_empty() {
        let reason =
            "none that this login can see has committed here; seeing one takes Describe on that group";
        not_checked.push(NotChecked::new("consumer groups", reason));
    }
    not_checked.append(&mut tracker.not_checked);
    commits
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
    decoder: &Decoder<'_>,
    ages: &[Ages],
    most_listed: usize,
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
    let with_key = |(replica, tombstone, state): (&Replica, Tombstone, TombstoneState)| {
        let both = |at: Record<'_>| Some((at.key?.to_vec(), ShownKey::of(decoder, at.key?, at.headers).text));
        let (key, shown) = scan::record_at(source, replica, tombstone.offset, both).unzip();
        OldTombstone { partition: replica.partition, tombstone, state, key, shown }
    };
    TopicTombstones { ages: bars, oldest: oldest.into_iter().take(most_listed).map(with_key).collect() }
}
