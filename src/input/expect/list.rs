//! The keys that must be gone.

use std::io::{self, Read};

use openssl::sha::Sha256;

use super::file::{self, FileOptions, Input, Row, Wanted};
use super::table::KeyTable;
use crate::keys::KeyHash;
use crate::{Result, text};

#[derive(Debug, Default)]
pub(crate) struct KeyList {
    pub name: String,
    /// Of the file's bytes, as `sha256sum` gives it. `None` for keys that came from a program.
    pub sha256: Option<String>,
    keys: KeyTable,
    lines: Vec<u64>,
}

impl KeyList {
    pub fn read(input: Input, options: &FileOptions) -> Result<Self> {
        let mut list = Self { name: input.name.clone(), ..Self::default() };
        let mut bytes = Digesting { bytes: input.bytes, digest: Sha256::new() };
        file::read(&input.name, &mut bytes, options, Wanted::Keys, |row| {
            list.add(&row);
            Ok(())
        })?;
        Ok(Self { sha256: Some(text::hex(&bytes.digest.finish())), ..list })
    }

    /// For keys that come from a program. Their positions stand in for line numbers.
    pub fn of<'a>(name: &str, keys: impl IntoIterator<Item = &'a [u8]>) -> Result<Self> {
        let mut list = Self { name: name.to_owned(), ..Self::default() };
        file::replay(name, keys.into_iter().map(|key| (key, None)), |row| {
            list.add(&row);
            Ok(())
        })?;
        Ok(list)
    }

    fn add(&mut self, row: &Row<'_>) {
        if self.keys.insert(row.key, KeyHash::of(row.key)) == self.lines.len() {
            self.lines.push(row.line);
        }
    }

    /// Distinct keys. There is at least one.
    pub fn len(&self) -> usize {
        self.keys.len()
    }

    pub fn key(&self, number: usize) -> &[u8] {
        self.keys.key(number)
    }

    /// Where the key is first listed.
    pub fn line(&self, number: usize) -> u64 {
        self.lines[number]
    }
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
