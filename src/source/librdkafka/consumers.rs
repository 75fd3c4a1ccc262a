//! A pool of consumers, each of which reads one partition at a time and keeps its place between fetches.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::{ClientConfig, Message, TopicPartitionList};

use super::error::{moved_if_unknown, translate};
use super::repack::Run;
use crate::Offset;
use crate::kafka::client::{Config, Context};
use crate::model::{Bounds, Replica};
use crate::source::{Isolation, SourceError, SourceResult};

const SETTINGS: [(&str, &str); 11] = [
    // `assign` wants a name, though no group is joined and nothing is committed.
    ("group.id", "cleanpoint"),
    ("enable.auto.commit", "false"),
    ("enable.auto.offset.store", "false"),
    ("enable.partition.eof", "true"),
    ("auto.offset.reset", "error"),
    ("check.crcs", "true"),
    ("socket.nagle.disable", "true"),
    // The defaults pause for a second on a full queue, and for half of one at the end of a log.
    ("fetch.queue.backoff.ms", "5"),
    ("fetch.wait.max.ms", "5"),
    ("fetch.error.backoff.ms", "50"),
    ("queued.max.messages.kbytes", "8192"),
];
const POLL: Duration = Duration::from_millis(20);

pub(super) struct Consumers {
    config: Config,
    settings: ClientConfig,
    idle: Mutex<Vec<Placed>>,
}

struct Placed {
    consumer: BaseConsumer<Context>,
    /// The topic, partition and offset that it delivers next.
    place: Option<(Arc<str>, i32, Offset)>,
}

pub(super) struct Lease<'a> {
    pool: &'a Consumers,
    /// Taken only by `drop`.
    placed: Option<Placed>,
}

impl Consumers {
    pub fn new(config: &Config, isolation: Isolation) -> crate::Result<Self> {
        let mut settings = config.librdkafka()?;
        let level = if isolation == Isolation::Committed { "read_committed" } else { "read_uncommitted" };
        for (key, value) in SETTINGS.into_iter().chain([("isolation.level", level)]) {
            settings.set(key, value);
        }
        Ok(Self { config: config.clone(), settings, idle: Mutex::default() })
    }

    pub fn lease(&self) -> SourceResult<Lease<'_>> {
        self.lease_best(|placed| placed.place.is_none())
    }

    /// Prefers the consumer that has stopped at this very place, and has read ahead.
    pub fn lease_at(&self, replica: &Replica, offset: Offset) -> SourceResult<Lease<'_>> {
        let place = Some((replica.topic.clone(), replica.partition, offset));
        self.lease_best(|placed| placed.place == place)
    }

    fn lease_best(&self, suits: impl Fn(&Placed) -> bool) -> SourceResult<Lease<'_>> {
        let mut idle = self.idle.lock();
        let best = idle.iter().position(suits).or(idle.len().checked_sub(1)).map(|place| idle.remove(place));
        drop(idle);
        let placed = match best {
            Some(placed) => placed,
            None => {
                let consumer = self
                    .config
                    .create(&self.settings)
                    .map_err(|error| SourceError::failed(error.kind(), error))?;
                Placed { consumer, place: None }
            }
        };
        let mut lease = Lease { pool: self, placed: Some(placed) };
        lease.serve_events();
        Ok(lease)
    }
}

