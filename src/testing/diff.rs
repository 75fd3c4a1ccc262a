use std::fmt;
use std::time::Duration;

use enum_map::enum_map;

use super::{Cluster, Finding};
use crate::commands::diff::{self, NamedTopic};
use crate::diagnose::assertions::Outcome;
use crate::diagnose::mirror::{KeyCounts, MirrorReport};
use crate::model::Side;
use crate::observe::CheckOptions;
use crate::observe::mirror::MirrorOptions;
use crate::output::{Format, Report};
use crate::{Result, text};

/// A comparison of a topic with its copy. Each method stands for the flag of `cleanpoint diff` with its name.
///
/// ```
/// use cleanpoint::reference::{Broker, Config, Log};
/// use cleanpoint::testing::Cluster;
///
/// let mut source = Log::new(Config::new(Broker::Kafka4_3));
/// source.put("alice", "free")?;
/// let mut copy = source.clone();
/// source.delete("alice")?;
/// source.put("bob", "paid")?;
/// copy.put("bob", "paid")?;
///
/// let (primary, backup) = (Cluster::of_log("users", source), Cluster::of_log("users", copy));
/// let report = primary.diff("users", &backup, "users").run()?;
/// assert_eq!(report.counts().map(|keys| (keys.equal, keys.unexpected)), Some((1, 1)));
/// assert_eq!(report.findings()[0].code, "delete-not-copied");
/// assert!(!report.passed());
/// assert!(primary.diff("users", &primary, "users").run().is_err());
/// # Ok::<(), cleanpoint::Error>(())
/// ```
#[derive(Debug, Clone)]
#[must_use = "nothing is compared until `run` is called"]
pub struct Diff {
    source: (Cluster, String),
    copy: (Cluster, String),
    options: MirrorOptions,
}

/// The result of a [`Diff`]. It displays as the command prints it.
#[derive(Debug, Clone)]
#[must_use = "a report that did not pass fails no test by itself; call `assert_passed`"]
pub struct DiffReport {
    report: MirrorReport,
    findings: Vec<Finding>,
    json: String,
}

/// Keys, each under one heading.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct DiffCounts {
    /// Live, and seen with the same value on both sides.
    pub equal: u64,
    /// They differ, and the copy may still catch up.
    pub behind: u64,
    /// Live in the source alone, which lag cannot explain.
    pub missing: u64,
    /// Live in the copy alone, which lag cannot explain.
    pub unexpected: u64,
    /// Live with another value, which lag cannot explain.
    pub wrong: u64,
}

impl Diff {
    pub(super) fn new(source: (Cluster, String), copy: (Cluster, String)) -> Self {
        Self { source, copy, options: MirrorOptions::default() }
    }

    /// The copy may take this long to agree, after the first read.
    pub fn wait(mut self, span: Duration) -> Self {
        self.options.wait = Some(text::millis(span));
        self
    }

    /// Bytes are compared, even where each cluster has a Schema Registry.
    pub fn exact_bytes(mut self) -> Self {
        self.options.exact_bytes = true;
        self
    }

    /// The report shows the values that differ.
    pub fn show_values(mut self) -> Self {
        self.options.show_values = true;
        self
    }

    /// Reads both topics, and follows them while keys differ. A difference is in the report, and no error.
    pub fn run(self) -> Result<DiffReport> {
        let Self { source: (source, name), copy: (copy, copy_name), options } = &self;
        let of_source = source.check_options()?;
        let of_copy = CheckOptions { registry: copy.registry.clone(), ..of_source.clone() };
        let topics = enum_map! {
            Side::Source => NamedTopic { source: &*source.source, options: &of_source, name },
            Side::Copy => NamedTopic { source: &*copy.source, options: &of_copy, name: copy_name },
        };
        let report = diff::diff(topics, *options)?;
        let findings = report.findings.iter().map(Finding::new).collect();
        Ok(DiffReport { json: report.render(Format::Json, None), findings, report })
    }
}

impl DiffReport {
    /// Whether the command would exit with 0.
    pub fn passed(&self) -> bool {
        self.report.outcome == Outcome::Passed
    }

    /// Whether some keys are behind, and nothing else is amiss.
    pub fn is_pending(&self) -> bool {
        self.report.outcome == Outcome::Pending
    }

    /// Fails a test with the whole report.
    ///
    /// # Panics
    ///
    /// Unless it [passed](Self::passed).
    #[track_caller]
    pub fn assert_passed(&self) {
        assert!(self.passed(), "\n{self}");
    }

    /// `None` unless both topics were read in full.
    pub fn counts(&self) -> Option<DiffCounts> {
        let KeyCounts { equal, behind, missing, unexpected, wrong } = self.report.counts?;
        Some(DiffCounts { equal, behind, missing, unexpected, wrong })
    }

    /// One for each way in which keys differ, with some of the keys. Deleted keys come first.
    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }

    /// What `--format json` writes, with every detail.
    pub fn json(&self) -> &str {
        &self.json
    }
}

impl fmt::Display for DiffReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        anstream::adapter::strip_str(&self.report.terminal()).fmt(f)
    }
}
