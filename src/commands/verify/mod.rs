//! `verify`: read topics, judge assertions, and wait for those that do not pass yet.

pub(crate) mod flags;
pub(crate) mod report;
#[cfg(test)]
mod tests;
mod wait;

use crate::diagnose::assertions::Outcome;
use crate::diagnose::nudge::Risks;
use crate::diagnose::{self, Diagnosis, Snapshot, diagnose};
use crate::input::expect::Assertions;
use crate::model::{Fix, LeftOut};
use crate::nudge::{self, NudgeOptions};
use crate::observe::assertions::{TopicRead, Verifier};
use crate::observe::{self, CheckOptions, Selection};
use crate::source::Source;
use crate::{Millis, Result};

/// A nudge only closes a segment. The cleaner comes later, by default within 15 s.
const WAIT_WITH_NUDGE: Millis = 60_000;
/// How long a read may go on after `--wait` has ended, so that a short wait still gets one whole read.
const READ_OVERTIME: Millis = 10_000;

#[derive(Debug, Clone, Default)]
pub(crate) struct VerifyOptions {
    pub check: CheckOptions,
    /// How long the assertions may take to pass. Without it there is no wait, unless there is a nudge.
    pub wait: Option<Millis>,
    pub nudge: Option<NudgeOptions>,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct VerifyReport {
    /// Of the last read.
    pub check: Diagnosis,
    /// One entry for each topic of `check`, in the same order.
    pub nudges: Vec<Nudges>,
    pub started_at: Millis,
    pub left_out: Vec<LeftOut>,
    /// With `--all-topics`: those that could not even be described, and why.
    pub unread_topics: Vec<(String, String)>,
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct ListFailed(String);

/// What `--nudge` did to one topic.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Nudges {
    pub markers: u64,
    /// The harm that the markers may do.
    pub risks: Risks,
    /// Why `--nudge` stopped before the end of the wait.
    pub gave_up: Option<String>,
    pub fix: Vec<Fix>,
}

impl VerifyReport {
    pub fn outcome(&self) -> Outcome {
        let unread = self.unread_topics.first().map(|_| Outcome::Unknown);
        self.check
            .topics
            .iter()
            .map(|topic| topic.assertions.outcome())
            .chain(unread)
            .max()
            .unwrap_or(Outcome::Unknown)
    }

    /// Why the exit status is 2.
    pub fn complaints(&self) -> Vec<String> {
        let unread =
            self.unread_topics.iter().map(|(topic, why)| format!("could not read topic {topic}: {why}"));
        crate::output::incomplete_read(&self.check).into_iter().chain(unread).collect()
    }
}

pub(crate) fn verify(
    source: &dyn Source,
    selection: &Selection,
    assertions: &Assertions,
    options: &VerifyOptions,
) -> Result<VerifyReport> {
    if options.nudge.is_some() {
        nudge::refuse_files(source)?;
    }
    let started_at = source.now();
    let with_retired = assertions.absent.as_ref().and_then(|_| source.with_retired_partitions());
    let source = with_retired.as_deref().unwrap_or(source);
    let mut selected = observe::select(source, selection, &options.check.assume)?;
    let left_out = std::mem::take(&mut selected.left_out);
    let unread_topics = selected.take_skippable(selection);
    let (subjects, not_checked) = selected.all_or_error()?;
    let wait = options.wait.or(options.nudge.as_ref().map(|_| WAIT_WITH_NUDGE));
    let deadline = wait.map(|wait| started_at.saturating_add(wait));
    let check = CheckOptions { is_resumable: deadline.is_some(), ..options.check.clone() };
    check.budget.progress.set_deadline(deadline.map(|deadline| deadline.saturating_add(READ_OVERTIME)));
    let verifier = Verifier::new(source, assertions, &check, &subjects);
    let (total, mut done, reading_since) = (subjects.len(), 0, source.now());
    let reads = verifier.read(subjects, |read| {
        done += 1;
        if selection.any_policy {
            let status = diagnose::topic(&check.context(source), read.snapshot()).id_status();
            check.budget.progress.announce(format!(
                "[{done}/{total}] {}: {}",
                read.facts.name(),
                status.into_str()
            ));
        }
    });
    if let Some(unknown) = reads.iter().find_map(|read| read.assertions.expect.as_ref()?.unknown_name()) {
        return Err(crate::Error::new(crate::ErrorKind::Input, unknown.clone()));
    }
    let (reads, nudges): (Vec<_>, _) = match deadline {
        Some(deadline) => {
            let took = source.now() - reading_since;
            wait::until(&verifier, reads, took, deadline, options.nudge.as_ref())?.into_iter().unzip()
        }
        None => wait::once(&verifier, reads).into_iter().map(|read| (read, Nudges::default())).unzip(),
    };
    // The report would lack the bytes of some ids that it names.
    if let Some(failure) = assertions.absent.as_ref().and_then(|absent| absent.list.failure()) {
        return Err(crate::Error::new(crate::ErrorKind::Input, ListFailed(failure)));
    }
    let snapshot = check.snapshot(source, reads.iter().map(TopicRead::snapshot), not_checked);
    Ok(VerifyReport {
        check: diagnose(Snapshot { left_out: &left_out, ..snapshot }),
        nudges,
        started_at,
        left_out,
        unread_topics,
    })
}
