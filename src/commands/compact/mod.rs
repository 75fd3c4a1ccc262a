//! `compact`: read, plan, bring on a pass, and read again to see that it has done its work.

pub(crate) mod flags;
mod report;
#[cfg(test)]
pub(super) mod tests;

use std::collections::HashMap;

use crate::cure::{Changes, Run};
use crate::diagnose::TopicCase;
use crate::diagnose::cure::{self, Stage, Terms, TopicPlan};
use crate::model::{Commit, Fenced, NotChecked, Removable, Replica, SelectedTopic, Topic, TopicFacts};
use crate::observe::{self, CheckOptions, Selection};
use crate::{Millis, Offset, Result};

/// Where no witness shows a pass, the topic is read again after a pause that doubles up to this. After a slow read, the
/// pause is as long as that read, up to four times this.
const LONGEST_PAUSE: Millis = 4_000;

#[derive(Debug, Default)]
pub(crate) struct Compacted {
    pub plans: Vec<TopicPlan>,
    /// One for each plan.
    pub sizes: Vec<Sizes>,
    pub not_checked: Vec<NotChecked>,
    pub is_asked_to_execute: bool,
    pub executed: bool,
}

/// The bytes of one topic before and after the pass, summed over its partitions' leaders.
#[derive(Debug, Clone, Default)]
pub(crate) struct Sizes {
    pub before: u64,
    pub reclaimable: u64,
    pub after: Option<u64>,
    /// How many of the `before` bytes have gone. Writes during the run do not lower this figure.
    pub freed: Option<u64>,
    /// Why the pass is not known to have finished.
    pub unfinished: Option<String>,
}

struct Read {
    facts: TopicFacts,
    removable: Vec<Removable>,
}

pub(crate) fn compact(
    run: Run<'_>,
    selection: &Selection,
    check: &CheckOptions,
    execute: bool,
) -> Result<Compacted> {
    let select =
        || Ok::<_, crate::Error>(observe::select(run.source, selection, &check.assume)?.all_or_error()?.0);
    let (outcome, warnings) = Changes::around(run, |changes| {
        if execute {
            select()?.iter().try_for_each(|subject| changes.hold(&subject.topic.name))?;
        }
        let first = read(run, select()?, check, &[]);
        run.go_on()?;
        let topics: Vec<_> = first.iter().map(|read| read.facts.subject.topic.clone()).collect();
        let (commits, not_checked) = commits(run, &topics);
        let plans: Vec<_> = first.iter().map(|read| plan(run, check, read, None, &commits)).collect();
        let sizes = first.iter().map(|read| sizes(run, check, read)).collect();
        let mut report =
            Compacted { plans, sizes, not_checked, is_asked_to_execute: execute, executed: false };
        if execute && report.plans.iter().all(|plan| plan.refusal.is_none()) {
            report.plans.iter().try_for_each(|plan| run.check_access(plan))?;
            report.executed = true;
            carry_out(run.restarted(), check, &first, &mut report, changes)?;
        }
        Ok(report)
    });
    let mut report = outcome?;
    add_warnings(&mut report.plans, warnings);
    Ok(report)
}

pub(super) fn add_warnings(plans: &mut [TopicPlan], warnings: Vec<(String, String)>) {
    for (topic, warning) in warnings {
        plans
            .iter_mut()
            .filter(|plan| plan.topic == topic)
            .for_each(|plan| plan.warnings.push(warning.clone()));
    }
}

/// Asks for the consumer groups' commits. A plan can do without them, so a failure is only noted.
pub(super) fn commits(run: Run<'_>, topics: &[Topic]) -> (Vec<Commit>, Vec<NotChecked>) {
    match run.source.commits(topics) {
        Ok(answer) => (answer.commits, answer.not_checked),
        Err(error) => (Vec::new(), vec![NotChecked::new("consumer groups", error.to_string())]),
    }
}

pub(super) fn terms<'a>(run: Run<'_>, commits: &'a [Commit]) -> Terms<'a> {
    Terms { force: run.options.nudge.force, patience: run.options.wait, commits }
}

/// What was written after the `first` read does not count, so a busy topic gets done too.
fn read(run: Run<'_>, subjects: Vec<SelectedTopic>, check: &CheckOptions, first: &[Read]) -> Vec<Read> {
    let leaders = first.iter().flat_map(|read| read.facts.primaries());
    let fences: HashMap<_, Offset> = leaders
        .map(|facts| ((&*facts.replica.topic, facts.replica.partition), facts.bounds.high_watermark))
        .collect();
    let collect = |replica: &Replica| {
        let fence = fences.get(&(&*replica.topic, replica.partition)).copied();
        Removable { below_fence: Fenced { fence, superseded: 0, last: None }, highest: None }
    };
    let reads = observe::observe(run.source, subjects, check, collect);
    reads.into_iter().map(|read| Read { facts: read.facts, removable: read.outputs }).collect()
}

fn plan(
    run: Run<'_>,
    check: &CheckOptions,
    read: &Read,
    first: Option<&TopicFacts>,
    commits: &[Commit],
) -> TopicPlan {
    let context = check.context(run.source);
    cure::compaction(&TopicCase::new(&context, &read.facts), &read.removable, first, terms(run, commits))
}

