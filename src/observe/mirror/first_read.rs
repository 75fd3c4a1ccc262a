//! Joins the whole of both topics by key, and notes from the keys that agree how far the copy has got.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io;

use enum_map::{EnumMap, enum_map};

use super::COPY_FIRST;
use super::reader::{PartitionRead, SideReader};
use crate::collect::version_runs::{self, VersionRuns};
use crate::collect::versions::Wanted;
use crate::model::{Comparison, DifferingKey, KeyId, Replication, Side, Version};
use crate::scan::{self, Reservation, RunStore};
use crate::{Millis, Offset};

/// The memory for one followed key: its entry in a map that is growing, and a version on each side.
const BYTES_A_FOLLOWED_KEY: usize = 3 * size_of::<(KeyId, Followed)>() + 2 * 64;

pub(super) struct Differences {
    /// All keys but those that are followed.
    pub settled: Comparison,
    pub followed: HashMap<KeyId, Followed>,
    pub replication: Replication,
    /// The highest timestamp in each partition of the source.
    pub newest: BTreeMap<i32, Millis>,
    _memory: Reservation,
}

pub(super) struct Followed {
    pub key: DifferingKey,
    /// The source's [`Version::state`] at the first read.
    pub first_state: u64,
    /// The source has written it since.
    pub was_rewritten: bool,
}

/// What a key with the same latest value on both sides says of the source's record.
#[derive(PartialEq, Eq)]
enum Evidence {
    /// The copy has that very record.
    SameRecord,
    /// The copy has its value, and the source never wrote that before.
    OnlyWrite,
    /// The copy has its value, perhaps from an earlier record that the cleaner has removed.
    SameValue,
    Nothing,
}

/// `None` where a side could not be read, which is then in its facts.
pub(super) fn compare(readers: &mut EnumMap<Side, SideReader<'_>>) -> io::Result<Option<Differences>> {
    let budget = &readers[Side::Source].options.budget;
    let store = RunStore::temporary(budget);
    let mut runs = EnumMap::<Side, VersionRuns>::default();
    let mut differences = Differences {
        settled: Comparison::default(),
        followed: HashMap::new(),
        replication: Replication::default(),
        newest: BTreeMap::new(),
        _memory: budget.keep(0),
    };
    let mut undecided = HashSet::new();
    for side in COPY_FIRST {
        let reader = &mut readers[side];
        let reads = match reader.read_all(Wanted::All(&store)) {
            Ok(reads) => reads,
            Err(unread) => {
                reader.facts.unread = unread;
                return Ok(None);
            }
        };
        differences.replication.partitions[side] = reads.len() as i32;
        if side == Side::Source {
            differences.note_history(reader, &reads);
        }
        for read in reads {
            reader.accept(&read);
            reader.facts.counts += read.facts.counts;
            read.versions.spill_error.map_or(Ok(()), Err)?;
            runs[side].extend(read.versions.runs);
            undecided.extend(read.versions.undecided);
        }
    }
    differences.join(&runs, &undecided, budget.key_memory / 4 / BYTES_A_FOLLOWED_KEY)?;
    differences._memory.resize(differences.followed.len() * BYTES_A_FOLLOWED_KEY);
    Ok(Some(differences))
}

impl Differences {
    fn note_history(&mut self, source: &SideReader<'_>, reads: &[PartitionRead]) {
        for PartitionRead { facts, .. } in reads {
            let newest = facts.segments.iter().map(|segment| segment.max_timestamp).max();
            self.newest.extend(newest.map(|time| (facts.replica.partition, time)));
        }
        // A partition that was read in shares has the gaps of the first, and the cleaner may have come since.
        let has_had_no_pass = || {
            let witnesses =
                reads.iter().filter_map(|read| Some((read.facts.replica.clone(), read.facts.witness()?)));
            scan::still_there(source.source, &Vec::from_iter(witnesses))
                .iter()
                .all(|is| matches!(is, Ok(true)))
        };
        self.replication.has_whole_history =
            reads.iter().all(|read| read.facts.bounds.log_start == 0 && !read.hides_records())
                && has_had_no_pass();
    }

