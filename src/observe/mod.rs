//! The only place that reads for a diagnosis: it selects topics, scans them, and watches what looks stuck.

pub(crate) mod assertions;
mod brokers;
pub(crate) mod commits;
mod conflicts;
mod decoders;
mod divergence;
pub(crate) mod following;
mod key_states;
pub(crate) mod mirror;
mod monitor;
#[cfg(test)]
pub(crate) mod properties;
mod read;
mod select;
#[cfg(test)]
mod tests;
mod watch;

use std::sync::Arc;

pub(crate) use self::brokers::Brokers;
pub(crate) use self::decoders::Decoders;
pub(crate) use self::monitor::{Baseline, Change, Monitor, Outlook, Timers};
pub(crate) use self::read::{
    Observed, PausedReads, jobs, leaders, observe, observe_in_turn, reread, resume, unread_followers,
    unread_replica,
};
pub(crate) use self::select::{Selected, Selection, select, select_among};
pub(crate) use self::watch::{TopicMonitor, look, watch, watch_suspects};
use crate::diagnose::{self, Context, Diagnosis, Ignore, Keys, Snapshot, TopicSnapshot};
use crate::keys::decode::Schemas;
use crate::model::cleaner_log::BrokerLogs;
use crate::model::{NotChecked, Settings};
use crate::scan::Budget;
use crate::source::Source;
use crate::{Millis, Result};

pub(crate) const DEFAULT_GRACE: Millis = 15 * 60_000;

#[derive(Debug, Clone)]
pub(crate) struct CheckOptions {
    /// How long an eligible partition may wait for the cleaner.
    pub grace: Millis,
    /// How long a replaced or deleted value may stay.
    pub max_stale: Option<Millis>,
    /// Whether to read followers too.
    pub all_replicas: bool,
    /// Whether to compare keys across partitions and replicas, which may take a second read.
    pub compare_keys: bool,
    /// Whether that also looks for keys that only look alike.
    pub deep: bool,
    /// Topic and broker settings, for those that the source does not give.
    pub assume: Settings,
    /// What the brokers logged before the read.
    pub broker_logs: Option<Arc<BrokerLogs>>,
    /// What those logs cannot speak for.
    pub not_checked: Vec<NotChecked>,
    pub keys: Keys,
    pub ignored: Vec<Ignore>,
    pub registry: Option<Arc<dyn Schemas>>,
    /// Whether a read keeps its state, so that [`resume`] fetches only what is new.
    pub is_resumable: bool,
    pub budget: Budget,
}

impl Default for CheckOptions {
    fn default() -> Self {
        Self {
            grace: DEFAULT_GRACE,
            max_stale: None,
            all_replicas: false,
            compare_keys: true,
            deep: false,
            assume: Settings::new(),
            broker_logs: None,
            not_checked: Vec::new(),
            keys: Keys::Shown,
            ignored: Vec::new(),
            registry: None,
            is_resumable: false,
            budget: Budget::default(),
        }
    }
}

impl CheckOptions {
    /// For a diagnosis at this moment.
    pub fn context<'a>(&'a self, source: &'a dyn Source) -> Context<'a> {
        Context {
            cluster: source.cluster(),
            now: source.now(),
            grace: self.grace,
            max_stale: self.max_stale,
            broker_logs: self.broker_logs.as_deref(),
            follows_logs: false,
            keys: self.keys,
            ignored: &self.ignored,
        }
    }

    /// `not_checked` is what the selection left out.
    pub fn snapshot<'a>(
        &'a self,
        source: &'a dyn Source,
        topics: impl IntoIterator<Item = impl Into<TopicSnapshot<'a>>>,
        mut not_checked: Vec<NotChecked>,
    ) -> Snapshot<'a> {
        not_checked.extend_from_slice(&self.not_checked);
        let topics = topics.into_iter().map(Into::into).collect();
        Snapshot { context: self.context(source), topics, not_checked, left_out: &[] }
    }
}

pub(crate) fn check(source: &dyn Source, selection: &Selection, options: &CheckOptions) -> Result<Diagnosis> {
    let (subjects, not_checked) = select(source, selection, &options.assume)?.all_or_error()?;
    let mut topics: Vec<_> =
        observe(source, subjects, options, |_| ()).into_iter().map(|read| read.facts).collect();
    watch(source, &mut topics, options);
    Ok(diagnose::diagnose(options.snapshot(source, &topics, not_checked)))
}
