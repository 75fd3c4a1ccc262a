//! The JSON shapes that every command shares. They are a contract: add fields, never change one.

use base64::Engine;
use serde::Serialize;
use serde_json::{Value, json};

use crate::model::{Finding, Fix, KeySample, NotChecked};
use crate::{Millis, text};

pub(crate) const SCHEMA: u32 = 1;

/// What `--format json` writes.
pub(crate) fn document(command: &str, fields: impl Serialize) -> String {
    to_string(&json!({"schema": SCHEMA, "command": command}).plus(fields))
}

pub(crate) trait Object: Serialize + Sized {
    /// One object with the fields of both. `None` adds none.
    fn plus<B: Serialize>(self, second: B) -> Both<Self, B> {
        Both { first: self, second }
    }
}

impl<T: Serialize> Object for T {}

#[derive(Serialize)]
pub(crate) struct Both<A, B> {
    #[serde(flatten)]
    first: A,
    #[serde(flatten)]
    second: B,
}

/// An object with one field, a list that may be long. Each element is made as it is written.
pub(crate) struct List<I>(pub &'static str, pub I);

impl<I: Iterator<Item: Serialize> + Clone> Serialize for List<I> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        struct Elements<I>(I);
        impl<I: Iterator<Item: Serialize> + Clone> Serialize for Elements<I> {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_seq(self.0.clone())
            }
        }
        serializer.collect_map([(self.0, Elements(self.1.clone()))])
    }
}

/// Indented, with a line end. Characters that could drive a terminal are written as escapes.
pub(crate) fn to_string(value: &impl Serialize) -> String {
    let json = serde_json::to_string_pretty(value).expect("report types have only text for map keys");
    let mut safe = String::with_capacity(json.len() + 1);
    for c in json.chars() {
        if c != '\n' && text::is_unprintable(c) {
            safe += &format!("\\u{:04x}", u32::from(c))
        } else {
            safe.push(c)
        }
    }
    safe + "\n"
}

/// RFC 3339 in UTC with milliseconds, or `null` for a time that is unknown or beyond the year 9999.
pub(crate) fn time(millis: impl Into<Option<Millis>>) -> Option<String> {
    Some(format!("{:.3}", jiff::Timestamp::from_millisecond(millis.into()?).ok()?))
}

/// A record's own timestamp, which is negative where it has none.
pub(crate) fn timestamp(millis: Millis) -> Option<String> {
    time(Some(millis).filter(|millis| *millis >= 0))
}

/// As Kafka's tools print it.
pub(crate) fn topic_id(id: uuid::Uuid) -> String {
    base64::engine::general_purpose::URL_SAFE_NO_PAD.encode(id)
}

/// An object with one field: the bytes under this name, or as `NAME_base64` where the bytes are not UTF-8.
pub(crate) struct BytesField<'a>(pub &'static str, pub Option<&'a [u8]>);

impl Serialize for BytesField<'_> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.1.map(str::from_utf8).transpose() {
            Ok(text) => serializer.collect_map([(self.0, text)]),
            Err(_) => {
                let encoded = base64::engine::general_purpose::STANDARD.encode(self.1.unwrap_or_default());
                serializer.collect_map([(format!("{}_base64", self.0), encoded)])
            }
        }
    }
}

pub(crate) fn finding(finding: &Finding) -> Value {
    json!({
        "code": finding.code.into_str(),
        "severity": finding.severity.into_str(),
        "topic": finding.topic,
        "partition": finding.partition,
        "broker": finding.broker,
        "count": finding.count,
        "clears": finding.clears.into_str(),
        "not_before": time(finding.not_before),
        "expected_in_ms": finding.expected_in,
        "message": finding.message,
        "keys": Vec::from_iter(finding.keys.iter().map(key)),
        "fix": fix(&finding.fix),
    })
}

/// A field that is not known is left out.
pub(super) fn key(KeySample { key, decoded, partition, offset, note }: &KeySample) -> impl Serialize {
    let known = [
        ("decoded", json!(decoded)),
        ("partition", json!(partition)),
        ("offset", json!(offset)),
        ("note", json!(note)),
    ];
    let known = known.into_iter().filter(|(_, value)| !value.is_null());
    BytesField("key", Some(key)).plus(Value::from_iter(known))
}

pub(crate) fn fix(steps: &[Fix]) -> Value {
    let one = |step: &Fix| {
        let (command, undo) = (super::shell::command(step), super::shell::undo(step));
        json!({"why": step.why, "command": command, "destroys": step.destroys, "cost": step.cost, "undo": undo})
    };
    steps.iter().map(one).collect()
}

pub(crate) fn not_checked(entries: &[NotChecked]) -> Value {
    let entry =
        |NotChecked { what, reason, topic }: &_| json!({"what": what, "reason": reason, "topic": topic});
    entries.iter().map(entry).collect()
}
