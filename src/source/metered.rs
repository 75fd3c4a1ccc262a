//! The rate limit: a source that counts every fetched byte, and holds all who share it to one rate.
//!
//! A response's size is known only when it arrives, so each fetch waits until the earlier ones are paid for. At
//! 10 MB a second, 1 MB delays the next fetch by a little over 0.1 s. The little is what keeps any five seconds
//! within the limit, although up to half a second's bytes are in flight and unpaid.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use parking_lot::Mutex;

use super::*;

/// The share of the limit at which bytes are paid for.
const STEADY_RATE: f64 = 0.9;
/// Urgent fetches do not wait, so without a share of their own they could keep every read waiting for good.
const URGENT_RATE: f64 = 0.45;
/// For the agent's tails and the urgent fetches together. The rest keeps whole reads going when writes outrun the limit.
const PREFERRED_RATE: f64 = 0.8;
/// How soon a wait notices that it should end.
const LONGEST_SLEEP: Millis = 250;

/// Lets its owner refuse the fetches of some topics.
pub(crate) trait FetchGate: Send + Sync {
    fn admit(&self, topic: &str) -> SourceResult<()>;

    /// Follows each response, with its bytes for each topic that was admitted.
    fn charge(&self, bytes_by_topic: &BTreeMap<Arc<str>, usize>, now: Millis);
}

#[derive(Clone)]
pub(crate) struct Metered {
    inner: Arc<dyn Source>,
    meter: Arc<Meter>,
    priority: Priority,
    gate: Option<Arc<dyn FetchGate>>,
}

/// A fetch is charged to the account of its priority and to those of the lower ones, and waits only for its own.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Priority {
    Usual,
    Preferred,
    Urgent,
}

struct Meter {
    /// All three are `None` without a rate limit.
    all: Option<Account>,
    preferred: Option<Account>,
    urgent: Option<Account>,
    progress: Arc<Progress>,
}

struct Account {
    bytes_per_second: f64,
    /// When the bytes fetched so far will have been paid for.
    paid_at: Mutex<f64>,
}

impl Account {
    fn paid_at(&self) -> Millis {
        *self.paid_at.lock() as Millis
    }

    fn charge(&self, bytes: u64, asked_at: Millis) {
        let mut paid_at = self.paid_at.lock();
        *paid_at = paid_at.max(asked_at as f64) + bytes as f64 * 1e3 / self.bytes_per_second;
    }
}

impl Metered {
    pub fn new(inner: Arc<dyn Source>, bytes_per_second: Option<u64>, progress: &Arc<Progress>) -> Self {
        let account = |share: f64| {
            Some(Account {
                bytes_per_second: bytes_per_second?.max(1) as f64 * share,
                paid_at: Mutex::new(f64::MIN),
            })
        };
        let meter = Meter {
            all: account(STEADY_RATE),
            preferred: account(PREFERRED_RATE),
            urgent: account(URGENT_RATE),
            progress: Arc::clone(progress),
        };
        Self { inner, meter: Arc::new(meter), priority: Priority::Usual, gate: None }
    }

    /// For small fetches that must not queue behind a long read. The reads wait for their bytes instead.
    pub fn without_waiting(&self) -> Self {
        Self { priority: Priority::Urgent, ..self.clone() }
    }

    /// For reads that go before all others.
    pub fn preferred(&self) -> Self {
        Self { priority: Priority::Preferred, ..self.clone() }
    }

    /// Whether the fetches made [`Self::without_waiting`] are within their share of the rate.
    pub fn can_afford_spot_checks(&self) -> bool {
        self.meter.urgent.as_ref().is_none_or(|urgent| urgent.paid_at() <= self.now())
    }

    pub fn behind(&self, gate: Arc<dyn FetchGate>) -> Self {
        Self { gate: Some(gate), ..self.clone() }
    }

    pub fn fetched_bytes(&self) -> u64 {
        self.meter.progress.metered_bytes.load(Relaxed)
    }

    fn fetch_at_rate(&self, request: Fetch) -> Pending<Vec<SourceResult<Chunk>>> {
        let Meter { all, preferred, progress, .. } = &*self.meter;
        let account = match self.priority {
            Priority::Usual => all.as_ref(),
            Priority::Preferred => preferred.as_ref(),
            Priority::Urgent => None,
        };
        while let Some(wait @ 1..) = account.map(|account| account.paid_at().saturating_sub(self.now())) {
            if progress.is_cancelled() || progress.is_past_deadline(self.now()) {
                break;
            }
            self.sleep(Duration::from_millis(wait.min(LONGEST_SLEEP) as u64));
        }
        let (meter, priority, asked_at) = (Arc::clone(&self.meter), self.priority, self.now());
        let pending = self.inner.fetch(request);
        Box::new(move || {
            let chunks = pending();
            let bytes = chunks.iter().flatten().map(|chunk| chunk.bytes.len() as u64).sum();
            meter.progress.metered_bytes.fetch_add(bytes, Relaxed);
            let accounts = [&meter.all, &meter.preferred, &meter.urgent];
            for account in accounts[..=priority as usize].iter().copied().flatten() {
                account.charge(bytes, asked_at);
            }
            chunks
        })
    }
}

impl Source for Metered {
    fn fetch(&self, mut request: Fetch) -> Pending<Vec<SourceResult<Chunk>>> {
        let Some(gate) = self.gate.clone() else { return self.fetch_at_rate(request) };
        let admit =
            |(replica, _): &(Replica, Offset)| gate.admit(&replica.topic).map(|()| replica.topic.clone());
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
            gate.charge(&bytes_by_topic, clock.now());
            answers
        })
    }

    fn with_retired_partitions(&self) -> Option<Box<dyn Source>> {
        Some(Box::new(Self { inner: self.inner.with_retired_partitions()?.into(), ..self.clone() }))
    }

    delegate::delegate! {
        to self.inner {
            fn cluster(&self) -> &Cluster;
            fn now(&self) -> Millis;
            fn sleep(&self, span: Duration);
            fn topic_names(&self) -> SourceResult<Vec<String>>;
            fn describe(&self, topics: &[String]) -> Vec<SourceResult<Topic>>;
            fn topic_settings(&self, topics: &[String]) -> Vec<SourceResult<TopicSettings>>;
            fn broker_settings(&self, broker: BrokerId) -> SourceResult<Settings>;
            fn bounds(&self, replicas: &[Replica]) -> Vec<SourceResult<Bounds>>;
            fn is_on_local_disk(&self, replica: &Replica, offset: Offset) -> SourceResult<bool>;
            fn closed_segments(&self, offsets: Vec<(Replica, Offset)>) -> Pending<Vec<Option<SegmentTest>>>;
            fn producers(&self, replica: &Replica) -> SourceResult<Vec<Producer>>;
            fn transaction_status(&self, leader: &Replica, id: i64, first: Offset) -> SourceResult<TransactionStatus>;
            fn cleaner_point(&self, replica: &Replica) -> Option<Offset>;
            fn leftovers(&self, replica: &Replica) -> SourceResult<Vec<Leftover>>;
            fn log_dirs(&self, broker: BrokerId) -> SourceResult<Vec<LogDir>>;
            fn commits(&self, topics: &[Topic]) -> SourceResult<Commits>;
            fn admin(&self) -> SourceResult<&dyn Admin>;
        }
    }
}
