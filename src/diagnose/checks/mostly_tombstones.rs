use super::filling::{Filling, LARGE};
use super::*;
use crate::diagnose::ByteKind;
use crate::diagnose::cleaner::TombstoneState;

pub(crate) static RULE: Rule = Rule {
    summary: "Tombstones are what fills the topic",
    severity: "info; warning where over 64 MiB of them are past delete.retention.ms",
    what: "There are 100 tombstones or more, and they take over half of the topic's bytes.",
    why: "A tombstone is stamped by the first pass over it, and goes with the first pass after \
          delete.retention.ms. Expired tombstones count as clean, so they bring on no pass by themselves.",
    fix: "Set max.compaction.lag.ms, and have the agent nudge the topic if it is idle. `cleanpoint compact` drops \
          those that have expired, and stamps the others.",
};

const FEWEST: u64 = 100;

pub(super) fn check(filling: &Filling<'_>) -> Option<Finding> {
    let (count, bytes) = (filling.report.counts.tombstones, filling.space.by_kind[ByteKind::Tombstones]);
    if count < FEWEST || filling.space.share(bytes) <= 0.5 {
        return None;
    }
    let states = filling.report.tombstones();
    let [expired, unstamped] =
        [TombstoneState::Expired, TombstoneState::Unstamped].map(|state| states[state]);
    let retention =
        filling.topic.config.delete_retention.limit().map(|span| format!(" ({})", text::span(span)));
    let retention = format!("delete.retention.ms{}", retention.unwrap_or_default());
    let state = match (expired, unstamped) {
        (1.., _) => format!(
            "{} past {retention}, and only a pass removes them.",
            text::count_is(expired, "tombstone")
        ),
        (_, 1..) => format!(
            "No pass has reached {}, so {retention} has not begun.",
            text::count(unstamped, "tombstone")
        ),
        _ => format!("They stay for {retention} after their first pass."),
    };
    let message = format!("{} is {}. {state}", filling.part(bytes), text::count(count, "tombstone"));
    let expired_bytes = (bytes as f64 * expired as f64 / count as f64) as u64;
    let severity = if expired_bytes > LARGE { Severity::Warning } else { Severity::Info };
    let now = filling.topic.compact_now().filter(|_| expired + unstamped > 0);
    let finding = filling.finding(Code::MostlyTombstones, severity, count, message);
    Some(finding.with_fix(filling.daily_pass()).with_fix(filling.nudging()).with_fix(now))
}

#[cfg(test)]
mod tests {
    use crate::diagnose::tests::example::*;
    use crate::model::Code;

    #[test]
    fn expired_tombstones_fill_an_idle_topic_until_a_pass_comes() {
        let topic = Example::topic(&[("segment.ms", "1000"), ANY_RATIO]);
        topic.log(|log| log.append((0..200).map(|key| NewRecord::tombstone(key.to_string()))));
        for (wait, found) in [(MINUTE, Some((Info, 200))), (25 * HOUR, None)] {
            topic.wait(wait);
            topic.write("a=1");
            topic.clean();
            assert_eq!(topic.finds(Code::MostlyTombstones), found);
        }
    }
}
