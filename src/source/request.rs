//! A fetch, and what answers it.

use bytes::Bytes;

use crate::Offset;
use crate::model::{Bounds, Commit, NotChecked, Replica};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Isolation {
    /// Stops at the last stable offset, and lists aborted transactions.
    Committed,
    /// Stops at the high watermark.
    Uncommitted,
}

#[derive(Debug, Clone)]
pub(crate) struct Fetch {
    pub isolation: Isolation,
    pub positions: Vec<(Replica, Offset)>,
    /// Cap for each partition. The first batch of a response comes whole even when it is larger.
    pub partition_bytes: usize,
    /// Cap for the whole response.
    pub total_bytes: usize,
}

/// A run of one segment's bytes, from the first batch that ends at or after the offset asked for.
#[derive(Debug, Clone, Default)]
pub(crate) struct Chunk {
    /// May end inside a batch.
    pub bytes: Bytes,
    pub bounds: Bounds,
    pub aborted: Vec<AbortedTransaction>,
    /// The most bytes that this chunk could have held: the least of the partition cap and of what earlier
    /// partitions left of the response's and the broker's cap. Fewer bytes mean that no cap cut it.
    pub room: usize,
    /// The broker would have sent a batch of any size, so an empty chunk is not for lack of room. On Kafka that
    /// holds until a partition of the response has returned bytes, and elsewhere only for the first partition.
    pub first: bool,
    /// The base offset of the segment, where the source can see it.
    pub segment_base: Option<Offset>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct AbortedTransaction {
    pub producer_id: i64,
    pub first_offset: Offset,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct SegmentTest {
    pub closed: bool,
    /// When the test was answered. A higher one than the caller saw means a later write may have rolled.
    pub high_watermark: Offset,
}

/// The committed offsets that could be had, and the groups for which no coordinator answered.
#[derive(Debug, Clone, Default)]
pub(crate) struct Commits {
    pub commits: Vec<Commit>,
    pub not_checked: Vec<NotChecked>,
}
