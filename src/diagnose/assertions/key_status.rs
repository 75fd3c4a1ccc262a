//! Where a listed key stands, and why.

use std::path::PathBuf;
use std::sync::Arc;

use enum_map::Enum;
use strum::{IntoStaticStr, VariantArray};

use crate::diagnose::Cause;
use crate::diagnose::cleaner::TombstoneState;
use crate::keys::ValueKind;
use crate::keys::lookalike::Difference;
use crate::model::{BrokerId, Code, FoundKey, Undecoded};
use crate::{Millis, Offset, text};

/// Worst last.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, IntoStaticStr, VariantArray, Enum)]
#[strum(serialize_all = "kebab-case", const_into_str)]
pub(crate) enum KeyStatus {
    Absent,
    TombstoneOnly,
    /// Something was not read or not understood, or a key that may be its own is readable.
    Unknown,
    /// It is not live, but a value is readable.
    Pending,
    Live,
}

/// One record that keeps a key from being absent.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct KeyPlace {
    pub partition: i32,
    pub broker: BrokerId,
    pub offset: Offset,
    pub reason: Reason,
    /// That of the record, where a fetch returned it.
    pub key: Option<Arc<FoundKey>>,
}

impl KeyPlace {
    /// How the record's key is written. It names no key.
    pub fn form(&self) -> Option<String> {
        let layers = self.key.as_ref().filter(|key| !key.shown.text.is_empty())?.shown.layers;
        Some(layers.describe() + if layers.window.is_some() { ", in a window" } else { "" })
    }
}

/// Offsets are those of the other record that the reason speaks of. A leftover tombstone has no value.
#[derive(Debug, Clone, PartialEq, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Reason {
    NotDeleted,
    FakeTombstone(ValueKind),
    Rewritten(Offset),
    AbortedDelete(Offset),
    UndecidedDelete(Offset),
    ReplicaBehind(Offset),
    ReplicaDiverged,
    DeletedElsewhere {
        partition: i32,
        offset: Offset,
    },
    DeletedAsLookalike {
        partition: i32,
        offset: Offset,
        difference: Difference,
    },
    Superseded {
        by: Offset,
        cause: Cause,
    },
    AbortedValue(Cause),
    UndecidedValue,
    LeftoverFile {
        path: PathBuf,
        has_value: bool,
    },
    Lookalike(Difference),
    PartOfKey {
        is_of_line: bool,
    },
    Undecoded(Undecoded),
    /// `stays` says why, for a record that is not its key's latest.
    Mentioned {
        is_in_header: bool,
        stays: Option<Box<Reason>>,
    },
    Tombstone {
        state: TombstoneState,
        horizon: Option<Millis>,
    },
}

impl Reason {
    pub fn status(&self) -> KeyStatus {
        match self {
            Self::Tombstone { .. } | Self::LeftoverFile { has_value: false, .. } => KeyStatus::TombstoneOnly,
            Self::Lookalike(_) | Self::PartOfKey { .. } | Self::Undecoded(_) => KeyStatus::Unknown,
            Self::Mentioned { stays: Some(_), .. } => KeyStatus::Pending,
            Self::Superseded { .. }
            | Self::AbortedValue(_)
            | Self::UndecidedValue
            | Self::LeftoverFile { .. } => KeyStatus::Pending,
            _ => KeyStatus::Live,
        }
    }

    /// A finding's code, where one means the same.
    pub fn code(&self) -> &'static str {
        match self {
            Self::UndecidedDelete(_) | Self::UndecidedValue => Code::OpenTransaction.into_str(),
            Self::DeletedElsewhere { .. } => Code::KeySplit.into_str(),
            Self::DeletedAsLookalike { .. } | Self::Lookalike(_) => Code::LookalikeKey.into_str(),
            Self::Superseded { cause, .. } => cause.into_str(),
            Self::Undecoded(_) => Code::UndecodedKeys.into_str(),
            Self::Mentioned { is_in_header: false, .. } => "in-value",
            Self::Mentioned { is_in_header: true, .. } => "in-header",
            _ => self.into(),
        }
    }

    /// It names no key.
    pub fn describe(&self) -> String {
        match self {
            Self::NotDeleted => "no delete is readable".into(),
            Self::FakeTombstone(ValueKind::Empty) => "the value is empty, which is no delete".into(),
            Self::FakeTombstone(_) => "the value is the text null, which is no delete".into(),
            Self::Rewritten(at) => format!("written again after the delete at offset {at}"),
            Self::AbortedDelete(at) => format!("the delete at offset {at} was aborted"),
            Self::UndecidedDelete(at) => format!("the delete at offset {at} is not committed yet"),
            Self::ReplicaBehind(at) => format!("this replica has not copied the delete at offset {at}"),
            Self::ReplicaDiverged => "this replica missed the delete".into(),
            Self::DeletedElsewhere { partition, offset } => {
                format!("the delete went to partition {partition}, at offset {offset}")
            }
            Self::DeletedAsLookalike { partition, offset, difference } => {
                format!("the delete at offset {offset} in partition {partition} differs in {difference}")
            }
            Self::Superseded { by, .. } => format!("superseded at offset {by}, and not yet cleaned"),
            Self::AbortedValue(cause) => format!("aborted, and not yet cleaned ({})", cause.into_str()),
            Self::UndecidedValue => "written in a transaction that is still open".into(),
            Self::LeftoverFile { path, .. } => format!("still on disk in {}", path.display()),
            Self::Lookalike(difference) => format!("a readable key differs only in {difference}"),
            Self::PartOfKey { is_of_line: false } => "it is one part of a readable key".into(),
            Self::PartOfKey { is_of_line: true } => "a readable key is one part of what was given".into(),
            Self::Undecoded(undecoded) => undecoded.describe(),
            Self::Mentioned { is_in_header, stays } => {
                let stays = stays.as_ref().map(|reason| format!(" that is {}", reason.describe()));
                format!(
                    "it is in {} of a record{}",
                    if *is_in_header { "a header" } else { "the value" },
                    stays.unwrap_or_default()
                )
            }
            Self::Tombstone { horizon: Some(horizon), .. } => {
                format!("the tombstone can go after {}", text::instant(*horizon))
            }
            Self::Tombstone { state: TombstoneState::Unstamped, .. } => {
                "no pass has reached the tombstone yet".into()
            }
            Self::Tombstone { .. } => "a tombstone still holds the key".into(),
        }
    }
}
