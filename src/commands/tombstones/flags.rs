use clap::Args;

use super::tombstones;
use crate::Result;
use crate::commands::flags::DiagnosisArgs;
use crate::commands::flags::reading::SelectionArgs;
use crate::output::Status;

/// Show when tombstones expire, and which consumers are about to miss one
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
    selection: SelectionArgs,
    #[command(flatten)]
    diagnosis: DiagnosisArgs,
    /// How many of each topic's oldest tombstones to list
    #[arg(long, value_name = "N", default_value_t = 5)]
    oldest: u16,
}

impl Tombstones {
    pub fn run(self) -> Result<Status> {
        self.diagnosis.run(|source, options| {
            tombstones(source, &self.selection.selection(), options, self.oldest.into())
        })
    }
}
