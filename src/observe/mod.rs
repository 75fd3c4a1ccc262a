//! `check`: select topics, observe them, watch what looks stuck, and diagnose.

mod brokers;
mod conflicts;
mod divergence;
mod key_states;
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
pub(crate) use self::monitor::{Baseline, Change, Monitor, Outlook};
pub(crate) use self::read::{Observed, PausedReads, jobs, observe, reread, resume};
pub(crate) use self::select::{LeftOut, Selected, Selection, WhyUnread, select, select_among};
pub(crate) use self::watch::{TopicMonitor, look, watch, watch_suspects};
use crate::diagnose::{self, Context, TopicReport, Verdict};
use crate::input::cleaner_log::Evidence;
use crate::model::{Dialect, Finding, NotChecked, Settings, TopicFacts};
use crate::scan::ScanOptions;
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
    /// Whether to compare keys across partitions and replicas, which may take further passes.
    pub compare_keys: bool,
    /// Whether that also looks for keys that only look alike.
    pub deep: bool,
    /// Topic and broker settings, for those that the source does not give.
    pub assume: Settings,
    /// What the brokers logged before the read.
    pub cleaner_log: Option<Arc<Evidence>>,
    /// Whether a read keeps its state, so that [`resume`] fetches only what is new.
    pub is_resumable: bool,
    pub scan: ScanOptions,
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
            cleaner_log: None,
            is_resumable: false,
            scan: ScanOptions::default(),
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
            cleaner_log: self.cleaner_log.as_deref(),
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct CheckReport {
    pub cluster_id: Option<String>,
    pub dialect: Dialect,
    pub checked_at: Millis,
    pub topics: Vec<TopicReport>,
    /// For the run and for its topics, each entry once.
    pub not_checked: Vec<NotChecked>,
}

impl CheckReport {
    /// Diagnoses facts as they stand now. `not_checked` is what the selection left out.
    pub fn new<'a>(
        source: &dyn Source,
        options: &CheckOptions,
        topics: impl IntoIterator<Item = &'a TopicFacts>,
        mut not_checked: Vec<NotChecked>,
    ) -> Self {
        let context = options.context(source);
        let topics: Vec<_> = topics.into_iter().map(|facts| diagnose::topic(&context, facts)).collect();
        not_checked.extend(topics.iter().flat_map(|topic| topic.not_checked.iter().cloned()));
        not_checked.sort();
        not_checked.dedup();
        Self {
            cluster_id: context.cluster.id.clone(),
            dialect: topics.first().map_or(Dialect::of(context.cluster, None), |topic| topic.dialect),
            checked_at: context.now,
            topics,
            not_checked,
        }
    }

    pub fn is_complete(&self) -> bool {
        self.topics.iter().all(|topic| topic.complete)
    }

    pub fn verdict(&self) -> Verdict {
        self.topics.iter().map(TopicReport::verdict).max().unwrap_or(Verdict::Unknown)
    }

    pub fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.topics.iter().flat_map(|topic| &topic.findings)
    }
}

pub(crate) fn check(
    source: &dyn Source,
    selection: &Selection,
    options: &CheckOptions,
) -> Result<CheckReport> {
    let (subjects, not_checked) = select(source, selection, &options.assume)?.all_or_error()?;
    let mut topics: Vec<_> =
        observe(source, subjects, options, |_| ()).into_iter().map(|read| read.facts).collect();
    watch(source, &mut topics, options);
    Ok(CheckReport::new(source, options, &topics, not_checked))
}
