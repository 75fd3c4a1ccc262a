//! A source that counts every fetched byte, and holds all its users to one rate. It wraps clusters, not directories.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use crate::scan::{Progress, ScanOptions};
use crate::source::*;
use crate::{Millis, Offset};

/// Probes do not wait their turn, so without a share of their own they could keep every read waiting for good.
const PROBES_SHARE_OF_RATE: f64 = 0.5;

#[derive(Clone)]
pub(super) struct Metered {
    inner: Arc<dyn Source>,
    meter: Arc<Meter>,
    waits: bool,
}

struct Meter {
    bytes_per_second: Option<u64>,
    fetched: AtomicU64,
    all: Account,
    probes: Account,
    progress: Arc<Progress>,
}

/// When the bytes fetched so far will have been paid for, in milliseconds on the source's clock.
#[derive(Default)]
struct Account(Mutex<f64>);

impl Metered {
    pub fn new(inner: Arc<dyn Source>, options: &ScanOptions) -> Self {
        let meter = Meter {
            bytes_per_second: options.bytes_per_second,
            fetched: AtomicU64::new(0),
            all: Account::default(),
            probes: Account::default(),
            progress: Arc::clone(&options.progress),
        };
        Self { inner, meter: Arc::new(meter), waits: true }
    }

    /// For a round's probes, which must not queue behind a long read. The reads wait for their bytes instead.
    pub fn without_waiting(&self) -> Self {
        Self { waits: false, ..self.clone() }
    }

    pub fn fetched_bytes(&self) -> u64 {
        self.meter.fetched.load(Relaxed)
    }

    pub fn can_afford_probes(&self) -> bool {
        self.meter.probes.paid_at() <= self.now()
    }

    fn wait_for_turn(&self) {
        let turn = self.meter.all.paid_at();
        while let wait @ 1.. = turn - self.now() {
            if self.meter.progress.is_cancelled() {
                return;
            }
            self.sleep(Duration::from_millis(wait.min(250) as u64));
        }
    }
}

impl Meter {
    fn charge(&self, bytes: u64, asked_at: Millis, is_probe: bool) {
        self.fetched.fetch_add(bytes, Relaxed);
        let Some(rate) = self.bytes_per_second else { return };
        let millis = bytes as f64 * 1e3 / rate.max(1) as f64;
        self.all.charge(millis, asked_at);
        if is_probe {
            self.probes.charge(millis / PROBES_SHARE_OF_RATE, asked_at);
        }
    }
}

impl Account {
    fn paid_at(&self) -> Millis {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) as Millis
    }

    fn charge(&self, millis: f64, from: Millis) {
        let mut paid_at = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        *paid_at = paid_at.max(from as f64) + millis;
    }
}

impl Source for Metered {
    fn fetch(&self, request: Fetch) -> Pending<Vec<SourceResult<Chunk>>> {
        if self.waits {
            self.wait_for_turn();
        }
        let (meter, asked_at, pending) = (Arc::clone(&self.meter), self.now(), self.inner.fetch(request));
        let is_probe = !self.waits;
        Box::new(move || {
            let chunks = pending();
            let bytes = chunks.iter().flatten().map(|chunk| chunk.bytes.len() as u64).sum();
            meter.charge(bytes, asked_at, is_probe);
            chunks
        })
    }

    fn cluster(&self) -> &Cluster {
        self.inner.cluster()
    }

    fn now(&self) -> Millis {
        self.inner.now()
    }

    fn sleep(&self, span: Duration) {
        self.inner.sleep(span);
    }

    fn topic_names(&self) -> SourceResult<Vec<String>> {
        self.inner.topic_names()
    }

    fn describe(&self, topics: &[String]) -> Vec<SourceResult<Topic>> {
        self.inner.describe(topics)
    }

    fn topic_settings(&self, topics: &[String]) -> Vec<SourceResult<Settings>> {
        self.inner.topic_settings(topics)
    }

    fn broker_settings(&self, broker: BrokerId) -> SourceResult<Settings> {
        self.inner.broker_settings(broker)
    }

    fn bounds(&self, replicas: &[Replica]) -> Vec<SourceResult<Bounds>> {
        self.inner.bounds(replicas)
    }

    fn closed_segments(&self, offsets: Vec<(Replica, Offset)>) -> Pending<Vec<Option<SegmentProbe>>> {
        self.inner.closed_segments(offsets)
    }

    fn producers(&self, replica: &Replica) -> SourceResult<Vec<Producer>> {
        self.inner.producers(replica)
    }

    fn log_dirs(&self, broker: BrokerId) -> SourceResult<Vec<LogDir>> {
        self.inner.log_dirs(broker)
    }

    fn commits(&self, topics: &[Topic]) -> SourceResult<Vec<Commit>> {
        self.inner.commits(topics)
    }

    fn write_markers(&self, topic: &Topic, partitions: &[i32], transactional_id: &str) -> SourceResult<()> {
        self.inner.write_markers(topic, partitions, transactional_id)
    }
}
