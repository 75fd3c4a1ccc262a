//! Bytes to entries, in three steps: strip the envelope, join continuation lines, match the message. The records of
//! a log store are sorted between the first two.

mod clock;
mod csv;
mod document;
mod envelope;
mod fatal;
mod framing;
mod join;
mod json;
mod kafka;
mod lines;
mod message;
mod numbers;
mod redpanda;
mod store;

use std::collections::VecDeque;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use self::clock::Clock;
pub(crate) use self::clock::Zone;
use self::envelope::{Envelope, Line, Unwrapper};
use self::framing::{Framing, RecordSink};
use self::join::{Joiner, Record};
use self::lines::LineSink;
use self::store::Store;
use super::event::{Entry, Event, PartitionEvent};
use super::sorter::{self, Sorted};
use crate::Millis;

/// Reads one stream, in pieces of any size. It never fails, and its memory does not grow with the input.
pub(super) struct Parser {
    framing: Framing,
    steps: Steps,
}

struct Steps {
    unwrapper: Unwrapper,
    store: Store,
    joiner: Joiner,
    matcher: Matcher,
    /// The store's records that are yet to be joined, and whether the stream paused after them.
    sorted: VecDeque<(Sorted<store::Record>, bool)>,
}

struct Matcher {
    clock: Clock,
    entries: VecDeque<Entry>,
}

impl Parser {
    pub fn new(zone: &Zone) -> Self {
        let matcher = Matcher { clock: Clock::new(zone), entries: VecDeque::new() };
        let (unwrapper, store, joiner, sorted) = Default::default();
        Self { framing: Framing::default(), steps: Steps { unwrapper, store, joiner, matcher, sorted } }
    }

    pub fn feed(&mut self, bytes: &[u8]) {
        self.framing.feed(bytes, &mut self.steps);
    }

    pub fn is_export(&self) -> bool {
        self.framing.is_export() || !self.steps.sorted.is_empty()
    }

    /// There are no more bytes for now, so nothing is held back for what may yet come.
    pub fn catch_up(&mut self) {
        self.framing.catch_up(&mut self.steps);
        self.steps.release_records();
    }

    /// The writer has gone quiet, so a stack trace that is still open has no more lines to come.
    pub fn pause(&mut self) {
        let Steps { joiner, matcher, sorted, .. } = &mut self.steps;
        match sorted.back_mut() {
            Some((_, is_paused)) => *is_paused = true,
            None => joiner.flush(&mut |record| matcher.take(record)),
        }
    }

    /// The stream has ended, perhaps in the middle of a line. What is fed after this is a new one.
    pub fn finish(&mut self) {
        std::mem::take(&mut self.framing).finish(&mut self.steps);
        let Steps { unwrapper, joiner, matcher, .. } = &mut self.steps;
        unwrapper.flush(&mut |line| joiner.push(line, &mut |record| matcher.take(record)));
        self.steps.release_records();
        self.pause();
    }

    pub fn peek(&mut self) -> Option<&Entry> {
        while self.steps.matcher.entries.is_empty() && self.steps.join_next_record() {}
        self.steps.matcher.entries.front()
    }

    pub fn shrink(&mut self) {
        self.steps.matcher.entries.shrink_to_fit();
    }
}

/// The entries that are ready. More may come after more bytes.
impl Iterator for Parser {
    type Item = Entry;

    fn next(&mut self) -> Option<Entry> {
        self.peek()?;
        self.steps.matcher.entries.pop_front()
    }
}

/// The time of the first line that has one, whoever logged it.
pub(super) fn first_time(head: &[u8], zone: &Zone) -> Option<Millis> {
    let (mut unwrapper, mut clock, mut first) = (Unwrapper::default(), Clock::new(zone), None);
    for line in String::from_utf8_lossy(head).lines() {
        unwrapper.push(line, &mut |line| first = first.or_else(|| clock.time(line.text, line.envelope)));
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
        let Self { unwrapper, joiner, matcher, .. } = self;
        unwrapper.push(&as_text(bytes), &mut |line| joiner.push(line, &mut |record| matcher.take(record)));
    }

    fn cut_short(&mut self) {
        self.unread("a line of JSON is longer than 1 MiB; give each export as a file of its own");
    }
}

