//! Flags, then variables, then the file. All three go through the flags' own parsers, so they cannot drift apart.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::builder::{BoolishValueParser, Resettable};
use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Args, Command, FromArgMatches};

use super::Flags;
use super::file::{File, Tables};
use crate::{Error, ErrorKind, Result};

/// What was typed or inherited, kept unparsed until the file has filled its gaps.
#[derive(Debug)]
pub(crate) struct AgentArgs(ArgMatches);

impl Args for AgentArgs {
    fn augment_args(command: Command) -> Command {
        Flags::augment_args(command).mut_args(with_variable)
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for AgentArgs {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self(matches.clone()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        self.0 = matches.clone();
        Ok(())
    }
}

impl AgentArgs {
    pub(super) fn resolve(&self) -> Result<(Flags, Tables)> {
        let command = parser::<Flags>();
        let mut words = Vec::new();
        let mut given = Vec::new();
        for arg in command.get_arguments() {
            let id = arg.get_id().as_str();
            if matches!(self.0.value_source(id), Some(ValueSource::CommandLine | ValueSource::EnvVariable)) {
                given.extend(arg.get_long());
                match arg.get_action().takes_values() {
                    true => {
                        words.extend(self.0.get_raw(id).into_iter().flatten().map(|value| word(arg, value)))
                    }
                    false => words.extend(self.0.get_flag(id).then(|| switch(arg))),
                }
            }
        }
        let mut tables = Tables::default();
        if let Some(path) = self.0.get_one::<PathBuf>("config") {
            let file = File::read(path)?;
            for setting in file.settings(&command)? {
                // Client settings add up, and the later of two wins.
                if setting.name == "command-property" || !given.contains(&setting.name.as_str()) {
                    words.splice(..0, setting.words);
                }
            }
            tables = file.tables()?;
        }
        let flags = parse(command, words).map_err(|cause| Error::new(ErrorKind::Input, cause))?;
        Ok((flags, tables))
    }
}

pub(super) fn parser<A: Args>() -> Command {
    A::augment_args(Command::new("cleanpoint agent")).no_binary_name(true).disable_help_flag(true)
}

pub(super) fn parse<A: FromArgMatches>(command: Command, words: Vec<OsString>) -> Result<A, clap::Error> {
    A::from_arg_matches(&command.try_get_matches_from(words)?)
}

pub(super) fn switch(arg: &Arg) -> OsString {
    format!("--{}", arg.get_long().unwrap_or_default()).into()
}

pub(super) fn word(arg: &Arg, value: impl AsRef<std::ffi::OsStr>) -> OsString {
    let mut word = switch(arg);
    word.extend(["=".as_ref(), value.as_ref()]);
    word
}

fn with_variable(arg: Arg) -> Arg {
    let long = arg.get_long().unwrap_or_default().to_owned();
    // clap keeps names for the life of the process.
    let variable: &str = format!("CLEANPOINT_{}", long.to_uppercase().replace('-', "_")).leak();
    // An empty variable is how a container's template leaves one out.
    let is_set = std::env::var_os(variable).is_some_and(|value| !value.is_empty());
    let arg = if is_set { arg.env(variable).hide_env(true) } else { arg.env(None) };
    match long.as_str() {
        _ if !arg.get_action().takes_values() => arg.value_parser(BoolishValueParser::new()),
        "topic" => arg.value_delimiter(','),
        // The log may be named in the file.
        "timezone" => arg.requires(Resettable::Reset),
        // An agent that found it in its environment would never run.
        "acknowledge" => arg.env(None),
        "data-dir" => arg.hide(true),
        "rate-limit" => arg.help("Fetch at most this much a second [default: 10MiB]"),
        _ => arg,
    }
}
