//! A random topic and its past.

use std::time::Duration;

use fastrand::Rng;

use crate::reference::{Broker, Config, Log, NewRecord};
use crate::{Millis, Offset};

pub const MINUTE: Millis = 60_000;
pub const HOUR: Millis = 60 * MINUTE;
pub const DAY: Millis = 24 * HOUR;

pub fn span(millis: Millis) -> Duration {
    Duration::from_millis(millis.max(0) as u64)
}

/// What producers put in their timestamps.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Clock {
    Honest,
    /// A month old, as in a changelog that is being rebuilt.
    EventTime,
    /// Mostly honest, but some are old, missing or in the future.
    Erratic,
    Missing,
    /// Two hours ahead, as in the wrong time zone.
    Ahead,
}

pub struct History {
    pub random: Rng,
    pub log: Log,
    /// The same writes, never cleaned.
    pub written: Log,
    pub writer: Writer,
    pub grace: Millis,
    pub stalled: bool,
    /// The log a grace before the check, if nothing was written since.
    pub a_grace_ago: Option<Log>,
    pub map_filled: bool,
    pub max_stale: Option<Millis>,
    /// The first offset and the true time of each write before the check, then of the check itself.
    appends: Vec<(Offset, Millis)>,
}

#[derive(Debug, Clone)]
pub struct Writer {
    pub clock: Clock,
    keys: u32,
    deletes_in_ten: u32,
    value_bytes: usize,
    transactions: bool,
}

impl History {
    pub fn new(seed: u64, broker: Broker) -> Self {
        Self::with_clock(seed, broker, None)
    }

    /// Without a clock, the seed picks one.
    pub fn with_clock(seed: u64, broker: Broker, clock: Option<Clock>) -> Self {
        let mut random = Rng::with_seed(seed);
        let config = config(&mut random, broker);
        let is_bulky = broker == Broker::Redpanda && random.u32(..40) == 0;
        let writer = Writer {
            clock: clock.unwrap_or(pick(
                &mut random,
                &[Clock::Honest, Clock::Honest, Clock::Honest, Clock::EventTime, Clock::Erratic],
            )),
            keys: pick(&mut random, &[2, 5, 12, 30, 100]),
            deletes_in_ten: pick(&mut random, &[0, 1, 3]),
            value_bytes: if is_bulky { 100_000 } else { pick(&mut random, &[3, 30]) },
            transactions: random.u32(..3) == 0,
        };
        let (writes, longest_gap) = (random.u32(2..45), pick(&mut random, &[MINUTE, 20 * MINUTE, 3 * HOUR]));
        let stalls_at = (random.u32(..4) == 0).then(|| random.u32(..writes));
        let grace = pick(&mut random, &[30_000, 15 * MINUTE, 15 * MINUTE]);
        let (log, written) = (Log::new(config.clone()), Log::new(config));
        let stalled = stalls_at.is_some();
        let mut history = Self {
            random,
            log,
            written,
            writer,
            grace,
            stalled,
            a_grace_ago: None,
            map_filled: false,
            max_stale: None,
            appends: Vec::new(),
        };
        for write in 0..writes {
            if stalls_at == Some(write) {
                history.log.set_stalled(true);
            }
            let gap = history.random.i64(0..longest_gap) * history.random.i64(0..3).min(1);
            history.run_for(gap);
            // On Kafka an election changes nothing in the log.
            if broker == Broker::Redpanda && history.random.u32(..15) == 0 {
                history.log.elect();
            }
            history.appends.push((history.log.high_watermark(), history.log.now()));
            history.writer.write(&mut history.random, [&mut history.log, &mut history.written]);
        }
        let idle = pick(&mut history.random, &[0, 0, MINUTE, 20 * MINUTE, 2 * HOUR, 3 * DAY]);
        if idle > grace {
            history.run_for(idle - grace - 1);
            history.a_grace_ago = Some(history.log.clone());
        }
        history.run_for(idle.min(grace + 1));
        history.appends.push((history.log.high_watermark(), history.log.now()));
        history
    }

    /// When an offset was really written. For a write during the check, the start of the check.
    pub fn appended_at(&self, offset: Offset) -> Millis {
        self.appends[self.appends.partition_point(|(first, _)| *first <= offset) - 1].1
    }

