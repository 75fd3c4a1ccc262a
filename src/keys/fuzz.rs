//! The fuzz target for decoding and matching, which a seeded test also runs.

use std::sync::{Arc, LazyLock};

use super::decode::{AvroSchema, Decoder, ProtobufSchema, Schema, SchemaId, Schemas};
use super::lookalike::Form;
use super::{KeyHash, KeyList, Match, Matcher, Matching, Relation, ShownKey};
use crate::kafka::batch;

/// Takes bytes apart as a key, a value and headers, under a schema of each kind, and reads them as a schema too.
pub fn key(bytes: &[u8]) {
    #[derive(Debug)]
    struct Fixed(Vec<Arc<Schema>>);
    impl Schemas for Fixed {
        fn get(&self, id: SchemaId, _: &str) -> Result<Arc<Schema>, Arc<str>> {
            let SchemaId::Number(id) = id else { return Err("it is not known".into()) };
            Ok(Arc::clone(&self.0[id as usize % self.0.len()]))
        }
    }
    static SCHEMAS: LazyLock<Arc<Fixed>> = LazyLock::new(|| {
        let avro = r#"{"type":"record","name":"K","fields":[{"name":"id","type":["null","long","string","K","double",
            {"type":"array","items":"null"},{"type":"map","values":"K"},{"type":"bytes","logicalType":"decimal","scale":2}]}]}"#;
        let protobuf = "syntax='proto3'; message K { int64 id=1; K next=2; map<int32,bytes> m=3; message L { string s=1; } }";
        let (avro, protobuf) =
            (AvroSchema::parse([avro]).unwrap(), ProtobufSchema::parse(protobuf, []).unwrap());
        Arc::new(Fixed([Schema::Avro(avro), Schema::Protobuf(protobuf), Schema::Json].map(Arc::new).into()))
    });
    let [choice, bytes @ ..] = bytes else { return };
    let (headers, bytes) = bytes.split_at(usize::from(choice / 8).min(bytes.len()));
    if let Ok(text) = str::from_utf8(bytes) {
        let _ = AvroSchema::parse([text]);
    }
    let topics = ["t", "a-changelog", "a-subscription-store-changelog", "a-shared-join-store-changelog"];
    let registry = (choice & 4 == 0).then(|| Arc::clone(&*SCHEMAS) as _);
    let decoder = Arc::new(Decoder::new(topics[usize::from(choice % 4)], registry, Box::new(|_| ())));
    let shown = ShownKey::of(&decoder, bytes, headers).text;
    assert!(!shown.contains(crate::text::is_unprintable));
    let list = KeyList::of("keys", [bytes, shown.as_bytes(), b"42"]).unwrap();
    let list = list.matched_by(&Matching { in_values: true, in_headers: true, ..Matching::default() });
    let mut matcher = Matcher::new(&list, Arc::clone(&decoder));
    let _ = matcher.key(bytes, headers, KeyHash::of(bytes));
    assert_eq!(matcher.matches[0], Match { listed: 0, relation: Relation::Same });
    let _ = matcher.value_and_headers(&batch::Record { value: Some(bytes), headers, ..Default::default() });
    Form::of(&decoder, bytes, headers, KeyHash::of(bytes), &mut Vec::new());
    if let Ok(decoded) = decoder.key(bytes, headers) {
        serde_json::from_str::<&serde_json::value::RawValue>(&decoded.with_window().to_string()).unwrap();
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_mix_of_layers_breaks_it() {
        let time = 1_700_000_000_000_i64.to_be_bytes();
        let pieces: [&[u8]; 20] = [
            b"\0\0\0\0\x03",
            b"\0\0\0\0\x01",
            b"\0\0\0\0\x02",
            &time,
            b"\0",
            b"\x02",
            b"\x08",
            b"\x0a",
            b"\x80",
            b"42",
            b"0",
            b".",
            b"\"",
            b"{\"a\":",
            b"}",
            b"[",
            b"]",
            b" ",
            b"2026-01-02",
            b"\xc3\xa9",
        ];
        let mut random = fastrand::Rng::with_seed(16);
        for _ in 0..20_000 {
            let mut bytes = vec![if random.bool() { random.u8(..8) } else { random.u8(..) }];
            for _ in 0..random.usize(..7) {
                if random.u8(..5) == 0 {
                    bytes.push(random.u8(..))
                } else {
                    bytes.extend(random.choice(pieces).unwrap())
                }
            }
            assert!(std::panic::catch_unwind(|| super::key(&bytes)).is_ok(), "{}", bytes.escape_ascii());
        }
    }
}
