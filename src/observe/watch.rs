//! Fetches what monitors ask for, and runs them for the seconds that tell a stalled cleaner from a slow one.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::time::Duration;

use super::monitor::{Baseline, Change, Monitor, Outlook, SpotCheck};
use super::{CheckOptions, reread};
use crate::diagnose::Context;
use crate::model::{BrokerId, Dialect, Replica, ReplicaFacts, TopicFacts, Unread};
use crate::source::Source;
use crate::{Millis, diagnose, scan, text};

const POLL: Millis = 500;
/// A topic that is written in transactions nearly always has one open that is dated this close to the present.
const RECENT: u64 = 30_000;

/// Notes what the coordinators know of the oldest open transaction. Without an answer, the rules go by the log.
pub(super) fn ask_coordinators(source: &dyn Source, facts: &mut ReplicaFacts) {
    let can_ask = facts.replica.is_leader && matches!(source.cluster().dialect, Dialect::Kafka { .. });
    let Some(open) = facts.open_transactions.first_mut().filter(|_| can_ask) else { return };
    if open.claimed_start.is_none_or(|start| start.abs_diff(facts.read_at) > RECENT) {
        open.status = source.transaction_status(&facts.replica, open.producer_id, open.first_offset).ok();
    }
}

/// Takes one look at each replica, in shared requests. Gives the brokers that answered.
pub(crate) fn look(
    source: &dyn Source,
    monitors: Vec<(Replica, &mut Monitor)>,
    may_spot_check: impl Fn(&Monitor) -> bool,
) -> BTreeSet<BrokerId> {
    let now = source.now();
    let answers = source.bounds(&Vec::from_iter(monitors.iter().map(|(replica, _)| replica.clone())));
    let (mut answering, mut positions, mut checks) = (BTreeSet::new(), Vec::new(), Vec::new());
    for ((replica, monitor), bounds) in monitors.into_iter().zip(answers) {
        let Replica { partition, broker, .. } = replica;
        answering.extend(bounds.is_ok().then_some(broker));
        match bounds.map(|bounds| monitor.saw_bounds(&replica, bounds, now)) {
            Ok(Some(check)) if may_spot_check(monitor) => {
                positions.push((replica, check.offset()));
                checks.push((check, monitor));
            }
            Ok(Some(_)) => monitor.check_postponed(),
            Ok(None) => {}
            Err(error) => {
                monitor.unreachable(Unread { partition, broker: Some(broker), reason: error.to_string() })
            }
        }
    }
    let answers = scan::still_there_in(source, &positions, |i, batch| match checks[i].0 {
        SpotCheck::Record(_) => true,
        SpotCheck::Tombstone { horizon, .. } => batch.delete_horizon() == horizon,
    });
    for ((check, monitor), answer) in checks.into_iter().zip(answers) {
        monitor.checked(check, answer, now);
    }
    answering
}

/// A monitor for each replica of one topic that was read, by partition and broker.
#[derive(Default)]
pub(crate) struct TopicMonitor(BTreeMap<(i32, BrokerId), (Replica, Monitor)>);

impl TopicMonitor {
    /// Takes the first read or a later one. What has stayed through it keeps its time.
    pub fn read(&mut self, topic: &TopicFacts) {
        let mut before = std::mem::take(&mut self.0);
        for facts in &topic.replicas {
            let place = (facts.replica.partition, facts.replica.broker);
            let mut monitor = before.remove(&place).map(|(_, monitor)| monitor).unwrap_or_default();
            monitor.read(Baseline::of(facts));
            self.0.insert(place, (facts.replica.clone(), monitor));
        }
    }

    /// Tells each monitor whose log is unchanged whether a pass is due. Gives the replicas that look stuck.
    pub fn diagnose(&mut self, context: &Context<'_>, topic: &TopicFacts) -> HashSet<Replica> {
        let report = diagnose::topic(context, topic);
        for replica in &report.replicas {
            if let Some(monitor) =
                self.of(&replica.replica).filter(|monitor| monitor.change() == Change::None)
            {
                monitor.diagnosed(Outlook::of(&report, replica), context.now);
            }
        }
        report.replicas.into_iter().filter(|read| read.wants_watch).map(|read| read.replica).collect()
    }

