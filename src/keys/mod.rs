//! What key bytes mean: what they hold, how to show them, which ones look alike, and where clients put them. No I/O.

pub(crate) mod canonical_json;
pub(crate) mod decode;
mod display;
#[cfg(any(test, fuzzing))]
pub(crate) mod fuzz;
mod id;
pub(crate) mod index;
mod list;
mod list_tables;
pub(crate) mod lookalike;
mod matcher;
pub(crate) mod partitioner;
mod table;

pub(crate) use index::{KeyHash, KeyIndex, KeyShare, KeySizes, Latest, ValueKind};

pub(crate) use self::display::{ShownKey, display, display_value};
pub(crate) use self::list::{KeyList, Matching, StoredId, StoredIds};
pub(crate) use self::list_tables::{Table, TableBuilder};
pub(crate) use self::matcher::{Match, Matcher, Relation, WholeKeys};
pub(crate) use self::table::{KeyMap, KeyTable};
