//! `cleanpoint simulate`

use std::time::Duration;

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::report::Simulation;
use super::{BROKERS, Scenario, Traffic};
use crate::commands::flags::connection::ConnectionArgs;
use crate::commands::flags::output::OutputArgs;
use crate::commands::simulate;
use crate::output::Status;
use crate::reference::{Broker, Config};
use crate::{Error, ErrorKind, Millis, Result, text};

const EXAMPLES: &str = "\
Examples:
  Stock settings under 1,000 records a second:
    cleanpoint simulate --rate 1000 --keys 5000000 --partitions 12
  Does a deleted customer go within 30 days? If not, what would make it?
    cleanpoint simulate --rate 2 --keys 20000000 --idle-hours 10 --max-stale 30d
  A live topic's settings, with one of them changed:
    cleanpoint simulate -b localhost:9092 -t users --rate 50 -c segment.ms=3600000";

#[derive(Debug, Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct SimulateArgs {
    /// Fail if a replaced or deleted value stays longer than this, and propose settings
    #[arg(long, value_name = "DURATION", value_parser = text::parse_duration)]
    max_stale: Option<Duration>,
    /// How much time to simulate
    #[arg(long, value_name = "DURATION", default_value = "365d", value_parser = text::parse_duration)]
    duration: Duration,

    /// A topic or cleaner setting, by the broker's name for it; repeatable
    #[arg(short, long, value_name = "KEY=VALUE", value_parser = crate::commands::flags::reading::any_setting, help_heading = "Settings")]
    config: Vec<(String, String)>,
    /// Start from this live topic's settings, in place of the defaults
    #[arg(short, long, help_heading = "Settings")]
    topic: Option<String>,
    /// Whose rules and defaults apply [default: the live topic's, or kafka-4.3]
    #[arg(long, value_parser = broker_parser(), help_heading = "Settings")]
    broker: Option<Broker>,
    /// Partitions that share the traffic [default: the live topic's, or 1]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..), help_heading = "Settings")]
    partitions: Option<u32>,

    /// Records a second to the whole topic, outside the idle hours
    #[arg(long, value_name = "N", default_value_t = 100.0, help_heading = "Traffic")]
    rate: f64,
    /// Live keys in the whole topic
    #[arg(long, value_name = "N", default_value_t = 100_000, help_heading = "Traffic")]
    keys: u64,
    /// What a record takes on disk, after compression
    #[arg(long, value_name = "SIZE", default_value = "200B", value_parser = text::parse_size, help_heading = "Traffic")]
    record_size: u64,
    /// What a tombstone takes on disk [default: 50B, or the record size if less]
    #[arg(long, value_name = "SIZE", value_parser = text::parse_size, help_heading = "Traffic")]
    tombstone_size: Option<u64>,
    /// The share of records that delete a key, as 0.01 or 1%
    #[arg(long, value_name = "SHARE", default_value = "1%", value_parser = share, help_heading = "Traffic")]
    deletes: f64,
    /// Hours a day in which nothing is written
    #[arg(long, value_name = "HOURS", default_value_t = 0.0, help_heading = "Traffic")]
    idle_hours: f64,

    #[command(flatten)]
    connection: ConnectionArgs,
    #[command(flatten)]
    output: OutputArgs,
}

#[derive(Debug, thiserror::Error)]
#[error("--bootstrap-server is for reading a topic's settings; name one with --topic")]
struct NoTopic;

impl SimulateArgs {
    pub fn run(self) -> Result<Status> {
        let (config, partitions, not_checked) = match &self.topic {
            Some(topic) => {
                let live = simulate::read_topic(&*self.connection.open()?, topic, self.broker)?;
                (live.config, live.partitions, live.not_checked)
            }
            // Only the flag counts: an address in the environment is meant for other commands.
            None if self.connection.bootstrap_server.is_some() => {
                return Err(Error::new(ErrorKind::Input, NoTopic));
            }
            None => (Config::new(self.broker.unwrap_or(Broker::Kafka4_3)), 1, Vec::new()),
        };
        let scenario = Scenario {
            config: config.with_all(&self.config)?,
            traffic: self.traffic(partitions),
            duration: text::millis(self.duration),
        };
        let outcome = simulate::simulate(&scenario)?;
        let limit = self.max_stale.map(text::millis);
        let verdict = limit.map(|limit| simulate::judge(&scenario, &outcome, limit)).transpose()?;
        let simulation = Simulation {
            topic: self.topic.as_deref(),
            scenario: &scenario,
            outcome: &outcome,
            verdict: verdict.as_ref(),
            not_checked: &not_checked,
        };
        self.output.publish(&simulation, None)
    }

    fn traffic(&self, partitions: u32) -> Traffic {
        Traffic {
            rate: self.rate,
            keys: self.keys,
            record_bytes: self.record_size,
            tombstone_bytes: self.tombstone_size.unwrap_or(self.record_size.min(50)),
            deletes: self.deletes,
            idle: if self.idle_hours.is_nan() { -1 } else { (self.idle_hours * 3_600_000.0) as Millis },
            partitions: self.partitions.unwrap_or(partitions),
        }
    }
}

fn broker_parser() -> impl TypedValueParser<Value = Broker> {
    let named = |name: String| BROKERS.into_iter().find(|(known, _)| *known == name).ok_or("no such broker");
    PossibleValuesParser::new(BROKERS.map(|(name, _)| name)).try_map(named).map(|(_, broker)| broker)
}

fn share(text: &str) -> Result<f64, &'static str> {
    let (number, whole) = text.strip_suffix('%').map_or((text, 1.0), |number| (number, 100.0));
    number.trim().parse().map(|number: f64| number / whole).map_err(|_| "write a share such as 0.01 or 1%")
}
