//! A topic's expected state and absent list. The files are loaded for each read, so no key is held between reads.

use std::path::PathBuf;
use std::time::SystemTime;

use crate::input::expect::file::{FileOptions, Input};
use crate::input::expect::list::KeyList;
use crate::input::expect::state::{ExpectedState, ValueRules};
use crate::model::{Finding, NotChecked, SelectedTopic, TopicFacts};
use crate::observe::{self, CheckOptions};
use crate::source::Source;
use crate::verify::absent::KeyStatus;
use crate::verify::{self, Absent, Assertions, Expect, Outcome, TopicResult};
use crate::{Millis, Result};

#[derive(Debug, Clone, Default)]
pub(crate) struct Expectation {
    pub expect: Option<PathBuf>,
    pub subset: bool,
    pub json_values: bool,
    pub absent: Option<PathBuf>,
    pub require_absent: bool,
    pub files: FileOptions,
}

/// What a comparison of the whole topic showed.
#[derive(Debug, Clone)]
pub(crate) struct Comparison {
    pub at: Millis,
    pub outcome: Outcome,
    /// Keys, by the kind of mismatch.
    pub mismatches: Vec<(&'static str, u64)>,
    pub summaries: Vec<String>,
    pub(super) findings: Vec<Finding>,
}

/// When each file was last written, and its size.
pub(super) type FileVersions = Vec<Option<(SystemTime, u64)>>;

impl Expectation {
    pub(super) fn file_versions(&self) -> FileVersions {
        let of_file =
            |path: &PathBuf| path.metadata().ok().and_then(|file| Some((file.modified().ok()?, file.len())));
        self.expect.iter().chain(&self.absent).map(of_file).collect()
    }

    pub(super) fn load(&self) -> Result<Assertions> {
        let rules = ValueRules { as_json: self.json_values, keep: false };
        let state =
            self.expect.as_deref().map(|path| ExpectedState::read(Input::open(path)?, &self.files, rules));
        let list = self.absent.as_deref().map(|path| KeyList::read(Input::open(path)?, &self.files));
        Ok(Assertions {
            compacted: None,
            expect: state.transpose()?.map(|state| Expect { state, subset: self.subset }),
            absent: list.transpose()?.map(|list| Absent { list, require_absent: self.require_absent }),
        })
    }

    /// Reads the whole topic. A file that has gone bad costs the comparison, and not the facts.
    pub(super) fn observe(
        &self,
        source: &dyn Source,
        subject: SelectedTopic,
        options: &CheckOptions,
    ) -> Option<(TopicFacts, Result<Comparison, String>)> {
        let at = source.now();
        let assertions = match self.load() {
            Ok(assertions) => assertions,
            Err(error) => {
                let facts = observe::observe(source, vec![subject], options, |_| ()).pop()?.facts;
                return Some((facts, Err(error.to_string())));
            }
        };
        let (mut facts, verdict) = verify::observe(source, vec![subject], &assertions, options).pop()?;
        if !facts.is_complete() {
            return Some((facts, Err("the topic could not be read in full".to_owned())));
        }
        // A finished erasure looks the same, and is the normal state here, so this is no warning.
        if verdict.erasure.as_ref().is_some_and(|erasure| !erasure.saw_listed_key) {
            let reason = "no record has any of its keys; try it with a key that is known to be live";
            facts.not_checked.push(NotChecked::new(
                "the encoding of the absent list",
                reason,
                Some(facts.name()),
            ));
        }
        Some((facts, Ok(Comparison::new(&assertions, &verdict, at))))
    }
}

impl Comparison {
    fn new(assertions: &Assertions, verdict: &TopicResult, at: Millis) -> Self {
        let mut mismatches = Vec::new();
        if let Some(diff) = &verdict.diff {
            let counts = [&diff.missing, &diff.unexpected, &diff.wrong, &diff.split].map(|kind| kind.count);
            mismatches.extend(
                ["missing-key", "unexpected-key", "wrong-value", "key-split"].into_iter().zip(counts),
            );
        }
        if let Some((absent, erasure)) = assertions.absent.as_ref().zip(verdict.erasure.as_ref()) {
            let failing = erasure.counts.into_iter().filter(|(status, _)| !absent.passes(*status));
            let failing: u64 = failing.map(|(_, count)| count).sum();
            let unknown = erasure.counts[KeyStatus::Unknown];
            mismatches.extend([("still-readable", failing - unknown), ("unknown", unknown)]);
        }
        Self {
            at,
            outcome: verdict.outcome(),
            mismatches,
            summaries: verdict.verdicts.iter().map(|verdict| verdict.summary.clone()).collect(),
            findings: verdict.findings().cloned().collect(),
        }
    }
}
