//! Files of keys, or of keys and values, as people save them.

mod compared;
mod drawn;
mod json;
mod layout;
mod lines;
mod plain;
mod room;
mod table;
#[cfg(test)]
mod tests;
mod title;

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

pub(super) use self::compared::unpack;
pub(crate) use self::compared::{Compared, composite_key};
use self::layout::Layout;
use self::lines::Lines;
pub(super) use self::room::Room;
use super::KeyEncoding;
use super::error::{Located, Problem};
use crate::{Result, text};

/// The most bytes of one line, or of one record that spans lines.
pub(super) const LONGEST_RECORD: usize = 64 << 20;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum FileFormat {
    /// Tell from the name and the first lines
    #[default]
    Auto,
    /// JSON objects with key and value fields
    Jsonl,
    /// A table with a header row, in any common separator
    Csv,
    /// One key, or one key and value, a line, taken exactly as written
    Lines,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct FileOptions {
    pub format: FileFormat,
    pub key_encoding: KeyEncoding,
    /// For plain lines. Unless given, the file's first lines show it.
    pub key_separator: Option<String>,
    /// The value that stands for a delete, outside JSON. There, the empty one stands for a missing value field.
    pub null_marker: Option<String>,
    pub key_column: Option<String>,
    pub value_column: Option<String>,
    /// An expected state may have no row. A key list never may.
    pub allow_empty: bool,
    /// For an expected state.
    pub compared: Compared,
}

impl FileOptions {
    pub(super) fn wanted_of_state(&self) -> Wanted {
        if self.compared.keys_only { Wanted::Keys } else { Wanted::KeysAndValues }
    }

    /// Whether the file is a list of writes. In a table's dump, a NULL in a column named value deletes nothing.
    fn has_deletes(&self) -> bool {
        self.key_column.is_none() || self.value_column.is_some()
    }
}

pub(crate) struct Input {
    pub(super) name: String,
    pub(super) bytes: Box<dyn Read>,
}

impl Input {
    /// `-` is standard input.
    pub fn open(path: &Path) -> Result<Self> {
        if path == Path::new("-") {
            return Ok(Self::new("standard input", io::stdin().lock()));
        }
        let name = path.display().to_string();
        match File::open(path) {
            Ok(file) => Ok(Self::new(&name, file)),
            Err(cause) => Err(Located::from(cause).in_file(&name)),
        }
    }

    /// The name's extension is a hint at the format.
    pub fn new(name: &str, bytes: impl Read + 'static) -> Self {
        Self { name: name.to_owned(), bytes: Box::new(bytes) }
    }
}

/// One write, or in a key list one key.
#[derive(Clone, Copy)]
pub(super) struct Row<'a> {
    pub line: u64,
    pub key: &'a [u8],
    /// `None` for a delete.
    pub value: Option<&'a [u8]>,
}

/// The value of a key that is only listed.
const LISTED: Option<&[u8]> = Some(b"");

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Wanted {
    Keys,
    KeysAndValues,
}

/// What the rows of one file are read for, and where they go.
struct Rows<'a> {
    options: &'a FileOptions,
    wanted: Wanted,
    emit: &'a mut dyn FnMut(Row<'_>) -> Result<(), Problem>,
}

/// What there is to know of a file besides its rows.
#[derive(Debug, Default)]
pub(crate) struct Reading {
    /// The lines above the header that gave no row.
    pub title_lines: Vec<u64>,
    /// Its values are text, so that only `--null-marker` can make one a delete.
    pub needs_null_marker: bool,
    /// Of a table whose whole rows are the values.
    pub columns: Vec<String>,
    /// Those that were named as the key. Several make it a [`composite_key`].
    pub key_columns: Vec<String>,
}

/// Hands over every row in order, or fails at the first that is broken. A file without rows fails too,
/// unless that is allowed.
pub(super) fn read(
    name: &str,
    bytes: impl Read,
    options: &FileOptions,
    wanted: Wanted,
    mut emit: impl FnMut(Row<'_>) -> Result<(), Problem>,
) -> Result<Reading> {
    let mut rows = 0_u64;
    let mut counting = |row: Row<'_>| {
        rows += 1;
        emit(row)
    };
    match read_rows(name, bytes, &mut Rows { options, wanted, emit: &mut counting }) {
        Ok(_) if rows == 0 && wanted == Wanted::Keys && !options.compared.keys_only => {
            Err(Located::from(Problem::Empty).in_file(name))
        }
        Ok(_) if rows == 0 && !options.allow_empty => Err(Located::from(Problem::EmptyState).in_file(name)),
        outcome => outcome.map_err(|located| located.in_file(name)),
    }
}

