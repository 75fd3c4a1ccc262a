//! The scratch topic on a real cluster, through librdkafka: a client that applications use.

use std::sync::mpsc::{self, Sender};
use std::time::Duration;

use futures_executor::block_on;
use rdkafka::admin::{AdminOptions, NewTopic, TopicReplication, TopicResult};
use rdkafka::client::{ClientContext, OAuthToken};
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode as Code};
use rdkafka::message::{DeliveryResult, Header, Message, OwnedHeaders};
use rdkafka::producer::{BaseRecord, Producer, ProducerContext, ThreadedProducer};

use super::Writer;
use super::error::ProbeError;
use super::workload::{Entry, HEADER};
use crate::kafka::client::{Config, Context};
use crate::model::Settings;
use crate::source::Connection;
use crate::{Offset, Result};

const TIMEOUT: Duration = Duration::from_secs(15);

pub(super) struct Scratch {
    topic: String,
    config: Config,
    timeout: Duration,
    plain: ThreadedProducer<Receipts>,
    transactional: Option<ThreadedProducer<Receipts>>,
}

impl Scratch {
    /// One partition, with the cluster's default number of replicas.
    pub fn create(connection: &Connection, topic: &str, settings: &Settings) -> Result<Self> {
        let (config, timeout) = (connection.config()?, connection.timeout.unwrap_or(TIMEOUT));
        let plain = producer(&config, topic, timeout, false)?;
        let scratch = Self { topic: topic.to_owned(), config, timeout, plain, transactional: None };
        let new = NewTopic::new(topic, 1, TopicReplication::Fixed(-1));
        let new = settings.iter().fold(new, |new, (name, value)| new.set(name, value));
        let admin = scratch.config.admin()?;
        match outcome(admin.create_topics([&new], &scratch.admin_options())) {
            Ok(()) => Ok(scratch),
            Err(KafkaError::AdminOp(code @ (Code::InvalidConfig | Code::PolicyViolation))) => {
                let settings: Vec<_> =
                    settings.iter().map(|(name, value)| format!("{name}={value}")).collect();
                Err(ProbeError::Settings { code: code.to_string(), settings: settings.join(" ") }.into())
            }
            Err(error) => {
                // A request that timed out may still have been carried out.
                if matches!(error.rdkafka_error_code(), Some(Code::OperationTimedOut | Code::RequestTimedOut))
                {
                    let _ = scratch.delete();
                }
                Err(scratch.failure("create", "Create", &error).into())
            }
        }
    }

    pub fn delete(&self) -> Result<(), ProbeError> {
        let failed = |cause| ProbeError::Client { action: "delete", topic: self.topic.clone(), cause };
        let deleted = self.config.admin().map_err(|error| failed(error.to_string())).and_then(|admin| {
            match outcome(admin.delete_topics(&[&self.topic], &self.admin_options())) {
                Ok(()) | Err(KafkaError::AdminOp(Code::UnknownTopicOrPartition)) => Ok(()),
                Err(error) => Err(self.failure("delete", "Delete", &error)),
            }
        });
        deleted.map_err(|error| ProbeError::LeftBehind(Box::new(error)))
    }

    fn admin_options(&self) -> AdminOptions {
        AdminOptions::new().request_timeout(Some(self.timeout)).operation_timeout(Some(self.timeout))
    }

    fn failure(&self, action: &'static str, acl: &'static str, error: &KafkaError) -> ProbeError {
        let topic = self.topic.clone();
        let code =
            if let KafkaError::AdminOp(code) = error { Some(*code) } else { error.rdkafka_error_code() };
        if matches!(code, Some(Code::TopicAuthorizationFailed | Code::ClusterAuthorizationFailed)) {
            return ProbeError::Denied { action, acl, topic };
        }
        let complaint = self.plain.context().inner.take_complaint().map(|(_, reason)| format!(" ({reason})"));
        ProbeError::Client { action, topic, cause: format!("{error}{}", complaint.unwrap_or_default()) }
    }

