//! Each form of message gives its values.

use super::*;
use crate::diagnose::diagnose_logs;
use crate::input::cleaner_log::event::ThreadEvent;
use crate::model::cleaner_log::{CleanableRange, Overdue, Pass, PassFigures, SizeChange, TopicPartition};

const TITLE: &str = "\tLog cleaner thread 0 cleaned log carts-1 (dirty section = [0, 950])\n";

fn of_threads(text: &str) -> Vec<ThreadEvent> {
    let of_thread = |event| if let Event::Thread(_, event) = event { Some(event) } else { None };
    events(text).into_iter().filter_map(of_thread).collect()
}

#[test]
fn a_whole_pass() {
    let pass = only_pass(shape(1));
    assert_eq!(
        (pass.partition.topic.as_str(), pass.partition.number, pass.thread),
        ("acct-balance-2", 7, Some(0))
    );
    assert_eq!((pass.started, pass.finished), (at("10:14:00"), at("10:14:00.5")));
    let figures = PassFigures {
        dirty_start: Some(5000),
        dirty_end: Some(20_000),
        seconds: Some(0.5),
        buffer_percent: Some(0.1),
        messages_before: Some(20_000),
        messages_after: Some(7500),
        mib_before: Some(4.0),
        mib_after: Some(1.5),
        size_reduction_percent: Some(62.5),
    };
    assert_eq!(pass.figures, figures);
    assert_eq!((pass.bytes, pass.segments), (Some(SizeChange { before: 4_194_304, after: 1_572_864 }), 2));
    assert_eq!((pass.discarded_tombstones, pass.tombstone_horizon, pass.buffer_full), (None, None, false));
    let log = pass.log.unwrap();
    assert_eq!((log.high_watermark, log.last_stable_offset), (Some(20_040), Some(20_040)));
    assert_eq!(log.topic_id.as_deref(), Some("q3Zk0v8RTl2mYb1c_dE-fg"));
}

#[test]
fn a_swap_of_kafka_4() {
    for text in [shape(2).to_owned(), shape(2).replace("cleaned segment ", "cleaned segment(s) [")] {
        let [ThreadEvent::Swapped { log, bytes, segments: 1 }] = &of_threads(&text)[..] else { panic!() };
        assert_eq!(
            (&log.partition, *bytes),
            (&partition("carts-1"), Some(SizeChange { before: 820, after: 0 }))
        );
        assert_eq!((log.high_watermark, log.last_stable_offset), (Some(90), Some(64)));
    }
}

#[test]
fn tombstone_words_count_before_3_1() {
    let cleaned = |discards_tombstones| {
        let horizon = Some(1_739_181_600_000);
        Event::Thread(
            1,
            ThreadEvent::SegmentCleaned { partition: partition("carts-1"), discards_tombstones, horizon },
        )
    };
    assert_eq!(events(shape(3)), [cleaned(true), cleaned(false)]);
}

#[test]
fn swaps_before_2_4() {
    use ThreadEvent::{SegmentCleaned, Swapped, Working};
    let [Working(_), SegmentCleaned { horizon: None, discards_tombstones: false, .. }, bare, sized] =
        &of_threads(shape(4))[..]
    else {
        panic!()
    };
    assert!(
        matches!(bare, Swapped { log, segments: 2, bytes: None } if log.partition == partition("carts-1"))
    );
    let Swapped { log, segments: 1, bytes: Some(SizeChange { before: 900, after: 410 }) } = sized else {
        panic!()
    };
    assert_eq!(
        (&log.partition, log.dir.as_deref()),
        (&partition("carts-2"), Some("/srv/kafka/data/carts-2"))
    );
}

#[test]
fn a_full_stop_is_no_part_of_a_name() {
    let summary = summary(&format!("{}[kafka-log-cleaner-thread-0], Shutting down\n", shape(5)));
    let named: Vec<_> = summary.partitions().map(|(_, partition, _)| partition.clone()).collect();
    assert_eq!(named, [TopicPartition { topic: "geo.tiles".into(), number: 15 }]);
    assert_eq!(summary.lines.cleaner, 5);
}

#[test]
fn a_range_that_repeats_its_start_has_no_known_end() {
    let pass = only_pass(shape(6));
    assert_eq!(
        (pass.figures.dirty_start, pass.figures.dirty_end, pass.planned_end),
        (Some(300), None, Some(950))
    );
    assert_eq!(codes(&summary(shape(6))), [""; 0]);
}

#[test]
fn large_figures_and_a_full_buffer() {
    let Pass { figures, finished, buffer_full, thread, .. } = only_pass(shape(7));
    assert_eq!((figures.dirty_start, figures.dirty_end), (Some(4_100_000_000), Some(4_109_000_000)));
    assert_eq!((figures.seconds, figures.messages_before), (Some(1800.0), Some(40_000_000)));
    assert_eq!((finished, buffer_full, thread), (None, true, Some(3)));
    assert_eq!(codes(&summary(shape(7))), ["dedupe-buffer-full device-state-11"]);
}

