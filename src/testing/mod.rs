//! `check`, `verify` and `diff`, from a Rust test.
//!
//! ```no_run
//! use std::time::Duration;
//!
//! use cleanpoint::testing::Cluster;
//!
//! let cluster = Cluster::connect("localhost:9092")?;
//! cluster
//!     .verify("customer-state")
//!     .compacted()
//!     .expect([("alice", Some("paid")), ("bob", None)])
//!     .wait(Duration::from_secs(60))
//!     .nudge()
//!     .run()?
//!     .assert_passed();
//! # Ok::<(), cleanpoint::Error>(())
//! ```
//!
//! The same calls run on the [reference log](crate::reference), with no broker. Waiting there takes no real time.
//!
//! ```
//! use cleanpoint::reference::{Broker, Config, Log};
//! use cleanpoint::testing::Cluster;
//!
//! let mut log = Log::new(Config::new(Broker::Kafka4_3).with("max.compaction.lag.ms", 1_000)?);
//! log.put("alice", "free")?;
//! log.put("alice", "paid")?;
//! let cluster = Cluster::of_log("customer-state", log);
//!
//! let idle = cluster.check("customer-state")?;
//! assert_eq!(idle.counts().superseded, 1);
//! assert_eq!(idle.findings()[0].code, "active-segment");
//! assert!(!cluster.verify("customer-state").run()?.passed());
//!
//! cluster.verify("customer-state").nudge().run()?.assert_passed();
//! # Ok::<(), cleanpoint::Error>(())
//! ```
//!
//! Calls block. In an async test, make them inside `spawn_blocking`.

mod diff;
mod report;
mod verify;

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

pub use diff::{Diff, DiffCounts, DiffReport};
pub use report::{Counts, Finding, Report, Severity};
pub use verify::Verify;

use crate::Result;
use crate::keys::decode::Schemas;
use crate::observe::{self, CheckOptions, Selection};
use crate::output::check::CheckReport;
use crate::reference::Log;
use crate::scan::Budget;
use crate::source::reference::ReferenceSource;
use crate::source::{Connection, Source};

/// Where topics are read from: brokers, a broker's files, or the reference log.
#[derive(Clone)]
pub struct Cluster {
    source: Arc<dyn Source>,
    registry: Option<Arc<dyn Schemas>>,
}

/// Client settings for a [`Cluster`].
#[derive(Debug, Clone)]
#[must_use]
pub struct ClusterBuilder {
    connection: Connection,
}

impl Cluster {
    /// Connects without a login. `bootstrap` is `host:port`, or several with commas between.
    pub fn connect(bootstrap: &str) -> Result<Self> {
        Self::builder(bootstrap).connect()
    }

    /// For a cluster that takes TLS or a login.
    ///
    /// ```no_run
    /// let cluster = cleanpoint::testing::Cluster::builder("kafka.example:9093")
    ///     .command_config("client.properties")
    ///     .set("sasl.mechanism", "SCRAM-SHA-512")
    ///     .connect()?;
    /// # Ok::<(), cleanpoint::Error>(())
    /// ```
    pub fn builder(bootstrap: &str) -> ClusterBuilder {
        ClusterBuilder {
            connection: Connection { bootstrap: Some(bootstrap.to_owned()), ..Connection::default() },
        }
    }

    /// Reads a broker's data directory, as `--data-dir` does.
    pub fn of_data_dir(path: impl Into<PathBuf>) -> Result<Self> {
        ClusterBuilder { connection: Connection { data_dir: Some(path.into()), ..Connection::default() } }
            .connect()
    }

    /// One broker, with this log as the one partition of its one topic.
    pub fn of_log(topic: &str, log: Log) -> Self {
        Self { source: Arc::new(ReferenceSource::of(topic, log)), registry: None }
    }

    /// Diagnoses a topic, as `cleanpoint check -t TOPIC` does. It passes unless a finding is an error.
    pub fn check(&self, topic: &str) -> Result<Report> {
        let check = observe::check(&*self.source, &Selection::of(topic), &self.check_options()?)?;
        let report = CheckReport::new(check, false, Default::default());
        Ok(Report::new(&report, &report.check, Some(crate::model::Severity::Error)))
    }

    /// Starts to say what must hold for a topic, as `cleanpoint verify -t TOPIC` does.
    pub fn verify(&self, topic: &str) -> Verify {
        Verify::new(self.clone(), topic)
    }

    /// Starts to compare a topic with its copy, as `cleanpoint diff` does. `to` may be this same cluster.
    pub fn diff(&self, topic: &str, to: &Self, to_topic: &str) -> Diff {
        Diff::new((self.clone(), topic.to_owned()), (to.clone(), to_topic.to_owned()))
    }

    fn check_options(&self) -> Result<CheckOptions> {
        Ok(CheckOptions {
            budget: Budget::within(None)?,
            registry: self.registry.clone(),
            ..CheckOptions::default()
        })
    }
}

impl fmt::Debug for Cluster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cluster").field("origin", &self.source.cluster().origin).finish_non_exhaustive()
    }
}

impl ClusterBuilder {
    /// Reads settings from a Java `client.properties`, or a kcat or librdkafka file.
    pub fn command_config(mut self, path: impl Into<PathBuf>) -> Self {
        self.connection.command_config = Some(path.into());
        self
    }

    /// One setting, which beats the file. `schema.registry.url` names the registry that decodes keys.
    pub fn set(mut self, name: &str, value: &str) -> Self {
        self.connection.properties.extend([(name, value)]);
        self
    }

    /// Connects and logs in.
    pub fn connect(self) -> Result<Cluster> {
        let (source, registry) = self.connection.open_with_registry()?;
        Ok(Cluster { source, registry })
    }
}
