//! JSON objects with a key and a value: one a line, indented, or in one array. A key list may hold bare keys too.

use std::borrow::Cow;
use std::fmt;

use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::lines::Lines;
use super::{LONGEST_RECORD, Row, Rows, Wanted, plain, refuse_rounded};
use crate::input::expect::KeyEncoding;
use crate::input::expect::encoding::from_base64;
use crate::input::expect::error::{Located, Problem};

pub(super) fn read(lines: &mut Lines<'_>, rows: &mut Rows<'_>) -> Result<(), Located> {
    let (mut splitter, mut scratch) =
        (Splitter { takes_bare_keys: rows.wanted == Wanted::Keys, ..Splitter::default() }, Vec::new());
    let picks_fields = rows.options.key_column.is_some() || rows.options.value_column.is_some();
    let is_plain = rows.options.key_encoding == KeyEncoding::Text
        && rows.wanted == Wanted::KeysAndValues
        && !picks_fields;
    while let Some(line) = lines.next()? {
        if plain::is_remark(&line) {
            continue;
        }
        if is_plain
            && splitter.depth == 0
            && let Some((key, value)) = exported(line.bytes, &mut scratch)
        {
            (rows.emit)(Row { line: line.number, key, value: Some(value) })
                .map_err(|problem| problem.at(line.number))?;
            continue;
        }
        let mut each = |line, object: &[u8]| row(line, object, rows);
        // Nearly every line is one whole object, and needs no splitting. A row that fails is not emitted.
        let whole = splitter.depth == 0 && matches!(line.bytes, [b'{', .., b'}']);
        match whole.then(|| each(line.number, line.bytes)) {
            Some(Ok(())) => {}
            Some(Err(problem @ Problem::TooManyKeys(_))) => return Err(problem.at(line.number)),
            _ => splitter.feed(line.number, line.bytes, &mut each)?,
        }
    }
    splitter.finish()
}

/// The key and value of a line just as `export` writes it, which is what large files hold. The general parser
/// reads each string three times, and gets whatever this does not take.
fn exported<'a>(line: &'a [u8], value: &'a mut Vec<u8>) -> Option<(&'a [u8], &'a [u8])> {
    let rest = line.strip_prefix(br#"{"key":""#)?.strip_suffix(br#""}"#)?;
    let (key, rest) = rest.split_at(memchr::memchr2(b'"', b'\\', rest)?);
    let escaped = rest.strip_prefix(br#"","value":""#)?;
    let (least, most) =
        line.iter().fold((u8::MAX, 0), |(least, most), byte| (least.min(*byte), most.max(*byte)));
    if least < b' ' || (!most.is_ascii() && str::from_utf8(line).is_err()) {
        return None;
    }
    value.resize(value.len().max(escaped.len()), 0);
    // Quotes are every few bytes in a value that is JSON itself, so the loop has no branch on them.
    let (mut length, mut after_backslash, mut is_other) = (0, false, false);
    for &byte in escaped {
        let (is_quote, is_backslash) = (byte == b'"', byte == b'\\');
        is_other |= (after_backslash != is_quote) & !is_backslash;
        after_backslash = is_backslash & !after_backslash;
        value[length] = byte;
        length += usize::from(!after_backslash);
    }
    (!is_other && !after_backslash).then(|| (key, &value[..length]))
}

/// Finds where each object ends, so that a large document is never held whole.
#[derive(Default)]
struct Splitter {
    object: Vec<u8>,
    first_line: u64,
    depth: usize,
    /// The line of the `[` that is still open.
    array: Option<u64>,
    takes_bare_keys: bool,
}

impl Splitter {
    fn feed(
        &mut self,
        line: u64,
        bytes: &[u8],
        each: &mut impl FnMut(u64, &[u8]) -> Result<(), Problem>,
    ) -> Result<(), Located> {
        let (mut in_string, mut escaped) = (false, false);
        let mut rest = bytes;
        while let [byte, after @ ..] = rest {
            let (byte, from_here) = (*byte, std::mem::replace(&mut rest, after));
            if self.depth == 0 {
                match (byte, self.array) {
                    (b'{', _) => (self.first_line, self.depth, self.object) = (line, 1, vec![byte]),
                    (b'[', None) => self.array = Some(line),
                    (b']', Some(_)) => self.array = None,
                    (b',' | b' ' | b'\t' | b'\r', _) => {}
                    (b'"' | b'-' | b'0'..=b'9', _) if self.takes_bare_keys => {
                        let mut values =
                            serde_json::Deserializer::from_slice(from_here).into_iter::<IgnoredAny>();
                        values.next().transpose().map_err(|error| invalid(error).at(line))?;
                        let key;
                        (key, rest) = from_here.split_at(values.byte_offset());
                        each(line, key).map_err(|problem| problem.at(line))?;
                    }
                    (b'n', Some(_)) if self.takes_bare_keys => return Err(Problem::NoKey.at(line)),
                    _ => return Err(Problem::Json("this is not a JSON object".into()).at(line)),
                }
                continue;
            }
            self.object.push(byte);
            match byte {
                _ if escaped => escaped = false,
                b'\\' => escaped = in_string,
                b'"' => in_string = !in_string,
                b'{' if !in_string => self.depth += 1,
                b'}' if !in_string => self.depth -= 1,
                _ => {}
            }
            if self.depth == 0 {
                each(self.first_line, &self.object).map_err(|problem| problem.at(self.first_line))?;
            }
        }
        self.object.push(b'\n');
        match self.object.len() {
            _ if in_string => Err(Problem::Json("a string is not closed".into()).at(line)),
            length if length > LONGEST_RECORD => Err(Problem::TooLong.at(self.first_line)),
            _ => Ok(()),
        }
    }

    fn finish(&self) -> Result<(), Located> {
        match (self.depth, self.array) {
            (1.., _) => Err(Problem::Json("the object is not closed".into()).at(self.first_line)),
            (0, Some(line)) => Err(Problem::Json("the array is not closed".into()).at(line)),
            (0, None) => Ok(()),
        }
    }
}

#[derive(Deserialize)]
struct Fields<'a> {
    #[serde(default, borrow, alias = "Key", alias = "KEY")]
    key: Option<&'a RawValue>,
    #[serde(default, borrow)]
    key_base64: Option<&'a RawValue>,
    #[serde(
        default,
        borrow,
        deserialize_with = "null_too",
        alias = "payload",
        alias = "Value",
        alias = "VALUE"
    )]
    value: Option<&'a RawValue>,
    #[serde(default, borrow, deserialize_with = "null_too")]
    value_base64: Option<&'a RawValue>,
    #[serde(default)]
    value_size: Option<IgnoredAny>,
}

