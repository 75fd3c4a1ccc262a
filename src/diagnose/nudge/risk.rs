//! The harm that a marker could do in a partition.

use std::fmt;
use std::mem::discriminant;

use crate::diagnose::{ReplicaCase, Role};
use crate::model::{Dialect, Partition, Settings};
use crate::{Millis, text};

const HOUR: Millis = 3_600_000;
/// Nothing tells an idle topic from one with old event time. A daily job finds a roll up to this overdue.
const OVERDUE: Millis = 25 * HOUR;
/// Kafka's default `segment.ms`. Older records take `--force` whatever the topic's own is.
const WEEK: Millis = 7 * 24 * HOUR;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Risk {
    UnderMinIsr {
        in_sync: usize,
        required: usize,
    },
    MinIsrUnknown,
    Keyless(u64),
    Retention,
    EventTime,
    /// Whether a roll is due cannot be told.
    Unknown,
    /// The newest records are old, but no older than an idle topic's often are.
    MaybeEventTime,
    NoTimestamps,
}

/// What a risk does to a nudge.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Guard {
    /// The marker is written, and the risk is stated.
    Warn,
    TakesForce,
    Refuse,
}

/// All the risks of one partition, since `--force` overrides them together. It prints as sentences.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Risks(pub Vec<Risk>);

impl Risk {
    /// A coordinator retries a marker until the partition takes it, and its id is of no use meanwhile.
    pub fn of_replication(dialect: Dialect, settings: &Settings, partition: &Partition) -> Option<Self> {
        let (in_sync, replicas) = (partition.in_sync.len(), partition.replicas.len());
        let Some(setting) = settings.get("min.insync.replicas").and_then(|value| value.parse::<usize>().ok())
        else {
            return (in_sync < replicas).then_some(Self::MinIsrUnknown);
        };
        // Recent releases ask for no more replicas than the partition has.
        let is_old = dialect == Dialect::OLD_KAFKA;
        let required = if is_old { setting } else { setting.min(replicas) };
        (in_sync < required).then_some(Self::UnderMinIsr { in_sync, required })
    }

    fn of_timestamps(case: &ReplicaCase<'_>, roll_after: Option<Millis>) -> Option<Self> {
        let [earlier @ .., active] = &case.facts.segments[..] else { return None };
        if active.has_untimed {
            return Some(Self::NoTimestamps);
        }
        if active.broker_timed || case.topic.role == Some(Role::KafkaInternal) {
            return None;
        }
        let age = |since: Millis| since.saturating_sub(active.max_timestamp);
        let runs_backwards = earlier.iter().any(|segment| age(segment.max_timestamp) > HOUR);
        let suspicious = match runs_backwards || case.topic.role == Some(Role::StreamsChangelog) {
            true => HOUR,
            false => roll_after.map_or(WEEK, |roll| roll.saturating_add(OVERDUE).min(WEEK)),
        };
        match age(case.now()) {
            age if age > suspicious => Some(Self::EventTime),
            age => (age > HOUR).then_some(Self::MaybeEventTime),
        }
    }

    pub fn guard(self) -> Guard {
        match self {
            Self::UnderMinIsr { .. } => Guard::Refuse,
            Self::MinIsrUnknown | Self::Keyless(_) | Self::Retention | Self::EventTime | Self::Unknown => {
                Guard::TakesForce
            }
            Self::MaybeEventTime | Self::NoTimestamps => Guard::Warn,
        }
    }
}

impl fmt::Display for Risk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::UnderMinIsr { in_sync, required } => write!(
                f,
                "The partition has {} in sync, and min.insync.replicas asks for {required}, so it takes no marker.",
                text::count(*in_sync as u64, "replica")
            ),
            Self::MinIsrUnknown => f.write_str(
                "A replica is out of sync and min.insync.replicas is not known, so the partition may take no marker. \
                 That would block the transactional id until it does.",
            ),
            Self::Keyless(count) => write!(
                f,
                "The partition holds {} without a key, which the pass after a roll drops for good.",
                text::count(*count, "record")
            ),
            Self::Retention => f.write_str(
                "The policy includes delete, and a marker carries the present time, so it postpones retention.",
            ),
            Self::EventTime | Self::MaybeEventTime => f.write_str(
                "The newest records are old by their timestamps. If those are event time, later records will not \
                 roll the segment that a marker opens, until their time catches up.",
            ),
            Self::Unknown => f.write_str(
                "The settings or segments cannot be read, so it is not known whether a roll is due.",
            ),
            Self::NoTimestamps => f.write_str(
                "Records without a timestamp will not roll the segment that a marker opens: that takes another \
                 nudge, a record with a timestamp, or segment.bytes.",
            ),
        }
    }
}

impl Risks {
    pub fn of(case: &ReplicaCase<'_>) -> Self {
        Self::with_roll_after(case, case.topic.config.roll_after.limit())
    }

    /// The risks once a fix has made segments due at this age.
    pub fn with_roll_after(case: &ReplicaCase<'_>, roll_after: Option<Millis>) -> Self {
        let (facts, index) = (case.topic.facts, case.facts.replica.partition);
        let partitions = &facts.subject.topic.partitions;
        let replication =
            partitions.binary_search_by_key(&index, |partition| partition.index).ok().and_then(|place| {
                Risk::of_replication(case.topic.dialect, &facts.subject.settings, &partitions[place])
            });
        // A marker reaches every replica, whichever one needs it.
        let replicas =
            &facts.replicas[facts.replicas.partition_point(|read| read.replica.partition < index)..];
        let replicas = replicas.iter().take_while(|read| read.replica.partition == index);
        let keyless = replicas.map(|read| read.counts.null_keys).max().filter(|count| *count > 0);
        let retention = match case.topic.config.deletes() {
            Some(deletes) => deletes.then_some(Risk::Retention),
            None => Some(Risk::Unknown),
        };
        let all = [replication, keyless.map(Risk::Keyless), retention, Risk::of_timestamps(case, roll_after)];
        Self(all.into_iter().flatten().collect())
    }

    /// Adds the kinds of risk that are not here yet.
    pub fn merge(&mut self, other: Self) {
        for risk in other.0 {
            if self.0.iter().all(|known| discriminant(known) != discriminant(&risk)) {
                self.0.push(risk);
            }
        }
    }

    /// The strictest.
    pub fn guard(&self) -> Option<Guard> {
        self.0.iter().map(|risk| risk.guard()).max()
    }

    pub fn forbid(&self, force: bool) -> bool {
        self.guard() > Some(if force { Guard::TakesForce } else { Guard::Warn })
    }

    /// Why no marker is written, and the next step. `force` is how this user would override a guard.
    pub fn refusal(&self, force: &str) -> String {
        match self.guard() {
            Some(Guard::Refuse) => format!("{self} Nudge again once enough replicas are in sync."),
            _ => format!("{self} {force} nudges all the same."),
        }
    }
}

impl fmt::Display for Risks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(Risk::to_string).collect::<Vec<_>>().join(" "))
    }
}
