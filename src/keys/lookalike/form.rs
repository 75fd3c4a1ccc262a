//! The form that all look-alikes in a topic share, whatever they are written in.

use super::{ANY_SCHEMA, Difference, canonical};
use crate::keys::decode::{Data, Decoder, Format, Layers};
use crate::keys::{KeyHash, id};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Form {
    pub group: KeyHash,
    /// A hash of the name of the key's only field, or 0 where it has none. `{"id":42}` and `{"order":42}` are no
    /// look-alikes, although either is one of `42`.
    pub field: u32,
}

impl Form {
    #[inline]
    pub fn of(
        decoder: &Decoder<'_>,
        key: &[u8],
        headers: &[u8],
        hash: KeyHash,
        scratch: &mut Vec<u8>,
    ) -> Self {
        // A JSON serializer that is handed JSON text writes it as a string.
        if key.starts_with(b"\"{")
            && let Ok(inner) = serde_json::from_slice::<String>(key)
        {
            return Self::of(decoder, inner.as_bytes(), headers, KeyHash::of(inner.as_bytes()), scratch);
        }
        let mut of_bytes = |bytes: &[u8]| {
            let form = id::without_spelling(canonical(bytes, scratch));
            if *form == *key { hash } else { KeyHash::of(&form) }
        };
        if decoder.is_plain_key(key, headers) {
            return Self { group: of_bytes(key), field: 0 };
        }
        let decoded = match decoder.key(key, headers) {
            Ok(decoded) => decoded,
            // Without its schema, a payload still equals the same payload behind a prefix.
            Err(_) if decoder.lacks_usual_prefix(key) => {
                return Self { group: KeyHash::of(&[&ANY_SCHEMA, key].concat()), field: 0 };
            }
            Err(_) => return Self { group: of_bytes(key), field: 0 },
        };
        let (name, group) = match decoded.data.sole() {
            // Among ints, those that spell "1234" are no look-alikes of the number 1234.
            _ if matches!(decoded.layers.format, Format::Short | Format::Int) => ("", hash),
            // Nor are longs whose last bytes happen to spell a short Avro string.
            Some(("", Data::Text(_))) if key.len() == 8 && decoded.other_reading.is_some() => ("", hash),
            Some((name, Data::Number(id) | Data::Text(id))) => (name, of_bytes(id.as_bytes())),
            _ => ("", of_bytes(decoded.data.to_string().as_bytes())),
        };
        let in_window = |window| KeyHash::of(format!("{group:?}{window:?}").as_bytes());
        let field = if name.is_empty() { 0 } else { KeyHash::of(name.as_bytes()).short() as u32 | 1 };
        Self { group: decoded.layers.window.map_or(group, in_window), field }
    }

    pub fn is_like(self, other: Self) -> bool {
        self.group == other.group && (self.field == other.field || self.field == 0 || other.field == 0)
    }
}

/// How two keys of one form differ.
pub(crate) fn between(a: (&[u8], Layers), b: (&[u8], Layers)) -> Difference {
    match (a.1, b.1) {
        (ours, theirs) if ours.schema != theirs.schema => Difference::SchemaId(ours.schema, theirs.schema),
        _ if let Some(difference) = super::difference(a.0, b.0) => difference,
        (ours, theirs) if ours.format != theirs.format => Difference::Format,
        _ => id::spelling_difference(a.0, b.0).unwrap_or(Difference::Format),
    }
}
