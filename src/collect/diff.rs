//! The observed latest record of each key against the expected one, both ways.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use super::expected_keys::{Identifier, Identity};
use super::named_keys::{self, Found, NamedKey, NamedKeys};
use super::observed_keys::{ObservedKey, ObservedKeys};
use super::row_tally::RowTally;
use super::rows::RowComparer;
use crate::Offset;
use crate::input::expect::Expect;
use crate::input::expect::state::{ExpectedState, Fingerprint};
use crate::keys::decode::{Data, Decoder};
use crate::keys::{KeyHash, KeyIndex, Match, WholeKeys};
use crate::model::{Diff, Doubt, Mismatch, Mismatches, Place, SAMPLE, Undecoded};
use crate::scan::{Budget, Collector, Reservation, RunStore, ScanError, ScannedRecord, Sorter, StoredKeys};

/// How many keys ahead a lookup is announced, so that its cache miss overlaps with others.
const LOOKAHEAD: usize = 16;
/// For a live key outside the file: its entry in a list that doubles, and again while all are sorted.
const BYTES_AN_UNLISTED_KEY: usize = 2 * size_of::<(KeyHash, Offset)>() + size_of::<(KeyHash, Place)>();

/// For each distinct state of a row, with the names of a few fields.
const BYTES_A_ROW_STATE: usize = 512;

/// What one partition holds, in terms of the expectation.
#[derive(Debug, Default)]
pub(crate) struct PartitionState {
    pub partition: i32,
    named: NamedKeys,
    unlisted: Vec<(KeyHash, Offset)>,
    most_unlisted: usize,
    /// Unlisted keys for which there was no room.
    only_counted: u64,
    undecoded: Option<Undecoded>,
    /// For each deleted key of the file, the surest live key that may be it.
    doubts: BTreeMap<usize, (Match, Offset)>,
    whole_keys: WholeKeys,
    rows: RowTally,
    memory: Vec<Reservation>,
}

/// Compares one replica with the expected state.
#[derive(Clone)]
pub(crate) struct Comparer<'a> {
    expected: &'a ExpectedState,
    subset: bool,
    partition: i32,
    budget: Budget,
    keys: ObservedKeys,
    identifier: Identifier<'a>,
    scratch: Vec<u8>,
    /// Where records are rows of a table.
    rows: Option<RowComparer<'a>>,
}

impl<'a> Comparer<'a> {
    pub fn new(expect: &'a Expect, decoder: Arc<Decoder<'a>>, partition: i32, budget: &Budget) -> Self {
        let (expected, subset, budget) = (&expect.state, expect.subset, budget.clone());
        let rows = expected.compared.is_by_row().then(|| RowComparer::new(expected, Arc::clone(&decoder)));
        let identifier = Identifier::new(expected, subset, decoder);
        let (keys, scratch) = Default::default();
        Self { expected, subset, partition, budget, keys, identifier, scratch, rows }
    }

    /// The key's number in the expected state.
    fn number_in_state(&self, key: &ObservedKey) -> Option<usize> {
        match key.identity {
            Some(Identity::Expected(number)) => Some(number),
            _ => self.expected.find(key.hash),
        }
    }

    /// Gives the key its value and row. A row that agrees gets the expected fingerprint, and a delete event counts as a
    /// tombstone. With `--json-values`, a value that is not the expected one as it stands is decoded first.
    #[inline]
    fn read_value(&mut self, key: &mut ObservedKey, value: &[u8], headers: &[u8]) {
        let rules = self.expected.rules;
        let number = self.needs_expected().then(|| self.number_in_state(key)).flatten();
        let expected = number.map(|number| self.expected.write(number).value);
        if let Some(rows) = &mut self.rows {
            let place = *key.row.insert(rows.state(value, headers, number));
            let state = &rows.states[place as usize];
            let agreeing = expected.flatten().filter(|_| state.differing.is_empty());
            key.value = (!state.is_delete_event).then_some(agreeing.unwrap_or(Fingerprint::OTHER));
            return;
        }
        key.value = Some(rules.fingerprint(value, &mut self.scratch));
        if expected.is_some_and(|expected| expected != key.value) {
            key.value = match self.identifier.decoder.value(value, headers).map(|decoded| decoded.data) {
                Ok(Data::Text(text)) => Some(rules.fingerprint(text.as_bytes(), &mut self.scratch)),
                Ok(data) => Some(rules.fingerprint(data.to_string().as_bytes(), &mut self.scratch)),
                Err(_) => key.value,
            };
        }
    }

