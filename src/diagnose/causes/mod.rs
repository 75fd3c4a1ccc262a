//! Every superseded record gets one cause: what keeps the cleaner from seeing the record that replaces it.

pub(super) mod active_segment;
pub(super) mod awaiting_cleaner;
mod blocked;
pub(super) mod cleaner_disabled;
pub(super) mod cleaner_stalled;
mod damage;
pub(super) mod dirty_ratio;
mod forecast;
pub(super) mod future_timestamp;
pub(super) mod hung_transaction;
pub(super) mod min_lag;
pub(super) mod open_transaction;
pub(super) mod policy_not_compact;
pub(super) mod record_too_large;
pub(super) mod undetermined;

use std::collections::BTreeMap;

use strum::{IntoStaticStr, VariantArray};

use self::blocked::BlockedRecords;
pub(super) use self::blocked::HISTORY;
use super::cleaner::{Obstacle, Zone};
use super::{ReplicaCase, TopicCase, checks};
use crate::model::{Clears, Code, Dialect, Finding, Fix, Operation, Rule, Severity};
use crate::{Millis, Offset, text};

/// In order: the first that holds for a segment wins.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "kebab-case", const_into_str)]
pub(crate) enum Cause {
    PolicyNotCompact,
    CleanerDisabled,
    CorruptBatch,
    RecordTooLarge,
    HungTransaction,
    FutureTimestamp,
    ActiveSegment,
    OpenTransaction,
    MinLag,
    DirtyRatio,
    Undetermined,
    CleanerStalled,
    AwaitingCleaner,
}

impl Cause {
    pub fn is_named_by(finding: &Finding) -> bool {
        Self::VARIANTS.iter().any(|cause| finding.code == cause.entry().0)
    }

    fn entry(self) -> (Code, fn(&BlockedRecords<'_>) -> Finding) {
        match self {
            Self::PolicyNotCompact => (Code::PolicyNotCompact, policy_not_compact::finding),
            Self::CleanerDisabled => (Code::CleanerDisabled, cleaner_disabled::finding),
            Self::CorruptBatch => (Code::CorruptBatch, damage::finding),
            Self::RecordTooLarge => (Code::RecordTooLarge, record_too_large::finding),
            Self::HungTransaction => (Code::HungTransaction, hung_transaction::finding),
            Self::FutureTimestamp => (Code::FutureTimestamp, future_timestamp::finding),
            Self::ActiveSegment => (Code::ActiveSegment, active_segment::finding),
            Self::OpenTransaction => (Code::OpenTransaction, open_transaction::finding),
            Self::MinLag => (Code::MinLag, min_lag::finding),
            Self::DirtyRatio => (Code::DirtyRatio, dirty_ratio::finding),
            Self::Undetermined => (Code::Undetermined, undetermined::finding),
            Self::CleanerStalled => (Code::CleanerStalled, cleaner_stalled::finding),
            Self::AwaitingCleaner => (Code::AwaitingCleaner, awaiting_cleaner::finding),
        }
    }

    pub fn of(case: &ReplicaCase<'_>, segment: usize) -> Self {
        if let Some(cause) = Self::of_whole_log(case) {
            return cause;
        }
        match case.view.segments[segment].1 {
            _ if case.fails_a_pass.damage.is_some_and(|first| is_behind(case, first, segment)) => {
                Self::CorruptBatch
            }
            _ if case.fails_a_pass.large_record.is_some_and(|first| is_behind(case, first, segment)) => {
                Self::RecordTooLarge
            }
            _ if hung_transaction::holds(case, segment) => Self::HungTransaction,
            _ if !case.topic.shows_policy => Self::Undetermined,
            Obstacle::FutureStart { .. } | Obstacle::FutureLag { .. } => Self::FutureTimestamp,
            Obstacle::Active { .. } => Self::ActiveSegment,
            Obstacle::Transaction { .. } => Self::OpenTransaction,
            Obstacle::MinLag { .. } => Self::MinLag,
            Obstacle::Ratio { .. } => Self::DirtyRatio,
            Obstacle::Undetermined(_) => Self::Undetermined,
            // The policy may be what keeps the cleaner away.
            Obstacle::Nothing(_) if case.topic.config.policy.is_none() => Self::Undetermined,
            Obstacle::Nothing(waited) if cleaner_stalled::evidence(case, waited).is_some() => {
                Self::CleanerStalled
            }
            Obstacle::Nothing(_) => Self::AwaitingCleaner,
        }
    }

    pub(super) fn of_open_transaction(case: &ReplicaCase<'_>) -> Self {
        if hung_transaction::is_hung(case) { Self::HungTransaction } else { Self::OpenTransaction }
    }

    fn of_whole_log(case: &ReplicaCase<'_>) -> Option<Self> {
        match (case.topic.config.compacts(), case.broker.cleaner_enabled) {
            (Some(false), _) => Some(Self::PolicyNotCompact),
            (_, Some(false)) => Some(Self::CleanerDisabled),
            _ => None,
        }
    }
}

/// The first segments on which a pass of Kafka's cleaner fails.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct FailsAPass {
    damage: Option<usize>,
    large_record: Option<usize>,
}

impl FailsAPass {
    pub fn of(case: &ReplicaCase<'_>) -> Self {
        match case.view.cleaner_point.is_some() && case.topic.shows_policy {
            true => Self {
                damage: damage::first_segment(case),
                large_record: record_too_large::first_segment(case),
            },
            // Only Kafka's segments, where the reader sees them, have a cleaner point.
            false => Self::default(),
        }
    }
}

