//! The main reader: it speaks Kafka's protocol itself, and so sees the log's own batches.

mod admin;
mod alter;
mod bounds;
mod coordinator;
mod errors;
mod fetch;
mod metadata;
mod room;
mod runtime;
mod software;
mod timing;
mod tombstones;

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::future::join_all;

use self::runtime::Runtime;
pub(super) use self::software::identify;
use super::*;
use crate::Offset;
use crate::kafka::client::{self, Client, Config};

pub(crate) struct Wire {
    runtime: Runtime,
    session: Arc<Session>,
}

/// The asynchronous half of the source. Its methods are spread over this module's files.
struct Session {
    client: Client,
    cluster: Cluster,
    versions: client::Versions,
    caps: room::Caps,
}

impl Wire {
    pub fn open(config: Config) -> crate::Result<Self> {
        let runtime = Runtime::start()?;
        let origin = Origin::of(&config);
        let session = runtime.spawn(async move {
            let client = Client::new(config);
            let (id, versions) = client.greet().await?;
            let dialect = identify(id.as_deref(), &versions);
            let cluster = Cluster { id, dialect, origin, visibility: Visibility::Batches };
            client::ClientResult::Ok(Session { client, cluster, versions, caps: room::Caps::default() })
        })()?;
        Ok(Self { runtime, session: Arc::new(session) })
    }

    fn start<T, F>(&self, work: impl FnOnce(Arc<Session>) -> F) -> Pending<T>
    where
        T: Send + 'static,
        F: Future<Output = T> + Send + 'static,
    {
        self.runtime.spawn(work(self.session.clone()))
    }
}

/// The versions that a cluster offers, asked without logging in.
pub(super) fn offered_versions(config: &Config) -> crate::Result<client::Versions> {
    let mut config = config.clone();
    config.login = None;
    Ok(Runtime::start()?.spawn(async move { Client::new(config).versions().await })()?)
}

impl Source for Wire {
    fn cluster(&self) -> &Cluster {
        &self.session.cluster
    }

    fn topic_names(&self) -> SourceResult<Vec<String>> {
        self.start(|session| async move { session.topic_names().await })()
    }

    fn describe(&self, topics: &[String]) -> Vec<SourceResult<Topic>> {
        let topics = topics.to_vec();
        self.start(|session| async move { session.describe(&topics).await })()
    }

    fn topic_settings(&self, topics: &[String]) -> Vec<SourceResult<TopicSettings>> {
        let topics = topics.to_vec();
        self.start(|session| async move { session.topic_settings(&topics).await })()
    }

    fn broker_settings(&self, broker: BrokerId) -> SourceResult<Settings> {
        self.start(|session| async move { session.broker_settings(broker, None).await })()
    }

    fn bounds(&self, replicas: &[Replica]) -> Vec<SourceResult<Bounds>> {
        let replicas = replicas.to_vec();
        self.start(|session| async move {
            per_broker(replicas, |replica| replica.broker, |replicas| session.bounds(replicas)).await
        })()
    }

    fn fetch(&self, request: Fetch) -> Pending<Vec<SourceResult<Chunk>>> {
        self.start(|session| async move { session.fetch(&request).await })
    }

    fn is_on_local_disk(&self, replica: &Replica, offset: Offset) -> SourceResult<bool> {
        let replica = replica.clone();
        self.start(|session| async move { session.is_on_local_disk(replica, offset).await })()
    }

    fn closed_segments(&self, offsets: Vec<(Replica, Offset)>) -> Pending<Vec<Option<SegmentTest>>> {
        self.start(|session| async move {
            per_broker(offsets, |(replica, _)| replica.broker, |offsets| session.closed_segments(offsets))
                .await
        })
    }

    fn producers(&self, replica: &Replica) -> SourceResult<Vec<Producer>> {
        let replica = replica.clone();
        self.start(|session| async move { session.producers(&replica).await })()
    }

    fn transaction_status(
        &self,
        leader: &Replica,
        producer_id: i64,
        first_offset: Offset,
    ) -> SourceResult<TransactionStatus> {
        let leader = leader.clone();
        self.start(
            |session| async move { session.transaction_status(&leader, producer_id, first_offset).await },
        )()
    }

    fn log_dirs(&self, broker: BrokerId) -> SourceResult<Vec<LogDir>> {
        self.start(|session| async move { session.log_dirs(broker).await })()
    }

    fn commits(&self, topics: &[Topic]) -> SourceResult<Commits> {
        let counts = topics.iter().map(|topic| (topic.name.clone(), topic.partitions.len() as i32)).collect();
        self.start(|session| async move { session.commits(&counts).await })()
    }

    fn admin(&self) -> SourceResult<&dyn Admin> {
        Ok(self)
    }
}

impl Admin for Wire {
    fn check_may_write(&self, topic: &str, transactional_id: Option<&str>) -> SourceResult<()> {
        let (topic, id) = (topic.to_owned(), transactional_id.map(str::to_owned));
        self.start(|session| async move { session.check_may_write(&topic, id.as_deref()).await })()
    }

    fn alter_topic(
        &self,
        topic: &str,
        settings: &[(String, Option<String>)],
        dry_run: bool,
    ) -> SourceResult<()> {
        let (topic, settings) = (topic.to_owned(), settings.to_vec());
        self.start(|session| async move { session.alter_topic(&topic, &settings, dry_run).await })()
    }

    fn write_tombstones(&self, topic: &str, tombstones: &[Tombstone], written: &mut u64) -> SourceResult<()> {
        tombstones::write(self.session.client.config(), topic, tombstones, written)
    }

    fn transactional_id_user(&self, transactional_id: &str) -> SourceResult<IdUser> {
        let id = transactional_id.to_owned();
        Ok(self.start(|session| async move { client::id_user(&session.client, &id).await })()?)
    }

    fn write_markers(&self, topic: &Topic, partitions: &[i32], transactional_id: &str) -> SourceResult<()> {
        if partitions.is_empty() {
            return Ok(());
        }
        let (name, count) = (topic.name.clone(), topic.partitions.len());
        let (partitions, id) = (partitions.to_vec(), transactional_id.to_owned());
        Ok(self.start(|session| async move {
            client::write_markers(&session.client, &id, &name, count, &partitions).await
        })()?)
    }
}

/// Asks all brokers at once, each about its own items, and puts the answers back in the order of `items`.
async fn per_broker<I, T, F: Future<Output = Vec<T>>>(
    items: Vec<I>,
    broker: impl Fn(&I) -> BrokerId,
    ask: impl Fn(Vec<I>) -> F,
) -> Vec<T> {
    let mut groups = BTreeMap::<_, (Vec<usize>, Vec<I>)>::new();
    for (place, item) in items.into_iter().enumerate() {
        let (places, items) = groups.entry(broker(&item)).or_default();
        places.push(place);
        items.push(item);
    }
    let (places, asked): (Vec<_>, Vec<_>) =
        groups.into_values().map(|(places, items)| (places, ask(items))).unzip();
    let answers = join_all(asked).await;
    let mut placed: Vec<_> = places.into_iter().flatten().zip(answers.into_iter().flatten()).collect();
    placed.sort_by_key(|(place, _)| *place);
    placed.into_iter().map(|(_, answer)| answer).collect()
}

/// Spreads the failure of a whole request over its `count` entries.
fn each<T>(result: SourceResult<Vec<SourceResult<T>>>, count: usize) -> Vec<SourceResult<T>> {
    result.unwrap_or_else(|error| (0..count).map(|_| Err(error.clone())).collect())
}
