//! Finds batches in a run of bytes and reads their headers, without touching their records.

use std::ops::Range;

use super::{BatchError, Codec, Inflater, Records, legacy};
use crate::{Millis, Offset};

/// The size of a v2 header, and so of an empty batch.
pub(crate) const HEADER_BYTES: usize = 61;
/// The offset and the length, which every format starts with.
pub(super) const PREFIX_BYTES: usize = 12;
pub(super) const MAGIC_AT: usize = 16;
pub(super) const CHECKED_FROM: usize = 21;

pub(super) const LOG_APPEND_TIME: u16 = 1 << 3;
pub(super) const TRANSACTIONAL: u16 = 1 << 4;
pub(super) const CONTROL: u16 = 1 << 5;
pub(super) const HAS_HORIZON: u16 = 1 << 6;

/// A whole batch. Its header is believed only once [`Batch::verify`] has passed.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Batch<'a> {
    pub bytes: &'a [u8],
    /// A compressed v0 or v1 message set does not state it, and gives its last offset here.
    pub base_offset: Offset,
    pub last_offset: Offset,
    pub max_timestamp: Millis,
    pub producer_id: i64,
    /// A v0 or v1 message set counts as one.
    pub count: u32,
    pub magic: u8,
    pub(super) attributes: u16,
    pub(super) base_timestamp: Millis,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Marker {
    Abort,
    Commit,
}

#[derive(Debug)]
pub(crate) enum Frame<'a> {
    Whole(Batch<'a>),
    /// The bytes end before the batch does, or hold nothing.
    Partial,
    /// What follows cannot be found from here.
    Broken(BatchError),
}

/// The batch that `bytes` starts with.
pub(crate) fn frame(bytes: &[u8]) -> Frame<'_> {
    if bytes.len() < PREFIX_BYTES {
        return Frame::Partial;
    }
    let length = i32::from_be_bytes(field(bytes, 8));
    if length < legacy::SMALLEST_LENGTH {
        return Frame::Broken(BatchError::Length(length));
    }
    let Some(bytes) = bytes.get(..PREFIX_BYTES + length as usize) else {
        return Frame::Partial;
    };
    // The checksum leaves out the magic byte, so it tells a damaged v2 batch from an old message set.
    let parsed = match bytes[MAGIC_AT] {
        0 | 1 if !has_v2_checksum(bytes) => legacy::header(bytes),
        _ if bytes.len() < HEADER_BYTES => Err(BatchError::Length(length)),
        _ => v2_header(bytes),
    };
    parsed.map_or_else(Frame::Broken, Frame::Whole)
}

/// The whole batches that `bytes` starts with.
pub(crate) fn batches(mut bytes: &[u8]) -> impl Iterator<Item = Batch<'_>> {
    std::iter::from_fn(move || {
        let Frame::Whole(batch) = frame(bytes) else { return None };
        bytes = &bytes[batch.bytes.len()..];
        Some(batch)
    })
}

fn v2_header(bytes: &[u8]) -> Result<Batch<'_>, BatchError> {
    let base_offset = i64::from_be_bytes(field(bytes, 0));
    let last_delta = i32::from_be_bytes(field(bytes, 23));
    if !is_offset(base_offset) || last_delta < 0 {
        return Err(BatchError::Offsets);
    }
    Ok(Batch {
        bytes,
        base_offset,
        last_offset: base_offset + i64::from(last_delta),
        max_timestamp: i64::from_be_bytes(field(bytes, 35)),
        producer_id: i64::from_be_bytes(field(bytes, 43)),
        count: u32::from_be_bytes(field(bytes, 57)),
        magic: bytes[MAGIC_AT],
        attributes: u16::from_be_bytes(field(bytes, CHECKED_FROM)) & !legacy::IS_LEGACY,
        base_timestamp: i64::from_be_bytes(field(bytes, 27)),
    })
}

