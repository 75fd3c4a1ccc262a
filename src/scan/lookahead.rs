//! Fetches ahead through logs of many small segments.
//!
//! A response never spans segments, so such a log costs a round trip for each. Here several lanes each follow a
//! stretch of the offsets ahead, and their responses wait until the walk asks for those very offsets. The walk
//! so sees only what it could have fetched itself, and a wrong guess costs nothing but time.
//!
//! A later offset may now be read before an earlier one. No defence against the cleaner depends on that order:
//! a gap raises the target to its own response's high watermark, and the other two look again after the read.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::atomic::Ordering::Relaxed;

use super::Budget;
use crate::Offset;
use crate::kafka::batch;
use crate::model::Replica;
use crate::source::{Chunk, Fetch, Isolation, Pending, Source, SourceResult};

/// Over all threads. Each lane in use has a connection of its own.
pub(super) const LANES: usize = 48;
pub(super) const BYTES_A_LANE: usize = 256 << 10;
/// A lane's first response repeats the end of the lane before, so it must have room for more.
const LEAST_RESPONSES_A_LANE: usize = 2;
const FEWEST_LANES: usize = 4;
/// How many responses show the size of segments.
const SAMPLE_ROUNDS: u64 = 3;
/// A log with fewer round trips to go is not worth more connections.
const LEAST_ROUNDS_LEFT: i64 = 16;

/// What one reading needs next.
pub(super) struct Want<'a> {
    pub reading: usize,
    pub replica: &'a Replica,
    pub offset: Offset,
    pub end: Offset,
}

#[derive(Default)]
pub(super) struct Lookahead {
    /// By reading, and by the offset that was asked for.
    ready: HashMap<usize, BTreeMap<Offset, Chunk>>,
    /// The responses since the last window was planned.
    sample: Sample,
    /// Fetches of the walk's own since then.
    misses: u64,
}

#[derive(Default)]
struct Sample {
    rounds: u64,
    bytes: usize,
    /// By reading: the responses that held something, and the offsets that they spanned.
    spans: HashMap<usize, (i64, i64)>,
}

/// The stretches that one lane has yet to read.
type Lane<'a> = Vec<Want<'a>>;

