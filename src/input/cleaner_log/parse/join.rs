//! Step two: joins the lines of a pass summary or a stack trace, for each source on its own.

use super::envelope::{Envelope, Line};
use super::{fatal, head, pattern};
use crate::Millis;

/// A record is closed after this many lines, so that one whose source has gone quiet does not keep the
/// parser off its fast path.
const PATIENCE: u32 = 2_000;
/// The lines of one message reach their envelope together. In a filtered export, a later line is another message's.
const LONGEST_DELAY: Millis = 10_000;
const MOST_OPEN: usize = 256;
/// Of a record's lines, only this much is kept.
const LONGEST_RECORD: usize = 32 << 10;

/// One whole message.
pub(super) struct Record<'a> {
    pub envelope: &'a Envelope,
    pub text: &'a str,
}

type Emit<'e> = dyn FnMut(Record<'_>) + 'e;

#[derive(Default)]
pub(super) struct Joiner {
    open: Vec<Open>,
}

struct Open {
    envelope: Envelope,
    kind: Kind,
    text: String,
    patience: u32,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Summary,
    Trace,
}

/// What a line is to the open record of its source.
enum Part {
    Middle,
    Last,
    /// Within the record, and of no use: a stack frame, a blank line, a line logged twice.
    Filler,
    /// Another thread's line has cut in.
    Aside,
    Next,
}

impl Joiner {
    pub fn is_open(&self) -> bool {
        !self.open.is_empty()
    }

    pub fn push(&mut self, Line { envelope, text }: Line<'_>, emit: &mut Emit<'_>) {
        while let Some(stale) = self.open.iter().position(|open| open.patience == 0) {
            self.close(stale, emit);
        }
        self.open.iter_mut().for_each(|open| open.patience -= 1);

        if let Some(at) = self.open.iter().position(|open| open.envelope.origin == envelope.origin) {
            let is_late = envelope
                .time
                .zip(self.open[at].envelope.time)
                .is_some_and(|(now, then)| now - then > LONGEST_DELAY);
            match if is_late { Part::Next } else { self.open[at].part(text) } {
                Part::Middle => return self.open[at].add(text),
                Part::Last => {
                    self.open[at].add(text);
                    return self.close(at, emit);
                }
                Part::Filler => return,
                Part::Aside => {}
                Part::Next => self.close(at, emit),
            }
        }
        match opens(text).filter(|_| self.open.len() < MOST_OPEN) {
            Some(kind) => {
                let text = head(text, LONGEST_RECORD / 2).to_owned();
                self.open.push(Open { envelope: envelope.clone(), kind, text, patience: PATIENCE });
            }
            None => emit(Record { envelope, text }),
        }
    }

    pub fn flush(&mut self, emit: &mut Emit<'_>) {
        while self.is_open() {
            self.close(0, emit);
        }
    }

    fn close(&mut self, at: usize, emit: &mut Emit<'_>) {
        let Open { envelope, text, .. } = self.open.remove(at);
        emit(Record { envelope: &envelope, text: &text });
    }
}

impl Open {
    fn add(&mut self, line: &str) {
        if self.text.len() < LONGEST_RECORD {
            self.text.push('\n');
            self.text.push_str(head(line, 1024));
        }
    }

    fn part(&self, line: &str) -> Part {
        if line.is_empty() || self.text.rsplit('\n').next() == Some(line) {
            return Part::Filler;
        }
        match self.kind {
            Kind::Summary => self.part_of_summary(line),
            Kind::Trace => part_of_trace(line),
        }
    }

    fn part_of_summary(&self, line: &str) -> Part {
        let figures =
            pattern!("MB of log processed|Indexed .* MB|Buffer utilization|Cleaned .* MB|size: .* MB");
        if line.contains(SUMMARY_TITLE) {
            return if self.text.contains(SUMMARY_TITLE) { Part::Next } else { Part::Middle };
        }
        if line.contains("size reduction") {
            return Part::Last;
        }
        if figures.is_match(line) {
            return Part::Middle;
        }
        let thread = |text| pattern!("(?:Cleaner |leaner.thread.)([0-9]+)").captures(text)?.get(1);
        let same_thread = thread(line).map(|id| id.as_str()) == thread(&self.text).map(|id| id.as_str());
        let ends_block = line.contains("log cleaner") || line.trim_start().starts_with('(');
        if same_thread || ends_block || opens(line).is_some() { Part::Next } else { Part::Aside }
    }
}

/// Whether the line is a stack frame that tells nothing.
pub(super) fn is_idle_frame(line: &str) -> bool {
    pattern!(r"^\s*at [[:word:]$./<>]+\(").is_match(head(line, 400)) && !fatal::is_telling(line)
}

fn part_of_trace(line: &str) -> Part {
    if pattern!(r"(?:^|\s)at [[:word:]$./<>]+\(|Suppressed: ").is_match(head(line, 400)) {
        return if fatal::is_telling(line) { Part::Middle } else { Part::Filler };
    }
    let has_header = pattern!(
        "^[^:]*[0-9]{2}:[0-9]{2}:[0-9]{2}",
        "|^[^a-z]*(?:pri=)?(?:TRACE|DEBUG|INFO|WARN|ERROR|FATAL) ",
        "|Cleaner [0-9]+: |cleaner-thread-[0-9]|(?:Starting|down) the log cleaner"
    );
    if has_header.is_match(head(line, 200)) || line.contains(SUMMARY_TITLE) {
        Part::Next
    } else {
        Part::Middle
    }
}

const SUMMARY_TITLE: &str = "Log cleaner thread ";

fn opens(line: &str) -> Option<Kind> {
    let summary = pattern!(r"cleaner-thread-[0-9]+\][:,]$|Log cleaner thread [0-9]+ cleaned");
    let trace = pattern!(r"cleaner-thread-[0-9]+\][:,] (?:Error due to|Unexpected exception)");
    // Most lines that get here are rolls, which are worth this short cut.
    if line.contains("Rolled new") {
        return None;
    }
    if summary.is_match(line) {
        return Some(Kind::Summary);
    }
    (trace.is_match(line) || fatal::has_trace(line)).then_some(Kind::Trace)
}
