//! Finds single items of a run, in any order and from any thread.

use std::cell::RefCell;
use std::os::unix::fs::FileExt;

use super::*;

/// A run's id and a block's number.
type BlockId = (u64, usize);

thread_local! {
    /// With its checked items. The next lookup often wants the same block.
    static LAST_BLOCK: RefCell<(Option<BlockId>, Vec<u8>)> = const { RefCell::new((None, Vec::new())) };
}

impl<T: RunItem> Run<T> {
    pub fn get(&self, position: usize) -> io::Result<T> {
        self.with_block(position / T::IN_A_BLOCK, |items| item_at(items, position % T::IN_A_BLOCK))
    }

    /// For a run that has each hash once.
    pub fn position_of(&self, order: u128) -> io::Result<Option<usize>> {
        let (starts, top) = (&self.outline.block_starts, (order >> 64) as u64);
        // Hashes with the same top may lie on both sides of a block's start.
        let first = starts.partition_point(|start| *start < top).saturating_sub(1);
        let search = |items: &[u8]| {
            let (mut low, mut high) = (0, items.len() / T::BYTES);
            while low < high {
                let middle = low.midpoint(high);
                match item_at::<T>(items, middle).order().cmp(&order) {
                    std::cmp::Ordering::Less => low = middle + 1,
                    std::cmp::Ordering::Equal => return Some(middle),
                    std::cmp::Ordering::Greater => high = middle,
                }
            }
            None
        };
        for block in (first..starts.len()).take_while(|block| starts[*block] <= top) {
            if let Some(at) = self.with_block(block, search)? {
                return Ok(Some(block * T::IN_A_BLOCK + at));
            }
        }
        Ok(None)
    }

    fn with_block<R>(&self, block: usize, read: impl FnOnce(&[u8]) -> R) -> io::Result<R> {
        LAST_BLOCK.with_borrow_mut(|(held, buffer)| {
            if *held != Some((self.outline.id, block)) {
                *held = None;
                let range = self.start_of(block)..self.start_of(block + 1);
                buffer.resize(range.len(), 0);
                match &self.body {
                    Body::Memory { bytes, .. } => buffer.copy_from_slice(&bytes[range]),
                    Body::Nameless(file) => file.read_exact_at(buffer, range.start as u64)?,
                    Body::Named(file) => File::open(&file.path)?.read_exact_at(buffer, range.start as u64)?,
                }
                let length = self.checked_items(block, buffer)?.len();
                buffer.truncate(length);
                *held = Some((self.outline.id, block));
            }
            Ok(read(buffer))
        })
    }
}

fn item_at<T: RunItem>(items: &[u8], at: usize) -> T {
    T::decode(&items[at * T::BYTES..][..T::BYTES])
}
