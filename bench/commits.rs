//! Fills `__consumer_offsets`.

use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::{ClientConfig, Offset, TopicPartitionList};

use crate::Result;

#[derive(clap::Args)]
pub struct Commits {
    bootstrap: String,
    /// It must exist, with that many partitions
    topic: String,
    partitions: i32,
    groups: u32,
}

impl Commits {
    pub fn run(self) -> Result {
        let mut offsets = TopicPartitionList::new();
        for partition in 0..self.partitions {
            offsets.add_partition_offset(&self.topic, partition, Offset::Offset(0))?;
        }
        for group in 0..self.groups {
            let mut config = ClientConfig::new();
            config.set("bootstrap.servers", &self.bootstrap).set("group.id", format!("group-{group}"));
            config.create::<BaseConsumer>()?.commit(&offsets, CommitMode::Sync)?;
        }
        Ok(())
    }
}
