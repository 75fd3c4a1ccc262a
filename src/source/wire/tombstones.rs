//! Writes tombstones through librdkafka's idempotent producer.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use parking_lot::Mutex;
use rdkafka::client::{ClientContext, OAuthToken};
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::message::{DeliveryResult, Header, OwnedHeaders};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer, ProducerContext};

use crate::ErrorKind;
use crate::kafka::client::{Config, Context};
use crate::model::Tombstone;
use crate::source::{SourceError, SourceResult};

/// This many are on their way at a time, which keeps librdkafka's queue to a few megabytes.
const IN_FLIGHT: i32 = 10_000;
const POLL: Duration = Duration::from_millis(5);

#[derive(Debug, thiserror::Error)]
#[error(
    "cannot write a tombstone to {topic}: {cause}\nRun the command again. It writes only those that are still missing."
)]
struct NotWritten {
    topic: String,
    cause: String,
}

pub(super) fn write(
    config: &Config,
    topic: &str,
    tombstones: &[Tombstone],
    written: &mut u64,
) -> SourceResult<()> {
    let failed = |error: crate::Error| SourceError::failed(error.kind(), error);
    let mut settings = config.librdkafka().map_err(|error| failed(error.into()))?;
    settings.set("enable.idempotence", "true").set("acks", "all");
    settings.set("message.timeout.ms", (2 * config.timeout()).as_millis().min(300_000).to_string());
    let receipts = Receipts { inner: config.context(), delivered: 0.into(), failure: Mutex::default() };
    let producer: BaseProducer<Receipts> = Config::create_with(&settings, receipts).map_err(failed)?;
    let Receipts { inner, delivered, failure } = &**producer.context();
    for Tombstone { partition, key, headers } in tombstones.iter().take_while(|_| failure.lock().is_none()) {
        let add = |all: OwnedHeaders, (key, value): &(String, Vec<u8>)| {
            all.insert(Header { key, value: Some(value) })
        };
        let mut record = BaseRecord::<[u8], [u8]>::to(topic).partition(*partition).key(&key[..]);
        record.headers = (!headers.is_empty()).then(|| headers.iter().fold(OwnedHeaders::new(), add));
        if let Err((error, _)) = producer.send(record) {
            failure.lock().get_or_insert(error);
        }
        while producer.in_flight_count() >= IN_FLIGHT {
            producer.poll(POLL);
        }
    }
    // Each record is delivered or given up within message.timeout.ms.
    let flushed = producer.flush(3 * config.timeout());
    *written += delivered.load(Relaxed);
    let Some(error) = failure.lock().take().or(flushed.err()) else { return Ok(()) };
    Err(match error.rdkafka_error_code() {
        Some(Code::TopicAuthorizationFailed) => SourceError::denied_on_topic("Write", topic),
        Some(Code::ClusterAuthorizationFailed) => SourceError::Denied {
            what: "an idempotent producer".to_owned(),
            acl: "IdempotentWrite on the cluster".to_owned(),
        },
        _ => {
            let complaint = inner.take_complaint().map(|(_, reason)| format!(" ({reason})"));
            let cause = format!("{error}{}", complaint.unwrap_or_default());
            SourceError::failed(ErrorKind::Connection, NotWritten { topic: topic.to_owned(), cause })
        }
    })
}

struct Receipts {
    inner: Context,
    delivered: AtomicU64,
    failure: Mutex<Option<KafkaError>>,
}

impl ClientContext for Receipts {
    const ENABLE_REFRESH_OAUTH_TOKEN: bool = Context::ENABLE_REFRESH_OAUTH_TOKEN;

    delegate::delegate! {
        to self.inner {
            fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str);
            fn error(&self, error: KafkaError, reason: &str);
            fn generate_oauth_token(&self, settings: Option<&str>) -> Result<OAuthToken, Box<dyn std::error::Error>>;
        }
    }
}

impl ProducerContext for Receipts {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult<'_>, (): ()) {
        match result {
            Ok(_) => _ = self.delivered.fetch_add(1, Relaxed),
            Err((error, _)) => _ = self.failure.lock().get_or_insert_with(|| error.clone()),
        }
    }
}
