//! The reference log as a cluster: what a client would see of it, on a virtual clock.

mod fetch;
#[cfg(test)]
mod tests;
mod world;

use std::time::Duration;

#[cfg(test)]
pub(crate) use world::Withheld;
pub(crate) use world::World;

use parking_lot::{Mutex, MutexGuard};

use super::{Admin, Chunk, Fetch, Pending, SegmentTest, Source, SourceError, SourceResult};
use crate::model::{
    Bounds, BrokerId, Cluster, Dialect, LogDir, Origin, Producer, Replica, Settings, Tombstone, Topic,
    TopicSettings, Visibility,
};
use crate::reference::{Broker, Config, Log, Scope};
use crate::{ErrorKind, Millis, Offset};

type Hook = Box<dyn FnMut(&mut World) + Send>;

pub(crate) struct ReferenceSource {
    cluster: Cluster,
    world: Mutex<World>,
    before_read: Mutex<Option<Hook>>,
}

impl ReferenceSource {
    /// A cluster with no topic, whose brokers have these settings.
    #[cfg(test)]
    pub fn new(config: Config) -> Self {
        Self::over(World::new(Log::new(config)))
    }

    /// The same, with its clock at this time.
    pub fn starting_at(config: Config, now: Millis) -> Self {
        Self::over(World::new(Log::starting_at(config, now)))
    }

    /// A cluster of one broker, with this log as the one partition of its one topic.
    pub fn of(topic: &str, log: Log) -> Self {
        let mut world = World::new(Log::starting_at(log.config().clone(), log.now()));
        world.add_topic(topic, vec![log], 1);
        Self::over(world)
    }

    fn over(world: World) -> Self {
        let (dialect, id) = match world.config().broker() {
            Broker::Redpanda => (Dialect::Redpanda, "redpanda.reference"),
            kafka => (Dialect::Kafka { stamps_horizons: Some(kafka != Broker::Kafka2_8) }, "reference"),
        };
        let cluster = Cluster {
            id: Some(id.to_owned()),
            dialect,
            origin: Origin::Reference,
            visibility: Visibility::Batches,
        };
        Self { cluster, world: Mutex::new(world), before_read: Mutex::new(None) }
    }

    /// The hidden state. Drop the guard before using the source.
    pub fn world(&self) -> MutexGuard<'_, World> {
        self.world.lock()
    }

    /// Runs `hook` before each fetch and each timing test is answered, to race a scan. It replaces any other.
    #[cfg(test)]
    pub fn before_each_read(&self, hook: impl FnMut(&mut World) + Send + 'static) {
        *self.before_read.lock() = Some(Box::new(hook));
    }

    fn world_after_hook(&self) -> MutexGuard<'_, World> {
        let mut world = self.world();
        if let Some(hook) = &mut *self.before_read.lock() {
            hook(&mut world);
        }
        world
    }
}

impl Source for ReferenceSource {
    fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    fn now(&self) -> Millis {
        self.world().now()
    }

    fn sleep(&self, span: Duration) {
        self.world().run_for(span);
    }

    fn topic_names(&self) -> SourceResult<Vec<String>> {
        Ok(self.world().topic_names())
    }

    fn describe(&self, topics: &[String]) -> Vec<SourceResult<Topic>> {
        let world = self.world();
        topics.iter().map(|name| world.describe(name)).collect()
    }

    fn topic_settings(&self, topics: &[String]) -> Vec<SourceResult<TopicSettings>> {
        let world = self.world();
        let of_topic = |name: &String| {
            world.describe(name)?;
            let mut settings = settings(world.log(name, 0).config(), Scope::Topic);
            settings
                .extend(world.min_insync_replicas.map(|n| ("min.insync.replicas".to_owned(), n.to_string())));
            Ok(settings.into())
        };
        topics.iter().map(of_topic).collect()
    }

    fn broker_settings(&self, _broker: BrokerId) -> SourceResult<Settings> {
        let world = self.world();
        let mut settings = settings(world.config(), Scope::Broker);
        if self.cluster.dialect != Dialect::Redpanda {
            settings.insert("fetch.max.bytes".to_owned(), world.fetch_max_bytes.to_string());
            settings.insert("transaction.max.timeout.ms".to_owned(), "900000".to_owned());
        }
        Ok(settings)
    }

