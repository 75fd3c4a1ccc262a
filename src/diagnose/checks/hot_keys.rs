use super::filling::Filling;
use super::*;
use crate::diagnose::ShownTopKey;
use crate::model::KeySample;

pub(crate) static RULE: Rule = Rule {
    summary: "Old versions of a few keys are what fills the topic",
    severity: "info; warning where they take over 64 MiB, on the same terms as bloated",
    what: "In a topic of 1 MiB or more, the old versions of ten keys or fewer take over half of all records' bytes. \
           The count is of those keys.",
    why: "Kafka stores a whole value for each update. A large value that changes often fills segments between \
          passes, whatever the rest of the topic does.",
    fix: "Write those keys less often, or split their values over more keys. Lower segment.bytes, so that passes \
          come sooner. `cleanpoint compact` frees the bytes now.",
};

const SMALLEST_TOPIC: u64 = 1 << 20;

pub(super) fn check(filling: &Filling<'_>) -> Option<Finding> {
    let old_bytes = |top: &ShownTopKey| top.figures.bytes - top.figures.latest_bytes;
    let leader_bytes = filling.report.top_keys.iter().map(old_bytes).max()?;
    let is_hot = |top: &&ShownTopKey| old_bytes(top) > leader_bytes / 20;
    let hot: Vec<_> = filling.report.top_keys.iter().filter(is_hot).collect();
    let (bytes, total) = (hot.iter().copied().map(old_bytes).sum::<u64>(), filling.space.total());
    let headers: u64 = filling.leaders.iter().map(|case| case.facts.space.headers).sum();
    if total < SMALLEST_TOPIC || bytes <= total.saturating_sub(headers) / 2 {
        return None;
    }
    let versions = hot.iter().map(|top| top.figures.versions - 1).sum();
    let keys = text::count(hot.len() as u64, "key");
    let message = format!("{} is {} of {keys}.", filling.part(bytes), text::count(versions, "old version"));
    let sample = |ShownTopKey { sample, figures }: &ShownTopKey| {
        let note = format!("{} in {}", text::size(figures.bytes), text::count(figures.versions, "version"));
        Some(KeySample { note: Some(note), ..sample.clone()? })
    };
    let finding = filling.finding(Code::HotKeys, filling.severity(bytes), hot.len() as u64, message);
    let finding = finding.with_keys(hot.into_iter().filter_map(sample).collect());
    let writers = "Have the producer write these keys less often, or split their values over more keys.";
    Some(finding.advising(writers).with_fix(filling.smaller_segments()).with_fix(filling.topic.compact_now()))
}

#[cfg(test)]
mod tests {
    use crate::diagnose::tests::example::*;
    use crate::model::Code;

    #[test]
    fn two_large_keys_outweigh_a_thousand_small_ones() {
        let topic = Example::topic(&[]);
        topic.log(|log| log.append((0..3_000).map(|i| NewRecord::new((i % 1_000).to_string(), [b'v'; 400]))));
        assert_eq!(topic.finds(Code::HotKeys), None);
        (0..40).for_each(|i| topic.log(|log| log.put(["a", "b"][i % 2], [b'v'; 50_000])));
        assert_eq!(topic.finds(Code::HotKeys), Some((Info, 2)));
    }
}
