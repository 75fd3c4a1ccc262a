//! Which of several agents reads a topic. They agree without talking, by rendezvous hashing.

use std::fmt;
use std::str::FromStr;

use xxhash_rust::xxh3::xxh3_64_with_seed;

/// Finding a topic's owner takes one hash for each shard.
const MOST_SHARDS: u32 = 1024;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Shard {
    /// From 0, like the pods of a StatefulSet.
    pub index: u32,
    pub count: u32,
}

#[derive(Debug, thiserror::Error)]
#[error("write I/N, with I from 0 to N-1 and N from 1 to {MOST_SHARDS}: three agents are 0/3, 1/3 and 2/3")]
pub(crate) struct ShardError;

impl Shard {
    pub const WHOLE: Self = Self { index: 0, count: 1 };

    /// Agents of different releases run side by side during an upgrade, so this may never change.
    pub fn owns(self, topic: &str) -> bool {
        let weight = |index: &u32| xxh3_64_with_seed(topic.as_bytes(), u64::from(*index));
        (0..self.count).max_by_key(weight) == Some(self.index)
    }
}

impl FromStr for Shard {
    type Err = ShardError;

    fn from_str(text: &str) -> Result<Self, ShardError> {
        let (index, count) = text.split_once('/').ok_or(ShardError)?;
        let (index, count) = index.parse().ok().zip(count.parse().ok()).ok_or(ShardError)?;
        (index < count && count <= MOST_SHARDS).then_some(Self { index, count }).ok_or(ShardError)
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn owner(topic: &str, count: u32) -> u32 {
        let owners: Vec<_> = (0..count).filter(|index| Shard { index: *index, count }.owns(topic)).collect();
        assert_eq!(owners.len(), 1);
        owners[0]
    }

    #[test]
    fn one_more_shard_takes_its_share_and_moves_nothing_else() {
        for name in [|i| format!("t{i}"), |i| format!("app-{i}-KTABLE-AGGREGATE-STATE-STORE-changelog")] {
            for count in [1, 3, 15] {
                let topics = (0..8_000).map(name);
                let moved: Vec<_> = topics.filter(|t| owner(t, count) != owner(t, count + 1)).collect();
                assert!(moved.iter().all(|topic| owner(topic, count + 1) == count));
                assert!(moved.len().abs_diff(8_000 / (count as usize + 1)) < 150, "{}", moved.len());
            }
        }
    }

    #[test]
    fn owners_never_change() {
        let topics = ["__consumer_offsets", "_schemas", "customer-state", "a"];
        assert_eq!(topics.map(|topic| owner(topic, 16)), [4, 15, 15, 4]);
    }

    #[test]
    fn only_a_shard_that_exists_is_taken() {
        assert_eq!("2/3".parse::<Shard>().unwrap().to_string(), "2/3");
        for text in ["3/3", "0/0", "-1/3", "1", "a/b", "0/1025", ""] {
            assert!(text.parse::<Shard>().is_err(), "{text}");
        }
    }
}
