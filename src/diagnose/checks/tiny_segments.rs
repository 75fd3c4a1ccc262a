use super::filling::{DAY, Filling};
use super::*;
use crate::diagnose::advice::MAX_LAG;
use crate::model::{Operation, ReplicaFacts};

pub(crate) static RULE: Rule = Rule {
    summary: "A partition has many segments that hold next to nothing",
    severity: "info; warning from 500 such segments in one partition",
    what: "A partition has 100 segments or more, and they average under 64 KiB. The count is of the segments in \
           all such partitions.",
    why: "Each segment is three or more open files and two memory maps on the broker, which loads them one by one \
          at its start. A consumer needs a fetch for each. A pass merges neighbours up to segment.bytes.",
    fix: "Raise whichever of segment.ms, max.compaction.lag.ms and segment.bytes makes them roll so often. \
          `cleanpoint compact` then merges them.",
};

const FEWEST: usize = 100;
const MANY: usize = 500;
const TINY: u64 = 64 << 10;
const HOUR: i64 = 3_600_000;
const USUAL_SEGMENT_BYTES: i64 = 16 << 20;
/// Kafka 4's own tests use it to get below the least `segment.bytes`, which it beats.
const INTERNAL_SEGMENT_BYTES: &str = "internal.segment.bytes";

pub(in crate::diagnose) fn has_them(facts: &ReplicaFacts) -> bool {
    facts.segments.len() >= FEWEST && facts.bytes() < TINY * facts.segments.len() as u64
}

pub(super) fn check(filling: &Filling<'_>) -> Option<Finding> {
    filling.space.segments?;
    let all: Vec<_> = filling.leaders.iter().map(|case| case.facts).filter(|facts| has_them(facts)).collect();
    let worst = all.iter().max_by_key(|facts| facts.segments.len())?;
    let (segments, count) = (worst.segments.len(), all.iter().map(|facts| facts.segments.len() as u64).sum());
    let mut message = format!(
        "Partition {} has {} of {} on average.",
        worst.replica.partition,
        text::count(segments as u64, "segment"),
        text::size(worst.bytes() / segments as u64),
    );
    if all.len() > 1 {
        message += &format!(
            " {} like it have {} in all.",
            text::count(all.len() as u64, "partition"),
            text::count(count, "segment")
        );
    }
    let severity = if segments >= MANY { Severity::Warning } else { Severity::Info };
    let finding = filling.finding(Code::TinySegments, severity, count, message);
    Some(finding.with_fix(roll_less_often(filling.topic)).with_fix(filling.topic.compact_now()))
}

fn roll_less_often(topic: &TopicCase<'_>) -> Vec<Fix> {
    let setting = |name| topic.facts.subject.settings.get(name).and_then(|value| value.parse::<i64>().ok());
    let raise = |(name, least, value)| {
        let why = format!("Raise {name}, which makes segments roll so often.");
        setting(name).filter(|present| *present < least).map(|_| topic.set(why, name, value))
    };
    let limits =
        [("segment.ms", HOUR, DAY), (MAX_LAG, HOUR, HOUR), ("segment.bytes", 1 << 20, USUAL_SEGMENT_BYTES)];
    let internal = setting(INTERNAL_SEGMENT_BYTES).map(|_| {
        let (why, name) =
            ("Remove internal.segment.bytes, which is meant for tests.", INTERNAL_SEGMENT_BYTES);
        Fix { undo: topic.undo_of(name), ..topic.fix(why, Operation::RemoveTopicConfig { name }) }
    });
    limits.into_iter().filter_map(raise).chain(internal).collect()
}

#[cfg(test)]
mod tests {
    use crate::diagnose::tests::example::*;
    use crate::model::Code;

    #[test]
    fn a_segment_for_each_record_stays_until_a_pass_merges_them() {
        let topic = Example::topic(&[("segment.ms", "1")]);
        for key in 0..120 {
            topic.write(&format!("{key}=1"));
            topic.wait(10);
        }
        assert_eq!(topic.finds(Code::TinySegments), Some((Info, 120)));
        topic.clean();
        assert_eq!(topic.finds(Code::TinySegments), None);
    }
}
