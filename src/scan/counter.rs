//! Counts one share of a replica's keys within the budget: its tally, the caller's collector, and when both spill.

use std::io;

use super::batch_headers::BatchHeaders;
use super::budget::BYTES_A_NOTED_RECORD;
use super::cursor::Event;
use super::driver::Driver;
use super::follow::Stretch;
use super::parse_ahead::Body;
use super::stored_keys::Rewrite;
use super::tally::Tally;
use super::{Budget, Collector, Footprint, Job, Reservation, RunStore, ScanError, key_at};
use crate::model::{Bounds, ReplicaFacts, SeenTimes};

/// One compressed response can hold millions of keys, so memory is checked each time this many records have passed.
const RECORDS_BETWEEN_CHECKS: usize = 8_192;
/// Settling early rewrites the keys, and saves only disk space. A command waits for this many runs, and the agent does not.
const RUNS_BEFORE_SETTLING: usize = 256;
/// The index is still in memory while it is spilled, so its runs are short.
const KEYS_A_RUN_OF_THE_INDEX: usize = 1 << 17;

pub(super) struct Counter<C> {
    pub tally: Tally,
    pub collector: C,
    pub memory: Reservation,
    /// Records since the last check of the memory.
    unchecked: usize,
}

/// What some of a replica's keys have come to.
pub(super) struct Counted<C: Collector> {
    pub facts: ReplicaFacts,
    pub output: C::Output,
    /// Where those are not all its keys: the facts still lack the headers.
    headers: Option<BatchHeaders>,
}

/// What the counters of one read have in common.
#[derive(Clone, Copy)]
pub(super) struct Terms<'a> {
    pub job: &'a Job,
    pub driver: &'a Driver<'a>,
    /// Only then may they spill, since a read of one share is what follows when the disk has failed.
    pub has_all_keys: bool,
    pub counters: usize,
}

impl<C: Collector> Counter<C> {
    pub fn new(tally: Tally, collector: C, budget: &Budget) -> Self {
        Self { tally, collector, memory: budget.hold(0), unchecked: 0 }
    }

    pub fn take(&mut self, event: &Event<'_>, body: &Body<'_>, terms: Terms<'_>) -> Result<(), ScanError> {
        self.tally.take(event, body, &mut self.collector);
        if let Event::Batch(batch, _) = event {
            self.unchecked += batch.count as usize;
        }
        if self.unchecked >= RECORDS_BETWEEN_CHECKS { self.charge_memory(terms) } else { Ok(()) }
    }

    /// Charges the budget with what it holds by now, and spills if that is too much.
    pub fn charge_memory(&mut self, terms: Terms<'_>) -> Result<(), ScanError> {
        self.unchecked = 0;
        let (budget, footprint) = (terms.driver.budget, self.footprint());
        let over = ScanError::OverMemory { footprint, offsets_read: self.tally.offsets_read() };
        if self.tally.stored.is_some() {
            self.flush_if_full(terms).map_err(|cause| terms.spill_error(&cause))?;
            let is_too_large = terms.job.following.is_none()
                && footprint.other_bytes > budget.room_to_read() / 2 / terms.counters;
            return if is_too_large { Err(over) } else { Ok(()) };
        }
        let needed = footprint.bytes_soon();
        let has_grown = footprint.keys > 0 && needed > self.memory.amount();
        self.memory.resize(needed);
        // A replica's shares spill together. One that grew into the others' room would fill it just before spilling too.
        let is_over_its_part = needed > budget.room_to_read() / terms.counters;
        if !has_grown || !(is_over_its_part || budget.is_overdrawn()) {
            return Ok(());
        }
        if !(terms.has_all_keys && self.collector.allows_spilling() && budget.can_spill()) {
            return Err(over);
        }
        let (store, lot) = (terms.store().on_disk(), budget.records_a_run().min(KEYS_A_RUN_OF_THE_INDEX));
        self.collector.spill(self.tally.index(), &store);
        let spilled = self.tally.spill_index(&store, lot);
        self.memory.resize(0);
        spilled.map_err(|cause| terms.spill_error(&cause))
    }

