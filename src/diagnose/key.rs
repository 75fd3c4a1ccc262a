//! The findings that speak of one key.

use std::collections::BTreeMap;

use super::{Cause, Context, TopicCase, causes, checks};
use crate::Offset;
use crate::keys::Latest;
use crate::model::{Finding, KeyAt, TopicFacts};

/// What one replica holds of the key.
#[derive(Debug, Clone, Default)]
pub(crate) struct KeyHistory {
    /// For each segment with records of it that replace an earlier one: the first of those, and their number.
    pub replacing: Vec<(Offset, u64)>,
    pub latest: Option<Latest>,
    pub has_undecided: bool,
}

/// Takes a history for each replica, and facts whose `keys` are about this key alone.
pub(crate) fn findings(
    context: &Context<'_>,
    facts: &TopicFacts,
    key: &[u8],
    histories: &[KeyHistory],
) -> Vec<Finding> {
    let topic = TopicCase::new(context, facts);
    let replicas: Vec<_> = facts.replicas.iter().map(|replica| topic.replica(replica)).collect();
    let mut findings = checks::of_keys(&topic, &replicas);
    for (case, history) in replicas.iter().zip(histories) {
        let mut by_cause = BTreeMap::<Cause, (u64, Vec<usize>)>::new();
        for (first, replacing) in &history.replacing {
            let segment = case.facts.segment_of(*first).min(case.facts.segments.len() - 1);
            let (count, segments) = by_cause.entry(Cause::of(case, segment)).or_default();
            *count += replacing;
            segments.push(segment);
        }
        // The topic's own finding tells of damage.
        by_cause.remove(&Cause::CorruptBatch);
        if history.has_undecided {
            by_cause.entry(Cause::of_open_transaction(case)).or_default();
        }
        findings.extend(
            by_cause
                .iter()
                .map(|(cause, (count, segments))| causes::of_records(case, *cause, segments, *count)),
        );
        let latest = history.latest.filter(|_| case.is_primary);
        findings.extend(latest.and_then(|latest| {
            checks::fake_tombstone(
                case,
                latest.kind,
                1,
                &[KeyAt { key: key.to_vec(), offset: latest.offset }],
            )
        }));
    }
    findings
}
