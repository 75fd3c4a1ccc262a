//! rdkafka's admin client, made blocking. Each change has taken effect when its call returns.

use std::collections::BTreeMap;
use std::time::Duration;

use rdkafka::admin::{
    AdminClient, AdminOptions, AlterConfig, ConfigEntry, ConfigSource, NewPartitions, NewTopic,
    ResourceSpecifier,
};
use rdkafka::client::DefaultClientContext;
use rdkafka::{ClientConfig, Offset, TopicPartitionList};

use super::{PATIENCE, eventually, eventually_some};

const ONE_TRY: Duration = Duration::from_secs(5);

pub(super) fn client_config(bootstrap: &str) -> ClientConfig {
    let mut config = ClientConfig::new();
    config.set("bootstrap.servers", bootstrap).set("reconnect.backoff.max.ms", "500");
    config.set("retry.backoff.ms", "20").set("retry.backoff.max.ms", "200");
    config.set("socket.nagle.disable", "true").set("enable.metrics.push", "false");
    config
}

/// Where one partition lives.
#[derive(Debug, Clone)]
pub struct Placement {
    pub leader: i32,
    pub in_sync: Vec<i32>,
}

pub struct Admin(AdminClient<DefaultClientContext>);

impl Admin {
    pub fn new(bootstrap: &str) -> Self {
        Self(client_config(bootstrap).create().unwrap())
    }

    pub fn knows_broker(&self, id: i32) -> bool {
        let metadata = self.0.inner().fetch_metadata(None, ONE_TRY);
        metadata.is_ok_and(|metadata| metadata.brokers().iter().any(|broker| broker.id() == id))
    }

    pub fn create_topic(&self, topic: &NewTopic) {
        let created = block_on(self.0.create_topics([topic], &options())).unwrap();
        created[0].as_ref().expect("the topic is created");
        self.await_leaders(topic.name, topic.num_partitions as usize);
    }

    /// The request goes to whichever broker the metadata last named, and a test may have stopped that one.
    pub fn delete_topic(&self, name: &str) {
        eventually(PATIENCE, "the topic is gone", || {
            let _ = block_on(self.0.delete_topics(&[name], &options().request_timeout(Some(ONE_TRY))));
            self.placements(name).is_some_and(|all| all.is_empty())
        });
    }

    pub fn grow_topic(&self, name: &str, partitions: usize) {
        let request = NewPartitions::new(name, partitions);
        let grown = block_on(self.0.create_partitions([&request], &options())).unwrap();
        grown[0].as_ref().expect("the partitions are created");
        self.await_leaders(name, partitions);
    }

    pub fn delete_records(&self, name: &str, partition: i32, before: i64) {
        let mut offsets = TopicPartitionList::new();
        offsets.add_partition_offset(name, partition, Offset::Offset(before)).unwrap();
        let deleted = block_on(self.0.delete_records(&offsets, &options())).unwrap();
        deleted.elements()[0].error().expect("the records are deleted");
    }

    pub fn alter_topic(&self, name: &str, settings: &[(&str, &str)]) {
        self.alter(ResourceSpecifier::Topic(name), ConfigSource::DynamicTopic, settings);
    }

    pub fn alter_broker(&self, id: i32, settings: &[(&str, &str)]) {
        self.alter(ResourceSpecifier::Broker(id), ConfigSource::DynamicBroker, settings);
    }

    /// AlterConfigs replaces every override, so those from `own` go along.
    fn alter(&self, resource: ResourceSpecifier, own: ConfigSource, settings: &[(&str, &str)]) {
        let current = self.describe(resource);
        let kept = current.iter().filter(|entry| entry.source == own);
        let kept = kept.filter_map(|entry| Some((entry.name.as_str(), entry.value.as_deref()?)));
        let all: BTreeMap<_, _> = kept.chain(settings.iter().copied()).collect();
        let request =
            all.iter().fold(AlterConfig::new(resource), |request, (key, value)| request.set(key, value));
        let altered = block_on(self.0.alter_configs([&request], &options())).unwrap();
        altered[0].as_ref().expect("the settings are accepted");
        // The broker prints numbers its own way: 0 comes back as 0.0.
        let same = |a: &str, b: &str| a == b || a.parse::<f64>().is_ok_and(|a| b.parse() == Ok(a));
        eventually(PATIENCE, "the settings apply", || {
            let now = self.describe(resource);
            let value = |key| now.iter().find(|entry| entry.name == key)?.value.as_deref();
            settings.iter().all(|&(key, wanted)| value(key).is_some_and(|value| same(value, wanted)))
        });
    }

    /// rdkafka gives no error, only an empty list, when it has asked a broker that has not yet heard of a new topic.
    pub fn describe(&self, resource: ResourceSpecifier) -> Vec<ConfigEntry> {
        eventually_some(PATIENCE, "a broker lists the settings", || {
            let mut answers = block_on(self.0.describe_configs([&resource], &options())).unwrap();
            Some(answers.remove(0).unwrap().entries).filter(|entries| !entries.is_empty())
        })
    }

    /// By partition number. Empty for an unknown topic, and `None` without an answer.
    pub fn placements(&self, name: &str) -> Option<Vec<Placement>> {
        let metadata = self.0.inner().fetch_metadata(Some(name), ONE_TRY).ok()?;
        let mut partitions: Vec<_> = metadata.topics().first()?.partitions().iter().collect();
        partitions.sort_by_key(|partition| partition.id());
        Some(partitions.iter().map(|p| Placement { leader: p.leader(), in_sync: p.isr().to_vec() }).collect())
    }

    pub fn watermarks(&self, name: &str, partition: i32) -> (i64, i64) {
        let ask = || self.0.inner().fetch_watermarks(name, partition, ONE_TRY).ok();
        eventually_some(PATIENCE, "the leader answers", ask)
    }

    fn await_leaders(&self, name: &str, partitions: usize) {
        let led = |all: Vec<Placement>| all.len() == partitions && all.iter().all(|one| one.leader >= 0);
        eventually(PATIENCE, "every partition has a leader", || self.placements(name).is_some_and(led));
        // Metadata names a leader a moment before that broker has made the log.
        for partition in 0..partitions {
            self.watermarks(name, partition as i32);
        }
    }
}

fn options() -> AdminOptions {
    AdminOptions::new().request_timeout(Some(PATIENCE)).operation_timeout(Some(PATIENCE))
}

/// Waits on a thread of its own, so that async tests can call it too.
fn block_on<T: Send>(future: impl Future<Output = T> + Send) -> T {
    let wait = || tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(future);
    std::thread::scope(|scope| scope.spawn(wait).join().unwrap())
}