impl<'a> Fields<'a> {
    fn of(json: &'a str, rows: &Rows<'_>) -> Result<Self, Problem> {
        let none = Self { key: None, key_base64: None, value: None, value_base64: None, value_size: None };
        if !json.starts_with('{') {
            return Ok(Self { key: serde_json::from_str(json).map_err(invalid)?, ..none });
        }
        let mut fields: Self = serde_json::from_str(json).map_err(invalid)?;
        if let Some(name) = &rows.options.key_column {
            let key = field(json, name)
                .filter(|key| key.get() != "null")
                .ok_or_else(|| Problem::NoKeyField(name.clone()))?;
            // MongoDB's exports wrap an id in an object that names its type.
            let inner =
                ["$oid", "$numberLong", "$numberInt", "$uuid"].iter().find_map(|kind| field(key.get(), kind));
            (fields.key, fields.key_base64) = (inner.or(Some(key)), None);
        }
        if let Some(name) = &rows.options.value_column {
            (fields.value, fields.value_base64) = (field(json, name), None);
        }
        Ok(fields)
    }
}

/// The field of this name, or else the one at this dotted path.
fn field<'a>(object: &'a str, name: &str) -> Option<&'a RawValue> {
    struct Named<'n>(&'n str);
    impl<'de> Visitor<'de> for Named<'_> {
        type Value = Option<&'de RawValue>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("an object")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
            let mut found = None;
            while let Some((name, value)) = map.next_entry::<String, &RawValue>()? {
                found = found.or((name == self.0).then_some(value));
            }
            Ok(found)
        }
    }
    let own = object
        .starts_with('{')
        .then(|| serde_json::Deserializer::from_str(object).deserialize_map(Named(name)))?;
    own.ok()?
        .or_else(|| name.split_once('.').and_then(|(outer, rest)| field(field(object, outer)?.get(), rest)))
}

/// Keeps `null` apart from a field that is not there.
fn null_too<'de, D: Deserializer<'de>>(field: D) -> Result<Option<&'de RawValue>, D::Error> {
    Deserialize::deserialize(field).map(Some)
}

