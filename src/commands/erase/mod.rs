//! `erase`: find each id's own keys, write their tombstones, compact, and verify as `verify --absent` does.

pub(crate) mod flags;
mod missed;
pub(super) mod report;
#[cfg(test)]
mod tests;

use self::missed::MissedValues;
use super::compact::{add_warnings, commits, terms};
use super::verify::{VerifyOptions, VerifyReport, verify};
use crate::Result;
use crate::collect::listed_keys::ListedKeys;
use crate::collect::own_keys::OwnKeys;
use crate::cure::{Changes, Run};
use crate::diagnose::cure::{self, Listed, TopicPlan};
use crate::diagnose::{self, TopicCase, TopicSnapshot};
use crate::input::expect::Assertions;
use crate::model::{Absent, AssertionFacts, Commit, NotChecked, Replica, TopicFacts};
use crate::observe::assertions::absent_facts;
use crate::observe::{self, CheckOptions, Decoders, Observed, PausedReads, Selection};

#[derive(Debug, Default)]
pub(crate) struct Erased {
    pub plans: Vec<TopicPlan>,
    pub not_checked: Vec<NotChecked>,
    pub is_asked_to_execute: bool,
    pub is_asked_to_compact: bool,
    pub executed: bool,
    pub tombstones_written: u64,
    /// The error that stopped the run after it had begun to write.
    pub failure: Option<String>,
    pub verified: Option<VerifyReport>,
}

pub(crate) struct Request<'a> {
    pub selection: &'a Selection,
    /// The ids to erase are in its `absent` list.
    pub assertions: &'a Assertions,
    pub missed: Option<&'a MissedValues>,
    pub compacts: bool,
    pub execute: bool,
}

struct Planner<'a> {
    run: Run<'a>,
    check: &'a CheckOptions,
    absent: &'a Absent,
    request: &'a Request<'a>,
    decoders: Decoders<'a>,
    commits: Vec<Commit>,
}

struct Planned<'a> {
    facts: TopicFacts,
    plan: TopicPlan,
    paused: PausedReads<'a, OwnKeys<'a>>,
}

pub(crate) fn erase(run: Run<'_>, request: &Request<'_>, check: &CheckOptions) -> Result<Erased> {
    let mut report = Erased {
        is_asked_to_execute: request.execute,
        is_asked_to_compact: request.compacts,
        ..Erased::default()
    };
    let Some(absent) = &request.assertions.absent else {
        return Ok(Erased { executed: request.execute, ..report });
    };
    let resumable = CheckOptions { is_resumable: request.execute, ..check.clone() };
    let (outcome, warnings) = Changes::around(run, |changes| {
        let select = || observe::select(run.source, request.selection, &check.assume);
        if request.execute {
            select()?.subjects.iter().try_for_each(|subject| changes.recover(&subject.topic.name))?;
        }
        let mut selected = select()?;
        let skipped = selected.take_skippable(request.selection).into_iter();
        report.not_checked.extend(skipped.map(|(name, error)| NotChecked::new("records", error).of(&name)));
        let (subjects, _) = selected.all_or_error()?;
        let (commits, not_checked) =
            commits(run, &Vec::from_iter(subjects.iter().map(|one| one.topic.clone())));
        report.not_checked.extend(not_checked);
        let decoders = Decoders::new(run.source, &subjects, check);
        let planner = Planner { run, check: &resumable, absent, request, decoders, commits };
        let reads = observe::observe_in_turn(run.source, subjects, &resumable, planner.collectors());
        let mut all: Vec<_> = reads.filter_map(|read| planner.plan(read)).collect();
        run.go_on()?;
        let may_begin = request.execute && all.iter().all(|one| one.plan.refusal.is_none());
        let outcome = if may_begin { planner.carry_out(&mut all, &mut report, changes) } else { Ok(()) };
        report.plans = all.into_iter().map(|one| one.plan).collect();
        outcome
    });
    add_warnings(&mut report.plans, warnings);
    let options = VerifyOptions { check: check.clone(), ..VerifyOptions::default() };
    let verified = outcome.and_then(|()| {
        let is_due = report.executed && report.plans.iter().all(|plan| plan.refusal.is_none());
        is_due.then(|| verify(run.source, request.selection, request.assertions, &options)).transpose()
    });
    match verified {
        Ok(mut verified) => {
            verified
                .iter_mut()
                .for_each(|verified| verified.check.not_checked.extend_from_slice(&report.not_checked));
            report.verified = verified;
        }
        Err(error) if report.executed => report.failure = Some(error.to_string()),
        Err(error) => return Err(error),
    }
    Ok(report)
}

