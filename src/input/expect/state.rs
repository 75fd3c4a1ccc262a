//! The state that a list of writes leaves behind. Values are kept as fingerprints.

use std::collections::HashMap;
use std::num::NonZeroU64;
use std::sync::OnceLock;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::error::Problem;
use super::file::{self, Compared, FileOptions, Input, Reading, Room, Row, Wanted};
use crate::Result;
use crate::keys::canonical_json::{self, NotJson};
use crate::keys::decode::{self, Data};
use crate::keys::{KeyHash, KeyList, KeyMap, KeyTable, Matching};

/// With `--show-values`, values are kept for the report until they take this much.
const KEPT_BYTES: usize = 64 << 20;
/// What the console consumer and kafkactl, kcat with and without `-Z`, and databases write for a null.
const NULL_MARKERS: [&str; 4] = ["null", "", "NULL", r"\N"];

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct ValueRules {
    /// Values that are JSON on both sides are compared as JSON. Others are still compared as bytes.
    pub as_json: bool,
    /// Keep expected values, so that a report can show them.
    pub keep: bool,
}

/// Equal for values that count as equal.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Fingerprint(NonZeroU64);

impl ValueRules {
    pub fn fingerprint(self, value: &[u8], scratch: &mut Vec<u8>) -> Fingerprint {
        self.try_fingerprint(value, scratch).unwrap_or_else(|| Fingerprint::of(value, false))
    }

    /// `None` for JSON that nests too deeply.
    fn try_fingerprint(self, value: &[u8], scratch: &mut Vec<u8>) -> Option<Fingerprint> {
        match self.as_json.then(|| canonical_json::write(value, scratch)) {
            Some(Ok(())) => Some(Fingerprint::of(scratch, true)),
            Some(Err(NotJson::TooDeep)) => None,
            Some(Err(NotJson::Syntax)) | None => Some(Fingerprint::of(value, false)),
        }
    }
}

impl Fingerprint {
    /// For a value that is known to differ from the expected one.
    pub const OTHER: Self = Self(NonZeroU64::MAX);

    /// 0 stands for none.
    pub fn to_word(fingerprint: Option<Self>) -> u64 {
        fingerprint.map_or(0, |fingerprint| fingerprint.0.get())
    }

    pub fn from_word(word: u64) -> Option<Self> {
        NonZeroU64::new(word).map(Self)
    }

    fn of(bytes: &[u8], is_json: bool) -> Self {
        Self(NonZeroU64::new(xxh3_64_with_seed(bytes, is_json.into())).unwrap_or(NonZeroU64::MIN))
    }
}

/// The last write of one key.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Expected {
    pub line: u64,
    /// `None` for a delete.
    pub value: Option<Fingerprint>,
    pub value_bytes: u32,
}

#[derive(Debug, Default)]
pub(crate) struct ExpectedState {
    pub name: String,
    pub rules: ValueRules,
    pub compared: Compared,
    pub matching: Matching,
    /// Whether some keys are given as bytes that are not text, or as a report shows them.
    pub has_binary_keys: bool,
    pub has_shown_keys: bool,
    pub reading: Reading,
    room: Room,
    deleted: OnceLock<KeyList>,
    /// The keys that are JSON, by their canonical form.
    by_json: OnceLock<KeyMap<usize>>,
    keys: KeyTable,
    writes: Vec<Expected>,
    /// The same, where they are compared field by field.
    rows: Vec<Option<Box<[u8]>>>,
    kept: HashMap<usize, Box<[u8]>>,
    kept_bytes: usize,
    scratch: Vec<u8>,
}

impl ExpectedState {
    pub fn read(input: Input, options: &FileOptions, rules: ValueRules) -> Result<Self> {
        let mut state =
            Self { name: input.name.clone(), rules, compared: options.compared.clone(), ..Self::default() };
        let wanted = if options.compared.keys_only { Wanted::Keys } else { Wanted::KeysAndValues };
        state.reading = file::read(&input.name, input.bytes, options, wanted, |row| state.write(row))?;
        Ok(state)
    }

