//! Kafka's messages about a log directory that has failed, and about a start that has.

use super::message::{Fields, Shape, quote};
use super::pattern;
use crate::input::cleaner_log::event::{BrokerEvent, Event};
use crate::model::cleaner_log::{StartStep, TopicPartition};

pub(super) fn event(text: &str) -> Option<Event> {
    SHAPES.iter().find_map(|shape| shape.anywhere(text)).map(Event::Broker)
}

/// Whether the line is one of these messages, so that the stack trace after it is wanted.
pub(super) fn has_trace(line: &str) -> bool {
    SHAPES.iter().any(|shape| line.contains(shape.opening))
}

/// Whether a stack frame tells in which step a start failed.
pub(super) fn is_telling(frame: &str) -> bool {
    [KEY_MAP, CLEANER, LOG_MANAGER].iter().any(|telling| frame.contains(telling))
}

const KEY_MAP: &str = "SkimpyOffsetMap.<init>";
const CLEANER: &str = "LogCleaner.startup";
const LOG_MANAGER: &str = "LogManager.startup";

/// A pattern that ends in a path, which may hold spaces and so runs up to whatever Kafka writes after one.
macro_rules! path_after {
    ($before:literal) => {
        concat!(
            $before,
            r"(.+?)(?: with (?:uuid|offset) | due to |: |\.? \([[:word:].$]+\)(?:\s|$)|\.?(?m:$))"
        )
    };
}

static SHAPES: [Shape<BrokerEvent>; 19] = [
    Shape::new("Failed to clean up log for ", r"(\S+) in dir (.+?) due to IOException", |f| {
        offline(f.text(2)?, f.partition(1), f)
    }),
    Shape::new("Failed to access checkpoint file ", path_after!(r"(?:\S+ )?in dir "), of_dir),
    Shape::new("Failed to create or validate data directory ", path_after!(""), of_dir),
    Shape::new(
        "Error while ",
        path_after!(
            "(?:appending|creating|deleting|fetching offset by|flushing|renaming|rolling|truncating|writing to \
             highwatermark) .*?in (?:log )?dir(?:ectory)? "
        ),
        of_dir,
    ),
    Shape::new("Error while loading log dir ", path_after!(""), of_dir),
    Shape::new(
        "Error while ",
        path_after!("(?:reading|writing)(?: to)? (?:checkpoint|partition metadata) file "),
        of_file,
    ),
    Shape::new("Exception while ", path_after!("(?:deleting|increasing|reading from) .* in dir "), of_dir),
    Shape::new("Disk error while ", path_after!("(?:locking|writing .*? checkpoint in) directory "), of_dir),
    Shape::new("Stopping serving replicas in dir ", path_after!(""), of_dir),
    Shape::new("Stopping serving logs in dir ", path_after!(""), of_dir),
    Shape::new("Stopping cleaning logs in dir ", path_after!(""), of_dir),
    Shape::new("Shutdown broker because ", "all log dirs in (.+) have failed", halted),
    Shape::new("Shutdown broker because ", "none of the specified log dirs from (.+) can be created", halted),
    Shape::new("Shutdown broker because ", "the metadata log dir (.+) has failed", halted),
    Shape::new("Fatal error during ", r"\w+ startup", |f| start_failed(f, Some(StartStep::Elsewhere))),
    Shape::new("Exiting Kafka due to fatal exception", "", |f| start_failed(f, Some(StartStep::Elsewhere))),
    Shape::new("Encountered fatal fault: ", "(Error starting LogManager)?", |f| {
        start_failed(f, Some(f.text(1).map_or(StartStep::Elsewhere, |_| StartStep::LogManager)))
    }),
    // A change of its settings starts the cleaner anew. If that fails, the broker goes on without one.
    Shape::new(" could not be applied", "", |f| start_failed(f, None)),
    Shape::new("Error updating ", "(?:node|broker|cluster)", |f| start_failed(f, None)),
];

fn offline(dir: &str, partition: Option<TopicPartition>, fields: &Fields<'_>) -> Option<BrokerEvent> {
    Some(BrokerEvent::DirOffline { dir: quote(dir), partition, cause: fields.root_exception() })
}

fn of_dir(fields: &Fields<'_>) -> Option<BrokerEvent> {
    offline(fields.text(1)?, None, fields)
}

/// A checkpoint lies in the log directory, or in a partition's directory within it.
fn of_file(fields: &Fields<'_>) -> Option<BrokerEvent> {
    let (dir, file) = fields.text(1)?.rsplit_once(['/', '\\'])?;
    let is_a_partitions = ["leader-epoch-checkpoint", "partition.metadata"].contains(&file);
    offline(if is_a_partitions { dir.rsplit_once(['/', '\\'])?.0 } else { dir }, None, fields)
}

fn halted(fields: &Fields<'_>) -> Option<BrokerEvent> {
    Some(BrokerEvent::Halted(fields.text(1)?.split(", ").take(64).map(quote).collect()))
}

/// `at_least` is what the message shows without its stack trace.
fn start_failed(fields: &Fields<'_>, at_least: Option<StartStep>) -> Option<BrokerEvent> {
    let trace = fields.rest;
    if let Some(locked) =
        pattern!(r"Failed to acquire lock on file \.lock in (.+?)\. A Kafka").captures(trace)
    {
        return offline(&locked[1], None, fields);
    }
    let step = if trace.contains(KEY_MAP) && trace.contains("OutOfMemoryError") {
        StartStep::DedupeBuffer
    } else if trace.contains(KEY_MAP) || trace.contains(CLEANER) {
        StartStep::Cleaner
    } else if trace.contains(LOG_MANAGER) {
        StartStep::LogManager
    } else {
        at_least?
    };
    Some(BrokerEvent::StartFailed(step, fields.root_exception()))
}
