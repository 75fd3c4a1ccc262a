//! The latest committed record of some keys, without its bytes.

use std::num::NonZeroU64;

use crate::kafka::batch::Record;
use crate::keys::{KeyHash, KeyIndex};
use crate::scan::{Collector, ScannedRecord};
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
    states: Vec<KeyState>,
}

impl<F> KeyStates<F> {
    pub fn new(group_of: F) -> Self {
        Self { group_of, states: Vec::new() }
    }
}

impl<F: FnMut(&Record<'_>, KeyHash) -> Option<(u64, u32)> + Send> Collector for KeyStates<F> {
    type Output = Vec<KeyState>;

    #[inline]
    fn wants(&mut self, record: &Record<'_>, hash: KeyHash) -> bool {
        record.key.is_some() && (self.group_of)(record, hash).is_some()
    }

    fn record(&mut self, scanned: &ScannedRecord<'_>) {
        let record = scanned.record;
        let Some((group, field)) = (self.group_of)(record, scanned.hash) else { return };
        scanned.keep_latest(&mut self.states, || KeyState {
            group,
            field,
            key: scanned.hash,
            replica: 0,
            offset: record.offset,
            timestamp: record.timestamp,
            value: record.value.map(|value| NonZeroU64::MIN | KeyHash::of(value).short()),
        });
    }

    fn finish(&mut self, _: &KeyIndex) -> Self::Output {
        std::mem::take(&mut self.states)
    }

    fn merge(whole: &mut Self::Output, share: Self::Output) {
        whole.extend(share);
    }
}
