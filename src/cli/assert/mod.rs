//! Commands that prove a topic's state, and the one that helps it along.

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
