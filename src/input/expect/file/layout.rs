//! Tells a file's format from its name and first lines, and refuses to guess where two readings differ.

use std::path::Path;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::drawn::Drawn;
use super::lines::Line;
use super::plain::{self, Separator};
use super::table::{self, Header};
use super::{FileFormat, FileOptions, Wanted};
use crate::input::expect::error::{Located, Problem};

pub(super) enum Layout {
    Json,
    Table(Header),
    Drawn(Drawn),
    Plain(Separator),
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
        let plain = || Self::Plain(Separator::of(&head, options));
        let mut filled = head.iter().filter(|line| !line.is_blank() && !plain::is_remark(line));
        let Some(first) = filled.next() else { return Ok(plain()) };
        let separated = wanted == Wanted::KeysAndValues && options.key_separator.is_some();
        let picks_columns = options.key_column.is_some()
            || (wanted == Wanted::KeysAndValues && options.value_column.is_some());
        match options.format {
            FileFormat::Jsonl => return Ok(Self::Json),
            FileFormat::Lines => return Ok(plain()),
            FileFormat::Auto if !separated => {
                let is_json = match picks_columns {
                    true => opens_json(first),
                    false => {
                        named(&["json", "jsonl", "ndjson"]) || looks_like_json(first, filled.next(), wanted)?
                    }
                };
                if is_json {
                    return Ok(Self::Json);
                }
                if wanted == Wanted::Keys
                    && let Some(table) = Drawn::find(&head, options)?
                {
                    return Ok(Self::Drawn(table));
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
            Wanted::KeysAndValues => Ok(plain()),
            Wanted::Keys => match table::row_of_several_columns(&head, is_table) {
                Some(line) => Err(Problem::NoHeader(columns).at(line)),
                None if is_table => Ok(Self::Table(Header::implied())),
                None => Ok(plain()),
            },
        }
    }
}

/// A table's header may start with a bracket too, as in `[id],[name]`.
fn opens_json(first: &Line<'_>) -> bool {
    match first.bytes.trim_ascii() {
        [b'[', rest @ ..] => matches!(rest.trim_ascii_start(), [] | [b'{', ..]),
        line => line.starts_with(b"{"),
    }
}

/// The fields that show an object to be a record. The rest is passed over, since a line may be very long.
#[derive(Deserialize)]
struct Signs {
    #[serde(default, deserialize_with = "is_there", alias = "Key")]
    key: bool,
    #[serde(default, deserialize_with = "is_there")]
    key_base64: bool,
    #[serde(
        default,
        deserialize_with = "is_there",
        alias = "Value",
        alias = "value_base64",
        alias = "payload"
    )]
    value: bool,
    /// rpk prints no value for a delete.
    #[serde(default, deserialize_with = "is_there")]
    offset: bool,
}

fn is_there<'de, D: serde::Deserializer<'de>>(field: D) -> Result<bool, D::Error> {
    IgnoredAny::deserialize(field).map(|_| true)
}

/// Keys are often JSON themselves, so a brace alone does not settle it.
fn looks_like_json(first: &Line<'_>, second: Option<&Line<'_>>, wanted: Wanted) -> Result<bool, Located> {
    let text = String::from_utf8_lossy(first.bytes.trim_ascii_start());
    if !text.starts_with(['{', '[']) {
        return Ok(false);
    }
    let rest = plain::after_json(&text);
    if wanted == Wanted::KeysAndValues {
        let is_a_key = |rest: &str| rest.starts_with(['#', ':']) || rest.trim_ascii_end().contains('\t');
        return Ok(!rest.is_some_and(is_a_key));
    }
    let Some(rest) = rest else {
        // The opening of a document of several lines, or else a key such as a GUID in braces.
        let inner = text.trim_start_matches(['{', '[', ' ']).trim_end();
        return Ok(inner.is_empty() || (text.starts_with('[') && inner.ends_with(',')));
    };
    if !rest.trim().is_empty() {
        return Ok(false);
    }
    // An array that stands alone is the list. Several, one a line, are keys.
    if text.starts_with('[') && second.is_none() {
        return Ok(true);
    }
    let object = text.trim_start_matches(['[', ' ']);
    let signs =
        object.starts_with('{').then(|| Signs::deserialize(&mut serde_json::Deserializer::from_str(object)));
    match signs {
        Some(Ok(Signs { key: true, value: false, offset: false, .. })) => {
            Err(Problem::JsonOrKey.at(first.number))
        }
        Some(Ok(signs)) => Ok(signs.key || signs.key_base64),
        // Only a field that is given in two forms fails here.
        Some(Err(_)) => Ok(true),
        None => Ok(false),
    }
}
