//! The state that a list of writes leaves behind. Values are kept as fingerprints.

use std::collections::HashMap;
use std::num::NonZeroU64;
use std::path::Path;
use std::sync::OnceLock;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::error::Problem;
use super::file::{self, Compared, FileOptions, Input, Reading, Room, Row};
use super::regular_file::{Holding, RegularFile, most_held};
use super::stored_writes::{StoredWrites, WriteSorter};
use crate::Result;
use crate::keys::canonical_json::{self, NotJson};
use crate::keys::decode::{self, Data};
use crate::keys::{KeyHash, KeyList, KeyMap, KeyTable, Matching};
use crate::scan::{Budget, Reservation, RunStore, ScanError};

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
    /// It orders the keys as the file first names them.
    pub rank: u64,
    /// `None` for a delete.
    pub value: Option<Fingerprint>,
    pub value_bytes: u32,
}

/// What a report shows of a key's last write.
#[derive(Debug)]
pub(crate) struct ShownWrite {
    pub key: Vec<u8>,
    /// With `--show-values`.
    pub value: Option<Vec<u8>>,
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
    /// How many keys have a delete as their last write.
    pub deletes: usize,
    pub reading: Reading,
    room: Room,
    _memory: Option<Reservation>,
    /// It takes the place of the keys and writes below.
    stored: Option<StoredWrites>,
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
    fn empty(name: &str, rules: ValueRules, compared: &Compared) -> Self {
        Self { name: name.to_owned(), rules, compared: compared.clone(), ..Self::default() }
    }

    /// Holds every key in memory.
    pub fn read(input: Input, options: &FileOptions, rules: ValueRules) -> Result<Self> {
        let mut state = Self::empty(&input.name, rules, &options.compared);
        state.reading =
            file::read(&input.name, input.bytes, options, options.wanted_of_state(), |row| state.add(row))?;
        Ok(state)
    }

    /// Puts the state on disk if it takes over a quarter of the memory for keys. That needs a file which can be read
    /// again, and values that are not compared field by field, since no key or value is written to disk.
    pub fn read_within(
        path: &Path,
        options: &FileOptions,
        rules: ValueRules,
        subset: bool,
        budget: &Budget,
    ) -> Result<Self> {
        let whole = || Self::read(Input::open(path)?, options, rules);
        let file = RegularFile::open(path, options, options.wanted_of_state());
        let Some(file) = file.filter(|_| !options.compared.is_by_field()) else {
            return whole();
        };
        let empty = || Self::empty(&file.name, rules, &options.compared);
        let (mut state, mut holding) = (empty(), Holding::new(budget));
        let reading = file.rows(|row| state.add(row).and_then(|()| holding.has_grown_to(state.held_bytes())));
        if let Some(reading) = holding.outcome(reading)? {
            let memory = budget.keep(state.held_bytes().min(most_held(budget)));
            return Ok(Self { reading, _memory: Some(memory), ..state });
        }
        state = empty();
        let (mut sorter, mut rank) = (WriteSorter::new(RunStore::temporary(budget).on_disk()), 0);
        state.reading = file.rows(|row| {
            rank += 1;
            state.describe(&row, rank).map(|write| sorter.add(row.key, write))
        })?;
        match sorter.finish(file) {
            Ok(stored) => {
                state.deletes =
                    (0..stored.len()).filter(|number| stored.write(*number).value.is_none()).count();
                if subset {
                    state.deleted = state.read_deleted(&stored)?.into();
                }
                Ok(Self { stored: Some(stored), ..state })
            }
            Err(error) => {
                budget.give_up_spilling(&error);
                whole()
            }
        }
    }

    fn held_bytes(&self) -> usize {
        self.room.taken() + self.kept_bytes
    }

    /// Those keys are looked for in every form, which takes their bytes.
    fn read_deleted(&mut self, stored: &StoredWrites) -> Result<KeyList> {
        let mut list = KeyList::named(&self.name);
        if self.deletes > 0 {
            stored.file.rows(|Row { key, .. }| {
                match stored.find(KeyHash::of(key)).map(|number| stored.write(number)) {
                    Some(last) if last.value.is_none() && list.add(key, last.line) => {
                        self.room.take_for_key(key).and_then(|()| self.room.take_for_id(key))
                    }
                    _ => Ok(()),
                }
            })?;
        }
        let is_whole = list.len() == self.deletes || stored.failure.get().is_some();
        if is_whole { Ok(list) } else { Err(stored.file.changed()) }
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
        let mut state = Self::empty(name, rules, compared);
        file::replay(name, writes, |row| state.add(row))?;
        Ok(state)
    }

