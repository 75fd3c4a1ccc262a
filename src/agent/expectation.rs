//! A topic's expected state and absent list, followed in memory where they fit, and otherwise loaded for each read.

use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use crate::diagnose::Context;
use crate::diagnose::assertions::{AssertionReport, AssertionResult, KeyStatus, Outcome};
use crate::input::expect::{AssertionFiles, Assertions};
use crate::model::{NotChecked, SelectedTopic, TopicFacts};
use crate::observe::assertions::following::FollowedAssertions;
use crate::observe::assertions::{TopicRead, Verifier};
use crate::observe::{self, CheckOptions};
use crate::source::{Metered, Source};
use crate::{Millis, diagnose};

/// A loaded file takes about this many times its size.
const MEMORY_PER_FILE_BYTE: u64 = 4;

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
type FileVersions = Vec<Option<(SystemTime, u64)>>;

#[derive(Default)]
pub(super) struct Expectation {
    versions: Option<FileVersions>,
    pub followed: Option<Arc<FollowedAssertions>>,
    /// It does not fit in memory beside the others.
    pub is_too_large: bool,
    /// The last one that could be made, and why a later one failed.
    pub comparison: Option<Comparison>,
    pub failure: Option<String>,
}

impl Expectation {
    /// Loads the files if they have changed, and gives whether the topic has to be compared anew. The expectation may
    /// keep `memory` bytes.
    pub fn refresh(
        &mut self,
        files: &AssertionFiles,
        source: &Metered,
        subject: &SelectedTopic,
        options: CheckOptions,
        memory: usize,
    ) -> bool {
        let has_overflowed = self.followed.take_if(|followed| followed.has_overflowed()).is_some();
        self.is_too_large |= has_overflowed;
        let of_file =
            |path: &Path| path.metadata().ok().and_then(|file| Some((file.modified().ok()?, file.len())));
        let versions: FileVersions = files.paths().map(of_file).collect();
        if self.versions.as_ref() == Some(&versions) {
            return has_overflowed;
        }
        let loaded =
            versions.iter().flatten().map(|(_, size)| size).sum::<u64>().saturating_mul(MEMORY_PER_FILE_BYTE);
        let left = (memory as u64).checked_sub(loaded);
        (self.versions, self.followed, self.is_too_large) = (Some(versions), None, left.is_none());
        let replicas = observe::jobs(source, subject, &options).len().max(1);
        match left.map(|left| (left as usize / replicas, files.read_whole())) {
            Some((each, Ok(assertions))) => {
                self.followed = Some(Arc::new(FollowedAssertions::new(
                    source.preferred(),
                    assertions,
                    options,
                    subject,
                    each,
                )));
            }
            Some((_, Err(error))) => self.failure = Some(error.to_string()),
            None => {}
        }
        true
    }

    pub fn load_again(&mut self) {
        self.versions = None;
    }

    pub fn take(&mut self, result: Result<Comparison, String>) {
        self.failure = result.as_ref().err().cloned();
        self.comparison = result.ok().or(self.comparison.take());
    }
}

/// Reads the whole topic. A file that has gone bad costs the comparison, and not the facts.
pub(super) fn read(
    files: &AssertionFiles,
    source: &dyn Source,
    subject: SelectedTopic,
    options: &CheckOptions,
) -> Option<(TopicFacts, Result<Comparison, String>)> {
    let subjects = vec![subject];
    let assertions = match files.read_within(&options.budget) {
        Ok(assertions) => assertions,
        Err(error) => {
            let read = observe::observe(source, subjects, options, |_| ()).pop()?;
            return Some((read.facts, Err(error.to_string())));
        }
    };
    let mut read = Verifier::new(source, &assertions, options, &subjects).read(subjects, |_| ()).pop()?;
    let mut not_checked = std::mem::take(&mut read.facts.not_checked);
    let comparison = judge(&assertions, &read, &options.context(source), &mut not_checked);
    Some((TopicFacts { not_checked, ..read.facts }, comparison))
}

pub(super) fn judge(
    assertions: &Assertions,
    read: &TopicRead<'_>,
    context: &Context<'_>,
    not_checked: &mut Vec<NotChecked>,
) -> Result<Comparison, String> {
    if !read.facts.is_complete() {
        return Err("the topic could not be read in full".to_owned());
    }
    // A finished erasure looks the same, and is the normal state here, so this is no warning.
    if read.assertions.absent.as_ref().is_some_and(|absent| !absent.saw_listed_key) {
        let reason = "no record has any of its keys; try it with a key that is known to be live";
        not_checked.push(NotChecked::new("the encoding of the absent list", reason).of(read.facts.name()));
    }
    let at = read.facts.replicas.iter().map(|facts| facts.confirmed_at.unwrap_or(facts.read_at)).min();
    let judged = diagnose::topic(context, read.snapshot()).assertions;
    let (outcome, mismatches) = (judged.outcome(), mismatches(assertions, &judged));
    Ok(Comparison { at: at.unwrap_or(context.now), outcome, mismatches, results: judged.results })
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
