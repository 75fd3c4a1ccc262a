//! Writes markers where they can land and fence nobody, and sees that they have landed.

use std::time::Duration;

use super::NudgeOptions;
use crate::diagnose::nudge::{Risk, Risks};
use crate::model::{Dialect, ReplicaFacts, Topic, TopicFacts};
use crate::source::{IdUser, Source, SourceError};
use crate::{Millis, Result, scan, text};

/// An id with this in its name is taken to be meant for nudges, so the coordinator need not be asked.
const OWN_NAME: &str = "cleanpoint";
/// The markers of 2,000 partitions take about 5 s.
const MARKER_PATIENCE: Millis = 15_000;
const MARKER_POLL: Duration = Duration::from_millis(25);

#[derive(Debug, thiserror::Error)]
enum MarkerError {
    #[error("partition {partition} of {topic} cannot be nudged now\n{}", risks.refusal("--force"))]
    Replication { topic: String, partition: i32, risks: Risks },
    #[error(
        "the transactional id {0} belongs to another producer, which a nudge would fence\nUse an id that no \
         application has, such as the default."
    )]
    IdTaken(String),
    #[error(
        "the cluster does not show whether an application has the transactional id {0}, and a nudge would fence \
         one\nUse an id with `{OWN_NAME}` in its name, or --force if only nudges use this one."
    )]
    IdInDoubt(String),
    #[error(
        "the transaction on {topic} is committed, but in {} no marker was seen within {}, first in partition \
         {}\nCheck that its replicas are running and in sync, then nudge again.",
        text::count(partitions.len() as u64, "partition"), text::span(MARKER_PATIENCE), partitions[0]
    )]
    NotLanded { topic: String, partitions: Vec<i32> },
}

crate::error::always_of_kind!(MarkerError, Refused);

/// Writes a marker to each of these partitions, which are sorted and were read. Gives whether each rolled, or
/// an error unless every marker is in its log.
pub(crate) fn write(
    source: &dyn Source,
    facts: &TopicFacts,
    partitions: &[i32],
    options: &NudgeOptions,
) -> Result<Vec<Option<bool>>> {
    if partitions.is_empty() {
        return Ok(Vec::new());
    }
    let nudged = land(source, facts, partitions, options)?;
    let last: Vec<_> =
        nudged.iter().map(|read| (read.replica.clone(), read.bounds.high_watermark - 1)).collect();
    let segments = source.closed_segments(last.clone())();
    // A quick cleaner may have removed the last batch, and then that answer is about the marker's segment.
    let kept = scan::still_there(source, &last);
    let rolled = segments.into_iter().zip(kept).zip(nudged).map(|((segment, kept), read)| {
        let segment = segment.filter(|segment| segment.high_watermark > read.bounds.high_watermark)?;
        Some(segment.closed || matches!(kept, Ok(false)))
    });
    Ok(rolled.collect())
}

/// The same without the test of whether they rolled. Gives the leaders' facts.
pub(crate) fn land<'a>(
    source: &dyn Source,
    facts: &'a TopicFacts,
    partitions: &[i32],
    options: &NudgeOptions,
) -> Result<Vec<&'a ReplicaFacts>> {
    let nudged: Vec<&ReplicaFacts> =
        facts.primaries().filter(|read| partitions.binary_search(&read.replica.partition).is_ok()).collect();
    check_replication(source, facts, partitions, options.force)?;
    check_id(source, options)?;
    source.admin()?.write_markers(&facts.subject.topic, partitions, &options.transactional_id)?;
    await_markers(source, facts, &nudged)?;
    Ok(nudged)
}

/// The topic as it is now, unless it was recreated since it was read.
pub(crate) fn describe(source: &dyn Source, facts: &TopicFacts) -> Result<Topic> {
    let topic = source.describe(&[facts.name().to_owned()]).pop().ok_or(SourceError::Moved)??;
    if topic.id == facts.subject.topic.id { Ok(topic) } else { Err(SourceError::Moved.into()) }
}

/// The plan went by the replicas that were in sync before the read, which may have been long.
fn check_replication(source: &dyn Source, facts: &TopicFacts, partitions: &[i32], force: bool) -> Result<()> {
    let (topic, settings) = (describe(source, facts)?, &facts.subject.settings);
    let dialect = Dialect::of(source.cluster(), Some(settings));
    for partition in topic.partitions.iter().filter(|one| partitions.binary_search(&one.index).is_ok()) {
        partition.leader.ok_or(SourceError::Moved)?;
        let risks = Risks(Vec::from_iter(Risk::of_replication(dialect, settings, partition)));
        if risks.forbid(force) {
            let (topic, partition) = (topic.name.clone(), partition.index);
            return Err(MarkerError::Replication { topic, partition, risks }.into());
        }
    }
    Ok(())
}

pub(crate) fn check_id(source: &dyn Source, options: &NudgeOptions) -> Result<()> {
    let id = &options.transactional_id;
    if id.contains(OWN_NAME) {
        return Ok(());
    }
    match source.admin()?.transactional_id_user(id)? {
        IdUser::Other => Err(MarkerError::IdTaken(id.clone()).into()),
        IdUser::Unknown if !options.force => Err(MarkerError::IdInDoubt(id.clone()).into()),
        IdUser::Nobody | IdUser::Nudge | IdUser::Unknown => Ok(()),
    }
}

/// A coordinator may give a marker up, as for a format that has none, so each log must have grown as well.
fn await_markers(source: &dyn Source, facts: &TopicFacts, nudged: &[&ReplicaFacts]) -> Result<()> {
    let (deadline, mut waiting) = (source.now() + MARKER_PATIENCE, nudged.to_vec());
    loop {
        // A leader may have moved since the read.
        let topic = describe(source, facts)?;
        let leader =
            |read: &ReplicaFacts| topic.leader(topic.partitions.get(read.replica.partition as usize)?);
        let leaders: Vec<_> =
            waiting.iter().map(|read| leader(read).unwrap_or_else(|| read.replica.clone())).collect();
        let mut bounds = source.bounds(&leaders).into_iter();
        waiting.retain(
            |read| !matches!(bounds.next(), Some(Ok(now)) if now.high_watermark > read.bounds.high_watermark),
        );
        if waiting.is_empty() {
            return Ok(());
        }
        if source.now() >= deadline {
            let partitions = waiting.iter().map(|read| read.replica.partition).collect();
            return Err(MarkerError::NotLanded { topic: topic.name, partitions }.into());
        }
        source.sleep(MARKER_POLL);
    }
}
