//! Compares keys across the partitions and replicas of a topic by merging their indexes, with no second read.

use std::collections::{BTreeMap, HashMap};
use std::io;

use roaring::RoaringTreemap;

use crate::Offset;
use crate::keys::KeyHash;
use crate::model::{CONFLICT_EXAMPLES, ConflictSample, KeyFacts, LatestRecord, Replica};
use crate::observe::{conflicts, divergence};
use crate::scan::{self, Checkpoint, KeyEntry, StoredKeys};
use crate::source::Source;

/// By partition, the offsets of live values that a delete has missed: first by its partition, then by its key's bytes.
pub(crate) type MissedDeletes = BTreeMap<i32, [RoaringTreemap; 2]>;

/// Takes the checkpoints by partition, with the leader first. `earlier` saves fetching the keys of its examples again.
pub(crate) fn compare_keys(
    source: &dyn Source,
    replicas: &[&Checkpoint],
    earlier: &KeyFacts,
) -> io::Result<KeyFacts> {
    let examples = Examples::new(source, replicas.iter().map(|one| &one.replica).collect(), earlier);
    let partitions = || replicas.chunk_by(|a, b| a.replica.partition == b.replica.partition);
    let mut facts = KeyFacts { skipped_lookalikes: true, ..KeyFacts::default() };
    let primaries: Vec<_> = partitions().map(|siblings| siblings[0]).collect();
    if primaries.len() > 1 {
        join(&primaries, |entries| {
            if entries.len() > 1 {
                facts.add(&records(&primaries, entries), |all| examples.with_keys(&conflicts::example(all)));
            }
        })?;
    }
    // Keys that damage hides would pass for lost ones.
    for siblings in partitions().filter(|all| all.len() > 1 && !all.iter().any(|one| one.has_damage())) {
        let sample = diverged(siblings, &examples)?;
        facts.diverged.extend((sample.keys > 0).then_some((siblings[0].replica.partition, sample)));
    }
    Ok(facts)
}

/// Merges the missed deletes of `facts` with the remembered ones in `missed`. `missed` gains the new ones and loses
/// those whose value has gone, and `facts` gains those that only `missed` still knows of.
pub(crate) fn recall_missed_deletes(
    source: &dyn Source,
    primaries: &[(&Replica, Option<&Checkpoint>)],
    missed: &mut MissedDeletes,
    facts: &mut KeyFacts,
    earlier: &KeyFacts,
) {
    let examples = Examples::new(source, primaries.iter().map(|(replica, _)| *replica).collect(), earlier);
    let none = RoaringTreemap::new();
    for (replica, checkpoint) in primaries {
        let Replica { partition, broker, .. } = **replica;
        let shown = facts.missed_values.get(&partition).unwrap_or(&none);
        let by_lookalikes = facts.missed_by_lookalikes.get(&partition).unwrap_or(&none);
        let kinds =
            [(&mut facts.split, shown - by_lookalikes), (&mut facts.lookalike, by_lookalikes.clone())];
        for (known, (conflicts, of_kind)) in missed.entry(partition).or_default().iter_mut().zip(kinds) {
            if let Some(checkpoint) = checkpoint {
                let mut gone = &*known - checkpoint.live();
                gone.remove_range(checkpoint.position() as u64..);
                *known -= gone;
            }
            *known -= shown;
            conflicts.remembered.keys += known.len();
            for offset in known.iter().take(CONFLICT_EXAMPLES - conflicts.remembered.examples.len()) {
                let (key, offset) = (KeyHash::default(), offset as Offset);
                let value = LatestRecord { key, partition, broker, offset, timestamp: -1, live: true };
                conflicts.remembered.examples.extend(examples.with_keys(&[value]));
            }
            *known |= of_kind;
        }
    }
}

