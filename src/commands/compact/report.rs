//! The reports of `compact` and of `compact --restore`.

use serde::Serialize;
use serde_json::{Value, json};

use super::{Compacted, Sizes};
use crate::diagnose::cure::TopicPlan;
use crate::model::Severity;
use crate::output::json::{self, Object};
use crate::output::junit::{Case, TestResult};
use crate::output::style::{self, BOLD, GOOD, WARN, paint};
use crate::output::{Report, findings, plan};
use crate::text;

impl Compacted {
    fn topics(&self) -> impl Iterator<Item = (&TopicPlan, &Sizes)> {
        self.plans.iter().zip(&self.sizes)
    }

    fn result(&self) -> &'static str {
        match self.executed {
            _ if !self.is_asked_to_execute => "planned",
            false => "refused",
            true if self.has_failed() => "pending",
            true => "passed",
        }
    }
}

fn outcome((plan, sizes): (&TopicPlan, &Sizes)) -> String {
    let size = |bytes: Option<u64>| bytes.map_or("an unknown size".to_owned(), text::size);
    match &sizes.unfinished {
        Some(why) => format!("{why} The settings are as they were."),
        None if plan.goals.is_empty() => "A pass would remove nothing, so nothing was changed.".to_owned(),
        None => format!(
            "The pass has freed {} of {}. With markers and any new writes, the topic now takes {}. The settings are \
             as they were.",
            size(sizes.freed),
            text::size(sizes.before),
            size(sizes.after)
        ),
    }
}

impl Report for Compacted {
    const COMMAND: &'static str = "compact";

    fn terminal(&self) -> String {
        let result = |(plan, sizes): (&TopicPlan, &Sizes)| {
            let badge = if sizes.unfinished.is_some() {
                style::badge(WARN, "PENDING")
            } else {
                style::badge(GOOD, "DONE")
            };
            let heading = format!("{badge}  {}\n", paint(BOLD, &text::printable(&plan.topic)));
            heading + &style::paragraph(9, &outcome((plan, sizes))) + &plan::notes(plan)
        };
        let out = match (self.executed, self.is_asked_to_execute) {
            (true, _) => self.topics().map(result).collect(),
            (false, true) => plan::terminal(&self.plans) + "Nothing was changed.\n",
            (false, false) => {
                let [free, all] = [|sizes: &Sizes| sizes.reclaimable, |sizes: &Sizes| sizes.before]
                    .map(|figure| text::size(self.sizes.iter().map(figure).sum()));
                let frees = self.plans.iter().any(|plan| !plan.goals.is_empty());
                let frees =
                    if frees { format!("It would free about {free} of {all}.\n") } else { String::new() };
                plan::terminal(&self.plans)
                    + &frees
                    + &plan::nothing_was_written(&self.plans, "A pass would remove nothing.")
            }
        };
        out + &findings::not_checked(&self.not_checked)
    }

    fn json(&self) -> impl Serialize {
        let sum = |figure: fn(&Sizes) -> Option<u64>| self.sizes.iter().map(figure).sum::<Option<u64>>();
        let topic = |(plan, sizes): (&TopicPlan, &Sizes)| {
            json!({
                "name": plan.topic,
                "bytes_before": sizes.before,
                "reclaimable_bytes": sizes.reclaimable,
                "bytes_after": sizes.after,
                "bytes_freed": sizes.freed,
                "unfinished": sizes.unfinished,
            })
        };
        plan::json(&self.plans, self.executed).plus(json!({
            "result": self.result(),
            "bytes_before": sum(|sizes| Some(sizes.before)),
            "bytes_after": sum(|sizes| sizes.after),
            "bytes_freed": sum(|sizes| sizes.freed),
            "topics": Value::from_iter(self.topics().map(topic)),
            "not_checked": json::not_checked(&self.not_checked),
        }))
    }

    fn test_cases(&self, _: Option<Severity>) -> Vec<Case<'_>> {
        let cases = self.topics().map(|(plan, sizes)| {
            let (result, message) = match &plan.refusal {
                _ if !self.is_asked_to_execute => (TestResult::Skipped, "No --execute was given.".to_owned()),
                Some(refusal) => (TestResult::Incomplete, refusal.clone()),
                None if !self.executed => (TestResult::Skipped, "Another topic was refused.".to_owned()),
                None => (TestResult::of(sizes.unfinished.is_none()), outcome((plan, sizes))),
            };
            Case::new(&plan.topic, "compact", result, message)
        });
        cases.collect()
    }

    fn complaints(&self) -> Vec<String> {
        plan::refusals(&self.plans).filter(|_| self.is_asked_to_execute).collect()
    }

    fn has_failed(&self) -> bool {
        self.sizes.iter().any(|sizes| sizes.unfinished.is_some())
    }
}

/// Lines, each with its topic.
pub(super) struct Restored(pub Vec<(String, String)>);

impl Report for Restored {
    const COMMAND: &'static str = "compact";

    fn terminal(&self) -> String {
        let lines: String =
            self.0.iter().map(|(topic, line)| style::paragraph(0, &format!("{topic}: {line}"))).collect();
        if lines.is_empty() { "No run has left a setting behind.\n".to_owned() } else { lines }
    }

    fn json(&self) -> impl Serialize {
        let lines = self.0.iter().map(|(topic, message)| json!({"topic": topic, "message": message}));
        json!({"executed": true, "plan": [], "result": "passed", "restored": Value::from_iter(lines)})
    }
}
