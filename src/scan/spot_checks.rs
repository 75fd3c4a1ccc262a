//! Small fetches that each answer one question about a log.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::Offset;
use crate::kafka::batch::{self, Batch, BatchError, Frame, Inflater, Record};
use crate::model::{Bounds, GapProof, Replica};
use crate::source::{Chunk, Fetch, Isolation, Source, SourceError, SourceResult};

const RESPONSE_BYTES: usize = 8 << 20;
/// It brings one whole batch. A fetch of one byte is taken to be after the bounds alone, and is given no time.
const SMALLEST_READ: usize = 2;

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
                let (replica, offset) = &records[i];
                let answer = |chunk: Chunk| match chunk.bytes.is_empty() && chunk.first {
                    true => Some(confirm_gone(source, replica, *offset)),
                    false => holds(&chunk, *offset, |batch| is_as_before(i, batch)),
                };
                match chunk.map(answer) {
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

/// Gives that the record is not there, or else that the broker did not say.
fn confirm_gone(source: &dyn Source, replica: &Replica, offset: Offset) -> SourceResult<bool> {
    match explain_silence(source, replica, offset..offset + 1)? {
        Silence::Gap(_) => Ok(false),
        Silence::Unexplained => Err(SourceError::Unanswered(offset)),
    }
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
    let chunk = fetch_one(source, replica, offset, SMALLEST_READ).ok()?;
    let mut inflater = Inflater::default();
    let mut records = batch::batches(&chunk.bytes).next()?.records(&mut inflater).ok()?;
    take(records.find_map(|record| record.ok().filter(|record| record.offset == offset))?)
}

/// Visits the first records of a log. It visits none on any failure.
pub(crate) fn first_records(
    source: &dyn Source,
    replica: &Replica,
    bounds: Bounds,
    visit: &mut dyn FnMut(&Record<'_>),
) {
    const SAMPLE_BYTES: usize = 16 << 10;
    const MOST_FETCHES: usize = 4;
    let (mut next, mut inflater, mut has_visited) = (bounds.log_start, Inflater::default(), false);
    // A cleaned log can start with markers and empty batches.
    for _ in 0..MOST_FETCHES {
        let Ok(chunk) = fetch_one(source, replica, next, SAMPLE_BYTES) else { return };
        for batch in batch::batches(&chunk.bytes) {
            next = batch.last_offset + 1;
            let records = batch.records(&mut inflater).into_iter().flatten().flatten();
            for record in records.filter(|_| !batch.is_control()) {
                has_visited = true;
                visit(&record);
            }
        }
        if has_visited || next >= bounds.high_watermark {
            return;
        }
    }
}

/// The first offset after `damaged` from which batches can be read again, or `end`.
pub(super) fn first_readable(
    source: &dyn Source,
    replica: &Replica,
    damaged: Offset,
    end: Offset,
) -> SourceResult<Offset> {
    let readable = |offset: Offset| match fetch_one(source, replica, offset, SMALLEST_READ) {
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

/// What an empty response means.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Silence {
    Gap(GapProof),
    /// The offsets hold something, or may: the broker had nothing ready.
    Unexplained,
}

/// Follows an empty response to a fetch of `offsets.start`, which by itself proves nothing.
pub(super) fn explain_silence(
    source: &dyn Source,
    replica: &Replica,
    offsets: Range<Offset>,
) -> SourceResult<Silence> {
    // The last offset is asked for too, in case a broker keeps old data elsewhere and does not say so.
    for offset in [offsets.start, offsets.end - 1] {
        let chunk = fetch_one(source, replica, offset, SMALLEST_READ)?;
        match batch::frame(&chunk.bytes) {
            Frame::Partial if chunk.bytes.is_empty() && chunk.bounds.high_watermark >= offsets.end => {}
            Frame::Whole(batch) if offset == offsets.start && batch.base_offset >= offsets.end => {
                return Ok(Silence::Gap(GapProof::LaterBatch));
            }
            _ => return Ok(Silence::Unexplained),
        }
    }
    // The local log's start only rises, so what is local now was local when it was fetched.
    Ok(match source.is_on_local_disk(replica, offsets.start)? {
        true => Silence::Gap(GapProof::EmptyLocalLog),
        false => Silence::Unexplained,
    })
}

fn fetch_one(source: &dyn Source, replica: &Replica, offset: Offset, bytes: usize) -> SourceResult<Chunk> {
    let positions = vec![(replica.clone(), offset)];
    let fetch =
        Fetch { isolation: Isolation::Uncommitted, positions, partition_bytes: bytes, total_bytes: bytes };
    source.fetch(fetch)().pop().unwrap_or(Err(SourceError::Damaged))
}
