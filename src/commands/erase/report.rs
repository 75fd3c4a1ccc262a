//! The report of `erase`: its plan, and once that is carried out the report of `verify --absent`.

use serde::Serialize;
use serde_json::json;

use super::Erased;
use crate::commands::verify::report::{View as Verified, ViewStyle};
use crate::diagnose::assertions::KeyStatus;
use crate::diagnose::cure::{Stage, TopicPlan};
use crate::diagnose::{Diagnosis, TopicReport};
use crate::input::expect::Assertions;
use crate::model::{Finding, Severity};
use crate::output::json::{self, Object};
use crate::output::junit::{Case, TestResult};
use crate::output::style::{self, BOLD, paint};
use crate::output::{Report, findings, plan};
use crate::text;

pub(crate) struct View<'a> {
    pub report: &'a Erased,
    pub assertions: &'a Assertions,
    pub style: ViewStyle,
}

impl View<'_> {
    fn verified(&self) -> Option<Verified<'_>> {
        Some(Verified {
            report: self.report.verified.as_ref()?,
            assertions: self.assertions,
            style: self.style,
        })
    }

    fn what_was_done(&self) -> String {
        let written = text::count(self.report.tombstones_written, "tombstone");
        let mut out = format!("Wrote {written}.\n");
        // The summary that follows has an entry for each of those topics.
        let is_summed_up = self.style.is_summary && self.report.verified.is_some();
        let is_left = |plan: &&TopicPlan| plan.steps.iter().any(|(stage, _)| *stage == Stage::LeaveAlone);
        if let (true, left @ 1..) = (is_summed_up, self.report.plans.iter().filter(is_left).count()) {
            let topics = text::count(left as u64, "topic");
            out += &format!("Left ids alone in {topics}, where something else has to remove them.\n");
        }
        for one in &self.report.plans {
            let left = one.steps.iter().filter(|(stage, _)| *stage == Stage::LeaveAlone && !is_summed_up);
            let notes = String::from_iter(left.map(|(_, step)| style::labelled(2, "left", 9, &step.why)))
                + &plan::notes(one);
            if !notes.is_empty() {
                out += &format!("{}\n{notes}", paint(BOLD, &text::printable(&one.topic)));
            }
        }
        out
    }
}

impl Report for View<'_> {
    const COMMAND: &'static str = "erase";

    fn terminal(&self) -> String {
        let Erased { plans, not_checked, .. } = self.report;
        let ending = match (self.verified(), self.report.executed) {
            _ if self.assertions.absent.is_none() => return "No delete is seen to have missed.\n".to_owned(),
            (Some(verified), _) => return format!("{}\n{}", self.what_was_done(), verified.terminal()),
            (None, true) => return self.what_was_done(),
            (None, false) if self.report.is_asked_to_execute => "Nothing was changed.\n".to_owned(),
            (None, false) if plans.is_empty() => {
                "No value of a listed id is readable, so there is nothing to erase.\n".to_owned()
            }
            (None, false) => plan::nothing_was_written(plans, "There is nothing that erase may write."),
        };
        plan::terminal(plans) + &ending + &findings::not_checked(not_checked)
    }

    fn json(&self) -> impl Serialize {
        let Erased { plans, executed, tombstones_written, failure, not_checked, .. } = self.report;
        let result = match (self.report.is_asked_to_execute, self.complaints().is_empty()) {
            (false, _) => "planned",
            (true, true) => "passed",
            (true, false) if failure.is_some() => "unknown",
            (true, false) => "refused",
        };
        let own = json!({"tombstones_written": tombstones_written, "error": failure});
        let unverified = json!({"result": result, "not_checked": json::not_checked(not_checked)});
        let verified = self.verified().map(crate::commands::verify::report::json::fields);
        plan::json(plans, *executed).plus(own).plus(verified.is_none().then_some(unverified)).plus(verified)
    }

    fn diagnosis(&self) -> Option<&Diagnosis> {
        self.report.verified.as_ref().map(|verified| &verified.check)
    }

    fn test_cases(&self, fail_on: Option<Severity>) -> Vec<Case<'_>> {
        if let Some(verified) = self.verified() {
            return verified.cases(fail_on);
        }
        let case = |result, message: String| Case::new("erase", "erase", result, message);
        match (self.report.is_asked_to_execute, self.complaints().pop()) {
            (_, Some(complaint)) => vec![case(TestResult::Incomplete, complaint)],
            (false, None) => vec![case(TestResult::Skipped, "No --execute was given.".to_owned())],
            (true, None) => vec![case(TestResult::Passed, "No delete is seen to have missed.".to_owned())],
        }
    }

    fn complaints(&self) -> Vec<String> {
        let refusals = plan::refusals(&self.report.plans).filter(|_| self.report.is_asked_to_execute);
        let unread = self.verified().into_iter().flat_map(|verified| verified.complaints());
        refusals.chain(self.report.failure.clone()).chain(unread).collect()
    }

    fn has_failed(&self) -> bool {
        let may_be_live = |topic: &TopicReport| {
            let erasure = topic.assertions.erasure.as_ref();
            erasure.is_none_or(|erasure| {
                erasure.counts[KeyStatus::Live] + erasure.counts[KeyStatus::Unknown] > 0
            })
        };
        self.verified().is_some_and(|verified| match self.report.is_asked_to_compact {
            true => verified.has_failed(),
            false => verified.report.check.topics.iter().any(may_be_live),
        })
    }

    fn is_of_failed_assertion(&self, finding: &Finding) -> bool {
        self.verified().is_some_and(|verified| verified.is_of_failed_assertion(finding))
    }
}
