//! A topic's expected state and absent list. The files are loaded for each read, so no key is held between reads.

use std::path::Path;
use std::time::SystemTime;

use crate::diagnose::assertions::{AssertionReport, AssertionResult, KeyStatus, Outcome};
use crate::input::expect::{AssertionFiles, Assertions};
use crate::model::{NotChecked, SelectedTopic, TopicFacts};
use crate::observe::assertions::Verifier;
use crate::observe::{self, CheckOptions};
use crate::source::Source;
use crate::{Millis, diagnose};

/// What a comparison of the whole topic showed.
#[derive(Debug, Clone)]
pub(crate) struct Comparison {
    pub at: Millis,
    pub outcome: Outcome,
    /// Keys, by the kind of mismatch.
    pub mismatches: Vec<(&'static str, u64)>,
    pub results: Vec<AssertionResult>,
}

/// When each file was last written, and its size.
pub(super) type FileVersions = Vec<Option<(SystemTime, u64)>>;

pub(super) fn file_versions(files: &AssertionFiles) -> FileVersions {
    let of_file =
        |path: &Path| path.metadata().ok().and_then(|file| Some((file.modified().ok()?, file.len())));
    files.paths().map(of_file).collect()
}

/// Reads the whole topic. A file that has gone bad costs the comparison, and not the facts.
pub(super) fn compare(
    files: &AssertionFiles,
    source: &dyn Source,
    subject: SelectedTopic,
    options: &CheckOptions,
) -> Option<(TopicFacts, Result<Comparison, String>)> {
    let (at, subjects) = (source.now(), vec![subject]);
    let assertions = match files.read() {
        Ok(assertions) => assertions,
        Err(error) => {
            let read = observe::observe(source, subjects, options, |_| ()).pop()?;
            return Some((read.facts, Err(error.to_string())));
        }
    };
    let mut read = Verifier::new(source, &assertions, options, &subjects).read(subjects, |_| ()).pop()?;
    if !read.facts.is_complete() {
        return Some((read.facts, Err("the topic could not be read in full".to_owned())));
    }
    // A finished erasure looks the same, and is the normal state here, so this is no warning.
    if read.assertions.absent.as_ref().is_some_and(|absent| !absent.saw_listed_key) {
        let reason = "no record has any of its keys; try it with a key that is known to be live";
        let entry = NotChecked::new("the encoding of the absent list", reason).of(read.facts.name());
        read.facts.not_checked.push(entry);
    }
    let judged = diagnose::topic(&options.context(source), read.snapshot()).assertions;
    let (outcome, mismatches) = (judged.outcome(), mismatches(&assertions, &judged));
    Some((read.facts, Ok(Comparison { at, outcome, mismatches, results: judged.results })))
}

fn mismatches(assertions: &Assertions, judged: &AssertionReport) -> Vec<(&'static str, u64)> {
    let mut mismatches = Vec::new();
    if let Some(diff) = &judged.diff {
        let counts = [&diff.missing, &diff.unexpected, &diff.wrong, &diff.split].map(|kind| kind.count);
        mismatches
            .extend(["missing-key", "unexpected-key", "wrong-value", "key-split"].into_iter().zip(counts));
    }
    if let Some((absent, erasure)) = assertions.absent.as_ref().zip(judged.erasure.as_ref()) {
        let failing = erasure.counts.into_iter().filter(|(status, _)| !absent.passes(*status));
        let (failing, unknown) =
            (failing.map(|(_, count)| count).sum::<u64>(), erasure.counts[KeyStatus::Unknown]);
        mismatches.extend([("still-readable", failing - unknown), ("unknown", unknown)]);
    }
    mismatches
}
