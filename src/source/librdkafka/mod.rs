//! The reader for logins that `wire` lacks. It sees what a consumer sees, and repacks that as batches.
//!
//! It has no view of segments, markers, delete horizons, followers or topic ids.

mod consumers;
mod error;
mod repack;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_executor::block_on;
use rdkafka::admin::{AdminOptions, ConfigSource, ResourceSpecifier};
use rdkafka::consumer::Consumer;
use rdkafka::error::RDKafkaErrorCode;
use rdkafka::metadata::{Metadata, MetadataTopic};

use self::consumers::Consumers;
use self::error::{ReaderError, moved_if_unknown, translate};
use super::*;
use crate::kafka::client::Config;
use crate::{ErrorKind, Offset};

const PAUSE: Duration = Duration::from_millis(50);

/// The topics that one call has looked up.
type Described = HashMap<Arc<str>, SourceResult<Topic>>;

pub(crate) struct Librdkafka {
    cluster: Cluster,
    config: Config,
    committed: Consumers,
    uncommitted: Consumers,
}

impl Librdkafka {
    pub fn open(config: Config) -> crate::Result<Self> {
        let committed = Consumers::new(&config, Isolation::Committed)?;
        let uncommitted = Consumers::new(&config, Isolation::Uncommitted)?;
        // A broker lists its versions before any login, and `wire` explains a failed connection better.
        let versions = wire::offered_versions(&config)?;
        let id = committed.lease()?.log_in()?;
        let dialect = wire::identify(id.as_deref(), &versions);
        let cluster = Cluster { id, dialect, origin: Origin::of(&config), visibility: Visibility::Records };
        Ok(Self { cluster, config, committed, uncommitted })
    }

    fn metadata(&self, topic: Option<&str>) -> SourceResult<Metadata> {
        let lease = self.committed.lease()?;
        lease
            .consumer()
            .fetch_metadata(topic, self.config.timeout())
            .map_err(|error| lease.explain(&error, topic))
    }

    fn topic(&self, name: &str) -> SourceResult<Topic> {
        let unknown = || SourceError::UnknownTopic(name.to_owned());
        if name.contains('\0') {
            return Err(unknown());
        }
        topic(self.metadata(Some(name))?.topics().first().ok_or_else(unknown)?)
    }

    /// librdkafka follows a new leader in silence, and two replicas need not be cleaned alike.
    fn still_leads(&self, replica: &Replica, described: &mut Described) -> SourceResult<()> {
        if !replica.is_leader {
            return Err(SourceError::failed(ErrorKind::Refused, ReaderError::Follower));
        }
        let topic = described
            .entry(replica.topic.clone())
            .or_insert_with(|| self.topic(&replica.topic).map_err(moved_if_unknown));
        let partitions = &topic.as_ref().map_err(Clone::clone)?.partitions;
        let own = partitions.iter().find(|partition| partition.index == replica.partition);
        let leader = own.and_then(|partition| partition.leader);
        if leader == Some(replica.broker) { Ok(()) } else { Err(SourceError::Moved) }
    }

    /// A consumer cannot tell what is committed beyond an open transaction, so this waits for it to end.
    fn settled_bounds(&self, replica: &Replica, deadline: Instant) -> SourceResult<Bounds> {
        let written = self.uncommitted.lease()?.bounds(replica)?.high_watermark;
        loop {
            match self.committed.lease()?.bounds(replica)? {
                bounds if bounds.high_watermark >= written => return Ok(bounds),
                _ if Instant::now() < deadline => std::thread::sleep(PAUSE),
                bounds => {
                    let open = ReaderError::OpenTransaction(bounds.last_stable);
                    return Err(SourceError::failed(ErrorKind::Refused, open));
                }
            }
        }
    }

    fn read(&self, replica: &Replica, from: Offset, room: usize) -> SourceResult<Chunk> {
        let mut lease = self.committed.lease_at(replica, from)?;
        let mut bounds = lease.bounds(replica)?;
        if !(bounds.log_start..=bounds.high_watermark).contains(&from) {
            return Err(SourceError::OutOfRange);
        }
        let mut committed = repack::Run::new(from);
        lease.read(replica, &mut committed, bounds.high_watermark, room)?;
        // What replaced a record that the cleaner took meanwhile may lie beyond the end that was known.
        bounds = Bounds { log_start: bounds.log_start, ..lease.bounds(replica)? };
        lease.read(replica, &mut committed, bounds.high_watermark, room)?;
        drop(lease);

        // Whatever a second, uncommitted read finds in the gaps was aborted, and is still readable data.
        let mut all = repack::Run::new(from);
        if committed.has_gaps() {
            self.uncommitted.lease_at(replica, from)?.read(replica, &mut all, committed.end, usize::MAX)?;
        }
        let (bytes, aborted) = repack::batches(&committed, &all);
        Ok(Chunk { bytes, bounds, aborted, room, first: false, segment_base: Some(0) })
    }

