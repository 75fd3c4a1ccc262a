//! The stories' cluster at the present time, with three more topics that are being written to and one whose delete
//! missed.

use std::sync::{Arc, Weak};
use std::thread;
use std::time::Duration;

use crate::reference::NewRecord;
use crate::source::reference::{ReferenceSource, World};
use crate::{Millis, Result, text};

/// Long enough for the stories to end, and their tombstone to expire, before the present.
const HISTORY: Duration = Duration::from_secs(4 * 86_400);
/// For this long before the present, the traffic is played at once.
const HEAD_START: Duration = Duration::from_secs(600);
const STEP: Duration = Duration::from_secs(1);
const KEYS_A_PARTITION: u32 = 400;

/// A name, a number of partitions, and settings.
type BusyTopic = (&'static str, usize, &'static [(&'static str, &'static str)]);

const BUSY_TOPICS: [BusyTopic; 3] = [
    (
        "orders",
        4,
        &[("segment.ms", "20000"), ("min.cleanable.dirty.ratio", "0.4"), ("delete.retention.ms", "120000")],
    ),
    (
        "payments",
        2,
        &[("segment.ms", "30000"), ("min.compaction.lag.ms", "90000"), ("delete.retention.ms", "300000")],
    ),
    // Its waste grows for an hour at a time.
    ("sessions", 1, &[("segment.ms", "3600000")]),
];

/// Its clock follows the machine's, so that Prometheus can take its timestamps.
pub(crate) fn moving_cluster() -> Result<Arc<ReferenceSource>> {
    let source = Arc::new(super::cluster(wall_clock() - text::millis(HISTORY))?);
    for (topic, partitions, settings) in BUSY_TOPICS {
        source.world().create_topic(topic, partitions, 1, settings)?;
    }
    miss_a_delete(&mut source.world())?;
    let mut random = fastrand::Rng::with_seed(1);
    catch_up(&mut source.world(), &mut random)?;
    let weak = Arc::downgrade(&source);
    thread::spawn(move || {
        keep_up(&weak, random).inspect_err(|error| tracing::error!("the traffic has stopped: {error}"))
    });
    Ok(source)
}

/// The value of `frank` is in one partition, and its tombstone in the other.
fn miss_a_delete(world: &mut World) -> Result<()> {
    world.create_topic("subscribers", 2, 1, &[])?;
    world.write("subscribers", 0, |log| log.put("frank", "weekly"))?;
    world.run_for(STEP);
    world.write("subscribers", 1, |log| log.append([NewRecord::tombstone("frank")]))?;
    Ok(())
}

fn keep_up(source: &Weak<ReferenceSource>, mut random: fastrand::Rng) -> Result<()> {
    while let Some(source) = source.upgrade() {
        catch_up(&mut source.world(), &mut random)?;
        thread::sleep(STEP / 4);
    }
    Ok(())
}

fn catch_up(world: &mut World, random: &mut fastrand::Rng) -> Result<()> {
    let behind = Duration::from_millis((wall_clock() - world.now()).max(0) as u64);
    if behind > HEAD_START {
        world.run_for(behind - HEAD_START);
    }
    for _ in 0..behind.min(HEAD_START).as_secs() {
        world.run_for(STEP);
        for (topic, partitions, _) in BUSY_TOPICS {
            for partition in 0..partitions as i32 {
                let count = 1 + random.i32(0..=2 + partition);
                let record = |_| match (
                    format!("{partition}-{}", random.u32(..KEYS_A_PARTITION)),
                    random.u32(..1_000),
                ) {
                    (key, ..80) => NewRecord::tombstone(key),
                    (key, amount) => NewRecord::new(key, format!(r#"{{"amount": {amount}}}"#)),
                };
                world.write(topic, partition, |log| log.append((0..count).map(record)))?;
            }
        }
    }
    Ok(())
}

fn wall_clock() -> Millis {
    jiff::Timestamp::now().as_millisecond()
}
