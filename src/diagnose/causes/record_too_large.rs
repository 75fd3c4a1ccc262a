use super::*;
use crate::model::RecordSize;

pub(crate) static RULE: Rule = Rule {
    summary: "A compressed record is larger than the cleaner may inflate",
    severity: "error",
    what: "A closed segment holds a compressed record that is larger, once inflated, than the topic's \
           max.decompressed.message.bytes. Kafka has that setting from 4.4.",
    why: "A record from before the limit was lowered stays readable, but a pass that meets it fails. The cleaner \
          then gives up on the partition, and raising the limit does not by itself bring it back.",
    fix: "Raise max.decompressed.message.bytes to the size of the record, then restart the broker.",
};

/// The first segment whose records the cleaner cannot inflate.
pub(super) fn first_segment(case: &ReplicaCase<'_>) -> Option<usize> {
    let limit = case.topic.config.max_decompressed_bytes?;
    case.facts.segments.iter().position(|segment| segment.largest_compressed.bytes > limit)
}

pub(super) fn finding(blocked: &BlockedRecords<'_>) -> Finding {
    let case = blocked.case;
    let sizes = case.facts.segments.iter().map(|segment| segment.largest_compressed);
    let RecordSize { bytes, batch_offset } = sizes.max().unwrap_or_default();
    let because = format!(
        "the batch at offset {batch_offset} holds a compressed record of {} bytes, and \
         max.decompressed.message.bytes is {}. Every pass fails on such a record.",
        text::number(bytes),
        text::number(case.topic.config.max_decompressed_bytes.unwrap_or(0)),
    );
    let why = "Raise the limit to the size of the largest record.";
    let raise = case.topic.set(why, "max.decompressed.message.bytes", bytes);
    let restart = Fix::advice(format!(
        "If a pass has already failed, restart broker {}: until then its cleaner skips the partition.",
        case.facts.replica.broker
    ));
    blocked
        .finding(Code::RecordTooLarge, Severity::Error, &because)
        .with_fix([raise.destroying(HISTORY), restart])
}

#[cfg(test)]
mod tests {
    use crate::diagnose::tests::example::*;
    use crate::model::Code;

    #[test]
    fn a_compressed_record_above_the_limit_stops_the_pass() {
        let topic = Example::topic(&[ROLL_ALWAYS, ANY_RATIO]);
        topic.write("a=1 a=2 b=1");
        let with_record_of = |bytes| {
            topic.finds_if(Code::RecordTooLarge, |facts| {
                facts.subject.settings.insert("max.decompressed.message.bytes".into(), "1000".into());
                facts.replicas[0].segments[0].largest_compressed.bytes = bytes;
            })
        };
        assert_eq!([1_000, 1_001].map(with_record_of), [None, Some((Error, 1))]);
    }
}
