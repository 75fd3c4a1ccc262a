//! Eight bytes for each key, from which the keys that may lie in two partitions, or look alike, are found.

use std::io;
use std::sync::Arc;

use crate::keys::KeyIndex;
use crate::keys::decode::Decoder;
use crate::keys::lookalike::Form;
use crate::model::TxnState;
use crate::scan::{Budget, Collector, Merge, Run, RunStore, ScannedRecord, StoredKeys};

/// How many are sorted together. They come out of a thread's buffers.
const PRINTS_A_RUN: usize = 1 << 19;

pub(crate) struct Fingerprinter<'a> {
    budget: Budget,
    /// With look-alikes: the fingerprint of each key's canonical form. Otherwise the index has them all.
    forms: Option<(Arc<Decoder<'a>>, Vec<u64>)>,
    scratch: Vec<u8>,
}

/// Of one replica's keys.
pub(crate) type Fingerprints = Vec<Run<u64>>;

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
    /// `None` where they fit neither the budget nor the disk.
    type Output = Option<Fingerprints>;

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
        let store = RunStore::temporary(&self.budget);
        match &self.forms {
            Some((_, forms)) => in_runs(&store, forms.iter().copied()).ok(),
            None => in_runs(&store, index.iter().map(|(hash, _)| hash.short())).ok(),
        }
    }

    fn allows_spilling(&self) -> bool {
        self.forms.is_none()
    }

    fn finish_spilled(&mut self, keys: &StoredKeys) -> io::Result<Self::Output> {
        let (mut writer, mut written) = (RunStore::temporary(&self.budget).writer(keys.entries())?, Ok(()));
        StoredKeys::join(&[keys], |same| {
            if written.is_ok() {
                written = writer.push(&same[0].1.hash.short());
            }
        })?;
        Ok(Some(vec![written.and_then(|()| writer.finish())?]))
    }

    fn merge(whole: &mut Self::Output, share: Self::Output) {
        *whole = whole.take().zip(share).map(|(whole, share)| whole.into_iter().chain(share).collect());
    }
}

fn in_runs(store: &RunStore, mut prints: impl Iterator<Item = u64>) -> io::Result<Fingerprints> {
    let (mut runs, mut lot) = (Vec::new(), Vec::new());
    loop {
        lot.extend(prints.by_ref().take(PRINTS_A_RUN));
        if lot.is_empty() {
            return Ok(runs);
        }
        lot.sort_unstable();
        let mut writer = store.writer(lot.len())?;
        lot.drain(..).try_for_each(|print| writer.push(&print))?;
        runs.push(writer.finish()?);
    }
}

pub(crate) struct Repeated {
    /// Every occurrence of the fingerprints that occur more than once, sorted. `None` where they are too many to hold.
    pub prints: Option<Vec<u64>>,
    /// For each replica, whether it has one of them.
    pub is_involved: Vec<bool>,
}

pub(crate) fn repeated(replicas: &[Fingerprints], most: usize) -> io::Result<Repeated> {
    let owners: Vec<_> =
        replicas.iter().enumerate().flat_map(|(number, runs)| runs.iter().map(move |_| number)).collect();
    let mut repeated = Repeated { prints: Some(Vec::new()), is_involved: vec![false; replicas.len()] };
    Merge::new(replicas.iter().flatten())?.join(|same| {
        for (run, print) in same.iter().filter(|_| same.len() > 1) {
            repeated.is_involved[owners[*run]] = true;
            repeated.prints.take_if(|prints| prints.len() >= most);
            repeated.prints.iter_mut().for_each(|prints| prints.push(*print));
        }
    })?;
    Ok(repeated)
}
