//! Avro's binary encoding, read under the writer's schema.
//!
//! A few bytes can claim a billion nulls, or nest a recursive record until the stack ends, so the reader counts its
//! steps and its depth.

use std::collections::HashMap;

use serde_json::Value;

use super::connect::VARIABLE_SCALE_DECIMAL;
use super::logical::Logical;
use super::{DEEPEST, Data};
use crate::kafka::cursor::varint;

/// Beside four for each byte, for the values that take no bytes.
const SPARE_STEPS: usize = 10_000;

#[derive(Debug, Default)]
pub(crate) struct AvroSchema {
    /// A type refers to others by their place here.
    types: Vec<Type>,
    names: HashMap<String, usize>,
    root: usize,
}

#[derive(Debug)]
enum Type {
    Null,
    Boolean,
    Long,
    Float,
    Double,
    String,
    Bytes { size: Option<usize>, decimal_scale: Option<usize> },
    Enum(Vec<String>),
    Array(usize),
    Map(usize),
    Union(Vec<usize>),
    Record(Vec<(String, usize)>),
    VariableScaleDecimal,
    Logical(Logical, usize),
}

impl AvroSchema {
    /// Takes the schemas that are referred to first, and the schema itself last.
    pub fn parse<'a>(texts: impl IntoIterator<Item = &'a str>) -> Result<Self, String> {
        let mut schema = Self::default();
        for text in texts {
            let json = serde_json::from_str(text).map_err(|error| error.to_string())?;
            schema.root = schema.add(&json, "").ok_or("a type is incomplete, or is not defined")?;
        }
        Ok(schema)
    }

    fn push(&mut self, kind: Type) -> usize {
        self.types.push(kind);
        self.types.len() - 1
    }

    fn add(&mut self, json: &Value, namespace: &str) -> Option<usize> {
        let decimal_scale =
            (json["logicalType"] == "decimal").then(|| json["scale"].as_u64().unwrap_or(0) as usize);
        if let Value::Array(branches) = json {
            let branches =
                branches.iter().map(|branch| self.add(branch, namespace)).collect::<Option<_>>()?;
            return Some(self.push(Type::Union(branches)));
        }
        let Some(name) = json.as_str().or(json["type"].as_str()) else {
            return self.add(json.get("type")?, namespace);
        };
        let kind = match name {
            "null" => Type::Null,
            "boolean" => Type::Boolean,
            "int" | "long" => Type::Long,
            "float" => Type::Float,
            "double" => Type::Double,
            "string" => Type::String,
            "bytes" => Type::Bytes { size: None, decimal_scale },
            "array" => Type::Array(self.add(json.get("items")?, namespace)?),
            "map" => Type::Map(self.add(json.get("values")?, namespace)?),
            "record" | "error" | "enum" | "fixed" => {
                return self.add_named(name, json, namespace, decimal_scale);
            }
            name => return self.names.get(&full_name(name, namespace)).or(self.names.get(name)).copied(),
        };
        let is_simple = matches!(kind, Type::Long | Type::Float | Type::Double | Type::String);
        let names = [json["logicalType"].as_str(), json["connect.name"].as_str(), Some(name)];
        let logical = names.into_iter().flatten().find_map(Logical::named).filter(|_| is_simple);
        let place = self.push(kind);
        Some(logical.map_or(place, |logical| self.push(Type::Logical(logical, place))))
    }

    fn add_named(
        &mut self,
        kind: &str,
        json: &Value,
        outer: &str,
        decimal_scale: Option<usize>,
    ) -> Option<usize> {
        let name = full_name(json["name"].as_str()?, json["namespace"].as_str().unwrap_or(outer));
        // It is named before its fields are read, since they may refer to it.
        let place = self.push(Type::Null);
        self.names.insert(name.clone(), place);
        let namespace = name.rsplit_once('.').map_or("", |(namespace, _)| namespace);
        self.types[place] = match kind {
            "record" if name == VARIABLE_SCALE_DECIMAL => Type::VariableScaleDecimal,
            "fixed" => Type::Bytes { size: Some(json["size"].as_u64()? as usize), decimal_scale },
            "enum" => Type::Enum(serde_json::from_value(json["symbols"].clone()).ok()?),
            _ => {
                let field = |field: &Value| {
                    Some((field["name"].as_str()?.into(), self.add(field.get("type")?, namespace)?))
                };
                Type::Record(json["fields"].as_array()?.iter().map(field).collect::<Option<_>>()?)
            }
        };
        Some(place)
    }

    /// `None` unless the schema accounts for every byte.
    pub(super) fn read(&self, bytes: &[u8]) -> Option<Data> {
        // Confluent's serializer writes a schema of just `bytes` with no length.
        if let Type::Bytes { size: None, decimal_scale: None } = self.types.get(self.root)? {
            return Some(Data::of_bytes(bytes));
        }
        let mut reader = Reader { types: &self.types, rest: bytes, steps: SPARE_STEPS + 4 * bytes.len() };
        reader.read(self.root, 0).filter(|_| reader.rest.is_empty())
    }
}

