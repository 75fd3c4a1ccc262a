//! A source that counts every fetched byte, and holds all its users to one rate. It wraps clusters, not directories.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::turns::Turns;
use crate::model::*;
use crate::scan::rate::{self, Account};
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
    turns: Option<Arc<Turns>>,
}

struct Meter {
    fetched: AtomicU64,
    /// Both are `None` without a rate limit.
    all: Option<Account>,
    probes: Option<Account>,
    progress: Arc<Progress>,
}

impl Metered {
    pub fn new(inner: Arc<dyn Source>, options: &ScanOptions) -> Self {
        let account = |share| options.bytes_per_second.map(|rate| Account::new(rate, share));
        let meter = Meter {
            fetched: AtomicU64::new(0),
            all: account(1.0),
            probes: account(PROBES_SHARE_OF_RATE),
            progress: Arc::clone(&options.progress),
        };
        Self { inner, meter: Arc::new(meter), waits: true, turns: None }
    }

    /// For a round's probes, which must not queue behind a long read. The reads wait for their bytes instead.
    pub fn without_waiting(&self) -> Self {
        Self { waits: false, ..self.clone() }
    }

    /// For the reads of one order.
    pub fn taking(&self, turns: &Arc<Turns>) -> Self {
        Self { turns: Some(Arc::clone(turns)), ..self.clone() }
    }

    pub fn fetched_bytes(&self) -> u64 {
        self.meter.fetched.load(Relaxed)
    }

    pub fn can_afford_probes(&self) -> bool {
        self.meter.probes.as_ref().is_none_or(|probes| probes.paid_at() <= self.now())
    }

    fn fetch_at_rate(&self, request: Fetch) -> Pending<Vec<SourceResult<Chunk>>> {
        if self.waits {
            self.wait_for_rate();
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

    fn wait_for_rate(&self) {
        if let Some(all) = &self.meter.all {
            rate::wait_until(self, all.paid_at(), &self.meter.progress);
        }
    }
}

impl Meter {
    fn charge(&self, bytes: u64, asked_at: Millis, is_probe: bool) {
        self.fetched.fetch_add(bytes, Relaxed);
        for account in self.all.iter().chain(self.probes.iter().filter(|_| is_probe)) {
            account.charge(bytes, asked_at);
        }
    }
}

impl Source for Metered {
    fn fetch(&self, mut request: Fetch) -> Pending<Vec<SourceResult<Chunk>>> {
        let Some(turns) = self.turns.clone() else { return self.fetch_at_rate(request) };
        let admit =
            |(replica, _): &(Replica, Offset)| turns.admit(&replica.topic).map(|()| replica.topic.clone());
        let admitted: Vec<_> = request.positions.iter().map(admit).collect();
        let mut is_admitted = admitted.iter().map(Result::is_ok);
        request.positions.retain(|_| is_admitted.next() == Some(true));
        let pending = (!request.positions.is_empty()).then(|| self.fetch_at_rate(request));
        let clock = Arc::clone(&self.inner);
        Box::new(move || {
            let mut chunks = pending.map_or_else(Vec::new, |pending| pending()).into_iter();
            let mut bytes_by_topic = BTreeMap::new();
            let answer = |topic: SourceResult<Arc<str>>| {
                let bytes = bytes_by_topic.entry(topic?).or_default();
                chunks.next().unwrap_or(Err(SourceError::Moved)).inspect(|chunk| *bytes += chunk.bytes.len())
            };
            let answers = admitted.into_iter().map(answer).collect();
            turns.charge(&bytes_by_topic, clock.now());
            answers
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

    fn is_on_local_disk(&self, replica: &Replica, offset: Offset) -> SourceResult<bool> {
        self.inner.is_on_local_disk(replica, offset)
    }

    fn closed_segments(&self, offsets: Vec<(Replica, Offset)>) -> Pending<Vec<Option<SegmentTest>>> {
        self.inner.closed_segments(offsets)
    }

    fn producers(&self, replica: &Replica) -> SourceResult<Vec<Producer>> {
        self.inner.producers(replica)
    }

    fn transaction_status(
        &self,
        leader: &Replica,
        producer_id: i64,
        first_offset: Offset,
    ) -> SourceResult<TransactionStatus> {
        self.inner.transaction_status(leader, producer_id, first_offset)
    }

    fn log_dirs(&self, broker: BrokerId) -> SourceResult<Vec<LogDir>> {
        self.inner.log_dirs(broker)
    }

    fn commits(&self, topics: &[Topic]) -> SourceResult<Vec<Commit>> {
        self.inner.commits(topics)
    }

    fn transactional_id_user(&self, transactional_id: &str) -> SourceResult<crate::source::IdUser> {
        self.inner.transactional_id_user(transactional_id)
    }

    fn write_markers(&self, topic: &Topic, partitions: &[i32], transactional_id: &str) -> SourceResult<()> {
        self.inner.write_markers(topic, partitions, transactional_id)
    }
}
