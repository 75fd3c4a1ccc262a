//! What the conformance test cannot hold a real broker to: exact times, and Redpanda.

use std::time::Duration;

use super::*;

const MS: Duration = Duration::from_millis(1);
const MINUTE: Duration = Duration::from_secs(60);
const DAY: Duration = Duration::from_secs(86_400);

fn log(broker: Broker, settings: &str) -> Log {
    let mut log = Log::new(Config::new(broker));
    for (name, value) in settings.split_whitespace().filter_map(|setting| setting.split_once('=')) {
        log.set(name, value).unwrap();
    }
    log
}

/// `a` puts the key a, and `-a` deletes it.
fn write(log: &mut Log, keys: &str) {
    for key in keys.split(' ') {
        match key.strip_prefix('-') {
            Some(key) => log.delete(key).unwrap(),
            None => log.put(key, "value").unwrap(),
        };
    }
}

fn offsets(log: &Log) -> Vec<i64> {
    log.records().map(Record::offset).collect()
}

fn roll_and_clean(log: &mut Log, key: &str) -> Vec<i64> {
    log.advance(MINUTE);
    write(log, key);
    log.clean().unwrap().removed().to_vec()
}

#[test]
fn a_tombstone_goes_at_its_horizon_and_no_sooner() {
    let mut log =
        log(Broker::Kafka4_3, "segment.ms=1 min.cleanable.dirty.ratio=0 delete.retention.ms=120000");
    write(&mut log, "a -a");
    assert_eq!(roll_and_clean(&mut log, "b"), [0]);
    log.set("delete.retention.ms", 0).unwrap();
    log.advance(MINUTE - MS);
    let mut early = log.clone();
    assert!(roll_and_clean(&mut early, "c").is_empty());
    log.advance(MS);
    assert_eq!(roll_and_clean(&mut log, "c"), [1]);
}

#[test]
fn older_kafka_drops_a_tombstone_by_file_times_unless_segments_merge() {
    let passes_survived = |segment_bytes: &str| {
        let settings = "segment.ms=1 min.cleanable.dirty.ratio=0 delete.retention.ms=1000";
        let mut log = log(Broker::Kafka2_8, &format!("{settings} segment.bytes={segment_bytes}"));
        write(&mut log, "-a");
        let survived = (0..9).take_while(|n| roll_and_clean(&mut log, &n.to_string()).is_empty()).count();
        assert!(log.batches().all(|batch| batch.horizon.is_none()));
        survived
    };
    assert_eq!((passes_survived("100"), passes_survived("100000")), (2, 9));
}

#[test]
fn the_running_cleaner_wakes_for_each_lag() {
    let mut log = log(Broker::Kafka4_3, "segment.ms=1 min.compaction.lag.ms=86400000");
    let start = log.now();
    write(&mut log, "a a");
    log.advance(MINUTE);
    write(&mut log, "b");
    assert_eq!(log.run_for(9 * DAY).iter().map(|pass| pass.time() - start).collect::<Vec<_>>(), [86_400_000]);

    log.set("min.cleanable.dirty.ratio", 1).unwrap();
    log.set("max.compaction.lag.ms", 10 * 86_400_000).unwrap();
    write(&mut log, "c");
    assert_eq!(log.run_for(9 * DAY)[0].time() - start, 10 * 86_400_000 + 60_000 + 15_000);
}

#[test]
fn skipping_idle_time_changes_nothing() {
    for (seed, broker) in (0..60).zip([Broker::Kafka4_3, Broker::Kafka2_8, Broker::Redpanda].iter().cycle()) {
        let mut random = fastrand::Rng::with_seed(seed);
        let ratio = random.choice(["0", "0.5"]).unwrap();
        let settings = "cleanup.policy=compact,delete retention.ms=5000000 segment.ms=600000 \
            min.compaction.lag.ms=700000 max.compaction.lag.ms=2000000 delete.retention.ms=900000";
        let mut skipping = log(*broker, &format!("{settings} min.cleanable.dirty.ratio={ratio}"));
        let mut stepping = skipping.clone();
        for _ in 0..20 {
            let (key, wait) = (random.choice(["a", "b", "-a", "-b", "c"]).unwrap(), random.u32(0..40));
            write(&mut skipping, key);
            write(&mut stepping, key);
            let skipped = skipping.run_for(wait * MINUTE);
            let step = |_| {
                stepping.set_stalled(false);
                stepping.run_for(MINUTE / 6)
            };
            assert_eq!(skipped, (0..6 * wait).flat_map(step).collect::<Vec<_>>(), "seed {seed}");
        }
    }
}

