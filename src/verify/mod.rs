//! `verify`: read topics, judge assertions, and wait for those that do not pass yet.

pub(crate) mod absent;
mod compacted;
mod expected;
mod left_out;
mod reading;

#[cfg(test)]
mod tests;
mod verdict;
mod wait;

use self::reading::{TopicRead, Verifier};
pub(crate) use self::verdict::{Assertion, AssertionResult, Outcome, TopicResult, VerifyReport};
use crate::diagnose::assertions::rules;
use crate::input::expect::list::KeyList;
use crate::input::expect::state::ExpectedState;
use crate::model::{SelectedTopic, TopicFacts};
use crate::nudge::{self, NudgeOptions};
use crate::observe::{self, CheckOptions, Selection};
use crate::source::Source;
use crate::{Millis, Result};

/// A nudge only closes a segment. The cleaner comes later, by default within 15 s.
pub(crate) const WAIT_WITH_NUDGE: Millis = 60_000;

/// How long a read may go on after `--wait` has ended, so that a short wait still gets one whole read.
const READ_OVERTIME: Millis = 10_000;

/// What must hold for each topic.
#[derive(Debug, Default)]
pub(crate) struct Assertions {
    pub compacted: Option<Compacted>,
    pub expect: Option<Expect>,
    pub absent: Option<Absent>,
}

#[derive(Debug, Default)]
pub(crate) struct Compacted {
    /// Pass without a sign that the cleaner ever removed anything.
    pub allow_no_removal: bool,
}

#[derive(Debug)]
pub(crate) struct Expect {
    pub state: ExpectedState,
    /// Let live keys be that the state does not name.
    pub subset: bool,
}

#[derive(Debug)]
pub(crate) struct Absent {
    pub list: KeyList,
    /// A tombstone, which still holds the key, does not pass.
    pub require_absent: bool,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct VerifyOptions {
    pub check: CheckOptions,
    /// How long the assertions may take to pass.
    pub wait: Option<Millis>,
    pub nudge: Option<NudgeOptions>,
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
    let started = source.now();
    let with_retired = assertions.absent.as_ref().and_then(|_| source.with_retired_partitions());
    let source = with_retired.as_deref().unwrap_or(source);
    let mut selected = observe::select(source, selection, &options.check.assume)?;
    let left_out = std::mem::take(&mut selected.left_out);
    let (subjects, not_checked) = selected.all_or_error()?;
    let search = assertions.absent.as_ref().map(|absent| absent::Search::new(&absent.list));
    let deadline = options.wait.map(|wait| started.saturating_add(wait));
    let check = CheckOptions { is_resumable: deadline.is_some(), ..options.check.clone() };
    check.scan.progress.set_deadline(deadline.map(|deadline| deadline.saturating_add(READ_OVERTIME)));
    let verifier = Verifier::new(source, assertions, search.as_ref(), &check, &subjects);
    let readings = match deadline {
        Some(deadline) => wait::until(&verifier, subjects, deadline, options.nudge.as_ref())?,
        None => wait::once(&verifier, subjects),
    };
    Ok(verifier.report(readings, not_checked, started).leaving_out(left_out))
}

/// One read and its verdicts, with no waiting and no watching. The facts come too, for a caller that keeps them.
pub(crate) fn observe(
    source: &dyn Source,
    subjects: Vec<SelectedTopic>,
    assertions: &Assertions,
    options: &CheckOptions,
) -> Vec<(TopicFacts, TopicResult)> {
    let search = assertions.absent.as_ref().map(|absent| absent::Search::new(&absent.list));
    let verifier = Verifier::new(source, assertions, search.as_ref(), options, &subjects);
    verifier.read(subjects).into_iter().map(|TopicRead { facts, verdict, .. }| (facts, verdict)).collect()
}
