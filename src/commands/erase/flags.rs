use std::path::PathBuf;

use clap::builder::Resettable::Reset;
use clap::{ArgGroup, Args};

use super::report::View;
use super::{Request, erase, missed};
use crate::Result;
use crate::commands::flags::cure::CureArgs;
use crate::commands::flags::matching::MatchArgs;
use crate::commands::flags::output::OutputArgs;
use crate::commands::flags::reading::SelectionArgs;
use crate::commands::verify::flags::FileArgs;
use crate::commands::verify::report::ViewStyle;
use crate::diagnose::Keys;
use crate::input::expect::{AssertionFiles, Assertions};
use crate::keys::KeyList;
use crate::model::Absent;
use crate::observe::Selection;
use crate::output::Status;

/// Delete ids for good: write their tombstones, compact, and prove that they are gone
///
/// It prints a plan, and writes only with --execute. It deletes only keys that are certainly a listed id, and only in
/// compacted topics that belong to no other program. It exits 0 when `verify --absent` passes, 1 when that does not,
/// and 2 if it is refused. It needs the ACLs of `compact`.
#[derive(Debug, Args)]
#[command(
    group(ArgGroup::new("which").args(["topic", "include", "all_topics"]).multiple(true).required(true)),
    group(ArgGroup::new("what").args(["ids", "keys", "missed"]).required(true)),
    mut_arg("allow_empty", |arg| arg.hide(true).requires(Reset).conflicts_with(Reset)),
    after_help = "\
Examples:
  cleanpoint erase -b localhost:9092 -t customer-state alice bob
  cleanpoint erase -b localhost:9092 --all-topics --keys erased.csv --execute \\
    --hash-keys --format json --output evidence.json
  cleanpoint erase -b localhost:9092 -t customer-state --missed"
)]
pub(crate) struct Erase {
    /// The ids, or keys as a report shows them
    #[arg(value_name = "KEY", allow_negative_numbers = true)]
    ids: Vec<String>,
    /// Take the ids from FILE, as `verify --absent` does
    #[arg(long, value_name = "FILE")]
    keys: Option<PathBuf>,
    /// Finish the deletes that `check --deep` finds to have missed
    #[arg(long, conflicts_with = "all_topics")]
    missed: bool,
    /// Only write the tombstones. It then exits 0 once no listed id is live, though old values stay until a pass
    #[arg(long)]
    no_compact: bool,
    /// Keep keys out of the report; listed ids appear as their SHA-256
    #[arg(long)]
    hash_keys: bool,
    #[command(flatten)]
    cure: CureArgs,
    #[command(flatten)]
    selection: SelectionArgs,
    /// Look in every topic but Kafka's own, whatever its policy
    #[arg(long, help_heading = "Topics")]
    all_topics: bool,
    #[command(flatten)]
    matching: MatchArgs,
    #[command(flatten)]
    files: FileArgs,
    #[command(flatten)]
    output: OutputArgs,
}

impl Erase {
    pub fn run(self) -> Result<Status> {
        let mut assertions = self.listed()?;
        let mut selection = Selection { any_policy: self.all_topics, ..self.selection.selection() };
        let keys = if self.hash_keys { Keys::Hidden } else { Keys::Shown };
        let report = self.cure.run(keys, |run, check| {
            let mut values = None;
            if self.missed {
                let missed;
                (missed, assertions.absent) = missed::find(run.source, &selection, check)?;
                selection = Selection {
                    topics: missed.keys().cloned().collect(),
                    include: Vec::new(),
                    ..selection.clone()
                };
                values = Some(missed);
            }
            let request = Request {
                selection: &selection,
                assertions: &assertions,
                missed: values.as_ref(),
                compacts: !self.no_compact,
                execute: self.cure.execute,
            };
            erase(run, &request, check)
        })?;
        let style = ViewStyle {
            key_encoding: self.files.options().key_encoding,
            hash_keys: self.hash_keys,
            is_summary: self.all_topics,
            ..ViewStyle::default()
        };
        self.output.publish(&View { report: &report, assertions: &assertions, style }, None)
    }

    fn listed(&self) -> Result<Assertions> {
        let (options, matching) = (self.files.options(), self.matching.matching());
        if self.ids.is_empty() {
            return AssertionFiles {
                absent: self.keys.clone(),
                options,
                matching,
                ..AssertionFiles::default()
            }
            .read_whole();
        }
        let list = KeyList::typed(&self.ids, options.key_encoding)?.matched_by(&matching);
        Ok(Assertions { absent: Some(Absent { list, require_absent: false }), ..Assertions::default() })
    }
}
