//! Brokers that return nothing, and logs that move while they are read.

use std::sync::atomic::Ordering::Relaxed;

use super::absent::absent;
use super::expected::expect;
use super::*;
use crate::model::{Compacted, GapProof, SelectedTopic};
use crate::reference::NewRecord;
use crate::scan;
use crate::source::reference::{Withheld, World};

const HOUR: Duration = Duration::from_secs(3_600);
/// Every write rolls, and every closed segment is cleaned.
const EAGER: [(&str, &str); 2] = [("internal.segment.bytes", "100"), ("min.cleanable.dirty.ratio", "0")];

fn redpanda(partitions: usize) -> ReferenceSource {
    let source = ReferenceSource::new(Config::new(Broker::Redpanda));
    let settings =
        [("segment.ms", "600000"), ("min.cleanable.dirty.ratio", "0"), ("delete.retention.ms", "1")];
    source.world().create_topic("t", partitions, 2, &settings).unwrap();
    source
}

fn compacted() -> Assertions {
    Assertions { compacted: Some(Compacted::default()), ..Assertions::default() }
}

/// Runs `act` before the fetch with this number, counted from 1.
fn before_fetch(source: &ReferenceSource, nth: u32, mut act: impl FnMut(&mut World) + Send + 'static) {
    let mut fetches = 0;
    source.before_each_read(move |world| {
        fetches += 1;
        if fetches == nth {
            act(world);
        }
    });
}

fn fill(world: &mut World, keys: std::ops::Range<u32>, value: &str) {
    world.write("t", 0, |log| keys.for_each(|key| _ = log.put(key.to_string(), value).unwrap()));
}

#[track_caller]
fn unread_because(report: &VerifyReport) -> &str {
    assert_eq!((report.outcome(), report.check.is_complete()), (Outcome::Unknown, false));
    &report.check.topics[0].unread[0].reason
}

#[test]
fn an_election_between_two_replicas_leaves_each_partition_one_comparison() {
    for (state, outcome) in [(["a=1", "b"], Outcome::Failed), (["a=1", "b=1"], Outcome::Passed)] {
        for nth in 1..6 {
            let source = cluster(2, 2, &[]);
            write(&source, 0, &["a=1"]);
            write(&source, 1, &["b=1"]);
            source.world().move_leader("t", 1, 2);
            before_fetch(&source, nth, |world| {
                world.move_leader("t", 0, 2);
                world.move_leader("t", 1, 1);
            });
            let mut assertions = expect(&state, false);
            assertions.expect.as_mut().unwrap().subset = true;
            assert_eq!(run(&source, &assertions, &at_once()).outcome(), outcome, "before fetch {nth}");
        }
    }
}

#[test]
fn object_storage_that_returns_nothing_is_waited_for_and_never_taken_for_a_gap() {
    let source = cluster(1, 1, &[]);
    write(&source, 0, &["alice=1", "bob=1"]);
    source.world().local_start = 2;
    source.world().withheld = Withheld::Remote;
    let report = run(&source, &absent(&["alice"], false), &at_once());
    assert!(unread_because(&report).contains("returns nothing at offset 0"));
    let replica = observe::jobs(&source, &subject(&source), &CheckOptions::default()).remove(0).replica;
    assert!(scan::still_there(&source, &[(replica, 0)])[0].is_err());

    before_fetch(&source, 50, |world| world.withheld = Withheld::Nothing);
    assert_eq!(run(&source, &absent(&["alice"], false), &at_once()).outcome(), Outcome::Failed);
}

fn subject(source: &ReferenceSource) -> SelectedTopic {
    observe::select(source, &Selection::of("t"), &Default::default()).unwrap().subjects.remove(0)
}

#[test]
fn on_redpanda_an_emptied_partition_does_not_hide_the_next() {
    let source = redpanda(2);
    write(&source, 0, &["gone=1", "gone"]);
    write(&source, 1, &["alice=1", "bob=1", "carol=1"]);
    source.world().run_for(HOUR);
    let report = run(&source, &absent(&["alice"], false), &at_once());
    assert_eq!((report.outcome(), report.check.topics[0].counts.records), (Outcome::Failed, 3));
    assert_eq!(report.check.topics[0].replicas[0].coverage.in_gaps(GapProof::EmptyLocalLog), 2);
}

#[test]
fn on_redpanda_a_transactions_fence_is_no_sign_of_compaction() {
    let source = redpanda(1);
    source.world().write("t", 0, |log| {
        log.append_transactional(1, [NewRecord::new("a", "1"), NewRecord::new("b", "1")]).unwrap();
        log.commit(1).unwrap();
    });
    let report = run(&source, &compacted(), &at_once());
    assert_eq!((report.outcome(), codes(&report)), (Outcome::Unknown, vec!["nothing-was-compacted"]));

    write(&source, 0, &["a=2"]);
    source.world().run_for(HOUR);
    let report = run(&source, &compacted(), &at_once());
    assert_eq!(report.outcome(), Outcome::Passed);
    assert!(report.check.topics[0].assertions.results[0].summary.ends_with("has removed 1 record."));
}

