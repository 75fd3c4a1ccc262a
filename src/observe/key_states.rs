//! The second read that settles a suspicion about some keys.

use std::collections::HashMap;

use super::CheckOptions;
use super::read::{jobs, unread_replica};
use crate::collect::latest::{KeyState, KeyStates};
use crate::kafka::batch::Record;
use crate::keys::KeyHash;
use crate::model::{LatestRecord, Replica, ReplicaFacts, TopicFacts};
use crate::scan::{self, Budget, Job};
use crate::source::Source;

/// Some keys' latest records in several replicas of one topic.
pub(super) struct SecondRead {
    /// What [`KeyState::replica`] counts. Replicas with damage are left out, since keys that it hides would seem lost.
    pub replicas: Vec<ReplicaFacts>,
    /// By group, then by key, then by replica.
    pub states: Vec<KeyState>,
}

impl SecondRead {
    /// How many states one read may bring. Each is held twice while the replicas' lists are joined.
    pub fn capacity(budget: &Budget) -> usize {
        (budget.room_to_keep() / size_of::<KeyState>()).max(1 << 12)
    }

    /// `None` where a replica could not be read, which is then noted in the topic's facts.
    pub fn of<F: FnMut(&Record<'_>, KeyHash) -> Option<(u64, u32)> + Send>(
        source: &dyn Source,
        topic: &mut TopicFacts,
        replicas: &[Replica],
        options: &CheckOptions,
        group_of: impl Fn() -> F + Sync,
    ) -> Option<Self> {
        let any = jobs(source, &topic.subject, options).pop()?;
        let job = |replica: &Replica| Job {
            replica: replica.clone(),
            finds_active: false,
            pauses: false,
            ..any.clone()
        };
        let jobs: Vec<_> = replicas.iter().map(job).collect();
        let _memory = options.budget.keep(options.budget.room_to_keep());
        let mut read = Self { replicas: Vec::new(), states: Vec::new() };
        for (job, result) in
            jobs.iter().zip(scan::scan(source, &jobs, &options.budget, |_| KeyStates::new(group_of())))
        {
            match result {
                Ok(scanned) if scanned.facts.is_complete() => {
                    let replica = read.replicas.len();
                    read.states.extend(scanned.output.into_iter().map(|state| KeyState { replica, ..state }));
                    read.replicas.push(scanned.facts);
                }
                Ok(_) => {}
                Err(error) => {
                    topic.unread.push(unread_replica(&job.replica, &error));
                    return None;
                }
            }
        }
        read.states.sort_unstable_by_key(|state| (state.group, state.key, state.replica));
        Some(read)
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
