//! Bytes to numbered lines, whatever the Unicode form and the line ends.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Cursor, Read};

use encoding_rs::{UTF_16BE, UTF_16LE};

use super::LONGEST_RECORD;
use crate::input::expect::error::{Located, Problem};
use crate::text;

/// How far down a header row is looked for.
const HEAD_LINES: usize = 20;
const BUFFER: usize = 1 << 16;

pub(super) struct Line<'a> {
    pub number: u64,
    pub bytes: &'a [u8],
    /// The line end as it was written.
    pub end: &'a [u8],
}

impl<'a> Line<'a> {
    fn new(number: u64, raw: &'a [u8]) -> Self {
        let ends = [&b"\r\n"[..], b"\n", b"\r"];
        let bytes = ends.iter().find_map(|end| raw.strip_suffix(*end)).unwrap_or(raw);
        let end = &raw[bytes.len()..];
        // Any line can carry a byte order mark, where files were joined.
        Self { number, bytes: bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes), end }
    }

    pub fn text(&self) -> Result<&'a str, Located> {
        str::from_utf8(self.bytes).map_err(|_| Problem::NotUtf8.at(self.number))
    }

    pub fn is_blank(&self) -> bool {
        self.bytes.trim_ascii_start().is_empty()
    }
}

pub(super) struct Lines<'r> {
    reader: BufReader<Box<dyn Read + 'r>>,
    terminator: u8,
    ahead: VecDeque<Vec<u8>>,
    current: Vec<u8>,
    lines_read: u64,
}

impl<'r> Lines<'r> {
    pub fn open(bytes: impl Read + 'r) -> Result<Self, Located> {
        let (start, bytes) = peek(bytes)?;
        let encoding = match start[..] {
            [b'P', b'K', 3, 4, ..] | [0xd0, 0xcf, 0x11, 0xe0, ..] => Err("a workbook or a zip archive"),
            [0x1f, 0x8b, ..] | [0x28, 0xb5, 0x2f, 0xfd, ..] => Err("a compressed file"),
            [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..] => Err("UTF-32"),
            [1..=255, 0, 1..=255, 0, ..] => Ok(Some(UTF_16LE)),
            [0, 1..=255, 0, 1..=255, ..] => Ok(Some(UTF_16BE)),
            _ => Ok(None),
        };
        let (start, text) = peek(text::decode(bytes, encoding.map_err(Problem::NotText)?))?;
        let old_mac = !start.contains(&b'\n') && start.trim_ascii_end().contains(&b'\r');
        let mut lines = Self {
            reader: BufReader::with_capacity(BUFFER, text),
            terminator: if old_mac { b'\r' } else { b'\n' },
            ahead: VecDeque::new(),
            current: Vec::new(),
            lines_read: 0,
        };
        let mut held = 0;
        while lines.ahead.len() < HEAD_LINES && held < LONGEST_RECORD && lines.fill()? {
            held += lines.current.len();
            lines.ahead.push_back(std::mem::take(&mut lines.current));
        }
        Ok(lines)
    }

    /// The first lines of the file, before any has been taken.
    pub fn head(&self) -> Vec<Line<'_>> {
        (1..).zip(&self.ahead).map(|(number, raw)| Line::new(number, raw)).collect()
    }

    pub fn next(&mut self) -> Result<Option<Line<'_>>, Located> {
        if let Some(raw) = self.ahead.pop_front() {
            self.current = raw;
        } else if !self.fill()? {
            return Ok(None);
        }
        Ok(Some(Line::new(self.lines_read - self.ahead.len() as u64, &self.current)))
    }

    fn fill(&mut self) -> Result<bool, Located> {
        self.current.clear();
        let mut limited = self.reader.by_ref().take(LONGEST_RECORD as u64 + 1);
        match limited.read_until(self.terminator, &mut self.current)? {
            0 => Ok(false),
            length if length > LONGEST_RECORD => Err(Problem::TooLong.at(self.lines_read + 1)),
            _ => {
                self.lines_read += 1;
                Ok(true)
            }
        }
    }
}

/// The first bytes, and a reader that still begins with them.
fn peek<'r>(mut bytes: impl Read + 'r) -> Result<(Vec<u8>, Box<dyn Read + 'r>), Located> {
    let mut start = Vec::new();
    bytes.by_ref().take(BUFFER as u64).read_to_end(&mut start)?;
    Ok((start.clone(), Box::new(Cursor::new(start).chain(bytes))))
}
