use clap::{ArgGroup, Args};

use super::report::Nudged;
use crate::Result;
use crate::commands::flags::connection::ConnectionArgs;
use crate::commands::flags::output::OutputArgs;
use crate::commands::flags::reading::{LimitArgs, Replicas, SelectionArgs, parse_setting};
use crate::nudge::{DEFAULT_TRANSACTIONAL_ID, NudgeOptions, nudge};
use crate::observe::CheckOptions;
use crate::output::Status;

/// Roll idle segments so that they can be compacted, without writing a record
///
/// Kafka closes a segment only when something is appended. This appends the marker of an empty transaction, and
/// only where a roll is due and a pass can follow. It changes no setting: it prints the change that is needed.
/// It needs Write on the topic and on the transactional id, and exits 2 where a marker is refused or does not land.
#[derive(Debug, Args)]
#[command(group(ArgGroup::new("which").args(["topic", "include"]).multiple(true).required(true)), after_help = "\
Examples:
  cleanpoint nudge -b localhost:9092 -t customer-state --dry-run
  cleanpoint nudge -b localhost:9092 -t customer-state
  cleanpoint nudge -b localhost:9092 -t __consumer_offsets -p 12")]
pub(crate) struct Nudge {
    /// Say what would be done, and write nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    marker: MarkerArgs,
    /// Whose segments to go by [default: leader]
    #[arg(long, value_enum, value_name = "WHICH")]
    replicas: Option<Replicas>,
    /// A topic or broker setting to assume where it cannot be read; repeatable
    #[arg(long, value_name = "KEY=VALUE", value_parser = parse_setting)]
    assume_config: Vec<(String, String)>,
    #[command(flatten)]
    connection: ConnectionArgs,
    #[command(flatten)]
    selection: SelectionArgs,
    #[command(flatten)]
    limits: LimitArgs,
    #[command(flatten)]
    output: OutputArgs,
}

#[derive(Debug, Args)]
pub(crate) struct MarkerArgs {
    /// Nudge even where the policy includes delete, records have no key, or they carry old event time
    #[arg(long)]
    force: bool,
    /// The id of the empty transaction; keep it the same from run to run, and apart from any application's
    #[arg(long, value_name = "ID", default_value = DEFAULT_TRANSACTIONAL_ID, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    transactional_id: String,
}

impl MarkerArgs {
    pub fn options(&self, dry_run: bool) -> NudgeOptions {
        NudgeOptions { force: self.force, dry_run, transactional_id: self.transactional_id.clone() }
    }
}

impl Nudge {
    pub fn run(self) -> Result<Status> {
        let check = CheckOptions {
            all_replicas: self.replicas == Some(Replicas::All),
            assume: self.assume_config.into_iter().collect(),
            budget: self.limits.options()?,
            ..CheckOptions::default()
        };
        let (selection, options) = (self.selection.selection(), self.marker.options(self.dry_run));
        let topics =
            self.connection.read(&check, |source, check| nudge(source, &selection, check, &options))?;
        self.output.publish(&Nudged { topics, dry_run: self.dry_run }, None)
    }
}
