//! Takes keys and values apart, in layers: what Kafka Streams puts around them, a schema's framing, Connect's
//! envelope, and then JSON, Avro, Protobuf, a number, a UUID or text. A reading must account for every byte.
//!
//! `00 00000007 54 0000018bcfe56800 00000000` is a window that starts in November 2023, of a key with schema 7,
//! whose Avro record is `{"id":42}`.

mod avro;
mod connect;
mod data;
mod decoded;
mod frame;
mod guess;
mod habits;
mod logical;
mod protobuf;
mod streams;
#[cfg(test)]
pub(crate) mod tests;

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use enum_map::{Enum, EnumMap};
use parking_lot::RwLock;

pub(crate) use self::avro::AvroSchema;
pub(crate) use self::data::Data;
pub(crate) use self::decoded::{Decoded, Format, Layers, Undecodable};
use self::frame::Frame;
pub(crate) use self::frame::SchemaId;
use self::habits::Habits;
pub(crate) use self::protobuf::ProtobufSchema;
use self::streams::Store;
pub(crate) use self::streams::Window;
use crate::kafka::batch::{self, Record};
use crate::kafka::internal::{GroupKey, OFFSETS_TOPIC, TRANSACTIONS_TOPIC, transactional_id};

const DEEPEST: usize = 64;
const LARGEST_KEY: usize = 64 << 10;
const LARGEST_VALUE: usize = 16 << 20;
/// Binary keys can look as if each had a schema of its own, and must not flood the registry.
const MOST_FAILED_SCHEMAS: usize = 20;

type Reading = Result<Decoded, Undecodable>;

#[derive(Debug)]
pub(crate) enum Schema {
    Avro(AvroSchema),
    Protobuf(ProtobufSchema),
    /// The payload is JSON, and needs no schema.
    Json,
}

/// A schema registry.
pub(crate) trait Schemas: std::fmt::Debug + Send + Sync {
    /// The subject picks the context in which the id counts. An error says why there is no schema.
    fn get(&self, id: SchemaId, subject: &str) -> Result<Arc<Schema>, Arc<str>>;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Enum)]
enum Side {
    Key,
    Value,
}

/// Shows some of a topic's records to a visitor.
pub(crate) type Sample<'a> = Box<dyn Fn(&mut dyn FnMut(&Record<'_>)) + Send + Sync + 'a>;
type KnownSchemas = HashMap<(Side, SchemaId), Result<Arc<Schema>, Arc<str>>>;

/// For one topic. It does no I/O itself, and asks the registry and the sample only when some bytes need them.
pub(crate) struct Decoder<'a> {
    topic: String,
    store: Option<Store>,
    registry: Option<Arc<dyn Schemas>>,
    known: RwLock<KnownSchemas>,
    sample: Sample<'a>,
    habits: OnceLock<EnumMap<Side, Habits>>,
    first_failure: OnceLock<Undecodable>,
}

impl<'a> Decoder<'a> {
    pub fn new(topic: &str, registry: Option<Arc<dyn Schemas>>, sample: Sample<'a>) -> Self {
        let (store, known, habits) = (Store::of(topic), RwLock::default(), OnceLock::new());
        Self {
            topic: topic.to_owned(),
            store,
            registry,
            known,
            sample,
            habits,
            first_failure: OnceLock::new(),
        }
    }

    /// With nothing to go by but the bytes and the topic's name.
    pub fn of_bytes(topic: &str) -> Self {
        Self::new(topic, None, Box::new(|_| ()))
    }

    /// Whether a key is surely just text. Most are, and they need not be taken apart.
    #[inline]
    pub fn is_plain_key(&self, key: &[u8], headers: &[u8]) -> bool {
        is_ascii_text(key)
            && !matches!(key, [b'{' | b'[' | b' ', ..] | [b'S', b't', b'r', b'u', b'c', b't', b'{', ..])
            && (headers.is_empty() || Frame::in_headers(Side::Key, key, headers).is_none())
            && self.usual_frame(Side::Key, key).is_none()
    }

    pub fn key(&self, key: &[u8], headers: &[u8]) -> Reading {
        self.typed_key(key, headers).map(Decoded::without_types)
    }

    /// With the logical types of its schema.
    pub fn typed_key(&self, key: &[u8], headers: &[u8]) -> Reading {
        self.wrapped_key(key, headers).inspect_err(|why| _ = self.first_failure.get_or_init(|| why.clone()))
    }

    /// Of the keys so far.
    pub fn first_failure(&self) -> Option<&Undecodable> {
        self.first_failure.get()
    }

