//! What can be wrong with a file. No message quotes a key or a value: they may be personal data.

use std::io;

use super::encoding::BadKey;
use super::file::LONGEST_RECORD;
use crate::input::cells::{BadRow, MOST_COLUMNS};
use crate::keys::canonical_json::DEEPEST;
use crate::{Error, ErrorKind, text};

#[derive(Debug, thiserror::Error)]
pub(super) enum Problem {
    #[error("cannot be read: {0}\nCheck the path and its permissions.")]
    Unreadable(#[from] io::Error),
    #[error("this is {0}\nSave or unpack it as UTF-8 text: CSV, JSON Lines or plain lines.")]
    NotText(&'static str),
    #[error(
        "the text is not UTF-8, so its bytes would be a guess\n\
         Save the file as UTF-8 (in Excel, \"CSV UTF-8\"). Binary data goes in key_base64 and value_base64."
    )]
    NotUtf8,
    #[error("the record is longer than {}\nCheck the file's line ends and quotes.", text::size(LONGEST_RECORD as u64))]
    TooLong,
    #[error("the row has more than {} columns\nCheck the file's line ends and its separator.", text::number(MOST_COLUMNS as u64))]
    TooWide,
    #[error(
        "the keys up to here take more than {}, which is three quarters of the memory available\n\
         Name a file in place of a pipe, and a --temp-dir that can be written to. Failing that, give the process more \
         memory, or split the file and check each part; an expected state then needs --subset.",
        text::size(*.0)
    )]
    TooManyKeys(u64),
    #[error("it has more than {} rows\nSplit the file, and check each part.", text::number(*.0))]
    TooManyIds(u64),
    #[error("it changed while it was read\nRun again when the step that writes it has ended.")]
    Changed,
    #[error("the value nests deeper than {DEEPEST} levels\nLeave out --json-values to compare its bytes.")]
    TooDeep,
    #[error("it names no key, and an empty list proves nothing\nCheck the step that wrote it.")]
    Empty,
    #[error(
        "it names no key, as when the step that wrote it has failed\n\
         Check that step. To expect a topic with no live key, give --allow-empty."
    )]
    EmptyState,
    #[error("{0}\nCorrect the line, or choose another --key-encoding.")]
    Key(#[from] BadKey),
    #[error("{0} is not base64\nCorrect the line.")]
    Base64(&'static str),
    #[error("{0}\nWrite one object a line, such as {{\"key\": \"alice\", \"value\": \"paid\"}}.")]
    Json(String),
    #[error("both {0} and {0}_base64 are given\nKeep one of them.")]
    BothForms(&'static str),
    #[error(
        "the key is missing, and a record without one has no state to check\nFill it in or remove the line."
    )]
    NoKey,
    #[error(
        "the object has no field {0:?}, or it is null\nName the field that holds the key with --key-column."
    )]
    NoKeyField(String),
    #[error(
        "the value is missing\n\
         Give one; null stands for a delete. Where a delete has no value field, as rpk prints it, give --null-marker ''."
    )]
    NoValue,
    #[error("the record has the size of its value and not the value\nRun rpk without --meta-only.")]
    OnlyMetadata,
    #[error(
        "the line has no {0} between a key and a value\n\
         Start the file with the column names key and value, or name the separator with --key-separator. \
         A dump needs its keys printed, and must be JSON if a value has line breaks."
    )]
    NoSeparator(String),
    #[error(
        "the row has several columns, and no row near the top names {0}\n\
         Add a header row, or pick columns with --key-column and --value-column. \
         If each whole line is a key, use --input-format lines."
    )]
    NoHeader(String),
    #[error(
        "no row near the top names {0}\n\
         Correct the header row, --key-column or --value-column. For a table's dump, --expect takes --keys-only or \
         --value-path."
    )]
    NoSuchColumn(String),
    #[error("two columns are named {0}\nRename one of them.")]
    RepeatedColumn(String),
    #[error(
        "this looks like a header row, but the rows above it could be data\n\
         Leave an empty row above the header. If the file has no header, use --input-format lines."
    )]
    DataAboveHeader,
    #[error(
        "this could be a JSON key, or JSON Lines that name a key\n\
         Say which, with --input-format lines or --input-format jsonl."
    )]
    JsonOrKey,
    #[error(
        "this line of a drawn table does not fit its header\n\
         Have the client print plain rows, as psql --csv and mysql --batch do."
    )]
    OutsideTable,
    #[error(
        "the row has {} where the header has {expected}\n\
         Give every column, and put quotes around a field that holds the separator.",
        text::count(*found as u64, "column")
    )]
    Columns { found: usize, expected: usize },
    #[error("a quoted field {0}\nPut quotes around the whole field, and double each quote inside it.")]
    Quote(&'static str),
    #[error(
        "the key {0}, which may be an accident of saving\n\
         Correct it. If the key really is so, write it in JSON Lines or use --input-format lines."
    )]
    Suspect(&'static str),
}

impl From<BadRow> for Problem {
    fn from(fault: BadRow) -> Self {
        match fault {
            BadRow::TextAfterQuote => Self::Quote("goes on after its closing quote"),
            BadRow::TooWide => Self::TooWide,
        }
    }
}

impl Problem {
    pub fn at(self, line: u64) -> Located {
        Located { line: Some(line), problem: self }
    }
}

#[derive(Debug)]
pub(super) struct Located {
    line: Option<u64>,
    problem: Problem,
}

impl<P: Into<Problem>> From<P> for Located {
    fn from(problem: P) -> Self {
        Self { line: None, problem: problem.into() }
    }
}

impl Located {
    pub fn in_file(self, name: &str) -> Error {
        let place = self.line.map_or_else(|| name.to_owned(), |line| format!("{name}, line {line}"));
        Error::new(ErrorKind::Input, FileError { place, problem: self.problem })
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{place}: {problem}")]
struct FileError {
    place: String,
    problem: Problem,
}
