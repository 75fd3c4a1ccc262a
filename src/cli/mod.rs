//! The command line: flags to options, then a call. This is the binary's entry point, not library API.

mod assert;
mod connection;
mod inspect;
mod lab;
mod manual;
mod monitor;
mod output;
mod progress;
mod scan;
mod staged;
#[cfg(test)]
mod tests;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::Result;

/// Observe and verify compacted Kafka topics: did it compact, why not, and what makes it?
#[derive(Debug, Parser)]
#[command(
    name = "cleanpoint",
    version,
    max_term_width = 100,
    after_help = "\
Start here:
  cleanpoint demo                        see what it shows, with no broker
  cleanpoint check -b localhost:9092     check every compacted topic

Exit status: 0 passed; 1 a finding or an assertion failed; 2 could not run, or not read everything."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, Subcommand)]
enum Command {
    #[command(flatten)]
    Inspect(inspect::Command),
    #[command(flatten)]
    Assert(assert::Command),
    #[command(flatten)]
    Monitor(monitor::Command),
    #[command(flatten)]
    Lab(lab::Command),
    #[command(flatten)]
    Manual(manual::Command),
}

/// The exit status. Where two hold, the greater wins.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Status {
    Passed = 0,
    Failed = 1,
    /// Could not run, or could not read everything that was asked for.
    Incomplete = 2,
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    let status = run(Cli::parse()).unwrap_or_else(|error| {
        output::error(&error.to_string());
        Status::Incomplete
    });
    ExitCode::from(status as u8)
}

fn run(cli: Cli) -> Result<Status> {
    match cli.command {
        Command::Inspect(command) => command.run(),
        Command::Assert(command) => command.run(),
        Command::Monitor(command) => command.run(),
        Command::Lab(command) => command.run(),
        Command::Manual(command) => command.run(),
    }
}
