//! Whether an empty transaction would get a replica cleaned, and when.

mod risk;

pub(crate) use risk::{Guard, Risk, Risks};

use super::cleaner::{self, Doubt, Log, Obstacle, TombstoneState};
use super::{Cause, ReplicaCase, causes};
use crate::model::{Clears, Dialect, Fix, Retention, TRANSACTIONS_TOPIC};
use crate::{Millis, Offset, text};

/// The broker stamps the marker by its own clock, and rolls only once the age is exceeded.
const MARGIN: Millis = 50;

/// What a replica's cleaner has yet to do.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Need {
    /// See the record at this offset.
    Reach(Offset),
    /// Pass again after this time, which removes a tombstone.
    PassAfter(Millis),
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Plan {
    /// A nudge rolls the segment from this time on, and a pass may follow. The fix makes that sooner.
    Roll { at: Millis, sooner: Vec<Fix> },
    /// The cleaner needs no roll. It does not come before `not_before`.
    Wait { why: String, not_before: Option<Millis>, sooner: Vec<Fix> },
    /// No nudge helps until something is changed.
    Futile { why: String, fix: Vec<Fix> },
    /// A nudge at this time would help, and could do harm.
    Guarded { at: Millis, risks: Risks },
}

/// All that a pass could remove, now or later, with the most pressing first.
pub(crate) fn needs(case: &ReplicaCase<'_>) -> Vec<Need> {
    let log = case.log();
    let unseen =
        case.facts.segments.iter().rfind(|segment| segment.replacements.is_some() || segment.has_aborted);
    let (mut reach, mut horizon) = (unseen.map(|segment| segment.first_offset), None::<Millis>);
    let expire = case.topic.config.delete_retention != Retention::Forever;
    for group in case.facts.tombstones.iter().filter(|_| expire) {
        match Need::of_tombstone(&log, group.first_offset, group.horizon, log.tombstone_state(group)) {
            Need::Reach(offset) => reach = reach.max(Some(offset)),
            Need::PassAfter(time) => horizon = Some(horizon.map_or(time, |earliest| earliest.min(time))),
        }
    }
    reach.map(Need::Reach).into_iter().chain(horizon.map(Need::PassAfter)).collect()
}

impl Need {
    pub fn of_tombstone(
        log: &Log<'_>,
        offset: Offset,
        horizon: Option<Millis>,
        state: TombstoneState,
    ) -> Self {
        match (horizon, state) {
            (Some(horizon), _) => Self::PassAfter(horizon),
            (None, TombstoneState::Unstamped) => Self::Reach(offset),
            // Without a stamp, the retention counts from about when the segment was last written.
            (None, _) => {
                let written =
                    log.facts.segments.get(log.facts.segment_of(offset)).map_or(0, |s| s.max_timestamp);
                Self::PassAfter(written.saturating_add(log.topic.delete_retention.limit().unwrap_or(0)))
            }
        }
    }
}

pub(crate) fn plan(case: &ReplicaCase<'_>, need: Need, force: bool) -> Plan {
    let mut risks = Risks::of(case);
    let (at, sooner) = match unguarded(case, need) {
        Plan::Roll { at, sooner } => (at, sooner),
        Plan::Guarded { at, risks: more } => {
            risks.merge(more);
            (at, Vec::new())
        }
        plan => return plan,
    };
    if risks.forbid(force) { Plan::Guarded { at, risks } } else { Plan::Roll { at, sooner } }
}

fn perhaps_due(at: Millis) -> Plan {
    Plan::Guarded { at, risks: Risks(vec![Risk::Unknown]) }
}