impl Lookahead {
    /// The responses that are ready, if need be after fetching a window of them. Empty when the caller must fetch.
    pub fn take(&mut self, source: &dyn Source, budget: &Budget, wants: &[Want<'_>]) -> Vec<(usize, Chunk)> {
        let ready = self.take_ready(wants);
        let is_idle = self.ready.is_empty() && self.sample.rounds >= SAMPLE_ROUNDS;
        if !ready.is_empty() || !(is_idle || self.misses >= SAMPLE_ROUNDS) {
            return ready;
        }
        let lanes = budget.take_connections();
        let plan = self.plan(wants, lanes.amount());
        // Segments change in size along a log, so each decision rests on a fresh sample.
        (self.sample, self.misses) = Default::default();
        if let Some((plan, response_bytes)) = plan {
            self.ready.clear();
            self.fill(source, budget, plan, response_bytes, lanes.amount() * BYTES_A_LANE);
        }
        self.take_ready(wants)
    }

    /// Notes a response to the walk's own fetch: for each reading, its chunk and how many offsets that brought.
    pub fn missed(&mut self, spans: Vec<(usize, Offset, &Chunk)>) {
        self.misses += 1;
        self.sample.rounds += 1;
        spans.into_iter().for_each(|(reading, offsets, chunk)| self.sample.add(reading, offsets, chunk));
    }

    fn take_ready(&mut self, wants: &[Want<'_>]) -> Vec<(usize, Chunk)> {
        let (mut taken, mut kept) = (Vec::new(), HashMap::new());
        for want in wants {
            let Some(mut ahead) = self.ready.get_mut(&want.reading).map(|all| all.split_off(&want.offset))
            else {
                continue;
            };
            taken.extend(ahead.remove(&want.offset).map(|chunk| (want.reading, chunk)));
            kept.extend((!ahead.is_empty()).then_some((want.reading, ahead)));
        }
        self.ready = kept;
        taken
    }

    /// The lanes of the next window, and the cap on their responses.
    fn plan<'a>(&self, wants: &[Want<'a>], lanes: usize) -> Option<(Vec<Lane<'a>>, usize)> {
        let (room, round_bytes) =
            (lanes * BYTES_A_LANE, (self.sample.bytes / self.sample.rounds.max(1) as usize).max(1));
        let lanes = lanes.min(room / round_bytes / LEAST_RESPONSES_A_LANE);
        let pace = |want: &Want<'_>| {
            self.sample.spans.get(&want.reading).map(|(responses, offsets)| offsets / responses)
        };
        let rounds_left =
            wants.iter().filter_map(|want| Some((want.end - want.offset) / pace(want)?)).max()?;
        if lanes < FEWEST_LANES || rounds_left < LEAST_ROUNDS_LEFT {
            return None;
        }
        let lanes = lanes.min(rounds_left as usize / LEAST_RESPONSES_A_LANE);
        let responses = (room / round_bytes / lanes).saturating_sub(1).max(1) as i64;
        let stretch = |lane: i64, want: &Want<'a>| {
            let even = (want.end - want.offset) / lanes as i64 + 1;
            let stride = even.min(pace(want)?.saturating_mul(responses)).max(pace(want)?);
            let offset =
                want.offset.checked_add(lane.checked_mul(stride)?).filter(|offset| *offset < want.end)?;
            Some(Want { offset, end: want.end.min(offset.saturating_add(stride)), ..*want })
        };
        let plan =
            (0..lanes as i64).map(|lane| wants.iter().filter_map(|want| stretch(lane, want)).collect());
        Some((plan.collect(), room / lanes))
    }

    fn fill(&mut self, source: &dyn Source, budget: &Budget, plan: Vec<Lane<'_>>, bytes: usize, room: usize) {
        let send = |lane: &Lane<'_>| -> Pending<Vec<SourceResult<Chunk>>> {
            let positions = lane.iter().map(|want| (want.replica.clone(), want.offset)).collect();
            source.fetch(Fetch {
                isolation: Isolation::Committed,
                positions,
                partition_bytes: bytes,
                total_bytes: bytes,
            })
        };
        let mut under_way: VecDeque<_> =
            plan.into_iter().filter(|lane| !lane.is_empty()).map(|lane| (send(&lane), lane)).collect();
        while let Some((pending, lane)) = under_way.pop_front() {
            let (before, responses) = (self.sample.bytes, pending());
            let answered = lane.into_iter().zip(responses);
            let lane: Lane<'_> = answered.filter_map(|(want, chunk)| self.keep(want, chunk.ok()?)).collect();
            self.sample.rounds += 1;
            budget.progress.fetched_bytes.fetch_add((self.sample.bytes - before) as u64, Relaxed);
            if !lane.is_empty() && self.sample.bytes < room && budget.reason_to_stop(source).is_none() {
                under_way.push_back((send(&lane), lane));
            }
        }
    }

    /// Gives what is left of the stretch. An empty or damaged response ends the stretch, and the walk then
    /// fetches those offsets itself.
    fn keep<'a>(&mut self, want: Want<'a>, chunk: Chunk) -> Option<Want<'a>> {
        let Some(last) = batch::batches(&chunk.bytes).last().map(|batch| batch.last_offset) else {
            return (!chunk.first).then_some(want);
        };
        let offset = last.checked_add(1).filter(|next| *next > want.offset)?;
        self.sample.add(want.reading, offset - want.offset, &chunk);
        self.ready.entry(want.reading).or_default().insert(want.offset, chunk);
        (offset < want.end).then_some(Want { offset, ..want })
    }
}

