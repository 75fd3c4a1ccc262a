//! Commands that watch the cleaner over time.

pub(super) mod agent;
mod logs;

use clap::Subcommand;

use super::Status;
use crate::Result;

#[derive(Debug, Subcommand)]
pub(super) enum Command {
    /// What the cleaner did to each partition, from the broker's log
    Logs(logs::LogsArgs),
    Agent(agent::AgentArgs),
}

impl Command {
    pub fn run(self) -> Result<Status> {
        match self {
            Self::Logs(args) => args.run(),
            Self::Agent(args) => args.run(),
        }
    }
}
