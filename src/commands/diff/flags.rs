use std::path::PathBuf;

use clap::Args;
use enum_map::enum_map;

use super::{NamedTopic, diff, on};
use crate::commands::flags::connection::ConnectionArgs;
use crate::commands::flags::output::OutputArgs;
use crate::commands::flags::reading::{LimitArgs, parse_millis};
use crate::kafka::client::Overrides;
use crate::model::Side;
use crate::observe::CheckOptions;
use crate::observe::mirror::MirrorOptions;
use crate::output::{Status, progress};
use crate::source::{Connection, Metered, Reader};
use crate::{Error, ErrorKind, Millis, Result};

/// Prove that a mirror, a restore or a migration is complete
///
/// It compares the latest value of each key in two topics, while both are written to. A key is behind while the copy
/// may still catch up; missing, unexpected and wrong are for what lag cannot explain. It exits 0 when every key
/// agrees, 1 when one does not, and 2 if it could not read everything.
#[derive(Debug, Args)]
#[command(
    mut_arg("memory_limit", |arg| arg.help("Use a temporary file rather than more memory [default: half of what is available]")),
    mut_arg("schema_registry", |arg| arg.help("The source's Schema Registry [default: schema.registry.url in the client settings]")),
    after_help = "\
Examples:
  cleanpoint diff -b localhost:9092 -t customer-state --to-topic customer-state-v2
  cleanpoint diff -b primary:9092 -t customer-state --wait 2m \\
    --to-bootstrap-server backup:9092 --to-topic primary.customer-state"
)]
pub(crate) struct Diff {
    /// The source topic
    #[arg(short, long, value_name = "TOPIC")]
    topic: String,
    /// How long the copy may take to agree, after the first read [default: 10s, while a key is behind]
    #[arg(long, value_name = "DURATION", value_parser = parse_millis)]
    wait: Option<Millis>,
    /// Compare bytes, even with a Schema Registry for each side
    #[arg(long)]
    exact_bytes: bool,
    #[command(flatten)]
    copy: CopyArgs,
    #[command(flatten)]
    connection: ConnectionArgs,
    #[command(flatten)]
    limits: LimitArgs,
    #[command(flatten)]
    output: OutputArgs,
    /// Show the values that differ
    #[arg(long)]
    show_values: bool,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "The copy")]
struct CopyArgs {
    /// The topic that should hold the same [default: the source's name]
    #[arg(long, value_name = "TOPIC")]
    to_topic: Option<String>,
    /// Its cluster, which gets none of the source's client settings [default: the source's]
    #[arg(long, value_name = "HOST:PORT")]
    to_bootstrap_server: Option<String>,
    /// Its client settings
    #[arg(long, value_name = "FILE")]
    to_command_config: Option<PathBuf>,
    /// One client setting, which beats that file; repeatable
    #[arg(long, value_name = "KEY=VALUE")]
    to_command_property: Vec<String>,
    /// Read it from a broker's data directory
    #[arg(long, value_name = "DIR", conflicts_with = "to_bootstrap_server")]
    to_data_dir: Option<PathBuf>,
    /// Its Schema Registry. With one for each side, decoded keys and values are compared
    #[arg(long, value_name = "URL")]
    to_schema_registry: Option<String>,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "--to-schema-registry decodes only the copy\nGive the source's registry too, with --schema-registry."
)]
struct OneRegistry;

impl Diff {
    pub fn run(self) -> Result<Status> {
        let options = CheckOptions { budget: self.limits.options()?, ..CheckOptions::default() };
        let (source, options) = self.connection.open_for(&options).map_err(on(Side::Source))?;
        if self.copy.to_schema_registry.is_some() && options.registry.is_none() {
            return Err(Error::new(ErrorKind::Input, OneRegistry));
        }
        let (copy, copy_options) =
            self.copy.open(self.connection.connection()?, &source, &options).map_err(on(Side::Copy))?;
        let copy_name = self.copy.to_topic.as_ref().unwrap_or(&self.topic);
        let topics = enum_map! {
            Side::Source => NamedTopic { source: &source, options: &options, name: &self.topic },
            Side::Copy => NamedTopic { source: &copy, options: &copy_options, name: copy_name },
        };
        let Self { wait, exact_bytes, show_values, .. } = self;
        let how = MirrorOptions { wait, exact_bytes, show_values };
        let report = progress::showing(&options.budget.progress, || diff(topics, how))?;
        self.output.publish(&report, None)
    }
}

impl CopyArgs {
    /// Takes the source's connection, and what was opened with it.
    fn open(
        &self,
        of_source: Connection,
        source: &Metered,
        options: &CheckOptions,
    ) -> Result<(Metered, CheckOptions)> {
        let mut own = Connection {
            bootstrap: self.to_bootstrap_server.clone(),
            command_config: self.to_command_config.clone(),
            properties: Overrides::parse(&self.to_command_property)?,
            data_dir: self.to_data_dir.clone(),
            reader: if self.to_data_dir.is_some() { Reader::Auto } else { of_source.reader },
            schema_registry: self.to_schema_registry.clone(),
            timeout: of_source.timeout,
        };
        let has_place = own.bootstrap.is_some() || own.data_dir.is_some();
        if !has_place && own.command_config.is_none() && self.to_command_property.is_empty() {
            let registry = own.registry()?.or_else(|| options.registry.clone());
            return Ok((source.clone(), CheckOptions { registry, ..options.clone() }));
        }
        // Settings that name no brokers are another login to the source's cluster.
        if !has_place && own.config().is_err() {
            own.bootstrap = of_source.config().ok().map(|config| config.bootstrap_list());
        }
        let (copy, registry) = own.open_with_registry()?;
        Ok((options.budget.meter(copy), CheckOptions { registry, ..options.clone() }))
    }
}
