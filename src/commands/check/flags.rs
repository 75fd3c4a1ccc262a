use clap::Args;

use crate::Result;
use crate::commands::Status;
use crate::commands::flags::connection::ConnectionArgs;
use crate::commands::flags::output::ReportArgs;
use crate::commands::flags::reading::{CheckArgs, SelectionArgs};
use crate::observe::check;
use crate::output::check::json::CheckJson;
use crate::output::check::terminal;
use crate::output::progress;

/// Say whether anything is wrong, and what keeps each old value readable
///
/// Without -t it reads every compacted topic, and each that by its name should be. It only reads, and joins no
/// group. It exits 1 on a finding at or above --fail-on, and 2 if it could not read everything.
#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  cleanpoint check -b localhost:9092
  cleanpoint check -b localhost:9092 -t customer-state --replicas all --deep
  cleanpoint check -b localhost:9092 --include 'customer.*' --max-stale 30d --format json")]
pub(crate) struct Check {
    #[command(flatten)]
    connection: ConnectionArgs,
    #[command(flatten)]
    selection: SelectionArgs,
    #[command(flatten)]
    diagnosis: CheckArgs,
    #[command(flatten)]
    report: ReportArgs,
    /// Show every topic and partition in full
    #[arg(short, long)]
    verbose: bool,
}

impl Check {
    pub fn run(self) -> Result<Status> {
        let options = self.diagnosis.options()?;
        let source = options.scan.meter(self.connection.open()?);
        let report = progress::showing(&options.scan.progress, || {
            check(&source, &self.selection.selection(), &options)
        })?;
        self.report.finish(
            "check",
            &report,
            || terminal::render(&report, self.verbose),
            || CheckJson::new("check", &report),
        )
    }
}
