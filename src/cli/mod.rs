//! The command line: flags to options, then a call. This is the binary's entry point, not library API.

mod manual;
#[cfg(test)]
mod released_tests;
#[cfg(test)]
mod tests;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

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
    #[command(display_order = 90)]
    Rules(rules::flags::Rules),
    Verify(Box<verify::flags::Verify>),
    Diff(Box<diff::flags::Diff>),
    Export(Box<export::flags::Export>),
    Nudge(Box<nudge::flags::Nudge>),
    Compact(Box<compact::flags::Compact>),
    Erase(Box<erase::flags::Erase>),
    /// What the cleaner did to each partition, from the broker's log
    Logs(logs::flags::LogsArgs),
    Agent(agent::AgentArgs),
    /// What does this look like? Runs the real checks on a simulated cluster, with no broker
    Demo(demo::flags::DemoArgs),
    /// Does this cluster compact correctly, and how fast? Uses a scratch topic
    Probe(Box<probe::flags::ProbeArgs>),
    /// With these settings and this traffic, how long does deleted data stay?
    Simulate(Box<simulate::flags::SimulateArgs>),
    #[command(display_order = 91)]
    WithLogin(Box<with_login::flags::WithLogin>),
    #[command(flatten)]
    Manual(manual::Command),
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    let status = run(Cli::parse()).unwrap_or_else(|error| {
        sink::error(&error.to_string());
        Status::Incomplete
    });
    ExitCode::from(status as u8)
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
