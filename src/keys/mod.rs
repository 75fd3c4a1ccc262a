//! What key bytes mean: how to show them, which ones look alike, and where clients put them. No I/O.

pub(crate) mod canonical_json;
mod display;
pub(crate) mod index;
mod list;
pub(crate) mod lookalike;
pub(crate) mod partitioner;
mod table;

pub(crate) use index::{KeyHash, KeyIndex, KeyShare, Latest, ValueKind};

pub(crate) use self::display::{display, display_value};
pub(crate) use self::list::{KeyList, Match};
pub(crate) use self::table::{KeyMap, KeyTable};
