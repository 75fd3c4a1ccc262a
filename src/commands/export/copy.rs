//! The second read of an export, which writes out the records that the first one picked.

use std::collections::HashMap;
use std::io::{self, Write};
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;

use super::{Encode, ExportError, LiveKey, LiveKeys, LiveRecord, complete};
use crate::Offset;
use crate::keys::KeyIndex;
use crate::model::{Replica, TxnState};
use crate::scan::{self, Budget, Collector, Job, Progress, ScannedRecord};
use crate::source::Source;

const FLUSH_BYTES: usize = 64 << 10;

/// `live` has each job's keys in order of their offsets. Gives the number of records written.
pub(super) fn copy(
    source: &dyn Source,
    jobs: &[Job],
    options: &Budget,
    live: Vec<LiveKeys>,
    encode: &Encode<'_>,
    out: &mut (dyn Write + Send),
) -> Result<u64, ExportError> {
    let start = |(job, live): (&Job, LiveKeys)| {
        (job.replica.partition, Mutex::new(Position { live: live.keys, ..Position::default() }))
    };
    let positions: HashMap<_, _> = jobs.iter().zip(live).map(start).collect();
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
    reads.map(|()| positions.values().map(|position| position.lock().records).sum())
}

/// How far a partition has been written. It outlives a read that starts again, so nothing is written twice.
#[derive(Default)]
struct Position {
    live: Vec<LiveKey>,
    next: usize,
    /// Keys whose picked record was cleaned away before its turn. The record that replaced it lies ahead.
    overtaken: HashMap<u64, Offset>,
    buffer: Vec<u8>,
    records: u64,
}

impl Position {
    /// Whether this record is the one that speaks for its key.
    fn takes(&mut self, key: LiveKey) -> bool {
        while let Some(picked) = self.live.get(self.next).filter(|picked| picked.offset <= key.offset) {
            self.next += 1;
            if *picked == key {
                return true;
            }
            self.overtaken.insert(picked.hash, picked.offset);
        }
        self.overtaken.get(&key.hash).is_some_and(|picked| *picked < key.offset)
            && self.overtaken.remove(&key.hash).is_some()
    }
}

struct Output<'a> {
    out: &'a mut (dyn Write + Send),
    written: io::Result<()>,
}

struct Copier<'a, 'o> {
    partition: i32,
    position: &'a Mutex<Position>,
    output: &'a Mutex<Output<'o>>,
    encode: &'a Encode<'a>,
    progress: &'a Progress,
}

impl Copier<'_, '_> {
    fn flush(&self, buffer: &[u8]) {
        let mut output = self.output.lock();
        if output.written.is_ok() {
            output.written = output.out.write_all(buffer);
            self.progress.cancelled.fetch_or(output.written.is_err(), Relaxed);
        }
    }
}

impl Collector for Copier<'_, '_> {
    type Output = ();

    const INDEXES_KEYS: bool = false;

    fn record(&mut self, seen: &ScannedRecord<'_>) {
        let (Some(key), TxnState::Committed) = (seen.record.key, seen.txn_state) else { return };
        let (offset, timestamp) = (seen.record.offset, seen.record.timestamp);
        let mut position = self.position.lock();
        let taken = position.takes(LiveKey { offset, hash: seen.hash.other_half() });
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
        self.flush(&std::mem::take(&mut self.position.lock().buffer));
    }

    fn merge((): &mut (), (): ()) {}
}
