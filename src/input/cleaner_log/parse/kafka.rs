//! The messages of Apache Kafka, from 0.9 to 4.x.

use super::message::{Fields, Shape};
use super::{numbers, pattern};
use crate::input::cleaner_log::event::{BrokerEvent, Event, PartitionEvent, ThreadEvent};
use crate::model::cleaner_log::{
    CheckpointReset, CleanableRange, LogState, Overdue, PassFigures, SizeChange, TopicPartition,
};

pub(super) fn event(text: &str) -> Option<Event> {
    roll(text).or_else(|| of_thread(text)).or_else(|| OTHERS.iter().find_map(|shape| shape.anywhere(text)))
}

/// A busy server log has more rolls than anything else here, so they go without a pattern.
fn roll(text: &str) -> Option<Event> {
    text.contains("Rolled new log segment at").then(|| of_log(text, PartitionEvent::Rolled))?
}

/// An event of the partition in the prefix `[UnifiedLog partition=t-0, dir=...]`.
fn of_log(text: &str, event: PartitionEvent) -> Option<Event> {
    let (_, rest) = text.split_once("Log partition=")?;
    Some(Event::Partition(TopicPartition::parse(rest.split_once(',')?.0)?, event))
}

fn of_thread(text: &str) -> Option<Event> {
    let prefix =
        pattern!(r"Cleaner [0-9]+: |cleaner-thread-[0-9]+\][:,]|Log cleaner thread [0-9]+ ").find(text)?;
    let thread = numbers::count(prefix.as_str())?.try_into().ok()?;
    let message = text[prefix.end()..].trim_start();
    // A summary has two prefixes, unless a filter or a paste has dropped the first.
    if let Some(event) =
        THREAD.iter().find_map(|shape| shape.at_start(message)).or_else(|| SUMMARY.anywhere(message))
    {
        return Some(Event::Thread(thread, event));
    }
    ROUTINE.iter().any(|opening| message.starts_with(opening)).then_some(Event::Routine)
}

const ROUTINE: [&str; 3] = [
    "Cannot use more than 2G of cleaner buffer space",
    "Completing cleaned segment",
    "Created new cleaned segment",
];

static SUMMARY: Shape<ThreadEvent> =
    Shape::new("cleaned log ", r"(\S+) \(dirty section = \[([0-9]+), ([0-9]+)\]\)", summary);

static THREAD: [Shape<ThreadEvent>; 18] = [
    Shape::new("Beginning cleaning of log ", r"(\S+)", |f| Some(ThreadEvent::PassBegun(f.partition(1)?))),
    Shape::new(
        "Building offset map for log ",
        r"(\S+) for [0-9]+ segments in offset range \[[0-9]+, ([0-9]+)\)",
        |f| Some(ThreadEvent::MapPlanned(f.partition(1)?, f.number(2)?)),
    ),
    Shape::new("Building offset map for ", r"(\S+)\.\.\.", working),
    Shape::new("Offset map for log ", r"(\S+) complete", working),
    Shape::new("Offset map is full", "", |_| Some(ThreadEvent::MapFull)),
    Shape::new("Cleaning log ", r"(\S+) \(", working),
    Shape::new("Cleaning ", r"[^\n]*? in log (\S+) ", segment),
    Shape::new("Swapping in cleaned segment", "", swap),
    Shape::new("Growing cleaner I/O buffers from ", "[0-9]+ ?bytes to ([0-9]+) bytes", |f| {
        Some(ThreadEvent::BuffersGrown(f.number(1)?))
    }),
    Shape::new("Caught segment overflow error", "", |_| Some(ThreadEvent::OffsetOverflow)),
    Shape::new(
        "Cleanable partitions: ",
        "([0-9]+), Delayed partitions: ([0-9]+), max delay: ([0-9]+)",
        |f| {
            let (cleanable, delayed, max_delay) = (f.number(1)?, f.number(2)?, f.number(3)?);
            Some(ThreadEvent::Overdue(Overdue { cleanable, delayed, max_delay }))
        },
    ),
    Shape::new("Found ", "([0-9]+) invalid messages", |f| Some(ThreadEvent::KeylessDropped(f.number(1)?))),
    Shape::new(
        "Unexpected exception",
        r".* log (.*)\. Marking its partition \((\S+)\) as uncleanable",
        |f| Some(ThreadEvent::Uncleanable(log_state(f.text(1)?, f.partition(2))?, f.root_exception())),
    ),
    Shape::new("Error due to", "", |f| Some(ThreadEvent::Died(f.root_exception()))),
    Shape::new("Starting", "", |_| Some(ThreadEvent::Started)),
    Shape::new("Shutting down", "", |_| Some(ThreadEvent::Stopping)),
    Shape::new("Shutdown completed", "", |_| Some(ThreadEvent::Stopping)),
    Shape::new("Stopped", "", |_| Some(ThreadEvent::Stopping)),
];

