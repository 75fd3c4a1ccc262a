//! Where the common clients put a key, and what explains one key in several partitions.

use std::collections::BTreeMap;
use std::fmt;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Partitioner {
    Murmur2,
    Crc32,
    Fnv1a,
}

impl Partitioner {
    /// The most common first.
    pub const ALL: [Self; 3] = [Self::Murmur2, Self::Crc32, Self::Fnv1a];

    pub fn name(self) -> &'static str {
        match self {
            Self::Murmur2 => "murmur2",
            Self::Crc32 => "CRC32",
            Self::Fnv1a => "FNV-1a",
        }
    }

    /// The clients that use it unless told otherwise.
    pub fn clients(self) -> &'static str {
        match self {
            Self::Murmur2 => "Java clients",
            Self::Crc32 => "librdkafka and kcat",
            Self::Fnv1a => "Sarama",
        }
    }

    pub fn partition(self, key: &[u8], partitions: usize) -> i32 {
        place(self.hash(key), partitions)
    }

    fn hash(self, key: &[u8]) -> u32 {
        match self {
            Self::Murmur2 => murmur2(key) & 0x7fff_ffff,
            Self::Crc32 => crc_fast::crc32_iso_hdlc(key),
            // Sarama takes the hash as signed, and drops the sign.
            Self::Fnv1a => fnv1a(key).cast_signed().unsigned_abs(),
        }
    }
}

fn place(hash: u32, partitions: usize) -> i32 {
    (hash as usize % partitions.max(1)) as i32
}

/// MurmurHash2 with Kafka's seed.
fn murmur2(key: &[u8]) -> u32 {
    const SEED: u32 = 0x9747_b28c;
    let mix = |word: u32| word.wrapping_mul(0x5bd1_e995);
    let (words, tail) = key.as_chunks();
    let mut hash = words.iter().fold(SEED ^ key.len() as u32, |hash, word| {
        let word = mix(u32::from_le_bytes(*word));
        mix(hash) ^ mix(word ^ word >> 24)
    });
    if !tail.is_empty() {
        hash = mix(hash ^ tail.iter().rev().fold(0, |word, byte| word << 8 | u32::from(*byte)));
    }
    hash = mix(hash ^ hash >> 13);
    hash ^ hash >> 15
}

fn fnv1a(key: &[u8]) -> u32 {
    key.iter().fold(0x811c_9dc5, |hash, byte| (hash ^ u32::from(*byte)).wrapping_mul(0x0100_0193))
}

/// A way in which a key comes to lie in two partitions.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Split {
    Partitioners(Partitioner, Partitioner),
    /// The topic had `earlier` partitions when the key was first written.
    Grown {
        partitioner: Partitioner,
        earlier: usize,
    },
}

/// Completes "this fits".
impl fmt::Display for Split {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Partitioners(a, b) => {
                let [a, b] = [a, b].map(|one| format!("{} ({})", one.name(), one.clients()));
                write!(f, "two partitioners, {a} and {b}")
            }
            Self::Grown { partitioner, earlier } => {
                write!(f, "an earlier partition count of {earlier}, with {}", partitioner.name())
            }
        }
    }
}

/// The cause that fits the most keys, if it fits at least four in five of them.
pub(crate) fn explain_splits<'a>(
    keys: impl IntoIterator<Item = (&'a [u8], &'a [i32])>,
    partitions: usize,
) -> Option<Split> {
    let (mut votes, mut voters) = (BTreeMap::<Split, usize>::new(), 0);
    for (key, seen) in keys {
        voters += 1;
        for split in candidates(key, seen, partitions) {
            *votes.entry(split).or_default() += 1;
        }
    }
    // The last of equals wins, so going backwards prefers the likeliest.
    let (split, votes) = votes.into_iter().rev().max_by_key(|(_, votes)| *votes)?;
    (votes * 5 >= voters * 4).then_some(split)
}

