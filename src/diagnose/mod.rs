//! Pure functions from facts, settings and a given time to findings. No I/O, and no clock.
//!
//! `causes` says what keeps each superseded record readable; `checks` holds every other rule.

pub(crate) mod assertions;
mod case;
mod causes;
mod checks;
pub(crate) mod cleaner;

pub(crate) mod consumers;
pub(crate) mod groups;
pub(crate) mod key;
mod logged;
pub(crate) mod logs;
mod names;
pub(crate) mod nudge;
mod privacy;
mod registry;
mod summary;
#[cfg(test)]
mod tests;

pub(crate) use case::{Context, ReplicaCase, TopicCase};
pub(crate) use causes::Cause;
pub(crate) use checks::{KEY_SPLIT, LOOKALIKE_KEY};
pub(crate) use names::Role;
pub(crate) use privacy::Keys;
pub(crate) use registry::RULES;
pub(crate) use summary::*;

use crate::Offset;
use crate::model::{Finding, ReplicaFacts, TopicFacts};

pub(crate) fn topic(context: &Context<'_>, facts: &TopicFacts) -> TopicReport {
    let topic = TopicCase::new(context, facts);
    let replicas: Vec<_> = facts.replicas.iter().map(|replica| topic.replica(replica)).collect();
    let mut findings = causes::findings(&topic, &replicas);
    findings.extend(checks::ALL.iter().flat_map(|check| check(&topic, &replicas)));
    logged::add_findings(&topic, &replicas, &mut findings);
    TopicReport::new(&topic, &replicas, findings)
}

/// What keeps the cleaner from seeing the record at one offset, and so keeps whatever that record replaces.
/// The finding's count and keys are those of the record's segment.
pub(crate) fn why_unseen(
    context: &Context<'_>,
    topic: &TopicFacts,
    replica: &ReplicaFacts,
    offset: Offset,
) -> Option<Finding> {
    let topic = TopicCase::new(context, topic);
    let segment = replica.segment_of(offset);
    (segment < replica.segments.len()).then(|| causes::of_segment(&topic.replica(replica), segment))
}
