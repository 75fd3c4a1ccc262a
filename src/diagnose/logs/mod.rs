//! What calls for attention in the brokers' logs.

pub(super) mod joined;
pub(super) mod rules;

use crate::model::cleaner_log::{
    BrokerLog, BrokerLogs, CheckpointReset, Death, History, Mark, OfflineDir, Overdue, StartFailure,
    StartStep, Thread, TopicPartition,
};
use crate::model::{Action, Clears, Code, Dialect, Finding, Fix, LoggedEvent, Operation, Origin, Severity};
use crate::{Millis, text};

/// How many passes in a row must get nowhere.
const FUTILE_PASSES: u64 = 3;

/// As things stand where the logs end, worst first.
pub(crate) fn diagnose_logs(logs: &BrokerLogs) -> Vec<Finding> {
    let mut all = Vec::new();
    for broker in logs.values() {
        let of_partitions = broker.partitions.iter().flat_map(|(partition, history)| {
            let buffer_full = (history.full_buffer_passes > 0).then(|| buffer_full(history));
            let mark = history.mark.as_deref().map(uncleanable);
            let found = mark.into_iter().chain(events(history)).chain(buffer_full);
            found.map(|finding| placed(finding, Some(partition)))
        });
        all.extend(
            of_broker(broker).into_iter().chain(of_partitions).map(|found| attributed(found, broker, logs)),
        );
    }
    all.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
    all
}

fn attributed(mut finding: Finding, broker: &BrokerLog, logs: &BrokerLogs) -> Finding {
    finding.broker = broker.id;
    finding.event.iter_mut().for_each(|event| event.log.clone_from(&broker.name));
    if broker.id.is_none() && logs.len() > 1 {
        finding.message = format!("In the log of {}: {}", broker.name, finding.message);
    }
    finding
}

/// What stops the cleaner for more than one partition.
fn faults(broker: &BrokerLog) -> impl Iterator<Item = Finding> {
    let deaths = broker.dead_threads.iter().map(|(thread, death)| died(*thread, death));
    let dirs = broker.offline_dirs.iter().map(|(dir, offline)| dir_offline(dir, offline));
    deaths.chain(dirs).chain(broker.start_failure.iter().filter_map(start_failed))
}

fn of_broker(broker: &BrokerLog) -> Vec<Finding> {
    let resets = broker.unplaced_resets.iter().map(|(last, count)| reset(last, *count));
    let failures = broker.unplaced_failures.iter().map(|(error, count)| failed(error, *count));
    faults(broker).chain(resets).chain(failures).chain(broker.worst_overdue.map(overdue)).collect()
}

/// What a scan of the partition can neither confirm nor rule out.
fn events(history: &History) -> impl Iterator<Item = Finding> {
    let found = [
        no_progress(history),
        history.failure.as_deref().map(|error| failed(error, 1)),
        (history.keyless_dropped > 0).then(|| keyless(history.keyless_dropped)),
        history.last_reset.as_deref().map(|last| reset(last, history.checkpoint_resets)),
    ];
    found.into_iter().flatten()
}

fn finding(code: Code, severity: Severity, count: u64, message: String) -> Finding {
    Finding::new(code, severity, count, message).advising(code.rule().fix)
}

fn placed(finding: Finding, partition: Option<&TopicPartition>) -> Finding {
    match partition {
        Some(partition) => finding.at(&partition.topic, Some(partition.number)),
        None => finding,
    }
}

fn failure(code: Code, time: Option<Millis>, subject: impl ToString, message: String) -> Finding {
    let event = LoggedEvent { log: String::new(), time, subject: subject.to_string() };
    Finding { event: Some(Box::new(event)), ..finding(code, Severity::Error, 1, message) }
}

fn when(time: Option<Millis>) -> String {
    time.map_or_else(String::new, |time| format!(" at {}", text::instant(time)))
}

fn because(exception: Option<&str>) -> String {
    exception.map_or_else(|| ". The log has no exception".to_owned(), |exception| format!(": {exception}"))
}

fn uncleanable(Mark { time, log, exception }: &Mark) -> Finding {
    let message =
        format!("The cleaner gave up on this partition{}{}", when(*time), because(exception.as_deref()));
    let mut found = failure(Code::UncleanablePartition, *time, &log.partition, message);
    if let Some(data_dir) = log.dir.as_deref().and_then(|dir| Some(dir.rsplit_once('/')?.0)) {
        let operation = Operation::CheckDataDir { dir: data_dir.to_owned(), partition: log.partition.number };
        let action = Action {
            origin: Origin::Directory(data_dir.into()),
            dialect: Dialect::Unknown,
            topic: log.partition.topic.clone(),
            operation,
        };
        found.fix.insert(0, Fix::new("On that broker, look for a damaged batch:", action));
    }
    found
}

