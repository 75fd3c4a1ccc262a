use clap::{ArgGroup, Args};

use crate::Result;
use crate::commands::flags::connection::ConnectionArgs;
use crate::commands::flags::output::{self, Format, OutputArgs};
use crate::commands::flags::reading::{LimitArgs, Replicas, SelectionArgs, parse_setting};
use crate::commands::{Status, nudge};
use crate::diagnose::nudge::Guard;
use crate::nudge::{DEFAULT_TRANSACTIONAL_ID, NudgeOptions, NudgeReport, nudge};
use crate::observe::CheckOptions;
use crate::output::progress;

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
            scan: self.limits.options()?,
            ..CheckOptions::default()
        };
        let (source, options) =
            (check.scan.meter(self.connection.open()?), self.marker.options(self.dry_run));
        let reports = progress::showing(&check.scan.progress, || {
            nudge(&source, &self.selection.selection(), &check, &options)
        })?;
        self.output.print(&match self.output.format {
            Format::Table => nudge::report::terminal(&reports),
            Format::Json => nudge::report::json(&reports, self.dry_run),
            Format::Junit => nudge::report::junit(&reports),
        })?;
        let complaints: Vec<_> = reports.iter().filter_map(complaint).collect();
        complaints.iter().for_each(|complaint| output::error(complaint));
        Ok(if complaints.is_empty() { Status::Passed } else { Status::Incomplete })
    }
}

fn complaint(report: &NudgeReport) -> Option<String> {
    let topic = &report.topic;
    if let Some(reason) = report.failure() {
        return Some(format!("could not nudge topic {topic}: {reason}"));
    }
    if let Some(unread) = report.unread.first() {
        return Some(format!("could not read all of topic {topic}: {}", unread.reason));
    }
    report.refusal().map(|risks| match risks.guard() {
        Some(Guard::Refuse) => format!("topic {topic} cannot be nudged now\n{}", risks.refusal("--force")),
        _ => format!("a nudge of topic {topic} takes --force\n{risks}"),
    })
}