#[test]
fn numbers_of_any_locale() {
    let german = shape(8);
    let grouped_by =
        |mark: &str| german.replace("1.250", &format!("1{mark}250")).replace(".000", &format!("{mark}000"));
    let arabic = |c: char| c.to_digit(10).map_or(c, |digit| char::from_u32(0x660 + digit).unwrap());
    let egyptian = grouped_by("\u{66c}").replace(",0", "\u{66b}0").chars().map(arabic).collect();
    for text in
        [german.to_owned(), grouped_by("\u{202f}"), grouped_by("\u{a0}"), grouped_by("\u{2019}"), egyptian]
    {
        let figures = only_pass(&text).figures;
        assert_eq!(
            (figures.mib_before, figures.seconds, figures.dirty_end),
            (Some(1250.0), Some(12.5), Some(45_000))
        );
        assert_eq!((figures.messages_before, figures.messages_after), (Some(45_000), Some(9000)), "{text}");
    }
}

#[test]
fn figures_that_are_no_numbers_are_absent() {
    assert_eq!(only_pass(shape(9)).figures.messages_before, Some(0));
    for (printed, value) in [("NaN", None), ("-Infinity", None), ("-6.1", Some(-6.1)), ("-0.0", Some(0.0))] {
        let text = shape(9).replace("0.0% size", &format!("{printed}% size"));
        assert_eq!(only_pass(&text).figures.size_reduction_percent, value);
    }
}

#[test]
fn delay_is_the_brokers_and_not_a_partitions() {
    assert_eq!(
        of_threads(shape(10)),
        [ThreadEvent::Overdue(Overdue { cleanable: 5, delayed: 2, max_delay: 93_000 })]
    );
    assert_eq!(codes(&summary(&[shape(1), shape(10)].concat())), ["compaction-overdue"]);
}

#[test]
fn keyless_records_belong_to_the_threads_last_pass() {
    let summary = summary(&[shape(1), shape(7), shape(11)].concat());
    assert_eq!(history(&summary, "acct-balance-2-7").keyless_dropped, 1200);
    assert_eq!(history(&summary, "device-state-11").keyless_dropped, 0);
}

#[test]
fn buffer_growth_and_overflow_are_no_alarm() {
    use ThreadEvent::{BuffersGrown, OffsetOverflow};
    assert_eq!(of_threads(shape(12)), [BuffersGrown(524_288), BuffersGrown(1_048_576), OffsetOverflow]);
    let summary = summary(&[shape(5), shape(12)].concat());
    assert_eq!((history(&summary, "geo.tiles-15").unfinished_passes, codes(&summary).len()), (1, 0));
}

#[test]
fn death_of_a_small_buffer() {
    let summary = summary(shape(13));
    assert_eq!(codes(&summary), ["cleaner-thread-died __consumer_offsets-21"]);
    let message = &diagnose_logs(&summary.brokers)[0].message;
    assert!(message.contains("7400000123 messages") && message.contains("fit only 2500000"), "{message}");
}

#[test]
fn a_thread_dies_on_its_own_partition() {
    let summary = summary(shape(14));
    assert_eq!(codes(&summary), ["cleaner-thread-died carts-1"]);
    assert_eq!(
        diagnose_logs(&summary.brokers)[0].message,
        "Cleaner thread 2 died at 2025-02-12T10:14:03Z while cleaning carts-1: \
         java.lang.OutOfMemoryError: Java heap space"
    );
    assert!(summary.brokers["file"].is_cleaning(&partition("carts-5")));
}

#[test]
fn an_orderly_stop_is_no_death_and_a_start_ends_one() {
    assert_eq!(codes(&summary(shape(15))), [""; 0]);
    assert_eq!(codes(&summary(&[shape(14), shape(15)].concat())), [""; 0]);
}

#[test]
fn an_uncleanable_partition_has_its_root_cause() {
    let old = shape(16).replace("dir=", "").replace(", topic=carts, partition=1, highWatermark=8800", "");
    for (text, high_watermark) in [(shape(16), Some(8800)), (&old, None)] {
        let summary = summary(text);
        assert_eq!(codes(&summary), ["uncleanable-partition carts-1"]);
        let mark = history(&summary, "carts-1").mark.as_ref().unwrap();
        let root = "org.apache.kafka.common.errors.CorruptRecordException: Invalid magic found in record: 9";
        assert_eq!(mark.exception.as_deref(), Some(root));
        assert_eq!(
            (mark.log.dir.as_deref(), mark.log.high_watermark),
            (Some("/srv/kafka/data/carts-1"), high_watermark)
        );
    }
}

#[test]
fn a_directory_goes_offline_once() {
    let summary = summary(&format!("{}WARN Stopping cleaning logs in dir /srv/kafka/data (x)\n", shape(17)));
    assert_eq!(codes(&summary), ["log-dir-offline __consumer_offsets-8"]);
    assert_eq!(
        diagnose_logs(&summary.brokers)[0].message,
        "The log directory /srv/kafka/data failed at 2025-02-12T10:14:00Z: \
         java.io.IOException: No space left on device"
    );
}