/// Whether the pass that would take `segment` has to get through the closed segment `obstacle`. A pass rewrites
/// the log from its start, and takes every segment that nothing holds back.
fn is_behind(case: &ReplicaCase<'_>, obstacle: usize, segment: usize) -> bool {
    match case.view.segments.get(obstacle) {
        None | Some((Zone::Active, _)) => false,
        Some((_, hold)) => {
            obstacle <= segment || matches!(hold, Obstacle::Nothing(_) | Obstacle::Ratio { .. })
        }
    }
}

/// The segments that replace something, by their cause.
pub(super) fn by_cause(case: &ReplicaCase<'_>) -> BTreeMap<Cause, Vec<usize>> {
    let mut causes = BTreeMap::<_, Vec<_>>::new();
    for (i, _) in case.facts.segments.iter().enumerate().filter(|(_, segment)| segment.replacements.is_some())
    {
        causes.entry(Cause::of(case, i)).or_default().push(i);
    }
    causes
}

pub(super) fn findings(topic: &TopicCase<'_>, replicas: &[ReplicaCase<'_>]) -> Vec<Finding> {
    let mut findings = Vec::new();
    for case in replicas {
        let mut causes = by_cause(case);
        // It blocks readers and the cleaner even where nothing is superseded yet.
        if hung_transaction::is_hung(case) && topic.is_meant_to_compact() {
            causes.entry(Cause::HungTransaction).or_default();
        }
        // Damage has its own finding, which counts the damaged places.
        causes.remove(&Cause::CorruptBatch);
        findings.extend(hung_transaction::suspicion(case).filter(|_| topic.is_meant_to_compact()));
        findings.extend(causes.iter().map(|(cause, segments)| finding(case, *cause, segments)));
    }
    // These are faults before anything is superseded, and then one finding speaks for the topic.
    for (case, cause) in replicas.iter().filter_map(|case| Some((case, Cause::of_whole_log(case)?))) {
        if !findings.iter().any(|finding| finding.code == cause.entry().0) {
            findings.push(Finding { partition: None, ..finding(case, cause, &[]) });
        }
    }
    findings
}

/// What keeps the cleaner from seeing the record at one offset, and so keeps whatever that record replaces.
/// The finding's count and keys are those of the record's segment.
pub(crate) fn why_unseen(case: &ReplicaCase<'_>, offset: Offset) -> Option<Finding> {
    let segment = case.facts.segment_of(offset);
    (segment < case.facts.segments.len()).then(|| of_segment(case, segment))
}

pub(super) fn of_segment(case: &ReplicaCase<'_>, segment: usize) -> Finding {
    finding(case, Cause::of(case, segment), &[segment])
}

/// The settings under which the active segment is due to roll, and is cleaned once closed.
pub(super) fn make_due(case: &ReplicaCase<'_>, segment: usize) -> Vec<Fix> {
    active_segment::make_due(&BlockedRecords { case, segments: &[segment], count: 0 }).0
}

pub(super) fn wants_watch(case: &ReplicaCase<'_>) -> bool {
    let first = case.facts.segments.iter().position(|segment| segment.replacements.is_some());
    let may_be_stalled = first.is_some_and(|first| match case.view.segments[first].1 {
        Obstacle::Nothing(waited) => {
            Cause::of(case, first) == Cause::AwaitingCleaner
                && cleaner_stalled::is_worth_watching(case, waited)
        }
        _ => false,
    });
    let is_meant = case.topic.is_meant_to_compact();
    case.topic.context.is_live() && is_meant && (may_be_stalled || hung_transaction::is_worth_watching(case))
}

/// For some of the records that these segments replace.
pub(super) fn of_records(case: &ReplicaCase<'_>, cause: Cause, segments: &[usize], count: u64) -> Finding {
    Finding {
        keys: Vec::new(),
        ..with_retention(case, cause.entry().1(&BlockedRecords { case, segments, count }))
    }
}

fn finding(case: &ReplicaCase<'_>, cause: Cause, segments: &[usize]) -> Finding {
    let count = superseded_by(case, segments);
    with_retention(case, cause.entry().1(&BlockedRecords { case, segments, count }))
}

pub(super) fn superseded_by(case: &ReplicaCase<'_>, segments: &[usize]) -> u64 {
    let replacements = segments.iter().filter_map(|i| case.facts.segments[*i].replacements.as_ref());
    replacements.map(|replacements| replacements.count).sum()
}

fn with_retention(case: &ReplicaCase<'_>, finding: Finding) -> Finding {
    let config = &case.topic.config;
    let is_by_design = matches!(finding.clears, Clears::ByItself | Clears::NeedsWrite | Clears::Unknown);
    // Retention takes whole segments whatever holds the cleaner back, and so may come first.
    match (config.retention.limit(), config.retention_bytes) {
        (None, None) => finding,
        _ if !is_by_design || config.deletes() != Some(true) => finding,
        (Some(retention), _) if finding.clears == Clears::NeedsWrite => {
            let span = text::span(retention);
            let message =
                format!("{} Without a write, retention removes them after {span}.", finding.message);
            Finding { message, ..finding.clears(Clears::ByItself) }
        }
        _ if finding.clears == Clears::ByItself => finding.clears(Clears::ByItself),
        _ => finding.clears(Clears::Unknown),
    }
}
