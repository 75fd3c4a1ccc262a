use clap::Args;

use crate::Result;
use crate::cli::connection::ConnectionArgs;
use crate::cli::output::ReportArgs;
use crate::cli::scan::CheckArgs;
use crate::cli::{Status, progress};
use crate::report::offsets::{render, to_json};
use crate::run::offsets::offsets;

/// Decode __consumer_offsets: who fills it, and when each group's commits expire
///
/// It takes Read on that topic, which exists once any group has committed.
#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  cleanpoint offsets -b localhost:9092
  cleanpoint offsets -b localhost:9092 --group billing")]
pub(in crate::cli) struct Offsets {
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
        let source = self.connection.open()?;
        let report = progress::showing(&options.scan.progress, || {
            offsets(&*source, &self.partition, &self.group, &options)
        })?;
        let verbose = self.verbose || !self.group.is_empty();
        self.report.finish("offsets", &report.check, || render(&report, verbose), || to_json(&report))
    }
}
