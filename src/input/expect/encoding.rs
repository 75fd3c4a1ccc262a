//! How a key that a person typed becomes the bytes in the topic.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_PAD_INDIFFERENT, URL_SAFE_PAD_INDIFFERENT};
use strum::IntoStaticStr;

use crate::text;

/// How keys are written in a file or on the command line.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum, IntoStaticStr)]
#[strum(serialize_all = "kebab-case", const_into_str)]
pub(crate) enum KeyEncoding {
    /// UTF-8 text, as it stands
    #[default]
    Text,
    /// Hex digits, with or without 0x
    Hex,
    /// Base64
    Base64,
    /// A decimal number, stored in 4 bytes by IntegerSerializer
    Int,
    /// A decimal number, stored in 8 bytes by LongSerializer
    Long,
    /// A UUID, stored as lower-case text by UUIDSerializer
    Uuid,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("the key is not {}, as --key-encoding {} requires", .0.description(), .0.into_str())]
pub(crate) struct BadKey(KeyEncoding);

crate::error::always_of_kind!(BadKey, Input);

impl KeyEncoding {
    pub fn is_number(self) -> bool {
        matches!(self, Self::Int | Self::Long)
    }

    fn description(self) -> &'static str {
        match self {
            Self::Text => "text",
            Self::Hex => "an even number of hex digits",
            Self::Base64 => "base64",
            Self::Int => "a whole number that fits 32 bits",
            Self::Long => "a whole number that fits 64 bits",
            Self::Uuid => "a UUID",
        }
    }

    /// The key's bytes. White space around it matters only for text.
    pub fn decode(self, typed: &str) -> Result<Cow<'_, [u8]>, BadKey> {
        let bytes = match self {
            Self::Text => return Ok(Cow::Borrowed(typed.as_bytes())),
            Self::Hex => from_hex(typed.trim()),
            Self::Base64 => from_base64(typed),
            Self::Int => typed.trim().parse::<i32>().ok().map(|n| n.to_be_bytes().into()),
            Self::Long => typed.trim().parse::<i64>().ok().map(|n| n.to_be_bytes().into()),
            Self::Uuid => uuid::Uuid::try_parse(typed.trim()).ok().map(|id| id.to_string().into_bytes()),
        };
        bytes.map(Cow::Owned).ok_or(BadKey(self))
    }

    /// The text that decodes to this key, if there is one.
    pub fn encode(self, key: &[u8]) -> Option<Cow<'_, str>> {
        Some(match self {
            Self::Text => str::from_utf8(key).ok()?.into(),
            Self::Hex => text::hex(key).into(),
            Self::Base64 => STANDARD.encode(key).into(),
            Self::Int => i32::from_be_bytes(key.try_into().ok()?).to_string().into(),
            Self::Long => i64::from_be_bytes(key.try_into().ok()?).to_string().into(),
            Self::Uuid => {
                str::from_utf8(key).ok().filter(|id| self.decode(id).is_ok_and(|same| same == key))?.into()
            }
        })
    }
}

/// Either alphabet, padded or not.
pub(super) fn from_base64(typed: &str) -> Option<Vec<u8>> {
    let typed = typed.trim();
    STANDARD_PAD_INDIFFERENT.decode(typed).or_else(|_| URL_SAFE_PAD_INDIFFERENT.decode(typed)).ok()
}

/// Dumps set bytes apart with spaces or colons, and databases write `0x` or `\x` before them.
fn from_hex(typed: &str) -> Option<Vec<u8>> {
    let digits = ["0x", "0X", r"\x"].iter().find_map(|prefix| typed.strip_prefix(prefix)).unwrap_or(typed);
    let digit = |byte: u8| char::from(byte).to_digit(16).map(|digit| digit as u8);
    let pairs = digits.split([' ', ':', '-']).flat_map(|group| group.as_bytes().chunks(2));
    pairs.map(|pair| Some(digit(pair[0])? << 4 | digit(*pair.get(1)?)?)).collect()
}

#[cfg(test)]
mod tests {
    use super::KeyEncoding::*;

    #[test]
    fn keys_become_the_bytes_that_kafkas_serializers_write() {
        let cases: [(_, _, &[u8]); 9] = [
            (Text, "007", b"007"),
            (Hex, "0x00fF", &[0, 255]),
            (Hex, "00 00000001 02", &[0, 0, 0, 0, 1, 2]),
            (Base64, "+/8=", &[0xfb, 0xff]),
            (Base64, "-_8", &[0xfb, 0xff]),
            (Int, "007", &[0, 0, 0, 7]),
            (Int, "-2", &[255, 255, 255, 254]),
            (Long, " 4294967296 ", &[0, 0, 0, 1, 0, 0, 0, 0]),
            (Uuid, "{123E4567-E89B-12D3-A456-426614174000}", b"123e4567-e89b-12d3-a456-426614174000"),
        ];
        for (encoding, typed, bytes) in cases {
            assert_eq!(encoding.decode(typed).unwrap(), bytes, "{typed}");
            assert_eq!(encoding.decode(&encoding.encode(bytes).unwrap()).unwrap(), bytes);
        }
    }

    #[test]
    fn what_does_not_fit_is_refused() {
        for (encoding, typed) in [
            (Hex, "abc"),
            (Hex, "a b"),
            (Hex, "é"),
            (Base64, "a"),
            (Int, "2147483648"),
            (Long, "1.0"),
            (Uuid, "1"),
        ] {
            assert!(encoding.decode(typed).unwrap_err().to_string().contains(encoding.into_str()), "{typed}");
        }
        assert_eq!(Long.encode(&[0; 4]), None);
        assert_eq!(Uuid.encode(b"123E4567-E89B-12D3-A456-426614174000"), None);
    }
}
