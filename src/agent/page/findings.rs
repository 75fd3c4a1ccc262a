//! Findings for the page.

use super::shown;
use super::terms::{Prose, Term};
use crate::model::{Finding, Fix};
use crate::output::{findings, shell};

/// A page has more room than a terminal.
const MOST_OF_A_KIND: usize = 50;

pub(super) struct FindingView {
    /// The same from one update to the next, so that the script keeps the element.
    pub id: String,
    pub severity: &'static str,
    pub code: Term,
    pub place: String,
    pub message: String,
    pub clears: String,
    pub keys: Vec<String>,
    pub fix: Vec<StepView>,
}

#[derive(Default, PartialEq)]
pub(super) struct StepView {
    pub why: Prose,
    pub command: Option<String>,
    pub destroys: Option<String>,
    pub cost: Option<String>,
    pub undo: Option<String>,
}

pub(super) fn views(all: &[Finding], name_topics: bool) -> Vec<FindingView> {
    let entries = findings::by_kind(all).into_iter().flat_map(|kind| kind.into_iter().take(MOST_OF_A_KIND));
    let mut views: Vec<FindingView> = Vec::new();
    for mut view in entries.map(|alike| view(&alike, name_topics)) {
        let has_command = view.fix.iter().any(|step| step.command.is_some());
        if let Some(earlier) = views.iter().find(|earlier| has_command && earlier.fix == view.fix) {
            let why = Prose(format!("As for {} above.", earlier.code.name()));
            view.fix = vec![StepView { why, ..StepView::default() }];
        }
        let namesakes = views.iter().filter(|earlier| earlier.id.starts_with(&view.id)).count();
        view.id += &namesakes.to_string();
        views.push(view);
    }
    views
}

fn view(alike: &[&Finding], name_topics: bool) -> FindingView {
    let finding = alike[0];
    let step = |step: &Fix| StepView {
        why: Prose(shown(&step.why)),
        command: shell::command(step).as_deref().map(shown),
        destroys: step.destroys.as_deref().map(shown),
        cost: step.cost.as_deref().map(shown),
        undo: shell::undo(step).as_deref().map(shown),
    };
    let topic = finding.topic.as_deref().unwrap_or_default();
    let keys = finding.keys.iter().take(findings::KEYS_SHOWN);
    FindingView {
        id: format!("finding:{}:{}:", shown(topic), finding.code.into_str()),
        severity: finding.severity.into_str(),
        code: Term::Code(finding.code),
        place: findings::place(alike, name_topics),
        message: shown(&findings::message(alike)),
        clears: findings::clears(finding),
        keys: keys.map(|key| shown(&findings::noted(topic, key))).collect(),
        fix: finding.fix.iter().map(step).collect(),
    }
}
