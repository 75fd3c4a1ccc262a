//! Whether a cluster compacts as the reference log does, tried on a scratch topic.

mod error;
pub(crate) mod flags;
pub(crate) mod report;
mod rolling;
mod scratch;
#[cfg(test)]
mod tests;
mod verdict;
mod watch;
mod workload;
mod written;

use std::time::Duration;

use self::error::ProbeError;
pub(crate) use self::rolling::Rolling;
use self::scratch::Scratch;
use self::workload::Entry;
use crate::model::{Dialect, Finding, NotChecked, Settings};
use crate::signals::{SIGHUP, SIGINT, SIGTERM};
use crate::source::Connection;
use crate::{Millis, Offset, Result, signals};

/// How many hexadecimal digits end a scratch topic's name.
const ENDING: usize = 12;

#[derive(Debug, Clone)]
pub(crate) struct ProbeOptions {
    /// The scratch topic's name is this and a random ending.
    pub prefix: String,
    /// Laid over the probe's own topic settings. An empty value leaves a setting to the cluster.
    pub settings: Vec<(String, String)>,
    pub wait: Duration,
    pub seed: u64,
}

#[derive(Debug, Clone)]
pub(crate) struct Probed {
    pub topic: String,
    pub dialect: Dialect,
    /// Those that bear on compaction, as the cluster reports them.
    pub settings: Settings,
    pub rolling: Rolling,
    pub written: u64,
    pub removed: u64,
    /// From the first write that closed the segment.
    pub time_to_compact: Option<Millis>,
    /// From when the last tombstone was written.
    pub time_to_drop_tombstones: Option<Millis>,
    pub assertions: Vec<Assertion>,
    /// The errors that `check` finds in the topic, where it was not compacted.
    pub findings: Vec<Finding>,
    pub not_checked: Vec<NotChecked>,
    /// Why the scratch topic is still there.
    pub left_behind: Option<String>,
    /// The scratch topics of other probes, which were killed or are still running.
    pub other_topics: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Assertion {
    pub name: &'static str,
    /// `None` where it could not be tried.
    pub passed: Option<bool>,
    pub message: String,
}

impl Probed {
    pub fn passed(&self) -> bool {
        self.assertions.iter().all(|assertion| assertion.passed != Some(false))
    }
}

/// Writes to the scratch topic's one partition. Each write returns its records' offsets.
trait Writer {
    fn write(&mut self, entries: &[Entry]) -> Result<Vec<Offset>>;

    /// Gives the reason where this login or cluster has no transactions.
    fn start_transactions(&mut self) -> Result<(), String>;

    fn write_transaction(&mut self, entries: &[Entry], commit: bool) -> Result<Vec<Offset>>;
}

/// `progress` hears of each stage. The scratch topic is deleted however this ends.
pub(crate) fn probe(
    connection: &Connection,
    options: &ProbeOptions,
    progress: &dyn Fn(&str),
) -> Result<Probed> {
    if connection.data_dir.is_some() {
        return Err(ProbeError::Directory.into());
    }
    let source = connection.open()?;
    // Before anything can fail, so that they are named even then.
    let mut other_topics = source.topic_names()?;
    other_topics.retain(|name| is_scratch_topic(name, &options.prefix));
    for name in &other_topics {
        progress(&format!(
            "{name} is the topic of another probe. Delete it, unless that probe is still running."
        ));
    }
    let is_stopped = signals::catch(&[SIGINT, SIGTERM, SIGHUP]).map_err(ProbeError::Signals)?;
    let topic = format!("{}{}", options.prefix, &uuid::Uuid::new_v4().simple().to_string()[..ENDING]);
    let requested = rolling::topic_settings(source.cluster().dialect, &options.settings);
    let mut scratch = Scratch::create(connection, &topic, &requested)?;
    progress(&format!("Created {topic}."));

    let trial = watch::Trial { source: &*source, topic: &topic, options, progress, stopped: &is_stopped };
    match (trial.run(&mut scratch, &requested), scratch.delete()) {
        (Ok(probed), deleted) => {
            Ok(Probed { left_behind: deleted.err().map(|error| error.to_string()), other_topics, ..probed })
        }
        (Err(error), Ok(())) => Err(error),
        (Err(first), Err(deleting)) => Err(ProbeError::Both { first, deleting: Box::new(deleting) }.into()),
    }
}

fn is_scratch_topic(name: &str, prefix: &str) -> bool {
    let is_digit = |byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f');
    name.strip_prefix(prefix).is_some_and(|ending| ending.len() == ENDING && ending.bytes().all(is_digit))
}
