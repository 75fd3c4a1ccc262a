//! Lists the records that have to do with one id.

use std::sync::Arc;

use roaring::RoaringTreemap;

use super::listed_keys::ListedKeys;
use crate::Offset;
use crate::keys::{KeyIndex, Latest, Relation, ValueKind};
use crate::model::{FoundKey, KeyHistory, KeyRecord, Sightings, TxnState};
use crate::scan::{Collector, ScannedRecord};

/// The most records that are listed for one replica. Any older ones are only counted.
pub(crate) const MOST_LISTED: usize = 10_000;

pub(crate) struct KeyRecords<'a> {
    listed: ListedKeys<'a>,
    /// How many bytes of values may be kept, if they were asked for. The oldest make way.
    most_value_bytes: Option<usize>,
    value_bytes: usize,
    /// The offsets of the committed records of the id's own keys.
    own: RoaringTreemap,
    /// The segments that hold the records of `own`, in order.
    segments: Vec<InSegment>,
    history: KeyHistory,
}

/// The id's own records that replace an earlier one.
struct InSegment {
    segment: Offset,
    first: Offset,
    count: u64,
}

impl<'a> KeyRecords<'a> {
    /// For a list of one.
    pub fn new(listed: ListedKeys<'a>, most_value_bytes: Option<usize>) -> Self {
        let (own, segments, history) = Default::default();
        Self { listed, most_value_bytes, value_bytes: 0, own, segments, history }
    }

    #[cold]
    fn add(&mut self, seen: &ScannedRecord<'_>, relation: Relation, key: Arc<FoundKey>) {
        let (offset, value) = (seen.record.offset, seen.record.value);
        match (relation.is_its_key(), seen.txn_state) {
            (true, TxnState::Committed) => {
                self.history.latest = Some((Arc::clone(&key), Latest { offset, kind: ValueKind::of(value) }));
                self.own.insert(offset as u64);
                if self.segments.last().is_none_or(|last| last.segment != seen.segment) {
                    self.segments.push(InSegment { segment: seen.segment, first: Offset::MAX, count: 0 });
                }
            }
            (true, TxnState::Undecided) => self.history.has_undecided = true,
            _ => {}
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
            key,
            relation,
        });
    }
}

impl Collector for KeyRecords<'_> {
    type Output = (Sightings, KeyHistory);

    #[inline]
    fn record(&mut self, seen: &ScannedRecord<'_>) {
        self.listed.record(seen);
        if self.listed.bytes() == 0 {
            return;
        }
        if let Some((relation, key)) = self.listed.relation(seen) {
            self.add(seen, relation, Arc::clone(key));
        }
        if let Some(replaced) = seen.replaces {
            self.replaced(replaced, seen.record.offset);
        }
    }

    fn bytes(&self) -> usize {
        self.listed.bytes()
    }

    fn finish(&mut self, index: &KeyIndex) -> Self::Output {
        let replacing = self.segments.iter().filter(|one| one.count > 0).map(|one| (one.first, one.count));
        let history = KeyHistory { replacing: replacing.collect(), ..std::mem::take(&mut self.history) };
        (self.listed.finish(index), history)
    }

    fn allows_spilling(&self) -> bool {
        true
    }

    #[inline]
    fn replaced(&mut self, replaced: Latest, by: Offset) {
        if let Ok(at) = self.history.records.binary_search_by_key(&replaced.offset, |record| record.offset) {
            self.history.records[at].is_superseded = true;
        }
        if self.own.contains(by as u64) {
            let after = self.segments.partition_point(|one| one.segment <= by);
            let segment = &mut self.segments[after - 1];
            segment.first = segment.first.min(by);
            segment.count += 1;
        }
    }

    fn merge((sightings, whole): &mut Self::Output, (more, share): Self::Output) {
        ListedKeys::merge(sightings, more);
        whole.records.extend(share.records);
        whole.records.make_contiguous().sort_by_key(|record| record.offset);
        let over = whole.records.len().saturating_sub(MOST_LISTED);
        whole.records.drain(..over);
        whole.unlisted += share.unlisted + over as u64;
        whole.values_left_out += share.values_left_out;
        whole.replacing.extend(share.replacing);
        whole.replacing.sort_unstable();
        whole.latest =
            whole.latest.take().into_iter().chain(share.latest).max_by_key(|(_, latest)| latest.offset);
        whole.has_undecided |= share.has_undecided;
    }
}
