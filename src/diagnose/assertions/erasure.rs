//! Brings what each replica holds of a key together into the key's status.

use std::collections::BTreeMap;

use enum_map::EnumMap;

use super::{Awaited, KeyPlace, KeyStatus, Reason, Removal, removal};
use crate::Offset;
use crate::diagnose::cleaner::TombstoneState;
use crate::diagnose::nudge::Need;
use crate::diagnose::{Cause, ReplicaCase, TopicCase};
use crate::keys::lookalike::{self, Difference};
use crate::keys::{Latest, Relation, ValueKind, WholeKeys};
use crate::model::{AbsentFacts, LeftoverRecord, MOST_NAMED_AS_UNDECODED, TombstoneGroup, Trace};

/// One topic's answer to a key list.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Erasure {
    pub counts: EnumMap<KeyStatus, u64>,
    /// The keys of which anything was found, in the order of the list.
    pub keys: Vec<ListedKey>,
    /// Whether every offset and every leftover file was read. If not, no key is known to be gone.
    pub complete: bool,
    pub saw_listed_key: bool,
    /// One for each status and cause, worst first.
    pub holdings: Vec<Holding>,
    /// For the ids that are a part of some key, in a topic that keeps such ids as whole keys. They do not count.
    pub beside_whole_keys: Vec<(usize, KeyPlace)>,
    /// The first record that could not be read, and how many ids that leaves open.
    pub undecoded: Option<(KeyPlace, u64)>,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Holding {
    pub ids: u64,
    /// Of the first.
    pub place: KeyPlace,
    pub removed_by: String,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct ListedKey {
    /// Its number in the list.
    pub number: usize,
    pub status: KeyStatus,
    /// Worst first, and never empty.
    pub places: Vec<KeyPlace>,
}

/// The records of one key that has to do with a listed id, in one replica.
struct Sighting<'a> {
    replica: usize,
    case: &'a ReplicaCase<'a>,
    trace: &'a Trace,
    relation: Relation,
}