fn sizes(run: Run<'_>, check: &CheckOptions, read: &Read) -> Sizes {
    let space = crate::diagnose::topic(&check.context(run.source), &read.facts).space().unwrap_or_default();
    Sizes { before: space.total(), reclaimable: space.reclaimable, ..Sizes::default() }
}

fn carry_out(
    run: Run<'_>,
    check: &CheckOptions,
    first: &[Read],
    report: &mut Compacted,
    changes: &mut Changes<'_>,
) -> Result<()> {
    let tasks: Vec<_> = first.iter().map(|read| &read.facts).zip(&report.plans).collect();
    tasks.iter().try_for_each(|(facts, plan)| changes.prepare(facts, plan))?;
    run.compact(&tasks, changes)?;
    for ((before, planned), sizes) in first.iter().zip(&report.plans).zip(&mut report.sizes) {
        (sizes.after, sizes.freed) = (Some(sizes.before), Some(0));
        let mut pause = 250;
        while !planned.goals.is_empty() {
            let started = run.source.now();
            let selection = Selection {
                partitions: before.facts.subject.partitions.clone(),
                ..Selection::of(&planned.topic)
            };
            let subjects = observe::select(run.source, &selection, &check.assume)?.all_or_error()?.0;
            let now = read(run, subjects, check, first).swap_remove(0);
            run.go_on()?;
            let mut rest = plan(run, check, &now, Some(&before.facts), &[]);
            sizes.unfinished = unfinished(run, check, &now.facts, &rest);
            note_sizes(sizes, &before.facts, &now.facts);
            if sizes.unfinished.is_none() || run.is_out_of_time() {
                break;
            }
            // The segments are closed, and more markers would only pile up.
            rest.steps.retain(|(stage, _)| *stage == Stage::SetToClean);
            run.compact(&[(&now.facts, &rest)], changes)?;
            run.sleep(
                pause
                    .max(run.source.now() - started)
                    .min(LONGEST_PAUSE * 4)
                    .min(run.deadline - run.source.now()),
            )?;
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }
    Ok(())
}

/// Where writes have shared a segment with older records, sizes cannot tell the two apart. A finished pass has then
/// freed what the first read found reclaimable.
fn note_sizes(sizes: &mut Sizes, before: &TopicFacts, now: &TopicFacts) {
    let (mut left_of_old, mut is_mixed) = (0, false);
    for facts in now.primaries() {
        let fence = before.primary(facts.replica.partition).map_or(0, |first| first.bounds.high_watermark);
        for segment in facts.segments.iter().filter(|segment| segment.first_offset < fence) {
            left_of_old += segment.bytes;
            is_mixed |= segment.last_offset >= fence;
        }
    }
    let at_least = if is_mixed && sizes.unfinished.is_none() { sizes.reclaimable } else { 0 };
    sizes.after = now.is_complete().then(|| now.primaries().map(|facts| facts.bytes()).sum());
    sizes.freed = now.is_complete().then(|| sizes.before.saturating_sub(left_of_old).max(at_least));
}

fn unfinished(run: Run<'_>, check: &CheckOptions, facts: &TopicFacts, rest: &TopicPlan) -> Option<String> {
    if rest.refusal.is_some() || !facts.is_complete() {
        return rest.refusal.clone().or(Some("It could not be read in full.".to_owned()));
    }
    let Replica { partition, broker, .. } = rest.goals.first()?.replica;
    let report = crate::diagnose::topic(&check.context(run.source), facts);
    let replica = report.replicas.iter().find(|read| read.replica.is(partition, broker));
    let cause = replica.and_then(|read| read.superseded_by_cause.keys().next()).map(|cause| cause.into_str());
    Some(format!(
        "No pass has finished with partition {partition} on broker {broker}{}. Raise --wait, or see `cleanpoint check`.",
        cause.map(|cause| format!(", where the cause is {cause}")).unwrap_or_default()
    ))
}

/// `--restore`. Gives a line for each setting that it puts back, with its topic.
pub(crate) fn restore(
    run: Run<'_>,
    selection: &Selection,
    check: &CheckOptions,
) -> Result<Vec<(String, String)>> {
    let (mut lines, subjects) =
        (Vec::new(), observe::select(run.source, selection, &check.assume)?.all_or_error()?.0);
    let (outcome, warnings) = Changes::around(run, |changes| {
        for SelectedTopic { topic, settings, .. } in &subjects {
            changes.remove_unrecorded(&topic.name, run.options.nudge.force)?;
            let recorded = std::mem::take(&mut changes.restored);
            let is_unrecorded = |name: &String| recorded.iter().all(|(own, _)| own != name);
            let unrecorded = settings
                .iter()
                .filter(|(name, value)| cure::is_temporary(name, value) && is_unrecorded(name));
            let unrecorded = unrecorded
                .map(|(name, _)| format!("{name} had no record here, and is now the brokers' default."));
            let recorded = recorded.iter().map(|(name, original)| match original {
                Some(value) => format!("{name} is {value} again."),
                None => format!("{name} is the brokers' default again."),
            });
            lines.extend(recorded.chain(unrecorded).map(|line| (topic.name.clone(), line)));
        }
        Ok(())
    });
    outcome.map(|()| [lines, warnings].concat())
}
