use clap::Args;

use super::explain;
use crate::Result;
use crate::commands::flags::DiagnosisArgs;
use crate::input::expect::KeyEncoding;
use crate::observe::Selection;
use crate::output::Status;

/// Say why one key can still be read, whether that ends by itself, and what ends it
///
/// It lists every readable record of the key in all partitions, aborted and undecided ones too, and keys that
/// only look like it. A key that is simply live exits 0; `verify --absent` is the command that fails on one.
#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  cleanpoint explain -b localhost:9092 -t customer-state alice
  cleanpoint explain -b localhost:9092 -t orders --key-encoding long 42 --replicas all")]
pub(crate) struct Explain {
    /// The key
    #[arg(allow_negative_numbers = true)]
    key: String,
    /// The topic
    #[arg(short, long, value_name = "TOPIC")]
    topic: String,
    /// How the key is written
    #[arg(long, value_enum, value_name = "ENCODING", default_value_t)]
    key_encoding: KeyEncoding,
    /// Show the records' values
    #[arg(long)]
    show_values: bool,
    #[command(flatten)]
    diagnosis: DiagnosisArgs,
}

impl Explain {
    pub fn run(self) -> Result<Status> {
        let (key, selection) = (self.key_encoding.decode(&self.key)?, Selection::of(&self.topic));
        self.diagnosis.run(|source, options| explain(source, &selection, &key, self.show_values, options))
    }
}