    fn wrapped_key(&self, key: &[u8], headers: &[u8]) -> Reading {
        let internal = match &*self.topic {
            OFFSETS_TOPIC => GroupKey::parse(key).map(|key| key.describe()),
            TRANSACTIONS_TOPIC => transactional_id(key).map(|id| format!("transactional id {id}")),
            _ => None,
        };
        if let Some(described) = internal {
            return Ok(Decoded::new(Data::Text(described), Format::Text));
        }
        if key.len() > LARGEST_KEY {
            return Err(Undecodable::TooLarge(LARGEST_KEY));
        }
        if let Some(parts) = self.store.and_then(|store| store.combined_key(key)) {
            let [foreign, primary] = parts.map(|part| self.unwrapped(Side::Key, part, &[]));
            let fields = vec![("foreign_key".into(), foreign?.data), ("primary_key".into(), primary?.data)];
            return Ok(Decoded::new(Data::Record(fields), Format::ForeignKey));
        }
        let Some((inner, window)) = Window::around_in(self.store, key) else {
            return self.unwrapped(Side::Key, key, headers);
        };
        // A key whose own last field is a time fits its schema as a whole, and not in part.
        let windowed = self.unwrapped(Side::Key, inner, headers).map(|inner| inner.within(window));
        windowed.or_else(|why| self.unwrapped(Side::Key, key, headers).map_err(|_| why))
    }

    /// The bytes that the application wrote, where Kafka Streams has put a window around them.
    pub fn without_window<'k>(&self, key: &'k [u8]) -> Option<&'k [u8]> {
        Window::around_in(self.store, key).map(|(inner, _)| inner)
    }

    /// The same for a caller that does not know the topic. It can take a schema id for an outer join's time.
    pub fn within_any_window(key: &[u8]) -> Option<&[u8]> {
        Window::around(key).map(|(inner, _)| inner)
    }

    /// Whether binary bytes have no prefix, in a topic whose keys do.
    pub fn lacks_usual_prefix(&self, key: &[u8]) -> bool {
        Frame::in_prefix(key).is_none() && self.usual_frame(Side::Key, key).is_some()
    }

    pub fn value(&self, value: &[u8], headers: &[u8]) -> Reading {
        self.typed_value(value, headers).map(Decoded::without_types)
    }

    pub fn typed_value(&self, value: &[u8], headers: &[u8]) -> Reading {
        if value.len() > LARGEST_VALUE {
            return Err(Undecodable::TooLarge(LARGEST_VALUE));
        }
        let Some(parts) = self.store.and_then(|store| store.contents(value)) else {
            return self.unwrapped(Side::Value, value, headers);
        };
        let parts = parts.into_iter().filter(|part| !part.is_empty());
        let parts = parts.map(|part| Ok(self.unwrapped(Side::Value, part, headers)?.data));
        Ok(Decoded::new(Data::List(parts.collect::<Result<_, _>>()?), Format::Binary))
    }

    /// Each header but those that name a schema.
    pub fn headers(headers: &[u8]) -> impl Iterator<Item = (String, Data)> {
        batch::headers(headers).filter(|(name, _)| !Frame::is_header(name)).filter_map(|(name, value)| {
            let data =
                unframed(value?).map_or(Data::Bytes(value?.to_vec()), |decoded| decoded.without_types().data);
            Some((String::from_utf8_lossy(name).into_owned(), data))
        })
    }

    fn unwrapped(&self, side: Side, bytes: &[u8], headers: &[u8]) -> Reading {
        if let Some(frame) = Frame::in_headers(side, bytes, headers) {
            return self.framed(side, &frame);
        }
        match Frame::in_prefix(bytes) {
            Some(frame) if bytes.len() == size_of::<i64>() => self.long_or_framed(side, &frame, bytes),
            Some(frame) => self.framed(side, &frame),
            None => self.without_prefix(side, bytes).map_or_else(|| unframed(bytes), Ok),
        }
    }

    /// A framed number is 8 bytes long for ids from 8,192 to 1,048,575 in Avro, and from 1 to 127 in Protobuf.
    fn long_or_framed(&self, side: Side, frame: &Frame<'_>, bytes: &[u8]) -> Reading {
        match (self.habits(side).eight_bytes_are_framed(), unframed(bytes)?) {
            (Some(false), long) => Ok(long),
            (Some(true), _) => self.framed(side, frame),
            (None, long) => {
                self.framed(side, frame).map(|framed| Decoded { other_reading: Some(long.data), ..framed })
            }
        }
    }

    /// In a topic of framed keys, a key without the prefix or the header may be just the payload.
    fn without_prefix(&self, side: Side, bytes: &[u8]) -> Option<Decoded> {
        let usual = self.usual_frame(side, bytes)?;
        let mut decoded = self.framed(side, &Frame { payload: bytes.into(), ..usual.clone() }).ok()?;
        decoded.layers.schema = None;
        decoded.other_reading = unframed(bytes).ok().map(|other| other.data);
        Some(decoded)
    }

    #[inline]
    fn usual_frame(&self, side: Side, bytes: &[u8]) -> Option<&Frame<'static>> {
        // A small number or the length of a string can be a printable character.
        let may_be_payload = match bytes {
            [] | [b'{' | b'[', _, ..] => false,
            [first, rest @ ..] => {
                rest.is_empty()
                    || (first % 2 == 0 && usize::from(first / 2) <= rest.len())
                    || !is_ascii_text(bytes)
            }
        };
        may_be_payload.then(|| self.habits(side).usual_frame.as_ref())?
    }

    fn framed(&self, side: Side, frame: &Frame<'_>) -> Reading {
        let Frame { id, message, payload, is_in_header } = frame;
        let json = || as_text(payload).and_then(json);
        let mut decoded = match (&self.registry, id) {
            _ if let [b'{', .., b'}'] = payload[..]
                && let Some(json) = json() =>
            {
                json?
            }
            (None, _) | (_, SchemaId::Glue(_)) => match payload[..] {
                [b'[', .., b']'] | [b'"', .., b'"'] if let Some(json) = json() => json?,
                _ => guess::lone_value(frame).ok_or(Undecodable::NoSchema(*id))?,
            },
            (Some(registry), _) => {
                let decoded = match &*self.schema(&**registry, side, *id)? {
                    Schema::Avro(schema) => schema.read(payload).map(|data| Decoded::new(data, Format::Avro)),
                    Schema::Protobuf(schema) => {
                        schema.read(message, payload).map(|data| Decoded::new(data, Format::Protobuf))
                    }
                    Schema::Json => json().transpose()?,
                };
                decoded.ok_or(Undecodable::Misfit(*id))?
            }
        };
        decoded.layers.schema = (!is_in_header).then_some(*id);
        decoded.layers.has_schema_header = *is_in_header;
        Ok(decoded)
    }

    fn schema(&self, registry: &dyn Schemas, side: Side, id: SchemaId) -> Result<Arc<Schema>, Undecodable> {
        let known = self.known.read().get(&(side, id)).cloned();
        let schema = known.unwrap_or_else(|| {
            let mut known = self.known.write();
            if known.values().filter(|schema| schema.is_err()).count() >= MOST_FAILED_SCHEMAS {
                return Err(
                    format!("the registry has failed on {MOST_FAILED_SCHEMAS} ids of this topic").into()
                );
            }
            let subject = format!("{}-{}", self.topic, if side == Side::Key { "key" } else { "value" });
            known.entry((side, id)).or_insert_with(|| registry.get(id, &subject)).clone()
        });
        schema.map_err(|why| Undecodable::Registry(id, why))
    }

    fn habits(&self, side: Side) -> &Habits {
        &self.habits.get_or_init(|| Habits::of(&self.sample, self.store))[side]
    }
}

