//! One key a line, or a key and a value with a separator between them, as console producers read.

use super::lines::Lines;
use super::{Emit, FileFormat, FileOptions, Row, Wanted, listed_key};
use crate::input::expect::error::{Located, Problem};

pub(super) fn read(
    lines: &mut Lines<'_>,
    options: &FileOptions,
    wanted: Wanted,
    emit: &mut Emit<'_>,
) -> Result<(), Located> {
    while let Some(line) = lines.next()? {
        if !line.is_blank() {
            row(line.number, line.text()?, options, wanted, emit)
                .map_err(|problem| problem.at(line.number))?;
        }
    }
    Ok(())
}

fn row(
    line: u64,
    text: &str,
    options: &FileOptions,
    wanted: Wanted,
    emit: &mut Emit<'_>,
) -> Result<(), Problem> {
    let (key, value) = match wanted {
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
    emit(Row { line, key: &options.key_encoding.decode(key)?, value: value.map(str::as_bytes) })
}
