//! The flags that several commands share.

pub(crate) mod connection;
pub(crate) mod cure;
pub(crate) mod matching;
pub(crate) mod output;
pub(crate) mod reading;

use clap::Args;

use self::connection::ConnectionArgs;
use self::output::{FailOn, OutputArgs};
use self::reading::CheckArgs;
use crate::Result;
use crate::observe::CheckOptions;
use crate::output::{Report, Status};
use crate::source::Source;

/// For the commands that diagnose topics, and fail on a finding.
#[derive(Debug, Args)]
pub(crate) struct DiagnosisArgs {
    #[command(flatten)]
    connection: ConnectionArgs,
    #[command(flatten)]
    check: CheckArgs,
    #[command(flatten)]
    output: OutputArgs,
    /// Exit 1 on a finding of this severity or worse
    #[arg(long, value_enum, value_name = "SEVERITY", default_value_t = FailOn::Error)]
    fail_on: FailOn,
}

impl DiagnosisArgs {
    pub fn run<R: Report>(
        &self,
        steps: impl FnOnce(&dyn Source, &CheckOptions) -> Result<R>,
    ) -> Result<Status> {
        let options = self.check.options()?;
        let report = self.connection.read(&options, steps)?;
        self.output.publish(&report, Some(self.fail_on))
    }
}
