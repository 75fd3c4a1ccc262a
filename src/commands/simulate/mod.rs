//! How long old values stay under given settings and traffic, found by running the reference log.

pub(crate) mod flags;
mod live;
mod play;
mod propose;
pub(crate) mod report;
mod scale;
#[cfg(test)]
mod tests;
mod traffic;

pub(crate) use self::live::read_topic;
pub(crate) use self::propose::{DeadlineCheck, judge};
use self::scale::Effort;
use crate::reference::{Broker, Config, Limits};
use crate::{Error, ErrorKind, Millis, Result};

const DAY: Millis = 86_400_000;
/// Redpanda's word for no maximum lag. Kafka's is larger still.
const NO_LAG_LIMIT: Millis = 9_223_372_036_854;

const BROKERS: [(&str, Broker); 5] = [
    ("kafka-2.8", Broker::Kafka2_8),
    ("kafka-3.9", Broker::Kafka3_9),
    ("kafka-4.3", Broker::Kafka4_3),
    ("kafka-4.4", Broker::Kafka4_4),
    ("redpanda", Broker::Redpanda),
];

/// Of the whole topic, spread evenly over its partitions and keys.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Traffic {
    /// Records a second, outside the idle hours.
    pub rate: f64,
    pub keys: u64,
    pub record_bytes: u64,
    pub tombstone_bytes: u64,
    /// The share of records that are tombstones.
    pub deletes: f64,
    /// How long nothing is written at the end of each day.
    pub idle: Millis,
    pub partitions: u32,
}

#[derive(Debug, Clone)]
pub(crate) struct Scenario {
    pub config: Config,
    pub traffic: Traffic,
    pub duration: Millis,
}

#[derive(Debug, Clone)]
pub(crate) struct Forecast {
    /// Each is `None` where the traffic has none.
    pub replaced: Option<Stay>,
    pub deleted: Option<Stay>,
    pub tombstones: Option<Stay>,
    /// The topic's least and greatest size in each of some equal spans.
    pub sizes: Vec<(u64, u64)>,
    /// Less than was asked for where the pattern repeats sooner than the work limit is reached.
    pub simulated: Millis,
    /// How many real records one simulated record stands for.
    pub scale: f64,
    /// The time between simulated records, which is how far off a scaled result can be.
    pub resolution: Millis,
    pub passes: u64,
}

/// How long records of one kind stayed readable after they were replaced, deleted or, as tombstones, written.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Stay {
    /// Of those that went.
    pub median: Option<Millis>,
    pub worst: Worst,
}

/// Ordered by how little is promised, then by length.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Worst {
    Seen(Millis),
    /// Some were still there at the end, and for much longer than any that went.
    MoreThan(Millis),
    /// With the reason.
    Unbounded(&'static str),
}

#[derive(Debug, thiserror::Error)]
enum ScenarioError {
    #[error("--rate must be from 0.000001 to 1000000000 records a second")]
    Rate,
    #[error("--deletes must be from 0 to 0.5, since each delete needs a write before it")]
    Deletes,
    #[error("--idle-hours must be at least 0 and less than 24")]
    Idle,
    #[error("--record-size and --tombstone-size must be from 1 byte to segment.bytes, which is {0}")]
    RecordSize(u64),
    #[error("--keys must be from the number of partitions, {0}, to 1000000000000")]
    Keys(u32),
    #[error("--duration must be from 1s to 100 years")]
    Duration,
    #[error("this traffic passes an exabyte; lower --rate, --keys, --record-size or --duration")]
    Volume,
}

pub(crate) fn simulate(scenario: &Scenario) -> Result<Forecast> {
    scenario.validate().map_err(|error| Error::new(ErrorKind::Input, error))?;
    let mut scale = scale::first(scenario);
    loop {
        let outcome = play::play(scenario, Effort::at(scenario, scale))?;
        match scale::coarser(scenario, scale, outcome.simulated) {
            Some(next) => scale = next,
            None => return Ok(outcome),
        }
    }
}

