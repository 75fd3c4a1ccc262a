//! What one replica holds of the listed ids: as keys in any form, and where asked in values and headers.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;

use crate::keys::decode::{Decoder, Undecodable};
use crate::keys::lookalike::Form;
use crate::keys::{KeyIndex, KeyMap, Latest, Match, Matcher, Relation, ShownKey, ValueKind};
use crate::model::{Absent, FoundKey, Sightings, Trace, TxnState, Undecoded};
use crate::scan::{Collector, ScannedRecord};

/// The most keys that are kept for one id and one relation in one replica. An id can have a million windows, or be the
/// tenant in every key.
const MOST_KEYS_KEPT: usize = 16;
/// The memory for one trace, with its entry in a map and what its key and matches allocate.
const BYTES_A_TRACE: usize = 2 * size_of::<Trace>() + size_of::<FoundKey>() + 128;

impl Trace {
    fn add(&mut self, seen: &ScannedRecord<'_>, kind: ValueKind) {
        let offset = seen.record.offset;
        let uncommitted = match seen.txn_state {
            TxnState::Aborted => &mut self.aborted,
            TxnState::Undecided => &mut self.undecided,
            TxnState::Committed => {
                // Nothing replaces a record that has no key.
                self.replace_by(seen.record.key.map(|_| offset));
                self.latest = Some(Latest { offset, kind });
                if kind == ValueKind::Tombstone {
                    (self.tombstone, self.horizon) = (Some(offset), seen.horizon);
                }
                return;
            }
        };
        match kind {
            ValueKind::Tombstone => uncommitted.tombstone = Some(offset),
            _ => uncommitted.value = Some(offset),
        }
    }

    fn replace_by(&mut self, offset: Option<crate::Offset>) {
        let replaced = self.latest.take().filter(|was| was.is_live()).map(|was| was.offset);
        self.superseded = replaced.zip(offset).or(self.superseded);
    }
}

#[derive(Clone)]
pub(crate) struct ListedKeys<'a> {
    matcher: Matcher<'a>,
    counts_tombstones: bool,
    traces: KeyMap<Trace>,
    /// By the key of the record whose value or header holds the id.
    mentions: KeyMap<Vec<Trace>>,
    undecoded: Option<Undecoded>,
    bytes: usize,
}

impl<'a> ListedKeys<'a> {
    pub fn new(assertion: &'a Absent, decoder: Arc<Decoder<'a>>) -> Self {
        let (matcher, counts_tombstones) = (Matcher::new(&assertion.list, decoder), assertion.require_absent);
        Self {
            matcher,
            counts_tombstones,
            traces: KeyMap::default(),
            mentions: KeyMap::default(),
            undecoded: None,
            bytes: 0,
        }
    }

    /// For the record that was taken last: how it relates to the first listed id, if it does.
    pub(super) fn relation(&self, seen: &ScannedRecord<'_>) -> Option<(Relation, &Arc<FoundKey>)> {
        let at = Some(seen.record.offset);
        let holds = |trace: &&Trace| {
            [trace.latest.map(|one| one.offset), trace.aborted.value, trace.undecided.value].contains(&at)
        };
        let mentions = self.mentions.get(&seen.hash).into_iter().flatten().filter(holds);
        let traces =
            self.traces.get(&seen.hash).filter(|_| seen.record.key.is_some()).into_iter().chain(mentions);
        traces.map(|trace| (trace.matches[0].relation, &trace.key)).min_by_key(|(relation, _)| *relation)
    }

    /// The keys that have to do with a listed id, however many there are of one.
    pub(super) fn traces(&self) -> &KeyMap<Trace> {
        &self.traces
    }

    #[inline]
    fn key(&mut self, seen: &ScannedRecord<'_>, key: &[u8]) {
        let kind = ValueKind::of(seen.record.value);
        if let Some(trace) = self.traces.get_mut(&seen.hash) {
            return trace.add(seen, kind);
        }
        // A key that replaces a value has been looked up before. A tombstone may have lacked the schema's header.
        if seen.replaces.is_some_and(Latest::is_live) {
            return;
        }
        if let Err(why) = self.matcher.key(key, seen.record.headers, seen.hash)
            && (kind != ValueKind::Tombstone || self.counts_tombstones)
        {
            self.note_undecoded(seen, why, false);
        }
        if !self.matcher.matches.is_empty() {
            let trace = self.new_trace(seen, self.matcher.matches.clone());
            self.traces.entry(seen.hash).or_insert(trace).add(seen, kind);
        }
    }