#[test]
fn on_redpanda_a_later_leader_epoch_shows_a_segment_to_be_closed() {
    let cause = |source: &ReferenceSource| {
        let report = run(source, &compacted(), &at_once());
        Vec::from_iter(
            report.check.topics[0].replicas[0].superseded_by_cause.keys().map(|cause| cause.into_str()),
        )
    };
    let source = redpanda(1);
    write(&source, 0, &["a=1", "a=2"]);
    assert_eq!(cause(&source), ["active-segment"]);
    source.world().move_leader("t", 0, 2);
    assert_eq!(cause(&source), ["awaiting-cleaner"]);
    source.world().run_for(Duration::from_secs(60));
    write(&source, 0, &["a=3"]);
    assert_eq!(cause(&source), ["active-segment"]);
}

#[test]
fn a_read_that_writers_outrun_ends_and_says_so() {
    let source = cluster(1, 1, &EAGER);
    fill(&mut source.world(), 0..20, "0");
    source.before_each_read(|world| {
        fill(world, 0..20, "1");
        world.write("t", 0, Log::clean);
    });
    assert!(unread_because(&run(&source, &compacted(), &at_once())).starts_with("writes outrun the read"));
}

#[test]
fn the_wait_bounds_a_slow_read() {
    let source = cluster(1, 1, &EAGER);
    fill(&mut source.world(), 0..100, "0");
    let mut options = waiting(5);
    options.check.budget.bytes_per_second = Some(70);
    let source = options.check.budget.meter(std::sync::Arc::new(source));
    let report = run(&source, &compacted(), &options);
    assert!(unread_because(&report).starts_with("--wait ended before the read did"));
    assert!((15..18).contains(&took(&report).as_secs()), "{:?}", took(&report));
}

#[test]
fn a_transaction_that_ends_and_is_cleaned_away_during_the_read_changes_no_count() {
    for nth in 1..10 {
        let source = cluster(1, 1, &[EAGER[0], EAGER[1], ("delete.retention.ms", "3600000")]);
        write(&source, 0, &["a=1", "b=1"]);
        for _ in 0..2 {
            source
                .world()
                .write("t", 0, |log| log.append_transactional(1, [NewRecord::new("b", "2")]))
                .unwrap();
        }
        before_fetch(&source, nth, |world| {
            world.write("t", 0, |log| {
                log.abort(1).unwrap();
                log.append_transactional(1, [NewRecord::new("b", "1")]).unwrap();
                log.commit(1).unwrap();
                apply(log, &["a=1"]);
                log.clean();
            });
        });
        let report = run(&source, &expect(&["a=1", "b=1"], false), &at_once());
        assert_eq!(report.outcome(), Outcome::Passed, "before fetch {nth}: {report:#?}");
    }
}

/// Forty keys, read a second a key while the writer rewrites one key in each fourth second.
fn slow_read(deletes: bool) -> (VerifyReport, f64) {
    let source = cluster(1, 1, &[EAGER[0], EAGER[1], ("delete.retention.ms", "5000")]);
    fill(&mut source.world(), 0..40, "v");
    let (size, mut fetches) = (source.world().log("t", 0).size(), 0);
    source.before_each_read(move |world| {
        fetches += 1;
        if fetches == 5 && deletes {
            world.write("t", 0, |log| log.delete("0")).unwrap();
        }
        if fetches % 4 == 0 {
            let key = 1 + fetches * 7 % 39;
            fill(world, key..key + 1, "v");
        }
        world.advance(Duration::from_secs(1));
        world.write("t", 0, Log::clean);
    });
    let options = at_once();
    let report = run(&source, &absent(&["nobody"], false), &options);
    (report, options.check.budget.progress.fetched_bytes.load(Relaxed) as f64 / size as f64)
}

#[test]
fn a_read_that_outlasts_tombstones_is_right_where_none_was_missed() {
    let (report, _) = slow_read(false);
    assert_eq!((report.check.is_complete(), report.check.topics[0].counts.live_keys), (true, 40));
}

#[test]
fn a_long_read_that_missed_a_tombstone_gives_up_after_one_attempt() {
    let (report, times_read) = slow_read(true);
    assert!(unread_because(&report).starts_with("a tombstone expired before the read reached it"));
    assert!(times_read < 4.0, "{times_read}");
}

#[test]
fn retention_between_two_shares_of_the_keys_does_not_end_the_read() {
    let source =
        cluster(1, 1, &[("cleanup.policy", "compact,delete"), ("retention.ms", "5400000"), SHORT_LAG]);
    for keys in [0..1, 1..3_001] {
        source.world().advance(HOUR);
        let records = keys.map(|key| NewRecord::new(key.to_string(), "v"));
        source.world().write("t", 0, |log| log.append(records)).unwrap();
    }
    write(&source, 0, &["last=1"]);
    let mut options = at_once();
    options.check.budget = Budget { key_memory: 30_000, ..options.check.budget }.without_disk();
    source.world().fetch_max_bytes = 1;
    before_fetch(&source, 9, |world| {
        world.advance(HOUR);
        world.write("t", 0, Log::clean);
    });
    let report = run(&source, &compacted(), &options);
    let topic = &report.check.topics[0];
    assert_eq!(source.world().log("t", 0).log_start_offset(), 1);
    assert!(topic.complete && (3_001..=3_002).contains(&topic.counts.live_keys), "{topic:#?}");
    assert_eq!(codes(&report), ["nothing-was-compacted"], "what retention took is no sign of the cleaner");
}
