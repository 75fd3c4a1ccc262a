//! A value for each of many partitions, with each topic's name stored once.

/// Sorted by topic and partition. A group can have a million commits, so it is flat lists and no map.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct ByPartition<V>(Vec<(String, Vec<(i32, V)>)>);

impl<V> Default for ByPartition<V> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<V> ByPartition<V> {
    /// For a partition that has no value yet.
    pub fn insert(&mut self, topic: &str, partition: i32, value: V) {
        let at = self.0.binary_search_by(|(name, _)| name.as_str().cmp(topic)).unwrap_or_else(|at| {
            self.0.insert(at, (topic.to_owned(), Vec::new()));
            at
        });
        let values = &mut self.0[at].1;
        if values.len() == values.capacity() {
            // Doubling would leave up to half of the memory unused.
            values.reserve_exact(values.len() / 8 + 1);
        }
        values.insert(values.partition_point(|(other, _)| *other < partition), (partition, value));
    }

    pub fn append(&mut self, other: Self) {
        for (topic, values) in other.0 {
            values.into_iter().for_each(|(partition, value)| self.insert(&topic, partition, value));
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = ((&String, &i32), &V)> + Clone {
        self.0.iter().flat_map(|(topic, values)| {
            values.iter().map(move |(partition, value)| ((topic, partition), value))
        })
    }

    pub fn topics(&self) -> impl Iterator<Item = &String> {
        self.0.iter().map(|(topic, _)| topic)
    }

    pub fn len(&self) -> usize {
        self.0.iter().map(|(_, values)| values.len()).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
