//! A healthy topic with a random past, and the faults that meet whoever reads it.

use fastrand::Rng;

use super::*;
use crate::reference::NewRecord;
use crate::source::reference::{Withheld, World};

/// A key is one byte below this.
pub const KEYS: usize = 8;
const HOUR: Millis = 3_600_000;
/// A read of these small logs that takes more fetches than this will never end.
const MOST_FETCHES: u32 = 20_000;

fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

pub struct Cluster {
    pub source: ReferenceSource,
    pub random: Rng,
    pub partitions: i32,
    /// Whether its faults are only such that a reader has no excuse for giving up.
    pub can_always_be_read: bool,
    writer: Writer,
}

#[derive(Clone, Copy)]
struct Writer {
    partitions: i32,
    has_transactions: bool,
    has_odd_timestamps: bool,
    /// It writes more between two fetches than one of them brings, and the log is cleaned each time.
    outruns: bool,
}

/// What goes wrong, each as its chance in a hundred fetches.
struct Faults {
    empty_response: u8,
    leader_swap: u8,
    lag: u8,
    write: u8,
    time_passes: u8,
    /// Object storage answers nothing for this many fetches.
    remote_outage: u32,
}

impl Cluster {
    pub fn new(seed: u64, broker: Broker) -> Self {
        let mut random = Rng::with_seed(seed);
        let segment_bytes =
            if broker == Broker::Kafka4_3 { "internal.segment.bytes" } else { "segment.bytes" };
        let settings = [
            (
                segment_bytes,
                if broker == Broker::Redpanda { "1048576" } else { pick(&mut random, &["200", "600"]) },
            ),
            ("segment.ms", "600000"),
            ("min.cleanable.dirty.ratio", pick(&mut random, &["0", "0", "0.5"])),
            ("delete.retention.ms", pick(&mut random, &["1", "600000", "86400000"])),
            ("cleanup.policy", pick(&mut random, &["compact", "compact", "compact,delete"])),
            ("retention.ms", "14400000"),
        ];
        let partitions = random.i32(1..4);
        let source = ReferenceSource::new(Config::new(broker));
        let mut world = source.world();
        world.create_topic("t", partitions as usize, 2, &settings).unwrap();
        world.fetch_max_bytes = pick(&mut random, &[55 << 20, 400, 150]);
        let outruns = random.u32(..500) == 0;
        let [has_transactions, has_odd_timestamps] = [2, 3].map(|odds| random.u8(..odds) == 0 && !outruns);
        let writer = Writer { partitions, has_transactions, has_odd_timestamps, outruns };
        for _ in 0..random.u32(1..25) {
            writer.write(&mut world, &mut random);
            if random.u8(..4) == 0 {
                pass_time(&mut world, &mut random, partitions);
            }
        }
        for _ in 0..pick(&mut random, &[0, 3]) {
            pass_time(&mut world, &mut random, partitions);
        }
        drop(world);
        Self { source, random, partitions, can_always_be_read: true, writer }
    }

    /// Starts the faults. The truth follows every state in which the cluster can be read.
    pub fn misbehave(&mut self) -> Arc<Mutex<Truth>> {
        let (mut random, writer) = (self.random.fork(), self.writer);
        let mut sometimes = |chance| pick(&mut random, &[0, 0, chance]);
        let faults = Faults {
            empty_response: sometimes(30),
            leader_swap: sometimes(10),
            lag: sometimes(20),
            write: sometimes(40),
            time_passes: sometimes(10),
            remote_outage: match random.u8(..100) {
                0 => u32::MAX,
                1..25 => random.u32(1..30),
                _ => 0,
            },
        };
        self.can_always_be_read = !writer.outruns
            && faults.remote_outage == 0
            && faults.leader_swap == 0
            && faults.time_passes == 0;
        if faults.remote_outage > 0 {
            self.source.world().local_start = random.i64(1..30);
        }
        let truth = Arc::new(Mutex::new(Truth::default()));
        truth.lock().unwrap().note(&mut self.source.world(), self.partitions);
        let (shared, mut fetches) = (Arc::clone(&truth), 0);
        let mut last_seen_at = self.source.now();
        self.source.before_each_read(move |world| {
            fetches += 1;
            assert!(fetches < MOST_FETCHES);
            let mut truth = shared.lock().unwrap();
            // The reader's own pauses let the cleaner run.
            if world.now() != last_seen_at {
                truth.note(world, writer.partitions);
            }
            faults.strike(world, &mut random, writer, &mut truth);
            world.withheld = match world.withheld {
                _ if fetches <= faults.remote_outage => Withheld::Remote,
                // Only object storage answers with nothing twice in a row.
                Withheld::Nothing if random.u8(..100) < faults.empty_response => Withheld::Everything,
                _ => Withheld::Nothing,
            };
            last_seen_at = world.now();
        });
        truth
    }
}

impl Faults {
    fn strike(&self, world: &mut World, random: &mut Rng, writer: Writer, truth: &mut Truth) {
        let chances = [self.lag, self.write, self.time_passes, self.leader_swap];
        let [lags, writes, time_passes, swaps] = chances.map(|chance| random.u8(..100) < chance);
        if lags {
            world.lag_broker(random.i32(1..3));
        }
        for _ in 0..if writer.outruns { KEYS } else { writes.into() } {
            writer.write(world, random);
            truth.note(world, writer.partitions);
        }
        let cleans = time_passes || writer.outruns;
        if cleans || swaps {
            // A follower that is out of sync is never elected, and one that misses a whole tombstone is not healthy.
            (1..3).for_each(|broker| world.start_broker(broker));
            truth.note(world, writer.partitions);
        }
        if cleans {
            pass_time(world, random, writer.partitions);
            truth.note(world, writer.partitions);
        }
        for partition in (0..writer.partitions).filter(|_| swaps) {
            if random.u8(..4) > 0 {
                world.move_leader("t", partition, random.i32(1..3));
            }
        }
    }
}

/// Long enough for rolls, passes, tombstones to expire and retention. No healthy transaction stays open that long.
fn pass_time(world: &mut World, random: &mut Rng, partitions: i32) {
    for partition in 0..partitions {
        let commits = random.bool();
        world.write("t", partition, |log| end_transaction(log, commits));
    }
    world.run_for(Duration::from_millis(pick(random, &[20_000, HOUR / 4, 2 * HOUR]) as u64));
}

fn end_transaction(log: &mut Log, commits: bool) {
    if log.producers().open_since(1).is_some() {
        if commits { log.commit(1) } else { log.abort(1) }.unwrap();
    }
}

impl Writer {
    fn write(self, world: &mut World, random: &mut Rng) {
        let number = random.usize(..KEYS);
        let record = match random.u8(..4) {
            0 => NewRecord::tombstone([number as u8]),
            value => NewRecord::new([number as u8], [value]),
        };
        let now = world.now();
        let record = match self.has_odd_timestamps {
            true => record.at(pick(random, &[now, now, now - 720 * HOUR, -1, now + 2 * HOUR])),
            false => record,
        };
        let (kind, commits) = (if self.has_transactions { random.u8(..4) } else { 0 }, random.bool());
        world.write("t", number as i32 % self.partitions, |log| match kind {
            0 | 1 => drop(log.append([record]).unwrap()),
            2 => drop(log.append_transactional(1, [record]).unwrap()),
            _ => end_transaction(log, commits),
        });
    }
}