fn full_name(name: &str, namespace: &str) -> String {
    if name.contains('.') || namespace.is_empty() { name.to_owned() } else { format!("{namespace}.{name}") }
}

struct Reader<'a> {
    types: &'a [Type],
    rest: &'a [u8],
    steps: usize,
}

impl<'a> Reader<'a> {
    fn read(&mut self, place: usize, depth: usize) -> Option<Data> {
        self.steps = self.steps.checked_sub(1).filter(|_| depth <= DEEPEST)?;
        Some(match &self.types[place] {
            Type::Null => Data::Null,
            Type::Boolean => Data::Bool(*self.rest.split_off_first().filter(|byte| **byte < 2)? == 1),
            Type::Long => Data::number(varint(&mut self.rest)?),
            Type::Float => Data::float(f32::from_le_bytes(self.rest.split_off(..4)?.try_into().ok()?)),
            Type::Double => Data::float(f64::from_le_bytes(self.rest.split_off(..8)?.try_into().ok()?)),
            Type::String => Data::Text(self.string()?),
            Type::Bytes { size, decimal_scale } => {
                let size = size.or_else(|| self.index())?;
                let bytes = self.rest.split_off(..size)?;
                decimal_scale.map_or_else(|| Data::of_bytes(bytes), |scale| Data::decimal(bytes, scale))
            }
            Type::VariableScaleDecimal => {
                let (scale, size) = (self.index()?, self.index()?);
                Data::decimal(self.rest.split_off(..size)?, scale)
            }
            Type::Logical(logical, written_as) => {
                Data::Typed(*logical, Box::new(self.read(*written_as, depth)?))
            }
            Type::Enum(symbols) => {
                let symbol = symbols.get(self.index()?)?;
                Data::Text(self.name(symbol)?)
            }
            Type::Array(item) => Data::List(self.blocks(|reader| reader.read(*item, depth + 1))?),
            Type::Map(value) => {
                Data::Record(self.blocks(|reader| Some((reader.string()?, reader.read(*value, depth + 1)?)))?)
            }
            Type::Union(branches) => {
                let branch = *branches.get(self.index()?)?;
                self.read(branch, depth + 1)?
            }
            Type::Record(fields) => {
                let field =
                    |(name, kind): &(String, usize)| Some((self.name(name)?, self.read(*kind, depth + 1)?));
                Data::Record(fields.iter().map(field).collect::<Option<_>>()?)
            }
        })
    }

    /// A length, a branch or a symbol's place.
    fn index(&mut self) -> Option<usize> {
        varint(&mut self.rest)?.try_into().ok()
    }

    /// A copy of a name in the schema. A long one counts as many steps, so that copies cannot fill the memory.
    fn name(&mut self, name: &str) -> Option<String> {
        self.steps = self.steps.checked_sub(name.len() / 64)?;
        Some(name.to_owned())
    }

    fn string(&mut self) -> Option<String> {
        let length = self.index()?;
        str::from_utf8(self.rest.split_off(..length)?).ok().map(str::to_owned)
    }

    /// Items come in blocks that start with their count, until one of none. After a negative count comes a size.
    fn blocks<T>(&mut self, item: impl Fn(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        let mut items = Vec::new();
        loop {
            let count = varint(&mut self.rest)?;
            match count {
                0 => return Some(items),
                ..0 => _ = self.index()?,
                _ => {}
            }
            for _ in 0..count.unsigned_abs() {
                items.push(item(self)?);
            }
        }
    }
}
