//! Whether a consumer group will reach the tombstones ahead of it before they can go.

use super::TopicCase;
use crate::model::{Clears, Code, Commit, Finding, Fix, Rule, Severity};
use crate::{Millis, Offset, text};

pub(crate) static RULE: Rule = Rule {
    code: Code::ConsumerMissesDeletes,
    summary: "A consumer group may never see some deletes",
    severity: "warning",
    what: "`tombstones` finds a group's committed offset before a tombstone that has expired, or that will before \
           the group gets there at its present pace. For a group that stands still, that is once less than half \
           of delete.retention.ms is left. The count is of such tombstones.",
    why: "The next pass drops an expired tombstone. A consumer that has read the value and misses the delete \
          keeps the key for ever, and nothing tells it so.",
    fix: "Get the group past those offsets before the next pass, or rebuild its state from the start of the \
          topic. A higher delete.retention.ms helps only tombstones that are not yet stamped.",
};

/// The latest record of a deleted key.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Tombstone {
    pub offset: Offset,
    pub timestamp: Millis,
    pub horizon: Option<Millis>,
}

/// Where a group stands in one partition.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Reader {
    pub commit: Commit,
    /// Tombstones from its offset on.
    pub ahead: u64,
    pub at_risk: u64,
    /// The earliest horizon among those ahead.
    pub first_horizon: Option<Millis>,
}

impl Reader {
    /// `tombstones` are in order, and `pace` is in offsets a millisecond.
    pub fn new(topic: &TopicCase<'_>, commit: Commit, tombstones: &[Tombstone], pace: f64) -> Self {
        let now = topic.context.now;
        let ahead = &tombstones[tombstones.partition_point(|tombstone| tombstone.offset < commit.offset)..];
        let needs = |tombstone: &Tombstone| match pace > 0.0 {
            true => ((tombstone.offset - commit.offset) as f64 / pace) as Millis,
            false => topic.config.delete_retention.limit().unwrap_or(0) / 2,
        };
        let is_late = |tombstone: &&Tombstone| {
            tombstone.horizon.is_some_and(|h| h <= now.saturating_add(needs(tombstone)))
        };
        Self {
            ahead: ahead.len() as u64,
            at_risk: ahead.iter().filter(is_late).count() as u64,
            first_horizon: ahead.iter().filter_map(|tombstone| tombstone.horizon).min(),
            commit,
        }
    }
}

/// One for each group that is at risk.
pub(crate) fn findings(topic: &TopicCase<'_>, readers: &[Reader]) -> Vec<Finding> {
    let mut late: Vec<_> = readers.iter().filter(|reader| reader.at_risk > 0).collect();
    late.sort_by_key(|reader| (&reader.commit.group, reader.first_horizon));
    let finding = |of_group: &[&Reader]| {
        let (first, count) = (of_group[0], of_group.iter().map(|reader| reader.at_risk).sum());
        let when = match first.first_horizon.unwrap_or_default() - topic.context.now {
            left @ 1.. => format!("expires in {}", text::span(left)),
            _ => "has expired, and goes with the next pass".to_owned(),
        };
        let Commit { group, partition, offset, active, .. } = &first.commit;
        let state = if *active == Some(false) { ", which has no members," } else { "" };
        let message = format!(
            "Group {group}{state} may miss {} in {}. It stands at offset {offset} of partition {partition}, where a \
             tombstone ahead of it {when}.",
            text::count(count, "delete"),
            text::count(of_group.len() as u64, "partition"),
        );
        let fix = format!(
            "Get {group} past them before the next pass, and do not nudge the topic meanwhile. If that is too late, \
             rebuild its state from the start of the topic."
        );
        topic
            .finding(&RULE, Severity::Warning, count, message)
            .clearing(Clears::NeedsAction, None)
            .with_fix([Fix::advice(fix)])
    };
    late.chunk_by(|a, b| a.commit.group == b.commit.group).map(finding).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::observe::{CheckOptions, Selection, observe, select};
    use crate::reference::{Broker, Config, Log};
    use crate::source::reference::ReferenceSource;

    #[test]
    fn a_tombstone_is_at_risk_when_its_horizon_comes_before_the_group_does() {
        const HOUR: Millis = 3_600_000;
        let (source, options) =
            (ReferenceSource::of("t", Log::new(Config::new(Broker::Kafka4_3))), CheckOptions::default());
        let subjects = select(&source, &Selection::of("t"), &options.assume).unwrap().subjects;
        let (facts, context) =
            (observe(&source, subjects, &options, |_| ()).remove(0).facts, options.context(&source));
        let tombstones =
            [(5, Some(-HOUR)), (10, Some(0)), (1_010, Some(HOUR)), (1_020, Some(13 * HOUR)), (1_030, None)]
                .map(|(offset, left)| Tombstone {
                    offset,
                    timestamp: 0,
                    horizon: left.map(|left| context.now + left),
                });
        let commit = Commit { group: "g".into(), topic: "t".into(), partition: 0, offset: 10, active: None };
        let at_risk = |per_hour: f64| {
            Reader::new(
                &TopicCase::new(&context, &facts),
                commit.clone(),
                &tombstones,
                per_hour / HOUR as f64,
            )
            .at_risk
        };
        assert_eq!([2_000.0, 500.0, 10.0, 0.0].map(at_risk), [1, 2, 3, 2]);
    }
}
