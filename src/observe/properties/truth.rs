//! What a log holds, counted the plain way.

use std::collections::{BTreeSet, HashMap};

use crate::model::Counts;
use crate::reference::{Batch, Content, Log, Record};
use crate::{Millis, Offset};

/// A superseded record, and the next one with its key.
#[derive(Debug, Clone, Copy)]
pub struct Superseded {
    pub offset: Offset,
    pub by: Offset,
    pub is_tombstone: bool,
}

#[derive(Debug, Default)]
pub struct Truth {
    pub counts: Counts,
    pub superseded: Vec<Superseded>,
    /// Of the tombstones that are the latest record of their key.
    pub horizons: Vec<Option<Millis>>,
}

impl Truth {
    /// Of the records below `end`, with transactions as they stood when the high watermark was `decided_at`.
    pub fn of(log: &Log, end: Offset, decided_at: Offset) -> Self {
        let (mut truth, mut latest) = (Self::default(), HashMap::<_, (&Record, _)>::new());
        for batch in log.batches().take_while(|batch| batch.base < end) {
            let records = batch.records.len() as u64;
            let ends_it = |later: &&Batch| {
                later.base > batch.base && later.producer == batch.producer && later.content.is_control()
            };
            let is_transactional = batch.content == Content::Transactional;
            if batch.content.is_control() {
                continue;
            } else if is_transactional
                && log.batches().find(ends_it).is_none_or(|marker| marker.base >= decided_at)
            {
                truth.counts.undecided += records;
            } else if log.producers().is_aborted(batch) {
                truth.counts.aborted += records;
            } else {
                truth.counts.records += records;
                for record in &batch.records {
                    let old = latest.insert(record.key(), (record, batch.horizon));
                    truth.superseded.extend(old.map(|(old, _)| Superseded {
                        offset: old.offset(),
                        by: record.offset(),
                        is_tombstone: old.value().is_none(),
                    }));
                }
            }
        }
        let tombstones = latest.values().filter(|(record, _)| record.value().is_none());
        truth.horizons = tombstones.map(|(_, horizon)| *horizon).collect();
        truth.counts.tombstones = truth.horizons.len() as u64;
        truth.counts.live_keys = latest.len() as u64 - truth.counts.tombstones;
        truth.counts.superseded = truth.superseded.len() as u64;
        truth
    }
}

pub fn offsets(log: &Log) -> BTreeSet<Offset> {
    log.records_uncommitted().map(Record::offset).collect()
}
