use clap::Args;

use crate::Result;
use crate::commands::flags::DiagnosisArgs;
use crate::commands::flags::reading::SelectionArgs;
use crate::observe::check;
use crate::output::Status;
use crate::output::check::{CheckReport, Listing};

/// Say what is wrong, where the bytes go, and what keeps old values readable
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
    selection: SelectionArgs,
    #[command(flatten)]
    diagnosis: DiagnosisArgs,
    /// Show every topic and partition in full
    #[arg(short, long)]
    verbose: bool,
    #[command(flatten)]
    listing: Listing,
}

impl Check {
    pub fn run(self) -> Result<Status> {
        self.diagnosis.run(|source, options| {
            Ok(CheckReport::new(
                check(source, &self.selection.selection(), options)?,
                self.verbose,
                self.listing,
            ))
        })
    }
}
