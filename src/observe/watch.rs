//! Tells a stalled cleaner from a slow one, by watching a record that the next pass must remove.

use std::collections::BTreeMap;
use std::time::Duration;

use super::{CheckOptions, reread};
use crate::model::{ReplicaFacts, Software, TopicFacts};
use crate::source::Source;
use crate::{Millis, diagnose, scan, text};

const POLL: Millis = 500;
/// A topic that is written in transactions nearly always has one open that is dated this close to the present.
const RECENT: u64 = 30_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Movement {
    /// The witness is still there, and an open transaction is still open.
    None,
    /// The facts are out of date. That is never a pass by itself: read again.
    Moved,
    Unknown,
}

/// Notes what the coordinators know of the oldest open transaction. Without an answer, the rules go by the log.
pub(super) fn ask_coordinators(source: &dyn Source, facts: &mut ReplicaFacts) {
    let can_ask = facts.replica.is_leader && matches!(source.cluster().software, Software::Kafka { .. });
    let Some(open) = facts.open_transactions.first_mut().filter(|_| can_ask) else { return };
    if open.claimed_start.is_none_or(|start| start.abs_diff(facts.read_at) > RECENT) {
        open.status = source.transaction_status(&facts.replica, open.producer_id, open.first_offset).ok();
    }
}

/// Whether the cleaner or a transaction has moved on each replica since its facts were read.
pub(crate) fn movement(source: &dyn Source, replicas: &[&ReplicaFacts]) -> Vec<Movement> {
    let mut movements = vec![Movement::None; replicas.len()];
    let mut note = |at: usize, moved: Option<bool>| match (moved, movements[at]) {
        (Some(true), _) => movements[at] = Movement::Moved,
        (None, Movement::None) => movements[at] = Movement::Unknown,
        _ => {}
    };
    let witnessed =
        replicas.iter().enumerate().filter_map(|(at, f)| Some((at, (f.replica.clone(), f.witness()?))));
    let (places, witnesses): (Vec<_>, Vec<_>) = witnessed.unzip();
    for (at, there) in places.into_iter().zip(scan::still_there(source, &witnesses)) {
        note(at, there.ok().map(|there| !there));
    }
    let blocked = replicas.iter().enumerate().filter(|(_, facts)| !facts.open_transactions.is_empty());
    let (places, blocked): (Vec<_>, Vec<_>) = blocked.map(|(at, facts)| (at, facts.replica.clone())).unzip();
    for (at, bounds) in places.into_iter().zip(source.bounds(&blocked)) {
        note(at, bounds.ok().map(|bounds| bounds.last_stable != replicas[at].bounds.last_stable));
    }
    movements
}

/// Watches the replicas that look stuck, for the grace or 45 s. Those that move are read again, and those
/// that stay have the time noted in their facts.
pub(crate) fn watch(source: &dyn Source, topics: &mut [TopicFacts], options: &CheckOptions) {
    let context = options.context(source);
    let mut suspects = Vec::new();
    for (t, topic) in topics.iter().enumerate() {
        let replicas = diagnose::topic(&context, topic).replicas;
        suspects.extend((0..replicas.len()).filter(|r| replicas[*r].wants_watch).map(|r| (t, r)));
    }
    let progress = &options.scan.progress;
    let mut moved = BTreeMap::<usize, Vec<i32>>::new();
    while !suspects.is_empty() && !progress.is_cancelled() {
        let watched = source.now() - context.now;
        let facts: Vec<_> = suspects.iter().map(|(t, r)| &topics[*t].replicas[*r]).collect();
        let movements = movement(source, &facts);
        for ((t, r), movement) in std::mem::take(&mut suspects).into_iter().zip(movements) {
            let facts = &mut topics[t].replicas[r];
            match movement {
                Movement::Moved => moved.entry(t).or_default().push(facts.replica.partition),
                Movement::None => (facts.watched_for, facts.seen_open_for) = (Some(watched), Some(watched)),
                Movement::Unknown => {}
            }
            suspects.extend((movement != Movement::Moved && watched < context.watch()).then_some((t, r)));
        }
        if !suspects.is_empty() {
            let (left, count) = (context.watch() - watched, text::count(suspects.len() as u64, "partition"));
            progress.set_activity(format!(
                "watching {count} for the cleaner, {} left",
                text::span(left.max(1_000))
            ));
            source.sleep(Duration::from_millis(left.min(POLL) as u64));
        }
    }
    progress.set_activity(String::new());
    for (t, mut partitions) in moved {
        partitions.sort_unstable();
        partitions.dedup();
        // A replica that stayed keeps its evidence when its sibling is read again.
        let stayed: Vec<_> =
            topics[t].replicas.iter().map(|f| (f.replica.clone(), f.witness(), f.watched_for)).collect();
        reread(source, &mut topics[t], &partitions, options);
        for facts in topics[t].replicas.iter_mut().filter(|facts| facts.open_transactions.is_empty()) {
            let before = stayed
                .iter()
                .find(|(replica, witness, _)| (replica, *witness) == (&facts.replica, facts.witness()));
            facts.watched_for = before.and_then(|(_, _, watched)| *watched);
        }
    }
}
