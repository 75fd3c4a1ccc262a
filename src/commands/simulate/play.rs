//! One run of one partition.

use std::collections::HashMap;
use std::time::Duration;

use super::scale::{Effort, SMALLEST_MAP, VISIT_WORK, WRITE_WORK};
use super::{DAY, Forecast, Scenario, Stay, Worst};
use crate::reference::{Log, Pass};
use crate::{Millis, Offset, Result};

const SIZE_SPANS: usize = 80;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Replaced,
    Deleted,
    Tombstone,
}

/// Stops early once the work is spent.
pub(super) fn play(scenario: &Scenario, effort: Effort) -> Result<Forecast> {
    let (mut run, scale) = (Run::new(scenario, effort)?, effort.scale);
    let (step, busy) = (scenario.gap() * scale, DAY - scenario.traffic.idle);
    let mut sizes = vec![(0, run.log.size())];
    for record in 1_u64.. {
        let writing_for = (record as f64 * step) as Millis;
        let time = (writing_for / busy).saturating_mul(DAY).saturating_add(writing_for % busy);
        run.wait_until(time.min(scenario.duration));
        if time >= scenario.duration || run.work > effort.work {
            break;
        }
        run.write();
        sizes.push((time, run.log.size()));
    }
    let (simulated, traffic) = (run.elapsed(), &scenario.traffic);
    let mut stay = |kind, unbounded: Option<_>| run.stay(kind, unbounded);
    Ok(Forecast {
        replaced: stay(Kind::Replaced, scenario.values_unbounded()),
        deleted: stay(Kind::Deleted, scenario.values_unbounded()),
        tombstones: stay(Kind::Tombstone, scenario.tombstones_unbounded()),
        sizes: size_ranges(&sizes, simulated, traffic.partitions.into()),
        simulated,
        scale,
        resolution: step.ceil() as Millis,
        passes: run.passes,
    })
}

struct Run {
    log: Log,
    start: Millis,
    random: fastrand::Rng,
    record_bytes: u64,
    tombstone_bytes: u64,
    deletes: f64,
    /// A delete is written whenever this reaches 1.
    deletes_owed: f64,
    /// Live keys sit in numbered places. A delete empties one, and the next write fills it with a new key.
    places: u64,
    keys: HashMap<u64, (u64, Offset)>,
    vacant: Option<u64>,
    /// What is still readable, and since when it has been old.
    waiting: HashMap<Offset, (Kind, Millis)>,
    stays: [Vec<Millis>; 3],
    passes: u64,
    work: u64,
}

impl Run {
    fn new(scenario: &Scenario, Effort { scale, most_keys, .. }: Effort) -> Result<Self> {
        let mut config = scenario.config.clone();
        let map_scale = scale.min(scenario.limits().map_capacity as f64 / SMALLEST_MAP).max(1.0);
        for name in ["log.cleaner.dedupe.buffer.size", "storage_compaction_key_map_memory"] {
            if let Some(bytes) = config.get(name).and_then(|bytes| bytes.parse::<f64>().ok()) {
                config = config.with(name, (bytes / map_scale).ceil() as u64)?;
            }
        }
        let (log, traffic, keys) = (Log::new(config), &scenario.traffic, scenario.keys_per_partition());
        let scaled = |bytes: u64| (bytes as f64 * scale).round() as u64;
        let mut run = Self {
            start: log.now(),
            log,
            random: fastrand::Rng::with_seed(1),
            record_bytes: scaled(traffic.record_bytes),
            tombstone_bytes: scaled(traffic.tombstone_bytes),
            deletes: traffic.deletes,
            deletes_owed: 0.0,
            places: ((keys / scale) as u64).max(1),
            keys: HashMap::new(),
            vacant: None,
            waiting: HashMap::new(),
            stays: Default::default(),
            passes: 0,
            work: 0,
        };
        // Under retention it is the traffic, not the number of keys, that decides what the log holds.
        if scenario.retained_for().is_none() {
            run.places = run.places.min(most_keys);
            run.fill((keys * traffic.record_bytes as f64) as u64);
        }
        Ok(run)
    }