static OTHERS: [Shape<Event>; 17] = [
    Shape::new(
        "Log partition=",
        r"(\S+), dir=.*? Deleting segment \S+\(.* due to .*retention .*breach",
        |f| retention(f.partition(1)?, 1),
    ),
    Shape::new(
        "Log partition=",
        r"(\S+), dir=.*? Found deletable segments with base offsets \[(.*?)\] due to retention",
        |f| retention(f.partition(1)?, f.text(2)?.split(',').count()),
    ),
    Shape::new("Rolled new log segment for '", r"(\S+)'", |f| of_partition(f, PartitionEvent::Rolled)),
    Shape::new("Log for partition ", r"(\S+) is renamed to .* for deletion", |f| {
        of_partition(f, PartitionEvent::Deleted)
    }),
    Shape::new("Starting the log cleaner", "", |_| Some(Event::Broker(BrokerEvent::CleanerStarting))),
    Shape::new("Shutting down the log cleaner", "", |_| Some(Event::Broker(BrokerEvent::CleanerStopping))),
    Shape::new("Updating logCleanerIoMax", "", |_| Some(Event::Broker(BrokerEvent::CleanerReconfigured))),
    Shape::new("Loading logs", r"(?:\.| from log dirs)", |_| Some(Event::Broker(BrokerEvent::Starting))),
    Shape::new("[KafkaRaftServer nodeId=", r"([0-9]+)\] Kafka Server started", identified),
    Shape::new("[KafkaServer id=", r"([0-9]+)\] started", identified),
    Shape::new(
        "Resetting first dirty offset ",
        r"(?:of (\S+) )?to log start offset ([0-9]+) since the checkpointed offset ([0-9]+) ",
        |f| {
            let (checkpoint, reset_to) = (f.number(3)?, f.number(2)?);
            reset(f.partition(1), CheckpointReset { checkpoint, reset_to, log_end: None })
        },
    ),
    Shape::new(
        "The last checkpoint dirty offset for partition ",
        r"(\S+) is ([0-9]+),[^0-9]*([0-9]+)\.[^0-9]*([0-9]+)\.",
        |f| {
            let (checkpoint, log_end, reset_to) = (f.number(2)?, f.number(3), f.number(4)?);
            reset(f.partition(1), CheckpointReset { checkpoint, reset_to, log_end })
        },
    ),
    Shape::new("The cleaning for partition ", r"(\S+) is aborted", |f| {
        of_partition(f, PartitionEvent::Aborted)
    }),
    Shape::new("Finding range of cleanable offsets for log=", r"(\S+?)\.? ", cleanable_range),
    Shape::new("Compaction for partition ", r"\S+ is resumed", routine),
    Shape::new("Cleaning for partition ", r"\S+ is resumed", routine),
    Shape::new("Invalid value for `log.cleaner.threads`", "", routine),
];

fn working(fields: &Fields<'_>) -> Option<ThreadEvent> {
    Some(ThreadEvent::Working(fields.partition(1)?))
}

fn segment(fields: &Fields<'_>) -> Option<ThreadEvent> {
    let (partition, rest) = (fields.partition(1)?, fields.rest);
    if rest.contains("upper bound deletion horizon") {
        return Some(ThreadEvent::Working(partition));
    }
    let discards_tombstones = rest.contains("discarding deletes");
    // A horizon of 0 says that the log has no clean section yet.
    let horizon = field(rest, "deletion horizon ").and_then(|ms| ms.parse().ok()).filter(|ms| *ms > 0);
    (discards_tombstones || rest.contains("retaining deletes")).then_some(ThreadEvent::SegmentCleaned {
        partition,
        discards_tombstones,
        horizon,
    })
}

fn swap(fields: &Fields<'_>) -> Option<ThreadEvent> {
    let (new, rest) = fields.rest.split_once(" for segment(s) ")?;
    let (old, log) = rest.split_once(" in log ")?;
    let total = |segments: &str| {
        let mut sizes = segments.split(" size=").skip(1).map(|rest| field(rest, "")?.parse::<u64>().ok());
        let first = sizes.next()??;
        sizes.try_fold(first, |sum, size| sum.checked_add(size?))
    };
    let bytes = total(old).zip(total(new)).map(|(before, after)| SizeChange { before, after });
    // Before Kafka 2.0 the list has bare offsets: `0,300`.
    let segments = if bytes.is_some() { old.matches("baseOffset=").count() } else { old.split(',').count() };
    Some(ThreadEvent::Swapped { log: log_state(log, None)?, segments: segments as u32, bytes })
}

