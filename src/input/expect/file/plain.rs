//! One key a line, or a key and a value with a separator between them, as console producers read.

use super::lines::Lines;
use super::{FileFormat, Row, Rows, Wanted, listed_key};
use crate::input::expect::error::{Located, Problem};

pub(super) fn read(lines: &mut Lines<'_>, rows: &mut Rows<'_>) -> Result<(), Located> {
    while let Some(line) = lines.next()? {
        if !line.is_blank() {
            row(line.number, line.text()?, rows).map_err(|problem| problem.at(line.number))?;
        }
    }
    Ok(())
}

fn row(line: u64, text: &str, rows: &mut Rows<'_>) -> Result<(), Problem> {
    let options = rows.options;
    let (key, value) = match rows.wanted {
        Wanted::Keys if options.format == FileFormat::Lines => (text, None),
        Wanted::Keys => (listed_key(text, options)?, None),
        Wanted::KeysAndValues => {
            let separator = options.key_separator.as_deref().unwrap_or("\t");
            let (key, value) = text.split_once(separator).ok_or_else(|| {
                Problem::NoSeparator(if separator == "\t" { "tab".into() } else { format!("{separator:?}") })
            })?;
            (key, Some(value).filter(|value| options.null_marker.as_deref() != Some(value)))
        }
    };
    (rows.emit)(Row { line, key: &options.key_encoding.decode(key)?, value: value.map(str::as_bytes) })
}
