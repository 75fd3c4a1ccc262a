//! Entries folded into the state of each broker and partition, in memory that has a limit.

mod broker;
mod gaps;

use std::collections::{HashSet, VecDeque};

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::event::{Entry, Event};
use crate::Millis;
use crate::model::cleaner_log::{BrokerLog, BrokerLogs, History, Pass, TopicPartition};

/// Older passes still count in the totals.
const PASSES_KEPT: usize = 20_000;
pub(super) const MOST_BROKERS: usize = 1_000;
const MOST_PARTITIONS: usize = 200_000;
const UNPARSED_KEPT: usize = 5;
/// A line counts once if its twin comes within this many others.
const TWIN_DISTANCE: usize = 200_000;

/// Whose log a stream is, where its lines do not say.
#[derive(Debug, Clone, Default)]
pub(super) struct Owner {
    pub name: String,
    /// The user gave the name, so it beats an envelope's.
    pub stated: bool,
    /// Logs in one directory may be copies of each other under any name.
    pub directory: String,
}

#[derive(Debug, Default)]
pub(crate) struct Summary {
    pub brokers: BrokerLogs,
    /// The latest completed passes, oldest first.
    pub passes: VecDeque<Pass>,
    pub completed_passes: u64,
    pub lines: Lines,
    /// Files that were opened.
    pub files: u64,
    /// Why something could not be read to its end, or put in order.
    pub unread: Vec<String>,
    partitions: usize,
    seen: [HashSet<u64>; 2],
    last_untimed: u64,
}

/// A message of several lines counts as one.
#[derive(Debug, Default)]
pub(crate) struct Lines {
    /// The cleaner's own, without twins.
    pub cleaner: u64,
    pub twins: u64,
    pub unparsed: u64,
    pub unparsed_samples: Vec<String>,
    pub first: Option<Millis>,
    pub last: Option<Millis>,
    /// First and last lines of summaries. Without any pass they show that a filter took the rest.
    pub summary_edges: u64,
    /// Of the cleaner's own, those that were found in an envelope of an unknown form.
    pub in_unknown_envelope: u64,
    /// The first that is unparsed and was logged as an error.
    pub unparsed_error: Option<String>,
}

impl Summary {
    /// Every partition that the cleaner has touched or spoken of, by broker.
    pub fn partitions(&self) -> impl Iterator<Item = (&BrokerLog, &TopicPartition, &History)> + Clone {
        let all = self.brokers.values().flat_map(|broker| {
            broker.partitions.iter().map(move |(partition, history)| (broker, partition, history))
        });
        all.filter(|(.., history)| history.is_compacted)
    }

    pub(super) fn note_unread(&mut self, why: String) {
        if self.unread.len() < 100 && !self.unread.contains(&why) {
            self.unread.push(why);
        }
    }

    pub(super) fn add(&mut self, owner: &Owner, entry: Entry) {
        if let Event::Unread(why) = &entry.event {
            return self.note_unread(format!("in {}, {why}", owner.name));
        }
        let origin = entry.origin.as_deref().filter(|_| !owner.stated);
        let name = origin.unwrap_or(&owner.name);
        let is_by_path = origin.is_none() && !owner.stated;
        // Two brokers can log the same words in the same second, but hardly in the same millisecond.
        let precise = entry.time.is_some_and(|time| time % 1000 != 0);
        let scope = if precise && is_by_path { &owner.directory } else { name };
        if self.is_twin(xxh3_64_with_seed(scope.as_bytes(), entry.fingerprint), entry.time.is_some()) {
            self.lines.twins += 1;
            return;
        }
        self.lines.count(&entry);
        if matches!(entry.event, Event::Unparsed(_) | Event::SummaryEdge | Event::Routine) {
            return;
        }
        if !self.brokers.contains_key(name) && self.brokers.len() < MOST_BROKERS {
            self.brokers.insert(name.to_owned(), BrokerLog::new(name, is_by_path));
        }
        let Some(broker) = self.brokers.get_mut(name).filter(|_| self.partitions < MOST_PARTITIONS) else {
            return self.note_unread(format!(
                "the logs name over {MOST_BROKERS} brokers or {MOST_PARTITIONS} partitions; read fewer at a time"
            ));
        };
        let known = broker.partitions.len();
        let pass = broker.apply(entry.event, entry.time, entry.pid);
        self.partitions += broker.partitions.len() - known;
        if let Some(pass) = pass {
            self.completed_passes += 1;
            if self.passes.len() == PASSES_KEPT {
                self.passes.pop_front();
            }
            self.passes.push_back(pass);
        }
    }

    fn is_twin(&mut self, fingerprint: u64, timed: bool) -> bool {
        // Without times, only a neighbour can be told from a true repeat.
        if !timed {
            return std::mem::replace(&mut self.last_untimed, fingerprint) == fingerprint;
        }
        if self.seen[0].len() == TWIN_DISTANCE {
            self.seen.swap(0, 1);
            self.seen[0].clear();
        }
        self.seen[1].contains(&fingerprint) || !self.seen[0].insert(fingerprint)
    }
}

impl Lines {
    fn count(&mut self, entry: &Entry) {
        match &entry.event {
            Event::Unparsed(line) => {
                self.unparsed += 1;
                if self.unparsed_error.is_none()
                    && ["ERROR ", "FATAL "].iter().any(|level| line.contains(level))
                {
                    self.unparsed_error = Some(line.clone());
                }
                if self.unparsed_samples.len() < UNPARSED_KEPT {
                    self.unparsed_samples.push(line.clone());
                }
            }
            Event::SummaryEdge => self.summary_edges += 1,
            event if event.is_the_cleaners() => {
                self.cleaner += 1;
                self.in_unknown_envelope += u64::from(entry.is_in_unknown_envelope);
                if let Some(time) = entry.time {
                    self.first = Some(self.first.map_or(time, |first| first.min(time)));
                    self.last = self.last.max(Some(time));
                }
            }
            _ => {}
        }
    }
}
