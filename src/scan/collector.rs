//! How a caller keeps something from the records of a scan.

use std::io;

use super::{RunStore, StoredKeys};
use crate::kafka::batch::Record;
use crate::keys::{KeyHash, KeyIndex, Latest};
use crate::model::TxnState;
use crate::{Millis, Offset};

/// A record from the log start on. Markers are left out.
#[derive(Debug, Clone, Copy)]
pub(crate) struct ScannedRecord<'a> {
    pub record: &'a Record<'a>,
    /// Of the key, if it has one.
    pub hash: KeyHash,
    pub txn_state: TxnState,
    pub horizon: Option<Millis>,
    /// The first offset of the record's segment.
    pub segment: Offset,
    /// This and the next are `None` once the keys have been spilled.
    pub replaces: Option<Latest>,
    /// Of a committed record's key: its place in [`KeyIndex::iter`]. It lets a collector keep a list, not a map.
    pub key_number: Option<usize>,
}

impl ScannedRecord<'_> {
    /// Whether it is now the latest record of a key.
    #[inline]
    pub fn is_committed_with_key(&self) -> bool {
        self.txn_state == TxnState::Committed && self.record.key.is_some()
    }

    /// Keeps one item for each key of the index, in the index's order.
    #[inline]
    pub fn keep_latest<T>(&self, list: &mut Vec<T>, item: impl FnOnce() -> T) {
        match self.key_number {
            Some(number) if number < list.len() => list[number] = item(),
            Some(_) => list.push(item()),
            None => {}
        }
    }
}

/// Is shown one share of one replica's keys, each key's records in order. A new one is made for each share, and
/// whenever a read starts again. A large replica has a share for each thread that counts it.
pub(crate) trait Collector: Send {
    type Output: Send;

    /// False for a read that only wants the records. It takes no memory for keys, and counts nothing.
    const INDEXES_KEYS: bool = true;

    /// A record that is not wanted is neither indexed nor counted, so the facts then speak of the other keys only.
    fn wants(&mut self, _record: &Record<'_>, _hash: KeyHash) -> bool {
        true
    }

    fn record(&mut self, _scanned: &ScannedRecord<'_>) {}

    /// The memory that a smaller share of the keys would save. It is charged to the budget.
    fn bytes(&self) -> usize {
        0
    }

    /// Follows the last record. A read that resumes then brings more records, and calls it again. An output that
    /// grows with the keys reserves its own memory.
    fn finish(&mut self, index: &KeyIndex) -> Self::Output;

    /// Whether it can do without the index. Keys that do not fit in memory then go to disk, and are read only once.
    fn allows_spilling(&self) -> bool {
        false
    }

    /// The index is about to go to disk, and what the collector keeps for each of its keys should go there too.
    fn spill(&mut self, _index: &KeyIndex, _store: &RunStore) {}

    /// Takes the place of [`ScannedRecord::replaces`] once the keys have been spilled. The calls come after those for
    /// both records, and in any order.
    fn replaced(&mut self, _replaced: Latest, _by: Offset) {}

    /// Takes the place of [`Self::finish`] once the keys have been spilled.
    fn finish_spilled(&mut self, _keys: &StoredKeys) -> io::Result<Self::Output> {
        Ok(self.finish(&KeyIndex::default()))
    }

    /// Adds the output of another share.
    fn merge(whole: &mut Self::Output, share: Self::Output);
}

impl Collector for () {
    type Output = ();

    fn finish(&mut self, _: &KeyIndex) {}

    fn allows_spilling(&self) -> bool {
        true
    }

    fn merge((): &mut (), (): ()) {}
}

impl<C: Collector> Collector for Option<C> {
    type Output = Option<C::Output>;

    #[inline(always)]
    fn record(&mut self, scanned: &ScannedRecord<'_>) {
        if let Some(collector) = self {
            collector.record(scanned);
        }
    }

    fn bytes(&self) -> usize {
        self.as_ref().map_or(0, C::bytes)
    }

    fn finish(&mut self, index: &KeyIndex) -> Self::Output {
        Some(self.as_mut()?.finish(index))
    }

    fn allows_spilling(&self) -> bool {
        self.as_ref().is_none_or(C::allows_spilling)
    }

    fn spill(&mut self, index: &KeyIndex, store: &RunStore) {
        if let Some(collector) = self {
            collector.spill(index, store);
        }
    }

    #[inline]
    fn replaced(&mut self, replaced: Latest, by: Offset) {
        if let Some(collector) = self {
            collector.replaced(replaced, by);
        }
    }

    fn finish_spilled(&mut self, keys: &StoredKeys) -> io::Result<Self::Output> {
        self.as_mut().map(|collector| collector.finish_spilled(keys)).transpose()
    }

    fn merge(whole: &mut Self::Output, share: Self::Output) {
        if let Some((whole, share)) = whole.as_mut().zip(share) {
            C::merge(whole, share);
        }
    }
}

impl<A: Collector, B: Collector> Collector for (A, B) {
    type Output = (A::Output, B::Output);

    #[inline(always)]
    fn record(&mut self, scanned: &ScannedRecord<'_>) {
        self.0.record(scanned);
        self.1.record(scanned);
    }

    fn bytes(&self) -> usize {
        self.0.bytes() + self.1.bytes()
    }

    fn finish(&mut self, index: &KeyIndex) -> Self::Output {
        (self.0.finish(index), self.1.finish(index))
    }

    fn allows_spilling(&self) -> bool {
        self.0.allows_spilling() && self.1.allows_spilling()
    }

    fn spill(&mut self, index: &KeyIndex, store: &RunStore) {
        self.0.spill(index, store);
        self.1.spill(index, store);
    }

    #[inline]
    fn replaced(&mut self, replaced: Latest, by: Offset) {
        self.0.replaced(replaced, by);
        self.1.replaced(replaced, by);
    }

    fn finish_spilled(&mut self, keys: &StoredKeys) -> io::Result<Self::Output> {
        Ok((self.0.finish_spilled(keys)?, self.1.finish_spilled(keys)?))
    }

    fn merge(whole: &mut Self::Output, share: Self::Output) {
        A::merge(&mut whole.0, share.0);
        B::merge(&mut whole.1, share.1);
    }
}
