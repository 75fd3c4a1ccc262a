//! Writes v2 batches, laid out as Kafka lays them out.

use super::header::{
    CHECKED_FROM, CONTROL, HAS_HORIZON, LOG_APPEND_TIME, MAGIC_AT, PREFIX_BYTES, TRANSACTIONAL,
};
use super::{Codec, HEADER_BYTES, Record};
use crate::{Millis, Offset};

/// What a batch says beside its records.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct BatchSpec {
    pub base_offset: Offset,
    /// A cleaned batch keeps its offsets, so this may lie beyond its last record.
    pub last_offset: Offset,
    pub codec: Codec,
    pub leader_epoch: i32,
    pub producer_id: i64,
    pub transactional: bool,
    pub control: bool,
    pub broker_time: bool,
    pub delete_horizon: Option<Millis>,
    /// Taken from the records unless given. An emptied batch keeps its own.
    pub max_timestamp: Option<Millis>,
}

impl BatchSpec {
    /// A plain batch of no producer.
    pub fn new(base_offset: Offset, last_offset: Offset) -> Self {
        Self {
            base_offset,
            last_offset,
            codec: Codec::None,
            leader_epoch: 0,
            producer_id: -1,
            transactional: false,
            control: false,
            broker_time: false,
            delete_horizon: None,
            max_timestamp: None,
        }
    }
}

/// With no records it writes the bare header that the cleaner leaves.
pub(crate) fn encode(spec: &BatchSpec, records: &[Record<'_>]) -> Vec<u8> {
    let (codec, horizon) =
        if records.is_empty() { (Codec::None, None) } else { (spec.codec, spec.delete_horizon) };
    let base_timestamp = horizon.or(records.first().map(|record| record.timestamp)).unwrap_or(-1);
    let max_timestamp = spec.max_timestamp.or(records.iter().map(|record| record.timestamp).max());
    let flags = [
        (spec.broker_time, LOG_APPEND_TIME),
        (spec.transactional, TRANSACTIONAL),
        (spec.control, CONTROL),
        (horizon.is_some(), HAS_HORIZON),
    ];
    let attributes = flags.iter().filter(|(set, _)| *set).fold(codec as u16, |bits, (_, bit)| bits | bit);
    let epoch: i16 = if spec.producer_id < 0 { -1 } else { 0 };

    let mut batch = vec![0; CHECKED_FROM];
    batch.reserve(HEADER_BYTES);
    batch[..8].copy_from_slice(&spec.base_offset.to_be_bytes());
    batch[PREFIX_BYTES..MAGIC_AT].copy_from_slice(&spec.leader_epoch.to_be_bytes());
    batch[MAGIC_AT] = 2;
    batch.extend(attributes.to_be_bytes());
    batch.extend(((spec.last_offset - spec.base_offset) as i32).to_be_bytes());
    batch.extend(base_timestamp.to_be_bytes());
    batch.extend(max_timestamp.unwrap_or(-1).to_be_bytes());
    batch.extend(spec.producer_id.to_be_bytes());
    batch.extend(epoch.to_be_bytes());
    batch.extend(i32::from(epoch).to_be_bytes());
    batch.extend((records.len() as u32).to_be_bytes());

    let mut body = Vec::new();
    for record in records {
        put_record(&mut body, record, spec.base_offset, base_timestamp);
    }
    codec.compress(&body, &mut batch).expect("a Vec takes every write");

    let length = (batch.len() - PREFIX_BYTES) as u32;
    batch[8..PREFIX_BYTES].copy_from_slice(&length.to_be_bytes());
    let checksum = crc_fast::crc32_iscsi(&batch[CHECKED_FROM..]);
    batch[MAGIC_AT + 1..CHECKED_FROM].copy_from_slice(&checksum.to_be_bytes());
    batch
}

/// The bytes for [`Record::headers`].
pub(crate) fn encode_headers<'a>(
    headers: impl ExactSizeIterator<Item = (&'a [u8], Option<&'a [u8]>)>,
) -> Vec<u8> {
    let mut encoded = Vec::new();
    if headers.len() > 0 {
        put_varint(&mut encoded, headers.len() as i64);
    }
    for (name, value) in headers {
        put_sized(&mut encoded, Some(name));
        put_sized(&mut encoded, value);
    }
    encoded
}

pub(super) fn put_record(
    out: &mut Vec<u8>,
    record: &Record<'_>,
    base_offset: Offset,
    base_timestamp: Millis,
) {
    let start = out.len();
    out.push(0);
    put_varint(out, record.timestamp.wrapping_sub(base_timestamp));
    put_varint(out, record.offset - base_offset);
    put_sized(out, record.key);
    put_sized(out, record.value);
    out.extend_from_slice(if record.headers.is_empty() { &[0] } else { record.headers });
    // The length goes in front, and its own size is known only now.
    let length = out.len() - start;
    put_varint(out, length as i64);
    out[start..].rotate_left(length);
}

fn put_sized(out: &mut Vec<u8>, field: Option<&[u8]>) {
    put_varint(out, field.map_or(-1, |bytes| bytes.len() as i64));
    out.extend_from_slice(field.unwrap_or_default());
}

fn put_varint(out: &mut Vec<u8>, number: i64) {
    let mut zigzag = (number << 1 ^ number >> 63) as u64;
    while zigzag >= 0x80 {
        out.push(zigzag as u8 | 0x80);
        zigzag >>= 7;
    }
    out.push(zigzag as u8);
}