/// The cap leaves room for sums and for the key index's flags. A billion records a second reach it in 9 years.
pub(super) fn is_offset(offset: Offset) -> bool {
    (0..1 << 58).contains(&offset)
}

fn has_v2_checksum(bytes: &[u8]) -> bool {
    bytes.len() >= HEADER_BYTES
        && crc_fast::crc32_iscsi(&bytes[CHECKED_FROM..]) == u32::from_be_bytes(field(bytes, MAGIC_AT + 1))
}

/// The caller has checked the length.
pub(super) fn field<const N: usize>(bytes: &[u8], at: usize) -> [u8; N] {
    std::array::from_fn(|i| bytes[at + i])
}

impl<'a> Batch<'a> {
    pub fn verify(&self) -> Result<(), BatchError> {
        let intact =
            if self.is_legacy() { legacy::has_checksum(self.bytes) } else { has_v2_checksum(self.bytes) };
        if intact { Ok(()) } else { Err(BatchError::Checksum) }
    }

    /// A v2 batch with another magic byte is readable here, but stops Kafka's cleaner and its clients.
    pub fn wrong_magic(&self) -> Option<BatchError> {
        (self.magic != 2 && !self.is_legacy()).then_some(BatchError::Magic(self.magic))
    }

    /// The epoch of the leader that appended it. Old message sets have none.
    pub fn leader_epoch(&self) -> Option<i32> {
        Some(i32::from_be_bytes(field(self.bytes, PREFIX_BYTES)))
            .filter(|epoch| *epoch >= 0 && !self.is_legacy())
    }

    pub fn is_legacy(&self) -> bool {
        self.attributes & legacy::IS_LEGACY != 0
    }

    pub fn is_transactional(&self) -> bool {
        self.attributes & TRANSACTIONAL != 0
    }

    pub fn is_control(&self) -> bool {
        self.attributes & CONTROL != 0
    }

    /// Whether the broker, not the producer, set the timestamps.
    pub fn has_broker_time(&self) -> bool {
        self.attributes & LOG_APPEND_TIME != 0
    }

    /// From this time on, a pass may drop the batch's tombstones or its marker.
    pub fn delete_horizon(&self) -> Option<Millis> {
        (self.attributes & HAS_HORIZON != 0).then_some(self.base_timestamp)
    }

    pub fn codec(&self) -> Result<Codec, BatchError> {
        Codec::from_attributes(self.attributes)
    }

    /// Plain records are borrowed from the batch, and compressed ones from the inflater.
    pub fn records<'r>(&self, inflater: &'r mut Inflater) -> Result<Records<'r>, BatchError>
    where
        'a: 'r,
    {
        if self.is_legacy() {
            return legacy::records(self, inflater);
        }
        Ok(self.records_in(inflater.inflate(self.codec()?, self.stored_body())?))
    }

    pub fn is_compressed(&self) -> bool {
        self.codec() != Ok(Codec::None)
    }

    /// The records of a v2 batch, compressed if the batch is.
    pub fn stored_body(&self) -> &'a [u8] {
        self.bytes.get(HEADER_BYTES..).unwrap_or_default()
    }

    /// Inflates a v2 batch's records behind those that the inflater keeps, within `limit` bytes for all. Gives their place.
    pub fn append_body(&self, inflater: &mut Inflater, limit: usize) -> Result<Range<usize>, BatchError> {
        inflater.append(self.codec()?, self.stored_body(), limit)
    }

    pub fn records_in<'r>(&self, body: &'r [u8]) -> Records<'r> {
        Records::new(self, body)
    }

    /// `None` for data, for an emptied marker, and for other control batches such as Redpanda's fences.
    pub fn marker(&self, inflater: &mut Inflater) -> Option<Marker> {
        if !self.is_control() {
            return None;
        }
        match self.records(inflater).ok()?.next()?.ok()?.key? {
            [0, 0, 0, 0] => Some(Marker::Abort),
            [0, 0, 0, 1] => Some(Marker::Commit),
            _ => None,
        }
    }
}
