//! Reads runs in the order of their hashes: one run, skipping what is not asked for, or many merged into one.

use std::ops::Range;
use std::os::unix::fs::FileExt;

use super::*;

/// The runs of one merge share this for reading ahead.
const READ_AHEAD_BYTES: usize = 4 << 20;
const MOST_BLOCKS_AHEAD: usize = 16;

pub(crate) struct RunReader<'a, T> {
    run: &'a Run<T>,
    /// Of the current block.
    items: Vec<T>,
    at: usize,
    next_block: usize,
    /// The blocks that `buffer` holds.
    buffered: Range<usize>,
    buffer: Vec<u8>,
    most_blocks: usize,
    /// A named file is opened anew for each reader, so a thousand idle indexes hold no descriptor.
    opened: Option<File>,
}

impl<'a, T: RunItem> RunReader<'a, T> {
    pub fn new(run: &'a Run<T>) -> Self {
        let (items, buffer) = (Vec::new(), Vec::new());
        let most_blocks = MOST_BLOCKS_AHEAD;
        Self { run, items, at: 0, next_block: 0, buffered: 0..0, buffer, most_blocks, opened: None }
    }

    /// One for each of several runs that are read side by side.
    pub fn side_by_side(runs: impl IntoIterator<Item = &'a Run<T>>) -> Vec<Self> {
        let mut readers: Vec<_> = runs.into_iter().map(Self::new).collect();
        let most_blocks = (READ_AHEAD_BYTES / BLOCK_BYTES / readers.len().max(1)).clamp(1, MOST_BLOCKS_AHEAD);
        readers.iter_mut().for_each(|reader| reader.most_blocks = most_blocks);
        readers
    }

    /// Visits the next items, up to those with this hash.
    pub fn each_up_to(&mut self, last: u128, mut visit: impl FnMut(T)) -> io::Result<()> {
        while self.head()?.is_some_and(|item| item.order() <= last) {
            let items = &self.items[self.at..];
            let items = &items[..items.partition_point(|item| item.order() <= last)];
            items.iter().copied().for_each(&mut visit);
            self.at += items.len();
        }
        Ok(())
    }

    /// The item with this hash. Hashes must be asked for in rising order.
    #[inline]
    pub fn find(&mut self, order: u128) -> io::Result<Option<T>> {
        if self.items.last().is_none_or(|last| last.order() < order) {
            let later = self.run.outline.block_starts.get(self.next_block..).unwrap_or_default();
            self.next_block += later.partition_point(|start| *start < (order >> 64) as u64).saturating_sub(1);
            self.at = self.items.len();
        }
        while let Some(item) = self.head()? {
            if item.order() >= order {
                return Ok(Some(*item).filter(|item| item.order() == order));
            }
            self.at += 1;
        }
        Ok(None)
    }

    #[inline(always)]
    fn head(&mut self) -> io::Result<Option<&T>> {
        if self.at == self.items.len() && self.next_block < self.run.blocks() {
            self.decode_next_block()?;
        }
        Ok(self.items.get(self.at))
    }

    #[inline(never)]
    fn decode_next_block(&mut self) -> io::Result<()> {
        let (run, block) = (self.run, self.next_block);
        let start_of = |block: usize| run.start_of(block);
        let mut read = |file: &File| {
            if !self.buffered.contains(&block) {
                // Reading ahead pays only where blocks are wanted one after another.
                let blocks = if block == self.buffered.end { 2 * self.buffered.len() } else { 1 };
                self.buffered = block..block + blocks.clamp(1, self.most_blocks);
                self.buffer.resize(start_of(self.buffered.end) - start_of(block), 0);
                file.read_exact_at(&mut self.buffer, start_of(block) as u64)?;
            }
            io::Result::Ok(start_of(self.buffered.start))
        };
        let (first_byte, bytes) = match (&run.body, &self.opened) {
            (Body::Memory { bytes, .. }, _) => (0, bytes),
            (Body::Nameless(file), _) | (_, Some(file)) => (read(file)?, &self.buffer),
            (Body::Named(named), None) => (read(self.opened.insert(File::open(&named.path)?))?, &self.buffer),
        };
        let bytes = &bytes[start_of(block) - first_byte..start_of(block + 1) - first_byte];
        let items = run.checked_items(block, bytes)?;
        self.items.clear();
        self.items.extend(items.chunks_exact(T::BYTES).map(T::decode));
        self.at = 0;
        self.next_block += 1;
        Ok(())
    }
}

/// Gives the items of all its runs by hash, and those with one hash in the order of the runs.
///
/// It is a knockout tournament. Each leaf is a run's next hash with the run's number below it, and each node is the
/// lesser of its two children. With next hashes of 7, 2, 9 and 4, the nodes are 2 and 4, and the root is 2. Taking that
/// replays only the two matches on its way up.
pub(crate) struct Merge<'a, T> {
    readers: Vec<RunReader<'a, T>>,
    tree: Vec<u128>,
}

const EXHAUSTED: u128 = u128::MAX;
const NUMBER_BITS: u128 = u32::MAX as u128;

impl<'a, T: RunItem> Merge<'a, T> {
    pub fn new(runs: impl IntoIterator<Item = &'a Run<T>>) -> io::Result<Self> {
        let readers = RunReader::side_by_side(runs);
        let count = readers.len();
        let mut merge = Self { readers, tree: vec![EXHAUSTED; 2 * count.next_power_of_two()] };
        (0..count).try_for_each(|number| merge.replay(number))?;
        Ok(merge)
    }

    /// Of the next item.
    #[inline(always)]
    pub fn next_order(&self) -> Option<u128> {
        (self.tree[1] != EXHAUSTED).then_some(self.tree[1] & !NUMBER_BITS)
    }

    /// The next item with the number of its run, if it has this hash.
    #[inline(always)]
    pub fn next_of(&mut self, order: u128) -> io::Result<Option<(usize, T)>> {
        if self.next_order() != Some(order) {
            return Ok(None);
        }
        let number = (self.tree[1] & NUMBER_BITS) as usize;
        let reader = &mut self.readers[number];
        let item = reader.items[reader.at];
        reader.at += 1;
        self.replay(number)?;
        Ok(Some((number, item)))
    }

    /// With the number of its run.
    #[inline(always)]
    pub fn next_item(&mut self) -> io::Result<Option<(usize, T)>> {
        let Some(order) = self.next_order() else { return Ok(None) };
        self.next_of(order)
    }

    /// Visits each hash once, with its items and the numbers of their runs.
    pub fn join(mut self, mut visit: impl FnMut(&mut Vec<(usize, T)>)) -> io::Result<()> {
        let mut same = Vec::new();
        while let Some(order) = self.next_order() {
            same.clear();
            while let Some(item) = self.next_of(order)? {
                same.push(item);
            }
            visit(&mut same);
        }
        Ok(())
    }

    #[inline(always)]
    fn replay(&mut self, number: usize) -> io::Result<()> {
        let mut winner = self.readers[number].head()?.map_or(EXHAUSTED, |item| item.order() | number as u128);
        let mut node = self.tree.len() / 2 + number;
        while node > 1 {
            self.tree[node] = winner;
            winner = winner.min(self.tree[node ^ 1]);
            node /= 2;
        }
        self.tree[1] = winner;
        Ok(())
    }
}