fn diverged(siblings: &[&Checkpoint], examples: &Examples<'_>) -> io::Result<ConflictSample> {
    // Outside the offsets that all replicas hold, a difference is only lag, or retention at another time.
    let start = siblings.iter().map(|one| one.log_start()).max().unwrap_or(0);
    let end = siblings.iter().map(|one| one.position()).min().unwrap_or(0);
    // A replica that was read further may lack a key whose tombstone came beyond that end, and has expired.
    let may_hide_a_delete: Vec<_> = siblings.iter().map(|one| one.has_gap_from(end)).collect();
    let mut sample = ConflictSample::default();
    join(siblings, |entries| {
        let of = |number| entries.iter().find(|(own, _)| *own == number).map(|(_, entry)| entry);
        let value = |number| {
            let entry =
                of(number).filter(|entry| entry.latest().is_live() && entry.latest().offset >= start)?;
            Some((entry.latest().offset, entry.timestamp))
        };
        let differs = (1..siblings.len()).any(|number| value(number) != value(0))
            && entries.iter().all(|(_, entry)| entry.latest().offset < end)
            && (0..siblings.len()).all(|number| !may_hide_a_delete[number] || of(number).is_some());
        sample.keys += u64::from(differs);
        if differs && sample.examples.len() < divergence::EXAMPLES {
            sample.examples.extend(examples.with_keys(&records(siblings, entries)));
        }
    })?;
    Ok(sample)
}

fn join(replicas: &[&Checkpoint], visit: impl FnMut(&[(usize, KeyEntry)])) -> io::Result<()> {
    StoredKeys::join(&Vec::from_iter(replicas.iter().map(|one| one.keys())), visit)
}

fn records(replicas: &[&Checkpoint], entries: &[(usize, KeyEntry)]) -> Vec<LatestRecord<KeyHash>> {
    let record = |(number, entry): &(usize, KeyEntry)| {
        let (Replica { partition, broker, .. }, latest) = (&replicas[*number].replica, entry.latest());
        let (offset, timestamp, live) = (latest.offset, entry.timestamp, latest.is_live());
        LatestRecord { key: entry.hash, partition: *partition, broker: *broker, offset, timestamp, live }
    };
    entries.iter().map(record).collect()
}

/// Fetches the keys of examples, each once.
struct Examples<'a> {
    source: &'a dyn Source,
    replicas: Vec<&'a Replica>,
    /// By partition, broker and offset.
    known: HashMap<(i32, i32, Offset), &'a [u8]>,
    /// The keys of `known` by their hash, which still finds a key that has been written again at another offset.
    by_hash: HashMap<KeyHash, &'a [u8]>,
}

impl<'a> Examples<'a> {
    fn new(source: &'a dyn Source, replicas: Vec<&'a Replica>, earlier: &'a KeyFacts) -> Self {
        let kinds = [&earlier.split, &earlier.lookalike].into_iter();
        let samples = kinds
            .flat_map(|kind| [&kind.missed, &kind.other, &kind.remembered])
            .chain(earlier.diverged.values());
        let records: Vec<_> = samples.flat_map(|sample| &sample.examples).flatten().collect();
        let known = records.iter().map(|at| ((at.partition, at.broker, at.offset), &at.key[..])).collect();
        let by_hash = records.iter().map(|at| (KeyHash::of(&at.key), &at.key[..])).collect();
        Self { source, replicas, known, by_hash }
    }

    /// Adds the key's bytes to records that all have one key. Gives `None` if those bytes cannot be fetched.
    fn with_keys(&self, records: &[LatestRecord<KeyHash>]) -> Option<Vec<LatestRecord>> {
        let key_of = |at: &LatestRecord<KeyHash>| {
            let known =
                self.by_hash.get(&at.key).or_else(|| self.known.get(&(at.partition, at.broker, at.offset)));
            known.map(|key| key.to_vec()).or_else(|| {
                let replica = self.replicas.iter().find(|one| one.is(at.partition, at.broker))?;
                scan::key_at(self.source, replica, at.offset)
            })
        };
        let key = records.iter().find_map(key_of)?;
        Some(records.iter().map(|record| record.with_key(key.clone())).collect())
    }
}
