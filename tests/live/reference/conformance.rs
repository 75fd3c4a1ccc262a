//! Plays seeded histories into Kafka and into the reference log, and compares their files after each write.
//!
//! The reference takes two things from the broker, both readings of its clock: when it wrote, and when it
//! stamped. `CLEANPOINT_TEST_HISTORIES` sets how many histories run, and `CLEANPOINT_TEST_SEED` the first.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use cleanpoint::reference::{self, Config, Log};

use super::disk::Image;
use super::history::{Entry, History, IDEMPOTENT, Write};
use super::raw::Raw;
use crate::support::*;

const WRITES: usize = 40;
/// A key map of 8 keys, which about half of the histories fill.
const KEY_MAP: [(&str, &str); 2] =
    [("log.cleaner.dedupe.buffer.size", "2097152"), ("log.cleaner.io.buffer.load.factor", "0.0001")];
const NOT_READY: [i16; 2] = [3, 6];
const INVALID_RECORD: i16 = 87;

/// How often each thing happened that the histories are there to show.
type Tally = BTreeMap<&'static str, usize>;

#[test]
fn random_histories_leave_the_same_bytes_as_in_kafka() {
    let number = |name, default| std::env::var(name).map_or(default, |value| value.parse().unwrap());
    let (first, count) = (number("CLEANPOINT_TEST_SEED", 0), number("CLEANPOINT_TEST_HISTORIES", 40));
    let broker = (KEY_MAP.iter().fold(Broker::builder(), |broker, (name, value)| broker.set(name, value)))
        .set("log.cleaner.backoff.ms", 20)
        .set("log.message.timestamp.after.max.ms", i64::MAX)
        // No coordinator knows of these transactions.
        .set("transaction.partition.verification.enable", false)
        .start();
    let (mut raw, mut tally) = (Raw::connect(broker.bootstrap()), Tally::new());
    let mut pairs: Vec<_> = (first..first + count).map(|seed| Pair::new(seed, &broker, &mut raw)).collect();

    // Taking the histories in turn gives the broker time to make any pass that the reference would not.
    for step in 0..=WRITES {
        for pair in &mut pairs {
            match step {
                WRITES => pair.start_retention(&mut raw),
                8 if pair.history.starts_uncompacted => pair.start_compacting(&mut raw),
                0 | 3 if pair.history.starts_uncompacted => {
                    let write = pair.history.keyless_write();
                    pair.write(&mut raw, &write).unwrap();
                }
                _ => {
                    let write = pair.history.next_write();
                    pair.write(&mut raw, &write).unwrap();
                }
            }
        }
        pairs.iter_mut().for_each(|pair| pair.settle(&mut tally));
    }
    pairs.iter_mut().for_each(|pair| pair.settle(&mut tally));

    println!("Kafka {}, {count} histories: {tally:#?}", broker.version());
    for (what, times) in tally {
        assert!(
            times > 0 || count < 40 || (what == "stamps" && !broker.at_least(3, 1)),
            "no history had {what}"
        );
    }
}

#[test]
fn impossible_settings_are_refused_in_kafkas_words() {
    let mut raw = Raw::connect(shared().bootstrap());
    for refused in [
        "segment.bytes=13",
        "segment.bytes=2147483648",
        "segment.ms=0",
        "segment.ms=soon",
        "delete.retention.ms=-1",
        "max.compaction.lag.ms=0",
        "retention.ms=-2",
        "min.cleanable.dirty.ratio=1.5",
        "min.cleanable.dirty.ratio=-0.5",
        "min.cleanable.dirty.ratio=half",
        "cleanup.policy=compacted",
        "min.compaction.lag.ms=2 max.compaction.lag.ms=1",
    ] {
        let settings = refused.split(' ').map(|setting| setting.split_once('=').unwrap());
        let settings: Vec<_> = settings.map(|(name, value)| (name, value.to_owned())).collect();
        let kafka = raw.create_topic(&unique_name("refused"), &settings).unwrap_err();
        let config = Config::new(modelled(shared()));
        let reference = settings.iter().try_fold(config, |config, (name, value)| config.with(name, value));
        assert_eq!(reference.unwrap_err().to_string(), kafka);
    }
}

fn modelled(broker: &Broker) -> reference::Broker {
    match () {
        () if broker.at_least(4, 4) => reference::Broker::Kafka4_4,
        () if broker.at_least(4, 0) => reference::Broker::Kafka4_3,
        () if broker.at_least(3, 1) => reference::Broker::Kafka3_9,
        () => reference::Broker::Kafka2_8,
    }
}

