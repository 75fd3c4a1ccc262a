//! A list of ids: held in memory, or stored as hashes where it is too long for that.

use std::fmt::Debug;
use std::sync::OnceLock;

use elsa::sync::FrozenMap;
use enum_map::EnumMap;
use regex::Regex;

use super::decode::{Data, Undecodable};
use super::list_tables::{Overview, Table, TableBuilder, whole_print};
use super::{KeyHash, KeyMap, KeyTable};

/// Where to look for an id.
#[derive(Debug, Clone, Default)]
pub(crate) struct Matching {
    /// Dotted paths, split. A path may leave out the outer fields.
    pub fields: Vec<Vec<String>>,
    /// Its first group is the id within a text key.
    pub pattern: Option<Regex>,
    pub is_exact: bool,
    pub in_values: bool,
    pub in_headers: bool,
}

impl Matching {
    pub(super) fn names(&self, path: &[&str]) -> bool {
        let ends_with =
            |field: &Vec<String>| field.len() <= path.len() && path[path.len() - field.len()..] == field[..];
        // A header's name, or a field's, may have dots of its own.
        let is_dotted = |field: &Vec<String>| {
            field.len() > 1 && path.last().is_some_and(|name| name.split('.').eq(field))
        };
        self.fields.iter().any(|field| ends_with(field) || is_dotted(field))
    }

    pub(super) fn captured<'a>(&self, key: &'a [u8]) -> Option<&'a str> {
        Some(self.pattern.as_ref()?.captures(str::from_utf8(key).ok()?)?.get(1)?.as_str())
    }

    /// Visits the ids whose own key this is.
    pub fn ids(&self, key: &Data, visit: &mut impl FnMut(&str)) {
        let is_sole = key.sole().is_some();
        key.leaves(&mut |path, leaf| {
            let id = leaf.text().filter(|_| is_sole || self.names(path));
            id.into_iter().chain(id.and_then(|id| self.captured(id.as_bytes()))).for_each(&mut *visit);
        });
    }
}

/// Its distinct ids are numbered from 0, in the order in which they first come.
#[derive(Debug, Default)]
pub(crate) struct KeyList {
    pub name: String,
    /// Of the file's bytes, as `sha256sum` gives it. `None` for keys that came from a program.
    pub sha256: Option<String>,
    pub matching: Matching,
    /// Lines of the file that were taken for its title.
    pub title_lines: Vec<u64>,
    /// Its ids were given as numbers, and only their encoding has made bytes of them.
    pub is_of_numbers: bool,
    keys: KeyTable,
    lines: Vec<u64>,
    tables: OnceLock<Tables>,
    /// It takes the place of the keys, lines and tables.
    stored: Option<Stored>,
}

#[derive(Debug)]
struct Tables {
    overview: Overview,
    /// Fingerprints with the numbers of their ids, sorted.
    entries: EnumMap<Table, Vec<(u64, usize)>>,
    shapes: Vec<u64>,
}

/// The tables of a list, somewhere outside memory. A lookup that fails finds nothing, and leaves a [`Self::failure`].
pub(crate) trait StoredIds: Debug + Send + Sync {
    fn len(&self) -> usize;

    /// Visits the numbers that the table has under this fingerprint.
    fn look_up(&self, table: Table, print: u64, visit: &mut dyn FnMut(usize));

    fn id(&self, number: usize) -> Option<StoredId>;

    /// Shows every id's bytes again, from where they were first read.
    fn read_again(&self, visit: &mut dyn FnMut(&[u8]));

    fn failure(&self) -> Option<String>;
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct StoredId {
    pub hash: KeyHash,
    pub line: u64,
    pub shape: u64,
}

#[derive(Debug)]
struct Stored {
    ids: Box<dyn StoredIds>,
    overview: Overview,
    /// The ids that a report speaks of, with their bytes.
    recalled: FrozenMap<usize, Box<(StoredId, Vec<u8>)>>,
}

impl KeyList {
    pub fn named(name: &str) -> Self {
        Self { name: name.to_owned(), ..Self::default() }
    }

    pub fn stored(name: &str, ids: Box<dyn StoredIds>, overview: Overview) -> Self {
        Self { stored: Some(Stored { ids, overview, recalled: FrozenMap::new() }), ..Self::named(name) }
    }

    pub fn matched_by(self, matching: &Matching) -> Self {
        Self { matching: matching.clone(), ..self }
    }

    /// Gives whether the key is new.
    pub fn add(&mut self, key: &[u8], line: u64) -> bool {
        let is_new = self.keys.insert(key, KeyHash::of(key)) == self.lines.len();
        self.lines.extend(is_new.then_some(line));
        is_new
    }

    pub fn len(&self) -> usize {
        self.stored.as_ref().map_or(self.keys.len(), |stored| stored.ids.len())
    }

