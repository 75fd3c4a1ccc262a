//! Where batches, bounds and settings come from. A source knows nothing of diagnosis.
//!
//! The trait sits at the level of Kafka's Fetch request, so that the one scan, with its defences against
//! races, runs unchanged on a cluster, a data directory and the reference log.

pub(crate) mod directory;
mod error;
pub(crate) mod librdkafka;
mod metered;
mod open;
mod progress;
pub(crate) mod reference;
mod request;
pub(crate) mod wire;

use std::time::Duration;

pub(crate) use error::{SourceError, SourceResult};
pub(crate) use metered::{FetchGate, Metered};
pub(crate) use open::{Connection, Reader};
pub(crate) use progress::Progress;
pub(crate) use request::*;

pub(crate) use crate::kafka::client::IdUser;
use crate::model::*;
use crate::{Millis, Offset};

/// An answer that is on its way. Calling it waits; dropping it abandons the request.
pub(crate) type Pending<T> = Box<dyn FnOnce() -> T + Send>;

/// Calls block, so they must not be made on an async worker. Lists are answered in the order asked, one
/// entry each, and may name any mix of brokers unless a method says otherwise.
pub(crate) trait Source: Send + Sync {
    fn cluster(&self) -> &Cluster;

    fn now(&self) -> Millis {
        jiff::Timestamp::now().as_millisecond()
    }

    /// Lets time pass on the source's clock.
    fn sleep(&self, span: Duration) {
        std::thread::sleep(span);
    }

    /// The topics that this login may see, internal ones too.
    fn topic_names(&self) -> SourceResult<Vec<String>>;

    /// Current ids and leaders, never from a cache. It never creates a topic.
    fn describe(&self, topics: &[String]) -> Vec<SourceResult<Topic>>;

    fn topic_settings(&self, topics: &[String]) -> Vec<SourceResult<TopicSettings>>;

    fn broker_settings(&self, broker: BrokerId) -> SourceResult<Settings>;

    fn bounds(&self, replicas: &[Replica]) -> Vec<SourceResult<Bounds>>;

    fn bounds_of(&self, replica: &Replica) -> SourceResult<Bounds> {
        self.bounds(std::slice::from_ref(replica)).pop().unwrap_or(Err(SourceError::Moved))
    }

    /// Starts a read of replicas that are all on one broker, each named once. It never waits for new data.
    /// Lost connections and quotas are waited out here; a changed leader is the caller's to handle.
    fn fetch(&self, request: Fetch) -> Pending<Vec<SourceResult<Chunk>>>;

    /// Whether the broker is known to serve this offset from its own disk. Only there does an empty response mean
    /// that the log holds nothing: a read from object storage comes back empty when it is slow or over its quota.
    fn is_on_local_disk(&self, replica: &Replica, offset: Offset) -> SourceResult<bool>;

    /// Whether each offset lies in a closed segment, or `None` where that cannot be told. The answer is
    /// about the first batch at or after the offset.
    fn closed_segments(&self, offsets: Vec<(Replica, Offset)>) -> Pending<Vec<Option<SegmentTest>>>;

    /// The producers that a replica remembers, with their open transactions.
    fn producers(&self, _replica: &Replica) -> SourceResult<Vec<Producer>> {
        Err(SourceError::unsupported("producer state"))
    }

    /// What the coordinators know of a transaction that a read of this leader found open.
    fn transaction_status(
        &self,
        _leader: &Replica,
        _producer_id: i64,
        _first_offset: Offset,
    ) -> SourceResult<TransactionStatus> {
        Err(SourceError::unsupported("transaction coordinators"))
    }

    /// The cleaner's checkpoint, where the source can see it.
    fn cleaner_point(&self, _replica: &Replica) -> Option<Offset> {
        None
    }

    /// Batches that are still on disk but no longer part of the log.
    fn leftovers(&self, _replica: &Replica) -> SourceResult<Vec<Leftover>> {
        Err(SourceError::unsupported("files on disk"))
    }

    /// The same source for a search of [`Source::leftovers`]. It also lists the partitions of which only a
    /// `-delete`, `-future` or `-stray` directory is left, each with an empty log.
    fn with_retired_partitions(&self) -> Option<Box<dyn Source>> {
        None
    }

    fn log_dirs(&self, _broker: BrokerId) -> SourceResult<Vec<LogDir>> {
        Err(SourceError::unsupported("log directory sizes"))
    }

    /// Where the groups that this login may see stand in these topics. It fails only if no coordinator answers.
    fn commits(&self, _topics: &[Topic]) -> SourceResult<Commits> {
        Err(SourceError::unsupported("consumer groups"))
    }

    fn admin(&self) -> SourceResult<&dyn Admin> {
        Err(SourceError::unsupported("writing"))
    }
}

/// All that changes a cluster. Code that only reads never asks for it.
pub(crate) trait Admin {
    /// Whom a transaction with this id would fence. Asking makes Kafka create its transaction log.
    fn transactional_id_user(&self, _transactional_id: &str) -> SourceResult<IdUser> {
        Ok(IdUser::Unknown)
    }

    /// Appends one transaction marker to each partition, and no record. It returns once the coordinator has no
    /// marker left to send.
    fn write_markers(&self, topic: &Topic, partitions: &[i32], transactional_id: &str) -> SourceResult<()>;

    /// Fails, and names the ACL, unless this login may write to the topic, and with this id if one is given.
    fn check_may_write(&self, _topic: &str, _transactional_id: Option<&str>) -> SourceResult<()> {
        Ok(())
    }

    /// Sets these on a topic, and keeps the others. `None` removes one. With `dry_run` the broker only judges them.
    fn alter_topic(
        &self,
        topic: &str,
        settings: &[(String, Option<String>)],
        dry_run: bool,
    ) -> SourceResult<()>;

    /// Writes them in order, each once and to all replicas in sync. `written` counts those that are, on failure too.
    fn write_tombstones(&self, topic: &str, tombstones: &[Tombstone], written: &mut u64) -> SourceResult<()>;
}
