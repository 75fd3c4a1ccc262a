//! Each record that was written, with its fate in the reference log, and how a reading compares.

use std::collections::BTreeMap;

use super::workload::{self, Entry, Round};
use crate::model::TxnState;
use crate::scan::{Collector, ScannedRecord};
use crate::{Millis, Offset, Result, keys};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Fate {
    /// Superseded or aborted.
    GoesAtOnce,
    /// A tombstone that is the latest record of its key.
    GoesAfterRetention,
    Stays,
}

struct Written {
    entry: Entry,
    fate: Fate,
    aborted: bool,
    /// Just before it was sent.
    time: Millis,
}

pub(super) struct WrittenRecords(BTreeMap<Offset, Written>);

/// Collects the records up to an offset, in full.
pub(super) struct ReadRecords {
    last: Offset,
    with_headers: bool,
    records: BTreeMap<Offset, Stored>,
}

struct Stored {
    key: Option<Vec<u8>>,
    value: Option<Vec<u8>>,
    /// `None` where the source does not show them.
    headers: Option<Vec<u8>>,
    txn_state: TxnState,
}

/// How one reading differs from what was written.
#[derive(Debug, Default)]
pub(super) struct Comparison {
    /// Records that are lost, changed or were never written, described.
    pub faults: Vec<String>,
    pub removed: u64,
    /// Records that a pass must still remove.
    pub stale: u64,
    pub tombstones_left: u64,
    /// When the youngest tombstone that is gone was written.
    pub youngest_dropped: Option<Millis>,
}

impl WrittenRecords {
    /// `receipts` has the time and the offsets of each round.
    pub fn new(rounds: &[Round], receipts: &[(Millis, Vec<Offset>)]) -> Result<Self> {
        let mut survivors = workload::survivors(rounds)?.into_iter();
        let mut written = BTreeMap::new();
        for (round, (time, offsets)) in rounds.iter().zip(receipts) {
            for ((entry, offset), kept) in round.entries.iter().zip(offsets).zip(&mut survivors) {
                let fate = match kept {
                    [_, true] => Fate::Stays,
                    [true, false] => Fate::GoesAfterRetention,
                    [false, false] => Fate::GoesAtOnce,
                };
                let aborted = round.commits == Some(false);
                written.insert(*offset, Written { entry: entry.clone(), fate, aborted, time: *time });
            }
        }
        Ok(Self(written))
    }

    pub fn count(&self, fate: Option<Fate>) -> u64 {
        self.0.values().filter(|written| fate.is_none_or(|fate| fate == written.fate)).count() as u64
    }

    pub fn last_offset(&self) -> Offset {
        self.0.keys().last().copied().unwrap_or(-1)
    }

    pub fn reading(&self, with_headers: bool) -> ReadRecords {
        ReadRecords { last: self.last_offset(), with_headers, records: BTreeMap::new() }
    }

    pub fn compare(&self, reading: &ReadRecords) -> Comparison {
        let mut comparison = Comparison::default();
        for (offset, written) in &self.0 {
            let stored = reading.records.get(offset);
            let fault = match (stored, written.fate) {
                (None, Fate::Stays) => Some("is lost"),
                (None, _) => None,
                (Some(stored), _) => written.change(stored),
            };
            let key = || keys::display("", &written.entry.key);
            comparison.faults.extend(fault.map(|fault| format!("offset {offset} (key {}) {fault}", key())));
            comparison.removed += u64::from(stored.is_none());
            match (stored, written.fate) {
                (Some(_), Fate::GoesAtOnce) => comparison.stale += 1,
                (Some(_), Fate::GoesAfterRetention) => comparison.tombstones_left += 1,
                (None, Fate::GoesAfterRetention) => comparison.youngest_dropped = Some(written.time),
                _ => {}
            }
        }
        for (offset, stored) in reading.records.iter().filter(|(offset, _)| !self.0.contains_key(offset)) {
            // A write that was sent again leaves a copy before the one that was acknowledged.
            match self.0.range(offset..).any(|(_, written)| written.change(stored).is_none()) {
                true => comparison.stale += 1,
                false => {
                    comparison.faults.push(format!("offset {offset} holds a record that was never written"))
                }
            }
        }
        comparison
    }
}

impl Written {
    fn change(&self, stored: &Stored) -> Option<&'static str> {
        let headers = self.entry.encoded_headers();
        let changes = [
            (stored.key.as_ref() != Some(&self.entry.key), "has another key"),
            (stored.value != self.entry.value, "has another value"),
            (stored.headers.as_ref().is_some_and(|kept| *kept != headers), "has other headers"),
            (self.aborted && stored.txn_state == TxnState::Committed, "was aborted but reads as committed"),
            (!self.aborted && stored.txn_state == TxnState::Aborted, "was committed but reads as aborted"),
        ];
        changes.into_iter().find(|(holds, _)| *holds).map(|(_, change)| change)
    }
}

impl Collector for ReadRecords {
    type Output = Self;

    const INDEXES_KEYS: bool = false;

    fn finish(&mut self, _: &crate::keys::KeyIndex) -> Self {
        Self { records: std::mem::take(&mut self.records), ..*self }
    }

    fn merge(whole: &mut Self, share: Self) {
        whole.records.extend(share.records);
    }

    fn record(&mut self, seen: &ScannedRecord<'_>) {
        let record = seen.record;
        if record.offset <= self.last {
            let (key, value) = (record.key.map(<[u8]>::to_vec), record.value.map(<[u8]>::to_vec));
            let headers = self.with_headers.then(|| record.headers.to_vec());
            self.records.insert(record.offset, Stored { key, value, headers, txn_state: seen.txn_state });
        }
    }
}