    /// Whether a value is read in the light of the expected one.
    fn needs_expected(&self) -> bool {
        self.rows.is_some() || self.expected.rules.as_json
    }

    fn start_state(&self, keys: usize) -> (PartitionState, Sorter<NamedKey>) {
        let memory = self.budget.keep(self.budget.room_to_keep().min(keys * BYTES_AN_UNLISTED_KEY));
        let mut state = PartitionState::new(self.partition, memory.amount());
        state.rows.seen = self.rows.as_ref().map(|rows| rows.seen.clone()).unwrap_or_default();
        state.whole_keys = self.identifier.whole_keys();
        state.memory.push(memory);
        (state, Sorter::new(&self.expected.store(&self.budget)))
    }

    #[inline]
    fn judge(&self, state: &mut PartitionState, named: &mut Sorter<NamedKey>, key: ObservedKey) {
        let (number, offset) = (self.number_in_state(&key), key.offset);
        match key.identity.filter(|_| key.value.is_some()) {
            Some(Identity::Like(like)) => state.doubt(like, offset),
            Some(Identity::Undecoded) if state.undecoded.is_none() => {
                let why = self.identifier.first_failure.clone();
                state.undecoded = why.map(|why| Undecoded { offset, why, is_value: false });
            }
            _ => {}
        }
        match number {
            Some(number) => named.push(NamedKey::new(self.expected, number, offset, key.value)),
            None if self.subset || key.value.is_none() => {}
            None => state.add_unlisted(key.hash, offset),
        }
        let rows = self.rows.as_ref().filter(|_| number.is_some() || !self.subset);
        let Some((rows, row)) = rows.zip(key.row) else { return };
        let (row, tally) = (&rows.states[row as usize], &mut state.rows);
        tally.add(self.expected, row, number, Place { partition: self.partition, offset });
        if row.is_undecoded && tally.facts.undecoded == 1 {
            let undecoded = rows.last_failure.clone().map(|why| Undecoded { offset, why, is_value: true });
            tally.note_undecoded(self.partition, undecoded);
        }
    }
}

impl Collector for Comparer<'_> {
    type Output = PartitionState;

    #[inline]
    fn record(&mut self, scanned: &ScannedRecord<'_>) {
        if !scanned.is_committed_with_key() {
            return;
        }
        let identity = match self.keys.number_of(scanned) {
            Some(number) => self.needs_expected().then(|| self.keys.identity(number)).flatten(),
            None => self.identifier.identify(scanned),
        };
        let record = scanned.record;
        let mut key =
            ObservedKey { hash: scanned.hash, identity, offset: record.offset, value: None, row: None };
        if let Some(value) = record.value {
            self.read_value(&mut key, value, record.headers);
        }
        self.keys.add(scanned, key);
    }

    fn bytes(&self) -> usize {
        self.keys.bytes() + self.rows.as_ref().map_or(0, |rows| rows.states.len() * BYTES_A_ROW_STATE)
    }

    fn finish(&mut self, index: &KeyIndex) -> PartitionState {
        let (mut state, mut named) = self.start_state(index.len());
        let mut ahead = index.iter().skip(LOOKAHEAD);
        for key in self.keys.in_memory(index) {
            if let Some((next, _)) = ahead.next() {
                self.expected.prefetch(next);
            }
            self.judge(&mut state, &mut named, key);
        }
        state.finish(named)
    }

    fn allows_spilling(&self) -> bool {
        true
    }

    fn spill(&mut self, index: &KeyIndex, store: &RunStore) {
        self.keys.spill(index, store);
    }

    fn finish_spilled(&mut self, stored: &StoredKeys) -> io::Result<PartitionState> {
        let (mut state, mut named) = self.start_state(stored.entries());
        let mut keys = std::mem::take(&mut self.keys);
        let judged = keys.each_spilled(|key| self.judge(&mut state, &mut named, key));
        self.keys = keys;
        judged.map(|()| state.finish(named))
    }

    fn merge(whole: &mut PartitionState, share: PartitionState) {
        whole.named.merge(share.named);
        whole.unlisted.extend(share.unlisted);
        whole.only_counted += share.only_counted;
        whole.memory.extend(share.memory);
        whole.undecoded = whole.undecoded.take().or(share.undecoded);
        whole.whole_keys.merge(&share.whole_keys);
        whole.rows.merge(&share.rows);
        share.doubts.into_values().for_each(|(like, offset)| whole.doubt(like, offset));
    }
}

