//! Takes a topic up from `--state-dir`, and keeps it there.

use std::collections::BTreeMap;
use std::sync::Arc;

use tracing::{info, warn};

use super::TrackedTopic;
use crate::Millis;
use crate::agent::state::{Index, TopicState};
use crate::text::one_line;

impl TrackedTopic {
    pub fn has_state(&self) -> bool {
        self.state.is_some()
    }

    pub fn restore(&mut self, mut state: TopicState, now: Millis) {
        let (ledger, indexes) = state.load(self.subject.topic.id, &self.config.check.budget, now);
        self.ledger = ledger;
        for (place, index) in indexes {
            let own = self.ledger.replica(place);
            own.generation = index.generation;
            let tracked = self.replicas.entry(place).or_default();
            tracked.restore(index);
            tracked.monitor.restore(own.timers);
        }
        self.state = Some(state);
    }

    pub fn take_acknowledgements(&mut self) {
        let (Some(state), topic) = (&self.state, &self.subject.topic.name) else { return };
        for loss in self.ledger.losses.extract_if(.., |loss| state.is_acknowledged(loss)) {
            info!(topic, partition = loss.partition, keys = loss.keys, "acknowledged");
        }
    }

    /// Writes what has changed. Gives whether that worked.
    pub fn save(&mut self) -> bool {
        let Some(state) = &mut self.state else { return true };
        let mut indexes = BTreeMap::new();
        for (place, tracked) in &self.replicas {
            let own = self.ledger.replica(*place);
            own.timers = tracked.monitor.timers();
            // A checkpoint with damage is not saved, so the last sound index stays on disk.
            indexes.extend(tracked.stable().map(|stable| {
                let index = Index {
                    checkpoint: Arc::clone(stable),
                    doubts: tracked.doubts,
                    generation: own.generation,
                };
                (*place, Some(index).filter(|_| !stable.has_damage()))
            }));
        }
        let failure = state.save(&self.ledger, indexes).err().map(|error| error.to_string());
        match (&self.save_failure, &failure) {
            (None, Some(reason)) => {
                warn!(topic = self.subject.topic.name, "its state cannot be saved: {}", one_line(reason))
            }
            (Some(_), None) => info!(topic = self.subject.topic.name, "its state is saved again"),
            _ => {}
        }
        self.save_failure = failure;
        self.save_failure.is_none()
    }

    /// A replica whose keys went to the temporary directory is read anew, once its own takes files again.
    pub(super) fn retry_disk(&mut self) {
        let failed = self.replicas.values_mut().filter(|tracked| tracked.disk_failure.is_some());
        for tracked in failed {
            let needed =
                tracked.stable().map_or(0, |stable| stable.keys().runs().map(|run| run.bytes() as u64).sum());
            tracked.doubts.is_outdated |= self.state.as_ref().is_some_and(|state| state.has_room_for(needed));
        }
    }

    /// Whether a disk has failed it, so that it reads more than it should, or would forget at a restart.
    pub fn is_degraded(&self) -> bool {
        self.save_failure.is_some() || self.replicas.values().any(|tracked| tracked.disk_failure.is_some())
    }
}
