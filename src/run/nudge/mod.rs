//! Rolls idle segments with an empty transaction, where a roll is due and a pass can follow.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::time::Duration;

use crate::diagnose::nudge::{self as planner, Guard, Plan};
use crate::diagnose::{Context, TopicCase, TopicFacts, Unread};
use crate::run::check::{self, CheckOptions, Selection};
use crate::scan::{self, PartitionFacts};
use crate::source::{Origin, Source};
use crate::{Error, ErrorKind, Millis, Result};

/// One id for every run: each new one would leave a producer entry and an empty batch in the partition.
pub(crate) const DEFAULT_TRANSACTIONAL_ID: &str = "cleanpoint-nudge";
/// The coordinator answers before the markers can be read. Those of 2,000 partitions take about 5 s.
const MARKER_PATIENCE: Millis = 15_000;
const MARKER_POLL: Duration = Duration::from_millis(25);

#[derive(Debug, Clone)]
pub(crate) struct NudgeOptions {
    /// Nudge in spite of a [`Guard`].
    pub force: bool,
    pub dry_run: bool,
    pub transactional_id: String,
}

impl Default for NudgeOptions {
    fn default() -> Self {
        Self { force: false, dry_run: false, transactional_id: DEFAULT_TRANSACTIONAL_ID.to_owned() }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Action {
    /// A pass would remove nothing.
    NotNeeded,
    /// No marker was written. A roll that is due stays a plan only in a dry run.
    Planned(Plan),
    /// A marker was written. `rolled` is `None` where the effect could not be seen.
    Nudged { rolled: Option<bool> },
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct NudgeReport {
    pub topic: String,
    pub planned_at: Millis,
    pub partitions: BTreeMap<i32, Action>,
    pub unread: Vec<Unread>,
}

impl NudgeReport {
    /// Why a roll that is due somewhere would take `force`.
    pub fn refusal(&self) -> Option<Guard> {
        self.partitions.values().find_map(|action| match action {
            Action::Planned(Plan::Guarded { at, guard }) if *at <= self.planned_at => Some(*guard),
            _ => None,
        })
    }
}

#[derive(Debug, thiserror::Error)]
#[error("a data directory cannot be nudged\nName the cluster with -b in place of --data-dir.")]
struct NotLive;

pub(crate) fn refuse_files(source: &dyn Source) -> Result<()> {
    match source.cluster().origin {
        Origin::Directory(_) => Err(Error::new(ErrorKind::Refused, NotLive)),
        _ => Ok(()),
    }
}

/// Reads the topics, and nudges each.
pub(crate) fn nudge(
    source: &dyn Source,
    selection: &Selection,
    check: &CheckOptions,
    options: &NudgeOptions,
) -> Result<Vec<NudgeReport>> {
    refuse_files(source)?;
    let (subjects, _) = check::select(source, selection, &check.assume)?.all_or_error()?;
    let check = CheckOptions { compare_keys: false, ..check.clone() };
    let observed = check::observe(source, subjects, &check, |_| ());
    observed.iter().map(|read| nudge_topic(source, &check.context(source), &read.facts, options)).collect()
}

/// Nudges a topic whose facts are at hand. They must be current: after a nudge, read it again first.
pub(crate) fn nudge_topic(
    source: &dyn Source,
    context: &Context<'_>,
    facts: &TopicFacts,
    options: &NudgeOptions,
) -> Result<NudgeReport> {
    let topic = TopicCase::new(context, facts);
    let mut partitions = BTreeMap::new();
    for replicas in facts.replicas.chunk_by(|a, b| a.replica.partition == b.replica.partition) {
        let plans = replicas.iter().map(|replica| topic.replica(replica)).flat_map(|case| {
            planner::needs(&case).into_iter().map(move |need| planner::plan(&case, need, options.force))
        });
        let plan = plans.min_by_key(|plan| urgency(plan, context.now));
        partitions.insert(replicas[0].replica.partition, plan.map_or(Action::NotNeeded, Action::Planned));
    }
    let is_due =
        |action: &Action| matches!(action, Action::Planned(Plan::Roll { at, .. }) if *at <= context.now);
    let due: Vec<_> =
        partitions.iter().filter(|(_, action)| is_due(action)).map(|(index, _)| *index).collect();
    if !options.dry_run {
        let rolled = write(source, facts, &due, options)?;
        partitions.extend(due.into_iter().zip(rolled.into_iter().map(|rolled| Action::Nudged { rolled })));
    }
    Ok(NudgeReport {
        topic: facts.name().into(),
        planned_at: context.now,
        partitions,
        unread: facts.unread.clone(),
    })
}

/// Of several plans for a partition, one that is due goes first. Otherwise the first need speaks for it.
fn urgency(plan: &Plan, now: Millis) -> u8 {
    match plan {
        Plan::Roll { at, .. } if *at <= now => 0,
        Plan::Guarded { at, .. } if *at <= now => 1,
        _ => 2,
    }
}

/// Writes a marker to each of these partitions, which are sorted and were read. Gives whether each rolled.
pub(crate) fn write(
    source: &dyn Source,
    facts: &TopicFacts,
    partitions: &[i32],
    options: &NudgeOptions,
) -> Result<Vec<Option<bool>>> {
    if partitions.is_empty() {
        return Ok(Vec::new());
    }
    let nudged: Vec<&PartitionFacts> =
        facts.primaries().filter(|read| partitions.binary_search(&read.replica.partition).is_ok()).collect();
    source.write_markers(&facts.subject.topic, partitions, &options.transactional_id)?;

    let replicas: Vec<_> = nudged.iter().map(|read| read.replica.clone()).collect();
    let deadline = source.now() + MARKER_PATIENCE;
    let is_waiting = || {
        let mut bounds = source.bounds(&replicas).into_iter().zip(&nudged);
        bounds.any(|(now, read)| now.is_ok_and(|now| now.high_watermark <= read.bounds.high_watermark))
    };
    while is_waiting() && source.now() < deadline {
        source.sleep(MARKER_POLL);
    }
    let last: Vec<_> =
        nudged.iter().map(|read| (read.replica.clone(), read.bounds.high_watermark - 1)).collect();
    let probes = source.closed_segments(last.clone())();
    // A quick cleaner may have removed the last batch, and then the probe speaks of the marker's segment.
    let kept = scan::still_there(source, &last);
    let rolled = probes.into_iter().zip(kept).zip(nudged).map(|((probe, kept), read)| {
        let probe = probe.filter(|probe| probe.high_watermark > read.bounds.high_watermark)?;
        Some(probe.closed || matches!(kept, Ok(false)))
    });
    Ok(rolled.collect())
}
