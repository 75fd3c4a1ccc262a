//! Eight bytes for each key, from which the keys that may lie in two partitions, or look alike, are found.

use std::collections::HashSet;
use std::io;
use std::sync::Arc;

use crate::keys::KeyIndex;
use crate::keys::decode::Decoder;
use crate::keys::lookalike::Form;
use crate::scan::{
    Budget, Collector, Keyed, Reservation, RunStore, Runs, ScannedRecord, Sorter, StoredKeys, each_repeat,
};

/// Any more repeated fingerprints go into a filter.
const MOST_EXACT: usize = 1 << 12;

pub(crate) struct Fingerprinter<'a> {
    budget: Budget,
    /// Where look-alikes are wanted: the fingerprint of each key's canonical form. Otherwise the index's hashes serve.
    forms: Option<(Arc<Decoder<'a>>, Vec<u64>)>,
    /// The form of each record's key, once the keys have been spilled.
    spilled: Option<Sorter<Keyed<1>>>,
    scratch: Vec<u8>,
}

/// Of one replica's keys.
pub(crate) type Fingerprints = Runs<u64>;

impl<'a> Fingerprinter<'a> {
    /// With a decoder, look-alikes get one fingerprint.
    pub fn new(budget: &Budget, decoder: Option<Arc<Decoder<'a>>>) -> Self {
        Self {
            budget: budget.clone(),
            forms: decoder.map(|decoder| (decoder, Vec::new())),
            spilled: None,
            scratch: Vec::new(),
        }
    }
}

impl Collector for Fingerprinter<'_> {
    /// `None` where they fit neither the budget nor the disk.
    type Output = Option<Fingerprints>;

    #[inline]
    fn record(&mut self, scanned: &ScannedRecord<'_>) {
        let Some(((decoder, forms), key)) = self.forms.as_mut().zip(scanned.record.key) else { return };
        if scanned.replaces.is_some() || !scanned.is_committed_with_key() {
            return;
        }
        let form = Form::of(decoder, key, scanned.record.headers, scanned.hash, &mut self.scratch);
        match &mut self.spilled {
            Some(spilled) => spilled.push(Keyed { hash: scanned.hash, words: [form.group.short()] }),
            None => forms.push(form.group.short()),
        }
    }

    fn bytes(&self) -> usize {
        self.forms.as_ref().map_or(0, |(_, forms)| size_of_val(&forms[..]))
    }

    fn finish(&mut self, index: &KeyIndex) -> Self::Output {
        let store = RunStore::temporary(&self.budget);
        match &self.forms {
            Some((_, forms)) => Sorter::of(&store, forms.iter().copied()).runs().ok(),
            None => Sorter::of(&store, index.iter().map(|(hash, _)| hash.short())).runs().ok(),
        }
    }

    fn allows_spilling(&self) -> bool {
        true
    }

    fn spill(&mut self, index: &KeyIndex, store: &RunStore) {
        self.spilled = self.forms.as_mut().map(|(_, forms)| {
            let keys = index.iter().zip(std::mem::take(forms));
            Sorter::of(store, keys.map(|((hash, _), form)| Keyed { hash, words: [form] }))
        });
    }

    fn finish_spilled(&mut self, keys: &StoredKeys) -> io::Result<Self::Output> {
        let mut prints = Sorter::new(&RunStore::temporary(&self.budget));
        match &mut self.spilled {
            Some(forms) => forms.reduce(|first, _| first, |first| prints.push(first.words[0]))?,
            None => StoredKeys::join(&[keys], |same| prints.push(same[0].1.hash.short()))?,
        }
        prints.runs().map(Some)
    }

    fn merge(whole: &mut Self::Output, share: Self::Output) {
        *whole = whole.take().zip(share).map(|(whole, share)| whole.into_iter().chain(share).collect());
    }
}

/// The fingerprints that occur more than once.
pub(crate) struct Repeated {
    /// For each replica, whether it has one of them.
    pub is_involved: Vec<bool>,
    occurrences: usize,
    all_prints: usize,
    exact: HashSet<u64>,
    /// A bit for each range of fingerprints, where they are too many for the set.
    filter: Vec<u64>,
    memory: Reservation,
}

impl Repeated {
    pub fn among(replicas: &[Fingerprints], budget: &Budget) -> io::Result<Self> {
        let owners = replicas.iter().enumerate().flat_map(|(number, runs)| runs.iter().map(move |_| number));
        let (owners, runs) = (Vec::from_iter(owners), || replicas.iter().flatten().map(Arc::as_ref));
        let mut repeated = Self {
            is_involved: vec![false; replicas.len()],
            occurrences: 0,
            all_prints: runs().map(|run| run.len()).sum(),
            exact: HashSet::new(),
            filter: Vec::new(),
            memory: budget.keep(0),
        };
        each_repeat(runs(), |same| {
            same.iter().for_each(|(run, _)| repeated.is_involved[owners[*run]] = true);
            repeated.occurrences += same.len();
            repeated.add(same[0].1, budget);
        })?;
        Ok(repeated)
    }

    /// True for every repeated fingerprint, and also for some others once the filter is in use.
    #[inline]
    pub fn may_hold(&self, print: u64) -> bool {
        let (word, bit) = self.place_in_filter(print);
        self.filter.get(word).is_some_and(|word| word & bit != 0) || self.exact.contains(&print)
    }

    /// About how many of the replicas' keys pass [`Self::may_hold`].
    pub fn keys(&self) -> usize {
        let set: u64 = self.filter.iter().map(|word| u64::from(word.count_ones())).sum();
        let passing = set as f64 / (64 * self.filter.len().max(1)) as f64;
        self.occurrences + (passing * (self.all_prints - self.occurrences) as f64) as usize
    }

    fn add(&mut self, print: u64, budget: &Budget) {
        if self.exact.len() < MOST_EXACT {
            self.exact.insert(print);
            return;
        }
        if self.filter.is_empty() {
            self.filter = vec![0; self.all_prints.min(budget.key_memory / 8) / size_of::<u64>() + 1];
            self.memory.resize(size_of_val(&self.filter[..]));
        }
        let (word, bit) = self.place_in_filter(print);
        self.filter[word] |= bit;
    }

    #[inline]
    fn place_in_filter(&self, print: u64) -> (usize, u64) {
        (((u128::from(print) * self.filter.len() as u128) >> 64) as usize, 1 << (print % 64))
    }
}
