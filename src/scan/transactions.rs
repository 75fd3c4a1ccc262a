//! Whether a transactional batch was committed, from the broker's list or from the markers themselves.

use std::collections::{HashMap, HashSet};

use crate::Offset;
use crate::kafka::batch::{Batch, Inflater, Marker};
use crate::model::TxnState;
use crate::source::AbortedTransaction;

/// Below the last stable offset, each response lists the aborted transactions that reach into it.
pub(super) struct AbortedList {
    /// Latest first.
    ahead: Vec<AbortedTransaction>,
    current: HashSet<i64>,
}

impl AbortedList {
    pub fn new(listed: &[AbortedTransaction]) -> Self {
        let mut ahead = listed.to_vec();
        ahead.sort_by_key(|transaction| std::cmp::Reverse(transaction.first_offset));
        Self { ahead, current: HashSet::new() }
    }

    /// Takes every batch of the response, in order.
    pub fn txn_state(&mut self, batch: &Batch<'_>) -> TxnState {
        if !batch.is_transactional() {
            return TxnState::Committed;
        }
        while let Some(begun) = self.ahead.pop_if(|next| next.first_offset <= batch.last_offset) {
            self.current.insert(begun.producer_id);
        }
        if batch.marker(&mut Inflater::default()) == Some(Marker::Abort) {
            self.current.remove(&batch.producer_id);
        }
        if self.current.contains(&batch.producer_id) { TxnState::Aborted } else { TxnState::Committed }
    }
}

/// Beyond it there is no list, so the markers are read first.
#[derive(Debug, Default)]
pub(super) struct Markers(HashMap<i64, Vec<(Offset, Marker)>>);

impl Markers {
    pub fn note(&mut self, batch: &Batch<'_>) {
        if let Some(marker) = batch.marker(&mut Inflater::default()) {
            let markers = self.0.entry(batch.producer_id).or_default();
            // The last of a run of like markers speaks for all, so a million commits take one entry.
            markers.pop_if(|(_, last)| *last == marker);
            markers.push((batch.base_offset, marker));
        }
    }

    pub fn txn_state(&self, batch: &Batch<'_>) -> TxnState {
        if !batch.is_transactional() {
            return TxnState::Committed;
        }
        let next = self.0.get(&batch.producer_id).and_then(|markers| {
            markers.get(markers.partition_point(|(offset, _)| *offset < batch.base_offset))
        });
        match next {
            Some((_, Marker::Commit)) => TxnState::Committed,
            Some((_, Marker::Abort)) => TxnState::Aborted,
            None => TxnState::Undecided,
        }
    }
}
