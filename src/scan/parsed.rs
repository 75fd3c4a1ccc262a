//! The work on a record that needs nothing of the records before it: parsing it, hashing its key and sizing it.

use crate::kafka::batch::{Batch, BatchError, HEADER_BYTES, Record, Records};
use crate::keys::KeyHash;

/// Of [`Parser::ratio`] and [`Parser::owed`].
const BINARY_PLACES: u32 = 24;

#[derive(Clone, Copy, Default)]
pub(super) struct Parsed<'a> {
    pub record: Record<'a>,
    /// A null key has the zero hash, which is in the first share.
    pub hash: KeyHash,
    /// Its part of the batch's stored bytes, in proportion to its inflated size.
    pub size: u32,
}

pub(super) struct Parser<'a> {
    records: Records<'a>,
    /// Stored bytes for each inflated one.
    ratio: u64,
    /// The fraction of a byte that the records so far have not been given.
    owed: u64,
}

impl<'a> Parser<'a> {
    #[inline(always)]
    pub fn new(batch: &Batch<'_>, records: Records<'a>) -> Self {
        let stored = batch.bytes.len() - if batch.is_legacy() { 0 } else { HEADER_BYTES };
        let ratio = match records.unread_bytes() {
            inflated if inflated == stored => 1 << BINARY_PLACES,
            inflated => ((stored as u64) << BINARY_PLACES) / inflated.max(1) as u64,
        };
        Self { records, ratio, owed: 0 }
    }

    /// See [`Records::largest`].
    pub fn largest(&self) -> usize {
        self.records.largest()
    }
}

impl<'a> Iterator for Parser<'a> {
    type Item = Result<Parsed<'a>, BatchError>;

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let unread = self.records.unread_bytes();
        let record = match self.records.next()? {
            Ok(record) => record,
            Err(error) => return Some(Err(error)),
        };
        let inflated = (unread - self.records.unread_bytes()) as u64;
        self.owed = self.owed % (1 << BINARY_PLACES) + inflated * self.ratio;
        let hash = if let Some(key) = record.key { KeyHash::of(key) } else { KeyHash::default() };
        Some(Ok(Parsed { record, hash, size: (self.owed >> BINARY_PLACES) as u32 }))
    }
}
