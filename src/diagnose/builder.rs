//! How the rules put a finding together. Nothing outside `diagnose` can.

use crate::Millis;
use crate::model::{Clears, Code, Finding, Fix, KeySample, Severity};

impl Finding {
    /// A finding that has no place yet, and that takes an action to clear.
    pub(super) fn new(code: Code, severity: Severity, count: u64, message: String) -> Self {
        Self {
            code,
            severity,
            topic: None,
            partition: None,
            broker: None,
            count,
            clears: Clears::NeedsAction,
            not_before: None,
            expected_in: None,
            message,
            keys: Vec::new(),
            fix: Vec::new(),
            event: None,
        }
    }

    pub(super) fn at(self, topic: &str, partition: Option<i32>) -> Self {
        Self { topic: Some(topic.to_owned()), partition, ..self }
    }

    pub(super) fn clears(self, clears: Clears) -> Self {
        self.clears_after(clears, None)
    }

    pub(super) fn clears_after(self, clears: Clears, not_before: Option<Millis>) -> Self {
        Self { clears, not_before, ..self }
    }

    pub(super) fn with_keys(self, keys: Vec<KeySample>) -> Self {
        Self { keys, ..self }
    }

    pub(super) fn advising(self, why: impl Into<String>) -> Self {
        self.with_fix([Fix::advice(why)])
    }

    pub(super) fn with_fix(mut self, steps: impl IntoIterator<Item = Fix>) -> Self {
        self.fix.extend(steps);
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Code;

    impl Finding {
        /// For the tests of a format.
        pub fn example(severity: Severity, message: &str, topic: &str, partition: Option<i32>) -> Self {
            let count = partition.unwrap_or(1) as u64;
            Self::new(Code::NullKey, severity, count, message.into()).at(topic, partition)
        }
    }
}
