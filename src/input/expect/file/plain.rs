//! One key a line, or a key and a value with a separator between them, as console tools read and print them.

use std::sync::LazyLock;

use regex::Regex;
use serde::de::IgnoredAny;

use super::lines::{Line, Lines};
use super::{FileFormat, FileOptions, Row, Rows, Wanted, listed_key};
use crate::input::expect::error::{Located, Problem};

/// What the console consumer prints before the key, with `print.timestamp` and its like.
static POSITION: LazyLock<Regex> = LazyLock::new(|| {
    let names = "CreateTime|LogAppendTime|Partition|Offset|Delivery|Epoch";
    Regex::new(&format!(r"^(?:(?:(?:{names}):(?:-?[0-9]+|NOT_PRESENT)|NO_TIMESTAMP|NO_HEADERS)\t)+"))
        .expect("a fixed pattern")
});

/// What the console consumer and kcat print besides the records.
static REMARK: LazyLock<regex::bytes::Regex> = LazyLock::new(|| {
    let remarks = [
        "Processed a total of [0-9]+ messages",
        r"(?:Warning: |Option )--[a-z.-]+ is deprecated and will be removed .*",
        "The consumer rebalance protocol .*",
        r"% Reached end of topic \S+ \[[0-9]+\] at offset [0-9]+(?:: exiting)?",
        "% Auto-selecting Consumer mode .*",
    ]
    .join("|");
    regex::bytes::Regex::new(&format!("^(?:{remarks})$")).expect("a fixed pattern")
});

pub(super) fn is_remark(line: &Line<'_>) -> bool {
    matches!(line.bytes, [b'P' | b'W' | b'O' | b'T' | b'%', ..]) && REMARK.is_match(line.bytes)
}

pub(super) enum Separator {
    Given(String),
    /// A key that is JSON may hold it too.
    Guessed(char),
}

impl Separator {
    /// A tab, unless the first lines have none and share kafkactl's `#` or the `:` of `kcat -K:`. A wrong guess
    /// gives keys that the topic lacks, so it cannot make a file pass.
    pub fn of(head: &[Line<'_>], options: &FileOptions) -> Self {
        if let Some(given) = &options.key_separator {
            return Self::Given(given.clone());
        }
        let records = || {
            head.iter()
                .filter(|line| !line.is_blank() && !is_remark(line))
                .map(|line| line.text().unwrap_or_default())
        };
        let is_shared = |sign: &char| {
            records().all(|text| {
                // The sign may be inside a JSON value, and `name: value` is YAML.
                let parts = Self::Guessed(*sign).split(text);
                parts.is_some_and(|(key, value)| {
                    !value.starts_with(' ') && (key.starts_with('{') || !key.contains(['{', '"']))
                })
            })
        };
        let may_guess = options.format == FileFormat::Auto && !records().any(|text| text.contains('\t'));
        let guessed = ['#', ':'].into_iter().filter(|_| may_guess).find(is_shared);
        guessed.map_or_else(|| Self::Given("\t".into()), Self::Guessed)
    }

    fn split<'a>(&self, text: &'a str) -> Option<(&'a str, &'a str)> {
        match self {
            Self::Given(separator) => text.split_once(separator),
            Self::Guessed(sign) => match after_json(text) {
                Some(rest) => Some((&text[..text.len() - rest.len()], rest.strip_prefix(*sign)?)),
                None => text.split_once(*sign),
            },
        }
    }

    fn name(&self) -> String {
        match self {
            Self::Given(tab) if tab == "\t" => "tab".to_owned(),
            Self::Given(separator) => format!("{separator:?}"),
            Self::Guessed(sign) => format!("\"{sign}\""),
        }
    }
}

/// What follows the JSON object or array that the text starts with.
pub(super) fn after_json(text: &str) -> Option<&str> {
    let mut values = text
        .starts_with(['{', '['])
        .then(|| serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>())?;
    values.next()?.ok().map(|_| &text[values.byte_offset()..])
}

pub(super) fn read(lines: &mut Lines<'_>, separator: &Separator, rows: &mut Rows<'_>) -> Result<(), Located> {
    while let Some(line) = lines.next()? {
        if !(line.is_blank() || (rows.wanted == Wanted::KeysAndValues && is_remark(&line))) {
            row(line.number, line.text()?, separator, rows).map_err(|problem| problem.at(line.number))?;
        }
    }
    Ok(())
}

fn row(line: u64, text: &str, separator: &Separator, rows: &mut Rows<'_>) -> Result<(), Problem> {
    let (options, is_exact) = (rows.options, rows.options.format == FileFormat::Lines);
    // A guessed separator is as likely to be a part of the key.
    let is_write =
        options.compared.keys_only && matches!(separator, Separator::Given(sign) if text.contains(sign));
    let (key, value) = match rows.wanted {
        Wanted::Keys if is_exact && !is_write => (text, Some("")),
        Wanted::Keys if !is_write => (listed_key(text, options)?, Some("")),
        _ => {
            let record = POSITION
                .find(text)
                .filter(|_| !is_exact)
                .and_then(|found| separator.split(&text[found.end()..]));
            let (key, value) = record
                .or_else(|| separator.split(text))
                .ok_or_else(|| Problem::NoSeparator(separator.name()))?;
            (key, Some(value).filter(|value| options.null_marker.as_deref() != Some(value)))
        }
    };
    (rows.emit)(Row { line, key: &options.key_encoding.decode(key)?, value: value.map(str::as_bytes) })
}
