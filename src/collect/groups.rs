//! Replays one partition of `__consumer_offsets` into its groups.

use std::collections::BTreeMap;

use crate::Millis;
use crate::kafka::internal::{ClassicGroupValue, CommitValue, GroupKey, MEMBER_KINDS};
use crate::keys::KeyIndex;
use crate::model::{Group, TxnState};
use crate::scan::{Budget, Collector, Reservation, ScannedRecord};

/// Everything that is decoded lies at the front of a value, and the rest can be a large list of members.
const VALUE_PREFIX: usize = 8 << 10;
/// What the allocator adds to each key and value.
const ALLOCATION_BYTES: usize = 24;
/// The memory for one commit, with the spare room in the list that holds it.
const BYTES_A_COMMIT: usize = size_of::<(i32, CommitValue)>() * 9 / 8;

pub(crate) struct GroupRecords {
    partition: i32,
    budget: Budget,
    /// For each key of the index.
    entries: Vec<Entry>,
    allocated: usize,
    keyless: u64,
}

/// All records of one key, and the last of them. Decoding waits until the end.
struct Entry {
    key: Box<[u8]>,
    records: u64,
    bytes: u64,
    timestamp: Millis,
    value: Option<Box<[u8]>>,
}

pub(crate) struct Groups {
    pub by_name: BTreeMap<String, Group>,
    /// Records that could not be decoded, by their type, or under `None` where the key is too short to have one.
    pub undecoded: BTreeMap<Option<i16>, u64>,
    memory: Reservation,
}

impl GroupRecords {
    pub fn new(partition: i32, budget: &Budget) -> Self {
        Self { partition, budget: budget.clone(), entries: Vec::new(), allocated: 0, keyless: 0 }
    }
}

impl Collector for GroupRecords {
    type Output = Groups;

    fn record(&mut self, scanned: &ScannedRecord<'_>) {
        let record = scanned.record;
        let Some((number, key)) = scanned.key_number.zip(record.key) else {
            self.keyless += u64::from(scanned.txn_state == TxnState::Committed);
            return;
        };
        if number == self.entries.len() {
            self.entries.push(Entry { key: key.into(), records: 0, bytes: 0, timestamp: -1, value: None });
            self.allocated += key.len() + 2 * ALLOCATION_BYTES;
        }
        let entry = &mut self.entries[number];
        entry.records += 1;
        entry.bytes += (key.len() + record.value.map_or(0, <[u8]>::len)) as u64;
        entry.timestamp = record.timestamp;
        self.allocated -= entry.value.as_deref().map_or(0, <[u8]>::len);
        entry.value = record.value.map(|value| value[..value.len().min(VALUE_PREFIX)].into());
        self.allocated += entry.value.as_deref().map_or(0, <[u8]>::len);
    }

    fn bytes(&self) -> usize {
        size_of_val(&self.entries[..]) + self.allocated
    }

    fn finish(&mut self, _: &KeyIndex) -> Groups {
        let memory = self.budget.keep(self.entries.len() * BYTES_A_COMMIT);
        let mut groups = Groups { by_name: BTreeMap::new(), undecoded: BTreeMap::new(), memory };
        groups.undecoded.extend((self.keyless > 0).then_some((None, self.keyless)));
        for entry in &self.entries {
            let applied = GroupKey::parse(&entry.key).and_then(|key| {
                let new =
                    || Group { name: key.group().to_owned(), partition: self.partition, ..Group::default() };
                apply(groups.by_name.entry(key.group().to_owned()).or_insert_with(new), key, entry)
            });
            if applied.is_none() {
                let kind = entry.key.first_chunk().copied().map(i16::from_be_bytes);
                *groups.undecoded.entry(kind).or_default() += entry.records;
            }
        }
        groups
    }

    fn merge(whole: &mut Groups, share: Groups) {
        whole.memory.resize(whole.memory.amount() + share.memory.amount());
        for (kind, records) in share.undecoded {
            *whole.undecoded.entry(kind).or_default() += records;
        }
        for (name, part) in share.by_name {
            let group = whole.by_name.entry(name).or_insert(Group {
                name: part.name,
                partition: part.partition,
                ..Group::default()
            });
            group.records += part.records;
            group.bytes += part.bytes;
            group.classic = group.classic.or(part.classic);
            group.newer_members += part.newer_members;
            group.commits.append(part.commits);
            group.resets.append(part.resets);
        }
    }
}

/// `None` where the value is of an unknown version.
fn apply(group: &mut Group, key: GroupKey<'_>, entry: &Entry) -> Option<()> {
    group.records += entry.records;
    group.bytes += entry.bytes;
    match (key, entry.value.as_deref()) {
        (GroupKey::Commit { topic, partition, .. }, Some(value)) => {
            group.commits.insert(topic, partition, CommitValue::parse(value)?);
        }
        (GroupKey::Commit { topic, partition, .. }, None) => {
            group.resets.insert(topic, partition, entry.timestamp)
        }
        (GroupKey::Classic { .. }, Some(value)) => group.classic = Some(ClassicGroupValue::parse(value)?),
        (GroupKey::Newer { kind, .. }, Some(_)) => {
            group.newer_members += u64::from(MEMBER_KINDS.contains(&kind))
        }
        (GroupKey::Classic { .. } | GroupKey::Newer { .. }, None) => {}
    }
    Some(())
}
