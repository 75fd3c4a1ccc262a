//! Under a memory limit, each collector holds little, and gives what it gives without one.

use super::groups::GroupRecords;
use super::key_history::KeyRecords;
use super::listed_keys::ListedKeys;
use super::tombstones::TombstoneAges;
use crate::kafka::batch::Record;
use crate::keys::KeyList;
use crate::keys::decode::Decoder;
use crate::keys::{KeyHash, KeyIndex};
use crate::model::Absent;
use crate::reference::{Broker, Config, Log, NewRecord};
use crate::scan::{self, Budget, Collector, Job, ScannedRecord};
use crate::source::Source;
use crate::source::reference::ReferenceSource;

const LIMIT: usize = 400_000;

/// Notes the most that a read held when it reached its end.
struct Measured<C>(C);

impl<C: Collector> Collector for Measured<C> {
    type Output = (C::Output, usize);

    fn wants(&mut self, record: &Record<'_>, hash: KeyHash) -> bool {
        self.0.wants(record, hash)
    }

    fn record(&mut self, scanned: &ScannedRecord<'_>) {
        self.0.record(scanned);
    }

    fn bytes(&self) -> usize {
        self.0.bytes()
    }

    fn finish(&mut self, index: &KeyIndex) -> Self::Output {
        let held = self.bytes() + KeyIndex::memory_for(index.len());
        (self.0.finish(index), held)
    }

    fn merge(whole: &mut Self::Output, share: Self::Output) {
        C::merge(&mut whole.0, share.0);
        whole.1 = whole.1.max(share.1);
    }
}

fn log_of(records: impl Iterator<Item = NewRecord>) -> ReferenceSource {
    let mut log = Log::new(Config::new(Broker::Kafka4_3).with("segment.bytes", 1 << 20).unwrap());
    Vec::from_iter(records).chunks(10).for_each(|batch| _ = log.append(batch.to_vec()).unwrap());
    ReferenceSource::of("t", log)
}

fn read<C: Collector>(
    source: &ReferenceSource,
    key_memory: usize,
    new: impl Fn(&Budget) -> C + Sync,
) -> (C::Output, usize) {
    let topic = source.describe(&["t".into()]).remove(0).unwrap();
    let jobs = [Job::of_leader(topic.replica(&topic.partitions[0], 1))];
    let budget = Budget { threads: 1, key_memory, ..Budget::default() };
    scan::scan(source, &jobs, &budget, |_| Measured(new(&budget))).remove(0).unwrap().output
}

#[test]
fn tombstones_are_counted_in_shares() {
    let source = log_of((0..20_000).map(|key| NewRecord::tombstone(key.to_string()).at(20_000 - key)));
    let new = |_: &_| TombstoneAges::new(vec![15_000], 2);
    let ((whole, unlimited), (in_shares, limited)) =
        (read(&source, usize::MAX, new), read(&source, LIMIT, new));
    assert!(limited <= LIMIT && unlimited > 3 * LIMIT, "{limited} and {unlimited}");
    for ages in [whole, in_shares] {
        assert_eq!(Vec::from_iter(ages.counts.values().map(|(count, _)| *count)), [5_000, 15_000]);
        assert_eq!(Vec::from_iter(ages.oldest.iter().map(|tombstone| tombstone.offset)), [19_999, 19_998]);
    }
}

#[test]
fn commits_are_decoded_in_shares() {
    let commit = |number: i32| {
        let key =
            [&[0, 1, 0, 1, b'a' + (number % 3) as u8, 0, 1, b't'][..], &(number / 3).to_be_bytes()].concat();
        let value = [&[0, 3][..], &i64::from(number).to_be_bytes(), &[0; 14]].concat();
        NewRecord::new(key, value)
    };
    let source = log_of((0..6_000).map(commit));
    let new = |budget: &_| GroupRecords::new(0, budget);
    let ((whole, unlimited), (in_shares, limited)) =
        (read(&source, usize::MAX, new), read(&source, LIMIT, new));
    assert!(limited <= LIMIT && unlimited > 2 * LIMIT, "{limited} and {unlimited}");
    assert_eq!((whole.by_name["b"].commits.len(), whole.undecoded.len()), (2_000, 0));
    assert!(in_shares.by_name == whole.by_name);
}

#[test]
fn a_keys_history_keeps_the_newest_values_and_one_count_a_segment() {
    let source = log_of((0..12_000).map(|_| NewRecord::new("key", [0; 100])));
    let absent = Absent { list: KeyList::of("keys", [&b"key"[..]]).unwrap(), require_absent: false };
    let listed = || ListedKeys::new(&absent, Decoder::of_bytes("t").into());
    let ((_, history), _) = read(&source, LIMIT, |_| KeyRecords::new(listed(), Some(1_000)));
    let with_value: Vec<_> =
        history.records.iter().filter(|record| record.value.is_some()).map(|r| r.offset).collect();
    assert_eq!(with_value, Vec::from_iter(11_990..12_000));
    let replacing: Vec<_> = history.replacing.iter().map(|(_, count)| *count).collect();
    assert_eq!((replacing.len(), replacing.iter().sum::<u64>()), (2, 11_999));
}
