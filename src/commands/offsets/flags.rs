use clap::Args;

use super::offsets;
use super::report::{render, to_json};
use crate::Result;
use crate::commands::Status;
use crate::commands::flags::connection::ConnectionArgs;
use crate::commands::flags::output::ReportArgs;
use crate::commands::flags::reading::CheckArgs;
use crate::output::progress;

/// Decode __consumer_offsets: who fills it, and when each group's commits expire
///
/// It takes Read on that topic, which exists once any group has committed.
#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  cleanpoint offsets -b localhost:9092
  cleanpoint offsets -b localhost:9092 --group billing")]
pub(crate) struct Offsets {
    /// Show only this group, with each of its commits; repeatable
    #[arg(short, long, value_name = "GROUP")]
    group: Vec<String>,
    /// Read only these partitions of __consumer_offsets; repeatable, or with commas between
    #[arg(short, long, value_name = "N", value_delimiter = ',')]
    partition: Vec<i32>,
    #[command(flatten)]
    connection: ConnectionArgs,
    #[command(flatten)]
    diagnosis: CheckArgs,
    #[command(flatten)]
    report: ReportArgs,
    /// List every group and each commit
    #[arg(short, long)]
    verbose: bool,
}

impl Offsets {
    pub fn run(self) -> Result<Status> {
        let options = self.diagnosis.options()?;
        let source = options.scan.meter(self.connection.open()?);
        let report = progress::showing(&options.scan.progress, || {
            offsets(&source, &self.partition, &self.group, &options)
        })?;
        let verbose = self.verbose || !self.group.is_empty();
        self.report.finish("offsets", &report.check, || render(&report, verbose), || to_json(&report))
    }
}
