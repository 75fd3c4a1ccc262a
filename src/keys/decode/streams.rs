//! What Kafka Streams puts around an application's keys and values. K is the key, and numbers are big-endian.
//!
//! | Store                            | Key                                  |
//! |----------------------------------|--------------------------------------|
//! | Window, and both sides of a join | K, start (8 bytes), sequence (4)     |
//! | Session                          | K, end (8), start (8)                |
//! | Suppress, and windowed output    | K, start (8)                         |
//! | Left or outer join               | time (8), side (1), K                |
//! | Foreign-key join                 | length (4), foreign K, primary K     |

use super::frame::Frame;
use crate::kafka::cursor::Cursor;
use crate::{Millis, text};

/// The years 2001 to 2096. Eight bytes outside this range are not taken for a time.
const PLAUSIBLE_TIMES: std::ops::Range<Millis> = 1_000_000_000_000..4_000_000_000_000;

const LONGEST_SESSION: Millis = 3 * 365 * 86_400_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Window {
    Time { start: Millis, sequence: u32 },
    Session { start: Millis, end: Millis },
    Join { time: Millis, is_left: bool },
}

impl Window {
    /// The key inside, and its window.
    pub(super) fn around(key: &[u8]) -> Option<(&[u8], Self)> {
        let time_at = |at: Option<usize>| {
            let (before, rest) = key.split_at_checked(at?)?;
            let time = Millis::from_be_bytes(*rest.first_chunk()?);
            PLAUSIBLE_TIMES.contains(&time).then_some((before, time))
        };
        // After one or two zeros, the "time" is a schema id and its payload: `00 | 00 00 01 2c ...` is schema 300.
        let is_key = |inner: &[u8]| !matches!(inner, [] | [0] | [0, 0]);
        let from_end = |bytes| time_at(key.len().checked_sub(bytes)).filter(|(inner, _)| is_key(inner));
        // The start of a framed key can pass for a time, as `00 00 01 54` does, so the surer layouts come first.
        match (from_end(16), from_end(12), from_end(8), time_at(Some(0))) {
            (Some((inner, end)), _, Some((_, start)), _) if (0..LONGEST_SESSION).contains(&(end - start)) => {
                Some((inner, Self::Session { start, end }))
            }
            (_, _, Some((inner, start)), _) => Some((inner, Self::Time { start, sequence: 0 })),
            // Two longs, the first from 233 to 931, have the bytes of a time that ends in 32 zero bits.
            (_, Some((inner, start)), ..) if start as u32 != 0 => {
                Some((inner, Self::Time { start, sequence: u32::from_be_bytes(*key.last_chunk()?) }))
            }
            (.., Some((_, time))) if key.len() > 9 && key[8] < 2 => {
                Some((&key[9..], Self::Join { time, is_left: key[8] == 1 }))
            }
            _ => None,
        }
    }

    /// The same, for decoding. The time at the start of an outer join's key has the bytes of a prefix with one of Confluent
    /// Cloud's schema ids, so it counts only in such a store, or before a key that has a prefix of its own.
    pub(super) fn around_in(store: Option<Store>, key: &[u8]) -> Option<(&[u8], Self)> {
        Self::around(key).filter(|(inner, window)| {
            !matches!(window, Self::Join { .. })
                || store == Some(Store::OuterJoin)
                || Frame::in_prefix(inner).is_some()
        })
    }

    /// What follows the key when it is shown.
    pub fn describe(self) -> String {
        match self {
            Self::Time { start, .. } | Self::Join { time: start, .. } => {
                format!("in window {}", text::instant(start))
            }
            Self::Session { start, end } => {
                format!("in session {} to {}", text::instant(start), text::instant(end))
            }
        }
    }
}

/// The topics whose layout only the name shows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Store {
    Subscriptions,
    /// The topic through which a foreign-key join sends its subscriptions.
    SubscriptionRequests,
    SubscriptionResponses,
    SuppressBuffer,
    OuterJoin,
}

impl Store {
    /// Both for the names that Streams makes up and for those that follow from an application's own.
    pub fn of(topic: &str) -> Option<Self> {
        let topic = topic.to_ascii_lowercase();
        let is =
            |parts: &[&str], end: &str| topic.ends_with(end) && parts.iter().any(|part| topic.contains(part));
        match () {
            _ if is(&["-subscription-store-", "-subscription-state-store-"], "-changelog") => {
                Some(Self::Subscriptions)
            }
            _ if is(&["-subscription-registration-"], "-topic") => Some(Self::SubscriptionRequests),
            _ if is(&["-subscription-response-"], "-topic") => Some(Self::SubscriptionResponses),
            _ if is(&["-shared-join-store-", "-outershared-"], "-changelog") => Some(Self::OuterJoin),
            _ => topic.ends_with("-changelog").then_some(Self::SuppressBuffer),
        }
    }

    /// The foreign key and the primary key.
    pub fn combined_key(self, key: &[u8]) -> Option<[&[u8]; 2]> {
        let mut key = Cursor { rest: key, flexible: false };
        let length = key.length().filter(|_| self == Self::Subscriptions)?;
        Some([key.take(length)?, key.rest]).filter(|parts| parts.iter().all(|part| !part.is_empty()))
    }

    /// The application's own keys or values within a value. `None` where the bytes have another layout.
    pub fn contents(self, value: &[u8]) -> Option<Vec<&[u8]>> {
        let mut value = Cursor { rest: value, flexible: false };
        match self {
            // A list: a flag, a count, and each value after its length and its side.
            Self::OuterJoin => {
                let count = value.take(1).and_then(|_| value.length())?;
                let parts = (0..count).map(|_| sized(&mut value)?.get(1..)).collect::<Option<_>>()?;
                value.rest.is_empty().then_some(parts)
            }
            // Where the record came from, its headers, its prior, old and new values, and a time.
            Self::SuppressBuffer => {
                let _origin = (value.take(16)?, sized(&mut value)?, value.i32()?);
                let mut parts = Vec::new();
                for _ in 0..value.length()? {
                    let (name, header) = (sized(&mut value)?, sized(&mut value)?);
                    parts.extend((!Frame::is_header(name)).then_some(header));
                }
                parts.extend([sized(&mut value)?, sized(&mut value)?, sized(&mut value)?]);
                PLAUSIBLE_TIMES.contains(&value.i64().filter(|_| value.rest.is_empty())?).then_some(parts)
            }
            // A version, whose top bit says that no hash follows. A request has an instruction before the hash, and
            // from version 1 the partition after the primary key.
            Self::Subscriptions | Self::SubscriptionRequests | Self::SubscriptionResponses => {
                let is_request = self != Self::SubscriptionResponses;
                let [version] = value.array().filter(|[version]| version & 0x7f < 2)?;
                value.take(usize::from(is_request) + if version < 0x80 { 16 } else { 0 })?;
                let partition = if is_request && version & 0x7f == 1 { 4 } else { 0 };
                Some(vec![value.take(value.rest.len().checked_sub(partition)?)?])
            }
        }
    }
}

/// Bytes after their length. A negative length stands for none.
fn sized<'a>(bytes: &mut Cursor<'a>) -> Option<&'a [u8]> {
    usize::try_from(bytes.i32()?).map_or(Some(&[]), |length| bytes.take(length))
}