/// Every cause that puts the key in exactly the partitions seen, likeliest first.
fn candidates(key: &[u8], seen: &[i32], partitions: usize) -> Vec<Split> {
    let fits = |a: i32, b: i32| {
        a != b && seen.contains(&a) && seen.contains(&b) && seen.iter().all(|p| [a, b].contains(p))
    };
    let hashes = Partitioner::ALL.map(|partitioner| (partitioner, partitioner.hash(key)));
    let pairs = [(0, 1), (0, 2), (1, 2)].map(|(a, b)| (hashes[a], hashes[b])).into_iter();
    let pairs = pairs
        .filter(|((_, a), (_, b))| fits(place(*a, partitions), place(*b, partitions)))
        .map(|((a, _), (b, _))| Split::Partitioners(a, b));
    let growths = hashes.into_iter().flat_map(|(partitioner, hash)| {
        (1..partitions)
            .filter(move |earlier| fits(place(hash, *earlier), place(hash, partitions)))
            .map(move |earlier| Split::Grown { partitioner, earlier })
    });
    pairs.chain(growths).collect()
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use rdkafka::ClientConfig;
    use rdkafka::mocking::MockCluster;
    use rdkafka::producer::{FutureProducer, FutureRecord};

    use super::Partitioner::{Crc32, Fnv1a, Murmur2};
    use super::*;

    impl Partitioner {
        fn librdkafka_name(self) -> &'static str {
            match self {
                Murmur2 => "murmur2",
                Crc32 => "consistent",
                Fnv1a => "fnv1a",
            }
        }
    }

    fn explain_split(key: &[u8], seen: &[i32], partitions: usize) -> Option<Split> {
        explain_splits([(key, seen)], partitions)
    }

    #[tokio::test]
    async fn librdkafka_puts_keys_in_the_same_partitions() {
        let cluster = MockCluster::new(1).unwrap();
        cluster.create_topic("t", 37, 1).unwrap();
        let mut random = fastrand::Rng::with_seed(6);
        let keys: Vec<Vec<u8>> = (0..200).map(|i| (0..=i % 23).map(|_| random.u8(..)).collect()).collect();
        for partitioner in Partitioner::ALL {
            let producer: FutureProducer = ClientConfig::new()
                .set("bootstrap.servers", cluster.bootstrap_servers())
                .set("partitioner", partitioner.librdkafka_name())
                .create()
                .unwrap();
            let send = |key| producer.send(FutureRecord::to("t").key(key).payload("v"), Duration::ZERO);
            let deliveries = futures_util::future::join_all(keys.iter().map(send)).await;
            for (key, delivery) in keys.iter().zip(deliveries) {
                assert_eq!(partitioner.partition(key, 37), delivery.unwrap().partition, "{partitioner:?}");
            }
        }
    }

    #[test]
    fn alice_goes_where_java_and_kcat_put_her() {
        assert_eq!([Murmur2, Crc32].map(|partitioner| partitioner.partition(b"alice", 6)), [3, 5]);
        assert_eq!(explain_split(b"alice", &[5, 3], 6), Some(Split::Partitioners(Murmur2, Crc32)));
        assert_eq!(explain_split(b"alice", &[3], 6), None);
        assert_eq!(explain_split(b"alice", &[0, 3, 5], 6), None);
    }

    #[test]
    fn many_keys_tell_the_cause_from_chance() {
        let explain = |places: &dyn Fn(&[u8]) -> [i32; 2]| {
            let keys = (0..60).map(|i| format!("cust-{i}").into_bytes()).map(|key| (places(&key), key));
            let split: Vec<_> = keys.filter(|([a, b], _)| a != b).collect();
            explain_splits(split.iter().map(|(seen, key)| (&key[..], &seen[..])), 6)
        };
        assert_eq!(
            explain(&|key| [Murmur2.partition(key, 6), Fnv1a.partition(key, 6)]),
            Some(Split::Partitioners(Murmur2, Fnv1a))
        );
        assert_eq!(
            explain(&|key| [Crc32.partition(key, 4), Crc32.partition(key, 6)]),
            Some(Split::Grown { partitioner: Crc32, earlier: 4 })
        );
        assert_eq!(explain(&|_| [0, 1]), None);
    }
}
