//! Finds the few lines of a server log that are worth parsing, without visiting the others.

use std::sync::LazyLock;

use memchr::{memchr2, memrchr2};
use regex::bytes::Regex;

/// The rest of a longer line is skipped. A swap of 7,000 segments fits.
pub(super) const LONGEST_LINE: usize = 1 << 20;

static CLUES: LazyLock<Regex> = LazyLock::new(|| Regex::new(&clues()).expect("a list of words"));

/// Every message that can open a record holds one of these. Each starts with four bytes that are rare in a
/// server log, because the vectorised search looks at those first.
pub(super) fn clues() -> String {
    let cleaner = "lean|t size: |d size: |dirty offset|ss checkpoint|ge-gc|keeping|Compaction for";
    let broker = r"Rolled new|breach|renamed to|g logs|r started|\] started";
    let fatal = "r while |n while |g serving|broker because|Fatal e|fatal [ef]|validate data|be applied|r updating|FailureCh";
    // Part of a line that a container runtime split.
    format!("{cleaner}|{broker}|{fatal}|ut P |rr P ")
}

pub(super) trait LineSink {
    /// True while the next line may continue a record.
    fn wants_every_line(&self) -> bool;
    fn line(&mut self, bytes: &[u8]);
    /// A line of JSON was too long, and may have held any number of messages.
    fn cut_short(&mut self);
}

#[derive(Default)]
pub(super) struct Splitter {
    unfinished: Vec<u8>,
}

impl Splitter {
    pub fn feed(&mut self, bytes: &[u8], sink: &mut impl LineSink) {
        let (Some(first), Some(last)) = (first_end(bytes), last_end(bytes)) else {
            return self.hold(bytes);
        };
        self.hold(&bytes[..first]);
        self.finish(sink);
        select(&bytes[first + 1..=last], sink);
        self.hold(&bytes[last + 1..]);
    }

    pub fn finish(&mut self, sink: &mut impl LineSink) {
        if self.unfinished.len() == LONGEST_LINE
            && matches!(self.unfinished[..], [b'{', ..] | [b'[', b'{', ..])
        {
            sink.cut_short();
        }
        self.unfinished.push(b'\n');
        select(&self.unfinished, sink);
        self.unfinished.clear();
    }

    fn hold(&mut self, bytes: &[u8]) {
        let room = LONGEST_LINE - self.unfinished.len();
        self.unfinished.extend_from_slice(&bytes[..bytes.len().min(room)]);
    }
}

/// Takes whole lines, each with its end.
fn select(mut lines: &[u8], sink: &mut impl LineSink) {
    loop {
        if !sink.wants_every_line() {
            let Some(clue) = CLUES.find(lines) else { return };
            lines = &lines[last_end(&lines[..clue.start()]).map_or(0, |end| end + 1)..];
        }
        let Some(end) = first_end(lines) else { return };
        sink.line(&lines[..end.min(LONGEST_LINE)]);
        lines = &lines[end + 1..];
    }
}

/// CRLF so gives an empty line too, which adds nothing to any record.
fn first_end(bytes: &[u8]) -> Option<usize> {
    memchr2(b'\n', b'\r', bytes)
}

fn last_end(bytes: &[u8]) -> Option<usize> {
    memrchr2(b'\n', b'\r', bytes)
}
