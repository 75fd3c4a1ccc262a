//! Joins what the brokers logged to what the scan saw. A log may be old, or another broker's, so the scan
//! has the last word.

use super::{Context, ReplicaCase, TopicCase};
use crate::Offset;
use crate::input::cleaner_log::Logged;
use crate::model::{BrokerId, Finding, NotChecked, ReplicaFacts};

/// How surely a log speaks of a replica.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Whose {
    Another,
    /// The log names no broker, and the partition has several.
    Unknown,
    Its,
}

/// Where the replica's own broker last ended a pass. Its cleaner point is there or beyond.
pub(super) fn cleaned_to(topic: &TopicCase<'_>, facts: &ReplicaFacts) -> Option<Offset> {
    let own = entries(topic, facts).filter(|(whose, _)| *whose == Whose::Its);
    own.filter_map(|(_, logged)| logged.cleaned_to).min()
}

/// The mark that is, or may be, on this replica.
pub(super) fn mark<'a>(case: &ReplicaCase<'a>) -> Option<(Whose, &'a Finding)> {
    marks(case).filter(|(whose, _)| *whose > Whose::Another).max_by_key(|(whose, _)| *whose)
}

/// Whether a dead thread or an offline directory may be on this replica's broker.
pub(super) fn has_fault(case: &ReplicaCase<'_>) -> bool {
    faults(case.topic.context).any(|fault| fault.broker.is_none_or(|id| id == case.facts.replica.broker))
}

/// Adds the marks that no stall has turned into, and the faults of the topic's brokers.
pub(super) fn add_findings(topic: &TopicCase<'_>, replicas: &[ReplicaCase<'_>], findings: &mut Vec<Finding>) {
    let name = topic.facts.name();
    for case in replicas.iter().filter(|case| case.is_primary) {
        let partition = Some(case.facts.replica.partition);
        let place =
            |finding: &Finding| (finding.partition, finding.broker.unwrap_or(case.facts.replica.broker));
        for (_, mark) in marks(case) {
            let tells = |told: &Finding| {
                place(told) == (partition, place(mark).1) && told.message.ends_with(&mark.message)
            };
            if !findings.iter().any(tells) {
                findings.push(mark.clone().at(name, partition));
            }
        }
    }
    let hosts =
        |id| topic.facts.subject.topic.partitions.iter().any(|partition| partition.replicas.contains(&id));
    let faults = faults(topic.context).filter(|fault| fault.broker.is_none_or(hosts));
    let faults = faults.filter(|_| topic.config.compacts() != Some(false));
    findings.extend(faults.map(|fault| fault.clone().at(name, None)));
}

pub(super) fn not_checked(topic: &TopicCase<'_>) -> Vec<NotChecked> {
    let mut all = topic.context.cleaner_log.map_or_else(Vec::new, |log| log.not_checked.clone());
    if topic
        .facts
        .replicas
        .iter()
        .any(|facts| entries(topic, facts).any(|(whose, _)| whose == Whose::Unknown))
    {
        let reason = "the log does not say whose it is; write --cleaner-log BROKER_ID=FILE";
        all.push(NotChecked::new("logged passes", reason, None));
    }
    all
}

fn faults<'a>(context: &Context<'a>) -> impl Iterator<Item = &'a Finding> {
    context.cleaner_log.into_iter().flat_map(|log| &log.faults)
}

fn marks<'a>(case: &ReplicaCase<'a>) -> impl Iterator<Item = (Whose, &'a Finding)> {
    let cleaned_to = case.view.cleaner_point.as_ref().map(|point| *point.start());
    // No pass before the mark can have gone beyond the high watermark of that time.
    let cleaned_since =
        move |logged: &Logged| cleaned_to.zip(logged.high_watermark).is_some_and(|(now, then)| now > then);
    let standing = entries(case.topic, case.facts)
        .filter(move |(whose, logged)| *whose != Whose::Its || !cleaned_since(logged));
    standing.filter_map(|(whose, logged)| Some((whose, logged.uncleanable.as_ref()?)))
}

/// What the logs of the partition's brokers say of it, unless that was an earlier topic of the same name.
fn entries<'a>(topic: &TopicCase<'a>, facts: &'a ReplicaFacts) -> impl Iterator<Item = (Whose, &'a Logged)> {
    let (replica, partitions) = (&facts.replica, &topic.facts.subject.topic.partitions);
    let all = topic.context.cleaner_log.map_or(&[][..], |log| log.of(&replica.topic, replica.partition));
    let is_live = topic.context.is_live();
    all.iter().filter_map(move |logged| {
        let brokers: &[BrokerId] =
            &partitions.iter().find(|partition| partition.index == replica.partition)?.replicas;
        let whose = match logged.broker {
            Some(id) if id == replica.broker => Whose::Its,
            Some(id) if is_live && !brokers.contains(&id) => return None,
            Some(_) => Whose::Another,
            None if brokers.len() <= 1 => Whose::Its,
            None => Whose::Unknown,
        };
        let is_this_topic = match logged.topic_id.zip(replica.topic_id) {
            Some((then, now)) => then == now,
            None => logged.high_watermark.is_none_or(|then| then <= facts.bounds.high_watermark),
        };
        is_this_topic.then_some((whose, logged))
    })
}