impl Sample {
    fn add(&mut self, reading: usize, offsets: Offset, chunk: &Chunk) {
        self.bytes += chunk.bytes.len();
        // A source that names segments reads files, where a fetch costs no round trip.
        if offsets > 0 && chunk.segment_base.is_none() {
            let (responses, spanned) = self.spans.entry(reading).or_default();
            (*responses, *spanned) = (*responses + 1, spanned.saturating_add(offsets));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::Ordering::Relaxed;

    use crate::model::ReplicaFacts;
    use crate::reference::{Broker, Config, NewRecord};
    use crate::scan::{Budget, Job, scan};
    use crate::source::Source;
    use crate::source::reference::ReferenceSource;

    const KEYS: u32 = 300;

    /// Three partitions of some hundred uneven segments, in which every key is live.
    fn many_segments(random: &mut fastrand::Rng) -> ReferenceSource {
        let source = ReferenceSource::new(Config::new(Broker::Kafka4_3));
        let settings = [("internal.segment.bytes", "400"), ("min.cleanable.dirty.ratio", "0")];
        source.world().create_topic("t", 3, 1, &settings).unwrap();
        for partition in 0..3 {
            source.world().write("t", partition, |log| {
                (0..KEYS).for_each(|key| _ = log.put(key.to_string(), "first").unwrap());
                for _ in 0..random.u32(..400) {
                    let count = random.u32(1..15);
                    let record = |_| NewRecord::new(random.u32(..KEYS).to_string(), "later");
                    let records: Vec<_> = (0..count).map(record).collect();
                    if random.u8(..10) > 0 {
                        log.append(records).unwrap();
                    } else {
                        log.append_transactional(1, records).unwrap();
                        if random.bool() { log.commit(1) } else { log.abort(1) }.unwrap();
                    }
                }
            });
        }
        source
    }

    /// The facts, and how many bytes were fetched in vain.
    fn read(source: &ReferenceSource) -> (Vec<ReplicaFacts>, u64) {
        let topic = source.describe(&["t".into()]).remove(0).unwrap();
        let job = |partition| Job::of_leader(topic.replica(partition, 1));
        let (jobs, options): (Vec<_>, _) = (topic.partitions.iter().map(job).collect(), Budget::default());
        let facts: Vec<_> =
            scan(source, &jobs, &options, |_| ()).into_iter().map(|read| read.unwrap().facts).collect();
        let used: u64 = facts.iter().map(|facts| facts.fetched_bytes).sum();
        (facts, options.progress.fetched_bytes.load(Relaxed) - used)
    }

    #[test]
    fn every_segment_is_found_whatever_the_caps() {
        for seed in 0..12 {
            let source = many_segments(&mut fastrand::Rng::with_seed(seed));
            source.world().fetch_max_bytes = [1 << 20, 1000, 700][seed as usize % 3];
            let (facts, in_vain) = read(&source);
            assert!(in_vain > 0, "seed {seed}: no lanes overlapped, so none ran");
            for (partition, facts) in facts.iter().enumerate() {
                let world = source.world();
                let log = world.log("t", partition as i32);
                let truth: Vec<_> = log.segments().iter().map(|s| (s.base_offset(), s.size())).collect();
                let found: Vec<_> = facts.segments.iter().map(|s| (s.first_offset, s.bytes)).collect();
                assert_eq!(found, truth, "seed {seed}");
                assert_eq!(facts.counts.records, log.records().count() as u64, "seed {seed}");
            }
        }
    }

    #[test]
    fn no_key_is_lost_to_a_cleaner_that_runs_between_lanes() {
        for seed in 0..12 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (source, mut passes) = (many_segments(&mut random), 4);
            source.before_each_read(move |world| {
                if passes > 0 && random.u8(..25) == 0 {
                    passes -= 1;
                    world.write("t", random.i32(0..3), |log| {
                        (0..100).for_each(|_| _ = log.put(random.u32(..KEYS).to_string(), "racing").unwrap());
                        log.clean();
                    });
                }
            });
            for facts in read(&source).0 {
                assert_eq!(facts.counts.live_keys, u64::from(KEYS), "seed {seed}");
            }
        }
    }
}