/// Reads `Log(dir=/data/t-0, topic=t, ...)`, the older `Log(/data/t-0)`, or the oldest `t-0`.
fn log_state(text: &str, known: Option<TopicPartition>) -> Option<LogState> {
    let dir = text.split_once("Log(").and_then(|(_, rest)| rest.split([',', ')']).next());
    let dir = dir.map(|dir| dir.strip_prefix("dir=").unwrap_or(dir));
    let named = || TopicPartition::new(field(text, " topic=")?, field(text, " partition=")?);
    let by_path = || TopicPartition::parse(dir.or(text.split(' ').next())?.rsplit(['/', '\\']).next()?);
    Some(LogState {
        partition: known.or_else(named).or_else(by_path)?,
        dir: dir.map(super::message::quote),
        topic_id: field(text, " topicId=").filter(|id| id.len() == 22).map(str::to_owned),
        high_watermark: field(text, " highWatermark=").and_then(|offset| offset.parse().ok()),
        last_stable_offset: field(text, " lastStableOffset=").and_then(|offset| offset.parse().ok()),
    })
}

/// The word after `name`. One that the end of the text cuts short does not count.
fn field<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    Some(text.split_once(name)?.1.split_once([',', ')', ' '])?.0)
}

fn summary(fields: &Fields<'_>) -> Option<ThreadEvent> {
    let tenths =
        |before, after| between(fields.rest, before, after).and_then(|(text, _)| numbers::tenths(text));
    let messages = |name| numbers::count(between(between(fields.rest, name, " MB")?.1, "(", " messages)")?.0);
    let reduction = fields
        .rest
        .split_once("% size reduction")
        .and_then(|(before, _)| before.rsplit([' ', '\t', '\n']).next());
    let figures = PassFigures {
        dirty_start: Some(fields.number(2)?),
        dirty_end: Some(fields.number(3)?),
        seconds: tenths("of log processed in ", " seconds"),
        buffer_percent: tenths("Buffer utilization: ", "%"),
        messages_before: messages("Start size: "),
        messages_after: messages("End size: "),
        mib_before: tenths("Start size: ", " MB"),
        mib_after: tenths("End size: ", " MB"),
        size_reduction_percent: reduction.and_then(numbers::tenths),
    };
    Some(ThreadEvent::PassCompleted(fields.partition(1)?, figures))
}

/// The text between two others on one line, and what follows.
fn between<'a>(text: &'a str, before: &str, after: &str) -> Option<(&'a str, &'a str)> {
    text.split_once(before)?.1.split_once(after).filter(|(inner, _)| !inner.contains('\n'))
}

fn cleanable_range(fields: &Fields<'_>) -> Option<Event> {
    let number = |name| fields.rest.split_once(name)?.1.split([' ', ')', ']']).next()?.parse().ok();
    let range = CleanableRange {
        checkpoint: number("offset=Some(").or_else(|| number("offset=Optional[")),
        first_uncleanable: number("firstUncleanableOffset=")?,
        active_base: number("activeSegment.baseOffset=")?,
        now: number("now=")?,
    };
    of_partition(fields, PartitionEvent::CleanableRange(range))
}

fn of_partition(fields: &Fields<'_>, event: PartitionEvent) -> Option<Event> {
    Some(Event::Partition(fields.partition(1)?, event))
}

fn retention(partition: TopicPartition, segments: usize) -> Option<Event> {
    let segments = segments.try_into().ok()?;
    Some(Event::Partition(partition, PartitionEvent::RetentionDeleted { segments }))
}

fn identified(fields: &Fields<'_>) -> Option<Event> {
    Some(Event::Broker(BrokerEvent::Identified(fields.number(1)?)))
}

fn reset(partition: Option<TopicPartition>, reset: CheckpointReset) -> Option<Event> {
    Some(match partition {
        Some(partition) => Event::Partition(partition, PartitionEvent::CheckpointReset(reset)),
        None => Event::Broker(BrokerEvent::CheckpointReset(reset)),
    })
}

fn routine(_: &Fields<'_>) -> Option<Event> {
    Some(Event::Routine)
}
