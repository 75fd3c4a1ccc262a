//! What happens in each story.

use std::time::Duration;

use super::{Scene, Story, options};
use crate::Result;
use crate::nudge::{self, NudgeOptions};
use crate::observe::Selection;
use crate::reference::NewRecord;
use crate::source::Source;
use crate::source::reference::ReferenceSource;

const MINUTE: Duration = Duration::from_secs(60);
const HOUR: Duration = Duration::from_secs(3_600);
const DAY: Duration = Duration::from_secs(86_400);

pub(crate) static STORIES: [Story; 4] = [
    Story {
        name: "tutorial",
        title: "The tutorial that never compacts",
        topic: "customer-state",
        scenes: &[
            Scene {
                narration: "Create a topic with cleanup.policy=compact. Write alice=free, bob=free, alice=paid. Wait two days.",
                act: write_alice_and_bob,
            },
            Scene {
                narration: "Set max.compaction.lag.ms to one day, run cleanpoint nudge, and wait a minute.",
                act: lower_lag_and_nudge,
            },
        ],
    },
    Story {
        name: "healthy",
        title: "A healthy topic",
        topic: "sensor_data",
        scenes: &[Scene {
            narration: "Sixty sensors send 1,000 readings in six hours, to a topic with segment.ms=300000. Then three \
                        new sensors join.",
            act: write_readings,
        }],
    },
    Story {
        name: "tombstone",
        title: "The life of a tombstone",
        topic: "accounts",
        scenes: &[
            Scene {
                narration: "With delete.retention.ms at one day, write carol and dave, delete carol, and later write erin.",
                act: delete_carol,
            },
            Scene {
                narration: "Wait a month, and write nothing.",
                act: |source, _| {
                    source.sleep(30 * DAY);
                    Ok(())
                },
            },
            Scene {
                narration: "Write frank, and wait a minute.",
                act: |source, topic| add_key(source, topic, "frank"),
            },
        ],
    },
    Story {
        name: "stalled",
        title: "A cleaner that has given up",
        topic: "inventory",
        scenes: &[Scene {
            narration: "Stock levels are written in transactions for eight hours. After three, the cleaner marks partition 1 \
                        uncleanable, which no client is told.",
            act: write_stock_levels,
        }],
    },
];

fn write_alice_and_bob(source: &ReferenceSource, topic: &str) -> Result<()> {
    let mut world = source.world();
    world.create_topic(topic, 1, 1, &[])?;
    for (key, value) in [("alice", "free"), ("bob", "free"), ("alice", "paid")] {
        world.write(topic, 0, |log| log.put(key, value))?;
    }
    world.run_for(2 * DAY);
    Ok(())
}

fn lower_lag_and_nudge(source: &ReferenceSource, topic: &str) -> Result<()> {
    source.world().set(topic, "max.compaction.lag.ms", "86400000")?;
    nudge::nudge(source, &Selection::of(topic), &options(), &NudgeOptions::default())?;
    source.sleep(MINUTE);
    Ok(())
}

fn write_readings(source: &ReferenceSource, topic: &str) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(1);
    let settings = [("segment.ms", "300000"), ("min.cleanable.dirty.ratio", "0.01")];
    source.world().create_topic(topic, 3, 1, &settings)?;
    for _ in 0..1_000 {
        let (sensor, degrees) = (random.i32(0..60), format!("{:.1}", 18.0 + 6.0 * random.f32()));
        source.world().write(topic, sensor % 3, |log| log.put(format!("sensor-{sensor}"), degrees))?;
        source.sleep(6 * HOUR / 1_000);
    }
    source.sleep(10 * MINUTE);
    add_key(source, topic, "new-sensor")
}

fn delete_carol(source: &ReferenceSource, topic: &str) -> Result<()> {
    source.world().create_topic(topic, 1, 1, &[("max.compaction.lag.ms", "3600000")])?;
    let records =
        [NewRecord::new("carol", "open"), NewRecord::new("dave", "open"), NewRecord::tombstone("carol")];
    source.world().write(topic, 0, |log| log.append(records))?;
    source.sleep(2 * HOUR);
    add_key(source, topic, "erin")
}

pub(super) fn write_stock_levels(source: &ReferenceSource, topic: &str) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(1);
    let settings = [("segment.ms", "900000"), ("min.cleanable.dirty.ratio", "0.1")];
    source.world().create_topic(topic, 2, 1, &settings)?;
    for round in 0..24 {
        for partition in 0..2 {
            // The last round brings new items only.
            let items = if round < 23 { 0..40 } else { 40..100_000 };
            let level = |_| {
                NewRecord::new(
                    format!("item-{}", 2 * random.i32(items.clone()) + partition),
                    random.u32(..500).to_string(),
                )
            };
            source.world().write(topic, partition, |log| {
                log.set_stalled(partition == 1 && round >= 9);
                log.append_transactional(1, (0..25).map(level))?;
                log.commit(1)
            })?;
        }
        source.sleep(20 * MINUTE);
    }
    Ok(())
}

/// Writes one new key to each partition, and waits a minute.
fn add_key(source: &ReferenceSource, topic: &str, name: &str) -> Result<()> {
    for partition in source.describe(&[topic.to_owned()]).swap_remove(0)?.partitions {
        let key = if partition.index == 0 { name.to_owned() } else { format!("{name}-{}", partition.index) };
        source.world().write(topic, partition.index, |log| log.put(key, "new"))?;
    }
    source.sleep(MINUTE);
    Ok(())
}
