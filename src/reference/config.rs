//! Settings by the broker's own names, with its defaults and its limits.

use std::collections::BTreeMap;
use std::fmt::Display;

use super::error::Refusal;
use crate::{Millis, Result};

/// Whose rules a log follows.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Broker {
    /// Kafka up to 3.0. It stamps no delete horizon: tombstones go by the times of segment files.
    Kafka2_8,
    /// Kafka 3.1 to 3.9.
    Kafka3_9,
    /// Kafka 4.0 to 4.3, which keeps the header of the last batch that a pass may reach.
    Kafka4_3,
    /// Kafka 4.4, which keeps the header of a batch that ends at the high watermark.
    Kafka4_4,
    /// Redpanda 25.2 with local storage. This mode has not been compared with a live Redpanda.
    Redpanda,
}

/// The settings of a topic, and those of its broker that bear on compaction.
///
/// ```
/// use cleanpoint::reference::{Broker, Config};
///
/// let config = Config::new(Broker::Kafka4_3).with("min.cleanable.dirty.ratio", 0.1)?;
/// assert_eq!(config.get("segment.ms"), Some("604800000"));
///
/// let refused = config.with("segment.bytes", 100).unwrap_err();
/// assert!(refused.to_string().ends_with("Value must be at least 1048576"));
/// # Ok::<(), cleanpoint::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Config {
    broker: Broker,
    values: BTreeMap<&'static str, String>,
}

/// Where a client can read a setting.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scope {
    Topic,
    Broker,
    Hidden,
}

#[derive(Clone, Copy)]
enum Kind {
    /// A 32-bit number, with its minimum.
    Int(i64),
    Long(i64),
    /// With its minimum. The maximum is 1.
    Ratio(f64),
    OneOf(&'static [&'static str]),
    Policy,
}

/// A name, where it shows, what it takes and its default. An empty default means that it is unset.
type Setting = (&'static str, Scope, Kind, &'static str);

const FOREVER: &str = "9223372036854775807";

const SHARED: &[Setting] = &[
    ("cleanup.policy", Scope::Topic, Kind::Policy, "compact"),
    ("message.timestamp.type", Scope::Topic, Kind::OneOf(&["CreateTime", "LogAppendTime"]), "CreateTime"),
    ("min.compaction.lag.ms", Scope::Topic, Kind::Long(0), "0"),
    ("retention.bytes", Scope::Topic, Kind::Long(i64::MIN), "-1"),
    ("retention.ms", Scope::Topic, Kind::Long(-1), "604800000"),
];

const KAFKA: &[Setting] = &[
    ("delete.retention.ms", Scope::Topic, Kind::Long(0), "86400000"),
    ("max.compaction.lag.ms", Scope::Topic, Kind::Long(1), FOREVER),
    ("min.cleanable.dirty.ratio", Scope::Topic, Kind::Ratio(0.0), "0.5"),
    ("segment.jitter.ms", Scope::Topic, Kind::Long(0), "0"),
    ("segment.ms", Scope::Topic, Kind::Long(1), "604800000"),
    ("log.cleaner.backoff.ms", Scope::Broker, Kind::Long(0), "15000"),
    ("log.cleaner.dedupe.buffer.size", Scope::Broker, Kind::Long(1), "134217728"),
    ("log.cleaner.enable", Scope::Broker, Kind::OneOf(&["true", "false"]), "true"),
    ("log.cleaner.io.buffer.load.factor", Scope::Broker, Kind::Ratio(0.0), "0.9"),
    ("log.cleaner.threads", Scope::Broker, Kind::Int(1), "1"),
    ("producer.id.expiration.ms", Scope::Broker, Kind::Int(1), "86400000"),
];

const BEFORE_KAFKA_4: &[Setting] = &[("segment.bytes", Scope::Topic, Kind::Int(14), "1073741824")];

const FROM_KAFKA_4: &[Setting] = &[
    ("internal.segment.bytes", Scope::Topic, Kind::Int(1), ""),
    ("segment.bytes", Scope::Topic, Kind::Int(1 << 20), "1073741824"),
];

