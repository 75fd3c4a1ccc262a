//! `cleanpoint agent`

mod file;
mod layers;

use std::net::{SocketAddr, ToSocketAddrs};
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Args;
use regex::Regex;
use tracing::Level;

pub(crate) use self::layers::AgentArgs;
use super::flags::connection::ConnectionArgs;
use super::flags::reading::{CheckArgs, Replicas, SelectionArgs};
use crate::agent::{self, Config, Series, Shard};
use crate::input::cleaner_log::Zone;
use crate::model::{Loss, LossKind};
use crate::observe::Selection;
use crate::output::check::Listing;
use crate::output::{Status, sink};
use crate::{Error, ErrorKind, Result, text};

const SHORTEST_INTERVAL: Duration = Duration::from_millis(100);

/// Watch topics over time, and serve Prometheus metrics, JSON and a status page
///
/// It finds compacted topics as they come and go, follows what is written, and after each pass checks that no key
/// was lost. The routes are /, /metrics, /api/v1/report, /healthz and /ready. Each flag is also a CLEANPOINT_ variable and a
/// key of the --config file; a flag beats a variable, which beats the file.
#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  cleanpoint agent -b localhost:9092                        then open http://127.0.0.1:9746
  cleanpoint agent -b localhost:9092 --state-dir /var/lib/cleanpoint --max-stale 30d
  cleanpoint agent --config agent.toml --listen 0.0.0.0:9746 --shard 0/3")]
struct Flags {
    /// A TOML file of these flags, which can also give each topic its own deadline, expectations and nudging
    #[arg(short, long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Keep figures, findings and timers here, so that a restart fetches only what is new
    #[arg(long, value_name = "DIR")]
    state_dir: Option<PathBuf>,
    /// Accept a topic's lost and resurrected keys, and exit. The agent that uses --state-dir clears them in its next round
    #[arg(long, value_name = "TOPIC")]
    acknowledge: Option<String>,
    /// Where to serve. The routes have no login
    #[arg(long, value_name = "HOST:PORT", default_value_t = agent::DEFAULT_LISTEN, value_parser = parse_listen)]
    listen: SocketAddr,
    /// How often to look for changes
    #[arg(long, value_name = "DURATION", default_value = "1m", value_parser = parse_interval)]
    interval: Duration,
    /// Watch one share of the topics: three agents are 0/3, 1/3 and 2/3
    #[arg(long, value_name = "I/N", default_value_t = Shard::WHOLE)]
    shard: Shard,
    /// Give each partition its own series, or sum them by topic
    #[arg(long, value_enum, value_name = "WHAT", default_value_t = Series::Partition)]
    series_by: Series,
    /// Show sample keys on the page and in the JSON. Metrics never hold one
    #[arg(long)]
    show_keys: bool,
    /// The least important lines to log: error, warn, info or debug
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    log_level: Level,
    #[command(flatten)]
    connection: ConnectionArgs,
    #[command(flatten)]
    selection: SelectionArgs,
    /// Watch every topic but Kafka's own, whatever its policy
    #[arg(long, help_heading = "Topics")]
    all_topics: bool,
    #[command(flatten)]
    diagnosis: CheckArgs,
    #[command(flatten)]
    listing: Listing,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum FlagError {
    #[error("write an address and a port, such as 127.0.0.1:9746, or 0.0.0.0:9746 for every interface")]
    Listen,
    #[error(transparent)]
    Duration(#[from] text::QuantityError),
    #[error("give 100ms or more")]
    ShortInterval,
    #[error(
        "the agent watches a cluster, and cannot follow --data-dir\nGive -b, or run `cleanpoint check --data-dir`."
    )]
    DataDir,
    #[error(
        "--acknowledge needs the agent's --state-dir\nAn agent that has none forgets its findings when it restarts."
    )]
    NoStateDir,
}

impl AgentArgs {
    pub fn run(self) -> Result<Status> {
        let (mut flags, file::Tables { topics, patterns }) = self.resolve()?;
        if let Some(topic) = &flags.acknowledge {
            return acknowledge(flags.state_dir.as_deref(), topic);
        }
        let connection = flags.connection.connection()?;
        if connection.data_dir.is_some() {
            return Err(Error::new(ErrorKind::Input, FlagError::DataDir));
        }
        connection.config()?;

        let mut selection = Selection { any_policy: flags.all_topics, ..flags.selection.selection() };
        // A topic with settings of its own is watched beside the others, not in their place.
        if selection.topics.is_empty() && selection.include.is_empty() {
            selection.include.extend(Regex::new(""));
        }
        selection.topics.extend(topics.keys().cloned());
        // They are followed, and may be silent so far, so the options must not read them.
        let cleaner_logs = std::mem::take(&mut flags.diagnosis.cleaner_log);
        let mut check = flags.diagnosis.options()?;
        check.registry = connection.registry()?;
        check.budget.bytes_per_second.get_or_insert(agent::DEFAULT_RATE);
        let config = Config {
            listen: flags.listen,
            interval: flags.interval,
            selection,
            check,
            leaders_only: flags.diagnosis.replicas == Some(Replicas::Leader),
            topics,
            patterns,
            state_dir: flags.state_dir,
            shard: flags.shard,
            series: flags.series_by,
            show_keys: flags.show_keys,
            listing: flags.listing,
            cleaner_logs,
            log_zone: flags.diagnosis.timezone.unwrap_or_else(Zone::local),
        };
        start_logging(flags.log_level);
        agent::run(config, move || connection.open())?;
        Ok(Status::Passed)
    }
}

fn acknowledge(state_dir: Option<&Path>, topic: &str) -> Result<Status> {
    let state_dir = state_dir.ok_or_else(|| Error::new(ErrorKind::Input, FlagError::NoStateDir))?;
    let line = |loss: &Loss| {
        let what = if loss.kind == LossKind::Value { "lost key" } else { "resurrected key" };
        format!(
            "Acknowledged {} in partition {} of {}.\n",
            text::count(loss.keys, what),
            loss.partition,
            text::printable(topic)
        )
    };
    let lines: String = agent::acknowledge(state_dir, topic)?.iter().map(line).collect();
    sink::print(None, &format!("{lines}The agent clears the finding in its next round.\n"))?;
    Ok(Status::Passed)
}

pub(crate) fn start_logging(level: Level) {
    let colours = anstream::AutoStream::choice(&std::io::stderr()) != anstream::ColorChoice::Never;
    let logger = tracing_subscriber::fmt().with_writer(std::io::stderr).with_ansi(colours).with_target(false);
    logger.log_internal_errors(false).with_max_level(level).init();
}

/// `:9746` is every interface, as it is for other exporters.
pub(crate) fn parse_listen(address: &str) -> Result<SocketAddr, FlagError> {
    let address = if address.starts_with(':') { format!("0.0.0.0{address}") } else { address.to_owned() };
    let addresses = address.to_socket_addrs().map_err(|_| FlagError::Listen)?;
    addresses.min_by_key(SocketAddr::is_ipv6).ok_or(FlagError::Listen)
}

fn parse_interval(span: &str) -> Result<Duration, FlagError> {
    Some(text::parse_duration(span)?)
        .filter(|span| *span >= SHORTEST_INTERVAL)
        .ok_or(FlagError::ShortInterval)
}
