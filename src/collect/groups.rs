//! Replays one partition of `__consumer_offsets` into its groups.

use std::collections::{BTreeMap, HashMap};

use crate::Millis;
use crate::diagnose::groups::Group;
use crate::kafka::internal::{ClassicGroupValue, CommitValue, GroupKey, MEMBER_KINDS};
use crate::keys::KeyHash;
use crate::scan::{Collector, ScannedRecord, TxnState};

#[derive(Default)]
pub(crate) struct GroupRecords {
    keys: HashMap<KeyHash, Entry>,
    keyless: u64,
}

/// All records of one key, and the last of them. Decoding waits until the end.
struct Entry {
    key: Box<[u8]>,
    records: u64,
    bytes: u64,
    timestamp: Millis,
    value: Option<Vec<u8>>,
}

/// Everything that is decoded lies at the front of a value, and the rest can be a large list of members.
const VALUE_PREFIX: usize = 8 << 10;

impl Collector for GroupRecords {
    type Output = Self;

    fn finish(&mut self, _: &crate::keys::KeyIndex) -> Self {
        std::mem::take(self)
    }

    fn merge(whole: &mut Self, share: Self) {
        whole.keys.extend(share.keys);
        whole.keyless += share.keyless;
    }

    fn record(&mut self, seen: &ScannedRecord<'_>) {
        let record = seen.record;
        let Some(key) = record.key.filter(|_| seen.txn_state == TxnState::Committed) else {
            self.keyless += u64::from(seen.txn_state == TxnState::Committed);
            return;
        };
        let new = || Entry { key: key.into(), records: 0, bytes: 0, timestamp: -1, value: None };
        let entry = self.keys.entry(seen.hash).or_insert_with(new);
        entry.records += 1;
        entry.bytes += (key.len() + record.value.map_or(0, <[u8]>::len)) as u64;
        entry.timestamp = record.timestamp;
        match record.value {
            Some(value) => {
                value[..value.len().min(VALUE_PREFIX)].clone_into(entry.value.get_or_insert_default())
            }
            None => entry.value = None,
        }
    }
}

impl GroupRecords {
    /// Adds the records that it cannot decode to `undecoded`, by their type.
    pub fn groups(self, partition: i32, undecoded: &mut BTreeMap<Option<i16>, u64>) -> Vec<Group> {
        let mut groups = BTreeMap::<&str, Group>::new();
        if self.keyless > 0 {
            *undecoded.entry(None).or_default() += self.keyless;
        }
        for entry in self.keys.values() {
            let applied = GroupKey::parse(&entry.key).and_then(|key| {
                let new = || Group { name: key.group().to_owned(), partition, ..Group::default() };
                apply(groups.entry(key.group()).or_insert_with(new), key, entry)
            });
            if applied.is_none() {
                *undecoded.entry(entry.key.first_chunk().copied().map(i16::from_be_bytes)).or_default() +=
                    entry.records;
            }
        }
        groups.into_values().collect()
    }
}

/// `None` where the value is of an unknown version.
fn apply(group: &mut Group, key: GroupKey<'_>, entry: &Entry) -> Option<()> {
    group.records += entry.records;
    group.bytes += entry.bytes;
    match (key, entry.value.as_deref()) {
        (GroupKey::Commit { topic, partition, .. }, Some(value)) => {
            group.commits.insert((topic.to_owned(), partition), CommitValue::parse(value)?);
        }
        (GroupKey::Commit { topic, partition, .. }, None) => {
            group.resets.insert((topic.to_owned(), partition), entry.timestamp);
        }
        (GroupKey::Classic { .. }, Some(value)) => group.classic = Some(ClassicGroupValue::parse(value)?),
        (GroupKey::Newer { kind, .. }, Some(_)) => {
            group.newer_members += u64::from(MEMBER_KINDS.contains(&kind))
        }
        (GroupKey::Classic { .. } | GroupKey::Newer { .. }, None) => {}
    }
    Some(())
}
