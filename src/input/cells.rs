//! Splits a table's rows into cells.
//!
//! The `csv` crate never fails: a quote that is left open swallows the rest of the file, and with it keys
//! that would then go unchecked. It also forgets whether a cell was quoted.

use std::ops::Range;

pub(super) const MOST_COLUMNS: usize = 100_000;

pub(super) enum BadRow {
    TextAfterQuote,
    TooWide,
}

#[derive(Clone, Copy)]
pub(super) struct Dialect {
    pub separator: char,
    /// A space follows each separator, and is no part of the cell.
    pub padded: bool,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Cell<'a> {
    pub text: &'a str,
    pub quoted: bool,
}

impl Cell<'_> {
    pub fn is_blank(&self) -> bool {
        self.text.trim().is_empty()
    }
}

/// One row, which quoted line breaks can spread over several lines.
#[derive(Default)]
pub(super) struct Cells {
    text: String,
    cells: Vec<(Range<usize>, bool)>,
    /// Where the quoted cell starts that the last line left open.
    open: Option<usize>,
}

impl Cells {
    /// The cells of a row that takes just this line.
    pub fn of(line: &str, dialect: Dialect) -> Option<Self> {
        let mut cells = Self::default();
        (cells.feed(line, "", dialect).is_ok() && !cells.is_open()).then_some(cells)
    }

    /// Starts a new row, or carries on one that is open.
    pub fn feed(&mut self, mut rest: &str, line_end: &str, dialect: Dialect) -> Result<(), BadRow> {
        if !self.is_open() {
            self.text.clear();
            self.cells.clear();
        }
        loop {
            if let (None, Some(quoted)) = (self.open, rest.strip_prefix('"')) {
                (self.open, rest) = (Some(self.text.len()), quoted);
            }
            let (start, quoted) = (self.open.unwrap_or(self.text.len()), self.is_open());
            if quoted {
                let Some(after) = self.read_to_closing_quote(rest) else {
                    self.text.push_str(line_end);
                    return Ok(());
                };
                (self.open, rest) = (None, after);
            }
            let (tail, next) = rest.split_once(dialect.separator).map_or((rest, None), |(a, b)| (a, Some(b)));
            match quoted {
                true if tail.trim().is_empty() => {}
                true => return Err(BadRow::TextAfterQuote),
                false => self.text.push_str(tail),
            }
            self.cells.push((start..self.text.len(), quoted));
            let Some(next) = next else { return Ok(()) };
            if self.cells.len() == MOST_COLUMNS {
                return Err(BadRow::TooWide);
            }
            rest = next.strip_prefix(' ').filter(|_| dialect.padded).unwrap_or(next);
        }
    }

    fn read_to_closing_quote<'a>(&mut self, mut rest: &'a str) -> Option<&'a str> {
        while let Some((before, after)) = rest.split_once('"') {
            self.text.push_str(before);
            let Some(after_double) = after.strip_prefix('"') else { return Some(after) };
            self.text.push('"');
            rest = after_double;
        }
        self.text.push_str(rest);
        None
    }

    pub fn is_open(&self) -> bool {
        self.open.is_some()
    }

    pub fn bytes(&self) -> usize {
        self.text.len()
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = Cell<'_>> + Clone {
        self.cells.iter().map(|(range, quoted)| Cell { text: &self.text[range.clone()], quoted: *quoted })
    }

    pub fn filled(&self) -> usize {
        self.iter().filter(|cell| !cell.is_blank()).count()
    }
}