    fn send(&self, producer: &ThreadedProducer<Receipts>, entries: &[Entry]) -> KafkaResult<Vec<Offset>> {
        let mut receipts = Vec::new();
        for entry in entries {
            let (sender, receipt) = mpsc::channel();
            let mut record = BaseRecord::<[u8], [u8], _>::with_opaque_to(&self.topic, Box::new(sender));
            (record.partition, record.key, record.payload) =
                (Some(0), Some(&entry.key[..]), entry.value.as_deref());
            record.headers = (entry.header.as_ref())
                .map(|value| OwnedHeaders::new().insert(Header { key: HEADER, value: Some(value) }));
            producer.send(record).map_err(|(error, _)| error)?;
            receipts.push(receipt);
        }
        let timed_out = |_| KafkaError::MessageProduction(Code::MessageTimedOut);
        receipts.iter().map(|receipt| receipt.recv_timeout(2 * self.timeout).map_err(timed_out)?).collect()
    }
}

impl Writer for Scratch {
    fn write(&mut self, entries: &[Entry]) -> Result<Vec<Offset>> {
        Ok(self.send(&self.plain, entries).map_err(|error| self.failure("write to", "Write", &error))?)
    }

    fn start_transactions(&mut self) -> Result<(), String> {
        let producer =
            producer(&self.config, &self.topic, self.timeout, true).map_err(|error| error.to_string())?;
        producer.init_transactions(self.timeout).map_err(|error| match error.rdkafka_error_code() {
            Some(Code::TransactionalIdAuthorizationFailed) => {
                format!("they need the ACL Write on transactional id {}", self.topic)
            }
            Some(Code::OperationTimedOut | Code::CoordinatorNotAvailable) => format!(
                "{error}; check that the cluster has as many brokers as transaction.state.log.replication.factor"
            ),
            _ => error.to_string(),
        })?;
        self.transactional = Some(producer);
        Ok(())
    }

    fn write_transaction(&mut self, entries: &[Entry], commit: bool) -> Result<Vec<Offset>> {
        let producer = self.transactional.as_ref().expect("transactions were started");
        let transact = || {
            producer.begin_transaction()?;
            let offsets = self.send(producer, entries)?;
            if commit {
                producer.commit_transaction(self.timeout)
            } else {
                producer.abort_transaction(self.timeout)
            }?;
            Ok(offsets)
        };
        Ok(transact().map_err(|error| self.failure("write a transaction to", "Write", &error))?)
    }
}

fn producer(
    config: &Config,
    topic: &str,
    timeout: Duration,
    transactional: bool,
) -> Result<ThreadedProducer<Receipts>> {
    let mut settings = config.librdkafka()?;
    // Without idempotence, which needs rights of its own on older brokers, this keeps retries in order.
    settings.set("max.in.flight", "1").set("acks", "all");
    settings.set("message.timeout.ms", timeout.as_millis().min(50_000).to_string());
    if transactional {
        settings.set("transactional.id", topic);
    }
    Config::create_with(&settings, Receipts { inner: config.context() })
}

fn outcome(request: impl Future<Output = KafkaResult<Vec<TopicResult>>>) -> KafkaResult<()> {
    let results = block_on(request)?;
    results.into_iter().try_for_each(|result| result.map(drop).map_err(|(_, code)| KafkaError::AdminOp(code)))
}

/// Hands each record's offset back to its sender.
struct Receipts {
    inner: Context,
}

impl ClientContext for Receipts {
    const ENABLE_REFRESH_OAUTH_TOKEN: bool = Context::ENABLE_REFRESH_OAUTH_TOKEN;

    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        self.inner.log(level, facility, message);
    }

    fn error(&self, error: KafkaError, reason: &str) {
        self.inner.error(error, reason);
    }

    fn generate_oauth_token(&self, settings: Option<&str>) -> Result<OAuthToken, Box<dyn std::error::Error>> {
        self.inner.generate_oauth_token(settings)
    }
}

impl ProducerContext for Receipts {
    type DeliveryOpaque = Box<Sender<KafkaResult<Offset>>>;

    fn delivery(&self, result: &DeliveryResult<'_>, sender: Self::DeliveryOpaque) {
        // Nobody listens once an earlier record has failed.
        let _ = sender.send(result.as_ref().map(Message::offset).map_err(|(error, _)| error.clone()));
    }
}
