//! Keys as people read them: first what a key holds, and then how it is written. `explain` takes that back.

use super::decode::{Data, Decoded, Decoder, Format, Layers, as_text};
use crate::text;

/// Longer text is cut, so that one key cannot flood a report.
const LONGEST: usize = 200;

/// Safe for a terminal. It has only the bytes and the topic's name to go by.
pub(crate) fn display(topic: &str, key: &[u8]) -> String {
    ShownKey::of(&Decoder::of_bytes(topic), key, &[]).text
}

pub(crate) fn display_value(bytes: &[u8]) -> String {
    of_reading(&bytes[..bytes.len().min(64 << 10)], None)
}

/// A key, as far as its topic's decoder could take it apart.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct ShownKey {
    /// Safe for a terminal.
    pub text: String,
    pub layers: Layers,
}

impl ShownKey {
    pub fn of(decoder: &Decoder<'_>, key: &[u8], headers: &[u8]) -> Self {
        let decoded = decoder.key(key, headers).ok();
        let undecoded = Layers {
            format: if as_text(key).is_some() { Format::Text } else { Format::Binary },
            ..Layers::default()
        };
        Self { text: of_reading(key, decoded.as_ref()), layers: decoded.map_or(undecoded, |one| one.layers) }
    }
}

pub(super) fn of_reading(key: &[u8], decoded: Option<&Decoded>) -> String {
    let Some(Decoded { data, layers, .. }) = decoded else {
        return shorten(&as_text(key).map_or_else(|| format!("0x{}", text::hex(key)), quoted_if_padded));
    };
    let is_text = layers.schema.is_none()
        && !layers.has_schema_header
        && matches!(layers.format, Format::Text | Format::Json | Format::Struct);
    let own_text = as_text(layers.window.and(Decoder::within_any_window(key)).unwrap_or(key));
    let held = match (data, own_text) {
        (_, Some(text)) if is_text => quoted_if_padded(text),
        (Data::Text(text), _) => quoted_if_padded(text),
        _ => data.to_string(),
    };
    let written = (!is_text).then(|| format!(" ({})", layers.describe()));
    let window = layers.window.map(|window| format!(" {}", window.describe()));
    [Some(shorten(&held)), written, window].into_iter().flatten().collect()
}

/// Quotes show where white space starts and ends.
fn quoted_if_padded(text: &str) -> String {
    if text.is_empty() || text.trim() != text { format!("\"{text}\"") } else { text.to_owned() }
}

fn shorten(shown: &str) -> String {
    match shown.char_indices().nth(LONGEST) {
        Some((cut, _)) => format!("{}...", text::printable(&shown[..cut])),
        None => text::printable(shown).into_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kafka::internal::{OFFSETS_TOPIC, TRANSACTIONS_TOPIC};

    #[test]
    fn keys_are_decoded_where_that_is_safe() {
        let start = 1_700_000_000_000_i64.to_be_bytes();
        let window = [b"alice", &start[..], &[0; 4]].concat();
        let session = [b"alice", &1_700_000_060_000_i64.to_be_bytes()[..], &start].concat();
        let cases: [(&str, &[u8], &str); 15] = [
            ("t", b"alice", "alice"),
            ("t", b"", r#""""#),
            ("t", b"bob\n", r#""bob\n""#),
            ("t", b"\x1b[2Jx", "0x1b5b324a78"),
            ("t", "a\u{202e}".as_bytes(), r"a\u{202e}"),
            ("t", b"\0\0\0\0\x07{\"id\":1}", r#"{"id":1} (JSON, schema 7)"#),
            ("t", b"\0\0\0\0\x012", "25 (Avro, schema 1)"),
            ("t", br#"{"schema":{"type":"struct"},"payload":{"id":42}}"#, r#"{"id":42} (Connect envelope)"#),
            ("t", &42_i64.to_be_bytes(), "42 (long)"),
            ("app-store-changelog", &window, "alice in window 2023-11-14T22:13:20Z"),
            (
                "app-store-changelog",
                &session,
                "alice in session 2023-11-14T22:13:20Z to 2023-11-14T22:14:20Z",
            ),
            (OFFSETS_TOPIC, b"\0\x01\0\x02g1\0\x02in\0\0\0\x03", "commit of group g1 in in-3"),
            (OFFSETS_TOPIC, b"\0\x02\0\x02g1", "state of group g1"),
            (OFFSETS_TOPIC, b"\x7f\x02\xff", "0x7f02ff"),
            (TRANSACTIONS_TOPIC, b"\0\0\0\x02tx", "transactional id tx"),
        ];
        for (topic, key, shown) in cases {
            assert_eq!(display(topic, key), shown);
        }
        assert_eq!(display("t", &[b'a'; 5_000]).len(), LONGEST + 3);
    }
}
