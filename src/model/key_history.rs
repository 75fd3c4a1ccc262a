//! The records that have to do with one id, which `explain` lists.

use std::collections::VecDeque;
use std::sync::Arc;

use super::FoundKey;
use crate::keys::{Latest, Relation, ValueKind};
use crate::{Millis, Offset};

/// What one replica holds of the key.
#[derive(Debug, Clone, Default)]
pub(crate) struct KeyHistory {
    /// By offset.
    pub records: VecDeque<KeyRecord>,
    /// Older records, for which the list had no room.
    pub unlisted: u64,
    /// Listed records whose value was asked for, and had to make way.
    pub values_left_out: u64,
    /// For each segment with records of it that replace an earlier one: the first of those, and their number.
    pub replacing: Vec<(Offset, u64)>,
    /// Of the id's own keys.
    pub latest: Option<(Arc<FoundKey>, Latest)>,
    pub has_undecided: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct KeyRecord {
    pub offset: Offset,
    pub timestamp: Millis,
    pub txn_state: TxnState,
    pub kind: ValueKind,
    pub value_bytes: Option<usize>,
    /// Only where values were asked for.
    pub value: Option<Vec<u8>>,
    pub horizon: Option<Millis>,
    pub is_superseded: bool,
    pub key: Arc<FoundKey>,
    pub relation: Relation,
}

impl KeyRecord {
    /// Whether it only may have to do with the id.
    pub fn is_near_miss(&self) -> bool {
        self.relation > Relation::InHeader
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum TxnState {
    Committed,
    Aborted,
    /// Its transaction is still open.
    Undecided,
}
