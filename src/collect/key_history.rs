//! Lists the records of one key and of its look-alikes.

use std::collections::VecDeque;

use crate::diagnose::key::KeyHistory;
use crate::keys::lookalike::{self, Difference};
use crate::keys::{Latest, ValueKind};
use crate::scan::{Collector, ScannedRecord, TxnState};
use crate::{Millis, Offset};

/// For each replica. A key with more has its oldest records counted, and not listed.
pub(crate) const MOST_LISTED: usize = 10_000;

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

pub(crate) struct KeyRecords<'a> {
    key: &'a [u8],
    form: Vec<u8>,
    keeps_values: bool,
    scratch: Vec<u8>,
    pub records: VecDeque<KeyRecord>,
    pub unlisted: u64,
    pub history: KeyHistory,
}

impl<'a> KeyRecords<'a> {
    pub fn new(key: &'a [u8], keeps_values: bool) -> Self {
        let form = lookalike::search_form(key, &mut Vec::new()).to_vec();
        let (scratch, records, history) = Default::default();
        Self { key, form, keeps_values, scratch, records, unlisted: 0, history }
    }

    #[cold]
    fn add(&mut self, seen: &ScannedRecord<'_>, key: &[u8]) {
        let near_miss = lookalike::difference(self.key, key).map(|difference| (key.to_vec(), difference));
        let (offset, value) = (seen.record.offset, seen.record.value);
        match (key == self.key, seen.txn_state) {
            (false, _) if near_miss.is_none() => return,
            (true, TxnState::Committed) => {
                self.history.latest = Some(Latest { offset, kind: ValueKind::of(value) });
                self.history.replacing.extend(seen.replaces.map(|_| offset));
            }
            (true, TxnState::Undecided) => self.history.has_undecided = true,
            _ => {}
        }
        if let Some(replaced) = seen.replaces {
            let earlier = self.records.iter_mut().rev().find(|record| record.offset == replaced.offset);
            earlier.into_iter().for_each(|record| record.is_superseded = true);
        }
        if self.records.len() == MOST_LISTED {
            self.records.pop_front();
            self.unlisted += 1;
        }
        self.records.push_back(KeyRecord {
            offset,
            timestamp: seen.record.timestamp,
            txn_state: seen.txn_state,
            kind: ValueKind::of(value),
            value_bytes: value.map(<[u8]>::len),
            value: value.filter(|_| self.keeps_values).map(<[u8]>::to_vec),
            horizon: seen.horizon.filter(|_| value.is_none()),
            is_superseded: false,
            near_miss,
        });
    }
}

impl Collector for KeyRecords<'_> {
    #[inline]
    fn record(&mut self, seen: &ScannedRecord<'_>) {
        if let Some(key) =
            seen.record.key.filter(|key| lookalike::search_form(key, &mut self.scratch) == self.form)
        {
            self.add(seen, key);
        }
    }
}
