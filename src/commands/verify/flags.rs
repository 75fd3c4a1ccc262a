use std::path::{Path, PathBuf};

use clap::builder::NonEmptyStringValueParser;
use clap::{ArgGroup, Args};

use super::report::{View, ViewStyle};
use super::{VerifyOptions, verify};
use crate::commands::flags::connection::ConnectionArgs;
use crate::commands::flags::matching::MatchArgs;
use crate::commands::flags::output::{FailOn, OutputArgs};
use crate::commands::flags::reading::{CheckArgs, SelectionArgs, parse_millis};
use crate::commands::nudge::flags::MarkerArgs;
use crate::diagnose::Keys;
use crate::input::expect::file::{Compared, FileFormat, FileOptions};
use crate::input::expect::state::ValueRules;
use crate::input::expect::{AssertionFiles, Assertions, KeyEncoding};
use crate::model::Compacted;
use crate::observe::Selection;
use crate::output::{Status, sink};
use crate::scan::Budget;
use crate::{Error, ErrorKind, Millis, Result, text};

/// Prove that compaction happened, that the state is as expected, or that keys are gone
///
/// Give any mix of --compacted, --expect and --absent; with none of them, --compacted is meant. It exits 0 when
/// all pass, 1 when one does not, and 2 if it could not read everything. Only --nudge writes.
#[derive(Debug, Args)]
#[command(
    group(ArgGroup::new("which").args(["topic", "include", "all_topics"]).multiple(true).required(true)),
    mut_arg("replicas", |arg| arg.help("Which copies of each partition to read [default: leader; all with --absent]")),
    mut_arg("force", |arg| arg.requires("nudge")),
    mut_arg("search", |arg| arg.requires("absent")),
    after_help = "\
Examples:
  cleanpoint verify -b localhost:9092 -t customer-state --wait 60s --nudge
  cleanpoint verify -b localhost:9092 -t customer-state --compacted --expect state.jsonl
  cleanpoint verify -b localhost:9092 -t shop.public.customers --expect customers.csv \\
    --key-column id --keys-only
  cleanpoint verify -b localhost:9092 --all-topics --absent erased.csv --hash-keys \\
    --format json --output evidence.json"
)]
pub(crate) struct Verify {
    #[command(flatten)]
    compacted: CompactedArgs,
    #[command(flatten)]
    state: StateArgs,
    #[command(flatten)]
    waiting: WaitArgs,
    #[command(flatten)]
    files: FileArgs,
    #[command(flatten)]
    connection: ConnectionArgs,
    #[command(flatten)]
    selection: SelectionArgs,
    /// Look for the ids of --absent in every topic but Kafka's own, whatever its policy
    #[arg(long, requires = "absent", conflicts_with_all = ["expect", "compacted", "allow_no_removal"], help_heading = "Topics")]
    all_topics: bool,
    #[command(flatten)]
    matching: MatchArgs,
    #[command(flatten)]
    diagnosis: CheckArgs,
    #[command(flatten)]
    output: OutputArgs,
    /// Also exit 1 on any finding of this severity or worse
    #[arg(long, value_enum, value_name = "SEVERITY")]
    fail_on: Option<FailOn>,
    /// Show the values that differ from the expected ones
    #[arg(long)]
    show_values: bool,
    /// Keep keys out of the report; those of --absent appear as their SHA-256
    #[arg(long, conflicts_with = "show_values")]
    hash_keys: bool,
    /// Show every key of --absent that is not gone, and every finding
    #[arg(short, long)]
    verbose: bool,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Assertions")]
struct CompactedArgs {
    /// No record that was replaced before the start is readable
    #[arg(long)]
    compacted: bool,
    /// Let --compacted pass with no sign that the cleaner ever removed anything
    #[arg(long)]
    allow_no_removal: bool,
}

#[derive(Debug, Clone, Args)]
pub(crate) struct StateArgs {
    /// The latest value of each key is the one that the writes in FILE leave
    #[arg(long, value_name = "FILE")]
    expect: Option<PathBuf>,
    /// Let keys be live that the file of --expect does not name
    #[arg(long, requires = "expect")]
    subset: bool,
    /// Compare values as JSON, whatever their field order and spacing
    #[arg(long, requires = "expect")]
    json_values: bool,
    /// Compare only which keys are live
    #[arg(long, requires = "expect", conflicts_with_all = ["json_values", "value_path", "ignore_field"])]
    keys_only: bool,
    /// Compare this part of each value, such as after, or . for all; with a table's columns, by name
    #[arg(long, value_name = "PATH", requires = "expect", value_parser = NonEmptyStringValueParser::new())]
    value_path: Option<String>,
    /// Leave this column or field out of the comparison; repeatable
    #[arg(long, value_name = "PATH", requires = "expect", value_parser = NonEmptyStringValueParser::new())]
    ignore_field: Vec<String>,
    /// No value of any key in FILE is readable
    #[arg(long, value_name = "FILE")]
    absent: Option<PathBuf>,
    /// Do not let a tombstone pass --absent, since it still holds the key
    #[arg(long, requires = "absent")]
    require_absent: bool,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Waiting")]
struct WaitArgs {
    /// Wait this long for the assertions to pass [default: not at all; 60s with --nudge]
    #[arg(long, value_name = "DURATION", value_parser = parse_millis)]
    wait: Option<Millis>,
    /// Roll idle segments with an empty transaction, and fail at once if that cannot help in time
    #[arg(long)]
    nudge: bool,
    #[command(flatten)]
    marker: MarkerArgs,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Input files")]
pub(crate) struct FileArgs {
    /// How the keys are written
    #[arg(long, value_enum, value_name = "ENCODING", default_value_t)]
    key_encoding: KeyEncoding,
    /// What stands between key and value in plain lines [default: a tab, else the # or : that the first lines share]
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, value_parser = NonEmptyStringValueParser::new())]
    key_separator: Option<String>,
    /// The value that stands for a delete: null from the console consumer and kafkactl, '' from kcat and rpk
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    null_marker: Option<String>,
    /// The column of a table, or the field of JSON objects, that holds the keys [default: key]
    #[arg(long, value_name = "NAME")]
    key_column: Option<String>,
    /// The column or field that holds the values [default: value]
    #[arg(long, value_name = "NAME")]
    value_column: Option<String>,
    /// The format of the files
    #[arg(long, value_enum, value_name = "FORMAT", default_value_t)]
    input_format: FileFormat,
    /// Let the file of --expect be empty, which expects a topic with no live key
    #[arg(long, requires = "expect", conflicts_with = "subset")]
    allow_empty: bool,
}

#[derive(Debug, thiserror::Error)]
#[error("--expect and --absent cannot both read standard input\nGive a file to one of them.")]
struct OneInput;

impl Verify {
    pub fn run(self) -> Result<Status> {
        let nudge = self.waiting.nudge.then(|| self.waiting.marker.options(false));
        let mut options = VerifyOptions { check: self.diagnosis.options()?, wait: self.waiting.wait, nudge };
        let assertions = self.read_assertions(&options.check.budget)?;
        options.check.all_replicas |= self.diagnosis.replicas.is_none() && assertions.absent.is_some();
        options.check.keys = if self.hash_keys { Keys::Hidden } else { Keys::Shown };
        let selection = Selection { any_policy: self.all_topics, ..self.selection.selection() };
        let report = self.connection.read(&options.check, |source, check| {
            verify(
                source,
                &selection,
                &assertions,
                &VerifyOptions { check: check.clone(), ..options.clone() },
            )
        })?;
        let style = ViewStyle {
            key_encoding: self.files.key_encoding,
            hash_keys: self.hash_keys,
            fail_on: self.fail_on.map(FailOn::severity),
            verbose: self.verbose,
            is_summary: self.all_topics && !self.verbose,
        };
        self.output.publish(&View { report: &report, assertions: &assertions, style }, self.fail_on)
    }

