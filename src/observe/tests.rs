//! Races, replicas and the passing of time, on the reference log.

use std::time::Duration;

use super::*;
use crate::diagnose::{TopicReport, Verdict};
use crate::model::{Counts, Severity};
use crate::reference::{Broker, Config, Log, NewRecord};
use crate::source::reference::{ReferenceSource, World};

const HOUR: Duration = Duration::from_secs(3_600);
/// Every write rolls, and every closed segment is cleaned.
const EAGER: [(&str, &str); 2] = [("internal.segment.bytes", "100"), ("min.cleanable.dirty.ratio", "0")];

fn cluster(partitions: usize, replicas: usize, settings: &[(&str, &str)]) -> ReferenceSource {
    cluster_of(Config::new(Broker::Kafka4_3), partitions, replicas, settings)
}

fn cluster_of(
    config: Config,
    partitions: usize,
    replicas: usize,
    settings: &[(&str, &str)],
) -> ReferenceSource {
    let source = ReferenceSource::new(config);
    source.world().create_topic("t", partitions as _, replicas as _, settings).unwrap();
    source
}

/// A capital letter deletes its key.
fn write(world: &mut World, keys: &str) {
    for key in keys.chars() {
        let name = key.to_lowercase().to_string();
        world
            .write("t", 0, |log| if key.is_uppercase() { log.delete(name) } else { log.put(name, "v") })
            .unwrap();
    }
}

fn clean(world: &mut World) {
    world.write("t", 0, Log::clean);
}

fn options() -> CheckOptions {
    CheckOptions { budget: Budget { threads: 1, ..Budget::default() }, ..CheckOptions::default() }
}

fn checked(source: &ReferenceSource, options: &CheckOptions) -> TopicReport {
    check(source, &Selection::of("t"), options).unwrap().topics.remove(0)
}

fn codes(report: &TopicReport) -> Vec<(&str, Severity, u64)> {
    report.findings.iter().map(|finding| (finding.code.into_str(), finding.severity, finding.count)).collect()
}

/// Runs `act` before each of the first reads in turn, and checks the result of every such race.
fn in_every_race(
    plant: impl Fn() -> ReferenceSource,
    act: fn(&mut World),
    holds: impl Fn(&TopicReport) -> bool,
) {
    for nth in 0..12 {
        let (source, mut reads) = (plant(), 0);
        source.before_each_read(move |world| {
            if reads == nth {
                act(world);
            }
            reads += 1;
        });
        let report = checked(&source, &options());
        assert!(report.complete && holds(&report), "before read {nth}: {report:#?}");
    }
}

fn planted(keys: &'static str, more: &'static [(&str, &str)]) -> impl Fn() -> ReferenceSource {
    move || {
        let source = cluster(1, 2, &[&EAGER, more].concat());
        write(&mut source.world(), keys);
        source
    }
}

#[test]
fn a_key_that_moves_past_the_first_high_watermark_is_not_lost() {
    let overwrite = |world: &mut World| {
        write(world, "cdd");
        clean(world);
    };
    in_every_race(planted("abcd", &[]), overwrite, |report| report.counts.live_keys == 4);
}

#[test]
fn a_value_whose_tombstone_expires_during_the_read_is_not_live() {
    let two_passes = |world: &mut World| {
        for _ in 0..2 {
            clean(world);
            write(world, "d");
        }
    };
    in_every_race(planted("abcAd", &[("delete.retention.ms", "0")]), two_passes, |report| {
        report.counts.live_keys == 3
    });
}

#[test]
fn a_swap_during_the_read_gives_the_log_before_it_or_after_it() {
    in_every_race(planted("abcabcd", &[]), clean, |report| {
        let point = report.replicas[0].cleaner_point.clone().unwrap();
        matches!(
            (report.counts.superseded, point.contains(&0), point.contains(&6)),
            (3, true, _) | (0, _, true)
        )
    });
}

#[test]
fn a_leader_move_starts_the_read_again() {
    let counts = Counts { records: 6, live_keys: 3, tombstones: 1, superseded: 2, ..Counts::default() };
    let plant = planted("abcAdb", &[("min.compaction.lag.ms", "3600000")]);
    in_every_race(plant, |world| world.move_leader("t", 0, 2), |report| report.counts == counts);
}

#[test]
fn a_recreated_topic_is_never_mixed_with_the_old_one() {
    let recreate = |world: &mut World| {
        world.create_topic("t", 1, 2, &EAGER).unwrap();
        write(world, "stuvwxyz");
    };
    in_every_race(planted("ABCD", &[]), recreate, |report| {
        matches!((report.counts.live_keys, report.counts.tombstones), (8, 0) | (0, 4))
    });
}

