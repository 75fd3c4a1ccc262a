//! The scratch topic's settings, and the writes that close its segments.

use super::error::ProbeError;
use super::workload::{Entry, noise};
use crate::Millis;
use crate::model::{Dialect, Settings};

/// Older Kafka dates a merged segment, and so its tombstones, by its newest part. Two ticks of this size never
/// share a segment, which keeps the workload's from growing younger with each pass.
const OLD_KAFKA_TICK: usize = 5_000;
const OLD_KAFKA_SEGMENT: &str = "8192";
const REDPANDA_SMALLEST_SEGMENT: u64 = 1 << 20;
/// A probe does not fill larger segments than this.
const LARGEST_SEGMENT: u64 = 64 << 20;
const FILLER_BYTES: u64 = 128 << 10;

pub(super) fn topic_settings(dialect: Dialect, overrides: &[(String, String)]) -> Settings {
    let common = [
        ("cleanup.policy", "compact"),
        ("delete.retention.ms", "10000"),
        ("min.cleanable.dirty.ratio", "0"),
        ("min.compaction.lag.ms", "0"),
    ];
    let rolling: &[_] = match dialect {
        Dialect::OLD_KAFKA => &[("segment.ms", "500"), ("segment.bytes", OLD_KAFKA_SEGMENT)],
        Dialect::Kafka { .. } => &[("segment.ms", "500")],
        // Redpanda holds segment.ms to ten minutes or more, and does not say so.
        Dialect::Redpanda => &[("segment.bytes", "1048576")],
        Dialect::Unknown => &[("segment.ms", "500"), ("segment.bytes", "1048576")],
    };
    let own = common.iter().chain(rolling).map(|(name, value)| (name.to_string(), value.to_string()));
    let mut settings: Settings = own.chain(overrides.iter().cloned()).collect();
    settings.retain(|_, value| !value.is_empty());
    settings
}

/// How a segment is made to close.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Rolling {
    /// By a small record once the segment is this old.
    ByTime(Millis),
    /// By filling a segment of this size.
    BySize(u64),
}

impl Rolling {
    pub(super) fn choose(dialect: Dialect, settings: &Settings, wait: Millis) -> Result<Self, ProbeError> {
        let number = |name: &str| settings.get(name).and_then(|value| value.parse::<u64>().ok());
        let by_time = (number("segment.ms").map(|span| span as Millis))
            .filter(|span| dialect != Dialect::Redpanda && *span <= (wait / 8).max(1_000))
            .map(Self::ByTime);
        let floor = if dialect == Dialect::Redpanda { REDPANDA_SMALLEST_SEGMENT } else { 0 };
        let by_size = number("segment.bytes")
            .filter(|bytes| *bytes <= LARGEST_SEGMENT)
            .map(|bytes| Self::BySize(bytes.max(floor)));
        // Another service may report a roll time that it does not act on.
        let chosen = if dialect == Dialect::Unknown { by_size.or(by_time) } else { by_time.or(by_size) };
        chosen.ok_or_else(|| {
            let shown =
                |name| format!("{name}={}", settings.get(name).map_or("(not reported)", String::as_str));
            ProbeError::CannotRoll(format!("{} and {}", shown("segment.ms"), shown("segment.bytes")))
        })
    }

    /// The time between two rolls.
    pub(super) fn period(self, wait: Millis) -> Millis {
        match self {
            Self::ByTime(age) => age + 250,
            Self::BySize(_) => (wait / 12).max(2_000),
        }
    }

    /// The records of one roll, under keys that the workload does not use.
    pub(super) fn entries(self, dialect: Dialect, roll: u64) -> Vec<Entry> {
        let random = &mut fastrand::Rng::with_seed(roll);
        match self {
            Self::ByTime(_) => {
                let length = if dialect == Dialect::OLD_KAFKA { OLD_KAFKA_TICK } else { 1 };
                vec![Entry::new(format!("tick-{roll}"), Some(noise(length, random)))]
            }
            Self::BySize(bytes) => {
                let length = FILLER_BYTES.min(bytes / 4).max(1);
                // Redpanda's segment sizes vary by 5%, and it is the write after the last that rolls.
                let count = (bytes + bytes / 10) / length + 2;
                (0..count).map(|_| Entry::new("filler", Some(noise(length as usize, random)))).collect()
            }
        }
    }
}