    fn read_assertions(&self, budget: &Budget) -> Result<Assertions> {
        let mut files = self.state.files(&self.files, &self.matching);
        files.rules.keep = self.show_values;
        if files.paths().eq([Path::new("-"); 2]) {
            return Err(Error::new(ErrorKind::Input, OneInput));
        }
        let CompactedArgs { compacted, allow_no_removal } = self.compacted;
        let is_meant = compacted || allow_no_removal || files.paths().next().is_none();
        let assertions = files.read_within(budget)?;
        for state in assertions.expect.iter().map(|expect| &expect.state) {
            for line in &state.reading.title_lines {
                sink::notice(&format!(
                    "note: line {line} of {} was taken for a title",
                    text::printable(&state.name)
                ));
            }
        }
        Ok(Assertions { compacted: is_meant.then_some(Compacted { allow_no_removal }), ..assertions })
    }
}

impl StateArgs {
    pub fn files(&self, options: &FileArgs, matching: &MatchArgs) -> AssertionFiles {
        let Self { expect, subset, json_values, keys_only, value_path, ignore_field, absent, require_absent } =
            self.clone();
        let compared = Compared { keys_only, value_path, ignored: ignore_field };
        let rules = ValueRules { as_json: json_values, keep: false };
        AssertionFiles {
            expect,
            subset,
            rules,
            absent,
            require_absent,
            options: FileOptions { compared, ..options.options() },
            matching: matching.matching(),
        }
    }
}

impl FileArgs {
    pub fn options(&self) -> FileOptions {
        FileOptions {
            format: self.input_format,
            key_encoding: self.key_encoding,
            // A real tab is hard to type in a shell, and harder in YAML.
            key_separator: self.key_separator.as_ref().map(|separator| separator.replace(r"\t", "\t")),
            null_marker: self.null_marker.clone(),
            key_column: self.key_column.clone(),
            value_column: self.value_column.clone(),
            allow_empty: self.allow_empty,
            compared: Compared::default(),
        }
    }
}
