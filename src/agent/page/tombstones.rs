//! A topic's tombstones against its `delete.retention.ms`, and whether they call for anything.

use super::bar::{Bar, Part};
use super::moment::Moment;
use super::terms::Term;
use crate::diagnose::TopicReport;
use crate::diagnose::cleaner::TombstoneState;
use crate::model::{Code, Finding, Retention, Severity};
use crate::{Millis, text};

/// The findings about tombstones, and those that keep a pass from stamping or removing them.
const CONCERNS: [Code; 14] = [
    Code::ConsumerMissesDeletes,
    Code::TombstonesNeverExpire,
    Code::MostlyTombstones,
    Code::KeySplit,
    Code::LookalikeKey,
    Code::FakeTombstone,
    Code::StaleTooLong,
    Code::PolicyNotCompact,
    Code::CleanerDisabled,
    Code::CleanerStalled,
    Code::HungTransaction,
    Code::UncleanablePartition,
    Code::RecordTooLarge,
    Code::FutureTimestamp,
];

pub(super) struct TombstonesView {
    /// The CSS class.
    pub tone: &'static str,
    pub verdict: &'static str,
    pub reason: String,
    pub retention: String,
    /// On the scale of the states' bars.
    pub retention_bar: Option<Bar>,
    pub states: Vec<StateView>,
}

pub(super) struct StateView {
    pub term: Term,
    pub count: String,
    /// When the oldest was written, and its age as a bar.
    pub oldest: Option<(Moment, Bar)>,
}

impl TombstonesView {
    /// `None` for a topic in which no tombstone was seen.
    pub fn new(report: &TopicReport, now: Millis) -> Option<Self> {
        if report.counts.tombstones == 0 {
            return None;
        }
        let oldest = |state| report.primaries().filter_map(|read| read.tombstones[state].oldest).min();
        let present: Vec<_> = report.tombstones().into_iter().filter(|(_, count)| *count > 0).collect();
        let age = |at: Millis| now.saturating_sub(at).max(1);
        let limit = report.config.delete_retention.limit();
        let longest = present.iter().filter_map(|(state, _)| oldest(*state)).map(age).chain(limit).max();
        let bar = |kind, span: Millis| {
            let rest = longest.unwrap_or(span) - span;
            let filled = Part { kind, size: span as u64, label: text::span(span) };
            Bar::new([filled, Part { kind: "blank", size: rest as u64, label: String::new() }])
        };
        let state = |(state, count): &(TombstoneState, u64)| StateView {
            term: Term::Tombstones(*state),
            count: text::number(*count),
            oldest: oldest(*state).map(|at| (Moment::new(at, now), bar(state.into_str(), age(at)))),
        };
        let (tone, verdict, reason) = verdict(report);
        Some(Self {
            tone,
            verdict,
            reason,
            retention: match report.config.delete_retention {
                Retention::For(span) => text::span(span),
                Retention::Forever => "for ever".to_owned(),
                Retention::Unknown => "not known".to_owned(),
            },
            retention_bar: limit.map(|span| bar("limit", span)),
            states: present.iter().map(state).collect(),
        })
    }
}

/// The rules decide whether to act. A tombstone's age alone is never a fault.
fn verdict(report: &TopicReport) -> (&'static str, &'static str, String) {
    let is_concern =
        |finding: &&Finding| finding.severity >= Severity::Warning && CONCERNS.contains(&finding.code);
    if let Some(worst) = report.findings.iter().filter(is_concern).max_by_key(|finding| finding.severity) {
        let reason =
            format!("{}. The finding {} has the fix.", worst.code.rule().summary, worst.code.into_str());
        return ("problem", "Act on this.", reason);
    }
    if !report.complete {
        return ("unknown", "Not known.", "The topic could not be read in full.".to_owned());
    }
    let counts = report.tombstones();
    let these = |state| text::count_is(counts[state], "tombstone");
    if counts[TombstoneState::Unknown] > 0 {
        let reason =
            format!("{} without a delete horizon that a client can see.", these(TombstoneState::Unknown));
        return ("unknown", "When they go is not known.", reason);
    }
    let reason = if counts[TombstoneState::Expired] > 0 {
        format!(
            "{} up to {} past delete.retention.ms, waiting for the next pass. That is how Kafka works. A tombstone \
             holds no value, so this matters only if the key itself must be erased.",
            these(TombstoneState::Expired),
            text::span(report.tombstone_lag().unwrap_or(0))
        )
    } else {
        "None has outlived delete.retention.ms, which counts from the first pass that keeps a tombstone."
            .to_owned()
    };
    ("clean", "No action is needed.", reason)
}
