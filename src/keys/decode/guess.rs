//! What a framed payload holds, where the bytes show it without a schema: one string, or one whole number.

use super::frame::{Frame, MessageType, SchemaId};
use super::{Data, Decoded, Format, as_text};
use crate::kafka::cursor::{unsigned_varint, varint};

const CONFLUENT_CLOUD_IDS: std::ops::Range<u64> = 100_001..120_000;

/// Each reading accounts for every byte.
pub(super) fn lone_value(frame: &Frame<'_>) -> Option<Decoded> {
    let payload = Some(&frame.payload[..]).filter(|_| !may_start_with_an_int(frame))?;
    let message = match (&frame.message, frame.id) {
        (MessageType::BeforePayload, SchemaId::Glue(_)) => payload.get(1..),
        (MessageType::BeforePayload, _) => payload.strip_prefix(&[0]),
        _ => Some(payload),
    };
    let avro = || avro(payload).map(|data| Decoded::new(data, Format::Avro));
    avro().or_else(|| protobuf(message?))
}

pub(super) fn unframed(bytes: &[u8]) -> Option<Data> {
    avro(bytes).or_else(|| Some(protobuf(bytes)?.data))
}

fn avro(payload: &[u8]) -> Option<Data> {
    let string = |mut rest: &[u8]| {
        let length = usize::try_from(varint(&mut rest)?).ok()?;
        as_text(rest)
            .filter(|text| length > 0 && text.len() == length)
            .map(|text| Data::Text(text.to_owned()))
    };
    let mut rest = payload;
    let number = varint(&mut rest).filter(|_| rest.is_empty()).map(Data::number);
    // A field that may be null has the branch of its union first.
    number.or_else(|| string(payload)).or_else(|| string(payload.strip_prefix(&[2])?))
}

fn protobuf(message: &[u8]) -> Option<Decoded> {
    let (tag, mut rest) = message.split_first()?;
    let number = unsigned_varint(&mut rest)?;
    match tag {
        0x08 if rest.is_empty() => Some(Decoded::new(Data::number(number as i64), Format::Protobuf)),
        0x0a if rest.len() as u64 == number => {
            Some(Decoded::new(Data::Text(as_text(rest)?.to_owned()), Format::Protobuf))
        }
        _ => None,
    }
}

/// An int and then a short or some text start with zeros too, and there the "id" is part of the key.
fn may_start_with_an_int(frame: &Frame<'_>) -> bool {
    let (SchemaId::Number(id @ 256..), MessageType::BeforePayload) = (frame.id, &frame.message) else {
        return false;
    };
    let rest = [&[id as u8], &frame.payload[..]].concat();
    !CONFLUENT_CLOUD_IDS.contains(&id) && (rest[0] == 0 || as_text(&rest).is_some())
}
