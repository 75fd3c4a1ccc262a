//! The reads keep no key and no value, so the few that are needed are fetched again.

use std::collections::BTreeSet;

use enum_map::EnumMap;

use super::first_read::Differences;
use super::reader::SideReader;
use crate::keys::partitioner::Partitioner;
use crate::keys::{self, ShownKey};
use crate::model::{Comparison, SampledKey, Side, Version};
use crate::{scan, text};

/// The most keys whose partition in the copy is looked up. Each key costs a fetch of a whole batch.
const MOST_LOOKED_UP: usize = 200;
const SAMPLED_PARTITIONS: usize = 8;
/// Fewer keys could fit a partitioner by chance.
const ENOUGH_KEYS: usize = 8;

/// Works out which partition of the copy each absent key belongs in. Replication can be further along in some
/// partitions than in others, so that decides whether the key is missing or only behind.
pub(super) fn look_up_partitions(readers: &EnumMap<Side, SideReader<'_>>, found: &mut Differences) {
    let (source, partitions) = (&readers[Side::Source], found.replication.partitions[Side::Copy] as usize);
    let keys = found.followed.values_mut().map(|followed| &mut followed.key);
    let mut open =
        Vec::from_iter(keys.filter(|key| !source.is_decoded && found.replication.needs_partition(key)));
    let Some(partitioner) = open.first().and_then(|_| partitioner(&readers[Side::Copy], partitions)) else {
        return;
    };
    open.sort_unstable_by_key(|key| key.latest[Side::Source][0].offset);
    for key in open.into_iter().take(MOST_LOOKED_UP) {
        let Version { partition, offset, .. } = key.latest[Side::Source][0];
        let bytes = source.leader(partition).and_then(|leader| scan::key_at(source.source, &leader, offset));
        key.copy_partition = bytes.map(|bytes| partitioner.partition(&bytes, partitions));
    }
}

fn partitioner(reader: &SideReader<'_>, partitions: usize) -> Option<Partitioner> {
    let mut placed = BTreeSet::new();
    for leader in (0..partitions as i32).filter_map(|index| reader.leader(index)).take(SAMPLED_PARTITIONS) {
        scan::first_records(reader.source, &leader, reader.source.bounds_of(&leader).ok()?, &mut |record| {
            placed.extend(record.key.map(|key| (key.to_vec(), leader.partition)));
        });
    }
    let fits = |one: &Partitioner| placed.iter().all(|(key, at)| one.partition(key, partitions) == *at);
    Partitioner::ALL.into_iter().find(fits).filter(|_| placed.len() >= ENOUGH_KEYS)
}

/// Fills in the samples, and gives whether a record among them has a schema id.
pub(super) fn describe(
    readers: &EnumMap<Side, SideReader<'_>>,
    found: &mut Comparison,
    shows_values: bool,
) -> bool {
    let mut has_schema_ids = false;
    for sampled in found.differing.values_mut().flat_map(|keys| &mut keys.sample) {
        let values = EnumMap::from_fn(|side| fetch(&readers[side], side, sampled, &mut has_schema_ids));
        let from = values[Side::Source].as_ref().zip(values[Side::Copy].as_ref());
        let from = from.map_or(0, |(source, copy)| text::excerpt_start(&source.shown, &copy.shown));
        sampled.values = values.map(|_, value| {
            value.map(|value| match value.bytes {
                0 => "an empty value".to_owned(),
                _ if shows_values && from > 0 => format!("...{}", keys::display_value(&value.shown[from..])),
                _ if shows_values => keys::display_value(&value.shown),
                bytes => text::count(bytes as u64, "byte"),
            })
        });
    }
    has_schema_ids
}

struct FetchedValue {
    bytes: usize,
    /// As it was compared.
    shown: Vec<u8>,
}

/// Also gives the sample its key, if it has none yet.
fn fetch(
    reader: &SideReader<'_>,
    side: Side,
    sampled: &mut SampledKey,
    has_schema_id: &mut bool,
) -> Option<FetchedValue> {
    let latest = &sampled.state.latest[side];
    let version = *latest.iter().find(|version| version.is_live()).or(latest.first())?;
    scan::record_at(reader.source, &reader.leader(version.partition)?, version.offset, |record| {
        let (key, decoder) = (record.key?, &reader.decoder);
        if sampled.key.is_none() {
            let is_plain = decoder.is_plain_key(key, record.headers);
            sampled.decoded = (!is_plain).then(|| ShownKey::of(decoder, key, record.headers).text);
            sampled.key = Some(key.to_vec());
        }
        let value = record.value?;
        let decoded = decoder.value(value, record.headers);
        *has_schema_id |= [&decoded, &decoder.key(key, record.headers)].iter().any(|reading| match reading {
            Ok(decoded) => decoded.layers.schema.is_some(),
            Err(why) => why.is_framed(),
        });
        let content = decoded.ok().filter(|_| reader.is_decoded).map(|decoded| decoded.data.to_string());
        Some(FetchedValue {
            bytes: value.len(),
            shown: content.map_or_else(|| value.to_vec(), String::into_bytes),
        })
    })
}