/// One history, in Kafka and in the reference log.
struct Pair {
    history: History,
    topic: String,
    data_dir: PathBuf,
    log: Log,
    sequences: HashMap<Option<u32>, i32>,
    nudges: i16,
    /// The last state in which the two agreed.
    agreed: Image,
    /// Where the cleanable range ended before the last write.
    stable_before: i64,
}

impl Pair {
    fn new(seed: u64, broker: &Broker, raw: &mut Raw) -> Self {
        let segment_bytes = if broker.at_least(4, 0) { "internal.segment.bytes" } else { "segment.bytes" };
        let history = History::new(seed, now_ms(), segment_bytes);
        let mut settings = history.settings.clone();
        if history.starts_uncompacted {
            settings[0] = ("cleanup.policy", "delete".to_owned());
        }
        let mut log = Log::starting_at(Config::new(modelled(broker)), now_ms() - 1_000);
        let topic = format!("seed-{seed}");
        raw.create_topic(&topic, &settings).unwrap();
        let settings = settings.iter().map(|(name, value)| (*name, value.as_str()));
        settings.chain(KEY_MAP).for_each(|(name, value)| log.set(name, value).unwrap());
        let (agreed, sequences) = (Image::of(&log), HashMap::new());
        Self {
            history,
            topic,
            data_dir: broker.data_dir(1),
            log,
            sequences,
            nudges: 0,
            agreed,
            stable_before: 0,
        }
    }

    fn by_file_times(&self) -> bool {
        self.log.config().broker() == reference::Broker::Kafka2_8
    }

    /// Writes to Kafka and, unless it answers with an error code, to the reference.
    fn write(&mut self, raw: &mut Raw, write: &Write) -> Result<(), i16> {
        let mut time = now_ms();
        match write {
            Write::Batch { producer, entries } => self.produce(raw, *producer, entries)?,
            Write::End { producer, commit } => raw.write_marker(&self.topic, (*producer).into(), 0, *commit),
            Write::Nudge => {
                eventually(PATIENCE, "the partition exists", || self.read().is_some());
                raw.write_marker(&self.topic, 1 << 32, self.nudges, true);
                self.nudges += 1;
            }
        }
        if self.by_file_times() || !matches!(write, Write::Batch { .. }) {
            let disk = eventually_some(PATIENCE, "the files hold still", || self.read());
            time = match self.by_file_times() {
                true => disk.modified(&self.data_dir, &self.topic),
                false => disk.batches().last().unwrap().max_timestamp,
            };
        }
        set_clock(&mut self.log, time);
        self.stable_before =
            self.log.last_stable_offset().min(self.log.segments().last().unwrap().base_offset());
        apply(&mut self.log, write).unwrap();
        Ok(())
    }

    fn produce(&mut self, raw: &mut Raw, producer: Option<u32>, entries: &[Entry]) -> Result<(), i16> {
        let sequence = self.sequences.entry(producer).or_default();
        let records: Vec<_> = entries
            .iter()
            .zip(0..)
            .map(|(entry, index)| entry.for_kafka(index, producer, *sequence))
            .collect();
        let code = eventually_some(PATIENCE, "the partition has a leader", || {
            Some(raw.produce(&self.topic, &records)).filter(|code| !NOT_READY.contains(code))
        });
        *sequence += records.len() as i32;
        if code == 0 { Ok(()) } else { Err(code) }
    }

    /// The first null key that Kafka refuses shows that the new policy is in force.
    fn start_compacting(&mut self, raw: &mut Raw) {
        let (name, policy) = self.history.settings[0].clone();
        raw.alter(&self.topic, name, &policy);
        let write = self.history.keyless_write();
        let code = eventually_some(PATIENCE, "a null key is refused", || self.write(raw, &write).err());
        self.log.set(name, policy).unwrap();
        assert_eq!(code, INVALID_RECORD);
        assert!(apply(&mut self.log, &write).is_err());
    }

    /// Retention comes last, since nothing decides whether it or a pass would follow a write first.
    fn start_retention(&mut self, raw: &mut Raw) {
        if let Some((name, value)) = &self.history.retention {
            raw.alter(&self.topic, name, value);
            self.log.set(name, value).unwrap();
        }
    }

    fn read(&self) -> Option<Image> {
        Image::read(&self.data_dir, &self.topic)
    }

