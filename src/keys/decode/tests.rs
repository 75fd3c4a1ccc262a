use std::io::Write;

use super::*;
use crate::kafka::batch::encode_headers;

const TIME: [u8; 8] = 1_700_000_000_000_i64.to_be_bytes();
const GUID: [u8; 16] = *uuid::uuid!("123e4567-e89b-42d3-a456-426614174000").as_bytes();

/// Schemas 1 and 2 are `{id}` in Avro, 3 is `{tenant, id}`, 4 is Protobuf, and 5 can nest without end. A GUID is 1.
#[derive(Debug)]
pub(crate) struct Known;

impl Schemas for Known {
    fn get(&self, id: SchemaId, _: &str) -> Result<Arc<Schema>, Arc<str>> {
        let avro = |fields| {
            let text = format!(r#"{{"type":"record","name":"Key","fields":[{fields}]}}"#);
            Schema::Avro(AvroSchema::parse([&*text]).unwrap())
        };
        let protobuf = "syntax = 'proto3'; package shop; import 'confluent/meta.proto';
            message Key { int64 id = 1 [(confluent.field_meta) = { tags: ['PII'] }]; }
            message Outer { message First {} message Second { string name = 1; } }";
        Ok(Arc::new(match id {
            SchemaId::Number(1 | 2) | SchemaId::Guid(_) => avro(r#"{"name":"id","type":"long"}"#),
            SchemaId::Number(3) => avro(r#"{"name":"tenant","type":"int"},{"name":"id","type":"long"}"#),
            SchemaId::Number(4) => Schema::Protobuf(ProtobufSchema::parse(protobuf, []).unwrap()),
            SchemaId::Number(5) => avro(r#"{"name":"next","type":[{"type":"array","items":"null"},"Key"]}"#),
            _ => return Err("the registry does not know it".into()),
        }))
    }
}

pub(crate) fn framed(id: u32, payload: &[u8]) -> Vec<u8> {
    [&[0], &id.to_be_bytes()[..], payload].concat()
}

type Headers<'a> = &'a [(&'a str, &'a [u8])];

fn read(topic: &str, key: &[u8], headers: Headers<'_>) -> Result<String, Undecodable> {
    let headers = encode_headers(headers.iter().map(|(name, value)| (name.as_bytes(), Some(*value))));
    let decoder = Decoder::new(topic, Some(Arc::new(Known)), Box::new(|_| ()));
    Ok(decoder.key(key, &headers)?.data.to_string())
}

#[test]
fn each_framing_is_taken_off() {
    let mut packed = flate2::write::ZlibEncoder::new([&[3, 5], &GUID[..]].concat(), Default::default());
    packed.write_all(br#"{"id":42}"#).unwrap();
    let in_header = [&[1], &GUID[..]].concat();
    let cases: [(Vec<u8>, Headers<'_>); 9] = [
        (framed(1, b"T"), &[]),
        (framed(4, b"\0\x08\x2a"), &[]),
        ([&in_header[..], b"T"].concat(), &[]),
        (b"T".to_vec(), &[("__key_schema_id", b"\0\0\0\0\x09"), ("__key_schema_id", &in_header)]),
        (b"\0\0\0\0\0\0\0\0\x01T".to_vec(), &[]),
        (b"T".to_vec(), &[("apicurio.key.globalId", &1_i64.to_be_bytes())]),
        (framed(4, b"\x05\x0a\x03Key\x08\x2a"), &[]),
        (packed.finish().unwrap(), &[]),
        (b"Struct{id=42}".to_vec(), &[]),
    ];
    for (key, headers) in cases {
        assert_eq!(read("t", &key, headers).unwrap().replace("\"42\"", "42"), r#"{"id":42}"#, "{key:?}");
    }
    assert_eq!(read("t", &framed(4, b"\x04\x02\x02\x0a\x01a"), &[]).unwrap(), r#"{"name":"a"}"#);
    assert_eq!(read("t", &[&[3, 0], &GUID[..], b"T"].concat(), &[]).unwrap(), "42");
}

#[test]
fn each_wrapper_of_kafka_streams_is_taken_off_a_framed_key() {
    let key = framed(1, b"T");
    for wrapped in [[&key[..], &TIME, &[0; 4]], [&key, &TIME, &TIME], [&key, &TIME, &[]], [&TIME, &[1], &key]]
    {
        assert_eq!(read("app-store-changelog", &wrapped.concat(), &[]).unwrap(), r#"{"id":42}"#);
    }
    let combined = [&6_i32.to_be_bytes()[..], &key, b"order-1"].concat();
    let both = r#"{"foreign_key":{"id":42},"primary_key":"order-1"}"#;
    assert_eq!(read("app-j-subscription-store-changelog", &combined, &[]).unwrap(), both);
}

/// Gives one schema for every id.
#[derive(Debug)]
struct Only(Arc<Schema>);

impl Schemas for Only {
    fn get(&self, _: SchemaId, _: &str) -> Result<Arc<Schema>, Arc<str>> {
        Ok(Arc::clone(&self.0))
    }
}

#[test]
fn no_schema_id_and_no_size_of_a_number_makes_a_framed_key_look_like_a_window() {
    fn varint(number: u64) -> Vec<u8> {
        if number < 0x80 {
            vec![number as u8]
        } else {
            [vec![number as u8 | 0x80], varint(number >> 7)].concat()
        }
    }
    const NAME: &[u8] = b"a name of over sixteen bytes";
    let avro = |more: &str| {
        let text =
            format!(r#"{{"type":"record","name":"Key","fields":[{{"name":"id","type":"long"}}{more}]}}"#);
        Arc::new(Schema::Avro(AvroSchema::parse([&*text]).unwrap()))
    };
    type Writer = fn(u64) -> Vec<u8>;
    let writers: [(Arc<Schema>, Writer); 3] = [
        (avro(""), |id| varint(id << 1)),
        (Known.get(SchemaId::Number(4), "").unwrap(), |id| [vec![0, 8], varint(id)].concat()),
        (avro(r#",{"name":"is_new","type":"boolean"},{"name":"name","type":"string"}"#), |id| {
            [&varint(id << 1)[..], &[0, 2 * NAME.len() as u8], NAME].concat()
        }),
    ];
    let ids = Vec::from_iter((1..17).map(|digits| 10_u64.pow(digits) + 42));
    for schema_id in (1..1_100).step_by(13).chain([2, 3, 256, 100_001]) {
        for (schema, write) in &writers {
            let keys = Vec::from_iter(ids.iter().map(|id| framed(schema_id, &write(*id))));
            for registry in [None, Some(Arc::new(Only(Arc::clone(schema))) as Arc<dyn Schemas>)] {
                let sample: Sample<'_> = Box::new(|visit| {
                    keys.iter().for_each(|key| visit(&Record { key: Some(key), ..Record::default() }))
                });
                let (has_registry, decoder) = (registry.is_some(), Decoder::new("t", registry, sample));
                for (id, key) in ids.iter().zip(&keys) {
                    match decoder.key(key, &[]) {
                        Ok(read) => {
                            assert!(read.data.to_string().contains(&id.to_string()), "{key:02x?}: {read:?}")
                        }
                        Err(why) => assert!(!has_registry, "{key:02x?}: {why}"),
                    }
                }
            }
        }
    }
}

#[test]
fn the_topics_other_keys_tell_a_long_from_a_framed_number() {
    let ambiguous = framed(1, b"\x80\x80\x02");
    for (other, data, other_reading) in [
        (framed(1, b"T"), r#"{"id":16384}"#, None),
        (7_i64.to_be_bytes().to_vec(), "25198594", None),
        (ambiguous.clone(), r#"{"id":16384}"#, Some(Data::number(25_198_594))),
    ] {
        let sample: Sample<'_> = Box::new(|visit| visit(&Record { key: Some(&other), ..Record::default() }));
        let decoded = Decoder::new("t", Some(Arc::new(Known)), sample).key(&ambiguous, &[]).unwrap();
        assert_eq!((decoded.data.to_string(), decoded.other_reading), (data.to_owned(), other_reading));
    }
}

#[test]
fn bytes_that_do_not_fit_or_exceed_a_limit_are_refused() {
    let misfit = |id| Err(Undecodable::Misfit(SchemaId::Number(id)));
    assert_eq!(read("t", &framed(1, b"TT"), &[]), misfit(1));
    assert_eq!(read("t", &framed(3, b"T"), &[]), misfit(3));
    assert_eq!(read("t", &framed(4, b"\0\x10\x01\x08\x2a"), &[]), misfit(4));
    assert!(read("t", &framed(5, b"\x02\x02\0\x04\0"), &[]).is_ok());
    assert_eq!(read("t", &framed(5, b"\0\xfe\xff\xff\xff\xff\xff\x7f\0"), &[]), misfit(5), "endless nulls");
    assert_eq!(read("t", &framed(5, &[&[2; 60_000][..], &[0, 0]].concat()), &[]), misfit(5), "endless depth");
    assert_eq!(read("t", &[[b'['; 100], [b']'; 100]].concat(), &[]), Err(Undecodable::TooDeep(DEEPEST)));
    assert_eq!(read("t", &[1; LARGEST_KEY + 1], &[]), Err(Undecodable::TooLarge(LARGEST_KEY)));
    assert!(ProtobufSchema::parse(&"message M {".repeat(50_000), []).unwrap_err().contains("levels deep"));
    assert!(ProtobufSchema::parse("import '/etc/hostname';", []).is_err());
}

#[test]
fn large_numbers_and_decimals_keep_every_digit() {
    assert_eq!(
        read("t", br#"{"id": 123456789012345678901234567890}"#, &[]).unwrap(),
        r#"{"id":123456789012345678901234567890}"#
    );
    assert_eq!(
        [Data::decimal(&[0x04, 0xd2], 2), Data::decimal(&[0xff], 3)].map(|one| one.to_string()),
        ["12.34", "-0.001"]
    );
}
