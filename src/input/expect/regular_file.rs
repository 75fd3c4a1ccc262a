//! A file that, unlike a pipe, can be read again. What does not fit in memory can then be left in it.

use std::fs::File;
use std::io::{Read, Seek};
use std::path::Path;

use parking_lot::Mutex;

use super::error::{Located, Problem};
use super::file::{self, FileOptions, Reading, Row, Wanted};
use crate::Result;
use crate::scan::Budget;

#[derive(Debug)]
pub(super) struct RegularFile {
    pub name: String,
    file: Mutex<File>,
    pub options: FileOptions,
    wanted: Wanted,
}

/// How much of a file may be held, as long as the rest can go to disk.
pub(super) fn most_held(budget: &Budget) -> usize {
    budget.key_memory / 4
}

impl RegularFile {
    pub fn open(path: &Path, options: &FileOptions, wanted: Wanted) -> Option<Self> {
        let file = (path != Path::new("-") && path.is_file()).then(|| File::open(path))?.ok()?;
        Some(Self {
            name: path.display().to_string(),
            file: Mutex::new(file),
            options: options.clone(),
            wanted,
        })
    }

    /// From its start.
    pub fn bytes<T>(&self, read: impl FnOnce(&mut dyn Read) -> Result<T>) -> Result<T> {
        let mut file = self.file.lock();
        file.rewind().map_err(|cause| Located::from(cause).in_file(&self.name))?;
        read(&mut *file)
    }

    pub fn rows(&self, emit: impl FnMut(Row<'_>) -> Result<(), Problem>) -> Result<Reading> {
        self.bytes(|bytes| file::read(&self.name, bytes, &self.options, self.wanted, emit))
    }

    pub fn changed(&self) -> crate::Error {
        Located::from(Problem::Changed).in_file(&self.name)
    }
}

/// Stops the reading of a file that is being held, once that takes more than [`most_held`] and there is a disk to go to.
pub(super) struct Holding<'a> {
    budget: &'a Budget,
    has_stopped: bool,
}

impl<'a> Holding<'a> {
    pub fn new(budget: &'a Budget) -> Self {
        Self { budget, has_stopped: false }
    }

    /// To be called after each row.
    pub fn has_grown_to(&mut self, bytes: usize) -> Result<(), Problem> {
        self.has_stopped = bytes > most_held(self.budget) && self.budget.can_spill();
        if self.has_stopped { Err(Problem::TooManyKeys(bytes as u64)) } else { Ok(()) }
    }

    /// `None` where it stopped the reading.
    pub fn outcome<T>(self, read: Result<T>) -> Result<Option<T>> {
        if self.has_stopped { Ok(None) } else { read.map(Some) }
    }
}