#[test]
fn a_topic_that_is_deleted_during_the_read_does_not_pass() {
    let source = planted("abcd", &[])();
    source.before_each_read(|world| world.delete_topic("t"));
    let report = checked(&source, &options());
    assert_eq!((report.verdict(), report.complete), (Verdict::Unknown, false));
}

#[test]
fn transactions_beyond_the_last_stable_offset_are_settled_by_their_markers() {
    let source = cluster(1, 1, &EAGER);
    source.world().write("t", 0, |log| {
        for (producer, key) in [(1, "open"), (2, "aborted"), (3, "committed")] {
            log.append_transactional(producer, [NewRecord::new(key, "v")]).unwrap();
        }
        log.abort(2).unwrap();
        log.commit(3).unwrap();
    });
    let expected =
        Counts { records: 1, live_keys: 1, aborted: 1, undecided: 1, markers: 2, ..Counts::default() };
    assert_eq!(checked(&source, &options()).counts, expected);
}

#[test]
fn a_memory_limit_changes_no_count() {
    let source = cluster(2, 1, &[("internal.segment.bytes", "20000"), ("min.cleanable.dirty.ratio", "1")]);
    let mut random = fastrand::Rng::with_seed(5);
    for _ in 0..6_000 {
        let key = random.i32(0..3_000);
        let write = |log: &mut Log| {
            if random.bool() { log.put(key.to_string(), "v") } else { log.delete(key.to_string()) }
        };
        source.world().write("t", key % 2, write).unwrap();
    }
    let whole = checked(&source, &options());
    let size = whole.replicas.iter().filter_map(|read| read.bytes).sum::<u64>();
    let tight = || Budget { key_memory: 30_000, ..options().budget };
    for (budget, reads, notices) in [(tight(), 1..2, 0), (tight().without_disk(), 2..20, 1)] {
        let limited = checked(&source, &CheckOptions { budget: budget.clone(), ..options() });
        assert_eq!((limited.counts, codes(&limited)), (whole.counts, codes(&whole)));
        assert_eq!(
            limited.replicas[0].tombstones.into_array().map(|of| of.count),
            whole.replicas[0].tombstones.into_array().map(|of| of.count)
        );
        let fetched = budget.progress.fetched_bytes.load(std::sync::atomic::Ordering::Relaxed);
        assert!(reads.contains(&(fetched / size)), "{fetched} of {size}");
        assert_eq!(budget.progress.take_announcements().len(), notices);
    }
}

#[test]
fn a_stall_is_an_error_only_once_it_was_watched_for_the_grace() {
    for timestamps in ["CreateTime", "LogAppendTime"] {
        let source = cluster(1, 1, &[EAGER[0], EAGER[1], ("message.timestamp.type", timestamps)]);
        source.world().write("t", 0, |log| log.set_stalled(true));
        write(&mut source.world(), "aab");
        assert_eq!(codes(&checked(&source, &options())), [("awaiting-cleaner", Severity::Info, 1)]);
        source.world().run_for(HOUR);
        assert_eq!(codes(&checked(&source, &options())), [("cleaner-stalled", Severity::Warning, 1)]);
        let short = CheckOptions { grace: 45_000, ..options() };
        assert_eq!(codes(&checked(&source, &short)), [("cleaner-stalled", Severity::Error, 1)]);
    }
}

#[test]
fn a_transaction_that_ends_during_the_watch_does_not_hide_a_stall() {
    let source = cluster(1, 1, &EAGER);
    source.world().write("t", 0, |log| log.set_stalled(true));
    write(&mut source.world(), "aab");
    source.world().run_for(HOUR);
    source.world().write("t", 0, |log| log.append_transactional(7, [NewRecord::new("c", "v")])).unwrap();
    let mut ends_at = Some(source.world().now() + 5_000);
    source.before_each_read(move |world| {
        if ends_at.take_if(|at| *at <= world.now()).is_some() {
            world.write("t", 0, |log| log.commit(7)).unwrap();
        }
    });
    let report = checked(&source, &CheckOptions { grace: 45_000, ..options() });
    assert_eq!(codes(&report), [("cleaner-stalled", Severity::Error, 1)]);
    assert_eq!(report.counts.undecided, 0);
}

