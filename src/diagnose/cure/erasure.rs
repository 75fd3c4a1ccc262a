//! Which tombstones erase a list of ids from one topic, and what has to be left alone.

use std::collections::{BTreeMap, BTreeSet};

use roaring::RoaringTreemap;

use super::compaction::{self, Reach, Wanted};
use super::{Stage, Terms, TopicPlan};
use crate::diagnose::assertions::{Erasure, KeyStatus, Reason};
use crate::diagnose::{Keys, Owner, ReplicaCase, TopicCase};
use crate::model::{Fix, KeySample, OwnKey, SAMPLE, Tombstone};
use crate::text;

/// What a read has found of the listed ids.
#[derive(Clone, Copy)]
pub(crate) struct Listed<'a> {
    /// The listed ids' own keys, in one list for each replica.
    pub own_keys: &'a [Vec<OwnKey>],
    /// What `verify --absent` makes of the same read.
    pub erasure: &'a Erasure,
    /// With `--missed`, by partition: the offsets of the values that a delete missed.
    pub missed: Option<&'a BTreeMap<i32, RoaringTreemap>>,
    /// Whether a pass is to follow the tombstones.
    pub compacts: bool,
}

pub(crate) fn plan(topic: &TopicCase<'_>, listed: Listed<'_>, terms: Terms<'_>) -> TopicPlan {
    let mut plan = TopicPlan { topic: topic.facts.name().to_owned(), ..TopicPlan::default() };
    let may_write =
        topic.config.compacts() == Some(true) && matches!(topic.owner, None | Some(Owner::Debezium));
    if may_write {
        let replicas = topic.replicas();
        let keys = erasable(topic, &replicas, listed, &mut plan);
        add_tombstones(&mut plan, topic, &replicas, &keys, terms);
        if listed.compacts {
            add_compaction(&mut plan, topic, &replicas, &keys, terms);
        }
    }
    for holding in &listed.erasure.holdings {
        let reason = &holding.place.reason;
        let is_beyond_us =
            reason.status() == KeyStatus::Unknown || matches!(reason, Reason::Mentioned { .. });
        if reason.status() >= KeyStatus::Unknown && (is_beyond_us || !may_write) {
            let (ids, removed_by) = (text::count(holding.ids, "id"), &holding.removed_by);
            let why = format!(
                "Leave {ids} alone: {}. {}",
                why_not(topic, reason, is_beyond_us),
                what_removes(topic, reason, removed_by)
            );
            plan.steps.push((Stage::LeaveAlone, Fix::advice(why)));
        }
    }
    if let Some(unread) = topic.facts.unread.first() {
        let why =
            format!("Partition {} cannot be read on every replica: {}.", unread.partition, unread.reason);
        // A reason to refuse the tombstones could lie in the part that was not read, so none is written.
        if plan.tombstones.is_empty() {
            plan.steps.push((Stage::LeaveAlone, Fix::advice(why)))
        } else {
            plan.refusal = Some(why)
        }
    }
    plan
}

fn why_not(topic: &TopicCase<'_>, reason: &Reason, is_beyond_us: bool) -> String {
    match topic.owner {
        _ if is_beyond_us => reason.describe(),
        _ if topic.config.compacts().is_none() => "the topic's cleanup.policy cannot be read".to_owned(),
        Some(owner) if owner != Owner::Debezium => format!("the topic belongs to {}", owner.describe()),
        _ => "the topic is not compacted".to_owned(),
    }
}

fn what_removes(topic: &TopicCase<'_>, reason: &Reason, removed_by: &str) -> String {
    match (reason, topic.owner) {
        (Reason::Lookalike(_), _) => {
            "If that key is the id's own, list it as `cleanpoint explain` shows it.".to_owned()
        }
        (Reason::PartOfKey { .. } | Reason::Undecoded(_), _) => removed_by.to_owned(),
        (_, Some(owner)) if removed_by == owner.where_to_delete() => removed_by.to_owned(),
        _ => format!("What removes it: {removed_by}"),
    }
}

/// The keys to erase, in one sorted list for each replica. With `--missed`, a key is left out if it is live at an
/// offset that no delete missed, since it has then been written again.
fn erasable<'a>(
    topic: &TopicCase<'_>,
    replicas: &[ReplicaCase<'_>],
    listed: Listed<'a>,
    plan: &mut TopicPlan,
) -> Vec<Vec<&'a OwnKey>> {
    let mut rewritten = BTreeSet::new();
    if let Some(missed) = listed.missed {
        for (case, keys) in replicas.iter().zip(listed.own_keys).filter(|(case, _)| case.is_primary) {
            let offsets = missed.get(&case.facts.replica.partition);
            let is_new = |key: &&OwnKey| {
                key.live.is_some_and(|live| !offsets.is_some_and(|all| all.contains(live as u64)))
            };
            rewritten.extend(keys.iter().filter(is_new).map(|key| &key.key.bytes));
        }
        let is_by_producers =
            topic.facts.primaries().flat_map(|facts| &facts.segments).any(|segment| !segment.broker_timed);
        if is_by_producers && topic.facts.subject.partitions.len() > 1 {
            plan.warnings.push(
                "Between partitions, only producers' timestamps say that a delete came last.".to_owned(),
            );
        }
    }
    if !rewritten.is_empty() {
        let why = format!(
            "Leave {} alone: written again since the delete.",
            text::count(rewritten.len() as u64, "key")
        );
        plan.steps.push((Stage::LeaveAlone, Fix::advice(why)));
    }
    let of_replica = |keys: &'a Vec<OwnKey>| {
        let mut keys: Vec<_> = keys.iter().filter(|key| !rewritten.contains(&key.key.bytes)).collect();
        keys.sort_by_key(|key| &key.key.bytes);
        keys
    };
    listed.own_keys.iter().map(of_replica).collect()
}

