//! Under a memory limit, each collector holds little, and gives what it gives without one.

use std::fmt::Debug;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::diff::Comparer;
use super::digest::Digester;
use super::fingerprints::Fingerprinter;
use super::groups::GroupRecords;
use super::key_history::KeyRecords;
use super::listed_keys::ListedKeys;
use super::tombstones::TombstoneAges;
use super::versions::{VersionCollector, Wanted};
use crate::input::expect::Expect;
use crate::input::expect::file::Compared;
use crate::input::expect::state::{ExpectedState, ValueRules};
use crate::kafka::batch::Record;
use crate::keys::decode::Decoder;
use crate::keys::{KeyHash, KeyIndex, KeyList};
use crate::model::{Absent, Diff, Fenced, Removable};
use crate::reference::{Broker, Config, Log, NewRecord};
use crate::scan::{self, Budget, Collector, Job, Merge, RunItem, RunStore, Runs, ScannedRecord};
use crate::source::Source;
use crate::source::reference::ReferenceSource;

const LIMIT: usize = 400_000;

/// Notes the most that a read held when it reached its end. It does not allow spilling.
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
    let budget = Budget { threads: 1, key_memory, ..Budget::default() };
    output(source, &budget, || Measured(new(&budget)))
}

fn output<C: Collector>(source: &ReferenceSource, budget: &Budget, new: impl Fn() -> C + Sync) -> C::Output {
    let topic = source.describe(&["t".into()]).remove(0).unwrap();
    let jobs = [Job::of_leader(topic.replica(&topic.partitions[0], 1))];
    scan::scan(source, &jobs, budget, |_| new()).remove(0).unwrap().output
}

/// Keys as text and as JSON, rewritten and deleted at random, in several segments, with an aborted transaction.
fn mixed_log() -> ReferenceSource {
    let mut log = Log::new(Config::new(Broker::Kafka4_3).with("internal.segment.bytes", 50_000).unwrap());
    let mut random = fastrand::Rng::with_seed(2);
    let mut record = || {
        let id = if random.u8(..50) == 0 { 7 } else { random.u32(..3_000) };
        let key = [format!("user:{id}"), format!(r#"{{"id":{id}}}"#)][random.usize(..2)].clone();
        let record = match random.u8(..4) {
            0 => NewRecord::tombstone(key),
            plan => NewRecord::new(key, format!(r#"{{"plan": {plan}}}"#)),
        };
        record.at(random.i64(1..1_000))
    };
    for batch in 0..150 {
        let records = Vec::from_iter(std::iter::repeat_with(&mut record).take(100));
        if batch == 120 {
            log.append_transactional(1, records).unwrap();
            log.abort(1).unwrap();
        } else {
            log.append(records).unwrap();
        }
    }
    ReferenceSource::of("t", log)
}

/// Gives what `shown` makes of the output, which one read must bring however little memory and many threads it has.
#[track_caller]
fn same_when_spilled<C: Collector, T: PartialEq + Debug>(
    source: &ReferenceSource,
    new: impl Fn(&Budget) -> C + Sync,
    shown: impl Fn(C::Output) -> T,
) -> T {
    let read = |(threads, key_memory)| {
        let budget = Budget { threads, key_memory, offsets_a_thread: 1, ..Budget::default() };
        let shown = shown(output(source, &budget, || new(&budget)));
        (shown, budget.progress.fetched_bytes.load(Relaxed))
    };
    let whole = read((1, usize::MAX));
    for way in [(1, 60_000), (3, usize::MAX), (3, 60_000)] {
        assert_eq!(whole, read(way), "threads and memory: {way:?}");
    }
    whole.0
}

fn items<T: RunItem>(runs: &Runs<T>) -> Vec<T> {
    let mut merge = Merge::new(runs.iter().map(Arc::as_ref)).unwrap();
    Vec::from_iter(std::iter::from_fn(|| merge.next_item().unwrap()).map(|(_, item)| item))
}

#[test]
fn spilling_changes_nothing_that_is_kept_of_a_log() {
    let (source, decoder) = (&mixed_log(), || Arc::new(Decoder::of_bytes("t")));
    let below_fence = Fenced { fence: Some(12_345), superseded: 0, last: None };
    let (superseded, ..) = same_when_spilled(
        source,
        |_| Removable { below_fence, highest: None },
        |all| (all.below_fence.superseded, all.below_fence.last, all.highest),
    );
    let (_, oldest) =
        same_when_spilled(source, |_| TombstoneAges::new(vec![500], 9), |ages| (ages.counts, ages.oldest));
    let digest = same_when_spilled(source, |_| Digester::new(100..14_000), |digest| digest.0);
    assert!(superseded > 5_000 && oldest.len() == 9 && !digest.contains(&0));

    for is_decoded in [false, true] {
        let new = |budget: &_| Fingerprinter::new(budget, is_decoded.then(decoder));
        let prints = same_when_spilled(source, new, |prints| items(&prints.unwrap()));
        let store = RunStore::temporary(&Budget::default());
        let new = |_: &_| VersionCollector::new(0, Wanted::All(&store), is_decoded.then(decoder));
        let versions = same_when_spilled(source, new, |versions| items(&versions.runs));
        assert!(prints.len() > 5_000 && versions.len() == prints.len());
    }

    let absent = Absent { list: KeyList::of("keys", [&b"7"[..]]).unwrap(), require_absent: false };
    let new = |_: &_| KeyRecords::new(ListedKeys::new(&absent, decoder()), None);
    let (records, replacing) = same_when_spilled(source, new, |(_, one)| (one.records, one.replacing));
    assert!(records.iter().any(|record| record.is_superseded) && replacing.len() > 3);
}

#[test]
fn spilling_changes_no_comparison_with_an_expected_state() {
    let source = mixed_log();
    let ids = Vec::from_iter((0..2_000).map(|id| id.to_string()));
    let by_path = Compared { value_path: Some(".".to_owned()), ..Compared::default() };
    for (as_json, compared) in [(true, Compared::default()), (false, by_path)] {
        let writes = ids.iter().map(|id| (id.as_bytes(), (id.len() > 2).then_some(&br#"{"plan":1}"#[..])));
        let state = ExpectedState::of_part("writes", writes, ValueRules { as_json, keep: false }, &compared);
        let expect = Expect { state: state.unwrap(), subset: true };
        let new = |budget: &_| Comparer::new(&expect, Decoder::of_bytes("t").into(), 0, budget);
        let (matched, wrong, .., doubts) = same_when_spilled(&source, new, |state| {
            let Diff { matched, wrong, missing, unexpected, doubts, rows, .. } =
                Diff::new(&expect.state, &[&state]).unwrap();
            (matched, wrong, missing, unexpected, rows.map(|rows| rows.compared), doubts)
        });
        assert!(matched > 300 && wrong.count > 600 && doubts.len() > 30, "{matched} {wrong:?} {doubts:?}");
    }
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
