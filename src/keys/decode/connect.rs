//! What Kafka Connect's converters write.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::Data;

/// The payload of `{"schema":...,"payload":...}`, which JsonConverter writes unless `schemas.enable` is false.
pub(super) fn open_envelope(json: &Data) -> Option<Data> {
    let schema =
        json.field("schema").filter(|schema| **schema == Data::Null || schema.field("type").is_some())?;
    let has_no_more = matches!(json, Data::Record(fields) if fields.len() == 2);
    let mut payload = json.field("payload").filter(|_| has_no_more)?.clone();
    decode_bytes(&mut payload, schema);
    Some(payload)
}

/// The schema says which texts are base64, and which of those are decimals: `"Kg=="` may be the id 42.
fn decode_bytes(value: &mut Data, schema: &Data) {
    fn setting<'a>(schema: &'a Data, name: &str) -> Option<&'a str> {
        schema.field(name)?.text()
    }
    match (&mut *value, schema.field("fields")) {
        (Data::Record(fields), Some(Data::List(schemas))) => {
            // The converter writes both in the same order.
            for ((name, value), schema) in fields.iter_mut().zip(schemas) {
                if setting(schema, "field") == Some(name) {
                    decode_bytes(value, schema);
                }
            }
        }
        (Data::Text(text), _) if setting(schema, "type") == Some("bytes") => {
            let Ok(bytes) = STANDARD.decode(text) else { return };
            let scale = schema.field("parameters").and_then(|all| setting(all, "scale")?.parse().ok());
            *value = scale.map_or_else(|| Data::of_bytes(&bytes), |scale| Data::decimal(&bytes, scale));
        }
        _ => {}
    }
}

/// `Struct{id=42}`, which StringConverter writes. Nothing in it is quoted, so only a flat one is taken apart.
pub(super) fn flat_struct(text: &str) -> Option<Data> {
    let fields = text.strip_prefix("Struct{")?.strip_suffix('}').filter(|fields| !fields.contains('{'))?;
    let field =
        |field: &str| field.split_once('=').map(|(name, value)| (name.into(), Data::Text(value.into())));
    fields.split(',').map(field).collect::<Option<_>>().map(Data::Record)
}