impl<'a> Planner<'a> {
    fn collectors(&self) -> impl Fn(&Replica) -> OwnKeys<'a> + Sync {
        let (absent, decoders) = (self.absent, &self.decoders);
        move |replica| OwnKeys::new(ListedKeys::new(absent, decoders.of(&replica.topic)))
    }

    /// `None` for a topic that holds no listed id.
    fn plan(
        &self,
        Observed { facts, outputs, mut paused }: Observed<'a, OwnKeys<'a>>,
    ) -> Option<Planned<'a>> {
        let (source, (sightings, own_keys)): (_, (_, Vec<_>)) =
            (self.run.source, outputs.into_iter().unzip());
        let absent =
            Some(absent_facts(source, self.absent, &self.decoders.of(facts.name()), &facts, sightings));
        let (assertions, context) =
            (AssertionFacts { absent, ..AssertionFacts::default() }, self.check.context(source));
        let judged =
            diagnose::topic(&context, TopicSnapshot { assertions: Some(&assertions), ..(&facts).into() });
        let no_offsets = Default::default();
        let missed = self.request.missed.map(|missed| missed.get(facts.name()).unwrap_or(&no_offsets));
        let listed = Listed {
            own_keys: &own_keys,
            erasure: judged.assertions.erasure.as_ref()?,
            missed,
            compacts: self.request.compacts,
        };
        let plan = cure::erasure(&TopicCase::new(&context, &facts), listed, terms(self.run, &self.commits));
        paused.retain(|_| !plan.tombstones.is_empty());
        (!plan.is_empty()).then_some(Planned { facts, plan, paused })
    }

    fn carry_out(
        &self,
        all: &mut [Planned<'a>],
        report: &mut Erased,
        changes: &mut Changes<'_>,
    ) -> Result<()> {
        let run = self.run;
        all.iter().try_for_each(|one| run.check_access(&one.plan))?;
        all.iter().try_for_each(|one| changes.prepare(&one.facts, &one.plan))?;
        report.executed = true;
        for one in all.iter_mut().filter(|one| !one.plan.tombstones.is_empty()) {
            self.bring_up_to_date(one);
            run.go_on()?;
            if one.plan.refusal.is_some() {
                return Ok(());
            }
            let (topic, before) = (&one.plan.topic, report.tombstones_written);
            run.source.admin()?.write_tombstones(
                topic,
                &one.plan.tombstones,
                &mut report.tombstones_written,
            )?;
            run.say(format!(
                "{topic}: wrote {}",
                crate::text::count(report.tombstones_written - before, "tombstone")
            ));
        }
        run.restarted().compact(&Vec::from_iter(all.iter().map(|one| (&one.facts, &one.plan))), changes)
    }

    /// Reads what has been written since the plan, with the topic's present settings, and plans again.
    fn bring_up_to_date(&self, one: &mut Planned<'a>) {
        let (paused, collect) = (std::mem::take(&mut one.paused), self.collectors());
        let last_read = CheckOptions { is_resumable: false, ..self.check.clone() };
        let fresh = observe::resume(self.run.source, &one.facts, paused, &last_read, collect);
        let is_same_topic =
            fresh.as_ref().is_some_and(|fresh| fresh.facts.subject.topic.id == one.facts.subject.topic.id);
        let topic = one.plan.topic.clone();
        match fresh.filter(|_| is_same_topic).map(|fresh| self.plan(fresh)) {
            Some(Some(fresh)) => *one = fresh,
            Some(None) => one.plan = TopicPlan { topic, ..TopicPlan::default() },
            None => {
                one.plan.refusal =
                    Some("It was deleted or recreated since the plan was made. Run again.".to_owned())
            }
        }
    }
}
