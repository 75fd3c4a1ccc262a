use crate::diagnose::cleaner::Zone;
use crate::diagnose::logs::rules::DEDUPE_BUFFER_FULL as RULE;
use crate::diagnose::{ReplicaCase, TopicCase};
use crate::model::{Clears, Finding, Fix, Severity};
use crate::text;

pub(super) fn check(topic: &TopicCase<'_>, replicas: &[ReplicaCase<'_>]) -> Vec<Finding> {
    let finding = |case: &ReplicaCase<'_>| {
        let capacity = case.broker.offset_map_capacity.filter(|keys| *keys > 0)?;
        let zones = case.facts.segments.iter().zip(&case.view.segments);
        let dirty =
            zones.filter(|(_, (zone, _))| matches!(zone, Zone::Dirty | Zone::HeldBack | Zone::Active));
        let keys =
            Some(dirty.map(|(segment, _)| segment.latest_keys).sum()).filter(|keys| *keys > capacity)?;
        let broker = case.facts.replica.broker;
        let message = format!(
            "At least {} are dirty, and a pass on broker {broker} maps {}. Cleaning them takes {} passes or more.",
            text::count(keys, "key"),
            text::number(capacity),
            keys.div_ceil(capacity),
        );
        let fix = format!(
            "If its heap has room, multiply log.cleaner.dedupe.buffer.size of broker {broker} by {}.",
            keys.div_ceil(capacity)
        );
        Some(
            case.finding(&RULE, Severity::Info, keys, message)
                .clearing(Clears::Unknown, None)
                .with_fix([Fix::advice(fix)]),
        )
    };
    replicas.iter().filter(|_| topic.config.compacts() == Some(true)).filter_map(finding).collect()
}
