use clap::Args;

use super::{OffsetsReport, offsets};
use crate::Result;
use crate::commands::flags::DiagnosisArgs;
use crate::output::Status;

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
    diagnosis: DiagnosisArgs,
    /// List every group and each commit
    #[arg(short, long)]
    verbose: bool,
}

impl Offsets {
    pub fn run(self) -> Result<Status> {
        let verbose = self.verbose || !self.group.is_empty();
        self.diagnosis.run(|source, options| {
            Ok(OffsetsReport { verbose, ..offsets(source, &self.partition, &self.group, options)? })
        })
    }
}