impl PartitionState {
    /// `memory` is for live keys outside the file, of which the wrong topic has any number.
    fn new(partition: i32, memory: usize) -> Self {
        Self { partition, most_unlisted: (memory / BYTES_AN_UNLISTED_KEY).max(SAMPLE), ..Self::default() }
    }

    fn finish(mut self, named: Sorter<NamedKey>) -> Self {
        self.named = NamedKeys::of(named);
        self.memory[0].resize(self.unlisted.len() * BYTES_AN_UNLISTED_KEY);
        self
    }

    fn doubt(&mut self, like: Match, offset: Offset) {
        let known = self.doubts.entry(like.listed).or_insert((like, offset));
        if like.relation < known.0.relation {
            *known = (like, offset);
        }
    }

    fn add_unlisted(&mut self, hash: KeyHash, offset: Offset) {
        match self.unlisted.len() < self.most_unlisted {
            true => self.unlisted.push((hash, offset)),
            false => self.only_counted += 1,
        }
    }
}

impl Mismatches {
    /// Counts a mismatch. The sample keeps the keys that the file names first, and `ranks` holds the sample's ranks.
    fn add(&mut self, ranks: &mut Vec<u64>, rank: u64, mismatch: impl FnOnce() -> Mismatch) {
        self.count += 1;
        let at = ranks.partition_point(|earlier| *earlier < rank);
        if at < SAMPLE {
            ranks.insert(at, rank);
            self.sample.insert(at, mismatch());
            ranks.truncate(SAMPLE);
            self.sample.truncate(SAMPLE);
        }
    }
}

impl Diff {
    pub fn new(expected: &ExpectedState, partitions: &[&PartitionState]) -> Result<Self, ScanError> {
        let mut diff = Self::default();
        let live_rows = diff.compare_named(expected, partitions)?;
        diff.add_unlisted(partitions);
        diff.add_doubts(expected, partitions);
        if expected.compared.is_by_row() {
            diff.add_rows(expected, partitions, live_rows);
        }
        expected.failure().map_or(Ok(diff), |failure| Err(failure.clone()))
    }

    fn add_rows(&mut self, expected: &ExpectedState, partitions: &[&PartitionState], live: Vec<usize>) {
        let mut tally = RowTally::default();
        partitions.iter().for_each(|state| tally.merge(&state.rows));
        self.matched = self.matched.saturating_sub(tally.not_matched);
        self.unexpected.count += tally.facts.delete_events.count;
        self.rows = Some(tally.finish(expected, live.into_iter()));
    }

    fn add_doubts(&mut self, expected: &ExpectedState, partitions: &[&PartitionState]) {
        self.undecoded =
            partitions.iter().find_map(|state| Some((state.partition, state.undecoded.clone()?)));
        let mut whole_keys = WholeKeys::default();
        partitions.iter().for_each(|state| whole_keys.merge(&state.whole_keys));
        let placed = partitions.iter().flat_map(|state| {
            state
                .doubts
                .values()
                .map(|(like, offset)| (*like, Place { partition: state.partition, offset: *offset }))
        });
        let mut all: Vec<_> = placed.collect();
        all.sort_by_key(|(like, _)| (like.listed, like.relation));
        all.dedup_by_key(|(like, _)| like.listed);
        let doubt = |(Match { listed, relation }, place)| Doubt {
            key: expected.deleted().key(listed).to_vec(),
            relation,
            place,
            is_beside_whole_keys: relation.is_part()
                && whole_keys.are_like(expected.deleted(), Match { listed, relation }),
        };
        self.doubts = all.into_iter().map(doubt).collect();
    }

