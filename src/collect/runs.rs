//! Lists of versions that are sorted by key, in memory or in a temporary file, and the merge that joins them.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;

use enum_map::EnumMap;
use parking_lot::Mutex;

use crate::model::{Side, Version};
use crate::scan::{Budget, Reservation};

/// How many versions are sorted together on their way to the file. They come out of a thread's buffers.
const SPILLED_RUN: usize = 1 << 15;
const MOST_BUFFERED: usize = 1 << 10;
const WORDS: usize = 7;
const ENTRY_BYTES: usize = WORDS * size_of::<u64>();

pub(crate) enum Run {
    InMemory {
        versions: Vec<Version>,
        _memory: Reservation,
    },
    /// The numbers of its entries in the file.
    Spilled(Range<usize>),
}

/// Keeps runs within the budget. Its file has no name, and is made only once a run does not fit.
pub(crate) struct RunStore {
    budget: Budget,
    file: Mutex<Option<File>>,
}

impl RunStore {
    pub fn new(budget: &Budget) -> Self {
        Self { budget: budget.clone(), file: Mutex::new(None) }
    }

    /// Takes up to `most` versions, in any order.
    pub fn add(&self, most: usize, mut versions: impl Iterator<Item = Version>) -> io::Result<Vec<Run>> {
        let mut sorted = |count| {
            let mut run = Vec::with_capacity(count);
            run.extend(versions.by_ref().take(count));
            run.sort_unstable_by_key(order);
            run
        };
        if let Some(memory) = self.budget.try_keep(most * size_of::<Version>()) {
            return Ok(vec![Run::InMemory { versions: sorted(most), _memory: memory }]);
        }
        let runs = std::iter::repeat_with(|| sorted(SPILLED_RUN));
        runs.take_while(|run| !run.is_empty()).map(|run| self.spill(&run)).collect()
    }

    fn spill(&self, versions: &[Version]) -> io::Result<Run> {
        let entries = Vec::from_iter(versions.iter().map(encode));
        let mut file = self.file.lock();
        let file = match &mut *file {
            Some(file) => file,
            none => none.insert(tempfile::tempfile()?),
        };
        let first = file.seek(SeekFrom::End(0))? as usize / ENTRY_BYTES;
        file.write_all(entries.as_flattened().as_flattened())?;
        Ok(Run::Spilled(first..first + versions.len()))
    }

    fn read(&self, entries: Range<usize>) -> io::Result<Vec<Version>> {
        let mut bytes = vec![[[0; 8]; WORDS]; entries.len()];
        let mut file = self.file.lock();
        let file = file.as_mut().ok_or(io::ErrorKind::NotFound)?;
        file.seek(SeekFrom::Start((entries.start * ENTRY_BYTES) as u64))?;
        file.read_exact(bytes.as_flattened_mut().as_flattened_mut())?;
        Ok(bytes.iter().map(decode).collect())
    }

    /// Visits each key once, with its versions on both sides.
    pub fn join(
        &self,
        runs: &EnumMap<Side, Vec<Run>>,
        mut visit: impl FnMut(&EnumMap<Side, Vec<Version>>),
    ) -> io::Result<()> {
        let count = runs.values().map(Vec::len).sum::<usize>().max(1);
        let buffered = (self.budget.key_memory / 8 / count / size_of::<Version>()).clamp(1, MOST_BUFFERED);
        let all = runs.iter().flat_map(|(side, runs)| runs.iter().map(move |run| RunReader::new(side, run)));
        let mut readers = Vec::from_iter(all);
        let mut heads = BinaryHeap::new();
        for (number, reader) in readers.iter_mut().enumerate() {
            heads.extend(reader.advance(self, buffered)?.then_some(Reverse((order(&reader.head), number))));
        }
        let mut latest = EnumMap::<Side, Vec<Version>>::default();
        while let Some(&Reverse((key, _))) = heads.peek() {
            latest.values_mut().for_each(Vec::clear);
            while let Some(mut first) = heads.peek_mut().filter(|first| first.0.0 == key) {
                let reader = &mut readers[first.0.1];
                latest[reader.side].push(reader.head);
                match reader.advance(self, buffered)? {
                    true => first.0.0 = order(&reader.head),
                    false => drop(PeekMut::pop(first)),
                }
            }
            visit(&latest);
        }
        Ok(())
    }
}

struct RunReader<'a> {
    side: Side,
    head: Version,
    in_memory: std::slice::Iter<'a, Version>,
    buffer: std::vec::IntoIter<Version>,
    in_file: Range<usize>,
}

impl<'a> RunReader<'a> {
    fn new(side: Side, run: &'a Run) -> Self {
        let (in_memory, in_file) = match run {
            Run::InMemory { versions, .. } => (versions.iter(), 0..0),
            Run::Spilled(entries) => ([].iter(), entries.clone()),
        };
        Self { side, head: Version::default(), in_memory, buffer: Default::default(), in_file }
    }

    /// Gives whether there is another head.
    #[inline]
    fn advance(&mut self, store: &RunStore, buffered: usize) -> io::Result<bool> {
        if !self.in_file.is_empty() && self.buffer.len() == 0 {
            let end = self.in_file.end.min(self.in_file.start + buffered);
            self.buffer = store.read(self.in_file.start..end)?.into_iter();
            self.in_file.start = end;
        }
        let next = self.in_memory.next().copied().or_else(|| self.buffer.next());
        Ok(next.map(|version| self.head = version).is_some())
    }
}

/// One number compares without a branch.
#[inline]
fn order(version: &Version) -> u128 {
    u128::from(version.key.0) << 64 | u128::from(version.key.1)
}

fn encode(version: &Version) -> [[u8; 8]; WORDS] {
    let Version { key, value, earlier, offset, timestamp, partition, form } = *version;
    let place = (partition as u64) << 32 | u64::from(form);
    [key.0, key.1, value, earlier, offset as u64, timestamp as u64, place].map(u64::to_ne_bytes)
}

fn decode(entry: &[[u8; 8]; WORDS]) -> Version {
    let [high, low, value, earlier, offset, timestamp, place] = entry.map(u64::from_ne_bytes);
    Version {
        key: (high, low),
        value,
        earlier,
        offset: offset as i64,
        timestamp: timestamp as i64,
        partition: (place >> 32) as i32,
        form: place as u32,
    }
}
