//! Takes any number of items in any order, and holds only a few megabytes of them at a time.

use std::io;
use std::sync::Arc;

use super::{Merge, Run, RunItem, RunStore};

/// What is sorted together. It comes out of a thread's buffers.
const LOT_BYTES: usize = 4 << 20;
/// This many runs of one size are merged into one, so that a merge needs few buffers and open files.
const RUNS_A_MERGE: usize = 512;
/// The runs that a sorter hands out are merged with those of many others.
const MOST_RUNS_HANDED_OUT: usize = 128;

/// Oldest first.
pub(crate) type Runs<T> = Vec<Arc<Run<T>>>;

/// Items with one hash keep the order in which they came. Its clones share their runs.
#[derive(Debug, Clone)]
pub(crate) struct Sorter<T> {
    store: RunStore,
    lot: Vec<T>,
    /// Each with the number of merges that its items have been through.
    runs: Vec<(u32, Arc<Run<T>>)>,
    /// It is reported at the end, since a collector cannot fail in between.
    failure: Option<Arc<io::Error>>,
}

impl<T: RunItem> Sorter<T> {
    const ITEMS_A_LOT: usize = LOT_BYTES / (size_of::<T>() + size_of::<u64>());

    pub fn new(store: &RunStore) -> Self {
        Self { store: store.clone(), lot: Vec::new(), runs: Vec::new(), failure: None }
    }

    pub fn of(store: &RunStore, items: impl IntoIterator<Item = T>) -> Self {
        let mut sorter = Self::new(store);
        items.into_iter().for_each(|item| sorter.push(item));
        sorter
    }

    #[inline]
    pub fn push(&mut self, item: T) {
        self.lot.push(item);
        if self.lot.len() == Self::ITEMS_A_LOT {
            self.end_lot();
        }
    }

    pub fn store(&self) -> &RunStore {
        &self.store
    }

    /// Of all items so far. More may follow.
    pub fn runs(&mut self) -> io::Result<Runs<T>> {
        self.end_lot();
        if self.runs.len() > MOST_RUNS_HANDED_OUT {
            let merged = self.merge_from(MOST_RUNS_HANDED_OUT - 1);
            self.note(merged);
        }
        self.all_runs()
    }

    fn all_runs(&mut self) -> io::Result<Runs<T>> {
        self.end_lot();
        self.lot = Vec::new();
        match &self.failure {
            Some(failure) => Err(io::Error::new(failure.kind(), Arc::clone(failure))),
            None => Ok(self.runs.iter().map(|(_, run)| Arc::clone(run)).collect()),
        }
    }

    /// Visits each hash once, with what `combine` makes of its items from the first to the last.
    pub fn reduce(&mut self, mut combine: impl FnMut(T, T) -> T, mut visit: impl FnMut(T)) -> io::Result<()> {
        let runs = self.all_runs()?;
        let mut merge = Merge::new(runs.iter().map(Arc::as_ref))?;
        while let Some((_, mut item)) = merge.next_item()? {
            let order = item.order();
            while let Some((_, later)) = merge.next_of(order)? {
                item = combine(item, later);
            }
            visit(item);
        }
        Ok(())
    }

    /// One run with each hash once, as [`Self::reduce`] gives them.
    pub fn into_run(self, combine: impl FnMut(T, T) -> T) -> io::Result<Run<T>> {
        let store = self.store.clone();
        self.into_run_of(&store, combine, |item| item)
    }

    /// The same, of what `convert` makes of each. That must keep the order.
    pub fn into_run_of<U: RunItem>(
        mut self,
        store: &RunStore,
        combine: impl FnMut(T, T) -> T,
        mut convert: impl FnMut(T) -> U,
    ) -> io::Result<Run<U>> {
        let most = self.all_runs()?.iter().map(|run| run.len()).sum();
        let (mut writer, mut written) = (store.writer(most)?, Ok(()));
        self.reduce(combine, |item| {
            if written.is_ok() {
                written = writer.push(&convert(item));
            }
        })?;
        written.and_then(|()| writer.finish())
    }

    #[inline(never)]
    fn end_lot(&mut self) {
        if self.failure.is_none() && !self.lot.is_empty() {
            let stored = self.store_lot();
            self.note(stored);
        }
        self.lot.clear();
    }

    fn note(&mut self, outcome: io::Result<()>) {
        if let Err(failure) = outcome {
            self.failure = Some(Arc::new(failure));
            self.runs.clear();
        }
    }

    fn store_lot(&mut self) -> io::Result<()> {
        self.runs.push((0, Arc::new(self.store.sorted(&self.lot)?)));
        while let Some(from) = self.runs.len().checked_sub(RUNS_A_MERGE)
            && self.runs[from].0 == self.runs[self.runs.len() - 1].0
        {
            self.merge_from(from)?;
        }
        Ok(())
    }

    /// Makes one run of the last ones.
    fn merge_from(&mut self, from: usize) -> io::Result<()> {
        let merged = self.runs.split_off(from);
        let mut writer = self.store.writer(merged.iter().map(|(_, run)| run.len()).sum())?.without_lookups();
        let mut merge = Merge::new(merged.iter().map(|(_, run)| run.as_ref()))?;
        while let Some((_, item)) = merge.next_item()? {
            writer.push(&item)?;
        }
        self.runs.push((merged[0].0 + 1, Arc::new(writer.finish()?)));
        Ok(())
    }
}
