//! Small fetches that each answer one question about a log.

use std::collections::BTreeMap;

use crate::Offset;
use crate::batch::{self, Batch, BatchError, Frame, Inflater, Record};
use crate::source::{Chunk, Fetch, Isolation, Replica, Source, SourceError, SourceResult};

const RESPONSE_BYTES: usize = 8 << 20;

/// Whether a record is still readable at each offset. Each replica may be named once.
pub(crate) fn still_there(source: &dyn Source, records: &[(Replica, Offset)]) -> Vec<SourceResult<bool>> {
    still_there_in(source, records, |_, _| true)
}

/// The same, where the batch that holds the nth record must also pass a test.
pub(crate) fn still_there_in(
    source: &dyn Source,
    records: &[(Replica, Offset)],
    is_as_before: impl Fn(usize, &Batch<'_>) -> bool,
) -> Vec<SourceResult<bool>> {
    let mut answers = vec![Err(SourceError::Damaged); records.len()];
    let mut by_broker = BTreeMap::<_, Vec<_>>::new();
    for (i, (replica, _)) in records.iter().enumerate() {
        by_broker.entry(replica.broker).or_default().push(i);
    }
    for mut open in by_broker.into_values() {
        // Only a response's first batch may exceed the cap, so the cap rises until the others fit too.
        let mut partition_bytes = 1 << 10;
        while !open.is_empty() {
            let positions = open.iter().map(|i| records[*i].clone()).collect();
            let fetch = Fetch {
                isolation: Isolation::Uncommitted,
                positions,
                partition_bytes,
                total_bytes: RESPONSE_BYTES,
            };
            let asked = std::mem::take(&mut open);
            for (i, chunk) in asked.into_iter().zip(source.fetch(fetch)()) {
                match chunk.map(|chunk| holds(&chunk, records[i].1, |batch| is_as_before(i, batch))) {
                    Ok(Some(answer)) => answers[i] = answer,
                    Ok(None) => open.push(i),
                    // Retention has taken it.
                    Err(SourceError::OutOfRange) => answers[i] = Ok(false),
                    Err(error) => answers[i] = Err(error),
                }
            }
            partition_bytes = (partition_bytes * 16).min(RESPONSE_BYTES / 4);
        }
    }
    answers
}

/// `None` where the response had no room to say.
fn holds(chunk: &Chunk, offset: Offset, test: impl Fn(&Batch<'_>) -> bool) -> Option<SourceResult<bool>> {
    let found = |batch: Batch<'_>| {
        batch.verify()?;
        let mut inflater = Inflater::default();
        batch.records(&mut inflater)?.try_fold(false, |found, record| Ok(found || record?.offset == offset))
    };
    match batch::frame(&chunk.bytes) {
        Frame::Whole(batch) if !test(&batch) => Some(Ok(false)),
        Frame::Whole(batch) => Some(found(batch).map_err(|_: BatchError| SourceError::Damaged)),
        Frame::Partial if !chunk.first => None,
        Frame::Partial if chunk.bytes.is_empty() => Some(Ok(false)),
        Frame::Partial | Frame::Broken(_) => Some(Err(SourceError::Damaged)),
    }
}

/// The key of the record at an offset, for a sample. `None` once the record has gone, or on any failure.
pub(crate) fn key_at(source: &dyn Source, replica: &Replica, offset: Offset) -> Option<Vec<u8>> {
    record_at(source, replica, offset, |record| record.key.map(<[u8]>::to_vec))
}

/// Any part of the record at an offset, on the same terms.
pub(crate) fn record_at<T>(
    source: &dyn Source,
    replica: &Replica,
    offset: Offset,
    take: impl FnOnce(Record<'_>) -> Option<T>,
) -> Option<T> {
    let chunk = fetch_one(source, replica, offset, 1).ok()?;
    let mut inflater = Inflater::default();
    let mut records = batch::batches(&chunk.bytes).next()?.records(&mut inflater).ok()?;
    take(records.find_map(|record| record.ok().filter(|record| record.offset == offset))?)
}

/// The first offset after `damaged` from which batches can be read again, or `end`.
pub(super) fn first_readable(
    source: &dyn Source,
    replica: &Replica,
    damaged: Offset,
    end: Offset,
) -> SourceResult<Offset> {
    let readable = |offset: Offset| match fetch_one(source, replica, offset, 1) {
        Ok(chunk) => Ok(batch::batches(&chunk.bytes).next().is_some_and(|batch| {
            batch.verify().is_ok() && batch.last_offset >= offset && batch.base_offset > damaged
        })),
        Err(SourceError::Damaged) => Ok(false),
        Err(error) => Err(error),
    };
    let (mut bad, mut good, mut stride) = (damaged, end, 1);
    while bad + stride < good {
        if readable(bad + stride)? {
            good = bad + stride;
        } else {
            (bad, stride) = (bad + stride, stride * 2);
        }
    }
    while bad + 1 < good {
        let middle = bad + (good - bad) / 2;
        if readable(middle)? { good = middle } else { bad = middle }
    }
    Ok(good)
}

/// How many records the batches that end in `from..to` hold now.
pub(super) fn recount(
    source: &dyn Source,
    replica: &Replica,
    mut from: Offset,
    to: Offset,
) -> SourceResult<u64> {
    let mut records = 0;
    loop {
        let chunk = fetch_one(source, replica, from, RESPONSE_BYTES / 2)?;
        let before = from;
        for batch in batch::batches(&chunk.bytes).filter(|batch| (before..to).contains(&batch.last_offset)) {
            (records, from) = (records + u64::from(batch.count), batch.last_offset + 1);
        }
        if from == before || from >= to {
            return Ok(records);
        }
    }
}

fn fetch_one(source: &dyn Source, replica: &Replica, offset: Offset, bytes: usize) -> SourceResult<Chunk> {
    let positions = vec![(replica.clone(), offset)];
    let fetch =
        Fetch { isolation: Isolation::Uncommitted, positions, partition_bytes: bytes, total_bytes: bytes };
    source.fetch(fetch)().pop().unwrap_or(Err(SourceError::Damaged))
}
