//! What the cleaner did, from its log.

pub(crate) mod json;
pub(crate) mod table;

use serde::Serialize;

use crate::input::cleaner_log::{Summary, Zone};
use crate::model::{Finding, NotChecked, Severity};
use crate::output::Report;
use crate::output::junit::{self, Case};

pub(crate) struct LogsReport<'a> {
    pub summary: &'a Summary,
    pub findings: Vec<Finding>,
    pub not_checked: Vec<NotChecked>,
    pub zone: &'a Zone,
    pub verbose: bool,
}

impl Report for LogsReport<'_> {
    const COMMAND: &'static str = "logs";

    fn terminal(&self) -> String {
        table::render(self.summary, &self.findings, self.zone, self.verbose)
    }

    fn json(&self) -> impl Serialize {
        json::fields(self)
    }

    fn findings(&self) -> Vec<&Finding> {
        self.findings.iter().collect()
    }

    fn test_cases(&self, fail_on: Option<Severity>) -> Vec<Case<'_>> {
        let read = [junit::read_case("cleaner log", self.summary.is_complete())].into_iter();
        read.chain(junit::finding_cases(&self.findings, fail_on))
            .chain(junit::skipped_cases(&self.not_checked))
            .collect()
    }

    fn complaints(&self) -> Vec<String> {
        Vec::from_iter(
            self.summary.why_incomplete().map(|why| format!("could not read all of the logs: {why}")),
        )
    }
}
