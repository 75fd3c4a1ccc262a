//! Commands that look at topics and say what they find.

mod check;
mod explain;
mod offsets;
mod rules;
mod tombstones;

use clap::Subcommand;

use super::Status;
use crate::Result;

#[derive(Debug, Subcommand)]
pub(super) enum Command {
    Check(Box<check::Check>),
    Explain(Box<explain::Explain>),
    Tombstones(Box<tombstones::Tombstones>),
    Offsets(Box<offsets::Offsets>),
    #[command(display_order = 90)]
    Rules(rules::Rules),
}

impl Command {
    pub fn run(self) -> Result<Status> {
        match self {
            Self::Check(command) => command.run(),
            Self::Explain(command) => command.run(),
            Self::Tombstones(command) => command.run(),
            Self::Offsets(command) => command.run(),
            Self::Rules(command) => command.run(),
        }
    }
}
