//! Writing records with rdkafka.

use std::sync::Mutex;
use std::time::Duration;

use rdkafka::ClientContext;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::message::{DeliveryResult, Header};
use rdkafka::producer::{BaseRecord, Producer, ProducerContext, ThreadedProducer};
use rdkafka::types::RDKafkaRespErr;

use super::admin::client_config;
use super::{PATIENCE, Topic};

/// A record to write: to partition 0 and at the present time, unless told otherwise.
#[derive(Debug, Clone)]
pub struct Record {
    pub key: Option<Vec<u8>>,
    pub value: Option<Vec<u8>>,
    pub partition: Option<i32>,
    pub timestamp: Option<i64>,
    pub headers: Vec<(String, Vec<u8>)>,
}

pub fn put(key: impl AsRef<[u8]>, value: impl AsRef<[u8]>) -> Record {
    let (key, value) = (Some(key.as_ref().to_vec()), Some(value.as_ref().to_vec()));
    Record { key, value, partition: Some(0), timestamp: None, headers: Vec::new() }
}

/// A tombstone.
pub fn delete(key: impl AsRef<[u8]>) -> Record {
    Record { value: None, ..put(key, "") }
}

/// A record with a null key, which a compacted topic refuses.
pub fn keyless(value: impl AsRef<[u8]>) -> Record {
    Record { key: None, ..put("", value) }
}

impl Record {
    pub fn partition(self, partition: i32) -> Self {
        Self { partition: Some(partition), ..self }
    }

    /// Leaves the partition to the writer's `partitioner`.
    pub fn by_key(self) -> Self {
        Self { partition: None, ..self }
    }

    pub fn at(self, timestamp_ms: i64) -> Self {
        Self { timestamp: Some(timestamp_ms), ..self }
    }

    pub fn header(mut self, name: &str, value: impl AsRef<[u8]>) -> Self {
        self.headers.push((name.into(), value.as_ref().to_vec()));
        self
    }
}

/// A producer for one topic.
pub struct Writer {
    topic: String,
    producer: ThreadedProducer<FirstFailure>,
}

#[derive(Default)]
pub struct FirstFailure(Mutex<Option<KafkaError>>);

impl ClientContext for FirstFailure {}

impl ProducerContext for FirstFailure {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult<'_>, (): ()) {
        if let Err((error, _)) = result {
            self.0.lock().unwrap().get_or_insert_with(|| error.clone());
        }
    }
}

impl Writer {
    pub(super) fn new(topic: &Topic, settings: &[(&str, &str)]) -> Self {
        let mut config = client_config(&topic.bootstrap);
        // Records wait for the flush, so that one write is one batch. One request at a time keeps
        // them in order through retries.
        config.set("linger.ms", "900").set("max.in.flight", "1");
        for &(key, value) in settings {
            config.set(key, value);
        }
        let producer: ThreadedProducer<_> = config.create_with_context(FirstFailure::default()).unwrap();
        producer.client().fetch_metadata(Some(&topic.name), PATIENCE).unwrap();
        if config.get("transactional.id").is_some() {
            producer.init_transactions(PATIENCE).unwrap();
        }
        Self { topic: topic.name.clone(), producer }
    }

    /// Writes the records as one batch a partition, if they fit one, and waits until they are stored.
    #[track_caller]
    pub fn write(&self, records: impl IntoIterator<Item = Record>) {
        self.try_write(records).expect("the broker stores every record");
    }

    /// As [`Writer::write`], for records that the broker may refuse.
    pub fn try_write(&self, records: impl IntoIterator<Item = Record>) -> Result<(), KafkaError> {
        records.into_iter().try_for_each(|record| self.enqueue(&record))?;
        self.flush();
        self.producer.context().0.lock().unwrap().take().map_or(Ok(()), Err)
    }

    pub fn begin(&self) {
        self.producer.begin_transaction().unwrap();
    }

    /// The marker may become readable a moment after this returns.
    pub fn commit(&self) {
        self.producer.commit_transaction(PATIENCE).unwrap();
    }

    /// The marker may become readable a moment after this returns.
    pub fn abort(&self) {
        self.producer.abort_transaction(PATIENCE).unwrap();
    }

    /// The client itself, for what this type lacks.
    pub fn producer(&self) -> &ThreadedProducer<FirstFailure> {
        &self.producer
    }

    fn enqueue(&self, record: &Record) -> Result<(), KafkaError> {
        let mut message = BaseRecord::<[u8], [u8]>::to(&self.topic);
        (message.key, message.payload) = (record.key.as_deref(), record.value.as_deref());
        (message.partition, message.timestamp) = (record.partition, record.timestamp);
        for (key, value) in &record.headers {
            let headers = message.headers.take().unwrap_or_default();
            message.headers = Some(headers.insert(Header { key, value: Some(value) }));
        }
        loop {
            match self.producer.send(message) {
                Err((KafkaError::MessageProduction(RDKafkaErrorCode::QueueFull), back)) => message = back,
                result => return result.map_err(|(error, _)| error),
            }
            std::thread::sleep(Duration::from_millis(5));
        }
    }

    /// rdkafka's own `flush` sits out `linger.ms`, where librdkafka's sends at once.
    #[allow(unsafe_code)]
    fn flush(&self) {
        let client = self.producer.client().native_ptr();
        // SAFETY: the pointer is valid while `self.producer` lives, and the call is thread-safe.
        let result = unsafe { rdkafka::bindings::rd_kafka_flush(client, PATIENCE.as_millis() as i32) };
        assert_eq!(result, RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR, "records were not delivered in time");
    }
}
