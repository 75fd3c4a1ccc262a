//! Reads one side of a comparison, from the start or from where it last stopped.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::collect::versions::{VersionCollector, Versions, Wanted};
use crate::keys::decode::Decoder;
use crate::model::{Bounds, Replica, ReplicaFacts, SelectedTopic, SideFacts, Unread};
use crate::observe::read::unread_replica;
use crate::observe::{CheckOptions, Decoders, jobs};
use crate::scan::{self, Job};
use crate::source::Source;
use crate::{Millis, Offset};

/// A tombstone is taken to expire this much sooner than `delete.retention.ms` says, since clocks may disagree.
const RETENTION_SLACK: Millis = 250;

pub(crate) struct MirrorTopic<'a> {
    pub source: &'a dyn Source,
    pub options: &'a CheckOptions,
    pub subject: SelectedTopic,
}

pub(super) struct SideReader<'a> {
    pub source: &'a dyn Source,
    pub options: &'a CheckOptions,
    pub facts: SideFacts,
    pub decoder: Arc<Decoder<'a>>,
    pub is_decoded: bool,
    /// By partition.
    positions: BTreeMap<i32, Position>,
}

#[derive(Clone, Copy)]
struct Position {
    /// Every record below it has been read, and is committed or aborted.
    offset: Offset,
    read_at: Millis,
}

pub(super) struct PartitionRead {
    pub facts: ReplicaFacts,
    pub versions: Versions,
    /// The partition was read again from its log start, so this read replaces what was known of it.
    pub is_whole: bool,
}

/// All that is new on one side.
pub(super) struct Tails {
    pub reads: Vec<PartitionRead>,
    pub log_starts: BTreeMap<i32, Offset>,
}

impl<'a> SideReader<'a> {
    pub fn new(MirrorTopic { source, options, subject }: MirrorTopic<'a>, is_decoded: bool) -> Self {
        let decoder = Decoders::new(source, std::slice::from_ref(&subject), options).of(&subject.topic.name);
        let cluster = source.cluster().clone();
        let facts =
            SideFacts { cluster, subject, counts: Default::default(), unread: Vec::new(), undecoded: None };
        Self { source, options, facts, decoder, is_decoded, positions: BTreeMap::new() }
    }

    pub fn read_all(&self, wanted: Wanted<'_>) -> Result<Vec<PartitionRead>, Vec<Unread>> {
        self.scan(&self.jobs(), &BTreeMap::new(), |_| wanted)
    }

