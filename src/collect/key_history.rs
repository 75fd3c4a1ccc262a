//! Lists the records of one key and of its look-alikes.

use std::collections::VecDeque;

use crate::diagnose::key::KeyHistory;
use crate::keys::lookalike::{self, Difference};
use crate::keys::{KeyIndex, Latest, ValueKind};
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
    /// How many bytes of values may be kept, if they were asked for. The oldest make way.
    most_value_bytes: Option<usize>,
    value_bytes: usize,
    scratch: Vec<u8>,
    pub records: VecDeque<KeyRecord>,
    pub unlisted: u64,
    /// Listed records whose value was asked for, and had to make way.
    pub values_left_out: u64,
    pub history: KeyHistory,
}

impl<'a> KeyRecords<'a> {
    pub fn new(key: &'a [u8], most_value_bytes: Option<usize>) -> Self {
        let form = lookalike::search_form(key, &mut Vec::new()).to_vec();
        let (scratch, records, history) = Default::default();
        Self {
            key,
            form,
            most_value_bytes,
            value_bytes: 0,
            scratch,
            records,
            unlisted: 0,
            values_left_out: 0,
            history,
        }
    }

    #[cold]
    fn add(&mut self, seen: &ScannedRecord<'_>, key: &[u8]) {
        let near_miss = lookalike::difference(self.key, key).map(|difference| (key.to_vec(), difference));
        let (offset, value) = (seen.record.offset, seen.record.value);
        match (key == self.key, seen.txn_state) {
            (false, _) if near_miss.is_none() => return,
            (true, TxnState::Committed) => {
                self.history.latest = Some(Latest { offset, kind: ValueKind::of(value) });
                match self.history.replacing.last_mut() {
                    _ if seen.replaces.is_none() => {}
                    Some((first, count)) if *first >= seen.segment => *count += 1,
                    _ => self.history.replacing.push((offset, 1)),
                }
            }
            (true, TxnState::Undecided) => self.history.has_undecided = true,
            _ => {}
        }
        if let Some(replaced) = seen.replaces {
            let earlier = self.records.iter_mut().rev().find(|record| record.offset == replaced.offset);
            earlier.into_iter().for_each(|record| record.is_superseded = true);
        }
        if self.records.len() == MOST_LISTED {
            self.value_bytes -=
                self.records.pop_front().and_then(|oldest| oldest.value).map_or(0, |value| value.len());
            self.unlisted += 1;
        }
        let kept_value = value.filter(|_| self.most_value_bytes.is_some());
        self.value_bytes += kept_value.map_or(0, <[u8]>::len);
        let mut older_values = self.records.iter_mut().filter_map(|record| record.value.take());
        while self.most_value_bytes.is_some_and(|most| self.value_bytes > most)
            && let Some(oldest) = older_values.next()
        {
            self.value_bytes -= oldest.len();
            self.values_left_out += 1;
        }
        self.records.push_back(KeyRecord {
            offset,
            timestamp: seen.record.timestamp,
            txn_state: seen.txn_state,
            kind: ValueKind::of(value),
            value_bytes: value.map(<[u8]>::len),
            value: kept_value.map(<[u8]>::to_vec),
            horizon: seen.horizon.filter(|_| value.is_none()),
            is_superseded: false,
            near_miss,
        });
    }
}

impl Collector for KeyRecords<'_> {
    type Output = Self;

    fn finish(&mut self, _: &KeyIndex) -> Self {
        std::mem::replace(self, Self::new(self.key, self.most_value_bytes))
    }

    /// The key itself is in one share, and its look-alikes may be in others.
    fn merge(whole: &mut Self, share: Self) {
        whole.records.extend(share.records);
        whole.unlisted += share.unlisted;
        whole.values_left_out += share.values_left_out;
        if share.history.latest.is_some() || share.history.has_undecided {
            whole.history = share.history;
        }
    }

    #[inline]
    fn record(&mut self, seen: &ScannedRecord<'_>) {
        if let Some(key) =
            seen.record.key.filter(|key| lookalike::search_form(key, &mut self.scratch) == self.form)
        {
            self.add(seen, key);
        }
    }
}
