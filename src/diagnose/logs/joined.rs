//! Joins what the brokers logged to what the scan saw. A log may be old, or another broker's, so the scan
//! has the last word.

use base64::Engine;
use uuid::Uuid;

use super::{attributed, events, faults, uncleanable};
use crate::Offset;
use crate::diagnose::{Cause, ReplicaCase, TopicCase, causes};
use crate::model::cleaner_log::{BrokerLog, BrokerLogs, History, LogState, Mark, Pass, TopicPartition};
use crate::model::{Finding, NotChecked, ReplicaFacts};

/// How surely a log speaks of a replica.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Whose {
    Another,
    /// The log names no broker, and the partition has several.
    Unknown,
    Its,
}

/// What one broker's log says of a partition.
pub(crate) struct Logged<'a> {
    pub whose: Whose,
    history: &'a History,
    broker: &'a BrokerLog,
    logs: &'a BrokerLogs,
}

impl<'a> Logged<'a> {
    fn last_pass(&self) -> Option<&'a Pass> {
        self.history.last_pass.as_deref().filter(|_| !self.history.is_deleted)
    }

    /// The partition as the broker last printed it.
    fn state(&self) -> Option<&'a LogState> {
        self.history.mark.as_ref().map(|mark| &mark.log).or_else(|| self.last_pass()?.log.as_ref())
    }

    pub fn finding_of_mark(&self) -> Option<Finding> {
        Some(attributed(uncleanable(self.history.mark.as_deref()?), self.broker, self.logs))
    }
}

/// Where the replica's own broker last ended a pass. Its cleaner point is there or beyond.
pub(crate) fn cleaned_to(topic: &TopicCase<'_>, facts: &ReplicaFacts) -> Option<Offset> {
    let end_of_pass = |logged: Logged<'_>| {
        let pass = logged.last_pass().filter(|_| logged.whose == Whose::Its)?;
        let was_truncated = logged.history.last_reset.as_ref().is_some_and(|reset| reset.log_end.is_some());
        let is_same_topic = logged.state().is_none_or(|log| log.topic_id.as_deref() == pass.topic_id());
        pass.figures.dirty_end.filter(|_| !was_truncated && is_same_topic)
    };
    entries(topic, facts).filter_map(end_of_pass).min()
}

/// The log whose uncleanable mark is, or may be, on this replica.
pub(crate) fn mark<'a>(case: &ReplicaCase<'a>) -> Option<Logged<'a>> {
    marks(case).filter(|logged| logged.whose > Whose::Another).max_by_key(|logged| logged.whose)
}

/// Whether a dead thread or an offline directory may be on this replica's broker.
pub(crate) fn has_fault(case: &ReplicaCase<'_>) -> bool {
    let mut own =
        brokers(case.topic).filter(|(log, _)| log.id.is_none_or(|id| id == case.facts.replica.broker));
    own.any(|(log, _)| faults(log).next().is_some())
}

/// The marks that no stall has turned into, and the faults of the topic's brokers.
pub(crate) fn findings(topic: &TopicCase<'_>, replicas: &[ReplicaCase<'_>]) -> Vec<Finding> {
    let (name, partitions) = (topic.facts.name(), &topic.facts.subject.topic.partitions);
    let mut found = Vec::new();
    for of_partition in replicas.chunk_by(|a, b| a.facts.replica.partition == b.facts.replica.partition) {
        let explains_stall = |logged: &Logged<'_>| {
            let mut marked = of_partition
                .iter()
                .filter(|case| mark(case).is_some_and(|own| own.broker.name == logged.broker.name));
            marked.any(|case| causes::by_cause(case).contains_key(&Cause::CleanerStalled))
        };
        let primary = &of_partition[0];
        let marks = marks(primary)
            .filter(|logged| !explains_stall(logged))
            .filter_map(|logged| logged.finding_of_mark());
        let followed = entries(topic, primary.facts).filter(|_| topic.context.follows_logs);
        let events = followed
            .flat_map(|log| events(log.history).map(move |event| attributed(event, log.broker, log.logs)));
        found.extend(
            marks.chain(events).map(|finding| finding.at(name, Some(primary.facts.replica.partition))),
        );
    }
    let hosts = |id| partitions.iter().any(|partition| partition.replicas.contains(&id));
    for (log, logs) in
        brokers(topic).filter(|(log, _)| log.id.is_none_or(hosts) && topic.config.compacts() != Some(false))
    {
        found.extend(faults(log).map(|fault| attributed(fault, log, logs).at(name, None)));
    }
    found
}

pub(crate) fn not_checked(topic: &TopicCase<'_>) -> Option<NotChecked> {
    let mut all = topic.facts.replicas.iter().flat_map(|facts| entries(topic, facts));
    let reason = "the log does not say whose it is; write --cleaner-log BROKER_ID=FILE";
    all.any(|logged| logged.whose == Whose::Unknown).then(|| NotChecked::new("logged passes", reason))
}

fn brokers<'a>(topic: &TopicCase<'a>) -> impl Iterator<Item = (&'a BrokerLog, &'a BrokerLogs)> + use<'a> {
    topic.context.broker_logs.into_iter().flat_map(|logs| logs.values().map(move |log| (log, logs)))
}

fn marks<'a>(case: &ReplicaCase<'a>) -> impl Iterator<Item = Logged<'a>> {
    let cleaned_to = case.view.cleaner_point.as_ref().map(|point| *point.start());
    // No pass before the mark can have gone beyond the high watermark of that time.
    let cleaned_since =
        move |mark: &Mark| cleaned_to.zip(mark.log.high_watermark).is_some_and(|(now, then)| now > then);
    entries(case.topic, case.facts).filter(move |logged| {
        logged.history.mark.as_deref().is_some_and(|mark| logged.whose != Whose::Its || !cleaned_since(mark))
    })
}

/// What the logs of the partition's brokers say of it, unless that was an earlier topic of the same name.
fn entries<'a>(topic: &TopicCase<'a>, facts: &'a ReplicaFacts) -> impl Iterator<Item = Logged<'a>> {
    let (replica, partitions) = (&facts.replica, &topic.facts.subject.topic.partitions);
    let is_live = topic.context.is_live();
    brokers(topic).filter_map(move |(broker, logs)| {
        let partition = TopicPartition { topic: replica.topic.to_string(), number: replica.partition };
        let history = broker.partitions.get(&partition).filter(|history| history.is_compacted)?;
        let hosts = &partitions.iter().find(|partition| partition.index == replica.partition)?.replicas;
        let whose = match broker.id {
            Some(id) if id == replica.broker => Whose::Its,
            Some(id) if is_live && !hosts.contains(&id) => return None,
            Some(_) => Whose::Another,
            None if hosts.len() <= 1 => Whose::Its,
            None => Whose::Unknown,
        };
        let logged = Logged { whose, history, broker, logs };
        let is_this_topic = logged.state().is_none_or(|state| match topic_id(state).zip(replica.topic_id) {
            Some((then, now)) => then == now,
            None => state.high_watermark.is_none_or(|then| then <= facts.bounds.high_watermark),
        });
        is_this_topic.then_some(logged)
    })
}

fn topic_id(state: &LogState) -> Option<Uuid> {
    let bytes = base64::engine::general_purpose::URL_SAFE_NO_PAD.decode(state.topic_id.as_ref()?).ok()?;
    Uuid::from_slice(&bytes).ok()
}
