//! The second read of an export, which writes out the records that the first one picked.

use std::collections::HashMap;
use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;

use super::live_keys::{LiveKey, LiveKeys};
use super::{Encode, ExportError, LiveRecord, complete, spill_error};
use crate::Offset;
use crate::keys::{KeyIndex, KeyMap};
use crate::model::{Replica, TxnState};
use crate::scan::{self, Budget, Collector, Job, Merge, Progress, Run, RunItem, ScannedRecord};
use crate::source::Source;

const FLUSH_BYTES: usize = 64 << 10;

/// `live` has each job's keys. Gives the number of records written.
pub(super) fn copy(
    source: &dyn Source,
    jobs: &[Job],
    options: &Budget,
    live: &[LiveKeys],
    encode: &Encode<'_>,
    out: &mut (dyn Write + Send),
) -> Result<u64, ExportError> {
    let partitions = jobs.iter().map(|job| job.replica.partition);
    let positions =
        live.iter().map(|live| Mutex::new(Position { picked: &live.by_offset, ..Position::default() }));
    let positions: HashMap<_, _> = partitions.zip(positions).collect();
    let output = Mutex::new(Output { out, written: Ok(()) });
    let copier = |replica: &Replica| Copier {
        partition: replica.partition,
        position: &positions[&replica.partition],
        output: &output,
        encode,
        progress: &options.progress,
    };
    let reads = complete(jobs, scan::scan(source, jobs, options, copier)).map(drop);
    output.into_inner().written.map_err(ExportError::Output)?;
    if let Some(cause) = positions.values().find_map(|position| position.lock().failure.take()) {
        return Err(spill_error(options, &cause));
    }
    reads.map(|()| positions.values().map(|position| position.lock().records).sum())
}

/// How far a partition has been written. It outlives a read that starts again, so nothing is written twice.
#[derive(Default)]
struct Position<'k> {
    picked: &'k [Arc<Run<LiveKey>>],
    /// Those still to come. It has buffers, so it exists only while the partition is read.
    ahead: Option<Merge<'k, LiveKey>>,
    /// Keys whose picked record was cleaned away before its turn. The record that replaced it lies ahead.
    overtaken: KeyMap<Offset>,
    failure: Option<io::Error>,
    buffer: Vec<u8>,
    records: u64,
}

impl Position<'_> {
    /// Whether this record is the one that speaks for its key.
    #[inline]
    fn takes(&mut self, key: LiveKey) -> io::Result<bool> {
        if !self.picked.is_empty() {
            self.ahead = Some(Merge::new(std::mem::take(&mut self.picked).iter().map(Arc::as_ref))?);
        }
        while let Some(ahead) = &mut self.ahead
            && let Some(order) = ahead.next_order().filter(|order| *order <= key.order())
            && let Some((_, picked)) = ahead.next_of(order)?
        {
            if picked == key {
                return Ok(true);
            }
            self.overtaken.insert(picked.hash, picked.offset);
        }
        Ok(self.overtaken.get(&key.hash).is_some_and(|picked| *picked < key.offset)
            && self.overtaken.remove(&key.hash).is_some())
    }
}

struct Output<'a> {
    out: &'a mut (dyn Write + Send),
    written: io::Result<()>,
}

struct Copier<'a, 'k, 'o> {
    partition: i32,
    position: &'a Mutex<Position<'k>>,
    output: &'a Mutex<Output<'o>>,
    encode: &'a Encode<'a>,
    progress: &'a Progress,
}

impl Copier<'_, '_, '_> {
    fn flush(&self, buffer: &[u8]) {
        let mut output = self.output.lock();
        if output.written.is_ok() {
            output.written = output.out.write_all(buffer);
            self.progress.cancelled.fetch_or(output.written.is_err(), Relaxed);
        }
    }
}

impl Collector for Copier<'_, '_, '_> {
    type Output = ();

    const INDEXES_KEYS: bool = false;

    fn record(&mut self, seen: &ScannedRecord<'_>) {
        let (Some(key), TxnState::Committed) = (seen.record.key, seen.txn_state) else { return };
        let (offset, timestamp) = (seen.record.offset, seen.record.timestamp);
        let mut position = self.position.lock();
        let taken = position.takes(LiveKey { offset, hash: seen.hash }).unwrap_or_else(|cause| {
            position.ahead = None;
            position.failure = Some(cause);
            self.progress.cancelled.store(true, Relaxed);
            false
        });
        let Some(value) = seen.record.value.filter(|_| taken) else { return };
        let record = LiveRecord {
            key,
            value,
            headers: seen.record.headers,
            partition: self.partition,
            offset,
            timestamp,
        };
        (self.encode)(&record, &mut position.buffer);
        position.records += 1;
        if position.buffer.len() >= FLUSH_BYTES {
            self.flush(&position.buffer);
            position.buffer.clear();
        }
    }

    fn finish(&mut self, _: &KeyIndex) {
        let mut position = self.position.lock();
        position.ahead.take_if(|ahead| ahead.next_order().is_none());
        self.flush(&std::mem::take(&mut position.buffer));
    }

    fn merge((): &mut (), (): ()) {}
}