#[test]
fn checkpoint_resets_fold() {
    let summary = summary(shape(18));
    assert_eq!(codes(&summary), ["checkpoint-reset carts-1", "checkpoint-reset"]);
    let messages: Vec<_> =
        diagnose_logs(&summary.brokers).into_iter().map(|finding| finding.message).collect();
    let expected = [
        "The checkpoint, 990, lay beyond the end of the log, 950, so cleaning starts again at 610. It was reset 2 times.",
        "The checkpoint, 590, lay below the start of the log, so cleaning starts again at 610.",
    ];
    assert_eq!(messages, expected);
}

#[test]
fn an_abort_closes_the_pass() {
    let begun =
        "Cleaner 0: Beginning cleaning of log carts-1\nCleaner 1: Beginning cleaning of log carts-2\n";
    let summary = summary(&[begun, shape(19)].concat());
    for name in ["carts-1", "carts-2"] {
        assert_eq!(history(&summary, name).last_unfinished.map(|ending| ending.into_str()), Some("aborted"));
    }
    assert_eq!((summary.lines.cleaner, codes(&summary).len()), (5, 0));
}

#[test]
fn the_cleanable_range_gives_the_zone_too() {
    let range = CleanableRange {
        checkpoint: Some(300),
        first_uncleanable: 340,
        active_base: 900,
        now: 1_739_355_240_000,
    };
    assert_eq!(history(&summary(shape(20)), "carts-1").cleanable.as_deref(), Some(&range));
    let in_berlin = [shape(20), shape(1)].concat().replace(" 10:14", " 11:14");
    assert_eq!(fold(parsed([in_berlin], &Zone::local())).passes[0].started, at("10:14:00"));
}

#[test]
fn lookalikes_are_no_compaction() {
    let roll = "[2025-02-12 10:11:00,000] INFO [LocalLog partition=carts-1, dir=/d] Rolled new log segment at offset 7 in 1 ms.\n";
    let old = "[Log partition=carts-1, dir=/d] Found deletable segments with base offsets [0,5] due to retention time 9ms breach\n";
    let summary = summary(&[shape(32), roll, old, "\tlog.cleaner.threads = 1\n"].concat());
    assert_eq!((summary.lines.cleaner, summary.partitions().count()), (0, 0));
    let history = history(&summary, "carts-1");
    assert_eq!((history.retention_deleted_segments, history.rolls), (3, 1));
    assert!(summary.require_cleaner_lines().unwrap_err().to_string().contains("log-cleaner.log"));
}

#[test]
fn an_unknown_line_of_the_cleaners_is_counted() {
    let text = "[2025-02-12 10:14:00,000] INFO Cleaner 0: Polishing carts-1 (kafka.log.LogCleaner)\n\
                [2025-02-12 10:14:00,001] INFO Something new (kafka.log.LogCleanerManager$)\n\
                \tLog cleaner thread 0 cleaned log carts-1 (dirty section = [300, 9";
    let summary = fold(parsed([TITLE, text], &utc()));
    assert_eq!((summary.lines.unparsed, summary.completed_passes), (3, 1));
    assert!(summary.not_checked()[0].reason.contains("Polishing carts-1"));
}

#[test]
fn redpanda() {
    let line = |time: u32, message: &str| {
        format!(
            "DEBUG 2025-02-12 10:14:{time:02},100 [shard  0:comp] storage-gc - disk_log_impl.cc:712 - {message}\n"
        )
    };
    let path = "/var/lib/redpanda/data/kafka/users/3_17/0-1-v1.log";
    let result = "{{executed_compaction: true, size_before: 9000, size_after: 400}}";
    let mut text = [
        line(0, &format!("[{{kafka/users/3}}] window compacting 2 segments in interval [{path}, {path}]")),
        line(1, &format!("[{{kafka/users/3}}] segment {path} compaction result: {result}")),
        line(2, &format!("Adjacent segments of {{kafka/users/3}}, compaction result: {}", result.replace("true", "false"))),
        line(3, &format!("Error building offset map for segment {path}: std::bad_alloc")),
        line(4, &format!("[{{kafka/wide/0}}] failed to build offset map. Stopping compaction: Couldn't index {path}")),
        line(5, &format!("Unable to fully index segment with max allowed keys 9. Performing chunked sliding window compaction for segment {{reader={{{path}}}}}")),
        "WARN  2025-02-12 10:14:06,100 [shard 0] storage - Error processing housekeeping(): no space\n".to_owned(),
    ]
    .concat();
    let pass = only_pass(&text);
    assert_eq!(
        (pass.bytes_removed(), pass.finished, pass.figures.dirty_end),
        (Some(8600), at("10:14:01.1"), None)
    );
    let failures = ["compaction-failed", "compaction-failed users-3", "compaction-failed wide-0"];
    assert_eq!(codes(&summary(&text)), [&failures[..], &["dedupe-buffer-full users-3"]].concat());

    text += &line(
        7,
        "[{kafka/users/3}] built offset map with 5 keys (max allowed 9), min segment fully indexed base offset: 0",
    );
    assert_eq!(codes(&summary(&text))[..2], [failures[0], failures[2]]);
}
