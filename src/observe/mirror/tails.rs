//! Follows what is written to both topics, until each key that differed has been seen to agree.
//!
//! A busy key may never be equal at one moment. It agrees once the copy has a value that the source has had since the
//! first read: if the source had 7 then and has written 8 and 9, any of the three will do, and 6 will not.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use enum_map::EnumMap;

use super::first_read::{Differences, Followed};
use super::reader::{SideReader, Tails};
use crate::collect::versions::Wanted;
use crate::model::{Difference, KeyId, Origin, Side, Unread, Version};
use crate::{Millis, text};

const POLL: Millis = 200;
/// Enough for a healthy mirror, whose lag is well under a second.
const DEFAULT_WAIT: Millis = 10_000;
/// The memory for one record: in the lists from reading both sides, and in both tables of [`Recent`].
const BYTES_A_RECORD: usize = 512;
const MOST_RECORDS: usize = 1 << 20;

/// What the source has written since the first read. It starts afresh when it is full.
#[derive(Default)]
struct Recent {
    /// Each [`Version::state`] that a followed key has had.
    states: HashSet<(KeyId, u64)>,
    /// Records of any key, by key, value and timestamp. Each that turns up in the copy shows how far that has got.
    records: HashMap<(KeyId, u64, Millis), Version>,
}

/// Reads both tails until no key is left to wait for, or the wait ends. If the last read of a side failed, the reason
/// is left in that side's `facts.unread`.
pub(super) fn follow(
    readers: &mut EnumMap<Side, SideReader<'_>>,
    found: &mut Differences,
    wait: Option<Millis>,
) {
    let (clock, budget) = (readers[Side::Source].source, &readers[Side::Source].options.budget);
    let are_files =
        readers.values().all(|reader| matches!(reader.facts.cluster.origin, Origin::Directory(_)));
    if found.followed.is_empty() || are_files {
        return;
    }
    let deadline = clock.now().saturating_add(wait.unwrap_or(DEFAULT_WAIT));
    let memory = budget.keep((budget.key_memory / 4).min(MOST_RECORDS * BYTES_A_RECORD));
    let (most_records, mut recent) = ((memory.amount() / BYTES_A_RECORD).max(1), Recent::default());
    loop {
        let began = clock.now();
        match read(readers, found, most_records) {
            Ok(tails) => {
                readers.values_mut().for_each(|reader| reader.facts.unread.clear());
                recent.trim(most_records);
                found.take(readers, tails, &mut recent);
            }
            Err((side, unread)) => readers[side].facts.unread = unread,
        }
        let is_behind = |one: &Followed| found.replication.explain(&one.key) == Difference::Behind;
        let is_open =
            if wait.is_some() { !found.followed.is_empty() } else { found.followed.values().any(is_behind) };
        let left = deadline - clock.now();
        if !is_open || left <= 0 {
            break;
        }
        let (keys, span) = (text::count(found.followed.len() as u64, "key"), text::span(left.max(1_000)));
        budget.progress.set_activity(format!("waiting for the copy to agree on {keys}, {span} left"));
        // Reading takes no more than half of the time, however busy the topics are.
        clock.sleep(Duration::from_millis(left.min(POLL.max(clock.now() - began)) as u64));
    }
    budget.progress.set_activity(String::new());
}

fn read(
    readers: &mut EnumMap<Side, SideReader<'_>>,
    found: &Differences,
    most_records: usize,
) -> Result<EnumMap<Side, Tails>, (Side, Vec<Unread>)> {
    let is_wanted = |key| found.followed.contains_key(&key);
    let mut read_side = |side: Side| {
        let records = (most_records / readers[side].facts.subject.partitions.len().max(1)).max(1);
        // The records of a partition that is read again are old ones.
        let wanted =
            |is_whole| Wanted::Some { is_wanted: &is_wanted, records: if is_whole { 0 } else { records } };
        readers[side].read_tails(wanted).map_err(|unread| (side, unread))
    };
    let copy = read_side(Side::Copy)?;
    Ok(EnumMap::from_array([read_side(Side::Source)?, copy]))
}

impl Recent {
    fn trim(&mut self, most: usize) {
        if self.states.len() > most {
            self.states.clear();
        }
        if self.records.len() > most {
            self.records.clear();
        }
    }

