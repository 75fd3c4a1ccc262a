use clap::Args;
use regex::Regex;

use super::{everywhere, explain};
use crate::Result;
use crate::commands::flags::DiagnosisArgs;
use crate::commands::flags::matching::MatchArgs;
use crate::commands::flags::reading::whole_name;
use crate::input::expect::KeyEncoding;
use crate::keys::KeyList;
use crate::model::Absent;
use crate::observe::Selection;
use crate::output::Status;

/// Say why one key can still be read, whether that ends by itself, and what ends it
///
/// It lists every readable record of the key in all partitions, aborted and undecided ones too, and keys that
/// only look like it. Without -t it names every topic that holds the id. A key that is simply live exits 0;
/// `verify --absent` is the command that fails on one.
#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  cleanpoint explain -b localhost:9092 -t customer-state alice
  cleanpoint explain -b localhost:9092 --schema-registry http://localhost:8081 42
  cleanpoint explain -b localhost:9092 -t orders --key-field customer_id 42 --replicas all")]
pub(crate) struct Explain {
    /// The key, an id that a key holds, or a key as a report shows it
    #[arg(allow_negative_numbers = true)]
    key: String,
    /// The topic [default: every topic, whatever its policy]
    #[arg(short, long, value_name = "TOPIC")]
    topic: Option<String>,
    /// Without -t, read only the topics whose whole name matches; repeatable
    #[arg(long, value_name = "REGEX", value_parser = whole_name, conflicts_with = "topic")]
    include: Vec<Regex>,
    /// Without -t, leave out the topics whose whole name matches; repeatable
    #[arg(long, value_name = "REGEX", value_parser = whole_name, conflicts_with = "topic")]
    exclude: Vec<Regex>,
    /// How the key is written
    #[arg(long, value_enum, value_name = "ENCODING", default_value_t)]
    key_encoding: KeyEncoding,
    /// Show the records' values
    #[arg(long, requires = "topic")]
    show_values: bool,
    #[command(flatten)]
    matching: MatchArgs,
    #[command(flatten)]
    diagnosis: DiagnosisArgs,
}

impl Explain {
    pub fn run(self) -> Result<Status> {
        let list = KeyList::typed([&self.key], self.key_encoding)?;
        let absent = Absent { list: list.matched_by(&self.matching.matching()), require_absent: false };
        let Some(topic) = &self.topic else {
            let selection = Selection {
                include: self.include,
                exclude: self.exclude,
                any_policy: true,
                ..Selection::default()
            };
            return self
                .diagnosis
                .run(|source, options| everywhere::search(source, &selection, absent, options));
        };
        self.diagnosis
            .run(|source, options| explain(source, &Selection::of(topic), &absent, self.show_values, options))
    }
}
