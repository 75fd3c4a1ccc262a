//! A record before and after it has an offset.

use bytes::Bytes;

use crate::{Millis, Offset};

/// A record to append.
///
/// ```
/// use cleanpoint::reference::{Broker, Config, Log, NewRecord};
///
/// let mut log = Log::new(Config::new(Broker::Kafka4_3));
/// log.append([NewRecord::new("alice", "paid").header("source", "web"), NewRecord::tombstone("bob").at(1_000)])?;
///
/// let last = log.records().last().unwrap();
/// assert_eq!((last.offset(), last.timestamp(), last.value()), (1, 1_000, None));
/// assert!(log.append([NewRecord::keyless("refused")]).is_err());
/// # Ok::<(), cleanpoint::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct NewRecord {
    pub(super) timestamp: Option<Millis>,
    pub(super) key: Option<Bytes>,
    pub(super) value: Option<Bytes>,
    pub(super) headers: Vec<(String, Bytes)>,
}

impl NewRecord {
    /// A key and its value. An empty value is a value, not a delete.
    pub fn new(key: impl AsRef<[u8]>, value: impl AsRef<[u8]>) -> Self {
        Self::shared(Some(copy(key)), Some(copy(value)))
    }

    /// A key with a null value, which deletes it.
    pub fn tombstone(key: impl AsRef<[u8]>) -> Self {
        Self::shared(Some(copy(key)), None)
    }

    /// A value with a null key, which Kafka refuses on a compacted topic.
    pub fn keyless(value: impl AsRef<[u8]>) -> Self {
        Self::shared(None, Some(copy(value)))
    }

    /// Sets the timestamp, in milliseconds since the Unix epoch. Without it, the log's clock gives one.
    pub fn at(self, timestamp: i64) -> Self {
        Self { timestamp: Some(timestamp), ..self }
    }

    /// Adds a header.
    pub fn header(mut self, name: impl Into<String>, value: impl AsRef<[u8]>) -> Self {
        self.headers.push((name.into(), copy(value)));
        self
    }

    pub(super) fn shared(key: Option<Bytes>, value: Option<Bytes>) -> Self {
        Self { timestamp: None, key, value, headers: Vec::new() }
    }
}

fn copy(bytes: impl AsRef<[u8]>) -> Bytes {
    Bytes::copy_from_slice(bytes.as_ref())
}

/// A record in the log.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Record {
    pub(super) offset: Offset,
    pub(super) timestamp: Millis,
    pub(super) key: Option<Bytes>,
    pub(super) value: Option<Bytes>,
    pub(super) headers: Vec<(String, Bytes)>,
}

impl Record {
    /// Its position, which compaction never changes.
    pub fn offset(&self) -> i64 {
        self.offset
    }

    /// Milliseconds since the Unix epoch.
    pub fn timestamp(&self) -> i64 {
        self.timestamp
    }

    /// `None` for a null key.
    pub fn key(&self) -> Option<&[u8]> {
        self.key.as_deref()
    }

    /// `None` for a tombstone.
    pub fn value(&self) -> Option<&[u8]> {
        self.value.as_deref()
    }

    /// Names and values, in the order written.
    pub fn headers(&self) -> impl ExactSizeIterator<Item = (&str, &[u8])> {
        self.headers.iter().map(|(name, value)| (name.as_str(), &value[..]))
    }

    /// The bytes that it takes in a batch. Counting them is far quicker than encoding them.
    pub(super) fn size(&self, base_offset: Offset, base_timestamp: Millis) -> u64 {
        let headers: u64 =
            self.headers().map(|(name, value)| sized(Some(name.as_bytes())) + sized(Some(value))).sum();
        let body = 1
            + varint(self.timestamp.wrapping_sub(base_timestamp))
            + varint(self.offset - base_offset)
            + sized(self.key())
            + sized(self.value())
            + varint(self.headers.len() as i64)
            + headers;
        varint(body as i64) + body
    }
}

fn sized(field: Option<&[u8]>) -> u64 {
    field.map_or(1, |bytes| varint(bytes.len() as i64) + bytes.len() as u64)
}

fn varint(number: i64) -> u64 {
    let zigzag = (number << 1 ^ number >> 63) as u64;
    u64::from((zigzag | 1).ilog2() / 7 + 1)
}
