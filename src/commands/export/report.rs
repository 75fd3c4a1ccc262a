//! The JSON Lines of `export`, which `verify --expect` reads. It runs once a key, so it builds no values.

use std::io::Write;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use parking_lot::Mutex;

use super::LiveRecord;
use crate::input::expect::KeyEncoding;
use crate::keys::decode::{Decoder, Format, Layers, Undecodable};
use crate::output::json;
use crate::text;

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct LineFormat {
    pub key_encoding: KeyEncoding,
    /// Adds the partition, offset and timestamp.
    pub positions: bool,
}

/// For `--decode`.
pub(super) struct Decoding<'a> {
    decoder: Arc<Decoder<'a>>,
    /// For keys and for values: how many stayed bytes, and why the first did.
    failures: [Mutex<Option<(u64, Undecodable)>>; 2],
}

impl<'a> Decoding<'a> {
    pub fn new(decoder: Arc<Decoder<'a>>) -> Self {
        Self { decoder, failures: Default::default() }
    }

    /// Of the key and of the value. `None` for one that is written as it is.
    fn json(&self, record: &LiveRecord<'_>) -> [Option<String>; 2] {
        let readings = [
            (record.key, self.decoder.key(record.key, record.headers)),
            (record.value, self.decoder.value(record.value, record.headers)),
        ];
        let mut failures = self.failures.iter();
        readings.map(|(bytes, reading)| {
            let failure = failures.next()?;
            let decoded = reading.map_err(|why| failure.lock().get_or_insert((0, why)).0 += 1).ok()?;
            // Plain JSON keeps its layout, by which Kafka tells keys apart.
            let as_it_is = |json: &&str| json.trim() == *json && !json.contains(text::is_unprintable);
            match decoded.layers == (Layers { format: Format::Json, ..Layers::default() }) {
                true => str::from_utf8(bytes).ok().filter(as_it_is).map(str::to_owned),
                false => Some(decoded.with_window().to_string()),
            }
        })
    }

    pub fn warnings(&self) -> impl Iterator<Item = String> {
        ["key", "value"].into_iter().zip(&self.failures).filter_map(|(what, failure)| {
            let (count, why) = failure.lock().clone()?;
            let step = why.next_step().map(|step| format!("\n  {step}")).unwrap_or_default();
            Some(format!(
                "warning: undecoded-keys: {} left as bytes, since some {}{step}",
                text::count_is(count, what),
                text::printable(&why.to_string())
            ))
        })
    }
}

impl LineFormat {
    pub(super) fn write(self, record: &LiveRecord<'_>, decoding: Option<&Decoding<'_>>, out: &mut Vec<u8>) {
        let [key, value] = decoding.map(|decoding| decoding.json(record)).unwrap_or_default();
        out.push(b'{');
        match key {
            Some(json) => decoded("key", &json, out),
            None => field("key", self.key_encoding.encode(record.key).as_deref(), record.key, out),
        }
        out.push(b',');
        match value {
            Some(json) => decoded("value", &json, out),
            None => field("value", str::from_utf8(record.value).ok(), record.value, out),
        }
        if self.positions {
            let LiveRecord { partition, offset, timestamp, .. } = *record;
            let time = serde_json::Value::from(json::time(Some(timestamp).filter(|time| *time >= 0)));
            let _ = write!(out, r#","partition":{partition},"offset":{offset},"timestamp":{time}"#);
        }
        out.extend_from_slice(b"}\n");
    }
}

fn decoded(name: &str, json: &str, out: &mut Vec<u8>) {
    let start = out.len();
    // A null would read as a delete.
    let _ = write!(out, r#""{name}":{}"#, if json == "null" { r#""null""# } else { json });
    escape_unprintable(json, start, out);
}

fn field(name: &str, text: Option<&str>, bytes: &[u8], out: &mut Vec<u8>) {
    out.push(b'"');
    out.extend_from_slice(name.as_bytes());
    match text {
        Some(text) => {
            out.extend_from_slice(b"\":");
            string(text, out);
        }
        None => drop(write!(out, "_base64\":\"{}\"", STANDARD.encode(bytes))),
    }
}

/// Beyond what JSON requires, whatever could drive a terminal is escaped too. Writing to memory cannot fail.
fn string(text: &str, out: &mut Vec<u8>) {
    let start = out.len();
    let _ = serde_json::to_writer(&mut *out, text);
    escape_unprintable(text, start, out);
}

/// For `text`, which has just been written from `start` on.
fn escape_unprintable(text: &str, start: usize, out: &mut Vec<u8>) {
    let is_plain = text.bytes().fold(true, |plain, byte| plain & (byte < 0x7f));
    if is_plain || !text.contains(text::is_unprintable) {
        return;
    }
    for c in String::from_utf8_lossy(&out.split_off(start)).chars() {
        let _ =
            if text::is_unprintable(c) { write!(out, "\\u{:04x}", u32::from(c)) } else { write!(out, "{c}") };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn line(format: LineFormat, key: &[u8], value: &[u8]) -> String {
        let mut out = Vec::new();
        format.write(
            &LiveRecord { key, value, headers: &[], partition: 2, offset: 7, timestamp: 1_500 },
            None,
            &mut out,
        );
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn text_stays_text_and_other_bytes_become_base64() {
        let plain = LineFormat::default();
        assert_eq!(line(plain, b"\xff", b""), "{\"key_base64\":\"/w==\",\"value\":\"\"}\n");
        assert_eq!(
            line(plain, "é\"\n".as_bytes(), "\x1b\u{9b}\u{202e}".as_bytes()).trim_end(),
            r#"{"key":"é\"\n","value":"\u001b\u009b\u202e"}"#
        );
        assert_eq!(
            line(LineFormat { key_encoding: KeyEncoding::Int, positions: true }, &[0, 0, 1, 0], b"\xfe")
                .trim_end(),
            r#"{"key":"256","value_base64":"/g==","partition":2,"offset":7,"timestamp":"1970-01-01T00:00:01.500Z"}"#
        );
    }
}
