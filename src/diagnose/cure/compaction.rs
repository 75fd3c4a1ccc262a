//! The least that makes the cleaner pass over a topic now.
//!
//! `segment.ms` makes the active segments due, a marker closes them, and `min.cleanable.dirty.ratio` brings the pass.
//! `max.compaction.lag.ms` would do both, but only for segments with timestamps, and a busy topic would roll for as
//! long as the pass takes.

use std::collections::{BTreeMap, BTreeSet};

use super::{Stage, Terms, TopicPlan};
use crate::diagnose::causes::{self, HISTORY};
use crate::diagnose::checks::tiny_segments;
use crate::diagnose::cleaner::Zone;
use crate::diagnose::nudge::{Guard, Risk, Risks};
use crate::diagnose::{Cause, ReplicaCase, TopicCase};
use crate::model::HEADER_BYTES;
use crate::model::{
    Dialect, Fix, Operation, Removable, Replica, ReplicaFacts, Segment, TRANSACTIONS_TOPIC, TopicFacts,
};
use crate::{Millis, Offset, text};

const ROLL: &str = "segment.ms";
const RATIO: &str = "min.cleanable.dirty.ratio";
const MIN_LAG: &str = "min.compaction.lag.ms";
/// Nobody would choose these values, so a run never takes another run's for the topic's own.
pub(crate) const TEMPORARY_ROLL: Millis = 1_009;
const TEMPORARY_REDPANDA_ROLL: Millis = 600_009;
const TEMPORARY_RATIO: f64 = 1.009e-15;
const TEMPORARY_MIN_LAG: Millis = 9;
const MOST_GROUPS_NAMED: usize = 10;

pub(crate) fn is_temporary(name: &str, value: &str) -> bool {
    match (name, value.parse::<f64>()) {
        (ROLL, Ok(value)) => [TEMPORARY_ROLL, TEMPORARY_REDPANDA_ROLL].contains(&(value as Millis)),
        (RATIO, Ok(value)) => (value / TEMPORARY_RATIO - 1.0).abs() < 1e-3,
        (MIN_LAG, Ok(value)) => value as Millis == TEMPORARY_MIN_LAG,
        _ => false,
    }
}

/// What has to happen in one replica.
#[derive(Debug, Clone)]
pub(crate) struct Goal {
    pub replica: Replica,
    /// The offsets of records that the pass removes. If there is none, only another read can show that the pass ran.
    pub witnesses: Vec<Offset>,
    pub needs_roll: bool,
    /// The active segment is empty, so it takes one marker to fill it and another to close it.
    pub needs_filling: bool,
    /// The timestamp from which the active segment's age counts.
    pub opened_at: Millis,
}

/// What a pass is wanted for in one replica.
pub(super) struct Wanted<'a> {
    pub case: &'a ReplicaCase<'a>,
    pub reach: Reach,
    pub witnesses: Vec<Offset>,
}

/// How far the pass has to get.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Reach {
    Offset(Offset),
    /// Any pass will do, but the cleaner makes one only when a closed segment is dirty.
    AnyPass,
    /// To records that have yet to be written.
    NewRecords,
}

/// Plans `compact` for one topic. Given `first`, the read from before the changes, it plans only what is still undone.
pub(crate) fn of_topic(
    topic: &TopicCase<'_>,
    removable: &[Removable],
    first: Option<&TopicFacts>,
    terms: Terms<'_>,
) -> TopicPlan {
    let replicas = topic.replicas();
    let wanted = |(case, removable)| wanted(case, removable, first);
    let wanted: Vec<_> = replicas.iter().zip(removable).filter_map(wanted).collect();
    let highest = replicas.iter().zip(removable).map(|(case, removable)| {
        let expired = expired_tombstone(case.facts, case.now());
        (case.facts.replica.partition, removable.highest.max(expired))
    });
    let mut plan = TopicPlan { topic: topic.facts.name().to_owned(), ..TopicPlan::default() };
    match obstacle(topic, &wanted, terms) {
        None => add_steps(&mut plan, topic, &wanted, terms),
        refusal => plan.refusal = refusal,
    }
    if !plan.goals.is_empty() {
        plan.warnings.extend(groups_behind(topic, highest, terms));
    }
    plan
}

