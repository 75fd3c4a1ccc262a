//! `cleanpoint demo`

use std::net::SocketAddr;
use std::time::Duration;

use clap::Args;
use clap::builder::{PossibleValue, PossibleValuesParser};

use super::{STORIES, moving_cluster, report, tour};
use crate::Result;
use crate::agent::{self, Config};
use crate::commands::agent::{parse_listen, start_logging};
use crate::output::{Status, sink};

const EXAMPLES: &str = "\
Examples:
  A full disk, an erasure and a copy that differs:
    cleanpoint demo
  One story about how compaction works:
    cleanpoint demo tombstone
  The agent's page and metrics, at http://127.0.0.1:9746:
    cleanpoint demo --serve";

#[derive(Debug, Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct DemoArgs {
    /// Tell this story, in place of the tour
    #[arg(value_parser = PossibleValuesParser::new(STORIES.iter().map(|story| PossibleValue::new(story.name).help(story.title))))]
    story: Option<String>,
    /// Tell every story
    #[arg(long, conflicts_with_all = ["story", "serve"])]
    all: bool,
    /// Run the agent on a simulated cluster with moving data, until stopped
    #[arg(long, conflicts_with = "story")]
    serve: bool,
    /// Where to serve
    #[arg(long, value_name = "HOST:PORT", requires = "serve", default_value_t = agent::DEFAULT_LISTEN, value_parser = parse_listen)]
    listen: SocketAddr,
}

impl DemoArgs {
    pub fn run(self) -> Result<Status> {
        if self.serve {
            return serve(self.listen);
        }
        if self.story.is_none() && !self.all {
            sink::print(None, &report::tour(&tour::play()?))?;
            return Ok(Status::Passed);
        }
        let chosen = STORIES.iter().filter(|story| self.story.as_ref().is_none_or(|name| name == story.name));
        let played: Vec<_> = chosen.map(|story| Ok((story, story.play()?))).collect::<Result<_>>()?;
        sink::print(None, &report::stories(&played))?;
        Ok(Status::Passed)
    }
}

fn serve(listen: SocketAddr) -> Result<Status> {
    let mut config =
        Config { listen, interval: Duration::from_secs(2), show_keys: true, ..Config::default() };
    config.check.max_stale = Some(86_400_000);
    start_logging(tracing::Level::INFO);
    let source = moving_cluster()?;
    agent::run(config, move || Ok(source.clone()))?;
    Ok(Status::Passed)
}