    fn describe(&mut self, &Row { line, key, value }: &Row<'_>, rank: u64) -> Result<Expected, Problem> {
        self.has_binary_keys |= decode::as_text(key).is_none();
        self.has_shown_keys |= key.ends_with(b")") || key.ends_with(b"Z");
        let fingerprint =
            |value| self.rules.try_fingerprint(value, &mut self.scratch).ok_or(Problem::TooDeep);
        let value_bytes = value.map_or(0, |value| u32::try_from(value.len()).unwrap_or(u32::MAX));
        Ok(Expected { line, rank, value: value.map(fingerprint).transpose()?, value_bytes })
    }

    fn add(&mut self, row: Row<'_>) -> Result<(), Problem> {
        let (Row { key, value, .. }, hash) = (row, KeyHash::of(row.key));
        self.keys.prefetch(hash);
        let write = self.describe(&row, self.writes.len() as u64)?;
        let number = self.keys.insert(key, hash);
        self.deletes += usize::from(value.is_none());
        match self.writes.get_mut(number) {
            Some(earlier) => {
                self.deletes -= usize::from(earlier.value.is_none());
                *earlier = Expected { rank: earlier.rank, ..write };
            }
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

    /// Distinct keys, which are numbered from 0.
    pub fn len(&self) -> usize {
        self.stored.as_ref().map_or(self.writes.len(), StoredWrites::len)
    }

    /// The last write of the key with this number.
    #[inline]
    pub fn write(&self, number: usize) -> Expected {
        self.stored.as_ref().map_or_else(|| self.writes[number], |stored| stored.write(number))
    }

    /// Where a comparison keeps what it needs for each key.
    pub fn store(&self, budget: &Budget) -> RunStore {
        if self.stored.is_some() {
            RunStore::temporary(budget).on_disk()
        } else {
            RunStore::in_memory(budget)
        }
    }

    /// After this, no answer can be trusted.
    pub fn failure(&self) -> Option<&ScanError> {
        self.stored.as_ref()?.failure.get()
    }

    /// The key's expected value, if `--null-marker` would make it the delete that it looks like.
    pub fn likely_null_marker(&self, number: usize) -> Option<&'static str> {
        let is_value = |marker: &&str| {
            self.write(number).value == Some(self.rules.fingerprint(marker.as_bytes(), &mut Vec::new()))
        };
        NULL_MARKERS
            .into_iter()
            .find(is_value)
            .filter(|_| self.reading.needs_null_marker && !self.compared.keys_only)
    }

    #[inline]
    pub fn find(&self, hash: KeyHash) -> Option<usize> {
        self.stored.as_ref().map_or_else(|| self.keys.find(hash), |stored| stored.find(hash))
    }

    pub fn find_json(&self, key: &Data) -> Option<usize> {
        let canonical = || json_hash(key.to_string().as_bytes());
        if let Some(stored) = &self.stored {
            return stored.find_json(stored.has_json_keys().then(canonical)??);
        }
        let by_json = self.by_json.get_or_init(|| {
            (0..self.writes.len())
                .filter_map(|number| Some((json_hash(self.keys.key(number))?, number)))
                .collect()
        });
        by_json.get(&(!by_json.is_empty()).then(canonical)??).copied()
    }

    /// The keys whose last write is a delete.
    pub fn deleted(&self) -> &KeyList {
        self.deleted.get_or_init(|| {
            let mut list = KeyList::named(&self.name).matched_by(&self.matching);
            for (number, write) in self.writes.iter().enumerate().filter(|(_, write)| write.value.is_none()) {
                list.add(self.keys.key(number), write.line);
            }
            list
        })
    }

    pub fn matched_by(mut self, matching: &Matching) -> Self {
        if let Some(deleted) = self.deleted.get_mut() {
            deleted.matching = matching.clone();
        }
        Self { matching: matching.clone(), ..self }
    }

    /// A hint that the key is about to be looked up.
    pub fn prefetch(&self, hash: KeyHash) {
        self.keys.prefetch(hash);
    }

    /// By the keys' numbers. It may read the whole file, so ask for all at once.
    pub fn shown(&self, numbers: &[usize]) -> HashMap<usize, ShownWrite> {
        if let Some(stored) = &self.stored {
            return stored.shown(numbers, self.rules.keep);
        }
        let shown = |number: &usize| ShownWrite {
            key: self.keys.key(*number).to_vec(),
            value: self.kept.get(number).map(|value| value.to_vec()),
        };
        numbers.iter().map(|number| (*number, shown(number))).collect()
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
}

/// Of the canonical form of a key that is a JSON object or array.
pub(super) fn json_hash(key: &[u8]) -> Option<KeyHash> {
    let mut form = Vec::new();
    (matches!(key, [b'{' | b'[', ..]) && canonical_json::write(key, &mut form).is_ok())
        .then(|| KeyHash::of(&form))
}
