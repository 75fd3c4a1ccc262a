//! `cleanpoint demo`

use clap::Args;
use clap::builder::{PossibleValue, PossibleValuesParser};

use crate::Result;
use crate::cli::{Status, output};
use crate::report::demo as report;
use crate::run::demo::STORIES;

const EXAMPLES: &str = "\
Examples:
  All the stories:
    cleanpoint demo
  One of them:
    cleanpoint demo tombstone";

#[derive(Debug, Args)]
#[command(after_help = EXAMPLES)]
pub(in crate::cli) struct DemoArgs {
    /// Tell only this story
    #[arg(value_parser = PossibleValuesParser::new(STORIES.iter().map(|story| PossibleValue::new(story.name).help(story.title))))]
    story: Option<String>,
}

impl DemoArgs {
    pub fn run(self) -> Result<Status> {
        let chosen = STORIES.iter().filter(|story| self.story.as_ref().is_none_or(|name| name == story.name));
        let played: Vec<_> = chosen.map(|story| Ok((story, story.play()?))).collect::<Result<_>>()?;
        output::print(None, &report::terminal(&played))?;
        Ok(Status::Passed)
    }
}
