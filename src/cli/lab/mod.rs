//! Commands that rest on the reference log.

mod demo;
mod probe;
mod simulate;

use clap::Subcommand;

use super::Status;
use crate::Result;

#[derive(Debug, Subcommand)]
pub(super) enum Command {
    /// What does this look like? Runs the real checks on a simulated cluster, with no broker
    Demo(demo::DemoArgs),
    /// Does this cluster compact correctly, and how fast? Uses a scratch topic
    Probe(Box<probe::ProbeArgs>),
    /// With these settings and this traffic, how long does deleted data stay?
    Simulate(Box<simulate::SimulateArgs>),
}

impl Command {
    pub fn run(self) -> Result<Status> {
        match self {
            Self::Demo(args) => args.run(),
            Self::Probe(args) => args.run(),
            Self::Simulate(args) => args.run(),
        }
    }
}

fn setting(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("write KEY=VALUE, such as segment.ms=3600000")?;
    Ok((name.trim().to_owned(), value.to_owned()))
}
