//! Reads v2 records in place.

use super::header::LOG_APPEND_TIME;
use super::{Batch, BatchError};
use crate::kafka::cursor::varint;
use crate::prefetch::prefetch;
use crate::{Millis, Offset};

const READ_AHEAD: usize = 2048;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Record<'a> {
    pub offset: Offset,
    /// Negative where the producer gave none.
    pub timestamp: Millis,
    pub key: Option<&'a [u8]>,
    pub value: Option<&'a [u8]>,
    /// As [`super::encode_headers`] writes them. Empty means none.
    pub headers: &'a [u8],
}

/// Yields at most one error, and nothing after it.
#[derive(Debug, Clone)]
pub(crate) struct Records<'a> {
    rest: &'a [u8],
    left: u32,
    base_offset: Offset,
    /// Offsets only rise.
    next_offset: Offset,
    last_offset: Offset,
    base_timestamp: Millis,
    broker_time: Option<Millis>,
    largest: usize,
}

impl<'a> Records<'a> {
    pub(super) fn new(batch: &Batch<'_>, body: &'a [u8]) -> Self {
        Self {
            rest: body,
            left: batch.count,
            base_offset: batch.base_offset,
            next_offset: batch.base_offset,
            last_offset: batch.last_offset,
            base_timestamp: batch.base_timestamp,
            broker_time: (batch.attributes & LOG_APPEND_TIME != 0).then_some(batch.max_timestamp),
            largest: 0,
        }
    }

    /// The greatest length that a record read so far has stated.
    pub fn largest(&self) -> usize {
        self.largest
    }

    /// The bytes of the records that have yet to be read.
    #[inline(always)]
    pub fn unread_bytes(&self) -> usize {
        self.rest.len()
    }

    #[inline(always)]
    fn read(&mut self) -> Option<Record<'a>> {
        self.left = self.left.checked_sub(1)?;
        // Each record's place follows from the one before, so the processor cannot read ahead by itself.
        for line in [0, 64] {
            prefetch(self.rest.as_ptr().wrapping_add(READ_AHEAD + line));
        }
        let record = sized(&mut self.rest)??;
        self.largest = self.largest.max(record.len());
        let (_attributes, mut body) = record.split_first()?;
        let timestamp = self.base_timestamp.wrapping_add(varint(&mut body)?);
        let offset = self.base_offset.checked_add(varint(&mut body)?)?;
        if offset < self.next_offset || offset > self.last_offset {
            return None;
        }
        self.next_offset = offset + 1;
        let key = sized(&mut body)?;
        let value = sized(&mut body)?;
        let headers = if *body.first()? == 0 { &[] } else { body };
        Some(Record { offset, timestamp: self.broker_time.unwrap_or(timestamp), key, value, headers })
    }
}

impl<'a> Iterator for Records<'a> {
    type Item = Result<Record<'a>, BatchError>;

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        if self.left == 0 && self.rest.is_empty() {
            return None;
        }
        let record = self.read();
        if record.is_none() {
            (self.left, self.rest) = (0, &[]);
        }
        Some(record.ok_or(BatchError::Records))
    }
}

/// A field with its length in front. The outer `None` is damage, the inner one a null.
#[inline(always)]
fn sized<'a>(bytes: &mut &'a [u8]) -> Option<Option<&'a [u8]>> {
    let length = varint(bytes)?;
    if length < 0 {
        return Some(None);
    }
    let (field, rest) = bytes.split_at_checked(usize::try_from(length).ok()?)?;
    *bytes = rest;
    Some(Some(field))
}

/// The name and value of each of [`Record::headers`], up to any damage.
pub(crate) fn headers(mut rest: &[u8]) -> impl Iterator<Item = (&[u8], Option<&[u8]>)> {
    let count = varint(&mut rest).unwrap_or(0);
    (0..count).map_while(move |_| Some((sized(&mut rest)??, sized(&mut rest)?)))
}