    /// Waits until Kafka's files are what the reference has once its cleaner is idle.
    fn settle(&mut self, tally: &mut Tally) {
        let deadline = Instant::now() + PATIENCE;
        let comparable =
            |image: Image| if self.by_file_times() { image.without_marker_times() } else { image };
        let (log, passes, image) = loop {
            let disk = eventually_some(PATIENCE, "the files hold still", || self.read());
            let until_idle = |mut log: Log| {
                let passes: Vec<_> =
                    std::iter::from_fn(|| pass_at_kafkas_time(&mut log, &disk, i64::MAX)).collect();
                let image = comparable(Image::of(&log));
                (log, passes, image)
            };
            let (usual, found) = (until_idle(self.log.clone()), comparable(disk.clone()));
            if usual.2 == found {
                break usual;
            }
            if let Some(raced) = self.raced(&disk).map(until_idle).find(|raced| raced.2 == found) {
                println!("{}: a pass began during a roll", self.topic);
                break raced;
            }
            assert!(
                Instant::now() < deadline,
                "{} with {:?} then {:?}\nBEFORE {}\nREFERENCE {}\nKAFKA {}",
                self.topic,
                self.history.settings,
                self.history.retention,
                Image::of(&self.log).listing(),
                usual.2.listing(),
                found.listing()
            );
            std::thread::sleep(Duration::from_millis(10));
        };
        let before = Image::of(&self.log);
        let is_new = |base, has: fn(&super::disk::Batch) -> bool| {
            image.batch(base).is_some_and(has) && !self.agreed.batch(base).is_some_and(has)
        };
        let count_new = |has| image.batches().filter(|batch| is_new(batch.base, has)).count();
        let gone = |batch: &&super::disk::Batch| image.batch(batch.base).is_none_or(|left| left.count == 0);
        let ends_inside = |end| !before.segments.contains_key(&end);
        let indexed = passes.iter().filter_map(|pass| pass.indexed());
        for (what, times) in [
            ("comparisons", 1),
            ("passes", indexed.clone().count()),
            ("passes that ended inside a segment", indexed.filter(|range| ends_inside(range.end)).count()),
            ("records removed", passes.iter().map(|pass| pass.removed().len()).sum()),
            ("stamps", count_new(|batch| batch.horizon().is_some())),
            ("empty batches", count_new(|batch| batch.count == 0)),
            (
                "markers removed",
                before.batches().filter(|old| old.is_marker() && old.count > 0).filter(gone).count(),
            ),
            ("segments merged or dropped", before.segments.len().saturating_sub(image.segments.len())),
            ("log starts moved", usize::from(log.log_start_offset() > self.log.log_start_offset())),
        ] {
            *tally.entry(what).or_default() += times;
        }
        (self.log, self.agreed, self.stable_before) = (log, image, 0);
    }

    /// Kafka finds a log's cleanable range first, and then asks whether it is overdue. While a write is rolling
    /// the log or ending a transaction, the newly closed segment can so force passes over the old range.
    /// This gives the log after each of them.
    fn raced(&self, disk: &Image) -> impl Iterator<Item = Log> {
        let mut log = self.log.clone();
        std::iter::from_fn(move || {
            pass_at_kafkas_time(&mut log, disk, self.stable_before)?;
            Some(log.clone())
        })
    }
}

fn apply(log: &mut Log, write: &Write) -> cleanpoint::Result<i64> {
    match write {
        Write::Batch { producer, entries } => {
            let records = entries.iter().map(Entry::for_reference);
            match *producer {
                None => log.append(records),
                Some(IDEMPOTENT) => log.append_idempotent(IDEMPOTENT, records),
                Some(producer) => log.append_transactional(producer, records),
            }
        }
        Write::End { producer, commit: true } => log.commit(*producer),
        Write::End { producer, commit: false } => log.abort(*producer),
        Write::Nudge => log.nudge(),
    }
}

/// One round of the reference's cleaner. If it stamps a batch, Kafka's stamp on that batch tells when.
fn pass_at_kafkas_time(log: &mut Log, disk: &Image, stable: i64) -> Option<reference::Pass> {
    let mut trial = log.clone();
    trial.clean_as_of(stable)?;
    let (before, after) = (Image::of(log), Image::of(&trial));
    let kafkas_stamp = (after.batches())
        .filter(|batch| batch.horizon().is_some() && before.batch(batch.base).unwrap().horizon().is_none())
        .find_map(|batch| disk.batch(batch.base)?.horizon());
    if let Some(stamp) = kafkas_stamp {
        let time = stamp - log.config().get("delete.retention.ms").unwrap().parse::<i64>().unwrap();
        assert!(time <= now_ms(), "a stamp lies more than delete.retention.ms ahead");
        set_clock(log, time);
    }
    log.clean_as_of(stable)
}

/// The clock never goes back, so a stamp from before the last write shows as a difference.
fn set_clock(log: &mut Log, time: i64) {
    log.advance(Duration::from_millis((time - log.now()).max(0) as u64));
}