    /// Starts the log as a topic long in use: each key once, and clean. Keys without a place are one lump.
    fn fill(&mut self, live_bytes: u64) {
        (0..self.places).for_each(|place| self.put(place));
        if let Some(rest @ 1..) = live_bytes.checked_sub(self.log.size()) {
            self.log.append_scaled(u64::MAX, false, rest);
        }
        self.log.assume_clean();
    }

    fn elapsed(&self) -> Millis {
        self.log.now() - self.start
    }

    fn wait_until(&mut self, time: Millis) {
        let passes = self.log.run_for(Duration::from_millis((time - self.elapsed()) as u64));
        passes.iter().for_each(|pass| self.note(pass));
    }

    fn note(&mut self, pass: &Pass) {
        for (kind, since) in pass.removed().iter().filter_map(|offset| self.waiting.remove(offset)) {
            self.stays[kind as usize].push(pass.time() - since);
        }
        if pass.indexed().is_some() {
            self.passes += 1;
            self.work += VISIT_WORK * (self.keys.len() + self.waiting.len()) as u64;
        }
    }

    fn write(&mut self) {
        self.work += WRITE_WORK + self.log.segments().len() as u64 / 8;
        self.deletes_owed += self.deletes;
        let place = self.vacant.unwrap_or_else(|| self.random.u64(..self.places));
        if self.vacant.take().is_some() || self.deletes_owed < 1.0 {
            return self.put(place);
        }
        self.deletes_owed -= 1.0;
        self.vacant = Some(place);
        let key = self.supersede(place, Kind::Deleted);
        let offset = self.log.append_scaled(key, true, self.tombstone_bytes);
        self.waiting.insert(offset, (Kind::Tombstone, self.log.now()));
    }

    fn put(&mut self, place: u64) {
        let key = self.supersede(place, Kind::Replaced);
        self.keys.insert(place, (key, self.log.append_scaled(key, false, self.record_bytes)));
    }

    /// Starts the clock on the value in a place, and returns its key, or a new one.
    fn supersede(&mut self, place: u64, kind: Kind) -> u64 {
        let Some((key, offset)) = self.keys.remove(&place) else { return self.log.high_watermark() as u64 };
        if offset >= self.log.log_start_offset() {
            self.waiting.insert(offset, (kind, self.log.now()));
        }
        key
    }

    fn stay(&mut self, kind: Kind, unbounded: Option<&'static str>) -> Option<Stay> {
        let stays = &mut self.stays[kind as usize];
        stays.sort_unstable();
        let waiting = self.waiting.values().filter(|(waiting, _)| *waiting == kind);
        let longest_wait = waiting.map(|(_, since)| self.log.now() - since).max();
        let longest = stays.last().copied().max(longest_wait)?;
        let worst = match unbounded {
            Some(reason) => Worst::Unbounded(reason),
            // One that is a little later than any before it is in an ordinary cycle that has yet to end.
            None if stays.last().is_some_and(|went| longest <= went + went / 4) => Worst::Seen(longest),
            None => Worst::MoreThan(longest),
        };
        Some(Stay { median: stays.get(stays.len() / 2).copied(), worst })
    }
}

fn size_ranges(sizes: &[(Millis, u64)], simulated: Millis, partitions: u64) -> Vec<(u64, u64)> {
    let index_at = |span: usize| {
        sizes.partition_point(|(time, _)| *time <= simulated * span as Millis / SIZE_SPANS as Millis)
    };
    let range = |span| {
        // Each span starts with the size at which the one before it ended.
        let within = sizes[index_at(span) - 1..index_at(span + 1)]
            .iter()
            .map(|(_, size)| size.saturating_mul(partitions));
        within.fold((u64::MAX, 0), |(least, most), size| (least.min(size), most.max(size)))
    };
    (0..SIZE_SPANS).map(range).collect()
}
