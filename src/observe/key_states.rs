//! The second read that settles a suspicion about some keys.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;

use super::CheckOptions;
use super::read::{jobs, unread_replica};
use crate::collect::latest::{KeyState, KeyStates};
use crate::kafka::batch::Record;
use crate::keys::KeyHash;
use crate::model::{KeyFacts, LatestRecord, Replica, ReplicaFacts, TopicFacts};
use crate::scan::{self, Job, Merge, RunItem, RunStore, Runs, ScanError};
use crate::source::Source;

/// However little room is left, a read without a disk brings this many states.
const FEWEST_STATES_A_READ: usize = 1 << 12;

/// Some keys' latest records in several replicas of one topic.
pub(super) struct SecondRead {
    /// What [`KeyState::replica`] counts. Replicas with damage are left out, since keys that it hides would seem lost.
    pub replicas: Vec<ReplicaFacts>,
    /// For each of them.
    states: Vec<Runs<KeyState>>,
}

pub(super) struct Suspects<'a, G> {
    pub replicas: &'a [Replica],
    /// About how many, in all the replicas together.
    pub keys: usize,
    /// Makes the function that gives a key's group and field, or `None` for a key that is no suspect.
    pub group_of: G,
}

impl SecondRead {
    /// Reads the suspects for `judge`. That takes one read, but where they fit neither in memory nor on disk: each read
    /// then brings some of the groups. A replica that cannot be read ends it, and is noted in the topic's facts.
    pub fn settle<F: FnMut(&Record<'_>, KeyHash) -> Option<(u64, u32)> + Send>(
        source: &dyn Source,
        topic: &mut TopicFacts,
        options: &CheckOptions,
        suspects: Suspects<'_, impl Fn() -> F + Sync>,
        mut judge: impl FnMut(&Self, &mut KeyFacts) -> io::Result<()>,
    ) {
        let budget = &options.budget;
        if suspects.keys == 0 {
            return;
        }
        let Some(any) = jobs(source, &topic.subject, options).pop() else { return };
        let job = |replica: &Replica| Job {
            replica: replica.clone(),
            finds_active: false,
            pauses: false,
            ..any.clone()
        };
        let jobs: Vec<_> = suspects.replicas.iter().map(job).collect();
        let read = |store: &RunStore, part: u64, parts: u64| {
            let collect = |_: &Replica| {
                let mut group_of = (suspects.group_of)();
                let in_part = move |record: &Record<'_>, hash: KeyHash| {
                    group_of(record, hash).filter(|(group, _)| (group >> 32) % parts == part)
                };
                KeyStates::new(in_part, store)
            };
            let mut read = Self { replicas: Vec::new(), states: Vec::new() };
            for (job, result) in jobs.iter().zip(scan::scan(source, &jobs, budget, collect)) {
                let scanned = result.map_err(|error| (&job.replica, error))?;
                if scanned.facts.is_complete() {
                    let failed = |cause| (&job.replica, ScanError::of_runs(store, &cause));
                    read.states.push(scanned.output.map_err(failed)?);
                    read.replicas.push(scanned.facts);
                }
            }
            Ok(read)
        };
        let in_memory = RunStore::in_memory(budget);
        let mut judge = |read: Self| {
            let failed = |cause| (&jobs[0].replica, ScanError::of_runs(&in_memory, &cause));
            judge(&read, &mut topic.keys).map_err(failed)
        };
        let capacity = (budget.room_to_keep() / KeyState::BYTES).max(FEWEST_STATES_A_READ);
        let parts = suspects.keys.div_ceil(capacity) as u64;
        let mut settled = None;
        if parts > 1 && budget.can_spill() {
            match read(&RunStore::temporary(budget), 0, 1) {
                Err((_, error @ ScanError::Runs { .. })) => budget.give_up_spilling(&error),
                at_once => settled = Some(at_once.and_then(&mut judge)),
            }
        }
        let in_parts = || (0..parts).try_for_each(|part| judge(read(&in_memory, part, parts)?));
        if let Err((replica, error)) = settled.unwrap_or_else(in_parts) {
            topic.unread.push(unread_replica(replica, &error));
        }
    }

    /// Visits the states of each group, by key and then by replica.
    pub fn each_group(&self, mut visit: impl FnMut(&[KeyState])) -> io::Result<()> {
        let owners =
            self.states.iter().enumerate().flat_map(|(number, runs)| runs.iter().map(move |_| number));
        let owners: Vec<_> = owners.collect();
        let mut merge = Merge::new(self.states.iter().flatten().map(Arc::as_ref))?;
        let mut states = Vec::<KeyState>::new();
        while let Some(order) = merge.next_order() {
            states.clear();
            while let Some((run, state)) = merge.next_of(order)? {
                let state = KeyState { replica: owners[run], ..state };
                match states.binary_search_by_key(&(state.key, state.replica), |one| (one.key, one.replica)) {
                    Ok(earlier) => states[earlier] = state,
                    Err(at) => states.insert(at, state),
                }
            }
            visit(&states);
        }
        Ok(())
    }

    pub fn record(&self, state: &KeyState) -> LatestRecord<KeyHash> {
        let Replica { partition, broker, .. } = self.replicas[state.replica].replica;
        let KeyState { key, offset, timestamp, .. } = *state;
        LatestRecord { key, partition, broker, offset, timestamp, live: state.is_live() }
    }

    /// The same records with their keys, which are fetched. `None` if one has just gone.
    pub fn with_keys(
        &self,
        source: &dyn Source,
        records: &[LatestRecord<KeyHash>],
    ) -> Option<Vec<LatestRecord>> {
        let mut keys = HashMap::new();
        let with_key = |record: &LatestRecord<KeyHash>| {
            let mut replicas = self.replicas.iter().map(|facts| &facts.replica);
            let replica = replicas.find(|one| one.is(record.partition, record.broker))?;
            let key = keys.entry(record.key).or_insert_with(|| scan::key_at(source, replica, record.offset));
            Some(record.with_key(key.clone()?))
        };
        records.iter().map(with_key).collect()
    }
}