#[test]
fn old_event_time_and_a_working_cleaner_raise_no_alarm() {
    let source = cluster(1, 1, &EAGER);
    for key in ["a", "a", "b"] {
        source.world().write("t", 0, |log| log.append([NewRecord::new(key, "v").at(1_000)])).unwrap();
    }
    assert_eq!(
        checked(&source, &options()).verdict(),
        Verdict::Clean,
        "the watch sees the pass, and reads again"
    );
}

#[test]
fn staleness_counts_from_the_replacement() {
    let times = ("message.timestamp.type", "LogAppendTime");
    let source = cluster(1, 1, &[("max.compaction.lag.ms", "36000000"), ("segment.ms", "36000000"), times]);
    for keys in ["abc", "a", "b", "c"] {
        write(&mut source.world(), keys);
        source.world().run_for(HOUR);
    }
    let stale = |max_stale| {
        codes(&checked(&source, &CheckOptions { max_stale, ..options() })).get(1).map(|c| (c.1, c.2))
    };
    assert_eq!(stale(Some(3 * 3_600_000)), None);
    assert_eq!(stale(Some(3 * 3_600_000 - 1)), Some((Severity::Error, 1)));
    assert_eq!(stale(Some(3_600_000)), Some((Severity::Error, 2)));
    source.world().run_for(8 * HOUR);
    assert_eq!(stale(None), Some((Severity::Warning, 1)));
}

#[test]
fn replicas_that_lag_or_were_cleaned_apart_have_not_diverged() {
    let source = planted("abaBcd", &[("min.compaction.lag.ms", "0")])();
    let all = CheckOptions { all_replicas: true, ..options() };
    clean(&mut source.world());
    let report = checked(&source, &all);
    assert_eq!(codes(&report), [("awaiting-cleaner", Severity::Info, 2)]);
    assert_eq!((report.findings[0].broker, report.counts.superseded), (Some(2), 0));

    // Writes that the follower has yet to copy.
    source.world().replica("t", 0, 1).delete("a").unwrap();
    source.world().replica("t", 0, 1).put("e", "v").unwrap();
    assert_eq!(checked(&source, &all).verdict(), Verdict::Waiting);

    // The same offsets with another value, as an unclean election leaves them.
    source.world().replica("t", 0, 2).delete("a").unwrap();
    source.world().replica("t", 0, 2).put("e", "other").unwrap();
    assert!(codes(&checked(&source, &all)).contains(&("replica-diverged", Severity::Error, 1)));
}

#[test]
fn more_dirty_keys_than_the_map_holds_are_noted() {
    let config = Config::new(Broker::Kafka4_3).with("log.cleaner.dedupe.buffer.size", 24 * 5).unwrap();
    for (keys, noted) in [("abcd", None), ("abcdefghi", Some(("dedupe-buffer-full", Severity::Info, 9)))] {
        let source = cluster_of(config.clone(), 1, 1, &[]);
        write(&mut source.world(), keys);
        assert_eq!(codes(&checked(&source, &options())).pop(), noted);
    }
}

#[test]
fn a_disk_without_room_for_the_survivors_is_a_warning() {
    let source = cluster(1, 1, &[]);
    write(&mut source.world(), "abab");
    let (subjects, _) =
        select(&source, &Selection::of("t"), &Settings::new()).unwrap().all_or_error().unwrap();
    let mut facts = observe(&source, subjects, &options(), |_| ()).remove(0).facts;
    for (free, warns) in [(139, true), (140, false)] {
        let broker = std::sync::Arc::make_mut(facts.brokers.get_mut(&1).unwrap());
        broker.free_space.insert(("t".to_owned(), 0), ("/data".into(), free));
        let report = diagnose::topic(&options().context(&source), &facts);
        assert_eq!(codes(&report).contains(&("disk-headroom", Severity::Warning, 1)), warns);
    }
}

#[test]
fn retention_on_the_schemas_topic_is_an_error() {
    for (name, severity) in
        [("_schemas", Severity::Error), ("docker-connect-configs", Severity::Error), ("t", Severity::Info)]
    {
        let source = ReferenceSource::new(Config::new(Broker::Kafka4_3));
        source.world().create_topic(name, 1, 1, &[("cleanup.policy", "compact,delete")]).unwrap();
        let report = check(&source, &Selection::default(), &options()).unwrap();
        assert_eq!(codes(&report.topics[0]), [("retention-deletes-latest", severity, 0)]);
    }
}

