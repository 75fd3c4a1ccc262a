//! Finds keys that lie in two partitions, or that only look alike.
//!
//! The scan leaves a fingerprint of each key. Those that occur twice are candidates, and a second read of their
//! partitions settles them by their full hashes.
//!
//! Say that partitions 0 and 3 both have the fingerprint of `alice`. The second read finds a value for `alice` in 0, and
//! in 3 either a later tombstone for it, which is a missed delete, or another key, which is a chance collision.

use std::collections::BTreeSet;

use super::CheckOptions;
use super::key_states::{SecondRead, Suspects};
use crate::collect::fingerprints::{Fingerprints, Repeated};
use crate::kafka::batch::Record;
use crate::keys::KeyHash;
use crate::keys::decode::Decoder;
use crate::keys::lookalike::Form;
use crate::model::{LatestRecord, NotChecked, TopicFacts};
use crate::source::Source;

const RECORDS_AN_EXAMPLE: usize = 4;

/// Takes the fingerprints of each of the topic's replicas: `None` where there was no room for them.
pub(super) fn find(
    source: &dyn Source,
    topic: &mut TopicFacts,
    prints: Vec<Option<Fingerprints>>,
    decoder: &Decoder<'_>,
    options: &CheckOptions,
) {
    let of_primaries = topic.replicas.iter().zip(prints).filter(|(facts, _)| topic.is_primary(facts));
    let of_primaries: Option<(Vec<_>, Vec<_>)> =
        of_primaries.map(|(facts, prints)| Some((facts.replica.clone(), prints?))).collect();
    let found = of_primaries.and_then(|(replicas, prints)| {
        let repeated = Repeated::among(&prints, &options.budget).ok()?;
        let involved =
            replicas.into_iter().zip(&repeated.is_involved).filter(|(_, is_involved)| **is_involved);
        Some((Vec::from_iter(involved.map(|(replica, _)| replica)), repeated))
    });
    let Some((replicas, repeated)) = found else {
        let reason = "comparing them takes 8 bytes a key; raise --memory-limit, or give --temp-dir a directory with room";
        topic.keys.were_too_many = true;
        topic.not_checked.push(NotChecked::new("keys across partitions", reason).of(topic.name()));
        return;
    };

    let group_of = || {
        let (repeated, mut scratch) = (&repeated, Vec::new());
        move |record: &Record<'_>, hash: KeyHash| {
            let Form { group, field } = match options.deep {
                true => Form::of(decoder, record.key?, record.headers, hash, &mut scratch),
                false => Form { group: hash, field: 0 },
            };
            // The other half of the hash parts the keys whose fingerprints are equal by chance.
            repeated.may_hold(group.short()).then_some((group.short() ^ group.other_half(), field))
        }
    };
    let suspects = Suspects { replicas: &replicas, keys: repeated.keys(), group_of };
    SecondRead::settle(source, topic, options, suspects, |read, keys| {
        read.each_group(|alike| {
            // A key whose field has no name is like any other, and goes with the first that has one.
            let fields =
                BTreeSet::from_iter(alike.iter().map(|state| state.field).filter(|field| *field != 0));
            let first = fields.first().copied().unwrap_or(0);
            for field in [first].into_iter().chain(fields.into_iter().skip(1)) {
                let states =
                    alike.iter().filter(|state| state.field == field || (state.field == 0 && field == first));
                let alike: Vec<_> = states.map(|state| read.record(state)).collect();
                keys.add(&alike, |records| read.with_keys(source, &example(records)));
            }
        })
    });
}

/// The oldest value and the newest records.
pub(super) fn example(records: &[LatestRecord<KeyHash>]) -> Vec<LatestRecord<KeyHash>> {
    let mut records = records.to_vec();
    records.sort_by_key(|record| (record.timestamp, !record.live, record.offset));
    let oldest_value = records.iter().position(|record| record.live);
    let newest = records.len().saturating_sub(RECORDS_AN_EXAMPLE - 1);
    let shown = records.into_iter().enumerate().filter(|(i, _)| Some(*i) == oldest_value || *i >= newest);
    shown.map(|(_, record)| record).collect()
}
