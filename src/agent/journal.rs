//! The agent's own log. It says what has changed, so a steady state is silent.

use std::collections::BTreeSet;

use tracing::{info, warn};

use super::TopicStatus;
use crate::model::Severity;
use crate::text::one_line;

pub(super) fn outage(before: Option<&str>, now: Option<&str>) {
    match now {
        Some(reason) if before != now => warn!("the cluster cannot be read: {}", one_line(reason)),
        None if before.is_some() => info!("the cluster answers"),
        _ => {}
    }
}

pub(super) fn dropped(topic: &str) {
    info!(topic, "no longer watched: it was deleted, hidden from this login, or is not compacted now");
}

pub(super) fn changes(before: Option<&TopicStatus>, now: &TopicStatus) {
    let topic = now.report.name.as_str();
    let (codes_before, codes_now) = (before.map(problems).unwrap_or_default(), problems(now));
    codes_now.difference(&codes_before).for_each(|code| warn!(topic, code, "found"));
    codes_before.difference(&codes_now).for_each(|code| info!(topic, code, "cleared"));
    match (before.and_then(trouble), trouble(now)) {
        (None, Some(reason)) => warn!(topic, "cannot be read in full: {}", one_line(reason)),
        (Some(_), None) => info!(topic, "can be read again"),
        _ => {}
    }
}

fn problems(status: &TopicStatus) -> BTreeSet<&'static str> {
    let problems = status.report.findings.iter().filter(|finding| finding.severity >= Severity::Warning);
    problems.map(|finding| finding.code.into_str()).collect()
}

fn trouble(status: &TopicStatus) -> Option<&str> {
    status.failure.as_deref().or(status.report.unread.first().map(|unread| unread.reason.as_str()))
}
