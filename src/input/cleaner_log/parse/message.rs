//! Step three: matches a whole message. Loggers and layouts vary too much to go by, so only its words count.

use std::str::FromStr;
use std::sync::OnceLock;

use regex::{Captures, Regex};

use super::{fatal, head, kafka, pattern, redpanda};
use crate::input::cleaner_log::event::Event;
use crate::model::cleaner_log::TopicPartition;

/// How much of an exception or of an unparsed line is kept.
const LONGEST_QUOTE: usize = 400;

pub(super) fn event(text: &str) -> Option<Event> {
    kafka::event(text)
        .or_else(|| fatal::event(text))
        .or_else(|| redpanda::event(text))
        .or_else(|| leftover(text))
}

/// Whether the message is inside JSON, a CSV cell or other quotes that no envelope took off.
pub(super) fn is_still_wrapped(text: &str) -> bool {
    let first = text.lines().next().unwrap_or_default();
    first.contains('"')
        && pattern!(r#"^\[?\{\s*"|"\[?[0-9-]{10}[ T][0-9:.,]{8,12}\]? +[A-Z]{4,5} "#).is_match(first)
}

/// Whether the first line has the levels of three messages or more, as when line breaks were lost. One message has two
/// where a wrapper logs it again.
pub(super) fn holds_several(text: &str) -> bool {
    // Three messages are longer than this, and most single ones are shorter.
    let first = if text.len() > 200 { text.lines().next().unwrap_or_default() } else { "" };
    pattern!(r"[0-9]\]? (?:INFO|WARN|ERROR) ").find_iter(first).nth(2).is_some()
}

fn leftover(text: &str) -> Option<Event> {
    let summary_edge =
        pattern!(r"^\s*\([[:word:].]*LogCleaner[[:word:]$]*\)(?: \[[^\]]*\])?$|cleaner-thread-[0-9]+\][:,]$");
    let the_cleaners = pattern!(
        r"Cleaner [0-9]+: |cleaner-thread-[0-9]+\][:,]|Log cleaner thread|(?:Start|End) size: .*messages",
        r"|log\.(?:Log)?Cleaner[[:word:]$]*(?:[)\]: ]|$)|\] (?:Log)?Cleaner[[:word:]$]*:[0-9]|storage-gc - ",
        r"|\.LogDirFailureChannel\)|\] LogDirFailureChannel:[0-9]"
    );
    if summary_edge.is_match(text) {
        return Some(Event::SummaryEdge);
    }
    the_cleaners.is_match(text).then(|| Event::Unparsed(quote(text)))
}

pub(super) fn quote(text: &str) -> String {
    let line = text.trim().lines().next().unwrap_or("");
    let kept = head(line, LONGEST_QUOTE);
    if kept.len() < line.len() { format!("{kept}...") } else { kept.to_owned() }
}

/// One form of message: its opening words, a pattern for what follows them, and the event that it makes.
pub(super) struct Shape<T> {
    pub opening: &'static str,
    rest: &'static str,
    compiled: OnceLock<Regex>,
    event: fn(&Fields<'_>) -> Option<T>,
}

impl<T> Shape<T> {
    pub const fn new(opening: &'static str, rest: &'static str, event: fn(&Fields<'_>) -> Option<T>) -> Self {
        Self { opening, rest, compiled: OnceLock::new(), event }
    }

    /// Matches a message that starts with the opening words.
    pub fn at_start(&self, message: &str) -> Option<T> {
        let text = message.strip_prefix(self.opening)?;
        let compile =
            || Regex::new(&format!("^{}", self.rest)).expect("a pattern that the tests have compiled");
        let captures = self.compiled.get_or_init(compile).captures(text)?;
        (self.event)(&Fields { rest: &text[captures[0].len()..], captures })
    }

    pub fn anywhere(&self, text: &str) -> Option<T> {
        // `contains` is the faster way to learn that a line has none.
        text.contains(self.opening).then(|| self.at_start(&text[text.find(self.opening)?..]))?
    }
}

/// What a shape's pattern captured. A field of the wrong form is `None`, so the line counts as unparsed.
pub(super) struct Fields<'a> {
    captures: Captures<'a>,
    /// What follows the pattern's match.
    pub rest: &'a str,
}

impl Fields<'_> {
    pub fn text(&self, group: usize) -> Option<&str> {
        self.captures.get(group).map(|field| field.as_str())
    }

    pub fn number<N: FromStr>(&self, group: usize) -> Option<N> {
        self.text(group)?.parse().ok()
    }

    pub fn partition(&self, group: usize) -> Option<TopicPartition> {
        TopicPartition::parse(self.text(group)?)
    }

    /// The last `Caused by` of the stack trace that follows, or else its first exception.
    pub fn root_exception(&self) -> Option<String> {
        let thrown = pattern!(r"(?:[a-z][[:word:]]*\.)+[A-Z][[:word:]$]*(?:Exception|Error|Throwable)\b.*");
        let root = self.rest.rsplit_once("Caused by: ").map(|(_, root)| root);
        let root = root.or_else(|| Some(thrown.find(self.rest)?.as_str()))?;
        Some(quote(root).trim_end_matches([':', ' ']).to_owned())
    }
}