fn read_rows(name: &str, bytes: impl Read, rows: &mut Rows<'_>) -> Result<Reading, Located> {
    let mut lines = Lines::open(bytes)?;
    let layout = Layout::detect(name, lines.head(), rows.options, rows.wanted)?;
    let mut reading = Reading {
        needs_null_marker: !matches!(layout, Layout::Json),
        key_columns: Vec::from_iter(rows.options.key_column.clone()),
        ..Reading::default()
    };
    if let Layout::Table(header) = &layout {
        header.describe(&mut reading);
    }
    match layout {
        Layout::Json => json::read(&mut lines, rows)?,
        Layout::Table(header) => reading.title_lines = table::read(&mut lines, &header, rows)?,
        Layout::Drawn(table) => reading.title_lines = drawn::read(&mut lines, &table, rows)?,
        Layout::Plain(separator) => plain::read(&mut lines, &separator, rows)?,
    }
    Ok(reading)
}

/// The same for rows that come from a program.
pub(super) fn replay<'a>(
    name: &str,
    rows: impl IntoIterator<Item = (&'a [u8], Option<&'a [u8]>)>,
    mut emit: impl FnMut(Row<'_>) -> Result<(), Problem>,
) -> Result<()> {
    let mut rows = (1..).zip(rows).peekable();
    rows.peek().ok_or_else(|| Located::from(Problem::Empty).in_file(name))?;
    rows.try_for_each(|(line, (key, value))| {
        emit(Row { line, key, value }).map_err(|problem| problem.at(line).in_file(name))
    })
}

/// A key of a list loses the white space around it. That is safe: if the topic has the padded key, it is found
/// as a look-alike.
fn listed_key<'a>(key: &'a str, options: &FileOptions) -> Result<&'a str, Problem> {
    let key = key.trim();
    if key.starts_with("ObjectId(") && key.ends_with(')') {
        return Err(Problem::Suspect("is wrapped in ObjectId(...), as MongoDB's shell prints it"));
    }
    refuse_damaged(key, options).map(|()| key)
}

/// Refuses a key that bears the marks of a spreadsheet, an editor or a terminal. Looked for as it stands, it
/// would be reported absent while the key that was meant is still there.
fn refuse_damaged(key: &str, options: &FileOptions) -> Result<(), Problem> {
    // The two joiners belong to Persian and to emoji.
    let is_invisible = |c| {
        matches!(c, '\u{a0}' | '\u{202f}')
            || (text::is_unprintable(c) && !matches!(c, '\u{200c}' | '\u{200d}'))
    };
    let is_accent = |c| matches!(c, '\u{300}'..='\u{36f}');
    let mark = match options.key_encoding {
        KeyEncoding::Text if key.trim() != key => "has white space around it",
        KeyEncoding::Text if key.contains(char::is_control) => "holds a tab or another control character",
        KeyEncoding::Text if key.contains(is_invisible) => "holds a no-break space or an invisible character",
        KeyEncoding::Text if key.contains(is_accent) => "holds an accent as a separate character",
        KeyEncoding::Text if key.contains('\u{fffd}') => "holds U+FFFD, the sign of a lost character",
        KeyEncoding::Text if key.starts_with("=\"") && key.ends_with('"') => "is a spreadsheet formula",
        _ => return refuse_rounded(key),
    };
    Err(Problem::Suspect(mark))
}

/// Spreadsheets write `1.23457E+11`, and jq, awk and pandas `1.2e+18`. The last digits are lost.
fn refuse_rounded(key: &str) -> Result<(), Problem> {
    let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let is_rounded = key.trim_start_matches('-').split_once(['E', 'e']).is_some_and(|(digits, power)| {
        let (whole, fraction) = digits.split_once(['.', ',']).map_or((digits, None), |(a, b)| (a, Some(b)));
        // With neither a fraction nor a sign, `1e18` is as likely to be hex.
        let power = power.strip_prefix('+').or(fraction.and(Some(power)));
        whole.len() == 1 && is_digits(whole) && fraction.is_none_or(is_digits) && power.is_some_and(is_digits)
    });
    match is_rounded {
        true => Err(Problem::Suspect("is a number that a spreadsheet has rounded to E notation")),
        false => Ok(()),
    }
}
