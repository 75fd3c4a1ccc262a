//! Writes, and the rolls that they cause.

use bytes::Bytes;

use super::error::Refusal;
use super::{Batch, Content, Log, NewRecord, Record, Segment};
use crate::{Millis, Offset, Result};

/// Above every id that the public methods take.
const NUDGING_PRODUCER: i64 = 1 << 32;

impl Log {
    /// Appends one record as a batch of its own, and returns its offset.
    pub fn put(&mut self, key: impl AsRef<[u8]>, value: impl AsRef<[u8]>) -> Result<i64> {
        self.append([NewRecord::new(key, value)])
    }

    /// Appends one tombstone as a batch of its own, and returns its offset.
    pub fn delete(&mut self, key: impl AsRef<[u8]>) -> Result<i64> {
        self.append([NewRecord::tombstone(key)])
    }

    /// Appends one batch, and returns its first offset. A batch that is refused changes nothing.
    pub fn append(&mut self, records: impl IntoIterator<Item = NewRecord>) -> Result<i64> {
        self.append_data(None, Content::Data, records)
    }

    /// Appends one batch from an idempotent producer. The cleaner keeps the header of its last batch.
    pub fn append_idempotent(
        &mut self,
        producer: u32,
        records: impl IntoIterator<Item = NewRecord>,
    ) -> Result<i64> {
        if self.producers.open_since(producer.into()).is_some() {
            return Err(Refusal::TransactionOpen(producer.into()).into());
        }
        self.append_data(Some(producer.into()), Content::Data, records)
    }

    /// Appends one batch to the producer's transaction, and opens one if need be.
    ///
    /// ```
    /// use cleanpoint::reference::{Broker, Config, Log, NewRecord};
    ///
    /// let mut log = Log::new(Config::new(Broker::Kafka4_3));
    /// log.append_transactional(7, [NewRecord::new("alice", "paid")])?;
    /// log.put("bob", "free")?;
    /// assert_eq!(log.records().count(), 0);
    ///
    /// log.abort(7)?;
    /// assert_eq!((log.records().count(), log.records_uncommitted().count()), (1, 2));
    /// # Ok::<(), cleanpoint::Error>(())
    /// ```
    pub fn append_transactional(
        &mut self,
        producer: u32,
        records: impl IntoIterator<Item = NewRecord>,
    ) -> Result<i64> {
        self.append_data(Some(producer.into()), Content::Transactional, records)
    }

    /// Appends the marker that commits the producer's transaction, and returns its offset.
    pub fn commit(&mut self, producer: u32) -> Result<i64> {
        self.append_control(producer.into(), 0, Content::Commit)
    }

    /// Appends the marker that aborts the producer's transaction, and returns its offset.
    pub fn abort(&mut self, producer: u32) -> Result<i64> {
        self.append_control(producer.into(), 0, Content::Abort)
    }

    /// Appends an empty transaction, as `cleanpoint nudge` does, and returns the offset of its marker. It rolls
    /// a segment that is due, and adds no record.
    pub fn nudge(&mut self) -> Result<i64> {
        // Each nudge takes its transactional id over anew.
        let epoch = self.producers.active.get(&NUDGING_PRODUCER).map_or(0, |producer| producer.epoch + 1);
        if self.is_redpanda() {
            self.append_control(NUDGING_PRODUCER, epoch, Content::Fence)?;
        }
        self.append_control(NUDGING_PRODUCER, epoch, Content::Commit)
    }

    /// Appends a record that stands for many, and so takes `bytes` whatever it holds.
    pub(crate) fn append_scaled(&mut self, key: u64, deletes: bool, bytes: u64) -> Offset {
        let (offset, timestamp) = (self.end, self.now);
        let (key, value) = (Some(Bytes::copy_from_slice(&key.to_be_bytes())), (!deletes).then(Bytes::new));
        let records = vec![Record { offset, timestamp, key, value, headers: Vec::new() }];
        let mut batch = Batch { weight: Some(bytes), ..Batch::new(offset, Content::Data, records) };
        batch.seal();
        self.store(batch);
        offset
    }

    /// Takes all that the log holds for cleaned long ago.
    pub(crate) fn assume_clean(&mut self) {
        self.segments.iter_mut().for_each(|segment| segment.clean_since = Some(self.now));
        self.checkpoint = self.end;
        self.roll();
    }

    /// Begins the next leader epoch. On Redpanda that is a new Raft term, which closes the active segment.
    #[cfg(test)]
    pub(crate) fn elect(&mut self) {
        self.leader_epoch += 1;
        if self.is_redpanda() && !self.active().batches.is_empty() {
            self.roll();
            self.quiet_until = Millis::MIN;
        }
    }

