use clap::Args;

use super::report::{render, to_json};
use super::tombstones;
use crate::Result;
use crate::commands::Status;
use crate::commands::flags::connection::ConnectionArgs;
use crate::commands::flags::output::ReportArgs;
use crate::commands::flags::reading::{CheckArgs, SelectionArgs};
use crate::output::progress;

/// Show where each delete stands against delete.retention.ms, and who is about to miss one
///
/// A tombstone's time starts with the first pass that keeps it, and it takes another pass to drop it. Seeing
/// consumer groups takes Describe on each.
#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  cleanpoint tombstones -b localhost:9092 -t customer-state
  cleanpoint tombstones -b localhost:9092 -t customer-state --fail-on warning --format json")]
pub(crate) struct Tombstones {
    #[command(flatten)]
    connection: ConnectionArgs,
    #[command(flatten)]
    selection: SelectionArgs,
    #[command(flatten)]
    diagnosis: CheckArgs,
    #[command(flatten)]
    report: ReportArgs,
    /// How many of each topic's oldest tombstones to list
    #[arg(long, value_name = "N", default_value_t = 5)]
    oldest: u16,
}

impl Tombstones {
    pub fn run(self) -> Result<Status> {
        let options = self.diagnosis.options()?;
        let (source, selection) = (options.scan.meter(self.connection.open()?), self.selection.selection());
        let report = progress::showing(&options.scan.progress, || {
            tombstones(&source, &selection, &options, self.oldest.into())
        })?;
        self.report.finish("tombstones", &report.check, || render(&report), || to_json(&report))
    }
}
