//! Completions and man pages, made from the flags' own definitions.

use std::path::PathBuf;

use clap::{CommandFactory, Subcommand};

use super::Cli;
use crate::Result;
use crate::output::{Status, sink};

#[derive(Debug, Subcommand)]
pub(super) enum Command {
    /// Print the script that completes commands and flags in a shell
    #[command(after_help = "Example:\n  cleanpoint completions bash > cleanpoint.bash")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Write a man page for each command
    #[command(after_help = "Example:\n  cleanpoint man man1")]
    Man {
        /// Where to put them; it is created if need be
        directory: PathBuf,
    },
}

impl Command {
    pub fn run(self) -> Result<Status> {
        match self {
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "cleanpoint", &mut script);
                sink::print(None, &String::from_utf8_lossy(&script))?;
            }
            Self::Man { directory } => std::fs::create_dir_all(&directory)
                .and_then(|()| clap_mangen::generate_to(Cli::command(), &directory))
                .map_err(|cause| sink::output_error(Some(&directory), cause))?,
        }
        Ok(Status::Passed)
    }
}
