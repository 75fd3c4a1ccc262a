//! A key list as a SQL client draws it: in a frame, as MySQL and SQLite do, or under a rule, as psql and Markdown do.

use std::sync::LazyLock;

use regex::Regex;

use super::lines::{Line, Lines};
use super::table::{column_names, simplify};
use super::{FileOptions, Row, Rows, Wanted, listed_key, title};
use crate::input::cells::MOST_COLUMNS;
use crate::input::expect::error::{Located, Problem};

const BARS: [char; 2] = ['|', '│'];

/// What clients print under the rows.
static FOOTER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(?:\([0-9]+ rows?\)|[0-9]+ rows? in set\b.*|Time: [0-9.,]+ ms.*)$")
        .expect("a fixed pattern")
});

pub(super) struct Drawn {
    /// The lines before this one are a title, or the query.
    top: u64,
    /// The line of the column names, if there is one.
    header: Option<u64>,
    is_framed: bool,
    width: usize,
    key: usize,
}

impl Drawn {
    pub fn find(head: &[Line<'_>], options: &FileOptions) -> Result<Option<Self>, Located> {
        let text = |at: usize| head.get(at).and_then(|line| line.text().ok());
        let Some(rule) = (0..head.len()).find(|at| text(*at).is_some_and(is_rule)) else { return Ok(None) };
        let has_bar = |line: &str| line.trim_start().starts_with(BARS);
        let is_top_of_frame = text(rule).is_some_and(|line| line.trim_start().starts_with(['+', '┌', '╭']));
        let (top, first) = match rule.checked_sub(1) {
            _ if is_top_of_frame && text(rule + 1).is_some_and(has_bar) => (rule, rule + 1),
            // psql pads its header, which tells it from a key above a line of dashes.
            Some(above) if text(above).is_some_and(|line| is_padded(line) || has_bar(line)) => (above, above),
            _ => return Ok(None),
        };
        let first_text = text(first).unwrap_or_default();
        let is_framed = has_bar(first_text);
        let names = cells(first_text, is_framed).map_err(|problem| problem.at(head[first].number))?;
        let has_header = text(first + 1).is_some_and(is_rule);
        let chosen = options.key_column.as_deref();
        let named =
            names.iter().position(|name| has_header && simplify(name) == simplify(chosen.unwrap_or("key")));
        let key = match named {
            Some(key) => key,
            None if chosen.is_some() => {
                return Err(Problem::NoSuchColumn(column_names(options, Wanted::Keys)).into());
            }
            None if names.len() == 1 => 0,
            None => return Err(Problem::NoHeader(column_names(options, Wanted::Keys)).at(head[first].number)),
        };
        // What has a digit or an address in it is more likely an id than the name of a column.
        let is_name = named.is_some() || !names[key].contains(|c: char| c.is_ascii_digit() || c == '@');
        let header = (has_header && is_name).then_some(head[first].number);
        Ok(Some(Self { top: head[top].number, header, is_framed, width: names.len(), key }))
    }
}

fn is_padded(line: &str) -> bool {
    line.starts_with(' ') && !line.trim().is_empty()
}

fn is_rule(line: &str) -> bool {
    let is_drawing = |c| matches!(c, '-' | '+' | '|' | ':' | ' ' | '\u{2500}'..='\u{257f}');
    line.chars().all(is_drawing) && (line.contains("---") || line.contains("───"))
}

fn cells(line: &str, is_framed: bool) -> Result<Vec<&str>, Problem> {
    let inner = match is_framed {
        true => line
            .trim()
            .strip_prefix(BARS)
            .and_then(|rest| rest.strip_suffix(BARS))
            .ok_or(Problem::OutsideTable)?,
        false => line,
    };
    let cells: Vec<_> = inner.split(BARS).take(MOST_COLUMNS + 1).map(str::trim).collect();
    if cells.len() > MOST_COLUMNS { Err(Problem::TooWide) } else { Ok(cells) }
}

/// Gives the lines that it took for a title.
pub(super) fn read(lines: &mut Lines<'_>, table: &Drawn, rows: &mut Rows<'_>) -> Result<Vec<u64>, Located> {
    let mut title_lines = Vec::new();
    while let Some(line) = lines.next()? {
        let text = line.text()?;
        if line.is_blank()
            || is_rule(text)
            || FOOTER.is_match(text.trim_end())
            || table.header == Some(line.number)
        {
            continue;
        }
        if line.number < table.top {
            title::read(line.number, Some(text), rows, &mut title_lines)?;
        } else {
            row(line.number, text, table, rows).map_err(|problem| problem.at(line.number))?;
        }
    }
    Ok(title_lines)
}

fn row(line: u64, text: &str, table: &Drawn, rows: &mut Rows<'_>) -> Result<(), Problem> {
    let key = match &cells(text, table.is_framed)?[..] {
        // A bar in the only column is a part of the key.
        [_, _, ..] if table.width == 1 && table.is_framed => text.trim().trim_matches(BARS),
        [_, _, ..] if table.width == 1 => text,
        cells if cells.len() == table.width => cells[table.key],
        _ => return Err(Problem::OutsideTable),
    };
    match listed_key(key, rows.options)? {
        "" => Err(Problem::NoKey),
        key => (rows.emit)(Row { line, key: &rows.options.key_encoding.decode(key)?, value: super::LISTED }),
    }
}