    fn flush_if_full(&mut self, terms: Terms<'_>) -> io::Result<()> {
        let Some(stored) = &mut self.tally.stored else { return Ok(()) };
        self.memory.resize(stored.keys.noted() * BYTES_A_NOTED_RECORD + self.collector.bytes());
        if stored.keys.noted() < terms.driver.budget.records_a_run() {
            return Ok(());
        }
        stored.keys.flush(&terms.store().scratch())?;
        let fewest_runs = if terms.job.following.is_some() { 2 } else { RUNS_BEFORE_SETTLING };
        let is_due =
            stored.keys.should_settle(fewest_runs) || stored.unsettled_bytes() > self.memory.amount() / 2;
        if is_due { self.settle_keys(terms, Rewrite::WhenDue) } else { Ok(()) }
    }

    /// Brings the counts up to the last record, where the keys are in runs.
    pub fn settle(&mut self, terms: Terms<'_>) -> Result<(), ScanError> {
        let is_kept = terms.job.pauses || terms.job.following.is_some();
        let rewrite = if is_kept { Rewrite::WhenDue } else { Rewrite::OnlyReplaced };
        self.settle_keys(terms, rewrite).map_err(|cause| terms.spill_error(&cause))
    }

    fn settle_keys(&mut self, terms: Terms<'_>, rewrite: Rewrite) -> io::Result<()> {
        let (store, now) = (terms.store(), terms.driver.source.now());
        let collector = &mut self.collector;
        match &terms.job.following {
            Some(following) => {
                // What lies beyond the last stable offset is read again, so merging it would be wasted.
                let rewrite = if following.stretch == Stretch::Unstable { Rewrite::OnlyNew } else { rewrite };
                self.tally.settle(&store, rewrite, &following.seen, now, collector)
            }
            None => self.tally.settle(&store, rewrite, &SeenTimes::default(), now, collector),
        }
    }

    pub fn footprint(&self) -> Footprint {
        Footprint { keys: self.tally.index().len(), other_bytes: self.collector.bytes() }
    }

    /// For a counter that has been settled.
    pub fn finish(&mut self, bounds: Bounds, terms: Terms<'_>) -> Result<Counted<C>, ScanError> {
        let Terms { job, driver, .. } = terms;
        let output = match &self.tally.stored {
            None => self.collector.finish(self.tally.index()),
            Some(stored) => {
                let output = self.collector.finish_spilled(&stored.keys);
                let all = job.following.as_ref().is_none_or(|following| following.names_keys);
                self.tally.name_keys(all, |offset| key_at(driver.source, &job.replica, offset));
                output.map_err(|cause| terms.spill_error(&cause))?
            }
        };
        let mut facts = self.tally.facts(job, bounds);
        let headers = self.tally.charge_headers(&mut facts);
        Ok(Counted { facts, output, headers })
    }
}

impl<C: Collector> Counted<C> {
    /// Adds another share of the keys.
    pub fn merged(mut self, other: Self) -> Self {
        self.facts.absorb(other.facts);
        C::merge(&mut self.output, other.output);
        self.headers = self.headers.into_iter().chain(other.headers).reduce(BatchHeaders::merged);
        self
    }

    /// For when all the keys have been merged.
    pub fn into_whole(mut self) -> (ReplicaFacts, C::Output) {
        self.headers.inspect(|headers| headers.charge(&mut self.facts));
        (self.facts, self.output)
    }
}

impl Terms<'_> {
    fn store(self) -> RunStore {
        match &self.job.following {
            Some(following) if following.stretch == Stretch::Unstable => following.store.scratch(),
            Some(following) => following.store.clone(),
            None => RunStore::temporary(self.driver.budget).on_disk(),
        }
    }

    fn spill_error(self, cause: &io::Error) -> ScanError {
        ScanError::of_runs(&self.store(), cause)
    }
}
