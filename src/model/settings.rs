//! The settings that decide compaction, typed. `None` always means unknown, never a default.

use std::str::FromStr;

use super::{Dialect, Settings};
use crate::Millis;

/// Redpanda's "no limit", some 292 years. Kafka's is larger still.
const NO_LIMIT: Millis = 9_223_372_036_854;
/// Redpanda reports `segment.ms` and `segment.bytes` as they were set, and applies them within these.
const REDPANDA_ROLL: (Millis, Millis) = (600_000, 365 * 86_400_000);
const REDPANDA_SMALLEST_SEGMENT: u64 = 1 << 20;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Retention {
    #[default]
    Unknown,
    Forever,
    For(Millis),
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Storage {
    #[default]
    Local,
    /// Kafka's tiered storage, which refuses to be compacted.
    KafkaRemote,
    /// Redpanda's first Tiered Storage, which leaves duplicates and tombstones in the bucket.
    TieredV1,
    /// Redpanda's second, and its cloud topics. Each has a compactor of its own, which goes by no segment setting.
    OwnCompactor,
}

impl Storage {
    fn of(settings: &Settings) -> Self {
        let is = |name, wanted| settings.get(name).is_some_and(|value| value == wanted);
        match crate::model::uses_object_storage(settings) {
            _ if is("remote.storage.enable", "true") => Self::KafkaRemote,
            false => Self::Local,
            true if is("redpanda.storage.mode", "cloud") || is("redpanda.storage.mode.impl", "tiered_v2") => {
                Self::OwnCompactor
            }
            true => Self::TieredV1,
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct TopicConfig {
    pub policy: Option<String>,
    pub dirty_ratio: Option<f64>,
    pub min_lag: Option<Millis>,
    pub max_lag: Retention,
    pub delete_retention: Retention,
    /// The age at which a segment is due to roll.
    pub roll_after: Retention,
    pub segment_bytes: Option<u64>,
    /// These two are inert unless the policy includes `delete`.
    pub retention: Retention,
    pub retention_bytes: Option<u64>,
    /// The largest record of a compressed batch that the cleaner inflates. Kafka has it from 4.4.
    pub max_decompressed_bytes: Option<u64>,
    pub storage: Storage,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct BrokerConfig {
    pub cleaner_enabled: Option<bool>,
    pub backoff: Option<Millis>,
    /// How many keys one pass can map.
    pub offset_map_capacity: Option<u64>,
    pub longest_transaction: Option<Millis>,
    pub offsets_retention: Option<Millis>,
}

impl Retention {
    pub fn limit(self) -> Option<Millis> {
        if let Self::For(limit) = self { Some(limit) } else { None }
    }

    fn read(settings: &Settings, name: &str) -> Self {
        match parse(settings, name) {
            Some(limit @ 0..NO_LIMIT) => Self::For(limit),
            Some(_) => Self::Forever,
            None => Self::Unknown,
        }
    }

    fn or(self, other: Self) -> Self {
        if self == Self::Unknown { other } else { self }
    }
}

impl TopicConfig {
    pub fn new(dialect: Dialect, settings: &Settings) -> Self {
        let stated = Self {
            policy: settings.get("cleanup.policy").cloned(),
            dirty_ratio: parse(settings, "min.cleanable.dirty.ratio").filter(|ratio: &f64| ratio.is_finite()),
            min_lag: parse(settings, "min.compaction.lag.ms"),
            max_lag: Retention::read(settings, "max.compaction.lag.ms"),
            delete_retention: Retention::read(settings, "delete.retention.ms"),
            roll_after: Retention::read(settings, "segment.ms"),
            segment_bytes: parse(settings, "internal.segment.bytes").or(parse(settings, "segment.bytes")),
            retention: Retention::read(settings, "retention.ms"),
            retention_bytes: parse(settings, "retention.bytes"),
            max_decompressed_bytes: parse(settings, "max.decompressed.message.bytes"),
            storage: Storage::of(settings),
        };
        match dialect {
            // Redpanda lists `segment.ms` in every version, so without it the settings were not read at all.
            Dialect::Redpanda if stated.roll_after != Retention::Unknown => stated.on_redpanda(),
            Dialect::Kafka { .. } => stated.on_kafka(),
            _ => stated,
        }
    }

    fn on_kafka(self) -> Self {
        let roll_after = match (self.roll_after, self.max_lag) {
            (_, Retention::For(lag)) if self.compacts() == Some(true) => {
                Retention::For(self.roll_after.limit().map_or(lag, |roll| roll.min(lag)))
            }
            (roll_after, _) => roll_after,
        };
        Self { roll_after, ..self }
    }

    /// A setting that a release does not list is a feature that it does not have.
    fn on_redpanda(self) -> Self {
        let roll_after = self.roll_after.limit().map(|roll| roll.clamp(REDPANDA_ROLL.0, REDPANDA_ROLL.1));
        Self {
            dirty_ratio: Some(self.dirty_ratio.unwrap_or(0.0).max(0.0)),
            min_lag: self.min_lag.or(Some(0)),
            max_lag: self.max_lag.or(Retention::Forever),
            delete_retention: self.delete_retention.or(Retention::Forever),
            roll_after: roll_after.map_or(Retention::Forever, Retention::For),
            segment_bytes: self.segment_bytes.map(|bytes| bytes.max(REDPANDA_SMALLEST_SEGMENT)),
            ..self
        }
    }

    /// The names of the unknown settings that decide whether a pass comes.
    pub fn missing_for_a_pass(&self) -> Vec<&'static str> {
        unknown([
            ("cleanup.policy", self.policy.is_none()),
            ("min.cleanable.dirty.ratio", self.dirty_ratio.is_none()),
            ("min.compaction.lag.ms", self.min_lag.is_none()),
            ("max.compaction.lag.ms", self.max_lag == Retention::Unknown),
        ])
    }

    /// The same, with those that decide when a segment rolls and a tombstone goes.
    pub fn missing(&self) -> Vec<&'static str> {
        let others = unknown([
            ("segment.ms", self.roll_after == Retention::Unknown),
            ("segment.bytes", self.segment_bytes.is_none()),
            ("delete.retention.ms", self.delete_retention == Retention::Unknown),
        ]);
        [self.missing_for_a_pass(), others].concat()
    }

    pub fn compacts(&self) -> Option<bool> {
        self.policy_has("compact")
    }

    pub fn deletes(&self) -> Option<bool> {
        self.policy_has("delete")
    }

    fn policy_has(&self, word: &str) -> Option<bool> {
        Some(self.policy.as_ref()?.split(',').any(|part| part.trim_matches([' ', '[', ']']) == word))
    }
}

impl BrokerConfig {
    /// Kafka's defaults, for where a bound is needed and the broker does not say.
    pub const DEFAULT_OFFSET_MAP_CAPACITY: u64 = 5_033_164;
    pub const DEFAULT_LONGEST_TRANSACTION: Millis = 900_000;

    pub fn new(settings: &Settings) -> Self {
        let offset_map_capacity = || {
            let buffer: u64 = parse(settings, "log.cleaner.dedupe.buffer.size")?;
            let per_thread =
                buffer.checked_div(parse(settings, "log.cleaner.threads")?)?.min(i32::MAX as u64);
            let load: f64 = parse(settings, "log.cleaner.io.buffer.load.factor")?;
            Some(((per_thread / 24) as f64 * load) as u64)
        };
        Self {
            cleaner_enabled: parse(settings, "log.cleaner.enable"),
            backoff: parse(settings, "log.cleaner.backoff.ms"),
            offset_map_capacity: offset_map_capacity(),
            longest_transaction: parse(settings, "transaction.max.timeout.ms"),
            offsets_retention: parse::<Millis>(settings, "offsets.retention.minutes")
                .map(|m| m.saturating_mul(60_000)),
        }
    }
}

fn unknown<const N: usize>(settings: [(&'static str, bool); N]) -> Vec<&'static str> {
    settings.into_iter().filter_map(|(name, is_unknown)| is_unknown.then_some(name)).collect()
}

fn parse<T: FromStr>(settings: &Settings, name: &str) -> Option<T> {
    settings.get(name)?.trim().to_ascii_lowercase().parse().ok()
}
