//! Tells a file's format from its name and first lines, and refuses to guess where two readings differ.

use std::path::Path;

use serde::de::IgnoredAny;

use super::lines::Line;
use super::table::{self, Header};
use super::{FileFormat, FileOptions, Wanted};
use crate::input::expect::error::{Located, Problem};

pub(super) enum Layout {
    Json,
    Table(Header),
    Plain,
}

impl Layout {
    pub fn detect(
        name: &str,
        head: Vec<Line<'_>>,
        options: &FileOptions,
        wanted: Wanted,
    ) -> Result<Self, Located> {
        let extension = Path::new(name).extension().unwrap_or_default().to_ascii_lowercase();
        let named = |extensions: &[&str]| extensions.iter().any(|known| extension == *known);
        let Some(first) = head.iter().find(|line| !line.is_blank()) else { return Ok(Self::Plain) };
        let separated = wanted == Wanted::KeysAndValues && options.key_separator.is_some();
        let picks_columns = options.key_column.is_some()
            || (wanted == Wanted::KeysAndValues && options.value_column.is_some());
        match options.format {
            FileFormat::Jsonl => return Ok(Self::Json),
            FileFormat::Lines => return Ok(Self::Plain),
            FileFormat::Auto if !separated && !picks_columns => {
                if named(&["json", "jsonl", "ndjson"]) || looks_like_json(first, wanted)? {
                    return Ok(Self::Json);
                }
            }
            FileFormat::Auto | FileFormat::Csv => {}
        }
        if let Some(header) = Header::find(&head, options, wanted)? {
            return Ok(Self::Table(header));
        }
        let columns = table::column_names(options, wanted);
        let is_table = options.format == FileFormat::Csv || (named(&["csv"]) && !separated);
        match wanted {
            _ if picks_columns => Err(Problem::NoSuchColumn(columns).into()),
            Wanted::KeysAndValues if is_table => Err(Problem::NoSuchColumn(columns).into()),
            Wanted::KeysAndValues => Ok(Self::Plain),
            Wanted::Keys => match table::row_of_several_columns(&head, is_table) {
                Some(line) => Err(Problem::NoHeader(columns).at(line)),
                None if is_table => Ok(Self::Table(Header::implied())),
                None => Ok(Self::Plain),
            },
        }
    }
}

/// Keys are often JSON themselves, so a brace alone does not settle it.
fn looks_like_json(first: &Line<'_>, wanted: Wanted) -> Result<bool, Located> {
    let text = String::from_utf8_lossy(first.bytes.trim_ascii());
    if !text.starts_with(['{', '[']) {
        return Ok(false);
    }
    if wanted == Wanted::KeysAndValues {
        let json_key =
            text.split_once('\t').is_some_and(|(key, _)| serde_json::from_str::<IgnoredAny>(key).is_ok());
        return Ok(!json_key);
    }
    let Ok(parsed) = serde_json::from_str::<serde_json::Value>(&text) else {
        // The opening of an indented document, or else a key such as a GUID in braces.
        return Ok(text.trim_start_matches(['{', '[', ' ']).is_empty());
    };
    let has = |field: &str| parsed.get(0).unwrap_or(&parsed).get(field).is_some();
    match has("key") {
        true if has("value") || has("value_base64") || has("payload") => Ok(true),
        true => Err(Problem::JsonOrKey.at(first.number)),
        false => Ok(has("key_base64")),
    }
}
