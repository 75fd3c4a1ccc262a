//! The v0 and v1 message sets of Kafka before 0.11, which old topics still hold.

use super::header::{LOG_APPEND_TIME, MAGIC_AT, PREFIX_BYTES, field, is_offset};
use super::{Batch, BatchError, Codec, Inflater, Record, Records, encode};

/// A v0 message with neither key nor value.
pub(super) const SMALLEST_LENGTH: i32 = 14;
/// Our own mark among a batch's attributes, in a bit that Kafka does not use.
pub(super) const IS_LEGACY: u16 = 1 << 15;

pub(super) fn header(bytes: &[u8]) -> Result<Batch<'_>, BatchError> {
    let offset = i64::from_be_bytes(field(bytes, 0));
    if !is_offset(offset) {
        return Err(BatchError::Offsets);
    }
    let magic = bytes[MAGIC_AT];
    let kept_bits = if magic == 0 { 7 } else { 7 | LOG_APPEND_TIME };
    Ok(Batch {
        bytes,
        base_offset: offset,
        last_offset: offset,
        max_timestamp: if magic == 0 { -1 } else { i64::from_be_bytes(field(bytes, MAGIC_AT + 2)) },
        producer_id: -1,
        count: 1,
        magic,
        attributes: u16::from(bytes[MAGIC_AT + 1]) & kept_bits | IS_LEGACY,
        base_timestamp: 0,
    })
}

pub(super) fn has_checksum(bytes: &[u8]) -> bool {
    crc_fast::crc32_iso_hdlc(&bytes[MAGIC_AT..]) == u32::from_be_bytes(field(bytes, PREFIX_BYTES))
}

/// Rewrites the messages as v2 records, which keeps the reader of those free of branches for old formats.
pub(super) fn records<'r>(batch: &Batch<'_>, inflater: &'r mut Inflater) -> Result<Records<'r>, BatchError> {
    let mut converted = std::mem::take(&mut inflater.converted);
    converted.clear();
    let outer = message(&mut &*batch.bytes).ok_or(BatchError::Records)?;
    let mut messages = Vec::new();
    match batch.codec()? {
        Codec::None => messages.push(outer),
        codec => {
            let mut inner = inflater.inflate(codec, outer.value.ok_or(BatchError::Records)?)?;
            while !inner.is_empty() {
                messages.push(message(&mut inner).ok_or(BatchError::Records)?);
            }
        }
    }
    // Inner v1 offsets are relative and inner v0 offsets absolute. Either way the wrapper has the last one.
    let shift = outer.offset - messages.last().ok_or(BatchError::Records)?.offset;
    for message in &messages {
        encode::put_record(&mut converted, &Record { offset: message.offset + shift, ..*message }, 0, 0);
    }
    let as_v2 = Batch { base_offset: 0, count: messages.len() as u32, ..*batch };
    inflater.converted = converted;
    Ok(Records::new(&as_v2, &inflater.converted))
}

fn message<'a>(bytes: &mut &'a [u8]) -> Option<Record<'a>> {
    let offset = Some(i64::from_be_bytes(take(bytes)?)).filter(|offset| is_offset(*offset))?;
    let mut body = sized(bytes)??;
    let [_, _, _, _, magic, _attributes] = take(&mut body)?;
    let timestamp = if magic == 0 { -1 } else { i64::from_be_bytes(take(&mut body)?) };
    Some(Record { offset, timestamp, key: sized(&mut body)?, value: sized(&mut body)?, headers: &[] })
}

fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    bytes.split_off(..N)?.first_chunk().copied()
}

fn sized<'a>(bytes: &mut &'a [u8]) -> Option<Option<&'a [u8]>> {
    match usize::try_from(i32::from_be_bytes(take(bytes)?)) {
        Ok(length) => bytes.split_off(..length).map(Some),
        Err(_) => Some(None),
    }
}