#[test]
fn redpanda_rolls_by_itself_and_keeps_tombstones() {
    let source = cluster_of(Config::new(Broker::Redpanda), 1, 1, &[]);
    write(&mut source.world(), "abA");
    let report = checked(&source, &options());
    assert_eq!(
        codes(&report),
        [("active-segment", Severity::Info, 1), ("tombstones-never-expire", Severity::Info, 1)]
    );
    assert_eq!(report.findings[0].clears, crate::model::Clears::ByItself);
    assert!(
        report
            .findings
            .iter()
            .all(|finding| crate::output::shell::command(&finding.fix[0]).unwrap().starts_with("rpk "))
    );
    assert_eq!((report.replicas[0].tombstone_lag, &report.replicas[0].cleaner_point), (None, &None));
}

#[test]
fn the_policy_comes_before_a_disabled_cleaner() {
    let disabled = Config::new(Broker::Kafka4_3).with("log.cleaner.enable", false).unwrap();
    for (policy, cause) in [("delete", "policy-not-compact"), ("compact", "cleaner-disabled")] {
        let source = cluster_of(disabled.clone(), 1, 1, &[("cleanup.policy", policy)]);
        write(&mut source.world(), "aa");
        assert_eq!(codes(&checked(&source, &options())), [(cause, Severity::Error, 1)]);
    }
}

#[test]
fn a_tombstone_expires_at_the_very_millisecond_of_its_horizon() {
    let source = planted("Ab", &[("delete.retention.ms", "1000")])();
    clean(&mut source.world());
    let subjects = select(&source, &Selection::of("t"), &Settings::new()).unwrap().subjects;
    let (facts, options) = (observe(&source, subjects, &options(), |_| ()).remove(0).facts, options());
    let horizon = facts.replicas[0].tombstones[0].horizon.unwrap();
    for (now, by_state) in [(horizon - 1, [0, 1, 0, 0]), (horizon, [0, 0, 1, 0])] {
        let report = diagnose::topic(&Context { now, ..options.context(&source) }, &facts);
        assert_eq!(report.replicas[0].tombstones.into_array().map(|of| of.count), by_state);
    }
}

#[test]
fn of_two_causes_that_hold_the_earlier_is_given() {
    fn open(world: &mut World) {
        world.write("t", 0, |log| log.append_transactional(1, [NewRecord::new("open", "v")])).unwrap();
    }
    fn hang(world: &mut World) {
        world.write("t", 0, Log::nudge).unwrap();
        world.advance(HOUR);
    }
    fn ahead(world: &mut World) {
        let record = NewRecord::new("ahead", "v").at(world.now() + 86_400_000);
        world.write("t", 0, |log| log.append([record])).unwrap();
    }
    // The second `a` replaces the first, and a `b` closes its segment.
    let cause = |plants: &[fn(&mut World)], keys: &str, min_lag: &str| {
        let lag = ("min.compaction.lag.ms", min_lag);
        let source = cluster(1, 1, &[EAGER[0], ("min.cleanable.dirty.ratio", "1"), lag]);
        plants.iter().for_each(|plant| plant(&mut source.world()));
        write(&mut source.world(), keys);
        let report = checked(&source, &options());
        Vec::from_iter(report.replicas[0].superseded_by_cause.keys().map(|cause| cause.into_str()))
    };
    assert_eq!(cause(&[open, hang, ahead], "aa", "60000"), ["hung-transaction"]);
    assert_eq!(cause(&[open, hang], "aa", "60000"), ["hung-transaction"]);
    assert_eq!(cause(&[open, ahead], "aa", "60000"), ["future-timestamp"]);
    assert_eq!(cause(&[open], "aa", "60000"), ["active-segment"]);
    assert_eq!(cause(&[open], "aab", "60000"), ["open-transaction"]);
    assert_eq!(cause(&[], "aab", "60000"), ["min-lag"]);
    assert_eq!(cause(&[], "aab", "0"), ["dirty-ratio"]);
}

#[test]
fn no_nudge_is_offered_where_kafka_refuses_one() {
    for (topic, is_offered) in [("__consumer_offsets", true), ("__transaction_state", false)] {
        let mut log = Log::new(Config::new(Broker::Kafka4_3));
        (0..2).for_each(|_| _ = log.put("id", "state").unwrap());
        let report = check(&ReferenceSource::of(topic, log), &Selection::of(topic), &options()).unwrap();
        let fix = &report.topics[0].findings[0].fix;
        let nudges = fix
            .iter()
            .any(|fix| crate::output::shell::command(fix).is_some_and(|line| line.contains("nudge")));
        assert_eq!((fix.len(), nudges), (2, is_offered), "{topic}");
    }
}