    /// Reads what is new in each partition. `wanted` gets `true` for a partition that is read again from its start.
    pub fn read_tails<'w>(
        &mut self,
        wanted: impl Fn(bool) -> Wanted<'w> + Sync,
    ) -> Result<Tails, Vec<Unread>> {
        self.describe_again()?;
        let mut jobs = self.jobs();
        let with_leader = jobs.iter().map(|job| job.replica.clone()).filter(|replica| replica.broker >= 0);
        let (replicas, now) = (Vec::from_iter(with_leader), self.source.now());
        let bounds = replicas.iter().zip(self.source.bounds(&replicas));
        let bounds: BTreeMap<_, Bounds> =
            bounds.filter_map(|(one, at)| Some((one.partition, at.ok()?))).collect();
        let mut from = BTreeMap::new();
        jobs.retain(|job| {
            let Some(position) = self.positions.get_mut(&job.replica.partition) else { return true };
            let bounds = bounds.get(&job.replica.partition);
            if bounds.is_some_and(|bounds| bounds.high_watermark == position.offset) {
                position.read_at = now;
                return false;
            }
            let was_truncated = bounds.is_some_and(|bounds| bounds.high_watermark < position.offset);
            from.extend((!was_truncated).then_some((job.replica.partition, position.offset)));
            true
        });
        let mut reads = self.scan(&jobs, &from, &wanted)?;
        for (job, read) in
            jobs.iter().zip(&mut reads).filter(|(job, read)| self.may_have_missed_delete(job, read))
        {
            *read = self.scan(std::slice::from_ref(job), &BTreeMap::new(), &wanted)?.swap_remove(0);
        }
        Ok(Tails { reads, log_starts: bounds.into_iter().map(|(index, at)| (index, at.log_start)).collect() })
    }

    /// The next read goes on from the end of this one.
    pub fn accept(&mut self, read: &PartitionRead) {
        let ReplicaFacts { replica, bounds, read_at, .. } = &read.facts;
        self.positions.insert(replica.partition, Position { offset: bounds.last_stable, read_at: *read_at });
        if let Some(undecoded) = &read.versions.undecoded {
            self.facts.undecoded.get_or_insert((replica.partition, undecoded.clone()));
        }
    }

    pub fn leader(&self, partition: i32) -> Option<Replica> {
        let topic = &self.facts.subject.topic;
        topic.leader(topic.partitions.iter().find(|one| one.index == partition)?)
    }

    /// A tombstone may have been written and have expired since the last read.
    fn may_have_missed_delete(&self, job: &Job, read: &PartitionRead) -> bool {
        let position = self.positions.get(&job.replica.partition).filter(|_| !read.is_whole);
        position.zip(job.delete_retention).is_some_and(|(position, retention)| {
            read.facts.missing.total() > 0
                && self.source.now() - position.read_at + RETENTION_SLACK >= retention
        })
    }

    /// Leaders move, and partitions are added.
    fn describe_again(&mut self) -> Result<(), Vec<Unread>> {
        let subject = &mut self.facts.subject;
        let unread = |reason| vec![Unread { partition: subject.partitions[0], broker: None, reason }];
        let topic = match self.source.describe(std::slice::from_ref(&subject.topic.name)).swap_remove(0) {
            Ok(topic) if topic.id == subject.topic.id => topic,
            Ok(_) => return Err(unread("the topic was recreated while it was read; try again".to_owned())),
            Err(error) => return Err(unread(error.to_string())),
        };
        subject.partitions = topic.partitions.iter().map(|partition| partition.index).collect();
        subject.topic = topic;
        Ok(())
    }

    fn jobs(&self) -> Vec<Job> {
        let all = jobs(self.source, &self.facts.subject, self.options).into_iter();
        all.map(|job| Job { finds_active: false, ..job }).collect()
    }

    /// One read for each job, or else what could not be read. A partition that is not in `from` is read whole.
    fn scan<'w>(
        &self,
        jobs: &[Job],
        from: &BTreeMap<i32, Offset>,
        wanted: impl Fn(bool) -> Wanted<'w> + Sync,
    ) -> Result<Vec<PartitionRead>, Vec<Unread>> {
        let repeats = |partition| self.positions.contains_key(&partition) && !from.contains_key(&partition);
        let collect = |replica: &Replica| {
            let decoder = self.is_decoded.then(|| Arc::clone(&self.decoder));
            VersionCollector::new(replica.partition, wanted(repeats(replica.partition)), decoder)
        };
        let (mut reads, mut unread) = (Vec::new(), Vec::new());
        let from = |replica: &Replica| from.get(&replica.partition).copied().unwrap_or(0);
        let budget = match wanted(false) {
            Wanted::All(_) => self.options.budget.clone(),
            // A tail's first records are wanted in order, whatever their keys.
            Wanted::Some { .. } => self.options.budget.with_one_thread_a_replica(),
        };
        for (job, result) in jobs.iter().zip(scan::tails(self.source, jobs, &budget, collect, from)) {
            let Replica { partition, broker, .. } = job.replica;
            match result {
                Ok(read) if read.facts.is_complete() => reads.push(PartitionRead {
                    facts: read.facts,
                    versions: read.output,
                    is_whole: repeats(partition),
                }),
                Ok(_) => {
                    let reason = "a damaged batch hides offsets; `cleanpoint check` shows where".to_owned();
                    unread.push(Unread { partition, broker: Some(broker), reason });
                }
                Err(error) => unread.push(unread_replica(&job.replica, &error)),
            }
        }
        if unread.is_empty() { Ok(reads) } else { Err(unread) }
    }
}

impl PartitionRead {
    /// Whether a mirror can have copied a record from these offsets that this read has not counted.
    pub fn hides_records(&self) -> bool {
        self.facts.missing.total() > 0 || self.facts.counts.aborted > 0
    }
}
