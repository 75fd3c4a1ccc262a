//! Compares one record's value with an expected row, field by field, and recognises Debezium's special values.

use std::collections::HashMap;
use std::sync::Arc;

use crate::input::expect::state::ExpectedState;
use crate::keys::decode::{Data, Decoder, Format, Undecodable};
use crate::model::{FieldDifference, UnknownName};

/// What Debezium writes for a large column that an update left alone, and the same in base64.
const UNAVAILABLE: [&str; 2] = ["__debezium_unavailable_value", "X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ=="];
/// The name under which a value that has no fields differs.
const WHOLE_VALUE: &str = "the whole value";

/// What a record's value amounts to. It holds no value, so that many keys can share one.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct RowState {
    pub is_delete_event: bool,
    pub is_undecoded: bool,
    /// The names of the fields that differ, each with whether the file has NULL there.
    pub differing: Vec<(String, bool)>,
    /// Fields that hold Debezium's placeholder.
    pub unavailable: Vec<String>,
}

/// Which of the names that the user gave have turned up in any record.
#[derive(Debug, Clone, Default)]
pub(crate) struct SeenNames {
    /// The fields of the first value that could be decoded, and of the first row.
    in_value: Option<Vec<String>>,
    in_row: Option<Vec<String>>,
    has_path: bool,
    /// In the order of the file's columns, and of `--ignore-field`.
    columns: Vec<bool>,
    ignored: Vec<bool>,
}

#[derive(Clone)]
pub(crate) struct RowComparer<'a> {
    expected: &'a ExpectedState,
    decoder: Arc<Decoder<'a>>,
    pub(super) seen: SeenNames,
    pub(super) last_failure: Option<Undecodable>,
    /// The distinct states so far, and the place of each.
    pub(super) states: Vec<RowState>,
    numbers: HashMap<RowState, u32>,
}

impl<'a> RowComparer<'a> {
    pub fn new(expected: &'a ExpectedState, decoder: Arc<Decoder<'a>>) -> Self {
        let seen = SeenNames {
            columns: vec![false; expected.reading.columns.len()],
            ignored: vec![false; expected.compared.ignored.len()],
            ..SeenNames::default()
        };
        Self { expected, decoder, seen, last_failure: None, states: Vec::new(), numbers: HashMap::new() }
    }

    /// Compares a value with the expected row, and gives the index of the result in [`Self::states`]. `number` is the
    /// key's number in the expected state.
    pub(super) fn state(&mut self, value: &[u8], headers: &[u8], number: Option<usize>) -> u32 {
        let (mut state, differences) = self.compare(value, headers, number);
        state.differing = differences.into_iter().map(|one| (one.name, one.expected.is_none())).collect();
        *self.numbers.entry(state).or_insert_with_key(|state| {
            self.states.push(state.clone());
            self.states.len() as u32 - 1
        })
    }

    pub fn differences(&mut self, value: &[u8], headers: &[u8], number: usize) -> Vec<FieldDifference> {
        self.compare(value, headers, Some(number)).1
    }

