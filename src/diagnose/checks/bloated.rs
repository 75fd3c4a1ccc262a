use super::filling::{Filling, LARGE};
use super::*;

pub(crate) static RULE: Rule = Rule {
    summary: "Nearly all of a large topic is waste that a pass would free",
    severity: "warning; info where a pass has been over the topic and no record has waited for longer than \
               min.compaction.lag.ms and --grace, and for the active segments of Kafka's own topics",
    what: "Over 90% and over 64 MiB of the topic is reclaimable. The count is of those bytes.",
    why: "It fills the disk, and every consumer that restores its state reads all of it. The usual reason is \
          segment.bytes: by default a partition holds 1 GiB before the cleaner may read any of it.",
    fix: "Lower segment.bytes to about the size of a partition's live records. Where segments are small already, \
          set max.compaction.lag.ms. `cleanpoint compact` frees the bytes now.",
};

pub(super) fn check(filling: &Filling<'_>) -> Option<Finding> {
    let (space, bytes) = (filling.space, filling.space.reclaimable);
    if bytes <= LARGE || space.share(bytes) <= 0.9 {
        return None;
    }
    let left = text::size(space.total() - bytes);
    let message = format!("{} is waste. A pass over all of it would leave {left}.", filling.part(bytes));
    let lasting = filling.smaller_segments().or_else(|| filling.daily_pass());
    let finding = filling.finding(Code::Bloated, filling.severity(bytes), bytes, message);
    Some(finding.with_fix(lasting).with_fix(filling.topic.compact_now()))
}

#[cfg(test)]
mod tests {
    use crate::diagnose::tests::example::*;
    use crate::model::Code;

    #[test]
    fn old_versions_are_a_warning_unless_they_have_only_just_come_since_a_pass() {
        let topic = Example::topic(&[("segment.ms", "7200000"), ANY_RATIO]);
        let fill = || (0..70).for_each(|_| topic.log(|log| log.put("a", vec![b'v'; 1 << 20])));
        let severity = || topic.finds(Code::Bloated).map(|(severity, _)| severity);
        fill();
        assert_eq!(severity(), Some(Warning));
        topic.wait(3 * HOUR);
        topic.write("b=1");
        topic.clean();
        assert_eq!(severity(), None);
        fill();
        assert_eq!(severity(), Some(Info));
        topic.wait(HOUR);
        assert_eq!(severity(), Some(Warning));
    }
}