fn died(thread: Thread, Death { time, exception, working_on }: &Death) -> Finding {
    let work =
        working_on.as_ref().map_or_else(String::new, |partition| format!(" while cleaning {partition}"));
    let message =
        format!("Cleaner thread {thread} died{}{work}{}", when(*time), because(exception.as_deref()));
    placed(failure(Code::CleanerThreadDied, *time, thread, message), working_on.as_ref())
}

fn start_failed(StartFailure { time, step, exception }: &StartFailure) -> Option<Finding> {
    let (when, because) = (when(*time), because(exception.as_deref()));
    let (message, advice) = match step {
        StartStep::Elsewhere => return None,
        StartStep::LogManager => (
            format!("The log manager, which starts the cleaner, failed to start{when}{because}"),
            "Remove the cause that the exception names, then start the broker.",
        ),
        StartStep::Cleaner => (
            format!("The cleaner failed to start{when}{because}"),
            "Remove the cause that the exception names, then restart the broker.",
        ),
        StartStep::DedupeBuffer => (
            format!(
                "The cleaner failed to start{when}, since its dedupe buffer does not fit the heap{because}"
            ),
            "Lower log.cleaner.dedupe.buffer.size, whose default is 128 MiB, or raise -Xmx in KAFKA_HEAP_OPTS. Then \
             restart the broker. A value that was set with kafka-configs.sh beats the one in server.properties.",
        ),
    };
    let found = failure(Code::CleanerStartFailed, *time, "cleaner", message);
    Some(Finding { fix: vec![Fix::advice(advice)], ..found })
}

fn dir_offline(dir: &str, OfflineDir { time, partition, cause, is_fatal }: &OfflineDir) -> Finding {
    let outcome = if *is_fatal { ", and the broker shut down" } else { "" };
    let message =
        format!("The log directory {dir} failed{}{outcome}{}", when(*time), because(cause.as_deref()));
    placed(failure(Code::LogDirOffline, *time, dir, message), partition.as_ref())
}

fn no_progress(history: &History) -> Option<Finding> {
    let (passes, how) = match history.vanished_passes {
        passes @ FUTILE_PASSES.. => (passes, "began and never finished".to_owned()),
        _ => (
            history.repeats + 1,
            format!("all started at offset {}", history.last_pass.as_ref()?.figures.dirty_start?),
        ),
    };
    let message = format!("The last {} {how}.", text::count(passes, "pass"));
    let found = finding(Code::CleanerNoProgress, Severity::Warning, passes, message);
    (passes >= FUTILE_PASSES).then(|| found.clears(Clears::Unknown))
}

fn failed(error: &str, count: u64) -> Finding {
    let message = format!("Compaction stopped with an error: {error}");
    finding(Code::CompactionFailed, Severity::Warning, count, message).clears(Clears::Unknown)
}

fn keyless(records: u64) -> Finding {
    let message = format!("The cleaner deleted {} without a key.", text::count(records, "record"));
    finding(Code::KeylessRecordsDropped, Severity::Warning, records, message).clears(Clears::Unknown)
}

fn buffer_full(history: &History) -> Finding {
    let full = history.full_buffer_passes;
    let message = format!(
        "The key map filled up in {}, so the rest had to wait for another.",
        text::count(full, "pass")
    );
    finding(Code::DedupeBufferFull, Severity::Info, full, message).clears(Clears::ByItself)
}

fn reset(&CheckpointReset { checkpoint, reset_to, log_end }: &CheckpointReset, count: u64) -> Finding {
    let (severity, place) = match log_end {
        Some(end) => (Severity::Warning, format!("beyond the end of the log, {end}")),
        None => (Severity::Info, "below the start of the log".to_owned()),
    };
    let times =
        if count > 1 { format!(" It was reset {}.", text::count(count, "time")) } else { String::new() };
    let message =
        format!("The checkpoint, {checkpoint}, lay {place}, so cleaning starts again at {reset_to}.{times}");
    finding(Code::CheckpointReset, severity, count, message).clears(Clears::ByItself)
}

fn overdue(Overdue { cleanable, delayed, max_delay }: Overdue) -> Finding {
    let message = format!(
        "At worst, {delayed} of {} had passed max.compaction.lag.ms, by up to {}.",
        text::count(cleanable, "cleanable partition"),
        text::span(max_delay)
    );
    finding(Code::CompactionOverdue, Severity::Info, delayed, message).clears(Clears::ByItself)
}
