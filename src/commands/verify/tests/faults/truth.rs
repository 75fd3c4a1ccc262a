//! What held at some moment, and what held at every moment, while the cluster was read.

use super::*;
use crate::Offset;
use crate::reference::{Content, Record};
use crate::source::reference::World;

/// The one byte that a value has, or `None` for no value.
pub type Value = Option<u8>;

#[derive(Default)]
pub struct Truth {
    /// For each key, every latest value that it has had for a `read_committed` consumer that follows the log.
    pub values: [Vec<Value>; KEYS],
    /// Whether some replica has held a value of the key: latest, superseded, aborted or undecided.
    pub ever_readable: [bool; KEYS],
    pub ever_superseded: bool,
    /// Whether the cleaner's work could be seen on some replica at some moment.
    pub ever_showed_a_removal: bool,
    /// By partition, and then by broker.
    replicas: Vec<[Throughout; 2]>,
}

/// What has held of one replica at every moment.
struct Throughout {
    readable: [bool; KEYS],
    superseded: Vec<Offset>,
    shows_a_removal: bool,
    /// The last stable offset at the first moment.
    stable_at_first: Offset,
}

impl Truth {
    /// The latest value of each key on the leaders.
    pub fn state(world: &World, partitions: i32) -> [Value; KEYS] {
        let mut state = [None; KEYS];
        for record in (0..partitions).flat_map(|partition| committed(world.log("t", partition))) {
            state[number_of(record)] = value_of(record);
        }
        state
    }

    pub fn note(&mut self, world: &mut World, partitions: i32) {
        for partition in 0..partitions {
            let now = [1, 2]
                .map(|broker| self.of_replica(world.replica("t", partition, broker), partition, partitions));
            let Some(before) = self.replicas.get_mut(partition as usize) else {
                self.replicas.push(now);
                continue;
            };
            for (before, now) in before.iter_mut().zip(now) {
                before.readable = std::array::from_fn(|key| before.readable[key] && now.readable[key]);
                before.superseded.retain(|offset| now.superseded.contains(offset));
                before.shows_a_removal &= now.shows_a_removal;
            }
        }
    }

    fn of_replica(&mut self, log: &Log, partition: i32, partitions: i32) -> Throughout {
        let (mut latest, mut superseded) = ([None; KEYS], Vec::new());
        let before = self.replicas.get(partition as usize);
        let stable_at_first = before.map_or(log.last_stable_offset(), |replicas| replicas[0].stable_at_first);
        for record in committed(log) {
            superseded.extend(latest[number_of(record)].replace(record).map(Record::offset));
            if record.offset() >= stable_at_first {
                self.has_had(number_of(record), value_of(record));
            }
        }
        for key in (partition as usize..KEYS).step_by(partitions as usize) {
            self.has_had(key, latest[key].and_then(value_of));
        }
        let (mut readable, mut stored) = ([false; KEYS], 0);
        for batch in log.batches() {
            stored += batch.records.len() as i64;
            for record in
                batch.records.iter().filter(|record| !batch.content.is_control() && record.value().is_some())
            {
                readable[number_of(record)] = true;
                self.ever_readable[number_of(record)] = true;
            }
        }
        let shows_a_removal = stored < log.high_watermark() - log.log_start_offset();
        self.ever_showed_a_removal |= shows_a_removal;
        self.ever_superseded |= !superseded.is_empty();
        Throughout { readable, superseded, shows_a_removal, stable_at_first }
    }

    fn has_had(&mut self, key: usize, value: Value) {
        if !self.values[key].contains(&value) {
            self.values[key].push(value);
        }
    }

    pub fn was_always_readable(&self, key: usize) -> bool {
        !self.values[key].contains(&None)
            || self.replicas.iter().flatten().any(|replica| replica.readable[key])
    }

    pub fn kept_a_superseded_record(&self) -> bool {
        self.replicas.iter().flatten().any(|replica| !replica.superseded.is_empty())
    }

    pub fn always_showed_a_removal(&self) -> bool {
        self.replicas.iter().any(|replicas| replicas.iter().all(|replica| replica.shows_a_removal))
    }
}

fn number_of(record: &Record) -> usize {
    record.key().unwrap()[0].into()
}

fn value_of(record: &Record) -> Value {
    record.value().map(|value| value[0])
}

/// Unlike a consumer, cleanpoint also counts what is committed beyond an open transaction.
fn committed(log: &Log) -> impl Iterator<Item = &Record> {
    let open_since = log.producers().first_open().unwrap_or(Offset::MAX);
    let batches = log.batches().filter(move |batch| match batch.content {
        Content::Data => true,
        Content::Transactional => batch.base < open_since && !log.producers().is_aborted(batch),
        _ => false,
    });
    batches.flat_map(|batch| &batch.records)
}
