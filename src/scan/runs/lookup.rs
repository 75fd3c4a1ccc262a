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
        let mut found = None;
        self.each_with_top((order >> 64) as u64, |position, item| {
            found = found.or((item.order() == order).then_some(position));
        })?;
        Ok(found)
    }

    /// Visits the items whose order starts with these 64 bits, each with its position. `visit` must look nothing up.
    pub fn each_with_top(&self, top: u64, mut visit: impl FnMut(usize, T)) -> io::Result<()> {
        let starts = &self.outline.block_starts;
        let top_at = |items: &[u8], at| (item_at::<T>(items, at).order() >> 64) as u64;
        // They may lie on both sides of a block's start.
        let first = starts.partition_point(|start| *start < top).saturating_sub(1);
        for block in (first..starts.len()).take_while(|block| starts[*block] <= top) {
            self.with_block(block, |items| {
                let count = items.len() / T::BYTES;
                let (mut low, mut high) = (0, count);
                while low < high {
                    let middle = low.midpoint(high);
                    (low, high) =
                        if top_at(items, middle) < top { (middle + 1, high) } else { (low, middle) };
                }
                for at in (low..count).take_while(|at| top_at(items, *at) == top) {
                    visit(block * T::IN_A_BLOCK + at, item_at(items, at));
                }
            })?;
        }
        Ok(())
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
