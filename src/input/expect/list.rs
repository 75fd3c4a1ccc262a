//! Reads the keys that must be gone.

use std::io::{self, Read};

use openssl::sha::Sha256;

use super::file::{self, FileOptions, Input, Room, Wanted};
use crate::keys::KeyList;
use crate::{Result, text};

impl KeyList {
    pub fn read(input: Input, options: &FileOptions) -> Result<Self> {
        let mut list = Self::named(&input.name);
        let mut bytes = Digesting { bytes: input.bytes, digest: Sha256::new() };
        let mut room = Room::default();
        let reading = file::read(&input.name, &mut bytes, options, Wanted::Keys, |row| {
            let known = list.len();
            list.add(row.key, row.line);
            if list.len() == known {
                return Ok(());
            }
            room.take_for_key(row.key).and_then(|()| room.take_for_id(row.key))
        })?;
        list.title_lines = reading.title_lines;
        list.sha256 = Some(text::hex(&bytes.digest.finish()));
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
