//! CSV and its relatives: a header row, perhaps under a title, and then one row a key.

use std::borrow::Cow;

use super::compared::{composite_key, pack};
use super::lines::{Line, Lines};
use super::{
    FileOptions, LISTED, LONGEST_RECORD, Reading, Row, Rows, Wanted, listed_key, refuse_damaged, title,
};
use crate::input::cells::{Cell, Cells, Dialect};
use crate::input::expect::encoding::from_base64;
use crate::input::expect::error::{Located, Problem};

const SEPARATORS: [char; 4] = [',', ';', '\t', '|'];
/// A longer line is not tried as a row of column names.
const LONGEST_HEADER: usize = 1 << 20;

pub(super) struct Header {
    /// The lines up to this one hold no data.
    line: u64,
    dialect: Dialect,
    width: usize,
    key: Column,
    value: Option<Column>,
    /// Where the key has several columns: each with its name.
    key_parts: Vec<(String, Column)>,
    /// All names, where the whole row is the value.
    columns: Vec<String>,
}

#[derive(Clone, Copy)]
struct Column {
    index: usize,
    base64: bool,
}

impl Header {
    /// For a single column of keys that has no name.
    pub fn implied() -> Self {
        let dialect = Dialect { separator: ',', padded: false };
        Self {
            line: 0,
            dialect,
            width: 1,
            key: Column { index: 0, base64: false },
            value: None,
            key_parts: Vec::new(),
            columns: Vec::new(),
        }
    }

    pub fn find(head: &[Line<'_>], options: &FileOptions, wanted: Wanted) -> Result<Option<Self>, Located> {
        let given = options.key_separator.as_ref().and_then(|separator| separator.parse().ok());
        for (above, line) in head.iter().enumerate().filter(|(_, line)| line.bytes.len() <= LONGEST_HEADER) {
            let text = String::from_utf8_lossy(line.bytes);
            for separator in given.into_iter().chain(SEPARATORS) {
                let dialect = Dialect { separator, padded: text.contains(&format!("{separator} ")) };
                let Some(cells) = Cells::of(&text, dialect) else { continue };
                let header = Self::named(&cells, line.number, dialect, options, wanted);
                let Some(header) = header.map_err(|problem| problem.at(line.number))? else { continue };
                if !is_title(&head[..above], dialect, cells.filled()) {
                    return Err(Problem::DataAboveHeader.at(line.number));
                }
                return Ok(Some(header));
            }
        }
        Ok(None)
    }

    fn named(
        cells: &Cells,
        line: u64,
        dialect: Dialect,
        options: &FileOptions,
        wanted: Wanted,
    ) -> Result<Option<Self>, Problem> {
        let key_parts = Column::find_several(cells, options)?;
        let whole_key = Column::find(cells, options.key_column.as_deref(), &["key"])?;
        let Some(key) = whole_key.or(key_parts.first().map(|(_, column)| *column)) else { return Ok(None) };
        let value = || Column::find(cells, options.value_column.as_deref(), &["value", "payload"]);
        let may_be_rows = options.compared.is_by_field() && options.value_column.is_none();
        let mut header = Self { line, dialect, width: cells.iter().len(), key, key_parts, ..Self::implied() };
        match wanted {
            Wanted::Keys if options.compared.keys_only && options.has_deletes() => header.value = value()?,
            Wanted::Keys => {}
            // A database's table may have a column named value, but its key column has to be named.
            Wanted::KeysAndValues if may_be_rows && (options.key_column.is_some() || value()?.is_none()) => {
                header.columns = column_names_of(cells)?;
            }
            Wanted::KeysAndValues if let Some(value) = value()? => header.value = Some(value),
            Wanted::KeysAndValues => return Ok(None),
        }
        Ok(Some(header))
    }

    pub fn describe(&self, reading: &mut Reading) {
        reading.columns.clone_from(&self.columns);
        reading.needs_null_marker &= self.value.is_some();
        if !self.key_parts.is_empty() {
            reading.key_columns = self.key_parts.iter().map(|(name, _)| name.clone()).collect();
        }
    }
}

/// A spreadsheet may add columns that have no name.
fn column_names_of(header: &Cells) -> Result<Vec<String>, Problem> {
    let mut names = Vec::from_iter(header.iter().map(|cell| cell.text.trim().to_owned()));
    while names.pop_if(|name| name.is_empty()).is_some() {}
    let mut seen = std::collections::HashSet::new();
    match names.iter().find(|name| !seen.insert(*name)) {
        Some(name) => Err(Problem::RepeatedColumn(name.clone())),
        None => Ok(names),
    }
}

impl Column {
    /// For `--key-column order_id,line`. None unless the row has each of them.
    fn find_several(cells: &Cells, options: &FileOptions) -> Result<Vec<(String, Self)>, Problem> {
        let names =
            options.key_column.iter().filter(|names| names.contains(',') && options.compared.is_by_row());
        let found = names.flat_map(|names| names.split(',')).map(|name| {
            Ok(Self::find(cells, Some(name), &[])?.map(|column| (name.trim().to_owned(), column)))
        });
        Ok(found.collect::<Result<Option<_>, Problem>>()?.unwrap_or_default())
    }

