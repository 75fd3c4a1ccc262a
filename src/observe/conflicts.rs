//! Finds keys that lie in two partitions, or that only look alike.
//!
//! The scan leaves a fingerprint of each key. Those that occur twice are candidates, and a second read of their
//! partitions settles them by their full hashes.

use std::collections::HashSet;

use super::CheckOptions;
use super::key_states::SecondRead;
use crate::collect::fingerprints::{self, Fingerprints};
use crate::collect::latest::KeyState;
use crate::keys::KeyHash;
use crate::model::{ConflictSample, LatestRecord, NotChecked, TopicFacts};
use crate::source::Source;

/// Enough keys to tell partitioners apart.
const EXAMPLES: usize = 16;
const RECORDS_AN_EXAMPLE: usize = 4;

/// Takes the fingerprints of each of the topic's replicas: `None` where they did not fit in memory.
pub(super) fn find(
    source: &dyn Source,
    topic: &mut TopicFacts,
    prints: Vec<Option<Vec<Fingerprints>>>,
    options: &CheckOptions,
) {
    let of_primaries = topic.replicas.iter().zip(prints).filter(|(facts, _)| topic.is_primary(facts));
    let Some(prints) = of_primaries
        .map(|(facts, prints)| Some((facts.replica.clone(), prints?)))
        .collect::<Option<Vec<_>>>()
    else {
        let reason = "comparing them takes 8 bytes a key; raise --memory-limit";
        topic.not_checked.push(NotChecked::new("keys across partitions", reason, Some(topic.name())));
        return;
    };
    let candidates = fingerprints::repeated(prints.iter().flat_map(|(_, prints)| prints));
    if candidates.is_empty() {
        return;
    }
    let has_candidate =
        |run: &Fingerprints| run.prints.iter().any(|print| candidates.binary_search(print).is_ok());
    let involved = prints.into_iter().filter(|(_, prints)| prints.iter().any(has_candidate));
    let replicas: Vec<_> = involved.map(|(replica, _)| replica).collect();

    let mut rest = &candidates[..];
    while let Some(last) = rest.iter().take(SecondRead::capacity(&options.scan)).next_back() {
        let wanted: HashSet<_> =
            rest.split_off(..rest.partition_point(|print| print <= last)).into_iter().flatten().collect();
        let group_of = || {
            let (wanted, mut scratch) = (&wanted, Vec::new());
            move |key: &[u8], hash: KeyHash| {
                let form = if options.deep { fingerprints::form(key, hash, &mut scratch) } else { hash };
                // The other half of the hash parts the keys whose fingerprints are equal by chance.
                wanted.contains(&form.short()).then_some(form.short() ^ form.other_half())
            }
        };
        let Some(read) = SecondRead::of(source, topic, &replicas, options, group_of) else { return };
        settle(source, topic, &read);
    }
}

fn settle(source: &dyn Source, topic: &mut TopicFacts, read: &SecondRead) {
    let note = |sample: &mut ConflictSample, states: &[KeyState]| {
        sample.keys += 1;
        if sample.examples.len() < EXAMPLES {
            sample.examples.extend(example(source, read, states));
        }
    };
    let has_live = |states: &&[KeyState]| states.len() > 1 && states.iter().any(KeyState::is_live);
    for alike in read.states.chunk_by(|a, b| a.group == b.group).filter(has_live) {
        for same in alike.chunk_by(|a, b| a.key == b.key).filter(has_live) {
            let split = &mut topic.keys.split;
            note(if missed(same, |_, _| true) { &mut split.missed } else { &mut split.other }, same);
        }
        if alike[0].key != alike[alike.len() - 1].key {
            let lookalike = &mut topic.keys.lookalike;
            let is_missed = missed(alike, |a, b| a.key != b.key);
            note(if is_missed { &mut lookalike.missed } else { &mut lookalike.other }, alike);
        }
    }
}

/// Whether a tombstone came after a value that is still live. Between partitions only timestamps can say.
fn missed(places: &[KeyState], counts: impl Fn(&KeyState, &KeyState) -> bool) -> bool {
    let is_later = |tombstone: &KeyState, value: &KeyState| match tombstone.replica == value.replica {
        true => tombstone.offset > value.offset,
        false => tombstone.timestamp >= value.timestamp,
    };
    let mut tombstones = places.iter().filter(|place| !place.is_live());
    tombstones.any(|gone| {
        places.iter().any(|value| value.is_live() && counts(gone, value) && is_later(gone, value))
    })
}

/// The oldest value and the newest records.
fn example(source: &dyn Source, read: &SecondRead, states: &[KeyState]) -> Option<Vec<LatestRecord>> {
    let mut states = states.to_vec();
    states.sort_by_key(|state| (state.timestamp, !state.is_live(), state.offset));
    let oldest_value = states.iter().position(KeyState::is_live)?;
    let newest = states.len().saturating_sub(RECORDS_AN_EXAMPLE - 1);
    let shown = states.iter().enumerate().filter(|(i, _)| *i == oldest_value || *i >= newest);
    read.with_keys(source, shown.map(|(_, state)| state))
}
