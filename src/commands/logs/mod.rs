//! Follows cleaner logs until told to stop, and says what is new.

pub(crate) mod flags;
pub(crate) mod report;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use crate::diagnose::diagnose_logs;
use crate::input::cleaner_log::{Reader, Summary, Zone};
use crate::model::cleaner_log::Pass;
use crate::model::{Finding, FindingId};
use crate::signals::{SIGINT, SIGTERM};
use crate::{Error, ErrorKind, Result, signals};

const POLL: Duration = Duration::from_millis(250);

pub(crate) struct News<'a> {
    pub passes: Vec<&'a Pass>,
    pub found: Vec<Finding>,
    pub cleared: Vec<Finding>,
    pub unread: &'a [String],
}

/// Calls `show` after each look at the logs, until it returns false, a signal comes or the pipes close.
pub(crate) fn follow(
    files: &[PathBuf],
    zone: &Zone,
    mut show: impl FnMut(&Summary, &News<'_>) -> bool,
) -> Result<Summary> {
    let mut reader = Reader::follow(files, zone)?;
    let (mut summary, mut told) = (Summary::default(), Told::default());
    // Until the backlog is read, a signal ends the process as usual.
    reader.poll(&mut summary);
    let is_stopped =
        signals::catch(&[SIGINT, SIGTERM]).map_err(|cause| Error::new(ErrorKind::Refused, cause))?;
    while show(&summary, &told.news(&summary)) && !reader.has_ended() && !is_stopped() {
        std::thread::sleep(POLL);
        reader.poll(&mut summary);
    }
    Ok(summary)
}

#[derive(Default)]
struct Told {
    passes: u64,
    unread: usize,
    findings: BTreeMap<FindingId, Finding>,
}

impl Told {
    fn news<'a>(&mut self, summary: &'a Summary) -> News<'a> {
        let new_passes = summary.completed_passes - self.passes;
        let passes =
            summary.passes.range(summary.passes.len().saturating_sub(new_passes as usize)..).collect();
        let unread = &summary.unread[self.unread..];
        let findings =
            diagnose_logs(&summary.brokers).into_iter().map(|finding| (finding.identity(), finding));
        let now = Self {
            passes: summary.completed_passes,
            unread: summary.unread.len(),
            findings: findings.collect(),
        };
        let mut before = std::mem::replace(self, now).findings;
        let found = self.findings.iter().filter(|(identity, _)| before.remove(*identity).is_none());
        let found = found.map(|(_, finding)| finding.clone()).collect();
        News { passes, found, cleared: before.into_values().collect(), unread }
    }
}