impl Scenario {
    fn validate(&self) -> Result<(), ScenarioError> {
        let Traffic { rate, keys, record_bytes, tombstone_bytes, deletes, idle, partitions } = self.traffic;
        let require = |holds: bool, error| if holds { Ok(()) } else { Err(error) };
        let segment_bytes = self.limits().segment_bytes;
        let fits = |bytes| (1..=segment_bytes).contains(&bytes);
        let records = rate * self.duration as f64 / 1e3 + keys as f64;
        require((1e-6..=1e9).contains(&rate), ScenarioError::Rate)?;
        require((0.0..=0.5).contains(&deletes), ScenarioError::Deletes)?;
        require((0..DAY).contains(&idle), ScenarioError::Idle)?;
        require(fits(record_bytes) && fits(tombstone_bytes), ScenarioError::RecordSize(segment_bytes))?;
        require((partitions.into()..=1_000_000_000_000).contains(&keys), ScenarioError::Keys(partitions))?;
        require((1_000..=36_525 * DAY).contains(&self.duration), ScenarioError::Duration)?;
        require(records * (record_bytes.max(tombstone_bytes) as f64) < 1e18, ScenarioError::Volume)
    }

    pub fn limits(&self) -> Limits {
        Limits::of(&self.config)
    }

    /// Whether the active segment stays open for good once the writes stop.
    pub fn needs_writes(&self) -> bool {
        let rolls_itself = self.config.broker() == Broker::Redpanda && self.limits().roll_ms < Millis::MAX;
        !rolls_itself && self.retention_ms().is_none()
    }

    /// The time between two records of one partition.
    fn gap(&self) -> f64 {
        1e3 * f64::from(self.traffic.partitions) / self.traffic.rate
    }

    fn keys_per_partition(&self) -> f64 {
        self.traffic.keys as f64 / f64::from(self.traffic.partitions)
    }

    fn applies_retention(&self) -> bool {
        let limits = self.limits();
        limits.delete && (limits.cleaner_enabled || !limits.compact)
    }

    fn retention_ms(&self) -> Option<Millis> {
        self.limits().retention_ms.filter(|span| self.applies_retention() && *span < NO_LAG_LIMIT)
    }

    /// How long retention lets a record stay under this traffic, if it removes any.
    fn retained_for(&self) -> Option<f64> {
        let by_size = (self.limits().retention_bytes.filter(|_| self.applies_retention()))
            .map(|bytes| bytes as f64 / self.traffic.record_bytes as f64 * self.gap());
        by_size.into_iter().chain(self.retention_ms().map(|span| span as f64)).reduce(f64::min)
    }

    fn keeps_tombstones(&self) -> bool {
        self.traffic.deletes > 0.0 && self.limits().delete_retention.is_none_or(|span| span >= NO_LAG_LIMIT)
    }

    /// Why no run, however long, would find a longest stay for old values.
    fn values_unbounded(&self) -> Option<&'static str> {
        let limits = self.limits();
        let by_ratio = limits.max_lag >= NO_LAG_LIMIT;
        let piles_up = by_ratio && limits.dirty_ratio > 0.0 && self.keeps_tombstones();
        let reasons = [
            (!limits.compact, "cleanup.policy lacks compact"),
            (!limits.cleaner_enabled, "the cleaner is disabled"),
            (by_ratio && limits.dirty_ratio >= 1.0, "a dirty ratio of 1 is never passed"),
            (piles_up, "tombstones pile up, so passes grow ever rarer"),
        ];
        reasons.into_iter().find_map(|(holds, why)| (holds && self.retained_for().is_none()).then_some(why))
    }

    fn tombstones_unbounded(&self) -> Option<&'static str> {
        let for_good = self.keeps_tombstones() && self.retained_for().is_none();
        for_good.then_some("delete.retention.ms keeps them for good").or(self.values_unbounded())
    }
}

impl Forecast {
    /// The worst stay of a replaced or a deleted value.
    pub fn worst_value(&self) -> Option<Worst> {
        self.replaced.iter().chain(&self.deleted).map(|stay| stay.worst).max()
    }
}
