//! The JSON shapes that every command shares. They are a contract: add fields, never change one.

use base64::Engine;
use serde::Serialize;
use serde::ser::SerializeMap;

use crate::model::{Finding, Fix, KeySample, NotChecked};
use crate::{Millis, Offset, text};

pub(crate) const SCHEMA: u32 = 1;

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

/// For `#[serde(flatten)]`: the field under its name, or as `NAME_base64` where the bytes are not UTF-8.
pub(crate) struct BytesField<'a>(pub &'static str, pub Option<&'a [u8]>);

impl Serialize for BytesField<'_> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(Some(1))?;
        match self.1.map(str::from_utf8).transpose() {
            Ok(text) => map.serialize_entry(self.0, &text)?,
            Err(_) => {
                let encoded = base64::engine::general_purpose::STANDARD.encode(self.1.unwrap_or_default());
                map.serialize_entry(&format!("{}_base64", self.0), &encoded)?;
            }
        }
        map.end()
    }
}

#[derive(Serialize)]
pub(crate) struct FindingJson<'a> {
    code: &'static str,
    severity: &'static str,
    topic: Option<&'a str>,
    partition: Option<i32>,
    broker: Option<i32>,
    count: u64,
    clears: &'static str,
    not_before: Option<String>,
    message: &'a str,
    keys: Vec<KeyJson<'a>>,
    fix: Vec<FixJson<'a>>,
}

#[derive(Serialize)]
struct KeyJson<'a> {
    #[serde(flatten)]
    key: BytesField<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    partition: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    offset: Option<Offset>,
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<&'a str>,
}

#[derive(Serialize)]
pub(crate) struct FixJson<'a> {
    why: &'a str,
    command: Option<String>,
    destroys: Option<&'a str>,
}

#[derive(Serialize)]
pub(crate) struct NotCheckedJson<'a> {
    what: &'a str,
    reason: &'a str,
    topic: Option<&'a str>,
}

pub(crate) fn findings<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> Vec<FindingJson<'a>> {
    let one = |finding: &'a Finding| FindingJson {
        code: finding.rule.code.into_str(),
        severity: finding.severity.into_str(),
        topic: finding.topic.as_deref(),
        partition: finding.partition,
        broker: finding.broker,
        count: finding.count,
        clears: finding.clears.into_str(),
        not_before: time(finding.not_before),
        message: &finding.message,
        keys: finding.keys.iter().map(key).collect(),
        fix: finding.fix.iter().map(fix).collect(),
    };
    findings.into_iter().map(one).collect()
}

fn key(sample: &KeySample) -> KeyJson<'_> {
    let KeySample { key, partition, offset, note } = sample;
    KeyJson {
        key: BytesField("key", Some(key)),
        partition: *partition,
        offset: *offset,
        note: note.as_deref(),
    }
}

pub(crate) fn fix(step: &Fix) -> FixJson<'_> {
    FixJson { why: &step.why, command: super::shell::command(step), destroys: step.destroys.as_deref() }
}

pub(crate) fn not_checked<'a>(entries: impl IntoIterator<Item = &'a NotChecked>) -> Vec<NotCheckedJson<'a>> {
    let one = |entry: &'a NotChecked| NotCheckedJson {
        what: &entry.what,
        reason: &entry.reason,
        topic: entry.topic.as_deref(),
    };
    entries.into_iter().map(one).collect()
}