fn row(line: u64, object: &[u8], rows: &mut Rows<'_>) -> Result<(), Problem> {
    let Ok(object) = str::from_utf8(object) else {
        return if rows.options.key_column.is_some() {
            Err(Problem::NotUtf8)
        } else {
            binary_row(line, object, rows)
        };
    };
    let fields = Fields::of(object, rows)?;
    let typed;
    let key = match (fields.key, fields.key_base64) {
        (Some(_), Some(_)) => return Err(Problem::BothForms("key")),
        (Some(key), None) => {
            refuse_rounded(key.get())?;
            typed = text(key)?;
            rows.options.key_encoding.decode(&typed)?
        }
        (None, Some(key)) => from_base64(&text(key)?).ok_or(Problem::Base64("key_base64"))?.into(),
        (None, None) if rows.wanted == Wanted::Keys => return Err(Problem::NoKeyField("key".to_owned())),
        (None, None) => return Err(Problem::NoKey),
    };
    if rows.wanted == Wanted::Keys {
        let is_delete = match fields.value.or(fields.value_base64) {
            Some(value) => value.get() == "null",
            None => rows.options.null_marker.as_deref() == Some(""),
        };
        return (rows.emit)(Row {
            line,
            key: &key,
            value: super::LISTED.filter(|_| !(is_delete && rows.options.has_deletes())),
        });
    }
    match fields.value.or(fields.value_base64) {
        None if fields.value_size.is_some() => return Err(Problem::OnlyMetadata),
        None if rows.options.null_marker.as_deref() != Some("") => return Err(Problem::NoValue),
        _ => {}
    }
    match [fields.value, fields.value_base64].map(|field| field.filter(|raw| raw.get() != "null")) {
        [Some(_), Some(_)] => Err(Problem::BothForms("value")),
        [Some(value), None] => (rows.emit)(Row { line, key: &key, value: Some(text(value)?.as_bytes()) }),
        [None, Some(value)] => {
            let value = from_base64(&text(value)?).ok_or(Problem::Base64("value_base64"))?;
            (rows.emit)(Row { line, key: &key, value: Some(&value) })
        }
        [None, None] => (rows.emit)(Row { line, key: &key, value: None }),
    }
}

/// A string's contents. Anything else stands for its own text, exactly as written.
fn text(raw: &RawValue) -> Result<Cow<'_, str>, Problem> {
    match raw.get().strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(inner) if inner.contains('\\') => {
            serde_json::from_str::<String>(raw.get()).map(Cow::Owned).map_err(invalid)
        }
        inner => Ok(Cow::Borrowed(inner.unwrap_or(raw.get()))),
    }
}

/// `kcat -J` copies a record's bytes into its strings, UTF-8 or not. In any other file they mean a legacy
/// code page.
fn binary_row(line: u64, object: &[u8], rows: &mut Rows<'_>) -> Result<(), Problem> {
    #[derive(Deserialize)]
    struct Kcat {
        key: Option<RawString>,
        // Naming the function makes the field required, which tells kcat's lines from others.
        #[serde(deserialize_with = "Option::deserialize")]
        payload: Option<RawString>,
    }
    let record: Kcat = serde_json::from_slice(object).map_err(|_| Problem::NotUtf8)?;
    let value = record.payload.as_ref().map(|payload| &payload.0[..]);
    (rows.emit)(Row { line, key: &record.key.ok_or(Problem::NoKey)?.0, value })
}

struct RawString(Vec<u8>);

impl<'de> Deserialize<'de> for RawString {
    fn deserialize<D: Deserializer<'de>>(field: D) -> Result<Self, D::Error> {
        struct Bytes;
        impl Visitor<'_> for Bytes {
            type Value = RawString;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a string")
            }

            fn visit_bytes<E>(self, bytes: &[u8]) -> Result<RawString, E> {
                Ok(RawString(bytes.to_vec()))
            }
        }
        field.deserialize_bytes(Bytes)
    }
}

fn invalid(error: serde_json::Error) -> Problem {
    let message = error.to_string();
    // The position that serde_json adds counts from the object, not from the file.
    let cause = message.rsplit_once(" at line ").map_or(&message[..], |(cause, _)| cause);
    Problem::Json(format!("the JSON is not valid: {cause}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_short_cut_agrees_with_serde_json_wherever_it_answers() {
        let (mut random, mut answered) = (fastrand::Rng::with_seed(2), 0);
        for _ in 0..20_000 {
            let mut text = |most| -> String {
                let parts = ["a", "é", "n", "\\", "\"", "\\\"", "\\\\", "\t", "}"];
                (0..random.usize(..most)).map(|_| random.choice(parts).unwrap()).collect()
            };
            let line = format!(r#"{{"key":"{}","value":"{}"}}"#, text(3), text(6));
            if let Some((key, value)) = exported(line.as_bytes(), &mut Vec::new()) {
                let parsed: serde_json::Value = serde_json::from_str(&line).expect(&line);
                assert_eq!(
                    [key, value],
                    ["key", "value"].map(|name| parsed[name].as_str().unwrap().as_bytes())
                );
                answered += 1;
            }
        }
        assert!(answered > 2_000);
    }
}
