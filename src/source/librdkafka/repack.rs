//! Turns a consumer's messages back into batches, so that the one scan can read them.

use std::ops::Range;

use bytes::Bytes;
use rdkafka::Message;

use crate::kafka::batch::{self, BatchSpec, Record};
use crate::source::AbortedTransaction;
use crate::{Millis, Offset};

/// Stands for whichever producers wrote the aborted records.
const ABORTING_PRODUCER: i64 = 0;

/// Every record that a consumer got in `start..end`, without headers.
pub(super) struct Run {
    start: Offset,
    pub end: Offset,
    entries: Vec<Entry>,
    data: Vec<u8>,
}

struct Entry {
    offset: Offset,
    timestamp: Millis,
    key: Option<Range<usize>>,
    value: Option<Range<usize>>,
}

impl Run {
    pub fn new(start: Offset) -> Self {
        Self { start, end: start, entries: Vec::new(), data: Vec::new() }
    }

    pub fn push(&mut self, message: &impl Message) {
        let mut keep = |bytes: &[u8]| {
            self.data.extend_from_slice(bytes);
            self.data.len() - bytes.len()..self.data.len()
        };
        let (key, value) = (message.key().map(&mut keep), message.payload().map(&mut keep));
        let timestamp = message.timestamp().to_millis().unwrap_or(-1);
        self.entries.push(Entry { offset: message.offset(), timestamp, key, value });
        self.end = message.offset() + 1;
    }

    pub fn bytes(&self) -> usize {
        self.data.len() + self.entries.len() * size_of::<Entry>()
    }

    pub fn has_gaps(&self) -> bool {
        (self.entries.len() as i64) < self.end - self.start
    }

    fn records(&self) -> impl Iterator<Item = Record<'_>> {
        let field = |range: &Option<Range<usize>>| range.clone().map(|range| &self.data[range]);
        self.entries.iter().map(move |entry| Record {
            offset: entry.offset,
            timestamp: entry.timestamp,
            key: field(&entry.key),
            value: field(&entry.value),
            headers: &[],
        })
    }
}

/// Batches that end where `committed` does. Records that only `all` has become an aborted transaction.
pub(super) fn batches(committed: &Run, all: &Run) -> (Bytes, Vec<AbortedTransaction>) {
    let is_aborted = |record: &Record<'_>| {
        committed.entries.binary_search_by_key(&record.offset, |entry| entry.offset).is_err()
    };
    let mut records: Vec<_> = committed.records().map(|record| (record, false)).collect();
    records.extend(all.records().filter(is_aborted).map(|record| (record, true)));
    records.sort_by_key(|(record, _)| record.offset);

    let mut bytes = Vec::new();
    // A batch spans at most 2^31 offsets.
    for group in records.chunk_by(|(a, one), (b, other)| one == other && a.offset >> 30 == b.offset >> 30) {
        let (first, aborted) = &group[0];
        let spec = BatchSpec {
            transactional: *aborted,
            producer_id: if *aborted { ABORTING_PRODUCER } else { -1 },
            ..BatchSpec::new(first.offset, group[group.len() - 1].0.offset)
        };
        bytes.extend(batch::encode(&spec, &group.iter().map(|(record, _)| *record).collect::<Vec<_>>()));
    }
    if records.last().map_or(committed.start, |(last, _)| last.offset + 1) < committed.end {
        bytes.extend(batch::encode(&BatchSpec::new(committed.end - 1, committed.end - 1), &[]));
    }
    let aborted = AbortedTransaction { producer_id: ABORTING_PRODUCER, first_offset: committed.start };
    (bytes.into(), vec![aborted])
}