fn unframed(bytes: &[u8]) -> Reading {
    if let Some(text) = as_text(bytes) {
        let structured = match text.trim_ascii_start().as_bytes() {
            [b'{' | b'[', ..] => json(text),
            _ => connect::flat_struct(text).map(|data| Ok(Decoded::new(data, Format::Struct))),
        };
        return structured.unwrap_or_else(|| Ok(Decoded::new(Data::Text(text.to_owned()), Format::Text)));
    }
    let signed = || {
        Data::number(bytes.iter().fold(i64::from(bytes[0] as i8 >> 7), |n, byte| n << 8 | i64::from(*byte)))
    };
    // Some writers leave Avro and Protobuf without any framing.
    let number =
        |format| Ok(Decoded { other_reading: guess::unframed(bytes), ..Decoded::new(signed(), format) });
    match bytes.len() {
        2 => number(Format::Short),
        4 => number(Format::Int),
        8 => number(Format::Long),
        _ => {
            let uuid = bytes.try_into().ok().and_then(frame::uuid).ok_or(Undecodable::Binary)?;
            Ok(Decoded::new(Data::Text(uuid.to_string()), Format::Uuid))
        }
    }
}

/// `None` for text that is not JSON.
fn json(text: &str) -> Option<Reading> {
    let Some(data) = Data::of_json(text)? else { return Some(Err(Undecodable::TooDeep(DEEPEST))) };
    let payload = connect::open_envelope(&data);
    let format = if payload.is_some() { Format::ConnectEnvelope } else { Format::Json };
    Some(Ok(Decoded::new(payload.unwrap_or(data), format)))
}

#[inline]
fn is_ascii_text(bytes: &[u8]) -> bool {
    bytes.iter().fold(true, |is_text, byte| is_text & (b' '..0x7f).contains(byte))
}

pub(crate) fn as_text(bytes: &[u8]) -> Option<&str> {
    let text = str::from_utf8(bytes).ok()?;
    (is_ascii_text(bytes) || !text.contains(|c: char| c.is_control() && !matches!(c, '\t' | '\n' | '\r')))
        .then_some(text)
}
