//! How much of each record `--expect` compares, and how a table's row is kept for that.

use crate::input::cells::Cell;

/// Neither byte occurs in UTF-8.
const END_OF_CELL: u8 = 0xff;
const NULL: u8 = 0xfe;

/// The default is the whole value, as bytes.
#[derive(Debug, Clone, Default)]
pub(crate) struct Compared {
    pub keys_only: bool,
    /// Dotted. A lone dot is the whole value.
    pub value_path: Option<String>,
    pub ignored: Vec<String>,
}

impl Compared {
    pub fn is_by_field(&self) -> bool {
        self.value_path.is_some() || !self.ignored.is_empty()
    }

    /// Whether a record counts as a row of a table, which it may also delete.
    pub fn is_by_row(&self) -> bool {
        self.keys_only || self.is_by_field()
    }

    pub fn path(&self) -> Vec<&str> {
        self.value_path.iter().flat_map(|path| path.split('.')).filter(|name| !name.is_empty()).collect()
    }

    /// Within the part that is compared. They may be given from the top of the value too.
    pub fn ignored_paths(&self) -> impl Iterator<Item = &str> {
        let within =
            |path: &'_ str| Some(path.strip_prefix(self.value_path.as_deref()?)?.strip_prefix('.')?.len());
        self.ignored.iter().map(move |path| within(path).map_or(&path[..], |rest| &path[path.len() - rest..]))
    }

    pub fn ignores(&self, path: &str) -> bool {
        self.ignored_paths().any(|ignored| ignored.eq_ignore_ascii_case(path))
    }
}

/// PostgreSQL's CSV has a NULL as its marker, which is nothing by default, and quotes a text that looks the same.
pub(super) fn pack<'a>(cells: impl Iterator<Item = Cell<'a>>, null_marker: Option<&str>) -> Vec<u8> {
    let mut row = Vec::new();
    for cell in cells {
        let is_null = !cell.quoted && cell.text == null_marker.unwrap_or_default();
        row.extend_from_slice(if is_null { &[NULL] } else { cell.text.as_bytes() });
        row.push(END_OF_CELL);
    }
    row
}

/// `None` is NULL.
pub(in crate::input::expect) fn unpack(row: &[u8]) -> impl Iterator<Item = Option<&str>> {
    row.split(|byte| *byte == END_OF_CELL).map(|cell| str::from_utf8(cell).ok())
}

/// The key of a table whose primary key has several columns.
pub(crate) fn composite_key(parts: impl IntoIterator<Item = String>) -> String {
    serde_json::Value::from_iter(parts).to_string()
}
