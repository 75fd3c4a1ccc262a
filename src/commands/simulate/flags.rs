//! `cleanpoint simulate`

use std::time::Duration;

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::report::Simulation;
use super::traffic::{self, Measured};
use super::{BROKERS, Scenario, Traffic};
use crate::commands::flags::connection::ConnectionArgs;
use crate::commands::flags::output::OutputArgs;
use crate::commands::simulate;
use crate::model::NotChecked;
use crate::observe::CheckOptions;
use crate::output::Status;
use crate::reference::{Broker, Config};
use crate::source::Source;
use crate::{Error, ErrorKind, Millis, Result, text};

const EXAMPLES: &str = "\
Examples:
  Stock settings under 1,000 records a second:
    cleanpoint simulate --rate 1000 --keys 5000000 --partitions 12
  Does a deleted customer go within 30 days? If not, what would make it?
    cleanpoint simulate --rate 2 --keys 20000000 --idle-hours 10 --max-stale 30d
  A live topic's settings and traffic, with one setting changed:
    cleanpoint simulate -b localhost:9092 -t users -c segment.ms=3600000";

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
    /// Start from this live topic's settings and traffic, in place of the defaults. It is read once
    #[arg(short, long, help_heading = "Settings")]
    topic: Option<String>,
    /// Whose rules and defaults apply [default: the live topic's, or kafka-4.3]
    #[arg(long, value_parser = broker_parser(), help_heading = "Settings")]
    broker: Option<Broker>,
    /// Partitions that share the traffic [default: the live topic's, or 1]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..), help_heading = "Settings")]
    partitions: Option<u32>,

    /// Records a second to the whole topic, outside the idle hours [default: the live topic's, or 100]
    #[arg(long, value_name = "N", help_heading = "Traffic")]
    rate: Option<f64>,
    /// Live keys in the whole topic [default: the live topic's, or 100000]
    #[arg(long, value_name = "N", help_heading = "Traffic")]
    keys: Option<u64>,
    /// What a record takes on disk, after compression [default: the live topic's, or 200B]
    #[arg(long, value_name = "SIZE", value_parser = text::parse_size, help_heading = "Traffic")]
    record_size: Option<u64>,
    /// What a tombstone takes on disk [default: the live topic's, or 50B, or the record size if less]
    #[arg(long, value_name = "SIZE", value_parser = text::parse_size, help_heading = "Traffic")]
    tombstone_size: Option<u64>,
    /// The share of records that delete a key, as 0.01 or 1% [default: the live topic's, or 1%]
    #[arg(long, value_name = "SHARE", value_parser = share, help_heading = "Traffic")]
    deletes: Option<f64>,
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
        let mut measured = Measured::default();
        let (config, partitions, not_checked) = match &self.topic {
            Some(topic) => {
                let read = |source: &dyn Source, options: &CheckOptions| {
                    let mut live = simulate::read_topic(source, topic, self.broker)?;
                    measured = self.measure(source, topic, options, &mut live.not_checked);
                    Ok(live)
                };
                let live = self.connection.read(&CheckOptions::default(), read)?;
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
            traffic: self.traffic(partitions, measured),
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

    fn measure(
        &self,
        source: &dyn Source,
        topic: &str,
        options: &CheckOptions,
        not_checked: &mut Vec<NotChecked>,
    ) -> Measured {
        if self.rate.and(self.keys).and(self.record_size).and(self.deletes).is_some() {
            return Measured::default();
        }
        let measured = traffic::measure(source, topic, options);
        if measured.as_ref().is_ok_and(|measured| measured.rate.or(self.rate).is_none()) {
            let reason = "too few records have a usable timestamp, so 100 a second are assumed; give --rate";
            not_checked.push(NotChecked::new("the rate of writes", reason));
        }
        measured.map_err(|unread| not_checked.push(unread)).unwrap_or_default()
    }

    fn traffic(&self, partitions: u32, measured: Measured) -> Traffic {
        let record_bytes = self.record_size.or(measured.record_bytes).unwrap_or(200);
        let fewest_keys = self.partitions.unwrap_or(partitions).into();
        Traffic {
            rate: self.rate.or(measured.rate).unwrap_or(100.0),
            keys: self.keys.or(measured.keys.map(|keys| keys.max(fewest_keys))).unwrap_or(100_000),
            record_bytes,
            tombstone_bytes: self.tombstone_size.or(measured.tombstone_bytes).unwrap_or(record_bytes.min(50)),
            deletes: self.deletes.or(measured.deletes).unwrap_or(0.01),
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
