//! What the keys of a file take while they are held. Too many are refused before the system ends the process.

use crate::input::expect::error::Problem;
use crate::memory;

/// A key's place in the table of keys, and what a comparison keeps for it.
const BYTES_A_KEY: u64 = 96;
/// An id is also entered in the tables that find it in another form, and so is each of its words.
const BYTES_AN_ID: u64 = 48;
const BYTES_A_WORD: u64 = 24;
const BYTES_A_ROW: u64 = 40;

#[derive(Debug)]
pub(in crate::input::expect) struct Room {
    limit: u64,
    taken: u64,
}

impl Default for Room {
    fn default() -> Self {
        Self { limit: memory::available().map_or(u64::MAX, |bytes| bytes / 4 * 3), taken: 0 }
    }
}

impl Room {
    pub fn taken(&self) -> usize {
        self.taken as usize
    }

    pub fn take_for_key(&mut self, key: &[u8]) -> Result<(), Problem> {
        self.take(BYTES_A_KEY + key.len() as u64)
    }

    /// For a value that is compared field by field, and so is held whole.
    pub fn take_for_row(&mut self, row: &[u8]) -> Result<(), Problem> {
        self.take(BYTES_A_ROW + row.len() as u64)
    }

    /// For a key that must be gone, which is looked for in every form.
    pub fn take_for_id(&mut self, id: &[u8]) -> Result<(), Problem> {
        let signs = String::from_utf8_lossy(id).chars().filter(|sign| !sign.is_alphanumeric()).count();
        // In a long line, a word is entered once for each way of splitting the line.
        let signs = if signs > 16 { 4 * signs } else { signs };
        self.take(BYTES_AN_ID + BYTES_A_WORD * signs as u64)
    }

    fn take(&mut self, bytes: u64) -> Result<(), Problem> {
        self.taken += bytes;
        if self.taken > self.limit { Err(Problem::TooManyKeys(self.limit)) } else { Ok(()) }
    }
}
