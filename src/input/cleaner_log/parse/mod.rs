//! Bytes to entries, in three steps: strip the envelope, join continuation lines, match the message.

mod clock;
mod envelope;
mod fatal;
mod join;
mod json;
mod kafka;
mod lines;
mod message;
mod numbers;
mod redpanda;

use std::collections::VecDeque;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use self::clock::Clock;
pub(crate) use self::clock::Zone;
use self::envelope::Unwrapper;
use self::join::{Joiner, Record};
use self::lines::{LineSink, Splitter};
use super::event::{Entry, Event, PartitionEvent};
use crate::Millis;

/// Reads one stream, in pieces of any size. It never fails, and its memory does not grow with the input.
pub(super) struct Parser {
    splitter: Splitter,
    steps: Steps,
}

struct Steps {
    unwrapper: Unwrapper,
    joiner: Joiner,
    matcher: Matcher,
}

struct Matcher {
    clock: Clock,
    entries: VecDeque<Entry>,
}

impl Parser {
    pub fn new(zone: &Zone) -> Self {
        let matcher = Matcher { clock: Clock::new(zone), entries: VecDeque::new() };
        let steps = Steps { unwrapper: Unwrapper::default(), joiner: Joiner::default(), matcher };
        Self { splitter: Splitter::default(), steps }
    }

    pub fn feed(&mut self, bytes: &[u8]) {
        self.splitter.feed(bytes, &mut self.steps);
    }

    /// The writer has gone quiet, so a stack trace that is still open has no more lines to come.
    pub fn pause(&mut self) {
        let Steps { joiner, matcher, .. } = &mut self.steps;
        joiner.flush(&mut |record| matcher.take(record));
    }

    /// The stream has ended, perhaps in the middle of a line.
    pub fn finish(&mut self) {
        self.splitter.finish(&mut self.steps);
        let Steps { unwrapper, joiner, matcher } = &mut self.steps;
        unwrapper.flush(&mut |line| joiner.push(line, &mut |record| matcher.take(record)));
        self.pause();
    }

    pub fn entries(&mut self) -> &mut VecDeque<Entry> {
        &mut self.steps.matcher.entries
    }
}

/// The time of the first line that has one, whoever logged it.
pub(super) fn first_time(head: &[u8], zone: &Zone) -> Option<Millis> {
    let (mut unwrapper, clock, mut first) = (Unwrapper::default(), Clock::new(zone), None);
    for line in String::from_utf8_lossy(head).lines() {
        unwrapper.push(line, &mut |line| first = first.or_else(|| clock.time(line.text, line.envelope.time)));
        if first.is_some() {
            break;
        }
    }
    first
}

impl LineSink for Steps {
    fn wants_every_line(&self) -> bool {
        self.joiner.is_open() || self.unwrapper.is_open()
    }

    fn line(&mut self, bytes: &[u8]) {
        let Self { unwrapper, joiner, matcher } = self;
        let text = str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Into::into);
        unwrapper.push(&text, &mut |line| joiner.push(line, &mut |record| matcher.take(record)));
    }
}

impl Matcher {
    fn take(&mut self, Record { envelope, text }: Record<'_>) {
        let Some(event) = message::event(text) else { return };
        if let Event::Partition(_, PartitionEvent::CleanableRange(range)) = &event {
            self.clock.learn_zone(text, range.now);
        }
        let time = self.clock.time(text, envelope.time);
        let fingerprint = xxh3_64_with_seed(text.trim().as_bytes(), time.unwrap_or(0) as u64);
        let (origin, pid) = (envelope.origin.clone(), envelope.pid);
        self.entries.push_back(Entry { origin, pid, time, fingerprint, event });
    }
}

/// A regular expression that is compiled when it is first used.
macro_rules! pattern {
    ($($source:expr),+ $(,)?) => {{
        static PATTERN: std::sync::LazyLock<regex::Regex> = std::sync::LazyLock::new(|| {
            regex::Regex::new(&[$($source),+].concat()).expect("a pattern that the tests have compiled")
        });
        &*PATTERN
    }};
}
use pattern;

/// At most the first `bytes` of the text.
fn head(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}
