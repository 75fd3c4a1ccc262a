//! Writes runs: to memory while the budget has room, and otherwise to private files.

use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::marker::PhantomData;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Once, OnceLock};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::*;
use crate::scan::Budget;

const WRITE_BYTES: usize = 256 << 10;
/// A lasting run in memory is written out with every save of its index, so only a small one stays there.
const LARGEST_LASTING_IN_MEMORY: usize = 64 << 10;
/// Of the number by which an item is sorted, these bits hold its place in the list.
const PLACE_BITS: u32 = 24;
/// The most that macOS grants, where the hard limit is infinite.
const USUAL_OPEN_FILES: u64 = 10_240;

/// Where a command keeps what does not fit in memory.
#[derive(Debug)]
pub(crate) struct SpillDir {
    pub path: PathBuf,
    /// Once a file has failed, reads go by shares of the keys.
    pub failure: OnceLock<String>,
}

impl SpillDir {
    pub fn new(path: Option<PathBuf>) -> Arc<Self> {
        Arc::new(Self { path: path.unwrap_or_else(std::env::temp_dir), failure: OnceLock::new() })
    }
}

#[derive(Debug, Clone)]
pub(crate) struct RunStore {
    budget: Budget,
    place: Place,
}

#[derive(Debug, Clone)]
enum Place {
    /// The directory is only for [`RunStore::on_disk`].
    Memory(Arc<Path>),
    MemoryFirstThen(Arc<Path>),
    NamelessIn(Arc<Path>),
    LastingIn(Arc<Path>),
}

impl RunStore {
    pub fn temporary(budget: &Budget) -> Self {
        Self { budget: budget.clone(), place: Place::MemoryFirstThen(budget.spill_dir.path.as_path().into()) }
    }

    /// For runs that the caller has made room for.
    pub fn in_memory(budget: &Budget) -> Self {
        Self { budget: budget.clone(), place: Place::Memory(budget.spill_dir.path.as_path().into()) }
    }

    /// For runs that a later process can take up.
    pub fn lasting(budget: &Budget, directory: &Path) -> Self {
        Self { budget: budget.clone(), place: Place::LastingIn(directory.into()) }
    }

    pub fn is_lasting(&self) -> bool {
        matches!(self.place, Place::LastingIn(_))
    }

    /// For when its own directory has failed.
    pub fn in_spill_dir(&self) -> Self {
        Self::temporary(&self.budget)
    }

    /// For runs that are written because memory has run out.
    pub fn on_disk(&self) -> Self {
        Self { budget: self.budget.clone(), place: Place::NamelessIn(self.directory().into()) }
    }

    /// For runs that are merged away before a read ends.
    pub fn scratch(&self) -> Self {
        match self.place {
            Place::NamelessIn(_) => self.clone(),
            _ => Self { budget: self.budget.clone(), place: Place::MemoryFirstThen(self.directory().into()) },
        }
    }

    pub fn directory(&self) -> &Path {
        let (Place::Memory(directory)
        | Place::MemoryFirstThen(directory)
        | Place::NamelessIn(directory)
        | Place::LastingIn(directory)) = &self.place;
        directory
    }

    /// Takes up to 16 million items. Those with one hash keep their order.
    ///
    /// Sorting numbers is several times faster than sorting items, so each number is the top of an item's hash and its
    /// place in the list. The rare items that share that top and differ below it are then put right.
    pub fn sorted<T: RunItem>(&self, items: &[T]) -> io::Result<Run<T>> {
        assert!(items.len() <= 1 << PLACE_BITS);
        // The top bits of an offset are all 0.
        let unused = items.iter().fold(1 << 64, |bits, item| bits | item.order()).leading_zeros();
        let number = |(place, item): (usize, &T)| {
            ((item.order() >> 64) as u64) << unused >> PLACE_BITS << PLACE_BITS | place as u64
        };
        let item = |number: &u64| &items[(number % (1 << PLACE_BITS)) as usize];
        let numbers = items.iter().enumerate().map(number);
        let mut numbers = sorted_by_spreading(numbers);
        for same in numbers.chunk_by_mut(|a, b| a >> PLACE_BITS == b >> PLACE_BITS) {
            if same.len() > 1 {
                same.sort_by_key(|number| item(number).order());
            }
        }
        let mut writer = self.writer(items.len())?.without_lookups();
        for (at, number) in numbers.iter().enumerate() {
            numbers.get(at + 16).inspect(|ahead| crate::prefetch::prefetch(std::ptr::from_ref(item(ahead))));
            writer.push(item(number))?;
        }
        writer.finish()
    }

