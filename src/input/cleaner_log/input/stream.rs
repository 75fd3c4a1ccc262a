//! One file or pipe, and how far it has been read.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use super::decode::{self, Text};
use crate::Millis;
use crate::input::cleaner_log::event::Entry;
use crate::input::cleaner_log::parse::{self, Parser, Zone};
use crate::input::cleaner_log::summary::Owner;

/// A file whose first bytes have changed was truncated and written again, however long it is by now.
const START_BYTES: u64 = 256;
/// How far into a file its first time is looked for.
const PEEK_BYTES: u64 = 16 << 10;

pub(super) struct Stream {
    pub path: PathBuf,
    pub owner: Owner,
    /// Where the stream stands in time: its next entry is no earlier.
    pub time: Millis,
    /// It may yet grow, so its end is no reason to parse half a line.
    follows: bool,
    parser: Parser,
    text: Option<Text>,
    file: Option<FileState>,
    got_bytes: bool,
}

#[derive(Default)]
struct FileState {
    /// Kept open so that what is written just before a rename can still be read after it.
    held: Option<File>,
    start: Vec<u8>,
    /// How much has been read. A compressed file is read whole, so there it is the size.
    position: u64,
    is_due: bool,
}

impl Stream {
    pub fn of_pipe(path: PathBuf, owner: Owner, text: Text, zone: &Zone) -> Self {
        Self { text: Some(text), file: None, ..Self::of_file(path, owner, false, zone) }
    }

    pub fn of_file(path: PathBuf, owner: Owner, follows: bool, zone: &Zone) -> Self {
        let (parser, file) = (Parser::new(zone), Some(FileState::default()));
        Self { path, owner, time: Millis::MIN, follows, parser, text: None, file, got_bytes: false }
    }

    pub fn is_open_pipe(&self) -> bool {
        self.file.is_none() && self.text.is_some()
    }

    /// Looks for new bytes in a file that is still at its path, and is now of this size.
    pub fn refresh(&mut self, size: u64, hold: bool, zone: &Zone) -> io::Result<()> {
        let Some(state) = self.file.as_mut().filter(|state| hold || state.position != size) else {
            return Ok(());
        };
        let file = state.held.take().map_or_else(|| File::open(&self.path), Ok)?;
        let mut start = vec![0; size.min(START_BYTES) as usize];
        let length = file.read_at(&mut start, 0)?;
        start.truncate(length);
        let grew_packed = !decode::is_plain(&start) && size != state.position;
        if size < state.position || !start.starts_with(&state.start) || grew_packed {
            self.parser.finish();
            state.position = 0;
        }
        (state.start, state.is_due) = (start, size > state.position);
        if state.is_due && state.position == 0 {
            let mut head = Vec::new();
            (&file).rewind()?;
            // A damaged stream is reported when it is read in earnest.
            let _ = decode::text(file.try_clone()?)?.take(PEEK_BYTES).read_to_end(&mut head);
            self.time = parse::first_time(&head, zone).unwrap_or(Millis::MIN);
        }
        state.held = hold.then_some(file);
        Ok(())
    }

    /// The file has left its path. Returns whether anything was written to it since it was last read.
    pub fn orphan(&mut self) -> bool {
        let Some(state) = &mut self.file else { return false };
        let size =
            state.held.as_ref().and_then(|file| file.metadata().ok()).map_or(0, |metadata| metadata.len());
        state.is_due = size > state.position;
        state.is_due
    }

    pub fn finish(&mut self) {
        self.parser.finish();
    }

    /// The next entry, if it is already parsed.
    pub fn pop(&mut self) -> Option<Entry> {
        let entry = self.parser.next();
        self.look_ahead();
        entry
    }

    /// Reads one more piece. Returns false when there is nothing more for now.
    pub fn fill(&mut self, buffer: &mut [u8]) -> io::Result<bool> {
        let more = self.read(buffer).inspect_err(|_| self.close(true))?;
        if !more {
            self.parser.catch_up();
        }
        // A whole round without a byte means that the writer is not in the middle of a stack trace.
        if !more && !std::mem::take(&mut self.got_bytes) {
            self.parser.pause();
        }
        self.look_ahead();
        Ok(more)
    }

    fn read(&mut self, buffer: &mut [u8]) -> io::Result<bool> {
        if let Some(state) = self.file.as_mut().filter(|state| state.is_due) {
            state.is_due = false;
            let mut file = state.held.as_ref().map_or_else(|| File::open(&self.path), File::try_clone)?;
            file.seek(SeekFrom::Start(state.position))?;
            self.text = Some(if decode::is_plain(&state.start) {
                Box::new(file)
            } else {
                state.position = file.metadata()?.len();
                decode::text(file)?
            });
        }
        let Some(text) = &mut self.text else { return Ok(false) };
        let plain_file = self.file.as_mut().filter(|state| decode::is_plain(&state.start));
        match text.read(buffer) {
            Ok(0) => {
                let for_good = !self.follows || plain_file.is_none();
                self.close(for_good);
                Ok(false)
            }
            Ok(length) => {
                if let Some(state) = plain_file {
                    state.position += length as u64;
                }
                self.parser.feed(&buffer[..length]);
                self.got_bytes = true;
                Ok(true)
            }
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(false),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => Ok(true),
            Err(error) => Err(error),
        }
    }

    fn close(&mut self, for_good: bool) {
        self.text = None;
        if for_good {
            self.parser.finish();
        }
    }

    /// Frees what a stream that waits has no use for. A directory may hold thousands.
    pub fn rest(&mut self) {
        self.parser.shrink();
    }

    fn look_ahead(&mut self) {
        // An export stays first until its end, so that only one at a time holds its records.
        if !self.parser.is_export() {
            self.time = self.parser.peek().and_then(|entry| entry.time).unwrap_or(self.time);
        }
    }
}
