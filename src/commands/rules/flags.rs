use clap::{Args, ValueEnum};
use strum::VariantArray;

use super::report;
use crate::Result;
use crate::model::Code;
use crate::output::{Status, sink};

/// Explain what a finding means, and how to fix it
#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  cleanpoint rules
  cleanpoint rules active-segment")]
pub(crate) struct Rules {
    /// The code of a finding [default: list them all]
    code: Option<String>,
    /// How to write the result
    #[arg(long, value_enum, default_value_t = Format::Table)]
    format: Format,
}

#[derive(Debug, Clone, Copy, ValueEnum)]
enum Format {
    Table,
    Json,
    Markdown,
}

#[derive(Debug, thiserror::Error)]
#[error("no finding has the code {code}\nDid you mean {nearest}? `cleanpoint rules` lists them all.")]
struct UnknownCode {
    code: String,
    nearest: &'static str,
}

crate::error::always_of_kind!(UnknownCode, Input);

impl Rules {
    pub fn run(self) -> Result<Status> {
        let mut rules = Code::VARIANTS.to_vec();
        if let Some(code) = self.code {
            let nearest =
                rules.iter().map(Code::into_str).min_by_key(|known| strsim::levenshtein(known, &code));
            rules.retain(|rule| rule.into_str() == code);
            rules.first().ok_or(UnknownCode { code, nearest: nearest.unwrap_or_default() })?;
        }
        let rendered = match (self.format, &rules[..]) {
            (Format::Table, [rule]) => report::one(*rule),
            (Format::Table, _) => report::list(&rules),
            (Format::Json, _) => report::to_json(&rules),
            (Format::Markdown, _) => report::markdown(&rules),
        };
        sink::print(None, &rendered).map(|()| Status::Passed)
    }
}