fn wanted<'a>(
    case: &'a ReplicaCase<'a>,
    removable: &Removable,
    first: Option<&TopicFacts>,
) -> Option<Wanted<'a>> {
    let (facts, fenced) = (case.facts, removable.below_fence);
    let same_replica =
        |other: &&ReplicaFacts| other.replica.is(facts.replica.partition, facts.replica.broker);
    let before = first.and_then(|first| first.replicas.iter().find(same_replica));
    let expired = expired_tombstone(facts, before.unwrap_or(facts).read_at);
    let witnesses: Vec<_> = fenced.last.map(|(_, replaced)| replaced).into_iter().chain(expired).collect();
    let has_other_work = match before {
        Some(before) => has_work_without_witness(case, before) && !shows_a_pass(before, facts),
        None => first.is_none() && has_work_without_witness(case, facts),
    };
    let last = facts.bounds.high_watermark - 1;
    let reach = match fenced.last {
        _ if has_other_work && first.is_none() && facts.last_is_closed != Some(true) => Reach::Offset(last),
        Some((replacing, _)) => Reach::Offset(replacing),
        None => Reach::AnyPass,
    };
    (has_other_work || !witnesses.is_empty()).then_some(Wanted { case, reach, witnesses })
}

/// The offset of the first tombstone in the last group whose horizon had passed by `time`.
fn expired_tombstone(facts: &ReplicaFacts, time: Millis) -> Option<Offset> {
    let group =
        facts.tombstones.iter().rfind(|group| group.horizon.is_some_and(|horizon| horizon <= time))?;
    let before = facts.tombstone_offsets.rank(group.first_offset as u64);
    let is_member = facts.tombstone_offsets.contains(group.first_offset as u64);
    facts.tombstone_offsets.select(before - u64::from(is_member)).map(|offset| offset as Offset)
}

/// Whether a pass would stamp tombstones, merge segments, or drop something other than superseded records. Another read
/// can see such work. A few empty batches do not count, since the broker may have to keep them.
fn has_work_without_witness(case: &ReplicaCase<'_>, facts: &ReplicaFacts) -> bool {
    let space = &facts.space;
    let empty_batches = space.empty_batches.saturating_sub(space.kept_headers) / HEADER_BYTES as u64;
    let log = case.log();
    let stamps = log.shows_horizons() && log.topic.delete_retention.limit().is_some() && unstamped(facts) > 0;
    let pair_fits = |pair: &[Segment]| Some(pair[0].bytes + pair[1].bytes) <= log.topic.segment_bytes;
    let merges = tiny_segments::has_them(facts)
        && facts.segments[..facts.segments.len() - 1].windows(2).any(pair_fits);
    let drops = space.dropped > 0 || space.expired_markers > 0 || empty_batches >= 100;
    matches!(log.dialect, Dialect::Kafka { .. }) && (stamps || merges || drops)
}

fn unstamped(facts: &ReplicaFacts) -> usize {
    facts.segments.iter().filter(|segment| segment.has_unstamped_tombstone).count()
}

fn shows_a_pass(before: &ReplicaFacts, now: &ReplicaFacts) -> bool {
    let old = || now.segments.iter().filter(|segment| segment.first_offset < before.bounds.high_watermark);
    now.missing.total() != before.missing.total()
        || now.space.empty_batches < before.space.empty_batches
        || old().count() < before.segments.len()
        || old().filter(|segment| segment.has_unstamped_tombstone).count() < unstamped(before)
}

impl Wanted<'_> {
    /// The last segment that the pass has to take.
    fn segment(&self) -> Option<usize> {
        let last = self.case.facts.segments.len().checked_sub(1)?;
        Some(if let Reach::Offset(offset) = self.reach {
            self.case.facts.segment_of(offset).min(last)
        } else {
            last
        })
    }

    fn is_in_active(&self) -> bool {
        self.segment().is_some_and(|segment| self.case.view.segments[segment].0 == Zone::Active)
    }

    fn needs_roll(&self) -> bool {
        // Where the reader cannot tell the zones, the last segment may be the active one.
        let is_unsure = self.case.view.cleaner_point.is_none();
        !matches!(self.reach, Reach::Offset(_)) || self.is_in_active() || is_unsure
    }

    /// When `min.compaction.lag.ms` lets the cleaner get that far.
    fn lag_ends_at(&self) -> Option<Millis> {
        let lag = self.case.topic.config.min_lag.filter(|lag| *lag > 0)?;
        let segments = self.case.facts.segments[..=self.segment()?].iter();
        let is_new =
            self.reach == Reach::NewRecords || (self.reach == Reach::AnyPass && !self.is_in_active());
        let times = segments
            .map(|segment| if segment.max_timestamp < 0 { self.case.now() } else { segment.max_timestamp });
        Some(times.chain(is_new.then(|| self.case.now())).max()?.saturating_add(lag))
    }

    fn is_held_by_min_lag(&self, terms: Terms<'_>) -> bool {
        self.lag_ends_at().is_some_and(|time| time > self.case.now().saturating_add(terms.patience / 2))
    }

    fn risks(&self) -> Risks {
        let mut risks = Risks::of(self.case);
        // The pass itself drops records without a key. All the other risks are those of a marker.
        risks.0.retain(|risk| {
            matches!(risk, Risk::Keyless(_)) || (self.needs_roll() && nudges(self.case.topic))
        });
        risks
    }
}

