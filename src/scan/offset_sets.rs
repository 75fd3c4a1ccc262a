//! Makes bitmaps of offsets that come in no order. Inserting those one by one would shift a sorted list each time.

use std::ops::Range;

use roaring::{RoaringBitmap, RoaringTreemap};

use crate::Offset;

/// The most that is taken beside the index, as plain bits or as a list.
const SCRATCH_BYTES: usize = 2 << 20;
/// Plain bits may also take this much for each offset, which is less than the index has to spare.
const OFFSETS_A_MEMBER: u64 = 16;

/// `count` is about how many there are.
pub(super) fn bitmap_within(
    range: Range<Offset>,
    count: usize,
    offsets: impl Iterator<Item = Offset>,
) -> RoaringTreemap {
    let (start, end) = (range.start as u64 / 8 * 8, range.end as u64);
    let fits = (end - start) / OFFSETS_A_MEMBER <= count as u64 && start >> 32 == (end + 8) >> 32;
    if !fits {
        return in_lots(offsets);
    }
    let mut bits = vec![0_u8; (end - start).div_ceil(8) as usize];
    for place in offsets.map(|offset| offset as u64 - start) {
        bits[(place / 8) as usize] |= 1 << (place % 8);
    }
    let low = Some(RoaringBitmap::from_lsb0_bytes(start as u32, &bits)).filter(|low| !low.is_empty());
    RoaringTreemap::from_bitmaps(low.map(|low| ((start >> 32) as u32, low)))
}

fn in_lots(mut offsets: impl Iterator<Item = Offset>) -> RoaringTreemap {
    let (mut all, mut lot) = (RoaringTreemap::new(), Vec::new());
    loop {
        lot.extend(offsets.by_ref().take(SCRATCH_BYTES / size_of::<u64>()).map(|offset| offset as u64));
        if lot.is_empty() {
            return all;
        }
        all |= drain_to_bitmap(&mut lot);
    }
}

/// Each offset may come once.
pub(super) fn drain_to_bitmap(offsets: &mut Vec<u64>) -> RoaringTreemap {
    offsets.sort_unstable();
    RoaringTreemap::from_sorted_iter(offsets.drain(..)).expect("each offset comes once")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dense_or_sparse_and_wherever_they_lie_the_offsets_are_all_there() {
        let mut random = fastrand::Rng::with_seed(1);
        for start in [0, 65_531, (1 << 32) - 100_003, (1 << 32) - 200_000, (5 << 32) + 77] {
            for one_in in [1, 3, 16, 40, 1_000_000] {
                let range = start..start + 200_000;
                let mut offsets = Vec::from_iter(range.clone().filter(|_| random.u32(..one_in) == 0));
                let expected = RoaringTreemap::from_iter(offsets.iter().map(|offset| *offset as u64));
                random.shuffle(&mut offsets);
                assert!(bitmap_within(range, offsets.len(), offsets.into_iter()).iter().eq(expected));
            }
        }
    }
}
