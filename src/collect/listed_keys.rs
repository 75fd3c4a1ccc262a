//! What one replica holds of the listed keys and of their look-alikes.

use crate::input::expect::list::KeyList;
use crate::input::expect::table::KeyMap;
use crate::keys::lookalike::{self, Difference};
use crate::keys::{KeyHash, KeyIndex, Latest, ValueKind};
use crate::scan::{Collector, ScannedRecord, TxnState};
use crate::{Millis, Offset};

/// The listed keys by their look-alike form, so that one lookup finds both kinds of match.
pub(crate) struct Search<'a> {
    pub list: &'a KeyList,
    by_form: KeyMap<Vec<usize>>,
}

/// How a key in the topic relates to a listed one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Match {
    pub listed: usize,
    /// `None` for the very same bytes.
    pub difference: Option<Difference>,
}

impl<'a> Search<'a> {
    pub fn new(list: &'a KeyList) -> Self {
        let (mut by_form, mut scratch) = (KeyMap::<Vec<_>>::default(), Vec::new());
        for listed in 0..list.len() {
            by_form
                .entry(KeyHash::of(lookalike::search_form(list.key(listed), &mut scratch)))
                .or_default()
                .push(listed);
        }
        Self { list, by_form }
    }

    #[inline]
    pub(crate) fn matches(&self, key: &[u8], hash: KeyHash, scratch: &mut Vec<u8>) -> Vec<Match> {
        let form = lookalike::search_form(key, scratch);
        let form = if std::ptr::eq(form, key) { hash } else { KeyHash::of(form) };
        let Some(candidates) = self.by_form.get(&form) else { return Vec::new() };
        let relate = |&listed: &usize| match self.list.key(listed) {
            same if same == key => Some(Match { listed, difference: None }),
            other => lookalike::difference(other, key).map(|how| Match { listed, difference: Some(how) }),
        };
        candidates.iter().filter_map(relate).collect()
    }
}

/// The readable records of one key. Each offset is the last of its kind.
#[derive(Debug, Clone, Default)]
pub(crate) struct Trace {
    pub matches: Vec<Match>,
    /// Among committed records.
    pub latest: Option<Latest>,
    pub horizon: Option<Millis>,
    pub tombstone: Option<Offset>,
    /// A superseded value, and the record that replaced it.
    pub superseded: Option<(Offset, Offset)>,
    pub aborted: Uncommitted,
    pub undecided: Uncommitted,
}

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Uncommitted {
    pub value: Option<Offset>,
    pub tombstone: Option<Offset>,
}

impl Trace {
    fn add(&mut self, seen: &ScannedRecord<'_>) {
        let (offset, kind) = (seen.record.offset, ValueKind::of(seen.record.value));
        let uncommitted = match seen.txn_state {
            TxnState::Aborted => &mut self.aborted,
            TxnState::Undecided => &mut self.undecided,
            TxnState::Committed => {
                if let Some(replaced) =
                    self.latest.replace(Latest { offset, kind }).filter(|was| was.is_live())
                {
                    self.superseded = Some((replaced.offset, offset));
                }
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
}

#[derive(Clone)]
pub(crate) struct ListedKeys<'a> {
    pub(crate) search: &'a Search<'a>,
    pub(crate) traces: KeyMap<Trace>,
    scratch: Vec<u8>,
}

impl<'a> ListedKeys<'a> {
    pub fn new(search: &'a Search<'a>) -> Self {
        Self { search, traces: KeyMap::default(), scratch: Vec::new() }
    }
}

/// It grows with the list and not with the topic, so like the list it is not charged to the budget.
impl Collector for ListedKeys<'_> {
    type Output = Self;

    fn finish(&mut self, _: &KeyIndex) -> Self {
        self.clone()
    }

    fn merge(whole: &mut Self, share: Self) {
        whole.traces.extend(share.traces);
    }

    #[inline]
    fn record(&mut self, seen: &ScannedRecord<'_>) {
        let Some(key) = seen.record.key else { return };
        if let Some(trace) = self.traces.get_mut(&seen.hash) {
            return trace.add(seen);
        }
        // A key that replaces an earlier record has been looked up before.
        if seen.replaces.is_none() {
            let matches = self.search.matches(key, seen.hash, &mut self.scratch);
            if !matches.is_empty() {
                self.traces.entry(seen.hash).or_insert(Trace { matches, ..Trace::default() }).add(seen);
            }
        }
    }
}