impl Erasure {
    pub(super) fn new(
        facts: &AbsentFacts<'_>,
        topic: &TopicCase<'_>,
        replicas: &[ReplicaCase<'_>],
        awaited: &mut Awaited,
    ) -> Self {
        let (list, mut whole_keys) = (&facts.assertion.list, WholeKeys::default());
        facts.by_replica.iter().for_each(|found| whole_keys.merge(&found.whole_keys));
        let (mut sightings, mut beside_whole_keys) = (Vec::new(), BTreeMap::new());
        for (replica, (case, found)) in replicas.iter().zip(&facts.by_replica).enumerate() {
            for (trace, matched) in
                found.traces.iter().flat_map(|trace| trace.matches.iter().map(move |one| (trace, one)))
            {
                let sighting = Sighting { replica, case, trace, relation: matched.relation };
                if !(matched.relation.is_part() && whole_keys.are_like(list, *matched)) {
                    sightings.push((matched.listed, sighting));
                } else if let Some(place) = sighting.place(std::iter::empty()) {
                    beside_whole_keys.entry(matched.listed).or_insert(place);
                }
            }
        }
        sightings
            .sort_by_key(|(listed, s)| (*listed, s.replica, s.relation, s.trace.latest.map(|l| l.offset)));

        let (mut places, mut removals) = (BTreeMap::new(), BTreeMap::new());
        for of_key in sightings.chunk_by(|a, b| a.0 == b.0) {
            let all = || of_key.iter().map(|(_, sighting)| sighting);
            places
                .insert(of_key[0].0, all().filter_map(|sighting| sighting.place(all())).collect::<Vec<_>>());
            for sighting in all() {
                sighting.note_awaited(facts.assertion.require_absent, &mut removals, awaited);
            }
        }
        awaited.removals.extend(removals.into_values());
        for LeftoverRecord { replica, path, matched, offset, has_value } in facts.leftovers.iter().cloned() {
            if matched.relation.is_part() && whole_keys.are_like(list, matched) {
                continue;
            }
            let reason = doubt(matched.relation).unwrap_or(Reason::LeftoverFile { path, has_value });
            places.entry(matched.listed).or_default().push(place(&replicas[replica], offset, reason));
        }
        awaited.unseen |= !facts.leftovers.is_empty() || !facts.unread_files.is_empty();
        let complete = topic.facts.is_complete() && facts.unread_files.is_empty();
        let mut erasure = Self { complete, saw_listed_key: facts.saw_listed_key, ..Self::default() };
        erasure.beside_whole_keys = beside_whole_keys.into_iter().collect();
        let undecoded = replicas.iter().zip(&facts.by_replica).find_map(|(case, found)| {
            found
                .undecoded
                .clone()
                .map(|undecoded| place(case, undecoded.offset, Reason::Undecoded(undecoded)))
        });
        erasure.count(list.len(), places, undecoded);
        erasure.holdings = erasure.holdings(topic);
        erasure
    }

    fn count(
        &mut self,
        listed: usize,
        mut places: BTreeMap<usize, Vec<KeyPlace>>,
        undecoded: Option<KeyPlace>,
    ) {
        let at_best =
            if self.complete && undecoded.is_none() { KeyStatus::Absent } else { KeyStatus::Unknown };
        if let Some(undecoded) = undecoded {
            let is_settled =
                |own: &Vec<KeyPlace>| own.iter().any(|place| place.reason.status() >= KeyStatus::Unknown);
            let open = listed - places.values().filter(|own| is_settled(own)).count();
            let first_open = (0..listed).filter(|number| !places.get(number).is_some_and(is_settled));
            for number in Vec::from_iter(first_open.take(MOST_NAMED_AS_UNDECODED)) {
                places.entry(number).or_default();
            }
            places.values_mut().filter(|own| !is_settled(own)).for_each(|own| own.push(undecoded.clone()));
            self.undecoded = (open > 0).then_some((undecoded, open as u64));
        }
        for (number, mut places) in places.into_iter().filter(|(_, places)| !places.is_empty()) {
            places.sort_by_key(|place| std::cmp::Reverse(place.reason.status()));
            let status = places[0].reason.status().max(at_best);
            self.counts[status] += 1;
            self.keys.push(ListedKey { number, status, places });
        }
        self.counts[at_best] += (listed - self.keys.len()) as u64;
    }

    fn holdings(&self, topic: &TopicCase<'_>) -> Vec<Holding> {
        let holding = |group: Vec<&ListedKey>| {
            let place = group[0].places[0].clone();
            let open = self.undecoded.as_ref().filter(|_| matches!(place.reason, Reason::Undecoded(_)));
            Holding {
                ids: open.map_or(group.len() as u64, |(_, ids)| *ids),
                removed_by: removal::what_removes(topic, &place.reason),
                place,
            }
        };
        Self::by_cause(self.keys.iter()).into_iter().map(holding).collect()
    }
}

/// For a key that only may be the id's own.
fn doubt(relation: Relation) -> Option<Reason> {
    match relation {
        Relation::Lookalike(difference) => Some(Reason::Lookalike(difference)),
        Relation::PartOfKey | Relation::PartOfLine => {
            Some(Reason::PartOfKey { is_of_line: relation == Relation::PartOfLine })
        }
        _ => None,
    }
}

fn place(case: &ReplicaCase<'_>, offset: Offset, reason: Reason) -> KeyPlace {
    KeyPlace {
        partition: case.facts.replica.partition,
        broker: case.facts.replica.broker,
        offset,
        reason,
        key: None,
    }
}

impl<'a> Sighting<'a> {
    fn live(&self) -> Option<Latest> {
        self.trace.latest.filter(|latest| latest.is_live())
    }

    fn partition(&self) -> i32 {
        self.case.facts.replica.partition
    }

    fn cause(&self, offset: Offset) -> Cause {
        let segment = self.case.facts.segment_of(offset);
        let is_in_log = segment < self.case.facts.segments.len();
        if is_in_log { Cause::of(self.case, segment) } else { Cause::Undetermined }
    }

    /// The worst that this replica holds. `all` are the key's sightings, this one included.
    fn place(&self, all: impl Iterator<Item = &'a Self> + Clone) -> Option<KeyPlace> {
        let trace = self.trace;
        let value = self.live().map(|latest| (latest.offset, self.why_live(latest, all)));
        let value = value
            .or(trace.superseded.map(|(old, by)| (old, Reason::Superseded { by, cause: self.cause(by) })))
            .or(trace.undecided.value.map(|offset| (offset, Reason::UndecidedValue)))
            .or(trace.aborted.value.map(|offset| (offset, Reason::AbortedValue(self.cause(offset)))));
        let (offset, reason) = match (value, doubt(self.relation)) {
            (value, Some(doubt)) => (value?.0, doubt),
            (Some(value), None) if self.relation.is_its_key() => value,
            (Some((offset, reason)), None) => {
                let stays = self.live().is_none().then(|| Box::new(reason));
                (offset, Reason::Mentioned { is_in_header: self.relation == Relation::InHeader, stays })
            }
            (None, None) => {
                let offset = trace.tombstone.or(trace.undecided.tombstone).or(trace.aborted.tombstone)?;
                (offset, Reason::Tombstone { state: self.tombstone_state(offset), horizon: trace.horizon })
            }
        };
        Some(KeyPlace { key: Some(trace.key.clone()), ..place(self.case, offset, reason) })
    }

