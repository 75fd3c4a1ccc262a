//! Answers Fetch as a broker does.

use super::World;
use crate::Offset;
use crate::model::Bounds;
use crate::reference::{Batch, Broker, Content, Log};
use crate::source::{AbortedTransaction, Chunk, Fetch, Isolation, SegmentTest, SourceError, SourceResult};

pub(super) fn answer(world: &World, request: &Fetch) -> Vec<SourceResult<Chunk>> {
    let mut budget = request.total_bytes.min(world.fetch_max_bytes);
    let mut first = true;
    let answer_one = |(replica, offset): &(_, Offset)| {
        let log = world.pinned(replica)?;
        let room = request.partition_bytes.min(budget);
        let mut chunk = read(log, *offset, request.isolation, room, first)?;
        if world.withholds(*offset) {
            (chunk.bytes, chunk.aborted) = Default::default();
        }
        if is_redpanda(log) {
            // Redpanda shares the budget out before it reads, so a partition that holds nothing uses it up too.
            budget -= if *offset < log.high_watermark() { room } else { 0 };
            first = false;
        } else {
            budget = budget.saturating_sub(chunk.bytes.len());
            first &= chunk.bytes.is_empty();
        }
        Ok(chunk)
    };
    request.positions.iter().map(answer_one).collect()
}

pub(super) fn bounds(log: &Log) -> Bounds {
    Bounds {
        log_start: log.log_start_offset(),
        last_stable: log.last_stable_offset(),
        high_watermark: log.high_watermark(),
    }
}

/// The timing test, which Redpanda does not answer in a telling way.
pub(super) fn test_segment(log: &Log, offset: Offset) -> Option<SegmentTest> {
    if is_redpanda(log) || !(log.log_start_offset()..=log.high_watermark()).contains(&offset) {
        return None;
    }
    let closed = batches_from(log, offset).next().is_some_and(|(index, _)| index + 1 < log.segments().len());
    Some(SegmentTest { closed, high_watermark: log.high_watermark() })
}

fn read(log: &Log, offset: Offset, isolation: Isolation, room: usize, first: bool) -> SourceResult<Chunk> {
    let bounds = bounds(log);
    if !(bounds.log_start..=bounds.high_watermark).contains(&offset) {
        return Err(SourceError::OutOfRange);
    }
    let end = if isolation == Isolation::Committed { bounds.last_stable } else { bounds.high_watermark };
    // Kafka sends a slice of one file. Redpanda sends whole batches, of any number of segments.
    let files = if is_redpanda(log) { usize::MAX } else { 1 };
    let batches = batches_from(log, offset).take(files).flat_map(|(_, batches)| batches);
    let is_sent = |batch: &&Batch| !is_redpanda(log) || !is_redpandas_own(batch);
    let mut batches = batches.take_while(|batch| batch.base < end).filter(is_sent).peekable();
    let first_size = batches.peek().map_or(0, |batch| batch.size as usize);
    let cap = match first {
        true => room.max(first_size),
        // A broker sends nothing rather than only a part of the first batch.
        false if first_size > room => 0,
        false => room,
    };
    let (mut bytes, mut last) = (Vec::new(), -1);
    for batch in batches {
        if bytes.len() >= cap || (is_redpanda(log) && bytes.len() + batch.size as usize > cap) {
            break;
        }
        bytes.extend(batch.to_bytes());
        last = batch.last;
    }
    bytes.truncate(cap);
    let aborted = if isolation == Isolation::Committed { aborted(log, offset, last) } else { Vec::new() };
    Ok(Chunk { bytes: bytes.into(), bounds, aborted, room, first, segment_base: None })
}

/// Each segment that has a batch ending at or after the offset, with its index and those batches.
fn batches_from(log: &Log, offset: Offset) -> impl Iterator<Item = (usize, &[Batch])> {
    log.segments().iter().enumerate().skip(log.segment_of(offset)).filter_map(move |(index, segment)| {
        let skipped = segment.batches().partition_point(|batch| batch.last < offset);
        Some((index, &segment.batches()[skipped..])).filter(|(_, rest)| !rest.is_empty())
    })
}

/// The aborted transactions that overlap these offsets, in the order of their markers.
fn aborted(log: &Log, from: Offset, last: Offset) -> Vec<AbortedTransaction> {
    let aborted = log.producers().aborted.iter();
    let mut overlapping = Vec::from_iter(aborted.filter(|((_, end), first)| *end >= from && **first <= last));
    overlapping.sort_by_key(|((_, marker), _)| *marker);
    let listed = |(&(producer_id, _), &first_offset)| AbortedTransaction { producer_id, first_offset };
    overlapping.into_iter().map(listed).collect()
}

/// A transaction's fence and an emptied batch's placeholder take offsets, and no client is sent either.
fn is_redpandas_own(batch: &Batch) -> bool {
    batch.content == Content::Fence || batch.records.is_empty()
}

fn is_redpanda(log: &Log) -> bool {
    log.config().broker() == Broker::Redpanda
}