    fn bounds(&self, replicas: &[Replica]) -> Vec<SourceResult<Bounds>> {
        let world = self.world();
        replicas.iter().map(|replica| world.pinned(replica).map(fetch::bounds)).collect()
    }

    fn fetch(&self, request: Fetch) -> Pending<Vec<SourceResult<Chunk>>> {
        let chunks = fetch::answer(&self.world_after_hook(), &request);
        Box::new(|| chunks)
    }

    fn is_on_local_disk(&self, replica: &Replica, offset: Offset) -> SourceResult<bool> {
        let world = self.world();
        world.pinned(replica)?;
        // Redpanda tells only whether a topic is tiered at all.
        Ok(world.local_start <= if self.cluster.dialect == Dialect::Redpanda { 0 } else { offset })
    }

    fn closed_segments(&self, offsets: Vec<(Replica, Offset)>) -> Pending<Vec<Option<SegmentTest>>> {
        let world = self.world_after_hook();
        let tests: Vec<_> = offsets
            .iter()
            .map(|(replica, offset)| fetch::test_segment(world.pinned(replica).ok()?, *offset))
            .collect();
        Box::new(|| tests)
    }

    fn producers(&self, replica: &Replica) -> SourceResult<Vec<Producer>> {
        let world = self.world();
        let producers = world.pinned(replica)?.producers().active.iter().map(|(&id, producer)| Producer {
            id,
            epoch: producer.epoch,
            last_timestamp: Some(producer.last_timestamp).filter(|time| *time >= 0),
            open_since: producer.open_since,
        });
        Ok(producers.collect())
    }

    fn log_dirs(&self, broker: BrokerId) -> SourceResult<Vec<LogDir>> {
        let world = self.world();
        let disk = world.disk_bytes.ok_or_else(|| SourceError::unsupported("log directory sizes"))?;
        let sizes = world.sizes(broker);
        let usable_bytes = Some(disk.saturating_sub(sizes.values().sum()));
        Ok(vec![LogDir { path: "data".to_owned(), offline: false, usable_bytes, sizes }])
    }

    #[cfg(test)]
    fn commits(&self, _topics: &[Topic]) -> SourceResult<super::Commits> {
        Ok(super::Commits { commits: self.world().commits.clone(), not_checked: Vec::new() })
    }

    fn admin(&self) -> SourceResult<&dyn Admin> {
        Ok(self)
    }
}

impl Admin for ReferenceSource {
    fn alter_topic(
        &self,
        topic: &str,
        settings: &[(String, Option<String>)],
        dry_run: bool,
    ) -> SourceResult<()> {
        let mut world = self.world();
        world.describe(topic)?;
        let defaults = self::settings(world.config(), Scope::Topic);
        for (name, value) in settings.iter().filter(|_| !dry_run) {
            let value = value.as_ref().or(defaults.get(name)).map_or("", String::as_str);
            world
                .set(topic, name, value)
                .map_err(|refusal| SourceError::failed(ErrorKind::Refused, refusal))?;
        }
        Ok(())
    }

    fn write_tombstones(&self, topic: &str, tombstones: &[Tombstone], written: &mut u64) -> SourceResult<()> {
        let mut world = self.world();
        world.describe(topic)?;
        for Tombstone { partition, key, .. } in tombstones {
            let appended = world.write(topic, *partition, |log| log.delete(key));
            appended.map_err(|refusal| SourceError::failed(ErrorKind::Refused, refusal))?;
            *written += 1;
        }
        Ok(())
    }

    fn write_markers(&self, topic: &Topic, partitions: &[i32], _transactional_id: &str) -> SourceResult<()> {
        let mut world = self.world();
        let count = world.describe(&topic.name)?.partitions.len() as i32;
        for &partition in partitions {
            if !(0..count).contains(&partition) {
                return Err(SourceError::Moved);
            }
            let written = world.write(&topic.name, partition, Log::nudge);
            written.map_err(|refusal| SourceError::failed(ErrorKind::Refused, refusal))?;
        }
        Ok(())
    }
}

fn settings(config: &Config, scope: Scope) -> Settings {
    config.values(scope).map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
}
