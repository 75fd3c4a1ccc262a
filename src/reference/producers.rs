//! What a replica remembers of producers and their transactions.

use std::collections::BTreeMap;

use super::{Batch, Content};
use crate::{Millis, Offset};

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Producer {
    pub epoch: i32,
    pub last_data: Option<Offset>,
    pub last_timestamp: Millis,
    pub open_since: Option<Offset>,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Producers {
    pub active: BTreeMap<i64, Producer>,
    /// The first offset of each aborted transaction, by its producer and the offset of its marker.
    pub aborted: BTreeMap<(i64, Offset), Offset>,
}

impl Producers {
    pub(super) fn observe(&mut self, batch: &Batch) {
        let Some(id) = batch.producer else { return };
        let producer = self.active.entry(id).or_default();
        if producer.epoch != batch.epoch {
            (producer.epoch, producer.last_data) = (batch.epoch, None);
        }
        producer.last_timestamp = batch.max_timestamp;
        if !batch.content.is_control() {
            producer.last_data = Some(batch.last);
        }
        if batch.records.is_empty() {
            return;
        }
        match batch.content {
            Content::Data => {}
            Content::Transactional | Content::Fence => _ = producer.open_since.get_or_insert(batch.base),
            Content::Commit => producer.open_since = None,
            Content::Abort => {
                self.aborted.extend(producer.open_since.take().map(|first| ((id, batch.last), first)));
            }
        }
    }

    pub fn open_since(&self, id: i64) -> Option<Offset> {
        self.active.get(&id)?.open_since
    }

    pub fn first_open(&self) -> Option<Offset> {
        self.active.values().filter_map(|producer| producer.open_since).min()
    }

    pub fn is_aborted(&self, batch: &Batch) -> bool {
        let (Content::Transactional, Some(id)) = (batch.content, batch.producer) else { return false };
        let next_abort = self.aborted.range((id, batch.last)..=(id, Offset::MAX)).next();
        next_abort.is_some_and(|(_, first)| *first <= batch.last)
    }

    /// Whether a broker that restarts would need this batch to recall its producer.
    pub(super) fn need(&self, batch: &Batch) -> bool {
        batch.producer.and_then(|id| self.active.get(&id)).is_some_and(|producer| match producer.last_data {
            Some(last) => last == batch.last,
            None => batch.content.is_control() && batch.epoch == producer.epoch,
        })
    }

    pub(super) fn expire(&mut self, now: Millis, after: Millis) {
        self.active.retain(|_, producer| {
            producer.open_since.is_some() || now.saturating_sub(producer.last_timestamp) < after
        });
    }
}
