//! What Kafka Connect's converters write.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::Data;
use super::logical::Logical;

/// A record of `scale` and `value`, for a column whose type has no scale.
pub(super) const VARIABLE_SCALE_DECIMAL: &str = "io.debezium.data.VariableScaleDecimal";

/// The payload of `{"schema":...,"payload":...}`, which JsonConverter writes unless `schemas.enable` is false.
pub(super) fn open_envelope(json: &Data) -> Option<Data> {
    let schema =
        json.field("schema").filter(|schema| **schema == Data::Null || schema.field("type").is_some())?;
    let has_no_more = matches!(json, Data::Record(fields) if fields.len() == 2);
    let mut payload = json.field("payload").filter(|_| has_no_more)?.clone();
    apply_schema(&mut payload, schema);
    Some(payload)
}

/// The schema says which texts are base64, and which of those are decimals: `"Kg=="` may be the id 42. It also names
/// the logical types.
fn apply_schema(value: &mut Data, schema: &Data) {
    fn setting<'a>(schema: &'a Data, name: &str) -> Option<&'a str> {
        schema.field(name)?.text()
    }
    let name = setting(schema, "name");
    match (&mut *value, schema.field("fields")) {
        (Data::Record(_), _) if name == Some(VARIABLE_SCALE_DECIMAL) => {
            let bytes = setting(value, "value").and_then(|text| STANDARD.decode(text).ok());
            if let Some((bytes, scale)) =
                bytes.zip(setting(value, "scale").and_then(|scale| scale.parse().ok()))
            {
                *value = Data::decimal(&bytes, scale);
            }
        }
        (Data::List(items), _) if let Some(schema) = schema.field("items") => {
            items.iter_mut().for_each(|item| apply_schema(item, schema));
        }
        (Data::Record(fields), Some(Data::List(schemas))) => {
            // The converter writes both in the same order.
            for ((name, value), schema) in fields.iter_mut().zip(schemas) {
                if setting(schema, "field") == Some(name) {
                    apply_schema(value, schema);
                }
            }
        }
        (Data::Text(text), _) if setting(schema, "type") == Some("bytes") => {
            let Ok(bytes) = STANDARD.decode(text) else { return };
            let scale = schema.field("parameters").and_then(|all| setting(all, "scale")?.parse().ok());
            *value = scale.map_or_else(|| Data::of_bytes(&bytes), |scale| Data::decimal(&bytes, scale));
        }
        (Data::Number(_) | Data::Text(_), _) => {
            if let Some(logical) = name.or(setting(schema, "type")).and_then(Logical::named) {
                *value = Data::Typed(logical, Box::new(std::mem::replace(value, Data::Null)));
            }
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
