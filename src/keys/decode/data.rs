//! What a key or a value holds, whichever format it was written in.

use std::fmt::{self, Write};

use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use uuid::Uuid;

use super::logical::Logical;
use super::{DEEPEST, as_text};
use crate::text;

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Data {
    Null,
    Bool(bool),
    /// In decimal digits, since a float would make two large ids equal.
    Number(String),
    Text(String),
    /// A field of bytes that are neither text nor a UUID.
    Bytes(Vec<u8>),
    List(Vec<Data>),
    Record(Vec<(String, Data)>),
    /// A number or a text, with what it stands for. Only the decoder's `typed_` methods give one.
    Typed(Logical, Box<Data>),
}

impl Data {
    pub(super) fn number(number: impl ToString) -> Self {
        Self::Number(number.to_string())
    }

    pub(super) fn float(number: impl ToString + Into<f64> + Copy) -> Self {
        if number.into().is_finite() { Self::number(number) } else { Self::Text(number.to_string()) }
    }

    pub(super) fn of_bytes(bytes: &[u8]) -> Self {
        match (as_text(bytes), Uuid::from_slice(bytes)) {
            (Some(text), _) => Self::Text(text.to_owned()),
            (None, Ok(uuid)) => Self::Text(uuid.to_string()),
            _ => Self::Bytes(bytes.to_vec()),
        }
    }

    /// A big-endian integer whose last `scale` digits lie after the point, as Avro and Connect write a decimal.
    pub(super) fn decimal(unscaled: &[u8], scale: usize) -> Self {
        if !(1..=16).contains(&unscaled.len()) || scale > 64 {
            return Self::Bytes(unscaled.to_vec());
        }
        let sign = i128::from(unscaled[0] as i8 >> 7);
        let number = unscaled.iter().fold(sign, |number, byte| number << 8 | i128::from(*byte));
        let mut digits = format!("{:01$}", number.unsigned_abs(), scale + 1);
        if scale > 0 {
            digits.insert(digits.len() - scale, '.');
        }
        Self::Number(if number < 0 { format!("-{digits}") } else { digits })
    }

    /// The outer `None` is for text that is not JSON, and the inner one for JSON that nests too deeply.
    pub fn of_json(json: &str) -> Option<Option<Self>> {
        match json.trim_ascii_start().as_bytes().first()? {
            b'{' => Some(Self::of_members(serde_json::from_str(json).ok()?, 0)),
            _ => Some(Self::of_raw(serde_json::from_str(json).ok()?, 0)),
        }
    }

    fn of_raw(raw: &RawValue, depth: usize) -> Option<Self> {
        let json = Some(raw.get()).filter(|_| depth <= DEEPEST)?;
        Some(match json.as_bytes()[0] {
            b'{' => Self::of_members(serde_json::from_str(json).ok()?, depth)?,
            b'[' => {
                let items = serde_json::from_str::<Vec<&RawValue>>(json).ok()?;
                Self::List(items.iter().map(|item| Self::of_raw(item, depth + 1)).collect::<Option<_>>()?)
            }
            // Half of a surrogate pair is valid JSON, and no Rust string.
            b'"' => Self::Text(serde_json::from_str(json).unwrap_or_else(|_| json.to_owned())),
            b'n' => Self::Null,
            first @ (b't' | b'f') => Self::Bool(first == b't'),
            _ => Self::Number(json.to_owned()),
        })
    }

    fn of_members(Members(members): Members<'_>, depth: usize) -> Option<Self> {
        let fields = members.into_iter().map(|(name, raw)| Some((name, Self::of_raw(raw, depth + 1)?)));
        fields.collect::<Option<_>>().map(Self::Record)
    }

    pub fn field(&self, name: &str) -> Option<&Self> {
        let Self::Record(fields) = self else { return None };
        fields.iter().find_map(|(own, value)| (own == name).then_some(value))
    }

    /// The field for a table's column. Some databases print its name in capitals.
    pub fn column(&self, name: &str) -> Option<&Self> {
        let Self::Record(fields) = self else { return None };
        self.field(name).or_else(|| {
            fields.iter().find_map(|(own, value)| own.eq_ignore_ascii_case(name).then_some(value))
        })
    }

    /// Of a number or a text.
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Number(text) | Self::Text(text) => Some(text),
            _ => None,
        }
    }

    pub fn is_container(&self) -> bool {
        matches!(self, Self::List(_) | Self::Record(_))
    }

    /// Visits each value that is neither null nor a container, with the names of the fields that lead to it.
    pub fn leaves<'a>(&'a self, visit: &mut impl FnMut(&[&'a str], &'a Self)) {
        self.walk(&mut Vec::new(), visit);
    }

    fn walk<'a>(&'a self, path: &mut Vec<&'a str>, visit: &mut impl FnMut(&[&'a str], &'a Self)) {
        match self {
            Self::Null => {}
            Self::List(items) => items.iter().for_each(|item| item.walk(path, visit)),
            Self::Record(fields) => fields.iter().for_each(|(name, value)| {
                path.push(name);
                value.walk(path, visit);
                path.pop();
            }),
            leaf => visit(path, leaf),
        }
    }

    /// The one value that it holds, with its field's name. `{"id":42,"note":null}` holds only 42.
    pub fn sole(&self) -> Option<(&str, &Self)> {
        fn only<T>(mut items: impl Iterator<Item = T>) -> Option<T> {
            items.next().filter(|_| items.next().is_none())
        }
        match self {
            Self::Null => None,
            Self::List(items) => only(items.iter())?.sole(),
            Self::Record(fields) => {
                let (name, value) = only(fields.iter().filter(|(_, value)| *value != Self::Null))?;
                value.sole().map(|(inner, leaf)| (if inner.is_empty() { name } else { inner }, leaf))
            }
            leaf => Some(("", leaf)),
        }
    }
}

/// As compact JSON.
impl fmt::Display for Data {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let comma = |i| if i > 0 { "," } else { "" };
        let quoted = |text: &str| serde_json::Value::from(text);
        match self {
            Self::Null => f.write_str("null"),
            Self::Typed(_, value) => value.fmt(f),
            Self::Bool(value) => write!(f, "{value}"),
            Self::Number(digits) => f.write_str(digits),
            Self::Text(text) => write!(f, "{}", quoted(text)),
            Self::Bytes(bytes) => write!(f, "\"0x{}\"", text::hex(bytes)),
            Self::List(items) => {
                f.write_char('[')?;
                items.iter().enumerate().try_for_each(|(i, item)| write!(f, "{}{item}", comma(i)))?;
                f.write_char(']')
            }
            Self::Record(fields) => {
                f.write_char('{')?;
                for (i, (name, value)) in fields.iter().enumerate() {
                    write!(f, "{}{}:{value}", comma(i), quoted(name))?;
                }
                f.write_char('}')
            }
        }
    }
}

/// An object's members in order, with those of one name all kept.
struct Members<'a>(Vec<(String, &'a RawValue)>);

impl<'de> Deserialize<'de> for Members<'de> {
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        json.deserialize_map(Members(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Members<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}