    fn settings(&self, resources: &[ResourceSpecifier<'_>]) -> SourceResult<Vec<TopicSettings>> {
        let admin = self.config.admin().map_err(|error| SourceError::failed(error.kind(), error))?;
        let options = AdminOptions::new().request_timeout(Some(self.config.timeout()));
        let results = block_on(admin.describe_configs(resources, &options))
            .map_err(|error| translate(&error, None, None))?;
        let settings = results.into_iter().map(|result| {
            let mut entries = result.map(|resource| resource.entries).unwrap_or_default();
            entries.retain(|entry| !entry.is_sensitive);
            let own = entries.iter().filter(|entry| entry.source == ConfigSource::DynamicTopic);
            let overrides = Some(own.map(|entry| entry.name.clone()).collect());
            let values = entries.into_iter().filter_map(|entry| Some((entry.name, entry.value?))).collect();
            TopicSettings { values, overrides }
        });
        Ok(settings.collect())
    }
}

impl Source for Librdkafka {
    fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    fn topic_names(&self) -> SourceResult<Vec<String>> {
        let mut names: Vec<_> =
            self.metadata(None)?.topics().iter().map(|topic| topic.name().to_owned()).collect();
        names.sort();
        Ok(names)
    }

    fn describe(&self, topics: &[String]) -> Vec<SourceResult<Topic>> {
        until_unreachable(topics, |name| self.topic(name))
    }

    fn topic_settings(&self, topics: &[String]) -> Vec<SourceResult<TopicSettings>> {
        let mut distinct: Vec<_> = topics.iter().filter(|name| !name.contains('\0')).collect();
        distinct.sort();
        distinct.dedup();
        let resources: Vec<_> = distinct.iter().map(|name| ResourceSpecifier::Topic(name)).collect();
        let all = if resources.is_empty() { Ok(Vec::new()) } else { self.settings(&resources) };
        // rdkafka drops each resource's error, so no settings means a refusal or no such topic.
        let find = |name: &String| {
            let all = all.as_ref().map_err(Clone::clone)?;
            match distinct.binary_search(&name).ok().and_then(|place| all.get(place)) {
                Some(settings) if !settings.values.is_empty() => Ok(settings.clone()),
                _ => self.topic(name).and(Err(SourceError::denied_on_topic("DescribeConfigs", name))),
            }
        };
        topics.iter().map(find).collect()
    }

    fn broker_settings(&self, broker: BrokerId) -> SourceResult<Settings> {
        let settings =
            self.settings(&[ResourceSpecifier::Broker(broker)])?.pop().map(|settings| settings.values);
        let refused = || SourceError::denied_on_cluster("DescribeConfigs", "broker settings");
        settings.filter(|settings| !settings.is_empty()).ok_or_else(refused)
    }

    fn bounds(&self, replicas: &[Replica]) -> Vec<SourceResult<Bounds>> {
        let deadline = Instant::now() + self.config.timeout();
        let mut described = Described::new();
        until_unreachable(replicas, |replica| {
            self.still_leads(replica, &mut described)?;
            self.settled_bounds(replica, deadline)
        })
    }

    fn fetch(&self, request: Fetch) -> Pending<Vec<SourceResult<Chunk>>> {
        let mut used = 0;
        let chunks = until_unreachable(&request.positions, |(replica, offset)| {
            let (room, first) =
                (request.partition_bytes.min(request.total_bytes.saturating_sub(used)), used == 0);
            let chunk = match room {
                0 if !first => Chunk { bounds: self.committed.lease()?.bounds(replica)?, ..Chunk::default() },
                _ => Chunk { first, ..self.read(replica, *offset, room.max(1))? },
            };
            used += chunk.bytes.len();
            Ok(chunk)
        });
        let mut described = Described::new();
        let pinned = |((replica, _), chunk): (&(Replica, Offset), SourceResult<Chunk>)| {
            chunk.and_then(|chunk| self.still_leads(replica, &mut described).map(|()| chunk))
        };
        let chunks = request.positions.iter().zip(chunks).map(pinned).collect();
        Box::new(move || chunks)
    }

    /// A consumer waits for slow data by itself, and only the end of the partition makes it return nothing.
    fn is_on_local_disk(&self, _: &Replica, _: Offset) -> SourceResult<bool> {
        Ok(true)
    }

    fn closed_segments(&self, offsets: Vec<(Replica, Offset)>) -> Pending<Vec<Option<SegmentTest>>> {
        Box::new(move || vec![None; offsets.len()])
    }
}

/// Asks about each item in turn. Once a request has timed out, the rest fail without waiting as long again.
fn until_unreachable<I, T>(items: &[I], mut ask: impl FnMut(&I) -> SourceResult<T>) -> Vec<SourceResult<T>> {
    let mut outage: Option<SourceError> = None;
    let answer = |item| {
        let answer = outage.clone().map_or_else(|| ask(item), Err);
        if let Err(error @ SourceError::Failed { kind: ErrorKind::Connection, .. }) = &answer {
            outage = Some(error.clone());
        }
        answer
    };
    items.iter().map(answer).collect()
}

fn topic(described: &MetadataTopic) -> SourceResult<Topic> {
    let name = described.name();
    if let Some(code) = described.error().map(RDKafkaErrorCode::from) {
        return Err(translate(&rdkafka::error::KafkaError::MetadataFetch(code), Some(name), None));
    }
    let partitions = described.partitions().iter().map(|partition| Partition {
        index: partition.id(),
        leader: Some(partition.leader()).filter(|leader| *leader >= 0),
        leader_epoch: None,
        replicas: partition.replicas().to_vec(),
        in_sync: partition.isr().to_vec(),
    });
    let mut partitions: Vec<_> = partitions.collect();
    partitions.sort_by_key(|partition| partition.index);
    if partitions.is_empty() {
        Err(SourceError::Moved)
    } else {
        Ok(Topic { name: name.to_owned(), id: None, partitions })
    }
}
