//! How serializers say which schema a key or a value has.
//!
//! | Writer              | Bytes before the payload, or the header                                  |
//! |---------------------|--------------------------------------------------------------------------|
//! | Confluent, Apicurio | `00` and an id of 4 bytes, or `01` and a GUID                            |
//! | Confluent 8         | The same in the header `__key_schema_id` or `__value_schema_id`          |
//! | Apicurio 2          | `00` and an id of 8 bytes, or that id in `apicurio.key.globalId`         |
//! | AWS Glue            | `03`, then `00` or, for a payload that zlib has packed, `05`, and a UUID |

use std::borrow::Cow;
use std::fmt;
use std::io::Read;

use uuid::Uuid;

use super::{LARGEST_VALUE, Side};
use crate::kafka::batch;

/// Registries count up from 1, or from 100,001 in Confluent Cloud.
const PLAUSIBLE_IDS: std::ops::Range<u64> = 1..1 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum SchemaId {
    Number(u64),
    Guid(Uuid),
    Glue(Uuid),
}

impl SchemaId {
    /// What passes for a GUID may be most of a binary key, which a message must not give away.
    pub(super) fn abbreviated(self) -> String {
        match self {
            Self::Number(id) => id.to_string(),
            Self::Guid(id) | Self::Glue(id) => format!("{}...", &id.to_string()[..6]),
        }
    }
}

impl fmt::Display for SchemaId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(id) => id.fmt(f),
            Self::Guid(id) | Self::Glue(id) => id.fmt(f),
        }
    }
}

/// Which of a Protobuf schema's messages a payload is.
#[derive(Debug, Clone)]
pub(super) enum MessageType {
    BeforePayload,
    Indexes(Vec<u8>),
    Named(String),
}

#[derive(Debug, Clone)]
pub(super) struct Frame<'a> {
    pub id: SchemaId,
    pub message: MessageType,
    pub payload: Cow<'a, [u8]>,
    pub is_in_header: bool,
}

impl<'a> Frame<'a> {
    /// As in Confluent's reader, the last header wins, and any header beats a prefix.
    pub fn in_headers(side: Side, bytes: &'a [u8], headers: &[u8]) -> Option<Self> {
        let (confluent, apicurio): (&[u8], &[u8]) = match side {
            Side::Key => (b"__key_schema_id", b"apicurio.key."),
            Side::Value => (b"__value_schema_id", b"apicurio.value."),
        };
        let (mut id, mut message) = (None, MessageType::Indexes(Vec::new()));
        for (name, value) in batch::headers(headers).filter_map(|(name, value)| Some((name, value?))) {
            match name.strip_prefix(apicurio) {
                Some(b"globalId" | b"contentId") => id = number(value),
                Some(b"msgType") => message = MessageType::Named(String::from_utf8_lossy(value).into_owned()),
                None if name == confluent => {
                    let (own, indexes) = confluent_id(value)?;
                    (id, message) = (Some(own), MessageType::Indexes(indexes.to_vec()));
                }
                _ => {}
            }
        }
        Some(Self { id: id?, message, payload: bytes.into(), is_in_header: true })
    }

    pub fn in_prefix(bytes: &'a [u8]) -> Option<Self> {
        let (id, payload) = match bytes {
            [0, 0, 0, 0, 0, _, _, _, _, payload @ ..] => (number(&bytes[1..9])?, payload.into()),
            [3, packing @ (0 | 5), rest @ ..] => {
                let (id, payload) = rest.split_first_chunk()?;
                let payload = if *packing == 0 { payload.into() } else { unpack(payload)?.into() };
                (SchemaId::Glue(uuid(id)?), payload)
            }
            _ => confluent_id(bytes).map(|(id, payload)| (id, payload.into()))?,
        };
        Some(Self { id, message: MessageType::BeforePayload, payload, is_in_header: false })
    }

    /// Whether a header only names a schema.
    pub fn is_header(name: &[u8]) -> bool {
        name.starts_with(b"apicurio.") || matches!(name, b"__key_schema_id" | b"__value_schema_id")
    }
}

fn confluent_id(bytes: &[u8]) -> Option<(SchemaId, &[u8])> {
    match bytes.split_first()? {
        (0, rest) => Some((number(rest.get(..4)?)?, &rest[4..])),
        (1, rest) => {
            rest.split_first_chunk().map(|(guid, rest)| (SchemaId::Guid(Uuid::from_bytes(*guid)), rest))
        }
        _ => None,
    }
}

fn number(big_endian: &[u8]) -> Option<SchemaId> {
    let id = big_endian.iter().fold(0, |id, byte| id << 8 | u64::from(*byte));
    PLAUSIBLE_IDS.contains(&id).then_some(SchemaId::Number(id))
}

/// Two longs or a digest are 16 bytes too, and seldom have the version and the variant of a UUID.
pub(super) fn uuid(bytes: &[u8; 16]) -> Option<Uuid> {
    let uuid = Uuid::from_bytes(*bytes);
    ((1..=8).contains(&uuid.get_version_num()) && uuid.get_variant() == uuid::Variant::RFC4122)
        .then_some(uuid)
}

fn unpack(packed: &[u8]) -> Option<Vec<u8>> {
    let mut payload = Vec::new();
    flate2::read::ZlibDecoder::new(packed).take(LARGEST_VALUE as u64 + 1).read_to_end(&mut payload).ok()?;
    (payload.len() <= LARGEST_VALUE).then_some(payload)
}
