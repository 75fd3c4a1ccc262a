//! `compact` and `erase` with stock topic settings, on two brokers that have the authorizer on.

mod compact;
mod erase;

use std::collections::BTreeMap;
use std::sync::LazyLock;

use rdkafka::admin::{ConfigSource, ResourceSpecifier};

use crate::support::*;

/// Where the tests have no login, everything is allowed. `connecting::pasted` has a login with the least ACLs.
fn cluster() -> &'static Broker {
    static CLUSTER: LazyLock<Broker> = LazyLock::new(|| {
        let authorizer = match kafka_version().starts_with("2.") {
            true => "kafka.security.authorizer.AclAuthorizer",
            false => "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        };
        let builder = Broker::builder().nodes(2).set("authorizer.class.name", authorizer);
        builder.set("super.users", "User:ANONYMOUS").start_for_good()
    });
    &CLUSTER
}

fn replicated(prefix: &str) -> TopicBuilder {
    cluster().topic(prefix).replicas(&[1, 2])
}

/// The settings that are the topic's own.
fn overrides(topic: &Topic) -> BTreeMap<String, Option<String>> {
    let all = Admin::new(&topic.bootstrap).describe(ResourceSpecifier::Topic(&topic.name));
    all.into_iter()
        .filter(|entry| entry.source == ConfigSource::DynamicTopic)
        .map(|entry| (entry.name, entry.value))
        .collect()
}

#[track_caller]
fn has_overrides(topic: &Topic, expected: &BTreeMap<String, Option<String>>) {
    let what = format!("the settings are {expected:?}, where they were {:?}", overrides(topic));
    eventually(PATIENCE, &what, || overrides(topic) == *expected);
}

/// Whether a replica's log holds these bytes, by a plain search of its files.
fn is_in_a_log(topic: &Topic, bytes: &[u8]) -> bool {
    let directories =
        [1, 2].into_iter().flat_map(|node| std::fs::read_dir(cluster().data_dir(node)).unwrap().flatten());
    let own = directories.filter(|dir| dir.file_name().to_string_lossy().starts_with(&topic.name));
    let files = own.flat_map(|dir| std::fs::read_dir(dir.path()).unwrap().flatten()).map(|file| file.path());
    let mut logs = files.filter(|path| path.extension().is_some_and(|kind| kind == "log"));
    logs.any(|path| {
        std::fs::read(path).unwrap_or_default().windows(bytes.len()).any(|window| window == bytes)
    })
}
