//! The flags that say where in a record an id is.

use clap::{Args, ValueEnum};
use regex::Regex;

use crate::keys::Matching;

#[derive(Debug, Clone, Args)]
#[command(next_help_heading = "Finding an id")]
pub(crate) struct MatchArgs {
    /// The ids are values of this field, such as id or after.customer_id; repeatable
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    key_field: Vec<String>,
    /// The id is the first group of this pattern in a text key, as in 'customer:(.*)'
    #[arg(long, value_name = "REGEX", value_parser = with_a_group)]
    key_regex: Option<Regex>,
    /// Compare the keys' bytes, and nothing else
    #[arg(long, conflicts_with_all = ["key_field", "key_regex", "search"])]
    exact_keys: bool,
    /// Look there too, in the fields of --key-field or else in any; with commas between
    #[arg(long, value_enum, value_name = "WHERE", value_delimiter = ',')]
    search: Vec<Searched>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Searched {
    Values,
    Headers,
}

#[derive(Debug, thiserror::Error)]
enum PatternError {
    #[error(transparent)]
    Syntax(#[from] regex::Error),
    #[error("put brackets around the id, as in 'customer:(.*)'")]
    NoGroup,
}

impl MatchArgs {
    pub fn matching(&self) -> Matching {
        Matching {
            fields: self.key_field.iter().map(|path| path.split('.').map(str::to_owned).collect()).collect(),
            pattern: self.key_regex.clone(),
            is_exact: self.exact_keys,
            in_values: self.search.contains(&Searched::Values),
            in_headers: self.search.contains(&Searched::Headers),
        }
    }
}

fn with_a_group(pattern: &str) -> Result<Regex, PatternError> {
    Some(Regex::new(pattern)?).filter(|pattern| pattern.captures_len() > 1).ok_or(PatternError::NoGroup)
}
