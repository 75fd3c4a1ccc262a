//! What every command's result can do, so that formats, annotations and exit statuses work alike for all.

use std::path::Path;

use clap::ValueEnum;
use serde::Serialize;

use super::junit::{self, Case};
use super::{github, json, sink};
use crate::Result;
use crate::diagnose::Diagnosis;
use crate::model::{Finding, Severity};

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Format {
    Table,
    Json,
    Junit,
}

impl Format {
    /// Another way to write an ASCII character inside a text.
    pub(super) fn escape(self, byte: u8) -> String {
        match self {
            Self::Table => format!("\\x{byte:02x}"),
            Self::Json => format!("\\u{byte:04x}"),
            Self::Junit => format!("&#{byte};"),
        }
    }
}

/// The exit status. Where two hold, the greater wins.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Status {
    Passed = 0,
    Failed = 1,
    /// Could not run, or could not read everything that was asked for.
    Incomplete = 2,
}

/// `fail_on` is the severity from which any finding fails the command, if there is one.
pub(crate) trait Report {
    const COMMAND: &'static str;

    fn terminal(&self) -> String;

    /// The fields that follow `schema` and `command`. They are a contract: add one, but never change one.
    fn json(&self) -> impl Serialize;

    /// A report that has one needs none of the methods below.
    fn diagnosis(&self) -> Option<&Diagnosis> {
        None
    }

    fn findings(&self) -> Vec<&Finding> {
        self.diagnosis().into_iter().flat_map(Diagnosis::findings).collect()
    }

    fn test_cases(&self, fail_on: Option<Severity>) -> Vec<Case<'_>> {
        let topics = self.diagnosis().into_iter().flat_map(|diagnosis| &diagnosis.topics);
        let reads = topics.map(|topic| junit::read_case(&topic.name, topic.complete));
        let skipped =
            junit::skipped_cases(self.diagnosis().into_iter().flat_map(|diagnosis| &diagnosis.not_checked));
        let ignored = self.diagnosis().into_iter().flat_map(Diagnosis::ignored).map(|finding| {
            let (topic, message) = (finding.topic.as_deref().unwrap_or_default(), &finding.message);
            Case::new(
                topic,
                finding.code.into_str(),
                junit::TestResult::Skipped,
                format!("Ignored. {message}"),
            )
        });
        reads.chain(junit::finding_cases(self.findings(), fail_on)).chain(ignored).chain(skipped).collect()
    }

    /// Why the exit status is 2. They go to standard error, since the report may have gone to a file.
    fn complaints(&self) -> Vec<String> {
        Vec::from_iter(self.diagnosis().and_then(incomplete_read))
    }

    /// Whether an assertion does not hold. Its findings then fail the command too.
    fn has_failed(&self) -> bool {
        false
    }

    fn is_of_failed_assertion(&self, _: &Finding) -> bool {
        false
    }

    fn render(&self, format: Format, fail_on: Option<Severity>) -> String {
        match format {
            Format::Table => self.terminal(),
            Format::Json => json::document(Self::COMMAND, self.json()),
            Format::Junit => junit::render(Self::COMMAND, self.test_cases(fail_on)),
        }
    }

    fn status(&self, fail_on: Option<Severity>) -> Status {
        match self.findings().iter().any(|finding| finding.reaches(fail_on)) || self.has_failed() {
            _ if !self.complaints().is_empty() => Status::Incomplete,
            true => Status::Failed,
            false => Status::Passed,
        }
    }

    /// Writes it to a file or to standard output, and gives the exit status.
    fn publish(&self, format: Format, path: Option<&Path>, fail_on: Option<Severity>) -> Result<Status> {
        sink::print(path, &github::defuse(&self.render(format, fail_on), |byte| format.escape(byte)))?;
        // The runner reads standard error too, which keeps the result itself clean.
        if std::env::var_os("GITHUB_ACTIONS").is_some_and(|value| value == "true") {
            let fails = |finding: &Finding| finding.reaches(fail_on) || self.is_of_failed_assertion(finding);
            github::annotations(self.findings(), fails).iter().for_each(|line| sink::notice(line));
        }
        self.complaints().iter().for_each(|complaint| sink::error(complaint));
        Ok(self.status(fail_on))
    }
}

/// For the first topic that was not read in full.
pub(crate) fn incomplete_read(diagnosis: &Diagnosis) -> Option<String> {
    let topic = diagnosis.topics.iter().find(|topic| !topic.complete)?;
    let reason = match topic.unread.first() {
        Some(unread) => &unread.reason,
        None if topic.replicas.iter().any(|read| !read.complete) => "a damaged batch hides offsets",
        None => "a leftover file is unreadable; the report names it under what was not checked",
    };
    Some(format!("could not read all of topic {}: {reason}", topic.name))
}
