//! What a replica no longer has, or has again, beside what the agent remembered of it.

use serde::{Deserialize, Serialize};

use super::BrokerId;
use crate::{Millis, Offset};

/// What one comparison found. The agent stores it, so its fields are a format.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Loss {
    /// It counts up within a topic, and is what an acknowledgement names.
    pub number: u64,
    pub kind: LossKind,
    pub partition: i32,
    pub broker: BrokerId,
    pub keys: u64,
    /// Of the first few values.
    pub offsets: Vec<Offset>,
    pub found_at: Millis,
    pub after_election: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum LossKind {
    /// A key's latest value has gone.
    Value,
    /// A key's delete has gone, and an old value is its latest again.
    Delete,
}