    /// Counts each key of the file as matched or as a mismatch. Where values are compared field by field, it also gives
    /// the numbers of the file's keys that are live in the topic.
    fn compare_named(
        &mut self,
        expected: &ExpectedState,
        partitions: &[&PartitionState],
    ) -> Result<Vec<usize>, ScanError> {
        let (mut ranks, mut live_rows) = (<[Vec<u64>; 4]>::default(), Vec::new());
        let by_partition = Vec::from_iter(partitions.iter().map(|state| (state.partition, &state.named)));
        named_keys::join(expected.len(), &by_partition, |number, latest| {
            let live = || latest.iter().filter(|(_, found)| *found != Found::Tombstone);
            if expected.compared.is_by_field() {
                live_rows.extend(live().map(|_| number));
            }
            let write = expected.write(number);
            let (kind, ranks) = match (write.value, live().count(), live().next()) {
                (None, 0, _) | (Some(_), 1, Some((_, Found::Expected))) => return self.matched += 1,
                (None, ..) => (&mut self.unexpected, &mut ranks[0]),
                (Some(_), 0, _) => (&mut self.missing, &mut ranks[1]),
                (Some(_), 1, _) => (&mut self.wrong, &mut ranks[2]),
                (Some(_), ..) => (&mut self.split, &mut ranks[3]),
            };
            kind.add(ranks, write.rank, || {
                let shown: Vec<_> =
                    if live().next().is_some() { live().collect() } else { latest.iter().collect() };
                let places = shown.into_iter().map(|(place, _)| *place).collect();
                Mismatch { number: Some(number), places, ..Mismatch::default() }
            });
        })?;
        Ok(live_rows)
    }

    fn add_unlisted(&mut self, partitions: &[&PartitionState]) {
        let placed = |state: &'_ PartitionState, &(hash, offset): &(KeyHash, Offset)| {
            (hash, Place { partition: state.partition, offset })
        };
        let mut all: Vec<_> = partitions
            .iter()
            .flat_map(|state| state.unlisted.iter().map(|live| placed(state, live)))
            .collect();
        all.sort_unstable();
        let only_counted: u64 = partitions.iter().map(|state| state.only_counted).sum();
        self.unexpected.count += only_counted;
        self.may_count_twice =
            only_counted > 0 && partitions.iter().filter(|state| !state.unlisted.is_empty()).count() > 1;
        let room = SAMPLE - self.unexpected.sample.len();
        let mut first: Vec<&[(KeyHash, Place)]> = Vec::new();
        for places in all.chunk_by(|a, b| a.0 == b.0) {
            self.unexpected.count += 1;
            first.insert(first.partition_point(|earlier| earlier[0].1 < places[0].1), places);
            first.truncate(room);
        }
        let mismatch = |live: &[(KeyHash, Place)]| Mismatch {
            places: live.iter().map(|l| l.1).collect(),
            ..Mismatch::default()
        };
        self.unexpected.sample.extend(first.into_iter().map(mismatch));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::input::expect::state::ValueRules;
    use crate::model::{Diff, Mismatch, Mismatches, Place};

    type Write = (&'static str, Option<&'static str>);