fn unguarded(case: &ReplicaCase<'_>, need: Need) -> Plan {
    let Some(last) = case.facts.segments.len().checked_sub(1) else {
        return Plan::Futile { why: "The partition is empty.".into(), fix: Vec::new() };
    };
    let (segment, not_before) = match need {
        Need::Reach(offset) => (case.facts.segment_of(offset).min(last), case.now()),
        Need::PassAfter(time) => (last, time.saturating_add(MARGIN).max(case.now())),
    };
    let blocked = causes::of_segment(case, segment);
    let cause = Cause::of(case, segment);
    let wait = |why: &str| Plan::Wait {
        why: why.into(),
        not_before: blocked.not_before,
        sooner: blocked.fix.clone(),
    };
    let futile = |why: &str| Plan::Futile { why: why.into(), fix: blocked.fix.clone() };
    match (cause, case.view.segments[segment].1) {
        (Cause::PolicyNotCompact, _) => futile("The topic's cleanup.policy does not include compact."),
        (Cause::CleanerDisabled, _) => futile("The broker's cleaner is turned off."),
        _ if case.topic.dialect == Dialect::Redpanda => {
            wait("Redpanda rolls segments by the clock, unasked.")
        }
        _ if case.topic.facts.name() == TRANSACTIONS_TOPIC => {
            Plan::Futile { why: "No transaction can write to this topic.".into(), fix: Vec::new() }
        }
        (Cause::CorruptBatch | Cause::RecordTooLarge, _) => {
            futile("Every pass fails on a batch of this log.")
        }
        (Cause::HungTransaction, _) => futile("A hung transaction holds the cleaner back."),
        (Cause::FutureTimestamp, _) => futile("A timestamp in the future keeps the segment from ageing."),
        (Cause::OpenTransaction, _) => {
            wait("The segment is closed, and an open transaction holds the cleaner back.")
        }
        (_, Obstacle::Active { .. }) => roll(case, not_before),
        (_, Obstacle::Undetermined(Doubt::Settings | Doubt::Segments | Doubt::Software)) => {
            perhaps_due(not_before)
        }
        // The active segment is empty. This marker fills it, and the next one rolls it.
        _ if matches!(need, Need::PassAfter(_)) => Plan::Roll { at: not_before, sooner: Vec::new() },
        (Cause::MinLag, _) => wait("The segment is closed, and waits for min.compaction.lag.ms."),
        // Closing the active segment adds its bytes to the dirty ones.
        (Cause::DirtyRatio | Cause::Undetermined, _) => match roll(case, not_before) {
            now @ Plan::Roll { at, .. } if at <= case.now() && blocked.clears != Clears::ByItself => now,
            _ if blocked.clears == Clears::ByItself || cause == Cause::Undetermined => {
                wait("The segment is closed, and waits for the cleaner to choose the log.")
            }
            later @ Plan::Roll { .. } => later,
            _ => futile("The segment is closed, and too little of the log is dirty for a pass."),
        },
        _ => wait("The segment is closed, and waits for the cleaner."),
    }
}

/// The first time from `not_before` on at which the active segment is due, and would be cleaned once closed.
fn roll(case: &ReplicaCase<'_>, not_before: Millis) -> Plan {
    let (last, config) = (case.facts.segments.len() - 1, &case.topic.config);
    let (active, fix) = (&case.facts.segments[last], causes::make_due(case, last));
    let due = match case.view.segments[last].1 {
        Obstacle::Active { rolls_at: Some(time), .. } => time.saturating_add(MARGIN).max(not_before),
        Obstacle::Active { .. } if config.roll_after == Retention::Forever => {
            return Plan::Futile { why: "No setting makes the active segment due to roll.".into(), fix };
        }
        // Only a marker shows whether a segment without timestamps is due. One that does not roll it dates it.
        Obstacle::Active { .. } if active.first_timestamp < 0 && config.roll_after != Retention::Unknown => {
            not_before
        }
        Obstacle::Active { .. } => return perhaps_due(not_before),
        _ => return Plan::Futile { why: "There is no active segment to roll.".into(), fix },
    };
    let after =
        |time: Millis, lag: Option<Millis>| time.saturating_add(lag.unwrap_or(0)).saturating_add(MARGIN);
    let of_age = after(active.max_timestamp, config.min_lag.filter(|lag| *lag > 0)).max(due);
    let forced = after(active.first_timestamp, config.max_lag.limit()).max(of_age);
    let follows = |now: &Millis| cleaner::pass_follows_roll(&Log { now: *now, ..case.log() }) != Some(false);
    match [due, of_age, forced].into_iter().find(follows) {
        Some(at) => Plan::Roll { at, sooner: if due > not_before || at > of_age { fix } else { Vec::new() } },
        None if !case.facts.open_transactions.is_empty() => Plan::Wait {
            why: "An open transaction would hold the cleaner back after a roll.".into(),
            not_before: None,
            sooner: Vec::new(),
        },
        None => {
            let ratio = config.dirty_ratio.unwrap_or(1.0);
            let bytes = text::size(active.bytes);
            let why = format!(
                "No pass would follow a roll: with the active segment's {bytes}, no more than \
                 min.cleanable.dirty.ratio ({ratio}) of the log is dirty."
            );
            Plan::Futile { why, fix }
        }
    }
}