    pub fn of(&mut self, replica: &Replica) -> Option<&mut Monitor> {
        self.0.get_mut(&(replica.partition, replica.broker)).map(|(_, monitor)| monitor)
    }

    pub fn all(&self) -> impl Iterator<Item = &Monitor> {
        self.0.values().map(|(_, monitor)| monitor)
    }

    /// For [`look`].
    pub fn by_replica(&mut self) -> impl Iterator<Item = (Replica, &mut Monitor)> {
        self.0.values_mut().map(|(replica, monitor)| (replica.clone(), monitor))
    }

    /// The partitions in which the cleaner has run or a transaction has ended. Their causes are out of date.
    pub fn moved(&self) -> Vec<i32> {
        let moved = self.0.iter().filter(|(_, (_, monitor))| monitor.change() >= Change::TransactionEnded);
        Vec::from_iter(BTreeSet::from_iter(moved.map(|((partition, _), _)| *partition)))
    }

    pub fn annotate(&mut self, topic: &mut TopicFacts) {
        for facts in &mut topic.replicas {
            if let Some(monitor) = self.of(&facts.replica) {
                monitor.annotate(facts);
            }
        }
    }
}

/// Watches the replicas that look stuck. Those that move are read again, and those that stay have the time
/// noted in their facts.
pub(crate) fn watch(source: &dyn Source, topics: &mut [TopicFacts], options: &CheckOptions) {
    let monitors = watch_suspects(source, &Vec::from_iter(&*topics), options, |_| true);
    for (topic, mut monitor) in topics.iter_mut().zip(monitors) {
        let moved = monitor.moved();
        if !moved.is_empty() {
            reread(source, topic, &moved, options);
            monitor.read(topic);
        }
        monitor.annotate(topic);
    }
}

/// Looks at each replica that matters and looks stuck, until it has moved, or has stayed for the grace or 45 s.
/// Gives a monitor for each topic, and leaves reading again to the caller.
pub(crate) fn watch_suspects(
    source: &dyn Source,
    topics: &[&TopicFacts],
    options: &CheckOptions,
    matters: impl Fn(&Replica) -> bool,
) -> Vec<TopicMonitor> {
    let context = options.context(source);
    let mut monitors: Vec<_> = topics.iter().map(|_| TopicMonitor::default()).collect();
    let mut suspects = Vec::new();
    for (topic, monitor) in topics.iter().zip(&mut monitors) {
        monitor.read(topic);
        let stuck = monitor.diagnose(&context, topic);
        for (replica, monitor) in monitor.by_replica().filter(|(one, _)| stuck.contains(one) && matters(one))
        {
            monitor.follow_witness();
            suspects.push((replica, monitor));
        }
    }
    let progress = &options.budget.progress;
    while !suspects.is_empty() && !progress.is_cancelled() {
        let left = context.now + context.watch() - source.now();
        let borrowed =
            suspects.iter_mut().map(|(replica, monitor)| (replica.clone(), &mut **monitor)).collect();
        look(source, borrowed, |_| true);
        suspects.retain(|(_, monitor)| {
            // Time in which a broker did not answer is made up for, once it answers again and within limits.
            let has_time = left > 0 || (monitor.failure().is_none() && left > -context.watch());
            let is_undecided = monitor.shortest_stay().is_some_and(|stay| stay < context.watch());
            has_time && is_undecided && monitor.change() != Change::Cleaned
        });
        if !suspects.is_empty() {
            let count = text::count(suspects.len() as u64, "partition");
            let span = text::span(left.max(1_000));
            progress.set_activity(format!("watching {count} for the cleaner, {span} left"));
            source.sleep(Duration::from_millis(if left > 0 { left.min(POLL) } else { POLL } as u64));
        }
    }
    progress.set_activity(String::new());
    monitors
}