    pub fn is_stored(&self) -> bool {
        self.stored.is_some()
    }

    /// After this, an id that was not found may still be there.
    pub fn failure(&self) -> Option<String> {
        self.stored.as_ref()?.ids.failure()
    }

    /// A stored list has the key, line and shape only of the ids that were recalled. That may read its whole file, so
    /// ask for all at once.
    pub fn recall(&self, numbers: impl Iterator<Item = usize>) {
        let Some(Stored { ids, recalled, .. }) = &self.stored else { return };
        let missing = numbers.filter(|number| recalled.get(number).is_none());
        let wanted: KeyMap<_> =
            missing.filter_map(|number| ids.id(number).map(|id| (id.hash, (number, id)))).collect();
        if !wanted.is_empty() {
            ids.read_again(&mut |key| {
                if let Some(&(number, id)) = wanted.get(&KeyHash::of(key)) {
                    recalled.insert(number, Box::new((id, key.to_vec())));
                }
            });
        }
    }

    pub fn key(&self, number: usize) -> &[u8] {
        self.known_key(number).unwrap_or_default()
    }

    pub(super) fn known_key(&self, number: usize) -> Option<&[u8]> {
        match &self.stored {
            Some(stored) => stored.recalled.get(&number).map(|(_, key)| &key[..]),
            None => Some(self.keys.key(number)),
        }
    }

    /// Where the key is first listed.
    pub fn line(&self, number: usize) -> u64 {
        match &self.stored {
            Some(stored) => stored.recalled.get(&number).map_or(0, |(id, _)| id.line),
            None => self.lines[number],
        }
    }

    /// Equal for ids that are written alike, such as two numbers or two e-mail addresses.
    pub fn shape(&self, number: usize) -> Option<u64> {
        match &self.stored {
            Some(stored) => stored.recalled.get(&number).map(|(id, _)| id.shape),
            None => Some(self.tables().shapes[number]),
        }
    }

    /// Whether the id with this number has these bytes. If so, it counts as recalled.
    pub(super) fn is(&self, number: usize, key: &[u8]) -> bool {
        let (Some(stored), None) = (&self.stored, self.known_key(number)) else {
            return self.key(number) == key;
        };
        let id = stored.ids.id(number).filter(|id| id.hash == KeyHash::of(key));
        id.map(|id| stored.recalled.insert(number, Box::new((id, key.to_vec())))).is_some()
    }

    /// The number of the id with these very bytes.
    pub(super) fn find(&self, key: &[u8], hash: KeyHash) -> Option<usize> {
        if self.stored.is_none() {
            return self.keys.find(hash);
        }
        let (mut found, print) = (None, whole_print(key, &mut Vec::new()));
        if self.overview().filters[Table::Whole].may_hold(print) {
            self.look_up(Table::Whole, print, &mut |number| {
                found = found.or(self.is(number, key).then_some(number))
            });
        }
        found
    }

    /// For a fingerprint that has passed the table's filter.
    #[inline(never)]
    pub(super) fn look_up(&self, table: Table, print: u64, visit: &mut dyn FnMut(usize)) {
        if let Some(stored) = &self.stored {
            return stored.ids.look_up(table, print, visit);
        }
        let entries = &self.tables().entries[table];
        let from = &entries[entries.partition_point(|(own, _)| *own < print)..];
        from.iter().take_while(|(own, _)| *own == print).for_each(|(_, number)| visit(*number));
    }

    /// Whether the list is given as bytes of the kind that could not be taken apart.
    pub(super) fn is_bytes_like(&self, key: &[u8], undecodable: &Undecodable) -> bool {
        let overview = self.overview();
        match undecodable.is_framed() {
            // A long can look framed by chance. That says nothing of keys that are no longs.
            _ if self.is_of_numbers && key.len() != size_of::<i64>() => false,
            true => overview.has_framed_bytes,
            // A line such as `0xab12` among other ids is an id too, and not a key as a report shows it.
            false => overview.has_other_bytes || (overview.has_hex_lines && !overview.has_other_lines),
        }
    }

    pub(super) fn has_framed_bytes(&self) -> bool {
        self.overview().has_framed_bytes && !self.is_of_numbers
    }

    pub(super) fn overview(&self) -> &Overview {
        self.stored.as_ref().map_or_else(|| &self.tables().overview, |stored| &stored.overview)
    }

    fn tables(&self) -> &Tables {
        self.tables.get_or_init(|| {
            let (mut builder, mut entries) =
                (TableBuilder::new(self.len(), usize::MAX), EnumMap::<_, Vec<_>>::default());
            let add =
                |number| builder.add(self.key(number), |table, print| entries[table].push((print, number)));
            let shapes = (0..self.len()).map(add).collect();
            entries.values_mut().for_each(|entries| entries.sort_unstable());
            Tables { overview: builder.finish(), entries, shapes }
        })
    }
}