const REDPANDA: &[Setting] = &[
    ("delete.retention.ms", Scope::Topic, Kind::Long(-1), "-1"),
    ("max.compaction.lag.ms", Scope::Topic, Kind::Long(1), "9223372036854"),
    ("min.cleanable.dirty.ratio", Scope::Topic, Kind::Ratio(-1.0), "0.2"),
    ("segment.bytes", Scope::Topic, Kind::Long(1), "268435456"),
    ("segment.ms", Scope::Topic, Kind::Long(-1), "1209600000"),
    ("log_compaction_interval_ms", Scope::Hidden, Kind::Long(1), "10000"),
    ("log_segment_ms_min", Scope::Hidden, Kind::Long(1), "600000"),
    ("log_segment_size_min", Scope::Hidden, Kind::Long(1), "1048576"),
    ("storage_compaction_key_map_memory", Scope::Hidden, Kind::Long(1), "134217728"),
];

impl Config {
    /// The broker's defaults, with `cleanup.policy=compact`.
    pub fn new(broker: Broker) -> Self {
        let defaults = settings(broker).filter(|(.., default)| !default.is_empty());
        Self { broker, values: defaults.map(|&(name, .., default)| (name, default.to_owned())).collect() }
    }

    /// Changes one setting. A value that the broker would refuse, or a name that is not modelled, is an error.
    pub fn with(self, name: &str, value: impl Display) -> Result<Self> {
        self.with_all(&[(name, value)])
    }

    /// Changes several at once, so that only the outcome has to be consistent.
    pub(crate) fn with_all(mut self, changes: &[(impl AsRef<str>, impl Display)]) -> Result<Self> {
        changes.iter().try_for_each(|(name, value)| self.insert(name.as_ref(), value))?;
        let (min, max) = (self.number("min.compaction.lag.ms"), self.number("max.compaction.lag.ms"));
        if min > max {
            return Err(Refusal::LagsConflict { min, max }.into());
        }
        Ok(self)
    }

    fn insert(&mut self, name: &str, value: impl Display) -> Result<()> {
        let Some(&(name, _, kind, _)) = settings(self.broker).find(|(known, ..)| *known == name) else {
            let mut known: Vec<_> = self.names().collect();
            known.sort_unstable();
            return Err(Refusal::UnknownSetting { name: name.to_owned(), known: known.join(", ") }.into());
        };
        let value = value.to_string().trim().to_owned();
        if let Err(reason) = kind.check(&value) {
            return Err(Refusal::InvalidValue { name, value, reason }.into());
        }
        self.values.insert(name, value);
        Ok(())
    }

    /// The value of a setting, or `None` where this broker has none.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.values.get(name).map(String::as_str)
    }

    /// Whose rules apply.
    pub fn broker(&self) -> Broker {
        self.broker
    }

    /// Every name that [`Config::with`] takes.
    pub(crate) fn names(&self) -> impl Iterator<Item = &'static str> + use<> {
        settings(self.broker).map(|(name, ..)| *name)
    }

    pub(crate) fn values(&self, wanted: Scope) -> impl Iterator<Item = (&'static str, &str)> {
        let shown = settings(self.broker).filter(move |(_, scope, ..)| *scope == wanted);
        shown.filter_map(|&(name, ..)| Some((name, self.get(name)?)))
    }

    /// A setting that this broker lacks reads as 0.
    fn number<T: std::str::FromStr + Default>(&self, name: &str) -> T {
        self.get(name).and_then(|value| value.parse().ok()).unwrap_or_default()
    }
}

fn settings(broker: Broker) -> impl Iterator<Item = &'static Setting> {
    let own: [&[Setting]; 2] = match broker {
        Broker::Kafka2_8 | Broker::Kafka3_9 => [KAFKA, BEFORE_KAFKA_4],
        Broker::Kafka4_3 | Broker::Kafka4_4 => [KAFKA, FROM_KAFKA_4],
        Broker::Redpanda => [REDPANDA, &[]],
    };
    SHARED.iter().chain(own.into_iter().flatten())
}