#[test]
fn a_stalled_or_disabled_cleaner_also_stops_retention() {
    let mut log = log(Broker::Kafka3_9, "cleanup.policy=compact,delete log.cleaner.enable=false");
    write(&mut log, "a");
    assert!(log.run_for(30 * DAY).is_empty());
    log.set("log.cleaner.enable", true).unwrap();
    log.set_stalled(true);
    assert!(log.run_for(30 * DAY).is_empty());
    log.set_stalled(false);
    assert_eq!(log.run_for(MINUTE)[0].removed(), [0]);
    assert_eq!((log.log_start_offset(), log.size()), (1, 0));
}

#[test]
fn counted_sizes_are_the_encoded_sizes() {
    let mut log = log(Broker::Kafka4_3, "segment.ms=1");
    for length in [0, 50, 63, 64, 8_180, 8_192] {
        let record = NewRecord::new(length.to_string(), vec![0; length]).header("name", vec![0; length]);
        log.append_transactional(1, [record.at(5), NewRecord::tombstone("gone")]).unwrap();
        log.commit(1).unwrap();
    }
    for _ in 0..2 {
        log.segments().iter().for_each(|segment| assert_eq!(segment.to_bytes().len() as u64, segment.size()));
        log.advance(MINUTE);
        write(&mut log, "a");
        log.clean();
    }
}

#[test]
fn a_refused_batch_changes_nothing() {
    let mut log = log(Broker::Kafka3_9, "segment.bytes=100");
    log.append_transactional(1, [NewRecord::new("a", "")]).unwrap();
    let refusals = [
        log.append([NewRecord::new("a", ""), NewRecord::keyless("")]),
        log.append([]),
        log.put("a", [0; 100]),
        log.append_idempotent(1, [NewRecord::new("a", "")]),
    ];
    for (refusal, words) in refusals.into_iter().zip(["without key", "one record", "segment size", "open"]) {
        assert!(refusal.unwrap_err().to_string().contains(words));
    }
    assert_eq!((log.high_watermark(), log.segments().len()), (1, 1));
}

#[test]
fn extreme_times_do_not_overflow() {
    let mut log = log(Broker::Kafka4_3, &format!("delete.retention.ms={0} retention.ms={0}", i64::MAX));
    for timestamp in [0, i64::MIN, -1, i64::MAX] {
        log.append([NewRecord::tombstone("a").at(timestamp), NewRecord::new("b", "").at(0)]).unwrap();
    }
    log.run_for(Duration::MAX);
    log.run_for(Duration::MAX);
    assert_eq!(offsets(&log), [4, 5, 6, 7]);
}

#[test]
fn redpanda_rolls_on_its_clock_with_a_floor_and_keeps_tombstones() {
    let mut log = log(Broker::Redpanda, "segment.ms=1000 min.cleanable.dirty.ratio=0");
    write(&mut log, "a b -a");
    assert!(log.run_for(10 * MINUTE - MS).is_empty());
    log.run_for(365 * DAY);
    assert_eq!(offsets(&log), [1, 2]);

    log.set("delete.retention.ms", 1).unwrap();
    log.run_for(MINUTE);
    assert_eq!(offsets(&log), [1]);
    let placeholder = log.batches().last().unwrap();
    assert_eq!((placeholder.last, placeholder.producer, placeholder.records.len()), (2, Some(0), 0));
}

#[test]
fn redpanda_takes_null_keys_for_the_empty_key_and_fences_transactions() {
    let mut log = log(Broker::Redpanda, "");
    log.append([NewRecord::keyless("1"), NewRecord::new("", "2"), NewRecord::keyless("3")]).unwrap();
    assert_eq!(log.append_transactional(1, [NewRecord::new("a", "")]).unwrap(), 4);
    log.abort(1).unwrap();
    log.run_for(15 * DAY);
    assert_eq!(log.records_uncommitted().map(Record::offset).collect::<Vec<_>>(), [2]);
    assert_eq!(log.batches().filter(|batch| batch.content.is_control()).count(), 2);
}

#[test]
fn redpanda_works_backwards_when_its_map_fills() {
    let mut log = log(
        Broker::Redpanda,
        "log_segment_size_min=1 segment.bytes=140 storage_compaction_key_map_memory=80",
    );
    write(&mut log, "a b a b c d c d e");
    assert_eq!(log.clean().unwrap().removed(), [4, 5]);
    assert_eq!(log.clean().unwrap().removed(), [0, 1]);
    assert_eq!((log.clean(), log.cleaner_point()), (None, 8));
}