    fn compare(
        &mut self,
        value: &[u8],
        headers: &[u8],
        number: Option<usize>,
    ) -> (RowState, Vec<FieldDifference>) {
        let (expected, mut state) = (self.expected, RowState::default());
        if expected.compared.keys_only && is_ordinary_json(value) {
            return (state, Vec::new());
        }
        let decoded = match self.decoder.typed_value(value, headers) {
            Ok(decoded) => decoded,
            Err(why) => {
                self.last_failure = Some(why);
                return (RowState { is_undecoded: !expected.compared.keys_only, ..state }, Vec::new());
            }
        };
        self.seen.in_value.get_or_insert_with(|| names(&decoded.data));
        state.is_delete_event = is_delete_event(&decoded.data);
        // The decoder has taken Connect's envelope off, and people who have seen the raw JSON name it.
        let path = expected.compared.path();
        let path = path
            .strip_prefix(&["payload"])
            .filter(|_| decoded.layers.format == Format::ConnectEnvelope)
            .unwrap_or(&path);
        let row = part(&decoded.data, path);
        self.seen.has_path |= row.is_some();
        if state.is_delete_event {
            return (state, Vec::new());
        }
        let row = row.unwrap_or(&Data::Null);
        self.note_names(row);
        row.field("after").filter(|_| path.is_empty()).unwrap_or(row).leaves(&mut |path, leaf| {
            if leaf.text().is_some_and(|text| UNAVAILABLE.contains(&text))
                && !expected.compared.ignores(&path.join("."))
            {
                state.unavailable.push(path.first().copied().unwrap_or(WHOLE_VALUE).to_owned());
            }
        });
        let differences = match number.and_then(|number| expected.row(number)) {
            None => Vec::new(),
            Some(wanted) if expected.reading.columns.is_empty() => self.against_value(row, wanted, path),
            Some(cells) => self.against_cells(row, cells),
        };
        (state, differences)
    }

    fn note_names(&mut self, row: &Data) {
        let (ExpectedState { reading, compared, .. }, seen) = (self.expected, &mut self.seen);
        if *row != Data::Null {
            seen.in_row.get_or_insert_with(|| names(row));
        }
        for (column, is_seen) in
            reading.columns.iter().zip(&mut seen.columns).filter(|(_, is_seen)| !**is_seen)
        {
            *is_seen = row.column(column).is_some();
        }
        for (path, is_seen) in
            compared.ignored_paths().zip(&mut seen.ignored).filter(|(_, is_seen)| !**is_seen)
        {
            *is_seen = part(row, &Vec::from_iter(path.split('.'))).is_some();
        }
    }

    /// A record from before a column was added has no such field, which counts as NULL.
    fn against_cells(&self, row: &Data, cells: &[u8]) -> Vec<FieldDifference> {
        let expected = self.expected;
        let differing = expected.cells(cells).filter_map(|(name, cell)| {
            let found = row.column(name);
            let is_only_in_key = found.is_none() && expected.is_key_column(name) && *row != Data::Null;
            let found = found.unwrap_or(&Data::Null);
            (!found.equals_cell(cell) && !is_only_in_key && !expected.compared.ignores(name)).then(|| {
                FieldDifference {
                    name: name.to_owned(),
                    expected: cell.map(str::to_owned),
                    found: (*found != Data::Null).then(|| found.to_cell()),
                    has_other_form: cell.is_some_and(|cell| !found.has_form_of(cell)),
                }
            })
        });
        differing.collect()
    }

    /// The file may have the part that is compared, or the whole value.
    fn against_value(&mut self, row: &Data, wanted: &[u8], path: &[&str]) -> Vec<FieldDifference> {
        let whole =
            self.decoder.value(wanted, &[]).map_or_else(|_| Data::Bytes(wanted.to_vec()), |one| one.data);
        let (mut wanted, mut row) = (part(&whole, path).unwrap_or(&whole).clone(), row.clone());
        for (path, is_seen) in self.expected.compared.ignored_paths().zip(&mut self.seen.ignored) {
            *is_seen |= remove(&mut wanted, path) | remove(&mut row, path);
        }
        let difference = |name: &str, wanted: Option<&Data>, found: Option<&Data>| {
            let is_same = wanted.zip(found).is_some_and(|(wanted, found)| match wanted {
                // A value that is neither an object nor a list has come as text, whatever it holds.
                Data::Text(text) if name == WHOLE_VALUE => {
                    found.text() == Some(text) || found.equals_json(text)
                }
                _ => found.equals_json(&wanted.to_string()),
            });
            let [expected, found] = [wanted, found].map(|value| value.map(Data::to_string));
            (!is_same).then(|| FieldDifference {
                name: name.to_owned(),
                expected,
                found,
                has_other_form: false,
            })
        };
        if !matches!((&wanted, &row), (Data::Record(_), Data::Record(_))) {
            return Vec::from_iter(difference(WHOLE_VALUE, Some(&wanted), Some(&row)));
        }
        let others = names(&row).into_iter().filter(|name| wanted.field(name).is_none());
        let all = names(&wanted).into_iter().chain(others);
        all.filter_map(|name| difference(&name, wanted.field(&name), row.field(&name))).collect()
    }
}

