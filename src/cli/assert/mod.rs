//! Commands that prove a topic's state, and the one that helps it along.

mod export;
mod nudge;
mod verify;

use clap::Subcommand;

pub(super) use self::nudge::MarkerArgs;
pub(super) use self::verify::FileArgs;
use super::Status;
use crate::Result;

#[derive(Debug, Subcommand)]
pub(super) enum Command {
    Verify(Box<verify::Verify>),
    Export(Box<export::Export>),
    Nudge(Box<nudge::Nudge>),
}

impl Command {
    pub fn run(self) -> Result<Status> {
        match self {
            Self::Verify(command) => command.run(),
            Self::Export(command) => command.run(),
            Self::Nudge(command) => command.run(),
        }
    }
}
