//! The settings of a live topic, as a simulation takes them.

use crate::Result;
use crate::model::{Dialect, NotChecked, Settings};
use crate::reference::{Broker, Config, Scope};
use crate::source::Source;

pub(crate) struct LiveTopic {
    pub config: Config,
    pub partitions: u32,
    pub not_checked: Vec<NotChecked>,
}

pub(crate) fn read_topic(source: &dyn Source, name: &str, broker: Option<Broker>) -> Result<LiveTopic> {
    let names = [name.to_owned()];
    let topic = source.describe(&names).swap_remove(0)?;
    let mut settings = source.topic_settings(&names).swap_remove(0)?.values;
    let dialect = source.cluster().dialect;
    let mut not_checked = Vec::new();
    let mut assumed = |what: &str, reason: String| not_checked.push(NotChecked::new(what, reason));

    let leader = topic.partitions.iter().find_map(|partition| partition.leader);
    match leader.map(|leader| source.broker_settings(leader)) {
        Some(Ok(of_broker)) => settings = of_broker.into_iter().chain(settings).collect(),
        Some(Err(error)) => assumed("the cleaner's settings", format!("{error}; the defaults are assumed")),
        None => {
            assumed("the cleaner's settings", "no partition has a leader; the defaults are assumed".into())
        }
    }
    if dialect == Dialect::Unknown && broker.is_none() {
        assumed("this service's own rules", "it is not known to be Kafka, whose rules are assumed".into());
    }
    let mut config = Config::new(broker.unwrap_or_else(|| modelled(dialect, &settings)));
    if dialect == Dialect::Redpanda {
        // Releases that do not report the ratio have no such gate.
        settings.entry("min.cleanable.dirty.ratio".to_owned()).or_insert_with(|| "0".to_owned());
    }
    let names = config.values(Scope::Topic).map(|(name, _)| name);
    let unreported: Vec<_> = names.filter(|name| !settings.contains_key(*name)).collect();
    if !unreported.is_empty() {
        assumed(&unreported.join(", "), "not reported; the defaults are assumed".into());
    }
    for name in config.names() {
        if let Some(value) = settings.get(name) {
            config = config.with(name, value)?;
        }
    }
    Ok(LiveTopic { config, partitions: topic.partitions.len().max(1) as u32, not_checked })
}

/// Kafka 3 and 4 differ only in which empty batches they keep, and in the segment sizes that they take.
fn modelled(dialect: Dialect, settings: &Settings) -> Broker {
    let segment_bytes = settings.get("segment.bytes").and_then(|bytes| bytes.parse::<u64>().ok());
    match dialect {
        Dialect::Redpanda => Broker::Redpanda,
        Dialect::OLD_KAFKA => Broker::Kafka2_8,
        _ if segment_bytes.is_some_and(|bytes| bytes < 1 << 20) => Broker::Kafka3_9,
        _ => Broker::Kafka4_3,
    }
}
