use clap::{ArgGroup, Args};

use super::report::Restored;
use super::{compact, restore};
use crate::Result;
use crate::commands::flags::cure::CureArgs;
use crate::commands::flags::output::OutputArgs;
use crate::commands::flags::reading::SelectionArgs;
use crate::diagnose::Keys;
use crate::output::Status;

/// Compact a topic now, whatever its settings, and put them back
///
/// It prints a plan, and writes only with --execute. Then it closes the active segments, waits for the pass on every
/// replica and reports the bytes freed. It exits 0 when that is seen, 1 if not within --wait, and 2 if it is refused.
/// It needs Read, Write, DescribeConfigs and AlterConfigs on the topic, and Write on the transactional id.
#[derive(Debug, Args)]
#[command(group(ArgGroup::new("which").args(["topic", "include"]).multiple(true).required(true)), after_help = "\
Examples:
  cleanpoint compact -b localhost:9092 -t customer-state
  cleanpoint compact -b localhost:9092 -t customer-state --execute
  cleanpoint compact -b localhost:9092 -t customer-state --restore")]
pub(crate) struct Compact {
    /// Only put back the settings that a killed run has left. It needs no --execute
    #[arg(long)]
    restore: bool,
    #[command(flatten)]
    cure: CureArgs,
    #[command(flatten)]
    selection: SelectionArgs,
    #[command(flatten)]
    output: OutputArgs,
}

impl Compact {
    pub fn run(self) -> Result<Status> {
        let selection = self.selection.selection();
        if self.restore {
            let lines = self.cure.run(Keys::Hidden, |run, check| restore(run, &selection, check))?;
            return self.output.publish(&Restored(lines), None);
        }
        let report =
            self.cure.run(Keys::Hidden, |run, check| compact(run, &selection, check, self.cure.execute))?;
        self.output.publish(&report, None)
    }
}