    #[cfg(test)]
    pub fn of<'a>(
        name: &str,
        writes: impl IntoIterator<Item = (&'a [u8], Option<&'a [u8]>)>,
        rules: ValueRules,
    ) -> Result<Self> {
        Self::of_part(name, writes, rules, &Compared::default())
    }

    /// For writes that come from a program. Their positions stand in for line numbers.
    pub fn of_part<'a>(
        name: &str,
        writes: impl IntoIterator<Item = (&'a [u8], Option<&'a [u8]>)>,
        rules: ValueRules,
        compared: &Compared,
    ) -> Result<Self> {
        let mut state = Self { name: name.to_owned(), rules, compared: compared.clone(), ..Self::default() };
        file::replay(name, writes, |row| state.write(row))?;
        Ok(state)
    }

    fn write(&mut self, Row { line, key, value }: Row<'_>) -> Result<(), Problem> {
        let hash = KeyHash::of(key);
        self.keys.prefetch(hash);
        self.has_binary_keys |= decode::as_text(key).is_none();
        self.has_shown_keys |= key.ends_with(b")") || key.ends_with(b"Z");
        let fingerprint =
            |value| self.rules.try_fingerprint(value, &mut self.scratch).ok_or(Problem::TooDeep);
        let value_bytes = value.map_or(0, |value| u32::try_from(value.len()).unwrap_or(u32::MAX));
        let write = Expected { line, value: value.map(fingerprint).transpose()?, value_bytes };
        let number = self.keys.insert(key, hash);
        match self.writes.get_mut(number) {
            Some(earlier) => *earlier = write,
            None => {
                self.room.take_for_key(key)?;
                if value.is_none() {
                    self.room.take_for_key(key).and_then(|()| self.room.take_for_id(key))?;
                }
                self.writes.push(write);
            }
        }
        if self.compared.is_by_field() {
            self.room.take_for_row(value.unwrap_or_default())?;
            self.rows.resize(self.writes.len(), None);
            self.rows[number] = value.map(Box::from);
        } else if self.rules.keep {
            self.keep(number, value);
        }
        Ok(())
    }

    fn keep(&mut self, number: usize, value: Option<&[u8]>) {
        self.kept_bytes -= self.kept.remove(&number).map_or(0, |earlier| earlier.len());
        if let Some(value) = value.filter(|value| self.kept_bytes + value.len() <= KEPT_BYTES) {
            self.kept_bytes += value.len();
            self.kept.insert(number, value.into());
        }
    }

    /// The last write of each key, by the key's number.
    pub fn writes(&self) -> &[Expected] {
        &self.writes
    }

    /// The key's expected value, if `--null-marker` would make it the delete that it looks like.
    pub fn likely_null_marker(&self, number: usize) -> Option<&'static str> {
        let is_value = |marker: &&str| {
            self.writes[number].value == Some(self.rules.fingerprint(marker.as_bytes(), &mut Vec::new()))
        };
        NULL_MARKERS
            .into_iter()
            .find(is_value)
            .filter(|_| self.reading.needs_null_marker && !self.compared.keys_only)
    }

    pub fn find(&self, hash: KeyHash) -> Option<usize> {
        self.keys.find(hash)
    }

    pub fn find_json(&self, key: &Data) -> Option<usize> {
        let form = |json: &[u8]| {
            let mut form = Vec::new();
            canonical_json::write(json, &mut form).ok().map(|()| KeyHash::of(&form))
        };
        let by_json = self.by_json.get_or_init(|| {
            let objects =
                (0..self.writes.len()).filter(|number| matches!(self.key(*number), [b'{' | b'[', ..]));
            objects.filter_map(|number| Some((form(self.key(number))?, number))).collect()
        });
        by_json.get(&(!by_json.is_empty()).then(|| form(key.to_string().as_bytes()))??).copied()
    }

    /// The keys whose last write is a delete.
    pub fn deleted(&self) -> &KeyList {
        self.deleted.get_or_init(|| {
            let mut list = KeyList::named(&self.name).matched_by(&self.matching);
            for (number, write) in self.writes.iter().enumerate().filter(|(_, write)| write.value.is_none()) {
                list.add(self.key(number), write.line);
            }
            list
        })
    }

    pub fn matched_by(self, matching: &Matching) -> Self {
        Self { matching: matching.clone(), ..self }
    }

    /// A hint that the key is about to be looked up.
    pub fn prefetch(&self, hash: KeyHash) {
        self.keys.prefetch(hash);
    }

    pub fn key(&self, number: usize) -> &[u8] {
        self.keys.key(number)
    }

    /// A key's expected value, where that is compared field by field.
    pub fn row(&self, number: usize) -> Option<&[u8]> {
        self.rows.get(number)?.as_deref()
    }

    /// Of a table's row, each with its column's name. `None` is NULL.
    pub fn cells<'a>(&'a self, row: &'a [u8]) -> impl Iterator<Item = (&'a str, Option<&'a str>)> {
        self.reading.columns.iter().map(String::as_str).zip(file::unpack(row))
    }

    pub fn is_key_column(&self, name: &str) -> bool {
        match &self.reading.key_columns[..] {
            [] => name.eq_ignore_ascii_case("key"),
            named => named.iter().any(|own| own.eq_ignore_ascii_case(name)),
        }
    }

    pub fn kept_value(&self, number: usize) -> Option<&[u8]> {
        self.kept.get(&number).map(|value| &**value)
    }
}
