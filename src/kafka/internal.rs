//! The records of `__consumer_offsets`.

use super::cursor::Cursor;
use crate::{Millis, Offset};

pub(crate) const OFFSETS_TOPIC: &str = "__consumer_offsets";
pub(crate) const TRANSACTIONS_TOPIC: &str = "__transaction_state";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum GroupKey<'a> {
    Commit {
        group: &'a str,
        topic: &'a str,
        partition: i32,
    },
    /// The state of a group of the classic protocol, with its members.
    Classic {
        group: &'a str,
    },
    /// A record of the consumer, share or Streams protocol. `detail` is a member id or a regex.
    Newer {
        kind: i16,
        group: &'a str,
        detail: Option<&'a str>,
    },
}

/// The record type that says a member of a consumer, share or Streams group exists.
pub(crate) const MEMBER_KINDS: [i16; 3] = [5, 10, 19];

impl<'a> GroupKey<'a> {
    pub fn parse(key: &'a [u8]) -> Option<Self> {
        let mut key = Cursor { rest: key, flexible: false };
        let (kind, group) = (key.i16()?, key.string()?);
        let parsed = match kind {
            0 | 1 => Self::Commit { group, topic: key.string()?, partition: key.i32()? },
            2 => Self::Classic { group },
            3 | 4 | 6 | 9 | 11 | 12 | 15 | 17 | 18 | 20 | 23 => Self::Newer { kind, group, detail: None },
            5 | 7 | 8 | 10 | 13 | 14 | 16 | 19 | 21 | 22 => {
                Self::Newer { kind, group, detail: Some(key.string()?) }
            }
            _ => return None,
        };
        key.rest.is_empty().then_some(parsed)
    }

    pub fn group(&self) -> &'a str {
        let (Self::Commit { group, .. } | Self::Classic { group } | Self::Newer { group, .. }) = *self;
        group
    }

    pub fn describe(&self) -> String {
        match *self {
            Self::Commit { group, topic, partition } => {
                format!("commit of group {group} in {topic}-{partition}")
            }
            Self::Classic { group } => format!("state of group {group}"),
            Self::Newer { kind, group, detail: None } => format!("record type {kind} of group {group}"),
            Self::Newer { kind, group, detail: Some(detail) } => {
                format!("record type {kind} of group {group} for {detail}")
            }
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct CommitValue {
    pub offset: Offset,
    pub committed_at: Millis,
    /// Only version 1 can carry its own deadline.
    pub expires_at: Option<std::num::NonZeroI64>,
}

impl CommitValue {
    pub fn parse(value: &[u8]) -> Option<Self> {
        let (version, mut value) = versioned(value)?;
        let offset = value.i64()?;
        if version >= 3 {
            value.i32()?;
        }
        value.nullable_string()?;
        let committed_at = value.i64()?;
        let expires_at = if version == 1 { value.i64()?.max(0).try_into().ok() } else { None };
        Some(Self { offset, committed_at, expires_at })
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct ClassicGroupValue {
    /// False for consumers that assign their own partitions and only commit.
    pub has_protocol: bool,
    pub changed_at: Option<Millis>,
    pub members: usize,
}

impl ClassicGroupValue {
    pub fn parse(value: &[u8]) -> Option<Self> {
        let (version, mut value) = versioned(value)?;
        let has_protocol = !value.string()?.is_empty();
        let (_generation, _protocol, _leader) =
            (value.i32()?, value.nullable_string()?, value.nullable_string()?);
        let changed_at = if version >= 2 { Some(value.i64()?).filter(|time| *time >= 0) } else { None };
        Some(Self { has_protocol, changed_at, members: value.length()? })
    }
}

/// The id in a key of `__transaction_state`.
pub(crate) fn transactional_id(key: &[u8]) -> Option<&str> {
    let mut key = Cursor { rest: key.strip_prefix(&[0, 0])?, flexible: false };
    key.string().filter(|_| key.rest.is_empty())
}

/// Reads the version of a value. Both kinds turn flexible at version 4, the newest known.
fn versioned(rest: &[u8]) -> Option<(i16, Cursor<'_>)> {
    let mut value = Cursor { rest, flexible: false };
    let version = value.i16().filter(|version| (0..=4).contains(version))?;
    Some((version, Cursor { flexible: version == 4, ..value }))
}