impl RecordSink for Steps {
    fn record(&mut self, raw: &[u8], outer: &Envelope) {
        if !store::is_routine(raw) {
            self.store_text(&as_text(raw), outer);
        } else if let Err(cause) = self.store.close() {
            self.give_up_order(&cause);
        }
    }

    fn row(&mut self, fields: &serde_json::Value) {
        if let Some(json::Inner { envelope, text, .. }) = json::record(fields, &Envelope::default()) {
            self.store_text(&text, &envelope);
        }
    }

    fn unread(&mut self, why: &str) {
        let event = Event::Unread(why.to_owned());
        if self.matcher.entries.back().is_none_or(|last| last.event != event) {
            self.matcher.add(&Envelope::default(), "", event);
        }
    }
}

impl Steps {
    fn store_text(&mut self, text: &str, outer: &Envelope) {
        let Self { unwrapper, store, joiner, matcher, .. } = self;
        let mut failure = None;
        store.start_record();
        unwrapper.push_within(outer, text, &mut |line| match store.push(line) {
            Ok(Some(untimed)) => joiner.push(untimed, &mut |record| matcher.take(record)),
            Ok(None) => {}
            Err(cause) => failure = Some(cause),
        });
        failure.inspect(|cause| self.give_up_order(cause));
    }

    fn give_up_order(&mut self, cause: &std::io::Error) {
        self.unread(&sorter::without_temporary_file(cause));
        self.sorted.extend(self.store.take().map(|records| (records, false)));
    }

    fn release_records(&mut self) {
        if let Err(cause) = self.store.close() {
            self.give_up_order(&cause);
        }
        self.sorted.extend(self.store.take().map(|records| (records, false)));
    }

    /// Returns false when none is left.
    fn join_next_record(&mut self) -> bool {
        let Self { joiner, matcher, sorted, .. } = self;
        let Some((records, is_paused)) = sorted.front_mut() else { return false };
        let next = records.next();
        if let Ok(Some(store::Record { envelope, text })) = &next {
            text.split('\n')
                .for_each(|text| joiner.push(Line { envelope, text }, &mut |record| matcher.take(record)));
            return true;
        }
        if *is_paused {
            joiner.flush(&mut |record| matcher.take(record));
        }
        sorted.pop_front();
        next.err().inspect(|cause| self.unread(&sorter::without_temporary_file(cause)));
        true
    }
}

impl Matcher {
    fn take(&mut self, Record { envelope, text }: Record<'_>) {
        let Some(event) = message::event(text) else { return };
        if let Event::Partition(_, PartitionEvent::CleanableRange(range)) = &event {
            self.clock.learn_zone(text, range.now);
        }
        if message::holds_several(text) {
            let why =
                "several messages stand on one line, and only the first was read; keep the log's line breaks";
            self.add(envelope, "", Event::Unread(why.to_owned()));
        }
        self.add(envelope, text, event);
    }

    fn add(&mut self, envelope: &Envelope, text: &str, event: Event) {
        let time = self.clock.time(text, envelope);
        let fingerprint = xxh3_64_with_seed(text.trim().as_bytes(), time.unwrap_or(0) as u64);
        let (origin, pid) = (envelope.origin.clone(), envelope.pid);
        let is_in_unknown_envelope = event.is_the_cleaners() && message::is_still_wrapped(text);
        self.entries.push_back(Entry { origin, pid, time, fingerprint, is_in_unknown_envelope, event });
    }
}

fn as_text(bytes: &[u8]) -> std::borrow::Cow<'_, str> {
    str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Into::into)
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
