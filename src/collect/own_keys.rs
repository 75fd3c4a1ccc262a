//! Every key that is certainly a listed id's own, with all that its tombstone needs.

use std::collections::BTreeSet;

use super::listed_keys::ListedKeys;
use crate::Offset;
use crate::kafka::batch;
use crate::keys::{KeyIndex, KeyMap};
use crate::model::{OwnKey, Sightings, TxnState};
use crate::scan::{Collector, ScannedRecord};

/// Confluent's and Apicurio's serializers name a key's schema in the headers that start like this.
const SCHEMA_HEADERS: [&[u8]; 2] = [b"__key_schema_id", b"apicurio.key."];
const BYTES_A_HEADER: usize = 160;

pub(crate) struct OwnKeys<'a> {
    listed: ListedKeys<'a>,
    schema_headers: KeyMap<Vec<(String, Vec<u8>)>>,
}

impl<'a> OwnKeys<'a> {
    pub fn new(listed: ListedKeys<'a>) -> Self {
        Self { listed, schema_headers: KeyMap::default() }
    }
}

impl Collector for OwnKeys<'_> {
    type Output = (Sightings, Vec<OwnKey>);

    #[inline]
    fn record(&mut self, seen: &ScannedRecord<'_>) {
        self.listed.record(seen);
        let has_headers = !seen.record.headers.is_empty() && seen.txn_state == TxnState::Committed;
        if has_headers && seen.record.value.is_some() && self.listed.traces().contains_key(&seen.hash) {
            let names_schema = |name: &[u8]| SCHEMA_HEADERS.iter().any(|start| name.starts_with(start));
            let headers = batch::headers(seen.record.headers).filter(|(name, _)| names_schema(name));
            let headers =
                headers.filter_map(|(name, value)| Some((str::from_utf8(name).ok()?.into(), value?.into())));
            self.schema_headers.insert(seen.hash, headers.collect());
        }
    }

    fn bytes(&self) -> usize {
        self.listed.bytes() + self.schema_headers.len() * BYTES_A_HEADER
    }

    fn finish(&mut self, index: &KeyIndex) -> Self::Output {
        let traces = self.listed.traces().iter();
        let own = traces.filter(|(_, trace)| trace.matches.iter().any(|one| one.relation.is_its_key()));
        let keys = own.map(|(hash, trace)| {
            let aborted = trace.aborted.value.map(|offset| (offset, offset));
            OwnKey {
                key: trace.key.clone(),
                schema_headers: self.schema_headers.get(hash).cloned().unwrap_or_default(),
                live: trace.latest.filter(|latest| latest.is_live()).map(|latest| latest.offset),
                stale: trace.superseded.into_iter().chain(aborted).max_by_key(|(_, reach)| *reach),
            }
        });
        let keys = keys.filter(|key| key.live.is_some() || key.stale.is_some()).collect();
        (self.listed.finish(index), keys)
    }

    fn allows_spilling(&self) -> bool {
        true
    }

    fn merge(whole: &mut Self::Output, share: Self::Output) {
        ListedKeys::merge(&mut whole.0, share.0);
        whole.1.extend(share.1);
    }
}

/// The keys of the records at some offsets.
pub(crate) struct KeysAt {
    pub offsets: BTreeSet<Offset>,
    pub keys: Vec<Vec<u8>>,
}

impl Collector for KeysAt {
    type Output = Vec<Vec<u8>>;

    const INDEXES_KEYS: bool = false;

    fn record(&mut self, seen: &ScannedRecord<'_>) {
        self.keys
            .extend(seen.record.key.filter(|_| self.offsets.contains(&seen.record.offset)).map(Vec::from));
    }

    fn finish(&mut self, _: &KeyIndex) -> Self::Output {
        self.keys.clone()
    }

    fn merge(whole: &mut Self::Output, share: Self::Output) {
        whole.extend(share);
    }
}
