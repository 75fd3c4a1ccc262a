//! Whether a consumer group will reach the tombstones ahead of it before they can go.

use super::TopicCase;
use crate::diagnose::TopicReport;
use crate::diagnose::cleaner::TombstoneState;
use crate::model::{Code, Commit, Finding, NotChecked, PacedCommit, Rule, Severity};
use crate::{Millis, Offset, text};

pub(crate) static RULE: Rule = Rule {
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
    /// `None` where the commit's partition was not read.
    ///
    /// Say that the group is at offset 100 and reads one offset a second. Of the tombstones that expire in a minute,
    /// it reaches those below offset 160 in time, and the others are at risk.
    pub fn new(topic: &TopicCase<'_>, paced: &PacedCommit) -> Option<Self> {
        let PacedCommit { commit, seen_at, pace } = paced.clone();
        let facts = topic.facts.primary(commit.partition)?;
        let count_from = |offset: Offset| {
            let below = u64::try_from(offset - 1).map_or(0, |last| facts.tombstone_offsets.rank(last));
            facts.tombstone_offsets.len() - below
        };
        let mut reader = Self { ahead: count_from(commit.offset), at_risk: 0, first_horizon: None, commit };
        let from = reader.commit.offset;
        let ends = facts.tombstones.iter().skip(1).map(|next| next.first_offset).chain([Offset::MAX]);
        for (group, end) in facts.tombstones.iter().zip(ends).filter(|(_, end)| from < *end) {
            let Some(horizon) = group.horizon else { continue };
            let in_group_from =
                |offset: Offset| count_from(offset.clamp(group.first_offset, end)) - count_from(end);
            if in_group_from(from) > 0 {
                reader.first_horizon = Some(reader.first_horizon.map_or(horizon, |first| first.min(horizon)));
            }
            let time_left = horizon.saturating_sub(seen_at).max(0);
            let half_retention = topic.config.delete_retention.limit().unwrap_or(0) / 2;
            if pace > 0.0 {
                reader.at_risk +=
                    in_group_from(from.saturating_add((time_left as f64 * pace).ceil() as Offset));
            } else if time_left <= half_retention {
                reader.at_risk += in_group_from(from);
            }
        }
        Some(reader)
    }
}

/// One for each group that is at risk. The report gets where each stands.
pub(super) fn findings(
    topic: &TopicCase<'_>,
    commits: &[PacedCommit],
    report: &mut TopicReport,
) -> Vec<Finding> {
    report.readers = commits.iter().filter_map(|commit| Reader::new(topic, commit)).collect();
    if report.readers.iter().any(|reader| reader.ahead > 0)
        && report.tombstones()[TombstoneState::Unknown] > 0
    {
        let reason = "this broker or reader shows no horizons, so when a tombstone goes is not known";
        report.not_checked.push(NotChecked::new("consumer groups", reason).of(topic.facts.name()));
    }
    let mut late: Vec<_> = report.readers.iter().filter(|reader| reader.at_risk > 0).collect();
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
        topic.finding(Code::ConsumerMissesDeletes, Severity::Warning, count, message).advising(fix)
    };
    late.chunk_by(|a, b| a.commit.group == b.commit.group).map(finding).collect()
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::diagnose::TopicSnapshot;
    use crate::diagnose::tests::example::{ANY_RATIO, Example, ROLL_ALWAYS, only};
    use crate::model::PacedCommit;
    use crate::observe::{CheckOptions, Selection, observe, select};
    use crate::reference::{Broker, Config, Log, NewRecord};
    use crate::source::reference::ReferenceSource;

    const HOUR: Duration = Duration::from_secs(3_600);

    /// Deletes these keys in one batch, and has a pass stamp it for 24 hours from now.
    fn stamp(log: &mut Log, keys: std::ops::Range<u32>) {
        log.append(keys.map(|key| NewRecord::tombstone(key.to_string()))).unwrap();
        log.advance(Duration::from_secs(1));
        log.put(format!("roll-{}", log.now()), "v").unwrap();
        log.clean().unwrap();
    }

    #[test]
    fn a_tombstone_is_at_risk_when_its_horizon_comes_before_the_group_does() {
        let config = Config::new(Broker::Kafka4_3)
            .with_all(&[("segment.ms", "1"), ("min.cleanable.dirty.ratio", "0")]);
        let mut log = Log::new(config.unwrap());
        // Offsets 0 to 999 have expired, 1,001 to 1,010 expire in an hour, and 1,012 to 1,021 in 13 hours.
        for (keys, then) in [(0..1_000, 2 * HOUR), (1_000..1_010, 12 * HOUR), (1_010..1_020, 11 * HOUR)] {
            stamp(&mut log, keys);
            log.advance(then);
        }
        log.delete("unstamped").unwrap();
        let (source, options) = (ReferenceSource::of("t", log), CheckOptions::default());
        let subjects = select(&source, &Selection::of("t"), &options.assume).unwrap().subjects;
        let facts = observe(&source, subjects, &options, |_| ()).remove(0).facts;
        let context = options.context(&source);
        let commit = Commit { group: "g".into(), topic: "t".into(), partition: 0, offset: 1, active: None };
        let reader = |per_hour: f64| {
            let paced = PacedCommit { commit: commit.clone(), seen_at: context.now, pace: per_hour / 3.6e6 };
            Reader::new(&TopicCase::new(&context, &facts), &paced).unwrap()
        };
        assert_eq!(
            [2_000.0, 1_005.0, 500.0, 10.0, 0.0].map(|pace| reader(pace).at_risk),
            [999, 1_004, 1_009, 1_019, 1_009]
        );
        assert_eq!(reader(0.0).ahead, 1_020);
    }

    #[test]
    fn a_group_that_stands_before_an_expiring_tombstone_will_miss_the_delete() {
        let topic = Example::topic(&[ROLL_ALWAYS, ANY_RATIO]);
        topic.write("z=1 a=1 a b=1");
        topic.clean();
        topic.wait(25 * 3_600_000);
        let subjects = select(&topic.source, &topic.selection, &topic.options.assume).unwrap().subjects;
        let facts = observe(&topic.source, subjects, &topic.options, |_| ()).remove(0).facts;
        let context = topic.options.context(&topic.source);
        let found_at = |offset| {
            let commit = Commit { group: "g".into(), topic: "t".into(), partition: 0, offset, active: None };
            let commits = [PacedCommit { commit, seen_at: context.now, pace: 0.0 }];
            let report =
                crate::diagnose::topic(&context, TopicSnapshot { commits: &commits, ..(&facts).into() });
            only(Code::ConsumerMissesDeletes, &report.findings)
        };
        assert_eq!([2, 3].map(found_at), [Some((Severity::Warning, 1)), None]);
    }
}
