//! Finds the hashes that occur more than once, without the cost of merging all the others.
//!
//! The runs are read one narrow range of hashes at a time. Each item of the range sets a bit of a small table, and only
//! those that share their bit with another, about one in thirty, are sorted and compared.

use std::io;

use super::{Run, RunItem, RunReader};

/// A range's items and tables then fit a core's cache.
const ITEMS_A_RANGE: usize = 8_192;
/// With very many runs a range is wider, or most would have nothing in it.
const ITEMS_A_RANGE_AND_RUN: usize = 16;
const BITS_AN_ITEM: usize = 32;

/// Visits each such hash once and in order, with its items and the numbers of their runs.
pub(crate) fn each_repeat<'a, T: RunItem + 'a>(
    runs: impl Iterator<Item = &'a Run<T>> + Clone,
    mut visit: impl FnMut(&[(usize, T)]),
) -> io::Result<()> {
    let total: usize = runs.clone().map(Run::len).sum();
    let mut readers = RunReader::side_by_side(runs);
    let per_range = ITEMS_A_RANGE.max(ITEMS_A_RANGE_AND_RUN * readers.len()).min(total.max(1));
    let (ranges, words) =
        (total.div_ceil(per_range), (per_range * BITS_AN_ITEM).div_ceil(64).next_power_of_two());
    let place = |item: &T| {
        let top = (item.order() >> 64) as usize;
        ((top / 64) & (words - 1), 1_u64 << (top % 64))
    };
    let (mut items, mut once, mut twice) = (Vec::new(), vec![0; words], vec![0; words]);
    for range in 1..=ranges {
        let last = if range == ranges { u128::MAX } else { u128::MAX / ranges as u128 * range as u128 };
        for (number, reader) in readers.iter_mut().enumerate() {
            reader.each_up_to(last, |item| items.push((number, item)))?;
        }
        for (word, bit) in items.iter().map(|(_, item)| place(item)) {
            twice[word] |= once[word] & bit;
            once[word] |= bit;
        }
        items.retain(|(_, item)| {
            let (word, bit) = place(item);
            twice[word] & bit != 0
        });
        items.sort_by_key(|(_, item)| item.order());
        items.chunk_by(|a, b| a.1.order() == b.1.order()).filter(|same| same.len() > 1).for_each(&mut visit);
        items.clear();
        once.fill(0);
        twice.fill(0);
    }
    Ok(())
}
