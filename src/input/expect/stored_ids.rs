//! A list of ids that does not fit in memory: its tables as sorted runs of hashes, and the file itself for the bytes of
//! the ids that are found.

use std::io;
use std::sync::OnceLock;

use enum_map::EnumMap;
use roaring::RoaringTreemap;

use super::error::Problem;
use super::file::Row;
use super::list::{self, Provenance};
use super::regular_file::{RegularFile, most_held};
use crate::Result;
use crate::keys::{KeyHash, KeyList, StoredId, StoredIds, Table, TableBuilder};
use crate::scan::{Budget, Keyed, Run, RunItem, RunStore, ScanError, Sorter, word_at};

/// An entry has 32 bits for its id's number.
const MOST_IDS: u64 = u32::MAX as u64;

#[derive(Debug)]
struct OnDisk {
    file: RegularFile,
    provenance: Provenance,
    store: RunStore,
    /// By number: each id's hash, line and shape.
    ids: Run<Keyed<2>>,
    tables: EnumMap<Table, Run<Entry>>,
    failure: OnceLock<String>,
}

#[derive(Debug, Clone, Copy)]
struct Entry {
    print: u64,
    number: u32,
}

/// Reads the file twice: to find the rows that repeat an id, and to enter the others. The inner error is the disk's.
pub(super) fn store(file: RegularFile, budget: &Budget) -> Result<Result<KeyList, ScanError>> {
    let store = RunStore::temporary(budget).on_disk();
    let (mut by_hash, mut rows) = (Sorter::new(&store), 0);
    let provenance = read(&file, |row| {
        by_hash.push(Keyed { hash: KeyHash::of(row.key), words: [rows] });
        rows += 1;
        if rows > MOST_IDS { Err(Problem::TooManyIds(MOST_IDS)) } else { Ok(()) }
    })?;
    let prepared = repeated_rows(by_hash).and_then(|repeats| {
        let count = (rows - repeats.len()) as usize;
        Ok((repeats, TableBuilder::new(count, most_held(budget)), store.writer(count)?))
    });
    let (repeats, mut builder, mut ids) = match prepared {
        Ok(prepared) => prepared,
        Err(cause) => return Ok(Err(ScanError::of_runs(&store, &cause))),
    };

    let mut tables = EnumMap::from_fn(|_| Sorter::new(&store));
    let (mut row, mut number, mut written) = (0, 0, Ok(()));
    let again = read(&file, |Row { key, line, .. }| {
        if !repeats.contains(row) && row < rows && written.is_ok() {
            let shape = builder.add(key, |table, print| tables[table].push(Entry { print, number }));
            written = ids.push(&Keyed { hash: KeyHash::of(key), words: [line, shape] });
            number += 1;
        }
        row += 1;
        Ok(())
    })?;
    if again != provenance {
        return Err(file.changed());
    }
    let finished = written.and_then(|()| {
        let [whole, cores, parts] = tables.into_array().map(|entries| entries.into_run(|one, _| one));
        Ok((ids.finish()?, EnumMap::from_array([whole?, cores?, parts?])))
    });
    Ok(finished.map_err(|cause| ScanError::of_runs(&store, &cause)).map(|(ids, tables)| {
        let name = file.name.clone();
        let on_disk = OnDisk { file, provenance: again, store, ids, tables, failure: OnceLock::new() };
        KeyList::stored(&name, Box::new(on_disk), builder.finish()).with(&provenance)
    }))
}

fn read(file: &RegularFile, emit: impl FnMut(Row<'_>) -> Result<(), Problem>) -> Result<Provenance> {
    file.bytes(|bytes| list::ids(&file.name, bytes, &file.options, emit))
}

/// Takes each row's hash and number.
fn repeated_rows(mut by_hash: Sorter<Keyed<1>>) -> io::Result<RoaringTreemap> {
    let mut repeats = RoaringTreemap::new();
    let note_later = |first, later: Keyed<1>| {
        repeats.insert(later.words[0]);
        first
    };
    by_hash.reduce(note_later, drop)?;
    Ok(repeats)
}

impl OnDisk {
    fn unless_failed<T>(&self, outcome: io::Result<T>) -> Option<T> {
        let describe = |cause| {
            format!("{}\nGive --temp-dir another directory.", ScanError::of_runs(&self.store, &cause))
        };
        outcome.map_err(|cause| self.failure.set(describe(cause))).ok()
    }
}

impl StoredIds for OnDisk {
    fn len(&self) -> usize {
        self.ids.len()
    }

    fn look_up(&self, table: Table, print: u64, visit: &mut dyn FnMut(usize)) {
        let mut numbers = Vec::new();
        self.unless_failed(self.tables[table].each_with_top(print, |_, entry| numbers.push(entry.number)));
        numbers.into_iter().for_each(|number| visit(number as usize));
    }

    fn id(&self, number: usize) -> Option<StoredId> {
        let Keyed { hash, words: [line, shape] } = self.unless_failed(self.ids.get(number))?;
        Some(StoredId { hash, line, shape })
    }

    fn read_again(&self, visit: &mut dyn FnMut(&[u8])) {
        let again = read(&self.file, |row| {
            visit(row.key);
            Ok(())
        });
        if !again.is_ok_and(|again| again == self.provenance) {
            _ = self.failure.set(self.file.changed().to_string());
        }
    }

    fn failure(&self) -> Option<String> {
        self.failure.get().cloned()
    }
}

impl RunItem for Entry {
    const BYTES: usize = 12;

    fn order(&self) -> u128 {
        u128::from(self.print) << 64 | u128::from(self.number) << 32
    }

    fn encode(&self, bytes: &mut [u8]) {
        bytes[..8].copy_from_slice(&self.print.to_le_bytes());
        bytes[8..].copy_from_slice(&self.number.to_le_bytes());
    }

    fn decode(bytes: &[u8]) -> Self {
        Self { print: word_at(bytes, 0), number: (word_at(bytes, 4) >> 32) as u32 }
    }
}