    /// Removes the records at these offsets, as a faulty cleaner would.
    #[cfg(test)]
    pub(crate) fn lose(&mut self, offsets: &[Offset]) {
        for segment in &mut self.segments {
            segment.rewrite(|batch| {
                let mut removed = Vec::new();
                batch.retain(&mut removed, |record| !offsets.contains(&record.offset()));
                removed.is_empty() || !batch.records.is_empty()
            });
        }
    }

    /// Copies what the leader has beyond this log's end, gaps and stamps included.
    pub(crate) fn follow(&mut self, leader: &Log) {
        if self.end < leader.log_start_offset() {
            self.end = leader.log_start_offset();
            self.segments = vec![Segment::new(self.end, self.now)];
            self.producers = Default::default();
        }
        let from = self.end;
        for segment in &leader.segments[leader.segment_of(from)..] {
            let known = segment.batches.partition_point(|batch| batch.last < from);
            segment.batches[known..].iter().for_each(|batch| self.store(batch.clone()));
        }
    }

    fn append_data(
        &mut self,
        producer: Option<i64>,
        content: Content,
        records: impl IntoIterator<Item = NewRecord>,
    ) -> Result<Offset> {
        let fence = producer.filter(|id| {
            self.is_redpanda()
                && content == Content::Transactional
                && self.producers.open_since(*id).is_none()
        });
        let batch = self.batch(self.end + i64::from(fence.is_some()), content, producer, records)?;
        if self.limits.compact
            && !self.is_redpanda()
            && batch.records.iter().any(|record| record.key.is_none())
        {
            return Err(Refusal::NullKey.into());
        }
        if let Some(id) = fence {
            self.append_control(id, 0, Content::Fence)?;
        }
        let base = batch.base;
        self.store(batch);
        Ok(base)
    }

    fn append_control(&mut self, producer: i64, epoch: i32, content: Content) -> Result<Offset> {
        let key: &[u8] = match content {
            Content::Abort => &[0, 0, 0, 0],
            Content::Commit => &[0, 0, 0, 1],
            // Redpanda's own batch type and the producer id, where Kafka has a version and a type.
            _ => &[10, 0, 0, 0, 0, 0, 0, 0, 0],
        };
        let record = NewRecord::shared(Some(Bytes::from_static(key)), Some(Bytes::from_static(&[0; 6])));
        let batch = Batch { epoch, ..self.batch(self.end, content, Some(producer), [record])? };
        self.store(batch);
        Ok(self.end - 1)
    }

    fn batch(
        &self,
        base: Offset,
        content: Content,
        producer: Option<i64>,
        records: impl IntoIterator<Item = NewRecord>,
    ) -> Result<Batch, Refusal> {
        let broker_time = self.limits.broker_time;
        let records: Vec<_> = (records.into_iter().zip(base..))
            .map(|(NewRecord { timestamp, key, value, headers }, offset)| {
                let timestamp = timestamp.filter(|_| !broker_time).unwrap_or(self.now);
                Record { offset, timestamp, key, value, headers }
            })
            .collect();
        if records.is_empty() {
            return Err(Refusal::EmptyBatch);
        }
        let leader_epoch = self.leader_epoch;
        let mut batch = Batch { producer, broker_time, leader_epoch, ..Batch::new(base, content, records) };
        batch.seal();
        if batch.size > self.limits.segment_bytes && !self.is_redpanda() {
            return Err(Refusal::BatchTooLarge { size: batch.size, limit: self.limits.segment_bytes });
        }
        Ok(batch)
    }

    fn store(&mut self, batch: Batch) {
        if self.must_roll_before(&batch) {
            self.roll();
        }
        let opens = self.active().batches.is_empty();
        if opens
            || batch.content.is_control()
            || (self.limits.delete && self.limits.retention_bytes.is_some())
        {
            self.quiet_until = Millis::MIN;
        }
        self.end = batch.last + 1;
        self.producers.observe(&batch);
        let (now, starts_clock) = (self.now, opens && self.is_redpanda());
        let active = self.segments.last_mut().expect("a log has a segment");
        active.modified = now;
        if starts_clock {
            active.opened = now;
        }
        active.push(batch);
    }

    fn must_roll_before(&self, batch: &Batch) -> bool {
        let active = self.active();
        let Some(first) = active.first_timestamp() else { return false };
        if self.is_redpanda() {
            return active.size >= self.limits.segment_bytes
                || active.leader_epoch() != Some(batch.leader_epoch);
        }
        let age =
            if first >= 0 { batch.max_timestamp.saturating_sub(first) } else { self.now - active.opened };
        let jitter = match self.limits.jitter_ms {
            0 => 0,
            most => fastrand::Rng::with_seed(active.base as u64).i64(0..most),
        };
        active.size + batch.size > self.limits.segment_bytes || age > self.limits.roll_ms - jitter
    }

    pub(super) fn roll(&mut self) {
        self.segments.push(Segment::new(self.end, self.now));
    }
}
