use std::collections::HashMap;

use super::Difference::{JsonLayout, Quotes, WhiteSpace};
use super::*;
use crate::keys::KeyHash;
use crate::keys::decode::Decoder;

fn form(key: &[u8]) -> KeyHash {
    Form::of(&Decoder::of_bytes("t"), key, &[], KeyHash::of(key), &mut Vec::new()).group
}

fn ids(a: Option<u64>, b: Option<u64>) -> Difference {
    Difference::SchemaId(a.map(SchemaId::Number), b.map(SchemaId::Number))
}

fn framed(id: u32, body: &[u8]) -> Vec<u8> {
    [&[0], &id.to_be_bytes()[..], body].concat()
}

#[test]
fn look_alikes_share_a_form_and_their_difference_is_named() {
    let cases: [(&[u8], &[u8], Difference); 17] = [
        (br#"{"a":1,"b":2}"#, br#"{"b":2,"a":1}"#, JsonLayout),
        (br#"{"a":1}"#, br#"{"a": 1}"#, JsonLayout),
        (br#"["c",{"x":1,"y":2}]"#, br#"["c", {"y":2, "x":1}]"#, JsonLayout),
        (b"alice", br#""alice""#, Quotes),
        (b"alice", b"'alice'", Quotes),
        (b"42", br#""42""#, Quotes),
        (b"1234", br#""1234""#, Quotes),
        (br#"{"a":1}"#, br#""{\"a\": 1}""#, Quotes),
        (b"alice", b" alice\r\n", WhiteSpace),
        (b"bob", b"bob ", WhiteSpace),
        (b"alice", "\u{feff}alice\u{a0}".as_bytes(), WhiteSpace),
        (&framed(1, &[2]), &framed(2, &[2]), ids(Some(1), Some(2))),
        (&framed(100_001, b"\x0aalice"), &framed(100_065, b"\x0aalice"), ids(Some(100_001), Some(100_065))),
        (&framed(7, b"\x0aalice\x02\x80"), &framed(8, b"\x0aalice\x02\x80"), ids(Some(7), Some(8))),
        (&framed(7, b"\0\x08\x96\x01"), &framed(8, b"\0\x08\x96\x01"), ids(Some(7), Some(8))),
        (&framed(7, b"\0\x0a\x05alice"), b"alice", ids(Some(7), None)),
        (br#"{"id":1}"#, &framed(300, br#"{"id": 1}"#), ids(None, Some(300))),
    ];
    for (a, b, expected) in cases {
        assert_eq!(form(a), form(b), "{}", b.escape_ascii());
        assert_eq!(difference(a, b), Some(expected), "{}", b.escape_ascii());
    }
}

#[test]
fn different_keys_are_no_look_alikes() {
    let cases: [(&[u8], &[u8]); 9] = [
        (b"alice", b"Alice"),
        (b"a b c", b"abc"),
        (b"1.0", b"1"),
        (b"007", b"7"),
        (b" ", b""),
        (br#"{"a":1,"b":2}"#, br#"{"a":2,"b":1}"#),
        (br#"{"id":9007199254740993}"#, br#"{"id":9007199254740992}"#),
        (&framed(1, &[2]), &[2]),
        (b"abc\n", b"abc\t"),
    ];
    for (a, b) in cases {
        assert_ne!(form(a), form(b), "{}", a.escape_ascii());
        assert_eq!(difference(a, b), None);
    }
    assert_eq!(difference(b"alice", b"alice"), None);
}

#[test]
fn a_search_finds_padded_keys_as_long_as_an_int() {
    assert_eq!(search_form(b"bob\r", &mut Vec::new()), b"bob");
    assert_eq!(difference(b"bob", b"bob\r"), Some(WhiteSpace));
}

#[test]
fn ordinary_binary_keys_never_merge() {
    type Family = fn(u32, u32) -> Vec<u8>;
    fn name(n: u32) -> String {
        format!("{}-user", char::from(b'a' + (n % 26) as u8))
    }
    let families: [(&str, Family); 11] = [
        ("short", |a, b| vec![a as u8, b as u8]),
        ("int that spells text", |a, b| vec![a as u8, b'0', b'0', b as u8]),
        ("long", |a, b| (u64::from(a) << 24 | u64::from(b)).to_be_bytes().into()),
        ("long that spells Avro", |a, b| vec![0, 0, 0, 0, a as u8, 4, b'a', b as u8]),
        ("int, short", |a, b| [&a.to_be_bytes()[..], &(b as u16).to_be_bytes()].concat()),
        ("three ints", |a, b| [a, b, 3].map(u32::to_be_bytes).concat()),
        ("two longs", |a, b| [u64::from(a) << 24, u64::from(b)].map(u64::to_be_bytes).concat()),
        ("int, text", |a, b| [&(a + 1).to_be_bytes(), name(b).as_bytes()].concat()),
        ("foreign key", |a, b| [&6_u32.to_be_bytes(), name(a).as_bytes(), &b.to_be_bytes()].concat()),
        ("transactional id", |a, b| [&[0, 0, 0, 12], name(a).as_bytes(), name(b).as_bytes()].concat()),
        ("window of an int", |a, b| {
            let start = 1_700_000_000_000 + u64::from(b) * 60_000;
            [&a.to_be_bytes()[..], &start.to_be_bytes(), &[0; 4]].concat()
        }),
    ];
    for (family, make) in families {
        let mut seen = HashMap::new();
        for key in (0..128).flat_map(|a| (0..128).map(move |b| make(a, b))) {
            let earlier = seen.entry(form(&key)).or_insert_with(|| key.clone());
            assert_eq!(*earlier, key, "{family}");
        }
    }
}
