//! Follows fetch responses through a log: where to ask next, which batches are new, where segments end.
//!
//! A response never spans segments, so one that stops short of every cap and limit has reached an end. One
//! that stops at a cap or limit proves nothing, and the next fetch asks for its last batch again.
//!
//! With a cap of 4 MiB and an end at 900, a response of 1 MiB that stops at offset 499 shows that a segment ends there.

use serde::{Deserialize, Serialize};

use crate::Offset;
use crate::kafka::batch::{self, Batch, BatchError, Frame};
use crate::model::GapProof;
use crate::source::Chunk;

#[derive(Debug)]
pub(super) enum Step<'a> {
    /// The next batch opens a segment.
    Boundary,
    New(Batch<'a>),
    /// A batch that an earlier response has brought already.
    Repeat(Batch<'a>),
    /// The offsets from the last batch up to `end` hold nothing.
    Gap {
        end: Offset,
        proof: GapProof,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
enum Ending {
    InsideSegment,
    SegmentEnd,
    Unsure,
}

enum Stop {
    AfterBatch,
    InsideBatch,
    AtLimit,
    AfterGap,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Walk {
    /// The first offset that has not been read.
    pub position: Offset,
    /// Responses in a row that had every chance to bring something, and did not.
    pub stalls: u32,
    pub largest_batch: usize,
    ending: Ending,
    segment_base: Option<Offset>,
    /// On Redpanda, responses span segments, and a new leader epoch is the one sign of a roll.
    rolls_on_election: bool,
    leader_epoch: Option<i32>,
}

impl Walk {
    pub fn new(position: Offset, rolls_on_election: bool) -> Self {
        Self {
            position,
            stalls: 0,
            largest_batch: 0,
            ending: Ending::SegmentEnd,
            segment_base: None,
            rolls_on_election,
            leader_epoch: None,
        }
    }

    pub fn next_offset(&self) -> Offset {
        self.position - Offset::from(self.ending == Ending::Unsure)
    }

    /// Goes on after damage or a gap. Whether a segment ended in between is unknown.
    pub fn skip_to(&mut self, position: Offset) {
        *self = Self { largest_batch: self.largest_batch, ..Self::new(position, self.rolls_on_election) };
    }

    /// Takes the response to [`Self::next_offset`], up to `limit`. Gives whether offsets were missing. After
    /// an error the steps before it still hold.
    pub fn advance<'a>(
        &mut self,
        chunk: &'a Chunk,
        limit: Offset,
        steps: &mut Vec<Step<'a>>,
    ) -> Result<bool, BatchError> {
        if chunk.bytes.is_empty() {
            self.stalls += u32::from(chunk.first && self.position < limit);
            return Ok(false);
        }
        let (start, steps_before) = (self.position, steps.len());
        let (stop, gap) = self.take_batches(chunk, limit, steps)?;
        let (moved, any_whole) = (self.position > start, steps.len() > steps_before);
        self.ending = match stop {
            // A broker sends a response's first batch whole, whatever the caps.
            Stop::InsideBatch if !any_whole && chunk.first => return Err(BatchError::Truncated),
            Stop::InsideBatch if !any_whole => return Ok(false),
            Stop::InsideBatch => Ending::InsideSegment,
            Stop::AfterGap => Ending::SegmentEnd,
            _ if chunk.segment_base.is_some() => Ending::InsideSegment,
            Stop::AfterBatch if chunk.bytes.len() < chunk.room && self.position < limit => Ending::SegmentEnd,
            Stop::AfterBatch | Stop::AtLimit if moved || self.position >= limit => Ending::Unsure,
            Stop::AfterBatch | Stop::AtLimit => Ending::InsideSegment,
        };
        self.stalls = if moved { 0 } else { self.stalls + 1 };
        Ok(gap)
    }

    fn take_batches<'a>(
        &mut self,
        chunk: &'a Chunk,
        limit: Offset,
        steps: &mut Vec<Step<'a>>,
    ) -> Result<(Stop, bool), BatchError> {
        let (mut rest, mut previous, mut gap) = (&chunk.bytes[..], -1, false);
        loop {
            let batch = match batch::frame(rest) {
                Frame::Whole(batch) => batch,
                Frame::Partial if rest.is_empty() => return Ok((Stop::AfterBatch, gap)),
                Frame::Partial => return Ok((Stop::InsideBatch, gap)),
                Frame::Broken(error) => return Err(error),
            };
            // The broker notes its bounds before it reads, so a response can hold more than they say.
            if batch.base_offset >= limit && self.position >= limit {
                return Ok((Stop::AtLimit, gap));
            }
            batch.verify()?;
            if batch.base_offset >= limit {
                steps.push(Step::Gap { end: limit, proof: GapProof::LaterBatch });
                self.skip_to(limit);
                return Ok((Stop::AfterGap, true));
            }
            // The checksum does not cover the base offset.
            if batch.base_offset <= previous {
                return Err(BatchError::Offsets);
            }
            (rest, previous) = (&rest[batch.bytes.len()..], batch.last_offset);
            if batch.last_offset < self.position {
                steps.push(Step::Repeat(batch));
                continue;
            }
            let was_elected = self.rolls_on_election && self.leader_epoch != batch.leader_epoch();
            if self.ending == Ending::SegmentEnd || self.segment_base != chunk.segment_base || was_elected {
                self.leader_epoch = batch.leader_epoch();
                steps.push(Step::Boundary);
                (self.ending, self.segment_base) = (Ending::InsideSegment, chunk.segment_base);
            }
            gap |= i64::from(batch.count) < batch.last_offset + 1 - self.position.min(batch.base_offset);
            self.largest_batch = self.largest_batch.max(batch.bytes.len());
            self.position = batch.last_offset + 1;
            steps.push(Step::New(batch));
        }
    }
}
