//! The latest committed record of some keys, without its bytes.

use std::io;
use std::num::NonZeroU64;

use crate::kafka::batch::Record;
use crate::keys::{KeyHash, KeyIndex};
use crate::scan::{Collector, RunItem, RunStore, Runs, ScannedRecord, Sorter, StoredKeys, word_at};
use crate::{Millis, Offset};

#[derive(Debug, Clone, Copy)]
pub(crate) struct KeyState {
    /// The keys of one group are compared with each other.
    pub group: u64,
    /// See [`crate::keys::lookalike::Form::field`].
    pub field: u32,
    pub key: KeyHash,
    /// For the caller to fill in, when it joins the states of several replicas.
    pub replica: usize,
    pub offset: Offset,
    pub timestamp: Millis,
    /// A hash of the value, or `None` for a tombstone.
    pub value: Option<NonZeroU64>,
}

impl KeyState {
    pub fn is_live(&self) -> bool {
        self.value.is_some()
    }
}

pub(crate) struct KeyStates<F> {
    /// Gives a key's group and field, or `None` for a key that is not wanted.
    group_of: F,
    /// For each key of the index.
    states: Vec<KeyState>,
    sorted: Sorter<KeyState>,
}

impl<F> KeyStates<F> {
    pub fn new(group_of: F, store: &RunStore) -> Self {
        Self { group_of, states: Vec::new(), sorted: Sorter::new(store) }
    }
}

impl<F: FnMut(&Record<'_>, KeyHash) -> Option<(u64, u32)> + Send> Collector for KeyStates<F> {
    /// By group. Where the keys were spilled, a key's earlier states come before its latest.
    type Output = io::Result<Runs<KeyState>>;

    #[inline]
    fn wants(&mut self, record: &Record<'_>, hash: KeyHash) -> bool {
        record.key.is_some() && (self.group_of)(record, hash).is_some()
    }

    fn record(&mut self, scanned: &ScannedRecord<'_>) {
        let record = scanned.record;
        let Some((group, field)) = (self.group_of)(record, scanned.hash) else { return };
        let state = KeyState {
            group,
            field,
            key: scanned.hash,
            replica: 0,
            offset: record.offset,
            timestamp: record.timestamp,
            value: record.value.map(|value| NonZeroU64::MIN | KeyHash::of(value).short()),
        };
        match scanned.key_number {
            Some(_) => scanned.keep_latest(&mut self.states, || state),
            None if scanned.is_committed_with_key() => self.sorted.push(state),
            None => {}
        }
    }

    fn bytes(&self) -> usize {
        size_of_val(&self.states[..])
    }

    fn finish(&mut self, _: &KeyIndex) -> Self::Output {
        std::mem::take(&mut self.states).into_iter().for_each(|state| self.sorted.push(state));
        self.sorted.runs()
    }

    fn allows_spilling(&self) -> bool {
        true
    }

    fn spill(&mut self, _: &KeyIndex, store: &RunStore) {
        self.sorted = Sorter::of(store, std::mem::take(&mut self.states));
    }

    fn finish_spilled(&mut self, _: &StoredKeys) -> io::Result<Self::Output> {
        self.sorted.runs().map(Ok)
    }

    fn merge(whole: &mut Self::Output, share: Self::Output) {
        match (whole, share) {
            (Ok(whole), Ok(share)) => whole.extend(share),
            (Err(_), _) => {}
            (whole, failure) => *whole = failure,
        }
    }
}

impl RunItem for KeyState {
    const BYTES: usize = 48;

    fn order(&self) -> u128 {
        u128::from(self.group) << 64
    }

    fn encode(&self, bytes: &mut [u8]) {
        let Self { group, field, key, offset, timestamp, value, .. } = *self;
        let (rest, value) = (key.other_half() | u64::from(field), value.map_or(0, NonZeroU64::get));
        let words = [group, key.short(), rest, offset as u64, timestamp as u64, value];
        bytes.copy_from_slice(words.map(u64::to_le_bytes).as_flattened());
    }

    fn decode(bytes: &[u8]) -> Self {
        let [group, high, rest, offset, timestamp, value] = std::array::from_fn(|at| word_at(bytes, 8 * at));
        Self {
            group,
            field: rest as u32,
            key: KeyHash::from_bits(u128::from(high) << 64 | u128::from(rest)),
            replica: 0,
            offset: offset as Offset,
            timestamp: timestamp as Millis,
            value: NonZeroU64::new(value),
        }
    }
}
