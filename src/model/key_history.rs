//! The records of one key and of its look-alikes, which `explain` lists.

use std::collections::VecDeque;

use crate::keys::lookalike::Difference;
use crate::keys::{Latest, ValueKind};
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
    pub latest: Option<Latest>,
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
    /// Set for a look-alike: its bytes, and how they differ.
    pub near_miss: Option<(Vec<u8>, Difference)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum TxnState {
    Committed,
    Aborted,
    /// Its transaction is still open.
    Undecided,
}