fn nudges(topic: &TopicCase<'_>) -> bool {
    topic.dialect != Dialect::Redpanda
}

/// Whether a risk gets only a warning, and does not stop the plan. Retention is such a risk here: the marker opens a
/// new segment, so it postpones the retention of no earlier record.
fn is_only_stated(risk: &Risk) -> bool {
    risk.guard() == Guard::Warn || *risk == Risk::Retention
}

/// Why no pass can be brought on, and the next step.
pub(super) fn obstacle(topic: &TopicCase<'_>, wanted: &[Wanted<'_>], terms: Terms<'_>) -> Option<String> {
    if topic.config.compacts() == Some(false) {
        return Some(
            "Its cleanup.policy does not include compact, and cleanpoint never changes a policy.".to_owned(),
        );
    }
    if let Some(unread) = topic.facts.unread.first() {
        return Some(format!(
            "Partition {} cannot be read on every replica: {}.",
            unread.partition, unread.reason
        ));
    }
    if topic.facts.subject.lacks_all_settings() {
        return Some(
            "Its settings cannot be read. Grant this login DescribeConfigs on the topic.".to_owned(),
        );
    }
    wanted.first()?;
    if topic.facts.name() == TRANSACTIONS_TOPIC {
        return Some("No client can close a segment of this topic.".to_owned());
    }
    topic
        .refuses_settings()
        .map(str::to_owned)
        .or_else(|| wanted.iter().find_map(|one| of_replica(one, terms)))
}

fn of_replica(wanted: &Wanted<'_>, terms: Terms<'_>) -> Option<String> {
    use Cause::*;
    let (case, segment) = (wanted.case, wanted.segment()?);
    let partition = case.facts.replica.partition;
    let cause = Cause::of(case, segment);
    if matches!(cause, CleanerDisabled | CorruptBatch | RecordTooLarge | HungTransaction | FutureTimestamp) {
        let code = causes::of_segment(case, segment).code.into_str();
        return Some(format!(
            "No pass can clean partition {partition}, because of {code}. `cleanpoint check` has the fix."
        ));
    }
    if wanted.is_held_by_min_lag(terms) && !terms.force {
        return Some(format!(
            "min.compaction.lag.ms promises consumers {} to see every record, and holds partition {partition} back \
             until {}. --force lifts it for this one pass.",
            text::span(case.topic.config.min_lag.unwrap_or(0)),
            text::instant(wanted.lag_ends_at()?),
        ));
    }
    let mut risks = wanted.risks();
    risks.0.retain(|risk| !is_only_stated(risk));
    let next = if risks.guard() == Some(Guard::Refuse) {
        "Try again once they are."
    } else {
        "--force goes on all the same."
    };
    risks.forbid(terms.force).then(|| format!("Partition {partition}: {risks} {next}"))
}