fn add_tombstones(
    plan: &mut TopicPlan,
    topic: &TopicCase<'_>,
    replicas: &[ReplicaCase<'_>],
    keys: &[Vec<&OwnKey>],
    terms: Terms<'_>,
) {
    // A follower may hold a key live that its leader does not.
    let mut live = BTreeMap::new();
    for (case, keys) in replicas.iter().zip(keys) {
        for key in keys.iter().filter(|key| key.live.is_some()) {
            live.entry((case.facts.replica.partition, &key.key.bytes)).or_insert(*key);
        }
    }
    let count = live.len() as u64;
    if count == 0 {
        return;
    }
    let partitions = BTreeSet::from_iter(live.keys().map(|(partition, _)| partition)).len() as u64;
    let why = format!(
        "Write {} to {}, each with its key's exact bytes.",
        text::count(count, "tombstone"),
        text::count(partitions, "partition")
    );
    let lost = format!("the value of {}, for every consumer and for good", text::count(count, "key"));
    plan.steps.insert(0, (Stage::WriteTombstones, Fix::advice(why).destroying(lost)));
    let sample = |((partition, bytes), key): (&(i32, &Vec<u8>), &&OwnKey)| KeySample {
        decoded: Some(key.key.shown.text.clone()),
        partition: Some(*partition),
        offset: key.live,
        ..KeySample::new(bytes)
    };
    plan.keys = live.iter().take(SAMPLE).filter(|_| topic.context.keys == Keys::Shown).map(sample).collect();
    let tombstone = |((partition, bytes), key): ((i32, &Vec<u8>), &OwnKey)| Tombstone {
        partition,
        key: bytes.clone(),
        headers: key.schema_headers.clone(),
    };
    plan.tombstones = live.into_iter().map(tombstone).collect();

    let all: u64 = topic.facts.primaries().map(|facts| facts.counts.live_keys).sum();
    if count > 1 && count > all / 2 && !terms.force {
        plan.refusal = Some(format!(
            "That is {} of its {}, and more than half looks like the wrong list or field. If it is meant, give --force.",
            text::number(count),
            text::count(all, "live key"),
        ));
    }
    if topic.owner == Some(Owner::Debezium) {
        plan.warnings.push(
            "Debezium writes this topic. It gets a row back, with the row's next change or a new snapshot, unless the \
             table loses that row too."
                .to_owned(),
        );
    }
}

fn add_compaction(
    plan: &mut TopicPlan,
    topic: &TopicCase<'_>,
    replicas: &[ReplicaCase<'_>],
    keys: &[Vec<&OwnKey>],
    terms: Terms<'_>,
) {
    let mut wanted = Vec::new();
    for (case, keys) in replicas.iter().zip(keys) {
        // Tombstones are written in the order of their keys, so the last key's value is the last to go.
        let deleted = keys.iter().rev().find_map(|key| key.live);
        let stale = keys.iter().filter_map(|key| key.stale).max_by_key(|(_, reach)| *reach);
        let reach = deleted.map(|_| Reach::NewRecords).or(stale.map(|(_, reach)| Reach::Offset(reach)));
        let witnesses = stale.map(|(value, _)| value).into_iter().chain(deleted).collect();
        wanted.extend(reach.map(|reach| Wanted { case, reach, witnesses }));
    }
    if wanted.is_empty() {
        return;
    }
    // A tombstone already hides the value from whoever reads to the end, so it is worth writing without a pass.
    if let Some(obstacle) = compaction::obstacle(topic, &wanted, terms) {
        let why = format!("Do not compact, so that old values stay readable for now. {obstacle}");
        return plan.steps.push((Stage::LeaveAlone, Fix::advice(why)));
    }
    compaction::add_steps(plan, topic, &wanted, terms);
    let highest = replicas.iter().zip(keys).map(|(case, keys)| {
        let offsets =
            keys.iter().flat_map(|key| key.live.into_iter().chain(key.stale.map(|(value, _)| value)));
        (case.facts.replica.partition, offsets.max())
    });
    plan.warnings.extend(compaction::groups_behind(topic, highest, terms));
}
