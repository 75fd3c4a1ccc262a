use clap::Args;

use super::explain;
use super::report::{render, to_json};
use crate::Result;
use crate::commands::Status;
use crate::commands::flags::connection::ConnectionArgs;
use crate::commands::flags::output::ReportArgs;
use crate::commands::flags::reading::CheckArgs;
use crate::input::expect::KeyEncoding;
use crate::observe::Selection;
use crate::output::progress;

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
    connection: ConnectionArgs,
    #[command(flatten)]
    diagnosis: CheckArgs,
    #[command(flatten)]
    report: ReportArgs,
}

impl Explain {
    pub fn run(self) -> Result<Status> {
        let (key, options) = (self.key_encoding.decode(&self.key)?, self.diagnosis.options()?);
        let (source, selection) = (options.scan.meter(self.connection.open()?), Selection::of(&self.topic));
        let explanation = progress::showing(&options.scan.progress, || {
            explain(&source, &selection, &key, self.show_values, &options)
        })?;
        self.report.finish("explain", &explanation.check, || render(&explanation), || to_json(&explanation))
    }
}
