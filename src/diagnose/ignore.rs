//! Findings that the user knows of, and has accepted.

use regex::Regex;

use super::Context;
use crate::model::{Code, Finding};

#[derive(Debug, Clone)]
pub(crate) struct Ignore {
    pub code: Code,
    /// Of the whole name. `None` stands for every topic.
    pub topics: Option<Regex>,
}

impl Ignore {
    fn covers(&self, finding: &Finding) -> bool {
        let is_its_topic =
            |topics: &Regex| finding.topic.as_ref().is_some_and(|topic| topics.is_match(topic));
        finding.code == self.code && self.topics.as_ref().is_none_or(is_its_topic)
    }
}

impl Context<'_> {
    pub(super) fn ignores(&self, finding: &Finding) -> bool {
        self.ignored.iter().any(|ignore| ignore.covers(finding))
    }
}