    /// For at most this many items, which must come in order unless they will only be asked for by position.
    pub fn writer<T: RunItem>(&self, most: usize) -> io::Result<RunWriter<T>> {
        let (id, bytes) = (fastrand::u64(..), bytes_of::<T>(most));
        let memory = match self.place {
            Place::Memory(_) => Some(self.budget.keep(bytes)),
            Place::NamelessIn(_) => None,
            Place::LastingIn(_) if bytes > LARGEST_LASTING_IN_MEMORY => None,
            _ => self.budget.try_keep(bytes),
        };
        let capacity = if memory.is_some() { bytes } else { bytes.min(WRITE_BYTES + BLOCK_BYTES) };
        let target = match (memory, &self.place) {
            (Some(memory), _) => Target::Memory(memory),
            (None, Place::LastingIn(_)) => {
                let path = self.path_of(id);
                let file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(&path)?;
                Target::File(file, Some(NamedFile { path, is_saved: false.into() }))
            }
            (None, _) => {
                allow_many_open_files();
                Target::File(tempfile::tempfile_in(self.directory())?, None)
            }
        };
        Ok(RunWriter {
            outline: Outline { id, items: 0, block_starts: Vec::new() },
            buffer: Vec::with_capacity(capacity),
            in_block: 0,
            allows_lookups: true,
            target,
            item: PhantomData,
        })
    }

    /// Checks only its size. Its checksums are checked whenever a block is read.
    pub fn restore<T: RunItem>(&self, SavedRun { outline, bytes }: SavedRun) -> io::Result<Run<T>> {
        let path = self.path_of(outline.id);
        let size = match &bytes {
            Some(bytes) => bytes.len(),
            None => path.metadata()?.len() as usize,
        };
        let blocks = outline.items.div_ceil(T::IN_A_BLOCK);
        if blocks != outline.block_starts.len() || size != bytes_of::<T>(outline.items) {
            return Err(damaged());
        }
        let body = match bytes {
            Some(bytes) => Body::Memory { _memory: self.budget.keep(size), bytes },
            None => Body::Named(NamedFile { path, is_saved: true.into() }),
        };
        Ok(Run { outline, body, item: PhantomData })
    }

    fn path_of(&self, id: u64) -> PathBuf {
        self.directory().join(format!("{id:016x}.run"))
    }
}

/// For numbers whose top bits vary evenly. Those bits tell each one's place to within a few, which leaves little to compare.
fn sorted_by_spreading(numbers: impl ExactSizeIterator<Item = u64> + Clone) -> Vec<u64> {
    let bits = (numbers.len() / 16).max(2).ilog2();
    let bucket = |number: u64| (number >> (u64::BITS - bits)) as usize;
    let mut places = vec![0_u32; 1 << bits];
    numbers.clone().for_each(|number| places[bucket(number)] += 1);
    let mut start = 0;
    for place in &mut places {
        start += std::mem::replace(place, start);
    }
    let mut sorted = vec![0; numbers.len()];
    for number in numbers {
        let place = &mut places[bucket(number)];
        sorted[*place as usize] = number;
        *place += 1;
    }
    let mut start = 0;
    for end in places {
        sorted[start..end as usize].sort_unstable();
        start = end as usize;
    }
    sorted
}

/// Each nameless run holds a file open, and the usual soft limit is 1,024 or less.
fn allow_many_open_files() {
    static RAISED: Once = Once::new();
    RAISED.call_once(|| {
        let limit = getrlimit(Resource::Nofile);
        let current = limit.current.map(|now| now.max(limit.maximum.unwrap_or(USUAL_OPEN_FILES)));
        _ = setrlimit(Resource::Nofile, Rlimit { current, ..limit });
    });
}

pub(crate) struct RunWriter<T> {
    outline: Outline,
    buffer: Vec<u8>,
    /// The items at the end of the buffer that have no checksum yet.
    in_block: usize,
    allows_lookups: bool,
    target: Target,
    item: PhantomData<T>,
}

enum Target {
    Memory(Reservation),
    File(File, Option<NamedFile>),
}

impl<T: RunItem> RunWriter<T> {
    /// For a run that will only be read through, and never saved.
    pub fn without_lookups(self) -> Self {
        Self { allows_lookups: false, ..self }
    }

    #[inline]
    pub fn push(&mut self, item: &T) -> io::Result<()> {
        if self.in_block == 0 && self.allows_lookups {
            self.outline.block_starts.push((item.order() >> 64) as u64);
        }
        let start = self.buffer.len();
        self.buffer.resize(start + T::BYTES, 0);
        item.encode(&mut self.buffer[start..]);
        self.in_block += 1;
        if self.in_block == T::IN_A_BLOCK { self.end_block(WRITE_BYTES) } else { Ok(()) }
    }

    fn end_block(&mut self, write_at: usize) -> io::Result<()> {
        if self.in_block > 0 {
            let block = &self.buffer[self.buffer.len() - self.in_block * T::BYTES..];
            self.buffer.extend(checksum(self.outline.id, self.outline.items / T::IN_A_BLOCK, block));
            self.outline.items += std::mem::take(&mut self.in_block);
        }
        if let Target::File(file, _) = &mut self.target
            && self.buffer.len() >= write_at
        {
            file.write_all(&self.buffer)?;
            self.buffer.clear();
        }
        Ok(())
    }

    pub fn finish(mut self) -> io::Result<Run<T>> {
        self.end_block(0)?;
        self.outline.block_starts.shrink_to_fit();
        let body = match self.target {
            Target::Memory(mut memory) => {
                self.buffer.shrink_to_fit();
                memory.resize(self.buffer.len());
                Body::Memory { bytes: self.buffer, _memory: memory }
            }
            Target::File(_, Some(named)) => Body::Named(named),
            Target::File(file, None) => Body::Nameless(file),
        };
        Ok(Run { outline: self.outline, body, item: PhantomData })
    }
}
