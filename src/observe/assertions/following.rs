//! A topic's assertions, kept up to date from the agent's reads.
//!
//! Their collectors hold hashes of values and some keys, so they stay in memory and are never stored.

use std::collections::HashMap;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::{Collectors, TopicRead, Verifier};
use crate::input::expect::Assertions;
use crate::keys::decode::Undecodable;
use crate::keys::{KeyIndex, KeyShare, Latest, ValueKind};
use crate::model::{AssertionFacts, Replica, SelectedTopic, TopicFacts, TxnState};
use crate::observe::following::{self, FollowedRead, Keeper, ReplicaRead};
use crate::observe::{CheckOptions, Observed};
use crate::scan::{Budget, Checkpoint, Collector, ScanError, ScannedRecord};
use crate::source::{Metered, Source};

/// A collector is copied for each read.
const COPIES: usize = 2;

struct Inputs {
    source: Metered,
    assertions: Assertions,
    options: CheckOptions,
}

struct Kept<'a> {
    verifier: Verifier<'a>,
    /// By the address of the checkpoint, which the weak reference keeps from being used again.
    by_checkpoint: Mutex<HashMap<usize, (Weak<Checkpoint>, Indexed<'a>)>>,
    bytes_a_replica: usize,
    has_overflowed: AtomicBool,
}

self_cell::self_cell!(
    struct Cell {
        owner: Inputs,
        #[not_covariant]
        dependent: Kept,
    }
);

pub(crate) struct FollowedAssertions(Cell);

impl FollowedAssertions {
    pub fn new(
        source: Metered,
        assertions: Assertions,
        options: CheckOptions,
        subject: &SelectedTopic,
        bytes_a_replica: usize,
    ) -> Self {
        Self(Cell::new(Inputs { source, assertions, options }, |inputs| Kept {
            verifier: Verifier::new(
                &inputs.source,
                &inputs.assertions,
                &inputs.options,
                std::slice::from_ref(subject),
            ),
            by_checkpoint: Mutex::default(),
            bytes_a_replica: bytes_a_replica / COPIES,
            has_overflowed: AtomicBool::new(false),
        }))
    }

    /// [`following::read`], for replicas of this topic.
    pub fn read(
        &self,
        source: &dyn Source,
        reads: &[ReplicaRead],
        budget: &Budget,
    ) -> Vec<Result<FollowedRead, ScanError>> {
        self.0.with_dependent(|_, kept| following::read(source, reads, budget, kept))
    }

    /// Whether it has been shown every record up to there.
    pub fn covers(&self, checkpoint: &Arc<Checkpoint>) -> bool {
        self.0.with_dependent(|_, kept| kept.by_checkpoint.lock().contains_key(&address(checkpoint)))
    }

    /// The topic has more keys than there is memory for.
    pub fn has_overflowed(&self) -> bool {
        self.0.with_dependent(|_, kept| kept.has_overflowed.load(Relaxed))
    }

    /// Records were passed over because the registry did not answer, so a later try may decode them.
    pub fn lacked_a_schema(&self, topic: &str) -> bool {
        self.0.with_dependent(|_, kept| {
            matches!(kept.verifier.decoders.of(topic).first_failure(), Some(Undecodable::Registry(..)))
        })
    }

    /// Takes one checkpoint for each replica of the facts. `None` unless it covers all of them.
    pub fn judge<T>(
        &self,
        facts: TopicFacts,
        checkpoints: &[&Arc<Checkpoint>],
        judge: impl FnOnce(&Assertions, TopicRead<'_>) -> T,
    ) -> Option<T> {
        self.0.with_dependent(|inputs, kept| {
            let finish = |checkpoint: &&Arc<Checkpoint>| {
                let mut all = kept.by_checkpoint.lock();
                let (_, Indexed { index, collectors, .. }) = all.get_mut(&address(checkpoint))?;
                Some(collectors.as_mut()?.finish(index))
            };
            let outputs = checkpoints.iter().map(finish).collect::<Option<_>>()?;
            let read = Observed { facts, outputs, paused: Vec::new() };
            Some(judge(&inputs.assertions, kept.verifier.assemble(read, &AssertionFacts::default())))
        })
    }
}

fn address(checkpoint: &Arc<Checkpoint>) -> usize {
    Arc::as_ptr(checkpoint).addr()
}

impl<'a> Keeper for Kept<'a> {
    type Kept = Option<Indexed<'a>>;

    fn start(&self, replica: &Replica) -> Self::Kept {
        let collectors = Some(self.verifier.collectors(replica));
        let needs_index = self.verifier.assertions.expect.is_some();
        Some(Indexed {
            index: KeyIndex::new(KeyShare::ALL),
            needs_index,
            collectors,
            most_bytes: self.bytes_a_replica,
        })
    }

    fn copy_at(&self, checkpoint: &Arc<Checkpoint>) -> Self::Kept {
        self.by_checkpoint.lock().get(&address(checkpoint)).map(|(_, collector)| collector.clone())
    }

    fn keep(&self, checkpoint: &Arc<Checkpoint>, collector: Self::Kept) {
        let mut all = self.by_checkpoint.lock();
        all.retain(|_, (checkpoint, _)| checkpoint.strong_count() > 0);
        match collector {
            Some(Indexed { collectors: None, .. }) => self.has_overflowed.store(true, Relaxed),
            Some(collector) => _ = all.insert(address(checkpoint), (Arc::downgrade(checkpoint), collector)),
            None => {}
        }
    }
}

/// Gives collectors the index that a followed read, whose keys are in sorted runs, does not have.
#[derive(Clone)]
struct Indexed<'a> {
    index: KeyIndex,
    needs_index: bool,
    /// `None` once they have outgrown their memory.
    collectors: Option<Collectors<'a>>,
    most_bytes: usize,
}

impl Collector for Indexed<'_> {
    type Output = ();

    fn record(&mut self, scanned: &ScannedRecord<'_>) {
        let Some(collectors) = &mut self.collectors else { return };
        let mut scanned = *scanned;
        if self.needs_index && scanned.txn_state == TxnState::Committed && scanned.record.key.is_some() {
            let latest = Latest { offset: scanned.record.offset, kind: ValueKind::of(scanned.record.value) };
            scanned.replaces = self.index.insert(scanned.hash, latest);
            scanned.key_number = Some(self.index.last_inserted());
        }
        collectors.record(&scanned);
        if scanned.replaces.is_none()
            && KeyIndex::memory_for(self.index.len()) + collectors.bytes() > self.most_bytes
        {
            (self.index, self.collectors) = Default::default();
        }
    }

    fn finish(&mut self, _: &KeyIndex) {}

    fn merge((): &mut (), (): ()) {}
}
