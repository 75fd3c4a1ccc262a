//! The plans of `compact` and `erase`, for a terminal and as JSON.

use serde::Serialize;
use serde_json::{Value, json};

use super::json::{self, List, Object};
use super::style::{self, BAD, BOLD, NOTE, WARN, paint};
use super::{findings, shell};
use crate::diagnose::cure::{Stage, TopicPlan};
use crate::model::{Fix, Operation};
use crate::text;

const LABEL: usize = 9;

pub(crate) fn terminal(plans: &[TopicPlan]) -> String {
    let of_topic = |plan: &TopicPlan| {
        let badge =
            if plan.refusal.is_some() { style::badge(BAD, "REFUSED") } else { style::badge(NOTE, "PLAN") };
        let mut out = format!("{badge}  {}\n", paint(BOLD, &text::printable(&plan.topic)));
        for (number, (stage, step)) in (1..).zip(&plan.steps) {
            out += &style::labelled(2, &format!("step {number}"), LABEL, &step.why);
            if let Some((name, value)) = setting(step) {
                out += &style::labelled(2, "sets", LABEL, &format!("{name}={value}"));
            }
            if *stage == Stage::WriteTombstones && !plan.keys.is_empty() {
                let keys =
                    Vec::from_iter(plan.keys.iter().map(|key| findings::noted(&plan.topic, key))).join(", ");
                let more = if plan.tombstones.len() > plan.keys.len() { " and more" } else { "" };
                out += &style::labelled(2, "keys", LABEL, &(keys + more));
            }
            out.extend(step.destroys.iter().map(|lost| style::labelled(2, "destroys", LABEL, lost)));
            out.extend(shell::undo(step).map(|undo| style::labelled_command(2, "undo", LABEL, &undo)));
        }
        out + &notes(plan)
    };
    let (untouched, with_work): (Vec<_>, Vec<_>) = plans.iter().partition(|plan| plan.leaves_all_alone());
    with_work.into_iter().map(|plan| of_topic(plan) + "\n").chain(left_alone(&untouched)).collect()
}

/// One entry for each reason, since a Streams application has a dozen topics with the same.
fn left_alone(plans: &[&TopicPlan]) -> Vec<String> {
    let mut by_reason = Vec::<(&str, Vec<_>)>::new();
    for plan in plans {
        for (_, step) in &plan.steps {
            let topic = text::printable(&plan.topic);
            match by_reason.iter_mut().find(|(why, _)| *why == step.why) {
                Some((_, topics)) => topics.push(topic),
                None => by_reason.push((&step.why, vec![topic])),
            }
        }
    }
    let entry = |(why, topics): (&str, Vec<_>)| {
        let topics = style::paragraph(LABEL, &topics.join(", "));
        let (badge, topics) = (style::badge(WARN, "LEFT"), paint(BOLD, topics.trim()));
        format!("{badge}  {topics}\n{}\n", style::paragraph(LABEL, why))
    };
    by_reason.into_iter().map(entry).collect()
}

/// Its warnings, and why it is refused.
pub(crate) fn notes(plan: &TopicPlan) -> String {
    let warnings = plan.warnings.iter().map(|warning| ("warning", warning));
    let all = warnings.chain(plan.refusal.iter().map(|refusal| ("refused", refusal)));
    all.map(|(label, words)| style::labelled(2, label, LABEL, words)).collect()
}

/// The last line of a run without `--execute`.
pub(crate) fn nothing_was_written(plans: &[TopicPlan], if_empty: &str) -> String {
    let has_work = plans.iter().flat_map(|plan| &plan.steps).any(|(stage, _)| *stage != Stage::LeaveAlone);
    let words = match has_work {
        _ if plans.iter().any(|plan| plan.refusal.is_some()) => {
            "Nothing was changed, and --execute would be refused."
        }
        true => "Nothing was changed. Add --execute to carry this out.",
        false => if_empty,
    };
    style::paragraph(0, words)
}

fn setting(step: &Fix) -> Option<(&str, &str)> {
    match step.operation()? {
        Operation::SetTopicConfig { name, value } => Some((name, value)),
        _ => None,
    }
}

pub(crate) fn json(plans: &[TopicPlan], executed: bool) -> impl Serialize {
    let steps = plans
        .iter()
        .flat_map(|plan| plan.steps.iter().map(move |(stage, step)| json_step(plan, *stage, step)));
    let about = |topic: &str, message: &String| json!({"topic": topic, "message": message});
    let warnings =
        plans.iter().flat_map(|plan| plan.warnings.iter().map(|warning| about(&plan.topic, warning)));
    let refusals = plans.iter().filter_map(|plan| Some(about(&plan.topic, plan.refusal.as_ref()?)));
    let lists = json!({"warnings": Value::from_iter(warnings), "refusals": Value::from_iter(refusals)});
    json!({"executed": executed}).plus(List("plan", steps)).plus(lists)
}

fn json_step(plan: &TopicPlan, stage: Stage, step: &Fix) -> Value {
    let writes = stage == Stage::WriteTombstones;
    json!({
        "topic": plan.topic,
        "action": stage.into_str(),
        "why": step.why,
        "setting": setting(step).map(|(name, _)| name),
        "value": setting(step).map(|(_, value)| value),
        "tombstones": writes.then_some(plan.tombstones.len()),
        "keys": writes.then(|| Vec::from_iter(plan.keys.iter().map(json::key))),
        "destroys": step.destroys,
        "undo": shell::undo(step),
    })
}

/// For the exit status 2 of a run with `--execute`.
pub(crate) fn refusals(plans: &[TopicPlan]) -> impl Iterator<Item = String> {
    plans.iter().filter_map(|plan| Some(format!("refused for {}: {}", plan.topic, plan.refusal.as_ref()?)))
}
