//! What the log refuses. Where Kafka refuses the same, the message starts as Kafka's does.

use crate::Millis;

#[derive(Debug, thiserror::Error)]
pub(super) enum Refusal {
    #[error("Invalid value {value} for configuration {name}: {reason}")]
    InvalidValue { name: &'static str, value: String, reason: String },
    #[error("conflict topic config setting min.compaction.lag.ms ({min}) > max.compaction.lag.ms ({max})")]
    LagsConflict { min: Millis, max: Millis },
    #[error("{name} is not a setting that is modelled for this broker\nThese are: {known}")]
    UnknownSetting { name: String, known: String },
    #[error("Compacted topic cannot accept message without key")]
    NullKey,
    #[error("a batch of {size} bytes exceeds the maximum configured segment size of {limit}")]
    BatchTooLarge { size: u64, limit: u64 },
    #[error("a batch needs at least one record")]
    EmptyBatch,
    #[error("producer {0} has an open transaction; commit or abort it first")]
    TransactionOpen(i64),
}

crate::error::always_of_kind!(Refusal, Input);