impl Kind {
    fn check(self, value: &str) -> Result<(), String> {
        let at_least = |number: Option<i64>, min: i64, kind: &str| match number {
            None => Err(format!("Not a number of type {kind}")),
            Some(number) if number < min => Err(format!("Value must be at least {min}")),
            Some(_) => Ok(()),
        };
        match self {
            Self::Int(min) => at_least(value.parse::<i32>().ok().map(i64::from), min, "INT"),
            Self::Long(min) => at_least(value.parse().ok(), min, "LONG"),
            Self::Ratio(min) => match value.parse::<f64>().ok().filter(|ratio| !ratio.is_nan()) {
                None => Err("Not a number of type DOUBLE".to_owned()),
                Some(ratio) if ratio < min => Err(format!("Value must be at least {min}")),
                Some(ratio) if ratio > 1.0 => Err("Value must be no more than 1".to_owned()),
                Some(_) => Ok(()),
            },
            Self::OneOf(choices) if choices.contains(&value) => Ok(()),
            Self::OneOf(choices) => Err(format!("String must be one of: {}", choices.join(", "))),
            Self::Policy => (value.split(',').filter(|_| !value.is_empty()))
                .try_for_each(|part| Self::OneOf(&["compact", "delete"]).check(part.trim())),
        }
    }
}

/// The settings as they take effect.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Limits {
    pub compact: bool,
    pub delete: bool,
    pub broker_time: bool,
    pub segment_bytes: u64,
    pub roll_ms: Millis,
    pub jitter_ms: Millis,
    pub dirty_ratio: f64,
    pub min_lag: Millis,
    pub max_lag: Millis,
    /// `None` keeps tombstones for good.
    pub delete_retention: Option<Millis>,
    pub retention_ms: Option<Millis>,
    pub retention_bytes: Option<u64>,
    pub cleaner_enabled: bool,
    pub cleaner_interval: Millis,
    pub map_capacity: usize,
    pub producer_expiry: Millis,
}

impl Limits {
    pub fn of(config: &Config) -> Self {
        let long = |name| config.number::<i64>(name);
        let unless_negative = |name| Some(long(name)).filter(|number| *number >= 0);
        let policy = config.get("cleanup.policy").unwrap_or_default();
        let (compact, max_lag) = (policy.contains("compact"), long("max.compaction.lag.ms"));
        let slots = (long("log.cleaner.dedupe.buffer.size") / long("log.cleaner.threads").max(1))
            .min(i32::MAX.into())
            / 24;
        let capacity = slots as f64 * config.number::<f64>("log.cleaner.io.buffer.load.factor");
        let kafka = Self {
            compact,
            delete: policy.contains("delete"),
            broker_time: config.get("message.timestamp.type") == Some("LogAppendTime"),
            segment_bytes: match config.number("internal.segment.bytes") {
                0 => config.number("segment.bytes"),
                bytes => bytes,
            },
            roll_ms: if compact { long("segment.ms").min(max_lag) } else { long("segment.ms") },
            jitter_ms: long("segment.jitter.ms").min(long("segment.ms")),
            dirty_ratio: config.number("min.cleanable.dirty.ratio"),
            min_lag: long("min.compaction.lag.ms"),
            max_lag,
            delete_retention: unless_negative("delete.retention.ms"),
            retention_ms: unless_negative("retention.ms"),
            retention_bytes: u64::try_from(long("retention.bytes")).ok(),
            cleaner_enabled: config.get("log.cleaner.enable") != Some("false"),
            cleaner_interval: long("log.cleaner.backoff.ms").max(1),
            // With no room at all, a pass would make no progress.
            map_capacity: (capacity as usize).max(1),
            producer_expiry: long("producer.id.expiration.ms"),
        };
        if config.broker != Broker::Redpanda {
            return kafka;
        }
        const LONGEST_ROLL: Millis = 365 * 86_400_000;
        Self {
            segment_bytes: kafka.segment_bytes.max(config.number("log_segment_size_min")),
            roll_ms: unless_negative("segment.ms")
                .map_or(Millis::MAX, |span| span.max(long("log_segment_ms_min")).min(LONGEST_ROLL)),
            jitter_ms: 0,
            delete_retention: kafka.delete_retention.filter(|span| *span > 0),
            cleaner_interval: long("log_compaction_interval_ms"),
            map_capacity: config.number::<usize>("storage_compaction_key_map_memory") / 40,
            producer_expiry: Millis::MAX,
            ..kafka
        }
    }
}
