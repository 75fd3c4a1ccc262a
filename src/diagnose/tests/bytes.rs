//! Bytes by kind, and what a pass frees, against the reference log.

use std::time::Duration;

use super::example::*;
use crate::diagnose::{ByteKind, Space, TopicReport};
use crate::observe::check;
use crate::reference::Log;
use crate::scan::Budget;

fn report(topic: &Example) -> TopicReport {
    check(&topic.source, &topic.selection, &topic.options).unwrap().topics.remove(0)
}

fn space(topic: &Example) -> Space {
    report(topic).replicas[0].space.unwrap()
}

#[test]
fn each_record_and_each_header_counts_once_under_its_kind() {
    let topic = Example::topic(&[]);
    // A header takes 61 bytes, each of these records 9, a tombstone 8 and a marker 78.
    topic.log(|log| log.append([NewRecord::new("a", "1"), NewRecord::new("b", "1")]));
    topic.write("a=2 c=1 c");
    topic.log(|log| log.append_transactional(1, [NewRecord::new("d", "1")]).and(log.abort(1)));
    assert_eq!(space(&topic).by_kind.into_array(), [70 + 70, 9 + 70, 69, 78, 0, 70]);
    let top = &report(&topic).top_keys[0];
    assert_eq!(
        (&top.sample.as_ref().unwrap().key[..], top.figures.versions, top.figures.bytes),
        (&b"a"[..], 2, 18)
    );
}

fn random_writes(log: &mut Log, random: &mut fastrand::Rng, batches: usize) -> crate::Result<()> {
    let (keys, longest, deletes) = (random.u32(20..2_000), random.usize(1..30), random.u8(..120));
    for _ in 0..batches {
        let record = |_| match (random.u32(..keys).to_string(), random.u8(..) < deletes) {
            (key, true) => NewRecord::tombstone(key),
            (key, false) => NewRecord::new(key, vec![b'v'; random.usize(..60)]),
        };
        let count = fastrand::Rng::with_seed(log.high_watermark() as u64).usize(1..=longest);
        let records: Vec<_> = (0..count).map(record).collect();
        match random.u8(..10) {
            0 => log.append_transactional(1, records).and(log.commit(1)),
            1 => log.append_transactional(2, records).and(log.abort(2)),
            _ => log.append(records),
        }?;
    }
    Ok(())
}

#[test]
fn the_kinds_add_up_and_a_pass_frees_what_was_said() {
    for seed in 0..40 {
        let (topic, mut random) =
            (Example::topic(&[("segment.ms", "1000"), ANY_RATIO]), fastrand::Rng::with_seed(seed));
        let size = || topic.source.world().log("t", 0).size();
        for _ in 0..3 {
            topic.log(|log| random_writes(log, &mut random, 300));
            topic.wait([MINUTE, 25 * HOUR][random.usize(..2)]);
            topic.write("roll=1");
            let (before, said) = (size(), space(&topic));
            assert_eq!((said.total(), said.is_estimate), (before, false), "seed {seed}");
            topic.clean();
            let freed = before as f64 - size() as f64;
            assert!(
                (said.reclaimable as f64 - freed.max(0.0)).abs() <= 0.02 * freed.max(20_000.0),
                "seed {seed}: {said:?} {freed}"
            );
        }
    }
}

#[test]
fn a_read_that_spills_or_goes_in_shares_or_on_several_threads_gives_the_same_bytes() {
    let mut topic = Example::topic(&[]);
    topic.log(|log| random_writes(log, &mut fastrand::Rng::with_seed(1), 300));
    topic.log(|log| log.append((0..20_000).map(|key| NewRecord::new(key.to_string(), "v"))));
    (0..30).for_each(|_| topic.write("hot=1"));
    let whole = report(&topic);
    topic.options.compare_keys = false;
    let most = |report: &TopicReport| report.top_keys.iter().map(|top| top.figures.versions).max();
    assert!(whole.space().unwrap().by_kind[ByteKind::Other] > 0);
    let tight = || Budget { key_memory: 300_000, ..Budget::default() };
    let shared = |budget| Budget { threads: 3, offsets_a_thread: 1, ..budget };
    for (budget, reads) in [
        (tight(), 1..2),
        (tight().without_disk(), 2..20),
        (shared(Budget::default()), 1..2),
        (shared(tight()), 1..2),
        (shared(tight().without_disk()), 2..20),
    ] {
        topic.options.budget = budget;
        let limited = report(&topic);
        let fetched = topic.options.budget.progress.fetched_bytes.load(std::sync::atomic::Ordering::Relaxed);
        assert!(reads.contains(&(fetched / whole.space().unwrap().total())), "{fetched}");
        assert_eq!((limited.space(), most(&limited)), (whole.space(), most(&whole)));
    }
}

#[test]
fn a_busy_topic_is_told_about_when_it_clears_and_it_does() {
    for settings in [
        &[("segment.ms", "600000")][..],
        &[("segment.bytes", "1048576")],
        &[("max.compaction.lag.ms", "300000"), ("min.cleanable.dirty.ratio", "0.99")],
    ] {
        let topic = Example::topic(settings);
        let write_a_second = || {
            topic.log(|log| log.append((0..50).map(|key| NewRecord::new(key.to_string(), "value"))));
            topic.source.world().run_for(Duration::from_secs(1));
        };
        (0..30).for_each(|_| write_a_second());
        let report = report(&topic);
        let rate = report.rate().unwrap().records;
        assert!((rate - 50.0).abs() < 0.5, "{rate}");
        let (said, since) = (report.findings[0].expected_in.unwrap(), topic.now());
        let text = crate::output::check::terminal::topic(&report, false);
        assert!(!text.contains("not help") && text.contains("50 records a second"), "{text}");
        while topic.source.world().log("t", 0).records().next().unwrap().offset() == 0 {
            write_a_second();
        }
        assert!(
            (topic.now() - since - said).abs() <= 20_000,
            "{settings:?}: {said} and {}",
            topic.now() - since
        );

        topic.wait(MINUTE);
        assert_eq!(self::report(&topic).rate(), None, "its writers have stopped");
    }
}
