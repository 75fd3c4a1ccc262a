//! The command line: flags to options, then a call. This is the binary's entry point, not library API.

mod help;
mod manual;
#[cfg(test)]
mod released_tests;
#[cfg(test)]
mod tests;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::Result;
use crate::commands::{
    agent, check, compact, demo, diff, erase, explain, export, logs, nudge, offsets, probe, rules, simulate,
    tombstones, verify, with_login,
};
use crate::output::{Status, sink};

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
  cleanpoint COMMAND -h                  its main flags, and examples; --help shows every flag

Exit status: 0 passed; 1 a finding or an assertion failed; 2 could not run, or not read everything."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, Subcommand)]
enum Command {
    Check(Box<check::flags::Check>),
    Explain(Box<explain::flags::Explain>),
    Tombstones(Box<tombstones::flags::Tombstones>),
    Offsets(Box<offsets::flags::Offsets>),
    Rules(rules::flags::Rules),
    Verify(Box<verify::flags::Verify>),
    Diff(Box<diff::flags::Diff>),
    Export(Box<export::flags::Export>),
    Nudge(Box<nudge::flags::Nudge>),
    Compact(Box<compact::flags::Compact>),
    Erase(Box<erase::flags::Erase>),
    /// Say what the cleaner did and where it gave up, from a broker's log
    Logs(logs::flags::LogsArgs),
    Agent(agent::AgentArgs),
    /// Run the real commands on a simulated cluster
    Demo(demo::flags::DemoArgs),
    /// Test whether a cluster compacts correctly, and how fast, on a scratch topic
    Probe(Box<probe::flags::ProbeArgs>),
    /// Work out how long deleted data stays, for given settings and traffic
    Simulate(Box<simulate::flags::SimulateArgs>),
    WithLogin(Box<with_login::flags::WithLogin>),
    #[command(flatten)]
    Manual(manual::Command),
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    let cli = Cli::from_arg_matches(&command().get_matches()).unwrap_or_else(|error| error.exit());
    let status = run(cli).unwrap_or_else(|error| {
        sink::error(&error.to_string());
        Status::Incomplete
    });
    ExitCode::from(status as u8)
}

fn command() -> clap::Command {
    help::arrange(Cli::command())
}

fn run(cli: Cli) -> Result<Status> {
    match cli.command {
        Command::Check(command) => command.run(),
        Command::Explain(command) => command.run(),
        Command::Tombstones(command) => command.run(),
        Command::Offsets(command) => command.run(),
        Command::Rules(command) => command.run(),
        Command::Verify(command) => command.run(),
        Command::Diff(command) => command.run(),
        Command::Export(command) => command.run(),
        Command::Nudge(command) => command.run(),
        Command::Compact(command) => command.run(),
        Command::Erase(command) => command.run(),
        Command::Logs(command) => command.run(),
        Command::Agent(command) => command.run(),
        Command::Demo(command) => command.run(),
        Command::Probe(command) => command.run(),
        Command::Simulate(command) => command.run(),
        Command::WithLogin(command) => command.run(),
        Command::Manual(command) => command.run(),
    }
}
