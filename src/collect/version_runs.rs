//! The versions of two topics as sorted runs, and the join of them by key.

use std::io;
use std::sync::Arc;

use enum_map::EnumMap;

use crate::model::{Side, Version};
use crate::scan::{Merge, RunItem, Runs, word_at};

pub(crate) type VersionRuns = Runs<Version>;

/// Visits each key once, with its versions on both sides.
pub(crate) fn join(
    runs: &EnumMap<Side, VersionRuns>,
    mut visit: impl FnMut(&EnumMap<Side, Vec<Version>>),
) -> io::Result<()> {
    let sides: Vec<_> = runs.iter().flat_map(|(side, runs)| runs.iter().map(move |_| side)).collect();
    let mut latest = EnumMap::<Side, Vec<Version>>::default();
    Merge::new(runs.values().flatten().map(Arc::as_ref))?.join(|same| {
        latest.values_mut().for_each(Vec::clear);
        same.iter().for_each(|(run, version)| latest[sides[*run]].push(*version));
        visit(&latest);
    })
}

impl RunItem for Version {
    const BYTES: usize = 56;

    #[inline]
    fn order(&self) -> u128 {
        u128::from(self.key.0) << 64 | u128::from(self.key.1)
    }

    #[inline]
    fn encode(&self, bytes: &mut [u8]) {
        let Self { key, value, earlier, offset, timestamp, partition, form } = *self;
        let place = (partition as u64) << 32 | u64::from(form);
        let words = [key.0, key.1, value, earlier, offset as u64, timestamp as u64, place];
        bytes.copy_from_slice(words.map(u64::to_le_bytes).as_flattened());
    }

    #[inline]
    fn decode(bytes: &[u8]) -> Self {
        let [high, low, value, earlier, offset, timestamp, place] =
            std::array::from_fn(|at| word_at(bytes, 8 * at));
        Self {
            key: (high, low),
            value,
            earlier,
            offset: offset as i64,
            timestamp: timestamp as i64,
            partition: (place >> 32) as i32,
            form: place as u32,
        }
    }
}
