//! Commands that rest on the reference log.

use clap::Subcommand;

use super::Status;
use crate::Result;

#[derive(Debug, Subcommand)]
pub(super) enum Command {}

impl Command {
    pub fn run(self) -> Result<Status> {
        match self {}
    }
}
