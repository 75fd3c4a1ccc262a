//! Lists the records of one key and of its look-alikes.

use crate::keys::lookalike::{self};
use crate::keys::{KeyIndex, Latest, ValueKind};
use crate::model::{KeyHistory, KeyRecord, TxnState};
use crate::scan::{Collector, ScannedRecord};

/// For each replica. A key with more has its oldest records counted, and not listed.
pub(crate) const MOST_LISTED: usize = 10_000;

pub(crate) struct KeyRecords<'a> {
    key: &'a [u8],
    form: Vec<u8>,
    /// How many bytes of values may be kept, if they were asked for. The oldest make way.
    most_value_bytes: Option<usize>,
    value_bytes: usize,
    scratch: Vec<u8>,
    history: KeyHistory,
}

impl<'a> KeyRecords<'a> {
    pub fn new(key: &'a [u8], most_value_bytes: Option<usize>) -> Self {
        let form = lookalike::search_form(key, &mut Vec::new()).to_vec();
        Self {
            key,
            form,
            most_value_bytes,
            value_bytes: 0,
            scratch: Vec::new(),
            history: KeyHistory::default(),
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
            let earlier =
                self.history.records.iter_mut().rev().find(|record| record.offset == replaced.offset);
            earlier.into_iter().for_each(|record| record.is_superseded = true);
        }
        if self.history.records.len() == MOST_LISTED {
            let oldest = self.history.records.pop_front().and_then(|oldest| oldest.value);
            self.value_bytes -= oldest.map_or(0, |value| value.len());
            self.history.unlisted += 1;
        }
        let kept_value = value.filter(|_| self.most_value_bytes.is_some());
        self.value_bytes += kept_value.map_or(0, <[u8]>::len);
        let mut older_values = self.history.records.iter_mut().filter_map(|record| record.value.take());
        while self.most_value_bytes.is_some_and(|most| self.value_bytes > most)
            && let Some(oldest) = older_values.next()
        {
            self.value_bytes -= oldest.len();
            self.history.values_left_out += 1;
        }
        self.history.records.push_back(KeyRecord {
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
    type Output = KeyHistory;

    fn finish(&mut self, _: &KeyIndex) -> KeyHistory {
        std::mem::take(&mut self.history)
    }

    /// The key itself is in one share, and its look-alikes may be in others.
    fn merge(whole: &mut KeyHistory, mut share: KeyHistory) {
        if share.latest.is_some() || share.has_undecided {
            std::mem::swap(whole, &mut share);
        }
        whole.records.extend(share.records);
        whole.records.make_contiguous().sort_by_key(|record| record.offset);
        whole.unlisted += share.unlisted;
        whole.values_left_out += share.values_left_out;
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