    fn run_for(&mut self, time: Millis) {
        let bases: Vec<_> = self.log.segments().iter().map(|segment| segment.base_offset()).collect();
        let passes = self.log.run_for(span(time));
        self.written.advance(span(time));
        self.map_filled |= self.log.config().broker() != Broker::Redpanda
            && passes.iter().filter_map(|pass| pass.indexed()).any(|range| !bases.contains(&range.end));
    }
}

impl Writer {
    /// Makes one write to each log.
    pub fn write(&self, random: &mut Rng, logs: [&mut Log; 2]) {
        let now = logs[0].now();
        let timestamp = match (self.clock, random.u32(..12)) {
            (Clock::EventTime, _) => now - 30 * DAY,
            (Clock::Missing, _) => -1,
            (Clock::Ahead, _) => now + 2 * HOUR,
            (Clock::Erratic, 0) => now + pick(random, &[30_000, 2 * HOUR, 900 * DAY]),
            (Clock::Erratic, 1) => -1,
            (Clock::Erratic, 2) => now - random.i64(0..DAY),
            _ => now,
        };
        let records: Vec<_> = (0..random.u32(1..5)).map(|_| self.record(random).at(timestamp)).collect();
        let (kind, producer, commits) = (random.u32(..20), random.u32(1..3), random.bool());
        for log in logs {
            let open = log.producers().active.iter().find(|(_, state)| state.open_since.is_some());
            let written = match (kind, open.map(|(id, _)| *id as u32)) {
                (0, _) => log.nudge(),
                (1..3, _) => log.append_idempotent(3, records.clone()),
                (3..14, Some(open)) if commits => log.commit(open),
                (3..14, Some(open)) => log.abort(open),
                (12..17, _) if self.transactions => log.append_transactional(producer, records.clone()),
                _ => log.append(records.clone()),
            };
            written.unwrap();
        }
    }

    pub fn largest_batch(&self) -> usize {
        61 + 4 * (self.value_bytes + 20)
    }

    fn record(&self, random: &mut Rng) -> NewRecord {
        let key = format!("k{}", random.u32(..self.keys));
        match random.u32(..10) < self.deletes_in_ten {
            true => NewRecord::tombstone(key),
            false => NewRecord::new(key, vec![b'v'; random.usize(1..=self.value_bytes)]),
        }
    }
}

fn config(random: &mut Rng, broker: Broker) -> Config {
    let min_lag = pick(random, &[0, 0, 0, 10 * MINUTE, 5 * HOUR]);
    let mut settings = vec![
        ("segment.ms", pick(random, &[10 * MINUTE, HOUR, 7 * DAY]).to_string()),
        ("min.cleanable.dirty.ratio", pick(random, &[0.0, 0.01, 0.2, 0.5, 0.5, 0.5, 0.8, 1.0]).to_string()),
        ("min.compaction.lag.ms", min_lag.to_string()),
        ("delete.retention.ms", pick(random, &[0, 5 * MINUTE, DAY]).to_string()),
    ];
    let segment_bytes = pick(random, &[300, 500, 1_200, 1 << 20]).to_string();
    settings.push(match broker {
        Broker::Redpanda => ("segment.bytes", "1048576".to_owned()),
        Broker::Kafka2_8 | Broker::Kafka3_9 => ("segment.bytes", segment_bytes),
        _ => ("internal.segment.bytes", segment_bytes),
    });
    let offset_map_capacity = pick(random, &[4, 10]);
    let sometimes = [
        (3, "max.compaction.lag.ms", (min_lag + pick(random, &[MINUTE, HOUR, 2 * DAY])).to_string()),
        (6, "cleanup.policy", "compact,delete".to_owned()),
        (2, "retention.ms", pick(random, &[-1, 2 * HOUR, DAY]).to_string()),
        (5, "retention.bytes", "1500".to_owned()),
        (6, "message.timestamp.type", "LogAppendTime".to_owned()),
        match broker {
            Broker::Redpanda => {
                (4, "storage_compaction_key_map_memory", (offset_map_capacity * 40).to_string())
            }
            _ => (4, "log.cleaner.dedupe.buffer.size", (offset_map_capacity * 24 * 10 / 8).to_string()),
        },
    ];
    settings.extend(
        sometimes
            .into_iter()
            .filter(|(odds, ..)| random.u32(..*odds) == 0)
            .map(|(_, name, value)| (name, value)),
    );
    Config::new(broker).with_all(&settings).unwrap()
}

pub fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}
