//! Rolls idle segments with an empty transaction, where a roll is due and a pass can follow.

mod markers;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

pub(crate) use self::markers::{check_id, describe, land, write};
use crate::diagnose::nudge::{self as planner, Plan, Risks};
use crate::diagnose::{Context, TopicCase};
use crate::model::{Origin, TopicFacts, Unread};
use crate::observe::{self, CheckOptions, Selection};
use crate::source::Source;
use crate::{Error, ErrorKind, Millis, Result};

/// One id for every run: each new one would leave a producer entry and an empty batch in the partition.
pub(crate) const DEFAULT_TRANSACTIONAL_ID: &str = "cleanpoint-nudge";

#[derive(Debug, Clone)]
pub(crate) struct NudgeOptions {
    /// Nudge in spite of the [`Risks`] that allow it.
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
    /// A marker is in the log. `rolled` is `None` where the effect could not be seen.
    Nudged { rolled: Option<bool> },
    /// A roll was due, and no marker is known to be in the log.
    Failed(String),
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct NudgeReport {
    pub topic: String,
    pub planned_at: Millis,
    pub partitions: BTreeMap<i32, Action>,
    /// Those that do not stop a roll that is due, by partition.
    pub risks: BTreeMap<i32, Risks>,
    pub unread: Vec<Unread>,
}

impl NudgeReport {
    /// The gravest reason why a roll that is due somewhere gets no marker.
    pub fn refusal(&self) -> Option<&Risks> {
        let refusals = self.partitions.values().filter_map(|action| match action {
            Action::Planned(Plan::Guarded { at, risks }) if *at <= self.planned_at => Some(risks),
            _ => None,
        });
        refusals.rev().max_by_key(|risks| risks.guard())
    }

    pub fn failure(&self) -> Option<&str> {
        self.partitions.values().find_map(|action| match action {
            Action::Failed(reason) => Some(reason.as_str()),
            _ => None,
        })
    }

    /// The partitions that are to get a marker, in order.
    pub fn due(&self) -> Vec<i32> {
        let is_due = |action: &Action| match action {
            Action::Planned(Plan::Roll { at, .. }) => *at <= self.planned_at,
            _ => false,
        };
        self.partitions.iter().filter(|(_, action)| is_due(action)).map(|(index, _)| *index).collect()
    }
}

#[derive(Debug, thiserror::Error)]
#[error("a data directory cannot be nudged or changed\nName the cluster with -b in place of --data-dir.")]
struct NotLive;

pub(crate) fn refuse_files(source: &dyn Source) -> Result<()> {
    match source.cluster().origin {
        Origin::Directory(_) => Err(Error::new(ErrorKind::Refused, NotLive)),
        _ => Ok(()),
    }
}

/// Reads the topics, and nudges each. A failure ends the writing, and the reports still say what was written.
pub(crate) fn nudge(
    source: &dyn Source,
    selection: &Selection,
    check: &CheckOptions,
    options: &NudgeOptions,
) -> Result<Vec<NudgeReport>> {
    refuse_files(source)?;
    let (subjects, _) = observe::select(source, selection, &check.assume)?.all_or_error()?;
    let check = CheckOptions { compare_keys: false, ..check.clone() };
    let observed = observe::observe(source, subjects, &check, |_| ());
    let (mut reports, mut failed) = (Vec::new(), None);
    for read in &observed {
        let mut report = plan(&check.context(source), &read.facts, options.force);
        let due = if options.dry_run { Vec::new() } else { report.due() };
        let actions = match &failed {
            Some(topic) => {
                let reason = format!("no marker was sent, since the nudge of {topic} failed");
                vec![Action::Failed(reason); due.len()]
            }
            None => match write(source, &read.facts, &due, options) {
                Ok(rolled) => rolled.into_iter().map(|rolled| Action::Nudged { rolled }).collect(),
                Err(error) => {
                    failed = Some(read.facts.name());
                    vec![Action::Failed(error.to_string()); due.len()]
                }
            },
        };
        report.partitions.extend(due.into_iter().zip(actions));
        reports.push(report);
    }
    Ok(reports)
}

/// What a nudge of the topic would do. The facts must be current: after a nudge, read it again first.
pub(crate) fn plan(context: &Context<'_>, facts: &TopicFacts, force: bool) -> NudgeReport {
    let topic = TopicCase::new(context, facts);
    let (mut partitions, mut risks) = (BTreeMap::new(), BTreeMap::new());
    for replicas in facts.replicas.chunk_by(|a, b| a.replica.partition == b.replica.partition) {
        let cases: Vec<_> = replicas.iter().map(|replica| topic.replica(replica)).collect();
        let plans = cases.iter().flat_map(|case| {
            planner::needs(case).into_iter().map(move |need| (case, planner::plan(case, need, force)))
        });
        let index = replicas[0].replica.partition;
        let chosen = plans.min_by_key(|(_, plan)| urgency(plan, context.now));
        if let Some((case, Plan::Roll { at, .. })) = &chosen
            && *at <= context.now
        {
            risks.insert(index, Risks::of(case));
        }
        partitions.insert(index, chosen.map_or(Action::NotNeeded, |(_, plan)| Action::Planned(plan)));
    }
    risks.retain(|_, risks| risks.guard().is_some());
    NudgeReport {
        topic: facts.name().into(),
        planned_at: context.now,
        partitions,
        risks,
        unread: facts.unread.clone(),
    }
}

/// Of several plans for a partition, one that is due goes first. Otherwise the first need speaks for it.
fn urgency(plan: &Plan, now: Millis) -> u8 {
    match plan {
        Plan::Roll { at, .. } if *at <= now => 0,
        Plan::Guarded { at, .. } if *at <= now => 1,
        _ => 2,
    }
}
