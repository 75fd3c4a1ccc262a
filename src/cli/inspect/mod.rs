//! Commands that look at topics and say what they find.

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