impl SeenNames {
    pub(super) fn merge(&mut self, other: &Self) {
        self.in_value = self.in_value.take().or_else(|| other.in_value.clone());
        self.in_row = self.in_row.take().or_else(|| other.in_row.clone());
        self.has_path |= other.has_path;
        for (ours, theirs) in [(&mut self.columns, &other.columns), (&mut self.ignored, &other.ignored)] {
            ours.resize(ours.len().max(theirs.len()), false);
            ours.iter_mut().zip(theirs).for_each(|(ours, theirs)| *ours |= theirs);
        }
    }

    /// A topic with no row cannot show that a name is wrong.
    pub(super) fn unknown(&self, expected: &ExpectedState) -> Option<UnknownName> {
        let ExpectedState { reading, compared, .. } = expected;
        if !self.has_path {
            return Some(UnknownName::Path {
                path: compared.value_path.clone()?,
                fields: self.in_value.clone()?,
            });
        }
        let fields = self.in_row.clone()?;
        let is_column = |path: &str| reading.columns.iter().any(|column| column.eq_ignore_ascii_case(path));
        let mut ignored = compared.ignored_paths().zip(&self.ignored);
        if let Some((path, _)) = ignored.find(|(path, is_seen)| !**is_seen && !is_column(path)) {
            return Some(UnknownName::Ignored { path: path.to_owned(), fields });
        }
        let unseen = reading.columns.iter().zip(&self.columns).filter(|(_, is_seen)| !**is_seen);
        let unseen = unseen
            .map(|(name, _)| name)
            .filter(|name| !compared.ignores(name) && !expected.is_key_column(name));
        let columns = Vec::from_iter(unseen.cloned());
        (!columns.is_empty()).then_some(UnknownName::Columns { columns, fields })
    }
}

/// Whether a value is JSON that surely is no delete event and has no placeholder. Most values are such JSON, and with
/// `--keys-only` they need not be decoded.
fn is_ordinary_json(value: &[u8]) -> bool {
    let signs = [r#""d""#, "__deleted", UNAVAILABLE[0], UNAVAILABLE[1]];
    value.starts_with(b"{") && signs.iter().all(|sign| memchr::memmem::find(value, sign.as_bytes()).is_none())
}

/// In Debezium's envelope, or as its transformation ExtractNewRecordState rewrites one.
fn is_delete_event(value: &Data) -> bool {
    let is = |name, text| value.field(name).and_then(Data::text) == Some(text);
    (is("op", "d") && value.field("before").is_some()) || is("__deleted", "true")
}

fn part<'d>(value: &'d Data, path: &[&str]) -> Option<&'d Data> {
    path.iter().try_fold(value, |value, name| value.field(name))
}

fn names(value: &Data) -> Vec<String> {
    let Data::Record(fields) = value else { return Vec::new() };
    fields.iter().map(|(name, _)| name.clone()).collect()
}

/// Gives whether there was such a field. A path goes through lists.
fn remove(value: &mut Data, path: &str) -> bool {
    match value {
        Data::List(items) => items.iter_mut().fold(false, |was_there, item| remove(item, path) | was_there),
        Data::Record(fields) => {
            let removed = fields.extract_if(.., |(name, _)| name == path).count();
            let inner = path.split_once('.').and_then(|(outer, rest)| {
                fields.iter_mut().find(|(name, _)| name == outer).map(|(_, inner)| remove(inner, rest))
            });
            removed > 0 || inner == Some(true)
        }
        _ => false,
    }
}
