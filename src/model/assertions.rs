//! What a read has found out for each assertion of `verify`. Lists by replica are in the order of the topic's facts.

use std::path::PathBuf;
use std::sync::Arc;

use super::{FieldDifference, RowFacts, UnknownName};
use crate::keys::decode::Undecodable;
use crate::keys::lookalike::Form;
use crate::keys::{KeyList, Latest, Match, Relation, ShownKey, WholeKeys};
use crate::{Millis, Offset};

/// How many keys of each kind are named.
pub(crate) const SAMPLE: usize = 10;
/// Keys that cannot be read leave every listed id open. All are counted, and this many are named.
pub(crate) const MOST_NAMED_AS_UNDECODED: usize = 20;

/// `None` for an assertion that was not asked for.
#[derive(Debug, Default)]
pub(crate) struct AssertionFacts<'a> {
    pub compacted: Option<CompactedFacts>,
    pub expect: Option<ExpectFacts>,
    pub absent: Option<AbsentFacts<'a>>,
}

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Compacted {
    /// Pass without a sign that the cleaner ever removed anything.
    pub allow_no_removal: bool,
}

#[derive(Debug)]
pub(crate) struct CompactedFacts {
    pub assertion: Compacted,
    pub by_replica: Vec<Fenced>,
    /// The partition and offset of a record that this read or an earlier one found superseded.
    pub once_superseded: Option<(i32, Offset)>,
}

/// The superseded records of one replica that `--compacted` must see gone.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Fenced {
    /// The high watermark when `verify` began. Later replacements do not count. Without it, all do.
    pub fence: Option<Offset>,
    pub superseded: u64,
    /// The last replacing record below the fence, and the one that it replaces.
    pub last: Option<(Offset, Offset)>,
}

#[derive(Debug)]
pub(crate) struct ExpectFacts {
    pub file: String,
    pub subset: bool,
    pub shows_values: bool,
    pub compares_json: bool,
    pub has_deletes: bool,
    /// Why there is no comparison, where the disk is the cause.
    pub failure: Option<String>,
    pub is_keys_only: bool,
    /// `None` unless each partition was read in full, and compared once.
    pub diff: Option<Diff>,
}

impl ExpectFacts {
    pub fn unknown_name(&self) -> Option<&UnknownName> {
        self.diff.as_ref()?.rows.as_ref()?.unknown_name.as_ref()
    }
}

/// Each key counts under one heading at most.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Diff {
    /// Live with the expected value, or gone as expected.
    pub matched: u64,
    pub missing: Mismatches,
    pub unexpected: Mismatches,
    pub wrong: Mismatches,
    /// Expected live, and live in several partitions. Nothing orders those values, so none is picked.
    pub split: Mismatches,
    /// For want of memory, an unexpected key that is live in several partitions may count once for each.
    pub may_count_twice: bool,
    /// A live key that could not be taken apart, with its partition.
    pub undecoded: Option<(i32, Undecoded)>,
    /// With `--subset`: live keys that may be ones which the file deletes.
    pub doubts: Vec<Doubt>,
    /// With `--keys-only`, `--value-path` or `--ignore-field`.
    pub rows: Option<RowFacts>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Doubt {
    /// As the file has it.
    pub key: Vec<u8>,
    pub relation: Relation,
    pub place: Place,
    /// Whether the topic keeps such ids as whole keys, so that a part says little.
    pub is_beside_whole_keys: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Mismatches {
    pub count: u64,
    /// The first in the file, and after them the first in the topic.
    pub sample: Vec<Mismatch>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Mismatch {
    /// The key's number in the expected state, if it is there.
    pub number: Option<usize>,
    /// Where it is live. For a missing key, where its tombstones are.
    pub places: Vec<Place>,
    /// `None` for a key outside the file whose record has gone since the scan.
    pub key: Option<Vec<u8>>,
    /// What such a key holds, where it is more than text.
    pub decoded: Option<String>,
    /// Of the key's last write in the file.
    pub line: Option<u64>,
    /// `None` for a delete, and for a key outside the file.
    pub expected: Option<ValueExcerpt>,
    pub found: Option<ValueExcerpt>,
    /// Where the two are compared field by field.
    pub fields: Vec<FieldDifference>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct ValueExcerpt {
    pub bytes: usize,
    pub looks_like_json: bool,
    /// An expected value that is what some tool writes for a delete.
    pub null_marker: Option<&'static str>,
    /// With `--show-values`: the part around the first difference.
    pub text: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Place {
    pub partition: i32,
    pub offset: Offset,
}

#[derive(Debug)]
pub(crate) struct Absent {
    pub list: KeyList,
    /// A tombstone, which still holds the key, does not pass.
    pub require_absent: bool,
}

#[derive(Debug)]
pub(crate) struct AbsentFacts<'a> {
    pub assertion: &'a Absent,
    pub by_replica: Vec<Sightings>,
    pub leftovers: Vec<LeftoverRecord>,
    /// Why some files could not be searched.
    pub unread_files: Vec<String>,
    /// Whether this read or an earlier one found a listed id's own key.
    pub saw_listed_key: bool,
}

/// What one replica holds of the listed ids.
#[derive(Debug, Clone, Default)]
pub(crate) struct Sightings {
    pub traces: Vec<Trace>,
    pub whole_keys: WholeKeys,
    /// The first record in which an id could not have been recognised.
    pub undecoded: Option<Undecoded>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Undecoded {
    pub offset: Offset,
    pub why: Undecodable,
    pub is_value: bool,
}

impl Undecoded {
    pub fn describe(&self) -> String {
        format!("some {} {}", if self.is_value { "values" } else { "keys" }, self.why)
    }
}

/// A key in the topic. The default stands for none.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct FoundKey {
    pub bytes: Vec<u8>,
    pub shown: ShownKey,
    pub form: Form,
}

/// The readable records of one key that has to do with a listed id. Each offset is the last of its kind.
#[derive(Debug, Clone, Default)]
pub(crate) struct Trace {
    pub key: Arc<FoundKey>,
    pub matches: Vec<Match>,
    /// Among committed records.
    pub latest: Option<Latest>,
    pub horizon: Option<Millis>,
    pub tombstone: Option<Offset>,
    /// A superseded value, and the record that replaced it.
    pub superseded: Option<(Offset, Offset)>,
    pub aborted: Uncommitted,
    pub undecided: Uncommitted,
}

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Uncommitted {
    pub value: Option<Offset>,
    pub tombstone: Option<Offset>,
}

/// A record in a file that is still on a broker's disk, though no fetch returns it.
#[derive(Debug, Clone)]
pub(crate) struct LeftoverRecord {
    /// Its position among the topic's replicas.
    pub replica: usize,
    pub path: PathBuf,
    pub matched: Match,
    pub offset: Offset,
    pub has_value: bool,
}
