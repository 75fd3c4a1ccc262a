//! What one replica holds of the listed keys and of their look-alikes.

use crate::keys::{KeyIndex, KeyList, KeyMap, Latest, ValueKind};
use crate::model::{Trace, TxnState};
use crate::scan::{Collector, ScannedRecord};

impl Trace {
    fn add(&mut self, seen: &ScannedRecord<'_>) {
        let (offset, kind) = (seen.record.offset, ValueKind::of(seen.record.value));
        let uncommitted = match seen.txn_state {
            TxnState::Aborted => &mut self.aborted,
            TxnState::Undecided => &mut self.undecided,
            TxnState::Committed => {
                if let Some(replaced) =
                    self.latest.replace(Latest { offset, kind }).filter(|was| was.is_live())
                {
                    self.superseded = Some((replaced.offset, offset));
                }
                if kind == ValueKind::Tombstone {
                    (self.tombstone, self.horizon) = (Some(offset), seen.horizon);
                }
                return;
            }
        };
        match kind {
            ValueKind::Tombstone => uncommitted.tombstone = Some(offset),
            _ => uncommitted.value = Some(offset),
        }
    }
}

pub(crate) struct ListedKeys<'a> {
    list: &'a KeyList,
    traces: KeyMap<Trace>,
    scratch: Vec<u8>,
}

impl<'a> ListedKeys<'a> {
    pub fn new(list: &'a KeyList) -> Self {
        Self { list, traces: KeyMap::default(), scratch: Vec::new() }
    }
}

/// It grows with the list and not with the topic, so like the list it is not charged to the budget.
impl Collector for ListedKeys<'_> {
    type Output = Vec<Trace>;

    fn finish(&mut self, _: &KeyIndex) -> Vec<Trace> {
        self.traces.values().cloned().collect()
    }

    fn merge(whole: &mut Vec<Trace>, share: Vec<Trace>) {
        whole.extend(share);
    }

    #[inline]
    fn record(&mut self, seen: &ScannedRecord<'_>) {
        let Some(key) = seen.record.key else { return };
        if let Some(trace) = self.traces.get_mut(&seen.hash) {
            return trace.add(seen);
        }
        // A key that replaces an earlier record has been looked up before.
        if seen.replaces.is_none() {
            let matches = self.list.matches(key, seen.hash, &mut self.scratch);
            if !matches.is_empty() {
                self.traces.entry(seen.hash).or_insert(Trace { matches, ..Trace::default() }).add(seen);
            }
        }
    }
}