    fn diff(writes: &[Write], partitions: &[&[Write]], as_json: bool, subset: bool) -> Diff {
        let rules = ValueRules { as_json, keep: false };
        let writes = writes.iter().map(|(key, value)| (key.as_bytes(), value.map(str::as_bytes)));
        let expect = Expect { state: ExpectedState::of("writes", writes, rules).unwrap(), subset };
        let comparer = Comparer::new(&expect, Decoder::of_bytes("t").into(), 0, &Budget::default());
        let expected = &expect.state;
        let mut states = Vec::new();
        for (partition, latest) in (0..).zip(partitions) {
            let mut state = PartitionState::new(partition, usize::MAX);
            let mut named = Sorter::new(&expected.store(&Budget::default()));
            for (offset, (key, value)) in (0..).zip(*latest) {
                let value = value.map(|value| rules.fingerprint(value.as_bytes(), &mut Vec::new()));
                let key = ObservedKey {
                    hash: KeyHash::of(key.as_bytes()),
                    identity: None,
                    offset,
                    value,
                    row: None,
                };
                comparer.judge(&mut state, &mut named, key);
            }
            states.push(PartitionState { named: NamedKeys::of(named), ..state });
        }
        Diff::new(expected, &states.iter().collect::<Vec<_>>()).unwrap()
    }

    fn counts(diff: &Diff) -> [u64; 5] {
        [diff.matched, diff.missing.count, diff.unexpected.count, diff.wrong.count, diff.split.count]
    }

    fn at(key: Option<usize>, places: &[(i32, Offset)]) -> Mismatch {
        Mismatch {
            number: key,
            places: places.iter().map(|&(partition, offset)| Place { partition, offset }).collect(),
            ..Mismatch::default()
        }
    }

    #[test]
    fn a_later_write_replaces_an_earlier_one() {
        let writes = [("a", Some("1")), ("b", Some("1")), ("a", Some("2")), ("b", None)];
        assert_eq!(
            counts(&diff(&writes, &[&[("a", Some("2")), ("b", None)]], false, false)),
            [2, 0, 0, 0, 0]
        );
        assert_eq!(counts(&diff(&writes, &[&[("a", Some("1"))]], false, false)), [1, 0, 0, 1, 0]);
    }

    #[test]
    fn null_and_empty_stay_apart() {
        let found = diff(&[("a", Some("")), ("b", None)], &[&[("a", None), ("b", Some(""))]], false, false);
        assert_eq!(found.missing.sample, [at(Some(0), &[(0, 0)])]);
        assert_eq!(found.unexpected.sample, [at(Some(1), &[(0, 1)])]);
    }

    #[test]
    fn a_key_live_in_two_partitions_is_never_resolved() {
        let twice: &[Write] = &[("a", Some("1")), ("stray", Some("1"))];
        let found = diff(&[("a", Some("1"))], &[twice, twice], false, false);
        assert_eq!(counts(&found), [0, 0, 1, 0, 1]);
        assert_eq!(found.split.sample, [at(Some(0), &[(0, 0), (1, 0)])]);
        assert_eq!(found.unexpected.sample, [at(None, &[(0, 1), (1, 1)])]);
    }

    #[test]
    fn a_subset_lets_other_keys_be_but_not_deleted_ones() {
        let found =
            diff(&[("a", None)], &[&[("a", Some("1")), ("b", Some("1"))], &[("a", None)]], false, true);
        assert_eq!(found.unexpected, Mismatches { count: 1, sample: vec![at(Some(0), &[(0, 0)])] });
    }

    #[test]
    fn json_values_ignore_layout_only_when_asked() {
        let writes = [("a", Some(r#"{"x":1,"y":2}"#)), ("b", Some("paid")), ("c", Some("free"))];
        let topic: &[Write] =
            &[("a", Some(r#"{"y": 2, "x": 1.0}"#)), ("b", Some("paid")), ("c", Some(r#""free""#))];
        assert_eq!(counts(&diff(&writes, &[topic], true, false)), [2, 0, 0, 1, 0]);
        assert_eq!(counts(&diff(&writes, &[topic], false, false)), [1, 0, 0, 2, 0]);
    }

    #[test]
    fn counts_are_exact_beyond_the_sample() {
        let strays: Vec<Write> = (0..50).map(|i| (&*format!("k{i}").leak(), Some("v"))).collect();
        let found = diff(&[("a", None)], &[&strays], false, false).unexpected;
        assert_eq!(found.count, 50);
        assert_eq!(found.sample, (0..10).map(|offset| at(None, &[(0, offset)])).collect::<Vec<_>>());
    }
}