pub(super) fn add_steps(
    plan: &mut TopicPlan,
    topic: &TopicCase<'_>,
    wanted: &[Wanted<'_>],
    terms: Terms<'_>,
) {
    let mut settings = topic.facts.subject.settings.iter();
    if let Some((name, _)) = settings.find(|(name, value)| is_temporary(name, value)) {
        let cure = "If that run was killed, `cleanpoint compact --restore` puts the original back.";
        plan.warnings.push(format!("{name} has the temporary value of another run. {cure}"));
    }
    if wanted.is_empty() {
        return;
    }
    let set = |why: &str, name, value: String| Fix { cost: None, ..topic.set(why, name, value) };
    // Another run's value may be gone in a moment, so it never makes a step needless.
    let own =
        |name: &str| topic.facts.subject.settings.get(name).is_some_and(|value| !is_temporary(name, value));
    let to_roll = BTreeSet::from_iter(
        wanted.iter().filter(|one| one.needs_roll()).map(|one| one.case.facts.replica.partition),
    );
    let (stage, roll) = if nudges(topic) {
        (Stage::SetToRoll, TEMPORARY_ROLL)
    } else {
        (Stage::SetToClean, TEMPORARY_REDPANDA_ROLL)
    };
    let rolls_soon = own(ROLL) && topic.config.roll_after.limit().is_some_and(|age| age <= roll);
    if !to_roll.is_empty() && !rolls_soon {
        plan.steps.push((
            stage,
            set("Lower segment.ms until the active segments are closed.", ROLL, roll.to_string()),
        ));
    }
    if !to_roll.is_empty() && nudges(topic) {
        let partitions = text::count(to_roll.len() as u64, "partition");
        let why = format!(
            "Close the active segment of {partitions} with an empty transaction, which writes no record."
        );
        plan.steps.push((Stage::Nudge, topic.fix(why, Operation::Nudge { force: terms.force })));
    }
    if !to_roll.is_empty() && !nudges(topic) {
        plan.warnings.push(
            "Redpanda closes a segment after ten minutes at the soonest, so give --wait 15m.".to_owned(),
        );
    }
    if !(own(RATIO) && topic.config.dirty_ratio == Some(0.0)) {
        let why = "Lower min.cleanable.dirty.ratio until the pass is over.";
        plan.steps.push((Stage::SetToClean, set(why, RATIO, format!("{TEMPORARY_RATIO:e}"))));
    }
    if terms.force && wanted.iter().any(|one| one.lag_ends_at().is_some_and(|time| time > one.case.now())) {
        let why = "Lift min.compaction.lag.ms until the pass is over.";
        plan.steps.push((Stage::SetToClean, set(why, MIN_LAG, TEMPORARY_MIN_LAG.to_string())));
    }
    let mut risks = Risks::default();
    wanted.iter().for_each(|one| risks.merge(one.risks()));
    plan.warnings.extend(risks.0.iter().map(Risk::to_string));

    let keyless: u64 = topic.facts.primaries().map(|facts| facts.counts.null_keys).sum();
    let keyless = (keyless > 0).then(|| format!("; and {} without a key", text::count(keyless, "record")));
    let why = format!(
        "Wait for the pass on {}, and put the settings back.",
        text::count(wanted.len() as u64, "replica")
    );
    let lost = format!("{HISTORY}; tombstones that have expired{}", keyless.unwrap_or_default());
    plan.steps.push((Stage::AwaitPass, Fix::advice(why).destroying(lost)));
    plan.goals = wanted.iter().map(goal).collect();
}

fn goal(wanted: &Wanted<'_>) -> Goal {
    let (facts, now) = (wanted.case.facts, wanted.case.now());
    let first_timestamp =
        facts.segments.last().map(|segment| segment.first_timestamp).filter(|time| *time > 0);
    Goal {
        replica: facts.replica.clone(),
        witnesses: wanted.witnesses.clone(),
        needs_roll: wanted.needs_roll() && nudges(wanted.case.topic),
        needs_filling: wanted.reach == Reach::AnyPass && !wanted.is_in_active(),
        opened_at: first_timestamp.filter(|_| wanted.is_in_active()).map_or(now, |time| time.min(now)),
    }
}

/// A warning that names the consumer groups which have yet to read records that the pass will remove. `highest` has an
/// entry for each replica: its partition, and the highest offset that will be removed.
pub(super) fn groups_behind(
    topic: &TopicCase<'_>,
    highest: impl Iterator<Item = (i32, Option<Offset>)>,
    terms: Terms<'_>,
) -> Option<String> {
    let mut last = BTreeMap::new();
    for (partition, offset) in highest {
        last.entry(partition).and_modify(|known| *known = offset.max(*known)).or_insert(offset);
    }
    let commits = terms.commits.iter().filter(|commit| commit.topic == topic.facts.name());
    let behind =
        commits.filter(|commit| last.get(&commit.partition).is_some_and(|last| Some(commit.offset) <= *last));
    let groups = BTreeSet::from_iter(behind.map(|commit| commit.group.as_str()));
    let mut names = Vec::from_iter(groups.iter().copied().take(MOST_GROUPS_NAMED)).join(", ");
    if groups.len() > MOST_GROUPS_NAMED {
        names += &format!(" and {} more", groups.len() - MOST_GROUPS_NAMED);
    }
    (!groups.is_empty())
        .then(|| format!("These consumer groups have yet to read records that will go: {names}."))
}
