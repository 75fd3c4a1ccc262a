//! Hands the entries of all streams to the summary in order of time.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::Millis;
use crate::input::cleaner_log::event::Entry;
use crate::input::cleaner_log::sorter::{self, Sorter};
use crate::input::cleaner_log::summary::{MOST_BROKERS, Owner, Summary};

/// Threads write their lines a little out of order.
const JITTER: Millis = 1_000;
/// What an entry holds on the heap, about.
const ENTRY_BYTES: usize = 128;

#[derive(Serialize, Deserialize)]
struct Waiting {
    stream: usize,
    time: Millis,
    entry: Entry,
}

/// What one source within a stream has shown of its order.
#[derive(Default)]
struct Source {
    last: Option<Millis>,
    latest: Option<Millis>,
    has_gone_back: bool,
    has_untimed: bool,
}

pub(super) struct Order {
    /// By stream.
    owners: Vec<Owner>,
    sorter: Sorter<Waiting>,
    sources: HashMap<(usize, Option<String>), Source>,
    /// Why the sorter had to be emptied early. That harms only a log that is out of order.
    no_room: Option<String>,
    handed_up_to: HashMap<Option<String>, Millis>,
}

impl Order {
    pub fn new(owners: Vec<Owner>) -> Self {
        let (sorter, sources, handed_up_to) = Default::default();
        Self { owners, sorter, sources, no_room: None, handed_up_to }
    }

    /// An entry with no time stays behind the one before it, or else at `stream_time`.
    pub fn add(&mut self, stream: usize, stream_time: Millis, entry: Entry, summary: &mut Summary) {
        if !entry.event.depends_on_order() {
            return summary.add(&self.owners[stream], Entry { pid: None, ..entry });
        }
        let origin = entry.origin.clone().filter(|_| self.sources.len() < MOST_BROKERS);
        let source = self.sources.entry((stream, origin)).or_default();
        let time = entry.time.or(source.last).unwrap_or(stream_time);
        source.has_gone_back |= source.latest.is_some_and(|latest| time < latest.saturating_sub(JITTER));
        source.latest = source.latest.max(entry.time);
        source.has_untimed |= entry.time.is_none();
        source.last = entry.time.or(source.last);
        if let Err(cause) = self.sorter.push((time, 0), Waiting { stream, time, entry }, ENTRY_BYTES) {
            self.no_room = Some(sorter::without_temporary_file(&cause));
            self.hand_over(summary);
        }
    }

    pub fn finish(mut self, summary: &mut Summary) {
        self.hand_over(summary);
        let is_lost = |source: &Source| source.has_gone_back && source.has_untimed;
        for ((stream, _), _) in self.sources.iter().filter(|(_, source)| is_lost(source)) {
            summary.note_unread(format!(
                "the lines of {} could not be put in order, since they go back in time and some have no time; give \
                 them oldest first, or export each with its timestamp",
                self.owners[*stream].name
            ));
        }
    }

    fn hand_over(&mut self, summary: &mut Summary) {
        let mut sorted = self.sorter.take();
        loop {
            let Waiting { stream, time, entry } = match sorted.next() {
                Ok(Some(waiting)) => waiting,
                Ok(None) => return,
                Err(cause) => return summary.note_unread(sorter::without_temporary_file(&cause)),
            };
            if let Some(why) = &self.no_room {
                let origin = entry.origin.clone().filter(|_| self.handed_up_to.len() < MOST_BROKERS);
                let latest = self.handed_up_to.entry(origin).or_insert(time);
                if time < latest.saturating_sub(JITTER) {
                    summary.note_unread(why.clone());
                }
                *latest = time.max(*latest);
            }
            summary.add(&self.owners[stream], entry);
        }
    }
}
