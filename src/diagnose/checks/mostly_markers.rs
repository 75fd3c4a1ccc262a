use super::filling::{Filling, LARGE};
use super::*;
use crate::diagnose::{ByteKind, Owner};
use crate::model::HEADER_BYTES;

pub(crate) static RULE: Rule = Rule {
    summary: "Transaction markers and empty batches are what fills the topic",
    severity: "info; warning where they take over 64 MiB",
    what: "There are 100 markers and empty batches or more, and they take over half of the topic's bytes.",
    why: "Each transaction leaves a marker of 78 bytes in each of its partitions. It goes in the third pass at the \
          soonest: one removes its records, the next stamps it, and one after delete.retention.ms drops it. Each \
          producer also leaves its last batch, emptied, until producer.id.expiration.ms is over.",
    fix: "Commit fewer and larger transactions, and keep producers and their transactional ids for long. Set \
          max.compaction.lag.ms, so that the passes come.",
};

const FEWEST: u64 = 100;

pub(super) fn check(filling: &Filling<'_>) -> Option<Finding> {
    let [marker_bytes, empty_bytes] =
        [ByteKind::Markers, ByteKind::EmptyBatches].map(|kind| filling.space.by_kind[kind]);
    let (markers, empty) = (filling.report.counts.markers, empty_bytes / HEADER_BYTES as u64);
    let bytes = marker_bytes + empty_bytes;
    if markers + empty < FEWEST || filling.space.share(bytes) <= 0.5 {
        return None;
    }
    let message = format!(
        "{} is {} and {}, which hold no data. A marker outlasts its records by two passes and delete.retention.ms.",
        filling.part(bytes),
        text::count(markers, "transaction marker"),
        text::count(empty, "empty batch"),
    );
    let writers = Fix::advice(match filling.topic.owner {
        _ if empty_bytes > marker_bytes => {
            "Keep producers for long, in place of a new one for each few records."
        }
        Some(Owner::Streams) => {
            "Raise commit.interval.ms in the Kafka Streams application. Each commit leaves a marker."
        }
        _ => "Have the producers commit fewer and larger transactions.",
    });
    let severity = if bytes > LARGE { Severity::Warning } else { Severity::Info };
    let finding =
        filling.finding(Code::MostlyMarkers, severity, markers + empty, message).with_fix([writers]);
    let now = filling.topic.compact_now().filter(|_| filling.space.reclaimable > 0);
    Some(finding.with_fix(filling.daily_pass()).with_fix(filling.nudging()).with_fix(now))
}

#[cfg(test)]
mod tests {
    use crate::diagnose::tests::example::*;
    use crate::model::Code;

    #[test]
    fn markers_outlast_the_records_of_their_transactions() {
        let topic = Example::topic(&[("segment.ms", "1000"), ANY_RATIO]);
        for _ in 0..150 {
            topic.log(|log| log.append_transactional(1, [NewRecord::new("a", "1")]).and(log.commit(1)));
        }
        for (wait, found) in [(MINUTE, Some((Info, 150))), (MINUTE, Some((Info, 150))), (25 * HOUR, None)] {
            topic.wait(wait);
            topic.write("b=1");
            topic.clean();
            assert_eq!(topic.finds(Code::MostlyMarkers), found);
        }
    }
}
