//! Commands that rest on the reference log.

mod simulate;

use clap::Subcommand;

use super::Status;
use crate::Result;

#[derive(Debug, Subcommand)]
pub(super) enum Command {
    /// With these settings and this traffic, how long does deleted data stay?
    Simulate(Box<simulate::SimulateArgs>),
}

impl Command {
    pub fn run(self) -> Result<Status> {
        match self {
            Self::Simulate(args) => args.run(),
        }
    }
}
