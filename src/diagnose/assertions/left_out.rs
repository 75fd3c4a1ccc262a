//! Warnings for a selection that covers less than it seems to.

use super::rules::{PATTERN_MATCHED_NOTHING, TOPIC_NOT_READ};
use crate::model::{Finding, Fix, LeftOut, Severity, WhyUnread};

/// What `-p` and `--exclude` leave out was asked for, and gets none.
pub(crate) fn warning(left_out: &LeftOut) -> Option<Finding> {
    let (rule, topic, message, fix) = match left_out {
        LeftOut::Partitions { .. } | LeftOut::Topic { reason: WhyUnread::Excluded, .. } => return None,
        LeftOut::Topic { topic, reason } => (
            &TOPIC_NOT_READ,
            Some(topic.clone()),
            format!("--include matches {topic}, which was not read: {}.", reason.describe()),
            match reason {
                WhyUnread::NoSuchPartition => "Drop -p to read it, or leave it out with --exclude.",
                _ => "Name it with -t to read it, or leave it out with --exclude.",
            },
        ),
        LeftOut::Pattern(pattern) => (
            &PATTERN_MATCHED_NOTHING,
            None,
            format!("--include {pattern} matches no topic that this login sees."),
            "Correct the pattern, which must match a whole name, or grant Describe on the topics.",
        ),
    };
    Some(Finding { topic, ..Finding::new(rule, Severity::Warning, 1, message) }.with_fix([Fix::advice(fix)]))
}
