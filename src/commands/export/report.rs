//! The JSON Lines of `export`, which `verify --expect` reads. It runs once a key, so it builds no values.

use std::io::Write;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::LiveRecord;
use crate::input::expect::KeyEncoding;
use crate::output::json;
use crate::text;

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct LineFormat {
    pub key_encoding: KeyEncoding,
    /// Adds the partition, offset and timestamp.
    pub positions: bool,
}

impl LineFormat {
    pub fn write(self, record: &LiveRecord<'_>, out: &mut Vec<u8>) {
        out.push(b'{');
        field("key", self.key_encoding.encode(record.key).as_deref(), record.key, out);
        out.push(b',');
        field("value", str::from_utf8(record.value).ok(), record.value, out);
        if self.positions {
            let LiveRecord { partition, offset, timestamp, .. } = *record;
            let time = serde_json::Value::from(json::time(Some(timestamp).filter(|time| *time >= 0)));
            let _ = write!(out, r#","partition":{partition},"offset":{offset},"timestamp":{time}"#);
        }
        out.extend_from_slice(b"}\n");
    }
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
        format.write(&LiveRecord { key, value, partition: 2, offset: 7, timestamp: 1_500 }, &mut out);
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
