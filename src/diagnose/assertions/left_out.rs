//! Warnings for a selection that covers less than it seems to.

use crate::model::{Code, Finding, LeftOut, Rule, Severity, WhyUnread};

pub(crate) static TOPIC_NOT_READ: Rule = Rule {
    summary: "A topic matches verify --include, and was not read",
    severity: "warning",
    what: "--include reads only the topics that are known to be compacted. This one is not, or it has none of the \
           partitions that -p names.",
    why: "The result does not speak for it. It may hold a key that should be erased.",
    fix: "Name it with -t, which reads a topic whatever its policy, or leave it out with --exclude.",
};

pub(crate) static PATTERN_MATCHED_NOTHING: Rule = Rule {
    summary: "A pattern of verify --include matches no topic",
    severity: "warning",
    what: "No topic that this login sees has a name that the pattern matches from start to end.",
    why: "The result does not speak for the topics that the pattern was meant to find.",
    fix: "Correct the pattern, or grant Describe on the topics.",
};

/// What `-p` and `--exclude` leave out was asked for, and gets none.
pub(crate) fn warning(left_out: &LeftOut) -> Option<Finding> {
    let warn = |code, message| Finding::new(code, Severity::Warning, 1, message);
    match left_out {
        LeftOut::Partitions { .. } | LeftOut::Topic { reason: WhyUnread::Excluded, .. } => None,
        LeftOut::Topic { topic, reason } => {
            let message = format!("--include matches {topic}, which was not read: {}.", reason.describe());
            let step = if *reason == WhyUnread::NoSuchPartition { "Drop -p" } else { "Name it with -t" };
            let fix = format!("{step} to read it, or leave it out with --exclude.");
            Some(warn(Code::TopicNotRead, message).at(topic, None).advising(fix))
        }
        LeftOut::Pattern(pattern) => {
            let message = format!("--include {pattern} matches no topic that this login sees.");
            let fix = "Correct the pattern, which must match a whole name, or grant Describe on the topics.";
            Some(warn(Code::PatternMatchedNothing, message).advising(fix))
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::diagnose::tests::example::*;
    use crate::model::Code;

    #[test]
    fn a_pattern_does_not_read_a_topic_that_is_not_compacted() {
        let mut topic = Example::topic(&[]);
        topic.source.world().create_topic("events", 1, 1, &[("cleanup.policy", "delete")]).unwrap();
        assert_eq!(topic.verify_finds(&compacted(), Code::TopicNotRead), None);
        topic.selection.include.push("^events$".parse().unwrap());
        assert_eq!(topic.verify_finds(&compacted(), Code::TopicNotRead), Some((Warning, 1)));
    }

    #[test]
    fn a_mistyped_pattern_is_named() {
        let mut topic = Example::topic(&[]);
        topic.selection.include.push("^t$".parse().unwrap());
        assert_eq!(topic.verify_finds(&compacted(), Code::PatternMatchedNothing), None);
        topic.selection.include.push("^typo$".parse().unwrap());
        assert_eq!(topic.verify_finds(&compacted(), Code::PatternMatchedNothing), Some((Warning, 1)));
    }
}