impl Lease<'_> {
    fn placed(&mut self) -> &mut Placed {
        self.placed.as_mut().expect("a lease holds its consumer until it is dropped")
    }

    pub fn consumer(&self) -> &BaseConsumer<Context> {
        &self.placed.as_ref().expect("a lease holds its consumer until it is dropped").consumer
    }

    /// librdkafka asks for a token, and reports failed connections, only to a caller that polls.
    fn serve_events(&mut self) {
        if self.placed().place.is_none() {
            while self.consumer().poll(Duration::from_millis(1)).is_some() {}
        }
    }

    /// Waits until the login is accepted, and gives the cluster's id.
    pub fn log_in(&mut self) -> SourceResult<Option<String>> {
        let deadline = Instant::now() + self.pool.config.timeout();
        let mut wait = POLL * 5;
        loop {
            let Err(error) = self.consumer().fetch_metadata(Some("__consumer_offsets"), wait) else {
                return Ok(self.consumer().client().fetch_cluster_id(wait));
            };
            self.serve_events();
            let error = self.explain(&error, None);
            if Instant::now() >= deadline
                || matches!(error, SourceError::Failed { kind: crate::ErrorKind::Denied, .. })
            {
                return Err(error);
            }
            wait = (wait * 2).min(deadline.saturating_duration_since(Instant::now()));
        }
    }

    pub fn explain(&self, error: &KafkaError, topic: Option<&str>) -> SourceError {
        translate(error, topic, self.consumer().context().take_complaint())
    }

    /// The end is the last stable offset or the high watermark, as the consumer's isolation has it.
    pub fn bounds(&self, replica: &Replica) -> SourceResult<Bounds> {
        let ends =
            self.consumer().fetch_watermarks(&replica.topic, replica.partition, self.pool.config.timeout());
        let (log_start, end) =
            ends.map_err(|error| moved_if_unknown(self.explain(&error, Some(&replica.topic))))?;
        Ok(Bounds { log_start, last_stable: end, high_watermark: end })
    }

    /// Extends `run` up to the offset `until`, or until it holds `room` bytes.
    pub fn read(&mut self, replica: &Replica, run: &mut Run, until: Offset, room: usize) -> SourceResult<()> {
        if run.end >= until || run.bytes() >= room {
            return Ok(());
        }
        let place = |offset| Some((replica.topic.clone(), replica.partition, offset));
        let is_in_place = self.placed().place.take() == place(run.end);
        let read = self.poll_into(replica, run, until, room, is_in_place);
        if matches!(read, Ok(true)) {
            self.placed().place = place(run.end);
        }
        read.map(drop).map_err(|error| moved_if_unknown(self.explain(&error, Some(&replica.topic))))
    }

    fn assign(&self, replica: &Replica, offset: Offset) -> Result<(), KafkaError> {
        let mut list = TopicPartitionList::new();
        list.add_partition_offset(&replica.topic, replica.partition, rdkafka::Offset::Offset(offset))?;
        self.consumer().assign(&list)
    }

    /// Gives whether the consumer can go on from where the run ends.
    fn poll_into(
        &self,
        replica: &Replica,
        run: &mut Run,
        until: Offset,
        room: usize,
        mut has_read_ahead: bool,
    ) -> Result<bool, KafkaError> {
        use RDKafkaErrorCode::*;
        if !has_read_ahead {
            self.assign(replica, run.end)?;
        }
        let mut heard_at = Instant::now();
        while run.end < until && run.bytes() < room {
            match self.consumer().poll(POLL) {
                Some(Ok(message)) if message.offset() < run.end => {}
                Some(Ok(message)) if message.offset() >= until => run.end = until,
                Some(Ok(message)) => {
                    run.push(&message);
                    heard_at = Instant::now();
                }
                // librdkafka reconnects by itself, and looks for the group's coordinator without needing it.
                Some(Err(KafkaError::MessageConsumption(
                    BrokerTransportFailure | AllBrokersDown | Resolve | GroupAuthorizationFailed,
                ))) => {}
                // An end that was found before `until` was asked for may lie below it.
                Some(Err(KafkaError::PartitionEOF(_))) if std::mem::take(&mut has_read_ahead) => {
                    self.assign(replica, run.end)?
                }
                Some(Err(KafkaError::PartitionEOF(_))) => run.end = until,
                None => {}
                Some(Err(error)) => return Err(error),
            }
            if heard_at.elapsed() > self.pool.config.timeout() {
                return Err(KafkaError::MessageConsumption(OperationTimedOut));
            }
        }
        Ok(run.end < until)
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        // A consumer that keeps its partition goes on fetching. One that cannot let go is not used again.
        let usable =
            self.placed.take().filter(|placed| placed.place.is_some() || placed.consumer.unassign().is_ok());
        self.pool.idle.lock().extend(usable);
    }
}
