//! What a read of one replica rests on: each offset is in a batch that was seen, in a proven gap, or unread.

use serde::{Deserialize, Serialize};

use crate::Offset;

/// Why offsets that no batch holds are known to hold nothing.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum GapProof {
    /// The broker answered with a later batch.
    LaterBatch,
    /// The broker has the offsets on its own disk, and returned nothing for them when asked again, alone.
    EmptyLocalLog,
}

/// Only the scan can add to it, and only in order of offsets, so nothing can be skipped by accident.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Coverage {
    start: Offset,
    end: Offset,
    in_batches: u64,
    before_later_batch: u64,
    in_empty_local_log: u64,
    unread: u64,
}

impl Coverage {
    pub(crate) fn starting_at(start: Offset) -> Self {
        Self { start, end: start, in_batches: 0, before_later_batch: 0, in_empty_local_log: 0, unread: 0 }
    }

    /// Takes the offsets below `end` that are not accounted for yet, and gives how many those are.
    fn extend_to(&mut self, end: Offset) -> u64 {
        let added = end.saturating_sub(self.end).max(0);
        self.end += added;
        added as u64
    }

    pub(crate) fn add_batch(&mut self, end: Offset) {
        self.in_batches += self.extend_to(end);
    }

    /// Gives the size of the gap.
    pub(crate) fn add_gap(&mut self, end: Offset, proof: GapProof) -> u64 {
        let offsets = self.extend_to(end);
        match proof {
            GapProof::LaterBatch => self.before_later_batch += offsets,
            GapProof::EmptyLocalLog => self.in_empty_local_log += offsets,
        }
        offsets
    }

    pub(crate) fn add_unread(&mut self, end: Offset) {
        self.unread += self.extend_to(end);
    }

    /// Whether every offset from its start up to `end` was seen, or proven to hold nothing.
    pub fn reaches(&self, end: Offset) -> bool {
        self.end >= end && self.unread == 0
    }

    pub fn offsets(&self) -> std::ops::Range<Offset> {
        self.start..self.end
    }

    pub fn in_batches(&self) -> u64 {
        self.in_batches
    }

    pub fn in_gaps(&self, proof: GapProof) -> u64 {
        match proof {
            GapProof::LaterBatch => self.before_later_batch,
            GapProof::EmptyLocalLog => self.in_empty_local_log,
        }
    }

    pub fn unread(&self) -> u64 {
        self.unread
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_reaches_only_as_far_as_batches_and_proven_gaps_go() {
        let mut coverage = Coverage::starting_at(10);
        coverage.add_batch(15);
        assert_eq!(coverage.add_gap(20, GapProof::LaterBatch), 5);
        assert_eq!([20, 21].map(|end| coverage.reaches(end)), [true, false]);

        // No later batch makes up for an offset that was passed over.
        coverage.add_unread(21);
        coverage.add_batch(30);
        assert!(!coverage.reaches(30));
    }
}
