//! Eight bytes for each key, from which the keys that may lie in two partitions, or look alike, are found.

use std::sync::Arc;

use crate::keys::KeyIndex;
use crate::keys::decode::Decoder;
use crate::keys::lookalike::Form;
use crate::model::TxnState;
use crate::scan::{Budget, Collector, Reservation, ScannedRecord};

const SHARDS: usize = 256;

pub(crate) struct Fingerprinter<'a> {
    budget: Budget,
    /// With look-alikes: the fingerprint of each key's canonical form. Otherwise the index has them all.
    forms: Option<(Arc<Decoder<'a>>, Vec<u64>)>,
    scratch: Vec<u8>,
}

/// Of one share of one replica's keys, in the order of [`shard`].
pub(crate) struct Fingerprints {
    pub prints: Vec<u64>,
    _memory: Reservation,
}

impl<'a> Fingerprinter<'a> {
    /// With a decoder, look-alikes get one fingerprint.
    pub fn new(budget: &Budget, decoder: Option<Arc<Decoder<'a>>>) -> Self {
        Self {
            budget: budget.clone(),
            forms: decoder.map(|decoder| (decoder, Vec::new())),
            scratch: Vec::new(),
        }
    }
}

impl Collector for Fingerprinter<'_> {
    /// `None` where they do not fit the budget.
    type Output = Option<Vec<Fingerprints>>;

    #[inline]
    fn record(&mut self, scanned: &ScannedRecord<'_>) {
        let is_new_key = scanned.replaces.is_none() && scanned.txn_state == TxnState::Committed;
        if let Some(((decoder, forms), key)) =
            self.forms.as_mut().filter(|_| is_new_key).zip(scanned.record.key)
        {
            forms.push(
                Form::of(decoder, key, scanned.record.headers, scanned.hash, &mut self.scratch).group.short(),
            );
        }
    }

    fn bytes(&self) -> usize {
        self.forms.as_ref().map_or(0, |(_, forms)| size_of_val(&forms[..]))
    }

    fn finish(&mut self, index: &KeyIndex) -> Self::Output {
        let memory = self.budget.try_keep(index.len() * size_of::<u64>())?;
        let prints = match &self.forms {
            Some((_, forms)) => by_shard(|| forms.iter().copied()),
            None => by_shard(|| index.iter().map(|(hash, _)| hash.short())),
        };
        Some(vec![Fingerprints { prints, _memory: memory }])
    }

    fn merge(whole: &mut Self::Output, share: Self::Output) {
        *whole = whole.take().zip(share).map(|(whole, share)| whole.into_iter().chain(share).collect());
    }
}

/// Every occurrence of the fingerprints that occur more than once, sorted. It sorts one shard at a time, which
/// fits the processor's cache.
pub(crate) fn repeated<'a>(all: impl Iterator<Item = &'a Fingerprints>) -> Vec<u64> {
    let mut runs: Vec<_> = all.map(|run| &run.prints[..]).collect();
    let (mut repeated, mut prints) = (Vec::new(), Vec::new());
    while let Some(next) = runs.iter().filter_map(|run| run.first().map(|print| shard(*print))).min() {
        prints.clear();
        for run in &mut runs {
            let (ours, rest) = run.split_at(run.partition_point(|print| shard(*print) == next));
            prints.extend_from_slice(ours);
            *run = rest;
        }
        prints.sort_unstable();
        repeated.extend(prints.chunk_by(|a, b| a == b).filter(|same| same.len() > 1).flatten());
    }
    repeated
}

fn shard(print: u64) -> usize {
    (print >> (64 - SHARDS.ilog2())) as usize
}

/// A counting sort, which goes over the fingerprints twice.
fn by_shard<I: Iterator<Item = u64>>(prints: impl Fn() -> I) -> Vec<u64> {
    let (mut next, mut total) = ([0; SHARDS], 0);
    prints().for_each(|print| next[shard(print)] += 1);
    for place in &mut next {
        (*place, total) = (total, total + *place);
    }
    let mut sorted = vec![0; total];
    prints().for_each(|print| {
        sorted[next[shard(print)]] = print;
        next[shard(print)] += 1;
    });
    sorted
}
