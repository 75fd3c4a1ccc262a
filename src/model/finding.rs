//! What every command reports: findings, the rules behind them, and what was left unchecked.

use strum::IntoStaticStr;

use super::{Code, Fix};
use crate::{Millis, Offset};

/// The fixed text of a finding code. It feeds `cleanpoint rules` and docs/findings.md.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Rule {
    /// One line, without a full stop.
    pub summary: &'static str,
    /// Which severity applies when.
    pub severity: &'static str,
    /// What is seen, and what that rests on.
    pub what: &'static str,
    /// Why it matters.
    pub why: &'static str,
    pub fix: &'static str,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, IntoStaticStr)]
#[strum(serialize_all = "kebab-case", const_into_str)]
pub(crate) enum Severity {
    Info,
    Warning,
    Error,
}

/// What it takes for a finding to go.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, IntoStaticStr)]
#[strum(serialize_all = "kebab-case", const_into_str)]
pub(crate) enum Clears {
    ByItself,
    Unknown,
    NeedsWrite,
    NeedsAction,
}

/// One thing that was seen. Only `diagnose` makes one. Its text is raw: each renderer escapes it for its own medium.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Finding {
    pub code: Code,
    pub severity: Severity,
    pub topic: Option<String>,
    pub partition: Option<i32>,
    /// Set when the finding holds for one replica or broker rather than for the leader.
    pub broker: Option<i32>,
    /// Exact: records for a cause, keys for a finding about keys.
    pub count: u64,
    pub clears: Clears,
    /// With today's settings, it does not clear before this time.
    pub not_before: Option<Millis>,
    /// About how long it takes to clear if the writes go on as they are, for a topic with steady writes.
    pub expected_in: Option<Millis>,
    pub message: String,
    /// A sample.
    pub keys: Vec<KeySample>,
    /// Steps, in order.
    pub fix: Vec<Fix>,
    pub event: Option<Box<LoggedEvent>>,
}

/// What stays the same from one diagnosis to the next for as long as a finding stands.
pub(crate) type FindingId = (Code, Option<String>, Option<i32>, Option<i32>, Option<LoggedEvent>);

/// Tells apart the failures that one broker's log reports under one code.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct LoggedEvent {
    pub log: String,
    pub time: Option<Millis>,
    /// The thread or the directory that failed.
    pub subject: String,
}

impl Finding {
    pub fn identity(&self) -> FindingId {
        (self.code, self.topic.clone(), self.partition, self.broker, self.event.as_deref().cloned())
    }

    /// Whether it is at least this severe. Nothing reaches `None`.
    pub fn reaches(&self, least: Option<Severity>) -> bool {
        least.is_some_and(|least| self.severity >= least)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct KeySample {
    pub key: Vec<u8>,
    /// What it holds, for a key that is more than text.
    pub decoded: Option<String>,
    pub partition: Option<i32>,
    pub offset: Option<Offset>,
    /// What is special about this key, such as the value that was expected.
    pub note: Option<String>,
}

impl KeySample {
    pub fn new(key: &[u8]) -> Self {
        Self { key: key.to_vec(), ..Self::default() }
    }

    pub fn shown(&self, topic: &str) -> String {
        self.decoded.clone().unwrap_or_else(|| crate::keys::display(topic, &self.key))
    }
}

/// Something that a result does not speak for. It never changes the exit status.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct NotChecked {
    pub what: String,
    pub reason: String,
    pub topic: Option<String>,
}

impl NotChecked {
    pub fn new(what: impl Into<String>, reason: impl Into<String>) -> Self {
        Self { what: what.into(), reason: reason.into(), topic: None }
    }

    pub fn of(self, topic: &str) -> Self {
        Self { topic: Some(topic.to_owned()), ..self }
    }
}
