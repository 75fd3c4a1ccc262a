//! Schema Registry framing: a zero, a four-byte schema id, then the body.
//!
//! Integers and length-prefixed keys start with zeros too, and there the "id" is part of the key. So a key
//! counts as framed only when its body reads as JSON, or starts as Avro or Protobuf would start a key.

use super::as_text;
use crate::kafka::cursor::unsigned_varint;

/// Registries count up from 1, or from 100,001 in Confluent Cloud.
const PLAUSIBLE_IDS: std::ops::Range<u32> = 1..1 << 20;

pub(super) struct Framed<'a> {
    pub schema_id: u32,
    pub body: Body<'a>,
}

pub(super) enum Body<'a> {
    /// JSON, or the text of a lone string field.
    Text(&'a [u8]),
    Binary(&'a [u8]),
}

impl<'a> Framed<'a> {
    pub fn parse(key: &'a [u8]) -> Option<Self> {
        let (id, body) = key.strip_prefix(&[0])?.split_first_chunk()?;
        let schema_id = u32::from_be_bytes(*id);
        if !PLAUSIBLE_IDS.contains(&schema_id) || key.len() == size_of::<i64>() {
            return None;
        }
        let body = match (body, leading_string(body)) {
            ([b'{', .., b'}'] | [b'[', .., b']'] | [b'"', .., b'"'], _) if as_text(body).is_some() => {
                Body::Text(body)
            }
            (_, Some((text, []))) => Body::Text(text),
            _ if starts_with_an_int(key) => return None,
            (_, Some(_)) => Body::Binary(body),
            // Twelve and sixteen bytes are more likely an int and a long, two longs or a UUID.
            _ if !matches!(key.len(), 12 | 16) && is_lone_number(body) => Body::Binary(body),
            _ => return None,
        };
        Some(Self { schema_id, body })
    }
}

/// Whether the first four bytes read better as a number, or as the length of the text that follows them.
fn starts_with_an_int(key: &[u8]) -> bool {
    let Some((int, rest)) = key.split_first_chunk() else { return false };
    let length = u32::from_be_bytes(*int) as usize;
    rest.first() == Some(&0) || as_text(rest).is_some() || rest.get(..length).and_then(as_text).is_some()
}

/// A string field at the start of a body, and the bytes after it.
fn leading_string(body: &[u8]) -> Option<(&[u8], &[u8])> {
    // Avro doubles the length, and may put a union's branch before it. Protobuf has a message index and a tag.
    [(&[][..], 2), (&[2], 2), (&[0, 0x0a], 1)].into_iter().find_map(|(lead, scale)| {
        let (length, rest) = body.strip_prefix(lead)?.split_first().filter(|(length, _)| **length < 0x80)?;
        let (text, rest) = rest.split_at_checked(usize::from(length / scale))?;
        // A lone letter with more after it is too easily chance.
        let convincing = length % scale == 0 && (rest.is_empty() || text.len() > 1);
        (convincing && as_text(text).is_some()).then_some((text, rest))
    })
}

fn is_lone_number(body: &[u8]) -> bool {
    let mut rest = body.strip_prefix(&[0, 0x08]).unwrap_or(body);
    unsigned_varint(&mut rest).is_some() && rest.is_empty()
}
