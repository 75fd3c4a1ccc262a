//! Where results go, and which findings fail a command.

use std::path::PathBuf;

use clap::{Args, ValueEnum};

use crate::Result;
use crate::model::Severity;
use crate::output::{Format, Report, Status};

#[derive(Debug, Args)]
#[command(next_help_heading = "Output")]
pub(crate) struct OutputArgs {
    /// How to write the result
    #[arg(long, value_enum, default_value_t = Format::Table)]
    pub format: Format,
    /// Write the result to FILE, whole or not at all
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
}

impl OutputArgs {
    pub fn publish(&self, report: &impl Report, fail_on: Option<FailOn>) -> Result<Status> {
        report.publish(self.format, self.output.as_deref(), fail_on.map(FailOn::severity))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum FailOn {
    Warning,
    Error,
}

impl FailOn {
    pub fn severity(self) -> Severity {
        match self {
            Self::Warning => Severity::Warning,
            Self::Error => Severity::Error,
        }
    }
}