    /// `None` where the other key is not this one in another form.
    fn difference_from(&self, other: &Self) -> Option<Difference> {
        let (ours, theirs) = (&self.trace.key, &other.trace.key);
        match other.relation {
            Relation::Lookalike(difference) if self.relation == Relation::Same => Some(difference),
            _ if ours.bytes == theirs.bytes || !ours.form.is_like(theirs.form) => None,
            _ => Some(lookalike::between(
                (&ours.bytes, ours.shown.layers),
                (&theirs.bytes, theirs.shown.layers),
            )),
        }
    }

    fn has_key_of(&self, other: &Self) -> bool {
        other.relation.is_its_key() && self.trace.key.bytes == other.trace.key.bytes
    }

    fn tombstone_state(&self, offset: Offset) -> TombstoneState {
        let horizon = self.trace.horizon;
        let alone = TombstoneGroup {
            count: 1,
            bytes: 0,
            first_offset: offset,
            horizon,
            stampable: true,
            oldest: None,
        };
        self.case.log().tombstone_state(&alone)
    }

    fn why_live(&self, latest: Latest, all: impl Iterator<Item = &'a Self> + Clone) -> Reason {
        let later = |offset: Option<Offset>| offset.filter(|offset| *offset > latest.offset);
        let mut deletes = all
            .clone()
            .filter_map(|other| Some((other, other.trace.tombstone.filter(|_| other.live().is_none())?)));
        if let Some(reason) = self.differs_from_leader(latest, all) {
            reason
        } else if let Some(offset) = later(self.trace.undecided.tombstone) {
            Reason::UndecidedDelete(offset)
        } else if let Some(offset) = later(self.trace.aborted.tombstone) {
            Reason::AbortedDelete(offset)
        } else if latest.kind != ValueKind::Ordinary {
            Reason::FakeTombstone(latest.kind)
        } else if let Some(offset) = self.trace.tombstone {
            Reason::Rewritten(offset)
        } else {
            let missed =
                deletes.find_map(|(other, offset)| match (other.partition(), self.difference_from(other)) {
                    (partition, Some(difference)) => {
                        Some(Reason::DeletedAsLookalike { partition, offset, difference })
                    }
                    (partition, None) => (partition != self.partition() && self.has_key_of(other))
                        .then_some(Reason::DeletedElsewhere { partition, offset }),
                });
            missed.unwrap_or(Reason::NotDeleted)
        }
    }

    /// For a follower that has the key live where its leader does not.
    fn differs_from_leader(&self, latest: Latest, mut all: impl Iterator<Item = &'a Self>) -> Option<Reason> {
        if self.case.is_primary {
            return None;
        }
        let leader = self.case.topic.facts.primary(self.partition())?;
        let theirs = all.find(|other| {
            other.case.is_primary && other.partition() == self.partition() && self.has_key_of(other)
        });
        // The leader was read at another moment, and retention trims each replica on its own.
        let is_comparable = (leader.bounds.log_start..leader.bounds.high_watermark).contains(&latest.offset);
        match theirs.and_then(|theirs| theirs.trace.latest) {
            _ if !is_comparable || !leader.is_complete() => None,
            Some(theirs) if theirs.is_live() => None,
            Some(theirs) if theirs.offset >= self.case.facts.bounds.high_watermark => {
                Some(Reason::ReplicaBehind(theirs.offset))
            }
            _ => Some(Reason::ReplicaDiverged),
        }
    }

    /// Keeps, for each replica and kind of need, the removal that comes last.
    fn note_awaited(
        &self,
        with_tombstones: bool,
        removals: &mut BTreeMap<(usize, bool), Removal>,
        awaited: &mut Awaited,
    ) {
        let trace = self.trace;
        let with_tombstones = with_tombstones && self.relation.is_its_key();
        awaited.write |= self.live().is_some() || trace.undecided.value.is_some();
        awaited.write |= with_tombstones && trace.undecided.tombstone.is_some();
        if self.live().is_some() {
            return;
        }
        let removal =
            |witness, need, is_tombstone| Removal { replica: self.replica, witness, need, is_tombstone };
        let aborted = trace.aborted.value.max(trace.aborted.tombstone.filter(|_| with_tombstones));
        let tombstone = trace.tombstone.filter(|_| with_tombstones).map(|offset| {
            let need =
                Need::of_tombstone(&self.case.log(), offset, trace.horizon, self.tombstone_state(offset));
            removal(offset, need, true)
        });
        let all = [
            trace.superseded.map(|(old, by)| removal(old, Need::Reach(by), false)),
            aborted.map(|offset| removal(offset, Need::Reach(offset), false)),
            tombstone,
        ];
        for removal in all.into_iter().flatten() {
            let kept =
                removals.entry((self.replica, matches!(removal.need, Need::PassAfter(_)))).or_insert(removal);
            if (removal.need, removal.is_tombstone) > (kept.need, kept.is_tombstone) {
                *kept = removal;
            }
        }
    }
}
