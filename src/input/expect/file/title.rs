//! The lines above a header row. They may be a title, or keys that someone put there.

use super::{Row, Rows, Wanted, listed_key};
use crate::input::expect::error::{Located, Problem};

/// `key` is what the line holds in the key's column, if it has all the columns. A single word there is listed too:
/// a title does no harm as a key, and a key that was dropped would pass unchecked. Other lines go to `title_lines`.
pub(super) fn read(
    line: u64,
    key: Option<&str>,
    rows: &mut Rows<'_>,
    title_lines: &mut Vec<u64>,
) -> Result<(), Located> {
    let word = key.map(str::trim).filter(|key| !key.is_empty() && !key.contains(char::is_whitespace));
    let word = word
        .filter(|_| rows.wanted == Wanted::Keys && !rows.options.compared.keys_only)
        .map(|word| listed_key(word, rows.options));
    let located = |problem: Problem| problem.at(line);
    match word.transpose().map_err(located)?.and_then(|word| rows.options.key_encoding.decode(word).ok()) {
        Some(key) => (rows.emit)(Row { line, key: &key, value: super::LISTED }).map_err(located)?,
        None => title_lines.push(line),
    }
    Ok(())
}
