//! The agent's TOML file. Its keys are the flags' names, and each table under `topics` or `patterns` has
//! settings for some topics.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use clap::{Arg, ArgAction, Args, Command};
use encoding_rs::UTF_8;
use regex::Regex;
use toml::{Table, Value};

use super::layers::{parse, parser, switch, word};
use crate::agent::TopicOptions;
use crate::commands::flags::matching::MatchArgs;
use crate::commands::flags::reading::parse_millis;
use crate::commands::nudge::flags::MarkerArgs;
use crate::commands::verify::flags::{FileArgs, StateArgs};
use crate::{Millis, text};

const LARGEST_FILE: u64 = 8 << 20;
const TOPICS: &str = "topics";
const PATTERNS: &str = "patterns";

#[derive(Debug, Args)]
struct TopicKeys {
    #[arg(long, value_name = "DURATION", value_parser = parse_millis)]
    max_stale: Option<Millis>,
    #[command(flatten)]
    state: StateArgs,
    #[command(flatten)]
    files: FileArgs,
    #[command(flatten)]
    matching: MatchArgs,
    #[arg(long)]
    nudge: bool,
    #[command(flatten)]
    marker: MarkerArgs,
}

impl TopicKeys {
    fn options(self, mentions_nudge: bool) -> TopicOptions {
        let files = Some(self.state.files(&self.files, &self.matching))
            .filter(|files| files.paths().next().is_some());
        TopicOptions {
            max_stale: self.max_stale,
            expectation: files,
            nudge: self.nudge.then(|| self.marker.options(false)),
            forbids_nudge: mentions_nudge && !self.nudge,
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{}: {problem}", path.display())]
pub(super) struct FileError {
    path: PathBuf,
    problem: Problem,
}

/// None of these quotes a line of the file, which may hold a password.
#[derive(Debug, thiserror::Error)]
enum Problem {
    #[error("{0}\nGive --config a TOML file that this user can read.")]
    Unreadable(#[from] io::Error),
    #[error("it is larger than {}\nGive --config the agent's TOML file.", text::size(LARGEST_FILE))]
    TooLarge,
    #[error("line {line} is not TOML: {message}\nText and durations go in quotes, as in interval = \"30s\".")]
    Syntax { line: usize, message: String },
    #[error("unknown key {key}{place}\n{hint}")]
    UnknownKey { key: String, place: String, hint: String },
    #[error("{key}{place}: {why}")]
    Value { key: String, place: String, why: String },
}

crate::error::always_of_kind!(FileError, Input);

pub(super) struct File {
    path: PathBuf,
    settings: Table,
    topics: Option<Value>,
    patterns: Option<Value>,
}

#[derive(Default)]
pub(super) struct Tables {
    pub topics: BTreeMap<String, TopicOptions>,
    /// In the file's order.
    pub patterns: Vec<(Regex, TopicOptions)>,
}

/// One key, as it would be typed.
pub(super) struct Setting {
    pub name: String,
    pub words: Vec<OsString>,
}

impl File {
    pub fn read(path: &Path) -> Result<Self, FileError> {
        let mut settings =
            read_table(path).map_err(|problem| FileError { path: path.to_owned(), problem })?;
        Ok(Self {
            path: path.to_owned(),
            topics: settings.remove(TOPICS),
            patterns: settings.remove(PATTERNS),
            settings,
        })
    }

    pub fn settings(&self, flags: &Command) -> Result<Vec<Setting>, FileError> {
        self.settings.iter().map(|(key, value)| self.setting(flags, "", key, value)).collect()
    }

    pub fn tables(&self) -> Result<Tables, FileError> {
        let shape =
            "give each topic a table, as in [topics.\"NAME\"]. To list topics, write topic = [\"NAME\"]";
        let topics = self.tables_under((TOPICS, "topic"), self.topics.as_ref(), shape)?.into_iter().collect();
        let shape = "give each pattern a table, as in [patterns.'^orders\\.']. To choose topics, write include = ['REGEX']";
        let compile = |(pattern, own): (String, _)| match Regex::new(&pattern) {
            Ok(regex) => Ok((regex, own)),
            Err(error) => Err(self.refuse(
                &pattern,
                " under [patterns]",
                format!("{error}\nWrite a regular expression, in which .* is any text."),
            )),
        };
        let patterns = self.tables_under((PATTERNS, "pattern"), self.patterns.as_ref(), shape)?;
        Ok(Tables { topics, patterns: patterns.into_iter().map(compile).collect::<Result<_, _>>()? })
    }

    fn tables_under(
        &self,
        (key, each): (&str, &str),
        tables: Option<&Value>,
        shape: &str,
    ) -> Result<Vec<(String, TopicOptions)>, FileError> {
        let Some(tables) = tables else { return Ok(Vec::new()) };
        let mut all = Vec::new();
        for (name, table) in tables.as_table().ok_or_else(|| self.refuse(key, "", shape.to_owned()))? {
            let (keys, place) = (parser::<TopicKeys>(), format!(" of {each} {name}"));
            let table = table
                .as_table()
                .ok_or_else(|| self.refuse(name, &format!(" under [{key}]"), shape.to_owned()))?;
            let mut words = Vec::new();
            for (key, value) in table {
                words.extend(self.setting(&keys, &place, key, value)?.words);
            }
            let keys: TopicKeys =
                parse(keys, words).map_err(|error| self.refuse("the keys", &place, reason(&error)))?;
            all.push((name.clone(), keys.options(table.contains_key("nudge"))));
        }
        Ok(all)
    }

    fn refuse(&self, key: &str, place: &str, why: String) -> FileError {
        self.error(Problem::Value { key: key.to_owned(), place: place.to_owned(), why })
    }

    fn setting(&self, known: &Command, place: &str, key: &str, value: &Value) -> Result<Setting, FileError> {
        let (key, place) = (key.to_owned(), place.to_owned());
        let Some(arg) = keys(known).find(|arg| arg.get_long() == Some(&key)) else {
            let hint = hint(known, &key, value, !place.is_empty());
            return Err(self.error(Problem::UnknownKey { key, place, hint }));
        };
        let checked =
            self.words(arg, value).and_then(|words| match known.clone().try_get_matches_from(&words) {
                Err(error) if error.kind() != clap::error::ErrorKind::MissingRequiredArgument => {
                    Err(reason(&error))
                }
                _ => Ok(words),
            });
        match checked {
            Ok(words) => Ok(Setting { name: key, words }),
            Err(why) => Err(self.error(Problem::Value { key, place, why })),
        }
    }

    fn words(&self, arg: &Arg, value: &Value) -> Result<Vec<OsString>, String> {
        let one = |value: &Value| match value {
            Value::String(path) if takes_file(arg) => Ok(word(arg, self.beside(path))),
            value => plain(value).map(|text| word(arg, text)),
        };
        match (arg.get_action(), value) {
            (ArgAction::SetTrue, Value::Boolean(is_on)) => Ok(Vec::from_iter(is_on.then(|| switch(arg)))),
            (ArgAction::SetTrue, _) => Err("write true or false, without quotes".to_owned()),
            (ArgAction::Append, Value::Array(values)) => values.iter().map(one).collect(),
            (ArgAction::Append, Value::Table(_)) => {
                Ok(pairs("", value)?.iter().map(|pair| word(arg, pair)).collect())
            }
            (_, Value::Array(brokers)) if arg.get_long() == Some("bootstrap-server") => {
                Ok(vec![word(arg, brokers.iter().map(plain).collect::<Result<Vec<_>, _>>()?.join(","))])
            }
            _ => Ok(vec![one(value)?]),
        }
    }

    /// A relative path starts from the file's directory, also after `BROKER=`.
    fn beside(&self, path: &str) -> OsString {
        let directory =
            self.path.parent().filter(|parent| *parent != Path::new("")).unwrap_or(Path::new("."));
        let label = path.find('=').filter(|at| !path[..*at].contains('/') && !directory.join(path).exists());
        let (label, path) = path.split_at(label.map_or(0, |at| at + 1));
        [label.as_ref(), directory.join(path).as_os_str()].into_iter().collect()
    }

    fn error(&self, problem: Problem) -> FileError {
        FileError { path: self.path.clone(), problem }
    }
}

fn read_table(path: &Path) -> Result<Table, Problem> {
    let mut bytes = Vec::new();
    if std::fs::File::open(path)?.take(LARGEST_FILE + 1).read_to_end(&mut bytes)? as u64 > LARGEST_FILE {
        return Err(Problem::TooLarge);
    }
    let text = text::decode_all(&bytes, UTF_8);
    text.parse().map_err(|error: toml::de::Error| {
        let before = text.get(..error.span().map_or(0, |span| span.start)).unwrap_or_default();
        Problem::Syntax { line: before.matches('\n').count() + 1, message: error.message().to_owned() }
    })
}

fn keys(command: &Command) -> impl Iterator<Item = &Arg> {
    command.get_arguments().filter(|arg| !matches!(arg.get_long(), Some("config" | "acknowledge")))
}

fn takes_file(arg: &Arg) -> bool {
    arg.get_value_names().is_some_and(|names| names.iter().any(|name| name == "FILE" || name == "DIR"))
}

fn plain(value: &Value) -> Result<String, String> {
    match value {
        Value::String(text) => Ok(text.clone()),
        Value::Integer(number) => Ok(number.to_string()),
        Value::Float(number) => Ok(number.to_string()),
        Value::Boolean(is_on) => Ok(is_on.to_string()),
        other => Err(format!("write one value in quotes, not this {}", other.type_str())),
    }
}

/// TOML takes the dots of `sasl.mechanism` for nesting, so this puts them back.
fn pairs(key: &str, value: &Value) -> Result<Vec<String>, String> {
    let Value::Table(table) = value else { return Ok(vec![format!("{key}={}", plain(value)?)]) };
    let dot = if key.is_empty() { "" } else { "." };
    let nested = table.iter().map(|(inner, value)| pairs(&format!("{key}{dot}{inner}"), value));
    Ok(nested.collect::<Result<Vec<_>, _>>()?.concat())
}

fn hint(known: &Command, key: &str, value: &Value, is_of_topic: bool) -> String {
    let (flags, of_topics) = (parser::<super::Flags>(), parser::<TopicKeys>());
    let has_key = |command: &Command| keys(command).any(|arg| arg.get_long() == Some(key));
    let names: Vec<_> = keys(known)
        .filter_map(Arg::get_long)
        .chain([TOPICS, PATTERNS].into_iter().filter(|_| !is_of_topic))
        .collect();
    let typed = key.to_lowercase().replace(['_', '.'], "-");
    let scored = names.iter().map(|name| (strsim::jaro_winkler(&typed, name), name));
    match scored.max_by(|a, b| a.0.total_cmp(&b.0)) {
        _ if is_of_topic && value.is_table() => {
            "A name with dots goes in quotes, as in [topics.\"a.b\"].".to_owned()
        }
        _ if is_of_topic && has_key(&flags) => {
            "It holds for all topics, so put it above the first table.".to_owned()
        }
        _ if has_key(&of_topics) => "It holds for one topic, so put it under [topics.\"NAME\"].".to_owned(),
        Some((0.8.., nearest)) => format!("Did you mean {nearest}?"),
        _ => format!("The keys are {}.", names.join(", ")),
    }
}

/// clap's own message speaks of flags.
fn reason(error: &clap::Error) -> String {
    use clap::error::ContextKind::{InvalidArg, ValidValue};
    match (std::error::Error::source(error), error.get(ValidValue), error.get(InvalidArg)) {
        (Some(cause), ..) => cause.to_string(),
        (_, Some(valid), _) => format!("write one of {valid}"),
        (.., Some(other)) if error.kind() == clap::error::ErrorKind::MissingRequiredArgument => {
            format!("one of them also needs {}", other.to_string().replace("--", ""))
        }
        _ => error.kind().to_string(),
    }
}
