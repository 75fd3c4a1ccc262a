//! What a comparison with an expected state keeps of each key: in lists beside the index, or in sorted runs.

use std::io;

use super::expected_keys::Identity;
use crate::Offset;
use crate::input::expect::state::Fingerprint;
use crate::keys::{KeyHash, KeyIndex, Match, Relation};
use crate::scan::{Keyed, RunStore, ScannedRecord, Sorter};

#[derive(Debug, Clone, Copy)]
pub(super) struct ObservedKey {
    pub hash: KeyHash,
    /// What decoding the key has shown, if anything. It comes from the key's first record, and the fields below come
    /// from its latest.
    pub identity: Option<Identity>,
    pub offset: Offset,
    pub value: Option<Fingerprint>,
    /// Where records are rows of a table: the place of the row's state.
    pub row: Option<u32>,
}

#[derive(Clone, Default)]
pub(super) struct ObservedKeys {
    /// For each key of the index.
    values: Vec<Option<Fingerprint>>,
    /// The same, once any key has a row.
    rows: Vec<Option<u32>>,
    /// By their numbers in the index.
    identities: Vec<(usize, Identity)>,
    /// Every record, once the keys have been spilled.
    spilled: Option<Spilled>,
}

#[derive(Clone)]
struct Spilled {
    records: Sorter<Keyed<4>>,
    /// The distinct relations so far. A spilled record stores an index into this list.
    relations: Vec<Relation>,
}

impl ObservedKeys {
    /// The number of the record's key, if an earlier record of it is known.
    #[inline]
    pub fn number_of(&self, seen: &ScannedRecord<'_>) -> Option<usize> {
        seen.key_number.filter(|number| *number < self.values.len())
    }

    pub fn identity(&self, number: usize) -> Option<Identity> {
        self.identities.binary_search_by_key(&number, |(own, _)| *own).ok().map(|at| self.identities[at].1)
    }

    #[inline]
    pub fn add(&mut self, seen: &ScannedRecord<'_>, key: ObservedKey) {
        if let Some(spilled) = &mut self.spilled {
            return spilled.push(key);
        }
        if self.number_of(seen).is_none() {
            self.identities.extend(key.identity.map(|identity| (self.values.len(), identity)));
        }
        seen.keep_latest(&mut self.values, || key.value);
        if key.row.is_some() || !self.rows.is_empty() {
            self.rows.resize(self.values.len(), None);
            seen.keep_latest(&mut self.rows, || key.row);
        }
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.values[..]) + size_of_val(&self.identities[..]) + size_of_val(&self.rows[..])
    }

    /// In the order of the index.
    pub fn in_memory(&self, index: &KeyIndex) -> impl Iterator<Item = ObservedKey> {
        let mut identities = self.identities.iter().peekable();
        index.iter().zip(&self.values).enumerate().map(move |(number, ((hash, latest), value))| ObservedKey {
            hash,
            identity: identities.next_if(|(own, _)| *own == number).map(|(_, identity)| *identity),
            offset: latest.offset,
            value: *value,
            row: self.rows.get(number).copied().flatten(),
        })
    }

    pub fn spill(&mut self, index: &KeyIndex, store: &RunStore) {
        let mut spilled = Spilled { records: Sorter::new(store), relations: Vec::new() };
        self.in_memory(index).for_each(|key| spilled.push(key));
        *self = Self { spilled: Some(spilled), ..Self::default() };
    }

    /// In the order of the hashes.
    pub fn each_spilled(&mut self, mut visit: impl FnMut(ObservedKey)) -> io::Result<()> {
        let Some(Spilled { records, relations }) = &mut self.spilled else { return Ok(()) };
        let with_first_identity = |first: Keyed<4>, mut later: Keyed<4>| {
            later.words[0] = first.words[0];
            later
        };
        records.reduce(with_first_identity, |Keyed { hash, words: [identity, offset, value, row] }| {
            let (kind, number) =
                ((identity >> NUMBER_BITS) as usize, (identity % (1 << NUMBER_BITS)) as usize);
            let identity = match kind {
                0 => None,
                1 => Some(Identity::Undecoded),
                2 => Some(Identity::Expected(number)),
                _ => Some(Identity::Like(Match { listed: number, relation: relations[kind - 3] })),
            };
            let (value, row) = (Fingerprint::from_word(value), u32::try_from(row).ok());
            visit(ObservedKey { hash, identity, offset: offset as Offset, value, row });
        })
    }
}

/// The low bits of a spilled identity, which hold its number. The bits above hold its kind.
const NUMBER_BITS: u32 = 40;

impl Spilled {
    #[inline]
    fn push(&mut self, ObservedKey { hash, identity, offset, value, row }: ObservedKey) {
        let (kind, number) = match identity {
            None => (0, 0),
            Some(Identity::Undecoded) => (1, 0),
            Some(Identity::Expected(number)) => (2, number),
            Some(Identity::Like(Match { listed, relation })) => (3 + self.place_of(relation), listed),
        };
        let identity = (kind as u64) << NUMBER_BITS | number as u64;
        let words = [identity, offset as u64, Fingerprint::to_word(value), row.map_or(u64::MAX, u64::from)];
        self.records.push(Keyed { hash, words });
    }

    fn place_of(&mut self, relation: Relation) -> usize {
        self.relations.iter().position(|known| *known == relation).unwrap_or_else(|| {
            self.relations.push(relation);
            self.relations.len() - 1
        })
    }
}