    fn value_and_headers(&mut self, seen: &ScannedRecord<'_>) {
        if let Err(why) = self.matcher.value_and_headers(seen.record) {
            self.note_undecoded(seen, why, true);
        }
        let mut found = std::mem::take(&mut self.matcher.matches);
        // An id's own record is reported as such, whatever its value holds.
        if let Some(trace) = self.traces.get(&seen.hash).filter(|_| seen.record.value.is_some()) {
            found.retain(|one| {
                !trace.matches.iter().any(|own| own.listed == one.listed && own.relation.is_its_key())
            });
        }
        for trace in self.mentions.get_mut(&seen.hash).into_iter().flatten() {
            match found.iter().position(|one| *one == trace.matches[0]) {
                Some(at) => {
                    found.swap_remove(at);
                    trace.add(seen, ValueKind::Ordinary);
                }
                None if seen.txn_state == TxnState::Committed && seen.record.key.is_some() => {
                    trace.replace_by(Some(seen.record.offset))
                }
                None => {}
            }
        }
        for one in found {
            let mut trace = self.new_trace(seen, vec![one]);
            trace.add(seen, ValueKind::Ordinary);
            self.mentions.entry(seen.hash).or_default().push(trace);
        }
    }

    #[cold]
    fn new_trace(&mut self, seen: &ScannedRecord<'_>, matches: Vec<Match>) -> Trace {
        let key = seen.record.key.map(|key| FoundKey::of(&self.matcher.decoder, key, seen.record.headers));
        self.bytes += BYTES_A_TRACE + seen.record.key.map_or(0, <[u8]>::len) + size_of_val(&matches[..]);
        Trace { matches, key: Arc::new(key.unwrap_or_default()), ..Trace::default() }
    }

    #[cold]
    fn note_undecoded(&mut self, seen: &ScannedRecord<'_>, why: Undecodable, is_value: bool) {
        self.undecoded.get_or_insert(Undecoded { offset: seen.record.offset, why, is_value });
    }
}

impl FoundKey {
    pub fn of(decoder: &Decoder<'_>, key: &[u8], headers: &[u8]) -> Self {
        let form = Form::of(decoder, key, headers, crate::keys::KeyHash::of(key), &mut Vec::new());
        Self { bytes: key.to_vec(), shown: ShownKey::of(decoder, key, headers), form }
    }
}

impl Collector for ListedKeys<'_> {
    type Output = Sightings;

    #[inline]
    fn record(&mut self, seen: &ScannedRecord<'_>) {
        if let Some(key) = seen.record.key {
            self.key(seen, key);
        }
        if self.matcher.list.matching.in_values || self.matcher.list.matching.in_headers {
            self.value_and_headers(seen);
        }
    }

    fn bytes(&self) -> usize {
        self.bytes
    }

    fn finish(&mut self, _: &KeyIndex) -> Sightings {
        let traces = worst(self.traces.values().chain(self.mentions.values().flatten()).collect());
        Sightings { traces, whole_keys: self.matcher.whole_keys.clone(), undecoded: self.undecoded.clone() }
    }

    fn allows_spilling(&self) -> bool {
        true
    }

    fn merge(whole: &mut Sightings, share: Sightings) {
        whole.traces = worst(whole.traces.iter().chain(&share.traces).collect());
        whole.whole_keys.merge(&share.whole_keys);
        whole.undecoded =
            whole.undecoded.take().into_iter().chain(share.undecoded).min_by_key(|one| one.offset);
    }
}

/// Keeps at most [`MOST_KEYS_KEPT`] traces for each id and relation. It prefers the traces that decide the id's status,
/// and among those the ones whose records the cleaner removes last.
fn worst(mut traces: Vec<&Trace>) -> Vec<Trace> {
    traces.sort_unstable_by_key(|trace| {
        let live = trace.latest.filter(|latest| latest.is_live()).map(|latest| latest.offset);
        let replaced = trace.superseded.map(|(_, by)| by).max(trace.aborted.value);
        Reverse((live, trace.undecided.value, replaced, trace.tombstone))
    });
    let mut kept = HashMap::<_, usize>::new();
    let mut has_room = |one: &&Match| {
        let count = kept.entry((one.listed, std::mem::discriminant(&one.relation))).or_default();
        *count += 1;
        *count <= MOST_KEYS_KEPT
    };
    let kept = traces.into_iter().map(|trace| Trace {
        matches: trace.matches.iter().filter(&mut has_room).copied().collect(),
        ..trace.clone()
    });
    kept.filter(|trace| !trace.matches.is_empty()).collect()
}
