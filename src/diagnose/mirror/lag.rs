//! Whether replication lag can explain a key that differs.
//!
//! A mirror copies each partition in order. So once the copy holds the source's record at offset 90, a key that the
//! source last wrote at 40 should have arrived, and one written at 95 may be on its way. Clocks play no part.

use crate::model::{Difference, DifferingKey, Replication, Route, Side, Version};

/// Under another partition count, this many keys do not all keep their partition number by chance.
const ENOUGH_IN_SAME_PARTITION: u64 = 20;

impl Replication {
    pub fn explain(&self, key: &DifferingKey) -> Difference {
        let (source, copy) = (&key.latest[Side::Source], &key.latest[Side::Copy]);
        let is_written = |value| source.iter().any(|own| own.value == value || own.may_have_replaced(value));
        let was_never_written = self.has_whole_history && copy.iter().any(|own| !is_written(own.value));
        let is_overdue = source.iter().all(|record| self.has_passed(record, key));
        match (key.is_live(Side::Source), key.is_live(Side::Copy)) {
            _ if key.is_undecided || !(was_never_written || is_overdue) => Difference::Behind,
            (true, true) => Difference::Wrong,
            (true, false) => Difference::Missing,
            (false, _) if source.is_empty() => Difference::NotInSource,
            (false, _) => Difference::NotDeleted,
        }
    }

    /// Whether knowing the key's partition in the copy could show that it is missing.
    pub fn needs_partition(&self, key: &DifferingKey) -> bool {
        let is_overdue_in = |partition| {
            key.latest[Side::Source].iter().all(|record| self.has_passed_into(partition, record, key))
        };
        key.latest[Side::Copy].is_empty()
            && !self.keeps_partitions()
            && self.explain(key) == Difference::Behind
            && (0..self.partitions[Side::Copy]).any(is_overdue_in)
    }

    fn has_passed(&self, record: &Version, key: &DifferingKey) -> bool {
        let has_passed_into = |partition| self.has_passed_into(partition, record, key);
        let known = self.keeps_partitions().then_some(record.partition).or(key.copy_partition);
        match (known, &key.latest[Side::Copy][..]) {
            (Some(partition), _) => has_passed_into(partition),
            (None, []) => (0..self.partitions[Side::Copy]).all(has_passed_into),
            (None, copies) => copies.iter().any(|copy| has_passed_into(copy.partition)),
        }
    }

    fn has_passed_into(&self, partition: i32, record: &Version, key: &DifferingKey) -> bool {
        let Some(Route { last_copied, last_value }) = self.routes.get(&(record.partition, partition)) else {
            return false;
        };
        // A mirror that restarts goes back to its last commit, and writes old records again, with their old times.
        let may_be_replayed = |copy: &Version, since| {
            let is_newer = (0..copy.timestamp).contains(&record.timestamp);
            copy.partition == partition && copy.offset > since && !is_newer
        };
        last_value.is_some_and(|offset| offset > record.offset)
            || last_copied.is_some_and(|at| {
                at[Side::Source] > record.offset
                    && !key.latest[Side::Copy].iter().any(|copy| may_be_replayed(copy, at[Side::Copy]))
            })
    }

    /// Whether the mirror keeps each record's partition number, as MirrorMaker 2 does. Under 1% of the keys may lie
    /// elsewhere, since a few may have been mended by hand, through another partitioner.
    fn keeps_partitions(&self) -> bool {
        let has_same_count = self.partitions[Side::Source] == self.partitions[Side::Copy];
        (has_same_count || self.in_same_partition >= ENOUGH_IN_SAME_PARTITION)
            && self.in_other_partition * 100 < self.in_same_partition
    }
}
