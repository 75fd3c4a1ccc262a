//! Reads the keys that must be gone.

use std::io::{self, Read};
use std::path::Path;

use openssl::sha::Sha256;

use super::error::Problem;
use super::file::{self, FileOptions, Input, Room, Row, Wanted};
use super::regular_file::{Holding, RegularFile, most_held};
use super::{KeyEncoding, stored_ids};
use crate::keys::KeyList;
use crate::scan::{Budget, Reservation};
use crate::{Result, text};

/// What there is to know of a list's file besides its ids.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Provenance {
    title_lines: Vec<u64>,
    sha256: String,
    is_of_numbers: bool,
}

impl KeyList {
    /// Holds every id in memory.
    pub fn read(mut input: Input, options: &FileOptions) -> Result<Self> {
        Ok(Self::hold(&input.name, &mut input.bytes, options, |_| Ok(()))?.0)
    }

    /// Puts the list's tables on disk if it takes over a quarter of the memory for keys. That needs a file which can be
    /// read again, since no id is written to disk.
    pub fn read_within(path: &Path, options: &FileOptions, budget: &Budget) -> Result<(Self, Reservation)> {
        let (most, mut holding) = (most_held(budget), Holding::new(budget));
        let whole = || Ok((Self::read(Input::open(path)?, options)?, budget.keep(0)));
        let Some(file) = RegularFile::open(path, options, Wanted::Keys) else { return whole() };
        let held =
            file.bytes(|bytes| Self::hold(&file.name, bytes, options, |taken| holding.has_grown_to(taken)));
        if let Some((list, taken)) = holding.outcome(held)? {
            return Ok((list, budget.keep(taken.min(most))));
        }
        match stored_ids::store(file, budget)? {
            Ok(list) => Ok((list, budget.keep(most))),
            Err(error) => {
                budget.give_up_spilling(&error);
                whole()
            }
        }
    }

    /// Also gives the bytes that it takes, as `grown_to` is told them on the way.
    fn hold(
        name: &str,
        bytes: &mut dyn Read,
        options: &FileOptions,
        mut grown_to: impl FnMut(usize) -> Result<(), Problem>,
    ) -> Result<(Self, usize)> {
        let (mut list, mut room) = (Self::named(name), Room::default());
        let provenance = ids(name, bytes, options, |Row { key, line, .. }| {
            if list.add(key, line) {
                room.take_for_key(key).and_then(|()| room.take_for_id(key))?;
            }
            grown_to(room.taken())
        })?;
        Ok((list.with(&provenance), room.taken()))
    }

    pub(super) fn with(mut self, provenance: &Provenance) -> Self {
        self.title_lines.clone_from(&provenance.title_lines);
        self.is_of_numbers = provenance.is_of_numbers;
        self.sha256 = Some(provenance.sha256.clone());
        self
    }

    /// For ids on the command line.
    pub fn typed(ids: impl IntoIterator<Item = impl AsRef<str>>, encoding: KeyEncoding) -> Result<Self> {
        let keys = ids
            .into_iter()
            .map(|id| Ok(encoding.decode(id.as_ref())?.to_vec()))
            .collect::<Result<Vec<_>>>()?;
        let mut list = Self::of("the command line", keys.iter().map(Vec::as_slice))?;
        list.is_of_numbers = encoding.is_number();
        Ok(list)
    }

    /// For keys that come from a program. Their positions stand in for line numbers.
    pub fn of<'a>(name: &str, keys: impl IntoIterator<Item = &'a [u8]>) -> Result<Self> {
        let mut list = Self::named(name);
        file::replay(name, keys.into_iter().map(|key| (key, None)), |row| {
            list.add(row.key, row.line);
            Ok(())
        })?;
        Ok(list)
    }
}

pub(super) fn ids(
    name: &str,
    bytes: &mut dyn Read,
    options: &FileOptions,
    emit: impl FnMut(Row<'_>) -> Result<(), Problem>,
) -> Result<Provenance> {
    let mut bytes = Digesting { bytes, digest: Sha256::new() };
    let title_lines = file::read(name, &mut bytes, options, Wanted::Keys, emit)?.title_lines;
    Ok(Provenance {
        title_lines,
        sha256: text::hex(&bytes.digest.finish()),
        is_of_numbers: options.key_encoding.is_number(),
    })
}

struct Digesting<R> {
    bytes: R,
    digest: Sha256,
}

impl<R: Read> Read for Digesting<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.bytes.read(buffer)?;
        self.digest.update(&buffer[..length]);
        Ok(length)
    }
}