    fn agrees(&self, id: KeyId, followed: &Followed) -> bool {
        let copy = Version::state(&followed.key.latest[Side::Copy]);
        copy == followed.first_state
            || copy == Version::state(&followed.key.latest[Side::Source])
            || self.states.contains(&(id, copy))
    }
}

impl Differences {
    fn take(
        &mut self,
        readers: &mut EnumMap<Side, SideReader<'_>>,
        tails: EnumMap<Side, Tails>,
        recent: &mut Recent,
    ) {
        self.followed.values_mut().for_each(|followed| followed.key.is_undecided = false);
        // The source comes first, since the copy's records are looked up among its own.
        for (side, tails) in &tails {
            self.replication.partitions[side] = readers[side].facts.subject.partitions.len() as i32;
            for read in &tails.reads {
                readers[side].accept(read);
                for record in &read.versions.records {
                    match side {
                        Side::Source => self.take_written(record, recent),
                        Side::Copy => self.take_copied(record, recent),
                    }
                }
            }
            self.take_latest(side, tails);
        }
        let source = &tails[Side::Source];
        self.replication.has_whole_history &= source.log_starts.values().all(|start| *start == 0)
            && !source.reads.iter().any(|read| read.is_whole || read.hides_records());
        let agreed = self.followed.iter().filter(|(id, followed)| recent.agrees(**id, followed));
        for id in Vec::from_iter(agreed.map(|(id, _)| *id)) {
            self.settle(id);
        }
    }

    fn take_written(&mut self, record: &Version, recent: &mut Recent) {
        // A record that is no newer than the first read may have a twin there, which the copy could get first.
        if record.timestamp > self.newest.get(&record.partition).copied().unwrap_or(-1) {
            recent.records.entry((record.key, record.value, record.timestamp)).or_insert(*record);
        }
        if let Some(followed) = self.followed.get_mut(&record.key) {
            followed.update(Side::Source, record);
            recent.states.insert((record.key, Version::state(&followed.key.latest[Side::Source])));
        }
    }

    fn take_copied(&mut self, record: &Version, recent: &mut Recent) {
        if let Some(written) = recent.records.remove(&(record.key, record.value, record.timestamp)) {
            self.note_copied(&written, record);
        }
        if let Some(followed) = self.followed.get_mut(&record.key) {
            followed.update(Side::Copy, record);
            if recent.agrees(record.key, followed) {
                self.settle(record.key);
            }
        }
    }

    fn take_latest(&mut self, side: Side, Tails { reads, log_starts }: &Tails) {
        let whole = reads.iter().filter(|read| read.is_whole);
        let whole: HashSet<_> = whole.map(|read| read.facts.replica.partition).collect();
        let is_there = |version: &Version| {
            !whole.contains(&version.partition)
                && log_starts.get(&version.partition).is_none_or(|start| version.offset >= *start)
        };
        self.followed.values_mut().for_each(|followed| followed.key.latest[side].retain(is_there));
        for read in reads {
            for version in &read.versions.latest {
                self.followed.entry(version.key).and_modify(|followed| followed.update(side, version));
            }
            for key in &read.versions.undecided {
                self.followed.entry(*key).and_modify(|followed| followed.key.is_undecided = true);
            }
        }
    }

    fn settle(&mut self, id: KeyId) {
        let Some(Followed { key, was_rewritten, .. }) = self.followed.remove(&id) else { return };
        self.settled.equal += u64::from(key.is_live(Side::Copy));
        if !was_rewritten {
            self.note_agreement(&key.latest);
        }
    }
}

impl Followed {
    /// Takes `record` as the key's latest on this side, unless it is no newer than the known one. That can happen
    /// because records behind an open transaction are read more than once.
    fn update(&mut self, side: Side, record: &Version) {
        let latest = &mut self.key.latest[side];
        match latest.iter_mut().find(|known| (known.partition, known.form) == (record.partition, record.form))
        {
            Some(known) if known.offset >= record.offset => return,
            Some(known) => {
                *known = Version {
                    earlier: known.earlier | Version::filter_bits(known.value) | record.earlier,
                    ..*record
                }
            }
            None => latest.push(*record),
        }
        self.was_rewritten |= side == Side::Source;
    }
}
