//! Writes the same records on every run.

use std::io::Write;
use std::time::{Duration, Instant};

use rdkafka::ClientConfig;
use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, TopicReplication};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};

use crate::Result;

const PATIENCE: Duration = Duration::from_secs(300);
const WORDS: [&str; 8] = ["free", "paid", "trial", "closed", "berlin", "lagos", "osaka", "quito"];

#[derive(clap::Args)]
pub struct Load {
    bootstrap: String,
    topic: String,
    #[arg(long, default_value_t = 10_000_000)]
    records: u64,
    /// [default: a fifth of the records]
    #[arg(long)]
    keys: Option<u64>,
    #[arg(long, default_value_t = 8)]
    partitions: i32,
    /// Spread the records over this many topics, each with its number after the name
    #[arg(long)]
    topics: Option<usize>,
    #[arg(long, default_value_t = 1)]
    replicas: i32,
    /// Make a tombstone of every record but the first of each key
    #[arg(long)]
    deletes: bool,
    /// Write the first record of each key to partition 0, and all others to partition 1
    #[arg(long)]
    split: bool,
    #[arg(long, default_value_t = 100)]
    value_bytes: usize,
    /// How the key with a number is written
    #[arg(long, value_enum, default_value_t = KeyFormat::Text)]
    key_format: KeyFormat,
    #[arg(long, default_value = "none")]
    codec: String,
    /// The most records in a batch
    #[arg(long, default_value = "10000")]
    batch: String,
    #[arg(long, default_value = "67108864")]
    segment_bytes: String,
    /// Write random keys to a topic that is there already, at this many records a second
    #[arg(long, value_name = "RATE")]
    update: Option<u64>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum KeyFormat {
    Text,
    Json,
    /// A record of one long, under schema 1
    Avro,
}

impl KeyFormat {
    fn write(self, number: u64, key: &mut Vec<u8>) -> Result {
        match self {
            Self::Text => write!(key, "user-{number:09}")?,
            Self::Json => write!(key, r#"{{"id":{number}}}"#)?,
            Self::Avro => {
                key.extend([0, 0, 0, 0, 1]);
                let mut zigzag = number << 1;
                while zigzag >= 0x80 {
                    key.push(zigzag as u8 | 0x80);
                    zigzag >>= 7;
                }
                key.push(zigzag as u8);
            }
        }
        Ok(())
    }
}

impl Load {
    pub fn run(self) -> Result {
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", &self.bootstrap);
        let numbered = |count| (0..count).map(|number| format!("{}-{number}", self.topic)).collect();
        let topics: Vec<_> = self.topics.map_or_else(|| vec![self.topic.clone()], numbered);
        if self.update.is_none() {
            self.create_topics(&topics, &config)?;
        }
        config.set("compression.codec", &self.codec).set("batch.num.messages", &self.batch);
        config.set("partitioner", "murmur2").set("enable.idempotence", "true").set("linger.ms", "200");
        config.set("delivery.report.only.error", "true").set("queue.buffering.max.messages", "400000");
        let producer: BaseProducer = config.create()?;

        let keys = self.keys.unwrap_or(self.records / 5);
        let (mut random, mut key, mut value) = (fastrand::Rng::with_seed(1), Vec::new(), Vec::new());
        let (began, in_order) = (Instant::now(), if self.update.is_some() { 0 } else { keys });
        for i in 0..self.records {
            if let Some(rate) = self.update {
                let due = Duration::from_secs_f64(i as f64 / rate as f64);
                std::thread::sleep(due.saturating_sub(began.elapsed()));
            }
            key.clear();
            // Each key once, and then at random, so that no cache can guess the next.
            self.key_format.write(if i < in_order { i } else { random.u64(..keys) }, &mut key)?;
            fill(&mut value, self.value_bytes, &mut random)?;
            let payload = (i < keys || !self.deletes).then_some(&value);
            let partition = self.split.then_some(i32::from(i >= keys));
            let topic = &topics[i as usize % topics.len()];
            while let Err((error, _)) =
                producer.send(BaseRecord { payload, partition, ..BaseRecord::to(topic).key(&key) })
            {
                match error {
                    KafkaError::MessageProduction(RDKafkaErrorCode::QueueFull) => {
                        producer.poll(Duration::from_millis(5))
                    }
                    error => return Err(error.into()),
                }
            }
        }
        // scripts/bench compares the counts, which shows any record that was not delivered.
        Ok(producer.flush(PATIENCE)?)
    }

    fn create_topics(&self, names: &[String], config: &ClientConfig) -> Result {
        let topics = Vec::from_iter(names.iter().map(|name| {
            NewTopic::new(name, self.partitions, TopicReplication::Fixed(self.replicas))
                .set("cleanup.policy", "compact")
                .set("min.compaction.lag.ms", "31536000000")
                .set("internal.segment.bytes", &self.segment_bytes)
        }));
        let (admin, options): (AdminClient<_>, _) =
            (config.create()?, AdminOptions::new().request_timeout(Some(PATIENCE)));
        let runtime = tokio::runtime::Builder::new_current_thread().build()?;
        // The controller takes only so many changes at once.
        for topics in topics.chunks(500) {
            for created in runtime.block_on(admin.create_topics(topics, &options))? {
                created.map_err(|(name, code)| format!("cannot create {name}: {code}"))?;
            }
        }
        Ok(())
    }
}

/// Text with field names, a few common words and random numbers, which compresses as JSON does.
fn fill(value: &mut Vec<u8>, bytes: usize, random: &mut fastrand::Rng) -> Result {
    value.clear();
    while value.len() < bytes {
        let (plan, city) = (WORDS[random.usize(..4)], WORDS[random.usize(4..8)]);
        let (balance, visits) = (random.u32(..1_000_000), random.u8(..));
        write!(
            value,
            r#"{{"plan":"{plan}","city":"{city}","balance":{balance},"visits":{visits},"newsletter":true,"language":"en-GB"}}"#
        )?;
    }
    value.truncate(bytes);
    Ok(())
}