    fn join(
        &mut self,
        runs: &EnumMap<Side, VersionRuns>,
        undecided: &HashSet<KeyId>,
        most_followed: usize,
    ) -> io::Result<()> {
        let differing = |latest: &EnumMap<Side, Vec<Version>>| {
            let id = latest.values().flatten().next().map_or((0, 0), |version| version.key);
            (
                id,
                DifferingKey {
                    latest: latest.clone(),
                    is_undecided: undecided.contains(&id),
                    copy_partition: None,
                },
            )
        };
        let mut has_same_values = false;
        version_runs::join(runs, |latest| {
            let first_state = Version::state(&latest[Side::Source]);
            if first_state == Version::state(&latest[Side::Copy]) {
                self.settled.equal += u64::from(first_state != 0);
                has_same_values |= self.note_agreement(latest);
            } else if self.followed.len() < most_followed {
                let (id, key) = differing(latest);
                self.followed.insert(id, Followed { key, first_state, was_rewritten: false });
            } else {
                self.settled.not_followed += 1;
            }
        })?;
        if self.settled.not_followed > 0 {
            return version_runs::join(runs, |latest| {
                if Version::state(&latest[Side::Source]) != Version::state(&latest[Side::Copy])
                    && let (id, key) = differing(latest)
                    && !self.followed.contains_key(&id)
                {
                    self.settled.differing[self.replication.explain(&key)].add(&key);
                }
            });
        }
        if has_same_values && !self.followed.is_empty() { self.note_streaks(runs) } else { Ok(()) }
    }

    /// Notes what a key with equal values shows of the copy's progress. Gives `true` if that evidence is too weak
    /// alone, and counts only in [`Self::note_streaks`].
    #[inline]
    pub fn note_agreement(&mut self, latest: &EnumMap<Side, Vec<Version>>) -> bool {
        let ([source], [copy]) = (&latest[Side::Source][..], &latest[Side::Copy][..]) else { return false };
        match source.partition == copy.partition {
            true => self.replication.in_same_partition += 1,
            false => self.replication.in_other_partition += 1,
        }
        match self.evidence(source, copy) {
            Evidence::SameRecord => self.note_copied(source, copy),
            Evidence::OnlyWrite => self.note_value(source, copy),
            evidence => return evidence == Evidence::SameValue,
        }
        false
    }

    fn evidence(&self, source: &Version, copy: &Version) -> Evidence {
        match source.timestamp {
            time @ 0.. if time == copy.timestamp => Evidence::SameRecord,
            _ if source.may_have_replaced(source.value) => Evidence::Nothing,
            _ if self.replication.has_whole_history => Evidence::OnlyWrite,
            time if time <= copy.timestamp => Evidence::SameValue,
            _ => Evidence::Nothing,
        }
    }

    pub fn note_copied(&mut self, source: &Version, copy: &Version) {
        let route = self.replication.routes.entry((source.partition, copy.partition)).or_default();
        if route.last_copied.is_none_or(|at| at[Side::Copy] < copy.offset) {
            route.last_copied = Some(enum_map! { Side::Source => source.offset, Side::Copy => copy.offset });
        }
    }

    fn note_value(&mut self, source: &Version, copy: &Version) {
        let route = self.replication.routes.entry((source.partition, copy.partition)).or_default();
        route.last_value = route.last_value.max(Some(source.offset));
    }

    /// One equal value may be chance, but not a long streak of them between two keys that differ. The more keys differ,
    /// the more streaks there are, and the longer one has to be: 14 keys where 3 differ, and 30 where 1,000 do.
    fn note_streaks(&mut self, runs: &EnumMap<Side, VersionRuns>) -> io::Result<()> {
        let differing = self.followed.values().flat_map(|followed| &followed.key.latest[Side::Source]);
        let mut breaks: Vec<(i32, Offset)> =
            differing.map(|version| (version.partition, version.offset)).collect();
        breaks.sort_unstable();
        let (enough, mut streaks) = (12 + 2 * self.followed.len().ilog2(), BTreeMap::<_, u32>::new());
        version_runs::join(runs, |latest| {
            if let ([source], [copy]) = (&latest[Side::Source][..], &latest[Side::Copy][..])
                && source.value == copy.value
                && self.evidence(source, copy) == Evidence::SameValue
            {
                let after = breaks.partition_point(|place| *place < (source.partition, source.offset));
                let streak = streaks.entry((after, source.partition, copy.partition)).or_default();
                *streak += 1;
                if *streak == enough {
                    self.note_value(source, copy);
                }
            }
        })
    }

    pub fn into_comparison(mut self) -> Comparison {
        for Followed { key, .. } in self.followed.values() {
            self.settled.differing[self.replication.explain(key)].add(key);
        }
        self.settled
    }
}
