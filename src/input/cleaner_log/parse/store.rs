//! Puts a log store's records back in the order in which they were logged.
//!
//! A store may keep each line of a stack trace or a pass summary as a record of its own, and export the newest
//! first. So records are sorted before their lines are joined.

use std::collections::HashMap;
use std::io;
use std::sync::LazyLock;

use regex::bytes::Regex;
use serde::{Deserialize, Serialize};

use super::envelope::{Envelope, Line};
use super::join::is_idle_frame;
use super::lines::{LONGEST_LINE, clues};
use crate::input::cleaner_log::sorter::{Sorted, Sorter};
use crate::input::cleaner_log::summary::MOST_BROKERS;

/// Whether a record is a message that is no warning, and none of those that count. That is nearly all of a log.
/// A warning is kept since it ends the stack trace before it, and may start one of its own.
pub(super) fn is_routine(record: &[u8]) -> bool {
    static LEVEL: LazyLock<Regex> =
        LazyLock::new(|| Regex::new("INFO|DEBUG|TRACE").expect("a list of words"));
    static WANTED: LazyLock<Regex> = LazyLock::new(|| {
        let others = "MB of log|Indexed |Buffer util|% size|WARN|ERROR|FATAL|Exception|Caused by|Skimpy";
        Regex::new(&format!("{}|{others}", clues())).expect("a list of words")
    });
    LEVEL.is_match(record) && !WANTED.is_match(record)
}

#[derive(Serialize, Deserialize)]
pub(super) struct Record {
    pub envelope: Envelope,
    pub text: String,
}

#[derive(Default)]
pub(super) struct Store {
    /// The last record, which lines with no envelope of their own continue.
    open: Option<Record>,
    is_continued: bool,
    sorter: Sorter<Record>,
    /// The namespace in which each name was first met.
    namespaces: HashMap<String, String>,
}

impl Store {
    pub fn start_record(&mut self) {
        self.is_continued = false;
    }

    /// Gives the line back if it has no time to be sorted by.
    pub fn push<'a>(&mut self, Line { envelope, text }: Line<'a>) -> io::Result<Option<Line<'a>>> {
        let is_continued = std::mem::replace(&mut self.is_continued, true);
        let continues = |open: &&mut Record| {
            *envelope == Envelope::default() || (is_continued && *envelope == open.envelope)
        };
        if let Some(open) = self.open.as_mut().filter(continues) {
            if open.text.len() < LONGEST_LINE && !is_idle_frame(text) {
                open.text.push('\n');
                open.text.push_str(text);
            }
            return Ok(None);
        }
        let closed = self.close();
        if envelope.moment.is_none() {
            return closed.map(|()| Some(Line { envelope, text }));
        }
        self.open = Some(Record { envelope: envelope.clone(), text: text.to_owned() });
        closed.map(|()| None)
    }

    pub fn close(&mut self) -> io::Result<()> {
        let is_wanted = |record: &Record| record.text.contains('\n') || !is_idle_frame(&record.text);
        let Some(mut record) = self.open.take().filter(is_wanted) else { return Ok(()) };
        self.tell_namesakes_apart(&mut record.envelope);
        let bytes = record.text.capacity() + record.envelope.origin.as_ref().map_or(0, String::len) + 32;
        self.sorter.push(record.envelope.moment.take().unwrap_or_default(), record, bytes)
    }

    /// Each of two clusters has a pod `kafka-0`.
    fn tell_namesakes_apart(&mut self, envelope: &mut Envelope) {
        let (Some(origin), Some(namespace)) = (&mut envelope.origin, envelope.namespace.take()) else {
            return;
        };
        match self.namespaces.get(origin) {
            Some(first) if *first != namespace => *origin = format!("{namespace}/{origin}"),
            None if self.namespaces.len() < MOST_BROKERS => {
                _ = self.namespaces.insert(origin.clone(), namespace)
            }
            _ => {}
        }
    }

    pub fn take(&mut self) -> Option<Sorted<Record>> {
        (!self.sorter.is_empty()).then(|| self.sorter.take())
    }
}