    fn find(cells: &Cells, chosen: Option<&str>, usual: &[&str]) -> Result<Option<Self>, Problem> {
        for name in chosen.as_ref().map_or(usual, std::slice::from_ref) {
            let mut matches = cells.iter().enumerate().filter_map(|(index, cell)| {
                match simplify(cell.text).strip_prefix(&simplify(name))? {
                    "" => Some(Self { index, base64: false }),
                    "base64" => Some(Self { index, base64: true }),
                    _ => None,
                }
            });
            match (matches.next(), matches.next()) {
                (None, _) => {}
                (column, None) => return Ok(column),
                _ => return Err(Problem::RepeatedColumn((*name).to_owned())),
            }
        }
        Ok(None)
    }
}

/// A column's name without what people vary in it.
pub(super) fn simplify(name: &str) -> String {
    name.to_lowercase().replace(|c: char| c.is_whitespace() || "_-".contains(c), "")
}

/// Whether the rows above a header can be passed over without losing data.
fn is_title(above: &[Line<'_>], dialect: Dialect, header_cells: usize) -> bool {
    let filled = |line: &Line<'_>| {
        Cells::of(&String::from_utf8_lossy(line.bytes), dialect).map_or(1, |cells| cells.filled())
    };
    let is_remark = |line: &Line<'_>| line.bytes.starts_with(b"#") || line.bytes.starts_with(b"sep=");
    above.last().is_some_and(|line| filled(line) == 0)
        || above.iter().all(|line| is_remark(line) || filled(line) < header_cells)
}

/// Completes "no row names".
pub(super) fn column_names(options: &FileOptions, wanted: Wanted) -> String {
    let key = options.key_column.as_deref().unwrap_or("key");
    match wanted {
        _ if options.compared.is_by_field() && options.value_column.is_none() => {
            format!("the column {key:?}")
        }
        Wanted::Keys => format!("the column {key:?}"),
        Wanted::KeysAndValues => {
            format!("the columns {key:?} and {:?}", options.value_column.as_deref().unwrap_or("value"))
        }
    }
}

/// The line that shows a list without a header to be a table. Keys may hold commas, so outside a file that is
/// known to be a table it takes a row of what can only be column names.
pub(super) fn row_of_several_columns(head: &[Line<'_>], is_table: bool) -> Option<u64> {
    let is_name = |cell: Cell<'_>| cell.text.chars().all(|c| c.is_alphabetic() || " _-".contains(c));
    let shows_it = |line: &&Line<'_>| {
        let text = String::from_utf8_lossy(line.bytes);
        let mut readings = [',', ';', '\t'].into_iter().map(|separator| Dialect { separator, padded: true });
        readings.any(|dialect| {
            Cells::of(&text, dialect).is_some_and(|cells| {
                cells.filled() > 1 && (is_table || (line.number == 1 && cells.iter().all(is_name)))
            })
        })
    };
    head.iter().find(shows_it).map(|line| line.number)
}

/// Gives the lines that it took for a title.
pub(super) fn read(lines: &mut Lines<'_>, header: &Header, rows: &mut Rows<'_>) -> Result<Vec<u64>, Located> {
    let (mut cells, mut first_line, mut title_lines) = (Cells::default(), 0, Vec::new());
    while let Some(line) = lines.next()? {
        if line.number < header.line && !line.bytes.starts_with(b"sep=") {
            let above = Cells::of(&String::from_utf8_lossy(line.bytes), header.dialect);
            let full = above.as_ref().filter(|cells| cells.filled() >= header.width && !header.key.base64);
            if above.as_ref().is_none_or(|cells| cells.filled() > 0) {
                let key = full.and_then(|cells| cells.iter().nth(header.key.index)).map(|cell| cell.text);
                title::read(line.number, key, rows, &mut title_lines)?;
            }
        }
        if line.number <= header.line {
            continue;
        }
        if !cells.is_open() {
            first_line = line.number;
        }
        let line_end = str::from_utf8(line.end).unwrap_or_default();
        let outcome = match cells.feed(line.text()?, line_end, header.dialect) {
            Ok(()) if cells.bytes() > LONGEST_RECORD => Err(Problem::TooLong),
            Ok(()) if !cells.is_open() && cells.filled() > 0 => row(first_line, &cells, header, rows),
            outcome => outcome.map_err(Problem::from),
        };
        outcome.map_err(|problem| problem.at(first_line))?;
    }
    if cells.is_open() { Err(Problem::Quote("is never closed").at(first_line)) } else { Ok(title_lines) }
}

fn row(line: u64, cells: &Cells, header: &Header, rows: &mut Rows<'_>) -> Result<(), Problem> {
    let options = rows.options;
    let misfit = || Problem::Columns { found: cells.iter().len(), expected: header.width };
    if cells.iter().len() < header.width || cells.iter().skip(header.width).any(|cell| !cell.is_blank()) {
        return Err(misfit());
    }
    let cell = |column: Column| cells.iter().nth(column.index).unwrap_or_default();
    let key = match cell(header.key) {
        key if key.is_blank() => return Err(Problem::NoKey),
        _ if !header.key_parts.is_empty() => {
            let parts = header.key_parts.iter().map(|(_, column)| cell(*column).text.to_owned());
            composite_key(parts).into_bytes().into()
        }
        key if header.key.base64 => from_base64(key.text).ok_or(Problem::Base64("key_base64"))?.into(),
        key if rows.wanted == Wanted::Keys => options.key_encoding.decode(listed_key(key.text, options)?)?,
        key => {
            refuse_damaged(key.text, options).and_then(|()| Ok(options.key_encoding.decode(key.text)?))?
        }
    };
    // Databases export a null as nothing, and an empty text as a pair of quotes.
    let is_null = |cell: Cell<'_>| {
        options.null_marker.as_deref() == Some(cell.text) && !(cell.quoted && cell.text.is_empty())
    };
    let value: Option<Cow<'_, [u8]>> = match header.value.map(|column| (cell(column), column.base64)) {
        Some((value, _)) if is_null(value) => None,
        Some((value, true)) => Some(from_base64(value.text).ok_or(Problem::Base64("value_base64"))?.into()),
        Some((value, false)) => Some(value.text.as_bytes().into()),
        None if header.columns.is_empty() => LISTED.map(Cow::from),
        None => Some(pack(cells.iter().take(header.columns.len()), options.null_marker.as_deref()).into()),
    };
    (rows.emit)(Row { line, key: &key, value: value.as_deref() })
}
