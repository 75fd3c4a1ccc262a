//! Keys as people read them. A decoding is used only where it accounts for every byte.

use crate::kafka::internal::{GroupKey, OFFSETS_TOPIC, TRANSACTIONS_TOPIC, transactional_id};
use crate::{Millis, text};

/// Longer text is cut, so that one key cannot flood a report.
const LONGEST: usize = 120;
/// The years 2001 to 2096. Eight bytes outside this range are not taken for a time.
const PLAUSIBLE_TIMES: std::ops::Range<Millis> = 1_000_000_000_000..4_000_000_000_000;

/// Safe for a terminal. The topic's name says which decodings are worth trying.
pub(crate) fn display(topic: &str, key: &[u8]) -> String {
    let decoded = match topic {
        OFFSETS_TOPIC => GroupKey::parse(key).map(|key| key.describe()),
        TRANSACTIONS_TOPIC => transactional_id(key).map(|id| format!("transactional id {id}")),
        _ if topic.ends_with("-changelog") && as_text(key).is_none() => windowed(key),
        _ => None,
    };
    decoded.map_or_else(|| display_value(key), |decoded| shorten(&decoded))
}

pub(crate) fn display_value(bytes: &[u8]) -> String {
    shorten(&plain(&bytes[..bytes.len().min(64 << 10)]))
}

fn plain(bytes: &[u8]) -> String {
    match (as_text(bytes), bytes) {
        // Quotes show where white space starts and ends.
        (Some(text), _) if text.is_empty() || text.trim() != text => format!("\"{text}\""),
        (Some(text), _) => text.to_owned(),
        // Schema ids are small, which tells them from most other keys that start with a zero. Eight bytes
        // are more likely a long.
        (None, [0, 0, a, b, c, rest @ ..])
            if !rest.is_empty() && bytes.len() != 8 && [*a, *b, *c] != [0; 3] =>
        {
            let body = as_text(rest).map_or_else(|| format!("0x{}", text::hex(rest)), str::to_owned);
            format!("schema {}: {body}", u32::from_be_bytes([0, *a, *b, *c]))
        }
        (None, _) => format!("0x{}", text::hex(bytes)),
    }
}

fn as_text(bytes: &[u8]) -> Option<&str> {
    str::from_utf8(bytes).ok().filter(|text| !text.chars().any(|c| c.is_control() && !c.is_whitespace()))
}

/// Kafka Streams appends a session's end and start, a window's start and a sequence number, or just a start.
fn windowed(key: &[u8]) -> Option<String> {
    let time_from_end = |from_end: usize| {
        let (inner, rest) = key.split_at(key.len().checked_sub(from_end)?);
        let time = Millis::from_be_bytes(*rest.first_chunk()?);
        PLAUSIBLE_TIMES.contains(&time).then(|| (inner, text::instant(time)))
    };
    if let (Some((inner, end)), Some((_, start))) = (time_from_end(16), time_from_end(8)) {
        return Some(format!("{} in session {start} to {end}", plain(inner)));
    }
    let (inner, start) =
        time_from_end(12).or_else(|| time_from_end(8)).filter(|(inner, _)| !inner.is_empty())?;
    Some(format!("{} in window {start}", plain(inner)))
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

    #[test]
    fn keys_are_decoded_where_that_is_safe() {
        let start = 1_700_000_000_000_i64.to_be_bytes();
        let window = [b"alice", &start[..], &[0; 4]].concat();
        let session = [b"alice", &1_700_000_060_000_i64.to_be_bytes()[..], &start].concat();
        let cases: [(&str, &[u8], &str); 13] = [
            ("t", b"alice", "alice"),
            ("t", b"", r#""""#),
            ("t", b"bob\n", r#""bob\n""#),
            ("t", b"\x1b[2J", "0x1b5b324a"),
            ("t", "a\u{202e}".as_bytes(), r"a\u{202e}"),
            ("t", b"\0\0\0\0\x07{\"id\":1}", r#"schema 7: {"id":1}"#),
            ("t", &start, "0x0000018bcfe56800"),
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
