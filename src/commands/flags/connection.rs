//! The flags that say where the data is, and how to log in.

use std::path::PathBuf;

use std::time::Duration;

use clap::Args;

use crate::kafka::client::Overrides;
use crate::observe::CheckOptions;
use crate::output::progress;
use crate::source::{Connection, Metered, Reader, Source};
use crate::{Result, text};

#[derive(Debug, Clone, Args)]
#[command(next_help_heading = "Connection")]
pub(crate) struct ConnectionArgs {
    /// Brokers to start from, with commas between [env: CLEANPOINT_BOOTSTRAP_SERVER]
    #[arg(short, long, value_name = "HOST:PORT")]
    pub bootstrap_server: Option<String>,
    /// Client settings: a Java client.properties, or a kcat or librdkafka file
    #[arg(short = 'F', long, value_name = "FILE", env = "CLEANPOINT_COMMAND_CONFIG")]
    pub command_config: Option<PathBuf>,
    /// One client setting, which beats the file; repeatable
    #[arg(short = 'X', long = "command-property", value_name = "KEY=VALUE")]
    pub properties: Vec<String>,
    /// Read a broker's data directory, or a copy of one partition, in place of a cluster
    #[arg(long, value_name = "DIR")]
    pub data_dir: Option<PathBuf>,
    /// The Schema Registry that decodes keys [default: schema.registry.url in the client settings]
    #[arg(long, value_name = "URL")]
    pub schema_registry: Option<String>,
    /// Which client reads the cluster
    #[arg(long, value_enum, default_value_t = Reader::Auto)]
    pub reader: Reader,
    /// How long a broker may leave a request unanswered, retries included [default: 15s]
    #[arg(long, value_name = "DURATION", value_parser = text::parse_duration)]
    pub timeout: Option<Duration>,
}

impl ConnectionArgs {
    /// Runs `work` on the source, within the rate limit and with its progress shown.
    pub fn read<T>(
        &self,
        options: &CheckOptions,
        work: impl FnOnce(&dyn Source, &CheckOptions) -> Result<T>,
    ) -> Result<T> {
        let (source, options) = self.open_for(options)?;
        progress::showing(&options.budget.progress, || work(&source, &options))
    }

    /// The source within the rate limit, and the options with the registry.
    pub fn open_for(&self, options: &CheckOptions) -> Result<(Metered, CheckOptions)> {
        let (source, registry) = self.connection()?.open_with_registry()?;
        Ok((options.budget.meter(source), CheckOptions { registry, ..options.clone() }))
    }

    pub fn connection(&self) -> Result<Connection> {
        // Read here rather than by clap, so that it does not stand in the way of --data-dir.
        let inherited = || {
            std::env::var("CLEANPOINT_BOOTSTRAP_SERVER")
                .ok()
                .filter(|list| !list.is_empty() && self.data_dir.is_none())
        };
        Ok(Connection {
            bootstrap: self.bootstrap_server.clone().or_else(inherited),
            command_config: self.command_config.clone(),
            // Parsed here, because clap would repeat a malformed password in its error.
            properties: Overrides::parse(&self.properties)?,
            data_dir: self.data_dir.clone(),
            reader: self.reader,
            schema_registry: self.schema_registry.clone(),
            timeout: self.timeout,
        })
    }
}
