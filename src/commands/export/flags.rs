use std::path::PathBuf;

use clap::Args;

use super::report::{Decoding, LineFormat};
use super::{ExportError, Exported, LiveRecord, export};
use crate::commands::flags::connection::ConnectionArgs;
use crate::commands::flags::reading::LimitArgs;
use crate::input::expect::KeyEncoding;
use crate::observe::{self, CheckOptions, Decoders, Selection};
use crate::output::sink::Sink;
use crate::output::{Status, progress, sink};
use crate::{Result, text};

/// Write the latest value of each live key, as JSON Lines
///
/// Each line is {"key": ..., "value": ...}, with key_base64 or value_base64 for bytes that are not UTF-8.
/// `verify --expect` reads the result. The topic is read twice, so that no value is held in memory. It exits 2
/// if it could not read everything.
#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  cleanpoint export -b localhost:9092 -t customer-state --output state.jsonl
  cleanpoint export -b localhost:9092 -t customer-state --decode")]
pub(crate) struct Export {
    /// The topic to export
    #[arg(short, long, value_name = "TOPIC")]
    topic: String,
    /// Read only these partitions; repeatable, or with commas between
    #[arg(short, long, value_name = "N", value_delimiter = ',', value_parser = clap::value_parser!(i32).range(0..))]
    partition: Vec<i32>,
    /// How to write keys; give the same to verify
    #[arg(long, value_enum, value_name = "ENCODING", default_value_t)]
    key_encoding: KeyEncoding,
    /// Write keys and values as JSON, where they can be decoded; give verify --json-values
    #[arg(long, conflicts_with = "key_encoding")]
    decode: bool,
    /// Add each record's partition, offset and timestamp
    #[arg(long)]
    positions: bool,
    /// Write the result to FILE, whole or not at all
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    connection: ConnectionArgs,
    #[command(flatten)]
    limits: LimitArgs,
}

impl Export {
    pub fn run(self) -> Result<Status> {
        let options = CheckOptions { budget: self.limits.options()?, ..CheckOptions::default() };
        let mut sink = Sink::open(self.output.as_deref())?;
        let (source, options) = self.connection.open_for(&options)?;
        let selection = Selection { partitions: self.partition, ..Selection::of(&self.topic) };
        let (subjects, _) = observe::select(&source, &selection, &options.assume)?.all_or_error()?;
        let jobs: Vec<_> =
            subjects.iter().flat_map(|subject| observe::jobs(&source, subject, &options)).collect();
        let format = LineFormat { key_encoding: self.key_encoding, positions: self.positions };
        let decoding =
            self.decode.then(|| Decoding::new(Decoders::new(&source, &subjects, &options).of(&self.topic)));
        let encode =
            |record: &LiveRecord<'_>, out: &mut Vec<u8>| format.write(record, decoding.as_ref(), out);
        let mut run = || export(&source, &jobs, &options.budget, &encode, &mut sink);
        // A bar would run into the lines on a terminal.
        let on_terminal = self.output.is_none() && std::io::IsTerminal::is_terminal(&std::io::stdout());
        match if on_terminal { run() } else { progress::showing(&options.budget.progress, run) } {
            Ok(exported) => sink.finish(Ok(())).map(|()| warn(&exported))?,
            Err(ExportError::Output(cause)) => sink.finish(Err(cause))?,
            Err(error) => return Err(error.into()),
        }
        decoding.iter().flat_map(Decoding::warnings).for_each(|warning| sink::notice(&warning));
        Ok(Status::Passed)
    }
}

fn warn(exported: &Exported) {
    if exported.split_keys > 0 {
        sink::notice(&format!(
            "warning: key-split: {} live in several partitions, with one line for each\n  \
             --positions shows the partitions, and cleanpoint check the cause.",
            text::count_is(exported.split_keys, "key"),
        ));
    }
    if exported.null_keys > 0 {
        let records = text::count(exported.null_keys, "record");
        sink::notice(&format!("warning: null-key: left out {records} without a key"));
    }
}
