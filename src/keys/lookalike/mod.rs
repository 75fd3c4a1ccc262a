//! Keys that mean the same to people and differ to Kafka.

mod form;
mod framing;
#[cfg(test)]
mod tests;

use std::fmt;

pub(crate) use form::{Form, between};
use framing::{Body, Framed};

use super::canonical_json;
use super::decode::SchemaId;

/// Stands in for the schema id of a binary body, which must not equal an unframed key of the same bytes.
const ANY_SCHEMA: [u8; 5] = [0, 0xff, 0xff, 0xff, 0xff];

/// The form that look-alikes share. For most keys it is the key itself, found from its first and last byte.
///
/// No two keys of 2 or of 4 bytes share a form: they may be numbers whose bytes happen to spell padded text.
#[inline]
fn canonical<'a>(key: &'a [u8], scratch: &'a mut Vec<u8>) -> &'a [u8] {
    match key {
        [b'"', b'!'..=b'~', b'!'..=b'~', b'"'] => &key[1..3],
        [b'!'..=b'~', b' '..=b'~', b'!'..=b'~', b' '] => &key[..3],
        _ if may_be_number(key) => key,
        _ => search_form(key, scratch),
    }
}

/// Like [`canonical`], but it lets short keys meet too. Use it to search for given keys, and confirm each
/// match with [`difference`].
#[inline]
pub(crate) fn search_form<'a>(key: &'a [u8], scratch: &'a mut Vec<u8>) -> &'a [u8] {
    match key {
        [b'{' | b'[' | b'"' | b'\'', ..] => text_form(key, scratch),
        [b'!'..=b'~', .., b'!'..=b'~'] => key,
        _ => match Framed::parse(key).map(|framed| framed.body) {
            Some(Body::Text(text)) => text_form(text, scratch),
            Some(Body::Binary(body)) => {
                scratch.clear();
                scratch.extend(ANY_SCHEMA.iter().chain(body));
                scratch
            }
            None => text_form(key, scratch),
        },
    }
}

pub(super) fn may_be_number(key: &[u8]) -> bool {
    matches!(key.len(), 2 | 4)
}

fn text_form<'a>(key: &'a [u8], scratch: &'a mut Vec<u8>) -> &'a [u8] {
    let inner = unwrapped(key);
    // A JSON serializer that is handed a string escapes it as well as quoting it.
    if inner.len() < key.len()
        && inner.contains(&b'\\')
        && let Ok(unescaped) = serde_json::from_slice::<String>(trimmed(key))
    {
        if !write_json(unescaped.as_bytes(), scratch) {
            *scratch = unescaped.into_bytes();
        }
        return scratch;
    }
    if write_json(inner, scratch) { scratch } else { inner }
}

fn write_json(text: &[u8], out: &mut Vec<u8>) -> bool {
    matches!(text, [b'{', .., b'}'] | [b'[', .., b']']) && canonical_json::write(text, out).is_ok()
}

/// Without surrounding white space and one pair of quotes, if it is text.
fn unwrapped(key: &[u8]) -> &[u8] {
    match trimmed(key) {
        [b'"', inner @ .., b'"'] | [b'\'', inner @ .., b'\''] if as_text(inner).is_some() => trimmed(inner),
        bare => bare,
    }
}

fn trimmed(key: &[u8]) -> &[u8] {
    if matches!(key, [b'!'..=b'~', .., b'!'..=b'~']) {
        return key;
    }
    let text = as_text(key).map(|text| text.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}'));
    text.filter(|text| !text.is_empty()).map_or(key, str::as_bytes)
}

fn as_text(bytes: &[u8]) -> Option<&str> {
    let is_binary = |c: char| c.is_control() && !matches!(c, '\t' | '\n' | '\r');
    str::from_utf8(bytes).ok().filter(|text| !text.is_empty() && !text.contains(is_binary))
}

/// The outermost way in which two look-alikes differ.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Difference {
    /// The two schema ids; `None` for a key without the prefix.
    SchemaId(Option<SchemaId>, Option<SchemaId>),
    Quotes,
    WhiteSpace,
    JsonLayout,
    /// Of a UUID or an e-mail address.
    LetterCase,
    Normalization,
    LeadingZeros,
    Format,
}

/// Completes "the keys differ in".
impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::SchemaId(Some(a), Some(b)) => write!(f, "the schema id prefix ({a} and {b})"),
            Self::SchemaId(Some(id), None) | Self::SchemaId(None, Some(id)) => {
                write!(f, "a schema id prefix ({id})")
            }
            Self::SchemaId(None, None) | Self::Format => f.write_str("the serializer's format"),
            Self::LetterCase => f.write_str("letter case"),
            Self::Normalization => f.write_str("Unicode normalization"),
            Self::LeadingZeros => f.write_str("leading or trailing zeros"),
            Self::Quotes => f.write_str("quotes"),
            Self::WhiteSpace => f.write_str("surrounding white space"),
            Self::JsonLayout => f.write_str("JSON field order or spacing"),
        }
    }
}

/// `None` when the keys are equal, or are no look-alikes.
pub(crate) fn difference(a: &[u8], b: &[u8]) -> Option<Difference> {
    let both_numbers = a.len() == b.len() && may_be_number(a);
    if a == b || both_numbers || search_form(a, &mut Vec::new()) != search_form(b, &mut Vec::new()) {
        return None;
    }
    let [(a_id, a), (b_id, b)] = [a, b].map(|key| match Framed::parse(key) {
        Some(Framed { schema_id, body: Body::Text(body) | Body::Binary(body) }) => {
            (Some(SchemaId::Number(schema_id.into())), body)
        }
        None => (None, key),
    });
    let quote = |key| trimmed(key).first().filter(|_| unwrapped(key) != trimmed(key));
    Some(if a_id != b_id {
        Difference::SchemaId(a_id, b_id)
    } else if quote(a) != quote(b) {
        Difference::Quotes
    } else if unwrapped(a) == unwrapped(b) {
        Difference::WhiteSpace
    } else {
        Difference::JsonLayout
    })
}

/// For a listed id and a key's, whose fingerprints are equal.
pub(super) fn from_listed(listed: &[u8], id: &[u8]) -> Option<Difference> {
    let [ours, theirs] = [listed, id].map(|key| search_form(key, &mut Vec::new()).to_vec());
    match ours == theirs {
        true => difference(listed, id),
        false => super::id::spelling_difference(&ours, &theirs).or(Some(Difference::Format)),
    }
}
