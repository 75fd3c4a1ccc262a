//! When each family of brokers rolls, cleans and drops tombstones. Pure: no I/O, and no clock of its own.

mod kafka;
mod point;
mod redpanda;

use std::ops::RangeInclusive;

use enum_map::Enum;
use strum::{IntoStaticStr, VariantArray};

pub(crate) use self::kafka::pass_follows_roll;
use crate::model::{
    BrokerConfig, Dialect, MissingOffsets, ReplicaFacts, Retention, TombstoneGroup, TopicConfig, Visibility,
};
use crate::{Millis, Offset};

/// A replica, with all that decides what its cleaner does.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Log<'a> {
    pub dialect: Dialect,
    pub visibility: Visibility,
    pub facts: &'a ReplicaFacts,
    pub topic: &'a TopicConfig,
    pub broker: &'a BrokerConfig,
    /// Where a pass is known to have ended, from outside the log itself.
    pub cleaned_to: Option<Offset>,
    pub now: Millis,
    /// How long an eligible segment may wait for the cleaner.
    pub grace: Millis,
}

/// How the cleaner sees a replica, as far as a client can tell.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct LogView {
    pub cleaner_point: Option<RangeInclusive<Offset>>,
    pub dirty_ratio: Option<RangeInclusive<f64>>,
    /// A pass may fill its key map, and the ratio then keep the cleaner from the rest.
    pub may_stop_short: bool,
    /// One for each segment.
    pub segments: Vec<(Zone, Obstacle)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, IntoStaticStr)]
#[strum(serialize_all = "kebab-case", const_into_str)]
pub(crate) enum Zone {
    Cleaned,
    /// Cleaned or dirty: a pass that removes nothing leaves no trace.
    Unsure,
    Dirty,
    HeldBack,
    Active,
}

/// What keeps the cleaner from seeing a segment's records.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Obstacle {
    /// The active segment's first timestamp lies ahead, so it does not age.
    FutureStart {
        timestamp: Millis,
    },
    /// A timestamp that lies ahead keeps this or an earlier segment within the minimum lag.
    FutureLag {
        timestamp: Millis,
        until: Option<Millis>,
    },
    /// `rolls_at` is when it is old enough to roll. Redpanda then does so unasked, and `then_cleaned` says that
    /// the dirty ratio will let it be cleaned.
    Active {
        rolls_at: Option<Millis>,
        then_cleaned: bool,
    },
    Transaction {
        then_cleaned: bool,
    },
    MinLag {
        until: Millis,
        then_cleaned: bool,
    },
    /// `may_rise` says that segments which are held back now will add to the ratio.
    Ratio {
        forced_at: Option<Millis>,
        may_rise: bool,
    },
    Undetermined(Doubt),
    Nothing(Waited),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Doubt {
    /// The range of the ratio straddles the threshold.
    CleanerPoint,
    CleanedMeanwhile,
    Settings,
    /// The reader or the broker hides segments.
    Segments,
    Software,
}

/// The evidence that a segment has been eligible for the whole grace.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Waited {
    /// It was, if the log was then as it is now. Only watching shows that.
    pub if_unchanged: bool,
    pub by_producers: bool,
    pub by_broker: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, IntoStaticStr, VariantArray, Enum)]
#[strum(serialize_all = "kebab-case", const_into_str)]
pub(crate) enum TombstoneState {
    /// No pass has kept it yet.
    Unstamped,
    /// Its horizon lies ahead.
    Retained,
    /// It is past its horizon, and waits for a pass.
    Expired,
    /// The broker stamps no horizon.
    Unknown,
}

impl Log<'_> {
    pub fn view(&self) -> LogView {
        match (self.dialect, self.visibility) {
            (Dialect::Unknown, _) => self.in_doubt(Doubt::Software),
            (_, Visibility::Records) => self.in_doubt(Doubt::Segments),
            (Dialect::Kafka { .. }, Visibility::Batches) => kafka::view(self),
            (Dialect::Redpanda, Visibility::Batches) => redpanda::view(self),
        }
    }

    fn in_doubt(&self, doubt: Doubt) -> LogView {
        let segments = vec![(Zone::Unsure, Obstacle::Undetermined(doubt)); self.facts.segments.len()];
        LogView { cleaner_point: None, dirty_ratio: None, may_stop_short: false, segments }
    }

    /// Whether a pass over this log leaves a horizon that the reader can see.
    pub fn shows_horizons(&self) -> bool {
        let Dialect::Kafka { stamps_horizons } = self.dialect else { return false };
        let seen_one = || self.facts.tombstones.iter().any(|group| group.horizon.is_some());
        self.visibility == Visibility::Batches && stamps_horizons.unwrap_or_else(seen_one)
    }

    /// How many offsets the cleaner is known to have emptied. On Kafka nothing else leaves one empty. Redpanda spends
    /// one on each transaction's fence, and a service that we do not know may do the like.
    pub fn removed_offsets(&self) -> u64 {
        let MissingOffsets { in_batches, in_stable_gaps, .. } = self.facts.missing;
        match (self.visibility, self.dialect) {
            // A consumer is not shown markers, so they look like gaps.
            (Visibility::Records, _) => 0,
            (_, Dialect::Kafka { .. }) => self.facts.missing.total(),
            // A later gap may be the fence of a transaction that has written nothing yet.
            _ => {
                let fences: u64 = self.facts.segments.iter().map(|segment| segment.transactions).sum();
                in_batches + in_stable_gaps.saturating_sub(fences)
            }
        }
    }

    pub fn tombstone_state(&self, group: &TombstoneGroup) -> TombstoneState {
        let stamps =
            self.shows_horizons() && group.stampable && self.topic.delete_retention != Retention::Forever;
        match group.horizon {
            Some(horizon) if self.now < horizon => TombstoneState::Retained,
            Some(_) => TombstoneState::Expired,
            None if stamps => TombstoneState::Unstamped,
            None => TombstoneState::Unknown,
        }
    }
}
